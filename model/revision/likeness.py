"""Judges from an alignment whether two pieces are versions of each other."""

import numpy as np

from ..music.piece import Piece, Track
from .alignment import Alignment
from .figures import onset_sequence

_DISTINCTIVE_FIGURES, _MAX_OCCURRENCES = 12, 4


def are_mostly_the_same(old: Piece, new: Piece, alignment: Alignment) -> bool:
    """Return whether over half of both pieces match. Music that repeats counts once."""
    for side, piece in enumerate((old, new)):
        matched: dict[Track, np.ndarray] = {}
        for match, flags in zip(alignment.track_matches, alignment.matched, strict=True):
            track = (match.old, match.new)[side]
            matched[track] = flags[side] | matched.get(track, False)
        weights = {track: 1 / _figure_counts(track) for track in piece.tracks}
        total = sum(each.sum() for each in weights.values())
        if 2 * sum(weights[track][flags].sum() for track, flags in matched.items()) <= total:
            return False
    return True


def _share_a_passage(alignment: Alignment) -> bool:
    """Return whether any distinctive passage matches. Ostinatos and drums do not count."""
    for match, (_, flags) in zip(alignment.track_matches, alignment.matched, strict=True):
        is_rare = _figure_counts(match.new) <= _MAX_OCCURRENCES
        figures = onset_sequence(match.new).figures
        for row in np.split(np.arange(len(flags)), np.flatnonzero(~flags)):
            is_long = len(row) > _DISTINCTIVE_FIGURES and match.new.holds != "drums"
            if is_long and len(np.unique(figures[row[is_rare[row]]])) >= _DISTINCTIVE_FIGURES:
                return True
    return False


def are_related(old: Piece, new: Piece, alignment: Alignment) -> bool:
    """Return whether two pieces share a distinctive passage or are mostly the same."""
    return _share_a_passage(alignment) or are_mostly_the_same(old, new, alignment)


def _figure_counts(track: Track) -> np.ndarray:
    """Return for each onset how many times its figure occurs in the track."""
    _, index, counts = np.unique(
        onset_sequence(track).figures, return_inverse=True, return_counts=True
    )
    return counts[index]
