"""A real `hairpin serve`, and a patch that talks OSC to it."""

import contextlib
import os
import select
import socket
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from hairpin.bridge.common.osc import packets as osc
from hairpin.bridge.launch import free_port, hairpin_command

INSTALLED = str(Path(sysconfig.get_path("scripts"), "hairpin"))


def eventually(check, seconds=40):
    """Waits for a state, however slow the machine."""
    until = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.005)
    return result


def packet(address, *values):
    builder = OscMessageBuilder(f"/hairpin{address}")
    for value in values:
        builder.add_arg(value)
    return builder.build().dgram


def bundle(*elements, tag=b"\0" * 7 + b"\1"):
    return b"#bundle\0" + tag + b"".join(len(e).to_bytes(4) + e for e in elements)


class Ear:
    def __init__(self):
        self.socket = osc.listen("127.0.0.1", 0)
        self.port = self.socket.getsockname()[1]
        self.heard = []  # time, address, values, size

    def listen(self, seconds=0.0):
        until = time.perf_counter() + seconds
        while select.select([self.socket], [], [], max(until - time.perf_counter(), 0))[0]:
            data = self.socket.recv(65536)
            message = OscMessage(data)
            address = message.address.removeprefix("/hairpin")
            self.heard.append((time.perf_counter(), address, message.params, len(data)))

    def all(self, address):
        self.listen()
        return [values for _, found, values, _ in self.heard if found == address]

    def wait_for(self, address, *start):
        return eventually(lambda: [v for v in self.all(address) if v[: len(start)] == [*start]])[-1]

    def clear(self):
        self.listen()
        self.heard.clear()


class LiveBridge(Ear):
    """It sends from one port and listens on another, as Max does."""

    def __init__(self, *flags, midi=False, wait=True, replies=None, is_installed=False):
        super().__init__()
        self.osc_port = free_port()
        self._mouth = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        ports = ["--osc-port", str(self.osc_port), "--reply-port", str(replies or self.port)]
        words = "serve", *ports, *flags, *([] if midi else ["--no-midi"])
        command = [INSTALLED, *words] if is_installed else hairpin_command(*words)
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            eventually(lambda: not wait or "ready:" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:  # its test never gets it, so nobody else would end it
            self.process.kill()
            raise

    @property
    def log(self):
        return self._log.read_text()

    def send(self, address, *values):
        self.send_raw(packet(address, *values))

    def send_raw(self, data):
        self._mouth.sendto(data, ("127.0.0.1", self.osc_port))

    def settle(self):
        """Returns once everything sent so far has been handled."""
        before = len(self.all("/status"))
        self.send("/status")
        eventually(lambda: len(self.all("/status")) > before)

    def _helpers(self, module):
        found = []
        # On Windows, each Python of a virtual environment is the child of a launcher.
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error, OSError):  # it may be starting or ending
                is_it = child.cmdline()[-1:] and child.cmdline()[-1].endswith(module)
                found += [child] if is_it and not child.children() else []
        return found

    def model_processes(self):
        return self._helpers(".worker")

    def services(self):
        return self._helpers(".service")

    def close(self):
        if self.process.poll() is None:
            # On Windows, `terminate` would kill it before it has saved.
            self.send("/quit") if os.name == "nt" else self.process.terminate()
        self.process.wait(30)
        log = self.log
        for resource in (self.socket, self._mouth):
            resource.close()
        assert "Traceback" not in log, log
