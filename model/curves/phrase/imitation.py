"""Phrases new notes in the manner of a few examples, with no training step.

A ridge regression finds the style whose gesture follows the examples' curves. What it leaves
unexplained is copied to frames whose basis curves are alike, so the same notes get the same shape.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine import Engine, Part
from ...music.curve import Floats
from ...music.examples import Example
from ...music.settings import Settings
from ...styles import Styles
from .phrasing import Phrased, calmed

_STIFFNESS = 80.0  # of the regression, in frames
_OTHERS_SHARE = 0.7  # how far a track with no example of its own takes the others' manner
_LIKE_DISTANCE = 0.004  # between two frames' bases, as a share of the typical one, squared
_TRUST = 0.012  # the weight of like frames at which they are half believed
_COPIED_FRAMES = 4000  # how many are searched for like notes


class Shown(NamedTuple):
    """An example as the regression sees it."""

    bases: np.ndarray  # [frames, bases]
    gesture: Floats  # the user's curve, in levels around the level that Hairpin plays there
    is_own: bool  # of the track that imitates


def bases_of(engine: Engine, example: Example, horizon_s: float) -> np.ndarray:
    """Return the basis curves at an example's times, for a player who sees `horizon_s` ahead."""
    times_s, gap_s = example.times_s, float(np.median(np.diff(example.times_s)))
    before = np.arange(np.floor((example.notes[0, 0] - times_s[0]) / gap_s + 1e-3), 0)
    counts = np.maximum(np.rint(np.diff(times_s) / gap_s), 1)  # rests have frames too
    rows = np.append(0, counts.cumsum()).astype(int)
    frames_s = np.append(
        times_s[0] + gap_s * before, np.interp(np.arange(rows[-1] + 1), rows, times_s)
    )
    part = Part(example.notes, frames_s, Settings(example.instrument), horizon_s=horizon_s)
    return engine.bases([part])[0][len(before) + rows]


def fitted_style(
    shown: Sequence[Shown], counts: Sequence[float], prior: Floats, styles: Styles
) -> Floats:
    """Return the style that plays the examples best, at their depth. `counts` weights each."""
    bases = np.concatenate([x.bases - x.bases.mean(axis=0) for x in shown])
    gesture = np.concatenate([x.gesture - x.gesture.mean() for x in shown])
    weights = np.repeat(counts, [len(x.gesture) for x in shown])
    # Each example counts alike, however deep it is.
    spreads = np.repeat([x.gesture.std() + 1e-1 for x in shown], [len(x.gesture) for x in shown])
    goal, prior = gesture / spreads * styles.spread(styles.usual), prior / 2
    counted = (weights[:, None] * bases).T
    stiffness = _STIFFNESS * np.eye(len(prior))
    style = prior + np.linalg.solve(counted @ bases + stiffness, counted @ (goal - bases @ prior))
    return style * np.sqrt((weights @ gesture**2) / (weights @ (bases @ style) ** 2 + 1e-9))


class Manner:
    """What one track takes from the examples: a style, and their frames to copy from."""

    def __init__(self, shown: Sequence[Shown], prior: Floats, styles: Styles) -> None:
        """`prior` is the style that the track's settings choose."""
        shown = sorted(shown, key=lambda x: not x.is_own)
        self.has_own, self._prior = shown[0].is_own, prior
        counts = [1 if x.is_own or not self.has_own else 1 - _OTHERS_SHARE for x in shown]
        style = fitted_style(shown, counts, prior, styles)
        self._style = style if self.has_own else prior + _OTHERS_SHARE * (style - prior)
        copied = [x for x in shown if x.is_own == self.has_own]
        bases = np.concatenate([x.bases for x in copied])[:_COPIED_FRAMES]
        left_over = [x.gesture - x.bases @ self._style for x in copied]
        ones = np.ones(len(bases), np.float32)
        left = np.concatenate(left_over, dtype=np.float32)[:_COPIED_FRAMES]
        self._copied = np.column_stack((left, ones))
        # Small bases tell notes apart as well as large ones do.
        variances, axes = np.linalg.eigh(styles.covariance)
        variances = variances + variances.mean() / 20
        self._scale = (axes / np.sqrt(_LIKE_DISTANCE * 2 * len(axes) * variances)).astype(
            np.float32
        )
        keys = bases @ self._scale
        self._keys = np.column_stack((-2 * keys, ones, 1 + (keys**2).sum(axis=1))).T.copy()

    def imitating(self, phrased: Phrased, bases: np.ndarray, are_its_bases: bool) -> Phrased:
        """Return the phrasing in this manner.

        If its gesture was made from these bases, a take or a re-roll keeps half of its effect.
        """
        copied, likeness = self._like_frames(bases)
        steady = phrased.steady * (not self.has_own)
        taken = (phrased.gesture - calmed(bases @ self._prior, phrased.steady)) * are_its_bases / 2
        manner = bases @ self._style
        gesture = (1 - likeness) * (calmed(manner, steady) + taken) + likeness * (manner + copied)
        share = np.maximum(1 if self.has_own else _OTHERS_SHARE, likeness)
        return phrased._replace(gesture=gesture, imitates=share)

    def _like_frames(self, bases: np.ndarray) -> Floats:
        """Return what the style leaves over in like frames, and their likeness."""
        points = bases @ self._scale
        # With these two columns, one product gives 1 plus each squared distance.
        points = np.column_stack((points, (points**2).sum(axis=1), np.ones_like(points[:, 0])))
        found = []
        for block in np.split(points, range(128, len(points), 128)):  # a block stays cached
            odds = block @ self._keys
            odds *= odds
            odds *= odds
            found.append(np.reciprocal(odds, out=odds) @ self._copied)
        copied, total = np.concatenate(found).T.astype(float)
        return np.array((copied / total, total / (total + _TRUST)))
