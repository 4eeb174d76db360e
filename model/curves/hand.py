"""Describes a hand on a wheel: how fast it can move, and what it does not move for."""

import numpy as np

from ..engine import FRAME_S
from ..music.curve import Floats

HAND_SPEED = 92  # steps a second. With rounding, that is at most 12 in any tenth of one.
GLIDE_S = 1.0  # from one curve to another
_SLACK_LEVELS = 0.2


def without_wavers(frames_s: Floats, gesture: Floats) -> Floats:
    """Return the gesture held still at each turn, so that one too small for a hand is gone.

    It is followed with some slack, forwards and backwards in time, so that it is not late. Only
    the nearest few seconds count. The swells that remain regain the depth that the slack took.
    """
    both_s, both = np.array((frames_s, -frames_s[::-1])), np.array((gesture, gesture[::-1]))
    low, high = bounds = np.array((both - _SLACK_LEVELS, both + _SLACK_LEVELS))
    for reach in (1, 2, 4, 8, 16):  # each round doubles the frames that the bounds have followed
        is_near = both_s[:, reach:] - both_s[:, :-reach] < 2 * reach * FRAME_S
        carried = np.minimum(np.maximum(bounds[..., :-reach], low[:, reach:]), high[:, reach:])
        np.copyto(bounds[..., reach:], carried, where=is_near)
    forwards, backwards = low + high
    return (forwards + backwards[::-1]) / 4 * (1 + _SLACK_LEVELS / 2)
