"""Reads a level from a track's velocities, and judges whether they are deliberate."""

from typing import NamedTuple

import numpy as np

from ...music.articulation import SHORT_S, is_slurred_to
from ...music.curve import Floats, ramp
from ...music.steps import Steps
from ..levels import VELOCITY_PER_LEVEL

_DEFAULTS = 64, 70, 72, 75, 80, 85, 90, 95, 96, 100, 127  # editors' usual ones
_NEIGHBOURS = np.arange(-8, 9)[:, None]
_NEARNESS = 9.0 - np.abs(_NEIGHBOURS[:, 0])
_NEAR_S = 20.0  # velocities further apart in time say nothing of each other
# Two velocities this close differ by uneven playing, and this far apart on purpose.
_UNEVEN, _DELIBERATE = 26, 42


class VelocityLevels(NamedTuple):
    """The level that a track's velocities suggest, and how far to trust it."""

    level: Floats
    varies: Floats  # the share in which the velocities nearby differ
    deliberate: Floats  # the share in which they vary, or are no default
    settled_s: Floats  # when the phrase began, or else its last clear accent or subito


def velocity_is_deliberate(velocity: Floats) -> Floats:
    """Return 0 for an editor's default velocity (64 to 100, or 127), rising to 1 outside it."""
    lowest, *_, highest, full = _DEFAULTS
    outside = np.maximum(lowest - velocity, velocity - highest)
    return np.minimum(ramp(outside, 0, 3), ramp(full - velocity, 0, 2))


def seems_played(velocities: list[float]) -> bool:
    """Return whether a live track's first few velocities seem played, not an editor's default."""
    distinct = set(velocities)
    return 2 * len(distinct) > len(velocities) and not distinct <= {*_DEFAULTS}


def velocity_levels(notes: Floats, steps: Steps) -> VelocityLevels:
    """Return the level that the velocities give at each step, and how far to trust it.

    A step's level is the mean of its neighbours that are about as loud. So unevenness is smoothed
    away, while an accent or a sudden change stays on its note.
    """
    starts_s, index = steps.start_s, np.arange(len(steps.start_s))
    # Under a slur a velocity may only pick the transition, and the wheel cannot follow a fast run's
    # accents. So there a note counts as the median of five, and a change must last three notes.
    is_slurred = is_slurred_to(notes)[steps.first_note]
    first, stop = starts_s.searchsorted((steps.phrase_start_s, steps.phrase_end_s))
    five = np.maximum(np.minimum(index + 2, stop - 1) - np.arange(5)[:, None], first)
    is_quick = steps.end_s + steps.gap_s - starts_s < SHORT_S
    medians = np.sort(steps.velocity[five], axis=0)[2]
    velocity = np.where(is_slurred | is_quick, medians, steps.velocity)

    near = index + _NEIGHBOURS
    near_s, near_velocity = starts_s.take(near, mode="clip"), velocity.take(near, mode="clip")
    weights = np.maximum(_NEAR_S / 2 - np.abs(near_s - starts_s), 0)
    weights *= (_DELIBERATE - np.abs(near_velocity - velocity)).clip(0, _DELIBERATE - _UNEVEN)
    level = _NEARNESS @ (weights * near_velocity) / (_NEARNESS @ weights)

    since, until = starts_s.searchsorted((starts_s - _NEAR_S, starts_s + _NEAR_S))
    sums = np.zeros((2, len(velocity) + 1))
    np.cumsum((steps.velocity, steps.velocity**2), axis=1, out=sums[:, 1:])
    (total, squares), count = sums[:, until] - sums[:, since], until - since
    varies = ramp(
        np.sqrt(np.maximum(squares - total**2 / count, 0) / np.maximum(count - 1, 1)), 2, 7
    )
    deliberate = np.maximum(varies, velocity_is_deliberate(level.round(3)))

    is_sudden = (np.abs(level - level[np.maximum(index - 1, 0)]) >= _DELIBERATE) & ~is_slurred
    settled_s = np.maximum.accumulate(np.where(is_sudden, starts_s, steps.phrase_start_s))
    return VelocityLevels(level / VELOCITY_PER_LEVEL, varies, deliberate, settled_s)
