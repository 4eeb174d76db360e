"""Turns a track's level and gesture into controller values that obey what the user asked for.

It is a pure function, for files and live play alike. Markings are a limit on the result: the
gesture gets only the room that they leave. Every array holds a value for each point in time.
"""

from typing import NamedTuple

import numpy as np

from ...music.curve import Floats, ramp
from ...music.lanes import EXPRESSION_LANE, VIBRATO_LANE
from ...music.markings import LEVELS
from ...music.settings import Settings
from ...music.steps import FOREVER_S
from ...music.words import NIENTE
from ..ask.asked import Asked
from ..hear.texture import Timing
from ..levels import Number
from ..phrase.long_notes import LONG_S, held_share
from ..phrase.phrasing import Phrased
from ..phrase.setting_arrays import SettingArrays
from ..rules import Rules

_EDGE_S = 0.55  # the time constant of a phrase's entry and ending, and of a note's attack
_LOUD_LEVEL = 6.4
RESTING_EXPRESSION, ENTRY_EXPRESSION = 0.88, 0.7  # of that lane's range: its place, and its dip
_KEPT_VIBRATO, _BLOOM_S = 0.45, 1.4
# How many levels the curve may lie from a marked one:
_MEAN_ROOM = 0.6  # on average over a phrase
LIVE_ROOM = 0.9  # at any moment, where the phrase's mean cannot be known
_SAG_ROOM = 1.3  # below a loud one
_LOUD_ROOM = 0.45  # in a loud last note
_HAIRPIN_ROOM = 0.25  # for a whole note under a hairpin, which also starts this far behind
_LIVE_GAIN_POWER = 1.37  # a live range is not deepened, and its phrases have no taper to use it
_RELEASE_SHARE = 0.93  # of a loud last note, after which it may fall away


class Realised(NamedTuple):
    """One track's level, and its lanes' values, at each point."""

    level: Floats  # beneath the gesture
    base: Floats  # its controller value
    dynamics: Floats
    is_free: Floats  # the share in which a range may deepen the gesture
    further: dict[str, Floats]  # each further lane, from 0 to 1 of its range


def loudness_at(level: Number, marked: Number) -> Number:
    """Return how far a phrase must neither fade in nor out: 1 from a marked f, and otherwise ff."""
    return np.minimum(np.maximum(level + marked * (_LOUD_LEVEL - LEVELS["mf"]) - _LOUD_LEVEL, 0), 1)


def realise(
    timing: Timing,
    phrased: Phrased,
    asked: Asked,
    settings: SettingArrays,
    rules: Rules,
    has_further_lanes: bool,
    lasting_s: Floats | None = None,
) -> Realised:
    """Return the level and the lanes' values that combine the gesture with what was asked.

    `lasting_s` is how long each point holds. It is None live, where phrases' ends are unknown.
    """
    target, scale, depth = asked.applied_to(phrased.level), settings.scale, settings.depth
    loud, wide = loudness_at(target, asked.marked), np.maximum(depth, 1)
    # The user's examples overrule the rules for entries and endings, except under a marking.
    obeys_rules = 1 - phrased.imitates * (1 - asked.marked)
    is_firm = _firm_share(timing, asked, loud, rules.entries * obeys_rules)
    # The gesture is lifted where a dip would swallow a note.
    gesture = phrased.gesture - is_firm * phrased.gesture.clip(max=0)
    further, swells = {}, gesture
    if has_further_lanes:
        fades = (1 - loud) * (1 - asked.in_hairpin)
        further[EXPRESSION_LANE], takes_taper = _expression(gesture, timing, asked, fades)
        swells = gesture * (1 - settings.has_expression * takes_taper)

    offset = asked.marked * (1 - asked.own) * phrased.offset
    gain = scale.gain if lasting_s is not None else scale.gain**_LIVE_GAIN_POWER
    deviation = offset + depth * gain * swells  # from the target, in levels
    if lasting_s is None:  # any note may be the last
        holds, room = asked.marked, LIVE_ROOM + loud * (_LOUD_ROOM - LIVE_ROOM)
    else:
        deviation = deviation - _phrase_excess(timing, asked, target, deviation, lasting_s)
        length_s = timing.age_s + timing.note_left_s
        holds = loud * (timing.note_left_s == timing.left_s)
        holds = holds * np.maximum(asked.marked, rules.endings * obeys_rules)
        is_released = ramp(timing.age_s / length_s, _RELEASE_SHARE, 1) * ramp(length_s, 1, 2)
        room = _LOUD_ROOM + is_released * (deviation < 0)
        sag = np.minimum(deviation, 0)
        deviation = deviation + loud * asked.marked * (_soft_limit(sag, _SAG_ROOM * wide) - sag)
    deviation = deviation + holds * (_soft_limit(deviation, room * wide) - deviation)
    if asked.in_hairpin.any():
        deviation = _under_hairpins(deviation, timing, asked, depth, lasting_s)

    level = target + asked.accent
    base = scale.base(level, np.minimum(depth, 1) * (1 - asked.in_hairpin))
    base = scale.low + (base - scale.low) * ramp(level, NIENTE, NIENTE + _HAIRPIN_ROOM)
    if has_further_lanes:
        further[EXPRESSION_LANE] *= _audible(level)
        further[VIBRATO_LANE] = _vibrato(timing, phrased, level + deviation)
    is_held = held_share(timing) * obeys_rules * (phrased.gesture < 0)
    is_free = (1 - asked.in_hairpin) * (1 - holds * asked.marked) * (1 - is_held)
    return Realised(level + offset, base, scale.phrased(base, deviation), is_free, further)


def further_values(settings: Settings, name: str, units: Floats, level: Floats) -> Floats:
    """Return a further lane's controller values. At niente a preset's expression falls to 0."""
    values = settings.further_lanes[name].value_of(units)
    is_silenced = name == EXPRESSION_LANE and not settings.is_range_chosen(name)
    return values * _audible(level) if is_silenced else values


def _audible(level: Floats) -> Floats:
    """Return 0 at niente, rising to 1 at ppp."""
    return ramp(level, NIENTE + _HAIRPIN_ROOM, LEVELS["ppp"])


def _firm_share(timing: Timing, asked: Asked, loud: Floats, obeys: Floats) -> Floats:
    """Return how far each point lies on a loud or short first note, or on an accent."""
    opening_s = np.minimum(2 * timing.first_note_s, timing.entered_s + timing.left_s)
    speaks = np.maximum(loud, 1 - ramp(opening_s / _EDGE_S, 1 / 2, 1))
    is_firm = obeys * speaks * np.exp(-timing.entered_s / _EDGE_S)
    return np.maximum(is_firm, np.minimum(asked.accent, 1))


def _phrase_excess(
    timing: Timing, asked: Asked, target: Floats, deviation: Floats, lasting_s: Floats
) -> Floats | float:
    """Return by how much each phrase's mean lies too far from the level that was asked for."""
    if not asked.hold.any():
        return 0.0
    # An entry counts as a leap, so that no phrase depends on the one before it.
    moves = np.abs(np.diff(target, prepend=0)) + (timing.entered_s < 1e-4)
    begins_to_move = np.diff((moves > 1e-6).astype(int), prepend=0) * asked.own > 0
    is_new = (moves > _HAIRPIN_ROOM) | begins_to_move
    mean = _group_means(is_new.cumsum(), deviation, lasting_s * asked.hold * (1 - asked.in_hairpin))
    room = _MEAN_ROOM + asked.own * (_HAIRPIN_ROOM / 2 - _MEAN_ROOM)
    return asked.hold * (mean - mean.clip(-room, room))


def _under_hairpins(
    deviation: Floats, timing: Timing, asked: Asked, depth: Floats, lasting_s: Floats | None
) -> Floats:
    """Return the deviation replaced, under hairpins, by a small offset and a lag for each note."""
    per_note: Floats | float = 0.0
    if lasting_s is not None:
        per_note = _soft_limit(_group_means(timing.step, deviation, lasting_s), _HAIRPIN_ROOM)
    lag = _HAIRPIN_ROOM * asked.direction * np.exp(-timing.age_s / _EDGE_S)
    return deviation + asked.in_hairpin * (per_note - np.minimum(depth, 1) * lag - deviation)


def _expression(
    gesture: Floats, timing: Timing, asked: Asked, fades: Floats
) -> tuple[Floats, Floats]:
    """Return the expression lane, 0 to 1: high, with dips at soft entries and endings.

    Also return the share of an ending that it takes over, since two tapers would be too much.
    """
    # While a first note's length is not known, it must not be swallowed.
    is_soft = ramp(timing.first_note_s / _EDGE_S, 1 / 6, 2 / 3) * (asked.accent == 0)
    is_soft = is_soft / (1 + (timing.first_note_s > FOREVER_S / 2))
    has_time = ramp(np.minimum(timing.entered_s + timing.left_s, timing.breath_s) / _EDGE_S, 1, 2)
    near_start, near_end = np.exp(-np.array((timing.entered_s, timing.left_s)) / _EDGE_S)
    fade = fades * np.maximum(near_start * is_soft, near_end * has_time)
    goes_on = ramp(timing.left_s / LONG_S, 1 / 2, 1)
    swell = (1 - RESTING_EXPRESSION) * np.tanh(gesture) * goes_on * (1 - fade)
    swell = swell * (1 - asked.in_hairpin)
    return RESTING_EXPRESSION + swell - ENTRY_EXPRESSION * fade, fades * has_time * (1 - goes_on)


def _vibrato(timing: Timing, phrased: Phrased, level: Floats) -> Floats:
    """Return the vibrato lane, 0 to 1: it grows in each note, and with the level."""
    # A sung line keeps some vibrato from note to note, or the lane would be a row of spikes.
    kept = _KEPT_VIBRATO * phrased.sung * ramp(timing.entered_s, 0, _BLOOM_S / 2)
    bloom = kept + (1 - _KEPT_VIBRATO) * ramp(timing.age_s, _BLOOM_S / 5, _BLOOM_S)
    return (
        (1 - np.exp(-timing.left_s / _EDGE_S) / 2)
        * bloom
        * (_KEPT_VIBRATO + (1 - _KEPT_VIBRATO) * ramp(level, LEVELS["ppp"], LEVELS["ff"]))
    )


def _soft_limit(levels: Floats, room: Floats | float) -> Floats:
    """Compress levels smoothly to within plus or minus `room`."""
    return room * np.tanh(levels / room)


def _group_means(groups: np.ndarray, values: Floats, weights: Floats) -> Floats:
    """Return, for each value, the weighted mean of its group."""
    return (np.bincount(groups, values * weights) / (np.bincount(groups, weights) + 1e-9))[groups]
