"""Small MusicXML scores, in which a quarter note lasts one division."""

P, F = "<dynamics><p/></dynamics>", "<dynamics><f/></dynamics>"
CRESCENDO, STOP = '<wedge type="crescendo"/>', '<wedge type="stop"/>'


def direction(what, staff=1, sound=""):
    content = f"<direction-type>{what}</direction-type><staff>{staff}</staff>{sound}"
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


def dynamic(name):
    return direction(f"<dynamics><{name}/></dynamics>")


def words(text):
    return direction(f"<words>{text}</words>")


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
