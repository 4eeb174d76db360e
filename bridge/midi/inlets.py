"""Reads the input ports as one stream, in the order and at the times at which messages arrived.

The system stamps them on a thread of its own, so a busy moment of ours moves no note.
"""

import math
import time
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from .messages import Event, Origin

_NEXT_S = attrgetter("next_s")


class _Inlet:
    def __init__(self, port: int, client: Any) -> None:
        self._port, self._client = port, client
        self.waiting: Event | None = None
        self.next_s = time.perf_counter()  # when that arrived, or else when the queue was empty
        self._last_s = -math.inf

    def look(self) -> Event | None:
        now_s = time.perf_counter()
        if not (message := self._client.get_message()):
            self.waiting, self.next_s = None, now_s
            return None
        # RtMidi gives only the gap since the message before, so what we saw ourselves bounds it.
        data, gap_s = message
        arrived_s = min(max(self._last_s + gap_s, self.next_s), time.perf_counter())
        self.waiting = Event(Origin.MIDI, self._port, bytes(data))
        self.next_s = self._last_s = arrived_s
        return self.waiting


class Inlets:
    def __init__(self, clients: Sequence[Any] = ()) -> None:
        self._inlets = [_Inlet(port, client) for port, client in enumerate(clients)]

    def read(self) -> Iterator[tuple[float, Event]]:
        """The caller may leave off anywhere: the rest comes at the next call."""
        busy = [inlet for inlet in self._inlets if inlet.waiting or inlet.look()]
        while busy:
            inlet = min(busy, key=_NEXT_S)
            arrived_s, event = inlet.next_s, inlet.waiting
            assert event
            if not inlet.look():
                busy.remove(inlet)
            yield arrived_s, event

    @property
    def read_until_s(self) -> float:
        """All that arrived before then has been read."""
        return min(map(_NEXT_S, self._inlets)) if self._inlets else time.perf_counter()
