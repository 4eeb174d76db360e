"""Converts between dynamic levels, from 1 for ppp to 8 for fff, and controller values."""

from typing import TypeVar

from ..music.curve import Floats
from ..music.instruments import INSTRUMENTS
from ..music.moods import NEUTRAL, mood_named
from ..music.settings import Settings

Number = TypeVar("Number", float, Floats)

MIDDLE_LEVEL = 4.5
STEPS_PER_LEVEL = 14  # ppp is 23 and fff 121, which leaves room for phrasing at both ends
VELOCITY_PER_LEVEL = 16  # as notation programs write them: pp 33, mf 80, ff 112
LOWEST_VALUE = 8  # some libraries fall silent at 0
MEAN_PLACE = 0.56  # where in its range a curve's mean sits

# Steps from the overall median in the paper's Figure 3. The roles' are drawn in a little, since
# there they are confounded with mood: nearly every riff is tense.
_FAMILY_STEPS = {"string": 0, "brass": 9, "woodwind": -5}
_ROLE_STEPS = {
    "accompaniment": 8,
    "bass": -8,
    "main_melody": 4,
    "pad": -6,
    "riff": 14,
    "sub_melody": -1,
}
_FAMILY_SHARE = 0.15  # in an ensemble, the whole of those steps would put horn chords over the tune
_NARROWEST_SPAN = 24


def value_of(level: Number) -> Number:
    """Convert a dynamic level to a controller value, which is not rounded or clipped."""
    return NEUTRAL.level + STEPS_PER_LEVEL * (level - MIDDLE_LEVEL)


def level_of(value: Number) -> Number:
    """Convert a controller value to a dynamic level."""
    return MIDDLE_LEVEL + (value - NEUTRAL.level) / STEPS_PER_LEVEL


def _family_steps(settings: Settings) -> int:
    """Return the usual offset of the instrument's family, in controller steps; 0 if unknown."""
    known = INSTRUMENTS.get(settings.instrument)
    return _FAMILY_STEPS[known.family] if known else 0


def resting_level(settings: Settings) -> float:
    """Return a part's default level, which comes from its mood and its instrument's family."""
    return level_of(mood_named(settings.mood).level + _FAMILY_SHARE * _family_steps(settings))


def value_range(settings: Settings) -> tuple[int, int]:
    """Return the min and max, with any on auto filled in by what is usual in the paper's data."""
    mood = mood_named(settings.mood)
    mean = mood.level + _ROLE_STEPS.get(settings.role, 0) + _family_steps(settings)
    span = min(mood.span, (127 - mean) / (1 - MEAN_PLACE), (mean - LOWEST_VALUE) / MEAN_PLACE)
    low, high = round(mean - MEAN_PLACE * span), round(mean + (1 - MEAN_PLACE) * span)
    if settings.maximum is not None:
        high = settings.maximum
        low = min(low, max(high // 3, round(high - span)))
    if settings.minimum is not None:
        low = settings.minimum
        if settings.maximum is None:
            high = max(high, min(127, low + _NARROWEST_SPAN))
    return low, high
