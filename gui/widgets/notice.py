"""Collects errors, and shows the latest one on a window's status line."""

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
    """The latest error message, shared by every window. It expires after a while."""

    _answered = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._latest, self._until_s = "", 0.0
        self._answered.connect(lambda callback: callback(), Qt.ConnectionType.QueuedConnection)

    @property
    def text(self) -> str:
        """Return the latest error, capitalised and shortened, or "" once expired or dismissed."""
        text = self._latest if time.monotonic() < self._until_s else ""
        return text[:1].upper() + text[1:300]

    def when_done(
        self, answer: Future[Any], owner: QObject, then: Callable[[Any], object] | None = None
    ) -> None:
        """Call `then` with the future's result on Qt's thread, or show its error.

        `then` is skipped if `owner` has been deleted by that time.
        """

        def deliver() -> None:
            try:
                result = answer.result()
                if then and not sip.isdeleted(owner):
                    then(result)
            except (UserError, OSError) as error:
                self.catch(type(error), error, None)

        answer.add_done_callback(
            lambda _: None if sip.isdeleted(self) else self._answered.emit(deliver)
        )

    def add(self, text: str) -> None:
        """Make `text` the error that is shown, in place of any earlier one."""
        self._latest, self._until_s = text, time.monotonic() + _SHOWN_S

    def dismiss(self) -> None:
        self._until_s = 0.0

    def catch(self, _: type, error: BaseException, __: TracebackType | None) -> None:
        """Show an exception as an error message. As `sys.excepthook`, it keeps the panel alive."""
        if isinstance(error, OSError):
            self.add(
                f"{error.filename or 'A file'}: {error.strerror or error}; check its permissions"
            )
        elif isinstance(error, UserError):
            self.add(str(error))
        else:
            traceback.print_exception(error)
            self.add(f"the panel met an internal error ({error}); please report it")


class StatusLine(QLabel):
    """A window's bottom line, which shows an error or a tip. A click dismisses the error."""

    def __init__(self, errors: ErrorLog) -> None:
        super().__init__()
        self._errors = errors
        self.setObjectName("notice")
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)

    def refresh(self, advice: str, problem: str = "") -> None:
        """Show the latest error, or else `problem` as an error, or else `advice`."""
        error = self._errors.text or problem
        self.setText(error or advice)
        if self.property("kind") != (kind := "error" if error else "advice"):
            self.setProperty("kind", kind)
            self.setStyleSheet("")  # makes Qt read the property again

    def mousePressEvent(self, _: QMouseEvent | None) -> None:
        self._errors.dismiss()
