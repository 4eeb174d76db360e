"""Deepens a whole piece's phrasing until it reaches the min and the max that the user set."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...music.curve import Floats

# Steps by which deepening may move a track's average, with one limit and with two. Between two, the
# middle gives most of it back.
_MOST_SHIFT, _MOST_SHIFT_BETWEEN = 7, 12
_SHORTEST_RANGE_S = 2.0  # a limit that holds for no longer is on its way to another
# Powers, with the steepest slope in steps a second. The first that keeps the average is taken.
_SHAPES = (3, 6), (6, 6), (12, 6), (12, 12), (12, 30), (12, 1000)


class Ranged(NamedTuple):
    """One track's controller values at its points, with the min and max at each."""

    times_s: Floats
    lasting_s: Floats  # 0 in a rest
    base: Floats  # the level's value
    values: Floats
    is_free: Floats  # the share in which no promise of a marking holds the gesture
    is_guessed: Floats  # the share in which the level is Hairpin's own, under no ostinato
    low: Floats  # NaN is auto
    high: Floats


class _Depth(NamedTuple):
    """How the tracks that share a range are deepened towards one of its ends."""

    furthest: float  # the furthest reach of any point
    added: float  # the share of the room that is added there
    power: int = 1  # which leaves the middle of the curve, and so its average, nearly where it was
    steps_a_second: float = 1000


class Deepening:
    """How one track is deepened where it has one range. No edit of some bars changes that."""

    def __init__(self, plain: Ranged, chosen: np.ndarray, depths: dict[int, _Depth]) -> None:
        """`plain` is the track without such edits, and `chosen` its points in that range."""
        self._plain, self._share, self._depths = plain, _share(plain, chosen), depths
        self._slopes = {}
        for sign, depth in depths.items():
            spared = np.minimum(_reaches(plain, -sign)[0] / depths[-sign].furthest, 1)
            slopes = _sloped(plain, _added_steps(plain, sign, depth), depth)
            self._slopes[sign] = slopes * (1 - spared)
        # The middle of the range gives way, so that a louder mood stays louder.
        usual, weights = self._to_the_ends(plain, plain.values), plain.lasting_s * chosen
        room = weights @ _middle(plain, usual)
        self._shift = weights @ (usual - plain.values) / room if room else 0

    def applied(self, track: Ranged, values: Floats) -> Floats:
        """Return the edited track's values, deepened."""
        values, most = self._to_the_ends(track, values), np.nan_to_num(track.high - track.low) / 5
        return values - self._share * np.clip(self._shift, -most, most) * _middle(track, values)

    def _to_the_ends(self, track: Ranged, values: Floats) -> Floats:
        """Return the values with their swells and their dips deepened, within the limits."""
        for sign, depth in self._depths.items():
            edited = np.maximum(sign * (self._plain.values - track.values), 0)
            slopes = self._slopes[sign] * track.is_free - edited
            added = np.maximum(_added_steps(track, sign, depth), slopes)
            values = values + sign * self._share * added
            values = np.fmin(values, track.high) if sign > 0 else np.fmax(values, track.low)
        return values


def deepenings(unedited: Sequence[Ranged]) -> list[list[Deepening]]:
    """Return what takes each track's highest swell to the max, and its deepest dip to the min.

    Tracks that share a range are deepened together, so that they keep their balance.
    """
    found: list[list[Deepening]] = [[] for _ in unedited]
    for sharing in _by_range(unedited).values():
        group = [(unedited[index], chosen) for index, chosen in sharing]
        depths = {sign: _depth(group, sign) for sign in (1, -1)}
        for index, chosen in sharing:
            found[index].append(Deepening(unedited[index], chosen, depths))
    return found


def deepened(tracks: Sequence[Ranged], each: Sequence[Sequence[Deepening]]) -> list[Floats]:
    """Return each track's values, with its own deepenings applied."""
    results = [track.values for track in tracks]
    for index, track in enumerate(tracks):
        for deepening in each[index]:
            results[index] = deepening.applied(track, results[index])
    return results


def _sloped(track: Ranged, steps: Floats, depth: _Depth) -> Floats:
    """Return the steps with a slope to either side of each peak, which would else be a spike."""
    fall = depth.steps_a_second * track.times_s
    after = np.maximum.accumulate(steps + fall) - fall
    return np.maximum(after, np.maximum.accumulate((steps - fall)[::-1])[::-1] + fall)


def _middle(track: Ranged, values: Floats) -> Floats:
    """Return 1 where a free value lies midway between two limits, falling to 0 at each."""
    place = (values - track.low) / (track.high - track.low + 1e-9)
    return track.is_free * np.nan_to_num(4 * place * (1 - place))


def stretched(tracks: Sequence[Ranged]) -> list[Floats]:
    """Return each track's values stretched in a straight line to its range, as in the paper."""
    results = [track.values.copy() for track in tracks]
    for sharing in _by_range(tracks).values():
        heard = np.concatenate(
            [tracks[i].values[at & (tracks[i].lasting_s > 0)] for i, at in sharing]
        )
        for index, chosen in sharing if len(heard) and np.ptp(heard) else ():
            low = np.nan_to_num(tracks[index].low, nan=heard.min())[chosen]
            high = np.nan_to_num(tracks[index].high, nan=heard.max())[chosen]
            unit = ((tracks[index].values[chosen] - heard.min()) / np.ptp(heard)).clip(0, 1)
            results[index][chosen] = low + (high - low) * unit
    return results


def _by_range(tracks: Sequence[Ranged]) -> dict[int, list[tuple[int, np.ndarray]]]:
    """Group the points by their limits: for each pair, the tracks' indices and their points."""
    sharing: dict[int, list[tuple[int, np.ndarray]]] = defaultdict(list)
    for index, track in enumerate(tracks):
        keys = _range_keys(track)
        totals_s = np.bincount(keys, track.lasting_s) if keys.any() else np.zeros(1)
        for key in np.flatnonzero(totals_s >= min(_SHORTEST_RANGE_S, totals_s.sum())).tolist():
            sharing[key] += [(index, keys == key)] * bool(key and totals_s[key])
    return {key: found for key, found in sharing.items() if found}


def _range_keys(track: Ranged) -> np.ndarray:
    """Return one whole number for each point's pair of limits, which is 0 on Auto."""
    low, high = (np.nan_to_num(limit + 1).astype(int) for limit in (track.low, track.high))
    return 256 * low + high


def _share(track: Ranged, chosen: np.ndarray) -> Floats:
    """Return 1 at the chosen points, fading to 0 over a ramp of the limits beside them."""
    keys = _range_keys(track)
    is_settled = (np.bincount(keys, track.lasting_s)[keys] >= _SHORTEST_RANGE_S) | chosen
    return np.interp(track.times_s, track.times_s[is_settled], chosen[is_settled])


def _reaches(track: Ranged, sign: int) -> tuple[Floats, Floats]:
    """Return how much of the way from its base to a limit each point goes, and that whole way."""
    room = np.nan_to_num(sign * ((track.high if sign > 0 else track.low) - track.base))
    moved = np.maximum(sign * (track.values - track.base), 0)
    return track.is_free * moved / (room + 1e-9) * (room > 0), room


def _added_steps(track: Ranged, sign: int, depth: _Depth) -> Floats:
    """Return the steps by which each point is deepened for its own reach."""
    reach, room = _reaches(track, sign)
    return depth.added * room * np.minimum(reach / depth.furthest, 1) ** depth.power


def _depth(sharing: Sequence[tuple[Ranged, np.ndarray]], sign: int) -> _Depth:
    """Return the gentlest depth that takes the furthest point to the limit.

    A level that was played or marked has its phrasing doubled at most, so a soft part stays soft.
    """
    weighted = [(x, x.lasting_s * chosen / (x.lasting_s @ chosen)) for x, chosen in sharing]
    furthest = max(float(_reaches(x, sign)[0][w > 0].max()) for x, w in weighted)
    if furthest < 1e-6:  # that end is on Auto
        return _Depth(1, 0)
    is_guessed = max(w @ x.is_guessed for x, w in weighted)
    added = min(1 - furthest, 1 if 2 * is_guessed > 1 else furthest)
    is_between = all(np.isfinite((x.low + x.high)[chosen]).all() for x, chosen in sharing)
    most = _MOST_SHIFT_BETWEEN if is_between else _MOST_SHIFT
    for shape in _SHAPES:
        depth = _Depth(furthest, added, *shape)
        shift = max(
            w @ _sloped(x, _added_steps(x, sign, depth) * (w > 0), depth) for x, w in weighted
        )
        if shift < most:
            return depth
    return depth._replace(added=added * most / shift)
