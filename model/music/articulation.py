"""Infers articulation from a track's notes: tremolos, short notes, slurs and struck sounds."""

import numpy as np

from .curve import Floats
from .notes import LENGTH, PITCH, START, VELOCITY
from .steps import CHORD_SPREAD_S, FOREVER_S, steps_of

TREMOLO_GAP_S = 0.095  # notes on one key that follow each other this closely are a tremolo
SHORT_S = 0.26  # the mod wheel cannot shape a note this short
_MIN_STROKES = 6
_OVERLAP_S = 0.004
_MIN_NOTES_TO_JUDGE = 24


def with_tremolos_held(notes: Floats, now_s: float = np.inf) -> Floats:
    """Return the notes with each tremolo, roll or trill as one held note, at its closing velocity.

    Live, a tremolo whose next stroke is still expected at `now_s` gets an infinite length.
    """
    starts_s = notes[:, START]
    if not (starts_s[_MIN_STROKES - 1 :] - starts_s[: 1 - _MIN_STROKES] < 0.5).any():
        return notes
    rows = np.column_stack((notes[:, :PITCH], _without_trills(notes), notes[:, VELOCITY]))
    rows = rows[np.lexsort((starts_s, rows[:, PITCH]))]
    continues = (np.diff(rows[:, PITCH]) == 0) & (np.diff(rows[:, START]) <= TREMOLO_GAP_S)
    firsts = np.flatnonzero(np.append(True, ~continues))
    counts = np.diff(firsts, append=len(rows))
    if not (is_tremolo := counts >= _MIN_STROKES).any():
        return notes
    held, lasts = rows[firsts[is_tremolo]], (firsts + counts - 1)[is_tremolo]
    is_running = now_s - rows[lasts, START] < 1.5 * TREMOLO_GAP_S
    until_s = rows[lasts, START] + np.where(is_running, np.inf, rows[lasts, LENGTH])
    held[:, LENGTH] = until_s - held[:, START]
    held[:, VELOCITY] = np.rint(rows[lasts - np.arange(4)[:, None], VELOCITY].mean(axis=0))
    merged = np.concatenate((rows[~np.repeat(is_tremolo, counts)], held))
    return merged[np.lexsort((merged[:, PITCH], merged[:, START]))]


def _without_trills(notes: Floats) -> Floats:
    """Return the pitches, with both notes of each written-out trill at the lower one's."""
    pitches, moves = notes[:, PITCH], np.diff(notes[:, PITCH])
    is_quick = (np.diff(notes[:, START]) <= TREMOLO_GAP_S) & (np.abs(moves) <= 2) & (moves != 0)
    turns = is_quick[1:] & is_quick[:-1] & (moves[1:] == -moves[:-1])  # at each note but the ends
    is_whole = np.convolve(turns, np.ones(_MIN_STROKES - 2), "valid") == _MIN_STROKES - 2
    firsts = np.flatnonzero(is_whole)  # of each run of _MIN_STROKES notes in a trill
    lowered = pitches.copy()
    lowered[firsts + np.arange(_MIN_STROKES)[:, None]] = np.minimum(
        pitches[firsts], pitches[firsts + 1]
    )
    return lowered


def is_slurred_to(notes: Floats) -> np.ndarray:
    """Return which notes begin while an earlier note is still held."""
    starts_s = notes[:, START]
    held_until_s = np.append(
        -np.inf, np.maximum.accumulate(starts_s + notes[:, LENGTH].clip(0, FOREVER_S))
    )
    return held_until_s[starts_s.searchsorted(starts_s - CHORD_SPREAD_S)] > starts_s + _OVERLAP_S


def without_legato_velocities(notes: Floats) -> Floats:
    """Return the notes with each slurred one at the velocity of its slur's first note."""
    firsts = np.maximum.accumulate(np.where(is_slurred_to(notes), 0, np.arange(len(notes))))
    return np.column_stack((notes[:, :VELOCITY], notes[firsts, VELOCITY]))


def is_short(notes: Floats) -> np.ndarray:
    """Return which notes are too short for the mod wheel to shape, and are not slurred."""
    starts_s, ends_s = notes[:, START], notes[:, START] + notes[:, LENGTH]
    next_s = np.append(starts_s, np.inf)[starts_s.searchsorted(starts_s + CHORD_SPREAD_S)]
    return (notes[:, LENGTH] <= SHORT_S) & ~is_slurred_to(notes) & (ends_s <= next_s + _OVERLAP_S)


def is_mostly_rolls(notes: Floats) -> bool:
    """Return whether tremolos fill over half of the time in which the notes sound."""
    held = with_tremolos_held(notes)
    is_roll = held[:, LENGTH] > notes[:, LENGTH].max(initial=0)
    return bool(held[is_roll, LENGTH].sum() > held[~is_roll, LENGTH].sum())


def is_melodic(notes: Floats) -> bool:
    """Return whether the notes seem a melody, not drums: several pitches, stepwise or long."""
    steps = steps_of(notes)
    moves = np.abs(np.diff(steps.pitch))
    is_held = np.median(notes[:, LENGTH]) > 0.4
    is_stepwise = len(moves) and ((moves > 0) & (moves < 3)).mean() > 0.4
    return len(set(steps.pitch)) >= (3 if is_held else 7) and bool(is_held or is_stepwise)


def struck_by_its_notes(notes: Floats, pedal_presses: int) -> str | None:
    """Return a description if the notes look like percussion or a piano, and otherwise None."""
    if len(notes) < _MIN_NOTES_TO_JUDGE:
        return None
    steps, held = steps_of(notes), with_tremolos_held(notes)
    sounding_s = (steps.end_s - steps.start_s).sum()
    is_brief = np.quantile(held[:, LENGTH], 0.97) <= SHORT_S
    is_detached = np.median((steps.end_s - steps.start_s) / (steps.gap_s + 1e-9)) < 1.5
    if is_brief and is_detached and not is_melodic(notes):
        return "percussion, by its notes"
    has_two_hands = np.ptp(np.quantile(notes[:, PITCH], (0.05, 0.95))) >= 24
    is_pedalled = pedal_presses >= max(4, sounding_s / 10)
    if has_two_hands and is_pedalled and notes[:, LENGTH].sum() > 1.5 * sounding_s:
        return "a piano, by its notes"
    return None
