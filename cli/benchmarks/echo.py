"""Echoes messages back, as a baseline for latency. Run it with a UDP port, or with `midi`."""

import socket
import sys
import time

from ...bridge.common.midi.backends import working_backend
from ...bridge.common.osc import packets as osc
from ...bridge.notes.server import POLL_S

IN_NAME, OUT_NAME = "Bare echo in", "Bare echo out"


def echo_osc(port: int) -> None:
    """Send each UDP packet that arrives on `port` back to its sender, forever."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.bind((osc.HOST, port))
    print("ready", flush=True)
    while True:
        udp.sendto(*udp.recvfrom(1024))


def echo_midi() -> None:
    """Copy messages from a virtual MIDI input to a virtual output, forever."""
    backend, _ = working_backend()
    midi_in, midi_out = backend.input(IN_NAME), backend.output(OUT_NAME)
    midi_in.open_virtual_port(IN_NAME)
    midi_out.open_virtual_port(OUT_NAME)
    print("ready", flush=True)
    while True:
        while message := midi_in.get_message():
            midi_out.send_message(message[0])
        time.sleep(POLL_S)


if __name__ == "__main__":
    echo_midi() if sys.argv[1] == "midi" else echo_osc(int(sys.argv[1]))
