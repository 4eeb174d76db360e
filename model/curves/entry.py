"""The values on which a live phrase enters while no plan exists yet: a note never waits for one."""

from functools import lru_cache

import numpy as np

from ..music.curve import Floats
from ..music.lanes import DYNAMICS_LANE, EXPRESSION_LANE, VIBRATO_LANE
from ..music.moods import mood_named
from ..music.settings import Settings
from .chosen import chosen_of
from .levels import VELOCITY_A_LEVEL, resting_level, value_of
from .ranges import within_live_range
from .realise import softness_of_entry
from .texture import leaves_the_pencil

_LEVELS = np.arange(0, 9.01, 1 / 16)
_UNUSUAL = leaves_the_pencil(np.arange(128.0)).tolist()
_SOFT_ENTRY_LEVELS = 1.2


def entry_values(
    settings: Settings, velocity: int, level: float | None, lift: float
) -> dict[str, float]:
    """For each lane. `level` is the track's own, where one is known. `lift` is as in a Plan."""
    if level is None:
        heeded = settings.velocity * _UNUSUAL[velocity]
        unplayed = resting_level(settings) + settings.together * lift
        level = (1 - heeded) * unplayed + heeded * velocity / VELOCITY_A_LEVEL
    # It is on the note's way, so tracks that differ only in name or take share one table.
    plain = Settings(
        mood=settings.mood, minimum=settings.minimum, maximum=settings.maximum, depth=settings.depth
    )
    dynamics, softness = _table(plain)[min(max(round(16 * level), 0), len(_LEVELS) - 1)].tolist()
    units = {EXPRESSION_LANE: 0.9 - 0.7 * softness, VIBRATO_LANE: 0.0}
    further = {name: lane.value_of(units[name]) for name, lane in settings.further_lanes.items()}
    return {DYNAMICS_LANE: dynamics, **further}


@lru_cache(maxsize=256)
def _table(settings: Settings) -> Floats:
    """For each of the levels, the entry's value and how soft it is."""
    softness = softness_of_entry(_LEVELS) * (1 - mood_named(settings.mood).attack)
    values = value_of(_LEVELS - _SOFT_ENTRY_LEVELS * settings.depth * softness).clip(0, 127)
    return np.stack((within_live_range(values, chosen_of([settings]), np.zeros(1)), softness), 1)
