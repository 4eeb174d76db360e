"""Gives a host's looped and pooled items the curve that they will play: that of the first."""

from dataclasses import replace

import numpy as np

from ...music.curve import Curve
from ...music.piece import Piece, Track
from ..performance import Lane, TrackCurves


def with_repeats(piece: Piece, curves: dict[str, TrackCurves]) -> dict[str, TrackCurves]:
    """Return the curves with each repeated item's messages copied from its first playing."""
    repeating = (x for x in piece.tracks if x.repeats and curves[x.id].lanes)
    return curves | {
        track.id: replace(
            curves[track.id],
            lanes={
                name: _repeated_lane(piece, track, name, curves) for name in curves[track.id].lanes
            },
        )
        for track in repeating
    }


def _repeated_lane(piece: Piece, track: Track, name: str, curves: dict[str, TrackCurves]) -> Lane:
    """Return one lane of a track, with each repeat's span copied from its first playing."""
    controllers, own = curves[track.id].lanes[name]
    parts, since_s = [], -np.inf
    spans_s = piece.tempo.seconds([repeat[1:] for repeat in track.repeats]).tolist()
    for repeat, (first_s, last_s, from_s, to_s) in zip(track.repeats, spans_s, strict=True):
        if lane := curves.get(repeat.first_track, TrackCurves()).lanes.get(name):
            copied = _between(lane.messages, first_s, last_s)
            beats = np.interp(piece.tempo.beats(copied.times_s), repeat[1:3], repeat[3:])
            parts += [
                _between(own, since_s, from_s),
                Curve(piece.tempo.seconds(beats), copied.values),
            ]
            since_s = to_s
    joined = Curve.joined([*parts, _between(own, since_s, np.inf)])
    return Lane(controllers, joined[np.diff(joined.values, prepend=-1) != 0])


def _between(messages: Curve, from_s: float, to_s: float) -> Curve:
    """Return the messages in a span, opening with the value that was in force."""
    first, stop = messages.times_s.searchsorted((from_s + 1e-9, to_s - 1e-9))
    inside = messages[max(first - 1, 0) : stop if from_s < to_s - 1e-9 else 0]
    return Curve(np.maximum(inside.times_s, from_s), inside.values)
