"""From shapes and levels to controller values: one pure function, for files and live play alike.

The level comes from the user where they gave one, and from the conductor where they did not. The
player's shape rides on it. Every array holds a value for each frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine import Shape
from ..music.curve import Floats, ramp
from ..music.lanes import EXPRESSION_LANE, VIBRATO_LANE
from ..music.settings import Settings
from .asked import Asked
from .balance import ACCOMPANIMENT_LEVELS, ROLES, TUNE_LEVELS, Company
from .chosen import Chosen
from .levels import LOWEST_VALUE, MIDDLE_LEVEL, STEPS_A_LEVEL, VELOCITY_A_LEVEL, value_of
from .texture import Texture, leaves_the_pencil

_WANDER_LEVELS, _WANDER_DEPTH = 0.75, 0.5  # at a variation of 1
_OSTINATO_CALM, _PAD_CALM = 0.75, 0.65
_SHARED_SWING = 0.6  # how far a played part moves with the other played parts
_WIDEST_LEVELS = 3.8  # from the middle
_HEADROOM_STEPS = 9
_UNEVEN_LEVELS = 1.1


class Phrasing(NamedTuple):
    shape: Shape
    drift: Floats  # the shape's slow mean
    doubled: Floats | float  # the levels that take it to the shape of the tracks that it doubles
    wander: Floats  # [3, frames], times the variation


class Role(NamedTuple):
    """What the user said of it."""

    levels: Floats  # NaN is auto
    is_pad: Floats


def role_of(table: Sequence[Settings], in_force: np.ndarray | None = None) -> Role:
    rows = np.array([(ROLES.get(x.role, (np.nan,))[0], x.role == "pad") for x in table])
    return Role(*(rows if in_force is None else rows[in_force]).T)


class Realised(NamedTuple):
    level: Floats  # what the phrasing rides on
    led: Floats  # the share of that level which does not come from the player
    dynamics: Floats  # controller values, before any range
    further: dict[str, Floats]  # each further lane, from 0 to 1 of its range


def _heeded_velocity(texture: Texture, chosen: Chosen) -> Floats:
    unusual = leaves_the_pencil(VELOCITY_A_LEVEL * texture.velocity_level)
    return chosen.velocity * np.maximum(texture.velocity_varies, unusual)


def short_of_the_ends(level: Floats) -> Floats:
    """Unasked, the ensemble's level leaves room for the tune above it."""
    return MIDDLE_LEVEL + _WIDEST_LEVELS * np.tanh(1.1 * (level - MIDDLE_LEVEL) / _WIDEST_LEVELS)


def _meant(swing: Floats) -> Floats:
    """Small swings of velocity are a hand's unevenness, and would bury the phrasing."""
    return swing**3 / (swing**2 + _UNEVEN_LEVELS**2)


def auto_level(texture: Texture, chosen: Chosen, company: Company) -> Floats:
    """The level that the notes give: their velocities' where those speak, or the conductor's."""
    follows, heeded = chosen.together * company.trust, _heeded_velocity(texture, chosen)
    conducted = chosen.resting + company.conducted - MIDDLE_LEVEL
    others = company.played_level + _meant(company.played_swing)
    ensemble = conducted + chosen.velocity * company.played * (others - conducted)
    unplayed = chosen.resting + follows * (ensemble - chosen.resting)
    shared = _SHARED_SWING * follows * company.played * texture.velocity_varies
    swing = texture.velocity_swing + shared * (company.played_swing - texture.velocity_swing)
    played = texture.velocity_level + _meant(swing) + 0.5 * (chosen.resting - MIDDLE_LEVEL)
    unplayed = short_of_the_ends(unplayed)
    return np.clip(unplayed + heeded * (played - unplayed), 0.8, 7.8)


def softness_of_entry(level: Floats) -> Floats:
    """A loud entry does not creep in."""
    return 1 - ramp(level, 5, 6.3)


def realise(
    texture: Texture,
    chosen: Chosen,
    role: Role,
    company: Company,
    phrasing: Phrasing,
    auto: Floats,
    asked: Asked,
    accented: Floats | float = 0.0,
) -> Realised:
    follows, heeded = chosen.together * company.trust, _heeded_velocity(texture, chosen)
    by_ear = follows * (ACCOMPANIMENT_LEVELS + (TUNE_LEVELS - ACCOMPANIMENT_LEVELS) * company.lead)
    balance = np.where(np.isnan(role.levels), by_ear, role.levels)
    # Played velocities hold a balance of their own, and a marking for all is meant to be reached.
    balance *= (1 - asked.own) * (1 - 0.4 * np.maximum(heeded, asked.hold))
    level = (1 - asked.hold) * auto + asked.pinned + balance
    led = np.maximum(np.maximum(follows, heeded), asked.hold)

    length_s = texture.entered_s + texture.left_s
    entering = np.exp(-texture.entered_s / 0.5)
    softness = softness_of_entry(level) * ramp(length_s, 0.3, 0.9) * (1 - accented)
    inside = ramp(texture.entered_s, 0.3, 1.2) * ramp(texture.left_s, 0.5, 1.8)
    pad = np.maximum(np.maximum(texture.chordal, role.is_pad), follows * (1 - company.lead))
    calm = 1 - np.maximum(_OSTINATO_CALM * texture.steady, _PAD_CALM * pad * inside)
    gesture = phrasing.shape.gesture * np.exp(_WANDER_DEPTH * phrasing.wander[2])
    levels = phrasing.shape.line - led * phrasing.drift + follows * phrasing.doubled
    levels = calm * (levels * np.exp(_WANDER_DEPTH * phrasing.wander[1]) + gesture)
    # A pad moves little from chord to chord, so it lives by the slow wander.
    levels += (
        _WANDER_LEVELS
        * phrasing.wander[0]
        * (1 + 0.5 * pad)
        * (1 - _OSTINATO_CALM * texture.steady)
    )
    levels -= (
        np.minimum(levels, 0) * (1 - softness) * np.maximum(entering, 1 - ramp(length_s, 0.3, 0.9))
    )

    tapering = np.exp(-texture.left_s / 0.6) * ramp(length_s, 0.5, 1.5)
    expression = 0.88 + 0.15 * np.tanh(calm * gesture) - 0.6 * entering * softness - 0.75 * tapering
    # A sung line keeps some vibrato from note to note, or the lane would be a row of spikes.
    kept = (0.4 + 0.3 * pad) * texture.sung * ramp(texture.entered_s, 0.15, 0.8)
    bloom = kept + (0.6 - 0.35 * pad) * ramp(texture.age_s, 0.3, 1.4)
    intensity = 0.4 + 0.6 * ramp(level + levels, 1.5, 7)
    return Realised(
        level,
        led,
        _riding(value_of(level), STEPS_A_LEVEL * chosen.depth * levels, chosen.depth),
        {
            EXPRESSION_LANE: np.clip(expression, 0, 1),
            VIBRATO_LANE: bloom * intensity * (1 - 0.6 * tapering),
        },
    )


def _riding(base: Floats, steps: Floats, depth: Floats) -> Floats:
    """Near the controller's ends the phrasing is squeezed, so that it never lies flat there."""
    headroom = _HEADROOM_STEPS * np.minimum(depth, 1)
    base = np.clip(base, 0, 127 - headroom)
    room = np.where(steps > 0, 127 - base, base - np.minimum(LOWEST_VALUE, base / 2)) + 1e-9
    return base + steps / np.hypot(1, steps / room)
