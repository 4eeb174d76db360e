"""Reduces a track to what it is recognised by: its onsets, and short figures of their intervals."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..music.curve import Floats
from ..music.keyswitches import music_in
from ..music.notes import PITCH, START, VELOCITY
from ..music.piece import Piece, Track

FIGURE = 4  # intervals in a row are compared as one, since single notes match by chance
_CHORD_BEATS = 0.07
_SKETCH = 48
_known: WeakKeyDictionary[Track, "OnsetSequence"] = WeakKeyDictionary()


class OnsetSequence(NamedTuple):
    """A value for each onset. A chord is one onset, with its highest pitch."""

    beats: Floats
    tops: np.ndarray
    figures: np.ndarray  # a hash of the intervals that follow, which transposing does not change
    turns: np.ndarray  # a number for the interval before and the one after
    velocities: Floats


def line_of(track: Track) -> OnsetSequence:
    if track not in _known:
        notes = music_in(track)
        firsts = np.flatnonzero(np.diff(notes[:, START], prepend=-np.inf) > _CHORD_BEATS)
        tops = np.maximum.reduceat(notes[:, PITCH], firsts) if len(notes) else notes[:, PITCH]
        steps = np.diff(tops.astype(np.int64), prepend=0, append=[0] * FIGURE) + 128
        figures = sum(steps[1 + n : len(tops) + 1 + n] * 256**n for n in range(FIGURE))
        turns = 256 * steps[: len(tops)] + steps[1 : len(tops) + 1]
        _known[track] = OnsetSequence(
            notes[firsts, START],
            tops.astype(np.int64),
            np.asarray(figures),
            turns,
            notes[firsts, VELOCITY],
        )
    return _known[track]


def figures_of(piece: Piece) -> np.ndarray:
    """Return its figures, each once, and scrambled so that the smallest are a fair sample."""
    figures = np.concatenate([np.zeros(0, np.int64), *(line_of(x).figures for x in piece.tracks)])
    return np.unique(figures.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32))


def sketch_of(piece: Piece) -> list[int]:
    """Return a few figures by which another version of the piece is quickly suspected."""
    return list(figures_of(piece)[:_SKETCH].tolist())


def suggests(sketch: list[int], figures: np.ndarray) -> bool:
    return 8 * int(np.isin(sketch, figures).sum()) >= min(len(sketch), _SKETCH) > 0
