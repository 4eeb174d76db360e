"""A curve of the user's for the benchmarks to imitate."""

from dataclasses import replace

import numpy as np

from hairpin.bridge.cues.cue import Cue
from hairpin.bridge.cues.format import encoded
from hairpin.bridge.cues.store import CueStore
from hairpin.bridge.midi.ports import PortChoice
from hairpin.bridge.passes.played import Pass
from hairpin.bridge.passes.recording import channel_track
from hairpin.model.atomic import write_atomically
from hairpin.model.music.controllers import CONTROL
from hairpin.model.music.piece import Piece
from support.cues import made_up_cue

_BEATS = np.arange(0, 80, 1 / 8)  # four phrases of the made-up cue
# Rows of a beat, the kind of message, the controller and its value.
RIDE = np.stack(np.broadcast_arrays(_BEATS, CONTROL, 1, np.rint(70 + 25 * np.sin(_BEATS))), axis=1)


def taught(piece):
    """The piece with the user's curve on its first track."""
    first, *others = piece.tracks
    return replace(piece, tracks=(replace(first, events=RIDE), *others))


def live_flags():
    """Stores a cue with the user's curve on channel 17, and gives the flags that imitate it."""
    track = channel_track(17, made_up_cue(1, 20).tracks[0].notes, RIDE)
    cue = Cue(passes=(Pass("taught", Piece((track,)), (0.0, 80.0), True),), ports=PortChoice(2))
    write_atomically(CueStore().path("taught"), encoded(cue))
    return ["--cue", "taught", "--imitate"]
