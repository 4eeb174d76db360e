"""Paints the steering over a row: locks, re-rolls and drags."""

from PyQt6.QtCore import QLineF, QRectF, Qt
from PyQt6.QtGui import QBrush, QPainter, QPen

from ...model.music.locks import VELOCITIES
from ...model.music.piece import Span
from ..theme import colour
from .frame import font
from .geometry import LOW_ROW, NAMES_WIDTH, Geometry
from .marks import LINE_HEIGHT, label_box, paint_label
from .scene import Row, Scene


class SteeringPainter:
    """Paints the steering over rows during one paint event."""

    def __init__(self, painter: QPainter, view: Geometry, scene: Scene) -> None:
        self._painter, self._view, self._scene = painter, view, scene

    def _x_of(self, beats: float) -> float:
        """Convert beats to a horizontal pixel."""
        return self._view.x_of(self._scene.piece_layout.seconds(beats))

    def span_rect(self, span: Span, box: QRectF) -> QRectF:
        """Return the part of `box` that the span covers, which is empty if it is out of view."""
        left = max(round(self._x_of(span[0])), NAMES_WIDTH - 2)
        right = min(round(self._x_of(span[1])), self._view.width + 2)
        return QRectF(left, box.top(), max(right - left, 0), box.height() - 1)

    def paint(self, row: Row, box: QRectF) -> None:
        """Paint a row's locks, repeats, drags and re-rolls, and any reason for no curve."""
        painter, steering = self._painter, self._scene.steering
        locks = (x for x in steering.locks if row.owner in (None, x.track))
        # A lock that an edit in the DAW has overruled holds no curve any more.
        has_curve = row.owner is not None and row.curve is not None
        own = {
            (x.from_beats, x.to_beats)
            for x in locks
            if x.is_own or (has_curve and x.lanes.keys() <= {VELOCITIES})
        }
        for span in self._scene.locks[row.owner]:
            self._paint_lock(self.span_rect(span, box), span in own)
        for span in self._scene.stale[row.owner]:
            painter.fillRect(
                self.span_rect(span, box), QBrush(colour("alarm", 0.75), Qt.BrushStyle.BDiagPattern)
            )
        for span in self._scene.repeats(row.owner):
            if (band := self.span_rect(span, box)).width() > 50:
                self._paint_label(band.left() + 2, band.top() + 2, "repeat", "dim")
        for points, owner in steering.nudges:
            if owner == row.owner:
                band = self.span_rect((points[0][0], points[-1][0]), box)
                painter.fillRect(band.adjusted(0, band.height() - 2, 0, 0), colour("text", 0.45))
        rerolls = [reroll[:2] for reroll in steering.rerolls if reroll.track == row.owner]
        for span in dict.fromkeys(rerolls):
            self._paint_reroll(self.span_rect(span, box), rerolls.count(span))
        if row.no_curve_reason and not row.lead and box.height() >= LOW_ROW:
            why = f"{row.no_curve_reason[0].upper()}{row.no_curve_reason[1:]}. {row.remedy}".strip()
            self._paint_label(box.left() + 12, box.top() + 3, why, "dim")

    def _paint_lock(self, band: QRectF, is_own: bool) -> None:
        """Tint a locked span and draw a padlock. The user's own curve gets only a tint."""
        painter = self._painter
        if not band.width():
            return
        if is_own:
            painter.fillRect(band, colour("own", 0.12))
            return
        painter.fillRect(band, colour("locked", 0.11))
        for x in (band.left(), band.right() - 1):
            painter.fillRect(QRectF(x, band.top(), 1, band.height()), colour("locked", 0.55))
        if band.width() > 18:
            body = QRectF(band.right() - 15, band.bottom() - 10, 8, 6)
            painter.fillRect(body, colour("locked"))
            painter.setPen(QPen(colour("locked"), 1.2))
            painter.drawArc(QRectF(body.left() + 1.7, body.top() - 4, 4.6, 9), 0, 180 * 16)

    def _paint_reroll(self, band: QRectF, count: int) -> None:
        """Underline a re-rolled span with dashes, and label it with the number of re-rolls."""
        painter, y = self._painter, band.bottom() - 1.5
        if band.width():
            painter.setPen(QPen(colour("text", 0.6), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(band.left(), y, band.right(), y))
            self._paint_label(band.left() + 2, band.bottom() - LINE_HEIGHT, f"↻ {count}", "text")

    def _paint_label(self, x: float, y: float, text: str, shade: str) -> None:
        paint_label(text, font(10), shade, self._painter, label_box(x, y, text, font(10)))
