"""Estimates where live tracks' values usually lie, so that a min and max can be used at once."""

import math
from collections.abc import Sequence

from ..engine import PLAN_FRAMES, REPLAN_S, LiveRequest
from ..music.curve import Floats
from .levels import value_of
from .ranges import FIRST_SPREAD
from .realise import Realised

_FORGETS_S = 300.0
# A track's own level is a good first guess at its mean. The conductor's says that more will come.
_FIRST_GUESS_S, _CONDUCTED_GUESS_S = 8.0, 60.0
_CONDUCTED_SPREAD = 22.0


class RangeStatistics:
    """The running mean and spread of live dynamics, pooled over tracks with one min and max."""

    def __init__(self) -> None:
        self._sums: dict[object, tuple[float, float, float, float]] = {}  # when, and three moments

    def update(
        self,
        requests: Sequence[LiveRequest],
        realised: Realised,
        resting: Floats,
        conducted: Floats,
        elapsed_s: Floats,
    ) -> list[tuple[float, float] | None]:
        """Add the present values, and return each track's mean and spread, or None on Auto."""
        found: list[tuple[float, float] | None] = []
        for index, request in enumerate(requests):
            settings, at = request.settings, index * PLAN_FRAMES + 1
            if settings.minimum is None and settings.maximum is None:
                found.append(None)
                continue
            key = settings.minimum, settings.maximum, None if settings.together else request.stream
            since_s, *sums = self._sums.get(key, (request.now_s, 0.0, 0.0, 0.0))
            kept = math.exp(-abs(request.now_s - since_s) / _FORGETS_S)
            value, weight = float(realised.dynamics[at]), min(float(elapsed_s[index]), REPLAN_S)
            count, total, squares = (kept * x + weight * value**n for n, x in enumerate(sums))
            self._sums[key] = request.now_s, count, total, squares
            led, own = float(conducted[at]), value_of(float(realised.level[at]))
            guess = own + led * (value_of(float(resting[at])) - own)
            guess_s = _FIRST_GUESS_S + led * (_CONDUCTED_GUESS_S - _FIRST_GUESS_S)
            guess_spread = FIRST_SPREAD + led * (_CONDUCTED_SPREAD - FIRST_SPREAD)
            mean = (total + guess_s * guess) / (count + guess_s)
            guess_squares = guess_s * (guess**2 + guess_spread**2)
            variance = (squares + guess_squares) / (count + guess_s) - mean**2
            found.append((mean, math.sqrt(max(variance, 4))))
        return found
