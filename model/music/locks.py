"""A lock keeps a track's curves over a span, for as long as the notes there stay the same."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from .curve import Floats
from .instruments import identify
from .keyswitches import is_outside, music_in
from .notes import LENGTH, PITCH, START
from .piece import Piece, Span, Track, digest_of

NUDGE_BEATS = 0.3  # a note that has moved less than this is the same note
_FEWEST_TRANSPOSED = 3
_stale: WeakKeyDictionary[Track, dict["Lock", list[Span]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Lock:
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
            if len(inside := points[first : points[:, 0].searchsorted(to_beats - 1e-9)]):
                lanes[name] = inside
        notes = None if self.notes is None else _near(self.notes, from_beats, to_beats)
        return Lock(self.track, from_beats, to_beats, lanes, self.is_own, notes)

    def with_notes_of(self, piece: Piece) -> "Lock":
        """Return it tied to the notes that it covers, unless it knows its notes already."""
        tracks = [track for track in piece.tracks if track.id == self.track]
        if self.notes is not None or not tracks:
            return self
        return replace(self, notes=_near(tracks[0].notes[:, :3], self.from_beats, self.to_beats))


def _near(notes: Floats, from_beats: float, to_beats: float) -> Floats:
    """Return the notes that sound in a span, or nearly do."""
    ends = notes[:, START] + notes[:, LENGTH]
    return notes[
        (ends > from_beats - 2 * NUDGE_BEATS) & (notes[:, START] < to_beats + 2 * NUDGE_BEATS)
    ]


def stale_spans(lock: Lock, track: Track) -> list[Span]:
    """Return where a lock's notes have changed, in order. Only the changed notes' spans count."""
    known = _stale.setdefault(track, {})
    if lock.notes is not None and lock not in known:
        changed = _changed(lock.notes, _near(track.notes[:, :3], lock.from_beats, lock.to_beats))
        pitches, played = changed[:, PITCH], music_in(track)[:, PITCH]
        is_keyswitch = is_outside(pitches, identify(track.name, track.program), track.name)
        is_keyswitch &= (pitches < played.min(initial=127)) | (pitches > played.max(initial=0))
        known[lock] = _spans_of(changed[~is_keyswitch], lock)
    return known.get(lock, [])


def fresh_parts(locks: Iterable[Lock], track: Track) -> list[Lock]:
    """Return what is played of that track's locks."""
    parts = []
    for lock in (each for each in locks if each.track == track.id):
        edges = [lock.from_beats, *np.ravel(stale_spans(lock, track)).tolist(), lock.to_beats]
        spans = [x for x in zip(edges[::2], edges[1::2], strict=True) if x[0] < x[1]]
        parts += [lock] if len(edges) == 2 else [lock.between(*span) for span in spans]
    return parts


def _changed(old: Floats, new: Floats) -> Floats:
    """Return the notes of both that have no partner. A whole passage may have been transposed."""
    if old.shape == new.shape and (old == new).all():
        return old[:0]
    # Each old note is paired with each new one that has its place and about its length.
    first, stop = new[:, START].searchsorted(
        (old[:, START] - NUDGE_BEATS, old[:, START] + NUDGE_BEATS)
    )
    rows = np.repeat(np.arange(len(old)), stop - first)
    columns = np.arange(len(rows)) + np.repeat(stop - (stop - first).cumsum(), stop - first)
    fits = np.abs(old[rows, LENGTH] - new[columns, LENGTH]) <= np.maximum(
        1.5 * NUDGE_BEATS, old[rows, LENGTH] / 4
    )
    rows, columns = rows[fits], columns[fits]
    steps = (new[columns, PITCH] - old[rows, PITCH]).astype(int)
    votes = np.bincount(steps + 128, minlength=256)
    is_transposed = votes.max() > votes[128] and votes.max() >= max(
        _FEWEST_TRANSPOSED, 0.6 * len(old)
    )
    is_pair = steps == (votes.argmax() - 128 if is_transposed else 0)
    rows, columns = rows[is_pair], columns[is_pair]
    olds, news = set[int](), set[int]()
    for at in np.abs(old[rows, START] - new[columns, START]).argsort(kind="stable").tolist():
        if rows[at] not in olds and columns[at] not in news:
            olds.add(rows[at])
            news.add(columns[at])
    return np.concatenate((np.delete(old, [*olds], axis=0), np.delete(new, [*news], axis=0)))


def _spans_of(notes: Floats, lock: Lock) -> list[Span]:
    spans: list[Span] = []
    for start, length, _ in sorted(notes.tolist()):
        first, last = max(start, lock.from_beats), min(start + length, lock.to_beats)
        if spans and first <= spans[-1][1] + 1e-6:
            spans[-1] = spans[-1][0], max(last, spans[-1][1])
        elif first < last - 1e-6:
            spans.append((first, last))
    return spans
