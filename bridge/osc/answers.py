"""Who hears what over OSC: the reply port, and the subscribers."""

import contextlib
import socket
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

from ...model.errors import UserError
from ...model.music.controllers import CONTROL
from ...model.music.instruments import AUTO
from .. import limits
from ..midi import messages as midi
from ..midi.messages import Event, Origin
from . import packets as osc
from .packets import Address, Value

_MOST_WAITING_BYTES = 16 * 2**20
_BYTES_A_TURN, _PACKETS_A_TURN = 1000, 4
VALUES_A_PACKET = 200  # five bytes each, which keeps a packet under 1,400


def in_packets(address: str, label: Value, values: Iterator[Value]) -> Iterator[bytes]:
    while part := list(islice(values, VALUES_A_PACKET)):
        yield osc.encode(address, label, *part)


def level_packet(levels: Mapping[int | None, float], channel: int | None) -> bytes:
    level = levels.get(channel, levels.get(None))
    return osc.encode("/state", "level", AUTO if level is None else (level - 1) / 7, channel or 0)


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
        self.player: Address = (osc.HOST, reply_port)  # who last sent a note
        self._series: deque[tuple[set[Address], deque[bytes]]] = deque()
        self._waiting_bytes = 0

    def address_for(self, sender: Address) -> Address:
        """A subscriber that asks from its own port is answered there, and disturbs no patch."""
        return sender if sender in self.subscribers else (sender[0], self._reply_port)

    def played_by(self, sender: Address) -> None:
        self.player = sender[0], self._reply_port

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
        self.publish(packet, (sender[0], self._reply_port) if sender else self.player)

    def event(self, event: Event) -> None:
        by_osc = event.origin is Origin.OSC
        wanted = (by_osc or self.subscribers) and event.data[0] < midi.SYSEX
        if wanted and (packet := _packet_of(event.data, event.channel)):
            self.publish(packet, self.player if by_osc else None)

    def send_series(
        self, packets: list[bytes], addresses: Iterable[Address], to_subscribers: bool = False
    ) -> None:
        """Queue the packets. They go out a few at a time, so they overflow no buffer."""
        everyone = {*addresses, *(self.subscribers if to_subscribers else ())}
        if self._waiting_bytes > _MOST_WAITING_BYTES and len(packets) > 1:
            packets = [osc.encode("/error", "too many answers are waiting; ask more slowly")]
        if everyone and packets:
            self._series.append((everyone, deque(packets)))
            self._waiting_bytes += sum(map(len, packets))

    @property
    def is_busy(self) -> bool:
        return bool(self._series)

    def send_next(self) -> None:
        sent_bytes = 0
        for _ in range(_PACKETS_A_TURN):
            if self._series and sent_bytes < _BYTES_A_TURN:
                addresses, packets = self._series[0]
                sent_bytes += len(packet := packets.popleft())
                for address in addresses:
                    self.send(address, packet)
                if not packets:
                    self._series.popleft()
        self._waiting_bytes -= sent_bytes
