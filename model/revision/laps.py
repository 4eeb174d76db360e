"""Finds the notes of one pass again in another, where neither has song position."""

from dataclasses import replace
from functools import lru_cache

from ..music.piece import Piece, Span
from .alignment import Run, align
from .figures import onset_sequence
from .music import WHOLE, Music
from .runs import with_rewritten_bars

_PASS_BEGINS = -0.2  # what a pass has before this was only carried over from earlier bars


def runs_of_lap(old: Piece, lap: Span, new: Music) -> list[Run]:
    """Return where one lap of an old pass lies in the new music's first lap."""
    return _matching_runs(_lap(old, lap), _lap(new.piece, new.laps[0]))


@lru_cache(maxsize=64)
def _lap(piece: Piece, span: Span) -> Piece:
    """Return the part of a piece that lies within a span."""
    if span == WHOLE:
        return piece
    return replace(piece, tracks=tuple(x.between(*span) for x in piece.tracks))


@lru_cache(maxsize=1024)
def _matching_runs(was: Piece, now: Piece) -> list[Run]:
    """Return the stretches that two passes share. Each needs several matching onsets."""
    alignment = align(was, now, ids_are_stable=True)
    fewest = min(7, sum(len(onset_sequence(x).beats) for x in was.tracks))
    return [
        x.within(max(x.new[0] - 0.25 * (index == 0), float(x.place(_PASS_BEGINS))), x.new[-1])
        for index, x in enumerate(with_rewritten_bars(alignment.runs_with(fewest)))
    ]
