"""Works out which sounds a MIDI file selects, from its programs, banks and sysex messages."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..music.controllers import CONTROL
from . import smf

DRUM_CHANNEL = 9
_BANK = 0
_DRUM_BANKS = (120, 127)  # of General MIDI 2, and of XG
_MELODY_BANK = 121  # of General MIDI 2, on any channel
_RESET = re.compile(rb"\xf0(\x7e.\x09[\x01\x03]|\x41.\x42\x12\x40\x00\x7f|\x43.\x4c\0\0\x7e)", re.S)
_GS_RHYTHM_PART = re.compile(rb"\xf0\x41.\x42\x12\x40([\x10-\x1f])\x15(.)", re.S)
_GS_CHANNELS = (9, *range(9), *range(10, 16))  # Roland counts its parts from the drums


class Sound(NamedTuple):
    """A General MIDI program, and whether its bank is a drum bank."""

    program: int | None = None  # None where there is none, or it is a sampler's own number
    is_drums: bool | None = None  # None where the bank does not say


class SysexSetup:
    """The set-up in a file's sysex messages: a GM, GS or XG reset, and drum channels."""

    def __init__(self, sysex: Iterable[bytes]) -> None:
        self.is_reset = False  # to General MIDI, GS or XG
        self.drum_channels: dict[int, bool] = {}
        for data in sysex:
            self.is_reset |= bool(_RESET.match(data))
            if found := _GS_RHYTHM_PART.match(data):
                self.drum_channels[_GS_CHANNELS[found[1][0] & 0x0F]] = found[2] != b"\0"

    def sound(self, events: Sequence[smf.Event], spans: Iterable[Sequence[int]]) -> Sound:
        """Return the sound that `events` select for most of the duration of the notes in `spans`.

        A part may change program on the way, as strings switch to pizzicato and back.
        """
        bank, ticks, sounds = 0, [], []
        for tick, data in events:
            if data[0] & 0xF0 == CONTROL and data[1] == _BANK:
                bank = data[2]
            elif data[0] & 0xF0 == smf.PROGRAM:
                # Articulation managers switch by program too, in banks of their own.
                is_general = self.is_reset or bank in (0, _MELODY_BANK)
                is_drums = (
                    True if bank == _DRUM_BANKS[0] else False if bank == _MELODY_BANK else None
                )
                is_drums = True if self.is_reset and bank in _DRUM_BANKS else is_drums
                ticks.append(tick)
                sounds.append(Sound(data[1] if is_general else None, is_drums))
        if len(set(sounds)) < 2:
            return sounds[0] if sounds else Sound()
        ticks_played: Counter[Sound] = Counter()
        for start, end, *_ in spans:
            ticks_played[sounds[max(bisect_right(ticks, start) - 1, 0)]] += end - start
        return max(ticks_played, key=ticks_played.__getitem__, default=sounds[0])
