"""Fingerprints tracks by their figures: runs of four melodic intervals, one from each onset."""

from typing import NamedTuple

import numpy as np

from ..music.curve import Floats
from ..music.keyswitches import music_in
from ..music.notes import PITCH, START, VELOCITY
from ..music.piece import Piece, Track
from ..once import once_for_each

FIGURE_INTERVALS = 4  # consecutive intervals compared as a unit, since single notes match by chance
_CHORD_BEATS = 0.07
_SKETCH_SIZE = 48


class OnsetSequence(NamedTuple):
    """A track's melody as arrays with a value for each onset. A chord counts as its top note."""

    beats: Floats
    tops: np.ndarray  # the highest pitch
    figures: np.ndarray  # a hash of the intervals that follow, which transposing does not change
    turns: np.ndarray  # a hash of the interval before and the one after
    velocities: Floats


@once_for_each
def onset_sequence(track: Track) -> OnsetSequence:
    """Return the track's `OnsetSequence`, without keyswitches."""
    notes = music_in(track)
    firsts = np.flatnonzero(np.diff(notes[:, START], prepend=-np.inf) > _CHORD_BEATS)
    pitches = notes[:, PITCH].astype(np.int64)
    tops = np.maximum.reduceat(pitches, firsts) if len(notes) else pitches
    intervals = np.diff(tops, prepend=0, append=[0] * FIGURE_INTERVALS) + 128
    figures = sum(intervals[1 + n : len(tops) + 1 + n] * 256**n for n in range(FIGURE_INTERVALS))
    turns = 256 * intervals[: len(tops)] + intervals[1 : len(tops) + 1]
    beats, velocities = notes[firsts, START], notes[firsts, VELOCITY]
    return OnsetSequence(beats, tops, np.asarray(figures), turns, velocities)


def figures_of(piece: Piece) -> np.ndarray:
    """Return the piece's distinct figures, hashed and sorted so that any prefix is a sample."""
    figures = np.concatenate(
        [np.zeros(0, np.int64), *(onset_sequence(x).figures for x in piece.tracks)]
    )
    return np.unique(figures.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32))


def sketch_of(piece: Piece) -> list[int]:
    """Return a small sample of the piece's figures, a fingerprint for `sketch_matches`."""
    return list(figures_of(piece)[:_SKETCH_SIZE].tolist())


def sketch_matches(sketch: list[int], figures: np.ndarray) -> bool:
    """Return whether an eighth or more of a sketch is in `figures`, a hint of the same piece."""
    return 8 * int(np.isin(sketch, figures).sum()) >= min(len(sketch), _SKETCH_SIZE) > 0
