"""Cuts, chains and joins runs, which map the places of one timeline to those of another."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..music.piece import Span, gaps_in
from .alignment import Run

NEAR = 1e-6


def in_place(span: Span) -> Run:
    """Return a run that leaves the span where it is."""
    return Run(np.array(span, float), np.array(span, float))


def outside(runs: Iterable[Run], covered: Sequence[Span]) -> list[Run]:
    """Return the parts of the runs whose new places lie in none of the `covered` spans."""
    return [run.within(*gap) for run in runs for gap in gaps_in(run.new_span, covered)]


def inverse(runs: Iterable[Run]) -> list[Run]:
    """Return the runs from their new places to their old ones."""
    return [Run(run.new, run.old) for run in runs]


def without_old(runs: Iterable[Run], covered: Sequence[Span]) -> list[Run]:
    """Return the parts of the runs whose old places lie in none of the `covered` spans."""
    return inverse(outside(inverse(runs), covered))


def chained(firsts: Iterable[Run], seconds: Sequence[Run]) -> list[Run]:
    """Return the runs that lead through one of `firsts`, and on through one of `seconds`."""
    found, bounds = [], [run.old_span for run in seconds]
    for first in firsts:
        low, high = first.new_span
        for (start, end), second in zip(bounds, seconds, strict=True):
            if start < high - NEAR and end > low + NEAR:
                ends = max(low, start), min(high, end)
                bends = (*first.new[1:-1].tolist(), *second.old[1:-1].tolist())
                between = np.array(sorted({*ends, *(x for x in bends if ends[0] < x < ends[1])}))
                found.append(Run(Run(first.new, first.old).place(between), second.place(between)))
    return found


def joined(runs: Iterable[Run]) -> list[Run]:
    """Return the runs in their new order, as one where they meet, with no needless points."""
    found: list[Run] = []
    for run in sorted(runs, key=lambda run: run.new[0]):
        if found and np.abs(np.array(found[-1])[:, -1] - np.array(run)[:, 0]).max() < NEAR:
            old, new = np.hstack((found.pop(), np.array(run)[:, 1:]))
            bends = np.abs(np.diff(new - old)) > NEAR
            is_needed = np.concatenate(([True], bends[:-1] | bends[1:], [True]))
            run = Run(old[is_needed], new[is_needed])
        found.append(run)
    return found


def with_rewritten_bars(runs: Sequence[Run], old_end_beats: float | None = None) -> list[Run]:
    """Extend the runs over bars whose notes changed, where it is clear which bars those were.

    It is clear between two runs with the same shift and, if its end is given, at the piece's ends.
    """
    found: list[Run] = []
    for run in runs:
        last = found[-1] if found else None
        if last and abs(last.new[-1] - last.old[-1] - run.new[0] + run.old[0]) < 0.1:
            later = run.new > last.new[-1]
            run = Run(
                np.append(found.pop().old, run.old[later]), np.append(last.new, run.new[later])
            )
        found.append(run)
    if not found or old_end_beats is None:
        return found
    first, last = found[0], found[-1]
    # Old bars that are found elsewhere were moved, and not rewritten.
    before = max((x.old[-1] for x in found if x.old[0] < first.old[0] - NEAR), default=0)
    after = min((x.old[0] for x in found if x.old[-1] > last.old[-1] + NEAR), default=old_end_beats)
    found[0] = first.within(min(max(float(first.place(before)), 0), first.new[0]), first.new[-1])
    found[-1] = found[-1].within(found[-1].new[0], max(float(last.place(after)), last.new[-1]))
    return found
