"""Finds the dynamics that a composer drew or played in a piece: as phrases, and as one whole."""

import dataclasses
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...model.curves.hearing import hear
from ...model.curves.levels import level_of
from ...model.engine import CONDUCTOR_FRAME_S, Voice
from ...model.music.curve import Curve, Floats, blurred
from ...model.music.instruments import AUTO
from ...model.music.notes import end_of, notes_from, sounding
from ...model.music.piece import Piece, Track
from ...model.music.settings import BREATH, EXPRESSION, MOD_WHEEL, Settings
from ...model.music.tempo import bar_lines_s
from .cutting import bars_under, cut_points, from_first_bar
from .dataset import Phrase
from .ensembles import Ensemble
from .metadata import MetadataRow

_VOLUME = 7
_FADE_S = 30.0  # a song's closing fade is mixing, and not phrasing
_LEAST_MOVEMENT = 8
_LEAST_VALUES = 4  # fewer is a switch, not a curve
_LEVEL_BLUR_S = 1.0  # what is quicker is the player's gesture


class RiddenTrack(NamedTuple):
    voice: Voice
    curve: Curve | None
    is_sequenced: bool  # for a General MIDI synthesizer


def played_in(piece: Piece) -> list[RiddenTrack]:
    """Each track that has notes, with its own curve, even where tracks share a channel."""
    found = []
    for track in piece.tracks:
        voice, reason = hear(track, piece.tempo, AUTO, False)
        if len(voice.notes):
            curve = None if reason else _dynamics(piece, track, voice.notes)
            found.append(RiddenTrack(voice, curve, _is_sequenced(piece, track)))
    return found


def _is_sequenced(piece: Piece, track: Track) -> bool:
    return piece.is_general_midi or bool(track.program)


def midi_phrases(
    piece: Piece, played: list[RiddenTrack], row: MetadataRow, longest_s: float, draw: random.Random
) -> Iterator[Phrase]:
    piece_end_s = float(piece.tempo.seconds(piece.end_beats))
    for voice, curve, is_sequenced in played:
        if curve is None:
            continue
        fades = is_sequenced and curve.values[-1] < 0.4 * np.median(_heard(curve, voice.notes))
        notes = notes_from(voice.notes.tolist())
        labels = dataclasses.replace(row, settings=Settings(voice.instrument))
        bars = piece.tempo.bars(end_of(notes))
        for cut in cut_points(notes, longest_s, draw):
            start_s, end_s = notes[cut][0].start_s, end_of(notes[cut])
            is_fade = fades and end_s > piece_end_s - _FADE_S
            if _moves(_heard(curve, voice.notes[cut])) and not is_fade:
                inside = curve.times_s[(curve.times_s > start_s) & (curve.times_s < end_s)]
                times_s = np.append(start_s, inside)
                own = Curve(times_s, curve.held_at(times_s + 1e-6))
                under = bars_under(bars, notes[cut])
                yield from_first_bar(Phrase(labels.spanning(own), notes[cut], own, under))


def midi_ensembles(piece: Piece, played: list[RiddenTrack], name: str) -> list[Ensemble]:
    """The whole cue, if it has several tracks and a level that moves."""
    bars = piece.tempo.bars(float(piece.tempo.seconds(piece.end_beats)))
    voices = tuple(voice for voice, *_ in played)
    written = tuple(curve and _levels(voice.notes, curve) for voice, curve, _ in played)
    ensemble = Ensemble(name, "train", voices, written, np.array(bar_lines_s(bars)))
    return [ensemble] if len(voices) > 1 and ensemble.is_usable else []


def _levels(notes: Floats, curve: Curve) -> Curve:
    """What a curve does in a rest is not heard, and does not count."""
    times_s = _moments(notes, CONDUCTOR_FRAME_S)
    levels = np.clip(level_of(curve.held_at(times_s)), 1, 8)
    return Curve(times_s, blurred(times_s, levels, _LEVEL_BLUR_S))


def _dynamics(piece: Piece, track: Track, notes: Floats) -> Curve | None:
    """Return the first of breath, mod wheel and expression that moves like dynamics.

    In a General MIDI song the volume counts too, since sequencers rode it the same way.
    """
    for number in (BREATH, MOD_WHEEL, EXPRESSION, *[_VOLUME] * _is_sequenced(piece, track)):
        curve = track.controller(number, piece.tempo)
        if not len(curve) or (number == MOD_WHEEL and piece.is_general_midi):
            continue
        heard, onsets = _heard(curve, notes), curve.held_at(notes[:, 0] + 0.03)
        # Vibrato rests at 0 while notes begin and play on, where dynamics would be inaudible.
        resting = np.mean(heard <= 4) > 0.3 or np.mean(onsets <= 4) > 0.6
        if _moves(heard) and not (number == MOD_WHEEL and resting):
            return curve
    return None


def _moments(notes: Floats, gap_s: float) -> Floats:
    times_s = np.arange(notes[0, 0] + 0.01, (notes[:, 0] + notes[:, 1]).max(), gap_s)
    return times_s[sounding(notes, times_s)]


def _heard(curve: Curve, notes: Floats) -> Floats:
    return curve.held_at(_moments(notes, 0.05))


def _moves(values: Floats) -> bool:
    return len(np.unique(values)) >= _LEAST_VALUES and float(np.ptp(values)) >= _LEAST_MOVEMENT
