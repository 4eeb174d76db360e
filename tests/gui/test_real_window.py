"""A composer's sitting, in real windows on an X server, with real mouse and key events."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
from PyQt6.QtGui import QImage

from hairpin.model.files.song import Song
from support.cues import made_up_cue, write_cue


def test_the_export_holds_what_was_shown_before_quitting(display, serve, tmp_path):
    piece = made_up_cue()
    write_cue(tmp_path / "cue.mid", piece)
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    env = os.environ | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "PYTHONPATH": paths}
    command = [sys.executable, "-P", "-m", "support.sitting", str(tmp_path)]
    subprocess.run([*command, "steer", str(serve().osc_port)], env=env, check=True, timeout=400)
    with subprocess.Popen([*command, "daw"], env=env, stdout=subprocess.PIPE, text=True) as daw:
        try:
            assert daw.stdout.readline() == "ready\n"
            subprocess.run(
                [*command, "reopen", str(serve().osc_port)], env=env, check=True, timeout=400
            )
        finally:
            daw.kill()

    assert QImage(str(tmp_path / "before.png")) == QImage(str(tmp_path / "after.png"))
    shown = pickle.loads((tmp_path / "shown.pickle").read_bytes())
    export = Song.read(tmp_path / "dropped-1.mid").piece
    assert [track.name for track in export.tracks] == [track.name for track in piece.tracks]
    for track, original in zip(export.tracks, piece.tracks, strict=True):
        curve = track.controller(1, export.tempo)
        assert np.array_equal(track.notes, original.notes)
        assert curve.values.tolist() == shown[track.name].values.tolist()
        assert np.abs(curve.times_s - np.maximum(shown[track.name].times_s, 0)).max() < 0.001
    (one,) = Song.read(tmp_path / "dropped-2.mid").piece.tracks
    assert one.name == "Flute 2" and np.array_equal(one.events, export.tracks[1].events)
