"""A client of the bridge's OSC interface, as the panel and the tools use it."""

import contextlib
import select
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ..model.errors import UserError
from ..model.folders import data_folder
from . import osc
from .osc import Message, Value


class Client:
    def __init__(self, port: int = osc.PORT) -> None:
        self.socket = osc.listen(osc.HOST, 0)
        self._bridge = osc.HOST, port

    def send(self, address: str, *values: Value) -> None:
        with contextlib.suppress(OSError):  # silence tells the caller that the bridge is away
            self.socket.sendto(osc.encode(address, *values), self._bridge)

    def subscribe(self) -> None:
        self.send("/subscribe", self.socket.getsockname()[1])

    def receive(self, wait_s: float = 0.0) -> list[Message]:
        """What has come, with the addresses' prefix taken off."""
        select.select([self.socket], [], [], wait_s)
        messages = []
        for packet, _ in osc.drain(self.socket):
            with contextlib.suppress(UserError):
                address, values = osc.decode(packet)
                messages.append(Message(address.removeprefix(osc.PREFIX), values))
        return messages

    def state_value(self, name: str, wait_s: float) -> Value | None:
        """One value of the bridge's state; None when no bridge answers in time."""
        self.subscribe()
        until_s = time.monotonic() + wait_s
        while (left_s := until_s - time.monotonic()) > 0:
            for address, values in self.receive(left_s):
                if address == "/state" and values[0] == name:
                    return values[1]
        return None

    def close(self) -> None:
        self.socket.close()


def log_path() -> Path:
    return data_folder() / "bridge.log"


def hairpin_command(*arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", "hairpin.cli", *arguments]


def start_bridge(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    """A bridge that outlives its starter, and the terminal too."""
    log_path().parent.mkdir(parents=True, exist_ok=True)
    with log_path().open("wb") as log:
        return subprocess.Popen(
            hairpin_command("serve", *arguments),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
