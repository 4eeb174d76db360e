"""The MIDI messages that the bridge reads, and where they come from."""

from enum import Enum
from typing import NamedTuple

from ...model.files.smf import NOTE_OFF, NOTE_ON
from ...model.music.controllers import ALL_NOTES_OFF, ALL_SOUND_OFF, CONTROL, SOSTENUTO, SUSTAIN

SYSEX, POSITION, CLOCK, START, CONTINUE, STOP = 0xF0, 0xF2, 0xF8, 0xFA, 0xFB, 0xFC


class Origin(Enum):
    MIDI = "midi"
    OSC = "osc"


class Event(NamedTuple):
    origin: Origin
    port: int  # from 0
    data: bytes

    @property
    def channel(self) -> int:
        """From 1, counting on through the ports."""
        return 16 * self.port + (self.data[0] & 0x0F) + 1


def port_and_low(channel: int) -> tuple[int, int]:
    """Its port, and the low half of its status bytes."""
    return divmod(channel - 1, 16)


def on_channel(origin: Origin, channel: int, kind: int, first: int, second: int) -> Event:
    port, low = port_and_low(channel)
    return Event(origin, port, bytes((kind | low, first, second)))


def is_whole(data: bytes) -> bool:
    """JACK hands over whatever another program wrote."""
    if not data or data[0] < 0x80:
        return False
    if data[0] >= SYSEX:
        return data[0] != POSITION or len(data) == 3
    return len(data) == (2 if 0xC0 <= data[0] < 0xE0 else 3) and max(data[1:]) < 0x80


def starts_note(data: bytes) -> bool:
    return data[0] & 0xF0 == NOTE_ON and data[2] > 0


def ends_note(data: bytes) -> bool:
    return data[0] & 0xF0 == NOTE_OFF or (data[0] & 0xF0 == NOTE_ON and data[2] == 0)


def ends_all_notes(data: bytes) -> bool:
    return data[0] & 0xF0 == CONTROL and (data[1] == ALL_SOUND_OFF or data[1] >= ALL_NOTES_OFF)


def is_pedal(data: bytes) -> bool:
    return data[0] & 0xF0 == CONTROL and data[1] in (SUSTAIN, SOSTENUTO)


def releases(data: bytes) -> bool:
    """Losing such a message would leave something sounding."""
    return ends_note(data) or ends_all_notes(data) or (is_pedal(data) and data[2] < 64)
