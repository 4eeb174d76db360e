"""The panel's live piano roll."""

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QBrush, QLinearGradient, QPainterPath, QRegion, QResizeEvent
from PyQt6.QtWidgets import QGridLayout

from ...model.music.curve import Curve
from ..connection.trace import FUTURE_S, PAST_S, Picture
from ..theme import SOURCES, button, colour, label
from .layouts import ROW, laid_out

_TOP = 160  # above 127, to leave room for the badge and the buttons
_FEWEST_SEMITONES = 22
_AXIS_VALUES = 0, 32, 64, 96, 127


class Roll(pg.PlotWidget):
    """A scrolling piano roll of one channel, with the sent and the planned curve over it."""

    def __init__(self) -> None:
        super().__init__(background=colour("well"), enableMenu=False)
        self.setAntialiasing(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)  # the panel handles drops
        self.setMinimumHeight(130)
        self.setAccessibleName("Notes and curve")
        plot = self.getPlotItem()
        plot.hideButtons()
        plot.layout.setContentsMargins(0, 0, 0, 0)
        for side in ("left", "bottom"):
            plot.hideAxis(side)
        self._view = plot.getViewBox()
        self._view.setRange(xRange=(-PAST_S, FUTURE_S), yRange=(-4, _TOP), padding=0)
        self._view.setMouseEnabled(x=False, y=False)
        self._range = pg.LinearRegionItem(
            orientation="horizontal",
            brush=colour("text", 0.025),
            pen=colour("raised"),
            movable=False,
        )
        self._notes = pg.BarGraphItem(x0=[], x1=[], y=[], height=1, pen=pg.mkPen(None))
        self._notes.setOpts(brush=colour("#7f8da6", 0.55))
        self._present = pg.InfiniteLine(0, pen=colour("edge"))
        self._planned = pg.PlotCurveItem(antialias=True)
        self._head = pg.ScatterPlotItem(size=8, pen=None, antialias=True)
        self._head.setZValue(2)
        self._segments: list[pg.PlotCurveItem] = []
        for item in (self._range, self._notes, self._present, self._planned, self._head):
            self._view.addItem(item)
        self._add_axis()
        self._pitches = np.array([55.0, 77.0])  # at the bottom and the top
        self._shown: Picture | None = None

        self.badge, self.hint = label(style="badge"), label(style="hint")
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.hint.setWordWrap(True)
        self.hint.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hint.setContentsMargins(24, 0, 24, 14)
        self.lone_value = button("", "Give the level back to the conductor", "small")
        self.corner = laid_out(ROW, spacing=4)
        overlay = QGridLayout(self)
        overlay.setContentsMargins(10, 6, 6, 6)
        overlay.addWidget(self.badge, 0, 0)
        overlay.addLayout(self.corner, 0, 1)
        overlay.addWidget(self.lone_value, 2, 0, 1, 2, Qt.AlignmentFlag.AlignLeft)
        overlay.addWidget(self.hint, 1, 0, 1, 2)
        overlay.setColumnStretch(0, 1)
        overlay.setRowStretch(1, 1)

    def _add_axis(self) -> None:
        """Add a few controller values along the right edge, each on a faint line."""
        self._axis = pg.ItemGroup()
        for value in _AXIS_VALUES:
            line = pg.PlotCurveItem(
                [-PAST_S, FUTURE_S - 0.55], [value] * 2, pen=colour("text", 0.06)
            )
            number = pg.TextItem(str(value), colour("faint"), anchor=(1, 0.5))
            number.setPos(FUTURE_S, max(value, 3))
            font = self.font()
            font.setPixelSize(9)
            number.setFont(font)
            for item in (line, number):
                item.setParentItem(self._axis)
        self._view.addItem(self._axis)

    def show_lone_value(self, lone_value: tuple[int, int] | None) -> None:
        """Show the controller and the value that have set the level, on a button that clears it."""
        self.lone_value.setVisible(lone_value is not None)
        if lone_value:
            self.lone_value.setText("Level set by CC {} = {}   ✕".format(*lone_value))

    def show_range(self, low: int, high: int) -> None:
        """Shade the band between two controller values."""
        self._range.setRegion((low, high))

    def show_picture(self, picture: Picture) -> None:
        """Draw the picture's notes, curves, source badge and hint, if it has changed."""
        before, self._shown = self._shown, picture
        if picture is before or (not picture.notes and not picture.sent and picture == before):
            return
        words, shade = SOURCES.get(picture.source, ("", ""))
        value = "" if picture.value is None else f"   {picture.value}"
        self.badge.setText(f"●  {words.upper()}{value}" if words else "")
        if before is None or picture.source != before.source:
            self.badge.setStyleSheet(f"color: {shade}" if shade else "")
        self.hint.setText(picture.hint)
        for item in (self._range, self._present, self._axis):
            item.setVisible(not picture.hint)
        self._draw_notes(picture)
        self._draw_curves(picture)

    def _draw_notes(self, picture: Picture) -> None:
        """Draw the notes as bars, and ease the pitch axis towards their range."""
        starts_s, lengths_s, pitches, _ = np.reshape(picture.notes, (-1, 4)).T
        if len(pitches):
            middle = (pitches.min() + pitches.max()) / 2
            half = max(np.ptp(pitches) + 4, _FEWEST_SEMITONES) / 2
            wanted = np.array([middle - half, middle + half])
            # A new highest note slides the others down, where a jump would be hard to follow.
            self._pitches += (wanted - self._pitches) * 0.2
        semitone = 127 / np.ptp(self._pitches)
        self._notes.setOpts(
            x0=starts_s,
            x1=starts_s + np.maximum(lengths_s - 0.025, 0.02),
            y=(pitches - self._pitches[0]) * semitone,
            height=max(0.8 * semitone, 2),
        )

    def _draw_curves(self, picture: Picture) -> None:
        """Draw the sent curve, coloured by its source, and the planned curve as a dotted line."""
        while len(self._segments) < len(picture.sent):
            self._segments.append(pg.PlotCurveItem(antialias=True, fillLevel=-4))
            self._view.addItem(self._segments[-1])
        for item in self._segments[len(picture.sent) :]:
            item.hide()
        for item, (source, curve) in zip(self._segments, picture.sent, strict=False):
            shade = SOURCES[source][1]
            glow = QLinearGradient(0, 127, 0, 0)
            glow.setColorAt(0, colour(shade, 0.28))
            glow.setColorAt(1, colour(shade, 0.0))
            pen = pg.mkPen(shade, width=1.8 * self.devicePixelRatioF())
            item.setData(curve.times_s, curve.values, pen=pen, brush=QBrush(glow))
            item.show()
        planned = picture.planned or Curve.of([], [])
        shade = SOURCES.get(picture.source, SOURCES["live"])[1]
        width = 1.5 * self.devicePixelRatioF()
        pen = pg.mkPen(colour(shade, 0.75), width=width, style=Qt.PenStyle.DotLine)
        self._planned.setData(planned.times_s, planned.values, pen=pen)
        self._head.setData(planned.times_s[:1], planned.values[:1], brush=colour(shade))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        outline = QPainterPath()
        outline.addRoundedRect(QRectF(self.rect()), 6, 6)
        self.setMask(QRegion(outline.toFillPolygon().toPolygon()))
