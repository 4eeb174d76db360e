"""Plays one lane of one channel: which value goes out, and when."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from ...model.curves.messages import MAX_STEP
from ...model.music.curve import Curve
from .controller_input import ControllerInput

_SETTLING_S = 0.06  # a change is four fifths done in a tenth of a second
_EASING_DOWN_S = 1.0
_CATCH_UP = 0.82  # of the usual gap, when written messages are behind
_MOST_BEHIND = 3  # messages; further behind than this, some are skipped
_WATCH_S = 0.05

Limits = tuple[float, float]


class PlannedLane(NamedTuple):
    """A lane of a live plan, in times of arrival."""

    times_s: list[float]
    values: list[float]

    def at(self, time_s: float) -> float:
        index = bisect_right(self.times_s, time_s)
        if index in (0, len(self.times_s)):
            return self.values[0 if index == 0 else -1]
        before_s, after_s = self.times_s[index - 1 : index + 1]
        before, after = self.values[index - 1 : index + 1]
        return before + (after - before) * (time_s - before_s) / (after_s - before_s)


class StoredLane(NamedTuple):
    """Messages from memory or a lock. Their times are in that source's own unit."""

    messages: Curve
    heard_s: float
    place: float  # at `heard_s`
    rate: float  # of the place, in a second
    shift: float = 0.0  # added to each value, where the user conducts
    is_locked: bool = False

    def index_at(self, time_s: float) -> int:
        place = self.place + (time_s - self.heard_s) * self.rate + 1e-6
        return max(int(self.messages.times_s.searchsorted(place)) - 1, 0)

    def at(self, time_s: float) -> float:
        return float(self.messages.values[self.index_at(time_s)]) + self.shift


Source = PlannedLane | StoredLane | None


class LaneSender:
    def __init__(self, send: Callable[[int, int], None]) -> None:
        self.controllers: tuple[int, ...] = ()
        self.gap_s = 0.0
        self.hands: dict[int, ControllerInput] = {}  # by controller
        self.value: int | None = None  # the last one sent
        self.is_stale = True  # the sampler may have lost it
        self.due_s = -math.inf
        self._send = send
        self._exact = self._offset = self._too_loud = 0.0
        self._is_guess = False  # it entered with no plan, and has had none since
        self._source: object = None  # the values that it last followed
        self._cursor: int | None = None  # the written message that it last sent, once it is in step
        self._stepped_s = self._sent_s = self._heard_s = -math.inf

    def choose(self, controllers: tuple[int, ...], gap_s: float) -> None:
        if controllers != self.controllers:
            self.hands = {n: hand for n, hand in self.hands.items() if n in controllers}
            self.is_stale = True
        self.controllers, self.gap_s = controllers, gap_s

    @property
    def is_theirs(self) -> bool:
        return bool(self.hands) and any(hand.is_moving for hand in self.hands.values())

    @property
    def is_all_theirs(self) -> bool:
        return len(self.controllers) == 1 and self.is_theirs

    def stand_at(self, value: int) -> None:
        """The user's hand has left the controller there."""
        self.value, self._exact, self._offset, self._source = value, value, 0.0, None
        self._cursor, self.is_stale = None, len(self.controllers) > 1

    def enter(self, now_s: float, heard_s: float, source: Source, value: float) -> None:
        """A phrase begins at its own value, with no glide from the last."""
        before, self.value = self.value, round(value)
        self._exact, self._offset, self._source = value, 0.0, _values_of(source)
        self._stepped_s, self._heard_s = now_s, heard_s
        self._is_guess, self._too_loud = source is None, 0.0
        self._find_cursor(source, heard_s)
        if self.is_stale or self.value != before:
            self.send(now_s)

    def play(self, now_s: float, heard_s: float, source: Source, limits: Limits) -> None:
        """Sends the next value, if there is one, and sets `due_s`."""
        before = self.value
        if not (isinstance(source, StoredLane) and self._keeps_step(heard_s, source, limits)):
            self._glide(now_s, heard_s, source, limits)
            self._find_cursor(source, heard_s)
        self._stepped_s, self._heard_s = now_s, heard_s
        self.due_s = now_s + self.gap_s
        if self.is_stale or self.value != before:
            self.send(now_s)
        if self._cursor is not None and isinstance(source, StoredLane):
            wait_s, places = _WATCH_S, source.messages.times_s
            if self._cursor + 1 < len(places):
                wait_s = min(float(places[self._cursor + 1] - source.place) / source.rate, wait_s)
            self.due_s = max(now_s + max(wait_s, 1e-4), self._sent_s + _CATCH_UP * self.gap_s)

    def _keeps_step(self, heard_s: float, source: StoredLane, limits: Limits) -> bool:
        """Plays written messages one by one, so that they come out value for value."""
        if self._cursor is None or source.shift or source.messages.values is not self._source:
            return False
        behind = source.index_at(heard_s) - self._cursor
        value = int(source.messages.values[self._cursor + (behind > 0)])
        if abs(behind) > _MOST_BEHIND or not limits[0] <= value <= limits[1]:
            return False
        self._cursor += behind > 0
        self.value, self._exact, self._offset = value, value, 0.0
        return True

    def _find_cursor(self, source: Source, heard_s: float) -> None:
        self._cursor = None
        if isinstance(source, StoredLane) and not source.shift:
            index = source.index_at(heard_s)
            self._cursor = index if source.messages.values[index] == self.value else None

    def _glide(self, now_s: float, heard_s: float, source: Source, limits: Limits) -> None:
        """A new source begins from where the curve is, and the difference dies away."""
        assert self.value is not None
        self._too_loud *= math.exp(-min(now_s - self._stepped_s, 0.05) / _EASING_DOWN_S)
        if not isinstance(source, PlannedLane):
            self._too_loud = 0.0
        elif self._is_guess:  # to fall at once from an entry that was too loud would be an fp
            self._is_guess, self._too_loud = False, max(self._exact - source.at(heard_s), 0)
        wanted = within(source.at(heard_s) + self._too_loud if source else self._exact, limits)
        if (values := _values_of(source)) is not self._source:
            was = (
                source.at(max(self._heard_s, heard_s - 0.05)) + self._too_loud
                if source
                else self._exact
            )
            self._source, self._offset = values, self._exact - within(was, limits)
        self._offset *= math.exp(-min(now_s - self._stepped_s, 0.05) / _SETTLING_S)
        # Never past where the curve is or where it is going, as both lie inside the range.
        lowest = max(min(self._exact, wanted), self.value - MAX_STEP)
        highest = min(max(self._exact, wanted), self.value + MAX_STEP)
        self._exact = min(max(wanted + self._offset, lowest), highest)
        # A little stickiness, or a curve that runs along a half step would chatter.
        if abs(self._exact - self.value) >= 0.6:
            self.value = round(self._exact)

    def send(self, now_s: float) -> None:
        assert self.value is not None
        for controller in self.controllers:
            if not (self.hands and controller in self.hands and self.hands[controller].is_moving):
                self._send(controller, self.value)
        self.is_stale, self._sent_s, self.due_s = False, now_s, now_s + self.gap_s


def within(value: float, limits: Limits) -> float:
    return min(max(value, limits[0]), limits[1])


def _values_of(source: Source) -> object:
    return source.messages.values if isinstance(source, StoredLane) else source and source.values
