"""Computes what the notes alone give a track: a level, and the gesture on top of it.

It is the first of two pure steps, for files and live play alike. `realise` then applies what the
user asked for. Every array holds a value for each frame, in levels unless it says otherwise.
"""

from typing import NamedTuple

import numpy as np

from ...music.curve import Floats
from ..hear.texture import Texture
from ..hear.velocities import VelocityLevels
from ..levels import MIDDLE_LEVEL, Number
from ..rules import Rules
from .balance import EnsembleContext, balance_of
from .setting_arrays import SettingArrays

CONTRAST = 1.3  # on the conductor's line, which deep swells would otherwise hide
_OSTINATO_CALM = 0.8  # the share of its gesture that an ostinato loses
_DEEPEST = 3.6  # levels: a tune that climbs far would otherwise enter too softly to be heard
_WIDEST_LEVELS = 4.2  # from the middle
_BALANCE_KEPT = 0.6  # under velocities, which hold a balance of their own, and under a marking
_ARC_LEVELS = 0.28  # the most that remains of the conductor's line under a marking


class Phrased(NamedTuple):
    """A track's automatic level and gesture, before anything that the user asked for."""

    level: Floats
    offset: Floats  # what remains of the balance and the conductor's line under a marking for all
    gesture: Floats
    played: Floats  # the share of the level that comes from velocities
    steady: Floats  # the share in which the track is an ostinato
    sung: Floats  # the share in which its notes are long enough for vibrato
    imitates: Floats  # the share of the gesture that comes from the user's examples


def soft_clip_level(level: Floats) -> Floats:
    """Compress the automatic level short of ppp and fff, to leave headroom for the melody."""
    return MIDDLE_LEVEL + _WIDEST_LEVELS * np.tanh((level - MIDDLE_LEVEL) / _WIDEST_LEVELS)


def played_level(velocity_level: Number, resting: Number) -> Number:
    """Return the level of played velocities, in which the mood keeps half of its say."""
    return velocity_level + (resting - MIDDLE_LEVEL) / 2


def calmed(gesture: Floats, steady: Floats) -> Floats:
    """Return the gesture, less what an ostinato loses."""
    return gesture * (1 - _OSTINATO_CALM * steady)


def phrase(
    texture: Texture,
    played: VelocityLevels,
    settings: SettingArrays,
    context: EnsembleContext,
    gesture: Floats,
    rules: Rules,
) -> Phrased:
    """Sum all that sets a track's level. The caller must then slow `level` and `offset`."""
    follows, velocity = settings.together * context.trust, rules.velocities * settings.velocity
    conducted = rules.conductor * follows * CONTRAST * (context.conducted - MIDDLE_LEVEL)
    level = settings.resting + conducted
    level = soft_clip_level(level) if rules.headroom else level
    others = context.played_level + settings.resting - MIDDLE_LEVEL
    level = level + follows * velocity * context.played * (others - level)
    share = velocity * played.deliberate
    level = level + share * (played_level(played.level, settings.resting) - level)

    balance = rules.balance * balance_of(context.lead, settings.role_levels, follows)
    steady = rules.calm * texture.steady
    return Phrased(
        level=level + balance * (1 - (1 - _BALANCE_KEPT) * share),
        offset=_BALANCE_KEPT * balance + _ARC_LEVELS * np.tanh(conducted),
        gesture=rules.player * calmed(_DEEPEST * np.tanh(gesture / _DEEPEST), steady),
        played=share,
        steady=steady,
        sung=texture.sung,
        imitates=np.zeros(len(share)),
    )
