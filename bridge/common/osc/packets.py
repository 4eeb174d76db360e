"""Encodes and decodes OSC with python-osc, and adds the bounds and the checks that it lacks."""

import contextlib
import math
import re
import socket
from collections.abc import Iterator
from typing import NamedTuple

from pythonosc.osc_message import OscMessage, ParseError
from pythonosc.osc_message_builder import OscMessageBuilder

from ....model.errors import UserError
from .. import limits

PREFIX = "/hairpin"
HOST, PORT, REPLY_PORT = "127.0.0.1", 7430, 7431
BUNDLE, _BUNDLE_HEADER = b"#bundle\0", 16
_NAME = re.compile(PREFIX.encode() + rb"([ -~]{1,40})\0")
_HEAD = re.compile(rb"/[^\0]*+\0{1,4}(?:,([ifdhsTF]*+)\0|\Z)")

Value = int | float | str
Address = tuple[str, int]


class Message(NamedTuple):
    address: str
    values: list[Value]


def encode(address: str, *values: Value) -> bytes:
    """Return an OSC message, with /hairpin put before the address."""
    builder = OscMessageBuilder(PREFIX + address)
    for value in values:
        if isinstance(value, str):  # a file's name may not be Unicode
            builder.add_arg(value.replace("\0", " ").encode(errors="replace").decode())
        else:
            builder.add_arg(value, "f" if isinstance(value, float) else "i")
    return builder.build().dgram


def elements(packet: bytes, depth: int = 0) -> Iterator[bytes]:
    """Yield a packet's undecoded messages in order, flattening bundles and ignoring time tags."""
    if len(packet) > limits.PACKET_BYTES:
        raise UserError(f"a packet is over {limits.PACKET_BYTES} bytes; send less at a time")
    if not packet.startswith(BUNDLE):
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


def name_of(element: bytes) -> str:
    """Return a message's address after /hairpin, or else "", without reading its values."""
    return found[1].decode() if (found := _NAME.match(element)) else ""


def decode(element: bytes) -> Message:
    """Return one OSC message's address and values, or raise UserError if it is malformed."""
    if not (head := _HEAD.match(element)):
        raise UserError("a packet is not an OSC message of numbers and text; check the sender")
    try:
        message, tags = OscMessage(element), head[1] or b""
        values = [x if isinstance(x, str | float) else int(x) for x in message]
        # python-osc would take a float that is missing for 0.
        texts = (x.encode() for x in (message.address, *values) if isinstance(x, str))
        words = sum(len(x) // 4 + 1 for x in (*texts, *[b"," + tags] * bool(tags)))
        if 4 * (words + sum(map(tags.count, b"ifddhh"))) > len(element):
            raise ParseError
    except (ParseError, UnicodeError):
        raise UserError("an OSC message is cut short or not UTF-8; check the sender") from None
    if not math.isfinite(sum(x for x in values if isinstance(x, float))):
        raise UserError(f"{message.address[:60]} holds NaN or infinity; send ordinary numbers")
    return Message(message.address, values)


def listen(host: str, port: int) -> socket.socket:
    """Return a bound, non-blocking UDP socket with a buffer large enough for a burst."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with contextlib.suppress(OSError):  # macOS may refuse so much, where Linux grants less
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * 2**20)
    try:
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
