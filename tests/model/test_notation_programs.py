"""Scores as Dorico, Sibelius, Finale and Cubase write them."""

import random
import zipfile

import pytest

from hairpin.model.curves.hear.hearing import hear
from hairpin.model.errors import UserError
from hairpin.model.files.reading import read_song, unobeyed_texts
from hairpin.model.scores.score import MAX_TRACKS
from support.scores import (
    BACK,
    CRESCENDO,
    FINAL,
    FORWARD,
    STOP,
    backup,
    direction,
    dynamic,
    note,
    rest,
    song_of_score,
    whole_note,
    words,
    xml,
)

C, D, E, G = map(whole_note, "CDEG")
LOW = whole_note("C", 2)
QUARTERS = "".join(map(note, "CDEF"))
SUNG = note("C", 4, before="<lyric><text>ah</text></lyric>")
FIRST, SECOND = "<voice>1</voice>", "<voice>2</voice>"
PPP, PP, P, MP, MF, F, FF = range(16, 113, 16)  # as velocities


@pytest.fixture
def song(tmp_path):
    return lambda *args, **others: song_of_score(tmp_path, xml(*args, **others))


@pytest.fixture
def play(song):
    return lambda *args, **others: {x.name: x for x in song(*args, **others).piece.tracks}


@pytest.fixture
def one(song):
    def one(*args):
        (track,) = song(*args).piece.tracks
        return track

    return one


def column(track, index):
    return track.notes[:, index].tolist()


def texts(track):
    return [(marker.beats, marker.text) for marker in track.markers]


def attributes(content):
    return f"<attributes>{content}</attributes>"


def tempo(bpm, offset=""):
    return f'<sound tempo="{bpm}">{offset and f"<offset>{offset}</offset>"}</sound>'


def in_voice(number, step="C", beats=4, notations=""):
    return note(step, beats, notations, f"<voice>{number}</voice>")


# Repeats


def repeat_sign(kind, content="", tag="measure-repeat", staff=""):
    sign = f'<{tag} type="{kind}">{content}</{tag}>'
    return attributes(f"<measure-style {staff}>{sign}</measure-style>")


@pytest.mark.parametrize(
    ("bars", "played"),
    [
        ([C, repeat_sign("start", 1), "", repeat_sign("stop") + D, rest(), E], "CCCDE"),
        (
            [C, D, repeat_sign("start", 2) + rest(), rest(), "", "", repeat_sign("stop") + E],
            "CDCDCDE",
        ),
        (
            [C, repeat_sign("start", 1), repeat_sign("start", 1), repeat_sign("stop") + rest()],
            "CCC",
        ),
        ([C, repeat_sign("start", 1) + C, repeat_sign("stop") + D], "CCD"),
        ([C, repeat_sign("start", 1), D, rest()], "CCD"),
        ([note("D") + repeat_sign("start", tag="beat-repeat") + rest(3), E], "DDDDE"),
        ([repeat_sign("start", 4) + rest(), C], "C"),
    ],
)
def test_signs_that_repeat_bars_and_beats(one, bars, played):
    assert "".join("C D E"[int(pitch) - 60] for pitch in column(one(bars), 2)) == played


def test_a_repeat_sign_is_for_its_own_staff_and_takes_the_level_of_its_own_bar(play):
    second = repeat_sign("start", 1, staff='number="2"') + dynamic("f") + rest()
    upper, lower = play([dynamic("p") + G + backup() + LOW, second], "Horns").values()
    assert (column(upper, 3), column(lower, 3)) == ([P], [P, F])


def test_notes_and_levels_for_one_time_through_a_repeat(song):
    later = words("2nd time only") + D.replace("<note>", '<note time-only="2">')
    found = song([FORWARD + words("1st time f, 2nd time p") + C + BACK, E], Flute=[later, rest()])
    horn, flute = found.piece.tracks
    assert column(horn, 3) == [F, P, P] and column(flute, 0) == [4] and not found.unobeyed


def test_a_time_that_never_comes_loses_no_note_and_is_named(song):
    bars = [dynamic("f") + C.replace("<note>", '<note time-only="2">'), words("2nd time p") + D]
    found = song([*bars, FORWARD + words("tacet 1st time") + E + BACK])
    assert column(found.piece.tracks[0], 3) == [F] * 4
    assert unobeyed_texts(found) == {"2nd time p": "bar 2", "tacet 1st time": "bar 3"}


def test_an_implied_repeat_sign_and_a_repeat_that_is_taken_after_a_jump(one):
    assert column(one([C, '<sound forward-repeat="yes"/>' + D + BACK]), 2) == [60, 62, 62]
    again = BACK.replace("/>", ' after-jump="yes"/>')
    bars = [C + words("Fine") + again, D + words("Allegro D.C.")]
    assert column(one(bars), 2) == [60, 60, 62, 60, 60]


# Tempos


@pytest.mark.parametrize(
    ("marks", "bpms"),
    [
        ([words("Adagio", more=tempo(48)), words("Allegro"), words("Adagio")], [48, 132, 48]),
        ([words("Adagio q = 48"), words("h = 80"), words("Ruhig MM 1/4=56")], [48, 160, 56]),
        (
            [tempo(120), words("rit.", more=tempo(90)), tempo(60), words("a tempo")],
            [120, 90, 60, 120],
        ),
        ([tempo(50), words("Più mosso"), words("Presto"), words("Tempo I")], [50, 58, 176, 50]),
        ([tempo(100), words("meno mosso"), words("rit."), words("a tempo")], [100, 86, 80.4, 86]),
        (
            [words("Presto") + FINAL, words("Maestoso"), words("Vivo"), words("Tempo I")],
            [176, 72, 156, 72],
        ),
        ([words("Allegro"), words("Maestoso"), words("p tranquillo")], [132, 132, 132]),
        ([tempo(60), words("q = h"), words("doppio movimento")], [60, 120, 240]),
        (
            [attributes("<time><beats>6</beats><beat-type>8</beat-type></time>") + words("MM 60")],
            [90],
        ),
        ([attributes("<directive>Largo</directive>"), words("Allegro D.C.")], [50, 50]),
    ],
)
def test_the_tempo_of_each_bar(song, marks, bpms):
    found = song([mark + C for mark in marks]).piece.tempo
    assert [found.bpm_at(4 * bar) for bar in range(len(bpms))] == pytest.approx(bpms, abs=0.1)


def test_words_in_every_part_count_once_and_yield_to_a_number_beside_them(song):
    late = note() + words("Più mosso") + note("C", 3)
    found = song(
        [words("q = 50") + C, words("Più mosso") + C, words("q = 70") + C],
        Flute=[words("Allegro") + C, late, late],
    )
    assert [round(bpm) for _, bpm in found.piece.tempo.tempos] == [50, 58, 70]


def test_a_ritardando_by_offsets_is_played_as_the_file_gives_it(song):
    steps = "".join(tempo(bpm, beat) for beat, bpm in ((1, 108), (2, 96), (3, 84)))
    found = song([tempo(120) + C, steps + words("rit.") + C, words("a tempo") + C])
    assert [round(found.piece.tempo.bpm_at(x)) for x in range(4, 9)] == [120, 108, 96, 84, 120]
    assert not found.unobeyed


def test_a_ritardando_in_words_is_played_only_where_its_end_is_near(song):
    found = song(
        [tempo(100) + C, words("rit.") + C, words("a tempo") + C, words("accel.") + C, *[C] * 12]
    )
    bpms = [found.piece.tempo.bpm_at(beat) for beat in range(3, 9)]
    assert bpms[:5] == sorted(set(bpms), reverse=True) and bpms[4:] == pytest.approx(
        [74, 100], 0.01
    )
    assert unobeyed_texts(found) == {"accel.": "bar 4"} and found.piece.tempo.tempos[-1][0] == 8


# Dynamics


@pytest.mark.parametrize(
    ("mark", "velocity"),
    [
        ("<words>sub. p</words>", P),
        ("<words>[pp]</words>", PP),
        ("<dynamics><other-dynamics>sempre</other-dynamics><p/></dynamics>", P),
        ("<dynamics><mf/><other-dynamics>marcato</other-dynamics></dynamics>", MF),
        ("<dynamics><other-dynamics>m</other-dynamics><p/></dynamics>", MP),
        ("<words>&lt;sym&gt;dynamicPiano&lt;/sym&gt; espress.</words>", P),
        ('<dynamics><other-dynamics smufl="dynamicPP"/></dynamics>', PP),
        ('<words font-family="Maestro">F</words>', MF),
        ("<words>sub.</words><symbol>dynamicMP</symbol>", MP),
        ("<words>più</words></direction-type><direction-type><dynamics><f/></dynamics>", FF),
        ("<words>meno f</words>", MF),
        ("<words>sotto voce</words>", P),
        ("<words>F Horn</words>", F),
        ("<words>non dim.</words>", F),
    ],
)
def test_a_dynamic_in_any_spelling(one, mark, velocity):
    assert column(one([dynamic("f") + C, direction(mark) + C, C]), 3) == [F, velocity, velocity]


def test_of_two_dynamics_at_one_place_the_one_that_is_overruled_is_named(song):
    bars = [C + BACK, dynamic("p") + dynamic("f") + C, dynamic("pp") + words("leise") + C]
    found = song(bars)
    assert column(found.piece.tracks[0], 3)[2:] == [F, PP] and unobeyed_texts(found) == {
        "p": "bar 3"
    }


def test_a_sounds_level_counts_where_none_is_written(one):
    soft, loud = (f'<sound dynamics="{percent}"/>' for percent in (40, 120))
    assert column(one([soft + C, loud + C, dynamic("p", more=loud) + C]), 3) == [36, 108, P]
    bars = [dynamic("p") + direction(CRESCENDO) + C, soft + C, direction(STOP) + dynamic("f") + C]
    assert texts(one(bars)) == [(0, "p"), (0, "cresc."), (8, "f")]


def test_hairpins_from_and_to_nothing(one):
    grows = direction('<wedge type="crescendo" niente="yes"/>') + C + direction(STOP)
    fades = (
        direction('<wedge type="diminuendo"/>') + C + direction(STOP.replace("/", ' niente="yes"/'))
    )
    track = one([grows, dynamic("f") + C, fades, rest(), C])
    wanted = [(0, "(niente)"), (0, "cresc."), (4, "f"), (8, "dim."), (12, "(niente)"), (16, "(f)")]
    assert texts(track) == wanted and min(column(track, 3)) > PP


def test_dashes_carry_a_crescendo_on(one):
    start = direction(
        '<words>cresc.</words></direction-type><direction-type><dashes type="start"/>'
    )
    bars = [
        dynamic("p") + start + C,
        *[C] * 9,
        direction('<dashes type="stop"/>') + dynamic("ff") + C,
    ]
    assert texts(one(bars)) == [(0, "p"), (0, "cresc."), (40, "ff")]


def test_an_inner_hairpin_does_not_end_the_outer(one):
    start, stop = (direction(x.replace("/", ' number="2"/')) for x in (CRESCENDO, STOP))
    inner = backup() + start + in_voice(2, "A", 2) + stop + in_voice(2, "A", 2)
    bars = [
        dynamic("p") + direction(CRESCENDO) + C + inner,
        C,
        C + direction(STOP),
        dynamic("ff") + C,
    ]
    assert texts(one(bars)) == [(0, "p"), (0, "cresc."), (12, "ff")]


@pytest.mark.parametrize("voices", [(FIRST, SECOND), ("", "")])
def test_two_voices_with_two_dynamics_are_two_tracks(play, voices):
    upper, lower = dynamic("f", 1, voices[0]), dynamic("pp", 1, voices[1])
    bar = in_voice(1, "G") + backup()
    found = play([upper + bar + lower + in_voice(2), bar + in_voice(2)], "Horns")
    assert {name: column(x, 3) for name, x in found.items()} == {
        "Horns": [F, F],
        "Horns (voice 2)": [PP, PP],
    }


@pytest.mark.parametrize("voice", [FIRST, ""])
def test_a_dynamic_in_one_voice_alone_is_for_the_whole_staff(one, voice):
    bar = in_voice(1, "G") + backup() + in_voice(2)
    bars = [dynamic("p", 1, voice) + bar, dynamic("f", 1, voice) + bar]
    assert column(one(bars), 3) == [P, P, F, F]


def test_each_hand_has_its_own_dynamic_only_where_they_are_marked_apart(one):
    both = G + backup() + LOW
    apart = one([dynamic("f") + dynamic("pp", 2) + both, dynamic("ff") + both], "Piano")
    assert sorted(apart.notes[:, 2:].tolist()) == [[60, PP], [60, PP], [67, F], [67, FF]]
    assert column(one([dynamic("f") + both, dynamic("p", 2) + both], "Piano"), 3) == [F, F, P, P]


def test_a_staff_with_an_accent_or_a_stray_level_keeps_its_parts_levels(play):
    marks = (
        dynamic("p"),
        dynamic("mf") + dynamic("sfz", 2),
        dynamic("pp", 2),
        dynamic("f"),
        dynamic("p"),
    )
    upper, lower = play([mark + G + backup() + LOW for mark in marks], "Violin").values()
    assert (column(upper, 3), column(lower, 3)) == ([P, MF, MF, F, P], [P, MF + 24, PP, F, P])


# Techniques, slurs and transpositions


def plucked_starts(tracks):
    return {name: column(x, 0) for name, x in tracks.items() if name.endswith("pizz.")}


@pytest.mark.parametrize(
    "end", [*map(words, ("ord.", "nat.", "col legno", "Bogen")), '<sound pizzicato="no"/>']
)
def test_what_ends_a_pizzicato(play, end):
    assert plucked_starts(play([C, words("pizz.") + C, end + C], "Viola")) == {"Viola pizz.": [4]}


@pytest.mark.parametrize("staff", [1, 2])
def test_pizzicato_is_for_its_own_staff(play, staff):
    bars = [words("pizz.", staff) + G + backup() + LOW, G + backup() + LOW]
    assert plucked_starts(play(bars, "Viola")) == {f"Viola (staff {staff}) pizz.": [0, 4]}


def test_pizzicato_is_for_its_own_voice_and_from_its_own_moment(play):
    lower = words("pizz.", 1, SECOND) + in_voice(2)
    assert column(play([G + backup() + lower, G], "Viola")["Viola pizz."], 2) == [60]
    after = note() + note() + words("pizz.", more="<offset>-1</offset>") + note("C", 2)
    assert plucked_starts(play([after + backup() + in_voice(2, "G")], "Viola")) == {
        "Viola pizz.": [1, 2]
    }
    nudged = words("pizz.", more="<offset>0.2</offset>") + QUARTERS
    assert list(play([nudged], "Viola")) == ["Viola pizz."]


def test_a_slur_is_for_its_own_voice(one):
    start, stop = (f'<slur type="{x}"/>' for x in ("start", "stop"))
    lower = backup() + in_voice(2, "C", 2) + rest(2).replace("<rest/>", f"<rest/>{SECOND}")
    track = one([in_voice(1, "G", 4, start) + lower, in_voice(1, "A"), in_voice(1, "B", 4, stop)])
    assert [length % 1 < 0.5 for length in column(track, 1)] == [False, True, True, False]


def transpose(semitones, more="", staff=""):
    return attributes(f"<transpose {staff}><chromatic>{semitones}</chromatic>{more}</transpose>")


def test_transposition_by_staff_and_time_and_doubling_at_the_octave(play, one):
    both = transpose(-2, staff='number="1"') + transpose(-14, staff='number="2"')
    bars = [both + C + backup() + LOW, transpose(0) + C + backup() + LOW]
    assert [column(x, 2) for x in play(bars, "Clarinets").values()] == [[58, 60], [46, 60]]
    bar = note("G", 2) + transpose(-2) + note("G", 2) + backup() + in_voice(2)
    assert sorted(column(one([bar]), 2)) == [60, 65, 67]
    bars = [transpose(0, "<double/>") + C, transpose(0, '<double above="yes"/>') + C]
    assert column(one(bars, "Celli and Basses"), 2) == [48, 60, 60, 72]


# Instruments


def instrument(key="I", playback="", sound="", program=0):
    named = (
        f"<instrument-name>{playback}</instrument-name><instrument-sound>{sound}</instrument-sound>"
    )
    midi = f'<midi-instrument id="{key}"><midi-program>{program}</midi-program></midi-instrument>'
    return f'<score-instrument id="{key}">{named}</score-instrument>{midi}'


@pytest.fixture
def heard(tmp_path):
    def heard(bars, title, instruments=""):
        text = xml(bars, title).replace("</part-name>", f"</part-name>{instruments}")
        piece = song_of_score(tmp_path, text).piece
        voices = ((x, hear(x, piece.tempo, "auto", False)[0]) for x in piece.tracks)
        return [
            (
                x.name,
                "voice"
                if x.program == 52 and y.instrument == "auto"
                else y.instrument
                if y.kind == "sustained"
                else y.kind,
                column(x, 2),
            )
            for x, y in voices
        ]

    return heard


@pytest.mark.parametrize(
    ("title", "playback", "sound", "program", "bar", "name", "kind"),
    [
        ("Violin", "Grand Piano", "keyboard.piano", 1, SUNG, "Violin", "string_violin"),
        ("Solo", "ARIA Player", "wind.reed.oboe", 41, SUNG, "Solo Oboe", "oboe"),
        ("Mignon", "Grand Piano", "", 69, SUNG, "Mignon", "voice"),
        ("Solo", "Grand Piano", "", 61, C, "Solo", "horn"),
        ("Solo", "Viola (2)", "", 1, C, "Solo Viola", "string_viola"),
        ("Solo", "Sample Player", "", 1, C, "Solo", "struck"),
        ("Alto", "Sample Player", "voice.alto", 1, C, "Alto", "voice"),
        ("Tenor", "Grand Piano", "keyboard.piano", 1, SUNG, "Tenor", "voice"),
        ("Voice", "Oboe", "wind.reed.oboe", 69, C, "Voice", "voice"),
        ("Basses", "", "", 0, SUNG, "Basses Voice", "voice"),
        ("Altos", "Choir Aahs", "", 53, C, "Altos Choir Aahs", "voice"),
        ("Altos", "", "strings.viola", 42, C, "Altos", "string_viola"),
        ("Soprano", "", "wind.reed.saxophone.soprano", 1, C, "Soprano Saxophone", "sax"),
        ("Part 1", "", "pluck.bandurria", 0, C, "Part 1 Bandurria Plucked", "struck"),
        ("Tuba", "Tuba (V2k)", "", 1, C, "Tuba", "tuba"),
        ("MusicXML Part", "Clarinet", "", 72, C, "Clarinet", "clarinet"),
    ],
)
def test_the_order_of_evidence(heard, title, playback, sound, program, bar, name, kind):
    assert heard([bar], title, instrument("I", playback, sound, program)) == [(name, kind, [60])]


def by(key, written):
    return written.replace("</duration>", f'</duration><instrument id="{key}"/>')


OBOE = instrument("I", "Oboe", "wind.reed.oboe")
CHANGE = '<sound><instrument-change id="I"><instrument-sound>wind.reed.{}</instrument-sound></instrument-change></sound>'  # noqa: E501


@pytest.mark.parametrize(
    ("bars", "instruments"),
    [
        ([by("I", C), by("II", D), by("I", E)], OBOE + instrument("II", "English Horn")),
        ([C, CHANGE.format("english-horn") + D, CHANGE.format("oboe") + E], OBOE),
        ([C + words("To English Horn"), D + words("muta in Oboe"), E], ""),
        ([C + words("Take English Horn"), D, words("Ob.") + E], OBOE),
    ],
)
def test_a_player_who_changes_instrument_gets_a_track_for_each(heard, bars, instruments):
    wanted = [("Oboe 2", "oboe", [60, 64]), ("English Horn (Oboe 2)", "oboe", [62])]
    assert heard(bars, "Oboe 2", instruments) == wanted


def test_two_players_of_one_instrument_and_a_cue_change_nothing(heard):
    bars = [by("I", C) + words("Flute"), by("II", D) + words("To Coda")]
    assert len(heard(bars, "Oboes", OBOE + instrument("II", "Oboe 2", "wind.reed.oboe"))) == 1
    assert len(heard([C + words("Flute"), D], "Oboe")) == 1


def hit(place="C5"):
    shown = f"<display-step>{place[0]}</display-step><display-octave>{place[1]}</display-octave>"
    return f"<note><unpitched>{shown}</unpitched><duration>4</duration></note>"


def test_unpitched_notes_are_told_apart(heard):
    assert heard([C, hit(), E], "Cello") == [
        ("Cello", "string_cello", [60, 64]),
        ("Cello unpitched", "drums", [37]),
    ]
    sounds = (
        "drum.bass-drum",
        "drum.snare-drum",
        "metal.cymbal.crash",
        "drum.tom-tom",
        "drum.tom-tom",
    )
    kit = "".join(instrument(key, "", sound) for key, sound in enumerate(sounds))
    assert heard([by(key, hit()) for key in range(5)], "Kit", kit)[0][2] == [36, 38, 49, 48, 47]
    assert heard([*map(hit, ("F4", "C5", "G5"))], "Drum Set")[0][2] == [36, 38, 42]
    assert heard([hit("E4")], "Triangle") == [("Triangle", "drums", [81])]


def test_parts_of_one_name_are_numbered(tmp_path):
    text = xml([C], "Violin", A=[C], B=[C], **{"Violin 2": [C]})
    text = text.replace(">A<", ">Violin<").replace(">B<", ">Violin<")
    names = [x.name for x in song_of_score(tmp_path, text).piece.tracks]
    assert names == ["Violin 1", "Violin 3", "Violin 4", "Violin 2"]


# Files


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("Shift_JIS", "cp932", "フルート"),
        ("GB2312", "gb2312", "长笛"),
        ("UTF-16", "utf-16", "Flûte"),
        ("UTF-16", "utf-8", "Flûte"),
        ("ISO-8859-1", "latin-1", "Flûte"),
    ],
)
def test_encodings(tmp_path, declared, encoding, name):
    text = f'<?xml version="1.0" encoding="{declared}"?>{xml([C], name)}'
    (tmp_path / "a.xml").write_bytes(text.encode(encoding))
    assert read_song(tmp_path / "a.xml").piece.tracks[0].name == name


def test_too_much_is_refused_with_its_cause(song, tmp_path):
    with pytest.raises(UserError, match="over 1,000 parts"):
        song([C], **{f"Horn {n}": [C] for n in range(MAX_TRACKS)})
    with pytest.raises(UserError, match="over 100 voices"):
        song([in_voice(number) for number in range(101)])
    with zipfile.ZipFile(tmp_path / "a.mxl", "w") as archive:
        archive.writestr("a.xml", f'<!DOCTYPE a [<!ENTITY b "{C}">]>{xml(["&b;"])}')
    with pytest.raises(UserError, match="entities"):
        read_song(tmp_path / "a.mxl")


def test_any_marks_in_any_order_keep_every_note_and_give_markers_that_are_obeyed(song):
    said = "p|ff|più f|cresc.|dim. al niente|niente|sfz|fp|pizz.|arco|rit.|accel.|a tempo|Presto"
    said += "|meno mosso|q = 30|2nd time pp|cresc. f|sempre più p|sotto voce"
    wedges = [
        f'<wedge type="{x}" niente="{y}"/>'
        for x in ("crescendo", "diminuendo", "stop")
        for y in ("yes", "no")
    ]
    marks = [*(f"<words>{x}</words>" for x in said.split("|")), *wedges * 2]
    dice = random.Random(0)

    def voice(number, staff):
        more = (
            dice.choice(["", f"<voice>{number}</voice>"])
            + f"<offset>{dice.randint(-2, 2)}</offset>"
        )
        where = f"<voice>{number}</voice><staff>{staff}</staff>"
        return "".join(
            "".join(direction(x, staff, more) for x in dice.sample(marks, dice.randint(0, 2)))
            + note("CDEF"[number], 2, before=where)
            for _ in range(2)
        )

    for _ in range(60):
        bars = [backup().join(voice(n, 1 + n // 3) for n in (1, 2, 3)) for _ in range(4)]
        found = song([bars[0], bars[1] + BACK, *bars[2:]], dice.choice(["Violin", "Piano"]))
        assert sum(len(x.notes) for x in found.piece.tracks) == 36
        assert set(unobeyed_texts(found)) <= {text for _, text in found.unobeyed}
