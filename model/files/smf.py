"""Reads and writes Standard MIDI Files as raw events, so that unknown events are preserved.

mido drops the delay before an unknown meta event and refuses odd key signatures and chunks.
"""

import struct
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import itemgetter, sub
from pathlib import Path

from mido.messages.specs import SPEC_BY_STATUS

from ..errors import UserError

MAX_FILE_BYTES = 16 * 2**20

NOTE_OFF, NOTE_ON, PROGRAM, PITCH_BEND = 0x80, 0x90, 0xC0, 0xE0
SYSEX, META = 0xF0, 0xFF
TEXT, TRACK_NAME, INSTRUMENT_NAME, MARKER, CUE_POINT = 0x01, 0x03, 0x04, 0x06, 0x07
DEVICE_NAME, CHANNEL_PREFIX, PORT = 0x09, 0x20, 0x21
END_OF_TRACK, TEMPO, TIME_SIGNATURE, SEQUENCER_DATA = 0x2F, 0x51, 0x58, 0x7F

# An event's bytes are as on the wire; a meta event is FF, its type and its payload.
Event = tuple[int, bytes]
Track = list[Event]

_DATA_BYTES = {key: x["length"] - 1 for key, x in SPEC_BY_STATUS.items() if key != SYSEX}
_ENCODINGS = "utf-8", "cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5"
_LONGEST_DELTA = 2**28 - 1


@dataclass(frozen=True)
class MidiFile:
    """A Standard MIDI File: its header fields, and each track as (absolute tick, bytes) events."""

    format: int
    division: int  # ticks a quarter, or SMPTE frames and ticks when the top bit is set
    tracks: list[Track]
    other_chunks: bytes = b""

    @cached_property
    def devices(self) -> list[bytes]:
        """The distinct device-name events, in order. Each one stands for a port."""
        head = meta(DEVICE_NAME)
        return list(dict.fromkeys(x for track in self.tracks for _, x in track if x[:2] == head))

    @cached_property
    def encoding(self) -> str:
        """The guessed text encoding of names and markers, which a MIDI file does not state."""
        import chardet  # here, since the note process reads no file

        heads = {meta(kind) for kind in range(TEXT, CUE_POINT + 1)}
        texts = (data[2:] for track in self.tracks for _, data in track if data[:2] in heads)
        text = b"\n".join(dict.fromkeys(texts)).replace(b"\0", b"")
        return chardet.detect(text, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def data_bytes(status: int) -> int:
    """Return how many data bytes follow that status byte."""
    return _DATA_BYTES.get(status, 0)


def meta(kind: int, payload: bytes = b"") -> bytes:
    """Return the bytes of a meta event: FF, its type and its payload, with no length."""
    return bytes((META, kind)) + payload


def read_file(path: Path) -> MidiFile:
    with path.open("rb") as file:
        return parse(file.read(MAX_FILE_BYTES + 1), str(path))


def parse(content: bytes, name: str) -> MidiFile:
    """Parse a MIDI file's bytes. Raise UserError, citing `name`, if invalid or too large."""
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{name} is over {MAX_FILE_BYTES >> 20} MB; export fewer tracks at a time")
    start = content.find(b"MThd", 0, 256)  # RIFF and MacBinary put a wrapper first
    if start < 0:
        raise UserError(f"{name} is not a MIDI file; export it from your DAW as a .mid")
    try:
        return _parse_chunks(content[start:])
    except (IndexError, ValueError, struct.error) as error:
        cause = str(error) if isinstance(error, ValueError) else "it is cut short"
        raise UserError(f"{name} is damaged ({cause}); export it again") from None


def _parse_chunks(content: bytes) -> MidiFile:
    """Parse the header and track chunks, keeping unknown chunks as raw bytes."""
    size, file_format, track_count, division = struct.unpack_from(">IHHH", content, 4)
    if file_format > 2 or not division & (0xFF if division & 0x8000 else 0x7FFF):
        raise ValueError("its header makes no sense")
    tracks, others, at = [], b"", 8 + size
    while at + 8 <= len(content):
        kind, size = struct.unpack_from(">4sI", content, at)
        body = content[at + 8 : at + 8 + size]
        if kind == b"MTrk":
            if len(body) < size and bytes((META, END_OF_TRACK)) not in body[-3:]:
                raise ValueError("it is cut short")
            tracks.append(_parse_track(body))
        elif len(body) == size and kind.isalnum():
            others += content[at : at + 8 + size]
        at += 8 + size
    if len(tracks) < track_count:
        raise ValueError(f"it holds {len(tracks)} of its {track_count} tracks")
    return MidiFile(file_format, division, tracks, others)


def _parse_track(body: bytes) -> Track:
    """Parse a track chunk's body into (absolute tick, bytes) events, expanding running status."""
    events: Track = []
    at = tick = running = 0
    while at < len(body):
        delta, at = (body[at], at + 1) if body[at] < 0x80 else _read_varint(body, at)
        tick += delta
        status = body[at]
        if status >= 0x80:
            at += 1
        elif not (status := running):
            raise ValueError("an event has no status byte")
        head = bytes((status,))
        if status == META:
            head, at = meta(body[at]), at + 1
            if head[1] == END_OF_TRACK and not any(body[at:]):
                return [*events, (tick, head)]
        size, at = (
            _read_varint(body, at) if status in (META, SYSEX, 0xF7) else (data_bytes(status), at)
        )
        if len(data := body[at : at + size]) < size:
            raise ValueError("it is cut short")
        if status < SYSEX:
            running = status
            if not data.isascii():  # some programs write a velocity of 255, and players take 127
                data = bytes(min(byte, 127) for byte in data)
        events.append((tick, head + data))
        at += size
    return events


def _read_varint(body: bytes, at: int) -> tuple[int, int]:
    """Read a variable-length quantity at offset `at`. Return it and the offset after it."""
    number = 0
    for index in range(at, at + 4):
        number = number << 7 | body[index] & 0x7F
        if body[index] < 0x80:
            return number, index + 1
    raise ValueError("a time or length is too long")


@lru_cache(maxsize=4096)
def _encode_varint(value: int) -> bytes:
    """Encode a number as a MIDI variable-length quantity."""
    if value > _LONGEST_DELTA:
        raise UserError("the file has too long a silence for MIDI; shorten it")
    digits = [value & 0x7F]
    while value := value >> 7:
        digits.append(value & 0x7F | 0x80)
    return bytes(reversed(digits))


def _with_length(data: bytes) -> bytes:
    """Return a system or meta event as a file holds it."""
    head = 2 if data[0] == META else 1
    has_length = data[0] in (META, SYSEX, 0xF7)
    return data[:head] + _encode_varint(len(data) - head) + data[head:] if has_length else data


def to_bytes(file: MidiFile) -> bytes:
    """Encode a MIDI file. Each track is stably sorted by tick and gets one end-of-track event."""
    chunks = [struct.pack(">4sIHHH", b"MThd", 6, file.format, len(file.tracks), file.division)]
    end = meta(END_OF_TRACK)
    for track in file.tracks:
        events = sorted(track, key=itemgetter(0))
        events = [event for event in events if event[1] != end] + [
            (events[-1][0] if events else 0, end)
        ]
        ticks = list(map(itemgetter(0), events))
        parts = [b""] * (2 * len(events))  # each event's delay, and then its bytes
        parts[::2] = map(_encode_varint, map(sub, ticks, [0, *ticks]))
        parts[1::2] = [data if data[0] < SYSEX else _with_length(data) for _, data in events]
        body = b"".join(parts)
        chunks.append(struct.pack(">4sI", b"MTrk", len(body)) + body)
    return b"".join(chunks) + file.other_chunks
