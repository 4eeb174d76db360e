"""Records what Hairpin exports, so that it is known when a DAW sends it back."""

import contextlib
import io
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import unwritten
from ..curves.performance import Performance
from ..folders import data_folder
from ..music.controllers import CONTROL
from ..music.curve import Curve, Floats, nearest_indices, true_stretches
from ..music.piece import Piece, Track, digest_of
from ..revision.figures import figures_of
from ..revision.points import NO_KEYS, Keys, among, merged
from .velocities import telling_sequences, window_keys
from .writing import EVERYTHING, Excerpt, with_set_velocities

VERSION = 2  # version 1 does not say so, and holds neither the user's points nor velocities
SAME_BEATS = 0.011  # a DAW may round to 96 ticks a beat
_MOST_RECORDS = 300
_SAMPLE_SIZE = 256
_TICKS_A_BEAT = 3840


class ExportedLane(NamedTuple):
    """One lane of one track, as it was exported."""

    messages: Floats  # [messages, 2] of beats and value
    replaced: Floats  # the user's messages that set the level, which the export replaced
    onsets: Floats  # of the track's notes, in beats
    fixed: Floats  # [spans, 2]: from and to which beats the messages are the user's
    controllers: Collection[int] = range(128)


class Export(NamedTuple):
    """The record of one export."""

    lanes: list[ExportedLane]
    # By track id, where Shorts set some: each note's start, pitch, played and exported velocity.
    velocities: Mapping[str, Floats]
    path: Path


def record_export(
    piece: Piece,
    performance: Performance,
    chosen: Excerpt = EVERYTHING,
    warn: Callable[[str], None] = print,
) -> None:
    """Save the curves and velocities of an export. If that fails, warn, and hold the record."""
    part, performed = chosen.cut(piece, performance)
    tables, lanes, ids, velocities = list[Floats](), [], list[tuple[str, int]](), []
    sent = chosen.cut(with_set_velocities(piece, performance), performance)[0]
    for track, as_sent in zip(
        part.tracks, (sent if chosen.with_notes else part).tracks, strict=True
    ):
        curves = performed.of(track.id)
        for controllers, messages in curves.lanes.values():
            lanes += [(len(ids), len(tables), number) for number in controllers]
            rows = np.column_stack((piece.tempo.beats(messages.times_s), messages.values))
            tables += _lane_tables(rows, track, controllers)
        velocities.append(np.column_stack((track.notes[:, [0, 2, 3]], as_sent.notes[:, 3])))
        ids.append((track.id, len(tables)))
        both = 128 * track.notes[:, 3] + as_sent.notes[:, 3]
        tables += [track.notes[:, [0, 2]], np.column_stack((track.notes[:, 0], both))]
    if not len(sequences := telling_sequences(velocities)) and not lanes:
        return
    beats, values = np.concatenate(tables).T
    arrays = {
        "version": np.array(VERSION),
        "figures": figures_of(part).astype(np.uint32),
        "sequences": sequences.astype(np.uint32),
        "windows": _hashed_windows(tables[at] for _, at, _ in lanes)[:_SAMPLE_SIZE],
        "ids": np.array([track_id for track_id, _ in ids]),
        "tracks": np.array([table for _, table in ids]),
        "lanes": np.array(lanes, int).reshape(-1, 3),
        "sizes": np.array(list(map(len, tables))),
        "gaps": np.diff(np.rint(beats * _TICKS_A_BEAT), prepend=0).astype(np.int32),
        "values": values.astype(np.uint16),
    }
    np.savez_compressed(content := io.BytesIO(), allow_pickle=False, **arrays)
    name = digest_of((beats, values, arrays["sizes"], lanes, ids)).hex()
    try:
        unwritten.write_or_hold(_folder() / f"{name}.npz", content.getvalue())
    except OSError as error:
        warn(
            f"the record of this export cannot be saved ({error.strerror}); until it is,"
            " its curves count as yours if they come back after Hairpin has quit"
        )
    for path in _record_paths()[_MOST_RECORDS:]:
        unwritten.remove(path)


def _lane_tables(rows: Floats, track: Track, controllers: tuple[int, ...]) -> list[Floats]:
    """Return a lane's messages, the user's that they replace, and the edges of the user's spans."""
    own = controller_messages(track, controllers[0])
    is_users, held_until = matching_indices(rows, own, 0) >= 0, rows[:, 0].copy()
    following = np.append(rows[1:, 0], np.inf) - SAME_BEATS / 4
    for fix in (
        Curve.of(*np.array(x.points).T) for x in track.fixes if x.controller in controllers
    ):
        inside = slice(*rows[:, 0].searchsorted(fix.times_s[[0, -1]] + (-1e-6, 1e-6)))
        is_users[inside] |= fix.held_at(rows[inside, 0] + 1e-6) == rows[inside, 1]
        held_until[inside] = np.minimum(following[inside], fix.times_s[-1]).clip(rows[inside, 0])
    first, stop = true_stretches(is_users).T
    edges = np.column_stack((rows[first, 0], held_until[stop - 1])).ravel()
    replaced = own[matching_indices(own, rows, 0) < 0]
    return [without_repeats(rows), replaced, np.column_stack((edges, 0 * edges))]


def _folder() -> Path:
    return data_folder() / "exports"


def _record_paths() -> list[Path]:
    """Return the paths of the records, the one last exported or recognised first."""

    def age(path: Path) -> float:
        with contextlib.suppress(OSError):
            return -path.stat().st_mtime_ns
        return -math.inf  # it is still to be written

    return sorted((x for x in unwritten.files_in(_folder()) if x.suffix == ".npz"), key=age)


def exports_like(
    piece: Piece, is_wanted: Callable[[Collection[int], Keys], bool]
) -> Iterator[Export]:
    """Yield the exports whose music resembles this piece: the likeliest first, then the latest.

    One is read only if `is_wanted` accepts its controllers and its telling sequences of velocities.
    """
    figures, found = figures_of(piece).astype(np.int64), []
    controls = (x.events[x.events[:, 1] == CONTROL] for x in piece.tracks)
    windows = _hashed_windows(x[x[:, 2].argsort(kind="stable")][:, [0, 3]] for x in controls)
    for path in _record_paths():
        with _opened(path) as stored:
            version = int(stored.get("version", 1))
            sample = stored["figures" if version > 1 else "sketch"].astype(np.int64)
            is_like = 8 * among(sample, figures).sum() >= min(len(sample), len(figures))
            if is_like and version <= VERSION:
                hits = among(stored.get("windows", NO_KEYS), windows).sum()
                controllers = stored["lanes"][:, 2].tolist() if version > 1 else range(128)
                found.append((-hits, path, version, controllers, stored.get("sequences", NO_KEYS)))
    for _, path, version, controllers, sequences in sorted(found, key=lambda each: each[0]):
        read = []
        if is_wanted(controllers, sequences.astype(np.int64)):
            with _opened(path) as stored:
                read.append(_read(stored, path) if version > 1 else _read_version_1(stored, path))
        yield from read


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """Open a record for a block, which ends early if it is damaged. Its curves are then kept."""
    # A damaged archive raises errors of many kinds.
    with contextlib.ExitStack() as stack, contextlib.suppress(Exception):
        stored: Mapping[str, np.ndarray] = {}
        with contextlib.suppress(Exception):
            held = unwritten.held.get(path)
            stored = np.load(stack.enter_context(io.BytesIO(held) if held else path.open("rb")))
        yield stored


def _hashed_windows(lanes: Iterable[Floats]) -> Keys:
    """Return hashes of the lanes' rows of values, sorted so that any prefix is a sample."""
    keys = merged(window_keys(without_repeats(rows)[:, 1], 9) for rows in lanes)
    return np.sort(
        (keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(1)).astype(np.int64)
    )


def _read(stored: Mapping[str, np.ndarray], path: Path) -> Export:
    """Read a record. All its tables of (beats, value) rows lie end to end in one pair of arrays."""
    rows = np.column_stack((stored["gaps"].cumsum() / _TICKS_A_BEAT, stored["values"]))
    tables, tracks = np.split(rows, stored["sizes"].cumsum()), stored["tracks"]
    lanes = []
    for (track, at), group in groupby(stored["lanes"].tolist(), key=lambda row: row[:2]):
        onsets, fixed = tables[tracks[track]][:, 0], tables[at + 2][:, 0].reshape(-1, 2)
        lanes.append(ExportedLane(tables[at], tables[at + 1], onsets, fixed, [x[2] for x in group]))
    notes = (np.column_stack((tables[at], *np.divmod(tables[at + 1][:, 1], 128))) for at in tracks)
    by_id = zip(stored["ids"].tolist(), notes, strict=True)
    return Export(lanes, {key: x for key, x in by_id if (x[:, 2] != x[:, 3]).any()}, path)


def _read_version_1(stored: Mapping[str, np.ndarray], path: Path) -> Export:
    arrays = [stored[name] for name in sorted(stored)[:-1]]
    lanes = zip(arrays[::3], arrays[1::3], arrays[2::3], strict=True)
    return Export([ExportedLane(*each, np.zeros((0, 2))) for each in lanes], {}, path)


def controller_messages(track: Track, controller: int) -> Floats:
    """Return a controller's (beats, value) rows: of those at one moment, the last."""
    is_wanted = (track.events[:, 1] == CONTROL) & (track.events[:, 2] == controller)
    rows = track.events[is_wanted][:, [0, 3]]
    return without_repeats(rows[np.diff(rows[:, 0], append=np.inf) > 0])


def without_repeats(rows: Floats) -> Floats:
    """Return (beats, value) rows without repeated values, which DAWs add and drop."""
    return rows[np.diff(rows[:, 1], prepend=-1) != 0]


def matching_indices(messages: Floats, others: Floats, shift: float) -> np.ndarray:
    """Return for each message the index of the equal one in `others` moved by `shift`, or -1."""
    if not len(others):
        return np.full(len(messages), -1)
    keys = others[:, 1] * 1e6 + np.maximum(others[:, 0] + shift, 0)
    wanted = messages[:, 1] * 1e6 + np.maximum(messages[:, 0], 0)
    order = keys.argsort()
    nearest = order[nearest_indices(keys[order], wanted)]
    return np.where(np.abs(keys[nearest] - wanted) < SAME_BEATS, nearest, -1)
