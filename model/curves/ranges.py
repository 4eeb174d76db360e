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
    """One track's unfitted controller values, with the min and max at each point."""

    times_s: Floats
    values: Floats
    timing: Timing
    low: Floats  # NaN is auto
    high: Floats

    @property
    def heard(self) -> np.ndarray:
        """Whether a note sounds at each point."""
        return self.timing.sounds

    @property
    def is_auto(self) -> bool:
        """Whether it has no min or max anywhere."""
        return bool(np.isnan(self.low).all() and np.isnan(self.high).all())


def _filled_limits(
    low: Floats, high: Floats, lowest: Floats, highest: Floats
) -> tuple[Floats, Floats]:
    """Return `low` and `high`, with any on auto (NaN) filled in from the curve's own extremes.

    Such a limit stays at `lowest` or `highest`, unless the other limit pushes it along.
    """
    pushed_down = lowest * np.minimum(high / np.maximum(highest, 1), 1)
    pushed_up = 127 - (127 - highest) * np.minimum((127 - low) / np.maximum(127 - lowest, 1), 1)
    return np.where(np.isnan(low), pushed_down, low), np.where(np.isnan(high), pushed_up, high)


def within_live_range(
    values: Floats, settings: SettingArrays, centre: Floats, spread: Floats
) -> Floats:
    """Map values into the min and max by an S-curve, since their extremes are not yet known.

    `centre` and `spread` are the expected mean and standard deviation of the values.
    """
    is_auto = np.isnan(settings.low) & np.isnan(settings.high)
    if is_auto.all():
        return values
    ends = np.maximum(centre - 2.5 * spread, 0), np.minimum(centre + 2 * spread, 127)
    low, high = _filled_limits(settings.low, settings.high, *ends)
    distance = np.arcsinh((values - centre) / spread)
    unit = 1 / (1 + (1 / MEAN_PLACE - 1) * np.exp(-_LIVE_SLOPE * distance))
    return np.where(is_auto, values, low + (high - low) * unit)


def fit_to_ranges(tracks: Sequence[Ranged], rules: Rules) -> list[Floats]:
    """Return each track's values stretched to its min and max.

    Tracks that share a range are stretched together, so that they keep their balance.
    """
    results = [track.values.copy() for track in tracks]
    sharing = defaultdict(list)
    for track, result in zip(tracks, results, strict=True):
        for limits, span in () if track.is_auto else _range_spans(track):
            sharing[limits].append((track, result, span))
    for group in sharing.values():
        heard = np.concatenate([track.values[span][track.heard[span]] for track, _, span in group])
        if not len(heard):
            heard = np.concatenate([track.values[span] for track, _, span in group])
        lowest, spread = heard.min(), np.ptp(heard)
        for track, result, span in group:
            unit = (track.values[span] - lowest) / spread if spread > 1e-6 else MEAN_PLACE
            low, high = _filled_limits(track.low[span], track.high[span], lowest, lowest + spread)
            age_s, left_s = track.timing.age_s[span], track.timing.note_left_s[span]
            held = ramp(age_s, 0.3, 1) * ramp(left_s, 1, 3)
            floor = low + rules.long_notes * held * np.clip(_AUDIBLE - low, 0, (high - low) / 4)
            result[span] = floor + (high - floor) * np.clip(unit, 0, 1)
        _reach_the_min(group)
    for group in sharing.values():
        for track, result, span in group:
            _join_ramp(track, result, span)
    return results


def _reach_the_min(sharing: list[tuple[Ranged, Floats, slice]]) -> None:
    """If no sounding point reaches the min, set the softest note ending to it, in place."""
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
    """Fade out, in place, the jump in `result` where limits begin to ramp in mid-phrase."""
    if not span.start or not track.heard[span.start - 1]:
        return
    since_s = track.times_s[span] - track.times_s[span.start]
    low, high = np.nan_to_num(track.low[span]), np.nan_to_num(track.high[span], nan=127)
    if np.ptp((low + high)[since_s < _SHORTEST_RANGE_S]):
        gap = result[span.start - 1] - result[span.start]
        result[span] = np.clip(result[span] + gap * (1 - ramp(since_s, 0, _JOIN_S)), low, high)


def _range_spans(track: Ranged) -> Iterator[tuple[tuple[float, ...], slice]]:
    """Yield the opening limits and the slice of each span that is fitted as one range.

    A jump of the limits starts a new span, and a gradual ramp does not.
    """
    limits = np.nan_to_num(np.array((track.low, track.high)), nan=-1000)
    jumps = np.abs(np.diff(limits)).max(axis=0, initial=0)
    starts = [0]
    for index in (np.flatnonzero(jumps > _RAMP_STEPS) + 1).tolist():
        changes = np.flatnonzero(jumps[index:])[:1] + index + 1
        moves_soon = (track.times_s[changes] - track.times_s[index] < _SHORTEST_RANGE_S).any()
        since = track.times_s.searchsorted(track.times_s[index] - _SHORTEST_RANGE_S)
        moved_lately = jumps[since : index - 1].any()
        if jumps[index - 1] > 127 or not (moves_soon or moved_lately):
            starts.append(index)
    for start, stop in zip(starts, [*starts[1:], len(track.values)], strict=True):
        if limits[:, start].max() >= 0:
            yield tuple(limits[:, start].tolist()), slice(start, stop)
