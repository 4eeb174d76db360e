"""The note process's end of the service: it sends what is played, and applies what comes back."""

import math
import pickle
from collections import deque
from collections.abc import Callable

from ...model.errors import UserError
from ...model.runtime.child import Child, Died
from ..common import messages
from ..common.clock.log import Begin
from ..common.memory.remembered import Reference
from ..common.midi.audition import Audition
from ..common.midi.ports import Ports
from ..common.osc.answers import OscOutput
from .live.core import Core
from .planner import Planner

_SEND_EVERY_S = 0.05
_HELD_EVERY_S = 0.5
_RESTART_AFTER_S = 0.5
_PRE_ROLL_S = 1.0  # of log is kept before a pass, for what the host sent just ahead of it


class ServiceLink:
    """Starts the service, restarts it if it dies, and exchanges messages with it."""

    def __init__(
        self,
        start: messages.ServiceStart,
        parts: tuple[Core, Planner, Ports, OscOutput],
        status: Callable[[], messages.Status],
        warn: Callable[[str], None],
        restart: Callable[[], Child],
    ) -> None:
        self._core, self._planner, self._ports, self._answers = parts
        self.process, self.audition = restart(), Audition(self._core.audition)
        self.setup: messages.Setup | None = None
        self.asked = self.done = 0  # how many `Commands` were sent, and how many are finished
        self._start, self._status, self._warn, self._restart = start, status, warn, restart
        # (time, pickled batch of the log): sent again to the next service, if this one dies
        self._unsaved: deque[tuple[float, bytes]] = deque()
        self._last_sent: dict[type, object] = {messages.Position: messages.Position()}
        self._send_at_s, self._restart_at_s = -math.inf, math.inf
        self._begun: Begin | None = None
        self.process.send(start)

    @property
    def is_busy(self) -> bool:
        """Return whether commands are pending, an audition plays, or some of the log is unsent."""
        return self.asked > self.done or self.audition.is_busy or bool(self._core.recorder.entries)

    def ask(self, commands: messages.Commands) -> None:
        """Send commands to the service, after the log and status that they may depend on."""
        self.send_log()
        self.tell(self._status())
        self._tell_position(self._core.now_s)
        self.process.send(commands)
        self.asked += 1

    def write_level(self, conducted: messages.Conducted) -> bool:
        """Have a move of the Level fader stored as marks, and return True, if Write applies."""
        core = self._core
        if not (self.setup and self.setup.writes) or core.transport.position(core.now_s) is None:
            return False
        self.send_log()
        self._tell_position(core.now_s)
        self.process.send(conducted)
        return True

    def _tell_position(self, now_s: float) -> None:
        """Send the place that is heard, and how far an audition has played."""
        position = messages.Position(played_s=self.audition.played_s(now_s))
        if place := self._core.place():
            position = messages.Position(
                place[0].key, place[1], self._core.transport.bpm, position.played_s
            )
        self.tell(position)

    def tell(self, message: messages.Status | messages.Position) -> None:
        """Send a status or position, unless it equals the last one of its type."""
        if self._last_sent.get(type(message)) != message:
            self._last_sent[type(message)] = message
            self.process.send(message)

    def send_log(self, with_position: bool = True) -> None:
        """Send the new log entries, and keep a copy until they are saved.

        With `with_position`, the transport's current position is logged first.
        """
        core = self._core
        if with_position:
            core.recorder.log_position(core.now_s)
        self._unsaved.append((core.now_s, pickle.dumps(core.recorder.take(core.now_s))))
        self.process.send(self._unsaved[-1][1])

    def poll(self, now_s: float) -> None:
        """Advance any audition, then handle one message, restart the service, or send the log."""
        core = self._core
        self.audition.advance(now_s)
        if core.recorder.begun is not self._begun:  # keep the service idle as a pass begins
            self._begun, self._send_at_s = core.recorder.begun, now_s + _SEND_EVERY_S
        if self.process.received:
            self._handle(now_s, self.process.received.popleft())
        elif now_s >= self._restart_at_s:
            self._start_again()
        elif now_s >= self._send_at_s:
            self._send_at_s = now_s + _SEND_EVERY_S
            # A note that is held gives no entries, and yet grows.
            is_held = (
                core.is_busy and self._unsaved and now_s - self._unsaved[-1][0] > _HELD_EVERY_S
            )
            if core.recorder.entries or is_held:
                self.send_log(with_position=False)
            self._tell_position(now_s)

    def _start_again(self) -> None:
        """Start a new service, and give it the part of the log that was not saved."""
        self.process, self._restart_at_s = self._restart(), math.inf
        self.done, self._last_sent = self.asked, {}
        for message in (self._start, *(batch for _, batch in self._unsaved)):
            self.process.send(message)

    def close(self, timeout_s: float) -> None:
        """Send the rest of the log, and let the service save. If it has died, a new one does."""
        self.send_log()
        if not self._let_save(timeout_s) and self.setup:
            self._start_again()
            self._let_save(timeout_s)

    def _let_save(self, timeout_s: float) -> bool:
        """End the service, and show its warnings. Return whether it got as far as saving."""
        self.process.stop(timeout_s)
        last = self.process.last_messages()
        for message in last:
            if isinstance(message, messages.WarnUser):
                self._warn(message.text)
            elif isinstance(message, messages.ServiceStart):
                self._start = message
        return any(isinstance(message, messages.Closed) for message in last)

    def _handle(self, now_s: float, message: object) -> None:
        """Apply one message from the service, or schedule a restart if it has died."""
        core, following = self._core, self._core.following
        match message:
            case messages.Setup(settings, lookahead, model, ports, is_sent_early):
                core.direct(settings)
                core.delay.is_sent_early = is_sent_early
                self._planner.use(now_s, model)
                if not self.setup or lookahead != self.setup.lookahead:
                    core.delay.change(lookahead)
                if ports != self._ports.choice:
                    core.panic(core.now_s)
                    self._ports.choose(ports)
                self.setup = message
            case Reference():
                core.steer(message)
            case messages.Remember(key, channel, known):
                following.remember(key, channel, known)
            case messages.Looping(key, began_s):
                following.expect_loop(key, began_s)
            case messages.Forget(key):
                following.references.pop(key, None)
            case messages.Answer():
                self._answers.send_series(*message)
            case messages.Done():
                self.done += 1
            case messages.Flush():
                self.send_log()
                self.process.send(messages.Flushed())
            case messages.Play(rows):
                self.audition.stop() if rows is None else self.audition.start(now_s, rows)
            case messages.ServiceStart():
                self._start = message
                while self._unsaved and self._unsaved[0][0] < message.unsaved_s[0] - _PRE_ROLL_S:
                    self._unsaved.popleft()
            case messages.WarnUser(text, is_fatal):
                if is_fatal and not self.setup:
                    raise UserError(text)
                self._warn(text)
            case Died():
                if not self.setup:
                    raise UserError("the service cannot start; run 'hairpin doctor'")
                self.audition.stop()
                self.done, self._restart_at_s = self.asked, now_s + _RESTART_AFTER_S
                self._warn("the service died and is being restarted; check your last edit")
