"""The bottom line: the latest error in plain words, or else a standing piece of advice."""

import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from types import TracebackType
from typing import Any

from PyQt6 import sip
from PyQt6.QtCore import QObject, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent
from PyQt6.QtWidgets import QLabel

from ...model.errors import UserError

_SHOWN_S = 15


class ErrorLog(QObject):
    """What has gone wrong, for every window to show."""

    _answered = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._latest, self._until_s = "", 0.0
        self._answered.connect(lambda act: act(), Qt.ConnectionType.QueuedConnection)

    @property
    def text(self) -> str:
        text = self._latest if time.monotonic() < self._until_s else ""
        return text[:1].upper() + text[1:300]

    def when_done(
        self, answer: Future[Any], owner: QObject, then: Callable[[Any], object] | None = None
    ) -> None:
        """Show the service's refusal, or else pass its answer on, on Qt's thread."""

        def act() -> None:
            try:
                result = answer.result()
                if then and not sip.isdeleted(owner):
                    then(result)
            except (UserError, OSError) as error:
                self.catch(type(error), error, None)

        answer.add_done_callback(
            lambda _: None if sip.isdeleted(self) else self._answered.emit(act)
        )

    def add(self, text: str) -> None:
        self._latest, self._until_s = text, time.monotonic() + _SHOWN_S

    def dismiss(self) -> None:
        self._until_s = 0.0

    def catch(self, _: type, error: BaseException, __: TracebackType | None) -> None:
        """For `sys.excepthook`: whatever a click runs into is shown, and the panel lives on."""
        if isinstance(error, OSError):
            self.add(f"{error.filename or 'A file'}: {error.strerror}; check its permissions")
        elif isinstance(error, UserError):
            self.add(str(error))
        else:
            traceback.print_exception(error)
            self.add(f"the panel met an internal error ({error}); please report it")


class StatusLine(QLabel):
    def __init__(self, complaints: ErrorLog) -> None:
        super().__init__()
        self._complaints = complaints
        self.setObjectName("notice")
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)

    def refresh(self, advice: str, problem: str = "") -> None:
        error = self._complaints.text or problem
        self.setText(error or advice)
        if self.property("kind") != (kind := "error" if error else "advice"):
            self.setProperty("kind", kind)
            self.setStyleSheet("")  # makes Qt read the property again

    def mousePressEvent(self, _: QMouseEvent | None) -> None:
        self._complaints.dismiss()
