"""MusicXML as other programs write it."""

import zipfile

import numpy as np
import pytest

from hairpin.model.errors import UserError
from hairpin.model.scores import xml_files
from hairpin.model.scores.dynamics import read_dynamics
from hairpin.model.scores.musicxml import read_score
from hairpin.training.data.ensembles import from_bytes, score_ensembles, to_bytes
from support.scores import CRESCENDO, STOP, F, P, direction, whole_note, xml


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.musicxml").write_text(text)
        return read_score(tmp_path / "a.musicxml")

    return read


@pytest.mark.parametrize(
    ("unit", "beats", "sound", "bar_s"),
    [
        ("<beat-unit>quarter</beat-unit>", "60", "", 4),
        ("<beat-unit>half</beat-unit>", "c. 60-66", "", 2),
        ("<beat-unit>quarter</beat-unit><beat-unit-dot/>", "40", "", 4),
        ("<beat-unit>quarter</beat-unit>", "60", '<sound tempo="80"/>', 3),
        ("<beat-unit>quarter</beat-unit>", "fast", "", 2.4),
    ],
)
def test_a_metronome_mark_alone_sets_the_tempo(read, unit, beats, sound, bar_s):
    mark = direction(f"<metronome>{unit}<per-minute>{beats}</per-minute></metronome>", 1, sound)
    assert read(xml([mark + whole_note()])).tempo.seconds(4) == pytest.approx(bar_s)


def two_staves(name, lower_marks):
    back = "<backup><duration>4</duration></backup>"
    bar = whole_note("G") + back + whole_note("C", 2)
    return xml([direction(P) + lower_marks + bar, *[bar] * 5, direction(F) + bar, *[bar] * 5], name)


@pytest.mark.parametrize(("lower_marks", "lower_levels"), [("", [3, 6]), (direction(F, 2), [6, 6])])
def test_horns_on_two_staves_are_two_parts(read, lower_marks, lower_levels):
    (found,) = score_ensembles(read(two_staves("Horns", lower_marks)), "a")
    assert [(v.instrument, v.kind, v.notes[0, 2]) for v in found.voices] == [
        ("horn", "sustained", 67),
        ("horn", "sustained", 60),
    ]
    assert [line.at([1, 20]).round(3).tolist() for line in found.written] == [[3, 6], lower_levels]


@pytest.mark.parametrize("name", ["Piano", "Begleitung"])
def test_a_keyboard_is_one_struck_part(read, name):
    (found,) = score_ensembles(read(two_staves(name, "")), "a")
    assert [voice.kind for voice in found.voices] == ["struck"]


@pytest.mark.parametrize(
    ("start", "stop", "end_s"), [(CRESCENDO, STOP, 24), ("<words>cresc.</words>", "", 12)]
)
def test_a_wedge_lasts_as_long_as_it_is_drawn(read, start, stop, end_s):
    bars = [
        direction(P + start) + whole_note(),
        *[whole_note()] * 9,
        direction(stop) + whole_note(),
    ]
    (hairpin,) = read_dynamics(read(xml(bars)).parts[0].marks).hairpins
    assert hairpin[:3] == (0, pytest.approx(end_s), 1)


def test_the_container_says_which_entry_is_the_score(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.mxl", "w") as archive:
        archive.writestr("parts/flute.xml", xml([whole_note()], "Flute"))
        archive.writestr("full.musicxml", xml([whole_note()], "Tuba"))
        roots = '<rootfiles><rootfile full-path="full.musicxml"/></rootfiles>'
        archive.writestr("META-INF/container.xml", f"<container>{roots}</container>")
    assert read_score(tmp_path / "a.mxl").parts[0].name == "Tuba"


def test_an_encrypted_score_is_refused_in_one_line(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.mxl", "w") as archive:
        archive.writestr("a.xml", xml([whole_note()]))
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(UserError, match="encrypted"):
        read_score(tmp_path / "a.mxl")


@pytest.mark.parametrize("filling", ["<a/>", '<a b="" c="" d=""/>', "words " * 200])
def test_a_small_file_that_unpacks_to_a_huge_tree_is_refused(tmp_path, monkeypatch, filling):
    monkeypatch.setattr(xml_files, "MAX_NODES", 4000)
    monkeypatch.setattr(xml_files, "MAX_SCORE_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.mxl", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.xml", xml([filling * 5000]))
    with pytest.raises(UserError, match="split it into movements"):
        read_score(tmp_path / "a.mxl")


def test_an_ensemble_is_stored_whole_and_a_damaged_one_is_named(read):
    (found,) = score_ensembles(read(two_staves("Horns", "")), "Brahms/a")
    back = from_bytes(stored := to_bytes(found), "train", "a")
    assert to_bytes(back) == stored and np.array_equal(back.voices[1].notes, found.voices[1].notes)
    with pytest.raises(UserError, match="newer"):
        from_bytes(stored.replace(b'"version": 1', b'"version": 2'), "train", "a")
    with pytest.raises(UserError, match="a is damaged"):
        from_bytes(stored[:-9], "train", "a")
