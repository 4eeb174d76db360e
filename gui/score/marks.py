"""Lays out a row's markings once for each zoom, and paints those that are due."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from PyQt6.QtCore import QLineF, QRectF, Qt
from PyQt6.QtGui import QFont, QFontMetrics, QPainter, QPen

from ...model.music.edits import marking_of
from ...model.music.markings import DYNAMIC_KINDS, LEVEL_NAMES, SWELL_EACH_NOTE
from ...model.music.steering import Mark
from ...model.music.tempo import TempoMap
from ..theme import colour
from ..words import display_name
from .frame import LEFT, font
from .geometry import LOW_ROW

LINE_HEIGHT = 17
_OPEN_HAIRPIN_BEATS = 8  # the drawn length of a hairpin that has no end
_LABEL_PADDING = 8


class MarkLayout:
    """Where a row's marks lie. An x counts from the piece's start, and a y from the row's top."""

    def __init__(
        self, marks: tuple[Mark, ...], tempo: TempoMap, pixels_per_s: float, height: float
    ) -> None:
        self.boxes: list[tuple[QRectF, Mark]] = []  # in which a click chooses each mark
        self._shapes: list[tuple[QRectF, Callable[[QPainter, QRectF], None]]] = []
        self._tempo, self._pixels_per_s, self._height = tempo, pixels_per_s, height
        marks = tuple(sorted(marks, key=lambda x: (x.beats, marking_of(x).hairpin != 0)))
        (self._engrave if height >= LOW_ROW else self._underline)(marks)
        self._ends = np.reshape([(x.left(), x.right()) for x, _ in self._shapes], (-1, 2))

    def paint(self, painter: QPainter, left: float, right: float) -> None:
        """Paint all that lies between two values of x."""
        for index in np.flatnonzero((self._ends[:, 1] > left - 2) & (self._ends[:, 0] < right + 2)):
            box, paint = self._shapes[index]
            paint(painter, box)

    def _xs(self, beats: list[float]) -> list[float]:
        xs: list[float] = (self._tempo.seconds(beats) * self._pixels_per_s).tolist()
        return xs

    def _underline(self, marks: tuple[Mark, ...]) -> None:
        """Show marks as lines under a low row, and name those that fit, leaving the curve clear."""
        small, top = font(9, is_bold=True, is_music=True), self._height - 3
        named_beats = taken = -np.inf
        starts = self._xs([x.beats for x in marks])
        ends = self._xs([x.to_beats or x.beats for x in marks])
        next_xs = np.append(starts, np.inf)[np.searchsorted(starts, starts, "right")].tolist()
        for mark, x, end_x, next_x in zip(marks, starts, ends, next_xs, strict=True):
            text = mark.text.removeprefix("mood=")
            width = _width(text, small) + 3
            if mark.beats == named_beats and mark.to_beats is None:  # as in `p fp`
                x = taken
            if marking_of(mark).hairpin and next_x < x + width:
                text = ""  # its words would hide the next dynamic
            end_x = x + width if mark.to_beats is None else end_x
            self.boxes.append((QRectF(x, top, end_x - x - 1, 3), mark))
            self._shapes.append((QRectF(x, top + 1, end_x - x - 1, 1), _paint_underline))
            if text and taken <= x and x + width <= end_x:
                box = QRectF(x, top - 10, width, 11)
                self._shapes.append((box, partial(_paint_name, text, small)))
                named_beats, taken = mark.beats, x + width

    def _engrave(self, marks: tuple[Mark, ...]) -> None:
        """Put dynamics and hairpins below the music, and settings above it."""
        below, dynamics_end, words_end = self._height - LINE_HEIGHT - 1, -np.inf, -np.inf
        starts = [x.beats for x in marks]
        ends = [_end_beats(marks, index) for index in range(len(marks))]
        for mark, x, end_x in zip(marks, self._xs(starts), self._xs(ends), strict=True):
            marking = marking_of(mark)
            left = right = max(x, dynamics_end)
            level = "auto" if marking.is_auto else _dynamic_name(marking.level)
            if text := f"{level} {marking.accent}".strip():
                face = font(10 if marking.is_auto else 13, not marking.is_auto, is_music=True)
                right = dynamics_end = self._label(left, below, text, face)
            if marking.swell:
                if marking.swell == SWELL_EACH_NOTE:
                    right = self._label(right, below, "each note", font(10))
                self._hairpin(right + 2, (right + end_x) / 2 - 1, below, 1)
                self._hairpin((right + end_x) / 2 + 1, end_x - 3, below, -1)
                right = end_x
            elif marking.hairpin:
                from_x, right = right + 2, end_x
                goal, face = _dynamic_name(marking.goal), font(13, is_bold=True, is_music=True)
                if goal and from_x < (goal_x := end_x - _width(goal, face) - _LABEL_PADDING):
                    self._label(end_x := goal_x, below, goal, face)
                self._hairpin(from_x, end_x - 3, below, marking.hairpin)
            elif mark.to_beats is not None:
                from_x, y = (right, below + 8) if text else (x, 1)
                if from_x < (right := end_x):
                    self._shapes.append((QRectF(from_x, y - 4, right - from_x, 8), _paint_extent))
            if marking.changes or marking.is_example:
                words = ", ".join(_setting_text(name, value) for name, value in marking.changes)
                words, from_x = words or "The rest is played like this", max(x, words_end)
                words_end = self._label(from_x, 2, words, font(10), "accent")
                self.boxes.append((QRectF(from_x, 2, words_end - from_x, LINE_HEIGHT), mark))
            if marking.kinds & DYNAMIC_KINDS:
                self.boxes.append((QRectF(left, below, max(right - left, 0), LINE_HEIGHT), mark))

    def _label(self, x: float, y: float, text: str, face: QFont, shade: str = "text") -> float:
        """Add a label, and return its right edge."""
        box = label_box(x, y, text, face)
        self._shapes.append((box, partial(paint_label, text, face, shade)))
        return box.right()

    def _hairpin(self, left: float, right: float, top: float, sign: int) -> None:
        if left < right:
            box = QRectF(left, top + 3, right - left, 10)
            self._shapes.append((box, partial(_paint_hairpin, sign)))


mark_layout = lru_cache(maxsize=256)(MarkLayout)


def _end_beats(marks: tuple[Mark, ...], index: int) -> float:
    """Return where a mark is drawn to. An open hairpin runs to the next level or hairpin."""
    mark, marking = marks[index], marking_of(marks[index])
    if mark.to_beats or not marking.hairpin:
        return mark.to_beats or mark.beats + _OPEN_HAIRPIN_BEATS / 2
    later = (x for x in marks[index + 1 :] if x.beats > mark.beats)
    ends = (x.beats for x in later if marking_of(x).kinds & {"level", "hairpin"})
    return next(ends, mark.beats + _OPEN_HAIRPIN_BEATS)


@lru_cache(maxsize=1024)
def _width(text: str, face: QFont) -> int:
    return QFontMetrics(face).horizontalAdvance(text)


def label_box(x: float, y: float, text: str, face: QFont) -> QRectF:
    return QRectF(x, y, _width(text, face) + _LABEL_PADDING, LINE_HEIGHT - 1)


def paint_label(text: str, face: QFont, shade: str, painter: QPainter, box: QRectF) -> None:
    """Paint text on a dark background, so that no curve crosses it."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour("well", 0.82))
    painter.drawRoundedRect(box, 3, 3)
    painter.setFont(face)
    painter.setPen(colour(shade))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def _paint_underline(painter: QPainter, box: QRectF) -> None:
    painter.fillRect(box, colour("accent"))


def _paint_name(text: str, face: QFont, painter: QPainter, box: QRectF) -> None:
    painter.setFont(face)
    painter.setPen(colour("accent"))
    painter.drawText(box, LEFT, text)


def _paint_extent(painter: QPainter, box: QRectF) -> None:
    """Draw a dotted line with a hook, as far as a mark holds."""
    painter.setPen(QPen(colour("text", 0.6), 1, Qt.PenStyle.DotLine))
    painter.drawLine(QLineF(box.left(), box.center().y(), box.right(), box.center().y()))
    painter.fillRect(QRectF(box.right() - 2, box.top(), 1, box.height()), colour("text", 0.8))


def _paint_hairpin(sign: int, painter: QPainter, box: QRectF) -> None:
    """Draw a crescendo wedge if `sign` is positive, and otherwise a diminuendo."""
    point, mouth = (box.left(), box.right())[::sign]
    painter.setPen(QPen(colour("text"), 1))
    for y in (box.top(), box.bottom()):
        painter.drawLine(QLineF(point, box.center().y(), mouth, y))


def _dynamic_name(level: float | None) -> str:
    """Return a level's marking, such as "mf", or "" for None."""
    return "" if level is None else LEVEL_NAMES[level]


def _setting_text(name: str, value: object) -> str:
    """Return the label for a mark that changes a setting, such as "min 20" or a mood's name."""
    if name == "mood":
        return display_name(str(value)) if value else "Own mood"
    return f"{name.removesuffix('imum')} {'auto' if value is None else value}"
