"""Slows all that sets a track's level, so that it cannot step.

It starts afresh only with a phrase, or on a clear played accent or subito. A whole piece is
smoothed both ways in time, and a live track by its past alone.
"""

import numpy as np

from ...engine import FRAME_S
from ...music.curve import Floats

# How long a change takes to arrive: where velocities set the level, and where the ensemble does.
_PLAYED_S, _GUESSED_S = 1.0, 2.4


def slowed(
    times_s: Floats, rows: Floats, settled_s: Floats, played: Floats, sounds: np.ndarray
) -> Floats:
    """Return each row smoothed over the frames that share a `settled_s`, by a triangular window.

    `played` is the share of the level that velocities set. A frame in a rest hardly counts.
    """
    opening, closing = (settled_s.searchsorted(settled_s, side) for side in ("left", "right"))
    results, rows = [], np.vstack((rows, np.ones(len(times_s)))) * (sounds + 1e-3)
    for reach_s in (_GUESSED_S, _PLAYED_S):
        first, stop = times_s.searchsorted(
            (times_s - reach_s / 2 - 1e-4, times_s + reach_s / 2 + 1e-4)
        )
        first, stop, values = np.maximum(first, opening), np.minimum(stop, closing), rows
        sums = np.zeros((len(rows), len(times_s) + 1))
        for _ in range(2):
            values.cumsum(axis=1, out=sums[:, 1:])
            values = (sums[:, stop] - sums[:, first]) / (stop - first)
        results.append(values[:-1] / values[-1])
    return results[0] + played * (results[1] - results[0])


def live_pace(is_new: np.ndarray) -> Floats:
    """Return the share of the way to its goal that a live level goes in each frame.

    It is as quick for any source, since a live conductor is late already.
    """
    return np.maximum(3 * FRAME_S / _PLAYED_S, is_new)


def followed(goals: Floats, paces: Floats, first: Floats) -> Floats:
    """Return values that go from `first` towards `goals`, [..., frames], by `paces` of the way.

    The first frame lies in the past, so it moves only at a pace of 1.
    """
    values = goals.copy()
    values[..., 0] = np.where(paces[..., 0] == 1, goals[..., 0], first)
    for frame in range(1, goals.shape[-1]):
        before = values[..., frame - 1]
        values[..., frame] = before + paces[..., frame] * (goals[..., frame] - before)
    return values
