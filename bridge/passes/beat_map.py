"""The map from times of arrival to places, which is learned as a pass is played."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...model.music.curve import Floats
from ...model.music.tempo import TempoMap

STRAIGHT_S = 0.01  # so small a drift is no change of tempo


class BeatMap:
    """Beats against time, with a corner only where the tempo changes."""

    def __init__(
        self, time_s: float, beats: float, bpm: float, straight_s: float = STRAIGHT_S
    ) -> None:
        """`bpm` holds until there is a second point."""
        self.times_s, self.beats, self._bpm = [time_s], [beats], bpm
        self.straight_s = straight_s  # how far a point may lie off a line
        # The lengths of a beat at which a line from the last corner passes every point since.
        self._beat_s = math.inf, -math.inf

    def add(self, time_s: float, beats: float, is_corner: bool = False) -> None:
        if time_s <= self.times_s[-1] or beats <= self.beats[-1]:
            return
        shortest_s, longest_s = self._beat_s
        if len(self.beats) > 1 and shortest_s <= self._slope(time_s, beats, -2) <= longest_s:
            del self.times_s[-1], self.beats[-1]
        else:
            shortest_s, longest_s = -math.inf, math.inf
        self._beat_s = (
            max(shortest_s, self._slope(time_s - self.straight_s, beats, -1)),
            -math.inf
            if is_corner
            else min(longest_s, self._slope(time_s + self.straight_s, beats, -1)),
        )
        self.times_s.append(time_s)
        self.beats.append(beats)

    def _slope(self, time_s: float, beats: float, corner: int) -> float:
        return (time_s - self.times_s[corner]) / (beats - self.beats[corner])

    def placing(self, times_s: Floats, first_beats: float) -> "Placing":
        """Return the map through its points at those times, with the first at that place."""
        beats = np.array(self.beats) - self.beats[0] + first_beats
        if len(beats) == 1:
            return Placing(times_s[0] + np.array([0, 60]), beats[0] + np.array([0, self._bpm]))
        return Placing(times_s, beats)


class Placing:
    """Straight lines through times and places, which go on past both ends."""

    def __init__(self, times_s: Floats, places: Floats) -> None:
        self.times_s, self.places = times_s, places
        self._rates = np.diff(places) / np.maximum(np.diff(times_s), 1e-6)

    def beats(self, times_s: ArrayLike) -> Floats:
        line = (self.times_s.searchsorted(np.asarray(times_s)) - 1).clip(0, len(self._rates) - 1)
        return self.places[line] + (times_s - self.times_s[line]) * self._rates[line]

    def tempo(self) -> TempoMap:
        """Return its tempos. The one in force at beat 0, or else the first, holds from the top."""
        first = max(int(self.places[:-1].searchsorted(0, side="right")) - 1, 0)
        bpms = (60 * self._rates[first:]).round(4).clip(1, None).tolist()
        return TempoMap(tuple(zip([0.0, *self.places[first + 1 : -1].tolist()], bpms, strict=True)))
