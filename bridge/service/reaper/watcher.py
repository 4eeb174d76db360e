"""Keeps REAPER's lanes drawn: the bridge's end of the resident script, on a thread of its own."""

import math
import threading
import time
import traceback
from collections.abc import Callable

from ....model.curves.performance import Performance
from ....model.errors import UserError
from ....model.music.piece import Piece
from ..cues.cue import Cue
from ..documents.workspace import Workspace
from . import mailbox, project_cue
from .mailbox import Cells, Row
from .opening import find_project_cue
from .patches import Patcher
from .project import Project

_POLL_S, _IDLE_POLL_S = 0.008, 0.5
_PLAYHEAD_S = 1.0  # a playhead that is not renewed has stopped
_SILENCE_S = 120.0  # a script is paused while REAPER renders or shows a dialog


class Watcher:
    """Reads the resident script's messages, has the project performed, and sends back patches.

    A message's heading is the connection's id, a serial number and the playhead. A connection's
    first message describes the whole project, and the rest what has changed.
    """

    def __init__(self, workspace: Workspace, warn: Callable[[str], None], osc_port: int) -> None:
        self._workspace, self._warn = workspace, warn
        self._folder = mailbox.mailbox(osc_port)
        self._wake = threading.Event()
        self._connection, self._serial, self._heard_s = b"", 0, 0.0
        self._project, self._patcher = Project(), Patcher()
        self._hosted: tuple[str, Piece] | None = None
        self._newest: tuple[str, Piece, Performance, Cue] | None = None  # another thread sets it
        self._drawn: object = None  # the `_newest` that the project has been patched for
        self._outbox: list[Row] = []
        # The `curve_inputs` of the project as it was saved, and of the cue that it now holds.
        self._as_saved: object = None
        self._in_project: object = None
        self._last_warning = ""
        self._playhead: tuple[float, float] | None = None  # in the project, and on our clock

    def position(self) -> tuple[float, float] | None:
        """Return the playhead in beats and the bpm, or None if stopped. Any thread may call it."""
        playhead, tempo = self._playhead, self._project.piece.tempo
        if playhead is None or (since_s := time.monotonic() - playhead[1]) > _PLAYHEAD_S:
            return None
        beats, later = tempo.beats((playhead[0] + since_s, playhead[0] + since_s + 0.1)).tolist()
        return beats, 600 * (later - beats)

    def run(self) -> None:
        """Poll the mailbox for ever, reporting errors instead of ending."""
        while True:
            try:
                self.turn()
            except FileNotFoundError:
                pass  # the script replaced its message, to disconnect
            except OSError as error:
                self._warn_once(f"REAPER's mailbox cannot be used ({error})")
            except Exception:  # a fault of ours must not end the thread in silence
                traceback.print_exc()
                self._stop_with_error(
                    UserError("an internal error stopped the drawing; please report it")
                )
            self._wake.wait(_POLL_S if self._connection else _IDLE_POLL_S)
            self._wake.clear()

    def turn(self) -> None:
        """Poll once: read any message, patch for the newest performance, and send the outbox."""
        if (self._folder / mailbox.TO_BRIDGE).exists():
            try:
                self._read(*mailbox.collect(self._folder / mailbox.TO_BRIDGE))
            except UserError as error:
                self._stop_with_error(error)
        elif self._connection and time.monotonic() - self._heard_s > _SILENCE_S:
            self._disconnect()
        newest, project = self._newest, self._project
        if newest and newest is not self._drawn and self._hosted:
            self._drawn = name, piece, performance, cue = newest
            if (name, piece.digest) == (project.name, project.piece.digest):
                self._draw(performance, cue)
        self._send()

    def _draw(self, performance: Performance, cue: Cue) -> None:
        """Send a performance's patches, and queue the cue if it has changed.

        A project that is as it was saved keeps every point, whatever this computer would draw.
        """
        now = cue.curve_inputs
        self._as_saved = self._as_saved if now == self._as_saved else None
        if now != self._in_project:
            self._patcher.begin_change(self._project.piece)
        for patch in () if self._as_saved else self._patcher.patches(self._project, performance):
            self._outbox.append(patch.row())
            self._send()
        if now != self._in_project:
            self._in_project = now
            self._outbox.append(("cue", project_cue.packed(cue)))

    def _read(self, heading: Cells, rows: list[Cells]) -> None:
        """Handle a message from the script. If one was missed, ask it to start again."""
        try:
            connection, serial, playhead_s = heading[0], int(heading[1]), float(heading[2] or "nan")
        except (ValueError, IndexError):
            raise UserError(mailbox.DAMAGED) from None
        self._heard_s = time.monotonic()
        self._playhead = (playhead_s, self._heard_s) if math.isfinite(playhead_s) else None
        if rows == [[b"bye"]]:
            self._disconnect()
            return
        if serial == 1:
            self._disconnect()
        elif (connection, serial) != (self._connection, self._serial + 1):
            self._disconnect()
            self._connection, self._outbox = connection, [("lost",)]
            return
        self._connection, self._serial = connection, serial
        if rows:
            self._project.read(rows)
            self._last_warning, self._drawn = "", None
            self._update_workspace(may_start_afresh=[b"afresh"] in rows)

    def _update_workspace(self, may_start_afresh: bool) -> None:
        """Give a changed piece to the workspace, or first ask the user if its cue is incomplete."""
        project, cue = self._project, None
        name, piece = project.name, project.piece
        if self._hosted and (self._hosted[0], self._hosted[1].digest) == (name, piece.digest):
            return
        if not self._hosted:
            cue, problem = find_project_cue(project)
            if problem and not may_start_afresh:
                self._outbox.append(
                    ("ask", f"Nothing was redrawn in this project, because {problem}.")
                )
                return
            self._as_saved = cue.curve_inputs if cue and not problem else None
            self._in_project = self._as_saved if cue is project.cue else None

        def done(performed: Piece, performance: Performance, cue: Cue) -> None:
            self._newest = name, performed, performance, cue
            self._wake.set()

        self._hosted = name, piece
        self._workspace.host(piece, name, done, cue)

    def _send(self) -> None:
        """Post the outbox, unless the script has yet to collect the previous message."""
        path = self._folder / mailbox.TO_SCRIPT
        if self._outbox and not path.exists():
            mailbox.post(path, self._outbox, self._connection)
            self._outbox = []

    def _disconnect(self) -> None:
        """Drop the connection, and close the project's document."""
        if self._hosted:
            self._workspace.unhost()
        self._connection, self._serial, self._hosted, self._newest = b"", 0, None, None
        self._project, self._patcher, self._outbox = Project(), Patcher(), []

    def _stop_with_error(self, error: UserError) -> None:
        """Drop the connection, warn, and queue the error for the script to show before it stops."""
        self._disconnect()
        self._warn_once(str(error))
        self._outbox = [mailbox.error_row(error)]

    def _warn_once(self, text: str) -> None:
        """Warn the user, unless the text repeats the last warning."""
        if text != self._last_warning:
            self._last_warning = text
            self._warn(text)
