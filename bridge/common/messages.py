"""The messages between the note process and the service."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...model.music.curve import Floats
from ...model.music.direction import Direction
from ...model.runtime.catalog import ModelFile
from .clock.lookahead import Lookahead
from .memory.remembered import Remembered
from .midi.ports import PortChoice
from .osc.packets import HOST, REPLY_PORT, Address

# To the service. It also gets each `Batch` of the log, as pickled bytes.


class ServiceStart(NamedTuple):
    """What a service starts from. It sends back updates, so that a restarted one can take over."""

    run: str  # tells this run of the bridge from others
    osc_port: int
    cue: str | None
    flags: dict[str, Any]  # the fields of `Flags`
    opened: Path | None = None
    keeps_unsaved: bool = True  # notes that are played under no cue
    nameless: Path | None = None  # the file of the work under no cue
    unwritten: Mapping[Path, bytes] = {}  # the files that could not be written yet
    # When the first pass that is not yet saved began, and from when on its notes count.
    unsaved_s: tuple[float, float] = (-float("inf"), -float("inf"))


class Status(NamedTuple):
    """The live state that only the note process knows, sent when it changes."""

    device: str = "loading"
    tempo: int = 0  # 0 until the note process has opened its ports
    meter: tuple[int, int] = (4, 4)
    has_clock: bool = False
    is_midi_open: bool = False
    sources: tuple[str, ...] = ()  # other programs' ports
    destinations: tuple[str, ...] = ()
    problem: str = ""
    levels: Mapping[int | None, float] = {}  # set by /level: by channel, or None for the ensemble
    lone_values: Mapping[
        int, tuple[int, int]
    ] = {}  # by channel: the controller and value of its level
    player: Address = (HOST, REPLY_PORT)  # the patch that last sent a note


class Position(NamedTuple):
    """The playback position, sent while music sounds and once more when it ends."""

    key: str = ""  # of the remembered music
    beats: float | None = None
    bpm: float = 120.0
    played_s: float | None = None  # of an audition


class Commands(NamedTuple):
    """The commands of one OSC packet, for the service to run in order."""

    messages: list[bytes]  # undecoded
    sender: Address
    reply_to: Address  # where questions are answered
    patch: Address  # where changes are announced


class Conducted(NamedTuple):
    """A move of the Level fader under Write."""

    level: float | None  # None is Auto
    channel: int | None


class Flushed(NamedTuple):
    """The reply to `Flush`: the log of all that was played before it has been sent."""


# To the note process. It also gets each `Reference` as it changes.


class Setup(NamedTuple):
    """The settings, look-ahead, model and ports that the note process should use."""

    settings: Direction
    lookahead: Lookahead
    model: ModelFile
    ports: PortChoice
    is_sent_early: bool  # the host sends its tracks as much earlier as the look-ahead delays them
    writes: bool


class Remember(NamedTuple):
    """Music to recognise, or None to remove it, sent a channel at a time to stay short."""

    key: str
    channel: int
    known: Remembered | None


class Forget(NamedTuple):
    """A request to stop recognising the music with this key."""

    key: str


class Looping(NamedTuple):
    """A report that the music with this key is being looped, and when it last began again."""

    key: str
    began_s: float


class Answer(NamedTuple):
    """OSC packets for the note process to send to these addresses, and perhaps to subscribers."""

    packets: list[bytes]
    addresses: tuple[Address, ...]
    to_subscribers: bool = False


class Done(NamedTuple):
    """A report that the oldest pending `Commands` have taken effect."""


class Closed(NamedTuple):
    """The service's last message: it has saved all that it could."""


class Flush(NamedTuple):
    """A request to send the log now, and then `Flushed`."""


class Play(NamedTuple):
    """A request to audition events that `rows_of` has packed."""

    rows: Floats | None  # None stops the audition


class WarnUser(NamedTuple):
    """A warning for the user. A fatal one ends a bridge that is still starting."""

    text: str
    is_fatal: bool = False
