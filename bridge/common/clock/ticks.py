"""Counts a MIDI clock's ticks, and tells how late they were when a stall sends them in a burst."""

import math
from array import array
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ....model.music.curve import Floats
from ..midi.messages import port_and_nibble

TICK_BEATS = 1 / 24
MOST_JITTER_S = 0.03
_TEMPO_TICKS = 25  # a beat's worth gives the tempo
_CLOCK_LOST_S = 0.3
_LONGEST_STALL_S = 30.0
_BURST_ENDS_S = 0.001  # after its last tick


class Lateness:
    """Converts the times at which messages arrived to those at which they were due, and back.

    They differ only in a stall, where a message was due between the ticks that it came between.
    """

    def __init__(self) -> None:
        self._arrived_s, self._due_s, self._late_s = array("d"), array("d"), array("d")

    def add(self, arrived_s: float, due_s: float, continues: bool) -> None:
        """Record when a tick arrived and when it was due. `continues` extends the last burst."""
        ends_s = arrived_s + _BURST_ENDS_S
        self._remove(slice(-1 if continues else bisect_left(self._arrived_s, arrived_s), None))
        self._arrived_s.extend((arrived_s, ends_s))
        self._due_s.extend((due_s, ends_s))
        self._late_s.extend((arrived_s - due_s, 0))

    def due_s(self, arrived_s: ArrayLike) -> Floats:
        """Return the times at which messages that arrived at these times were due."""
        return np.subtract(arrived_s, self._lateness_at(arrived_s, self._arrived_s))

    def arrived_s(self, due_s: float) -> float:
        """Return the time at which a message that was due then arrived."""
        return due_s + float(self._lateness_at(due_s, self._due_s))

    def _lateness_at(self, times_s: ArrayLike, knots_s: "array[float]") -> Floats:
        """Interpolate the lateness at `times_s`, along the arrival or due times in `knots_s`."""
        return np.interp(np.asarray(times_s), knots_s or [0], self._late_s or [0], 0, 0)

    def drop_before(self, time_s: float) -> None:
        """Forget what is too old to affect any time from `time_s` on."""
        self._remove(slice(max(bisect_left(self._arrived_s, time_s - _LONGEST_STALL_S) - 1, 0)))

    def _remove(self, knots: slice) -> None:
        """Delete a slice of the recorded arrival times."""
        del self._arrived_s[knots], self._due_s[knots], self._late_s[knots]


@dataclass
class _Stall:
    """A delay in the clock, from an overdue tick until the ticks are on time again."""

    from_s: float  # when the last tick before it came
    tick_s: float  # how far apart they were
    missed_beats: float  # if no burst follows, the ticks were lost
    delayed_all: bool  # nothing else came meanwhile, so the notes were held up too
    count: int = 1  # of the ticks since
    may_pause: bool = False  # a long burst may have gaps, but not two in a row

    @property
    def due_s(self) -> float:
        """Return when the latest tick was due."""
        return self.from_s + self.count * self.tick_s


class Ticks:
    """Turns MIDI clock ticks into a beat count and a tempo, allowing for stalls and lost ticks."""

    def __init__(self) -> None:
        self.port = 0
        self.beats, self.last_s = 0.0, -math.inf  # of the latest tick
        self.lateness = Lateness()
        self._times_s: deque[float] = deque(maxlen=_TEMPO_TICKS)  # when they were due
        self._overdue_s = math.inf  # when the next tick will count as overdue
        self._other_message_s = math.inf  # when something else first came, with a tick overdue
        self._stall: _Stall | None = None

    def is_running(self, now_s: float) -> bool:
        return now_s - self.last_s <= _CLOCK_LOST_S

    def is_behind(self, now_s: float) -> bool:
        """Return whether what arrives now may have been due a tick or more ago."""
        if now_s > self._overdue_s:
            return now_s - self.last_s < _LONGEST_STALL_S
        return self._stall is not None and now_s - self._stall.due_s > self._stall.tick_s

    @property
    def rate(self) -> float | None:
        """Return the tempo of the recent ticks in beats a second, or None if there are too few."""
        times_s = self._times_s
        if len(times_s) < 4 or times_s[-1] <= times_s[0]:
            return None
        return (len(times_s) - 1) * TICK_BEATS / (times_s[-1] - times_s[0])

    @property
    def jitter_s(self) -> float:
        """Return how unevenly the ticks arrive. A host's buffering makes its notes as uneven."""
        gaps_s = [later_s - time_s for time_s, later_s in pairwise(self._times_s)]
        # A new tempo changes the gaps one way only, and jitter changes them both ways.
        changes_s = [0.0, *(later_s - gap_s for gap_s, later_s in pairwise(gaps_s))]
        return min(max(changes_s), -min(changes_s), MOST_JITTER_S)

    def see_message(self, now_s: float, channel: int) -> None:
        """Note a message that arrives while a tick is overdue, to tell what a stall delayed."""
        is_overdue = self._overdue_s < now_s < self._other_message_s
        if is_overdue and port_and_nibble(channel)[0] == self.port:  # so in order with the ticks
            self._other_message_s = now_s

    def reset(self) -> None:
        """Forget the last tick, so that the first one after a stopped clock is not late."""
        self.last_s, self._overdue_s, self._stall = -math.inf, math.inf, None

    def clear_missed_beats(self) -> None:
        """Add no beats for ticks lost in this stall, since the latest tick's position is known."""
        if self._stall:
            self._stall.missed_beats = 0.0

    def count(self, now_s: float, guessed_beats: float, tick_s: float, is_playing: bool) -> None:
        """Count a tick, and detect the start or end of a stall.

        `guessed_beats` is the count that the tempo so far predicts, at `tick_s` a tick.
        """
        stall, gap_s = self._stall, now_s - self.last_s
        self.beats, is_lost = self.beats + TICK_BEATS, gap_s > _CLOCK_LOST_S
        if stall and ((is_burst := gap_s < stall.tick_s / 2) or (stall.may_pause and not is_lost)):
            self._catch_up(now_s, stall)
            stall.may_pause = is_burst and now_s - stall.due_s > stall.tick_s
        else:
            if stall and stall.count == 1:
                self.beats += stall.missed_beats
                self._add_tick_time(self.last_s)
            self._stall = None
            if is_playing and now_s > self._overdue_s and gap_s < _LONGEST_STALL_S:
                missed_beats = max(guessed_beats - self.beats, 0) * is_lost
                delayed_all = now_s - self._other_message_s < tick_s / 2
                self._stall = _Stall(self.last_s, tick_s, missed_beats, delayed_all)
            else:
                self.beats = guessed_beats if is_lost else self.beats
                self._add_tick_time(now_s)
        # After a sudden slowing, only the first long gap is taken for a stall.
        usual_s = tick_s if self._stall and self._stall.count > 1 else max(tick_s, gap_s)
        self._overdue_s = now_s + min(usual_s + max(usual_s / 2, MOST_JITTER_S), _CLOCK_LOST_S)
        self.last_s, self._other_message_s = now_s, math.inf

    def _catch_up(self, now_s: float, stall: _Stall) -> None:
        """Date a tick in the burst after a stall by when it was due, and record its lateness."""
        if stall.count == 1:
            self._add_tick_time(due_s := min(stall.due_s, self.last_s))
            if stall.delayed_all:
                self.lateness.add(stall.from_s, stall.from_s, continues=False)
                self.lateness.add(self.last_s, due_s, continues=True)
        stall.count += 1
        self._add_tick_time(due_s := min(stall.due_s, now_s))
        if stall.delayed_all:
            self.lateness.add(now_s, due_s, continues=True)
        if due_s == now_s:
            self._stall = None

    def _add_tick_time(self, time_s: float) -> None:
        """Add a tick's time to those that give the tempo, starting afresh after a long gap."""
        if self._times_s and time_s - self._times_s[-1] > _CLOCK_LOST_S:
            self._times_s.clear()
        self._times_s.append(time_s)
