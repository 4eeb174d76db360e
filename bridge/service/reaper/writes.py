"""Records the velocities that were written into a REAPER project, to find the played ones again.

A record is text: its version, and then each write, the newest first. A write has a row for each
note: its start in project beats, its pitch, and its played and its written velocity. A track keeps
every write, which outlives gluing. A take keeps its last one, which goes with it to other tracks.
"""

import base64
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....model.errors import UserError
from ....model.files.velocities import PlayedVelocities, telling_sequences
from ....model.music.curve import Floats
from ....model.music.piece import Track
from ....model.revision.points import Keys

_VERSION, _TICKS_A_BEAT, _MOST_BYTES = b"1", 960, 2**26


class Write(NamedTuple):
    """The notes of one MIDI channel, as one run of the action left them."""

    rows: Floats
    sequences: Keys  # of velocities, by which its notes are found


def packed(writes: Iterable[Floats], record: bytes = b"") -> bytes:
    """Return a record of those writes, followed by the ones in an earlier record."""
    columns = (np.rint(rows * (_TICKS_A_BEAT, 1, 1, 1)).T.astype("<i4") for rows in writes)
    words = (
        base64.b64encode(zlib.compress(np.diff(x, prepend=0).astype("<i4").tobytes()))
        for x in columns
    )
    return b" ".join(dict.fromkeys((_VERSION, *words, *record.split()[1:])))


def unpacked(record: bytes) -> list[Write]:
    """Return a record's writes. Raise UserError if it is of a later version, or damaged."""
    version, *words = record.split() or [_VERSION]
    if version != _VERSION:
        raise UserError("a later Hairpin wrote velocities in this project; upgrade this one")
    return [write for word in words if (write := _write(word))]


@lru_cache(maxsize=1024)
def _write(word: bytes) -> Write | None:
    """Decode one write, or return None if it is damaged: its notes then count as played."""
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(word), _MOST_BYTES)
        rows = np.frombuffer(content, "<i4").reshape(4, -1).cumsum(axis=1).T
    except (ValueError, zlib.error):
        return None
    rows = rows / (_TICKS_A_BEAT, 1, 1, 1)
    return Write(rows, telling_sequences([rows])) if len(rows) else None


def as_played(parts: Sequence[Track], records: Iterable[bytes]) -> Sequence[Track]:
    """Return the parts with the played velocity on each note that still has a written one."""
    if not (writes := [write for record in dict.fromkeys(records) for write in unpacked(record)]):
        return parts
    search = PlayedVelocities(parts)
    for write in writes:
        if search.may_be_in(write.sequences):
            search.search({"": write.rows})
    return list(search.restored())
