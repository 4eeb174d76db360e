"""The score view on a large cue: how fast it scrolls, and how soon a drag is answered."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QEvent, QEventLoop, QPointF, Qt
from PyQt6.QtGui import QMouseEvent, QPixmapCache
from PyQt6.QtWidgets import QApplication

from hairpin.bridge.launch import PrivateBridge
from hairpin.bridge.service.documents.choices import Flags
from hairpin.cli.benchmarks.report import BenchmarkRow
from hairpin.gui.panel import Panel
from hairpin.gui.score.geometry import CONDUCTOR, ROW_HEIGHTS, y_of
from hairpin.gui.score.window import ScoreWindow
from hairpin.gui.theme import apply_theme
from support.cues import made_up_cue, write_cue

from .teaching import taught

_DRAGS = 20


def viewing(path: Path | None = None) -> Iterator[BenchmarkRow]:
    """Qt paints into memory here, as it does for a window, so no display is needed."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    app = QApplication.instance() or QApplication(["Hairpin"])
    assert isinstance(app, QApplication)
    apply_theme(app)
    with tempfile.TemporaryDirectory() as folder, PrivateBridge("--no-midi") as bridge:
        panel = Panel(bridge.port)
        try:
            path = path or write_cue(Path(folder, "cue.mid"), taught(made_up_cue()))
            panel.scores.open_file(path, Flags({"imitate": 1}))
            while not (window := panel.scores.of_file):
                QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            window.resize(1440, 940)
            _show_new_curves(window)
            yield _scrolling(window)
            yield _dragging(window, "as it opens")
            window.editor.grow_rows(-len(ROW_HEIGHTS))
            window.editor.zoom(0)
            yield _dragging(window, "all in view")
        finally:
            panel.close()


def _milliseconds(job: Callable[[], object]) -> float:
    began_s = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - began_s)


def _scrolling(window: ScoreWindow) -> BenchmarkRow:
    """Across and down at once, from corner to corner, through music that is new to the cache."""
    editor, frames = window.editor, 120
    QPixmapCache.clear()
    times_ms = []
    for frame in range(frames):
        for bar in (editor.h_scroll, editor.down):
            bar.setValue(bar.maximum() * frame // frames)
        times_ms.append(_milliseconds(QApplication.processEvents))
    typical, slow = 1000 / np.percentile(times_ms, (50, 95))
    result = f"{typical:.0f} frames a second; {slow:.0f} at the slowest twentieth"
    return BenchmarkRow("Score view, scrolling", result, "30", bool(slow >= 30))


def _show_new_curves(window: ScoreWindow) -> None:
    """Waits in the window's own event loop, so that its polling is timed too."""
    while True:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        if window.shown.is_current and window.shown.direction is window.editor.scene.direction:
            QApplication.processEvents()
            return


def _dragging(window: ScoreWindow, view_name: str) -> BenchmarkRow:
    """From a move of the conductor's line to the painting of every track's new curve."""
    editor, left = window.editor, Qt.MouseButton.LeftButton
    editor.h_scroll.setValue(0)
    line = editor.scene.row(None).curve
    assert line
    grip = QPointF(editor.view.x_of(30.0), y_of(editor.view.box(CONDUCTOR), float(line.at(30))))

    def send(kind: QEvent.Type, lift: float) -> None:
        at, keys = grip - QPointF(0, lift), Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(editor.surface, QMouseEvent(kind, at, at, left, left, keys))

    def move(lift: float) -> None:
        before = editor.scene.performance
        send(QEvent.Type.MouseMove, lift)
        _show_new_curves(window)
        assert editor.scene.performance is not before

    send(QEvent.Type.MouseButtonPress, 0)
    times_ms = [_milliseconds(lambda: move(-4 - step)) for step in range(_DRAGS)]  # noqa: B023
    send(QEvent.Type.MouseButtonRelease, 0)
    median, slow = np.percentile(times_ms, (50, 95))
    result = f"{median:.0f} ms median, {slow:.0f} ms p95"
    return BenchmarkRow(
        f"Score view, a drag to new curves: {view_name}", result, "100 ms", bool(slow <= 100)
    )
