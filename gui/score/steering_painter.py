"""Paints the steering over a row: markings, locks, re-rolls and drags."""

from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QBrush, QPainter, QPen

from ...model.music.edits import marking_of
from ...model.music.locks import VELOCITIES
from ...model.music.markings import DYNAMIC_KINDS, LEVEL_NAMES, SWELL_EACH_NOTE
from ...model.music.piece import Span
from ...model.music.steering import Mark
from ..theme import colour
from ..words import display_name
from .frame import draw_text, font
from .geometry import LOW_ROW, NAMES_WIDTH, Geometry
from .scene import Row, Scene

_OPEN_HAIRPIN_BEATS = 8  # the drawn length of a hairpin that has no end
_LINE_HEIGHT = 17


class SteeringPainter:
    """Paints the steering over rows during one paint event, and records where each mark went."""

    def __init__(self, painter: QPainter, view: Geometry, scene: Scene) -> None:
        self._painter, self._view, self._scene = painter, view, scene
        self.labels: list[tuple[QRectF, Mark]] = []  # where each mark was painted

    def _x_of(self, beats: float) -> float:
        """Convert beats to a horizontal pixel."""
        return self._view.x_of(self._scene.piece_layout.seconds(beats))

    def span_rect(self, span: Span, box: QRectF) -> QRectF:
        """Return the part of `box` that the span covers, which is empty if it is out of view."""
        left = max(round(self._x_of(span[0])), NAMES_WIDTH - 2)
        right = min(round(self._x_of(span[1])), self._view.width + 2)
        return QRectF(left, box.top(), max(right - left, 0), box.height() - 1)

    def paint(self, row: Row, box: QRectF) -> None:
        """Paint a row's locks, repeats, drags, re-rolls and marks, and any reason for no curve."""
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
                painter.setFont(font(10))
                self._paint_label(QPointF(band.left() + 2, band.top() + 2), "repeat", "dim")
        for points, owner in steering.nudges:
            if owner == row.owner:
                band = self.span_rect((points[0][0], points[-1][0]), box)
                painter.fillRect(band.adjusted(0, band.height() - 2, 0, 0), colour("text", 0.45))
        rerolls = [reroll[:2] for reroll in steering.rerolls if reroll.track == row.owner]
        for span in dict.fromkeys(rerolls):
            self._paint_reroll(self.span_rect(span, box), rerolls.count(span))
        if row.no_curve_reason and not row.lead and box.height() >= LOW_ROW:
            painter.setFont(font(10))
            why = f"{row.no_curve_reason[0].upper()}{row.no_curve_reason[1:]}. {row.remedy}".strip()
            self._paint_label(QPointF(box.left() + 12, box.top() + 3), why, "dim")
        paint_marks = self._paint_marks if box.height() >= LOW_ROW else self._underline_marks
        paint_marks(self._scene.marks[row.owner], box)

    def _underline_marks(self, marks: list[Mark], box: QRectF) -> None:
        """Show marks as lines under a low row, and name those that fit, leaving the curve clear."""
        self._painter.setFont(font(9, is_bold=True, is_music=True))
        taken = box.left()
        for mark in marks:
            x, text = self._x_of(mark.beats), mark.text.removeprefix("mood=")
            width = self._painter.fontMetrics().horizontalAdvance(text) + 2
            end_x = x + width if mark.to_beats is None else self._x_of(mark.to_beats)
            line = QRectF(x, box.bottom() - 3, end_x - x - 1, 3)
            self._painter.fillRect(line.adjusted(0, 1, 0, -1), colour("accent"))
            self.labels.append((line, mark))
            if taken <= x and x + width <= end_x:
                draw_text(self._painter, QRectF(x, line.top() - 10, width, 11), text, "accent")
                taken = x + width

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
            painter.setFont(font(10))
            self._paint_label(
                QPointF(band.left() + 2, band.bottom() - _LINE_HEIGHT), f"↻ {count}", "text"
            )

    def _paint_label(self, corner: QPointF, text: str, shade: str) -> float:
        """Paint text on a dark background, so that no curve crosses it. Return its right edge."""
        painter = self._painter
        width = painter.fontMetrics().horizontalAdvance(text) + 8
        label_box = QRectF(corner.x(), corner.y(), width, _LINE_HEIGHT - 1)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour("well", 0.82))
        painter.drawRoundedRect(label_box, 3, 3)
        painter.setPen(colour(shade))
        painter.drawText(label_box, Qt.AlignmentFlag.AlignCenter, text)
        return label_box.right()

    def _paint_marks(self, marks: list[Mark], box: QRectF) -> None:
        """Paint dynamics and hairpins below the music and settings above, and fill `labels`."""
        if not marks:
            return
        painter, below = self._painter, box.bottom() - _LINE_HEIGHT - 1
        dynamics_end = words_end = -1e9
        marks = sorted(marks, key=lambda mark: (mark.beats, marking_of(mark).hairpin != 0))
        xs = self._view.x_of(self._scene.piece_layout.tempo.seconds([mark.beats for mark in marks]))
        for index, (mark, x) in enumerate(zip(marks, xs.tolist(), strict=True)):
            if x > box.right():
                break
            marking, is_near = marking_of(mark), x > box.left() - 200
            left, words_left = max(x, dynamics_end), max(x, words_end)
            right = left
            level = "auto" if marking.is_auto else _dynamic_name(marking.level)
            if (text := f"{level} {marking.accent}".strip()) and is_near:
                size = 10 if marking.is_auto else 13
                painter.setFont(font(size, is_bold=not marking.is_auto, is_music=True))
                dynamics_end = self._paint_label(QPointF(max(x, dynamics_end), below), text, "text")
                right = dynamics_end
            if marking.swell:
                end_x = self._x_of(mark.to_beats or mark.beats + _OPEN_HAIRPIN_BEATS / 2)
                if marking.swell == SWELL_EACH_NOTE:
                    painter.setFont(font(10))
                    right = self._paint_label(QPointF(right, below), "each note", "text")
                self._paint_hairpin(right + 2, (right + end_x) / 2 - 1, below + 8, 1)
                self._paint_hairpin((right + end_x) / 2 + 1, end_x - 3, below + 8, -1)
                right = end_x
            elif mark.to_beats is not None and not marking.hairpin:
                y = below + 8 if text else box.top() + 1
                right = self._paint_extent(right if text else x, self._x_of(mark.to_beats), y)
            if marking.hairpin:
                later = (m for m in marks[index + 1 :] if m.beats > mark.beats)
                ends = (m.beats for m in later if marking_of(m).kinds & {"level", "hairpin"})
                end_x = self._x_of(mark.to_beats or next(ends, mark.beats + _OPEN_HAIRPIN_BEATS))
                right = end_x
                if goal := _dynamic_name(marking.goal):
                    painter.setFont(font(13, is_bold=True, is_music=True))
                    end_x -= painter.fontMetrics().horizontalAdvance(goal) + 8
                    self._paint_label(QPointF(end_x, below), goal, "text")
                self._paint_hairpin(max(x, dynamics_end) + 2, end_x - 3, below + 8, marking.hairpin)
            if is_near and (marking.changes or marking.is_example):
                painter.setFont(font(10))
                words = ", ".join(_setting_text(name, value) for name, value in marking.changes)
                words = words or "The rest is played like this"
                words_end = self._paint_label(
                    QPointF(max(x, words_end), box.top() + 2), words, "accent"
                )
                self.labels.append(
                    (QRectF(words_left, box.top() + 2, words_end - words_left, _LINE_HEIGHT), mark)
                )
            if marking.kinds & DYNAMIC_KINDS:
                self.labels.append((QRectF(left, below, max(right - left, 0), _LINE_HEIGHT), mark))

    def _paint_extent(self, left: float, right: float, y: float) -> float:
        """Draw a dotted line with a hook, as far as a mark holds. Return `right`."""
        if right > max(left, NAMES_WIDTH):
            self._painter.setPen(QPen(colour("text", 0.6), 1, Qt.PenStyle.DotLine))
            self._painter.drawLine(
                QLineF(max(left, NAMES_WIDTH), y, min(right, self._view.width), y)
            )
            self._painter.fillRect(QRectF(right - 2, y - 4, 1, 8), colour("text", 0.8))
        return right

    def _paint_hairpin(self, left: float, right: float, y: float, sign: int) -> None:
        """Draw a crescendo wedge if `sign` is positive, and otherwise a diminuendo."""
        if right > max(left, NAMES_WIDTH):
            point, mouth = (left, right) if sign > 0 else (right, left)
            self._painter.setPen(QPen(colour("text"), 1))
            for opening in (-5, 5):
                self._painter.drawLine(QLineF(point, y, mouth, y + opening))


def _dynamic_name(level: float | None) -> str:
    """Return a level's marking, such as "mf", or "" for None."""
    return "" if level is None else LEVEL_NAMES[level]


def _setting_text(name: str, value: object) -> str:
    """Return the label for a mark that changes a setting, such as "min 20" or a mood's name."""
    if name == "mood":
        return display_name(str(value)) if value else "Own mood"
    return f"{name.removesuffix('imum')} {'auto' if value is None else value}"
