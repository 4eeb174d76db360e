"""The resident bridge: one loop that polls MIDI and OSC and sends what is due."""

import contextlib
import errno
import gc
import math
import select
import signal
import socket
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..model.errors import UserError
from ..model.runtime.catalog import ModelFile, find_model
from ..model.runtime.process import ModelProcess
from ..model.runtime.wakefulness import stay_awake
from . import limits
from .hosts.watcher import Watcher
from .live.core import Core
from .live.lookahead import Lookahead
from .live.transport import Transport
from .midi.messages import CLOCK, Event, Origin
from .midi.ports import Ports
from .osc import packets as osc
from .osc.answers import Answers
from .osc.protocol import Protocol
from .planner import Planner
from .routed import Flags
from .session import Session

POLL_S = 0.0005
_IDLE_POLL_S = 0.009
_IDLE_AFTER_S = 45.0
_REST_S = 0.04
_NAP_S = 1.0
_LEAST_STEP_S = 1e-6
_PREVIEW_EVERY_S = 0.1
_CHORES_EVERY_S = 0.25
_READ_S = 0.0006  # of a turn may go on its input. The rest of a chord comes in the next, at once.
_BEHIND_S = 0.005  # while input waits, everything else is put off for this long
_PACKETS_A_TURN = 128  # taken from the socket. That is quick, so a burst cannot overflow it.
_MOST_WAITING_BYTES = 16 * 2**20
_SWITCH_S = 0.0002  # how soon another thread must let the note thread run
_LAST_COMMANDS_S = 5.0
_QUIET_S = 60.0  # with no music and no command, before garbage is collected in full


@dataclass(frozen=True)
class Options:
    """None, and an empty tuple, leave the choice to the cue."""

    values: Mapping[str, object] = field(default_factory=dict)  # for every channel
    cue: str | None = None
    model: str | None = None
    lookahead: Lookahead | None = None
    tempo: float = 120.0
    meter: tuple[int, int] = (4, 4)
    curve_only: bool = False
    midi: bool = True
    pairs: int | None = None
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    osc_host: str = osc.HOST
    osc_port: int = osc.PORT
    reply_port: int = osc.REPLY_PORT

    def flags(self) -> Flags:
        ports = {"pairs": self.pairs, "inputs": self.inputs, "outputs": self.outputs}
        model = find_model(self.model) if self.model else None
        return Flags(self.values, model, self.lookahead, {k: x for k, x in ports.items() if x})


class Server:
    def __init__(
        self,
        options: Options,
        start_model: Callable[[ModelFile], ModelProcess],
        say: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self._options, self._say, self._log = options, _unfailing(say), _unfailing(warn)
        flags = options.flags()
        self._udp = _claim(options)
        self._answers = Answers(self._udp, options.reply_port)
        transport = Transport(options.tempo, options.meter)
        self._core = Core(
            16 * limits.PORT_PAIRS, transport, self._send, self._warn, options.curve_only
        )
        self._ports = Ports(self._warn, options.midi)
        self._planner = Planner(self._core, start_model, self._warn)
        self._session = session = Session(self._core, self._planner, self._ports, self._warn, flags)
        self._protocol = Protocol(session, self._answers, options.osc_port)
        self._handlers = self._protocol.handlers
        self._packets: deque[tuple[bytes, osc.Address]] = deque()
        self._has_unread_midi = False
        self._is_owed_a_turn = False  # all that input has put off gets one of its own
        self._previews: deque[int] = deque()
        self._waiting_bytes = self._arrivals = 0
        self._input_s = self._turn_s = self._busy_s = time.perf_counter()
        self._preview_s = self._chores_s = self._advanced_s = self._served_s = -math.inf
        self._rests_until_s = -math.inf  # with nothing to do, a turn only looks for input
        self._core_s = -math.inf
        self._is_announced = self._has_napped = False

    def _send(self, event: Event) -> None:
        if event.origin is Origin.MIDI:
            self._ports.send(event)
        self._answers.event(event)

    def _warn(self, text: str) -> None:
        self._log(text)
        self._handlers.notices.append(text)
        self._answers.announce(osc.encode("/error", text))

    def run(self) -> None:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda *_: self._handlers.quit())
        stay_awake()
        with contextlib.ExitStack() as ending:  # last in, first out, and whatever fails
            for close in (self._udp.close, self._ports.close, self._session.close):
                ending.callback(close)
            ending.callback(self._planner.close, wait=True)
            ending.callback(lambda: self._handlers.silence(time.perf_counter()))
            self._set_up()
            watcher = Watcher(self._session, self._session.tell, self._options.osc_port)
            ending.callback(watcher.close)
            self._handlers.scores.hosted_position = watcher.position
            watcher.start()
            while not self._handlers.is_quitting:
                self._guarded_turn()
            until_s = time.perf_counter() + _LAST_COMMANDS_S
            while (self._session.tasks or self._packets) and time.perf_counter() < until_s:
                self._guarded_turn()

    def _set_up(self) -> None:
        def open_ports() -> None:
            self._planner.poll(time.perf_counter())  # the model loads meanwhile
            self._ports.start()

        self._session.routed.begin(self._options.cue, open_ports)
        self._handlers.state.begin()
        self._session.poll()
        sys.setswitchinterval(_SWITCH_S)
        gc.freeze()
        gc.set_threshold(400, 4, 2**30)  # a full collection would make a note late: see _chores

    def _guarded_turn(self) -> None:
        try:
            readable = select.select([self._udp], [], [], self._wait_s())[0]
            turns = self._handlers.turns
            began_s = time.thread_time() if turns.is_on else None
            self._turn(bool(readable))
            if began_s is not None:
                turns.longest_s = max(turns.longest_s, time.thread_time() - began_s)
                turns.count += 1
        except UserError:
            raise
        except Exception:  # a fault of ours must not leave notes hanging or end the day
            with contextlib.suppress(OSError):
                traceback.print_exc()
            self._handlers.scores.audition.stop()
            self._core.start_afresh()
            self._warn("an internal error released every note; please report it")

    def _wait_s(self) -> float:
        if self._packets or self._has_unread_midi or self._planner.is_busy:
            return 0
        expects_midi = self._ports.is_open and self._turn_s - self._input_s < _IDLE_AFTER_S
        if self._turn_s < self._rests_until_s:
            return POLL_S if expects_midi else _IDLE_POLL_S
        core, session, scores = self._core, self._session, self._handlers.scores
        is_busy = core.is_busy or self._answers.is_busy or session.tasks or scores.is_busy
        due_in_s = max(core.due_in_s(time.perf_counter()), 0)
        if not (is_busy or session.has_work or scores.is_used or self._planner.is_working):
            self._rests_until_s = self._turn_s + min(_REST_S, due_in_s - _IDLE_POLL_S)
        return min(POLL_S if is_busy or expects_midi else _IDLE_POLL_S, due_in_s)

    def _turn(self, is_readable: bool) -> None:
        now_s = time.perf_counter()
        if now_s - self._turn_s > _NAP_S:
            self._planner.extend_deadlines(now_s - self._turn_s)
            self._has_napped = True
        self._turn_s = now_s
        if not self._is_owed_a_turn:
            self._read_midi(now_s + _READ_S)
            if is_readable or self._packets or self._has_napped:
                self._read_osc(now_s + _READ_S)
            if now_s < self._rests_until_s:
                return
            now_s = time.perf_counter()
            if self._packets or self._has_unread_midi or now_s - self._turn_s > _READ_S:
                self._is_owed_a_turn = now_s - self._advanced_s >= _BEHIND_S
                return
        self._advanced_s, self._is_owed_a_turn = now_s, False
        self._core.advance(core_s := self._core_time_s())
        self._planner.poll(now_s)
        if self._ports.were_lost(now_s, self._core.is_busy):
            self._handlers.silence(core_s)
        if time.perf_counter() - self._turn_s < _READ_S or now_s - self._served_s > _BEHIND_S:
            self._served_s = now_s
            self._serve(core_s)

    def _core_time_s(self, arrived_s: float | None = None) -> float:
        """The core's clock waits for unread MIDI, so it meets each message at its own time."""
        time_s = self._ports.inlets.read_until_s if arrived_s is None else arrived_s
        self._core_s = max(time_s, self._core_s + _LEAST_STEP_S)
        return self._core_s

    def _read_midi(self, until_s: float) -> None:
        self._has_unread_midi = False
        for arrived_s, event in self._ports.inlets.read():
            self._core.receive(self._core_time_s(arrived_s), event)
            self._input_s, self._rests_until_s = self._turn_s, -math.inf
            self._arrivals += event.data[:1] != bytes((CLOCK,))
            if time.perf_counter() > until_s:
                self._has_unread_midi = True
                return

    def _read_osc(self, until_s: float) -> None:
        if self._waiting_bytes < _MOST_WAITING_BYTES:
            for packet, sender in osc.drain(self._udp, _PACKETS_A_TURN):
                self._packets.append((packet, sender))
                self._waiting_bytes += len(packet) + 200
        while self._packets:
            packet, sender = self._packets.popleft()
            self._waiting_bytes -= len(packet) + 200
            self._rests_until_s = -math.inf
            notes = packet.count(b"/hairpin/note")
            if notes and self._has_napped:
                self._core.memory.lose_track(self._core.now_s)
            self._protocol.handle(self._core_time_s(), packet, sender)
            self._arrivals += notes
            if time.perf_counter() > until_s:
                return
        if self._has_napped and not select.select([self._udp], [], [], 0)[0]:
            self._has_napped = False
            self._core.memory.regain_track(self._core.now_s)

    def _serve(self, now_s: float) -> None:
        """All that is not music. Each job is small, so that together they never hold up a note."""
        self._protocol.advance(now_s)
        self._session.poll()
        self._handlers.scores.advance(now_s)
        self._answers.send_next()
        if now_s - self._chores_s >= _CHORES_EVERY_S:
            self._chores_s = now_s
            self._chores(now_s)
        elif self._previews:
            source, points = self._core.preview(channel := self._previews.popleft())
            self._answers.publish(osc.encode("/plan", channel, source, *points))
        elif now_s - self._preview_s >= _PREVIEW_EVERY_S:
            self._preview_s = now_s
            if self._answers.subscribers:
                self._previews += self._core.playing()
                if self._arrivals:
                    self._answers.publish(osc.encode("/input", self._arrivals))
            self._arrivals = 0
        if self._planner.device and not self._is_announced:
            self._is_announced = True
            self._say(self._ready_line())
            self._handlers.state.tell_bridge()

    def _chores(self, now_s: float) -> None:
        self._answers.expire(now_s)
        self._session.keep()
        if self._answers.subscribers:
            self._handlers.state.tell_bridge()
        if self._core.is_busy or self._core.transport.playing or self._session.tasks:
            self._busy_s = now_s
        if gc.get_count()[2] > (50 if now_s - self._busy_s > _QUIET_S else 5000):
            gc.collect()

    def _ready_line(self) -> str:
        options, state = self._options, self._handlers.state.of_bridge()
        inputs, outputs = (", ".join(names) for names in self._ports.names)
        midi = f"MIDI {inputs} -> {outputs}" if self._ports.is_open else "no MIDI"
        return (
            f"ready: {midi}; OSC {options.osc_host}:{options.osc_port}, replies to"
            f" {options.reply_port}; model {state['model']} on {state['device']}"
        )


def _unfailing(write: Callable[[str], None]) -> Callable[[str], None]:
    """A full disk or a closed terminal must not stop the music."""

    def written(text: str) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            write(text)

    return written


def _claim(options: Options) -> socket.socket:
    if options.osc_port == options.reply_port:
        raise UserError("--osc-port and --reply-port are the same; give them different numbers")
    try:
        return osc.listen(options.osc_host, options.osc_port)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(
                f"OSC port {options.osc_port} is in use, probably by another Hairpin;"
                " use that one, quit it, or choose another --osc-port"
            ) from None
        raise UserError(
            f"cannot listen on {options.osc_host}:{options.osc_port} ({error});"
            " check --osc-host and --osc-port"
        ) from None
