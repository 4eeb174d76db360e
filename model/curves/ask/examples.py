"""Finds the user's own curves in a track, as examples to imitate."""

import numpy as np

from ...engine import FRAME_S, HISTORY_S
from ...music.curve import Curve, Floats
from ...music.direction import Direction
from ...music.examples import Example
from ...music.lanes import DYNAMICS_LANE
from ...music.locks import Lock
from ...music.markings import EXAMPLE
from ...music.notes import LENGTH, START, sounding
from ...music.piece import Piece, Span
from ...music.settings import EXPRESSION, Settings
from ...music.steering import Steering
from ...music.steps import PASSAGE_REST_S
from ..hear.hearing import HeardTrack, heard_track, hearing_choices
from ..levels import level_of
from ..own_values import AT_ONCE_S, KeptSpan, own_values
from ..performance import ENTRY_LEAD_S
from .instructions import fixed_spans, locked_spans, user_move_spans

_LONGEST_S, _FEWEST_FRAMES = 30.0, 5


def values_at(curve: Curve, times_s: Floats) -> Floats:
    """Return a user's curve at those times, as a short median that ignores resets at note edges."""
    return np.median(
        curve.held_at(times_s[:, None] + AT_ONCE_S * np.array([-1 / 2, 1 / 2, 1])), axis=1
    )


def chosen_spans(steering: Steering, track_id: str) -> tuple[Span, ...] | None:
    """Return the track's bars that were chosen for imitation, or None if no track has any."""
    marks = [mark for mark in steering.marks if mark.text == EXAMPLE]
    own = (x for x in marks if x.track in (None, track_id))
    return tuple((x.beats, x.to_beats or x.beats) for x in own) if marks else None


def examples_in(
    heard: HeardTrack,
    settings: Settings,
    is_general_midi: bool,
    locks: tuple[Lock, ...],
    chosen: tuple[Span, ...] | None,
) -> tuple[Example, ...]:
    """Return a track's recorded moves, fixes and drawn bars, cut into examples of up to 30 s.

    With `chosen`, only those within these spans count.
    """
    track, tempo, voice, spans = heard.track, heard.tempo, heard.voice, list[KeptSpan]()
    if voice.kind != "sustained" or not len(voice.notes):
        return ()
    notes = heard.notes
    is_on_11 = is_general_midi and not settings.chosen_controllers
    controllers = (EXPRESSION,) if is_on_11 else settings.controllers
    for number in () if settings.replace or settings.guide else controllers:
        if not spans and len(sent := track.controller(number, tempo)):
            spans += user_move_spans(own_values(sent), heard.steps)
    spans += fixed_spans(track, controllers, tempo)
    spans += locked_spans([x for x in locks if x.is_own], track, DYNAMICS_LANE, tempo)
    examples = []
    grid_s = tempo.grid_s(FRAME_S, max((span.to_s for span in spans), default=0))
    for index, (from_s, to_s, messages) in enumerate(spans):
        times_s = grid_s[slice(*grid_s.searchsorted((from_s - ENTRY_LEAD_S, to_s)))]
        is_heard = sounding(notes, times_s)
        for later in spans[index + 1 :]:  # which is played in its place
            is_heard &= (times_s < later.from_s) | (times_s >= later.to_s)
        if chosen is not None:
            beats = tempo.beats(times_s) + 1e-6
            is_heard &= (
                sum(((beats >= a) & (beats < b) for a, b in chosen), np.zeros(len(beats))) > 0
            )
        times_s = times_s[is_heard]
        cuts = np.flatnonzero(np.diff(times_s) >= PASSAGE_REST_S - 1) + 1
        for passage in np.split(times_s, cuts) if len(times_s) else ():
            for part in np.array_split(passage, 1 + int(np.ptp(passage) / _LONGEST_S)):
                near = notes[:, START] + notes[:, LENGTH] > part[0] - HISTORY_S
                near &= notes[:, START] < part[-1] + HISTORY_S
                if len(part) >= _FEWEST_FRAMES:
                    levels = level_of(values_at(messages, part))
                    examples.append(Example(track.id, voice.instrument, notes[near], part, levels))
    return tuple(examples)


def examples_of(piece: Piece, direction: Direction) -> list[Example]:
    """Return the examples to imitate from every track of a piece."""
    examples: list[Example] = []
    for track in piece.tracks:
        strip, locks = direction.strip(track.id), direction.steering.for_track(track.id).locks
        if len(track.events) or track.fixes or locks:
            heard = heard_track(track, piece.tempo, *hearing_choices(strip))
            chosen = chosen_spans(direction.steering, track.id)
            examples += examples_in(heard, strip.settings, piece.is_general_midi, locks, chosen)
    return examples
