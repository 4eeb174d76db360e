"""Lets a pass share the song's values where it only plays the song again.

A replay differs by a few milliseconds of jitter. With the song's own times it leaves the song the
same, value for value, so the curves need not be made again.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ....model.music.controllers import CONTROL
from ....model.music.curve import Floats
from ....model.music.notes import LENGTH, START, VELOCITY
from ....model.music.piece import Piece, Span, Track
from .played import Pass
from .song import OPENING_S, matching_rows

_SAME_S = 0.015  # a pass that differs by no more has changed nothing
_SAME_TEMPO_S = 0.025
_ONE_GESTURE_BEATS = 4.0


def snapped_to_song(played: Pass, song: Piece, standing: Mapping[str, Collection[int]]) -> Pass:
    """Return the pass with its timing snapped to the song's, where they differ only by jitter.

    `standing` gives each track's controllers whose earlier values are kept (guide or fill).
    """
    tempo, olds = played.piece.tempo, {track.id: track for track in song.tracks}
    rate = tempo.bpm_at(played.span[0]) / 60
    within = max(_SAME_S, 2 * played.jitter_s) * rate
    tracks = []
    for new in played.piece.tracks:
        if old := olds.get(new.id):
            new = _snapped(new, old, played.span[0] + OPENING_S * rate, within)
            new = _with_earlier_values(new, old, played.span, standing.get(new.id, ()))
        tracks.append(new)
    changes = [x[0] for x in tempo.tempos + song.tempo.tempos]
    places = np.clip([*played.span, *changes], *played.span)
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
        sorted(ours.tolist()) == sorted(theirs.tolist())
        for ours, theirs in ((snapped.notes, old.notes), (snapped.events, old.events))
    )


def _snapped(new: Track, old: Track, opening_beats: float, within: float) -> Track:
    """Return `new` with the timing of the matching notes and events in `old`.

    It is returned unchanged if a note from `opening_beats` on has no match at its velocity.
    """
    matches = matching_rows(new.notes, old.notes, within)
    found, notes = matches >= 0, new.notes.copy()
    is_same = found & (old.notes[matches, VELOCITY] == notes[:, VELOCITY])
    if not (is_same | (notes[:, START] < opening_beats)).all():
        return new
    is_as_long = found & (np.abs(old.notes[matches, LENGTH] - notes[:, LENGTH]) <= within)
    notes[found, START] = old.notes[matches[found], START]
    notes[is_as_long, LENGTH] = old.notes[matches[is_as_long], LENGTH]
    events = new.events.copy()
    matches = matching_rows(_as_note_rows(events), _as_note_rows(old.events), within)
    events[matches >= 0, START] = old.events[matches[matches >= 0], START]
    events[:, START] = np.maximum.accumulate(events[:, START])
    return replace(new, notes=notes[notes[:, START].argsort(kind="stable")], events=events)


def _as_note_rows(events: Floats) -> Floats:
    """Return events with each message packed into the pitch column, for `matching_rows`."""
    return np.column_stack((events[:, :2], (events[:, 1] - 128) * 1024 + events[:, 2:] @ (128, 1)))


def _with_earlier_values(new: Track, old: Track, span: Span, controllers: Collection[int]) -> Track:
    """Return `new` plus `old`'s values of those controllers in the span, where none is new."""
    rows, events = [new.events], old.between(*span).events
    for number in controllers if len(new.notes) else ():
        olds, fresh = (x[(x[:, 1] == CONTROL) & (x[:, 2] == number)] for x in (events, new.events))
        made = np.concatenate(([-np.inf], fresh[fresh[:, 3] > 0, START], [np.inf]))  # 0 is a reset
        after = made.searchsorted(olds[:, START])
        gaps = olds[:, START] - made[after - 1], made[after] - olds[:, START]
        rows.append(olds[(np.minimum(*gaps) > 0.1) & (sum(gaps) > _ONE_GESTURE_BEATS)])
    merged = np.concatenate(rows)
    return replace(new, events=merged[merged[:, START].argsort(kind="stable")])
