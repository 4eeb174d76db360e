"""A composer's sitting, in real windows on an X server, with real mouse and key events."""

import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mido
import numpy as np
import pytest
from PyQt6.QtGui import QImage

from hairpin.model.files.song import Song
from support.cues import made_up_cue, scored_cue, write_cue
from support.material import DATA, melody, needs_data, piece_of_lines, silent_fluidsynth
from support.revisions import Version, spliced


@pytest.fixture
def sit(display, serve, tmp_path):
    """Runs one of the programs of sitting.py, beside a window that stands for the DAW."""
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    env = os.environ | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "PYTHONPATH": paths}

    def command(module, *words):
        return [sys.executable, "-P", "-m", f"support.{module}", str(tmp_path), *words]

    def run(program, module="sitting"):
        env["PATH"] = silent_fluidsynth(tmp_path)
        with subprocess.Popen(command("sitting", "daw"), env=env, stdout=subprocess.PIPE) as daw:
            try:
                assert daw.stdout.readline() == b"ready\n"
                port = str(serve().osc_port)
                subprocess.run(command(module, program, port), env=env, check=True, timeout=400)
            finally:
                daw.kill()

    return run


def test_a_second_version_that_is_dropped_keeps_the_steering_on_its_notes(sit, tmp_path):
    write_cue(tmp_path / "cue.mid", piece := made_up_cue(26, 32))
    new_bars = piece_of_lines({track.id: melody(n, 30) for n, track in enumerate(piece.tracks)})
    second = spliced(Version.of(piece), [(0, 8), (new_bars, 16), (8, 68), (76, 128)]).piece
    tracks = replace(second.tracks[0], name="Piccolo"), *second.tracks[1:]
    write_cue(tmp_path / "cue v2.mid", replace(second, tracks=tracks))
    sit("revise")
    assert (tmp_path / "8-second-version.png").exists()


def test_the_export_holds_what_was_shown_before_quitting(sit, tmp_path):
    write_cue(tmp_path / "cue.mid", piece := made_up_cue())
    sit("steer")
    sit("reopen")
    assert QImage(str(tmp_path / "before.png")) == QImage(str(tmp_path / "after.png"))
    shown = pickle.loads((tmp_path / "shown.pickle").read_bytes())
    export = Song.read(tmp_path / "dropped-1.mid").piece
    assert [track.name for track in export.tracks] == [track.name for track in piece.tracks]
    for track, original in zip(export.tracks, piece.tracks, strict=True):
        curve = track.controller(1, export.tempo)
        assert np.array_equal(track.notes, original.notes)
        assert curve.values.tolist() == shown[track.name].values.tolist()
        assert curve.times_s[0] == 0  # so that Logic keeps the track's place
        assert np.abs(curve.times_s - shown[track.name].times_s)[1:].max() < 0.001
    (one,) = Song.read(tmp_path / "dropped-2.mid").piece.tracks
    assert one.name == "Flute 2" and np.array_equal(one.events, export.tracks[1].events)


@pytest.mark.parametrize("cue", ["made up", pytest.param("a composer's", marks=needs_data)])
def test_a_cue_of_33_tracks_is_finished_in_20_gestures_and_every_control_works(sit, tmp_path, cue):
    if cue == "made up":
        write_cue(tmp_path / "cue.mid", scored_cue())
    else:
        shutil.copyfile(DATA.parent / "failing" / "cue-33-tracks.mid", tmp_path / "cue.mid")
    played = {track.name: track for track in Song.read(tmp_path / "cue.mid").piece.tracks}
    sit("walk", "walk_through")
    sent = Song.read(tmp_path / "dropped-1.mid").piece
    tracks = {track.name: track for track in sent.tracks}

    def values(name, from_bar, to_bar, controller=1):
        beats = 4 * np.linspace(from_bar - 1, to_bar - 1, 40)[1:-1]
        return tracks[name].controller(controller, sent.tempo).held_at(sent.tempo.seconds(beats))

    assert len(tracks) == 33
    assert all(np.array_equal(x.notes[:, :3], played[x.name].notes[:, :3]) for x in sent.tracks)
    theme, climax, coda = (values("Vln 1 Leg", bar, bar + 4) for bar in (9, 29, 37))
    assert coda.mean() + 8 < theme.mean() < climax.mean() - 30 and np.ptp(theme) > 20
    assert values("Strings Trem", 23, 25).mean() > values("Strings Trem", 17, 19).mean() + 20
    assert np.ptp(values("Timp Roll", 23, 25)) > 45
    assert (
        values("Low Brass Marc", 33, 33.1).min()
        > 110
        > 70
        > values("Strings Flautando", 34, 37).max()
    )
    assert values("Vla Leg", 44.9, 45).max() < 5 and values("Vla Leg", 44.9, 45, 11).max() < 15
    (violas,) = (
        x for x in mido.MidiFile(tmp_path / "dropped-1.mid").tracks if x.name == "Vla Spicc"
    )
    spiccato = np.array([x.velocity for x in violas if x.type == "note_on" and x.velocity])
    assert spiccato[-8:].mean() > spiccato[:8].mean() + 40
