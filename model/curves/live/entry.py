"""Gives the values on which a live phrase enters before any plan exists, so no note waits."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean

import numpy as np

from ...music.examples import Example
from ...music.lanes import DYNAMICS_LANE, EXPRESSION_LANE, VIBRATO_LANE
from ...music.moods import mood_named
from ...music.settings import Settings
from ..hear.velocities import seems_played, velocity_is_deliberate
from ..levels import VELOCITY_PER_LEVEL, resting_level, scale_of
from ..phrase.phrasing import played_level
from ..realise.values import ENTRY_EXPRESSION, LIVE_ROOM, RESTING_EXPRESSION, loudness_at

_SOFT_ENTRY_LEVELS = 2.4  # how far under its level a phrase begins, in a mood with no attack


@cache
def _deliberate(velocity: int) -> float:
    """Return how far a first note's velocity is taken for a played one."""
    return max(float(velocity_is_deliberate(np.array(velocity))), seems_played([velocity]))


def first_level(settings: Settings, velocity: int, lift: float) -> float:
    """Guess a track's level from one velocity and `lift`, the ensemble's level above the middle."""
    resting = resting_level(settings)
    unplayed, played = resting + settings.together * lift, velocity / VELOCITY_PER_LEVEL
    share = settings.velocity * _deliberate(velocity)
    return unplayed + share * (played_level(played, resting) - unplayed)


def entry_values(
    settings: Settings, level: float, is_asked: bool, phrasing: float, examples: Sequence[Example]
) -> dict[str, float]:
    """Return each lane's value for a live phrase's first note, at a guessed or an asked level.

    `phrasing` is the share of its own phrasing that the track keeps. It enters as `examples` do.
    """
    scale, softness = scale_of(settings.minimum, settings.maximum), 1 - loudness_at(level, is_asked)
    depth = phrasing * settings.depth * scale.gain
    below = _SOFT_ENTRY_LEVELS * (1 - mood_named(settings.mood).attack) * depth
    if shown := [x.entry_levels for x in examples if x.entry_levels is not None]:
        below = fmean(shown) * depth
    below = softness * (max(min(below, LIVE_ROOM), 0) if is_asked else below)
    dynamics = scale.phrased(scale.base(level, min(settings.depth, 1)), -below)
    units = {EXPRESSION_LANE: RESTING_EXPRESSION - ENTRY_EXPRESSION * softness / 2, VIBRATO_LANE: 0}
    further = {name: lane.value_of(units[name]) for name, lane in settings.further_lanes.items()}
    return {name: float(x) for name, x in {DYNAMICS_LANE: dynamics, **further}.items()}
