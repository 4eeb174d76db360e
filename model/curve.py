"""A controller curve, and the messages that play it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .notes import Note, end_of, split_at_rests

Floats = NDArray[np.float64]

MESSAGE_GAP_S = 0.0125  # 80 messages a second, which leaves room under the promised 100
MAX_STEP = 4  # between two messages under a held note
ENTRY_LEAD_S = 0.02  # how long before a phrase its entry level is written in a file


@dataclass(frozen=True, eq=False)
class Curve:
    """Points in time order. Before the first and after the last, the value holds."""

    times_s: Floats
    values: Floats

    @classmethod
    def of(cls, times_s: ArrayLike, values: ArrayLike) -> "Curve":
        return cls(np.asarray(times_s, dtype=float), np.asarray(values, dtype=float))

    @classmethod
    def joined(cls, pieces: Sequence["Curve"]) -> "Curve":
        """`pieces` follow each other in time."""
        times_s = np.concatenate([[], *(piece.times_s for piece in pieces)])
        return cls(times_s, np.concatenate([[], *(piece.values for piece in pieces)]))

    def __len__(self) -> int:
        return len(self.times_s)

    def at(self, times_s: ArrayLike) -> Floats:
        """Straight lines between the points: how a model's curve is read."""
        return np.interp(np.asarray(times_s, dtype=float), self.times_s, self.values)

    def held_at(self, times_s: ArrayLike) -> Floats:
        """Each value holds until the next: how a sampler hears messages."""
        latest = np.searchsorted(self.times_s, np.asarray(times_s, dtype=float), side="right") - 1
        return self.values[np.maximum(latest, 0)]

    def shifted(self, by_s: float) -> "Curve":
        return Curve(self.times_s + by_s, self.values)


def messages(curve: Curve, notes: Sequence[Note]) -> list[tuple[float, int]]:
    """The (time, value) messages that play `curve` under `notes`.

    Each phrase gets an entry level just before it, then a glide with no repeats. Rests are silent.
    """
    sent: list[tuple[float, int]] = []
    if not len(curve):
        return sent
    for phrase in split_at_rests(notes):
        start_s = phrase[0].start_s
        steps = int((end_of(phrase) - start_s) / MESSAGE_GAP_S + 1e-6)
        times_s = start_s + MESSAGE_GAP_S * np.arange(steps + 1)
        wanted = np.rint(curve.at(times_s).round(6)).astype(int).tolist()
        level = wanted[0]
        if not sent or sent[-1][1] != level:
            sent.append((start_s - ENTRY_LEAD_S, level))
        for time_s, value in zip(times_s.tolist(), wanted, strict=True):
            if value != level:
                level += max(-MAX_STEP, min(MAX_STEP, value - level))
                sent.append((time_s, level))
    return sent
