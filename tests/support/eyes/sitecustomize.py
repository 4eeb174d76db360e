"""Tells a test what a Qt program shows, and where. It only looks, as a screen reader does.

Python loads this file into the program when its folder is on PYTHONPATH.
"""

import os
import sys
import threading
from multiprocessing.connection import Connection


def shown():
    """Yields the fields of `desk.Seen` for each thing in the window that takes the input."""
    from PyQt6 import QtWidgets as qt

    app = qt.QApplication
    front = app.activePopupWidget() or app.activeModalWidget()
    for widget in [*front.findChildren(qt.QWidget), front] if front else app.allWidgets():
        if not widget.isVisible():
            continue
        whole, things = widget.rect(), []
        if isinstance(widget, qt.QMenu):
            for x in widget.actions():
                things.append(("item", x.text(), widget.actionGeometry(x), x.isChecked()))
        elif isinstance(widget, qt.QListView):
            for row in range(widget.model().rowCount()):
                x = widget.model().index(row, 0)
                box = widget.visualRect(x).translated(widget.viewport().pos())
                things.append(("row", x.data(), box, x == widget.currentIndex()))
        elif isinstance(widget, qt.QPushButton):
            things.append(("button", widget.text(), whole, widget.isChecked()))
        elif isinstance(widget, qt.QComboBox):
            things.append(("chooser", widget.currentText(), whole, False))
        elif isinstance(widget, qt.QLabel):
            things.append(("label", widget.text(), whole, False))
        elif isinstance(widget, qt.QLineEdit):
            things.append(("box", widget.text(), whole, widget.hasFocus()))
        elif type(widget).__name__.endswith("Slider"):
            things.append(("slider", "", whole, False))
        parent, window = widget.parentWidget(), widget.window()
        caption = parent.findChild(qt.QLabel).text() if type(parent).__name__ == "Field" else ""
        for kind, text, box, is_on in things:
            place = box.translated(widget.mapToGlobal(whole.topLeft())).getRect()
            where = caption.capitalize(), widget.toolTip(), window.windowTitle()
            yield kind, text or "", *where, int(window.winId()), place, is_on, widget.isEnabled()


def answer(connection):
    connection.recv()
    while "hairpin.gui.panel" not in sys.modules or not application():
        threading.Event().wait(0.05)
    from PyQt6.QtCore import QObject, pyqtSignal, pyqtSlot

    class Eyes(QObject):
        asked = pyqtSignal()

        @pyqtSlot()
        def look(self):
            connection.send(list(shown()))

    eyes = Eyes()
    eyes.moveToThread(application().thread())
    eyes.asked.connect(eyes.look)
    while True:
        eyes.asked.emit()
        connection.recv()


def application():
    from PyQt6.QtCore import QCoreApplication

    return QCoreApplication.instance()


if descriptor := os.environ.pop("EYES_FD", None):  # so that the program's children have none
    threading.Thread(target=answer, args=(Connection(int(descriptor)),), daemon=True).start()
