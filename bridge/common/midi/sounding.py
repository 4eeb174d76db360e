"""Tracks held notes and pedals, for the bridge's input or its output."""

from collections import Counter
from itertools import islice

from ....model.files.smf import NOTE_OFF
from ....model.music.controllers import CONTROL
from .messages import (
    SYSEX,
    Event,
    Origin,
    ends_all_notes,
    ends_note,
    is_pedal,
    on_channel,
    starts_note,
)

_MAX_STACKED = 256  # note-offs owed for one pitch; a feedback loop stacks them up

Key = tuple[Origin, int, int, int]  # origin, channel, kind of message, pitch or pedal


class Sounding:
    """The notes and pedals that are down, with a count for a pitch that was struck again."""

    def __init__(self) -> None:
        self.down: Counter[Key] = Counter()

    def see(self, event: Event) -> None:
        """Update what is down from one event."""
        data = event.data
        if data[0] >= SYSEX:
            return
        if starts_note(data):
            key = _key(event)
            self.down[key] = min(self.down.get(key, 0) + 1, _MAX_STACKED)
        elif is_pedal(data) and data[2] >= 64:
            self.down[_key(event)] = 1
        elif ends_note(data) or is_pedal(data):
            if (count := self.down.pop(_key(event), 0)) > 1:
                self.down[_key(event)] = count - 1
        elif ends_all_notes(data):
            for key in [k for k in self.down if k[:3] == (event.origin, event.channel, NOTE_OFF)]:
                del self.down[key]

    def sounds(self, with_pedals: bool) -> bool:
        """Return whether any key is down or, if `with_pedals`, any key or pedal."""
        return any(with_pedals or key[2] == NOTE_OFF for key in self.down)

    def awaits(self, release: Event) -> bool:
        """Return whether `release` would end a note or lift a pedal that is down."""
        if ends_all_notes(release.data):
            return any(key[:3] == (release.origin, release.channel, NOTE_OFF) for key in self.down)
        return _key(release) in self.down

    def releases(self, most: int) -> list[Event]:
        """Return up to `most` note-offs and pedal-ups for what is down, without applying them."""
        return [on_channel(*key, 0) for key in islice(self.down.elements(), most)]


def _key(event: Event) -> Key:
    """Return the key that a note-on shares with its note-off, or a pedal's down with its up."""
    kind = CONTROL if event.data[0] & 0xF0 == CONTROL else NOTE_OFF
    return event.origin, event.channel, kind, event.data[1]
