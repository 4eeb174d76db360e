"""Reads a REAPER MIDI take: the events of its source, and where in the project they sound."""

import math
import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ....model.errors import UserError
from ....model.files.smf import NOTE_OFF, NOTE_ON
from ....model.music.controllers import CONTROL
from ....model.music.held import HeldNotes
from ....model.revision import points
from ....model.revision.points import Keys
from ....model.revision.record import Source
from .mailbox import Cells, text

_SYSTEM = 0xF0
_MUTED = 2
_MARKER_TEXTS = (b"\xff\x01", b"\xff\x06", b"\xff\x07")  # text, marker and cue events
_MOST_REPEATS = 5000
# MIDI_GetAllEvts gives each event this header. Most messages then have three bytes.
_HEADER = struct.Struct("<iBi")
_THREE_BYTE_EVENT = np.dtype([("gap", "<i4"), ("flags", "u1"), ("size", "<i4"), ("data", "u1", 3)])
_EVENTS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class TakeSource(Source):
    """The unmuted events of a take's MIDI source, timed in ticks."""

    others: Keys  # tick, status and two data bytes
    texts: list[tuple[int, str]]
    length: int


class Window(NamedTuple):
    """A range of a source's ticks that sounds in the project, and where it lies in beats."""

    first_tick: float
    end_tick: float
    zero_beats: float  # where tick 0 would lie
    ticks_a_beat: float

    def beats(self, ticks: np.ndarray | float) -> np.ndarray:
        """Convert source ticks to project beats."""
        # Rounded, so that trimming an item leaves the places of its notes exactly as they were.
        return np.round(self.zero_beats + np.asarray(ticks) / self.ticks_a_beat, 6)

    def ticks(self, beats: np.ndarray) -> np.ndarray:
        """Convert project beats to the nearest source ticks."""
        return np.rint((beats - self.zero_beats) * self.ticks_a_beat)

    def holds(self, ticks: np.ndarray) -> np.ndarray:
        """Return which of the ticks lie in the window."""
        return (ticks >= self.first_tick) & (ticks < self.end_tick)


@dataclass(frozen=True, eq=False)
class Take:
    """The active MIDI take of a REAPER item."""

    id: str
    hash: bytes  # REAPER's, of the source
    source: TakeSource
    windows: list[Window]  # one for each repeat of a loop
    is_pooled: bool
    is_selected: bool
    is_locked: bool
    record: bytes  # the stored `Record` of what Hairpin last drew in it
    writes: bytes  # the record of the velocities that Hairpin last wrote in it

    @classmethod
    def read(cls, cells: Cells) -> "Take":
        """Parse the cells of a "take" row from the script."""
        guid, digest, *extent, is_looped, is_pooled, is_selected, is_locked = cells[:-3]
        record, writes, events = cells[-3:]
        source = read_source(events)
        loop_ticks = source.length if is_looped == b"true" else 0
        windows = _windows(*map(float, extent), loop_ticks=loop_ticks)
        flags = is_pooled == b"true", is_selected == b"true", is_locked == b"true"
        return cls(text(guid), digest, source, windows, *flags, record, writes)

    @cached_property
    def source_id(self) -> object:
        """Return an id that pooled copies share. REAPER names no pool, so it hashes the events."""
        if not self.is_pooled:
            return self.id
        return zlib.crc32(self.source.notes.tobytes()), zlib.crc32(self.source.points.tobytes())


def _windows(*extent: float, loop_ticks: int) -> list[Window]:
    """Return a window for each loop repeat of an item, or one if it does not loop.

    `extent` is the item's start and end in beats, and then in source ticks.
    """
    start_beats, end_beats, first_tick, end_tick = extent
    if not all(abs(each) < 2**32 for each in extent):
        raise ValueError("an item lies nowhere")
    if end_beats <= start_beats or end_tick <= first_tick:
        return []
    ticks_a_beat = round((end_tick - first_tick) / (end_beats - start_beats), 5)
    zero_beats = start_beats - first_tick / ticks_a_beat
    first_tick, end_tick = round(first_tick, 3), round(end_tick, 3)
    if loop_ticks <= 0:
        return [Window(max(first_tick, 0), end_tick, zero_beats, ticks_a_beat)]
    repeats = range(math.floor(first_tick / loop_ticks), math.ceil(end_tick / loop_ticks))
    if len(repeats) > _MOST_REPEATS:
        raise UserError(f"an item loops over {_MOST_REPEATS} times; shorten it or glue it")
    return [
        Window(
            max(first_tick - passed, 0),
            min(end_tick - passed, loop_ticks),
            zero_beats + passed / ticks_a_beat,
            ticks_a_beat,
        )
        for passed in (repeat * loop_ticks for repeat in repeats)
    ]


@lru_cache(maxsize=16)  # pooled copies all send the same
def read_source(events: bytes) -> TakeSource:
    """Parse the buffer from REAPER's MIDI_GetAllEvts into notes, points and other events."""
    table, texts = _event_table(events)
    ticks = table["gap"].cumsum(dtype=np.int64)
    rows = np.column_stack((ticks, table["data"], table["flags"]))
    # The last event is an "all notes off" that marks the source's end.
    rows = rows[:-1][rows[:-1, 4] & _MUTED == 0]
    kinds = rows[:, 1] & 0xF0
    tick, status, number, value, flags = rows[kinds == CONTROL].T
    keys = points.keys_of(128 * (status & 15) + (number & 127), tick, value & 127, flags >> 4 & 7)
    length = int(ticks[-1]) if len(ticks) else 0
    return TakeSource(
        _notes(rows[(kinds == NOTE_ON) | (kinds == NOTE_OFF)], length),
        points.merged([keys]),
        rows[(kinds > NOTE_ON) & (kinds != CONTROL) & (kinds != _SYSTEM), :4],
        [(int(ticks[index]), words) for index, words in texts],
        length,
    )


def _event_table(events: bytes) -> tuple[np.ndarray, list[tuple[int, str]]]:
    """Return an array of the events, cut or padded to three bytes, and marker texts by index."""
    chunks, texts, at, count = [], [], 0, 0
    while at < len(events):
        gap, flags, size = _HEADER.unpack_from(events, at)
        if size == 3 and events[at + _HEADER.size] != 0xFF:
            most = min((len(events) - at) // _THREE_BYTE_EVENT.itemsize, _EVENTS_AT_ONCE)
            ahead = np.frombuffer(events, _THREE_BYTE_EVENT, most, at)
            is_odd = (ahead["size"] != 3) | (ahead["data"][:, 0] == 0xFF)
            usual = int(is_odd.argmax()) or most
            chunks.append(events[at : at + usual * _THREE_BYTE_EVENT.itemsize])
            at, count = at + usual * _THREE_BYTE_EVENT.itemsize, count + usual
            continue
        message = events[at + _HEADER.size : at + _HEADER.size + size]
        if message[:2] in _MARKER_TEXTS and not flags & _MUTED:
            texts.append((count, text(message[2:])))
        chunks.append(_HEADER.pack(gap, flags, 3) + message[:3].ljust(3, b"\0"))
        at, count = at + _HEADER.size + max(size, 0), count + 1
    return np.frombuffer(b"".join(chunks), _THREE_BYTE_EVENT), texts


def _notes(rows: Keys, length: int) -> Keys:
    """Pair note-ons with note-offs into note rows. A note that never ends lasts to `length`."""
    held: dict[int, HeldNotes[int]] = defaultdict(HeldNotes)
    notes: list[list[int]] = []
    for tick, status, pitch, velocity in rows[:, :4].tolist():
        if status >= NOTE_ON and velocity:
            ended = held[status & 15].press(pitch, len(notes))
            notes.append([tick, length, status & 15, pitch & 127, velocity & 127])
        else:
            ended = held[status & 15].release(pitch)
        for row in ended:
            notes[row][1] = tick
    return np.array(notes, dtype=np.int64).reshape(-1, 5)
