"""Starts the processes to be measured, and times scripted messages through them and back."""

import contextlib
import random
import select
import subprocess
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...bridge.client import Client
from ...bridge.common.midi.messages import POSITION, port_and_nibble
from ...bridge.common.osc import packets as osc
from ...model.errors import UserError
from ...model.music.curve import Floats

ALL_LANES = "--expression", "11", "--vibrato", "21"
DOWNBEAT = 81  # the velocity of the first note after a jump

# Kind (/note or /cc), its two numbers, and the channel.
Message = tuple[str, int, int, int]
JUMP: Message = "/position", 0, 0, 0  # to the top of the song
Script = Sequence[tuple[float, Message]]


@contextlib.contextmanager
def running(command: Sequence[str], wait: bool = True, **options: Any) -> Iterator[Any]:
    """Run `command` for the length of a `with` block. With `wait`, await its first output line."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            if wait and process.stdout and not process.stdout.readline():
                raise UserError("a process to measure did not start; run 'hairpin doctor'")
            yield process
        finally:
            process.terminate()


def echo_command(port_or_midi: object) -> list[str]:
    """Return the command line that starts the echo process on a UDP port, or on "midi"."""
    return [sys.executable, "-P", "-m", f"{__package__}.echo", str(port_or_midi)]


class BridgeTiming(NamedTuple):
    """The bridge's own timing measurements, since it was last asked for them."""

    plan_waits_ms: Floats  # from each note in to its plan
    longest_turn_ms: float  # the note thread's longest loop iteration, in CPU time


def timing(client: Client) -> BridgeTiming:
    """Ask the bridge over OSC for its timing measurements, and wait for the answer."""
    found: dict[str, list[Any]] = defaultdict(list)
    client.send("/timing")
    while not found["/done"] and (messages := client.receive(10)):
        for address, values in messages:
            found[address] += values if address == "/done" else values[1:]
    if not found["/turns"]:
        raise UserError("the bridge that was measured stopped answering; run 'hairpin doctor'")
    return BridgeTiming(np.array(found["/waits"]), found["/turns"][0])


def orchestra(channels: int, seconds: float) -> Script:
    """Return a script of four random notes a second on each channel, with staggered onsets."""
    rng, script, gap_s = random.Random(0), [], 1 / 4
    for channel in range(1, channels + 1):
        for start_s in np.arange(gap_s * channel / channels, seconds, gap_s).tolist():
            # Off any grid, or the notes would keep one phase against JACK's periods.
            start_s, pitch = start_s + rng.uniform(0, gap_s / channels), rng.randrange(55, 80)
            script.append((start_s, ("/note", pitch, 80, channel)))
            script.append((start_s + 0.83 * gap_s, ("/note", pitch, 0, channel)))
    return sorted(script)


def looped(script: Script, lap_s: float, laps: int) -> Script:
    """Return `script` repeated `laps` times, each starting with a position jump and a note."""
    lap = [(0, JUMP), (0, ("/note", 81, DOWNBEAT, 1)), (0.1, ("/note", 81, 0, 1)), *script]
    return [(index * lap_s + time_s, message) for index in range(laps) for time_s, message in lap]


class RoundTrip:
    """A connection that times how long each message takes to come back."""

    def __init__(
        self, send: Callable[[Message], None], receive: Callable[[], list[Any]], socket: Any = None
    ) -> None:
        self._send, self._receive, self.socket = send, receive, socket
        self._sent_s: dict[Message, deque[float]] = defaultdict(deque)
        self._trips_ms: dict[str, list[float]] = defaultdict(list)

    @classmethod
    def by_osc(cls, client: Client, before: Callable[[], object] = tuple) -> "RoundTrip":
        """Return a connection through an OSC client, which calls `before` ahead of each message."""
        packets: dict[bytes, Message] = {}

        def send(message: Message) -> None:
            packet = osc.encode(JUMP[0], 0) if message == JUMP else osc.encode(*message)
            packets[packet] = message
            before()
            client.send_packet(packet)

        return cls(
            send, lambda: [packets.get(p) for p, _ in osc.drain(client.socket)], client.socket
        )

    @classmethod
    def by_midi(cls, pairs: Sequence[tuple[Any, Any]]) -> "RoundTrip":
        """Return a connection that sends and receives through (output, input) MIDI port pairs."""

        def send(message: Message) -> None:
            if message == JUMP:
                pairs[0][0].send_message((POSITION, 0, 0))
                return
            _, pitch, velocity, channel = message
            port, low = port_and_nibble(channel)
            pairs[port][0].send_message((0x90 | low, pitch, velocity))

        def receive() -> list[Message]:
            return [
                ("/note", data[1], data[2], 16 * index + data[0] - 0x8F)
                for index, (_, midi_in) in enumerate(pairs)
                for data, _ in iter(midi_in.get_message, None)
                if data[0] & 0xF0 == 0x90
            ]

        return cls(send, receive)

    def send(self, message: Message) -> None:
        """Send a message and, unless it is a position jump, record when it left."""
        self._send(message)
        if message != JUMP:
            self._sent_s[message].append(time.perf_counter())

    def listen(self) -> None:
        """Read the messages that have come back, and record each one's round-trip time."""
        messages, now_s = self._receive(), time.perf_counter()
        for message in messages:
            if sent_s := self._sent_s.get(message):
                self._trips_ms[message[0]].append(trip_ms := 1000 * (now_s - sent_s.popleft()))
                self._trips_ms["downbeat"] += [trip_ms] * (message[::2] == ("/note", DOWNBEAT))

    @property
    def lost(self) -> int:
        """Return how many sent messages have not come back."""
        return sum(map(len, self._sent_s.values()))

    def percentiles_ms(self, *percents: float, kind: str = "/note") -> Floats:
        """Return percentiles of the round-trip times of one kind: /note, /cc or downbeat."""
        return np.percentile(self._trips_ms[kind], percents)


def play(script: Script, paths: Sequence[RoundTrip], tail_s: float = 0.5) -> None:
    """Send the script in real time on each connection, staggered, and time the replies."""
    sends = [(at_s + 0.0037 * index, index, x) for at_s, x in script for index in range(len(paths))]
    sends.sort(key=lambda send: send[0])
    began_s = time.perf_counter()
    for time_s, index, message in sends:
        _listen(paths, began_s + time_s)
        paths[index].send(message)
    _listen(paths, time.perf_counter() + tail_s)


def _listen(paths: Sequence[RoundTrip], until_s: float) -> None:
    """Collect replies on every connection until `time.perf_counter()` reaches `until_s`."""
    sockets = [path.socket for path in paths if path.socket]
    while (left_s := until_s - time.perf_counter()) > 0:
        select.select(sockets, [], [], left_s) if sockets else time.sleep(min(left_s, 0.0002))
        for path in paths:
            path.listen()
