"""Writes down all that arrives, in times of arrival. Passes are cut from it later."""

import copy
import math
from array import array
from bisect import bisect_left
from collections import Counter, deque
from enum import Enum
from typing import NamedTuple

import numpy as np

from ...model.music.curve import Floats
from ...model.music.tempo import Meter
from ..live.ticks import Lateness
from ..midi import messages as midi

# A logged note is a row of start, end, pitch, velocity and the place of its twin in memory.
END, TWIN = 1, 4
EARLY_START_S, EARLY_JUMP_S = 0.03, 0.015  # how long before them a first note may come
_NOTE_WIDTH, _EVENT_WIDTH = 5, 4
_MOST_HELD = 256
_MOST_SET_UP = 256
STRAIGHT_S = 0.01  # so small a drift is no change of tempo


class Log:
    """One channel's messages. They lie in flat arrays, which the garbage collector never walks."""

    def __init__(self) -> None:
        self.is_pedalled = False
        self._notes, self._events = array("d"), array("d")
        self._dropped = 0  # notes that are no longer in the array
        self._held: list[tuple[int, int]] = []  # pitch and number, the oldest first

    def write(self, now_s: float, data: bytes) -> int | None:
        """Returns the number of the note that it starts, if any."""
        if midi.starts_note(data):
            number = self._dropped + len(self._notes) // _NOTE_WIDTH
            self._notes.extend((now_s, math.inf, data[1], data[2], math.nan))
            self._held.append((data[1], number))
            if len(self._held) > _MOST_HELD:
                self._set(self._held.pop(0)[1], END, now_s)
            return number
        if midi.ends_note(data):
            for index, (pitch, number) in enumerate(self._held):
                if pitch == data[1]:
                    self._set(number, END, now_s)
                    del self._held[index]
                    break
            return None
        if midi.ends_all_notes(data):
            self.release(now_s)
        elif midi.is_pedal(data):
            self.is_pedalled = data[2] >= 64
        self._events.extend((now_s, data[0] & 0xF0, data[1], data[2] if len(data) > 2 else 0))
        return None

    def release(self, now_s: float) -> None:
        for _, number in self._held:
            self._set(number, END, now_s)
        self._held, self.is_pedalled = [], False

    def pair(self, number: int, twin_beats: float) -> None:
        self._set(number, TWIN, twin_beats)

    def _set(self, number: int, column: int, value: float) -> None:
        if number >= self._dropped:
            self._notes[(number - self._dropped) * _NOTE_WIDTH + column] = value

    @property
    def is_held(self) -> bool:
        """Whether a note that is still logged is."""
        return bool(self._held) and self._held[-1][1] >= self._dropped

    def notes(self, from_s: float, until_s: float) -> Floats:
        return _between(self._notes, _NOTE_WIDTH, from_s, until_s)

    def events(self, from_s: float, until_s: float) -> Floats:
        return _between(self._events, _EVENT_WIDTH, from_s, until_s)

    def drop_before(self, time_s: float) -> None:
        count = _index_at(self._notes, _NOTE_WIDTH, time_s)
        self._dropped += count // _NOTE_WIDTH
        del self._notes[:count], self._events[: _index_at(self._events, _EVENT_WIDTH, time_s)]


def _index_at(rows: "array[float]", width: int, time_s: float) -> int:
    return width * bisect_left(range(0, len(rows), width), time_s, key=rows.__getitem__)


def _between(rows: "array[float]", width: int, from_s: float, until_s: float) -> Floats:
    first, stop = _index_at(rows, width, from_s), _index_at(rows, width, until_s)
    return np.frombuffer(rows[first:stop]).reshape(-1, width)


class Trail:
    """Beats against time, with a corner only where the tempo changes."""

    def __init__(self, time_s: float, beats: float, straight_s: float = STRAIGHT_S) -> None:
        self.times_s, self.beats = [time_s], [beats]
        self.straight_s = straight_s  # how far a point may lie off a line
        # The lengths of a beat at which a line from the last corner passes every point since.
        self._beat_s = math.inf, -math.inf

    def add(self, time_s: float, beats: float, is_corner: bool = False) -> None:
        if time_s <= self.times_s[-1] or beats <= self.beats[-1]:
            return
        shortest_s, longest_s = self._beat_s
        if len(self.beats) > 1 and shortest_s <= self._slope(time_s, beats, -2) <= longest_s:
            del self.times_s[-1], self.beats[-1]
        else:
            shortest_s, longest_s = -math.inf, math.inf
        self._beat_s = (
            max(shortest_s, self._slope(time_s - self.straight_s, beats, -1)),
            -math.inf
            if is_corner
            else min(longest_s, self._slope(time_s + self.straight_s, beats, -1)),
        )
        self.times_s.append(time_s)
        self.beats.append(beats)

    def _slope(self, time_s: float, beats: float, corner: int) -> float:
        return (time_s - self.times_s[corner]) / (beats - self.beats[corner])


class Ending(Enum):
    RESTED = "rested"  # a silence ended it
    STOPPED = "stopped"  # the host cut its notes short
    SO_FAR = "so far"  # it is wanted now, wherever the music has got to
    JUMPED = "jumped"
    GOES_ON = "goes on"  # only its length ended it, and the next pass takes over


class Pass:
    """One playing, on all channels together."""

    def __init__(
        self, from_s: float, beats: float, in_song: bool, meter: tuple[int, int], lead_s: float
    ) -> None:
        self.from_s, self.in_song = from_s, in_song
        self.lead_s = lead_s  # so long before it, what arrived belongs to its opening
        self.has_notes = False
        self.jitter_s = 0.0  # of the host's timing, on average
        self.trail = Trail(from_s, beats)  # of the song position, or else of the transport's beats
        self.meters = [Meter(beats, *meter)]
        self.counts: Counter[int] = Counter()  # messages, by channel
        self.sysex: deque[tuple[float, bytes]] = deque(maxlen=256)


class Stretch(NamedTuple):
    """The part of a pass that is spliced into memory at one go."""

    played: Pass
    from_s: float
    until_s: float
    ending: Ending
    early_s: float = 0.0  # a note so soon before its end belongs to the next pass

    def on_time(self, lateness: Lateness) -> "Stretch":
        """As it would have come with no stall."""
        played = copy.copy(self.played)
        played.trail = trail = copy.copy(played.trail)
        trail.times_s, trail.beats = lateness.due_s(trail.times_s).tolist(), list(trail.beats)
        due_s = lateness.due_s([time_s for time_s, _ in played.sysex]).tolist()
        played.sysex = deque(zip(due_s, (data for _, data in played.sysex), strict=True))
        bounds_s = played.from_s, self.from_s, self.until_s
        played.from_s, from_s, until_s = lateness.due_s(bounds_s).tolist()
        return self._replace(played=played, from_s=from_s, until_s=until_s)


class Recording(NamedTuple):
    """One channel's share of a stretch."""

    notes: Floats
    events: Floats


def recording_of(log: Log, stretch: Stretch, lateness: Lateness) -> Recording:
    """Some hosts send a pass's first notes just before they announce it."""
    played, from_s, until_s, _, early_s = stretch
    lead_s = played.lead_s if from_s == played.from_s else 0
    arrived_s = lateness.arrived_s
    notes_from_s = from_s - min(lead_s, EARLY_START_S)
    notes = log.notes(arrived_s(notes_from_s), arrived_s(until_s - early_s))
    notes[:, : END + 1] = lateness.due_s(notes[:, : END + 1])
    # At a jump, other messages go with the notes: both are early, or neither is.
    came_early = lead_s > EARLY_START_S or (len(notes) and notes[0, 0] < from_s)
    goes_early = len(log.notes(arrived_s(until_s - early_s), arrived_s(until_s)))
    from_s, until_s = from_s - lead_s * bool(came_early), until_s - early_s * bool(goes_early)
    events = log.events(arrived_s(from_s), arrived_s(until_s))
    events[:, 0] = lateness.due_s(events[:, 0])
    # Of all that was set before the first note, only the latest can matter.
    before = int(events[:, 0].searchsorted(notes[0, 0])) if len(notes) and not played.in_song else 0
    return Recording(notes, events[max(before - _MOST_SET_UP, 0) :])
