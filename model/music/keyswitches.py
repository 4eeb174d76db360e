"""Tells keyswitches from music. They pass through to the sampler, and do not affect the curve.

A note far outside the instrument's range is a keyswitch. Nearer the range, the keys at the top and
the bottom of a track are judged by how their notes behave: by length, leap and company.
"""

import math
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from .curve import Floats
from .instruments import AUTO, identify, playing_range
from .notes import LENGTH, PITCH, START, VELOCITY
from .piece import Track
from .steps import steps_of

_MOST_ALONE = 0.3  # of the time may be filled by keyswitches with no note under them
BLIP_S = 0.026  # no instrument plays a note this short
_TAP_S = 0.3
_TOGETHER_S = 0.04
_NEAR_S = 2.0
_ALIKE_VELOCITY = 20
_SMALL_LEAP, _FIFTH, _WIDE_LEAP, _FAR_LEAP = 3, 7, 12, 19  # semitones
_STRAYS_ARE_MUSIC = 3  # so many "keyswitches" in a row, each after the last, are a line
_STRAYS_ARE_PROOF = 8
_STRAY_GAP_S = 0.06
_music: WeakKeyDictionary[Track, Floats] = WeakKeyDictionary()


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
        if _sounding_s(notes_s[~found]) < (1 - _MOST_ALONE) * _sounding_s(notes_s[may_be_music]):
            found, instrument = found & beyond_all, AUTO  # the name or the program misled
    found |= _blips_beside_the_line(notes_s)
    for side in (1, -1, 1):  # the first side may be clear only once the second's are gone
        if len(rest := np.flatnonzero(~found)):
            found[rest] = _switches_at_edge(notes_s[rest], side, instrument, name)
    return found


def _blips_beside_the_line(notes_s: Floats) -> np.ndarray:
    """Return the notes that are too short to be played, on keys beyond all the longer notes'."""
    line = notes_s[notes_s[:, LENGTH] > BLIP_S]
    if 4 * len(line) < len(notes_s) or not len(line):
        return np.zeros(len(notes_s), bool)
    found = (notes_s[:, PITCH] < line[:, PITCH].min()) | (notes_s[:, PITCH] > line[:, PITCH].max())
    leap, crosses = _against(notes_s[found], line)
    return found & bool(len(leap) and (crosses | (leap >= _FIFTH)).mean() >= 0.7)


def _switches_at_edge(notes_s: Floats, side: int, instrument: str, name: str) -> np.ndarray:
    """Return the keyswitches among the highest keys (side 1) or the lowest (side -1).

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
        leap, crosses = _against(notes_s[beyond], notes_s[~beyond])
        # On a key that the instrument has, a long note could be a second voice. Switches that a
        # DAW adds show themselves there by one velocity, which the music does not have.
        velocities = set(notes_s[beyond, VELOCITY])
        is_added = len(velocities) == 1 and velocities.isdisjoint(notes_s[~beyond, VELOCITY])
        is_tap, is_few = notes_s[beyond, LENGTH] <= _TAP_S, 3 * len(leap) < len(notes_s)
        is_foreign = is_unplayable or (is_added and (is_far or len(leap) > 2))
        seems = is_foreign & ((crosses & (leap >= _SMALL_LEAP)) | (is_tap & (leap >= _WIDE_LEAP)))
        seems |= is_few & is_far & is_tap & (leap >= _FAR_LEAP)
        # The further from the music the keys lie, the less else is needed.
        if seems.mean() >= (0.4 if is_far else 0.7) and seems[heights[beyond] == key].any():
            return beyond
    return np.zeros(len(notes_s), bool)


def _against(notes_s: Floats, others: Floats) -> tuple[Floats, np.ndarray]:
    """Return each note's leap from the other notes about it, and whether it cuts across them.

    A note that starts and ends with another is part of a chord, and has neither.
    """
    starts_s, ends_s = notes_s[:, :2].cumsum(axis=1).T
    following = others[:, START].searchsorted(starts_s - _TOGETHER_S)
    near = (following + np.arange(-2, 3)[:, None]).clip(0, len(others) - 1)
    from_s, to_s = others[near, START], others[near, START] + others[near, LENGTH]
    leap = np.abs(others[near, PITCH] - notes_s[:, PITCH]).min(axis=0)
    shared_s = np.minimum(to_s, ends_s) - np.maximum(from_s, starts_s)
    crosses = (shared_s > np.minimum(np.minimum(notes_s[:, LENGTH], to_s - from_s) / 2, 0.15)).any(
        axis=0
    )
    slack_s = np.minimum(0.3 * notes_s[:, LENGTH], 0.1)
    is_alike = np.abs(others[near, VELOCITY] - notes_s[:, VELOCITY]) < _ALIKE_VELOCITY
    is_chord = (is_alike & (np.maximum(abs(from_s - starts_s), abs(to_s - ends_s)) < slack_s)).any(
        0
    )
    # A switch comes for the notes that follow it.
    leads = (from_s >= starts_s - _TOGETHER_S) & (from_s < ends_s + _NEAR_S)
    counts = ~is_chord & (leads.any(axis=0) | crosses)
    return leap * counts, crosses & counts


def music_in(track: Track) -> Floats:
    """Return a track's notes without the keyswitches that its name and its notes suggest."""
    if track not in _music:
        found = keyswitches_in(
            track.notes * (0.5, 0.5, 1, 1), identify(track.name, track.program), track.name
        )
        _music[track] = track.notes[
            ~found if track.holds == "notes" else np.full(len(found), track.holds == "drums")
        ]
    return _music[track]


def _sounding_s(notes_s: Floats) -> float:
    steps = steps_of(notes_s) if len(notes_s) else None
    return float((steps.end_s - steps.start_s).sum()) if steps else 0.0


class LiveKeyswitches:
    """Judges one note at a time, as they arrive.

    A stray is a note that is taken for a keyswitch until it proves to be music.
    """

    def __init__(self) -> None:
        self._range = self._guessed = self._playable = 0, 127
        self._played: set[int] = set()  # the keys that have held music
        self._switches: set[int] = set()  # those near the range that have proved to be switches
        self._strays = 0
        self._stray_s = -math.inf
        self.lone: tuple[float, int, int] | None = None  # a stray that is held, with no music since

    def expect(self, playing_range: tuple[int, int], playable: tuple[int, int]) -> None:
        """Set the instrument's range, with its margins and without."""
        if playing_range != self._guessed:
            self._range = self._guessed = playing_range
            self._playable, self._played, self._switches, self._strays = playable, set(), set(), 0

    def is_music(self, now_s: float, pitch: int, velocity: int) -> bool:
        lowest, highest = self._range
        if pitch in self._played or (lowest <= pitch <= highest and not self._is_stray(pitch)):
            self._strays, self.lone = 0, None
            return True
        if now_s - self._stray_s > _STRAY_GAP_S:
            self._strays += 1
        self._stray_s = now_s
        if self._strays >= _STRAYS_ARE_PROOF:
            self._range = min(lowest, pitch), max(highest, pitch)
        is_music = self._strays >= _STRAYS_ARE_MUSIC
        self.lone = None if is_music else (now_s, pitch, velocity)
        return is_music

    @property
    def has_learned(self) -> bool:
        """Whether any note that was taken for music has proved to be a keyswitch."""
        return bool(self._switches)

    def _is_stray(self, pitch: int) -> bool:
        is_playable = self._playable[0] <= pitch <= self._playable[1]
        return pitch in self._switches or (not is_playable and self.is_a_wide_leap(pitch))

    def is_a_wide_leap(self, pitch: int) -> bool:
        return self._leap_to(pitch) >= _WIDE_LEAP

    def _leap_to(self, pitch: int) -> int:
        """Return how far a key lies outside all that has been played."""
        return max(min(self._played) - pitch, pitch - max(self._played)) if self._played else 0

    def was_a_switch(self, pitch: int, length_s: float) -> bool:
        """Judge a note again when its key comes up, since its length is known only then."""
        is_blip = length_s <= BLIP_S and (not self._played or self._leap_to(pitch) >= _SMALL_LEAP)
        if is_blip:
            self._switches.add(pitch)
        elif length_s > _TAP_S or self._playable[0] <= pitch <= self._playable[1]:
            self._played.add(pitch)
        return is_blip
