"""Computes what the notes alone give a track: a level, and the phrasing on top of it.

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
from .texture import Texture, Timing
from .velocities import VelocityLevels

_WANDER_LEVELS, _WANDER_DEPTH = 0.9, 0.5  # at a variation of 1
_PAD_WANDER = 0.5  # a pad wanders this share more
_OSTINATO_CALM = 0.8  # the share of its phrasing that an ostinato loses
_ACCOMPANIMENT_AS_PAD = 0.8  # a moving inner part is calmed less than held chords are
_WIDEST_LEVELS = 3.8  # from the middle
_LOWEST_AUTO, _HIGHEST_AUTO = 0.8, 7.8
_MOOD_UNDER_VELOCITIES = 0.5  # the share of the mood's level that is added to the velocities'
_LINE_LOSS = 0.8  # the share of the player's line that is lost where velocities draw their own
_ARC_LEVELS = 0.35  # the most that remains of the conductor's line under a marking
_LIVE_AGEING = 1.8  # live, the player expects a long note to end, and would let it sink too soon
_LONG_NOTE_FLOOR, _BREATH_LEVELS = -0.1, 0.3
# How far imitation replaces the player, on a track with examples of its own and on one without.
_OWN_IMITATION, _OTHERS_IMITATION = 0.85, 0.6


class Movement(NamedTuple):
    """The inputs that move a track around its level."""

    shape: Shape
    drift: Floats  # the shape's slow mean
    lift: Floats  # keeps a line that sinks, as in a low register, from sinking out of hearing
    doubled: Floats | float  # added to reach the shape of the tracks that it doubles
    wander: Floats  # [3, frames] of seeded noise, scaled by the variation


class Role(NamedTuple):
    """The role that the user chose."""

    levels: Floats  # added for the role; NaN is auto
    is_pad: Floats


class Imitated(NamedTuple):
    """The phrasing that the user's examples suggest."""

    manner: Floats  # how they phrase in general
    copied: Floats  # how they phrased notes like these
    likeness: Floats  # from 0 to 1: how like their notes these are
    has_own: Floats  # 1 where the track has examples of its own
    share: Floats  # 1 where the track imitates


class Phrased(NamedTuple):
    """A track's automatic level and phrasing, before anything that the user asked for."""

    auto: Floats  # the level
    balance: Floats  # added to it, for the tune or against the accompaniment
    arc: Floats  # what remains of the conductor's line under a marking
    phrasing: Floats
    drift: Floats  # the slow part of the phrasing, which a level of the user's replaces
    gesture: Floats  # the quick part
    calm: Floats  # the share of the phrasing that a pad or an ostinato keeps
    wander: Floats  # the part that is seeded noise
    pad: Floats  # how far the track is a pad, from 0 to 1
    sung: Floats  # how far its notes are long enough for vibrato
    velocity_share: Floats  # the share of the level that comes from velocities
    imitates: Floats  # the share of the phrasing that comes from the user's examples

    def imitating(self, imitated: Imitated) -> "Phrased":
        """Return a copy with the phrasing blended towards that of the user's examples."""
        manner, copied, likeness, has_own, share = imitated
        manner = manner * np.maximum(self.calm, has_own)
        strength = _OTHERS_IMITATION + (_OWN_IMITATION - _OTHERS_IMITATION) * has_own
        general = self.phrasing + strength * (manner + self.wander - self.phrasing)
        wanted = general + likeness * (copied + 0.4 * self.wander - general)
        imitates = share * (strength + likeness * (1 - strength))
        phrasing = self.phrasing + share * (wanted - self.phrasing)
        return self._replace(
            phrasing=phrasing, drift=self.drift * (1 - imitates), imitates=imitates
        )


def role_of(table: Sequence[Settings], in_force: np.ndarray | None = None) -> Role:
    """Return the chosen role's columns for each of the settings, or for the rows `in_force`."""
    rows = np.array([(ROLES.get(x.role, (np.nan,))[0], x.role == "pad") for x in table])
    return Role(*(rows if in_force is None else rows[in_force]).T)


def soft_clip_level(level: Floats) -> Floats:
    """Compress the automatic level short of ppp and fff, to leave headroom for the melody."""
    return MIDDLE_LEVEL + _WIDEST_LEVELS * np.tanh(1.1 * (level - MIDDLE_LEVEL) / _WIDEST_LEVELS)


def phrase(
    texture: Texture,
    played: VelocityLevels,
    settings: SettingArrays,
    role: Role,
    context: EnsembleContext,
    movement: Movement,
    rules: Rules,
) -> Phrased:
    """Return a track's automatic level, its balance against the others, and its phrasing."""
    follows, velocity = settings.together * context.trust, rules.velocities * settings.velocity
    velocity_share = velocity * played.deliberate
    conducted = rules.conductor * (context.conducted - MIDDLE_LEVEL)
    ensemble = _ensemble_level(settings.resting, follows, conducted, velocity, context, rules)
    own = played.level + _MOOD_UNDER_VELOCITIES * (settings.resting - MIDDLE_LEVEL)
    auto = ensemble + velocity_share * (own - ensemble)

    accompanies = _ACCOMPANIMENT_AS_PAD * follows * (1 - context.lead)
    pad = np.maximum(np.maximum(texture.chordal, role.is_pad), accompanies)
    ostinato = rules.calm * _OSTINATO_CALM * texture.steady
    calm = _phrasing_kept(texture.timing, ostinato, rules.calm * pad)
    line_depth, gesture_depth = rules.player * np.exp(_WANDER_DEPTH * movement.wander[1:])
    led = rules.drift * follows  # the share of the player's drift that the conductor replaces
    line_kept = 1 - _LINE_LOSS * velocity * played.varies
    line = _player_line(movement, led, rules.doublings * follows, line_kept)
    gesture = calm * movement.shape.gesture * gesture_depth
    # A pad that no conductor leads keeps its slow swell over the phrase.
    slow = rules.player * (1 - led) * line_kept * (movement.drift + movement.lift)
    phrasing = calm * line * line_depth + gesture + (1 - ostinato - calm) * slow
    if rules.long_notes:
        phrasing = _with_long_notes_held(phrasing, texture.timing)
    # A pad moves little from chord to chord, so the slow noise is most of its movement.
    wander = _WANDER_LEVELS * movement.wander[0] * (1 + _PAD_WANDER * pad) * (1 - ostinato)
    return Phrased(
        auto=np.minimum(np.maximum(auto, _LOWEST_AUTO), _HIGHEST_AUTO),
        balance=rules.balance * _balance(role, follows, context.lead),
        arc=_ARC_LEVELS * np.tanh(follows * conducted / 1.5),
        phrasing=phrasing + wander,
        drift=rules.player * calm * (rules.drift - led) * (movement.drift + movement.lift),
        gesture=gesture,
        calm=calm,
        wander=wander,
        pad=pad,
        sung=texture.sung,
        velocity_share=velocity_share,
        imitates=np.zeros(len(auto)),
    )


def _ensemble_level(
    resting: Floats,
    follows: Floats,
    conducted: Floats,
    velocity: Floats,
    context: EnsembleContext,
    rules: Rules,
) -> Floats:
    """Return the resting level as the conductor, and then the ensemble's velocities, move it."""
    level = resting + follows * conducted
    level = soft_clip_level(level) if rules.headroom else level
    played_level = context.played_level + resting - MIDDLE_LEVEL
    return level + follows * velocity * context.played * (played_level - level)


def _balance(role: Role, follows: Floats, lead: Floats) -> Floats:
    """Return the levels to add for a chosen role, or else for having the melody or not."""
    guessed = follows * (ACCOMPANIMENT_LEVELS + (TUNE_LEVELS - ACCOMPANIMENT_LEVELS) * lead)
    return np.where(np.isnan(role.levels), guessed, role.levels)


def _phrasing_kept(timing: Timing, ostinato_loss: Floats, pad_loss: Floats) -> Floats:
    """Return the share of its phrasing that a track keeps. A pad loses it only in mid-phrase."""
    mid_phrase = ramp(timing.entered_s, 0.3, 1.2) * ramp(timing.left_s, 0.5, 1.8)
    return 1 - np.maximum(ostinato_loss, pad_loss * mid_phrase)


def _player_line(movement: Movement, led: Floats, doubling: Floats, kept: Floats) -> Floats:
    """Return the player's line less `led` of its drift, moved to its doublings', times `kept`."""
    line = movement.shape.line - led * movement.drift + doubling * movement.doubled
    return line * kept + (1 - led) * movement.lift * kept


def _with_long_notes_held(phrasing: Floats, timing: Timing) -> Floats:
    """Return the phrasing with very long notes kept from fading away, and slowly breathing."""
    # The longest notes that the player learned from are fades, but a held one is to be heard.
    age_s = timing.age_s * np.where(timing.note_left_s < FOREVER_S / 2, 1, _LIVE_AGEING)
    held = ramp(age_s, 2, 4.5) * ramp(timing.note_left_s, 1.0, 4.0)
    phrasing = phrasing + held * np.maximum(_LONG_NOTE_FLOOR - phrasing, 0)
    return phrasing + _BREATH_LEVELS * breath(timing.age_s) * timing.sounds
