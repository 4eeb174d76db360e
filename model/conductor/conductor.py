"""Runs the conductor over a whole piece, or follows one that is still arriving."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..curves.levels import MIDDLE_LEVEL
from ..engine import CONDUCTOR_FRAME_S as FRAME_S
from ..engine import Voice
from ..music.curve import Curve, Floats
from ..player.backend import NUMPY, Backend
from ..player.cache import Cache
from ..player.stepper import Stepper
from ..player.weights import Weights
from .features import AHEAD_S, PAST_S, inputs
from .signals import signals

_PAST_FRAMES = round(PAST_S / FRAME_S)
_PLANNED_FRAMES = 3
_MAX_CATCH_UP = 8  # frames; after a longer stall the cache starts again


class NetworkConductor:
    """A conductor that predicts the ensemble's level, 1 (ppp) to 8 (fff), with a network."""

    def __init__(self, weights: Weights, backend: Backend = NUMPY) -> None:
        self._stepper = Stepper(weights, backend)
        self._origin_s = math.nan
        self._cache = Cache(self._stepper, 1, _MAX_CATCH_UP + 1 + _PLANNED_FRAMES)
        self._oldest = self._settled = 0  # the first frame in the cache, and the first not final

    def conduct(self, voices: Sequence[Voice], times_s: Floats, bar_lines_s: ArrayLike) -> Floats:
        """Return a whole piece's level at each of `times_s`, which are about `FRAME_S` apart."""
        if not len(times_s):
            return np.zeros(0)
        values, heard = signals(voices, times_s)
        frames = inputs(values, heard, times_s, bar_lines_s, AHEAD_S)
        levels = _levels(self._stepper.outputs(frames, np.zeros(len(frames))))
        sounds = values[:, 0] > 0
        # Levels are interpolated, so hold each into a rest, or a loud chord would fade early.
        last = np.flatnonzero(sounds[:-1] & ~sounds[1:])
        levels[last + 1] = levels[last]
        return levels

    def follow(
        self,
        voices: Sequence[Voice],
        origin_s: float,
        now_s: float,
        horizon_s: float,
        bar_lines_s: ArrayLike,
    ) -> Curve:
        """Return the live ensemble's level as a curve, from before `now_s` to 0.75 s past it.

        Notes are known for `horizon_s` past `now_s`, and a new `origin_s` empties the cache. One
        frame lies on `now_s` itself, so that a chord just struck counts at once.
        """
        current = max(int((now_s - origin_s) / FRAME_S + 1e-6), 0)
        if origin_s != self._origin_s or not 0 <= current - self._settled <= _MAX_CATCH_UP:
            self._origin_s = origin_s
            self._oldest = self._settled = max(current - _MAX_CATCH_UP, 0)
        behind = current - self._settled
        known = int(min(horizon_s, AHEAD_S + _PLANNED_FRAMES * FRAME_S) / FRAME_S + 1e-6)
        offsets_s = FRAME_S * np.arange(-_PAST_FRAMES - behind, known + 1)
        wanted = slice(_PAST_FRAMES, _PAST_FRAMES + behind + 1 + min(known, _PLANNED_FRAMES))
        times_s, horizons_s = now_s + offsets_s, horizon_s - np.maximum(offsets_s[wanted], 0)
        frames = inputs(*signals(voices, times_s), times_s, bar_lines_s, horizons_s, wanted)

        (outputs,) = self._cache.extend([(0, self._settled, self._oldest)], frames[None])
        self._settled = current
        # The level holds beyond what is known.
        ends_s = times_s[wanted.start] - FRAME_S, now_s + (_PLANNED_FRAMES + 1) * FRAME_S
        levels = _levels(outputs)
        return Curve(
            np.concatenate((ends_s[:1], times_s[wanted], ends_s[1:])),
            np.concatenate((levels[:1], levels, levels[-1:])),
        )


def _levels(outputs: np.ndarray) -> Floats:
    """Convert the network's outputs, which are offsets from the middle level, to levels 1 to 8."""
    return np.clip(MIDDLE_LEVEL + outputs[:, 0].astype(float), 1, 8)
