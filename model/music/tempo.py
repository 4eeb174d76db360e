"""Converts between beats, seconds and bars. A beat is always a quarter note."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .curve import Floats, index_ranges

_MOST_BARS = 50_000


class Meter(NamedTuple):
    start_beats: float
    numerator: int = 4
    denominator: int = 4


class Bar(NamedTuple):
    start_s: float
    length_s: float
    numerator: int = 4
    denominator: int = 4


@dataclass(frozen=True)
class TempoMap:
    """A piece's tempos and metres, each in order from beat 0 (0 s) and holding until the next."""

    tempos: tuple[tuple[float, float], ...] = ((0.0, 120.0),)  # beats, bpm
    meters: tuple[Meter, ...] = (Meter(0.0),)

    @classmethod
    def of_bars(cls, bars: Sequence[Bar]) -> "TempoMap":
        """Return the map in which these bars follow each other from the start."""
        tempos: list[tuple[float, float]] = []
        meters: list[Meter] = []
        beats = 0.0
        for _, length_s, *meter in bars:
            length_beats = 4 * meter[0] / meter[1]
            bpm = round(60 * length_beats / max(length_s, 1e-3), 6)
            tempos += [(beats, bpm)] * (not tempos or tempos[-1][1] != bpm)
            meters += [Meter(beats, *meter)] * (not meters or list(meters[-1][1:]) != meter)
            beats += length_beats
        return cls(tuple(tempos), tuple(meters)) if bars else cls()

    def __hash__(self) -> int:
        """Hash only a summary: the map is in many keys, and may hold thousands of tempos."""
        return hash((len(self.tempos), self.tempos[-1], self.meters[-1]))

    @cached_property
    def _spans(self) -> tuple[Floats, Floats, Floats]:
        """Where each tempo begins, in beats and in seconds, and how long its beat lasts."""
        starts_beats, bpms = np.array(self.tempos, dtype=float).T
        beat_s = 60 / bpms
        return starts_beats, np.append(0, np.cumsum(np.diff(starts_beats) * beat_s[:-1])), beat_s

    def seconds(self, beats: ArrayLike) -> Floats:
        """Convert places in beats to times in seconds."""
        at, (starts_beats, starts_s, beat_s) = np.asarray(beats, dtype=float), self._spans
        span = np.maximum(starts_beats.searchsorted(at, side="right") - 1, 0)
        return starts_s[span] + (at - starts_beats[span]) * beat_s[span]

    def beats(self, times_s: ArrayLike) -> Floats:
        """Convert times in seconds to places in beats."""
        at, (starts_beats, starts_s, beat_s) = np.asarray(times_s, dtype=float), self._spans
        span = np.maximum(starts_s.searchsorted(at, side="right") - 1, 0)
        return starts_beats[span] + (at - starts_s[span]) / beat_s[span]

    def bpm_at(self, beats: float) -> float:
        return self.tempos[max(bisect_right(self.tempos, (beats + 1e-6,)) - 1, 0)][1]

    def meter_at(self, beats: float) -> Meter:
        return self.meters[max(bisect_right(self.meters, (beats + 1e-6,)) - 1, 0)]

    def bar_line_before(self, beats: float) -> float:
        """Return the last bar line at or before that place."""
        start_beats, numerator, denominator = self.meter_at(beats)
        bar_beats = 4 * numerator / denominator
        return start_beats + (beats + 1e-6 - start_beats) // bar_beats * bar_beats

    def since(self, beats: float) -> "TempoMap":
        """Return the map of the music from that place on, which becomes beat 0 and a bar line."""
        return TempoMap(
            ((0.0, self.bpm_at(beats)), *((at - beats, x) for at, x in self.tempos if at > beats)),
            (
                self.meter_at(beats)._replace(start_beats=0.0),
                *(Meter(at - beats, *meter) for at, *meter in self.meters if at > beats),
            ),
        )

    def bar_lines(self, until_beats: float) -> list[Meter]:
        """Return each bar's start and metre, from beat 0 to the first line past `until_beats`."""
        coming, lines = list(reversed(self.meters)), [self.meters[0]]
        while lines[-1].start_beats <= until_beats and len(lines) < _MOST_BARS:
            while coming and coming[-1].start_beats <= lines[-1].start_beats + 1e-9:
                lines[-1] = coming.pop()
            start_beats, numerator, denominator = lines[-1]
            end_beats = start_beats + 4 * numerator / denominator
            end_beats = min(end_beats, coming[-1].start_beats) if coming else end_beats
            lines.append(Meter(end_beats, numerator, denominator))
        return lines

    def bars(self, until_s: float) -> list[Bar]:
        """Return the bars in seconds, from the first to the one that holds `until_s`."""
        lines = self.bar_lines(max(float(self.beats(until_s)), 0) + 1e-7)
        times_s = self.seconds([line.start_beats for line in lines]).tolist()
        return [
            Bar(start_s, end_s - start_s, line.numerator, line.denominator)
            for start_s, end_s, line in zip(times_s, times_s[1:], lines, strict=False)
        ]

    def grid_s(self, gap_s: float, until_s: float) -> Floats:
        """Return times about `gap_s` apart, from 0 to past `until_s`, that divide beats evenly.

        Music that is moved by whole beats then meets the grid as before, and keeps its curve.
        """
        lines_s = self.seconds(np.arange(int(self.beats(until_s + 1)) + 2))
        beats_a_gap = gap_s / np.diff(lines_s)
        # Where a beat is much shorter than a gap, only some beats get a time.
        is_used = np.arange(len(beats_a_gap)) % np.maximum(np.rint(beats_a_gap), 1) == 0
        counts = np.maximum(np.rint(1 / beats_a_gap + 1e-6), 1).astype(int) * is_used
        beat, within = index_ranges(0, counts)
        return lines_s[beat] + within * (np.diff(lines_s)[beat] / counts[beat])


def bar_lines_s(bars: Sequence[Bar]) -> tuple[float, ...]:
    """Return the start of each bar, and the end of the last."""
    return (*(bar.start_s for bar in bars), bars[-1].start_s + bars[-1].length_s)
