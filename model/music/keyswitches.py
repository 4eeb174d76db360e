"""Tells keyswitches from music. They pass through to the sampler, and do not affect the curve.

A keyswitch lies outside the instrument's range. That is a guess, which the notes can overrule.
"""

import math
from weakref import WeakKeyDictionary

import numpy as np

from .curve import Floats
from .instruments import AUTO, identify, playing_range
from .notes import PITCH
from .piece import Track
from .steps import steps_of

_MOST_ALONE = 0.3  # of the time may be filled by keyswitches with no note under them
_STRAYS_ARE_MUSIC = 3  # so many "keyswitches" in a row, each after the last, are a line
_STRAYS_ARE_PROOF = 8
_STRAY_GAP_S = 0.06
_music: WeakKeyDictionary[Track, Floats] = WeakKeyDictionary()


def is_outside(pitches: Floats, instrument: str, name: str = "") -> np.ndarray:
    lowest, highest = playing_range(instrument, name)
    return (pitches < lowest) | (pitches > highest)


def keyswitches_in(notes_s: Floats, instrument: str, name: str) -> np.ndarray:
    """Return which notes of a whole track are keyswitches."""
    outside, beyond_all = (is_outside(notes_s[:, PITCH], *x) for x in ((instrument, name), (AUTO,)))
    if (outside & ~beyond_all).any():
        fills_s = (_sounding_s(notes_s[plays]) for plays in (~outside, ~(outside & beyond_all)))
        if next(fills_s) < (1 - _MOST_ALONE) * next(fills_s):  # the name or the program misled
            return outside & beyond_all
    return outside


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
    """Judges one note at a time, as they arrive."""

    def __init__(self) -> None:
        self._range = self._guessed = 0, 127
        self._strays = 0
        self._stray_s = -math.inf
        self.lone: tuple[float, int, int] | None = None  # a stray that is held, with no music since

    def expect(self, playing_range: tuple[int, int]) -> None:
        if playing_range != self._guessed:
            self._range = self._guessed = playing_range
            self._strays = 0

    def is_music(self, now_s: float, pitch: int, velocity: int) -> bool:
        lowest, highest = self._range
        if lowest <= pitch <= highest:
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
