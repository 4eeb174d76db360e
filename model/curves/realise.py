"""Turns a track's level and phrasing into controller values that obey what the user asked for.

It is a pure function, for files and live play alike. Markings are a limit on the result: the
phrasing gets only the room that they leave. Every array holds a value for each point in time.
"""

from typing import NamedTuple

import numpy as np

from ..music.curve import Floats, ramp
from ..music.lanes import EXPRESSION_LANE, VIBRATO_LANE
from ..music.steps import FOREVER_S
from .asked import Asked
from .levels import LOWEST_VALUE, STEPS_A_LEVEL, value_of
from .phrasing import Phrased
from .rules import Rules
from .texture import Timing

_HEADROOM_STEPS = 9
# How many levels the curve may lie from a marked one:
_MEAN_ROOM = 0.7  # on average over a phrase
_OWN_MEAN_ROOM = 0.4  # the same, from a value or a guide
_LIVE_ROOM = 0.9  # at any moment, where the phrase's mean cannot be known
_DEEPEST_DIP = 1.4  # at any moment, under a loud level
_LOUD_ROOM = 0.45  # in a loud last note
_HAIRPIN_ROOM = 0.3  # for a whole note under a hairpin
_HAIRPIN_LAG, _HAIRPIN_LAG_S = 0.35, 0.6  # each note there starts behind, and catches up
_HELD_S = 0.4
_DEEPER_ENDING = 0.3


class Realised(NamedTuple):
    level: Floats  # what the phrasing rides on
    dynamics: Floats  # controller values, before any range
    further: dict[str, Floats]  # each further lane, from 0 to 1 of its range


def softness_at(level: Floats) -> Floats:
    """Return how far an entry may creep in and an ending die away: 1 up to mf, and 0 from f."""
    return 1 - ramp(level, 5.2, 6)


def realise(
    timing: Timing,
    phrased: Phrased,
    asked: Asked,
    depth: Floats,
    rules: Rules,
    has_expression: Floats | bool,
    has_further_lanes: bool,
    lasting_s: Floats | None = None,
) -> Realised:
    """`lasting_s` is how long each point holds. It is given where the track is known whole."""
    target = asked.applied_to(phrased.auto)
    # Played velocities hold a balance of their own, and a marking for all is meant to be reached.
    balance = phrased.balance * (1 - asked.own) * (1 - 0.4 * np.maximum(phrased.heeded, asked.hold))
    offset = balance + asked.marked * np.minimum(depth, 1) * phrased.arc
    soft, is_free = softness_at(target + balance), 1 - phrased.imitates * (1 - asked.marked)

    length_s, phrase_s = timing.age_s + timing.note_left_s, timing.entered_s + timing.left_s
    creeps = soft * ramp(timing.first_note_s, 0.13, 0.26) * (asked.accent == 0)
    entering, tapering = np.exp(-timing.entered_s / 0.5), np.exp(-timing.left_s / 0.6)
    # The expression lane takes over the taper, unless its return would swell the note's release.
    tapers = (
        soft * ramp(phrase_s, 0.5, 1.5) * ramp(timing.breath_s, 0.6, 1.2) * (1 - asked.in_hairpin)
    )
    speaks = (
        rules.entries * is_free * (1 - creeps) * np.maximum(entering, 1 - ramp(phrase_s, 0.3, 0.9))
    )
    phrasing = phrased.phrasing - asked.hold * phrased.drift
    # A soft phrase enters under its level, and dies away further than in the songs.
    entry = rules.entries * (1 - phrased.imitates) * creeps * entering**1.5
    phrasing = phrasing - entry * np.maximum(phrasing + 0.15, 0)
    ending = rules.endings * (1 - phrased.imitates) * tapers * tapering
    phrasing = phrasing + _DEEPER_ENDING * ending * np.minimum(phrasing, 0)
    lifted = np.maximum(speaks, has_expression * tapers * np.exp(-timing.left_s / 1.5))
    phrasing = depth * (phrasing - np.minimum(phrasing, 0) * lifted)

    away = offset + phrasing
    is_last = (timing.note_left_s == timing.left_s) & (length_s >= _HELD_S)
    loud = 1 - softness_at(target)
    if lasting_s is None:  # any note may turn out to be the last
        room = _LIVE_ROOM + loud * (_LOUD_ROOM - _LIVE_ROOM)
        away += asked.marked * (_within(away, room * np.maximum(depth, 1)) - away)
    else:
        release = ramp(timing.age_s / length_s, 0.93, 1) * ramp(length_s, 1.2, 2)
        centre = offset * (1 - asked.marked)
        room = (_LOUD_ROOM + release * (away < centre)) * np.maximum(depth, 1)
        holds = loud * is_last * np.maximum(asked.marked, rules.endings * is_free)
        away += (
            loud
            * asked.marked
            * (_within(away, _DEEPEST_DIP * np.maximum(depth, 1)) - away)
            * (away < 0)
        )
        for _ in range(2 * bool(asked.hold.any())):  # twice, as squeezing moves the mean a little
            away = away - _excess(timing, asked, target, away, depth, lasting_s)
        away += holds * (centre + _within(away - centre, room) - away)
    if asked.in_hairpin.any():
        per_note = (
            0.0
            if lasting_s is None
            else _within(_means(timing.step, away, lasting_s), _HAIRPIN_ROOM)
        )
        lag = _HAIRPIN_LAG * asked.direction * np.exp(-timing.age_s / _HAIRPIN_LAG_S)
        away += asked.in_hairpin * (np.minimum(depth, 1) * (per_note - lag) - away)

    level = target + asked.accent
    headroom = _HEADROOM_STEPS * np.minimum(depth, 1) * (1 - asked.in_hairpin)
    base = value_of(level + offset * (1 - asked.marked))
    dynamics = _riding(base, STEPS_A_LEVEL * (away - offset * (1 - asked.marked)), headroom)
    if not has_further_lanes:
        return Realised(level + offset, dynamics, {})
    # While a first note's length is not known, it must not be swallowed.
    creeps *= np.where(timing.first_note_s < FOREVER_S / 2, 1, 0.4)
    expression = (
        0.88
        + 0.15 * np.tanh(phrased.gesture) * ramp(timing.left_s, 1.5, 3.5)
        - 0.6 * entering * creeps
        - 0.75 * tapering * tapers
    )
    # A sung line keeps some vibrato from note to note, or the lane would be a row of spikes.
    kept = (0.4 + 0.3 * phrased.pad) * phrased.sung * ramp(timing.entered_s, 0.15, 0.8)
    bloom = kept + (0.6 - 0.35 * phrased.pad) * ramp(timing.age_s, 0.3, 1.4)
    vibrato = bloom * (0.4 + 0.6 * ramp(level + away, 1.5, 7)) * (1 - 0.6 * tapering)
    lanes = {EXPRESSION_LANE: ramp(expression, 0, 1), VIBRATO_LANE: vibrato}
    return Realised(level + offset, dynamics, lanes)


def _within(levels: Floats, room: Floats | float) -> Floats:
    return room * np.tanh(levels / room)


def _means(groups: np.ndarray, values: Floats, weights: Floats) -> Floats:
    """Return, for each value, the weighted mean of its group."""
    return (np.bincount(groups, values * weights) / (np.bincount(groups, weights) + 1e-9))[groups]


def _excess(
    timing: Timing, asked: Asked, target: Floats, away: Floats, depth: Floats, lasting_s: Floats
) -> Floats:
    """Return by how much each phrase's mean lies too far from the level that was asked for."""
    is_new = (timing.entered_s < 1e-4) | (np.abs(np.diff(target, prepend=0)) > 0.25)
    base, headroom = value_of(target), _HEADROOM_STEPS * np.minimum(depth, 1)
    heard = (_riding(base, STEPS_A_LEVEL * away, headroom) - base) / STEPS_A_LEVEL
    mean = _means(is_new.cumsum(), heard, lasting_s * asked.hold * (1 - asked.in_hairpin))
    room = _OWN_MEAN_ROOM + asked.marked * (_MEAN_ROOM - _OWN_MEAN_ROOM)
    return asked.hold * (mean - mean.clip(-room, room))


def _riding(base: Floats, steps: Floats, headroom: Floats) -> Floats:
    """Add the phrasing. Near the controller's ends it is squeezed, so that it never lies flat."""
    base = np.minimum(np.maximum(base, 0), 127 - headroom)
    room = np.where(
        steps > 0, np.minimum(127 - base, base), base - np.minimum(LOWEST_VALUE, base / 2)
    )
    return base + steps / np.hypot(1, steps / (room + 1e-9))
