"""Packs controller points into integer keys, so that sets of them can be compared at once.

From its top bit, a key holds the lane (channel and controller), the tick, the value and the shape.
So sorted keys fall into lanes, each in time order. REAPER's scripts read them too.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Keys = NDArray[np.int64]
Flags = NDArray[np.bool_]

SQUARE, LINEAR = 0, 1  # REAPER's other shapes are curved ramps
ONE_TICK = 1 << 10
NO_KEYS: Keys = np.zeros(0, dtype=np.int64)
_LANE_SHIFT, _TICK_ZERO = 50, 1 << 39


def keys_of(lane: ArrayLike, tick: ArrayLike, value: ArrayLike, shape: ArrayLike) -> Keys:
    """Pack lanes, ticks, values and shapes into one integer key for each point."""
    lanes, ticks, values, shapes = (np.rint(x).astype(np.int64) for x in (lane, tick, value, shape))
    return lanes << _LANE_SHIFT | (ticks + _TICK_ZERO) * ONE_TICK | values << 3 | shapes


def lanes(keys: Keys) -> Keys:
    """Unpack each point's channel and controller, as one number."""
    return keys >> _LANE_SHIFT


def places(keys: Keys) -> Keys:
    """Return each key's lane and tick as one number, without its value and shape."""
    return keys // ONE_TICK


def ticks(keys: Keys) -> Keys:
    """Unpack each point's tick."""
    return (places(keys) & (2 * _TICK_ZERO - 1)) - _TICK_ZERO


def values(keys: Keys) -> Keys:
    """Unpack each point's controller value."""
    return keys >> 3 & 127


def shapes(keys: Keys) -> Keys:
    """Unpack each point's shape: square, linear or curved."""
    return keys & 7


def merged(sets: Iterable[Keys]) -> Keys:
    """Return the sorted union of several arrays of keys."""
    keys = np.sort(np.concatenate([NO_KEYS, *sets]))
    return keys[np.diff(keys, prepend=-1) != 0]


def among(keys: Keys, sorted_keys: Keys) -> Flags:
    """Return, for each key, whether it is in `sorted_keys`."""
    return np.append(sorted_keys, -1)[sorted_keys.searchsorted(keys)] == keys


def span_of(at: Keys, firsts: Keys, lasts: Keys) -> Keys:
    """Return the index of the sorted span that holds each place, ends included, or -1."""
    index = firsts.searchsorted(at, side="right") - 1
    return np.where(at <= np.append(lasts, -1)[index], index, -1)
