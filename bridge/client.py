"""A client of the bridge's OSC interface, as the panel and the tools use it."""

import contextlib
import select
import time
from collections import defaultdict
from typing import Any

from ..model.errors import UserError
from ..model.music.strip import STRIP_NAMES
from .common.osc import packets as osc
from .common.osc.packets import Message, Value

_FIRST_REPLY_S, _NEXT_REPLY_S = 0.6, 3.0


class Client:
    """A UDP socket that sends OSC to the bridge on this machine, and reads its replies."""

    def __init__(self, port: int = osc.PORT) -> None:
        self.socket = osc.listen(osc.HOST, 0)
        self.own_port: int = self.socket.getsockname()[1]
        self._bridge = osc.HOST, port

    def send(self, address: str, *values: Value) -> None:
        self.send_packet(osc.encode(address, *values))

    def send_packet(self, packet: bytes) -> None:
        with contextlib.suppress(OSError):  # silence tells the caller that the bridge is away
            self.socket.sendto(packet, self._bridge)

    def subscribe(self) -> None:
        """Ask the bridge to publish its state and output to this client, for a few seconds."""
        self.send("/subscribe", self.own_port)

    def receive(self, wait_s: float = 0.0) -> list[Message]:
        """Wait up to `wait_s`, and return the messages received, without the /hairpin prefix."""
        select.select([self.socket], [], [], wait_s)
        messages = []
        for packet, _ in osc.drain(self.socket):
            with contextlib.suppress(UserError):
                address, values = osc.decode(packet)
                messages.append(Message(address.removeprefix(osc.PREFIX), values))
        return messages

    def whole_state(self) -> dict[int, dict[str, Any]]:
        """Subscribe, and return the state by channel (0 is global), or {} if no bridge replies."""
        state: dict[int, dict[str, Any]] = defaultdict(dict)
        self.subscribe()
        replied_s = time.monotonic()
        while time.monotonic() - replied_s < (_NEXT_REPLY_S if state else _FIRST_REPLY_S):
            for address, values in self.receive(0.05):
                if address == "/state":
                    state[int(values[2])][str(values[0])], replied_s = values[1], time.monotonic()
            if 0 in state and STRIP_NAMES[-1] in state.get(state[0].get("channels", -1), ()):
                for channel, strip in state.items():
                    if channel:  # as `Strip.changed` takes them
                        strip["controller"] = strip.pop("cc", strip.get("controller"))
                        strip.pop("level", None)
                return dict(state)
        return {}

    def close(self) -> None:
        self.socket.close()
