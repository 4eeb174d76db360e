"""What the composer has told Hairpin about places in a piece. Places are in beats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from .curve import Floats
from .markings import read_marking
from .piece import MAX_PIECE_BEATS

# A track's id, or None for the whole ensemble.
Whose = str | None


class Mark(NamedTuple):
    beats: float
    text: str  # as in a marker: `ff`, `cresc.`, `mood=tense`
    track: Whose = None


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

    def between(self, from_beats: float, to_beats: float) -> "Lock":
        """The part of it in that span, opening with the value that was in force."""
        lanes = {}
        for name, points in self.lanes.items():
            first = max(int(points[:, 0].searchsorted(from_beats, side="right")) - 1, 0)
            if len(inside := points[first : points[:, 0].searchsorted(to_beats - 1e-9)]):
                lanes[name] = inside
        return Lock(self.track, from_beats, to_beats, lanes)


@dataclass(frozen=True)
class Steering:
    marks: tuple[Mark, ...] = ()  # in order of place
    nudges: tuple[Nudge, ...] = ()
    rerolls: tuple[Reroll, ...] = ()
    locks: tuple[Lock, ...] = ()  # those of one track never overlap

    def marked(self, beats: float, text: str, track: Whose = None) -> "Steering":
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
            return marking is None or old is None or old.kinds <= marking.kinds

        marks = [mark for mark in self.marks if not gives_way(mark)]
        marks += [Mark(beats, text, track)] if text else []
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

    def shifted(self, from_beats: float, by_beats: float) -> "Steering":
        """All from that place on is moved. What it is moved onto gathers at the join."""
        cut_beats = from_beats - 1e-6
        join_beats, offset = from_beats + min(by_beats, 0), np.array([by_beats, 0])

        def moved(beats: float) -> float:
            if beats < cut_beats:
                return min(beats, join_beats)
            return min(max(beats + by_beats, 0), MAX_PIECE_BEATS)

        def moved_end(beats: float) -> float:
            return moved(beats) if beats > from_beats else min(beats, join_beats)

        def moved_lock(lock: Lock) -> Lock:
            lanes = {name: np.maximum(rows + offset, 0) for name, rows in lock.lanes.items()}
            return Lock(lock.track, moved(lock.from_beats), moved(lock.to_beats), lanes)

        rerolls = (Reroll(moved(a), moved_end(b), whose) for a, b, whose in self.rerolls)
        locks = self.unlocked(join_beats, from_beats).locks  # this cuts them at the place, too
        return Steering(
            tuple(mark._replace(beats=moved(mark.beats)) for mark in self.marks),
            tuple(Nudge(tuple((moved(at), y) for at, y in xy), whose) for xy, whose in self.nudges),
            tuple(reroll for reroll in rerolls if reroll.from_beats < reroll.to_beats),
            tuple(x if x.from_beats < cut_beats else moved_lock(x) for x in locks),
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
