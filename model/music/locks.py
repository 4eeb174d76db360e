"""Implements locks, which keep a track's curves over a span while its notes stay the same."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from .curve import Floats, index_ranges
from .instruments import identify
from .keyswitches import is_outside, music_in
from .notes import LENGTH, PITCH, START
from .piece import Piece, Span, Track, digest_of, gaps_in

VELOCITIES = "velocities"  # beside a lock's lanes: the start and the velocity of each note
NUDGE_BEATS = 0.3  # a note that has moved less than this is the same note
_FEWEST_TRANSPOSED = 3
_stale_cache: WeakKeyDictionary[Track, dict["Lock", list[Span]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Lock:
    """One track's frozen curves over a span, with the notes that they were made for."""

    track: str
    from_beats: float
    to_beats: float
    lanes: Mapping[str, Floats]  # by name: [messages, 2] of beats and value
    is_own: bool = False  # the user drew it, or chose it as an example, so it is imitated
    notes: Floats | None = None  # [notes, 3] that it was made for: start, length and pitch

    @cached_property
    def _digest(self) -> bytes:
        plain = self.track, self.from_beats, self.to_beats, self.is_own
        return digest_of((*plain, self.notes, *self.lanes, *self.lanes.values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lock) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def between(self, from_beats: float, to_beats: float) -> "Lock":
        """Return the part of it in that span, opening with the value that was in force."""
        lanes = {}
        for name, points in self.lanes.items():
            first = max(int(points[:, 0].searchsorted(from_beats, side="right")) - 1, 0)
            first = (
                int(points[:, 0].searchsorted(from_beats - 1e-9)) if name == VELOCITIES else first
            )
            if len(inside := points[first : points[:, 0].searchsorted(to_beats - 1e-9)]):
                lanes[name] = inside
        notes = None if self.notes is None else _notes_near(self.notes, from_beats, to_beats)
        return replace(self, from_beats=from_beats, to_beats=to_beats, lanes=lanes, notes=notes)

    def with_notes_of(self, piece: Piece) -> "Lock":
        """Return the lock with the piece's notes in its span stored, unless it has some."""
        tracks = [track for track in piece.tracks if track.id == self.track]
        if self.notes is not None or not tracks:
            return self
        return replace(
            self, notes=_notes_near(tracks[0].notes[:, :3], self.from_beats, self.to_beats)
        )


def _notes_near(notes: Floats, from_beats: float, to_beats: float) -> Floats:
    """Return the notes that sound in a span, or nearly do."""
    ends = notes[:, START] + notes[:, LENGTH]
    return notes[
        (ends > from_beats - 2 * NUDGE_BEATS) & (notes[:, START] < to_beats + 2 * NUDGE_BEATS)
    ]


def stale_spans(lock: Lock, track: Track) -> list[Span]:
    """Return the spans of a lock, in order, where the track's notes have changed since."""
    known = _stale_cache.setdefault(track, {})
    if lock.notes is not None and lock not in known:
        changed = _unmatched_notes(
            lock.notes, _notes_near(track.notes[:, :3], lock.from_beats, lock.to_beats)
        )
        pitches, played = changed[:, PITCH], music_in(track)[:, PITCH]
        is_keyswitch = is_outside(pitches, identify(track.name, track.program), track.name)
        is_keyswitch &= (pitches < played.min(initial=127)) | (pitches > played.max(initial=0))
        known[lock] = _spans_of(changed[~is_keyswitch], lock)
    return known.get(lock, [])


def unchanged_parts(locks: Iterable[Lock], track: Track) -> list[Lock]:
    """Return the parts of that track's locks whose notes have not changed."""
    parts = []
    for lock in (each for each in locks if each.track == track.id):
        stale = stale_spans(lock, track)
        left = gaps_in((lock.from_beats, lock.to_beats), stale)
        parts += [lock.between(*span) for span in left] if stale else [lock]
    return parts


def _unmatched_notes(old: Floats, new: Floats) -> Floats:
    """Return the notes of either list with no match in the other, allowing for transposition."""
    if old.shape == new.shape and (old == new).all():
        return old[:0]
    # Each old note is paired with each new one that has its place and about its length.
    first, stop = new[:, START].searchsorted(
        (old[:, START] - NUDGE_BEATS, old[:, START] + NUDGE_BEATS)
    )
    rows, columns = index_ranges(first, stop - first)
    slack = np.maximum(1.5 * NUDGE_BEATS, old[rows, LENGTH] / 4)
    fits = np.abs(old[rows, LENGTH] - new[columns, LENGTH]) <= slack
    rows, columns = rows[fits], columns[fits]
    intervals = (new[columns, PITCH] - old[rows, PITCH]).astype(int)
    votes = np.bincount(intervals + 128, minlength=256)
    votes_needed = max(_FEWEST_TRANSPOSED, 0.6 * len(old))
    is_transposed = votes.max() > votes[128] and votes.max() >= votes_needed
    is_pair = intervals == (votes.argmax() - 128 if is_transposed else 0)
    rows, columns = rows[is_pair], columns[is_pair]
    matched_old, matched_new = set[int](), set[int]()
    for at in np.abs(old[rows, START] - new[columns, START]).argsort(kind="stable").tolist():
        if rows[at] not in matched_old and columns[at] not in matched_new:
            matched_old.add(rows[at])
            matched_new.add(columns[at])
    unmatched = np.delete(old, [*matched_old], axis=0), np.delete(new, [*matched_new], axis=0)
    return np.concatenate(unmatched)


def _spans_of(notes: Floats, lock: Lock) -> list[Span]:
    """Return the merged spans that the notes cover, clipped to the lock."""
    spans: list[Span] = []
    for start, length, _ in sorted(notes.tolist()):
        first, last = max(start, lock.from_beats), min(start + length, lock.to_beats)
        if spans and first <= spans[-1][1] + 1e-6:
            spans[-1] = spans[-1][0], max(last, spans[-1][1])
        elif first < last - 1e-6:
            spans.append((first, last))
    return spans
