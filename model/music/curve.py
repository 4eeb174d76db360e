"""Defines `Curve`, a value over time, and helpers that simplify and smooth values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Curve:
    """A value over time, as points in time order. Beyond either end, the end's value holds."""

    times_s: Floats
    values: Floats

    @classmethod
    def of(cls, times_s: ArrayLike, values: ArrayLike) -> "Curve":
        """Make a curve from any two sequences of numbers."""
        return cls(np.asarray(times_s, dtype=float), np.asarray(values, dtype=float))

    @classmethod
    def joined(cls, pieces: Sequence["Curve"]) -> "Curve":
        """Return the concatenation of curves that follow each other in time."""
        times_s = np.concatenate([[], *(piece.times_s for piece in pieces)])
        return cls(times_s, np.concatenate([[], *(piece.values for piece in pieces)]))

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Curve":
        return Curve(self.times_s[chosen], self.values[chosen])

    def at(self, times_s: ArrayLike) -> Floats:
        """Return the values at those times, interpolated linearly."""
        return np.interp(np.asarray(times_s, dtype=float), self.times_s, self.values)

    def value_at(self, time_s: float) -> float:
        return float(self.at(time_s))

    def held_at(self, times_s: ArrayLike) -> Floats:
        """Return the latest value at each time, as a sampler would hear the messages."""
        latest = np.searchsorted(self.times_s, np.asarray(times_s, dtype=float), side="right") - 1
        return self.values[np.maximum(latest, 0)]

    def shifted(self, by_s: float) -> "Curve":
        return Curve(self.times_s + by_s, self.values)

    def around(self, from_s: float, to_s: float) -> "Curve":
        """Return the points between two times, with one more on each side."""
        first, last = self.times_s.searchsorted((from_s, to_s)).tolist()
        return self[max(first - 1, 0) : last + 1]

    def between(self, from_s: float, to_s: float, lead_s: float) -> "Curve":
        """Return the messages in a span. The one in force opens it, by at most `lead_s` early."""
        first, stop = self.times_s.searchsorted((from_s + 1e-6, to_s)).tolist()
        inside = self[max(first - 1, 0) : max(stop, first, 1)]
        return Curve(inside.times_s.clip(from_s - lead_s, to_s), inside.values)


class SplicedCurve(Curve):
    """A curve with new points in one span. Its arrays are put together when they are first read.

    Each move of a drag replaces the same span, so only that span need be made and sent.
    """

    def __init__(self, base: Curve, span_s: tuple[float, float], new: Curve) -> None:
        if isinstance(base, SplicedCurve):
            base = base.base if base.span_s == span_s else base.whole
        self.base: Curve = base
        self.span_s: tuple[float, float] = span_s
        self.new = new

    @cached_property
    def whole(self) -> Curve:
        first, stop = self.base.times_s.searchsorted(self.span_s).tolist()
        return Curve.joined([self.base[:first], self.new, self.base[stop:]])

    times_s = property(lambda self: self.whole.times_s)
    values = property(lambda self: self.whole.values)

    def __bool__(self) -> bool:
        return bool(self.new or self.whole)

    def around(self, from_s: float, to_s: float) -> Curve:
        is_inside = self.new and self.new.times_s[0] < from_s and to_s < self.new.times_s[-1]
        return (self.new if is_inside else self.whole).around(from_s, to_s)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return SplicedCurve, (self.base, self.span_s, self.new)


def thinned(curve: Curve, tolerance: float) -> Curve:
    """Return the curve simplified to within `tolerance` (Douglas-Peucker), with its extremes."""
    kept = {0, len(curve) - 1, int(curve.values.argmin()), int(curve.values.argmax())}
    spans = list(pairwise(sorted(kept)))
    while spans:
        first, last = spans.pop()
        chord = Curve(curve.times_s[[first, last]], curve.values[[first, last]])
        errors = np.abs(chord.at(curve.times_s[first:last]) - curve.values[first:last])[1:]
        if len(errors) and errors.max() > tolerance:
            corner = first + 1 + int(errors.argmax())
            kept.add(corner)
            spans += [(first, corner), (corner, last)]
    return Curve(curve.times_s[sorted(kept)], curve.values[sorted(kept)])


def ramp(values: Floats, low: float, high: float) -> Floats:
    """Map values to 0 up to `low`, to 1 from `high` on, and linearly between."""
    return np.minimum(np.maximum((values - low) / (high - low), 0), 1)


def smoothed(times_s: Floats, values: Floats, reach_s: float) -> Floats:
    """Return the values smoothed by a triangular window that reaches `reach_s` to each side."""
    first, stop = times_s.searchsorted((times_s - reach_s / 2 - 1e-4, times_s + reach_s / 2 + 1e-4))
    for _ in range(2):
        sums = np.concatenate(([0], values.cumsum()))
        values = (sums[stop] - sums[first]) / (stop - first)
    return values


def blurred(values: Floats, spread: float) -> Floats:
    """Return evenly spaced values smoothed by a Gaussian, whose `spread` counts values."""
    reach = int(3 * spread) + 1
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / spread) ** 2)
    return np.convolve(np.pad(values, reach, "edge"), bell / bell.sum(), "valid")


def nearest_indices(among: Floats, wanted: Floats) -> np.ndarray:
    """Return for each wanted value the index of the nearest of `among`, which are in order."""
    return ((among[1:] + among[:-1]) / 2).searchsorted(wanted)


def distances(among: Floats, wanted: Floats) -> Floats:
    """Return how far each wanted value lies from the nearest of `among`, which are in order."""
    return np.abs(among[nearest_indices(among, wanted)] - wanted)


def index_ranges(first: np.ndarray | int, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay ranges of indices end to end. Return the range that each index is from, and the index."""
    ranges = np.repeat(np.arange(len(counts)), counts)
    return ranges, np.arange(len(ranges)) + (first + counts - counts.cumsum())[ranges]


def true_stretches(flags: np.ndarray) -> np.ndarray:
    """Return [stretches, 2]: the first index of each row of set flags, and the one after it."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
