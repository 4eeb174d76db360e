"""Tells Hairpin's points from the user's, in a REAPER take or a track of a returned file.

A point that the record does not explain is the user's. Hairpin never draws inside one of their
gestures: a ramp, a sweep of the wheel, or a wheel held still.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..curves.own_values import RESUMING_STEP
from ..music.curve import true_stretches
from . import points
from .points import ONE_TICK, SQUARE, Flags, Keys
from .record import Record, Source, note_keys, notes_digest, notes_under, origins, starts_among

# In beats:
_CLOSE = 1.0  # the user's points this near each other are one gesture
_LONGEST_HOLD, _BREATH, _ENTRY_LEAD = 32.0, 0.7, 1 / 8
_SWEEP_STEPS = 3  # so many close steps in a row are a sweep of the wheel


@dataclass(frozen=True, eq=False)
class Ownership:
    """A source's controller points, divided into Hairpin's (`ours`) and the user's (`theirs`)."""

    ours: Keys
    theirs: Keys
    is_fix: Flags  # for each of theirs: they made it within Hairpin's drawing, not before it
    is_joined: Flags  # for each of theirs: the lane is theirs from it to the next
    closing: Keys  # among theirs, but not yet in the take: each ends a wheel that was left held
    lanes: Keys  # in which Hairpin has drawn
    source: Source

    @cached_property
    def runs(self) -> tuple[Keys, Keys]:
        """Return the indices in `theirs` of the first and last point of each joined stretch."""
        lasts = np.flatnonzero(~self.is_joined)
        return np.append(0, lasts + 1)[:-1], lasts

    def record(self, track_digest: int, lanes: Keys, drawn: Keys) -> Record:
        """Build the record to store with the take, once `drawn` are Hairpin's points in it."""
        places, notes = points.places(self.theirs), note_keys(*self.source.notes[:, [0, 3]].T)
        found = places[~self.is_fix & points.among(points.lanes(self.theirs), lanes)]
        firsts, lasts = (places[ends[self.is_fix[self.runs[0]]]] for ends in self.runs)
        return Record(
            notes_digest(self.source), track_digest, lanes, drawn, found, firsts, lasts, notes
        )

    def without(self, given_up: Flags) -> "Ownership":
        """Return a copy in which the flagged points of the user's are Hairpin's to draw over."""
        kept, is_closing = ~given_up, points.among(self.theirs, self.closing)
        return replace(
            self,
            ours=points.merged([self.ours, self.theirs[given_up & ~is_closing]]),
            theirs=self.theirs[kept],
            is_fix=self.is_fix[kept],
            is_joined=(self.is_joined & np.append(kept[1:], False))[kept],
            closing=self.theirs[kept & is_closing],
        )


def claim(
    source: Source, record: Record | None, lanes: Keys, ticks_a_beat: float, is_heard: bool = False
) -> Ownership:
    """Divide a source's points between Hairpin and the user, and join the user's into gestures.

    `lanes` are those that Hairpin has drawn on its track. `is_heard` says that the user has heard
    the points as they are, as in a file, so that no wheel was held where Hairpin's lie between.
    """
    known, present = record or Record(), source.points
    origin, lanes = origins(known, source), points.merged([lanes, known.lanes])
    is_ours = origin >= 0
    shifts = np.unique(np.append(present[is_ours] - known.drawn[origin[is_ours]], 0)) // ONE_TICK
    is_ours &= ~np.isin(origin, _beside_deleted(known, source, origin, ticks_a_beat))

    theirs = present[~is_ours]
    places, their_lanes, values = points.places(theirs), points.lanes(theirs), points.values(theirs)
    is_fix = points.among(their_lanes, lanes) & ~np.isin(places, known.found + shifts[:, None])
    gaps, steps = np.diff(places) / ticks_a_beat, np.abs(np.diff(values))
    is_unbroken = np.diff(np.flatnonzero(~is_ours)) == 1  # none of ours lies between the two
    is_ramp = (points.shapes(theirs[:-1]) != SQUARE) & (steps > 0)
    # Hairpin leaves points between separate fixes. Where there are none, the user deleted them.
    was_cleared = is_fix[1:] & np.isin(their_lanes[1:], points.lanes(known.drawn))
    is_close = gaps <= _CLOSE
    is_square = points.shapes(theirs) == SQUARE
    ends_a_sweep = _all_set_before(is_close, _SWEEP_STEPS)[: len(theirs)] & is_square
    resumes = np.where(is_unbroken, steps <= RESUMING_STEP, (steps <= 2) & (not is_heard))
    span = points.span_of(places, known.firsts, known.lasts)
    is_joined = is_close | (
        is_unbroken & (is_ramp | was_cleared | ((span[:-1] >= 0) & (np.diff(span) == 0)))
    )
    is_joined |= ends_a_sweep[:-1] & resumes & (gaps <= _LONGEST_HOLD)
    is_joined &= (np.diff(their_lanes) == 0) & (is_fix[:-1] == is_fix[1:])
    is_joined = np.append(is_joined, False)[: len(theirs)]

    held = np.flatnonzero(ends_a_sweep & is_fix & ~is_joined)
    closing = np.array(
        [_closing_point(source, key, ticks_a_beat) for key in theirs[held].tolist()], np.int64
    )
    held, closing = held[closing > 0], closing[closing > 0]
    is_joined[held] = True
    is_fix, is_joined = np.insert(is_fix, held + 1, True), np.insert(is_joined, held + 1, False)
    theirs = np.insert(theirs, held + 1, closing)
    return Ownership(present[is_ours], theirs, is_fix, is_joined, closing, lanes, source)


def _all_set_before(flags: Flags, count: int) -> Flags:
    """Return, for each index up to len(flags), whether the `count` flags before it are all set."""
    sums = np.concatenate((np.zeros(count + 1), flags.cumsum()))
    return sums[count:] - sums[:-count] == count


def _beside_deleted(record: Record, source: Source, origin: Keys, ticks_a_beat: float) -> list[int]:
    """Return the indices of the drawn points next to any that the user moved or deleted.

    They become the user's, since they are part of the shape that the user heard. Points that were
    removed with their notes do not count.
    """
    drawn, is_ours = record.drawn, origin >= 0
    moved_ticks = (source.points[is_ours] - drawn[origin[is_ours]]) // ONE_TICK
    shifts = dict(zip(origin[is_ours].tolist(), moved_ticks.tolist(), strict=True))
    is_gone, beside = ~np.isin(np.arange(len(drawn)), origin), []
    for lane in np.unique(points.lanes(drawn[is_gone])):
        for first, stop in true_stretches(is_gone & (points.lanes(drawn) == lane)).tolist():
            for index in (
                x for x in (first - 1, stop) if x in shifts and points.lanes(drawn[x]) == lane
            ):
                if len(record.notes):
                    notes = notes_under(record, drawn[first:stop], _ENTRY_LEAD * ticks_a_beat)
                    beside += [index] * bool(starts_among(notes, source, shifts[index]).all())
                else:
                    beside += [index] * (record.notes_digest == notes_digest(source))
    return beside


def _closing_point(source: Source, last: int, ticks_a_beat: float) -> int:
    """Return a point that holds the value of point `last` to its phrase's end, or 0 for none."""
    keys = np.array([last])
    tick, lane = int(points.ticks(keys)[0]), int(points.lanes(keys)[0])
    starts, ends = source.notes[source.notes[:, 2] == lane // 128, :2].T
    ends = np.maximum.accumulate(ends)
    ends_phrase = np.append(starts[1:] - ends[:-1] >= _BREATH * ticks_a_beat, True)
    phrase_ends = ends[ends_phrase[: len(ends)]]
    until = int(np.append(phrase_ends[phrase_ends > tick], 0)[0]) - 1
    closing = last + (until - tick) * ONE_TICK
    following = np.append(source.points[source.points > last], 2**62)[0]
    is_sounding = ((starts <= tick) & (ends + _BREATH * ticks_a_beat > tick)).any()
    is_needed = is_sounding and until - tick > _CLOSE * ticks_a_beat and following > closing
    return closing if is_needed else 0
