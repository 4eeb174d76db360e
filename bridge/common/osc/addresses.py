"""The table of OSC addresses. `OscHandler` handles the musical ones, and the service the rest."""

import difflib
import math
from typing import NamedTuple

from ....model.errors import UserError
from ....model.music.strip import STRIP_NAMES
from .. import limits
from . import packets as osc
from .packets import Message, Value

# What only we send. Answering our own answers would let a looped patch spin for ever.
ANSWERS = {"/error", "/state", "/defaults", "/curve", "/done", "/plan", "/buffered", "/input"}
ANSWERS |= {"/waits", "/turns", "/pass/notes", "/pass/curve", "/pass/done"}
# These change nothing that a note would hear, so no note waits for them.
QUESTIONS = {"/phrase", "/phrase/add", "/pass", "/get", "/choices", "/status"}
_NONE, _AFTER_THE_FIRST = slice(0), slice(1, None)


class Entry(NamedTuple):
    """The arguments that an address takes."""

    usage: str
    counts: range | tuple[int, ...]  # of arguments
    wholes: slice = slice(None)  # those in which a number is a whole one


ADDRESSES = {
    "/note": Entry("pitch velocity [channel]", (2, 3)),
    "/cc": Entry("value controller [channel]", (2, 3)),
    "/level": Entry("level [channel]", (1, 2), _AFTER_THE_FIRST),
    "/tempo": Entry("bpm", (1,), _NONE),
    "/meter": Entry("numerator denominator", (2,)),
    "/position": Entry("beats", (1,), _NONE),
    **dict.fromkeys(("/play", "/stop", "/undo", "/redo"), Entry("", (0, 1))),
    **dict.fromkeys(("/panic", "/status", "/timing", "/quit"), Entry("", (0,))),
    "/subscribe": Entry("port", (1,)),
    **{f"/{name}": Entry("value [channel]", (1, 2)) for name in STRIP_NAMES},
    **dict.fromkeys(
        ("/variation", "/together", "/velocity", "/depth", "/name"),
        Entry("value [channel]", (1, 2), _AFTER_THE_FIRST),
    ),
    "/range": Entry("min max [channel]", (2, 3)),
    "/get": Entry("name [channel]", (1, 2)),
    "/choices": Entry("name", (1,)),
    "/mark": Entry("place text [channel]", (2, 3), _AFTER_THE_FIRST),
    **dict.fromkeys(
        ("/lock", "/unlock", "/reroll"), Entry("from to [channel]", (2, 3), slice(2, 3))
    ),
    "/forget": Entry("[channel]", (0, 1)),
    **dict.fromkeys(("/remove", "/pass"), Entry("channel", (1,))),
    "/lookahead": Entry("amount", (1,), _NONE),
    **dict.fromkeys(("/sent-early", "/write"), Entry("0 or 1", (1,))),
    "/phrase": Entry("id channel, then the notes", range(2, 2**16), slice(1, 2)),
    "/phrase/add": Entry("id, then the notes", range(1, 2**16), _NONE),
    "/model": Entry("name", (1,)),
    **dict.fromkeys(("/cue", "/cue/duplicate", "/cue/rename"), Entry("name", (1,), _NONE)),
    "/cue/new": Entry("name [keep]", (1, 2), _AFTER_THE_FIRST),
    "/ports": Entry("count", (1,)),
    **dict.fromkeys(
        ("/midi-in", "/midi-out"), Entry("[name...]", range(limits.PORT_PAIRS + 1), _NONE)
    ),
}


def read_message(element: bytes) -> Message:
    """Decode a message to the bridge. Its address loses the prefix, and whole numbers are rounded.

    Raise UserError for an unknown address or a wrong number of values.
    """
    (address, values), name = osc.decode(element), osc.name_of(element)
    if name not in ADDRESSES:
        close = difflib.get_close_matches(address.removeprefix(osc.PREFIX)[:40], ADDRESSES, 1)
        cure = f"did you mean {osc.PREFIX}{close[0]}?" if close else "see docs/osc.md"
        raise UserError(f"unknown address {address!r:.60}; {cure}")
    usage, counts, wholes = ADDRESSES[name]
    if len(values) not in counts:
        raise UserError(f"{address} takes {usage or 'no arguments'}, not {len(values)} values")
    values[wholes] = map(_rounded, values[wholes])
    return Message(name, values)


def _rounded(value: Value) -> Value:
    """Round a float. One between 0 and 1 is on another scale, so its parser will refuse it."""
    return math.floor(value + 0.5) if isinstance(value, float) and not 0 < value < 1 else value
