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
from .levels import LOWEST_VALUE, STEPS_PER_LEVEL, value_of
from .phrasing import Phrased
from .rules import Rules
from .texture import Timing

_HEADROOM_STEPS = 9  # kept free under 127, for the phrasing
_BALANCE_LOSS = 0.4  # the share of the balance that is lost under velocities or an asked level
_ENTRY_S, _TAPER_S = 0.5, 0.6  # the time constants of a phrase's fade-in and fade-out
_EXPRESSION_TAPER_S = 1.5  # that of handing the fade-out to the expression lane
_SOFT_ENTRY_LEVELS = 0.5  # a soft phrase enters at least this far under its level
_DEEPER_ENDING = 0.3  # the share by which a soft ending falls further than the player's
_RESTING_EXPRESSION, _GESTURE_EXPRESSION = 0.88, 0.15  # of that lane's range
_ENTRY_EXPRESSION, _TAPER_EXPRESSION = 0.6, 0.75  # how far the lane dips there
# How many levels the curve may lie from a marked one:
_MEAN_ROOM = 0.7  # on average over a phrase
_OWN_MEAN_ROOM = 0.4  # the same, from a value or a guide
_LIVE_ROOM = 0.9  # at any moment, where the phrase's mean cannot be known
_DEEPEST_DIP = 1.4  # at any moment, under a loud level
_LOUD_ROOM = 0.45  # in a loud last note
_HAIRPIN_ROOM = 0.3  # for a whole note under a hairpin
_HAIRPIN_LAG, _HAIRPIN_LAG_S = 0.35, 0.6  # each note there starts behind, and catches up
_HELD_S = 0.4  # a shorter last note is not held up


class Realised(NamedTuple):
    """One track's level, and its lanes' values, at each point."""

    level: Floats  # beneath the phrasing
    dynamics: Floats  # controller values, before any range
    further: dict[str, Floats]  # each further lane, from 0 to 1 of its range


class _Edges(NamedTuple):
    """How near each point is to the ends of its phrase, and how far those may fade. All 0 to 1."""

    near_start: Floats
    near_end: Floats
    fades_in: Floats
    fades_out: Floats


def softness_at(level: Floats) -> Floats:
    """Return how far a phrase may fade in and out at each level: 1 up to mf, and 0 from f."""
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
    """Return the level and the lanes' values that combine the phrasing with what was asked.

    `lasting_s` is how long each point holds. It is None live, where phrases' ends are unknown.
    """
    target = asked.applied_to(phrased.auto)
    # Played velocities hold a balance of their own, and a marking for all is meant to be reached.
    balance_kept = 1 - _BALANCE_LOSS * np.maximum(phrased.velocity_share, asked.hold)
    balance = phrased.balance * (1 - asked.own) * balance_kept
    offset = balance + asked.marked * np.minimum(depth, 1) * phrased.arc
    unmarked_offset = offset * (1 - asked.marked)
    # The user's examples overrule the rules for entries and endings, except under a marking.
    obeys_rules = 1 - phrased.imitates * (1 - asked.marked)

    edges = _edges_of(timing, asked, softness_at(target + balance))
    phrasing = _with_edges(timing, phrased, asked, edges, obeys_rules, rules, has_expression)
    deviation = offset + depth * phrasing  # from the target, in levels
    if lasting_s is None:
        deviation = _limited_live(deviation, target, asked, depth)
    else:
        holds, room = _loud_endings(timing, target, depth, deviation < unmarked_offset)
        holds = holds * np.maximum(asked.marked, rules.endings * obeys_rules)
        deviation = _limited_by_phrase(deviation, target, timing, asked, depth, lasting_s)
        held = unmarked_offset + _soft_limit(deviation - unmarked_offset, room)
        deviation = deviation + holds * (held - deviation)
    if asked.in_hairpin.any():
        deviation = _under_hairpins(deviation, timing, asked, depth, lasting_s)

    level = target + asked.accent
    headroom = _HEADROOM_STEPS * np.minimum(depth, 1) * (1 - asked.in_hairpin)
    base = value_of(level + unmarked_offset)
    dynamics = _add_compressed(base, STEPS_PER_LEVEL * (deviation - unmarked_offset), headroom)
    further = {}
    if has_further_lanes:
        further[EXPRESSION_LANE] = _expression(timing, phrased, edges)
        further[VIBRATO_LANE] = _vibrato(timing, phrased, edges, level + deviation)
    return Realised(level + offset, dynamics, further)


def _edges_of(timing: Timing, asked: Asked, softness: Floats) -> _Edges:
    """Return where phrases may fade in and out: where they are soft, and have the time to."""
    phrase_s = timing.entered_s + timing.left_s
    fades_out = softness * ramp(phrase_s, 0.5, 1.5) * ramp(timing.breath_s, 0.6, 1.2)
    return _Edges(
        near_start=np.exp(-timing.entered_s / _ENTRY_S),
        near_end=np.exp(-timing.left_s / _TAPER_S),
        fades_in=softness * ramp(timing.first_note_s, 0.13, 0.26) * (asked.accent == 0),
        fades_out=fades_out * (1 - asked.in_hairpin),
    )


def _with_edges(
    timing: Timing,
    phrased: Phrased,
    asked: Asked,
    edges: _Edges,
    obeys_rules: Floats,
    rules: Rules,
    has_expression: Floats | bool,
) -> Floats:
    """Return the phrasing with soft entries and endings deepened, and firm entries lifted."""
    phrasing = phrased.phrasing - asked.hold * phrased.drift
    soft_entry = rules.entries * (1 - phrased.imitates) * edges.fades_in * edges.near_start**3
    phrasing = phrasing - soft_entry * np.maximum(phrasing + _SOFT_ENTRY_LEVELS, 0)
    soft_ending = rules.endings * (1 - phrased.imitates) * edges.fades_out * edges.near_end
    phrasing = phrasing + _DEEPER_ENDING * soft_ending * np.minimum(phrasing, 0)
    # A very short phrase counts as an entry throughout.
    entry = np.maximum(edges.near_start, 1 - ramp(timing.entered_s + timing.left_s, 0.3, 0.9))
    firm_entry = rules.entries * obeys_rules * (1 - edges.fades_in) * entry
    # The expression lane takes over the taper, unless its return would swell the note's release.
    handed_over = has_expression * edges.fades_out * np.exp(-timing.left_s / _EXPRESSION_TAPER_S)
    return phrasing - np.minimum(phrasing, 0) * np.maximum(firm_entry, handed_over)


def _limited_live(deviation: Floats, target: Floats, asked: Asked, depth: Floats) -> Floats:
    """Return the deviation compressed under markings, most if loud: any note may be the last."""
    room = _LIVE_ROOM + (1 - softness_at(target)) * (_LOUD_ROOM - _LIVE_ROOM)
    return deviation + asked.marked * (
        _soft_limit(deviation, room * np.maximum(depth, 1)) - deviation
    )


def _limited_by_phrase(
    deviation: Floats,
    target: Floats,
    timing: Timing,
    asked: Asked,
    depth: Floats,
    lasting_s: Floats,
) -> Floats:
    """Return the deviation with loud markings' dips limited, and phrases near the asked level."""
    loud = 1 - softness_at(target)
    limited = _soft_limit(deviation, _DEEPEST_DIP * np.maximum(depth, 1))
    deviation = deviation + loud * asked.marked * (limited - deviation) * (deviation < 0)
    for _ in range(2 * bool(asked.hold.any())):  # twice, as compression moves the mean a little
        deviation = deviation - _phrase_excess(timing, asked, target, deviation, depth, lasting_s)
    return deviation


def _loud_endings(
    timing: Timing, target: Floats, depth: Floats, is_below: np.ndarray
) -> tuple[Floats, Floats]:
    """Return how far each point is in a phrase's loud last note, and its room there in levels.

    The very end of a long note gets more room, where the curve `is_below` its level.
    """
    length_s = timing.age_s + timing.note_left_s
    is_last = (timing.note_left_s == timing.left_s) & (length_s >= _HELD_S)
    release = ramp(timing.age_s / length_s, 0.93, 1) * ramp(length_s, 1.2, 2)
    room = (_LOUD_ROOM + release * is_below) * np.maximum(depth, 1)
    return (1 - softness_at(target)) * is_last, room


def _under_hairpins(
    deviation: Floats, timing: Timing, asked: Asked, depth: Floats, lasting_s: Floats | None
) -> Floats:
    """Return the deviation replaced, under hairpins, by a small offset and a lag for each note."""
    per_note: Floats | float = 0.0
    if lasting_s is not None:
        per_note = _soft_limit(_group_means(timing.step, deviation, lasting_s), _HAIRPIN_ROOM)
    lag = _HAIRPIN_LAG * asked.direction * np.exp(-timing.age_s / _HAIRPIN_LAG_S)
    return deviation + asked.in_hairpin * (np.minimum(depth, 1) * (per_note - lag) - deviation)


def _expression(timing: Timing, phrased: Phrased, edges: _Edges) -> Floats:
    """Return the expression lane, 0 to 1: high, with dips at soft entries and endings."""
    # While a first note's length is not known, it must not be swallowed.
    fades_in = edges.fades_in * np.where(timing.first_note_s < FOREVER_S / 2, 1, 0.4)
    gesture = _GESTURE_EXPRESSION * np.tanh(phrased.gesture) * ramp(timing.left_s, 1.5, 3.5)
    entry = _ENTRY_EXPRESSION * edges.near_start * fades_in
    taper = _TAPER_EXPRESSION * edges.near_end * edges.fades_out
    return ramp(_RESTING_EXPRESSION + gesture - entry - taper, 0, 1)


def _vibrato(timing: Timing, phrased: Phrased, edges: _Edges, level: Floats) -> Floats:
    """Return the vibrato lane, 0 to 1: it grows in each note and with the level, and ends low."""
    # A sung line keeps some vibrato from note to note, or the lane would be a row of spikes.
    kept = (0.4 + 0.3 * phrased.pad) * phrased.sung * ramp(timing.entered_s, 0.15, 0.8)
    bloom = kept + (0.6 - 0.35 * phrased.pad) * ramp(timing.age_s, 0.3, 1.4)
    return bloom * (0.4 + 0.6 * ramp(level, 1.5, 7)) * (1 - 0.6 * edges.near_end)


def _soft_limit(levels: Floats, room: Floats | float) -> Floats:
    """Compress levels smoothly to within plus or minus `room`."""
    return room * np.tanh(levels / room)


def _group_means(groups: np.ndarray, values: Floats, weights: Floats) -> Floats:
    """Return, for each value, the weighted mean of its group."""
    return (np.bincount(groups, values * weights) / (np.bincount(groups, weights) + 1e-9))[groups]


def _phrase_excess(
    timing: Timing,
    asked: Asked,
    target: Floats,
    deviation: Floats,
    depth: Floats,
    lasting_s: Floats,
) -> Floats:
    """Return by how much each phrase's mean lies too far from the level that was asked for."""
    is_new = (timing.entered_s < 1e-4) | (np.abs(np.diff(target, prepend=0)) > 0.25)
    base, headroom = value_of(target), _HEADROOM_STEPS * np.minimum(depth, 1)
    heard = (_add_compressed(base, STEPS_PER_LEVEL * deviation, headroom) - base) / STEPS_PER_LEVEL
    mean = _group_means(is_new.cumsum(), heard, lasting_s * asked.hold * (1 - asked.in_hairpin))
    room = _OWN_MEAN_ROOM + asked.marked * (_MEAN_ROOM - _OWN_MEAN_ROOM)
    return asked.hold * (mean - mean.clip(-room, room))


def _add_compressed(base: Floats, steps: Floats, headroom: Floats) -> Floats:
    """Return `base` plus `steps`, compressed near the controller's ends so as never to clip."""
    base = np.minimum(np.maximum(base, 0), 127 - headroom)
    room = np.where(
        steps > 0, np.minimum(127 - base, base), base - np.minimum(LOWEST_VALUE, base / 2)
    )
    return base + steps / np.hypot(1, steps / (room + 1e-9))
