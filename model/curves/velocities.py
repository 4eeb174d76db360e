"""Reads a level from a track's velocities, and judges whether they are deliberate."""

from typing import NamedTuple

import numpy as np

from ..music.curve import Floats, ramp
from ..music.steps import Steps
from .levels import VELOCITY_PER_LEVEL

_DEFAULTS = 64, 100  # an editor's default lies between these, or is 127
_COMMON_DEFAULTS = 64, 70, 72, 75, 80, 85, 90, 95, 96, 100, 127
_NEIGHBOURS = np.arange(-8, 9)[:, None]
_NEARNESS = 1 - np.abs(_NEIGHBOURS) / 9
_NEAR_S, _SHORT_S, _VARYING_S = 12.0, 0.2, 20.0
# Two velocities this close differ by uneven playing, and this far apart on purpose.
_UNEVEN, _DELIBERATE = 30, 46


class VelocityLevels(NamedTuple):
    """The level that a track's velocities suggest, and how far to trust it."""

    level: Floats
    varies: Floats  # the share in which the velocities nearby differ
    deliberate: Floats  # the share in which they vary, or are no default


def velocity_is_deliberate(velocity: Floats) -> Floats:
    """Return 0 for an editor's default velocity (64 to 100, or 127), rising to 1 outside it."""
    outside = np.maximum(_DEFAULTS[0] - velocity, velocity - _DEFAULTS[1])
    return np.minimum(ramp(outside, 0.2, 3), ramp(-velocity, -126.8, -125))


def seems_played(velocities: list[float]) -> bool:
    """Return whether a live track's first few velocities seem played, not an editor's default."""
    return len(set(velocities)) == len(velocities) and velocities[0] not in _COMMON_DEFAULTS


def velocity_levels(steps: Steps) -> VelocityLevels:
    """Return the level that the velocities give at each step, and how far to trust it.

    A step's level is the mean of its neighbours that are about as loud. So unevenness is smoothed
    away, while an accent or a sudden change stays on its note.
    """
    starts_s, velocity = steps.start_s, steps.velocity
    near = (np.arange(len(velocity)) + _NEIGHBOURS).clip(0, len(velocity) - 1)
    weights = _NEARNESS * np.maximum(1 - np.abs(starts_s[near] - starts_s) / _NEAR_S, 0)
    # The mod wheel cannot follow the accents of a fast run, so there each note counts as a median.
    medians = np.sort(np.where(weights[6:11], velocity[near[6:11]], velocity), axis=0)[2]
    own = np.where(steps.end_s + steps.gap_s - starts_s < _SHORT_S, medians, velocity)
    weights *= ramp(-np.abs(own[near] - own), -_DELIBERATE, -_UNEVEN)
    level = (weights * own[near]).sum(axis=0) / weights.sum(axis=0)
    first, stop = starts_s.searchsorted((starts_s - _VARYING_S, starts_s + _VARYING_S))
    sums = np.zeros((2, len(velocity) + 1))
    np.cumsum((velocity, velocity**2), axis=1, out=sums[:, 1:])
    (total, squares), count = sums[:, stop] - sums[:, first], stop - first
    spread = np.sqrt(np.maximum(squares - total**2 / count, 0) / np.maximum(count - 1, 1))
    varies = ramp(spread, 2.5, 7)
    return VelocityLevels(
        level / VELOCITY_PER_LEVEL, varies, np.maximum(varies, velocity_is_deliberate(level))
    )
