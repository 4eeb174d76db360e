"""Records what Hairpin drew in a take. The record is stored with the take, in the project.

Undo, copying and saving treat the record and the points alike, so the two stay consistent.
"""

import base64
import zlib
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from ..music.curve import true_stretches
from . import points
from .points import NO_KEYS, ONE_TICK, Flags, Keys

_VERSION = b"2 "
_LAYOUTS = {b"1 ": (1, 5), _VERSION: (2, 6)}  # how many numbers, and then how many arrays
_MOST_BYTES = 2**26
_MOST_SHIFTS = 32


@dataclass(frozen=True, eq=False)
class Source:
    """The notes and controller points of a take, or of a file's track, timed in ticks."""

    notes: Keys  # start, end, channel, pitch, velocity
    points: Keys  # of every controller


@dataclass(frozen=True, eq=False)
class Record:
    """The points that Hairpin drew in a take, and the notes and user's points that it saw there."""

    notes_digest: int = 0  # of the notes that it was drawn for
    track_digest: int = 0  # of the id of the track that it was drawn on; 0 where that is not known
    # Every lane that Hairpin has ever drawn on that track.
    lanes: Keys = field(default_factory=NO_KEYS.copy)
    drawn: Keys = field(default_factory=NO_KEYS.copy)
    # The places of the points that were there before Hairpin's.
    found: Keys = field(default_factory=NO_KEYS.copy)
    # The places between which the user has reshaped a lane.
    firsts: Keys = field(default_factory=NO_KEYS.copy)
    lasts: Keys = field(default_factory=NO_KEYS.copy)
    # The notes, as `note_keys` gives them. Version 1 has none.
    notes: Keys = field(default_factory=NO_KEYS.copy)

    @cached_property
    def _raw_bytes(self) -> bytes:
        """Return the record as uncompressed bytes, with each array stored as differences."""
        arrays = self.lanes, self.drawn, self.found, self.firsts, self.lasts, self.notes
        gaps = (np.diff(array, prepend=0) for array in arrays)
        numbers = np.concatenate([[self.notes_digest, self.track_digest, *map(len, arrays)], *gaps])
        return numbers.astype("<i8").tobytes()

    def stored(self) -> bytes:
        """Return the record as the versioned, compressed text that is stored with the take."""
        return _VERSION + base64.b64encode(zlib.compress(self._raw_bytes, 1))

    def has_same_content(self, other: "Record | None") -> bool:
        return other is not None and self._raw_bytes == other._raw_bytes


@lru_cache(maxsize=256)
def read_record(stored: bytes) -> Record | None:
    """Decode a stored record, or return None if unreadable. Every point is then the user's."""
    try:
        count, arrays = _LAYOUTS[stored[:2]]
        packed = zlib.decompressobj().decompress(base64.b64decode(stored[2:]), _MOST_BYTES)
        heading, gaps = np.split(np.frombuffer(packed, "<i8"), [count + arrays])
    except (KeyError, zlib.error, ValueError):
        return None
    digests, sizes = [*heading[:count].tolist(), 0], heading[count:].tolist()
    if len(sizes) != arrays or sum(sizes) != len(gaps) or sizes[3] != sizes[4] or min(sizes) < 0:
        return None
    return Record(
        digests[0], digests[1], *(x.cumsum() for x in np.split(gaps, np.cumsum(sizes[:-1])))
    )


def note_keys(starts: Keys, pitches: Keys) -> Keys:
    """Pack each note's start tick and pitch into one integer, sorted and without duplicates."""
    return np.unique(128 * starts + pitches)


def notes_digest(source: Source) -> int:
    return zlib.crc32(source.notes.tobytes())


def origins(record: Record, source: Source) -> Keys:
    """Return each source point's index in `record.drawn`, or -1 for a point of the user's.

    Points that were moved or pasted together with their notes are still the drawn ones. Points that
    were moved without their notes are not.
    """
    present = source.points
    found = np.where(points.among(present, record.drawn), record.drawn.searchsorted(present), -1)
    # A moved point may land on another drawn one by chance, so a lone match is not yet believed.
    is_found = np.concatenate(([False], found >= 0, [False]))
    is_tried = is_found[1:-1] & (is_found[:-2] | is_found[2:])
    is_tried |= record.notes_digest == notes_digest(source)
    steps = [np.diff(keys) * ONE_TICK + keys[:-1] % ONE_TICK for keys in (record.drawn, present)]
    for _ in range(_MOST_SHIFTS):
        # A point's value, with the step to the next point, is the same wherever the two lie.
        left = np.flatnonzero(~is_tried[:-1] & ~is_tried[1:])
        _, before, now = np.intersect1d(steps[0], steps[1][left], return_indices=True)
        moves = present[left[now]] - record.drawn[before]
        moves, votes = np.unique(moves[np.abs(moves) < 2**42], return_counts=True)
        if not len(votes) or votes.max() < 2:
            break
        move = int(moves[votes.argmax()])
        matches = points.among(present - move, record.drawn) & ~is_tried
        for first, stop in true_stretches(matches):
            run = present[first:stop] - move
            if (stop - first > 1 or votes.max() > 4) and _notes_moved_too(
                record, source, run, move // ONE_TICK
            ):
                found[first:stop] = record.drawn.searchsorted(run)
        is_tried |= matches
    return found


def notes_under(record: Record, keys: Keys, lead_ticks: float) -> Keys:
    """Return the key of the note that each point was drawn for."""
    latest = record.notes.searchsorted(128 * (points.ticks(keys) + round(lead_ticks) + 1)) - 1
    return record.notes[np.maximum(latest, 0)]


def starts_among(notes: Keys, source: Source, ticks: int) -> Flags:
    """Return which of those notes begin in the source, that many ticks later and at any pitch."""
    return np.isin(notes // 128 + ticks, source.notes[:, 0])


def _notes_moved_too(record: Record, source: Source, run: Keys, ticks: int) -> bool:
    """Return whether most notes under a run of drawn points also moved by `ticks`."""
    if not len(record.notes):
        return True
    notes, present = np.unique(notes_under(record, run, 0)), note_keys(*source.notes[:, [0, 3]].T)
    # They may have been transposed, all by one amount. A single note has to be as it was.
    shifts = np.arange(-24, 25) if len(notes) > 2 else np.zeros(1, int)
    return bool(
        points.among(notes + 128 * ticks + shifts[:, None], present).mean(axis=1).max() > 0.6
    )
