"""Reduces a track to one line of steps: a chord is one step, and legato overlaps are trimmed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .curve import Floats
from .notes import PHRASE_REST_S, PITCH, START
from .tempo import TempoMap

CHORD_SPREAD_S = 0.035
TOGETHER_S = 0.08  # between two players' onsets that are heard as one
PASSAGE_REST_S = 2.5  # after this much silence a player starts afresh
FOREVER_S = 1e5  # stands in for infinity, which does not survive subtraction
_TRACK_GAP_S = 10 * FOREVER_S
_BREATH_PERIOD_S, _BOW_PERIOD_S = 3.6, 5.6


class Steps(NamedTuple):
    """A track's steps, each a note or a chord, as arrays with a value for each."""

    first_note: np.ndarray  # index into the notes
    start_s: Floats
    end_s: Floats  # the next step, or the silence before it
    gap_s: Floats  # that silence
    pitch: Floats  # the top note
    velocity: Floats
    voices: Floats
    phrase_start_s: Floats
    phrase_end_s: Floats

    def index_at(self, times_s: Floats) -> np.ndarray:
        """Return the index of the latest step begun at each time, or 0 before the first."""
        return np.maximum(self.start_s.searchsorted(times_s + 1e-6) - 1, 0)

    def passages(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and the last step of each stretch between long rests."""
        lasts = np.flatnonzero(self.gap_s >= PASSAGE_REST_S)
        return np.concatenate(([0], lasts[:-1] + 1)), lasts

    def passage_at(self, times_s: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and the last step of the passage that is nearest to each time."""
        firsts, lasts = self.passages()
        middles_s = (self.end_s[lasts[:-1]] + self.start_s[firsts[1:]]) / 2
        nearest = middles_s.searchsorted(times_s)
        return firsts[nearest], lasts[nearest]

    def integrals(self, rates: Floats, times_s: Floats) -> Floats:
        """Integrate each row of `rates` (a value a step) over the sounding time up to `times_s`."""
        lengths_s, step = self.end_s - self.start_s, self.index_at(times_s - 1e-6)
        amounts = rates * lengths_s
        into_s = np.minimum(np.maximum(times_s - self.start_s[step], 0), lengths_s[step])
        before = amounts.cumsum(axis=1) - amounts
        totals = rates.take(step, axis=1)
        totals *= into_s
        totals += before.take(step, axis=1)
        return totals


def steps_of(notes: Sequence[tuple[float, float, int, int]] | Floats) -> Steps:
    """Group notes into steps and phrases. There is at least one, and they are sorted by start."""
    starts_s, lengths_s, pitches, velocities = np.asarray(notes, dtype=float).T
    opens_chord = np.concatenate(([True], starts_s[1:] - starts_s[:-1] > CHORD_SPREAD_S))
    # Spread is counted from a chord's first note, or a fast glissando would be one endless chord.
    chord_s = np.maximum.accumulate(np.where(opens_chord, starts_s, -np.inf))
    limit_s = -np.inf
    for index in np.flatnonzero(starts_s - chord_s > CHORD_SPREAD_S).tolist():
        if starts_s[index] > limit_s:
            opens_chord[index], limit_s = True, starts_s[index] + CHORD_SPREAD_S
    first = np.flatnonzero(opens_chord)
    bounds = np.concatenate((first[1:], [len(starts_s)]))
    start_s = starts_s[first]
    next_s = np.concatenate((start_s[1:], [start_s[-1] + 2 * FOREVER_S]))
    held_until_s = np.maximum.accumulate(starts_s + np.minimum(lengths_s, FOREVER_S))
    end_s = np.minimum(held_until_s[bounds - 1], next_s)
    gap_s = next_s - end_s
    closes = gap_s >= PHRASE_REST_S
    opens = np.concatenate(([True], closes[:-1]))
    phrase = opens.cumsum() - 1
    return Steps(
        first,
        start_s,
        end_s,
        gap_s,
        np.maximum.reduceat(pitches, first),
        np.maximum.reduceat(velocities, first),
        (bounds - first).astype(float),
        start_s[opens][phrase],
        end_s[closes][phrase],
    )


def onsets_of(notes: Floats, tempo: TempoMap) -> tuple[Floats, bytes]:
    """Return each onset's place and its highest pitch, for notes in beats. A chord is one onset."""
    firsts = np.flatnonzero(np.diff(tempo.seconds(notes[:, START]), prepend=-1) > CHORD_SPREAD_S)
    tops = np.maximum.reduceat(notes[:, PITCH], firsts) if len(notes) else notes[:, PITCH]
    return notes[firsts, START], tops.astype(np.uint8).tobytes()


def end_to_end(tracks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Return several tracks' notes on one timeline, far apart, and how far each was moved.

    On a few seconds of notes, numpy's overhead outweighs its arithmetic, so tracks share calls.
    """
    moves_s = _TRACK_GAP_S * np.arange(len(tracks)) - np.array([x[0, START] for x in tracks])
    notes = np.concatenate(tracks)
    notes[:, START] += np.repeat(moves_s, [len(track) for track in tracks])
    return notes, moves_s


def breath(age_s: Floats) -> Floats:
    """Return a quicker rise and fall than `bow`, which players of model files 1 to 3 hear."""
    grown = np.minimum(np.maximum(age_s - 1.5, 0) / 2.5, 1)
    turns = age_s / _BREATH_PERIOD_S + 0.15 * np.sin(age_s * 0.61)  # uneven, so that it is no LFO
    return grown * np.sin(2 * np.pi * (turns - 0.45))


def bow(age_s: Floats) -> Floats:
    """Return the rise and fall, -1 to 1, of a note that outlasts its first swell."""
    turns = age_s / _BOW_PERIOD_S + 0.08 * np.sin(age_s * 0.37)  # uneven, so that it is no LFO
    return np.minimum(np.maximum(age_s - 1, 0) / 2, 1) * np.cos(2 * np.pi * (turns - 0.33))


def are_as_long(lengths_s: Floats, theirs_s: Floats) -> np.ndarray:
    """Return whether other notes would be heard as having those lengths."""
    return np.abs(theirs_s - lengths_s) < np.maximum(lengths_s / 3, 2 * TOGETHER_S)
