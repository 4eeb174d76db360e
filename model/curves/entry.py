"""Gives the values on which a live phrase enters before any plan exists, so no note waits."""

import numpy as np

from ..music.lanes import DYNAMICS_LANE, EXPRESSION_LANE, VIBRATO_LANE
from ..music.moods import mood_named
from ..music.settings import Settings
from .levels import VELOCITY_PER_LEVEL, resting_level, value_of
from .ranges import FIRST_SPREAD, within_live_range
from .realise import softness_at
from .setting_arrays import setting_arrays
from .velocities import seems_played, velocity_is_deliberate

# A note waits for this code, so it uses precomputed tables.
_DELIBERATE = [
    max(x, seems_played([n]))
    for n, x in enumerate(velocity_is_deliberate(np.arange(128.0)).tolist())
]
_SOFTNESS = softness_at(np.arange(0, 9.01, 1 / 16)).tolist()
_SOFT_ENTRY_LEVELS, _MARKED_ENTRY_LEVELS = 2.2, 1.2


def first_level(settings: Settings, velocity: int, lift: float) -> float:
    """Guess a track's level from one velocity and `lift`, the ensemble's level above the middle."""
    share = settings.velocity * _DELIBERATE[velocity]
    unplayed = resting_level(settings) + settings.together * lift
    return (1 - share) * unplayed + share * velocity / VELOCITY_PER_LEVEL


def entry_values(
    settings: Settings,
    velocity: int,
    level: float | None,
    is_asked: bool,
    lift: float,
    usual: tuple[float, float] | None,
) -> dict[str, float]:
    """Return each lane's controller value for the first note of a live phrase.

    `level` is the track's, if known, and `is_asked` says that the user set it. `lift` and `usual`
    come from the last plan.
    """
    level = first_level(settings, velocity, lift) if level is None else level
    softness = _SOFTNESS[min(max(round(16 * level), 0), len(_SOFTNESS) - 1)]
    softness *= 1 - mood_named(settings.mood).attack
    below = (_MARKED_ENTRY_LEVELS if is_asked else _SOFT_ENTRY_LEVELS) * settings.depth * softness
    dynamics = min(max(value_of(level - below), value_of(level) / 2, 0), 127)
    if settings.minimum is not None or settings.maximum is not None:
        given = np.array([dynamics, *(usual or (value_of(level), FIRST_SPREAD))])[:, None]
        dynamics = float(
            within_live_range(given[0], setting_arrays([settings]), given[1], given[2])[0]
        )
    units = {EXPRESSION_LANE: 0.88 - 0.4 * softness, VIBRATO_LANE: 0.0}
    further = {name: lane.value_of(units[name]) for name, lane in settings.further_lanes.items()}
    return {DYNAMICS_LANE: dynamics, **further}
