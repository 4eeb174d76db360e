"""Connects a window to the service. It needs no Qt, and no request waits for the service."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar, TypeVarTuple

from ...model.errors import UserError
from ...model.music.direction import Direction
from ...model.music.steering import Steering
from ...model.runtime import sockets
from ...model.runtime.curve_messages import CurveConnection
from ..common.messages import Position
from ..common.midi.audition import TimedMessage, pack_events
from .documents.choices import UndoGroup, Values
from .documents.document import View
from .panels import PANEL_SOCKET, Hello, Request, Update
from .requests import Requests
from .state import BridgeState

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
Effect = Callable[[Direction], Direction]
_CONNECT_TIMEOUT_S = 30.0  # for a bridge that is starting


class DocumentClient:
    """A window's proxy for a document. It queues requests, and keeps a copy of the view."""

    def __init__(self, osc_port: int, hello: Hello) -> None:
        self.path, self.view = hello.path, View()
        self.state: BridgeState | None = None  # for a panel, once the service has answered
        self.opened: Future[None] = Future()
        self.on_curves: Callable[[], object] | None = None  # it is called on another thread
        self._osc_port, self._hello, self._received = osc_port, hello, View()
        self._position, self._position_s = Position(), 0.0
        self._changed, self._is_closed = threading.Condition(), False
        self._unsent: deque[tuple[Request, Future[Any], Effect | None]] = deque()
        self._unanswered: deque[tuple[Request | None, Future[Any], Effect | None]] = deque()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def ask(
        self,
        method: Callable[[Requests, *Arguments], Result],
        *arguments: *Arguments,
        effect: Effect | None = None,
    ) -> Future[Result]:
        """Queue a call of a method of `Requests`, and return its future.

        `effect` previews the edit in the local view at once, and may raise to refuse it.
        """
        with self._changed:
            direction = effect(self.view.direction) if effect else self.view.direction
            self.view = self.view._replace(direction=direction, is_current=False)
            answer = Future[Any]()
            self._unsent.append((Request(method, arguments, self.view.title), answer, effect))
            self._changed.notify_all()
        return answer

    def steer(self, edit: Callable[[Steering], Steering], group: str = "") -> Future[None]:
        """Send a steering edit. Consecutive edits with the same `group` are one undo step."""
        step = UndoGroup(group or None, is_timed=False)
        return self.ask(
            Requests.steer, self.view.key, edit, step, effect=lambda x: x.steered(edit(x.steering))
        )

    def change(self, values: Values, track_ids: Sequence[str] | None) -> Future[None]:
        """Send a change of settings for those tracks, or with None for all."""
        step = UndoGroup.of_settings(set(values), track_ids)
        return self.ask(
            Requests.change, values, track_ids, step, effect=lambda x: x.changed(values, track_ids)
        )

    def play(self, events: Iterable[TimedMessage] | None) -> Future[None]:
        """Play the events through Hairpin Out, or with None stop playing."""
        return self.ask(Requests.play, None if events is None else pack_events(events))

    @property
    def position_beats(self) -> float | None:
        """Return the host's playhead in the shown music, or None if stopped or unknown."""
        _, beats, bpm, _ = self._position
        return None if beats is None else beats + (time.monotonic() - self._position_s) * bpm / 60

    @property
    def played_s(self) -> float | None:
        """Return how many seconds `play` has played, or None once it is over."""
        played_s = self._position.played_s
        return None if played_s is None else played_s + time.monotonic() - self._position_s

    def close(self) -> None:
        """Send the queued edits and disconnect, waiting at most 2 s."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._thread.join(2.0)

    def _run(self) -> None:
        """Connect and reconnect until closed. Fail queued requests if the bridge stays away."""
        heard_s = time.monotonic()
        while not self._is_closed:
            with contextlib.suppress(*sockets.GONE, UserError):
                with sockets.connect(self._osc_port, PANEL_SOCKET) as connection:
                    self._send_requests(connection)
                heard_s = time.monotonic()
            if self.path and self.opened.done() and self.opened.exception():
                return
            if time.monotonic() - heard_s > _CONNECT_TIMEOUT_S:
                self._fail(self._unsent, "the bridge is not running; start it")
            with self._changed:
                self._changed.wait(0.1)

    def _send_requests(self, connection: sockets.Connection) -> None:
        """Send the greeting and then each queued request, until the connection or client ends."""
        self._unanswered.append((None, Future() if self.opened.done() else self.opened, None))
        connection.send(self._hello)
        reader = threading.Thread(target=self._read, args=(connection,), daemon=True)
        reader.start()
        with contextlib.suppress(*sockets.GONE):
            while reader.is_alive() and (self._unsent or not self._is_closed):
                with self._changed:
                    is_ready = self._changed.wait_for(lambda: self._unsent or self._is_closed, 0.2)
                    if not is_ready or not self._unsent:
                        continue
                    self._unanswered.append(waiting := self._unsent.popleft())
                connection.send(waiting[0])
            connection.send(None)
        reader.join()
        self._fail(self._unanswered, "the bridge went away, so check your last edit")

    def _fail(self, waiting: deque[Any], text: str) -> None:
        """Fail the waiting requests with that message, and restore the last received view."""
        with self._changed:
            for answer in {self.opened, *(each[1] for each in waiting)}:
                if not answer.done():
                    answer.set_exception(UserError(text))
            waiting.clear()
            self.view, self._position = self._received._replace(is_current=False), Position()

    def _read(self, connection: sockets.Connection) -> None:
        """Apply each update from the service, until the connection ends."""
        updates = CurveConnection(connection)
        with contextlib.suppress(*sockets.GONE):
            while True:
                self._apply_update(updates.recv())

    def _apply_update(self, update: Update) -> None:
        """Apply an update to the view, redo the pending previews, and resolve its futures."""
        with self._changed:
            before = self._received.performance
            view = self._received = self._received._replace(**update.changes)
            answered = [(self._unanswered.popleft()[1], result) for result in update.answers]
            for _, _, effect in (*self._unanswered, *self._unsent):
                with contextlib.suppress(UserError):  # the service will refuse it too, and say so
                    direction = effect(view.direction) if effect else view.direction
                    view = view._replace(direction=direction, is_current=False)
            self.view, self.state = view, update.state
            if update.position != self._position:
                self._position, self._position_s = update.position, time.monotonic()
        for answer, result in answered:
            (answer.set_exception if isinstance(result, UserError) else answer.set_result)(result)
        if view.performance is not before and (on_curves := self.on_curves):
            on_curves()
