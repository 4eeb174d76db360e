"""Sorts the user's own values on a lane's controller into moves (curves) and stepped levels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..music.curve import Curve, Floats

MOVING_GAP_S = 1.9  # changes that follow each other this closely are one move
SMALL_STEP = 16  # three values this close together were played on a wheel
STILL_S, RESUMING_STEP = 10.0, 8  # a move goes on after such a pause, if it resumes this near
AT_ONCE_S = 0.05  # values that come this close together, or to a note, belong to one moment
RESTING_VALUE = 5  # a lone value up to this is a reset or a wheel at rest, and asks for no level


class KeptSpan(NamedTuple):
    """A span whose messages stay as they are: a lock's, or the user's own."""

    from_s: float
    to_s: float
    messages: Curve  # the first may lie before `from_s`, as the value in force


class OwnValues(NamedTuple):
    """The user's messages on one controller, and the spans in which they form a moving curve."""

    messages: Curve
    moves_s: Floats  # [moves, 2]: the first and the last message of each

    def moving_at(self, times_s: Floats) -> np.ndarray:
        """Return whether each time lies within a move."""
        begun = self.moves_s[:, 0].searchsorted(times_s, side="right")
        return begun > self.moves_s[:, 1].searchsorted(times_s)

    def steps(self) -> Curve:
        """Return the messages that are not part of a move. Of those at one moment, the last."""
        times_s = self.messages.times_s
        is_alone = ~self.moving_at(times_s) & (np.diff(times_s, append=np.inf) > AT_ONCE_S)
        # A move's last value may be sent again, and asks for nothing new.
        ends_s = np.append(-np.inf, self.moves_s[:, 1])
        is_just_after = times_s - ends_s[ends_s.searchsorted(times_s) - 1] <= MOVING_GAP_S
        is_again = np.diff(self.messages.values, prepend=-1) == 0
        return self.messages[is_alone & ~(is_again & is_just_after)]

    def single_value(self) -> tuple[float, float] | None:
        """Return the time and the value, if the controller is only ever set to one level."""
        steps = self.steps()
        is_one = (
            not len(self.moves_s)
            and len(set(steps.values)) == 1
            and steps.values[0] > RESTING_VALUE
        )
        return (float(steps.times_s[0]), float(steps.values[0])) if is_one else None


def is_a_move(values: Sequence[float], span_s: float) -> bool:
    """Return whether a run of changes that lasts `span_s` is a curve that the user played.

    A DAW's reset and chased values come at one moment, or far apart in value.
    """
    is_gradual = len(values) == 3 and all(abs(b - a) <= SMALL_STEP for a, b in pairwise(values))
    return (len(values) > 3 or is_gradual) and span_s > AT_ONCE_S


def own_values(messages: Curve) -> OwnValues:
    """Find the moves in the messages. One lasts through a pause if it resumes near that value."""
    changed = np.flatnonzero(np.diff(messages.values, prepend=-1))
    times_s, values = messages.times_s[changed], messages.values[changed]
    runs = np.split(np.arange(len(changed)), np.flatnonzero(np.diff(times_s) > MOVING_GAP_S) + 1)
    spans: list[tuple[int, int, bool]] = []  # the first and last change, and whether it moves
    for first, last in ((run[0], run[-1]) for run in runs if len(run)):
        moves = is_a_move(values[first : last + 1][:4].tolist(), times_s[last] - times_s[first])
        was_held = spans and times_s[first] - times_s[first - 1] <= STILL_S
        if was_held and moves and abs(values[first] - values[first - 1]) <= RESUMING_STEP:
            first = spans.pop()[0]
        spans.append((first, last, moves))
    found = [(times_s[first], times_s[last]) for first, last, moves in spans if moves]
    return OwnValues(messages, np.array(found).reshape(-1, 2))
