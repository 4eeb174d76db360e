"""Maps arrival times to beats, from the positions logged while a pass is played."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ....model.music.curve import Floats
from ....model.music.tempo import TempoMap

TOLERANCE_S = 0.01  # so small a drift is no change of tempo


class BeatMap:
    """A piecewise linear map of beats against time, with a corner only where the tempo changes."""

    def __init__(
        self, time_s: float, beats: float, bpm: float, tolerance_s: float = TOLERANCE_S
    ) -> None:
        """Start the map at one point. `bpm` applies until there is a second."""
        self.times_s, self.beats, self._bpm = [time_s], [beats], bpm
        self.tolerance_s = tolerance_s  # how far a point may lie off a line
        # The lengths of a beat at which a line from the last corner passes every point since.
        self._beat_s = math.inf, -math.inf

    def add(self, time_s: float, beats: float, is_corner: bool = False) -> None:
        """Add a point, extending the last segment if it fits. `is_corner` ends the segment here."""
        if time_s <= self.times_s[-1] or beats <= self.beats[-1]:
            return
        shortest_s, longest_s = self._beat_s
        if len(self.beats) > 1 and shortest_s <= self._slope(time_s, beats, -2) <= longest_s:
            del self.times_s[-1], self.beats[-1]
        else:
            shortest_s, longest_s = -math.inf, math.inf
        shortest_s = max(shortest_s, self._slope(time_s - self.tolerance_s, beats, -1))
        longest_s = min(longest_s, self._slope(time_s + self.tolerance_s, beats, -1))
        self._beat_s = shortest_s, -math.inf if is_corner else longest_s
        self.times_s.append(time_s)
        self.beats.append(beats)

    def _slope(self, time_s: float, beats: float, corner: int) -> float:
        """Return the seconds per beat from the point at index `corner` to this time and beat."""
        return (time_s - self.times_s[corner]) / (beats - self.beats[corner])

    def placing(self, times_s: Floats, first_beats: float) -> "Placing":
        """Return a time-to-beats converter, with its points at `times_s`, from `first_beats`."""
        beats = np.array(self.beats) - self.beats[0] + first_beats
        if len(beats) == 1:
            return Placing(times_s[0] + np.array([0, 60]), beats[0] + np.array([0, self._bpm]))
        return Placing(times_s, beats)


class Placing:
    """Converts times to beats along straight lines through points, extended past both ends."""

    def __init__(self, times_s: Floats, places: Floats) -> None:
        self.times_s, self.places = times_s, places
        self._rates = np.diff(places) / np.maximum(np.diff(times_s), 1e-6)

    def beats(self, times_s: ArrayLike) -> Floats:
        """Convert times of arrival to beats."""
        line = (self.times_s.searchsorted(np.asarray(times_s)) - 1).clip(0, len(self._rates) - 1)
        return self.places[line] + (times_s - self.times_s[line]) * self._rates[line]

    def tempo(self) -> TempoMap:
        """Return it as a tempo map, starting with the tempo at beat 0, or else the first."""
        first = max(int(self.places[:-1].searchsorted(0, side="right")) - 1, 0)
        bpms = (60 * self._rates[first:]).round(4).clip(1, None).tolist()
        return TempoMap(tuple(zip([0.0, *self.places[first + 1 : -1].tolist()], bpms, strict=True)))
