"""Converts between dynamic levels, from 1 for ppp to 8 for fff, and controller values."""

from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..music.curve import Floats
from ..music.instruments import INSTRUMENTS
from ..music.markings import LEVELS
from ..music.moods import NEUTRAL, mood_named
from ..music.settings import Settings

Number = TypeVar("Number", float, Floats)

MIDDLE_LEVEL = 4.5
STEPS_PER_LEVEL = 14  # on Auto: ppp is 23 and fff 121, which leaves room for phrasing at both ends
VELOCITY_PER_LEVEL = 16  # as notation programs write them: pp 33, mf 80, ff 112
MEAN_PLACE = 0.56  # where in its range a curve's mean sits, in the paper's data
_AUDIBLE = 8  # on a controller that is a volume, a lower value is silence
_MARGIN = 0.07  # the share of a range that lies beyond ppp, and beyond fff
_LEAST_ROOM = 1.3  # levels
_RANGE_GAIN = 2.0  # a range is there to be used, so phrasing takes more of it than of Auto

# Steps from the overall median in the paper's Figure 3. The roles' are drawn in a little, since
# there they are confounded with mood: nearly every riff is tense.
_LABEL_STEPS = {"string": 0, "brass": 9, "woodwind": -5} | {
    "accompaniment": 8,
    "bass": -8,
    "main_melody": 4,
    "pad": -6,
    "riff": 14,
    "sub_melody": -1,
}
_FAMILY_SHARE = 0.15  # in an ensemble, the whole of those steps would put horn chords over the tune


def value_of(level: Number) -> Number:
    """Convert a dynamic level to a controller value on Auto, which is not rounded or clipped."""
    return NEUTRAL.level + STEPS_PER_LEVEL * (level - MIDDLE_LEVEL)


def level_of(value: Number) -> Number:
    """Convert a controller value on Auto to a dynamic level."""
    return MIDDLE_LEVEL + (value - NEUTRAL.level) / STEPS_PER_LEVEL


class Scale(NamedTuple):
    """The one fixed map from levels and phrasing to the values between a min and a max.

    Each field is a number, or an array with a number for each frame.
    """

    low: Any
    high: Any
    floor: Any  # under which phrasing takes no value, unless its level lies near it
    softest: Any  # the value of ppp
    steps: Any  # of one level
    gain: Any  # on the phrasing

    def value_of(self, level: Number) -> Number:
        """Return a level's value, which is not rounded or clipped."""
        return self.softest + self.steps * (level - 1)

    def level_of(self, value: Number) -> Number:
        return 1 + (value - self.softest) / (self.steps + 1e-9)

    def base(self, level: Number, headroom: Number | float = 1.0) -> Number:
        """Return the value on which phrasing rides, with that share of some room kept above it."""
        value = np.minimum(np.maximum(self.value_of(level), self.low), self.high)
        crowded = np.maximum(value - self.high + 2 * _MARGIN * (self.high - self.low), 0)
        return value - headroom * crowded / 4

    def phrased(self, base: Number, levels: Number) -> Number:
        """Return `base` plus so many levels, which yield near either end so as never to clip."""
        room, room_levels = self._room(base, levels)
        return base + room * np.tanh(levels / room_levels)

    def phrasing(self, base: Number, value: Number) -> Number:
        """Return the levels that `phrased` must add to `base` to come as near `value` as it can."""
        room, room_levels = self._room(base, value - base)
        share = np.minimum(np.maximum((value - base) / room, _MARGIN**2 - 1), 1 - _MARGIN**2)
        return room_levels * np.arctanh(share)

    def _room(self, base: Number, direction: Number) -> tuple[Number, Number]:
        """Return how far phrasing may go that way, in steps and in the levels that fill them.

        In little room it is made smaller, and not cut flat.
        """
        above = self.high - base
        below = base - np.maximum(np.minimum(self.floor, base / 2), self.low)
        # With more room on one side, phrasing would move the average. Only Auto's dips have it.
        room = 1e-9 + np.where((direction < 0) & (self.gain == 1), below, np.minimum(above, below))
        return room, np.maximum(room / (self.steps + 1e-9), _LEAST_ROOM * self.gain)


@lru_cache(maxsize=1024)
def scale_of(minimum: int | None, maximum: int | None) -> Scale:
    """Lay the levels over a range. An end that is on Auto keeps the margin that it has there."""
    low, high = minimum or 0, 127 if maximum is None else maximum
    first = value_of(LEVELS["ppp"]) / 127 if minimum is None else _MARGIN
    last = value_of(LEVELS["fff"]) / 127 if maximum is None else 1 - _MARGIN
    gain = 1 if minimum is None or maximum is None else _RANGE_GAIN
    floor, span = _AUDIBLE if minimum is None else low, high - low
    return Scale(low, high, floor, low + span * first, span * (last - first) / 7, gain)


def _family_steps(settings: Settings) -> int:
    """Return the usual offset of the instrument's family, in controller steps; 0 if unknown."""
    known = INSTRUMENTS.get(settings.instrument)
    return _LABEL_STEPS[known.family] if known else 0


def resting_level(settings: Settings) -> float:
    """Return a part's default level, which comes from its mood and its instrument's family."""
    return level_of(mood_named(settings.mood).level + _FAMILY_SHARE * _family_steps(settings))


def value_range(settings: Settings) -> tuple[int, int]:
    """Return the min and max, with any on auto filled in by what is usual in the paper's data."""
    mood = mood_named(settings.mood)
    mean = mood.level + _LABEL_STEPS.get(settings.role, 0) + _family_steps(settings)
    span = min(mood.span, (127 - mean) / (1 - MEAN_PLACE), (mean - _AUDIBLE) / MEAN_PLACE)
    low, high = round(mean - MEAN_PLACE * span), round(mean + (1 - MEAN_PLACE) * span)
    if settings.maximum is not None:
        high = settings.maximum
        low = min(low, max(high // 3, round(high - span)))
    if settings.minimum is not None:
        low = settings.minimum
        if settings.maximum is None:
            high = max(high, min(127, round(low + span / 3)))
    return low, high
