"""Scores how well the tracks of a piece follow the one curve that a person's ride left in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...model.curves.performer import Performer
from ...model.music.controllers import CONTROL
from ...model.music.curve import Curve
from ...model.music.direction import Direction
from ...model.music.notes import sounding
from ...model.music.piece import Piece
from ...model.music.settings import MOD_WHEEL
from ..data.midi_phrases import TrackWithDynamics, tracks_with_dynamics
from ..progress import progress
from .context import ridden_phrases, without_curves
from .metrics import correlation
from .playing import dynamics_curves

_GAP_S, _SHORTEST_S = 0.05, 10.0
_LEAST_SPREAD = 3
_MOST_LEADERS = 3  # of one piece


def evaluate_following(
    performer: Performer, pieces: Sequence[Piece], direction: Direction
) -> dict[str, float]:
    """Keep each ridden track's curve in turn, and score the others against their own people's.

    Return the mean correlation with that curve kept and with none, while both tracks sound. Each
    piece counts the same. It is empty if no piece has two curves that move while both sound.
    """
    found = [[*_pairs(performer, x, direction)] for x in progress(pieces, "following")]
    if not (means := [np.mean(pairs, axis=0) for pairs in found if pairs]):
        return {}
    led, alone = np.mean(means, axis=0).tolist()
    return {"one_kept": led, "none_kept": alone, "pieces": len(means)}


def _pairs(performer: Performer, piece: Piece, direction: Direction) -> Iterator[list[float]]:
    """Yield the two correlations for each leader and each other ridden track."""
    ids = {phrase.track_id for phrase in ridden_phrases(piece)}
    ridden = [(x, x.curve) for x in tracks_with_dynamics(piece) if x.curve and x.id in ids]
    if len(ridden) < 2:
        return
    bare = without_curves(piece)
    alone = dynamics_curves(performer.perform(bare, direction))
    for leader, ride in ridden[:_MOST_LEADERS]:
        led = dynamics_curves(performer.perform(_with_ride(bare, leader, ride), direction))
        for other, curve in (x for x in ridden if x[0] is not leader and x[0].id in led):
            end_s = min(leader.fade_s, other.fade_s, float(piece.tempo.seconds(piece.end_beats)))
            times_s = np.arange(_GAP_S / 2, end_s, _GAP_S)
            times_s = times_s[sounding(leader.voice.notes, times_s)]
            times_s = times_s[sounding(other.voice.notes, times_s)]
            both = ride.held_at(times_s), (theirs := curve.held_at(times_s))
            if len(times_s) * _GAP_S >= _SHORTEST_S and np.std(both, axis=1).min() >= _LEAST_SPREAD:
                yield [correlation(x[other.id].held_at(times_s), theirs) for x in (led, alone)]


def _with_ride(piece: Piece, leader: TrackWithDynamics, ride: Curve) -> Piece:
    """Return the piece with that curve on the leader's mod wheel."""
    columns = np.broadcast_arrays(piece.tempo.beats(ride.times_s), CONTROL, MOD_WHEEL, ride.values)
    events = np.concatenate((piece.track(leader.id).events, np.column_stack(columns)))
    events = events[events[:, 0].argsort(kind="stable")]
    tracks = (replace(x, events=events) if x.id == leader.id else x for x in piece.tracks)
    return replace(piece, tracks=tuple(tracks))
