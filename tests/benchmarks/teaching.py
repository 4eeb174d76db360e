"""A curve of the user's for the benchmarks to imitate, and the stored cues that hold it."""

from dataclasses import replace

import numpy as np

from hairpin.bridge.common.midi.ports import PortChoice
from hairpin.bridge.service.cues.cue import Cue
from hairpin.bridge.service.cues.format import encoded
from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.passes.played import Pass
from hairpin.bridge.service.passes.recording import channel_track
from hairpin.model.atomic import write_atomically
from hairpin.model.music.controllers import CONTROL
from hairpin.model.music.piece import Piece
from support.cues import made_up_cue

_BEATS = np.arange(0, 80, 1 / 8)  # 40 s at 120 bpm
# Rows of a beat, the kind of message, the controller and its value.
RIDE = np.stack(np.broadcast_arrays(_BEATS, CONTROL, 1, np.rint(70 + 25 * np.sin(_BEATS))), axis=1)


def taught(piece):
    """The piece with the user's curve on its first track."""
    first, *others = piece.tracks
    return replace(piece, tracks=(replace(first, events=RIDE), *others))


def store_pass(name, tracks, end_beats, in_song, port_pairs):
    """Stores a cue of that name, which holds those tracks as its one pass."""
    played = Pass(name, Piece(tuple(tracks)), (0.0, end_beats), in_song)
    cue = Cue(passes=(played,), ports=PortChoice(port_pairs))
    write_atomically(CueStore().path(name), encoded(cue))


def live_flags():
    """Stores a cue with the user's curve on channel 17, and gives the flags that imitate it."""
    track = channel_track(17, made_up_cue(1, 20).tracks[0].notes, RIDE)
    store_pass("taught", [track], 80.0, in_song=True, port_pairs=2)
    return ["--cue", "taught", "--imitate"]
