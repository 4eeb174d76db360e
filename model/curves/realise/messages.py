"""Turns a lane's values into the few, evenly paced messages that play it."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...music.curve import Curve, Floats, SplicedCurve
from ...music.lanes import DYNAMICS_LANE
from ...music.steps import FOREVER_S
from ..hand import GLIDE_S, HAND_SPEED
from ..hear.points import Points
from ..own_values import KeptSpan
from ..performance import ENTRY_LEAD_S

MESSAGES_A_SECOND = 80  # for all of a channel's lanes, which leaves room under the promised 100
MAX_STEP = 6  # between two messages under a held note
_FURTHER_LANE_RATE = 20
_CHANGE_MESSAGES = 8  # in the ENTRY_LEAD_S after a note's start, where the level steps


def gap_s(lanes: Mapping[str, Sequence[int]]) -> dict[str, float]:
    """Return the least time between two values of each lane, within a channel's message rate."""
    left = MESSAGES_A_SECOND - _FURTHER_LANE_RATE * (len(lanes) - 1)
    return {
        name: len(controllers) / (left if name == DYNAMICS_LANE else _FURTHER_LANE_RATE)
        for name, controllers in lanes.items()
    }


def at_hand_speed(points: Points, values: Floats, asked_steps: Floats, has_range: bool) -> Floats:
    """Return the values eased to what a hand can do, beyond the steps that the user asked for."""
    spans_s = points.times_s[1:] - points.times_s[:-1]
    reach = HAND_SPEED * spans_s + asked_steps + 127 * points.opens[1:]
    # Rounded, so that the float error of other phrases cannot tip a value that lies on a half.
    return _slope_limited(values, reach, points.heard, has_range).round(8)


def with_phrases(sent: Curve, new: Curve, points: Points, are_first: bool) -> Curve:
    """Return `sent` with `new` for the phrases of `points`. Only a track's first entry is new."""
    from_s, to_s = float(points.times_s[0]) - 1e-6, float(points.times_s[-1]) + 1e-6
    return SplicedCurve(sent, (-FOREVER_S if are_first else from_s, to_s), new[not are_first :])


def messages_of(
    points: Points,
    values: Floats,
    limits: tuple[Floats, Floats] | None,
    gap_s: float,
    kept: Sequence[KeptSpan],
) -> Curve:
    """Return the controller messages that play a lane's values, with the kept spans spliced in.

    Each phrase gets an entry value just before it, then a glide with no repeats. Rests get none.
    """
    values, may_jump = np.rint(values), points.opens[1:].copy()
    if limits:
        changes = _clip_at_limit_changes(values, limits, points.opens)
        may_jump[changes] = may_jump[np.maximum(changes - 1, 0)] = True
    sent = _glide(points, values, gap_s, may_jump, bool(limits))
    if not kept:
        return sent
    bent = values.copy()
    for span in kept:
        _bend_to_meet(points, bent, span, sent)
    # Bending leaves the range no further than the kept values themselves do.
    all_values = np.concatenate((values, *(span.messages.values for span in kept)))
    sent = _glide(
        points, bent.clip(all_values.min(), all_values.max()), gap_s, may_jump, bool(limits)
    )
    for index, span in enumerate(kept):
        # A value that an earlier span holds is sent again after this one, as an entry is.
        resumes_s = [span.to_s] * any(x.from_s < span.to_s < x.to_s for x in kept[:index])
        sent = _spliced(sent, span, np.union1d(points.times_s[points.opens], resumes_s))
    return sent


def _glide(
    points: Points, values: Floats, gap_s: float, may_jump: np.ndarray, keeps_extremes: bool
) -> Curve:
    """Return messages that go from point to point in small steps, about `gap_s` apart or more."""
    times_s, opens = points.times_s, points.opens[1:]
    spans_s = times_s[1:] - times_s[:-1]
    slots = np.maximum(np.floor(spans_s / gap_s + 1e-6), 1)
    quick = max(int(_CHANGE_MESSAGES / (gap_s * MESSAGES_A_SECOND) ** (3 / 2) + 1e-6), 1)
    most = np.where(np.abs(spans_s - ENTRY_LEAD_S - 1e-3) < 1e-5, quick, slots)
    values = _slope_limited(
        values, np.where(may_jump, 127, MAX_STEP * most), points.heard, keeps_extremes
    )
    changes = values[1:] - values[:-1]
    slots = np.maximum(slots, np.ceil(np.abs(changes) / MAX_STEP))
    counts = np.minimum(np.abs(changes), np.where(opens, 1, slots)).astype(int)
    before = np.repeat(np.arange(len(counts)), counts)
    share = 1 - (counts.cumsum()[before] - 1 - np.arange(len(before))) / counts[before]
    sent_s = times_s[before] + share * (spans_s - ENTRY_LEAD_S * opens)[before]
    return Curve(
        np.concatenate(([times_s[0] - ENTRY_LEAD_S], sent_s)),
        np.concatenate((values[:1], values[before] + np.floor(share * changes[before] + 1 / 2))),
    )


def _clip_at_limit_changes(
    values: Floats, limits: tuple[Floats, Floats], opens: np.ndarray
) -> np.ndarray:
    """Clip, in place, the points on both sides of each change of limits, and return the first."""
    low, high = np.nan_to_num(limits[0], nan=0), np.nan_to_num(limits[1], nan=127)
    lows, highs = np.maximum(low[:-1], low[1:]), np.minimum(high[:-1], high[1:])
    moving = np.flatnonzero(
        ((low[:-1] != low[1:]) | (high[:-1] != high[1:])) & ~opens[1:] & (lows <= highs)
    )
    for side in (moving, moving + 1):
        values[side] = values[side].clip(lows[moving], highs[moving])
    return moving


def _slope_limited(
    values: Floats, reach: np.ndarray, heard: np.ndarray, keeps_extremes: bool
) -> Floats:
    """Return the values eased so that no move between points exceeds its `reach`.

    A rise ends later and a fall begins earlier, so a soft note is never lifted by a loud one beside
    it. With `keeps_extremes`, the highest value is still reached.
    """
    if (np.abs(values[1:] - values[:-1]) <= reach).all():
        return values
    climbed = np.concatenate(([0], reach.cumsum()))
    lowest, top = np.where(heard, values, np.inf).argmin(), values[heard].max(initial=0)
    ceiling = values[lowest] + np.abs(climbed - climbed[lowest])
    forward = np.minimum.accumulate(values - climbed) + climbed
    backward = np.minimum.accumulate((values + climbed)[::-1])[::-1] - climbed
    eased = np.minimum(forward, backward)
    if keeps_extremes:
        highest = np.where(heard, values - 127 * (ceiling < top), -np.inf).argmax()
        eased = np.maximum(eased, top - np.abs(climbed - climbed[highest]))
    return np.minimum(eased, ceiling)


def _bend_to_meet(points: Points, values: Floats, kept: KeptSpan, unbent: Curve) -> None:
    """Shift `values` in place, so that a phrase running into or out of a kept span meets it."""
    times_s, phrase = points.times_s, points.opens.cumsum()
    edges_s = np.array((kept.from_s + 1e-6, kept.to_s - 1e-6))
    offsets = kept.messages.values[[0, -1]] - unbent.held_at(edges_s)
    first, stop = times_s.searchsorted(edges_s)
    values[first:stop] += np.rint(np.interp(times_s[first:stop], edges_s, offsets))
    for side, edge_s, offset, later in zip(
        (slice(0, first), slice(stop, None)), edges_s, offsets, (first, stop), strict=True
    ):
        if 0 < later < len(values) and not points.opens[later]:
            nearness = np.maximum(1 - np.abs(times_s[side] - edge_s) / GLIDE_S, 0)
            share = (1 - np.cos(np.pi * nearness)) / 2 * (phrase[side] == phrase[later])
            values[side] += np.rint(offset * share)


def _spliced(sent: Curve, kept: KeptSpan, entries_s: Floats) -> Curve:
    """Return `sent` with a kept span's messages in place of its own there.

    The span's opening value is sent just before it, and the next phrase's entry value is restored.
    """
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
