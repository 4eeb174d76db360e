"""Moves steering along an alignment."""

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
from ..music.steering import Mark, Nudge, Reroll, Steering, Whose
from .alignment import Run

_NEAR = 1e-6
_SETTING_OF = {SETTING_NAMED[name].field: name for name in MARKED_SETTINGS}


def with_rewritten_bars(runs: Sequence[Run], old: Piece, at_the_ends: bool = True) -> list[Run]:
    """Stretch the runs over bars whose notes changed, where it is clear which bars those were.

    It is clear between two runs with the same shift, and at the two ends of the piece.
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
    """Yield the parts of a run whose new places lie in none of those spans."""
    first, last = run.new[[0, -1]]
    for start, end in [*sorted(covered), (last, last)]:
        if first < (stop := min(start, last)) - _NEAR:
            yield run.within(first, stop)
        first = max(first, end)


def moved(steering: Steering, run: Run, others: Sequence[Run] = ()) -> Steering:
    """Return what lies in a run, at its new places. A hairpin may arrive in one of the `others`."""
    first, last = float(run.old[0]), float(run.old[-1])

    def place(beats: Any) -> Any:
        return (
            run.place(np.asarray(beats, dtype=float))
            .clip(-MAX_PIECE_BEATS, MAX_PIECE_BEATS)
            .round(9)
        )

    def mark(each: Mark) -> Mark:
        arrival = each.to_beats
        if arrival is not None:
            holds = (
                x
                for x in (run, *others)
                if x.old[0] < arrival <= x.old[-1] and x.new[0] >= run.new[0]
            )
            arrival = float(next((x.place(arrival) for x in holds), run.new[-1]))
        return Mark(float(place(each.beats)), each.text, each.track, arrival)

    def nudge(each: Nudge) -> Nudge:
        beats, levels = np.array(each.points).T
        kept = np.unique(beats.clip(first, last))
        return Nudge(
            tuple(zip(place(kept).tolist(), np.interp(kept, beats, levels).tolist(), strict=True)),
            each.track,
        )

    def lock(each: Lock) -> Lock:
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
        tuple(mark(x) for x in steering.marks if first - _NEAR <= x.beats < last - _NEAR),
        tuple(nudge(x) for x in steering.nudges if overlaps(x.points[0][0], x.points[-1][0])),
        tuple(
            Reroll(float(place(max(x[0], first))), float(place(min(x[1], last))), x.track)
            for x in steering.rerolls
            if overlaps(x[0], x[1])
        ),
        tuple(lock(x) for x in steering.locks if overlaps(x.from_beats, x.to_beats)),
    )


def left_out(steering: Steering, runs: Sequence[Run]) -> Steering:
    """Return what lies in none of the runs, at its old places."""
    whole = Run(*[np.array([-MAX_PIECE_BEATS, MAX_PIECE_BEATS], dtype=float)] * 2)
    gaps = outside(whole, [(run.old[0], run.old[-1]) for run in runs])
    return sum((moved(steering, gap) for gap in gaps), Steering())


def restated(found: Steering, steering: Steering, run: Run) -> Steering:
    """Mark again what held at the start of a run, where the bars before it now say otherwise."""
    at = float(run.new[0])
    wanted = _in_force(steering.marks, float(run.old[0]))
    # The ensemble's come first, since they reach every track.
    for whose, kind in sorted(
        {*wanted, *_in_force(found.marks, at)}, key=lambda x: (x[0] or "", x[1])
    ):
        holds, plain = _in_force(found.marks, at), AUTO if kind == "level" else f"{kind}={AUTO}"
        text, present = (x.get((whose, kind), x.get((None, kind), plain)) for x in (wanted, holds))
        if text != present:
            found += Steering((Mark(at, text, whose),))
    return found


def _in_force(marks: Sequence[Mark], beats: float) -> dict[tuple[Whose, str], str]:
    """Return the text that would set each level and setting to what it is at that place."""
    texts: dict[tuple[Whose, str], str] = {}
    near = (x for x in marks if x.beats <= beats + _NEAR and x.to_beats is None)
    for mark in sorted(
        near, key=lambda x: (x.beats, x.track is not None, bool(marking_of(x).hairpin))
    ):
        marking = marking_of(mark)
        said = {
            _SETTING_OF[field]: f"{_SETTING_OF[field]}={AUTO if x is None else x}"
            for field, x in marking.changes
        }
        if marking.sets_level:
            said["level"] = AUTO if marking.level is None else LEVEL_NAMES[marking.level]
        if marking.hairpin:
            level = (
                said.get("level")
                or texts.get((mark.track, "level"))
                or texts.get((None, "level"), AUTO)
            )
            said["level"] = f"{level.split()[0]} {'cresc.' if marking.hairpin > 0 else 'dim.'}"
        if mark.track is None:
            texts = {key: text for key, text in texts.items() if key[1] not in said}
        texts |= {(mark.track, kind): text for kind, text in said.items()}
    return texts


def for_heirs(steering: Steering, heirs: Mapping[str, Sequence[str]]) -> Steering:
    """Give each track's steering to the tracks that it has become. Other tracks' stays as it is."""

    def passed_on(items: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(
            item
            if heir == item.track
            else replace(item, track=heir)
            if isinstance(item, Lock)
            else item._replace(track=heir)
            for item in items
            for heir in heirs.get(item.track, [item.track])
        )

    return Steering(*map(passed_on, vars(steering).values()))
