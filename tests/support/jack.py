"""A private JACK server, and a program on it that plays and records."""

import contextlib
import os
import subprocess
import time
from functools import partial

import rtmidi

from .live_bridge import eventually


class Jack:
    def start(self):
        name = os.environ["JACK_DEFAULT_SERVER"]
        command = ["jackd", "-n", name, "-r", "-S", "-d", "dummy", "-r", "48000", "-p", "256"]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        self.players = getattr(self, "players", [])
        eventually(lambda: "system" in self.ports())

    def ports(self):
        return subprocess.run(["jack_lsp"], capture_output=True, text=True, check=False).stdout

    def player(self, into="Hairpin In", out_of="Hairpin Out"):
        self.players.append(Player(into, out_of))
        return self.players[-1]

    def stop(self, kill=False):
        while self.players:
            self.players.pop().close()
        self.process.kill() if kill else self.process.terminate()
        self.process.wait()


def opens(client, name):
    """The port may not be there yet, and others may go while they are listed."""
    with contextlib.suppress(ValueError, rtmidi.InvalidPortError):
        client.open_port(client.get_ports().index(name))
    return client.is_port_open()


class Player:
    """Connects to the ports so named or, with None, offers virtual ones: `keys` and `sampler`."""

    def __init__(self, into, out_of):
        self.out = rtmidi.MidiOut(rtmidi.API_UNIX_JACK, "keys")
        self.ear = rtmidi.MidiIn(rtmidi.API_UNIX_JACK, "sampler", 65536)
        self.ear.ignore_types(sysex=False, timing=False)
        for client, name in ((self.out, into), (self.ear, out_of)):
            if name is None:
                client.open_virtual_port("port")
            else:
                eventually(partial(opens, client, f"{name}:{name}"))
        self.heard = []
        time.sleep(0.05)  # a connection takes effect in the next period

    def send(self, *data):
        self.out.send_message(data)

    def listen(self, seconds=0.0):
        until = time.perf_counter() + seconds
        while True:
            while message := self.ear.get_message():
                self.heard.append((time.perf_counter(), bytes(message[0])))
            if time.perf_counter() >= until:
                return self.heard
            time.sleep(0.0005)

    def play(self, events):
        began = time.perf_counter()
        for time_s, data in events:
            self.listen(began + time_s - time.perf_counter())
            self.send(*data)
        return began

    def hears(self, data):
        eventually(lambda: data in [found for _, found in self.listen()])

    def close(self):
        for client in (self.out, self.ear):
            client.close_port()
            client.delete()
