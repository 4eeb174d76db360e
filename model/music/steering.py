"""What the composer has told Hairpin about places in a piece. Places are in beats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import UserError
from .curve import Floats
from .markings import read_marking
from .piece import MAX_PIECE_BEATS, digest_of

# A track's id, or None for the whole ensemble.
Whose = str | None


class Mark(NamedTuple):
    beats: float
    text: str  # as in a marker: `ff`, `cresc.`, `mood=tense`
    track: Whose = None
    to_beats: float | None = None  # where a hairpin that was made on a selection arrives


class Nudge(NamedTuple):
    """A drag: levels that are added to the line. It begins and ends at 0."""

    points: tuple[tuple[float, float], ...]  # beats, levels
    track: Whose = None


class Reroll(NamedTuple):
    """Each one over a place gives it a further take."""

    from_beats: float
    to_beats: float
    track: Whose = None


@dataclass(frozen=True, eq=False)
class Lock:
    """One track's messages over a span, kept as they were."""

    track: str
    from_beats: float
    to_beats: float
    lanes: Mapping[str, Floats]  # by name: [messages, 2] of beats and value
    is_own: bool = False  # the user drew it, or chose it as an example, so it is imitated

    @cached_property
    def _digest(self) -> bytes:
        return digest_of(
            (
                self.track,
                self.from_beats,
                self.to_beats,
                self.is_own,
                *self.lanes,
                *self.lanes.values(),
            )
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lock) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def between(self, from_beats: float, to_beats: float) -> "Lock":
        """The part of it in that span, opening with the value that was in force."""
        lanes = {}
        for name, points in self.lanes.items():
            first = max(int(points[:, 0].searchsorted(from_beats, side="right")) - 1, 0)
            if len(inside := points[first : points[:, 0].searchsorted(to_beats - 1e-9)]):
                lanes[name] = inside
        return Lock(self.track, from_beats, to_beats, lanes, self.is_own)


@dataclass(frozen=True)
class Steering:
    marks: tuple[Mark, ...] = ()  # in order of place
    nudges: tuple[Nudge, ...] = ()
    rerolls: tuple[Reroll, ...] = ()
    locks: tuple[Lock, ...] = ()  # those of one track never overlap

    def marked(
        self, beats: float, text: str, track: Whose = None, to_beats: float | None = None
    ) -> "Steering":
        """A mark takes the place of one of its kind there. An empty text clears the place."""
        text = " ".join(text.split())
        marking = read_marking(text)
        if text and marking is None:
            raise UserError(
                f"{text!r:.40} is not a marking; use pp to ff, cresc., dim. or mood=sad"
            )

        def gives_way(mark: Mark) -> bool:
            if mark.track != track or abs(mark.beats - beats) > 1e-6:
                return False
            old = read_marking(mark.text)
            if marking is None or old is None:
                return True
            return (
                old.kinds <= marking.kinds
                if to_beats is mark.to_beats is None
                else bool(old.hairpin and marking.hairpin)
            )

        marks = [mark for mark in self.marks if not gives_way(mark)]
        marks += [Mark(beats, text, track, to_beats)] if text else []
        return replace(self, marks=tuple(sorted(marks, key=lambda mark: mark.beats)))

    def nudged(self, nudge: Nudge) -> "Steering":
        return replace(self, nudges=(*self.nudges, nudge))

    def rerolled(self, from_beats: float, to_beats: float, track: Whose = None) -> "Steering":
        return replace(self, rerolls=(*self.rerolls, Reroll(from_beats, to_beats, track)))

    def locked(self, locks: Iterable[Lock]) -> "Steering":
        """`Performance.locks` makes them."""
        steering = self
        for lock in locks:
            steering = steering.unlocked(lock.from_beats, lock.to_beats, lock.track)
            steering = replace(steering, locks=(*steering.locks, lock))
        return steering

    def unlocked(self, from_beats: float, to_beats: float, track: Whose = None) -> "Steering":
        """What a lock holds outside the span stays locked."""
        locks = []
        for lock in self.locks:
            overlaps = lock.from_beats < to_beats and lock.to_beats > from_beats
            if not overlaps or track not in (None, lock.track):
                locks.append(lock)
                continue
            rests = (lock.from_beats, from_beats), (to_beats, lock.to_beats)
            locks += [lock.between(*span) for span in rests if span[0] < span[1]]
        return replace(self, locks=tuple(locks))

    def moved(self, old: Floats, new: Floats) -> "Steering":
        """Return what lies between the first and last `old` place, moved to the `new` places."""
        first, last = float(old[0]), float(old[-1])

        def place(beats: ArrayLike) -> Any:
            return np.interp(np.asarray(beats), old, new).clip(0, MAX_PIECE_BEATS).round(6).tolist()

        def moved_nudge(nudge: Nudge) -> Nudge:
            places, levels = zip(*nudge.points, strict=True)
            return Nudge(tuple(zip(place(places), levels, strict=True)), nudge.track)

        def moved_lock(lock: Lock) -> Lock:
            part = lock.between(max(lock.from_beats, first), min(lock.to_beats, last))
            lanes = {n: np.column_stack((place(x[:, 0]), x[:, 1])) for n, x in part.lanes.items()}
            return Lock(
                lock.track, place(part.from_beats), place(part.to_beats), lanes, lock.is_own
            )

        return Steering(
            tuple(
                Mark(place(x.beats), x.text, x.track, x.to_beats and place(x.to_beats))
                for x in self.marks
                if first <= x.beats < last
            ),
            tuple(moved_nudge(x) for x in self.nudges if x[0][0][0] < last and x[0][-1][0] > first),
            tuple(
                Reroll(place(x[0]), place(x[1]), x.track)
                for x in self.rerolls
                if x[0] < last and x[1] > first
            ),
            tuple(moved_lock(x) for x in self.locks if x.from_beats < last and x.to_beats > first),
        )

    def __add__(self, other: "Steering") -> "Steering":
        marks = tuple(sorted(self.marks + other.marks, key=lambda mark: mark.beats))
        return Steering(
            marks,
            self.nudges + other.nudges,
            self.rerolls + other.rerolls,
            self.locks + other.locks,
        )

    def for_track(self, track: str) -> "Steering":
        """Its own steering, and the ensemble's."""
        return Steering(
            tuple(mark for mark in self.marks if mark.track in (None, track)),
            tuple(nudge for nudge in self.nudges if nudge.track in (None, track)),
            tuple(reroll for reroll in self.rerolls if reroll.track in (None, track)),
            tuple(lock for lock in self.locks if lock.track == track),
        )

    def nudge_at(self, beats: Floats, track: Whose) -> Floats:
        """The levels that the ensemble's drags, and that track's, add at each place."""
        levels = np.zeros(len(beats))
        for points, whose in self.nudges:
            if whose in (None, track):
                places, amounts = np.array(points).T
                inside = slice(*beats.searchsorted(places[[0, -1]]))
                levels[inside] += np.interp(beats[inside], places, amounts)
        return levels
