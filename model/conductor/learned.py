"""Limits a conductor that was trained on a composer's cues to music like those cues."""

from typing import Any

import numpy as np

from ..engine import Conductor
from ..music.curve import Curve, Floats

_FADE_LEVELS = 0.8


class LearnedConductor:
    """A conductor that uses the learned network in its range, and the shipped one outside it.

    `shown` is the range of levels that the shipped conductor gave to the composer's cues. Quiet
    cues say nothing of how loud a climax should be.
    """

    def __init__(self, learned: Conductor, shipped: Conductor, shown: tuple[float, float]) -> None:
        self._learned, self._shipped, self._shown = learned, shipped, shown

    def conduct(self, *args: Any, **kwargs: Any) -> Floats:
        """Run both conductors on a whole piece, and return their blended levels."""
        return self._blend(*(x.conduct(*args, **kwargs) for x in (self._learned, self._shipped)))

    def follow(self, *args: Any, **kwargs: Any) -> Curve:
        """Run both conductors on live music, and return their blended curve."""
        learned, shipped = (x.follow(*args, **kwargs) for x in (self._learned, self._shipped))
        return Curve(shipped.times_s, self._blend(learned.values, shipped.values))

    def _blend(self, learned: Floats, shipped: Floats) -> Floats:
        """Return the learned levels, fading to the shipped ones where those leave the range."""
        outside = np.abs(shipped - shipped.clip(*self._shown))
        return learned + np.minimum(outside / _FADE_LEVELS, 1) * (shipped - learned)
