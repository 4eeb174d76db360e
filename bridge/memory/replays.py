"""Judges which remembered passages a stretch with no song position has played again."""

import math
from collections.abc import Mapping

import numpy as np

from ...model.music.curve import Floats
from ...model.music.notes import PITCH, START
from .draft import Draft, Work
from .placing import (
    SLACK_BEATS,
    Pairs,
    Placing,
    by_pairs,
    holds_any,
    pairs_of,
    variety,
    with_places,
)
from .recorder import TWIN, Recording

NEARLY_ALL = 0.85


def as_an_edit(
    draft: Draft, recorded: Mapping[int, Recording], pairs: Pairs, placing: Placing
) -> Work[tuple[Pairs, Placing] | None]:
    """The pairs in the passages that were played again, and their placing. None if none was.

    Each passage is judged alone, since new music that runs on into one meets a note or two of it
    by chance. Most of what was played over it must be its own, on all channels. A roll fits
    anywhere, so a channel counts for as much as it has different pitches.
    """
    touched = [passage[:2] for passage in draft.passages if holds_any(passage, pairs)]
    if not touched or pairs.places[0] < draft.song_end_beats:
        return None
    spans = np.array(touched) - (SLACK_BEATS, 0)
    balance, is_enough = np.zeros(len(spans)), np.zeros(len(spans), dtype=bool)
    for channel, (notes, _) in recorded.items():
        yield
        if not len(notes):
            continue
        placed = with_places(notes, placing)
        played = placed[:, TWIN].searchsorted(spans)
        kinds = np.array([variety(placed[first:stop, PITCH]) for first, stop in played.tolist()])
        yield
        had, found = (
            np.diff(places.searchsorted(spans))[:, 0]
            for places in (
                draft.track(channel).notes[:, START],
                pairs_of(draft, channel, placed).places,
            )
        )
        balance += (had > 0) * kinds * (found / np.diff(played)[:, 0].clip(1) - 0.5)
        is_enough |= found >= had.clip(1, min(3, len(notes)))
    if not len(edited := spans[is_enough & (balance >= 0)]):
        return None
    is_inside = (pairs.places >= edited[0, 0]) & (pairs.places < edited[-1, 1])
    if not is_inside.any():
        return None
    if not is_inside.all():
        pairs = Pairs(*(column[is_inside] for column in pairs))
        yield
        placing = by_pairs(draft, pairs, (placing.times_s[0], placing.times_s[-1]))
    return pairs, placing


def copied_whole(draft: Draft, pairs: Mapping[int, Pairs]) -> Work[set[int]]:
    """The passages of which these hold a newer copy, each by its `played` count.

    It must reach from their first note to their last, and take in every channel: a new tune over
    the same ostinato is another passage.
    """
    spans = np.reshape([passage[:2] for passage in draft.passages], (-1, 2)) - 1e-3
    is_whole = np.ones(len(spans), dtype=bool)
    margins = np.full((2, len(spans), 2), math.inf)  # of the remembered notes, and the recognised
    for channel, track in draft.tracks.items():
        if channel < 0 or not is_whole.any():
            continue
        starts = track.notes[:, START]
        recognised = np.unique(pairs[channel].places if channel in pairs else starts[:0])
        had, had_margins = _coverage(starts[np.diff(starts, prepend=-1) > 0], spans)
        got, got_margins = _coverage(recognised, spans)
        is_whole &= got >= NEARLY_ALL * had
        margins = np.minimum(margins, (had_margins, got_margins))
        yield
    is_whole &= (margins[1] <= margins[0] + SLACK_BEATS).all(axis=1)
    return {draft.passages[index].played for index in np.flatnonzero(is_whole)}


def _coverage(places: Floats, spans: Floats) -> tuple[np.ndarray, Floats]:
    """How many of the places lie in each span, and how near they come to either end."""
    rows, margins = places.searchsorted(spans), np.full(spans.shape, math.inf)
    counts = rows[:, 1] - rows[:, 0]
    margins[counts > 0] = np.abs(places[rows[counts > 0] - (0, 1)] - spans[counts > 0])
    return counts, margins
