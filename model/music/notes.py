"""Defines notes, and groups them into phrases."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .curve import Floats

# A silence this long ends a phrase: the next note gets an entry level of its own.
PHRASE_REST_S = 0.35
# Many notes are an array with a row each, and these columns.
START, LENGTH, PITCH, VELOCITY = range(4)


class Note(NamedTuple):
    start_s: float
    length_s: float  # math.inf while the note is still held
    pitch: int
    velocity: int

    @property
    def end_s(self) -> float:
        return self.start_s + self.length_s


def split_at_rests(notes: Iterable[Note], rest_s: float = PHRASE_REST_S) -> list[list[Note]]:
    """Return the notes sorted, and split into groups wherever nothing sounds for `rest_s`."""
    groups: list[list[Note]] = []
    sounding_until_s = float("-inf")
    for note in sorted(notes):
        if note.start_s - sounding_until_s >= rest_s:
            groups.append([])
        groups[-1].append(note)
        sounding_until_s = max(sounding_until_s, note.end_s)
    return groups


def notes_from(rows: Iterable[Sequence[float]]) -> tuple[Note, ...]:
    """Convert rows of start, length, pitch and velocity into notes."""
    return tuple(Note(row[0], row[1], int(row[2]), int(row[3])) for row in rows)


def end_of(notes: Iterable[Note]) -> float:
    """Return the time at which the last note ends."""
    return max(note.end_s for note in notes)


def shifted(notes: Iterable[Note], by_s: float) -> tuple[Note, ...]:
    return tuple(Note(start + by_s, length, pitch, vel) for start, length, pitch, vel in notes)


def sounding(notes: Sequence[Note] | Floats, times_s: Floats) -> np.ndarray:
    """Return whether any note sounds at each time."""
    starts_s, lengths_s = np.asarray(notes, dtype=float).T[:2]
    begun = np.sort(starts_s).searchsorted(times_s + 1e-6)
    return begun > np.sort(starts_s + lengths_s).searchsorted(times_s + 1e-6)


def in_time_order(rows: Floats) -> Floats:
    """Sort rows of notes or events by their first column, keeping ties in order."""
    return rows[rows[:, START].argsort(kind="stable")]
