"""Notices a host whose song position counts clock ticks where the standard counts sixteenths.

Ardour 7 does so, which makes its position six times too large. Only remembered notes can show it.
"""

from ....model.music.notes import PITCH, START
from ...common.memory.remembered import Remembered

_TICKS_A_SIXTEENTH = 6
_WITHIN_BEATS = 0.3
_CONVINCING_NOTES, _MOST_MISSES = 4, 3


class PositionCheck:
    """Compares the first notes after a MIDI song position with the song, under both readings."""

    def __init__(self) -> None:
        self._scale = 1.0
        self._other_scale = 1 / _TICKS_A_SIXTEENTH
        self._error_beats = 0.0  # if the other reading is right; 0 once that is settled
        self._lead = self._misses = 0

    def read(self, sixteenths: int) -> float:
        """Return a song position message's place in beats, and begin to check it."""
        self._error_beats = sixteenths / 4 * (self._other_scale - self._scale)
        self._lead = self._misses = 0
        return sixteenths / 4 * self._scale

    def correction(self, song: Remembered, beats: float, pitch: int) -> float:
        """Take a note at its stated place. Return the beats to add, once they are sure, or 0."""
        if not (error := self._error_beats):
            return 0.0
        as_stated, otherwise = (_has_note(song, at, pitch) for at in (beats, beats + error))
        self._lead += otherwise - as_stated
        self._misses += not otherwise
        if self._lead < _CONVINCING_NOTES:
            self._error_beats *= self._misses < _MOST_MISSES
            return 0.0
        self._scale, self._other_scale, self._error_beats = self._other_scale, self._scale, 0.0
        return error


def _has_note(song: Remembered, beats: float, pitch: int) -> bool:
    """Return whether a note of that pitch starts near that place."""
    first, stop = song.notes[:, START].searchsorted((beats - _WITHIN_BEATS, beats + _WITHIN_BEATS))
    return pitch in song.notes[first:stop, PITCH]
