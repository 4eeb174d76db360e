"""The look-ahead setting, and the buffer that delays the input by that much."""

import math
import re
from collections import deque
from typing import NamedTuple

from ....model.errors import UserError
from .. import limits
from ..midi.messages import Event
from .transport import Transport

_UNITS = {"": "ms", "ms": "ms", "beat": "beats", "beats": "beats", "bar": "bars", "bars": "bars"}
_CATCH_UP_SPEED = 2  # a shortened look-ahead plays out its backlog, and not in one cluster


class Lookahead(NamedTuple):
    """A delay of the input, in ms, beats or bars, which lets the model see notes early."""

    amount: float = 0.0
    unit: str = "ms"

    @classmethod
    def parse(cls, value: object) -> "Lookahead":
        """Read text such as "500ms", "2s", "2beats" or "1bar". A bare number is in ms."""
        found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+)\s*([a-z]*)", str(value).strip().lower())
        if not found or found[2] not in (*_UNITS, "s"):
            raise UserError(
                f"look-ahead {value!r:.40} is not understood; use 500ms, 2beats or 1bar"
            )
        amount = float(found[1]) * (1000 if found[2] == "s" else 1)
        unit = _UNITS.get(found[2], "ms")
        if amount > limits.LOOKAHEAD[unit]:
            raise UserError(
                f"that look-ahead is too long; use {limits.LOOKAHEAD[unit]} {unit} at most"
            )
        return cls(amount, unit) if amount else cls()

    def seconds(self, bpm: float, meter: tuple[int, int]) -> float:
        """Return the length in seconds, at a steady tempo."""
        beats = {"ms": bpm / 60_000, "beats": 1, "bars": 4 * meter[0] / meter[1]}[self.unit]
        return self.amount * beats * 60 / bpm

    def __str__(self) -> str:
        unit = self.unit.removesuffix("s") if self.amount == 1 and self.unit != "ms" else self.unit
        return f"{round(self.amount, 3):g}{unit}" if self.amount else "0"


class DelayedEvent(NamedTuple):
    """An event in the delay line, with what was learned about it on arrival."""

    arrived_s: float
    event: Event | None  # None is a stop, which releases what sounds
    opens_phrase: bool = False
    is_music: bool = False  # a note that is no keyswitch
    may_be_echo: bool = False
    leaves_song: bool = False  # a stop of the song, and not a panic
    is_unlogged: bool = False  # it was sent early, so its place is known only when it is heard


class DelayLine:
    """Queues events for the look-ahead. `heard_s` is the arrival time of what is playing now."""

    def __init__(self, transport: Transport) -> None:
        self.lookahead = Lookahead()
        self.is_sent_early = True  # the host sends its tracks early by the look-ahead
        self.heard_s = 0.0
        self.events: deque[DelayedEvent] = deque()
        self.stops = 0  # how many are queued. What is before one is due at once, without its notes.
        self._transport = transport
        self._now_s = 0.0
        self._is_behind = False

    def advance(self, now_s: float) -> None:
        """Move `heard_s` on to now minus the look-ahead, at double speed if it is catching up."""
        due_s = self._arrival_due(now_s)
        hurried_s = self.heard_s + _CATCH_UP_SPEED * (now_s - self._now_s)
        self._is_behind = self._is_behind and hurried_s < due_s
        self.heard_s = hurried_s if self._is_behind else max(self.heard_s, due_s)
        self._now_s = now_s

    @property
    def places_when_heard(self) -> bool:
        """Whether what arrives now belongs at a later place in the song, where it is heard."""
        is_delayed = self._is_behind or self.lookahead.amount > 0
        return is_delayed and self.is_sent_early and self._transport.has_position

    def log_again(self) -> None:
        """Have all that waits logged when it is heard, since the song has begun meanwhile."""
        self.events = deque(each._replace(is_unlogged=True) for each in self.events)

    def lead_s(self) -> float:
        """Return how long before its place in the song that which is now heard had arrived."""
        return self._now_s - self.heard_s if self.places_when_heard else 0.0

    def due_in_s(self, now_s: float) -> float:
        """Return the seconds until the next event is due, at the present tempo."""
        if not self.events:
            return math.inf
        return 0 if self.has_due else self.events[0][0] - self.heard_s - (now_s - self._now_s)

    @property
    def has_due(self) -> bool:
        """Return whether the first queued event should be played now."""
        return bool(self.events) and (self.stops > 0 or self.events[0][0] <= self.heard_s)

    def change(self, lookahead: Lookahead) -> None:
        """Set the look-ahead. If it is shorter, the queued events catch up gradually."""
        self.lookahead, self._is_behind = lookahead, bool(self.events)

    def stop(self, now_s: float, leaves_song: bool) -> None:
        """Queue a stop marker, which makes everything before it due at once."""
        self.events.append(DelayedEvent(now_s, None, leaves_song=leaves_song))
        self.stops, self._is_behind = self.stops + 1, False

    def _arrival_due(self, now_s: float) -> float:
        """Return the arrival time of what should sound at `now_s`: one look-ahead earlier."""
        amount, unit = self.lookahead
        if unit == "ms":
            return now_s - amount / 1000
        transport = self._transport
        beats = amount * (transport.bar_beats if unit == "bars" else 1)
        return max(transport.time_of(transport.beats(now_s) - beats), now_s - limits.LOOKAHEAD_S)
