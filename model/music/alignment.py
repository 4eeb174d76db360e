"""Finds the same music in two pieces, by their notes."""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .curve import Floats
from .piece import MAX_PIECE_BEATS, Piece, Span
from .steps import onsets_of

_FIGURE = 4  # onsets in a row are compared as one, since single pitches match by chance
_FEWEST_FIGURES = 3
_LONGEST_EDIT = 12  # figures that differ between two matches, and are still the same passage
_LEAD_BEATS = 0.25  # a mark this soon before a note belongs to it


class Run(NamedTuple):
    """A stretch that two pieces share, as places in the old one and the same places in the new."""

    old: Floats
    new: Floats


def align(old: Piece, new: Piece, old_span: Span, new_span: Span) -> list[Run]:
    """Return the runs that the two spans share. The track with the most varied notes decides."""
    ids = {track.id for track in old.tracks} & {track.id for track in new.tracks}
    if not ids:
        return []
    olds = {key: _figures(old, key, old_span) for key in sorted(ids)}
    leader = max(olds, key=lambda key: len(set(olds[key][1])))
    (old_beats, old_figures), (new_beats, new_figures) = (
        olds[leader],
        _figures(new, leader, new_span),
    )
    blocks = SequenceMatcher(None, old_figures, new_figures, autojunk=False).get_matching_blocks()
    pairs = [
        (first + step, second + step)
        for first, second, size in blocks
        if size >= _FEWEST_FIGURES
        for step in range(size + _FIGURE - 1)
    ]
    rows = np.reshape(pairs, (-1, 2)).astype(int)
    rows = rows[(rows > np.maximum.accumulate(np.vstack(([-1, -1], rows)))[:-1]).all(axis=1)]
    breaks = np.flatnonzero(np.diff(rows, axis=0).max(axis=1, initial=0) > _LONGEST_EDIT) + 1
    return [
        _run(old_beats, new_beats, rows[first:stop], old_span[1])
        for first, stop in pairwise([0, *breaks, len(rows)])
        if first < stop
    ]


def _figures(piece: Piece, track_id: str, span: Span) -> tuple[Floats, list[bytes]]:
    beats, tops = onsets_of(piece.track(track_id).between(*span).notes, piece.tempo)
    return beats, [tops[at : at + _FIGURE] for at in range(len(tops) - _FIGURE + 1)]


def _run(old_beats: Floats, new_beats: Floats, rows: np.ndarray, end_beats: float) -> Run:
    """Extend the matched onsets to just before the first, and as far as the next old onset."""
    old, new = old_beats[rows[:, 0]], new_beats[rows[:, 1]]
    following = np.append(old_beats - _LEAD_BEATS, min(end_beats, MAX_PIECE_BEATS))[rows[-1, 0] + 1]
    tail = max(following - old[-1], 1e-3)
    return Run(*(np.concatenate(([x[0] - _LEAD_BEATS], x, [x[-1] + tail])) for x in (old, new)))
