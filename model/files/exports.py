"""Remembers the curves that Hairpin exports, and knows them again when a DAW sends them back."""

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
from ..revision.figures import figures_of, sketch_of, suggests

_MOST_KEPT, _MOST_READ = 300, 12
_SAME_BEATS = 0.011  # a DAW may round to 96 ticks a beat
_WINDOW = 6  # messages in a row must match
_MOST_SHIFTS = 24


class _Exported(NamedTuple):
    drawn: Floats  # [messages, 2] of beats and value, without the user's own
    beneath: Floats  # the user's values that set its level, which the export replaced
    onsets: Floats


def remember(piece: Piece, performance: Performance) -> None:
    """Record an export. If that fails, its curves only count as the user's when they return."""
    arrays = {"sketch": np.array(sketch_of(piece))}
    for track in (each for each in piece.tracks if each.id in performance.tracks):
        for controllers, messages in performance.tracks[track.id].lanes.values():
            drawn = np.column_stack((piece.tempo.beats(messages.times_s), messages.values))
            own = _messages(track, controllers[0])
            kept = [
                (x.points[0][0], x.points[-1][0])
                for x in track.fixes
                if x.controller in controllers
            ]
            is_theirs = _partners(drawn, own, 0) >= 0
            for first, last in kept:
                is_theirs |= (drawn[:, 0] >= first - 1e-6) & (drawn[:, 0] <= last + 1e-6)
            parts = drawn[~is_theirs], own[_partners(own, drawn, 0) < 0], track.notes[:, 0]
            arrays |= {f"{len(arrays) + n:06}": x for n, x in enumerate(parts)}
    if len(arrays) > 1:
        with contextlib.suppress(OSError):
            np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
            write_atomically(
                data_folder() / "exports" / f"{digest_of(arrays.values()).hex()}.npz",
                content.getvalue(),
            )
            for path in _records()[_MOST_KEPT:]:
                path.unlink()


def _records() -> list[Path]:
    return sorted((data_folder() / "exports").glob("*.npz"), key=lambda path: -path.stat().st_mtime)


def without_our_curves(piece: Piece) -> Piece:
    """Return the piece as it was before Hairpin drew in it. What the user changed becomes fixes."""
    if not any(len(track.events) >= _WINDOW for track in piece.tracks):
        return piece
    if not (exported := list(_exports_like(piece))):
        return piece
    index = _Index(exported)
    return replace(piece, tracks=tuple(_without(track, index) for track in piece.tracks))


def _exports_like(piece: Piece) -> Iterator[_Exported]:
    figures, count = figures_of(piece), 0
    for path in _records():
        with (
            contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            np.load(path) as record,
        ):
            if count < _MOST_READ and suggests(record["sketch"].tolist(), figures):
                arrays, count = [record[name] for name in sorted(record.files)[:-1]], count + 1
                yield from map(_Exported, arrays[::3], arrays[1::3], arrays[2::3])


def _windows(messages: Floats) -> np.ndarray:
    """Return a number for the values of each few messages in a row."""
    if len(messages) < _WINDOW:
        return np.zeros(0, np.int64)
    return sliding_window_view(messages[:, 1].astype(np.int64), _WINDOW) @ 128 ** np.arange(_WINDOW)


class _Index:
    def __init__(self, lanes: list[_Exported]) -> None:
        windows = [_windows(lane.drawn) for lane in lanes]
        order = np.concatenate(windows).argsort()
        self._lanes, self._windows = lanes, np.concatenate(windows)[order]
        rows = [
            np.column_stack(
                (
                    np.full(len(x), n),
                    lane.drawn[: len(x), 0],
                    lane.drawn[_WINDOW - 1 :, 0][: len(x)],
                )
            )
            for n, (lane, x) in enumerate(zip(lanes, windows, strict=True))
        ]
        self._rows = np.concatenate(rows)[order]

    def candidates(self, messages: Floats) -> Iterator[tuple[_Exported, float]]:
        """Yield the lanes that those messages may come from, each with the beats by which it moved."""
        first, stop = (self._windows.searchsorted(_windows(messages), x) for x in ("left", "right"))
        counts = np.where(stop - first <= 64, stop - first, 0)
        at = np.repeat(np.arange(len(counts)), counts)
        lane, starts, ends = self._rows[np.arange(len(at)) + (stop - counts.cumsum())[at]].T
        shifts = messages[at, 0] - starts
        fits = np.abs(messages[at + _WINDOW - 1, 0] - ends - shifts) < _SAME_BEATS
        keys, votes = np.unique(
            np.column_stack((lane, np.rint(48 * shifts)))[fits], axis=0, return_counts=True
        )
        for number, shift in keys[np.argsort(-votes, kind="stable")[:_MOST_SHIFTS]]:
            near = fits & (lane == number) & (np.rint(48 * shifts) == shift)
            yield self._lanes[int(number)], float(np.median(shifts[near]))


def _messages(track: Track, controller: int) -> Floats:
    """Return its beats and values, without the repeats that a DAW adds at a region's start."""
    rows = track.events[(track.events[:, 1] == CONTROL) & (track.events[:, 2] == controller)][
        :, [0, 3]
    ]
    return rows[np.diff(rows[:, 1], prepend=-1) != 0]


def _partners(messages: Floats, others: Floats, shift: float) -> np.ndarray:
    """Return which of the others each message is, or -1."""
    if not len(others):
        return np.full(len(messages), -1)
    keys, wanted = (
        others[:, 1] * 1e6 + np.maximum(others[:, 0] + shift, 0),
        messages[:, 1] * 1e6 + np.maximum(messages[:, 0], 0),
    )
    order = keys.argsort()
    nearest = order[((keys[order][1:] + keys[order][:-1]) / 2).searchsorted(wanted)]
    return np.where(np.abs(keys[nearest] - wanted) < _SAME_BEATS, nearest, -1)


def _without(track: Track, index: _Index) -> Track:
    events, fixes, controls = (
        track.events,
        list(track.fixes),
        track.events[track.events[:, 1] == CONTROL, 2],
    )
    for controller in np.flatnonzero(np.bincount(controls.astype(int)) >= _WINDOW).tolist():
        messages = _messages(track, controller)
        is_ours, beneath = np.zeros(len(messages), bool), dict[float, float]()
        gaps: list[int] = []
        for lane, shift in index.candidates(messages):
            stretches = list(_stretches(messages, lane, shift, track))
            # Where one stretch follows another at once, the user deleted what lay between them.
            gaps += [a[1] for a, b in pairwise(stretches) if b[0] == a[1] + 1]
            for first, last in stretches:
                if not is_ours[first : last + 1].all():
                    since = messages[first - 1, 0] if first else -np.inf
                    beats = lane.beneath[:, 0] + shift
                    rows = lane.beneath[(beats > since) & (beats <= messages[last, 0])]
                    beneath |= {max(round(at + shift, 2), 0): value for at, value in rows.tolist()}
                is_ours[first : last + 1] = True
        if is_ours.any():
            is_ours[gaps] = False
            restored = [(at, CONTROL, controller, value) for at, value in beneath.items()]
            events = np.vstack(
                (events[(events[:, 1] != CONTROL) | (events[:, 2] != controller)], *restored)
            )
            fixes += _fixes(controller, messages, is_ours, track)
    if events is track.events:
        return track
    return replace(track, events=events[events[:, 0].argsort(kind="stable")], fixes=tuple(fixes))


def _stretches(
    messages: Floats, lane: _Exported, shift: float, track: Track
) -> Iterator[tuple[int, int]]:
    """Yield the first and last message of each stretch that is just as it was exported."""
    partners = _partners(messages, lane.drawn, shift)
    # Messages that a DAW put on one tick have become one, so a few may be missing there.
    skipped = (
        lane.drawn[partners[1:], 0] - lane.drawn[np.minimum(partners[:-1] + 1, partners[1:]), 0]
    )
    if partners[1] == 1 and messages[0, 1] == lane.drawn[0, 1]:  # an export opens at bar 1
        partners[0], skipped[0] = 0, 0
    goes_on = (partners[:-1] >= 0) & (partners[1:] > partners[:-1]) & (skipped < 2 * _SAME_BEATS)
    for first, last in (
        np.flatnonzero(np.diff(goes_on, prepend=False, append=False)).reshape(-1, 2).tolist()
    ):
        # A curve that was slid against its notes is the user's edit.
        onsets = (
            lane.onsets[
                slice(*(lane.onsets + shift).searchsorted(messages[[first, last], 0] + (-0.3, 0.3)))
            ]
            + shift
        )
        found = track.notes[:, 0].searchsorted(onsets + 0.15) > track.notes[:, 0].searchsorted(
            onsets - 0.15
        )
        if last - first + 1 >= _WINDOW and (
            abs(shift) < _SAME_BEATS or found.sum() >= 0.75 * len(found)
        ):
            yield first, last


def _fixes(controller: int, messages: Floats, is_ours: np.ndarray, track: Track) -> Iterator[Fix]:
    """Yield each stretch of the user's. Its last value holds to our next, or to its note's end."""
    starts, ends = track.notes[:, 0], np.maximum.accumulate(track.notes[:, 0] + track.notes[:, 1])
    for first, stop in (
        np.flatnonzero(np.diff(~is_ours, prepend=False, append=False)).reshape(-1, 2).tolist()
    ):
        (last_beats, value), following = (
            messages[stop - 1].tolist(),
            np.append(messages[stop:, 0], np.inf)[0],
        )
        until = min(
            following - 1e-3, ends[max(starts.searchsorted(last_beats, side="right") - 1, 0)]
        )
        rows = [*messages[first:stop].tolist(), *[(float(until), value)] * bool(until > last_beats)]
        yield Fix(controller, tuple((at, int(value)) for at, value in rows))
