"""Puts controller values inside the min and max that the user set. On Auto nothing is stretched."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..music.curve import Floats, ramp
from .levels import MEAN_PLACE
from .rules import Rules
from .setting_arrays import SettingArrays
from .texture import Timing

_RAMP_STEPS = 8  # a limit that moves by no more than this is on a ramp
_SHORTEST_RANGE_S = 2.0  # and so is one that holds for no longer
_JOIN_S = 4.0
_LIVE_SLOPE = 1.1
FIRST_SPREAD = 11.0  # in steps: what is expected of a live track until it has played a while
_AUDIBLE = 27  # a held note stays above this value, unless the whole range lies low


class Ranged(NamedTuple):
    """One track's points."""

    times_s: Floats
    values: Floats
    timing: Timing
    low: Floats  # NaN is auto
    high: Floats

    @property
    def heard(self) -> np.ndarray:
        return self.timing.sounds

    @property
    def is_auto(self) -> bool:
        return bool(np.isnan(self.low).all() and np.isnan(self.high).all())


def _limits(low: Floats, high: Floats, lowest: Floats, highest: Floats) -> tuple[Floats, Floats]:
    """A limit on auto stays where the curve is, unless the other one pushes it along."""
    pushed_down = lowest * np.minimum(high / np.maximum(highest, 1), 1)
    pushed_up = 127 - (127 - highest) * np.minimum((127 - low) / np.maximum(127 - lowest, 1), 1)
    return np.where(np.isnan(low), pushed_down, low), np.where(np.isnan(high), pushed_up, high)


def within_live_range(
    values: Floats, chosen: SettingArrays, centre: Floats, spread: Floats
) -> Floats:
    """Map values into the range before their extremes are known. At its edges they still move.

    `centre` and `spread` are the expected mean and standard deviation of the values.
    """
    is_auto = np.isnan(chosen.low) & np.isnan(chosen.high)
    if is_auto.all():
        return values
    ends = np.maximum(centre - 2.5 * spread, 0), np.minimum(centre + 2 * spread, 127)
    low, high = _limits(chosen.low, chosen.high, *ends)
    unit = 1 / (
        1 + (1 / MEAN_PLACE - 1) * np.exp(-_LIVE_SLOPE * np.arcsinh((values - centre) / spread))
    )
    return np.where(is_auto, values, low + (high - low) * unit)


def fitted(tracks: Sequence[Ranged], rules: Rules) -> list[Floats]:
    """Stretch tracks that share a range so that they reach its ends together, in balance."""
    results = [track.values.copy() for track in tracks]
    sharing = defaultdict(list)
    for track, result in zip(tracks, results, strict=True):
        for limits, span in () if track.is_auto else _stretches(track):
            sharing[limits].append((track, result, span))
    for found in sharing.values():
        heard = np.concatenate([track.values[span][track.heard[span]] for track, _, span in found])
        if not len(heard):
            heard = np.concatenate([track.values[span] for track, _, span in found])
        lowest, spread = heard.min(), np.ptp(heard)
        for track, result, span in found:
            unit = (track.values[span] - lowest) / spread if spread > 1e-6 else MEAN_PLACE
            low, high = _limits(track.low[span], track.high[span], lowest, lowest + spread)
            held = ramp(track.timing.age_s[span], 0.3, 1) * ramp(
                track.timing.note_left_s[span], 1, 3
            )
            floor = low + rules.long_notes * held * np.clip(_AUDIBLE - low, 0, (high - low) / 4)
            result[span] = floor + (high - floor) * np.clip(unit, 0, 1)
        _reach_the_min(found)
    for found in sharing.values():
        for track, result, span in found:
            _join_ramp(track, result, span)
    return results


def _reach_the_min(sharing: list[tuple[Ranged, Floats, slice]]) -> None:
    """Where the softest moment was within a held note, the softest note's end takes the min."""
    above = [
        np.where(x.heard[span], result[span] - x.low[span], np.inf) for x, result, span in sharing
    ]
    if min(x.min() for x in above) > 0.5:
        ends = [
            x + 1000 * (track.timing.note_left_s[span] > 0.03)
            for x, (track, _, span) in zip(above, sharing, strict=True)
        ]
        index = int(np.argmin([x.min() for x in ends]))
        (track, result, span), point = sharing[index], ends[index].argmin()
        result[span][point] = track.low[span][point]


def _join_ramp(track: Ranged, result: Floats, span: slice) -> None:
    """A ramp that begins in mid-phrase takes the curve on from where it is."""
    if not span.start or not track.heard[span.start - 1]:
        return
    since_s = track.times_s[span] - track.times_s[span.start]
    low, high = np.nan_to_num(track.low[span]), np.nan_to_num(track.high[span], nan=127)
    if np.ptp((low + high)[since_s < _SHORTEST_RANGE_S]):
        gap = result[span.start - 1] - result[span.start]
        result[span] = np.clip(result[span] + gap * (1 - ramp(since_s, 0, _JOIN_S)), low, high)


def _stretches(track: Ranged) -> Iterator[tuple[tuple[float, ...], slice]]:
    """Each span that is fitted as one, with its opening limits. A ramp is no new range."""
    limits = np.nan_to_num(np.array((track.low, track.high)), nan=-1000)
    jumps = np.abs(np.diff(limits)).max(axis=0, initial=0)
    starts = [0]
    for index in (np.flatnonzero(jumps > _RAMP_STEPS) + 1).tolist():
        changes = np.flatnonzero(jumps[index:])[:1] + index + 1
        is_passing = (track.times_s[changes] - track.times_s[index] < _SHORTEST_RANGE_S).any()
        was_passing = jumps[
            track.times_s.searchsorted(track.times_s[index] - _SHORTEST_RANGE_S) : index - 1
        ].any()
        if jumps[index - 1] > 127 or not (is_passing or was_passing):
            starts.append(index)
    for start, stop in zip(starts, [*starts[1:], len(track.values)], strict=True):
        if limits[:, start].max() >= 0:
            yield tuple(limits[:, start].tolist()), slice(start, stop)
