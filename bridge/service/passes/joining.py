"""Joins the song and passes without song position into the one piece that is committed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....model.curves.performance import Lane, Performance, TrackCurves
from ....model.music.curve import Curve
from ....model.music.parts import merged
from ....model.music.piece import Piece, Track
from ....model.music.tempo import Meter, TempoMap

Performed = tuple[Piece, Performance]
_REST_BEATS = 12  # at least 8 are left before the bar line


def joined(song: Performed, passes: Sequence[Performed]) -> Performed:
    """Return one piece and performance: the song if any, a rest, then all the passes at once."""
    if not passes:
        return song
    old, new = song[0].tempo, passes[0][0].tempo
    start = old.bar_line_before(song[0].end_beats + _REST_BEATS) if song[0].tracks else 0.0
    tempo = TempoMap(
        (*(x for x in old.tempos if x[0] < start), *((start + at, x) for at, x in new.tempos)),
        (
            *(x for x in old.meters if x[0] < start),
            *(Meter(start + at, *x) for at, *x in new.meters),
        ),
    )
    tracks: dict[str, list[Track]] = defaultdict(list)
    lanes: dict[str, dict[str, list[Lane]]] = defaultdict(lambda: defaultdict(list))
    velocities: dict[str, list[np.ndarray]] = defaultdict(list)
    sysex: list[tuple[float, bytes]] = []
    placed = (song, 0.0), *((x, float(tempo.seconds(start))) for x in passes)
    for (piece, performance), by_s in placed:
        for track in piece.tracks:
            notes, events = track.notes_s(piece.tempo), track.events.copy()
            notes[:, :2] = tempo.beats(notes[:, :2].cumsum(axis=1) + by_s)
            notes[:, 1] -= notes[:, 0]
            events[:, 0] = tempo.beats(piece.tempo.seconds(events[:, 0]) + by_s)
            tracks[track.id].append(replace(track, notes=notes, events=events))
            sent = performance.tracks[track.id].velocities
            velocities[track.id].append(notes[:, 3] if sent is None else sent)
            for name, lane in performance.tracks[track.id].lanes.items():
                lanes[track.id][name].append(lane._replace(messages=lane.messages.shifted(by_s)))
        sysex += [(float(tempo.beats(piece.tempo.seconds(at) + by_s)), x) for at, x in piece.sysex]
    whole = (merged(tracks[key]) for key in sorted(tracks, key=int))
    curves = {
        key: TrackCurves(lanes=_joined_lanes(lanes[key]), velocities=np.concatenate(x))
        for key, x in velocities.items()
    }
    sysex.sort(key=lambda row: row[0])
    return Piece(tuple(whole), tempo, sysex=tuple(sysex)), Performance(curves)


def _joined_lanes(named: dict[str, list[Lane]]) -> dict[str, Lane]:
    """Join each name's lanes into one, on the controllers of the first."""
    return {n: Lane(x[0][0], Curve.joined([y.messages for y in x])) for n, x in named.items()}
