"""Keeps REAPER's lanes drawn: the bridge's end of the resident script, on a thread of its own."""

import math
import threading
import time
import traceback
from collections.abc import Callable
from typing import Protocol

from ...model.curves.performance import Performance
from ...model.errors import UserError
from ...model.music.piece import Piece
from ..cues.cue import Cue
from . import mailbox, project_cue
from .mailbox import Cells, Row
from .opening import own_cue
from .patches import Patcher
from .project import Project

_POLL_S, _IDLE_POLL_S = 0.008, 0.5
_PLAYHEAD_S = 1.0  # a playhead that is not renewed has stopped
_SILENCE_S = 120.0  # a script stands still while REAPER renders or shows a dialog


class Host(Protocol):
    def host(
        self,
        piece: Piece,
        project: str,
        done: Callable[[Piece, Performance, Cue], None],
        cue: Cue | None,
    ) -> None: ...

    def unhost(self) -> None: ...


class Watcher:
    """A letter's heading is the id of the script's connection, a serial number and the playhead.

    The first letter of a connection tells of the whole project, and the rest of what has changed.
    """

    def __init__(self, session: Host, warn: Callable[[str], None], osc_port: int) -> None:
        self._session, self._warn = session, warn
        self._folder = mailbox.mailbox(osc_port)
        self._wake = threading.Event()
        self._connection, self._serial, self._heard_s = b"", 0, 0.0
        self._project, self._patcher = Project(), Patcher()
        self._hosted: tuple[str, Piece] | None = None
        self._newest: tuple[str, Piece, Performance, Cue] | None = None  # another thread sets it
        self._drawn: object = None  # the `_newest` that the project has been patched for
        self._outbox: list[Row] = []
        # What the curves were made from: when the project was saved, and by the cue that it holds.
        self._as_saved: object = None
        self._carried: object = None
        self._complaint = ""
        self._playhead: tuple[float, float] | None = None  # in the project, and on our clock

    def position(self) -> tuple[float, float] | None:
        """The playhead in beats, and the tempo there, while REAPER plays. Any thread may ask."""
        playhead, tempo = self._playhead, self._project.piece.tempo
        if playhead is None or (since_s := time.monotonic() - playhead[1]) > _PLAYHEAD_S:
            return None
        beats, later = tempo.beats((playhead[0] + since_s, playhead[0] + since_s + 0.1)).tolist()
        return beats, 600 * (later - beats)

    def run(self) -> None:
        while True:
            try:
                self.turn()
            except FileNotFoundError:
                pass  # the script took its letter back, to say goodbye
            except OSError as error:
                self._complain(f"REAPER's mailbox cannot be used ({error})")
            except Exception:  # a fault of ours must not end the thread in silence
                traceback.print_exc()
                self._give_up(UserError("an internal error stopped the drawing; please report it"))
            self._wake.wait(_POLL_S if self._connection else _IDLE_POLL_S)
            self._wake.clear()

    def turn(self) -> None:
        if (self._folder / mailbox.TO_BRIDGE).exists():
            try:
                self._read(*mailbox.collect(self._folder / mailbox.TO_BRIDGE))
            except UserError as error:
                self._give_up(error)
        elif self._connection and time.monotonic() - self._heard_s > _SILENCE_S:
            self._forget()
        newest, project = self._newest, self._project
        if newest and newest is not self._drawn and self._hosted:
            self._drawn = name, piece, performance, cue = newest
            if (name, piece.digest) == (project.name, project.piece.digest):
                self._draw(performance, cue)
        self._send()

    def _draw(self, performance: Performance, cue: Cue) -> None:
        """A project that is as it was saved keeps every point, whatever this computer would draw."""
        now = cue.drawn_from
        self._as_saved = self._as_saved if now == self._as_saved else None
        for patch in () if self._as_saved else self._patcher.patches(self._project, performance):
            self._outbox.append(patch.row())
            self._send()
        if now != self._carried:
            self._carried = now
            self._outbox.append(("cue", project_cue.packed(cue)))

    def _read(self, heading: Cells, rows: list[Cells]) -> None:
        try:
            connection, serial, playhead_s = heading[0], int(heading[1]), float(heading[2] or "nan")
        except (ValueError, IndexError):
            raise UserError(mailbox.DAMAGED) from None
        self._heard_s = time.monotonic()
        self._playhead = (playhead_s, self._heard_s) if math.isfinite(playhead_s) else None
        if rows == [[b"bye"]]:
            self._forget()
            return
        if serial == 1:
            self._forget()
        elif (connection, serial) != (self._connection, self._serial + 1):
            self._forget()
            self._connection, self._outbox = connection, [("lost",)]
            return
        self._connection, self._serial = connection, serial
        if rows:
            self._project.read(rows)
            self._complaint, self._drawn = "", None
            self._offer(may_start_afresh=[b"afresh"] in rows)

    def _offer(self, may_start_afresh: bool) -> None:
        project, cue = self._project, None
        name, piece = project.name, project.piece
        if self._hosted and (self._hosted[0], self._hosted[1].digest) == (name, piece.digest):
            return
        if not self._hosted:
            cue, problem = own_cue(project)
            if problem and not may_start_afresh:
                self._outbox.append(
                    ("ask", f"Nothing was redrawn in this project, because {problem}.")
                )
                return
            self._as_saved = cue.drawn_from if cue and not problem else None
            self._carried = self._as_saved if cue is project.cue else None

        def done(performed: Piece, performance: Performance, cue: Cue) -> None:
            self._newest = name, performed, performance, cue
            self._wake.set()

        self._hosted = name, piece
        self._session.host(piece, name, done, cue)

    def _send(self) -> None:
        path = self._folder / mailbox.TO_SCRIPT
        if self._outbox and not path.exists():
            mailbox.post(path, self._outbox, self._connection)
            self._outbox = []

    def _forget(self) -> None:
        if self._hosted:
            self._session.unhost()
        self._connection, self._serial, self._hosted, self._newest = b"", 0, None, None
        self._project, self._patcher, self._outbox = Project(), Patcher(), []

    def _give_up(self, error: UserError) -> None:
        """The script shows the error and stops."""
        self._forget()
        self._complain(str(error))
        self._outbox = [mailbox.error_row(error)]

    def _complain(self, text: str) -> None:
        if text != self._complaint:
            self._complaint = text
            self._warn(text)
