"""What a user does to the panel's widgets."""

import time

import numpy as np
from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt6.QtGui import QDropEvent
from PyQt6.QtTest import QTest

from hairpin.gui.score.geometry import CONDUCTOR, RULER_HEIGHT, y_of
from hairpin.model.files.song import Song

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def choose(chooser, words):
    chooser.showPopup()
    chooser.view().setCurrentIndex(chooser.model().index(chooser.findText(words), 0))
    QTest.keyClick(chooser.view(), Qt.Key.Key_Return)


def from_menu(owner, words):
    owner.menu().aboutToShow.emit()
    next(a for a in owner.menu().actions() if a.text().startswith(words)).trigger()


def until(check):
    give_up_s = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < give_up_s, "it never happened"
        QTest.qWait(2)
    return result


def drop(window, path):
    mime = QMimeData()
    mime.setUrls([QUrl.fromLocalFile(str(path))])
    window.dropEvent(QDropEvent(QPointF(50, 50), Qt.DropAction.CopyAction, mime, LEFT, NO_KEYS))


def opened(panel, path):
    drop(panel, path)
    window = until(lambda: (found := panel.scores.of_file) and found.source.path == path and found)
    settle(window)
    return window, Places(window.editor)


def settle(window):
    until(lambda: window.source.view.is_current)
    window.refresh()


def values(window, name, from_bar=1, to_bar=17):
    settle(window)
    at = Places(window.editor)
    curve = window.editor.scene.row(at.id_of(name)).curve
    return curve.held_at(np.arange(at.time_s(from_bar), at.time_s(to_bar), 0.05) + 1e-4)


def exported(button, folder):
    """The piece in the file that the button gives."""
    (path := folder / "exported.mid").write_bytes(button.make()[1].result(60))
    return Song.read(path).piece


def drag(editor, start, end):
    QTest.mousePress(editor.surface, LEFT, pos=start)
    for step in (1, 2, 3):
        QTest.mouseMove(editor.surface, start + (end - start) * step / 3)
    QTest.mouseRelease(editor.surface, LEFT, pos=end)


class Places:
    """Points of a score's picture. Bars count from 1, and a track is given by its name."""

    def __init__(self, editor):
        self.editor = editor

    def id_of(self, name):
        return next(
            key
            for key in self.editor.scene.piece_layout.ids
            if self.editor.scene.row(key).name == name
        )

    def box(self, name):
        ids = self.editor.scene.piece_layout.ids
        return self.editor.view.box(ids.index(self.id_of(name)) if name else CONDUCTOR)

    def time_s(self, bar):
        return self.editor.scene.piece_layout.seconds(4.0 * (bar - 1))

    def ruler(self, bar):
        return QPoint(round(self.editor.view.x_of(self.time_s(bar))), RULER_HEIGHT - 8)

    def name(self, name):
        return QPoint(60, round(self.box(name).center().y()))

    def row(self, name, bar):
        return QPoint(self.ruler(bar).x(), round(self.box(name).bottom()) - 4)

    def line(self, name, bar):
        curve = self.editor.scene.row(name and self.id_of(name)).curve
        y = y_of(self.box(name), float(curve.held_at(self.time_s(bar))))
        return QPoint(self.ruler(bar).x(), round(y))
