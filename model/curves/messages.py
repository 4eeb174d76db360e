"""Turns a lane's values into the few, evenly paced messages that play it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..music.curve import Curve, Floats
from ..music.lanes import DYNAMICS_LANE
from ..music.steps import Steps

MESSAGES_A_SECOND = 80  # for all of a channel's lanes, which leaves room under the promised 100
MAX_STEP = 6  # between two messages under a held note
ENTRY_LEAD_S = 0.02  # how long before a phrase its entry level is written in a file
_FURTHER_LANE_RATE = 20
_CLOSEST_POINTS_S = 0.05
_JOIN_S = 0.8


def gap_s(lanes: Mapping[str, Sequence[int]]) -> dict[str, float]:
    """The least time between two values of each lane, given their controllers."""
    left = MESSAGES_A_SECOND - _FURTHER_LANE_RATE * (len(lanes) - 1)
    return {
        name: len(controllers) / (left if name == DYNAMICS_LANE else _FURTHER_LANE_RATE)
        for name, controllers in lanes.items()
    }


class Points(NamedTuple):
    """Where a track's lanes are drawn: each phrase's start and end, and the frames between."""

    times_s: Floats
    opens: np.ndarray  # whether it is a phrase's entry
    heard: np.ndarray
    read_s: Floats  # where its value is read. An entry takes the first frame within its note.


class Kept(NamedTuple):
    """Messages that stay as they are: a lock's, or the user's own."""

    from_s: float
    to_s: float
    messages: Curve  # the first may lie before `from_s`, as the value in force


def points_of(steps: Steps, frames_s: Floats) -> Points:
    starts_s, firsts = np.unique(steps.phrase_start_s, return_index=True)
    ends_s = steps.phrase_end_s[firsts] - 0.015
    phrase = np.maximum(starts_s.searchsorted(frames_s, side="right") - 1, 0)
    inside = (frames_s > starts_s[phrase] + _CLOSEST_POINTS_S) & (
        frames_s < ends_s[phrase] - _CLOSEST_POINTS_S
    )
    times_s = np.concatenate(
        (starts_s, frames_s[inside], ends_s[ends_s > starts_s + _CLOSEST_POINTS_S])
    )
    order = times_s.argsort()
    times_s, opens = times_s[order], order < len(starts_s)
    following_s = frames_s[np.minimum(frames_s.searchsorted(times_s - 0.03), len(frames_s) - 1)]
    heard = times_s < steps.end_s[steps.index_at(times_s)]
    return Points(times_s, opens, heard, np.where(opens, following_s, times_s))


def messages_of(
    points: Points,
    values: Floats,
    limits: tuple[Floats, Floats] | None,
    gap_s: float,
    kept: Sequence[Kept],
) -> Curve:
    """An entry level just before each phrase, then a glide with no repeats. Rests are silent."""
    values = _inside(np.rint(values), limits, points.opens) if limits else np.rint(values)
    sent = _glide(points, values, gap_s)
    if not kept:
        return sent
    bent = values.copy()
    for span in kept:
        _bend(points, bent, span, sent)
    # Bending leaves the range no further than the kept values themselves do.
    reached = np.concatenate((values, *(span.messages.values for span in kept)))
    sent = _glide(points, bent.clip(reached.min(), reached.max()), gap_s)
    for span in kept:
        sent = _spliced(sent, span, points.times_s[points.opens])
    return sent


def _glide(points: Points, values: Floats, gap_s: float) -> Curve:
    times_s, opens = points.times_s, points.opens[1:]
    spans_s = times_s[1:] - times_s[:-1]
    slots = np.maximum(np.floor(spans_s / gap_s + 1e-6), 1)
    values = _reachable(values, np.where(opens, 127, MAX_STEP * slots), points.heard)
    changes = values[1:] - values[:-1]
    counts = np.minimum(np.abs(changes), np.where(opens, 1, slots)).astype(int)
    before = np.repeat(np.arange(len(counts)), counts)
    share = 1 - (counts.cumsum()[before] - 1 - np.arange(len(before))) / counts[before]
    sent_s = times_s[before] + share * (spans_s - ENTRY_LEAD_S * opens)[before]
    return Curve(
        np.concatenate(([times_s[0] - ENTRY_LEAD_S], sent_s)),
        np.concatenate((values[:1], values[before] + np.floor(share * changes[before] + 0.5))),
    )


def _inside(values: Floats, limits: tuple[Floats, Floats], opens: np.ndarray) -> Floats:
    """Where a limit moves, the points on both sides obey both, so that the glide between does."""
    low, high = np.nan_to_num(limits[0], nan=0), np.nan_to_num(limits[1], nan=127)
    lows, highs = np.maximum(low[:-1], low[1:]), np.minimum(high[:-1], high[1:])
    moving = np.flatnonzero(
        ((low[:-1] != low[1:]) | (high[:-1] != high[1:])) & ~opens[1:] & (lows <= highs)
    )
    for side in (moving, moving + 1):
        values[side] = values[side].clip(lows[moving], highs[moving])
    return values


def _reachable(values: Floats, reach: np.ndarray, heard: np.ndarray) -> Floats:
    """A move that is too steep begins earlier. The highest and the lowest value stay."""
    if (np.abs(np.diff(values)) <= reach).all():
        return values
    climbed = np.concatenate(([0], reach.cumsum()))
    for sign in (1, -1):
        extreme = np.where(heard, sign * values, -np.inf).argmax()
        values = sign * np.maximum(
            sign * values, sign * values[extreme] - np.abs(climbed - climbed[extreme])
        )
    while len(steep := np.flatnonzero(np.abs(np.diff(values)) > reach)):
        values[steep] = values[steep].clip(
            values[steep + 1] - reach[steep], values[steep + 1] + reach[steep]
        )
    return values


def _bend(points: Points, values: Floats, kept: Kept, unbent: Curve) -> None:
    """A phrase that runs into the kept span, or out of it, is bent to meet its value there."""
    times_s, phrase = points.times_s, points.opens.cumsum()
    edges_s = np.array((kept.from_s + 1e-6, kept.to_s - 1e-6))
    offsets = kept.messages.values[[0, -1]] - unbent.held_at(edges_s)
    first, stop = times_s.searchsorted(edges_s)
    values[first:stop] += np.rint(np.interp(times_s[first:stop], edges_s, offsets))
    for side, edge_s, offset, later in zip(
        (slice(0, first), slice(stop, None)), edges_s, offsets, (first, stop), strict=True
    ):
        if 0 < later < len(values) and not points.opens[later]:
            nearness = np.maximum(1 - np.abs(times_s[side] - edge_s) / _JOIN_S, 0)
            share = (1 - np.cos(np.pi * nearness)) / 2 * (phrase[side] == phrase[later])
            values[side] += np.rint(offset * share)


def _spliced(sent: Curve, kept: Kept, entries_s: Floats) -> Curve:
    """An entry just before the span is the span's own, and so is the value in force there."""
    from_s, to_s, messages = kept
    own_s = np.maximum(messages.times_s, from_s - ENTRY_LEAD_S)
    first, stop = sent.times_s.searchsorted((min(own_s[0], from_s) - 1e-6, to_s - 1e-6))
    before, after = sent[:first], sent[stop:]
    # The next phrase's entry may have fallen inside the span, or have been left out as a repeat.
    for entry_s in entries_s[entries_s.searchsorted(to_s - 1e-6) :][:1]:
        at_s = max(entry_s - ENTRY_LEAD_S, to_s)
        if not len(after) or after.times_s[0] > at_s + 1e-6:
            after = Curve.joined([Curve.of([at_s], [sent.held_at(at_s)]), after])
    own = Curve(own_s, messages.values)
    if first and before.values[-1] == own.values[0]:
        is_due_before = messages.times_s[0] < own_s[0] - 1e-6
        before, own = (before, own[1:]) if is_due_before else (before[:-1], own)
    return Curve.joined(
        [before, own, after[int(len(after) and after.values[0] == messages.values[-1]) :]]
    )
