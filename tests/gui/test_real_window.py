"""A composer's sitting, in real windows on an X server, with real mouse and key events."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PyQt6.QtGui import QImage

from hairpin.model.files.song import Song
from hairpin.model.music.piece import Piece
from support.cues import made_up_cue, write_cue
from support.material import melody
from support.revisions import Version, spliced


@pytest.fixture
def sit(display, serve, tmp_path):
    """Runs one of the programs of sitting.py, beside a window that stands for the DAW."""
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    env = os.environ | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "PYTHONPATH": paths}
    command = [sys.executable, "-P", "-m", "support.sitting", str(tmp_path)]

    def run(program):
        with subprocess.Popen([*command, "daw"], env=env, stdout=subprocess.PIPE) as daw:
            try:
                assert daw.stdout.readline() == b"ready\n"
                port = str(serve().osc_port)
                subprocess.run([*command, program, port], env=env, check=True, timeout=400)
            finally:
                daw.kill()

    return run


def test_a_second_version_that_is_dropped_keeps_the_steering_on_its_notes(sit, tmp_path):
    write_cue(tmp_path / "cue.mid", piece := made_up_cue(26, 32))
    new_bars = Piece.of_lines({track.id: melody(n, 30) for n, track in enumerate(piece.tracks)})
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
