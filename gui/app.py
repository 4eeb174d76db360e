"""Runs the panel as a program."""

import ctypes.util
import os
import signal
import sys
from collections.abc import Callable

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtWidgets import QApplication

from ..model.errors import UserError
from .panel import Panel
from .theme import apply_theme, label

FAREWELL = "Hairpin keeps playing. Run 'hairpin' to open the panel again; Quit there stops it."
_FAREWELL_MS = 2500


def require_display() -> None:
    """Raise a UserError on Linux if Qt lacks a display or xcb-cursor, since Qt would abort."""
    if sys.platform == "linux" and not os.environ.keys() & {"QT_QPA_PLATFORM", "WAYLAND_DISPLAY"}:
        if not os.environ.get("DISPLAY"):
            raise UserError("there is no display for the panel; 'hairpin serve' runs without one")
        if not ctypes.util.find_library("xcb-cursor"):
            raise UserError("the panel needs a library; install libxcb-cursor0 (xcb-util-cursor)")


def start_qt() -> QApplication:
    """Create the Qt application, with Hairpin's theme."""
    require_display()
    app = QApplication(["Hairpin"])
    apply_theme(app)
    return app


def run_panel(app: QApplication, panel: Panel, say: Callable[[str], None] | None) -> None:
    """Show the panel until it closes. With `say`, then tell the user if the bridge plays on."""
    sys.excepthook = panel.errors.catch
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, panel.close))
    panel.show()
    app.exec()
    if say and panel.link.is_up and not panel.has_quit:
        say(FAREWELL)
        farewell = label(FAREWELL, "farewell")
        farewell.setWindowFlags(Qt.WindowType.SplashScreen | Qt.WindowType.WindowStaysOnTopHint)
        farewell.adjustSize()
        farewell.move(panel.geometry().center() - farewell.rect().center())
        farewell.show()
        QTimer.singleShot(_FAREWELL_MS, app.quit)
        app.exec()
