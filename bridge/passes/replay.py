"""Lets a pass share the song's values where it only plays the song again.

A replay differs by a few milliseconds of jitter. With the song's own times it leaves the song the
same, value for value, so the curves need not be made again.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ...model.music.controllers import CONTROL
from ...model.music.curve import Floats
from ...model.music.notes import LENGTH, START, VELOCITY
from ...model.music.piece import Piece, Span, Track
from .played import Pass
from .song import OPENING_S, twins_of

_SAME_S = 0.015  # a pass that differs by no more has changed nothing
_SAME_TEMPO_S = 0.025
_ONE_GESTURE_BEATS = 4.0


def as_replay(played: Pass, song: Piece, standing: Mapping[str, Collection[int]]) -> Pass:
    """`standing` gives each track's controllers on which a guide or a fix stays in force."""
    tempo, olds = played.piece.tempo, {track.id: track for track in song.tracks}
    rate = tempo.bpm_at(played.span[0]) / 60
    within = max(_SAME_S, 2 * played.jitter_s) * rate
    tracks = []
    for new in played.piece.tracks:
        if old := olds.get(new.id):
            new = _snapped(new, old, played.span[0] + OPENING_S * rate, within)
            new = _with_standing(new, old, played.span, standing.get(new.id, ()))
        tracks.append(new)
    places = np.clip(
        [*played.span, *(x[0] for x in tempo.tempos + song.tempo.tempos)], *played.span
    )
    drift_s = np.ptp(song.tempo.seconds(places) - tempo.seconds(places))
    if olds and drift_s <= max(_SAME_TEMPO_S, 2 * played.jitter_s):
        tempo = replace(tempo, tempos=song.tempo.tempos)
    sysex = tuple(
        next((x for x in song.sysex if x[1] == data and abs(x[0] - at) <= within), (at, data))
        for at, data in played.piece.sysex
    )
    return replace(played, piece=Piece(tuple(tracks), tempo, sysex=sysex))


def is_alike(new: Track, old: Track, within_beats: float) -> bool:
    """Return whether two tracks differ by no more than jitter."""
    snapped = _snapped(new, old, 0, within_beats)
    return all(
        sorted(getattr(snapped, name).tolist()) == sorted(getattr(old, name).tolist())
        for name in ("notes", "events")
    )


def _snapped(new: Track, old: Track, opening_beats: float, within: float) -> Track:
    """Give each row its twin's timing, unless a note after the opening has no twin."""
    twins = twins_of(new.notes, old.notes, within)
    found, notes = twins >= 0, new.notes.copy()
    is_same = found & (old.notes[twins, VELOCITY] == notes[:, VELOCITY])
    if not (is_same | (notes[:, START] < opening_beats)).all():
        return new
    is_as_long = found & (np.abs(old.notes[twins, LENGTH] - notes[:, LENGTH]) <= within)
    notes[found, START] = old.notes[twins[found], START]
    notes[is_as_long, LENGTH] = old.notes[twins[is_as_long], LENGTH]
    events = new.events.copy()
    twins = twins_of(_by_message(events), _by_message(old.events), within)
    events[twins >= 0, START] = old.events[twins[twins >= 0], START]
    events[:, START] = np.maximum.accumulate(events[:, START])
    return replace(new, notes=notes[notes[:, START].argsort(kind="stable")], events=events)


def _by_message(events: Floats) -> Floats:
    """Put one number for each message where a note has its pitch."""
    return np.column_stack((events[:, :2], (events[:, 1] - 128) * 1024 + events[:, 2:] @ (128, 1)))


def _with_standing(new: Track, old: Track, span: Span, controllers: Collection[int]) -> Track:
    """Add the user's earlier values that played in this pass, with no new gesture over them."""
    rows, events = [new.events], old.between(*span).events
    for number in controllers if len(new.notes) else ():
        olds, news = (x[(x[:, 1] == CONTROL) & (x[:, 2] == number)] for x in (events, new.events))
        made = np.concatenate(([-np.inf], news[news[:, 3] > 0, START], [np.inf]))  # 0 is a reset
        after = made.searchsorted(olds[:, START])
        gaps = olds[:, START] - made[after - 1], made[after] - olds[:, START]
        rows.append(olds[(np.minimum(*gaps) > 0.1) & (sum(gaps) > _ONE_GESTURE_BEATS)])
    merged = np.concatenate(rows)
    return replace(new, events=merged[merged[:, START].argsort(kind="stable")])
