"""Lets the live parts that the user rides lead the others, as `leading.py` does for whole ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine import FRAME_S, LiveRequest
from ..music.curve import Floats
from ..music.steps import steps_of
from .leading import GLIDE_S, doubling_steps, preference, same_family

_JOINING_PACE, _LEAVING_PACE = 0.3, 2 * FRAME_S / GLIDE_S


class Player(NamedTuple):
    """A live track's latest request, and the levels that its role and mood add."""

    request: LiveRequest
    balance: float


def following_now(own: Player, leaders: Sequence[tuple[Player, float]]) -> tuple[Floats, Floats]:
    """Return how a track follows those leaders, each with its level, and the paces to get there.

    Both hold the share, the level and the share of doubling. With no leader, it glides back.
    """
    if not leaders:
        return np.zeros(3), np.array((_LEAVING_PACE, 0, 0))
    request, steps, rows = own.request, steps_of(own.request.notes), []
    step = steps.index_at(np.array([request.now_s + 1e-5]))[0]
    for (theirs, balance), level in leaders:
        doubles = float(doubling_steps(steps, steps_of(theirs.notes))[step])
        is_family = same_family(request.settings.instrument, theirs.settings.instrument)
        level += (1 - doubles) * (own.balance - balance)
        rows.append((preference(doubles, is_family), level, doubles))
    weights, levels, doubled = np.array(rows).T
    level, doubles = np.average((levels, doubled), axis=1, weights=weights)
    goals = np.array((request.settings.together, level, doubles))
    return goals, np.array((_JOINING_PACE, 1, _JOINING_PACE))
