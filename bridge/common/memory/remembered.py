"""Remembered music in the form in which it is followed. The service makes it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....model.curves.own_values import MOVING_GAP_S, is_a_move
from ....model.curves.performance import TrackCurves
from ....model.music.controllers import CONTROL
from ....model.music.curve import Curve, Floats
from ....model.music.locks import NUDGE_BEATS, VELOCITIES, Lock
from ....model.music.markings import read_marking
from ....model.music.notes import LENGTH, START
from ....model.music.piece import Span, Track
from ....model.music.sections import SECTION_CONTROLLERS
from ....model.music.steering import Steering
from ....model.music.steps import onsets_of
from ....model.music.tempo import TempoMap
from ..clock.log import LONG_REST_S

_AT_THE_MARK_BEATS = 0.05
_LATE_S = 0.2  # the most by which a host plays a value later than it did before


class FastTempoMap:
    """A tempo map that converts one value at a time, which lists do faster than numpy."""

    def __init__(self, tempo: TempoMap) -> None:
        self._beats = [beats for beats, _ in tempo.tempos]
        self._beats_s = [60 / bpm for _, bpm in tempo.tempos]
        self._times_s: list[float] = tempo.seconds(self._beats).tolist()

    def beat_s(self, beats: float) -> float:
        """Return the length of a beat, in seconds, at that position."""
        return self._beats_s[max(bisect_right(self._beats, beats) - 1, 0)]

    def seconds(self, beats: float) -> float:
        index = max(bisect_right(self._beats, beats) - 1, 0)
        return self._times_s[index] + (beats - self._beats[index]) * self._beats_s[index]

    def beats(self, time_s: float) -> float:
        index = max(bisect_right(self._times_s, time_s) - 1, 0)
        return self._beats[index] + (time_s - self._times_s[index]) / self._beats_s[index]


@dataclass(frozen=True, eq=False)
class Remembered:
    """One channel of the song or of a pass, with its curves, indexed for finding a place in it."""

    key: str
    notes: Floats
    curves: TrackCurves
    cut: Span | None  # where a stop cut its last notes short, so the ending is not the music's
    tempo: FastTempoMap
    starts_s: Floats
    ends_s: Floats
    onsets_s: Floats  # a chord is one onset
    tops: bytes  # each onset's highest pitch
    entries: list[int]  # the onsets at which playing may begin: the first, and those after rests
    controllers: dict[int, Curve]  # those that steer the curve

    @classmethod
    def of(
        cls, key: str, track: Track, tempo: TempoMap, curves: TrackCurves, cut: Span | None
    ) -> "Remembered":
        """Index a track and its curves: its note times, onsets, entries and controllers."""
        notes = track.notes
        starts_s, ends_s = tempo.seconds((notes[:, START], notes[:, START] + notes[:, LENGTH]))
        onsets, tops = onsets_of(notes, tempo)
        rests_s = starts_s - np.append(-np.inf, np.maximum.accumulate(ends_s)[:-1])
        entries = onsets.searchsorted(notes[rests_s >= LONG_REST_S, START]).tolist()
        relevant = {
            *SECTION_CONTROLLERS,
            *(n for x in curves.lanes.values() for n in x.controllers),
        }
        sent = set(map(int, track.events[track.events[:, 1] == CONTROL, 2].tolist()))
        # A track that the user rode has no lanes, which would name its controller.
        sent &= relevant if curves.lanes else sent
        controllers = {number: track.controller(number, tempo) for number in sent}
        times = starts_s, ends_s, tempo.seconds(onsets)
        return cls(key, notes, curves, cut, FastTempoMap(tempo), *times, tops, entries, controllers)

    def has_value_near(self, controller: int, value: int, place_s: float, within_s: float) -> bool:
        """Return whether the controller passes through `value` near that place. It begins at 0."""
        if (curve := self.controllers.get(controller)) is None:
            return value == 0
        first, stop = (bisect_right(curve.times_s, place_s + x) for x in (-within_s, within_s))
        values = [0] * (first == 0) + curve.values[max(first - 1, 0) : stop].tolist()
        return bool(min(values) <= value <= max(values))

    def moved(self, controller: int, place_s: float) -> bool:
        """Return whether the user moved the controller just before that place."""
        if (curve := self.controllers.get(controller)) is None:
            return False
        first, stop = (bisect_right(curve.times_s, place_s - x) for x in (MOVING_GAP_S, _LATE_S))
        return is_a_move(curve.values[first:stop][:4].tolist(), MOVING_GAP_S)


class IndexedLock(NamedTuple):
    """A lock's span, lanes and notes, in a form that is quick to look up live."""

    from_beats: float
    to_beats: float
    lanes: dict[str, Curve]  # with beats for seconds
    starts: list[float] | None = None  # of its notes
    pitches: Sequence[int] = ()
    velocities: Sequence[int] = ()  # that it holds for them, or 0

    def is_for(self, beats: float, pitch: int) -> bool:
        """Return whether the lock applies to a note: one of its own, or one begun before it."""
        is_before = beats < self.from_beats - NUDGE_BEATS
        return self.starts is None or is_before or self._index_of(beats, pitch) is not None

    def velocity_of(self, beats: float, pitch: int) -> int:
        """Return the velocity that it holds for a note, or else 0."""
        return 0 if (index := self._index_of(beats, pitch)) is None else self.velocities[index]

    def _index_of(self, beats: float, pitch: int) -> int | None:
        """Return the number of its nearest note of that pitch, unless that is far away."""
        starts = self.starts or ()
        near = range(*(bisect_right(starts, beats + x) for x in (-NUDGE_BEATS, NUDGE_BEATS)))
        alike = (index for index in near if self.pitches[index] == pitch)
        return min(alike, key=lambda index: abs(starts[index] - beats), default=None)


def _indexed_lock(lock: Lock) -> IndexedLock:
    """Return a lock in the form in which the note process looks it up."""
    lanes = {name: Curve(*points.T.copy()) for name, points in lock.lanes.items()}
    held = lanes.pop(VELOCITIES, None)
    if lock.notes is None:
        return IndexedLock(lock.from_beats, lock.to_beats, lanes)
    starts, _, pitches = lock.notes.T.tolist()
    # Its notes begin a little before it, and its velocities only within it.
    before = [0] * bisect_right(starts, held.times_s[0] - 1e-6) if held else []
    velocities = [*before, *map(int, held.values if held else ()), *[0] * len(starts)]
    return IndexedLock(lock.from_beats, lock.to_beats, lanes, starts, pitches, velocities)


@dataclass(frozen=True)
class Reference:
    """The steering and other data that all channels of the song, or of one lap, share."""

    key: str
    steering: Steering = field(default_factory=Steering)
    played_at: float = 0.0  # of two that match equally, the later is followed
    lap_s: float | None = None  # after how long it began again, when it last did

    @cached_property
    def _locks(self) -> dict[str, list[IndexedLock]]:
        """The cache of each track's locks, in order of place."""
        return {}

    def lock_at(self, track_id: str, beats: float, lead_beats: float) -> IndexedLock | None:
        """Return the lock in force, or else one that begins within `lead_beats`."""
        if track_id not in self._locks:
            own = (_indexed_lock(x) for x in self.steering.locks if x.track == track_id)
            self._locks[track_id] = sorted(own, key=lambda lock: lock.from_beats)
        locks = self._locks[track_id]
        index = bisect_right(locks, beats, key=lambda lock: lock.to_beats)
        lock = locks[index] if index < len(locks) else None
        return lock if lock and lock.from_beats <= beats + lead_beats else None

    def marked_level(self, track_id: str, beats: float) -> float | None:
        """Return the track's last marked level, if any, or None a beat into a hairpin."""
        marks = self.steering.marks
        index = bisect_right(marks, beats + _AT_THE_MARK_BEATS, key=lambda mark: mark.beats)
        for mark in reversed(marks[max(index - 64, 0) : index]):
            marking = read_marking(mark.text) if mark.track in (None, track_id) else None
            has_ended = mark.to_beats is not None and mark.to_beats <= beats + _AT_THE_MARK_BEATS
            if marking and (marking.sets_level or marking.hairpin) and not has_ended:
                is_past = marking.hairpin and beats - mark.beats > 1
                return None if is_past else marking.level
        return None
