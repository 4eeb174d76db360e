"""Serves one window of a panel: applies the window's edits, and keeps its view up to date."""

import contextlib
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...model.errors import UserError
from ...model.runtime import sockets
from ...model.runtime.curve_messages import CurveConnection
from ..common.messages import Play, Position
from .documents.choices import Flags
from .documents.document import Document, View
from .documents.file_and_project import FileDocument
from .requests import Requests
from .service import Service
from .state import BridgeState

PANEL_SOCKET = "panel"
_PLAYHEAD_EVERY_S = 0.05


class Hello(NamedTuple):
    """A window's first message. It is answered like a request."""

    path: Path | None = None  # of a file; None follows the shown document
    flags: Flags | None = None  # for that file
    is_panel: bool = False  # it gets the bridge's state and the live settings, and no music


class Request(NamedTuple):
    """A window's call of a method of `Requests`."""

    method: Callable[..., Any]
    arguments: tuple[Any, ...]
    title: str = ""  # of the view that it was made in


class Update(NamedTuple):
    """A message to a window: changes to its view, answers to its requests, and the playhead."""

    changes: dict[str, Any]  # fields of the view
    answers: list[Any]  # to the requests, in order: each a result or a UserError
    position: Position
    state: BridgeState | None = None  # for the panel


Playhead = Callable[[], tuple[float, float] | None]


def serve_panel(service: Service, playhead: Playhead, connection: sockets.Connection) -> None:
    """Answer one window's requests and send it updates, until it disconnects."""
    hello, workspace = connection.recv(), service.workspace
    with service.shared.lock:
        try:
            file = workspace.open_file(hello.path, hello.flags or Flags()) if hello.path else None
        except (UserError, OSError) as error:
            connection.send(Update({}, [UserError(str(error))], Position()))
            return
        window = _Window(service, file, hello.is_panel)
        service.publish()
    given = CurveConnection(connection), playhead
    sender = threading.Thread(target=window.send_updates, args=given, daemon=True)
    sender.start()
    try:
        while request := connection.recv():
            window.answer(request)
    finally:
        window.close()
        sender.join()  # before the connection closes under it


class _Window:
    """The service's state for one connected window."""

    def __init__(self, service: Service, file: FileDocument | None, is_panel: bool) -> None:
        self._service, self._file, self._is_panel = service, file, is_panel
        self._answers: list[Any] = [None]
        self._is_closed = self._has_played = False
        self._viewed: Document | None = None

    @property
    def _document(self) -> Document:
        workspace = self._service.workspace
        return workspace.live if self._is_panel else self._file or workspace.shown

    def answer(self, request: Request) -> None:
        """Run a request, and queue its result or error for the next update."""
        with self._service.shared.lock:
            self._has_played |= request.method is Requests.play
            try:
                requests = Requests(self._service, self._document, request.title)
                result = request.method(requests, *request.arguments)
            except (UserError, OSError) as error:
                result = UserError(str(error))
            except Exception as error:  # the window must not wait for its answer for ever
                traceback.print_exc()
                result = UserError(f"the service met an internal error ({error}); please report it")
            self._answers.append(result)
            self._service.publish()

    def _set_viewed(self, document: Document | None) -> None:
        """Move this window's viewer count to `document`, so that its curves are kept current."""
        if not self._file and document is not self._viewed:
            for each, change in ((self._viewed, -1), (document, 1)):
                if each:
                    each.viewers += change
            self._viewed = document
            self._service.shared.lock.notify_all()

    def _playhead(self, playhead: Playhead) -> Position:
        """Return the playback position, with its place only if that lies in the window's music."""
        workspace, position = self._service.workspace, self._service.position
        if self._document is workspace.project:
            beats, bpm = playhead() or (None, position.bpm)
            return Position("", beats, bpm, position.played_s)
        is_its_own = self._document is workspace.live and position.key == workspace.live.music.key
        return position if is_its_own else position._replace(beats=None)

    def _look(self, playhead: Playhead) -> tuple[View, Position, BridgeState | None]:
        """Return all that the window should now show."""
        service, document = self._service, self._document
        if self._is_panel:
            settings, is_one_pass = service.writer.in_force(), document.view().is_one_pass
            view = View(document.title, direction=settings, is_one_pass=is_one_pass)
            return view, Position(), service.state.of_bridge()
        self._set_viewed(document)
        return document.view(), self._playhead(playhead), None

    def send_updates(self, connection: CurveConnection, playhead: Playhead) -> None:
        """Send view changes, answers and the playhead as they come, until the window closes."""
        service, sent, last = self._service, dict[str, Any](), Update({}, [], Position())
        with contextlib.suppress(*sockets.GONE), service.shared.lock:
            while not self._is_closed:
                view, position, state = self._look(playhead)
                changes = {n: x for n, x in view._asdict().items() if n not in sent or sent[n] != x}
                update = Update(changes, self._answers, position, state)
                self._answers, sent = [], view._asdict()
                if changes or update.answers or (position, state) != (last.position, last.state):
                    with service.shared.unlocked():
                        connection.send(last := update)
                else:
                    service.shared.lock.wait(
                        _PLAYHEAD_EVERY_S if service.workspace.project else None
                    )

    def close(self) -> None:
        with self._service.shared.lock:
            self._is_closed = True
            self._set_viewed(None)
            if self._has_played:
                self._service.send(Play(None))
            if self._file:
                self._service.workspace.close_file(self._file)
            self._service.publish()
