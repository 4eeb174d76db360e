"""A REAPER project as the stand-in holds it, for the benchmark and the tests to edit."""

import contextlib
import copy
import struct
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hairpin.model.music.tempo import TempoMap

TICKS_A_BEAT = 960


def new_guid() -> str:
    return f"{{{str(uuid.uuid4()).upper()}}}"


class Note(NamedTuple):
    start: int
    end: int
    channel: int
    pitch: int
    velocity: int = 80
    is_muted: bool = False


class Control(NamedTuple):
    """Any channel message but a note: REAPER calls them all CC."""

    tick: int
    channel: int
    number: int
    value: int
    shape: int = 0
    kind: int = 0xB0


@dataclass(eq=False)
class Source:
    """Pooled items share one. Call `changed` after editing it."""

    length: int
    notes: list[Note] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    texts: list[tuple[int, bytes]] = field(default_factory=list)  # whole meta events
    is_sorted: bool = True  # or else it may not be read yet
    _packed: tuple[bytes, str] | None = None

    def changed(self) -> None:
        self._packed = None

    def unpack(self, content: bytes) -> None:
        """Take what MIDI_SetAllEvts is given."""
        self.notes, self.controls, self.texts, held, at, tick = [], [], [], {}, 0, 0
        while at < len(content):
            gap, flags, size = struct.unpack_from("<iBi", content, at)
            message, at, tick = content[at + 9 : at + 9 + size], at + 9 + size, tick + gap
            assert gap >= 0
            kind, channel = message[0] & 0xF0, message[0] & 15
            if at == len(content):
                self.length = tick
            elif kind == 0xF0:
                self.texts.append((tick, message))
            elif kind == 0x90:
                held.setdefault((channel, message[1]), []).append(len(self.notes))
                self.notes.append(Note(tick, tick, channel, *message[1:], bool(flags & 2)))
            elif kind == 0x80:
                row = held[channel, message[1]].pop(0)
                self.notes[row] = self.notes[row]._replace(end=tick)
            else:
                self.controls.append(
                    Control(tick, channel, *(*message[1:], 0)[:2], flags >> 4, kind)
                )
        self._packed = content, f"{zlib.crc32(content):08X}"

    def packed(self) -> tuple[bytes, str]:
        """What MIDI_GetAllEvts gives, and a hash of it."""
        assert self.is_sorted, "notes that were inserted with noSort need MIDI_Sort"
        if self._packed is None:
            events = [(tick, 1, 0, message) for tick, message in self.texts]
            for tick, channel, number, value, shape, kind in self.controls:
                message = bytes((kind | channel, number, value))
                events.append((tick, 1, shape << 4, message[: 2 if kind in (0xC0, 0xD0) else 3]))
            for start, end, channel, pitch, velocity, is_muted in self.notes:
                events.append((start, 2, 2 * is_muted, bytes((0x90 | channel, pitch, velocity))))
                events.append((end, 0, 2 * is_muted, bytes((0x80 | channel, pitch, 0))))
            events.sort(key=lambda event: event[:2])
            events.append((self.length, 3, 0, b"\xb0\x7b\0"))
            befores = [0, *(event[0] for event in events)]
            content = b"".join(
                struct.pack("<iBi", tick - before, flags, len(message)) + message
                for before, (tick, _, flags, message) in zip(befores, events, strict=False)
            )
            self._packed = content, f"{zlib.crc32(content):08X}"
        return self._packed


@dataclass(eq=False)
class Item:
    """It stands for its one take too. An audio item has no source."""

    source: Source | None
    start_beats: float
    length_beats: float
    offset_ticks: float = 0.0
    rate: float = 1.0
    is_looped: bool = False
    is_pooled: bool = False
    is_muted: bool = False
    is_selected: bool = True
    is_solo: bool = False
    is_locked: bool = False
    lane: int = 0
    texts: dict[str, str] = field(default_factory=lambda: {"GUID": new_guid()})

    def tick_at(self, beats: float) -> float:
        return self.offset_ticks + (beats - self.start_beats) * TICKS_A_BEAT * self.rate

    def split(self, beats: float) -> "Item":
        """Shorten it, and return the rest. Both keep the whole source, and the take's texts."""
        right, length = copy.deepcopy(self), beats - self.start_beats
        right.texts["GUID"], right.offset_ticks, right.start_beats = (
            new_guid(),
            self.tick_at(beats),
            beats,
        )
        right.length_beats, self.length_beats = self.length_beats - length, length
        return right


def glued(items: list[Item]) -> Item:
    """Return one item with what those play. Its take is new, and has none of their texts."""
    start = min(item.start_beats for item in items)
    end = max(item.start_beats + item.length_beats for item in items)
    source = Source(round((end - start) * TICKS_A_BEAT))
    for item in items:
        first, last = (item.tick_at(item.start_beats + x) for x in (0, item.length_beats))
        by = round((item.start_beats - start) * TICKS_A_BEAT - item.offset_ticks)
        source.notes += [
            n._replace(start=n.start + by, end=round(min(n.end, last)) + by)
            for n in item.source.notes
            if first <= n.start < last
        ]
        source.controls += [
            c._replace(tick=c.tick + by) for c in item.source.controls if first <= c.tick < last
        ]
    return Item(source, start, end - start)


@dataclass(eq=False)
class Track:
    name: str
    items: list[Item] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    is_selected: bool = True
    effects: int = 0
    guid: str = field(default_factory=new_guid)


@dataclass(eq=False)
class Project:
    tracks: list[Track]
    path: str = ""
    tempo: TempoMap = field(default_factory=TempoMap)
    markers: list[tuple[float, str]] = field(default_factory=list)  # in beats
    extensions: dict[tuple[str, str], str] = field(default_factory=dict)
    changes: int = 0
    is_dirty: bool = False
    undo_points: list[tuple[str, list[Track]]] = field(default_factory=list)

    @contextlib.contextmanager
    def edit(self, *sources: Source) -> Iterator[None]:
        """An edit by the user, of those sources among other things."""
        yield
        for source in sources:
            source.controls.sort(key=lambda control: control.tick)
            source.changed()
        self.changes += 1

    def add_undo_point(self, name: str) -> None:
        """REAPER keeps the state after each edit, with whatever scripts changed before it."""
        self.undo_points.append((name, copy.deepcopy(self.tracks)))
        self.changes += 1

    def undo(self) -> None:
        self.undo_points.pop()
        self.tracks = copy.deepcopy(self.undo_points[-1][1])
        self.changes += 1
