"""A MusicXML score is played as it is written."""

import numpy as np
import pytest

from hairpin.model.errors import UserError
from hairpin.model.files.reading import read_song
from hairpin.model.files.song import Song
from support.corpus import CORPUS, MOVEMENTS
from support.cues import dynamics, perform
from support.material import DATA, needs_data
from support.scores import (
    BACK,
    CRESCENDO,
    FINAL,
    FORWARD,
    STOP,
    direction,
    dynamic,
    note,
    two_part_score,
    whole_note,
    words,
    xml,
)

C, D, E, F, G = map(whole_note, "CDEFG")


def ending(number, bar):
    signs = (
        f'<barline><ending number="{number}" type="{x}"/></barline>' for x in ("start", "stop")
    )
    return bar.join(signs)


@pytest.fixture
def play(tmp_path):
    def play(text):
        (tmp_path / "a.musicxml").write_text(text)
        return read_song(tmp_path / "a.musicxml").piece

    return play


@pytest.mark.parametrize(
    ("bars", "played"),
    [
        ([C, FORWARD + D, E + BACK, F], "CDEDEF"),
        ([C, ending(1, D) + BACK, ending(2, E), F], "CDCEF"),
        ([C + BACK, D + words("Fine"), E + words("D.C. al Fine")], "CCDECD"),
        ([C, direction("<segno/>") + D + words("To Coda"), E + words("D.S. al Coda"), F], "CDEDF"),
        ([C + FINAL, D, E + BACK, F], "CDEDEF"),
        ([C + FINAL, D + FINAL, E + words("Menuetto D.C.") + FINAL, F], "CDEDF"),
    ],
)
def test_repeats_endings_and_jumps(play, bars, played):
    (track,) = play(xml(bars)).tracks
    assert "".join("C D EF G"[int(pitch) - 60] for pitch in track.notes[:, 2]) == played
    assert track.notes[:, 0].tolist() == [4 * bar for bar in range(len(played))]


def test_a_movement_that_is_numbered_anew_keeps_its_repeats_to_itself(play):
    text = xml([C, D, E, F + BACK])
    for number in (1, 2, 1, 2):
        text = text.replace("<measure>", f'<measure number="{number}">', 1)
    assert play(text).tracks[0].notes[:, 2].tolist() == [60, 62, 64, 65, 64, 65]


def test_a_repeat_returns_to_the_level_of_its_first_bar(play):
    piece = play(xml([dynamic("pp") + C, FORWARD + D, dynamic("ff") + E + BACK]))
    found = dynamics(perform(None, piece=piece), piece.tracks[0].id).held_at(
        1.2 + 2.4 * np.arange(5)
    )
    assert (found > 70).tolist() == [False, False, True, False, True]


def test_transposition_pizzicato_and_a_chords_tremolo(play):
    transpose = "<attributes><transpose><chromatic>-7</chromatic></transpose></attributes>"
    tremolo = note("C", 4, "<ornaments><tremolo>3</tremolo></ornaments>") + note(
        "E", 4, "", "<chord/>"
    )
    horn, violin, plucked = play(
        xml([transpose + G], Violin=[tremolo, words("pizz.") + D, words("arco") + E])
    ).tracks
    assert horn.notes[:, 2].tolist() == [60] and (plucked.name, len(plucked.notes)) == (
        "Violin pizz.",
        1,
    )
    assert np.bincount(violin.notes[:, 2].astype(int))[[60, 64]].tolist() == [32, 33]


def test_a_roll_under_a_hairpin_grows_stroke_by_stroke(play):
    roll = note("C", 4, "<ornaments><tremolo>3</tremolo></ornaments>")
    bars = [dynamic("p") + direction(CRESCENDO) + roll + direction(STOP), dynamic("ff") + C]
    velocities = play(xml(bars, "Timpani")).tracks[0].notes[:, 3]
    assert (np.diff(velocities) >= 0).all() and velocities[0] == 48 and velocities[-2] > 100


def test_slurs_overlap_and_arch_and_an_accent_is_heard(play):
    def curve(first="", second="", last=""):
        signs = first, second, "", last
        bar = "".join(note("G" if n % 2 else "E", 1, sign) for n, sign in enumerate(signs))
        piece = play(xml([dynamic("mp") + C, bar, C, C], "Violin"))
        times_s = np.arange(2.45, 4.8, 0.05)
        return piece.tracks[0].notes, dynamics(
            perform(None, piece=piece), piece.tracks[0].id
        ).held_at(times_s)

    (plain_notes, plain), (notes, slurred) = (
        curve(),
        curve('<slur type="start"/>', "", '<slur type="stop"/>'),
    )
    assert (notes[1:4, 1] > 1).all() and (plain_notes[1:4, 1] < 1).all()
    assert (slurred - plain)[12:30].mean() > (slurred - plain)[[0, 1, -2, -1]].mean() + 2
    assert (curve("", "<articulations><accent/></articulations>")[1] - plain)[11:15].max() > 6


def test_render_writes_named_tracks_with_curves_and_no_programs(hairpin, tmp_path):
    (path := tmp_path / "in" / "duo.musicxml").parent.mkdir()
    path.write_text(two_part_score())
    assert "obeyed in bar 5 for track 2 'Horn'" in hairpin(
        "render", path.parent, "-o", tmp_path / "out"
    )
    piece = Song.read(tmp_path / "out" / "duo.mid").piece
    assert [(x.name, x.program) for x in piece.tracks] == [("Horn", None), ("Violin", None)]
    soft, loud = piece.tracks[0].controller(1, piece.tempo).held_at([6, 13])
    assert soft < 55 and loud > 90 and piece.tempo.tempos[0][1] == pytest.approx(100)
    hairpin("render", path, "-o", tmp_path / "out.musicxml", fails="the output is MIDI")


@pytest.mark.parametrize("name", MOVEMENTS)
def test_a_real_scores_curves_follow_its_dynamics(name):
    piece = read_song(CORPUS / name).piece
    performance, found = perform(None, piece=piece), []
    for track in (x for x in piece.tracks if performance.tracks[x.id].lanes):
        notes = track.notes_s(piece.tempo)
        found.append(
            np.corrcoef(notes[:, 3], dynamics(performance, track.id).held_at(notes[:, 0] + 0.1))[
                0, 1
            ]
        )
    assert np.mean(found) > 0.85


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<html/>", "not a MusicXML score"),
        (xml([C])[:-30], "is damaged"),
        (xml(["<note><rest/><duration>4</duration></note>"]), "holds no notes"),
        (xml([C + BACK.replace("/>", ' times="99"/>')] * 300), "split it up"),
    ],
)
def test_a_file_that_cannot_be_played_is_refused_with_its_cause(play, text, cause):
    with pytest.raises(UserError, match=cause):
        play(text)


@needs_data
def test_every_file_of_the_suite_is_played_or_refused():
    played = 0
    for path in sorted(
        x for x in (DATA / "musicxml-suite").rglob("*") if x.suffix in (".xml", ".mxl", ".musicxml")
    ):
        try:
            assert perform(None, piece=read_song(path).piece).tracks
            played += 1
        except UserError as error:
            has_only_rests = "no notes" in str(error) and b"<pitch>" not in path.read_bytes()
            is_no_xml = "mismatched tag" in str(error)
            assert has_only_rests or is_no_xml or "Invalid" in path.name, error
    assert played > 125
