"""Takes out of a file what Hairpin once exported into it, and keeps what the user did to that.

A file has lost its link to the export, and its ticks may be rounded. So each lane is searched for
stretches of recorded exports. Those make a record like that of a REAPER take, and `claim` decides.
"""

import contextlib
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..music.controllers import CONTROL
from ..music.curve import Floats, index_ranges, nearest_indices, true_stretches
from ..music.notes import in_time_order
from ..music.piece import Fix, Piece, Track
from ..revision import points
from ..revision.ownership import claim
from ..revision.points import NO_KEYS, SQUARE, Keys
from ..revision.record import Record, Source, note_keys, notes_digest
from .exports import SAME_BEATS, ExportedLane, controller_messages, exports_like, matching_indices
from .velocities import PlayedVelocities, window_keys

_WINDOW = 6  # this many consecutive messages must match
_FEWEST_MOVED = 16  # and this many in all where they were moved, as any two ramps are alike
_MOST_TRIES, _MOST_OCCURRENCES = 24, 64
_TICKS_A_BEAT = 15_360
_NUDGE_BEATS = 0.15


class _Stretch(NamedTuple):
    """Some messages in a row that are as they were exported."""

    first: int
    last: int
    lane: ExportedLane
    shift: float
    exported: np.ndarray  # the index of each in `lane`


def without_our_curves(piece: Piece, keeps_curves: bool = False) -> Piece:
    """Return the piece without the curves and velocities that Hairpin once exported into it.

    The user's values that the export replaced are restored, and later edits become `Fix` objects.
    With `keeps_curves`, the curves stay, and the track without them is its `without_ours`.
    """
    lanes = [
        _Lane(track, controller)
        for track in piece.tracks
        for controller in np.unique(track.events[track.events[:, 1] == CONTROL, 2]).tolist()
    ]
    index, velocities = _Index(lanes), PlayedVelocities(piece.tracks)

    def is_wanted(controllers: Collection[int], sequences: Keys) -> bool:
        return not index.controllers.isdisjoint(controllers) or velocities.may_be_in(sequences)

    for export in exports_like(piece, is_wanted):
        if is_used := index.search(export.lanes):
            index = _Index(lanes)
        if velocities.search(export.velocities) or is_used:
            with contextlib.suppress(OSError):
                os.utime(export.path)  # so that a record in use is the last to go
    played = {track.id: track for track in velocities.restored()}
    by_id = played.copy()
    for lane in (each for each in lanes if each.stretches):
        by_id[lane.track.id] = lane.taken_out_of(by_id[lane.track.id])
    for key in (x for x in played if keeps_curves and by_id[x] is not played[x]):
        by_id[key] = replace(played[key], without_ours=by_id[key])
    found = tuple(by_id.values())
    return piece if found == piece.tracks else replace(piece, tracks=found)


class _Lane:
    """A track's messages on one controller, and the stretches of them that are known exports'."""

    def __init__(self, track: Track, controller: float) -> None:
        self.track, self.controller = track, int(controller)
        self.messages = controller_messages(track, self.controller)
        self.stretches: list[_Stretch] = []
        self.is_linked = np.zeros(len(self.messages) - 1, bool)  # to the next, as in some export

    def find(self, lane: ExportedLane, shift: float) -> bool:
        """Add the stretches that lie as in an exported lane. Return whether any was news."""
        messages, drawn, starts = self.messages, lane.messages, self.track.notes[:, 0]
        matches = matching_indices(messages, drawn, shift)
        # Messages that a DAW put on one tick have become one, so a few may be missing there.
        skipped = drawn[matches[1:], 0] - drawn[np.minimum(matches[:-1] + 1, matches[1:]), 0]
        if matches[1] == 1 and messages[0, 1] == drawn[0, 1]:  # an export opens at bar 1
            matches[0], skipped[0] = 0, 0
        goes_on = (matches[:-1] >= 0) & (matches[1:] > matches[:-1]) & (skipped < 2 * SAME_BEATS)
        edges = true_stretches(goes_on)
        is_moved, onsets, found = abs(shift) > SAME_BEATS, lane.onsets + shift, []
        for first, last in edges[edges[:, 1] - edges[:, 0] >= _WINDOW - 1].tolist():
            # A curve that was moved without its notes counts as the user's edit.
            under = onsets[slice(*onsets.searchsorted(messages[[first, last], 0] + (-0.3, 0.3)))]
            is_there = starts.searchsorted(under + _NUDGE_BEATS) > starts.searchsorted(
                under - _NUDGE_BEATS
            )
            if not is_moved or is_there.sum() >= 0.75 * len(under):
                found.append(_Stretch(first, last, lane, shift, matches[first : last + 1]))
        count = sum(x.last + 1 - x.first for x in found)
        ends = [x.exported[[-1, 0]] for x in self.stretches if x.lane is lane]
        adjoins = any(np.abs(x.exported[[0, -1]] - end).min() <= 2 for x in found for end in ends)
        is_sure = not is_moved or adjoins or count >= min(_FEWEST_MOVED, len(drawn))
        if is_news := is_sure and not all(self.is_linked[x.first : x.last].all() for x in found):
            self.stretches += found
            for each in found:
                self.is_linked[each.first : each.last] = True
        return is_news

    def taken_out_of(self, track: Track) -> Track:
        """Return the track without these messages, but with the user's as events or as fixes."""
        beats, replaced = self.messages[:, 0], dict[float, float]()
        is_known = np.zeros(len(beats), bool)
        for first, last, lane, shift, _ in self.stretches:
            if not is_known[first : last + 1].all():
                at = lane.replaced[:, 0] + shift
                rows = lane.replaced[
                    (at > (beats[first - 1] if first else -np.inf)) & (at <= beats[last])
                ]
                replaced |= {max(round(x + shift, 2), 0): value for x, value in rows.tolist()}
            is_known[first : last + 1] = True
        is_other = (track.events[:, 1] != CONTROL) | (track.events[:, 2] != self.controller)
        restored = [(at, CONTROL, self.controller, value) for at, value in replaced.items()]
        events = in_time_order(np.vstack((track.events[is_other], *restored)))
        return replace(track, events=events, fixes=(*track.fixes, *self._fixes(is_known)))

    def _keys(self, rows: Floats) -> Keys:
        return points.keys_of(self.controller, rows[:, 0] * _TICKS_A_BEAT, rows[:, 1], SQUARE)

    def _fixes(self, is_known: np.ndarray) -> Iterator[Fix]:
        """Yield a fix for each of the user's gestures, with the messages just as they are heard."""
        beats, notes, keys = self.messages[:, 0], self.track.notes, self._keys(self.messages)
        starts, ends = notes[:, 0], notes[:, :2].sum(axis=1)
        ticks = np.rint(np.column_stack((starts, ends)) * _TICKS_A_BEAT)
        source = Source(np.column_stack((ticks, 0 * starts, notes[:, 2:])).astype(np.int64), keys)
        is_ours, held_until = self._exported_as_ours()
        gone, onsets = self._deleted(is_known)
        drawn = points.merged([keys[is_ours], gone[~points.among(gone, keys)]])
        lanes = np.array([self.controller])
        record = Record(notes_digest(source), 0, lanes, drawn, notes=note_keys(onsets, 0 * onsets))
        owner = claim(source, record, NO_KEYS, _TICKS_A_BEAT, is_heard=True)
        exported_end = max(x.lane.messages[-1, 0] + x.shift for x in self.stretches)
        for run in zip(*(owner.theirs[edges] for edges in owner.runs), strict=True):
            first, last = keys.searchsorted(run, side="right") - 1
            # A message holds until the next, for as long as notes sound.
            following = beats[last + 1] if last + 1 < len(beats) else np.inf
            begun = starts <= (
                following if last + 1 < len(beats) else max(exported_end, beats[last])
            )
            until = min(following - 1e-3, ends[begun].max(initial=0), held_until[last])
            rows = self.messages[first : last + 1].tolist()
            rows += [(float(until), rows[-1][1])] * bool(until > beats[last] + 1e-3)
            yield Fix(self.controller, tuple((at, int(value)) for at, value in rows))

    def _exported_as_ours(self) -> tuple[np.ndarray, Floats]:
        """Return which messages an export drew, and where those of its fixes ceased to hold."""
        is_drawn = np.zeros(len(self.messages), bool)
        held_until = np.full(len(self.messages), np.inf)
        for first, last, lane, shift, exported in self.stretches:
            spans = np.vstack((lane.fixed, (np.inf, np.inf)))
            starts, stops = lane.messages[:, 0].searchsorted(np.add(spans, (-1e-3, 1e-3))).T
            fix = stops.searchsorted(exported, side="right")
            is_drawn[first : last + 1] |= exported < starts[fix]
            # A part of a fix may be an earlier export's curve, if the user has undone the rest.
            is_whole = (
                (exported >= starts[fix])
                & (starts[fix] >= exported[0])
                & (stops[fix] <= exported[-1] + 1)
            )
            held_until[first : last + 1][is_whole] = spans[fix[is_whole], 1] + shift
        return is_drawn & np.isinf(held_until), held_until

    def _deleted(self, is_known: np.ndarray) -> tuple[Keys, Keys]:
        """Return the exported points that are missing between stretches, and their notes' ticks."""
        beats, starts, known = self.messages[:, 0], self.track.notes[:, 0], np.flatnonzero(is_known)
        gone, onsets = [NO_KEYS], [np.zeros(0)]
        firsts = {(x.first, id(x.lane)): x for x in self.stretches}
        for _, last, lane, shift, exported in self.stretches:
            if last == known[-1] or self.is_linked[last]:
                continue
            following = known[known.searchsorted(last, side="right")]
            # Where another export follows at once, or bars that were moved, that is a seam.
            after, is_gap = firsts.get((following, id(lane))), beats[following] - beats[last] > 1
            if following > last + 1 or (after and (after.shift == shift or is_gap)):
                rows = lane.messages[exported[-1] + 1 : after.exported[0] if after else None]
                if after and after.shift != shift:  # the later ones' notes may have been moved
                    rows = rows[:1]
                rows, at = np.add(rows, (shift, 0)), lane.onsets + shift
                gone.append(self._keys(rows[rows[:, 0] < beats[following] - SAME_BEATS]))
                first, stop = at.searchsorted((beats[last], beats[following] + _NUDGE_BEATS))
                onsets.append(at[max(first - 1, 0) : stop])
        at = np.concatenate(onsets)
        nearest = starts[nearest_indices(starts, at)] if len(starts) else at
        at = np.where(np.abs(nearest - at) < _NUDGE_BEATS, nearest, at)
        return points.merged(gone), np.rint(at * _TICKS_A_BEAT).astype(np.int64)


def _windows(lanes: Sequence[Floats]) -> tuple[Keys, Floats]:
    """Return the key of each window of messages, and its lane's number and first and last beat."""
    rows = np.concatenate([np.zeros((0, 2)), *lanes])
    number = np.repeat(np.arange(len(lanes)), list(map(len, lanes)))
    keys = window_keys(rows[:, 1], _WINDOW)
    count, last = len(keys), _WINDOW - 1
    keys[number[:count] != number[last:]] = -1
    return keys, np.column_stack((number[:count], rows[:count, 0], rows[last:, 0]))


class _Index:
    """An index of the windows of messages that no export has explained yet, by their values."""

    def __init__(self, lanes: Sequence[_Lane]) -> None:
        self._lanes = [x for x in lanes if len(x.messages) >= _WINDOW and not x.is_linked.all()]
        self.controllers = {lane.controller for lane in self._lanes}
        keys, rows = _windows([x.messages for x in self._lanes])
        is_open = np.concatenate([[], *(np.append(~x.is_linked, False) for x in self._lanes)])
        is_wanted = (keys >= 0) & (window_keys(is_open[:-1], _WINDOW - 1) > 0)
        order = keys[is_wanted].argsort()
        self._keys, self._rows = keys[is_wanted][order], rows[is_wanted][order]

    def search(self, exported: Sequence[ExportedLane]) -> bool:
        """Find an export's stretches in the indexed lanes. Return whether any is new."""
        exported = [x for x in exported if self.controllers.intersection(x.controllers)]
        wanted, rows = _windows([x.messages for x in exported])
        first, stop = (self._keys.searchsorted(wanted, side) for side in ("left", "right"))
        counts = np.where(stop - first <= _MOST_OCCURRENCES, stop - first, 0)
        at, found = index_ranges(first, counts)
        was, now = rows[at], self._rows[found]
        fits = np.abs((now - was) @ (0, -1, 1)) < SAME_BEATS
        shifts = (now - was)[fits, 1]
        pairs = (was[fits, 0] * len(self._lanes) + now[fits, 0]).astype(np.int64)
        _, firsts, inverse, votes = np.unique(
            pairs * 2**32 + np.rint(48 * shifts).astype(np.int64),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        means, tries, is_news = np.bincount(inverse, shifts) / votes, Counter[int](), False
        is_on_a_beat = np.abs(means - means.round()) < SAME_BEATS  # as bars that were moved are
        for each in np.argsort(-votes * (1 + 3 * is_on_a_beat), kind="stable").tolist():
            source, number = divmod(int(pairs[firsts[each]]), len(self._lanes))
            lane = self._lanes[number]
            is_likely = abs(means[each]) < SAME_BEATS or votes[each] > 2
            if is_likely and tries[number] < _MOST_TRIES and not lane.is_linked.all():
                tries[number] += 1
                is_news |= lane.find(exported[source], means[each])
        return is_news
