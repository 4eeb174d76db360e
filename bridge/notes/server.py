"""The note process: one loop that polls MIDI and OSC and sends what is due."""

import contextlib
import errno
import gc
import math
import select
import shutil
import signal
import socket
import sys
import time
import traceback
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...model.errors import UserError
from ...model.runtime.child import Child
from ...model.runtime.messages import ModelStart
from ...model.runtime.sockets import private_folder
from ...model.runtime.wakefulness import enable_precise_timing
from ..common import limits, messages
from ..common.clock.transport import Transport
from ..common.midi.messages import CLOCK, Event, Origin
from ..common.midi.ports import Ports, stable_name
from ..common.osc import packets as osc
from ..common.osc.answers import OscOutput
from .live.core import Core
from .osc_handler import OscHandler
from .planner import Planner
from .service_link import ServiceLink

POLL_S = 0.0005
_IDLE_POLL_S = 0.009
_IDLE_AFTER_S = 45.0
_SKIP_WORK_S = 0.04
_STALL_S = 1.0
_MIN_STEP_S = 1e-6
_PREVIEW_EVERY_S = 0.1
_HOUSEKEEPING_EVERY_S = 0.25
_READ_S = 0.0004  # a turn's budget for input. The rest of a chord is read in the next, at once.
_MAX_DEFER_S = 0.005  # while input waits, everything else is put off for this long
_PACKETS_PER_TURN = 128  # taken from the socket. That is quick, so a burst cannot overflow it.
_MAX_WAITING_BYTES = 16 * 2**20
_SWITCH_S = 0.0002  # how soon another thread must let the note thread run
_LAST_COMMANDS_S = 5.0
_SAVING_S = 120.0


@dataclass(frozen=True)
class Options:
    """The command-line options of `hairpin serve`."""

    flags: dict[str, Any] = field(default_factory=dict)  # the fields of `Flags`
    cue: str | None = None
    opened: Path | None = None
    keeps_unsaved: bool = True
    device: str = "auto"
    tempo: float = 120.0
    meter: tuple[int, int] = (4, 4)
    curve_only: bool = False
    midi: bool = True
    osc_host: str = osc.HOST
    osc_port: int = osc.PORT
    reply_port: int = osc.REPLY_PORT


class Server:
    """Runs the loop over the ports, core, model process and service. A turn is one iteration."""

    def __init__(
        self,
        options: Options,
        start_model: Callable[[], Child],
        start_service: Callable[[], Child],
        say: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self._options, self._say, self._log = options, _ignoring_errors(say), _ignoring_errors(warn)
        self._udp = _bind_osc_port(options)
        self._remove_folder = partial(shutil.rmtree, private_folder(options.osc_port), True)
        self._remove_folder()  # a bridge that was killed has left its own
        self._answers = OscOutput(self._udp, options.reply_port)
        transport = Transport(options.tempo, options.meter)
        self._core = core = Core(
            16 * limits.PORT_PAIRS, transport, self._send, self._warn, options.curve_only
        )
        self._ports = Ports(self._warn, options.midi)

        def started_model() -> Child:
            """Start a model process, and send it the device and the OSC port."""
            (process := start_model()).send(ModelStart(options.device, options.osc_port))
            return process

        self._planner = Planner(core, started_model, self._warn)
        start = messages.ServiceStart(
            uuid.uuid4().hex[:8],
            options.osc_port,
            options.cue,
            options.flags,
            options.opened,
            options.keeps_unsaved,
        )
        parts = core, self._planner, self._ports, self._answers
        self._service = ServiceLink(start, parts, self._status, self._warn, start_service)
        self._handler = OscHandler(
            core, self._planner, self._service, self._answers, options.osc_port
        )
        self._packets: deque[tuple[bytes, osc.Address]] = deque()
        self._has_unread_midi = False
        self._is_work_overdue = False  # input has deferred it, so the next turn reads none
        self._previews, self._buffering = deque[int](), deque[int]()  # channels to report on
        self._waiting_bytes = self._input_count = 0
        self._input_s = self._turn_s = time.perf_counter()
        self._preview_s = self._housekept_s = self._advanced_s = self._served_s = -math.inf
        self._idle_until_s = -math.inf  # with nothing to do, a turn only looks for input
        self._core_s, self._collect_at_s = -math.inf, math.inf
        self._is_announced = self._has_stalled = False

    def _send(self, event: Event) -> None:
        """Send an output event to its MIDI port, if it came by MIDI, and to the OSC listeners."""
        if event.origin is Origin.MIDI:
            self._ports.send(event)
        self._answers.event(event)

    def _warn(self, text: str) -> None:
        """Log a warning, announce it as /error, and keep it for later subscribers."""
        self._log(text)
        self._handler.notices.append(text)
        self._answers.announce(osc.encode("/error", text))

    def _status(self) -> messages.Status:
        """Return the device, tempo, metre, ports and levels, to be sent to the service."""
        ports, transport, ready = self._ports, self._core.transport, self._planner.ready
        sources, destinations = (
            tuple(stable_name(name) for name in listed if not ports.is_ours(name))
            for listed in ports.listed
        )
        return messages.Status(
            ready.device if ready else "loading",
            round(transport.bpm),
            transport.meter,
            transport.ticks.is_running(self._core.now_s),
            ports.is_open,
            sources,
            destinations,
            ports.problem,
            dict(self._core.controls.levels),
            self._core.lone_values(),
            self._answers.player,
        )

    def run(self) -> None:
        """Open the ports and loop until /quit or a signal. Then release all notes and save."""
        handler, service = self._handler, self._service
        if sys.platform == "win32":
            closed = signal.SIGBREAK
        else:
            closed = signal.SIGHUP
        for number in (signal.SIGINT, signal.SIGTERM, closed):
            signal.signal(number, handler.quit)
        enable_precise_timing()
        with contextlib.ExitStack() as cleanup:  # last in, first out, and whatever fails
            for close in (self._udp.close, self._remove_folder, self._ports.close):
                cleanup.callback(close)
            cleanup.callback(service.close, _SAVING_S)
            cleanup.callback(self._planner.close)
            cleanup.callback(lambda: handler.silence(time.perf_counter()))
            while not service.setup:  # the cue says which ports to open
                time.sleep(0.002)
                service.poll(self._core_time_s())
            self._ports.start()
            sys.setswitchinterval(_SWITCH_S)
            gc.freeze()
            gc.disable()  # a collection takes several milliseconds, so it waits for a long silence
            while not handler.is_quitting:
                self._guarded_turn()
            until_s = time.perf_counter() + _LAST_COMMANDS_S
            self._is_work_overdue, is_left = False, True  # what came before the signal is read
            while is_left and time.perf_counter() < until_s:
                self._guarded_turn()
                is_left = service.asked > service.done or handler.is_busy
                is_left |= bool(self._packets) or self._has_unread_midi

    def _guarded_turn(self) -> None:
        """Wait for input and run one turn. After an internal error, release all notes and go on."""
        try:
            readable = select.select([self._udp], [], [], self._wait_s())[0]
            began_s = time.thread_time() if (turns := self._handler.turns_s) else 0.0
            self._turn(bool(readable))
            if turns:
                turns[:] = max(turns[0], time.thread_time() - began_s), turns[1] + 1
        except UserError:
            raise
        except Exception:  # a bug must not leave notes hanging or stop the bridge
            with contextlib.suppress(OSError):
                traceback.print_exc()
            self._handler.silence(self._core.now_s)
            self._warn("an internal error released every note; please report it")

    def _wait_s(self) -> float:
        """Return how long to sleep before the next turn. If nothing is due, mark the loop idle."""
        service = self._service
        if service.process.received:
            self._idle_until_s = -math.inf
        if (
            self._packets
            or self._has_unread_midi
            or self._planner.is_busy
            or self._handler.is_busy
            or service.process.received
        ):
            return 0
        expects_midi = self._ports.is_open and self._turn_s - self._input_s < _IDLE_AFTER_S
        if self._turn_s < self._idle_until_s:
            return POLL_S if expects_midi else _IDLE_POLL_S
        is_busy = self._core.is_busy or self._answers.is_busy or service.is_busy
        due_in_s = max(self._core.due_in_s(time.perf_counter()), 0)
        if not is_busy:
            self._idle_until_s = self._turn_s + min(_SKIP_WORK_S, due_in_s - _IDLE_POLL_S)
        return min(POLL_S if is_busy or expects_midi else _IDLE_POLL_S, due_in_s)

    def _turn(self, is_readable: bool) -> None:
        """Read input and then, if time allows, send what is due and poll the other processes."""
        now_s = time.perf_counter()
        if now_s - self._turn_s > _STALL_S:
            self._planner.extend_deadlines(now_s - self._turn_s)
            self._has_stalled = True
        self._turn_s = now_s
        if not self._is_work_overdue:
            self._read_midi(now_s + _READ_S)
            if is_readable or self._packets or self._has_stalled:
                self._read_osc(now_s + _READ_S)
            if now_s < self._idle_until_s:
                return
            now_s = time.perf_counter()
            if self._packets or self._has_unread_midi or now_s - self._turn_s > _READ_S:
                self._is_work_overdue = now_s - self._advanced_s >= _MAX_DEFER_S
                return
        self._advanced_s, self._is_work_overdue = now_s, False
        self._core.advance(core_s := self._core_time_s())
        self._planner.poll(now_s)
        if self._ports.poll_for_loss(now_s, self._core.is_busy):
            self._handler.silence(core_s)
        if time.perf_counter() - self._turn_s < _READ_S or now_s - self._served_s > _MAX_DEFER_S:
            self._served_s = now_s
            self._do_background_work(core_s)

    def _core_time_s(self, arrived_s: float | None = None) -> float:
        """Advance and return the core's clock: to `arrived_s`, or as far as MIDI has been read.

        It never runs ahead of unread MIDI, so that each message is handled at its own time.
        """
        time_s = self._ports.inlets.read_until_s if arrived_s is None else arrived_s
        self._core_s = max(time_s, self._core_s + _MIN_STEP_S)
        return self._core_s

    def _read_midi(self, until_s: float) -> None:
        """Give waiting MIDI to the core, until there is no more or `until_s` has passed."""
        self._has_unread_midi = False
        for arrived_s, event in self._ports.inlets.read():
            self._core.receive(self._core_time_s(arrived_s), event)
            self._input_s, self._idle_until_s = self._turn_s, -math.inf
            self._input_count += event.data[:1] != bytes((CLOCK,))
            if time.perf_counter() > until_s:
                self._has_unread_midi = True
                return

    def _read_osc(self, until_s: float) -> None:
        """Handle waiting OSC packets until `until_s`. Notes delayed by a stall are not recorded."""
        if self._waiting_bytes < _MAX_WAITING_BYTES:
            for packet, sender in osc.drain(self._udp, _PACKETS_PER_TURN):
                self._packets.append((packet, sender))
                self._waiting_bytes += len(packet) + 200
        while self._packets:
            packet, sender = self._packets.popleft()
            self._waiting_bytes -= len(packet) + 200
            self._idle_until_s = -math.inf
            notes = packet.count(b"/hairpin/note")
            if notes and self._has_stalled:
                self._core.recorder.skip_notes(self._core.now_s, True)
            self._handler.handle(self._core_time_s(), packet, sender)
            self._input_count += notes
            if time.perf_counter() > until_s:
                return
        if self._has_stalled and not (
            self._handler.is_busy or select.select([self._udp], [], [], 0)[0]
        ):
            self._has_stalled = False
            self._core.recorder.skip_notes(self._core.now_s, False)

    def _collect_garbage(self, now_s: float) -> None:
        """Free reference cycles once in each long silence. Playing makes next to none."""
        if self._core.is_busy:
            self._collect_at_s = now_s + _IDLE_AFTER_S
        elif now_s > self._collect_at_s:
            self._collect_at_s = math.inf
            gc.collect()

    def _do_background_work(self, now_s: float) -> None:
        """Do a little non-musical work: poll the service, send replies and previews, and tidy up.

        Each job is small, so that together they never delay a note.
        """
        self._service.poll(now_s)
        self._handler.advance(now_s)
        self._answers.send_next()
        if now_s - self._housekept_s >= _HOUSEKEEPING_EVERY_S:
            self._housekept_s = now_s
            self._answers.expire(now_s)
            self._service.tell(self._status())
            self._collect_garbage(now_s)
        elif self._previews:
            source, points = self._core.preview(channel := self._previews.popleft())
            self._answers.publish(osc.encode("/plan", channel, source, *points))
        elif self._buffering:
            if notes := self._core.buffered(channel := self._buffering.popleft()):
                self._answers.publish(osc.encode("/buffered", channel, *notes))
        elif now_s - self._preview_s >= _PREVIEW_EVERY_S:
            self._preview_s = now_s
            if self._answers.subscribers:
                self._previews += self._core.playing()
                self._buffering += self._core.buffering()
                if self._input_count:
                    self._answers.publish(osc.encode("/input", self._input_count))
            self._input_count = 0
        if (ready := self._planner.ready) and not self._is_announced:
            self._is_announced, options = True, self._options
            inputs, outputs = (", ".join(names) for names in self._ports.names)
            midi = f"MIDI {inputs} -> {outputs}" if self._ports.is_open else "no MIDI"
            self._say(
                f"ready: {midi}; OSC {options.osc_host}:{options.osc_port}, replies to"
                f" {options.reply_port}; model {ready.model} on {ready.device}"
            )


def _ignoring_errors(write: Callable[[str], None]) -> Callable[[str], None]:
    """Wrap `write` to ignore its errors, so that a full disk or closed terminal stops no music."""

    def try_write(text: str) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            write(text)

    return try_write


def _bind_osc_port(options: Options) -> socket.socket:
    """Return a socket bound to the OSC port, or raise a UserError that says what to change."""
    if options.osc_port == options.reply_port:
        raise UserError("--osc-port and --reply-port are the same; give them different numbers")
    try:
        return osc.listen(options.osc_host, options.osc_port)
    except (OSError, TypeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise UserError(
                f"OSC port {options.osc_port} is in use, probably by another Hairpin;"
                " use that one, quit it, or choose another --osc-port"
            ) from None
        raise UserError(
            f"cannot listen on {options.osc_host}:{options.osc_port} ({error});"
            " check --osc-host and --osc-port"
        ) from None
