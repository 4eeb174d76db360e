"""Counts a MIDI clock's ticks, and tells how late they were when a stall sends them in a burst."""

import math
from array import array
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ...model.music.curve import Floats
from ..midi.messages import port_and_low

TICK_BEATS = 1 / 24
MOST_JITTER_S = 0.03
_TIMED_TICKS = 25  # a beat's worth gives the tempo
_CLOCK_LOST_S = 0.3
_LONGEST_STALL_S = 30.0
_BURST_ENDS_S = 0.001  # after its last tick


class Lateness:
    """Turns the times at which messages arrived into those at which they were due, and back.

    They differ only in a stall, where a message was due between the ticks that it came between.
    """

    def __init__(self) -> None:
        self._arrived_s, self._due_s, self._late_s = array("d"), array("d"), array("d")

    def add(self, arrived_s: float, due_s: float, goes_on: bool) -> None:
        """What comes a moment later is on time, unless the burst `goes_on` at the next call."""
        ends_s = arrived_s + _BURST_ENDS_S
        self._remove(slice(-1 if goes_on else bisect_left(self._arrived_s, arrived_s), None))
        self._arrived_s.extend((arrived_s, ends_s))
        self._due_s.extend((due_s, ends_s))
        self._late_s.extend((arrived_s - due_s, 0))

    def due_s(self, arrived_s: ArrayLike) -> Floats:
        return np.subtract(arrived_s, self._at(arrived_s, self._arrived_s))

    def arrived_s(self, due_s: float) -> float:
        return due_s + float(self._at(due_s, self._due_s))

    def _at(self, times_s: ArrayLike, knots_s: "array[float]") -> Floats:
        return np.interp(np.asarray(times_s), knots_s or [0], self._late_s or [0], 0, 0)

    def drop_before(self, time_s: float) -> None:
        self._remove(slice(max(bisect_left(self._arrived_s, time_s - _LONGEST_STALL_S) - 1, 0)))

    def _remove(self, knots: slice) -> None:
        del self._arrived_s[knots], self._due_s[knots], self._late_s[knots]


@dataclass
class _Stall:
    """From a tick that is overdue, until the clock is even again."""

    from_s: float  # when the last tick before it came
    tick_s: float  # how far apart they were
    missed_beats: float  # if no burst follows, the ticks were lost
    held_all: bool  # nothing else came meanwhile, so the notes were held up too
    count: int = 1  # of the ticks since
    may_pause: bool = False  # a long burst can itself be held up, once at a time

    @property
    def due_s(self) -> float:
        """Of the latest tick."""
        return self.from_s + self.count * self.tick_s


class Ticks:
    def __init__(self) -> None:
        self.port = 0
        self.beats, self.last_s = 0.0, -math.inf  # of the latest tick
        self.lateness = Lateness()
        self._times_s: deque[float] = deque(maxlen=_TIMED_TICKS)  # when they were due
        self._overdue_s = math.inf  # from then on, the next tick is
        self._stirred_s = math.inf  # when something else first came, with a tick overdue
        self._stall: _Stall | None = None

    def is_running(self, now_s: float) -> bool:
        return now_s - self.last_s <= _CLOCK_LOST_S

    def is_behind(self, now_s: float) -> bool:
        """Whether what arrives now may have been due a tick or more ago."""
        if now_s > self._overdue_s:
            return now_s - self.last_s < _LONGEST_STALL_S
        return self._stall is not None and now_s - self._stall.due_s > self._stall.tick_s

    @property
    def rate(self) -> float | None:
        """In beats a second."""
        times_s = self._times_s
        if len(times_s) < 4 or times_s[-1] <= times_s[0]:
            return None
        return (len(times_s) - 1) * TICK_BEATS / (times_s[-1] - times_s[0])

    @property
    def jitter_s(self) -> float:
        """How unevenly it ticks. A host sends notes as unevenly, a buffer at a time."""
        gaps_s = [later_s - time_s for time_s, later_s in pairwise(self._times_s)]
        # A new tempo changes the gaps one way only, and jitter changes them both ways.
        changes_s = [0.0, *(later_s - gap_s for gap_s, later_s in pairwise(gaps_s))]
        return min(max(changes_s), -min(changes_s), MOST_JITTER_S)

    def carries(self, channel: int) -> bool:
        """Only on the clock's own port do messages keep their order with its ticks."""
        return port_and_low(channel)[0] == self.port

    def see_message(self, now_s: float, channel: int) -> None:
        if self._overdue_s < now_s < self._stirred_s and self.carries(channel):
            self._stirred_s = now_s

    def rest(self) -> None:
        """It stopped with the song, so its next tick is not late."""
        self.last_s, self._overdue_s, self._stall = -math.inf, math.inf, None

    def miss_none(self) -> None:
        """The latest tick has been told its place, so those before it need not be guessed."""
        if self._stall:
            self._stall.missed_beats = 0.0

    def count(self, now_s: float, guessed_beats: float, tick_s: float, is_playing: bool) -> None:
        """`guessed_beats` is where the tempo so far leads, at `tick_s` a tick."""
        stall, gap_s = self._stall, now_s - self.last_s
        self.beats, is_lost = self.beats + TICK_BEATS, gap_s > _CLOCK_LOST_S
        if stall and ((is_burst := gap_s < stall.tick_s / 2) or (stall.may_pause and not is_lost)):
            self._catch_up(now_s, stall)
            stall.may_pause = is_burst and now_s - stall.due_s > stall.tick_s
        else:
            if stall and stall.count == 1:
                self.beats += stall.missed_beats
                self._time(self.last_s)
            self._stall = None
            if is_playing and now_s > self._overdue_s and gap_s < _LONGEST_STALL_S:
                missed_beats = max(guessed_beats - self.beats, 0) * is_lost
                held_all = now_s - self._stirred_s < tick_s / 2
                self._stall = _Stall(self.last_s, tick_s, missed_beats, held_all)
            else:
                self.beats = guessed_beats if is_lost else self.beats
                self._time(now_s)
        # After a sudden slowing, only the first long gap is taken for a stall.
        usual_s = tick_s if self._stall and self._stall.count > 1 else max(tick_s, gap_s)
        self._overdue_s = now_s + min(usual_s + max(usual_s / 2, MOST_JITTER_S), _CLOCK_LOST_S)
        self.last_s, self._stirred_s = now_s, math.inf

    def _catch_up(self, now_s: float, stall: _Stall) -> None:
        if stall.count == 1:
            self._time(due_s := min(stall.due_s, self.last_s))
            if stall.held_all:
                self.lateness.add(stall.from_s, stall.from_s, goes_on=False)
                self.lateness.add(self.last_s, due_s, goes_on=True)
        stall.count += 1
        self._time(due_s := min(stall.due_s, now_s))
        if stall.held_all:
            self.lateness.add(now_s, due_s, goes_on=True)
        if due_s == now_s:
            self._stall = None

    def _time(self, time_s: float) -> None:
        if self._times_s and time_s - self._times_s[-1] > _CLOCK_LOST_S:
            self._times_s.clear()
        self._times_s.append(time_s)
