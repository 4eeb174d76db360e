"""Records the curves that Hairpin exports, and recognises them when a DAW sends them back."""

import contextlib
import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..atomic import write_atomically
from ..curves.performance import Performance
from ..folders import data_folder
from ..music.controllers import CONTROL
from ..music.curve import Floats
from ..music.piece import Fix, Piece, Track, digest_of
from ..revision.figures import figures_of, sketch_matches, sketch_of

_MAX_RECORDS, _MAX_RECORDS_READ = 300, 12
_SAME_BEATS = 0.011  # a DAW may round to 96 ticks a beat
_WINDOW = 6  # this many consecutive messages must match
_MAX_SHIFTS = 24


class _ExportedLane(NamedTuple):
    """One lane of one track, as it was exported."""

    drawn: Floats  # [messages, 2] of beats and value, without the user's own
    replaced: Floats  # the user's messages that set the level, which the export replaced
    onsets: Floats  # of the track's notes, in beats


def record_export(piece: Piece, performance: Performance) -> None:
    """Save an export's curves in the data folder, so that `without_our_curves` can find them.

    Failure to write is ignored: the curves then count as the user's when they come back.
    """
    arrays = {"sketch": np.array(sketch_of(piece))}
    for track in (each for each in piece.tracks if each.id in performance.tracks):
        for controllers, messages in performance.tracks[track.id].lanes.values():
            drawn = np.column_stack((piece.tempo.beats(messages.times_s), messages.values))
            own = _controller_messages(track, controllers[0])
            fixed_spans = [
                (x.points[0][0], x.points[-1][0])
                for x in track.fixes
                if x.controller in controllers
            ]
            is_users = _matching_indices(drawn, own, 0) >= 0
            for first, last in fixed_spans:
                is_users |= (drawn[:, 0] >= first - 1e-6) & (drawn[:, 0] <= last + 1e-6)
            parts = drawn[~is_users], own[_matching_indices(own, drawn, 0) < 0], track.notes[:, 0]
            arrays |= {f"{len(arrays) + n:06}": x for n, x in enumerate(parts)}
    if len(arrays) > 1:
        with contextlib.suppress(OSError):
            np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
            write_atomically(
                data_folder() / "exports" / f"{digest_of(arrays.values()).hex()}.npz",
                content.getvalue(),
            )
            for path in _record_paths()[_MAX_RECORDS:]:
                path.unlink()


def _record_paths() -> list[Path]:
    """Return the paths of the saved export records, newest first."""
    return sorted((data_folder() / "exports").glob("*.npz"), key=lambda path: -path.stat().st_mtime)


def without_our_curves(piece: Piece) -> Piece:
    """Return the piece without the curves that Hairpin once exported into it.

    The user's values that the export replaced are restored, and later edits become `Fix` objects.
    """
    if not any(len(track.events) >= _WINDOW for track in piece.tracks):
        return piece
    if not (exported := list(_exports_like(piece))):
        return piece
    index = _ExportIndex(exported)
    return replace(piece, tracks=tuple(_without_exported(track, index) for track in piece.tracks))


def _exports_like(piece: Piece) -> Iterator[_ExportedLane]:
    """Yield the lanes of the most recent exports whose music resembles this piece."""
    figures, count = figures_of(piece), 0
    for path in _record_paths():
        with (
            contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            np.load(path) as record,
        ):
            if count < _MAX_RECORDS_READ and sketch_matches(record["sketch"].tolist(), figures):
                arrays, count = [record[name] for name in sorted(record.files)[:-1]], count + 1
                yield from map(_ExportedLane, arrays[::3], arrays[1::3], arrays[2::3])


def _window_keys(messages: Floats) -> np.ndarray:
    """Return one integer key for the values of each `_WINDOW` consecutive messages."""
    if len(messages) < _WINDOW:
        return np.zeros(0, np.int64)
    return sliding_window_view(messages[:, 1].astype(np.int64), _WINDOW) @ 128 ** np.arange(_WINDOW)


class _ExportIndex:
    """An index of exported lanes, searched by short sequences of controller values."""

    def __init__(self, lanes: list[_ExportedLane]) -> None:
        windows = [_window_keys(lane.drawn) for lane in lanes]
        order = np.concatenate(windows).argsort()
        self._lanes, self._window_keys = lanes, np.concatenate(windows)[order]
        rows = []  # for each window: its lane's number, and its first and last beat
        for number, (lane, keys) in enumerate(zip(lanes, windows, strict=True)):
            starts, ends = lane.drawn[: len(keys), 0], lane.drawn[_WINDOW - 1 :, 0][: len(keys)]
            rows.append(np.column_stack((np.full(len(keys), number), starts, ends)))
        self._rows = np.concatenate(rows)[order]

    def candidates(self, messages: Floats) -> Iterator[tuple[_ExportedLane, float]]:
        """Yield the exported lanes that the messages may come from, with each shift in beats."""
        wanted = _window_keys(messages)
        first, stop = (self._window_keys.searchsorted(wanted, x) for x in ("left", "right"))
        counts = np.where(stop - first <= 64, stop - first, 0)
        at = np.repeat(np.arange(len(counts)), counts)
        lane, starts, ends = self._rows[np.arange(len(at)) + (stop - counts.cumsum())[at]].T
        shifts = messages[at, 0] - starts
        fits = np.abs(messages[at + _WINDOW - 1, 0] - ends - shifts) < _SAME_BEATS
        keys, votes = np.unique(
            np.column_stack((lane, np.rint(48 * shifts)))[fits], axis=0, return_counts=True
        )
        for number, shift in keys[np.argsort(-votes, kind="stable")[:_MAX_SHIFTS]]:
            near = fits & (lane == number) & (np.rint(48 * shifts) == shift)
            yield self._lanes[int(number)], float(np.median(shifts[near]))


def _controller_messages(track: Track, controller: int) -> Floats:
    """Return a controller's (beats, value) rows, without repeated values, which DAWs add."""
    is_wanted = (track.events[:, 1] == CONTROL) & (track.events[:, 2] == controller)
    rows = track.events[is_wanted][:, [0, 3]]
    return rows[np.diff(rows[:, 1], prepend=-1) != 0]


def _matching_indices(messages: Floats, others: Floats, shift: float) -> np.ndarray:
    """Return for each message the index of the equal one in `others` moved by `shift`, or -1."""
    if not len(others):
        return np.full(len(messages), -1)
    keys = others[:, 1] * 1e6 + np.maximum(others[:, 0] + shift, 0)
    wanted = messages[:, 1] * 1e6 + np.maximum(messages[:, 0], 0)
    order = keys.argsort()
    nearest = order[((keys[order][1:] + keys[order][:-1]) / 2).searchsorted(wanted)]
    return np.where(np.abs(keys[nearest] - wanted) < _SAME_BEATS, nearest, -1)


def _without_exported(track: Track, index: _ExportIndex) -> Track:
    """Return the track without Hairpin's exported messages, keeping the user's edits as fixes."""
    events, fixes = track.events, list(track.fixes)
    controls = track.events[track.events[:, 1] == CONTROL, 2]
    for controller in np.flatnonzero(np.bincount(controls.astype(int)) >= _WINDOW).tolist():
        messages = _controller_messages(track, controller)
        is_ours, replaced = np.zeros(len(messages), bool), dict[float, float]()
        gaps: list[int] = []
        for lane, shift in index.candidates(messages):
            stretches = list(_unchanged_runs(messages, lane, shift, track))
            # Where one stretch follows another at once, the user deleted what lay between them.
            gaps += [a[1] for a, b in pairwise(stretches) if b[0] == a[1] + 1]
            for first, last in stretches:
                if not is_ours[first : last + 1].all():
                    since = messages[first - 1, 0] if first else -np.inf
                    beats = lane.replaced[:, 0] + shift
                    rows = lane.replaced[(beats > since) & (beats <= messages[last, 0])]
                    replaced |= {max(round(at + shift, 2), 0): value for at, value in rows.tolist()}
                is_ours[first : last + 1] = True
        if is_ours.any():
            is_ours[gaps] = False
            restored = [(at, CONTROL, controller, value) for at, value in replaced.items()]
            is_other = (events[:, 1] != CONTROL) | (events[:, 2] != controller)
            events = np.vstack((events[is_other], *restored))
            fixes += _user_fixes(controller, messages, is_ours, track)
    if events is track.events:
        return track
    return replace(track, events=events[events[:, 0].argsort(kind="stable")], fixes=tuple(fixes))


def _unchanged_runs(
    messages: Floats, lane: _ExportedLane, shift: float, track: Track
) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each run of messages that is unchanged since export."""
    matches = _matching_indices(messages, lane.drawn, shift)
    # Messages that a DAW put on one tick have become one, so a few may be missing there.
    expected = np.minimum(matches[:-1] + 1, matches[1:])
    skipped = lane.drawn[matches[1:], 0] - lane.drawn[expected, 0]
    if matches[1] == 1 and messages[0, 1] == lane.drawn[0, 1]:  # an export opens at bar 1
        matches[0], skipped[0] = 0, 0
    continues = (matches[:-1] >= 0) & (matches[1:] > matches[:-1]) & (skipped < 2 * _SAME_BEATS)
    edges = np.flatnonzero(np.diff(continues, prepend=False, append=False))
    for first, last in edges.reshape(-1, 2).tolist():
        # A curve that was moved without its notes counts as the user's edit.
        shifted, starts = lane.onsets + shift, track.notes[:, 0]
        onsets = shifted[slice(*shifted.searchsorted(messages[[first, last], 0] + (-0.3, 0.3)))]
        found = starts.searchsorted(onsets + 0.15) > starts.searchsorted(onsets - 0.15)
        is_with_notes = abs(shift) < _SAME_BEATS or found.sum() >= 0.75 * len(found)
        if last - first + 1 >= _WINDOW and is_with_notes:
            yield first, last


def _user_fixes(
    controller: int, messages: Floats, is_ours: np.ndarray, track: Track
) -> Iterator[Fix]:
    """Yield a `Fix` for each run of messages that are not Hairpin's.

    Its last value holds until Hairpin's next message or the end of the note, whichever is first.
    """
    starts, ends = track.notes[:, 0], np.maximum.accumulate(track.notes[:, 0] + track.notes[:, 1])
    edges = np.flatnonzero(np.diff(~is_ours, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        last_beats, value = messages[stop - 1].tolist()
        following = np.append(messages[stop:, 0], np.inf)[0]
        note_end = ends[max(starts.searchsorted(last_beats, side="right") - 1, 0)]
        until = min(following - 1e-3, note_end)
        rows = [*messages[first:stop].tolist(), *[(float(until), value)] * bool(until > last_beats)]
        yield Fix(controller, tuple((at, int(value)) for at, value in rows))
