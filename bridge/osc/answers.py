"""Who hears what over OSC: the reply port, and the subscribers."""

import contextlib
import socket
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from ...model.errors import UserError
from ...model.music.controllers import CONTROL
from .. import limits
from ..midi import messages as midi
from ..midi.messages import Event, Origin
from . import packets as osc
from .packets import Address, Value

_MOST_SERIES = 256
_BYTES_A_TURN, _PACKETS_A_TURN = 1000, 4
VALUES_A_PACKET = 200  # five bytes each, which keeps a packet under 1,400


def in_packets(address: str, label: Value, values: Iterator[Value]) -> Iterator[bytes]:
    while part := list(islice(values, VALUES_A_PACKET)):
        yield osc.encode(address, label, *part)


@lru_cache(maxsize=8192)
def _packet_of(data: bytes, channel: int) -> bytes | None:
    if data[0] & 0xF0 == CONTROL:
        return osc.encode("/cc", data[2], data[1], channel)
    if data[0] < 0xA0:
        return osc.encode("/note", data[1], data[2] if midi.starts_note(data) else 0, channel)
    return None


class Answers:
    def __init__(self, udp: socket.socket, reply_port: int) -> None:
        self.subscribers: dict[Address, float] = {}  # and when each lapses
        self._udp, self._reply_port = udp, reply_port
        self._player: Address = (osc.HOST, reply_port)  # who last sent a note
        self._series: deque[tuple[Address, str, Iterator[bytes]]] = deque()

    def address_for(self, sender: Address) -> Address:
        """A subscriber that asks from its own port is answered there, and disturbs no patch."""
        return sender if sender in self.subscribers else (sender[0], self._reply_port)

    def played_by(self, sender: Address) -> None:
        self._player = sender[0], self._reply_port

    def subscribe(self, now_s: float, address: Address) -> bool:
        """Whether it is new."""
        is_new = address not in self.subscribers
        if is_new and len(self.subscribers) >= limits.SUBSCRIBERS:
            raise UserError(f"{limits.SUBSCRIBERS} clients have subscribed already; close one")
        self.subscribers[address] = now_s + limits.SUBSCRIPTION_S
        return is_new

    def expire(self, now_s: float) -> None:
        self.subscribers = {who: until for who, until in self.subscribers.items() if until > now_s}

    def send(self, address: Address, packet: bytes) -> None:
        with contextlib.suppress(OSError):  # a listener's trouble must not stop the music
            self._udp.sendto(packet, address)

    def publish(self, packet: bytes, also: Address | None = None) -> None:
        if also and also not in self.subscribers:
            self.send(also, packet)
        for address in self.subscribers:
            self.send(address, packet)

    def announce(self, packet: bytes, sender: Address | None = None) -> None:
        """To everyone: the patch hears of the panel's changes, and the panel of the patch's."""
        self.publish(packet, (sender[0], self._reply_port) if sender else self._player)

    def event(self, event: Event) -> None:
        by_osc = event.origin is Origin.OSC
        wanted = (by_osc or self.subscribers) and event.data[0] < midi.SYSEX
        if wanted and (packet := _packet_of(event.data, event.channel)):
            self.publish(packet, self._player if by_osc else None)

    def send_series(
        self, address: Address, packets: Iterable[bytes], always: bool = False, key: str = ""
    ) -> None:
        """Long answers go out a little at a time: they overflow no buffer and hold up no note.

        One with a `key` is left out if the same has yet to begin.
        """
        if key and any(series[:2] == (address, key) for series in islice(self._series, 1, None)):
            return
        if len(self._series) >= _MOST_SERIES and not always:
            raise UserError("too many answers are waiting to go out; ask more slowly")
        self._series.append((address, key, iter(packets)))

    @property
    def is_busy(self) -> bool:
        return bool(self._series)

    def send_next(self) -> None:
        if self._series:
            (address, _, packets), sent_bytes = self._series[0], 0
            for count, packet in enumerate(packets, start=1):
                self.send(address, packet)
                sent_bytes += len(packet)
                if count >= _PACKETS_A_TURN or sent_bytes >= _BYTES_A_TURN:
                    return
            self._series.popleft()
