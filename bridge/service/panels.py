"""Serves one window of a panel: applies the window's edits, and keeps its view up to date."""

import contextlib
import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...model.errors import UserError
from ...model.runtime import sockets
from ..cues.finding import steered_cues
from ..documents.choices import Flags
from ..documents.document import Document
from ..documents.file_and_project import FileDocument
from ..messages import Play, Position
from .service import Service

PANEL_SOCKET = "panel"
_PLAYHEAD_EVERY_S = 0.05
_LISTED_CUES = 30
_LIVE_METHODS = "committed", "recent_passes", "choose"  # these always go to the live document
_NEED_CURRENT_PASS = *_LIVE_METHODS, "lock", "imitate", "exported", "finished"


class Hello(NamedTuple):
    """A window's first message. It is answered like a request."""

    path: Path | None = None  # of a file; None follows the shown document
    flags: Flags | None = None  # for that file
    wants_view: bool = True


class Request(NamedTuple):
    """A window's call of a method, by name."""

    method: str  # of the document, or `play` or `show_project`
    arguments: tuple[Any, ...]
    title: str = ""  # of the view that it was made in


class Update(NamedTuple):
    """A message to a window: changes to its view, answers to its requests, and the playhead."""

    changes: dict[str, Any]  # fields of the view
    answers: list[Any]  # to the requests, in order: each a result or a UserError
    position: Position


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
        window = _Window(service, file, hello.wants_view)
        service.publish()
    sender = threading.Thread(target=window.send_updates, args=(connection, playhead), daemon=True)
    sender.start()
    try:
        while request := connection.recv():
            window.answer(request)
    finally:
        window.close()
        sender.join()  # before the connection closes under it


class _Window:
    """The service's state for one connected window."""

    def __init__(self, service: Service, file: FileDocument | None, wants_view: bool) -> None:
        self._service, self._file, self._wants_view = service, file, wants_view
        self._answers: list[Any] = [None]
        self._is_closed = self._plays = False
        self._viewed: Document | None = None

    @property
    def _document(self) -> Document:
        return self._file or self._service.workspace.shown

    def answer(self, request: Request) -> None:
        """Run a request, and queue its result or error for the next update."""
        with self._service.shared.lock:
            try:
                result = self._dispatch(*request)
            except UserError as error:
                result = error
            except Exception as error:  # the window must not wait for its answer for ever
                traceback.print_exc()
                result = UserError(f"the service met an internal error ({error}); please report it")
            self._answers.append(result)
            self._service.publish()

    def _dispatch(self, method: str, arguments: tuple[Any, ...], title: str) -> Any:
        """Call the requested method and return its result. Refuse if `title` is no longer shown."""
        service, workspace = self._service, self._service.workspace
        if method == "play":
            if arguments[0] is not None and not service.state.status.state.get("midi-open"):
                raise UserError("no MIDI port is open, so nothing can be played through one")
            self._plays = True
            return service.send(Play(*arguments))
        if method == "steered_cues":
            own = self._document.kept.path
            others = [x._replace(sketch=[]) for x in steered_cues(workspace.store) if x.path != own]
            return others[:_LISTED_CUES]
        if method == "take_steering":
            if not (cue := workspace.store.read_at(arguments[0].path)) or not cue.piece:
                raise UserError("that cue can no longer be read; choose another")
            arguments = (replace(cue, name=arguments[0].name),)
        if method == "show_project":
            return setattr(workspace, "shows_project", *arguments)
        document = workspace.live if method in _LIVE_METHODS else self._document
        if method not in _LIVE_METHODS and title not in ("", document.view().title):
            raise UserError("another piece came on show just then, so that edit was not made")
        if document is workspace.live and method in _NEED_CURRENT_PASS:
            service.add_current_pass()
        return getattr(document, method)(*arguments)

    def _set_viewed(self, document: Document | None) -> None:
        """Move this window's viewer count to `document`, so that its curves are kept current."""
        if not self._file and document is not self._viewed:
            for each, change in ((self._viewed, -1), (document, 1)):
                if each:
                    each.viewers += change
            self._viewed = document
            self._service.shared.lock.notify_all()

    def send_updates(self, connection: sockets.Connection, playhead: Playhead) -> None:
        """Send view changes, answers and the playhead as they come, until the window closes."""
        service, sent, last = self._service, dict[str, Any](), Update({}, [], Position())
        with contextlib.suppress(*sockets.GONE), service.shared.lock:
            while not self._is_closed:
                self._set_viewed(document := self._document if self._wants_view else None)
                one_pass = {"is_one_pass": service.workspace.live.view().is_one_pass}
                view = document.view()._asdict() if document else one_pass
                position = service.position if document else Position()
                if document and document is service.workspace.project:
                    position = Position("", *playhead() or (None, 120.0))._replace(
                        played_s=position.played_s
                    )
                elif document is not service.workspace.live or position.key != view.get("key"):
                    position = position._replace(beats=None)
                changes = {
                    name: x for name, x in view.items() if name not in sent or sent[name] != x
                }
                update, self._answers, sent = Update(changes, self._answers, position), [], view
                if changes or update.answers or position != last.position:
                    with service.shared.unlocked():
                        sockets.send(connection, last := update)
                else:
                    service.shared.lock.wait(
                        _PLAYHEAD_EVERY_S if service.workspace.project else None
                    )

    def close(self) -> None:
        with self._service.shared.lock:
            self._is_closed = True
            self._set_viewed(None)
            if self._plays:
                self._service.send(Play(None))
            if self._file:
                self._service.workspace.close_file(self._file)
            self._service.publish()
