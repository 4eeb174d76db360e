"""Plays a selection through the MIDI ports unchanged, and leaves no note sounding."""

from collections.abc import Callable, Iterable

import numpy as np

from ....model.errors import UserError
from ....model.files.smf import data_bytes
from ....model.music.curve import Floats
from .. import limits
from .messages import SYSEX, Event, Origin, is_well_formed
from .sounding import Sounding

TimedMessage = tuple[float, int, bytes]  # seconds from the start, the port from 0, and a message
_EVENTS_PER_TURN = 32


def pack_events(events: Iterable[TimedMessage]) -> Floats:
    """Return the channel messages as rows of (time, port, three bytes), in time order."""
    rows = [
        (time_s, port, *data.ljust(3, b"\0"))
        for time_s, port, data in sorted(events, key=lambda event: event[0])
        if is_well_formed(data) and data[0] < SYSEX
    ]
    if len(rows) > limits.AUDITION_EVENTS:
        raise UserError(f"over {limits.AUDITION_EVENTS} events cannot be played; select less")
    return np.array(rows, dtype=float).reshape(-1, 5)


class Audition:
    """Plays a list of timed MIDI events, a few at each call of `advance`."""

    def __init__(self, send: Callable[[float, Event], None]) -> None:
        self._send, self._sounding = send, Sounding()
        self._rows: Floats | None = None
        self._began_s, self._next, self._is_releasing = 0.0, 0, False

    @property
    def is_busy(self) -> bool:
        return self._rows is not None or self._is_releasing

    def played_s(self, now_s: float) -> float | None:
        """Return the seconds since the audition began, or None if none is playing."""
        return None if self._rows is None else now_s - self._began_s

    def start(self, now_s: float, rows: Floats) -> None:
        """Stop any audition, and begin playing `rows`, which come from `pack_events`."""
        self.stop()
        self._rows, self._began_s, self._next = rows, now_s, 0

    def stop(self) -> None:
        """Stop playing. The next calls of `advance` release what still sounds."""
        self._rows, self._is_releasing = None, True

    def advance(self, now_s: float) -> None:
        """Send a few pending releases, or else a few of the events that are due."""
        if self._is_releasing:
            releases = self._sounding.releases(_EVENTS_PER_TURN)
            for release in releases:
                self._sounding.see(release)
                self._send(now_s, release)
            self._is_releasing = bool(releases)
        if self._rows is None or self._is_releasing:
            return
        for row in self._rows[self._next : self._next + _EVENTS_PER_TURN]:
            if row[0] > now_s - self._began_s:
                return
            _, port, *numbers = map(int, row.tolist())
            data = bytes(numbers[: 1 + data_bytes(numbers[0])])
            event = Event(Origin.MIDI, min(port, limits.PORT_PAIRS - 1), data)
            self._next += 1
            self._sounding.see(event)
            self._send(now_s, event)
        if self._next == len(self._rows):
            self.stop()
