"""What the note process and the service say to each other."""

from pathlib import Path
from typing import Any, NamedTuple

from ..model.music.curve import Floats
from ..model.music.direction import Direction
from ..model.runtime.catalog import ModelFile
from .follow.remembered import Remembered
from .live.lookahead import Lookahead
from .midi.ports import PortChoice
from .osc.packets import Address, Value

# To the service. It also gets each `Batch` of the log, as pickled bytes.


class ServiceStart(NamedTuple):
    """A service sends it back as it changes, so that the next one can take over."""

    run: str  # tells this run of the bridge from others
    osc_port: int
    cue: str | None
    flags: dict[str, Any]  # the fields of `Flags`
    opened: Path | None = None
    # When the first pass that is not yet saved began, and from when on its notes count.
    unsaved_s: tuple[float, float] = (-float("inf"), -float("inf"))


class Status(NamedTuple):
    state: dict[str, Value]  # the note process's share of channel 0's
    levels: dict[int | None, float]
    player: Address  # the patch that last sent a note


class Position(NamedTuple):
    """Sent while music is heard, and once more when it is over."""

    key: str = ""  # of the remembered music
    beats: float | None = None
    bpm: float = 120.0
    played_s: float | None = None  # of an audition


class Commands(NamedTuple):
    """Those of one OSC packet."""

    messages: list[tuple[str, list[Any]]]
    sender: Address
    asker: Address  # where questions are answered
    patch: Address  # where changes are


class Flushed(NamedTuple):
    """All that was played before a `Flush` has been sent."""


# To the note process. It also gets each `Reference` as it changes.


class Setup(NamedTuple):
    settings: Direction
    lookahead: Lookahead
    model: ModelFile
    ports: PortChoice


class Remember(NamedTuple):
    """It comes a channel at a time, so that no message is long."""

    key: str
    channel: int
    known: Remembered | None


class Forget(NamedTuple):
    key: str


class Answer(NamedTuple):
    packets: list[bytes]
    addresses: tuple[Address, ...]
    to_subscribers: bool = False


class Done(NamedTuple):
    """The oldest `Commands` have had their effect."""


class Flush(NamedTuple):
    pass


class Play(NamedTuple):
    rows: Floats | None  # None stops the audition


class Tell(NamedTuple):
    text: str
    is_fatal: bool = False
