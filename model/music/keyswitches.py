"""Tells keyswitches from music. They pass through to the sampler, and do not affect the curve.

A note far outside the instrument's range is a keyswitch. Nearer the range, the keys at the top and
the bottom of a track are judged by their notes' lengths, leaps and overlaps with other notes.
"""

import math
from itertools import pairwise

import numpy as np

from ..once import once_for_each
from .curve import Floats
from .instruments import AUTO, identify, playing_range
from .notes import LENGTH, PITCH, START, VELOCITY
from .piece import Track
from .steps import steps_of

_MAX_SHARE_ALONE = 0.3  # of the time, in which keyswitches sound with no other note
BLIP_S = 0.026  # no instrument plays a note this short
_TAP_S = 0.3
_TOGETHER_S = 0.04
_NEAR_S = 2.0
_ALIKE_VELOCITY = 20
_SMALL_LEAP, _FIFTH, _WIDE_LEAP, _FAR_LEAP = 3, 7, 12, 19  # semitones
_SUSPECTS_FOR_MUSIC = 3  # this many in a row, not in one chord, are a melody
_SUSPECTS_TO_WIDEN = 8
_SUSPECT_GAP_S = 0.06


def is_outside(pitches: Floats, instrument: str, name: str = "") -> np.ndarray:
    """Return which pitches lie far outside the instrument's range."""
    lowest, highest = playing_range(instrument, name)
    return (pitches < lowest) | (pitches > highest)


def keyswitches_in(notes_s: Floats, instrument: str, name: str) -> np.ndarray:
    """Return which notes of a whole track are keyswitches."""
    found, beyond_all = (is_outside(notes_s[:, PITCH], *x) for x in ((instrument, name), (AUTO,)))
    if (found & ~beyond_all).any():
        starts_s = notes_s[~found, START]
        first, stop = starts_s.searchsorted(notes_s[:, :2].cumsum(axis=1).T)
        may_be_music = ~(found & (beyond_all | (stop - first > 1)))
        if _sounding_s(notes_s[~found]) < (1 - _MAX_SHARE_ALONE) * _sounding_s(
            notes_s[may_be_music]
        ):
            found, instrument = found & beyond_all, AUTO  # the name or the program misled
    found |= _very_short_outliers(notes_s)
    for side in (1, -1, 1):  # the first side may be clear only once the second's are gone
        if len(rest := np.flatnonzero(~found)):
            found[rest] = _switches_at_edge(notes_s[rest], side, instrument, name)
    return found


def _very_short_outliers(notes_s: Floats) -> np.ndarray:
    """Return which notes are keyswitches by being very short, and above or below all the rest."""
    line = notes_s[notes_s[:, LENGTH] > BLIP_S]
    if 4 * len(line) < len(notes_s) or not len(line):
        return np.zeros(len(notes_s), bool)
    found = (notes_s[:, PITCH] < line[:, PITCH].min()) | (notes_s[:, PITCH] > line[:, PITCH].max())
    leap, overlaps = _leaps_and_overlaps(notes_s[found], line)
    return found & bool(len(leap) and (overlaps | (leap >= _FIFTH)).mean() >= 0.7)


def _switches_at_edge(notes_s: Floats, side: int, instrument: str, name: str) -> np.ndarray:
    """Return which notes are keyswitches among the highest keys (side 1) or the lowest (-1).

    Each gap between the keys that are used is tried as the border, the innermost first.
    """
    heights = side * notes_s[:, PITCH]
    keys = np.unique(heights[heights >= np.median(heights)]).tolist()
    edge = side * playing_range(instrument, name, with_margins=False)[side > 0]
    for inner, key in pairwise(keys):
        is_unplayable, is_far = key > edge, key - inner >= _WIDE_LEAP
        if not is_unplayable and key - inner < _SMALL_LEAP:
            continue
        beyond = heights >= key
        leap, overlaps = _leaps_and_overlaps(notes_s[beyond], notes_s[~beyond])
        # On a key that the instrument has, a long note could be a second voice. Switches that a
        # DAW adds show themselves there by one velocity, which the music does not have.
        velocities = set(notes_s[beyond, VELOCITY])
        is_added = len(velocities) == 1 and velocities.isdisjoint(notes_s[~beyond, VELOCITY])
        is_tap, is_few = notes_s[beyond, LENGTH] <= _TAP_S, 3 * len(leap) < len(notes_s)
        is_foreign = is_unplayable or (is_added and (is_far or len(leap) > 2))
        is_switch = is_foreign & (
            (overlaps & (leap >= _SMALL_LEAP)) | (is_tap & (leap >= _WIDE_LEAP))
        )
        is_switch |= is_few & is_far & is_tap & (leap >= _FAR_LEAP)
        # The further from the music the keys lie, the less else is needed.
        if is_switch.mean() >= (0.4 if is_far else 0.7) and is_switch[heights[beyond] == key].any():
            return beyond
    return np.zeros(len(notes_s), bool)


def _leaps_and_overlaps(notes_s: Floats, others: Floats) -> tuple[Floats, np.ndarray]:
    """Return each note's interval to the `others` nearby, and whether it overlaps one.

    A note that is part of a chord with them, or neither overlaps nor precedes any, gets 0 and
    False.
    """
    starts_s, ends_s = notes_s[:, :2].cumsum(axis=1).T
    following = others[:, START].searchsorted(starts_s - _TOGETHER_S)
    near = (following + np.arange(-2, 3)[:, None]).clip(0, len(others) - 1)
    from_s, to_s = others[near, START], others[near, START] + others[near, LENGTH]
    leap = np.abs(others[near, PITCH] - notes_s[:, PITCH]).min(axis=0)
    shared_s = np.minimum(to_s, ends_s) - np.maximum(from_s, starts_s)
    shorter_s = np.minimum(notes_s[:, LENGTH], to_s - from_s)
    overlaps = (shared_s > np.minimum(shorter_s / 2, 0.15)).any(axis=0)
    slack_s = np.minimum(0.3 * notes_s[:, LENGTH], 0.1)
    is_alike = np.abs(others[near, VELOCITY] - notes_s[:, VELOCITY]) < _ALIKE_VELOCITY
    apart_s = np.maximum(abs(from_s - starts_s), abs(to_s - ends_s))
    is_chord = (is_alike & (apart_s < slack_s)).any(axis=0)
    # A switch comes for the notes that follow it.
    leads = (from_s >= starts_s - _TOGETHER_S) & (from_s < ends_s + _NEAR_S)
    counts = ~is_chord & (leads.any(axis=0) | overlaps)
    return leap * counts, overlaps & counts


def keyswitches(track: Track, instrument: str) -> np.ndarray:
    """Return which of the track's notes are keyswitches, judged as at 120 bpm."""
    if track.holds != "notes":
        return np.full(len(track.notes), track.holds == "keyswitches")
    return keyswitches_in(track.notes * (0.5, 0.5, 1, 1), instrument, track.name)


@once_for_each
def music_in(track: Track) -> Floats:
    """Return a track's notes without the keyswitches that its name and its notes suggest."""
    return track.notes[~keyswitches(track, identify(track.name, track.program))]


def _sounding_s(notes_s: Floats) -> float:
    """Return the total time in which at least one of the notes sounds."""
    steps = steps_of(notes_s) if len(notes_s) else None
    return float((steps.end_s - steps.start_s).sum()) if steps else 0.0


class LiveKeyswitches:
    """A classifier that tells keyswitches from music one note at a time, as they arrive.

    A suspect is a note that is taken for a keyswitch until it proves to be music.
    """

    def __init__(self) -> None:
        self._range = self._guessed = self._playable = 0, 127
        self._played: set[int] = set()  # the keys that have held music
        self._switches: set[int] = set()  # those near the range that have proved to be switches
        self._suspects = 0
        self._suspect_s = -math.inf
        self.lone: tuple[float, int, int] | None = None  # a held suspect, with no music since

    def expect(self, playing_range: tuple[int, int], playable: tuple[int, int]) -> None:
        """Set the instrument's range, with margins and without. A new one resets the learning."""
        if playing_range != self._guessed:
            self._range = self._guessed = playing_range
            self._playable, self._played, self._switches, self._suspects = playable, set(), set(), 0

    def is_music(self, now_s: float, pitch: int, velocity: int) -> bool:
        """Take in a note-on, and return whether it is music rather than a keyswitch.

        Several suspects in a row count as music, and still more widen the range.
        """
        lowest, highest = self._range
        if pitch in self._played or (lowest <= pitch <= highest and not self._is_suspect(pitch)):
            self._suspects, self.lone = 0, None
            return True
        if now_s - self._suspect_s > _SUSPECT_GAP_S:
            self._suspects += 1
        self._suspect_s = now_s
        if self._suspects >= _SUSPECTS_TO_WIDEN:
            self._range = min(lowest, pitch), max(highest, pitch)
        is_music = self._suspects >= _SUSPECTS_FOR_MUSIC
        self.lone = None if is_music else (now_s, pitch, velocity)
        return is_music

    @property
    def has_learned(self) -> bool:
        """Whether any note that was taken for music has proved to be a keyswitch."""
        return bool(self._switches)

    def _is_suspect(self, pitch: int) -> bool:
        """Return whether a key is a known switch, or is unplayable and far from the music."""
        is_playable = self._playable[0] <= pitch <= self._playable[1]
        return pitch in self._switches or (not is_playable and self.is_a_wide_leap(pitch))

    def is_a_wide_leap(self, pitch: int) -> bool:
        """Return whether a key lies an octave or more outside all that has been played."""
        return self._leap_to(pitch) >= _WIDE_LEAP

    def _leap_to(self, pitch: int) -> int:
        """Return by how many semitones a key lies outside those played; 0 or less if inside."""
        return max(min(self._played) - pitch, pitch - max(self._played)) if self._played else 0

    def was_a_switch(self, pitch: int, length_s: float) -> bool:
        """Take in a note-off, and return whether the note was so short as to be a keyswitch.

        It remembers the key as a switch or as music, for later notes.
        """
        is_very_short = length_s <= BLIP_S and (
            not self._played or self._leap_to(pitch) >= _SMALL_LEAP
        )
        if is_very_short:
            self._switches.add(pitch)
        elif length_s > _TAP_S or self._playable[0] <= pitch <= self._playable[1]:
            self._played.add(pitch)
        return is_very_short
