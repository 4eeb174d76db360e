"""The MIDI messages that the bridge reads, and where they come from."""

from enum import StrEnum
from typing import NamedTuple

from mido.messages.specs import SPEC_BY_TYPE

from ....model.files.smf import NOTE_OFF, NOTE_ON, SYSEX, data_bytes
from ....model.music.controllers import ALL_NOTES_OFF, ALL_SOUND_OFF, CONTROL, SOSTENUTO, SUSTAIN

POSITION, CLOCK, START, CONTINUE, STOP = (
    SPEC_BY_TYPE[kind]["status_byte"] for kind in ("songpos", "clock", "start", "continue", "stop")
)


class Origin(StrEnum):
    """The kind of connection that an event came in by, and that its output goes out by."""

    MIDI = "midi"
    OSC = "osc"


class Event(NamedTuple):
    """A MIDI message, with its origin and port."""

    origin: Origin
    port: int  # from 0
    data: bytes

    @property
    def channel(self) -> int:
        """Return the channel number: 1 to 16 on the first port, 17 to 32 on the second, etc."""
        return 16 * self.port + (self.data[0] & 0x0F) + 1


def port_and_nibble(channel: int) -> tuple[int, int]:
    """Return the port, from 0, and the status byte's low nibble for a channel numbered from 1."""
    return divmod(channel - 1, 16)


def on_channel(origin: Origin, channel: int, kind: int, first: int, second: int) -> Event:
    """Return a three-byte event on a channel numbered from 1. `kind` is NOTE_ON or similar."""
    port, low = port_and_nibble(channel)
    return Event(origin, port, bytes((kind | low, first, second)))


def is_well_formed(data: bytes) -> bool:
    """Return whether the bytes are a valid MIDI message. JACK passes on whatever was written."""
    if not data or data[0] < NOTE_OFF:
        return False
    # A back end may hand over a long sysex message in pieces.
    return data[0] == SYSEX or (len(data) == 1 + data_bytes(data[0]) and data[1:].isascii())


def starts_note(data: bytes) -> bool:
    return data[0] & 0xF0 == NOTE_ON and data[2] > 0


def ends_note(data: bytes) -> bool:
    return data[0] & 0xF0 == NOTE_OFF or (data[0] & 0xF0 == NOTE_ON and data[2] == 0)


def ends_all_notes(data: bytes) -> bool:
    """Return whether it is All Sound Off, All Notes Off, or a mode message that implies that."""
    return data[0] & 0xF0 == CONTROL and (data[1] == ALL_SOUND_OFF or data[1] >= ALL_NOTES_OFF)


def is_pedal(data: bytes) -> bool:
    """Return whether it is a sustain or sostenuto pedal message."""
    return data[0] & 0xF0 == CONTROL and data[1] in (SUSTAIN, SOSTENUTO)


def releases(data: bytes) -> bool:
    """Return whether it is a note-off, all notes off or pedal up, whose loss would hang a note."""
    return ends_note(data) or ends_all_notes(data) or (is_pedal(data) and data[2] < 64)
