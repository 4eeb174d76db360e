"""Lets the live parts that the user rides lead the others, as they do in a whole piece."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine import FRAME_S, LiveRequest
from ...music.curve import Floats
from ...music.steps import steps_of
from ..ask.leading import FOLLOWED_S, TAPER_S, doubling_steps, preference, same_family
from ..hand import GLIDE_S

_JOINING_PACE = 0.3
GLIDING_BACK = np.zeros(3), np.array((2 * FRAME_S / GLIDE_S, 0, 0))  # with no leader to follow


class Player(NamedTuple):
    """What leading needs to know of a live track."""

    request: LiveRequest
    level: float  # its own, or the one that it has been led to if that is lower
    balance: float  # the levels that its role and mood add


def following_now(own: Player, leaders: Sequence[tuple[Player, float]]) -> tuple[Floats, Floats]:
    """Return how a track follows those leaders, each with its level, and the paces to get there.

    Both hold the share, the level and the share of doubling.
    """
    request, steps, rows = own.request, steps_of(own.request.notes), []
    step = steps.index_at(now_s := np.array([request.now_s + 1e-5]))[0]
    for (theirs, _, balance), level in leaders:
        their_steps = steps_of(theirs.notes)
        doubles = float(doubling_steps(steps, their_steps)[step])
        age_s = now_s - their_steps.start_s[their_steps.index_at(now_s)]
        is_family = same_family(request.settings.instrument, theirs.settings.instrument)
        level += (1 - doubles) * (own.balance - balance)
        # A fall in a long note may be its phrase's taper.
        may_taper = not doubles and level < own.level and age_s[0] > FOLLOWED_S
        pace = FRAME_S / (2 * TAPER_S) if may_taper else max(doubles, 1 / 2)
        rows.append((preference(doubles, is_family), level, doubles, pace))
    weights, *columns = np.array(rows).T
    level, doubles, pace = np.average(columns, axis=1, weights=weights)
    goals = np.array((request.settings.together, level, doubles))
    return goals, np.array((_JOINING_PACE, pace, _JOINING_PACE))
