"""Sets a live note's velocity from the level, and keeps its accent."""

from collections import deque
from statistics import median

from ....model.curves.levels import VELOCITY_PER_LEVEL
from ....model.curves.realise.shorts import NEAR_S
from ....model.music.steps import CHORD_SPREAD_S


class LiveShorts:
    """Works out the velocities of one channel's short notes, which a curve cannot shape."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, int]] = deque(maxlen=5)  # onsets, and their velocities

    def velocity(self, heard_s: float, played: int, level: float) -> int:
        """Return the level's velocity, plus how far `played` is from the last few notes' median."""
        if not self._recent or heard_s - self._recent[-1][0] > CHORD_SPREAD_S:
            self._recent.append((heard_s, played))
        usual = median(velocity for at_s, velocity in self._recent if heard_s - at_s < NEAR_S)
        return min(max(round(VELOCITY_PER_LEVEL * level + played - usual), 1), 127)
