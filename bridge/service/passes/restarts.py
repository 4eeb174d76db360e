"""Tells whether the player begins again after a long rest, or goes on with the same music."""

import math
from difflib import SequenceMatcher

from ....model.music.steps import CHORD_SPREAD_S

_LONG_REST_S = 60.0  # a shorter one never ends a pass
_OPENING_ONSETS = 5
_ALIKE = 0.8

PlayedNote = tuple[float, int, int]  # its time, channel and pitch


class RestartFinder:
    """Compares the notes that follow a rest of a minute or more with the pass's own opening."""

    def __init__(self) -> None:
        self._opening: list[PlayedNote] = []
        self._resumed: list[PlayedNote] | None = None
        self._onsets = 0
        self._onset_s = self._sounded_s = -math.inf

    def release(self, time_s: float) -> None:
        """Take the end of a note."""
        self._sounded_s = time_s

    def hear(self, note: PlayedNote) -> list[PlayedNote]:
        """Take a note. Return those since the rest once they prove to be the opening, or []."""
        time_s = note[0]
        if self._opening and time_s - self._sounded_s >= _LONG_REST_S:
            self._resumed, self._onsets = [], _OPENING_ONSETS
        self._onsets += time_s - self._onset_s > CHORD_SPREAD_S
        self._onset_s = self._sounded_s = time_s
        if self._onsets <= _OPENING_ONSETS and len(self._opening) < 256:
            self._opening.append(note)
        if (resumed := self._resumed) is None:
            return []
        resumed.append(note)
        if len(resumed) < len(self._opening):
            return []
        self._resumed = None
        likeness = SequenceMatcher(
            None, _in_order(self._opening), _in_order(resumed), False
        ).ratio()
        return resumed if likeness >= _ALIKE else []


def _in_order(notes: list[PlayedNote]) -> list[tuple[int, int]]:
    """Return the channels and pitches in time order, with each chord's in one fixed order."""
    keyed, chord_s, last_s = [], 0.0, -math.inf
    for time_s, channel, pitch in notes:
        chord_s, last_s = time_s if time_s - last_s > CHORD_SPREAD_S else chord_s, time_s
        keyed.append((chord_s, channel, pitch))
    return [(channel, pitch) for _, channel, pitch in sorted(keyed)]
