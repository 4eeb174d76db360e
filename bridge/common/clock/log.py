"""The entries of the log, which tells the service what was played and when."""

from enum import Enum
from typing import NamedTuple

from .ticks import Lateness

EARLY_START_S, EARLY_JUMP_S = 0.03, 0.015  # how far a first note may precede a start or jump
LONG_REST_S = 3.0  # after this much silence on every channel, a passage may begin again


class Ending(Enum):
    """The way in which a pass ended."""

    STOPPED = "stopped"  # by a stop, a panic or all notes off
    JUMPED = "jumped"  # by a start or a jump
    CUT = "cut"  # by silence or a limit, or read while it is still being played
    ABANDONED = "abandoned"  # it was feedback, and not the user's playing


class Begin(NamedTuple):
    """The start of a pass, which also ends the one before."""

    time_s: float
    beats: float  # the song position, or else the transport's count
    in_song: bool
    bpm: float
    meter: tuple[int, int]
    ending: Ending  # of the pass before
    unheard_s: float | None = None  # what arrived so long before is logged again as it is heard


class Beat(NamedTuple):
    """The transport's position at one time."""

    time_s: float
    beats: float
    is_corner: bool = False  # the tempo changes here
    jitter_s: float | None = None  # how unevenly the host sends, where that is known


class NewMeter(NamedTuple):
    """A change of time signature."""

    time_s: float
    beats: float
    meter: tuple[int, int]


class Rest(NamedTuple):
    """The moment at which all channels have been silent for LONG_REST_S."""

    time_s: float


class ChannelStop(NamedTuple):
    """An All Notes Off that ends one channel's pass, while the others go on."""

    time_s: float
    channel: int


class Correction(NamedTuple):
    """The finding that this pass lies so many beats from where the host said."""

    by_beats: float


# Time, channel (0 for a system message) and bytes. A plain tuple is the quickest to send.
Message = tuple[float, int, bytes]
Entry = Message | Begin | Beat | NewMeter | Rest | ChannelStop | Correction


class Batch(NamedTuple):
    """The log entries up to `until_s`, with what is needed to correct their times after a stall."""

    entries: list[Entry]
    until_s: float
    clock_port: int
    lateness: Lateness  # of the clock's port
