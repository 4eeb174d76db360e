"""Short, plucked and struck notes follow the level through their velocities."""

import numpy as np
import pytest

from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.music.notes import Note
from support.cues import film_cue, marker, midi_track, ostinato, perform, song_of, write_song
from support.material import line
from support.rig import Rig

ACCENTED = [n._replace(velocity=100 if i % 4 == 0 else 76) for i, n in enumerate(ostinato(16))]
KEYSWITCH = Note(0, 0.05, 24, 100)
LEGATO = [n._replace(length_s=0.16) for n in line([60, 62, 64, 65] * 32, 0.125)]
CRESCENDO = [marker(0, "pp"), marker(2, "cresc."), marker(14, "ff")]


def velocities(path):
    """By track, as they lie in the file."""
    return [
        [x[2] for _, x in track if x[0] & 0xF0 == 0x90] for track in smf.read_file(path).tracks[1:]
    ]


@pytest.fixture
def cue(tmp_path):
    ride = {1: [(step / 4, 40 + step) for step in range(64)]}
    return write_song(
        tmp_path / "cue.mid",
        midi_track("Violas", [KEYSWITCH, *ACCENTED]),
        midi_track("Harp", ACCENTED, 1),
        midi_track("Snare", [note._replace(pitch=38) for note in ACCENTED], 9),
        midi_track("Flute", LEGATO, 2),
        midi_track("Horn", line([60, 62, 64, 65], 4.0), 3),
        midi_track("Celli", ACCENTED, 4, ride),
        conductor=CRESCENDO,
    )


def test_shorts_follow_a_crescendo_with_their_accents_and_nothing_else_changes(
    hairpin, cue, tmp_path
):
    hairpin("render", cue, "-o", out := tmp_path / "out.mid")
    assert velocities(out) == velocities(cue)
    assert "128 velocities follow" in hairpin("render", cue, "-o", out, "--shorts")
    (switch, *violas), harp, snare, *others = velocities(out)
    for found in map(np.array, (violas, harp, snare)):
        bars = found.reshape(8, -1).mean(axis=1)
        assert (np.diff(bars[:7]) > 0).all() and bars[0] < 50 and bars[-1] > 100
        assert (found[4:96:4] - found[5:96:4] > 15).all()
    assert switch == 100 and others == velocities(cue)[3:]


@pytest.mark.parametrize("flags", [[], ["--replace"]])
def test_a_second_run_on_its_own_output_changes_nothing(hairpin, cue, tmp_path, flags):
    hairpin("render", cue, "-o", first := tmp_path / "1.mid", "--shorts", *flags)
    hairpin("render", first, "-o", second := tmp_path / "2.mid", "--shorts", *flags)
    assert second.read_bytes() == first.read_bytes() != cue.read_bytes()


def test_a_velocity_that_the_user_changed_afterwards_is_theirs(hairpin, cue, tmp_path):
    hairpin("render", cue, "-o", out := tmp_path / "out.mid", "--shorts")
    file = smf.read_file(out)
    index = next(i for i, (_, data) in enumerate(file.tracks[2]) if data[0] == 0x91)
    file.tracks[2][index] = 0, file.tracks[2][index][1][:2] + b"\x07"
    assert Song(file, "").piece.tracks[1].notes[:3, 3].tolist() == [7, 76, 76]


def test_with_no_markings_they_follow_the_conductor():
    lines = film_cue(32)
    tracks = (
        midi_track(name, [n for n in notes if name == "Oboe" or n.start_s >= 16])
        for name, notes in lines.items()
    )
    piece = song_of(midi_track("Harp", ostinato(32)), *tracks).piece
    found = perform(None, piece=piece, shorts=1)
    led = found.line.at(piece.tracks[0].notes_s(piece.tempo)[:, 0])
    set_to = found.tracks["Harp/1/1"].velocities
    assert np.corrcoef(led, set_to)[0, 1] > 0.95 and np.ptp(set_to) > 8


@pytest.mark.parametrize("name", ["Harp", "Violas"])
def test_live_they_follow_too_and_memory_keeps_what_was_played(name):
    rig = Rig(step_s=0.005, name=name, shorts=1)
    for message in (("/mark", 0, "pp"), ("/mark", 16, "ff")):
        rig.do(*message)
    rig.play_in_song(ACCENTED)
    sent = np.array([data[2] for _, data in rig.out if data[0] == 0x90])
    assert (
        sent[8:60].mean() < 55
        and sent[70:].mean() > 95
        and (sent[8:60:4] > sent[9:60:4] + 15).all()
    )
    assert rig.piece.tracks[0].notes[:, 3].tolist() == [note.velocity for note in ACCENTED]
    committed = rig.remembered()[:, 3]
    assert committed[:60].mean() < 55 and committed[70:].mean() > 95


def test_live_long_notes_keep_their_velocities():
    rig = Rig(step_s=0.01, shorts=1)
    rig.do("/level", 0.1)
    rig.play(line([60, 62, 64, 65], 0.8))
    assert [data[2] for _, data in rig.out if data[0] == 0x90] == [80] * 4
