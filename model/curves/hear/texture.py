"""Measures what a track is playing at each frame: a melody, an ostinato or a pad.

Only the notes nearby count, so that an edit moves no distant bar.
"""

from typing import NamedTuple

import numpy as np

from ...music.curve import Floats, ramp
from ...music.notes import LENGTH, PHRASE_REST_S, START
from ...music.steps import CHORD_SPREAD_S, FOREVER_S, PASSAGE_REST_S, Steps

_WINDOW_S = 3.0  # how far back, and where it is known how far ahead, each average reaches
_FIGURE_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16])[:, None]
_FIGURE_STEPS = 16  # over which a figure must come again to be an ostinato
_FIGURE_GAP_S = 0.55  # and its notes are no further apart
_FIGURE_MATCHES = 0.52, 0.7  # the share of them that must match, at least and for a sure one
# A moving line's claim to the tune: at C3, for each semitone higher, and for each further trait.
# They were fitted to where the Hauptstimme corpus puts the tune, then moved so that height counts
# only in a line that moves: a cello's tune must win over a high pad or an ostinato.
_TUNE_CLAIM, _SEMITONE_CLAIM, _TRAIT_CLAIM = 0.25, 0.02, 0.12


class Timing(NamedTuple):
    """Where each moment lies in its note and its phrase. An unknown end is FOREVER_S away."""

    step: np.ndarray
    sounds: np.ndarray
    age_s: Floats  # of the note
    note_left_s: Floats
    entered_s: Floats  # since the phrase began
    left_s: Floats  # until the phrase ends
    breath_s: Floats  # the rest after the phrase
    first_note_s: Floats  # the length of the phrase's first note


class Texture(NamedTuple):
    """What kind of music a track plays at each frame. Shares are from 0 to 1."""

    timing: Timing
    steady: Floats  # the share in which it is an ostinato
    chordal: Floats
    sung: Floats  # the share in which its notes are long enough for vibrato
    pitch: Floats  # the mean of the last and the next few seconds
    tuneful: Floats  # how much it sounds like the tune: a pad has about 0.1, a tune 0.5 or more
    signatures: np.ndarray  # for each step, not frame; equal in tracks that double each other, or 0


def timing_of(steps: Steps, times_s: Floats, horizon_s: float) -> Timing:
    """Return where each time lies in its note and phrase, knowing ends `horizon_s` ahead."""
    now = times_s + 1e-5
    step = np.maximum(steps.index_at(now), steps.passage_at(now)[0])
    ends_s = np.array((steps.end_s[step], steps.phrase_end_s[step])) - now
    note_left_s, left_s = np.where(ends_s <= horizon_s, np.maximum(ends_s, 0), FOREVER_S)
    age_s, entered_s = now - steps.start_s[step], np.maximum(now - steps.phrase_start_s[step], 0)
    first_step = steps.start_s.searchsorted(steps.phrase_start_s[step])
    first_note_s = (steps.end_s - steps.start_s)[first_step]
    breath_s = steps.gap_s[steps.start_s.searchsorted(steps.phrase_end_s[step]) - 1]
    sounds = (age_s >= 0) & (ends_s[0] >= 0)
    return Timing(
        step, sounds, np.maximum(age_s, 0), note_left_s, entered_s, left_s, breath_s, first_note_s
    )


def _before(values: Floats) -> Floats:
    """Return the values shifted one step later, with the first repeated."""
    return np.concatenate((values[:1], values[:-1]))


def _signatures(steps: Steps, first: np.ndarray, last: np.ndarray, horizon_s: float) -> np.ndarray:
    """Return, for each step, its last three pitch classes as one number, or 0 if it has fewer.

    A passage runs from step `first` to `last`. Its first two take those of its third, if known.
    """
    index = np.arange(len(steps.pitch))
    third = np.maximum(index, first + 2)
    is_known = third <= last
    third = np.minimum(third, last)
    is_known &= steps.start_s[third] - steps.start_s <= horizon_s
    classes = steps.pitch[np.maximum(third - np.arange(3)[:, None], 0)] % 12
    return (is_known * (1 + np.array([1, 12, 144]) @ classes)).astype(np.int64)


def texture_of(notes: Floats, steps: Steps, times_s: Floats, horizon_s: float) -> Texture:
    """Return a track's texture at each time, averaged over 3 s back and, if known, ahead."""
    now, timing = times_s + 1e-5, timing_of(steps, times_s, horizon_s)
    lengths_s = np.maximum(steps.end_s - steps.start_s, 1e-3)
    intervals = (steps.pitch - _before(steps.pitch)) * (_before(steps.gap_s) < PASSAGE_REST_S)
    rates = (
        np.ones(len(lengths_s)),
        steps.pitch,
        (intervals != 0) / lengths_s,
        _sounding_at(notes, steps.start_s + np.minimum(lengths_s, PHRASE_REST_S) / 2) > 1,
        _steadiness(steps, intervals, horizon_s),
        (intervals != 0) & (np.abs(intervals) < 3),
        intervals == 0,
        lengths_s > PHRASE_REST_S,
    )
    # A frame just before an entry hears the start of that note.
    until_s = np.maximum(
        now + min(_WINDOW_S, horizon_s), steps.start_s[timing.step] + CHORD_SPREAD_S
    )
    since_s = np.minimum(now, steps.end_s[timing.step]) - _WINDOW_S
    totals = steps.integrals(np.array(rates), np.array((since_s, until_s)))
    sums = totals[:, 1] - totals[:, 0]
    sounded_s = np.maximum(sums[0], 1e-4)
    pitch, moves, chordal, steady, stepwise, repeats, sung = sums[1:] / sounded_s
    first, last = steps.passage_at(steps.start_s)
    passage_start_s = steps.start_s[first[timing.step]]
    presence = sounded_s / (until_s - np.maximum(since_s, passage_start_s - 1))
    moving = ramp(3 * moves, 1, 3) * (1 - steady)
    height = _SEMITONE_CLAIM * (np.minimum(pitch, 84) - 48)
    traits = moving * stepwise + np.tanh(moves / 3) - steady - chordal - repeats
    tuneful = moving * (_TUNE_CLAIM + height) + _TRAIT_CLAIM * traits + (presence - 1) / 2
    signatures = _signatures(steps, first, last, horizon_s)
    return Texture(timing, steady, chordal, sung, pitch, tuneful, signatures)


def _sounding_at(notes: Floats, times_s: Floats) -> np.ndarray:
    """Return how many notes sound at each time."""
    ends_s = np.sort(notes[:, START] + np.minimum(notes[:, LENGTH], FOREVER_S))
    return notes[:, START].searchsorted(times_s, side="right") - ends_s.searchsorted(times_s)


def _steadiness(steps: Steps, intervals: Floats, horizon_s: float) -> Floats:
    """Return, for each step, how surely it belongs to a quick repeating figure, from 0 to 1."""
    index, contour = np.arange(len(intervals)), np.sign(intervals)
    spacings_s = steps.start_s - _before(steps.start_s)
    spacings_s[0] = FOREVER_S
    earlier = np.maximum(index - _FIGURE_LAGS, 0)
    in_time = (spacings_s < _FIGURE_GAP_S) & (
        np.abs(spacings_s - spacings_s[earlier]) < CHORD_SPREAD_S
    )
    in_time &= steps.start_s - steps.start_s[earlier] < 5
    # The figure may move with the harmony, so its contour counts as much as its pitches.
    matches = in_time * (
        1.0 * (steps.pitch == steps.pitch[earlier]) + (contour == contour[earlier])
    )
    first = np.maximum(index - _FIGURE_STEPS, steps.start_s.searchsorted(steps.start_s - 8) - 1)
    sums = np.concatenate((np.zeros((len(earlier), 1)), matches.cumsum(axis=1)), axis=1)
    steady = ramp(
        (sums[:, 1:] - sums[:, first + 1]).max(axis=0) / 2 / _FIGURE_STEPS, *_FIGURE_MATCHES
    )
    # Where the future is known, the figure is steady from its first note.
    later = np.minimum(index + _FIGURE_STEPS, len(index) - 1)
    is_known = steps.start_s[later] - steps.start_s < min(horizon_s, 8)
    return np.maximum(steady, steady[later] * is_known * (steps.gap_s < _FIGURE_GAP_S))
