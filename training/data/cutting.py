"""Cuts a part into phrases."""

import dataclasses
import random
from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from ...model.music.notes import Note, end_of, shifted
from ...model.music.steps import steps_of
from ...model.music.tempo import Bar
from .dataset import Phrase

SHORTEST_S = 3.0
_ALWAYS_CUT_REST_S = 2.0


def cut_points(notes: Sequence[Note], longest_s: float, rng: random.Random) -> Iterator[slice]:
    """Yield slices that cut time-ordered notes into phrases, at rests or after long notes.

    Phrases shorter than `SHORTEST_S` or longer than `longest_s` are dropped.
    """
    steps = steps_of(notes)
    bounds = [*steps.first_note.tolist(), len(notes)]
    cut_score = 4 * steps.gap_s + (steps.end_s - steps.start_s)
    first = 0
    while first < len(steps.start_s):
        # Varied lengths, so that a model cannot learn when phrases end from the clock.
        reach_s = rng.uniform(0.4 * longest_s, longest_s)
        last = max(int(steps.end_s.searchsorted(steps.start_s[first] + reach_s)) - 1, first)
        rests = np.flatnonzero(steps.gap_s[first : last + 1] >= _ALWAYS_CUT_REST_S)
        if len(rests):
            last = first + int(rests[0])
        else:
            middle = int(steps.end_s.searchsorted(steps.start_s[first] + reach_s / 2))
            last = min(middle, last) + int(cut_score[min(middle, last) : last + 1].argmax())
        chosen = slice(bounds[first], bounds[last + 1])
        if SHORTEST_S <= end_of(notes[chosen]) - steps.start_s[first] <= longest_s:
            yield chosen
        first = last + 1


def bars_under(bars: Sequence[Bar], notes: Sequence[Note]) -> tuple[Bar, ...]:
    """Return the bars that the notes overlap."""
    first = bisect_right(bars, notes[0].start_s + 1e-6, key=lambda bar: bar.start_s) - 1
    last = bisect_right(bars, end_of(notes) - 1e-6, key=lambda bar: bar.start_s)
    return tuple(bars[max(first, 0) : last])


def from_first_bar(phrase: Phrase) -> Phrase:
    """Return the phrase shifted so that its first bar line is at 0 s."""
    by_s = -phrase.bars[0].start_s
    return dataclasses.replace(
        phrase,
        notes=shifted(phrase.notes, by_s),
        curve=phrase.curve.shifted(by_s),
        bars=tuple(bar._replace(start_s=bar.start_s + by_s) for bar in phrase.bars),
        written=phrase.written and phrase.written.shifted(by_s),
    )
