"""Converts pieces, directions and performances to and from JSON values.

`stored_x` encodes an x. `x_from` decodes and validates it, and raises one of `MALFORMED` if it is
damaged. Encodings are cached, as a cue may be saved each second.
"""

import base64
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from ..curves.performance import Cause, Lane, Performance, Reason, TrackCurves
from ..errors import UserError
from ..music.curve import Curve, Floats
from ..music.direction import Direction
from ..music.locks import Lock
from ..music.markings import read_marking
from ..music.piece import MAX_PIECE_BEATS, MAX_PIECE_S, Fix, Marker, Piece, Repeat, Span, Track
from ..music.settings import parse_number, parse_whole
from ..music.steering import Item, Mark, Nudge, Reroll, Steering, TrackIdOrAll
from ..music.strip import Strip
from ..music.tempo import Meter, TempoMap
from ..once import once_for_each

Stored = dict[str, Any]
Lines = list[str]
Decoded = TypeVar("Decoded")
MALFORMED = UserError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError
_MAX_ARRAY_BYTES = 2**27


@contextmanager
def skipping_damage(what: str, skipped: list[str]) -> Iterator[None]:
    """Suppress a malformed-data error in the block, and describe it in `skipped`."""
    try:
        yield
    except MALFORMED as error:
        skipped.append(f"{what} ({str(error)[:80]})")


def each_from(
    stored: list[Any], read: Callable[[Any], Decoded], what: str, skipped: list[str]
) -> tuple[Decoded, ...]:
    """Decode a list's items with `read`, skipping damaged ones and noting them in `skipped`."""
    items = []
    for number, each in enumerate(stored, 1):
        with skipping_damage(f"{what} {number}", skipped):
            items.append(read(each))
    return tuple(items)


def stored_rows(rows: Floats) -> Lines:
    """Encode a 2-D array as base64 lines of deflated little-endian doubles, column by column."""
    content = zlib.compress(np.ascontiguousarray(rows.T, "<f8").ravel().data, 1)
    return [base64.b64encode(content).decode()]


def inflated(lines: Lines) -> bytes:
    """Decode base64 lines of deflated bytes."""
    inflater = zlib.decompressobj()
    try:
        deflated = b"".join(base64.b64decode(line, validate=True) for line in lines)
        content = inflater.decompress(deflated, _MAX_ARRAY_BYTES)
    except zlib.error as error:
        raise ValueError(error) from None
    if not inflater.eof:
        raise ValueError("a list of notes or values is cut short")
    return content


def rows_from(lines: Lines, width: int, midi_columns: slice = slice(0)) -> Floats:
    """Decode `stored_rows` into `width` columns. The first is a time, and must not decrease."""
    rows = np.frombuffer(inflated(lines), "<f8").reshape(width, -1).T.astype(float, order="C")
    if not np.isfinite(rows).all() or (np.diff(rows[:, 0]) < 0).any():
        raise ValueError("a list of notes or values makes no sense")
    if not np.isin(rows[:, midi_columns], np.arange(128)).all():
        raise ValueError("a pitch or value lies outside 0 to 127")
    return rows


def place_from(value: object) -> float:
    """Decode a position in beats, checking its range."""
    return parse_number("a place", value, -MAX_PIECE_BEATS, MAX_PIECE_BEATS)


def span_from(stored: list[Any]) -> Span:
    """Decode a start and an end, in beats."""
    first, last = sorted(map(place_from, stored))
    return first, last


def _track_id_from(value: object) -> TrackIdOrAll:
    """Decode a track id, or None for the whole ensemble."""
    return None if value is None else str(value)


@once_for_each
def stored_track(track: Track) -> Stored:
    """Return a track in its JSON form."""
    plain = {x.name: vars(track)[x.name] for x in fields(track) if x.name != "without_ours"}
    return plain | {"notes": stored_rows(track.notes), "events": stored_rows(track.events)}


def track_from(stored: Stored) -> Track:
    """Read a track from its JSON form."""
    notes, events = (rows_from(stored[name], 4, slice(2, 4)) for name in ("notes", "events"))
    if stored["holds"] not in ("notes", "drums", "keyswitches") or (notes[:, 1] < 0).any():
        raise ValueError("a track makes no sense")
    return Track(
        str(stored["id"]),
        str(stored["name"]),
        notes,
        events,
        parse_whole("a channel", stored["channel"], 0, 2**16),
        None if stored["program"] is None else parse_whole("a program", stored["program"], 0, 127),
        stored["holds"],
        str(stored["patch"]),
        _markers_from(stored["markers"]),
        tuple(_fix_from(*fix) for fix in stored["fixes"]),
        bool(stored["is_bypassed"]),
        tuple(
            Repeat(str(key), *map(place_from, places)) for key, *places in stored.get("repeats", ())
        ),
        tuple((place_from(first), place_from(last)) for first, last in stored.get("slurs", ())),
        tuple(map(place_from, stored.get("accents", ()))),
        str(stored.get("origin", "")),
    )


def _fix_from(controller: object, points: list[Any]) -> Fix:
    """Decode a `Fix`, the user's edit of a curve, from its controller and (beats, value) points."""
    checked = sorted(
        (place_from(at), parse_whole("a value", value, 0, 127)) for at, value in points
    )
    return Fix(parse_whole("a controller", controller, 0, 127), (checked[0], *checked[1:]))


def _markers_from(stored: list[Any]) -> tuple[Marker, ...]:
    """Read a list of markers from its JSON form."""
    return tuple(Marker(place_from(beats), str(text)) for beats, text in stored)


def _tempo_from(stored: Stored) -> TempoMap:
    """Read a tempo map from its JSON form."""
    tempos = rows_from(stored["tempos"], 2)
    meters = sorted(
        Meter(place_from(beats), *(parse_whole("a metre", number, 1, 255) for number in meter))
        for beats, *meter in stored["meters"]
    )
    if tempos[0, 0] or meters[0].start_beats or (tempos[:, 1] < 1).any():
        raise ValueError("a tempo map makes no sense")
    return TempoMap(tuple((beats, bpm) for beats, bpm in tempos.tolist()), tuple(meters))


def stored_piece(piece: Piece, store: Callable[[Track], Any] = stored_track) -> Stored:
    """Encode a piece as JSON values, using `store` to encode each track."""
    return {
        "tracks": list(map(store, piece.tracks)),
        "tempo": {
            "tempos": stored_rows(np.array(piece.tempo.tempos)),
            "meters": piece.tempo.meters,
        },
        "markers": piece.markers,
        "general_midi": piece.is_general_midi,
        "sysex": [(beats, data.hex()) for beats, data in piece.sysex],
    }


def piece_from(stored: Stored, tracks: Iterable[Track]) -> Piece:
    """Decode and validate a stored piece, giving it `tracks`, which are already decoded."""
    piece = Piece(
        tuple(tracks),
        _tempo_from(stored["tempo"]),
        _markers_from(stored.get("markers", [])),
        bool(stored.get("general_midi")),
        tuple((place_from(beats), bytes.fromhex(data)) for beats, data in stored["sysex"]),
    )
    if piece.end_beats > MAX_PIECE_BEATS or piece.tempo.seconds(piece.end_beats) > MAX_PIECE_S:
        raise ValueError("the piece is too long")
    return piece


def stored_item(item: Item) -> Stored:
    """Encode a mark, drag, re-roll or lock as JSON values, under the name of its kind."""
    if not isinstance(item, Lock):
        return {{Mark: "mark", Nudge: "nudge", Reroll: "reroll"}[type(item)]: item}
    lanes = {name: stored_rows(rows) for name, rows in item.lanes.items()}
    notes = None if item.notes is None else stored_rows(item.notes)
    return {"lock": (item.track, item.from_beats, item.to_beats, lanes, item.is_own, notes)}


def item_from(stored: Stored) -> Item:
    """Decode a mark, drag, re-roll or lock."""
    readers: dict[str, Callable[[list[Any]], Item]]
    readers = {"mark": _mark_from, "nudge": _nudge_from, "reroll": _reroll_from, "lock": _lock_from}
    (kind,) = readers.keys() & stored.keys()
    return readers[kind](stored[kind])


def steering_from(stored: Stored, skipped: list[str]) -> Steering:
    """Decode the steering of a cue of version 2 or 3. Damaged items go to `skipped`."""
    return Steering.of(
        each_from(stored["marks"], _mark_from, "mark", skipped)
        + each_from(stored["nudges"], _nudge_from, "drag", skipped)
        + each_from(stored["rerolls"], _reroll_from, "re-roll", skipped)
        + each_from(stored["locks"], _lock_from, "lock", skipped)
    )


def _mark_from(stored: list[Any]) -> Mark:
    """Read a dynamic marking and its place from its JSON form."""
    beats, text, track, to_beats = (*stored, None)[:4]
    if read_marking(str(text)) is None:
        raise ValueError(f"{text!r:.40} is no marking")
    end_beats = None if to_beats is None else place_from(to_beats)
    return Mark(place_from(beats), str(text), _track_id_from(track), end_beats)


def _reroll_from(stored: list[Any]) -> Reroll:
    """Read a re-rolled span from its JSON form."""
    first, last, track = stored
    return Reroll(place_from(first), place_from(last), _track_id_from(track))


def _lock_from(stored: list[Any]) -> Lock:
    """Read a locked span, with its curves, from its JSON form."""
    track, first, last, lanes, *more = stored
    # Version 2 cues store neither. A further array goes after them, and is None where absent.
    is_own, notes, *_ = *more, None, None, None
    values = {name: _values_from(lines) for name, lines in lanes.items()}
    return Lock(
        str(track),
        place_from(first),
        place_from(last),
        values,
        bool(is_own),
        rows_from(notes, 3, slice(2, 3)) if notes else None,
    )


def _nudge_from(stored: list[Any]) -> Nudge:
    """Decode a stored drag: its (beats, levels) points and its track."""
    points, track = stored
    if len(points) < 2:
        raise ValueError("it has too few points")
    checked = ((place_from(at), parse_number("a drag", by, -16, 16)) for at, by in points)
    return Nudge(tuple(sorted(checked, key=lambda point: point[0])), _track_id_from(track))


def _values_from(lines: Lines) -> Floats:
    """Decode a lane's (time, controller value) rows, which must not be empty."""
    if not len(rows := rows_from(lines, 2, slice(1, 2))):
        raise ValueError("a lane is empty")
    return rows


def stored_strips(direction: Direction) -> Stored:
    """Encode a direction's default and per-track settings as JSON values."""
    return {
        "defaults": direction.defaults.as_values(),
        "strips": {key: strip.as_values() for key, strip in direction.strips.items()},
    }


def strips_from(stored: Stored, skipped: list[str]) -> Direction:
    """Decode default and per-track settings as a direction, noting bad values in `skipped`."""
    return Direction(
        strip_from(stored["defaults"], skipped),
        {key: strip_from(values, skipped) for key, values in stored["strips"].items()},
    )


def strip_from(values: Stored, skipped: list[str]) -> Strip:
    """Decode one track's settings. Invalid values are skipped and noted in `skipped`."""
    values = {name: value for name, value in values.items() if value is not None}
    try:
        return Strip().changed(values)
    except UserError:
        strip = Strip()
    for name, value in values.items():
        try:
            strip = strip.changed({name: value})
        except UserError as error:
            skipped.append(str(error))
    return strip


def _stored_curve(curve: Curve) -> Lines:
    """Return a curve in its JSON form."""
    return stored_rows(np.stack((curve.times_s, curve.values), axis=1))


def _curve_of(rows: Floats) -> Curve:
    """Make a curve from (seconds, value) rows."""
    return Curve(rows[:, 0].copy(), rows[:, 1].copy())


@once_for_each
def stored_track_curves(curves: TrackCurves) -> Stored:
    """Encode one track's share of a performance as JSON values."""
    return {
        "instrument": curves.instrument,
        "role": curves.role,
        "lanes": {
            name: (x.controllers, _stored_curve(x.messages)) for name, x in curves.lanes.items()
        },
        "reasons": [(reason.cause.value, reason.detail) for reason in curves.reasons],
        "level": _stored_curve(curves.level),
        "velocities": None if curves.velocities is None else curves.velocities.tolist(),
        "follows": curves.follows,
    }


def _controllers_from(first: object, *others: object) -> tuple[int, ...]:
    """Decode a lane's controllers, of which it has at least one."""
    return tuple(parse_whole("a controller", number, 1, 119) for number in (first, *others))


def track_curves_from(stored: Stored) -> TrackCurves:
    """Decode and validate one track's share of a stored performance."""
    lanes = {
        name: Lane(_controllers_from(*controllers), _curve_of(_values_from(messages)))
        for name, (controllers, messages) in stored["lanes"].items()
    }
    reasons = tuple(Reason(Cause(cause), str(detail)) for cause, detail in stored["reasons"])
    level = _curve_of(rows_from(stored["level"], 2))
    listed = stored.get("velocities")
    velocities = None if listed is None else np.array(listed, dtype=np.uint8).clip(1, 127)
    names = str(stored["instrument"]), str(stored["role"])
    return TrackCurves(
        *names, lanes, reasons, level, velocities, tuple(map(str, stored.get("follows", ())))
    )


def stored_performance(performance: Performance) -> Stored:
    """Return every track's curves in their JSON form."""
    return {
        "tracks": {key: stored_track_curves(x) for key, x in performance.tracks.items()},
        "line": _stored_curve(performance.line),
        "warnings": performance.warnings,
    }


def performance_from(stored: Stored) -> Performance:
    """Read every track's curves from their JSON form."""
    return Performance(
        {key: track_curves_from(curves) for key, curves in stored["tracks"].items()},
        _curve_of(rows_from(stored["line"], 2)),
        tuple(map(str, stored["warnings"])),
    )
