"""The programs of test_real_window.py: `FOLDER steer|reopen|revise PORT`, and `FOLDER daw`.

xdotool moves the X server's own pointer. Screenshots are left in the folder.
"""

import pickle
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QMimeData, QPoint, QTimer, QUrl
from PyQt6.QtGui import QDrag
from PyQt6.QtTest import QTest

from hairpin.gui.app import start_qt
from hairpin.gui.panel import Panel
from hairpin.gui.score.geometry import y_of
from hairpin.gui.theme import colour
from hairpin.gui.widgets.drop_target import DropTarget
from hairpin.model.atomic import write_atomically
from support.qt import Places

DAW = QPoint(1400, 100)
FOLDER = Path(sys.argv[1])
SECOND_FILE = next(FOLDER.glob("* v2.mid"), FOLDER / "dropped-2.mid")


def until(check):
    give_up_s = time.monotonic() + 60
    while not check():
        assert time.monotonic() < give_up_s, "it never happened"
        QTest.qWait(10)


def xdotool(*words):
    process = subprocess.Popen(["xdotool", *map(str, words)])
    until(lambda: process.poll() is not None)
    assert process.returncode == 0
    QTest.qWait(50)


def move(widget, point=None):
    at = widget.mapToGlobal(widget.rect().center() if point is None else point)
    return "mousemove", at.x(), at.y()


def click(widget, point=None, times=1):
    xdotool(*move(widget, point), "click", "--repeat", times, "--delay", 30, 1)


def hold_and_move(widget, start, end):
    steps = [move(widget, start + (end - start) * step / 6) for step in range(7)]
    xdotool(*steps[0], "mousedown", 1, *(w for step in steps for w in (*step, "sleep", 0.04)))


class Sitting:
    def __init__(self):
        self.panel = Panel(int(sys.argv[3]))
        self.panel.move(1300, 400)
        self.panel.show()
        self.panel.open_file(FOLDER / "cue.mid")
        until(lambda: self.panel.scores.of_file)
        self.window = self.panel.scores.of_file
        self.window.move(0, 0)
        self.editor, self.buttons = self.window.editor, self.window.action_bar.buttons
        self.surface, self.at = self.editor.surface, Places(self.editor)
        QTest.qWaitForWindowExposed(self.window)
        xdotool("windowfocus", int(self.window.winId()))
        until(self.window.isActiveWindow)

    @property
    def steering(self):
        return self.window.shown.direction.steering

    def curves(self):
        self.window.refresh()
        until(lambda: self.window.shown.is_current)
        rows = map(self.editor.scene.row, self.editor.scene.piece_layout.ids)
        return {row.name: row.curve for row in rows}

    def values(self, from_bar=1, to_bar=151):
        """[tracks, moments]"""
        times_s = np.arange(self.at.time_s(from_bar), self.at.time_s(to_bar), 0.05)
        return np.array([curve.held_at(times_s) for curve in self.curves().values()])

    def drag(self, start, end):
        hold_and_move(self.surface, start, end)
        xdotool("mouseup", 1)

    def photograph(self, name):
        self.curves()
        QTest.qWait(50)
        self.window.screen().grabWindow(0).save(str(FOLDER / f"{name}.png"))

    def photograph_music(self, name):
        xdotool("mousemove", 1290, 890)
        self.surface.grab().save(str(FOLDER / f"{name}.png"))

    def steer(self):
        at, first = self.at, self.values()
        self.photograph("1-opened")

        self.drag(at.ruler(9), at.ruler(17))
        choose_from(self.buttons["cresc."].menu(), "p to ff", lambda: self.photograph("2-menu"))
        click(self.buttons["cresc."])
        until(lambda: self.steering.marks)
        assert self.steering.marks == ((32, "p cresc. to ff", None, 64),)
        means = [self.values(bar, bar + 1).mean() for bar in (10, 13, 16)]
        assert means[0] + 5 < means[1] < means[2] - 5, means
        self.photograph("3-crescendo")

        click(self.surface, at.ruler(25), times=2)
        until(lambda: self.editor.selection.span == (80, 160))
        click(self.buttons["Lock"])
        until(lambda: len(self.steering.locks) == 40)
        verse = self.values(21, 41)
        self.photograph("4-locked")

        locked = self.values()
        click(self.surface, at.row("Flute 2", 6), times=2)
        until(lambda: self.editor.selection.track_ids)
        xdotool("key", "r")
        until(lambda: self.steering.rerolls)
        rerolled = self.values()
        changed = rerolled != locked
        assert set(np.nonzero(changed)[0]) == {1}  # its last value holds through bars 9 to 12
        assert not changed[1, : 8 * 20].any() and not changed[1, 24 * 20 :].any()

        xdotool("key", "Escape")
        hold_and_move(self.surface, grip := at.line("Oboe 1", 3), grip + QPoint(0, 14))
        self.photograph("5-swell")
        xdotool("mouseup", 1)
        until(lambda: self.steering.nudges)
        swell = self.values() - rerolled
        assert set(np.nonzero(swell)[0]) == {4} and swell.min() < -15

        xdotool("key", "ctrl+z")
        click(self.window.toolbar.undo)
        until(lambda: not self.steering.rerolls)
        assert np.array_equal(self.values(), locked) and not np.array_equal(locked, first)
        assert np.array_equal(self.values(21, 41), verse)
        self.check_pixels()
        self.photograph_music("before")
        (FOLDER / "shown.pickle").write_bytes(pickle.dumps(self.curves()))
        xdotool("key", "ctrl+q")
        until(lambda: self.panel.has_quit)

    def check_pixels(self):
        """The line on the screen lies where the values say."""
        xdotool("mousemove", 1290, 890)
        self.editor.grow_rows(3)  # the lowest rows have a fainter line
        picture, ink = self.surface.grab().toImage(), colour("woodwind").blue()
        for name, bar in (("Flute 1", 2.5), ("Flute 2", 15), ("Oboe 1", 19), ("Oboe 3", 14.5)):
            x = self.at.ruler(bar).x()
            value = self.curves()[name].held_at(self.editor.view.time_at(x))
            y = round(y_of(self.at.box(name), float(value)))
            assert max(picture.pixelColor(x, y + d).blue() for d in (-1, 0, 1)) > 0.7 * ink, name
        self.editor.grow_rows(-3)

    def reopen(self):
        assert self.window.shown.is_current  # as soon as it is open, with no model's help
        QTest.qWait(100)
        self.photograph_music("after")
        self.photograph("6-reopened")
        whole = self.window.toolbar.whole
        starts = (whole, whole.rect().center()), (self.surface, self.at.name("Flute 2"))
        for number, (widget, start) in enumerate(starts, start=1):
            drag_to_daw(widget, start, FOLDER / f"dropped-{number}.mid")
        self.take_a_second_file()
        self.panel.close()

    def revise(self):
        """Steers the cue, and then drops its second version on the window."""
        at = self.at
        self.drag(at.ruler(13), at.ruler(17))
        click(self.buttons["fff"])
        self.drag(at.ruler(5), at.ruler(9))
        click(self.buttons["ppp"])
        self.drag(at.ruler(21), at.ruler(25))
        click(self.buttons["Lock"])
        until(lambda: len(self.steering.locks) == 26)
        assert self.window.action_bar.where.text() == "Bars 21 to 24"
        locked = self.values(21.3017, 25)
        self.photograph("7-first-version")
        self.take_a_second_file()
        self.window = self.panel.scores.of_file
        self.editor, self.at = self.window.editor, Places(self.window.editor)
        QTest.qWaitForWindowExposed(self.window)
        self.photograph("8-second-version")
        words = self.window.banner.words.text()
        assert "'cue'" in words and "moved" in words and self.window.banner.isVisible(), words
        # Four bars went in at bar 3, and the old bars 18 and 19 were cut.
        assert self.values(9.1, 13).mean() < 40 and self.values(17.1, 21).mean() > 95
        assert np.array_equal(self.values(23.3017, 27), locked)
        click(self.window.banner.undo)
        until(lambda: not self.steering.marks)
        self.panel.close()

    def take_a_second_file(self):
        """From the DAW, by a real drag onto the open score window."""
        start, end = DAW + QPoint(100, 100), self.surface.mapToGlobal(self.surface.rect().center())
        steps = [start + (end - start) * step / 12 for step in range(13)]
        moves = [word for at in steps for word in ("mousemove", at.x(), at.y(), "sleep", 0.1)]
        xdotool(*moves[:5], "mousedown", 1, *moves, "mouseup", 1)
        until(lambda: self.panel.scores.of_file.source.path == SECOND_FILE)


def choose_from(menu, words, meanwhile):
    """An open menu runs an event loop of its own, so a timer does the choosing."""

    def choose():
        until(menu.isVisible)
        meanwhile()
        action = next(action for action in menu.actions() if action.text() == words)
        click(menu, menu.actionGeometry(action).center())

    menu.aboutToShow.connect(lambda: QTimer.singleShot(100, choose))


def drag_to_daw(widget, start, arrival):
    """So does a drag. The button is held until the DAW has seen it come."""
    (hovering := FOLDER / "hovering").unlink(missing_ok=True)
    end, wiggles = widget.mapFromGlobal(DAW + QPoint(100, 100)), count()

    def wiggle():
        words = (
            ("mouseup", 1)
            if hovering.exists()
            else move(widget, end + QPoint(next(wiggles) % 9, 0))
        )
        subprocess.run(["xdotool", *map(str, words)], check=True)

    xdotool(*move(widget, start), "mousedown", 1)
    timer = QTimer()
    timer.timeout.connect(wiggle)
    timer.start(200)
    until(arrival.exists)
    timer.stop()


def be_a_daw(app):
    class Daw(DropTarget):
        def dragMoveEvent(self, _):
            (FOLDER / "hovering").touch()

        def mouseMoveEvent(self, _):
            mime, drag = QMimeData(), QDrag(self)
            mime.setUrls([QUrl.fromLocalFile(str(SECOND_FILE))])
            drag.setMimeData(mime)
            drag.exec()

    daw, counts = Daw(), count(1)
    daw.dropped.connect(
        lambda path: write_atomically(FOLDER / f"dropped-{next(counts)}.mid", path.read_bytes())
    )
    daw.setGeometry(DAW.x(), DAW.y(), 200, 200)
    daw.show()
    QTest.qWaitForWindowExposed(daw)
    print("ready", flush=True)
    app.exec()


if __name__ == "__main__":
    application = start_qt()
    be_a_daw(application) if sys.argv[2] == "daw" else getattr(Sitting(), sys.argv[2])()
