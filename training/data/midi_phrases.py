"""Extracts the dynamics that a composer drew or played in a MIDI file, as training data."""

import dataclasses
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...model.curves.hear.hearing import hear
from ...model.curves.levels import level_of
from ...model.engine import CONDUCTOR_FRAME_S, Voice
from ...model.music.curve import Curve, Floats, smoothed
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
DYNAMICS_CONTROLLERS = BREATH, MOD_WHEEL, EXPRESSION, _VOLUME
_FADE_S = 30.0  # a song's closing fade is mixing, and not phrasing
_MIN_RANGE = 8
_MIN_DISTINCT_VALUES = 4  # fewer is a switch, not a curve
_LEVEL_BLUR_S = 1.0  # quicker movement is the player's gesture


class TrackWithDynamics(NamedTuple):
    """A track's notes, with the controller curve that carries its dynamics if there is one."""

    voice: Voice
    curve: Curve | None
    fade_s: float  # when the song's closing fade may begin on it, or infinity
    id: str


def tracks_with_dynamics(piece: Piece) -> list[TrackWithDynamics]:
    """Return each track that has notes, with its own dynamics curve even on a shared channel."""
    found, end_s = [], float(piece.tempo.seconds(piece.end_beats))
    for track in piece.tracks:
        voice, reason = hear(track, piece.tempo, AUTO, False)
        if len(voice.notes):
            curve = None if reason else _dynamics_curve(piece, track, voice.notes)
            fades = curve and _is_sequenced(piece, track) and _ends_low(curve, voice.notes)
            fade_s = end_s - _FADE_S if fades else np.inf
            found.append(TrackWithDynamics(voice, curve, fade_s, track.id))
    return found


def _ends_low(curve: Curve, notes: Floats) -> bool:
    """Return whether a curve ends far under its usual value."""
    return bool(curve.values[-1] < 0.4 * np.median(_sounding_values(curve, notes)))


def _is_sequenced(piece: Piece, track: Track) -> bool:
    """Return whether the track seems to have been made for a General MIDI synthesizer."""
    return piece.is_general_midi or bool(track.program)


def midi_phrases(
    piece: Piece,
    played: list[TrackWithDynamics],
    row: MetadataRow,
    longest_s: float,
    rng: random.Random,
) -> Iterator[Phrase]:
    """Cut the tracks into phrases, and yield those whose curve moves, except in a fade-out."""
    for voice, curve, fade_s, _ in played:
        if curve is None:
            continue
        notes = notes_from(voice.notes.tolist())
        labels = dataclasses.replace(row, settings=Settings(voice.instrument))
        bars = piece.tempo.bars(end_of(notes))
        for cut in cut_points(notes, longest_s, rng):
            start_s, end_s = notes[cut][0].start_s, end_of(notes[cut])
            if _moves(_sounding_values(curve, voice.notes[cut])) and end_s <= fade_s:
                inside = curve.times_s[(curve.times_s > start_s) & (curve.times_s < end_s)]
                times_s = np.append(start_s, inside)
                own = Curve(times_s, curve.held_at(times_s + 1e-6))
                under = bars_under(bars, notes[cut])
                yield from_first_bar(Phrase(labels.with_range_of(own), notes[cut], own, under))


def midi_ensembles(piece: Piece, played: list[TrackWithDynamics], name: str) -> list[Ensemble]:
    """Return the piece as a list of one ensemble, or none if it is one track or is not usable."""
    bars = piece.tempo.bars(float(piece.tempo.seconds(piece.end_beats)))
    voices = tuple(voice for voice, *_ in played)
    written = tuple(curve and _levels(voice.notes, curve) for voice, curve, *_ in played)
    ensemble = Ensemble(name, "train", voices, written, np.array(bar_lines_s(bars)))
    return [ensemble] if len(voices) > 1 and ensemble.is_usable else []


def _levels(notes: Floats, curve: Curve) -> Curve:
    """Return a controller curve as smoothed levels, 1 to 8, sampled only while notes sound."""
    times_s = _sounding_times(notes, CONDUCTOR_FRAME_S)
    levels = np.clip(level_of(curve.held_at(times_s)), 1, 8)
    return Curve(times_s, smoothed(times_s, levels, _LEVEL_BLUR_S))


def _dynamics_curve(piece: Piece, track: Track, notes: Floats) -> Curve | None:
    """Return the first of breath, mod wheel and expression that moves like dynamics.

    In a General MIDI song the volume counts too, since sequencers rode it the same way.
    """
    for number in DYNAMICS_CONTROLLERS[: None if _is_sequenced(piece, track) else -1]:
        curve = track.controller(number, piece.tempo)
        if not len(curve) or (number == MOD_WHEEL and piece.is_general_midi):
            continue
        heard, onsets = _sounding_values(curve, notes), curve.held_at(notes[:, 0] + 0.03)
        # A mod wheel that stays near 0 while notes sound is vibrato, and not dynamics.
        resting = np.mean(heard <= 4) > 0.3 or np.mean(onsets <= 4) > 0.6
        if _moves(heard) and not (number == MOD_WHEEL and resting):
            return curve
    return None


def _sounding_times(notes: Floats, gap_s: float) -> Floats:
    """Return times `gap_s` apart across the notes, leaving out those in rests."""
    times_s = np.arange(notes[0, 0] + 0.01, (notes[:, 0] + notes[:, 1]).max(), gap_s)
    return times_s[sounding(notes, times_s)]


def _sounding_values(curve: Curve, notes: Floats) -> Floats:
    """Return the curve's values every 50 ms while the notes sound."""
    return curve.held_at(_sounding_times(notes, 0.05))


def _moves(values: Floats) -> bool:
    """Return whether the values are varied and wide enough to count as a dynamics curve."""
    return len(np.unique(values)) >= _MIN_DISTINCT_VALUES and float(np.ptp(values)) >= _MIN_RANGE
