"""Lets the parts that the user rode lead the tracks that sound with them.

A track that moves in a leader's rhythm takes its curve. Any other follows its rises and falls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engine import FRAME_S
from ...music.curve import Curve, Floats, distances, nearest_indices, smoothed
from ...music.instruments import INSTRUMENTS
from ...music.settings import EXPRESSION, Settings
from ...music.steps import TOGETHER_S, Steps, are_as_long
from ..hand import GLIDE_S
from ..hear.hearing import HeardTrack
from ..levels import Number, scale_of
from ..own_values import RESTING_VALUE, KeptSpan, own_values
from ..phrase.balance import EnsembleBalance, balance_of
from ..phrase.setting_arrays import setting_arrays
from ..phrase.teaching import Again
from .examples import values_at
from .instructions import fixed_spans, user_move_spans

LEAST_MOVE = 6  # controller steps within a phrase. Less is a value at rest.
TAPER_S = 1.2  # the most of a phrase's end that may be its taper
_DOUBLED_STEPS = 3
_HELD_S = 12.0  # so near a move, a held value is part of the ride
FOLLOWED_S = 0.5  # a follower moves with what lasts this long
_OWN_PHRASING = 0.45  # the share of its gesture that a follower keeps
_AVERAGED_S = 40.0  # in General MIDI, a follower keeps its own level over this time


@dataclass(frozen=True, eq=False)
class Ride:
    """The user's curve on one track, at that track's frames."""

    heard: HeardTrack
    levels: Floats
    untapered: Floats  # the same, held up through each phrase's last moments
    balance: Floats  # the levels that its role and mood would add
    leads: Floats  # 1 where the curve leads, and otherwise 0
    usual: float  # its median level, counting the values at which it rests


class Following(NamedTuple):
    """How a track follows the ridden ones, at each of its frames."""

    share: Floats
    level: Floats
    doubles: Floats  # the share in which it takes a leader's curve as it is
    leaders: tuple[str, ...]  # the one that it follows most comes first


def kept_phrasing(share: Number, doubles: Number) -> Number:
    """Return the share of its own gesture that a track keeps while it follows."""
    return 1 - share * (1 - _OWN_PHRASING * (1 - doubles))


def same_family(instrument: str, other: str) -> bool:
    first, second = INSTRUMENTS.get(instrument), INSTRUMENTS.get(other)
    return bool(first and second and first.family == second.family)


def preference(doubles: Number, is_family: bool) -> Number:
    """Return how much a leader counts beside others: most if doubled, and then within a family."""
    return 1 + 20 * is_family + 400 * doubles


def own_balance(heard: HeardTrack, settings: Settings, ensemble: EnsembleBalance | None) -> Floats:
    """Return the level that a track's role and mood give it, at its frames."""
    arrays = setting_arrays([settings])
    if not ensemble or heard not in ensemble.leads:  # drums have no role
        return arrays.resting + 0 * heard.frames_s
    return arrays.resting + balance_of(ensemble.leads[heard], arrays.role_levels)


def ride_of(
    heard: HeardTrack,
    settings: Settings,
    is_general_midi: bool,
    balance: Floats,
    again: Again | None,
) -> Ride | None:
    """Return the track's kept or filled curve as a ride, or None if no stretch of it leads.

    It goes on wherever the track imitates it on the same notes `again`.
    """
    spans, sent = _ridden_spans(heard, settings, is_general_midi)
    if not spans:
        return None
    frames_s, timing = heard.frames_s, heard.texture.timing
    resting = sent.held_at(frames_s) if len(sent) else 0 * frames_s
    values, is_ridden = np.zeros(len(frames_s)), np.zeros(len(frames_s), bool)
    for from_s, to_s, messages in spans:
        inside = slice(*frames_s.searchsorted((from_s - TOGETHER_S, to_s)))
        values[inside], is_ridden[inside] = values_at(messages, frames_s[inside]), True
    if len(sent) and not settings.fill and is_ridden.any():  # the hand holds between its moves
        holds = ~is_ridden & (distances(frames_s[is_ridden], frames_s) < _HELD_S)
        holds &= resting > RESTING_VALUE
        values[holds], is_ridden = resting[holds], is_ridden | holds
    is_heard = is_ridden & timing.sounds
    if not is_heard.any():
        return None
    values = np.interp(frames_s, frames_s[is_heard], values[is_heard])
    usual = np.median(np.where(is_ridden | (resting == 0), values, resting)[timing.sounds])
    starts_s = heard.steps.phrase_start_s[timing.step]
    leads, untapered = np.zeros(len(frames_s)), values.copy()
    for frames in np.split(np.arange(len(frames_s)), np.flatnonzero(np.diff(starts_s)) + 1):
        frames = frames[timing.left_s[frames] > 0]
        if len(own := frames[is_heard[frames]]) and np.ptp(values[own]) >= LEAST_MOVE:
            leads[frames] = is_ridden[frames]
            last = frames[timing.left_s[frames] <= min(TAPER_S, timing.left_s[frames[0]] / 3)]
            untapered[last] = np.maximum.accumulate(values[last])
    scale = scale_of(settings.minimum, settings.maximum)
    if not leads.any():
        return None
    levels = scale.level_of(np.array((values, untapered)))
    if again:
        is_new = (again.share == 1) & (leads == 0)
        levels[:, is_new], leads[is_new] = again.level[is_new], 1
    return Ride(heard, levels[0], levels[1], balance, leads, float(scale.level_of(usual)))


def under_own_curve(led: Following | None, again: Again) -> Following:
    """Return how a track follows when its own examples come before any other track's ride."""
    share, level, doubles, leaders = led or Following(0 * again.share, again.level, again.share, ())
    both = again.share + share * (1 - again.share)
    own = again.share / (both + 1e-9)
    return Following(both, level + own * (again.level - level), np.maximum(doubles, own), leaders)


def _ridden_spans(
    heard: HeardTrack, settings: Settings, is_general_midi: bool
) -> tuple[list[KeptSpan], Curve]:
    """Return the user's moves on the dynamics and their fixes of a whole phrase or more.

    Also return all the messages of the controller that moves.
    """
    controllers, spans, moving = settings.controllers, list[KeptSpan](), Curve.of([], [])
    track, tempo, steps = heard.track.without_ours or heard.track, heard.tempo, heard.steps
    if is_general_midi:  # there CC 1 is vibrato, unless it was chosen
        controllers = (*(settings.chosen_controllers or ()), EXPRESSION)
    for number in () if settings.replace or settings.guide else controllers:
        sent = track.controller(number, tempo)
        if not spans and len(sent) and not _rests_at_0(sent, steps):
            spans += user_move_spans(own_values(sent), steps)
            moving = sent if spans else moving
    starts_s, ends_s = np.unique(steps.phrase_start_s), np.unique(steps.phrase_end_s)
    slack_s = np.minimum((ends_s - starts_s) / 6, TAPER_S)
    for fix in fixed_spans(track, controllers, tempo):
        covers = (fix.from_s <= starts_s + slack_s) & (fix.to_s >= ends_s - slack_s)
        spans += [fix] * bool(covers.any())
    return spans, moving


def _rests_at_0(sent: Curve, steps: Steps) -> bool:
    """Return whether a wheel mostly rests at 0 in the phrases that use it, as for vibrato."""
    times_s = (steps.start_s + (steps.end_s - steps.start_s) * [[1 / 6], [1 / 2]]).ravel()
    used_s = sent.times_s[sent.values > RESTING_VALUE]
    first, stop = used_s.searchsorted(
        (np.tile(steps.phrase_start_s, 2), np.tile(steps.phrase_end_s, 2))
    )
    values = sent.held_at(times_s[stop > first])
    return bool(2 * np.count_nonzero(values <= RESTING_VALUE) >= len(values))


def following(
    heard: HeardTrack,
    rides: Sequence[Ride],
    balance: Floats,
    together: float,
    own_level: Floats | None,
) -> Following | None:
    """Return how a track follows those rides, or None if none sounds with it.

    `balance` is its own. Given its `own_level`, it takes only their movement, around that.
    """
    frames_s, timing = heard.frames_s, heard.texture.timing
    found = {}
    for ride in rides:
        theirs_s, their = ride.heard.frames_s, ride.heard.texture.timing
        leads = np.interp(frames_s, theirs_s, ride.leads, 0, 0) * (
            distances(theirs_s, frames_s) < TOGETHER_S
        )
        if not (leads * timing.sounds).any():
            continue
        ends_later = timing.left_s > np.interp(frames_s, theirs_s, their.left_s) + FOLLOWED_S
        level = np.interp(frames_s, theirs_s, ride.levels)
        level = np.where(ends_later, np.interp(frames_s, theirs_s, ride.untapered), level)
        level = np.interp(frames_s, frames_s[leads > 0], level[leads > 0])
        doubles = _within_phrases(
            heard, leads * doubling_steps(heard.steps, ride.heard.steps)[timing.step], FOLLOWED_S
        )
        above = smoothed(
            frames_s, balance - np.interp(frames_s, theirs_s, ride.balance), 2 * TAPER_S
        )
        slow = _within_phrases(heard, level, FOLLOWED_S) + above
        level = slow + doubles * (level - slow)
        if own_level is not None:
            level += smoothed(frames_s, own_level, _AVERAGED_S) - ride.usual
        # It joins in a moment, since a leader's entry is soft, and glides back after it.
        is_on = np.where(timing.sounds, leads, _within_phrases(heard, leads, FOLLOWED_S))
        share = np.maximum(_within_phrases(heard, is_on, GLIDE_S), doubles)
        weight = share * preference(
            doubles, same_family(heard.voice.instrument, ride.heard.voice.instrument)
        )
        found[ride.heard.track.id] = weight, share, level, doubles
    if not found:
        return None
    weights, shares, levels, doubled = np.swapaxes([*found.values()], 0, 1)
    weights = weights / (weights.sum(axis=0) + 1e-9)
    most = (weights * shares * timing.sounds).sum(axis=1) * FRAME_S
    least = max(most.max() / 5, min(1, timing.sounds.sum() * FRAME_S / 2))  # seconds, to be named
    leaders = tuple([*found][index] for index in np.argsort(-most) if most[index] > least)
    return Following(
        together * shares.max(axis=0),
        (weights * levels).sum(axis=0),
        (weights * doubled).sum(axis=0),
        leaders,
    )


def doubling_steps(steps: Steps, theirs: Steps) -> np.ndarray:
    """Return which steps move in another track's rhythm: several in a row, or a whole phrase."""
    nearest = nearest_indices(theirs.start_s, steps.start_s)
    is_alike = np.abs(theirs.start_s[nearest] - steps.start_s) < TOGETHER_S
    is_alike &= are_as_long(steps.end_s - steps.start_s, theirs.end_s[nearest] - steps.start_s)
    opens = steps.start_s == steps.phrase_start_s
    run = np.cumsum(~is_alike | ~np.roll(is_alike, 1))
    phrase = opens.cumsum()
    is_whole = np.bincount(phrase, ~is_alike)[phrase] == 0
    return is_alike & ((np.bincount(run)[run] >= _DOUBLED_STEPS) | is_whole)


def _within_phrases(heard: HeardTrack, values: Floats, reach_s: float) -> Floats:
    """Return values at the track's frames, smoothed within each of its phrases."""
    return smoothed(heard.apart_s(2 * reach_s), values, reach_s)
