"""Reads the input ports as one stream, in the order and at the times at which messages arrived.

The system stamps them on a thread of its own, so a delay in our loop does not change a note's time.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

from .messages import Event, Origin


class _Inlet:
    """One input port, with its next message read ahead."""

    def __init__(self, port: int, client: Any) -> None:
        self._port, self._client = port, client
        self.waiting: Event | None = None
        self.next_s = time.perf_counter()  # when that arrived, or else when the queue was empty
        self._last_s = -math.inf

    def fetch(self) -> Event | None:
        """Read the port's next message into `waiting` and return it, or None if there is none."""
        now_s = time.perf_counter()
        if not (message := self._client.get_message()):
            self.waiting, self.next_s = None, now_s
            return None
        # RtMidi gives only the gap since the message before, so our own clock bounds the time.
        data, gap_s = message
        arrived_s = min(max(self._last_s + gap_s, self.next_s), time.perf_counter())
        self.waiting = Event(Origin.MIDI, self._port, bytes(data))
        self.next_s = self._last_s = arrived_s
        return self.waiting


class Inlets:
    """All the open input ports, merged in order of arrival."""

    def __init__(self, clients: Sequence[Any] = ()) -> None:
        self._inlets = [_Inlet(port, client) for port, client in enumerate(clients)]

    def read(self) -> Iterator[tuple[float, Event]]:
        """Yield (arrival time, event), oldest first. Unread ones come at the next call."""
        busy = [inlet for inlet in self._inlets if inlet.waiting or inlet.fetch()]
        while busy:
            inlet = min(busy, key=lambda each: each.next_s)
            arrived_s, event = inlet.next_s, inlet.waiting
            assert event
            if not inlet.fetch():
                busy.remove(inlet)
            yield arrived_s, event

    @property
    def read_until_s(self) -> float:
        """Return the time up to which all input has been read."""
        return min(x.next_s for x in self._inlets) if self._inlets else time.perf_counter()
