"""Gives a live track's gesture its depth and its pace, without knowing where notes will end."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...engine import PLAN_FRAMES
from ...music.curve import Floats, ramp
from ...music.moods import NEUTRAL, mood_named
from ...music.settings import Settings
from ...styles import Styles
from ..hear.texture import Timing
from ..phrase.long_notes import LONG_S, held_share, held_up
from ..phrase.phrasing import Phrased

_ROUNDING_FRAMES, _STILL_FRAMES = 1, 9  # by which any gesture lags, and one in a still mood more
# A long note's gesture lags by so many frames, and by so many more for each level of a dip.
_HELD_FRAMES, _SINKING_FRAMES = 6, 40
_BREATHES_S = 4.0, 5.0  # a note that is held this long swells and sinks again
_LIFT_LEVELS = 0.13  # by which a gesture lies high while its phrases have no taper


class LiveStyle(NamedTuple):
    """What a live track's settings choose of a player's styles."""

    weights: Floats  # of the basis curves
    deepened: float  # the share that is added to its gesture
    lag: float  # frames
    held_levels: float


@lru_cache(maxsize=1024)
def live_style(styles: Styles, settings: Settings) -> LiveStyle:
    """Return the style of those settings.

    A mood shows less of itself live if it lags, or if it has no attack and lives on its taper or
    its peak, which depend on where notes end. In a range it is deepened for that, since a live
    curve cannot be deepened afterwards.
    """
    mood = NEUTRAL if settings.mood in styles.learned else mood_named(settings.mood)
    peak, taper = abs(mood.peak - NEUTRAL.peak), max(mood.taper - NEUTRAL.taper, 0)
    hidden = 3 * peak * (1 - mood.attack) + taper + mood.stillness / 3
    deepened = 0 if None in (settings.minimum, settings.maximum) else hidden
    lag = _STILL_FRAMES * mood.stillness
    return LiveStyle(styles.of(settings), deepened, lag, styles.held_levels(settings))


def paced(
    timing: Timing, phrased: Phrased, manners: Floats, is_new: np.ndarray
) -> tuple[Phrased, Floats]:
    """Return the gesture to head for, and the share of the way to it that each frame goes.

    It lags, or each note would put a tooth in it, and aims ahead to make up for that. It stands in
    a gap. A long note is held up, and lags more, since that lift would swell it again.
    `manners` are the last three fields of `LiveStyle`, at each frame.
    """
    deepened, lag, held_levels = manners
    is_slowed = (1 - phrased.imitates) * ~is_new
    ahead = np.minimum(np.arange(PLAN_FRAMES) + _ROUNDING_FRAMES, PLAN_FRAMES - 1)
    later, sounds = (
        x.reshape(-1, PLAN_FRAMES)[:, ahead].ravel() for x in (phrased.gesture, timing.sounds)
    )
    gesture = phrased.gesture + is_slowed * sounds * (later - phrased.gesture)
    held, dip = held_share(timing) * (1 - phrased.imitates), np.maximum(-gesture, 0)
    may_be_last = held * (1 - ramp(timing.age_s, *_BREATHES_S))
    lag = lag * ramp(timing.entered_s, 0, LONG_S) + _ROUNDING_FRAMES  # an entry is not late
    lag += may_be_last * (held * _HELD_FRAMES + dip * _SINKING_FRAMES)
    pace = timing.sounds / (1 + is_slowed * lag)
    gesture += (1 - phrased.imitates) * (held_up(gesture, timing, held_levels) - gesture)
    gesture += deepened * (1 - phrased.imitates - held) * (gesture - _LIFT_LEVELS)
    return phrased._replace(gesture=gesture), pace
