"""What every channel plays by: the user's settings, and their conducting."""

import math

from ...model.music.direction import Direction

_LIFT_LASTS_S = 2.0  # through the rest between two stabs


class LiveControls:
    def __init__(self) -> None:
        self.direction = Direction()  # its steering is with the music: see `Reference`
        self.levels: dict[int | None, float] = {}  # by channel, or None for the ensemble
        self._lift, self._lift_s = 0.0, -math.inf

    def set_lift(self, heard_s: float, lift: float) -> None:
        self._lift, self._lift_s = lift, heard_s

    def lift_at(self, heard_s: float) -> float | None:
        """How loud the ensemble was in the latest plan of any channel, for one that joins it."""
        return self._lift if heard_s - self._lift_s < _LIFT_LASTS_S else None

    def conducted(self, channel: int | None) -> float | None:
        return self.levels.get(channel, self.levels.get(None))
