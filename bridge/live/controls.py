"""The state that all live channels share."""

import math

from ...model.music.direction import Direction

_LIFT_LASTS_S = 2.0  # long enough to span the rest between two short chords


class LiveControls:
    """The user's settings, the levels set by /level, and the ensemble's current loudness."""

    def __init__(self) -> None:
        self.direction = Direction()  # its steering is with the music: see `Reference`
        self.levels: dict[int | None, float] = {}  # by channel, or None for the ensemble
        self._lift, self._lift_s = 0.0, -math.inf

    def set_lift(self, heard_s: float, lift: float) -> None:
        """Store how many levels above the middle the ensemble is, according to the latest plan."""
        self._lift, self._lift_s = lift, heard_s

    def lift_at(self, heard_s: float) -> float | None:
        """Return how many levels above the middle the ensemble is, or None if no plan is recent."""
        return self._lift if heard_s - self._lift_s < _LIFT_LASTS_S else None

    def conducted(self, channel: int | None) -> float | None:
        """Return the level set by /level for the channel, or else for all, or else None."""
        return self.levels.get(channel, self.levels.get(None))
