"""Handles OSC packets in the note process."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple

from ...model.errors import UserError
from ...model.files import smf
from ...model.music.controllers import CONTROL
from ...model.music.instruments import AUTO
from ...model.music.settings import parse_number, parse_whole
from ..common import limits, messages
from ..common.clock.transport import parse_meter, parse_tempo
from ..common.midi.messages import Origin, on_channel
from ..common.osc import packets as osc
from ..common.osc.addresses import ADDRESSES, ANSWERS, QUESTIONS, read_message
from ..common.osc.answers import OscOutput, in_packets, level_packet
from ..common.osc.packets import Address, Value
from .live.core import Core
from .planner import Planner
from .service_link import ServiceLink

# A patch that opens a cue and then plays expects that order, so its notes wait for its commands:
# this long while nothing sounds, and this long while something does.
_COMMAND_WAIT_S, _COMMAND_WAIT_IN_MUSIC_S = 0.05, 0.005
# A longer bundle is read a slice at a time, between other senders' notes.
_SHORT_BYTES, _SLICE_S = 1000, 0.00005
_MAX_BACKLOG = 256  # packets
_STATUS = osc.encode("/status")
_read_message = lru_cache(8192)(read_message)  # the same notes come again and again


class Call(NamedTuple):
    """The arrival time and sender of an OSC message."""

    now_s: float
    sender: Address


class OscHandler:
    """Plays OSC notes and transport messages on the core, and passes commands to the service."""

    def __init__(
        self, core: Core, planner: Planner, service: ServiceLink, answers: OscOutput, own_port: int
    ) -> None:
        self.notices: deque[str] = deque(maxlen=3)  # for a panel that opens after they were given
        self.is_quitting = False
        self.turns_s: list[float] | None = None  # the longest loop turn's CPU time, and the count
        self._core, self._planner, self._service = core, planner, service
        self._answers, self._own_port, self._version = answers, own_port, version("hairpin")
        # (number of the command that it waits for, call, message)
        self._waiting: deque[tuple[int, Call, bytes]] = deque()
        self._backlog: deque[tuple[Address, Iterator[None]]] = deque()  # packets half handled
        self._last_command: dict[Address, int] = {}
        self._warned_s = -math.inf
        self._written_s: dict[int | None, float] = {}  # when each Level fader moved, under Write
        self._handlers: dict[str, Callable[..., None]] = {
            "/note": self._note,
            "/cc": self._control,
            "/level": self._level,
            "/tempo": lambda call, bpm: core.transport.set_tempo(call.now_s, parse_tempo(bpm)),
            "/meter": lambda call, a, b: core.transport.set_meter(
                call.now_s, parse_meter(f"{a}/{b}")
            ),
            "/position": self._position,
            # Buttons, and REAPER, also send 0 when they are let go.
            "/play": lambda call, pressed=1: core.start(call.now_s) if pressed else None,
            "/stop": lambda call, pressed=1: core.stop(call.now_s) if pressed else None,
            "/panic": lambda call: self.silence(call.now_s),
            "/subscribe": self._subscribe,
            "/timing": self._timing,
            "/quit": self.quit,
        }

    @property
    def is_busy(self) -> bool:
        """Whether a packet is still being read."""
        return bool(self._backlog)

    def handle(self, now_s: float, packet: bytes, sender: Address) -> None:
        """Play, queue or forward each message of a packet. A bad one gets an /error."""
        call = Call(now_s, sender)
        is_clear = not (self._backlog or self._waiting or self._last_command)
        if is_clear and osc.name_of(packet) in self._handlers:
            self._run_handler(call, packet)
            return
        steps = self._handling(call, packet)
        is_long = len(packet) > _SHORT_BYTES and packet.startswith(osc.BUNDLE)
        if is_long or any(sender == earlier for earlier, _ in self._backlog):
            self._backlog.append((sender, steps))
            if len(self._backlog) <= _MAX_BACKLOG:
                return
            steps = self._backlog.popleft()[1]
        for _ in steps:
            pass

    def _handling(self, call: Call, packet: bytes) -> Iterator[None]:
        """Handle a packet, with a pause after each message.

        Commands go to the service undecoded, since a long one takes milliseconds to decode.
        """
        sender, own, commands, is_change = call.sender, list[bytes](), list[bytes](), False
        try:
            for element in osc.elements(packet):
                if (name := osc.name_of(element)) in self._handlers:
                    own.append(element)
                elif name not in ANSWERS:
                    own += [b""] * (not commands)  # they all go where the first one stands
                    commands.append(element)
                    is_change |= name in ADDRESSES and name not in QUESTIONS
                yield
        except UserError as error:
            self._send_error(sender, error)
        if packet == _STATUS and sender in self._answers.subscribers:
            # A panel only checks that we are alive. A patch's /status waits for its commands.
            ready = self._planner.ready or ("", "loading")
            self._answers.send(sender, osc.encode("/status", self._version, *ready))
            return
        for element in own:
            after = self._last_command.get(sender, 0)
            if not element:
                self._send_to_service(call, commands)
                if is_change:
                    self._last_command[sender] = self._service.asked
            elif self._waiting or after > self._service.done:
                self._waiting.append((after, call, element))
            else:
                self._run_handler(call, element)
            yield

    def _send_to_service(self, call: Call, commands: list[bytes]) -> None:
        """Send commands to the service, or drop them with an error if too many are pending."""
        answers, sender = self._answers, call.sender
        if self._service.asked - self._service.done < limits.WAITING_COMMANDS:
            addresses = answers.address_for(sender), answers.address_for((sender[0], 0))
            self._service.ask(messages.Commands(commands, sender, *addresses))
        elif call.now_s - self._warned_s >= 1:
            self._warned_s = call.now_s
            self._send_error(sender, UserError("too many commands are waiting; send more slowly"))

    def advance(self, now_s: float) -> None:
        """Read on in the backlog, and play the messages whose commands are done or too slow."""
        until_s = time.perf_counter() + _SLICE_S
        while self._backlog and time.perf_counter() < until_s:
            if next(self._backlog[0][1], "done"):
                self._backlog.popleft()
        self._let_marks_take_over(now_s)
        timeout_s = _COMMAND_WAIT_IN_MUSIC_S if self._core.is_busy else _COMMAND_WAIT_S
        while self._waiting:
            after, call, element = self._waiting[0]
            if after > self._service.done and now_s - call.now_s < timeout_s:
                return
            if after > self._service.done:  # the rest need not wait for that command again
                self._last_command.pop(call.sender, None)
            self._waiting.popleft()
            self._run_handler(call._replace(now_s=now_s), element)
        if self._service.done == self._service.asked:
            self._last_command.clear()

    def _run_handler(self, call: Call, element: bytes) -> None:
        """Decode a message and run its handler, and reply with /error if it is refused."""
        try:
            if len(element) > _SHORT_BYTES:
                raise UserError(f"that {osc.name_of(element)} is far too long; see docs/osc.md")
            name, values = _read_message(element)
            self._handlers[name](Call(max(call.now_s, self._core.now_s), call.sender), *values)
        except UserError as error:
            self._send_error(call.sender, error)

    def _send_error(self, sender: Address, error: Exception) -> None:
        """Send /error to the sender and to the subscribers."""
        packet = osc.encode("/error", str(error)[:1000])
        self._answers.publish(packet, self._answers.address_for(sender))

    def _parse_channel(self, value: Value) -> int:
        """Return a channel number, or raise UserError if the chosen ports have no such channel."""
        assert self._service.setup
        return parse_whole("the channel", value, 1, 16 * self._service.setup.ports.width)

    def _play(self, call: Call, channel: Value, kind: int, first: int, second: int) -> None:
        """Give the core a channel message, and make its sender the patch that gets the output."""
        event = on_channel(Origin.OSC, self._parse_channel(channel), kind, first, second)
        self._answers.set_player(call.sender)
        self._core.receive(call.now_s, event)

    def _note(self, call: Call, pitch: Value, velocity: Value, channel: Value = 1) -> None:
        """Handle /note: play a note-on, or a note-off if the velocity is 0."""
        parsed_velocity = parse_whole("a velocity", velocity, 0, 127)
        kind = smf.NOTE_ON if parsed_velocity else smf.NOTE_OFF
        self._play(call, channel, kind, parse_whole("a pitch", pitch, 0, 127), parsed_velocity)

    def _control(self, call: Call, value: Value, controller: Value, channel: Value = 1) -> None:
        """Handle /cc: pass a controller message to the core."""
        number = parse_whole("a controller", controller, 0, 127)
        self._play(call, channel, CONTROL, number, parse_whole("a value", value, 0, 127))

    def _level(self, call: Call, value: Value, channel: Value | None = None) -> None:
        """Handle /level: set the level (0 to 1, or auto) of one channel or all, and announce it."""
        number = None if channel is None else self._parse_channel(channel)
        is_auto = str(value).strip().lower() == AUTO
        level = None if is_auto else 1 + 7 * parse_number("the level, unless auto,", value, 0, 1)
        self._core.conduct(level, number)
        self._answers.announce(level_packet(self._core.controls.levels, number), call.sender)
        self._written_s.pop(number, None)
        if self._service.write_level(messages.Conducted(level, number)):
            self._written_s[number] = call.now_s

    def _let_marks_take_over(self, now_s: float) -> None:
        """Release each level that was written as marks, once its fader is still."""
        for number, moved_s in list(self._written_s.items()):
            if now_s - moved_s > limits.SWEEP_ENDS_S:
                del self._written_s[number]
                self._core.conduct(None, number)
                self._answers.announce(level_packet(self._core.controls.levels, number))

    def _position(self, call: Call, beats: Value) -> None:
        """Handle /position: move the song position."""
        self._core.locate(call.now_s, parse_number("the position", beats, -1000, 10**6))

    def silence(self, now_s: float) -> None:
        """Stop any audition, and release every note and pedal."""
        self._service.audition.stop()
        self._core.panic(now_s)

    def _subscribe(self, call: Call, port: Value) -> None:
        """Handle /subscribe: add or renew a subscriber, and have the service send it the state."""
        address = call.sender[0], parse_whole("the port", port, 1, 65535)
        if address[1] == self._own_port:
            raise UserError("that is the bridge's own port; subscribe with the one you listen on")
        if self._answers.subscribe(call.now_s, address):
            self._answers.send_series([osc.encode("/error", x) for x in self.notices], (address,))
        self._send_to_service(call, [osc.encode("/subscribe", address[1])])

    def _timing(self, call: Call) -> None:
        """Handle /timing: reply with the plan latencies and longest loop turn, and reset them."""
        waits_s, (longest_s, count) = self._planner.waits_s, self.turns_s or (0.0, 0)
        packets = [
            *in_packets("/waits", "ms", (1000 * wait_s for wait_s in waits_s)),
            osc.encode("/turns", "ms", 1000 * longest_s, int(count) % 2**31),
            osc.encode("/done", "timing"),
        ]
        waits_s.clear()
        self.turns_s = [0.0, 0]
        self._answers.send_series(packets, (self._answers.address_for(call.sender),))

    def quit(self, *_: object) -> None:
        """Ask the server's loop to end. It also serves as a signal handler."""
        self.is_quitting = True
