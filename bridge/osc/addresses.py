"""The table of OSC addresses. `OscHandler` handles the musical ones, and the service the rest."""

from typing import NamedTuple

from ...model.music.strip import STRIP_NAMES
from .. import limits

# What only we send. Answering our own answers would let a looped patch spin for ever.
ANSWERS = {"/error", "/state", "/defaults", "/curve", "/done", "/plan", "/buffered", "/input"}
ANSWERS |= {"/waits", "/turns", "/pass/notes", "/pass/curve", "/pass/done"}


class Entry(NamedTuple):
    """The arguments that an address takes."""

    usage: str
    counts: range | tuple[int, ...]  # of arguments


ADDRESSES = {
    "/note": Entry("pitch velocity [channel]", (2, 3)),
    "/cc": Entry("value controller [channel]", (2, 3)),
    "/level": Entry("level [channel]", (1, 2)),
    "/tempo": Entry("bpm", (1,)),
    "/meter": Entry("numerator denominator", (2,)),
    "/position": Entry("beats", (1,)),
    **dict.fromkeys(("/play", "/stop", "/undo", "/redo"), Entry("", (0, 1))),
    **dict.fromkeys(("/panic", "/status", "/timing", "/quit"), Entry("", (0,))),
    "/subscribe": Entry("port", (1,)),
    **{f"/{name}": Entry("value [channel]", (1, 2)) for name in STRIP_NAMES},
    "/mark": Entry("place text [channel]", (2, 3)),
    **dict.fromkeys(("/lock", "/unlock", "/reroll"), Entry("from to [channel]", (2, 3))),
    "/forget": Entry("[channel]", (0, 1)),
    "/remove": Entry("channel", (1,)),
    "/lookahead": Entry("amount", (1,)),
    **dict.fromkeys(("/sent-early", "/write"), Entry("0 or 1", (1,))),
    "/phrase": Entry("id channel, then the notes", range(2, 2**16)),
    "/phrase/add": Entry("id, then the notes", range(1, 2**16)),
    "/pass": Entry("channel", (1,)),
    **dict.fromkeys(("/model", "/cue", "/cue/duplicate", "/cue/rename"), Entry("name", (1,))),
    "/cue/new": Entry("name [keep]", (1, 2)),
    "/ports": Entry("count", (1,)),
    **dict.fromkeys(("/midi-in", "/midi-out"), Entry("[name...]", range(limits.PORT_PAIRS + 1))),
}
