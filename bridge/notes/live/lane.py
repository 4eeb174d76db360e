"""Plays one lane of one channel: which value goes out, and when."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from ....model.curves.hand import HAND_SPEED
from ....model.curves.levels import Scale
from ....model.curves.realise.messages import MAX_STEP
from ....model.music.curve import Curve
from .controller_input import ControllerInput

_SETTLING_S, _HURRIED_SETTLING_S = 0.12, 0.05  # of a change of source
_ENTRY_S = 0.8  # an entry that was guessed too loud settles over this time, or it would be an fp
_CATCH_UP_GAP = 0.82  # of the usual gap, when stored messages are behind
_MAX_BEHIND = 3  # messages; further behind than this, some are skipped
_MAX_WAIT_S = 0.05

Limits = tuple[float, float]


class PlannedLane(NamedTuple):
    """One lane of a live plan: controller values at arrival times."""

    times_s: list[float]
    values: list[float]

    def at(self, time_s: float) -> float:
        """Return the value at that time, interpolated linearly and held beyond the ends."""
        index = bisect_right(self.times_s, time_s)
        if index in (0, len(self.times_s)):
            return self.values[0 if index == 0 else -1]
        before_s, after_s = self.times_s[index - 1 : index + 1]
        before, after = self.values[index - 1 : index + 1]
        return before + (after - before) * (time_s - before_s) / (after_s - before_s)


class Relevelling(NamedTuple):
    """A move of remembered dynamics from their level to another, which keeps the gesture."""

    scale: Scale
    old_level: float
    new_level: float

    def applied_to(self, value: float) -> float:
        scale, base = self.scale, self.scale.base(self.old_level)
        # In a straight line, or all that was deepened to an end of the range would lie flat there.
        gesture = abs(value - base) * scale.phrasing(base, base + math.copysign(1, value - base))
        return float(scale.phrased(scale.base(self.new_level), gesture))


class StoredLane(NamedTuple):
    """One lane's messages from memory (in seconds) or a lock (in beats), mapped to our clock."""

    messages: Curve
    heard_s: float
    place: float  # at `heard_s`
    rate: float  # of the place, in a second
    relevelling: Relevelling | None = None  # where the level is not the remembered one
    is_locked: bool = False

    def index_at(self, time_s: float) -> int:
        """Return the index of the message in force at that arrival time, or 0 before the first."""
        place = self.place + (time_s - self.heard_s) * self.rate + 1e-6
        return max(int(self.messages.times_s.searchsorted(place)) - 1, 0)

    def at(self, time_s: float) -> float:
        """Return the value of the message in force at that arrival time, at the present level."""
        value = float(self.messages.values[self.index_at(time_s)])
        return self.relevelling.applied_to(value) if self.relevelling else value


LaneSource = PlannedLane | StoredLane | None


class LaneSender:
    """Sends one lane's controller values, smoothing the changes between sources."""

    def __init__(self, send: Callable[[int, int], None]) -> None:
        self.controllers: tuple[int, ...] = ()
        self.gap_s = 0.0
        self.inputs: dict[int, ControllerInput] = {}  # by controller
        self.value: int | None = None  # the last one sent
        self.is_stale = True  # the sampler may have lost it
        self.due_s = -math.inf
        self._send = send
        self._exact = self._offset = 0.0
        self._source: object = None  # the values that it last followed
        self._cursor: int | None = None  # index of the last stored message sent, once in step
        self._stepped_s = self._sent_s = self._heard_s = -math.inf
        self._entered_s = 0.0

    def set_controllers(self, controllers: tuple[int, ...], gap_s: float) -> None:
        """Set the controllers that the lane drives, and the time between its messages."""
        if controllers != self.controllers:
            self.inputs = {
                n: user_input for n, user_input in self.inputs.items() if n in controllers
            }
            self.is_stale = True
        self.controllers, self.gap_s = controllers, gap_s

    @property
    def wheel(self) -> ControllerInput | None:
        """Return the input of a controller of the lane that the user has taken over, if any."""
        return next((x for x in self.inputs.values() if x.is_moving), None) if self.inputs else None

    @property
    def is_manual(self) -> bool:
        return self.wheel is not None

    @property
    def is_all_manual(self) -> bool:
        """Return whether the lane has only one controller, and the user has taken it over."""
        return len(self.controllers) == 1 and self.is_manual

    def adopt_value(self, value: int) -> None:
        """Take the user's value as the current one, so that the curve later resumes from it."""
        self.value, self._exact, self._offset, self._source = value, value, 0.0, None
        self._cursor, self.is_stale = None, len(self.controllers) > 1

    def enter(self, now_s: float, heard_s: float, source: LaneSource, value: float) -> None:
        """Start a phrase at `value` with no glide, and send it if it is new or stale."""
        before, self.value = self.value, round(value)
        self._exact, self._offset, self._source = value, 0.0, _values_of(source)
        self._stepped_s, self._heard_s, self._entered_s = now_s, heard_s, heard_s
        self._find_cursor(source, heard_s)
        if self.is_stale or self.value != before:
            self.send(now_s)

    def play(
        self, now_s: float, heard_s: float, source: LaneSource, limits: Limits, may_step: bool
    ) -> None:
        """Move toward the source's value, send it if it is new or stale, and set `due_s`.

        Unless `may_step`, it moves no faster than a hand, or than the stored curve itself does.
        """
        before = self.value
        if not (isinstance(source, StoredLane) and self._step_stored(heard_s, source, limits)):
            self._glide(now_s, heard_s, source, limits, may_step)
            self._find_cursor(source, heard_s)
        self._stepped_s, self._heard_s = now_s, heard_s
        self.due_s = now_s + self.gap_s
        if self.is_stale or self.value != before:
            self.send(now_s)
        if self._cursor is not None and isinstance(source, StoredLane):
            wait_s, places = _MAX_WAIT_S, source.messages.times_s
            if self._cursor + 1 < len(places):
                wait_s = min(float(places[self._cursor + 1] - source.place) / source.rate, wait_s)
            self.due_s = max(now_s + max(wait_s, 1e-4), self._sent_s + _CATCH_UP_GAP * self.gap_s)

    def _step_stored(self, heard_s: float, source: StoredLane, limits: Limits) -> bool:
        """Take the next stored value exactly, if due. Return False if the lane must glide."""
        if self._cursor is None or source.relevelling or source.messages.values is not self._source:
            return False
        behind = source.index_at(heard_s) - self._cursor
        value = int(source.messages.values[self._cursor + (behind > 0)])
        if abs(behind) > _MAX_BEHIND or not limits[0] <= value <= limits[1]:
            return False
        self._cursor += behind > 0
        self.value, self._exact, self._offset = value, value, 0.0
        return True

    def _find_cursor(self, source: LaneSource, heard_s: float) -> None:
        """Point the cursor at the current stored message if the lane has its value, or clear it."""
        self._cursor = None
        if isinstance(source, StoredLane) and not source.relevelling:
            index = source.index_at(heard_s)
            self._cursor = index if source.messages.values[index] == self.value else None

    def _glide(
        self, now_s: float, heard_s: float, source: LaneSource, limits: Limits, may_step: bool
    ) -> None:
        """Move `value` a limited step along the source, smoothing any change of source."""
        assert self.value is not None
        elapsed_s = min(now_s - self._stepped_s, _MAX_WAIT_S)
        last_s = max(self._heard_s, heard_s - _MAX_WAIT_S)
        wanted = clamp(source.at(heard_s) if source else self._exact, limits)
        was = clamp(source.at(last_s) if source else self._exact, limits)
        if (values := _values_of(source)) is not self._source:
            self._source, self._offset = values, self._exact - was
        settling_s = max(_SETTLING_S, (self._entered_s + _ENTRY_S - heard_s) * (self._offset > 0))
        self._offset *= math.exp(-elapsed_s / (_HURRIED_SETTLING_S if may_step else settling_s))
        # A hand's speed leaves no time for a late message, so one does not make up for its delay.
        step = HAND_SPEED * min(elapsed_s, 1.2 * self.gap_s)
        is_as_stored = isinstance(source, StoredLane) and not source.relevelling
        step = MAX_STEP if may_step or (is_as_stored and abs(wanted - was) >= MAX_STEP) else step
        # Never past where the curve is or where it is going, as both lie inside the range.
        lowest = max(min(self._exact, wanted), self._exact - step, self.value - MAX_STEP)
        highest = min(max(self._exact, wanted), self._exact + step, self.value + MAX_STEP)
        self._exact = min(max(wanted + self._offset, lowest), highest)
        # Hysteresis, or a curve that runs midway between two values would flicker between them.
        if abs(self._exact - self.value) >= 0.6:
            self.value = round(self._exact)

    def send(self, now_s: float) -> None:
        """Send the current value on each controller that the user has not taken over."""
        assert self.value is not None
        for controller in self.controllers:
            if not (controller in self.inputs and self.inputs[controller].is_moving):
                self._send(controller, self.value)
        self.is_stale, self._sent_s, self.due_s = False, now_s, now_s + self.gap_s


def clamp(value: float, limits: Limits) -> float:
    return min(max(value, limits[0]), limits[1])


def _values_of(source: LaneSource) -> object:
    """Return the source's array of values, whose identity shows when the source has changed."""
    return source.messages.values if isinstance(source, StoredLane) else source and source.values
