"""Encodes and decodes OSC. python-osc would delay a note by milliseconds on a long list."""

import math
import re
import socket
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...model.errors import UserError
from .. import limits

PREFIX = "/hairpin"
HOST, PORT, REPLY_PORT = "127.0.0.1", 7430, 7431
_BUNDLE, _BUNDLE_HEADER = b"#bundle\0", 16
_HEAD = re.compile(rb"(/[^\0]*)\0{1,4}(?:,([^\0]*)\0|\Z)")
_RUNS = re.compile(rb"[ifdh]+|[sTF]")

Value = int | float | str
Address = tuple[str, int]


class Message(NamedTuple):
    address: str
    values: list[Value]


def encode(address: str, *values: Value) -> bytes:
    """Return an OSC message, with /hairpin put before the address."""
    tags, body = [","], []
    for value in values:
        if isinstance(value, str):
            tags.append("s")
            body.append(_padded(value))
        else:
            tags.append("f" if isinstance(value, float) else "i")
            body.append(struct.pack(">" + tags[-1], value))
    return b"".join((_padded(PREFIX + address), _padded("".join(tags)), *body))


def _padded(text: str) -> bytes:
    """Return text as an OSC string: null-terminated, and padded to a multiple of four bytes."""
    data = text.replace("\0", " ").encode(errors="replace")  # a file's name may not be Unicode
    return data + bytes(4 - len(data) % 4)


def bundle(messages: Iterable[bytes]) -> bytes:
    """Return an OSC bundle. The bridge handles its messages with no note or value in between."""
    at_once = (1).to_bytes(8)
    return _BUNDLE + at_once + b"".join(len(each).to_bytes(4) + each for each in messages)


def elements(packet: bytes, depth: int = 0) -> Iterator[bytes]:
    """Yield a packet's undecoded messages in order, flattening bundles and ignoring time tags."""
    if len(packet) > limits.PACKET_BYTES:
        raise UserError(f"a packet is over {limits.PACKET_BYTES} bytes; send less at a time")
    if not packet.startswith(_BUNDLE):
        yield packet
        return
    if depth >= limits.BUNDLE_DEPTH:
        raise UserError(f"bundles are nested over {limits.BUNDLE_DEPTH} deep; flatten them")
    at = _BUNDLE_HEADER
    while at != len(packet):
        size = int.from_bytes(packet[at : at + 4])
        if not 0 < size <= len(packet) - at - 4:
            raise UserError("a bundle has an element of impossible size; check the sender")
        yield from elements(packet[at + 4 : at + 4 + size], depth + 1)
        at += 4 + size


def decode(element: bytes) -> Message:
    """Return one OSC message's address and values, or raise UserError if it is malformed."""
    head = _HEAD.match(element)
    runs = _RUNS.findall(head[2] or b"") if head else []
    if not head or sum(map(len, runs)) != len(head[2] or b""):
        raise UserError("a packet is not an OSC message of numbers and text; check the sender")
    values: list[Any] = []
    at, is_finite = head.end(), True
    try:
        address = head[1].decode()
        for run in runs:
            at += -at % 4
            if run in (b"T", b"F"):
                values.append(int(run == b"T"))
            elif run == b"s":
                values.append(element[at : (end := element.index(0, at))].decode())
                at = end + 1
            else:
                layout = struct.Struct(b">" + run.replace(b"h", b"q"))
                values += (numbers := layout.unpack_from(element, at))
                at, is_finite = at + layout.size, is_finite and math.isfinite(sum(numbers))
        if len(element) % 4:
            raise ValueError
    except (ValueError, struct.error):
        raise UserError("an OSC message is cut short or not UTF-8; check the sender") from None
    if not is_finite:
        raise UserError(f"{address[:60]} holds NaN or infinity; send ordinary numbers")
    return Message(address, values)


def listen(host: str, port: int) -> socket.socket:
    """Return a bound, non-blocking UDP socket with a buffer large enough for a burst."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * 2**20)
        udp.bind((host, port))
    except OSError:
        udp.close()
        raise
    udp.setblocking(False)
    return udp


def drain(udp: socket.socket, most: int = 4096) -> Iterator[tuple[bytes, Address]]:
    """Yield (packet, sender) for up to `most` waiting packets, without blocking."""
    for _ in range(most):
        try:
            yield udp.recvfrom(65_536)
        except BlockingIOError:
            return
        except ConnectionResetError:  # Windows: an earlier answer found nobody listening
            continue
