"""Builds the conductor's inputs: each signal now, and its means over past and future windows."""

import numpy as np
from numpy.typing import ArrayLike

from ..music.curve import Floats
from ..player.features import Frames
from .signals import SIGNALS, frame_widths

PAST_S = 8.0  # no feature looks further back
AHEAD_S = 6.0  # or further ahead

# Seconds from the frame. The odd hundredths keep an edge from falling on a frame.
_WINDOWS_S = {
    "just now": (-0.73, 0.0),
    "lately": (-2.47, 0.0),
    "before": (0.03 - PAST_S, 0.0),
    "next": (0.0, 0.53),
    "soon": (0.53, 2.03),
    "later": (2.03, AHEAD_S + 0.03),
}
_EDGES_S = np.array(list(_WINDOWS_S.values())).T
_WIDTHS_S = _EDGES_S[1] - _EDGES_S[0]
_METRE = ("metre", "bar length", "downbeat", "bar cos", "bar sin", "half bar cos")

INPUT_NAMES = (
    *(f"{signal}, {window}" for window in ("now", *_WINDOWS_S) for signal in SIGNALS),
    *("share playing", "parts heard", "knows soon", "knows later"),
    *_METRE,
)


def inputs(
    signals: Floats,
    heard: np.ndarray,
    times_s: Floats,
    bar_lines_s: ArrayLike,
    horizon_s: Floats | float,
    wanted: slice = slice(None),
) -> Frames:
    """Return the conductor's inputs, [wanted frames, INPUT_NAMES], from the result of `signals`.

    Nothing later than `horizon_s` past a frame affects it.
    """
    now_s = times_s[wanted]
    known_s = (np.minimum(horizon_s, AHEAD_S) + np.full(len(now_s), 1e-4))[:, None]
    reach_s = np.minimum(_EDGES_S[:, None] + 1e-4, np.where(known_s < AHEAD_S, known_s, np.inf))
    first, stop = times_s.searchsorted(now_s[:, None] + reach_s)
    totals = _running_totals(signals * frame_widths(times_s)[:, None])
    means = totals[stop] - totals[first]  # [frames, windows, signals]
    sounded_s = means[..., :1].copy()
    means /= sounded_s + 0.05  # so that a rest lowers only the first signal
    means[..., 0] = 2 * sounded_s[..., 0] / _WIDTHS_S - 1
    means[:, 3:, 0] *= known_s > _EDGES_S[0, 3:] + 0.1

    played = _running_totals(heard)
    recent_parts = (played[stop[:, 2]] > played[first[:, 2]]).sum(axis=1)
    others = (
        3 * heard[wanted].sum(axis=1) / np.maximum(recent_parts, 1) - 2,
        1.5 * np.log1p(recent_parts) - 2.5,
        np.minimum(known_s[:, 0], 2) / 2,
        known_s[:, 0] / AHEAD_S,
        *_metre(now_s, np.asarray(bar_lines_s, dtype=float)),
    )
    columns = signals[wanted], means.reshape(len(now_s), -1), np.array(others).T
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _running_totals(rows: np.ndarray) -> Floats:
    """Return the cumulative sums of the rows, with a row of zeros first."""
    totals = np.zeros((len(rows) + 1, rows.shape[1]))
    np.cumsum(rows, axis=0, out=totals[1:])
    return totals


def _metre(now_s: Floats, lines_s: Floats) -> Floats:
    """Return [_METRE, frames]: features of each time's place in its bar, or 0 if unknown."""
    if len(lines_s) < 2:
        return np.zeros((len(_METRE), len(now_s)))
    bar = lines_s.searchsorted(now_s + 1e-4) - 1
    is_known = (bar >= 0) & (bar < len(lines_s) - 1)
    bar = np.minimum(np.maximum(bar, 0), len(lines_s) - 2)
    length_s = np.maximum(lines_s[bar + 1] - lines_s[bar], 0.1)
    into_s = np.maximum(now_s - lines_s[bar], 0)
    phase = 2 * np.pi * into_s / length_s
    columns = np.log(length_s / 2), np.exp(-into_s / 0.3), np.cos(phase), np.sin(phase)
    return np.array((np.ones(len(now_s)), *columns, np.cos(2 * phase))) * is_known
