"""A window that files can be dropped on."""

from pathlib import Path

from PyQt6.QtCore import Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QDragEnterEvent, QDropEvent
from PyQt6.QtWidgets import QWidget


class DropTarget(QWidget):
    """A widget that emits `dropped` with the first local file that is dropped on it."""

    dropped = pyqtSignal(Path)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("panel")
        self.setAcceptDrops(True)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        mime = event.mimeData() if event and not event.source() else None
        if event and mime and any(url.isLocalFile() for url in mime.urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (mime := event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would delete the original
            event.accept()
            path = Path(next(url.toLocalFile() for url in mime.urls() if url.isLocalFile()))
            # Qt crashes if the window is closed, or a dialog is run, within its own drop event.
            QTimer.singleShot(0, lambda: self.dropped.emit(path))
