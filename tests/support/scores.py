"""Small MusicXML scores, in which a quarter note lasts one division."""

from hairpin.model.files.reading import read_song

FORWARD = '<barline location="left"><repeat direction="forward"/></barline>'
BACK = '<barline><repeat direction="backward"/></barline>'
FINAL = "<barline><bar-style>light-heavy</bar-style></barline>"
P, F = "<dynamics><p/></dynamics>", "<dynamics><f/></dynamics>"
CRESCENDO, STOP = '<wedge type="crescendo"/>', '<wedge type="stop"/>'


def direction(what, staff=1, more=""):
    content = f"<direction-type>{what}</direction-type><staff>{staff}</staff>{more}"
    return f"<direction>{content}</direction>"


def whole_note(step="C", staff=1):
    pitch = f"<pitch><step>{step}</step><octave>4</octave></pitch>"
    return f"<note>{pitch}<duration>4</duration><staff>{staff}</staff></note>"


def xml(bars, name="Horn in F", **others):
    entries = parts = ""
    for key, (title, own) in enumerate({name: bars, **others}.items()):
        entries += f'<score-part id="P{key}"><part-name>{title}</part-name></score-part>'
        parts += f'<part id="P{key}">{"".join(f"<measure>{x}</measure>" for x in own)}</part>'
    return f"<score-partwise><part-list>{entries}</part-list>{parts}</score-partwise>"


def note(step="C", beats=1, notations="", before=""):
    pitch = f"<pitch><step>{step}</step><octave>4</octave></pitch>"
    signs = f"<notations>{notations}</notations>"
    return f"<note>{before}{pitch}<duration>{beats}</duration>{signs}</note>"


def rest(beats=4):
    return f"<note><rest/><duration>{beats}</duration></note>"


def backup(beats=4):
    return f"<backup><duration>{beats}</duration></backup>"


def dynamic(name, staff=1, more=""):
    return direction(f"<dynamics><{name}/></dynamics>", staff, more)


def words(text, staff=1, more=""):
    return direction(f"<words>{text}</words>", staff, more)


def song_of_score(folder, text):
    (folder / "a.musicxml").write_text(text, encoding="utf-8")
    return read_song(folder / "a.musicxml")


def two_part_score():
    """The horn plays four bars at pp and four at ff. The violin has no markings."""
    bars = [whole_note(step) for step in "CDEFGFED"]
    horn = [dynamic("pp") + bars[0], *bars[1:4], dynamic("ff") + bars[4], *bars[5:]]
    return xml(horn, "Horn", Violin=bars)


def symphony(parts=24, bars=375):
    """Fifteen minutes at 100 bpm, in which every part plays four slurred notes in every bar."""
    slurs = '<slur type="start"/>', "", "", '<slur type="stop"/>'
    levels = [dynamic("p") + direction(CRESCENDO), "", direction(STOP) + dynamic("f"), "", "", ""]

    def part(number):
        steps = "CDEFGABAGFEDGCEA"[number % 7 :] * 2
        notes = ([note(steps[bar % 9 + n], 1, slurs[n]) for n in range(4)] for bar in range(bars))
        return [levels[bar % 6] + "".join(four) for bar, four in enumerate(notes)]

    names = ("Violin", "Flute", "Oboe", "Clarinet", "Horn", "Trumpet") * parts
    return xml(part(0), "Viola", **{f"{names[n]} {n}": part(n) for n in range(1, parts)})
