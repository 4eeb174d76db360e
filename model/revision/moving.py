"""Moves one mark, drag, re-roll or lock to its place in other music."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..music.locks import Lock
from ..music.piece import MAX_PIECE_BEATS, Span
from ..music.steering import Item, Mark, Nudge, Reroll, TrackIdOrAll
from .alignment import Run
from .runs import NEAR

# A mark with no end takes up this much, and so belongs to the bar that it opens.
_POINT_BEATS = 1e-3


def span_of(item: Item) -> Span:
    """Return the span that an item takes up. It is never empty, nor before the piece's start."""
    if isinstance(item, Mark):
        first, last = item.beats, item.to_beats or 0
    elif isinstance(item, Nudge):
        first, last = item.points[0][0], item.points[-1][0]
    else:
        first, last = item.from_beats, item.to_beats
    return max(first, 0), max(last, max(first, 0) + _POINT_BEATS)


def on_track(item: Item, track: TrackIdOrAll) -> Item:
    """Return the item as that track's."""
    if item.track == track:
        return item
    return replace(item, track=str(track)) if isinstance(item, Lock) else item._replace(track=track)


def moved(item: Item, run: Run) -> Item:
    """Return the part of an item that a run within its span holds, at the run's new places."""
    (first, last), whole = run.old_span, span_of(item)
    # An end that is not cut keeps its exact value.
    first = first if first > whole[0] + NEAR else -np.inf
    last = last if last < whole[1] - NEAR else np.inf
    if (first, last) == (-np.inf, np.inf) and np.abs(run.new - run.old).max() < NEAR:
        return item

    def place(beats: Any) -> Any:
        """Map old beats to new ones, within the limits of a piece."""
        return run.place(np.asarray(beats, float)).clip(-MAX_PIECE_BEATS, MAX_PIECE_BEATS).round(8)

    if isinstance(item, Mark):
        to_beats = None if item.to_beats is None else float(place(min(item.to_beats, last)))
        return item._replace(beats=float(place(max(item.beats, first))), to_beats=to_beats)
    if isinstance(item, Nudge):
        beats, levels = np.array(item.points).T
        kept = np.unique(beats.clip(first, last))
        points = zip(place(kept).tolist(), np.interp(kept, beats, levels).tolist(), strict=True)
        return item._replace(points=tuple(points))
    span = max(item.from_beats, first), min(item.to_beats, last)
    from_beats, to_beats = place(span).tolist()
    if isinstance(item, Reroll):
        return Reroll(from_beats, to_beats, item.track)
    part = item.between(*span)
    lanes = {name: np.column_stack((place(x[:, 0]), x[:, 1])) for name, x in part.lanes.items()}
    if (notes := part.notes) is not None:
        starts, ends = place(notes[:, 0]), place(notes[:, 0] + notes[:, 1])
        notes = np.column_stack((starts, ends - starts, notes[:, 2:]))
    return replace(part, from_beats=from_beats, to_beats=to_beats, lanes=lanes, notes=notes)
