"""Sends OSC output to the patch's reply port and to the subscribers."""

import contextlib
import socket
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

from ....model.errors import UserError
from ....model.music.controllers import CONTROL
from ....model.music.instruments import AUTO
from .. import limits
from ..midi import messages as midi
from ..midi.messages import Event, Origin
from . import packets as osc
from .packets import Address, Value

_MAX_WAITING_BYTES = 16 * 2**20
_BYTES_PER_TURN, _PACKETS_PER_TURN = 1000, 4
_VALUES_PER_PACKET = 200  # five bytes each, which keeps a packet under 1,400


def in_packets(address: str, label: Value, values: Iterator[Value]) -> Iterator[bytes]:
    """Yield the values split over OSC packets, each of which starts with `label`."""
    while part := list(islice(values, _VALUES_PER_PACKET)):
        yield osc.encode(address, label, *part)


def level_packet(levels: Mapping[int | None, float], channel: int | None) -> bytes:
    """Return the /state packet for the level set on a channel or on all: 0 to 1, or auto."""
    level = levels.get(channel, levels.get(None))
    return osc.encode("/state", "level", AUTO if level is None else (level - 1) / 7, channel or 0)


@lru_cache(maxsize=8192)
def _packet_of(data: bytes, channel: int) -> bytes | None:
    """Return the /note or /cc packet for a MIDI message, or None for any other kind."""
    if data[0] & 0xF0 == CONTROL:
        return osc.encode("/cc", data[2], data[1], channel)
    if data[0] < 0xA0:
        return osc.encode("/note", data[1], data[2] if midi.starts_note(data) else 0, channel)
    return None


class OscOutput:
    """Sends OSC replies and output events, and keeps the list of subscribers."""

    def __init__(self, udp: socket.socket, reply_port: int) -> None:
        self.subscribers: dict[Address, float] = {}  # and when each lapses
        self._udp, self._reply_port = udp, reply_port
        self.player: Address = (osc.HOST, reply_port)  # who last sent a note
        self._queued: deque[tuple[set[Address], deque[bytes]]] = deque()
        self._waiting_bytes = 0

    def address_for(self, sender: Address) -> Address:
        """Return where to reply: a subscriber's own port, or else the sender's reply port."""
        return sender if sender in self.subscribers else (sender[0], self._reply_port)

    def set_player(self, sender: Address) -> None:
        """Make the sender's reply port the destination of the output for OSC notes."""
        self.player = sender[0], self._reply_port

    def subscribe(self, now_s: float, address: Address) -> bool:
        """Add or renew a subscription, and return whether it is new. Too many raise UserError."""
        is_new = address not in self.subscribers
        if is_new and len(self.subscribers) >= limits.SUBSCRIBERS:
            raise UserError(f"{limits.SUBSCRIBERS} clients have subscribed already; close one")
        self.subscribers[address] = now_s + limits.SUBSCRIPTION_S
        return is_new

    def expire(self, now_s: float) -> None:
        """Drop the subscribers that have not renewed in time."""
        self.subscribers = {who: until for who, until in self.subscribers.items() if until > now_s}

    def send(self, address: Address, packet: bytes) -> None:
        with contextlib.suppress(OSError):  # a listener's trouble must not stop the music
            self._udp.sendto(packet, address)

    def publish(self, packet: bytes, also: Address | None = None) -> None:
        """Send a packet at once to every subscriber, and to `also`."""
        if also and also not in self.subscribers:
            self.send(also, packet)
        for address in self.subscribers:
            self.send(address, packet)

    def announce(self, packet: bytes, sender: Address | None = None) -> None:
        """Send a packet to the subscribers and to a patch: the sender's, or the last to play."""
        self.publish(packet, (sender[0], self._reply_port) if sender else self.player)

    def event(self, event: Event) -> None:
        """Publish an output note or CC to the subscribers, and to the patch if it came by OSC."""
        by_osc = event.origin is Origin.OSC
        wanted = (by_osc or self.subscribers) and event.data[0] < midi.SYSEX
        if wanted and (packet := _packet_of(event.data, event.channel)):
            self.publish(packet, self.player if by_osc else None)

    def send_series(
        self, packets: list[bytes], addresses: Iterable[Address], to_subscribers: bool = False
    ) -> None:
        """Queue packets for `send_next`, which paces them so that they overflow no buffer."""
        everyone = {*addresses, *(self.subscribers if to_subscribers else ())}
        if self._waiting_bytes > _MAX_WAITING_BYTES and len(packets) > 1:
            packets = [osc.encode("/error", "too many answers are waiting; ask more slowly")]
        if everyone and packets:
            self._queued.append((everyone, deque(packets)))
            self._waiting_bytes += sum(map(len, packets))

    @property
    def is_busy(self) -> bool:
        return bool(self._queued)

    def send_next(self) -> None:
        """Send the next of the queued packets."""
        sent_bytes = 0
        for _ in range(_PACKETS_PER_TURN):
            if self._queued and sent_bytes < _BYTES_PER_TURN:
                addresses, packets = self._queued[0]
                sent_bytes += len(packet := packets.popleft())
                for address in addresses:
                    self.send(address, packet)
                if not packets:
                    self._queued.popleft()
        self._waiting_bytes -= sent_bytes
