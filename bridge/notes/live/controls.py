"""The state that all live channels share."""

import math

from ....model.curves.hand import GLIDE_S
from ....model.music.direction import Direction

_LIFT_LASTS_S = 2.0  # long enough to span the rest between two short chords


class LiveControls:
    """The user's settings, the levels set by /level or ridden, and the ensemble's loudness."""

    def __init__(self) -> None:
        self.direction = Direction()  # its steering is with the music: see `Reference`
        self.levels: dict[int | None, float] = {}  # by channel, or None for the ensemble
        self._lift, self._lift_s = 0.0, -math.inf
        self._rides: dict[int, float] = {}  # the levels of the channels that lead now
        self.newly_ridden_s: dict[int, float] = {}  # when each last led otherwise than remembered

    def set_ride(self, channel: int, level: float | None) -> None:
        """Store the level at which a channel leads the others, or None if it does not."""
        self._rides.pop(channel, None)
        self._rides |= {} if level is None else {channel: level}

    def rides(self, channel: int) -> tuple[tuple[int, float], ...]:
        """Return the other channels that lead, with their levels."""
        return tuple(x for x in self._rides.items() if x[0] != channel)

    def is_newly_led(self, heard_s: float, channel: int) -> bool:
        """Return whether another channel's ride departs from memory, or did a moment ago."""
        times_s = self.newly_ridden_s.items()
        return any(n != channel and heard_s - at_s < 2 * GLIDE_S for n, at_s in times_s)

    def set_lift(self, heard_s: float, lift: float) -> None:
        """Store how many levels above the middle the ensemble is, according to the latest plan."""
        self._lift, self._lift_s = lift, heard_s

    def lift_at(self, heard_s: float) -> float | None:
        """Return how many levels above the middle the ensemble is, or None if no plan is recent."""
        return self._lift if heard_s - self._lift_s < _LIFT_LASTS_S else None

    def conducted(self, channel: int | None) -> float | None:
        """Return the level set by /level for the channel, or else for all, or else None."""
        return self.levels.get(channel, self.levels.get(None))
