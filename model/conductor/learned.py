"""A conductor that was taught on a composer's cues, and is believed only for music like theirs."""

from typing import Any

import numpy as np

from ..engine import Conductor
from ..music.curve import Curve, Floats

_FADE_LEVELS = 0.8


class LearnedConductor:
    """`shown` is the range of levels that the shipped conductor gave to the composer's cues.

    Quiet cues say nothing of how loud a hit should be, so outside it the shipped one conducts.
    """

    def __init__(self, learned: Conductor, shipped: Conductor, shown: tuple[float, float]) -> None:
        self._learned, self._shipped, self._shown = learned, shipped, shown

    def conduct(self, *given: Any, **named: Any) -> Floats:
        return self._blend(*(x.conduct(*given, **named) for x in (self._learned, self._shipped)))

    def follow(self, *given: Any, **named: Any) -> Curve:
        learned, shipped = (x.follow(*given, **named) for x in (self._learned, self._shipped))
        return Curve(shipped.times_s, self._blend(learned.values, shipped.values))

    def _blend(self, learned: Floats, shipped: Floats) -> Floats:
        outside = np.abs(shipped - shipped.clip(*self._shown))
        return learned + np.minimum(outside / _FADE_LEVELS, 1) * (shipped - learned)
