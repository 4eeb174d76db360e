"""Defines the steering: the user's edits at places in a piece. Places are in beats."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from .curve import Floats
from .locks import Lock
from .markings import read_marking
from .piece import Piece, gaps_in

# A track's id, or None for the whole ensemble.
TrackIdOrAll = str | None


class Mark(NamedTuple):
    """A marking's text at a place, for one track or for the ensemble."""

    beats: float
    text: str  # as in a marker: `ff`, `cresc.`, `mood=tense`
    track: TrackIdOrAll = None
    to_beats: float | None = None  # where one that was made on a selection ends


class Nudge(NamedTuple):
    """A drag: levels that are added to the line. It begins and ends at 0."""

    points: tuple[tuple[float, float], ...]  # beats, levels
    track: TrackIdOrAll = None


class Reroll(NamedTuple):
    """A request for a new random take over a span. Each further one there gives another."""

    from_beats: float
    to_beats: float
    track: TrackIdOrAll = None


Item = Mark | Nudge | Reroll | Lock


@dataclass(frozen=True)
class Steering:
    """All the user's marks, nudges (drags), re-rolls and locks in a piece."""

    marks: tuple[Mark, ...] = ()  # in order of place
    nudges: tuple[Nudge, ...] = ()
    rerolls: tuple[Reroll, ...] = ()
    locks: tuple[Lock, ...] = ()  # those of one track never overlap

    @classmethod
    def of(cls, items: Sequence[Item]) -> "Steering":
        """Sort marks, nudges, re-rolls and locks into a steering."""
        return cls(
            tuple(sorted((x for x in items if isinstance(x, Mark)), key=lambda mark: mark.beats)),
            tuple(x for x in items if isinstance(x, Nudge)),
            tuple(x for x in items if isinstance(x, Reroll)),
            tuple(x for x in items if isinstance(x, Lock)),
        )

    @property
    def items(self) -> tuple[Item, ...]:
        return *self.marks, *self.nudges, *self.rerolls, *self.locks

    def marked(
        self, beats: float, text: str, track: TrackIdOrAll = None, to_beats: float | None = None
    ) -> "Steering":
        """Return a copy with a mark added, which replaces any of its kind at that place.

        An empty text clears the place, and one that is no marking raises UserError.
        """
        text = " ".join(text.split())
        marking = read_marking(text)
        if text and marking is None:
            raise UserError(
                f"{text!r:.40} is not a marking; use pp to ff, cresc., dim. or mood=sad"
            )

        def is_replaced(mark: Mark) -> bool:
            """Return whether the new mark replaces this one."""
            if mark.track != track or abs(mark.beats - beats) > 1e-6:
                return False
            old = read_marking(mark.text)
            if marking is None or old is None:
                return True
            are_alike = (to_beats is None) == (mark.to_beats is None) and not marking.hairpin
            is_outdone = old.kinds <= marking.kinds and (are_alike or to_beats is mark.to_beats)
            return is_outdone or bool(
                old.hairpin and marking.hairpin and (to_beats or mark.to_beats)
            )

        marks = [mark for mark in self.marks if not is_replaced(mark)]
        marks += [Mark(beats, text, track, to_beats)] if text else []
        return replace(self, marks=tuple(sorted(marks, key=lambda mark: mark.beats)))

    def rerolled(
        self, from_beats: float, to_beats: float, track: TrackIdOrAll = None
    ) -> "Steering":
        """Return a copy with a re-roll added over that span."""
        return replace(self, rerolls=(*self.rerolls, Reroll(from_beats, to_beats, track)))

    def locked(self, locks: Iterable[Lock]) -> "Steering":
        """Return a copy with the locks added, replacing the parts of older ones that they cover."""
        steering = self
        for lock in locks:
            steering = steering.unlocked(lock.from_beats, lock.to_beats, lock.track)
            steering = replace(steering, locks=(*steering.locks, lock))
        return steering

    def with_stroke(self, stroke: Lock) -> "Steering":
        """Return a copy with a hand-drawn stroke added as a lock, over any earlier strokes.

        It raises UserError if the stroke overlaps an ordinary lock.
        """
        others = (x for x in self.locks if x.track == stroke.track and not x.is_own)
        if any(x.from_beats < stroke.to_beats and x.to_beats > stroke.from_beats for x in others):
            raise UserError("those bars are locked; select them and press Unlock first")
        # Where it crosses earlier strokes, it keeps their other lanes.
        crossed = []
        for old in (x for x in self.locks if x.track == stroke.track):
            span = max(old.from_beats, stroke.from_beats), min(old.to_beats, stroke.to_beats)
            if span[0] < span[1] and old.lanes.keys() - stroke.lanes.keys():
                part = stroke.between(*span)
                crossed.append(replace(part, lanes={**old.between(*span).lanes, **part.lanes}))
        return self.locked([stroke, *crossed])

    def unlocked(
        self, from_beats: float, to_beats: float, track: TrackIdOrAll = None
    ) -> "Steering":
        """Return a copy with that span cut out of the track's locks, or of all if it is None."""
        locks = []
        for lock in self.locks:
            overlaps = lock.from_beats < to_beats and lock.to_beats > from_beats
            if not overlaps or track not in (None, lock.track):
                locks.append(lock)
                continue
            parts = gaps_in((lock.from_beats, lock.to_beats), [(from_beats, to_beats)])
            locks += [lock.between(*span) for span in parts]
        return replace(self, locks=tuple(locks))

    def tied_to(self, piece: Piece) -> "Steering":
        """Return a copy in which each lock without notes stores those it covers in the piece."""
        return replace(self, locks=tuple(lock.with_notes_of(piece) for lock in self.locks))

    def __add__(self, other: "Steering") -> "Steering":
        """Return the markings, drags, re-rolls and locks of both together."""
        return Steering.of(self.items + other.items)

    def for_track(self, track: str) -> "Steering":
        """Return only the steering that applies to a track: its own and the ensemble's."""
        return Steering(
            tuple(mark for mark in self.marks if mark.track in (None, track)),
            tuple(nudge for nudge in self.nudges if nudge.track in (None, track)),
            tuple(reroll for reroll in self.rerolls if reroll.track in (None, track)),
            tuple(lock for lock in self.locks if lock.track == track),
        )

    def nudge_at(self, beats: Floats, track: TrackIdOrAll) -> Floats:
        """Return the levels that the ensemble's drags, and that track's, add at each place."""
        levels = np.zeros(len(beats))
        for points, owner in self.nudges if len(beats) else ():
            if owner in (None, track) and points[0][0] <= beats[-1] and beats[0] <= points[-1][0]:
                places, amounts = np.array(points).T
                inside = slice(*beats.searchsorted(places[[0, -1]]))
                levels[inside] += np.interp(beats[inside], places, amounts)
        return levels
