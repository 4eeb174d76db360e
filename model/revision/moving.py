"""Moves steering (marks, drags, re-rolls and locks) to its positions in a revised piece."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..music.edits import marking_of
from ..music.instruments import AUTO
from ..music.locks import Lock
from ..music.markings import LEVEL_NAMES, MARKED_SETTINGS
from ..music.piece import MAX_PIECE_BEATS, Piece, Span
from ..music.settings import SETTING_NAMED
from ..music.steering import Mark, Nudge, Reroll, Steering, TrackIdOrAll
from .alignment import Run

_NEAR = 1e-6
_SETTING_OF = {SETTING_NAMED[name].field: name for name in MARKED_SETTINGS}


def with_rewritten_bars(runs: Sequence[Run], old: Piece, at_the_ends: bool = True) -> list[Run]:
    """Extend the runs over bars whose notes changed, where it is clear which bars those were.

    It is clear between two runs with the same shift and, if `at_the_ends`, at the piece's two ends.
    """
    joined: list[Run] = []
    for run in runs:
        last = joined[-1] if joined else None
        if last and abs(last.new[-1] - last.old[-1] - run.new[0] + run.old[0]) < 0.1:
            later = run.new > last.new[-1]
            run = Run(
                np.append(joined.pop().old, run.old[later]), np.append(last.new, run.new[later])
            )
        joined.append(run)
    if not joined or not at_the_ends:
        return joined
    first, last = joined[0], joined[-1]
    # Old bars that are found elsewhere were moved, and not rewritten.
    before = max((x.old[-1] for x in joined if x.old[0] < first.old[0] - _NEAR), default=0)
    after = min(
        (x.old[0] for x in joined if x.old[-1] > last.old[-1] + _NEAR), default=old.end_beats
    )
    joined[0] = first.within(min(max(float(first.place(before)), 0), first.new[0]), first.new[-1])
    joined[-1] = joined[-1].within(joined[-1].new[0], max(float(last.place(after)), last.new[-1]))
    return joined


def outside(run: Run, covered: Iterable[Span]) -> Iterator[Run]:
    """Yield the parts of a run whose new positions lie in none of the `covered` spans."""
    first, last = run.new[[0, -1]]
    for start, end in [*sorted(covered), (last, last)]:
        if first < (stop := min(start, last)) - _NEAR:
            yield run.within(first, stop)
        first = max(first, end)


def moved(steering: Steering, run: Run, others: Sequence[Run] = ()) -> Steering:
    """Return the steering that lies in a run, cut to it and moved to its new positions.

    A hairpin's end may lie in one of the `others`.
    """
    first, last = float(run.old[0]), float(run.old[-1])

    def place(beats: Any) -> Any:
        """Map old beats to new ones, within the limits of a piece."""
        new_beats = run.place(np.asarray(beats, dtype=float))
        return new_beats.clip(-MAX_PIECE_BEATS, MAX_PIECE_BEATS).round(9)

    def move_mark(each: Mark) -> Mark:
        arrival = each.to_beats
        if arrival is not None:
            containing = (
                x
                for x in (run, *others)
                if x.old[0] < arrival <= x.old[-1] and x.new[0] >= run.new[0]
            )
            arrival = float(next((x.place(arrival) for x in containing), run.new[-1]))
        return Mark(float(place(each.beats)), each.text, each.track, arrival)

    def move_nudge(each: Nudge) -> Nudge:
        """Cut a drag to the run, and move it."""
        beats, levels = np.array(each.points).T
        kept = np.unique(beats.clip(first, last))
        points = zip(place(kept).tolist(), np.interp(kept, beats, levels).tolist(), strict=True)
        return Nudge(tuple(points), each.track)

    def move_lock(each: Lock) -> Lock:
        """Cut a lock to the run, and move its lanes and notes."""
        part = each.between(max(each.from_beats, first), min(each.to_beats, last))
        lanes = {name: np.column_stack((place(x[:, 0]), x[:, 1])) for name, x in part.lanes.items()}
        if (notes := part.notes) is not None:
            starts, ends = place(notes[:, 0]), place(notes[:, 0] + notes[:, 1])
            notes = np.column_stack((starts, ends - starts, notes[:, 2]))
        from_beats, to_beats = place((part.from_beats, part.to_beats)).tolist()
        return Lock(each.track, from_beats, to_beats, lanes, each.is_own, notes)

    def overlaps(from_beats: float, to_beats: float) -> bool:
        return from_beats < last - _NEAR and to_beats > first + _NEAR

    return Steering(
        tuple(move_mark(x) for x in steering.marks if first - _NEAR <= x.beats < last - _NEAR),
        tuple(move_nudge(x) for x in steering.nudges if overlaps(x.points[0][0], x.points[-1][0])),
        tuple(
            Reroll(float(place(max(x[0], first))), float(place(min(x[1], last))), x.track)
            for x in steering.rerolls
            if overlaps(x[0], x[1])
        ),
        tuple(move_lock(x) for x in steering.locks if overlaps(x.from_beats, x.to_beats)),
    )


def left_out(steering: Steering, runs: Sequence[Run]) -> Steering:
    """Return the steering that lies in none of the runs, at its old positions."""
    whole = Run(*[np.array([-MAX_PIECE_BEATS, MAX_PIECE_BEATS], dtype=float)] * 2)
    gaps = outside(whole, [(run.old[0], run.old[-1]) for run in runs])
    return sum((moved(steering, gap) for gap in gaps), Steering())


def restate_marks(found: Steering, steering: Steering, run: Run) -> Steering:
    """Add marks to `found` so that the run starts with the levels and settings that it had before.

    `steering` is the old version's, and `found` is what has been moved to the new version so far.
    """
    at = float(run.new[0])
    wanted = _in_force(steering.marks, float(run.old[0]))
    # The ensemble's marks come first, since they apply to every track.
    keys = {*wanted, *_in_force(found.marks, at)}
    for track_id, kind in sorted(keys, key=lambda x: (x[0] or "", x[1])):
        current, default = _in_force(found.marks, at), AUTO if kind == "level" else f"{kind}={AUTO}"
        text, present = (
            x.get((track_id, kind), x.get((None, kind), default)) for x in (wanted, current)
        )
        if text != present:
            found += Steering((Mark(at, text, track_id),))
    return found


def _in_force(marks: Sequence[Mark], beats: float) -> dict[tuple[TrackIdOrAll, str], str]:
    """Return the mark text in force at `beats`, by (track, `level` or a setting's name)."""
    texts: dict[tuple[TrackIdOrAll, str], str] = {}
    earlier = (x for x in marks if x.beats <= beats + _NEAR and x.to_beats is None)
    for mark in sorted(
        earlier, key=lambda x: (x.beats, x.track is not None, bool(marking_of(x).hairpin))
    ):
        marking = marking_of(mark)
        stated = {
            _SETTING_OF[field]: f"{_SETTING_OF[field]}={AUTO if x is None else x}"
            for field, x in marking.changes
        }
        if marking.sets_level:
            stated["level"] = AUTO if marking.level is None else LEVEL_NAMES[marking.level]
        if marking.hairpin:
            level = (
                stated.get("level")
                or texts.get((mark.track, "level"))
                or texts.get((None, "level"), AUTO)
            )
            stated["level"] = f"{level.split()[0]} {'cresc.' if marking.hairpin > 0 else 'dim.'}"
        if mark.track is None:
            texts = {key: text for key, text in texts.items() if key[1] not in stated}
        texts |= {(mark.track, kind): text for kind, text in stated.items()}
    return texts


def reassign_tracks(steering: Steering, new_ids: Mapping[str, Sequence[str]]) -> Steering:
    """Reassign each track's steering to the track ids that `new_ids` lists for it.

    Steering for a track that is not in `new_ids` stays as it is.
    """

    def reassigned(items: Iterable[Any]) -> tuple[Any, ...]:
        """Return a copy of each item for each track that its own track has become."""
        return tuple(
            item
            if new_id == item.track
            else replace(item, track=new_id)
            if isinstance(item, Lock)
            else item._replace(track=new_id)
            for item in items
            for new_id in new_ids.get(item.track, [item.track])
        )

    return Steering(*map(reassigned, vars(steering).values()))
