"""What Hairpin drew in a take. It is kept with the take, in the project.

Undo, copying and saving treat the record and the points alike, so it holds whatever has happened
to them.
"""

import base64
import binascii
import zlib
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from . import points
from .points import NO_KEYS, ONE_TICK, Flags, Keys
from .takes import TakeSource

_VERSION = b"2 "
_LAYOUTS = {b"1 ": (1, 5), _VERSION: (2, 6)}  # how many numbers, and then how many arrays
_MOST_BYTES = 2**26
_MOST_SHIFTS = 32


@dataclass(frozen=True, eq=False)
class Record:
    notes_digest: int = 0  # of the notes that it was drawn for
    track_digest: int = 0  # of the id of the track that it was drawn on; 0 where that is not known
    # All that Hairpin has ever drawn on that track.
    lanes: Keys = field(default_factory=NO_KEYS.copy)
    drawn: Keys = field(default_factory=NO_KEYS.copy)
    # The places of the points that were there before Hairpin's.
    found: Keys = field(default_factory=NO_KEYS.copy)
    # The places between which the user has reshaped a lane.
    firsts: Keys = field(default_factory=NO_KEYS.copy)
    lasts: Keys = field(default_factory=NO_KEYS.copy)
    notes: Keys = field(
        default_factory=NO_KEYS.copy
    )  # as `note_keys` gives them; none in version 1

    @cached_property
    def _plain(self) -> bytes:
        arrays = self.lanes, self.drawn, self.found, self.firsts, self.lasts, self.notes
        gaps = (np.diff(array, prepend=0) for array in arrays)
        numbers = np.concatenate([[self.notes_digest, self.track_digest, *map(len, arrays)], *gaps])
        return numbers.astype("<i8").tobytes()

    def stored(self) -> bytes:
        return _VERSION + base64.b64encode(zlib.compress(self._plain, 1))

    def says_the_same_as(self, other: "Record | None") -> bool:
        return other is not None and self._plain == other._plain


@lru_cache(maxsize=256)
def read_record(stored: bytes) -> Record | None:
    """Return None where there is none that we can read. Every point is then the user's."""
    try:
        count, arrays = _LAYOUTS[stored[:2]]
        packed = zlib.decompressobj().decompress(base64.b64decode(stored[2:]), _MOST_BYTES)
        heading, gaps = np.split(np.frombuffer(packed, "<i8"), [count + arrays])
    except (KeyError, binascii.Error, zlib.error, ValueError):
        return None
    digests, sizes = [*heading[:count].tolist(), 0], heading[count:].tolist()
    if len(sizes) != arrays or sum(sizes) != len(gaps) or sizes[3] != sizes[4] or min(sizes) < 0:
        return None
    return Record(
        digests[0], digests[1], *(x.cumsum() for x in np.split(gaps, np.cumsum(sizes[:-1])))
    )


def note_keys(starts: Keys, pitches: Keys) -> Keys:
    return np.unique(128 * starts + pitches)


def notes_digest(source: TakeSource) -> int:
    return zlib.crc32(source.notes.tobytes())


def origins(record: Record, source: TakeSource) -> Keys:
    """Return which drawn point each of the source's points is, or -1 for one of the user's.

    Points that were moved or pasted together with their notes are still the drawn ones. Points
    that were slid against their notes are not.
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
        for first, stop in np.flatnonzero(np.diff(matches, prepend=False, append=False)).reshape(
            -1, 2
        ):
            run = present[first:stop] - move
            if (stop - first > 1 or votes.max() > 4) and _notes_went_too(
                record, source, run, move // ONE_TICK
            ):
                found[first:stop] = record.drawn.searchsorted(run)
        is_tried |= matches
    return found


def notes_under(record: Record, keys: Keys, lead_ticks: float) -> Keys:
    """Return the key of the note that each point was drawn for."""
    latest = record.notes.searchsorted(128 * (points.ticks(keys) + round(lead_ticks) + 1)) - 1
    return record.notes[np.maximum(latest, 0)]


def starts_among(notes: Keys, source: TakeSource, ticks: int) -> Flags:
    """Return which of those notes begin in the source, that many ticks later and at any pitch."""
    return np.isin(notes // 128 + ticks, source.notes[:, 0])


def _notes_went_too(record: Record, source: TakeSource, run: Keys, ticks: int) -> bool:
    if not len(record.notes):
        return True
    notes, present = np.unique(notes_under(record, run, 0)), note_keys(*source.notes[:, [0, 3]].T)
    # They may have been transposed, all by one amount. A single note has to be as it was.
    shifts = np.arange(-24, 25) if len(notes) > 2 else np.zeros(1, int)
    return bool(
        points.among(notes + 128 * ticks + shifts[:, None], present).mean(axis=1).max() > 0.6
    )
