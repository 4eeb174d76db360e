"""Exports a MIDI file to the DAW, by dragging or by saving."""

import hashlib
import re
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt6.QtGui import QDrag, QMouseEvent
from PyQt6.QtWidgets import QApplication, QFileDialog, QPushButton, QWidget

from ...model.atomic import write_atomically
from ...model.errors import UserError
from ...model.folders import data_folder
from ..theme import icon
from .notice import ErrorLog


def _file_name(name: str) -> str:
    """Return "<name> (Hairpin).mid", shortened and with unsafe characters replaced."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "-", name).strip(". ")[:60]
    return f"{safe} (Hairpin).mid"


Export = tuple[str, Future[bytes]]  # a name, and a MIDI file once its curves are made


def drag_out(owner: QWidget, export: Export, errors: ErrorLog) -> None:
    """Start dragging the exported MIDI file out of the window, once it is ready."""
    errors.when_done(export[1], owner, partial(_drag, owner, export[0]))


def _drag(owner: QWidget, name: str, content: bytes) -> None:
    """Save the MIDI file in the data folder and drag it. Raise if the mouse has been released.

    The file is never deleted or rewritten, since a DAW may link to it rather than copy it.
    """
    if not QApplication.mouseButtons():
        raise UserError("the curves were not ready; they are now, so drag again")
    path = data_folder() / "dragged" / hashlib.sha256(content).hexdigest()[:12] / _file_name(name)
    if not path.exists():
        write_atomically(path, content)
    mime, drag = QMimeData(), QDrag(owner)
    mime.setUrls([QUrl.fromLocalFile(str(path))])
    drag.setMimeData(mime)
    drag.setPixmap(icon().pixmap(28))
    drag.exec(Qt.DropAction.CopyAction)


class ExportButton(QPushButton):
    """A button that saves a MIDI file when it is clicked, and drags one out when it is dragged."""

    def __init__(
        self,
        text: str,
        make: Callable[[], Export],
        errors: ErrorLog,
        original: Path | None = None,
        style: str = "small",
    ) -> None:
        """Build the button. `make` requests the file, and `original` is never overwritten."""
        super().__init__(text)
        self.make, self._errors, self._original = make, errors, original
        self._pressed_at = QPointF()
        self.setObjectName(style)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setToolTip("Drag this to bar 1 in your DAW, or click to save it as a MIDI file")
        self.clicked.connect(self._save)

    def _save(self) -> None:
        """Request the MIDI file, and show a Save dialog when it is ready."""
        name, content = self.make()
        self._errors.when_done(content, self, partial(self._save_as, name))

    def _save_as(self, name: str, content: bytes) -> None:
        """Ask where to save the MIDI file and write it, refusing to overwrite the original."""
        original = self._original
        start = (original.parent if original else Path.home()) / _file_name(name)
        chosen, _ = QFileDialog.getSaveFileName(self, "Save", str(start), "MIDI files (*.mid)")
        if chosen and original and original.resolve() == Path(chosen).resolve():
            raise UserError(f"{original.name} is the original, which is kept; choose another name")
        if chosen:
            write_atomically(Path(chosen), content)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self._pressed_at = event.position() if event else QPointF()
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        moved = (event.position() - self._pressed_at).manhattanLength() if event else 0
        if self.isDown() and moved >= QApplication.startDragDistance():
            self.setDown(False)
            drag_out(self, self.make(), self._errors)
