"""Cuts some tracks and bars out of a performed piece, set up to sound as they do in the whole."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..music.controllers import CONTROL, SUSTAIN
from ..music.keyswitches import keyswitches
from ..music.notes import LENGTH, START
from ..music.piece import Piece, Span, Track
from .performance import ENTRY_LEAD_S, Lane, Performance

_KEYSWITCH_BEATS = 1 / 16


def excerpt(
    piece: Piece, performance: Performance, track_ids: Collection[str] | None, span: Span | None
) -> tuple[Piece, Performance]:
    """Return the piece and its performance cut to those tracks and that span. None means all."""
    tracks = tuple(track for track in piece.tracks if track_ids is None or track.id in track_ids)
    if span is None:
        return replace(piece, tracks=tracks), performance
    span_s = piece.tempo.seconds(span).tolist()
    curves = {track.id: performance.of(track.id) for track in tracks}
    cut = {
        key: replace(found, lanes={name: _cut_lane(x, *span_s) for name, x in found.lanes.items()})
        for key, found in curves.items()
    }
    tracks = tuple(_cut_track(track, curves[track.id].instrument, *span) for track in tracks)
    return replace(piece, tracks=tracks), replace(performance, tracks=cut)


def _cut_lane(lane: Lane, from_s: float, to_s: float) -> Lane:
    return Lane(lane.controllers, lane.messages.between(from_s, to_s, ENTRY_LEAD_S))


def _cut_track(track: Track, instrument: str, from_beats: float, to_beats: float) -> Track:
    """Return the track cut to a span, opening with the keyswitch and controllers then in force."""
    notes = track.notes.copy()
    starts, ends = notes[:, START].copy(), notes[:, START] + notes[:, LENGTH]
    notes[:, START] = np.maximum(starts, from_beats)
    notes[:, LENGTH] = np.minimum(ends, to_beats) - notes[:, START]
    kept = (ends > from_beats + 1e-6) & (starts < to_beats - 1e-6)
    for index in np.flatnonzero(keyswitches(track, instrument) & (starts < from_beats))[-1:]:
        notes[index, LENGTH], kept[index] = max(notes[index, LENGTH], _KEYSWITCH_BEATS), True
    in_force: dict[tuple[float, float], list[float]] = {}
    events = []
    for beats, kind, first, second in track.events.tolist():
        if beats < from_beats:
            key = kind, first if kind == CONTROL else 0
            in_force.pop(key, None)
            in_force[key] = [from_beats, kind, first, second]
        elif beats < to_beats:
            events.append([beats, kind, first, second])
    events = [*in_force.values(), *events]
    if any(event[1:3] == [CONTROL, SUSTAIN] for event in events):
        events.append([to_beats, CONTROL, SUSTAIN, 0])
    return replace(track, notes=notes[kept], events=np.array(events).reshape(-1, 4))
