"""What the notes alone give a track: a level, and the phrasing that rides on it.

It is the first of two pure steps, for files and live play alike. `realise` then applies what the
user asked for. Every array holds a value for each frame, in levels unless it says otherwise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine import Shape
from ..music.curve import Floats, ramp
from ..music.settings import Settings
from ..music.steps import FOREVER_S, breath
from .balance import ACCOMPANIMENT_LEVELS, ROLES, TUNE_LEVELS, EnsembleContext
from .levels import MIDDLE_LEVEL
from .rules import Rules
from .setting_arrays import SettingArrays
from .texture import Texture
from .velocities import VelocityLevels

_WANDER_LEVELS, _WANDER_DEPTH = 0.9, 0.5  # at a variation of 1
_OSTINATO_CALM, _PAD_CALM = 0.8, 0.95  # the share of their phrasing that they lose
_WIDEST_LEVELS = 3.8  # from the middle
_LINE_GIVES_WAY = 0.8  # to played velocities, which draw a line of their own
_ARC_LEVELS = 0.35  # of the conductor's line remain under a marking, at most
_LOWEST_DRIFT = -0.4
_LIVE_HASTE = 1.8  # live, the player expects a long note to end, and would let it sink too soon
_LONG_NOTE_FLOOR, _BREATH_LEVELS = -0.1, 0.3
# How far imitation replaces the player, on a track with examples of its own and on one without.
_OWN_IMITATION, _OTHERS_IMITATION = 0.85, 0.6


class Movement(NamedTuple):
    """All that moves a track about its level."""

    shape: Shape
    drift: Floats  # the shape's slow mean
    doubled: Floats | float  # what takes it to the shape of the tracks that it doubles
    wander: Floats  # [3, frames] of seeded noise, scaled by the variation


class Role(NamedTuple):
    """The role that the user chose."""

    levels: Floats  # NaN is auto
    is_pad: Floats


class Imitated(NamedTuple):
    """The phrasing that the user's examples suggest."""

    manner: Floats  # how they phrase in general
    copied: Floats  # how they phrased notes like these
    likeness: Floats  # from 0 to 1: how like their notes these are
    has_own: Floats  # 1 where the track has examples of its own
    share: Floats  # 1 where the track imitates


class Phrased(NamedTuple):
    auto: Floats  # the level
    balance: Floats  # added to it, for the tune or against the accompaniment
    arc: Floats  # what remains of the conductor's line under a marking
    phrasing: Floats
    drift: Floats  # the slow part of the phrasing, which gives way to a level of the user's
    gesture: Floats  # the quick part
    calm: Floats  # the share of the phrasing that a pad or an ostinato keeps
    wander: Floats
    pad: Floats  # the share in which it is one
    sung: Floats
    heeded: Floats  # the share of the level that comes from velocities
    imitates: Floats  # the share of the phrasing that comes from the user's examples

    def imitating(self, imitated: Imitated) -> "Phrased":
        """Return it with the user's manner in place of the player's."""
        manner, copied, likeness, has_own, share = imitated
        manner = manner * np.maximum(self.calm, has_own)
        taken = _OTHERS_IMITATION + (_OWN_IMITATION - _OTHERS_IMITATION) * has_own
        general = self.phrasing + taken * (manner + self.wander - self.phrasing)
        wanted = general + likeness * (copied + 0.4 * self.wander - general)
        imitates = share * (taken + likeness * (1 - taken))
        phrasing = self.phrasing + share * (wanted - self.phrasing)
        return self._replace(
            phrasing=phrasing, drift=self.drift * (1 - imitates), imitates=imitates
        )


def role_of(table: Sequence[Settings], in_force: np.ndarray | None = None) -> Role:
    rows = np.array([(ROLES.get(x.role, (np.nan,))[0], x.role == "pad") for x in table])
    return Role(*(rows if in_force is None else rows[in_force]).T)


def soft_clip_level(level: Floats) -> Floats:
    """Compress the automatic level short of ppp and fff, to leave headroom for the melody."""
    return MIDDLE_LEVEL + _WIDEST_LEVELS * np.tanh(1.1 * (level - MIDDLE_LEVEL) / _WIDEST_LEVELS)


def phrase(
    texture: Texture,
    played: VelocityLevels,
    chosen: SettingArrays,
    role: Role,
    context: EnsembleContext,
    movement: Movement,
    rules: Rules,
) -> Phrased:
    follows, velocity = chosen.together * context.trust, rules.velocities * chosen.velocity
    heeded = velocity * played.heeded
    conducted = rules.conductor * (context.conducted - MIDDLE_LEVEL)
    unplayed = chosen.resting + follows * conducted
    unplayed = soft_clip_level(unplayed) if rules.headroom else unplayed
    unplayed += (
        follows
        * velocity
        * context.played
        * (context.played_level + chosen.resting - MIDDLE_LEVEL - unplayed)
    )
    own = played.level + 0.5 * (chosen.resting - MIDDLE_LEVEL)
    auto = np.minimum(np.maximum(unplayed + heeded * (own - unplayed), 0.8), 7.8)
    by_ear = follows * (ACCOMPANIMENT_LEVELS + (TUNE_LEVELS - ACCOMPANIMENT_LEVELS) * context.lead)
    balance = rules.balance * np.where(np.isnan(role.levels), by_ear, role.levels)

    timing, steady = texture.timing, rules.calm * _OSTINATO_CALM * texture.steady
    inside = ramp(timing.entered_s, 0.3, 1.2) * ramp(timing.left_s, 0.5, 1.8)
    pad = np.maximum(np.maximum(texture.chordal, role.is_pad), follows * (1 - context.lead))
    calm = 1 - np.maximum(steady, rules.calm * _PAD_CALM * pad * inside)
    depths = rules.player * np.exp(_WANDER_DEPTH * movement.wander[1:])
    led = rules.drift * follows
    line = movement.shape.line - led * movement.drift + rules.doublings * follows * movement.doubled
    line = line * (1 - _LINE_GIVES_WAY * velocity * played.varies)
    gesture = calm * movement.shape.gesture * depths[1]
    # A line in a low register may lie lower than the rest, but must not sink out of hearing.
    line = line + (1 - led) * np.maximum(_LOWEST_DRIFT - movement.drift, 0) * (
        1 - _LINE_GIVES_WAY * velocity * played.varies
    )
    phrasing = calm * line * depths[0] + gesture
    if rules.long_notes:  # people's longest notes are fades, but one that is held on is to be heard
        age_s = timing.age_s * np.where(timing.note_left_s < FOREVER_S / 2, 1, _LIVE_HASTE)
        held = ramp(age_s, 2, 4.5) * ramp(timing.note_left_s, 1.0, 4.0)
        phrasing += held * np.maximum(_LONG_NOTE_FLOOR - phrasing, 0)
        phrasing += _BREATH_LEVELS * breath(timing.age_s) * timing.sounds
    # A pad moves little from chord to chord, so it lives by the slow wander.
    wander = _WANDER_LEVELS * movement.wander[0] * (1 + 0.5 * pad) * (1 - steady)
    arc = _ARC_LEVELS * np.tanh(follows * conducted / 1.5)
    drift = rules.player * calm * (rules.drift - led) * np.maximum(movement.drift, _LOWEST_DRIFT)
    found = auto, balance, arc, phrasing + wander, drift, gesture, calm, wander, pad, texture.sung
    return Phrased(*found, heeded, np.zeros(len(auto)))
