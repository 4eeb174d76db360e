"""What the composer has told Hairpin about places in a piece. Places are in beats."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from .curve import Floats
from .locks import Lock
from .markings import read_marking
from .piece import Piece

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

    def drawn_on(self, stroke: Lock) -> "Steering":
        """Add a stroke of the pencil. It goes over earlier strokes, and over no other lock."""
        own = (x for x in self.locks if x.track == stroke.track and not x.is_own)
        if any(x.from_beats < stroke.to_beats and x.to_beats > stroke.from_beats for x in own):
            raise UserError("those bars are locked; select them and press Unlock first")
        return self.locked([stroke])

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

    def tied_to(self, piece: Piece) -> "Steering":
        """Return it with each lock tied to its notes in that piece, unless it is tied already."""
        return replace(self, locks=tuple(lock.with_notes_of(piece) for lock in self.locks))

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
