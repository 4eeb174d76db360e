"""A row's notes and curves, painted in tiles that are kept for as long as they show the same."""

import math
from collections.abc import Callable, Hashable
from functools import cache, lru_cache

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QLineF, QRectF, Qt
from PyQt6.QtGui import QBrush, QLinearGradient, QPainter, QPen, QPixmap, QPixmapCache, QPolygonF

from ...model.curves.levels import value_of
from ...model.music.curve import Curve, Floats
from ..theme import colour
from .geometry import MARGIN, NAMES_WIDTH, Geometry, y_of
from .scene import Notes, PieceLayout, Row

_WIDTH = 256
_XS = np.arange(-4.0, _WIDTH + 5)  # a line just outside a tile still reaches into it
_AXES = (110, (1, 2, 3, 4, 5, 6, 7, 8)), (55, (1, 3, 6, 8)), (36, (2, 7)), (0, ())
_CACHE_KB = 128 * 1024
_MOVING_GAP_S = 0.5  # a curve with messages this close is shown in a rest too


def polygon(xs: Floats, ys: Floats) -> QPolygonF:
    return pg.functions.arrayToQPolygonF(xs, ys)


def axis_levels(height: float) -> tuple[int, ...]:
    """Those that a row of this height has room to name."""
    return next(levels for least, levels in _AXES if height >= least)


def bar_step(sheet: PieceLayout, pixels_per_s: float, gap: float) -> int:
    """Every how many bars something is drawn, to be about `gap` pixels apart."""
    bar_width = pixels_per_s * sheet.end_s / (len(sheet.bars) - 1)
    return 2 ** max(int(np.ceil(np.log2(gap / bar_width))), 0)


def _pixel_ratio(painter: QPainter) -> float:
    device = painter.device()
    return device.devicePixelRatioF() if device else 1.0


def paint_kept(
    painter: QPainter, box: QRectF, look: Hashable, paint: Callable[[QPainter], None]
) -> None:
    """Fills `box` with a picture that `paint` makes only when `look` is new."""
    ratio = _pixel_ratio(painter)
    key = str(hash((look, box.width(), box.height(), ratio)))
    if (picture := QPixmapCache.find(key)) is None:
        picture = QPixmap(math.ceil(box.width() * ratio), math.ceil(box.height() * ratio))
        picture.setDevicePixelRatio(ratio)
        with QPainter(picture) as fresh:
            paint(fresh)
        QPixmapCache.setCacheLimit(_CACHE_KB)
        QPixmapCache.insert(key, picture)
    painter.drawPixmap(box.topLeft(), picture)


def paint_row(painter: QPainter, view: Geometry, sheet: PieceLayout, row: Row, box: QRectF) -> None:
    for index in range(view.left // _WIDTH, (view.left + int(box.width())) // _WIDTH + 1):
        tile = _Tile(sheet, row, index, view.pixels_per_s, box.height())
        place = QRectF(NAMES_WIDTH + index * _WIDTH - view.left, box.top(), _WIDTH, box.height())
        paint_kept(painter, place, tile.look, tile.paint)


@lru_cache(maxsize=32)
def _times_of(index: int, pixels_per_s: float) -> tuple[Floats, Floats]:
    """Those of a tile's every pixel, and of its ends."""
    times_s = (index * _WIDTH - MARGIN + _XS) / pixels_per_s
    return times_s, times_s[[0, -1]]


def _within(curve: Curve, ends_s: Floats) -> Curve:
    first, last = curve.times_s.searchsorted(ends_s).tolist()
    inside = slice(max(first - 1, 0), last + 1)
    return Curve(curve.times_s[inside], curve.values[inside])


class _Tile:
    """Its ground of grid and notes is kept apart, since steering changes only the curves."""

    def __init__(
        self, sheet: PieceLayout, row: Row, index: int, pixels_per_s: float, height: float
    ) -> None:
        self._sheet, self._row, self._pixels_per_s = sheet, row, pixels_per_s
        self._box = QRectF(0, 0, _WIDTH, height)
        self._times_s, self._ends_s = _times_of(index, pixels_per_s)
        curves = row.further | ({row.shade: row.curve} if row.curve else {})
        self._curves = {shade: _within(curve, self._ends_s) for shade, curve in curves.items()}
        notes = row.notes and row.notes.key
        self._ground = notes, sheet.grid_key, bool(row.why_alone), index, pixels_per_s
        points = ((s, c.times_s.tobytes(), c.values.tobytes()) for s, c in self._curves.items())
        self._stems = _within(row.velocities or Curve.of([], []), self._ends_s)
        self.look = self._ground, *points, self._stems.values.tobytes()

    def _x_of(self, times_s: Floats) -> Floats:
        return _XS[0] + (times_s - self._times_s[0]) * self._pixels_per_s

    def paint(self, painter: QPainter) -> None:
        paint_kept(painter, self._box, self._ground, self._paint_ground)
        times_s, notes = self._times_s, self._row.notes
        xs, tops = self._x_of(self._stems.times_s).round(), y_of(self._box, self._stems.values)
        for x, top in set(zip(xs.tolist(), tops.round().tolist(), strict=True)):
            stem = QRectF(x, top, 1, self._box.height() - top - 1)
            painter.fillRect(stem, colour(self._row.shade, 0.3))
            painter.fillRect(QRectF(x, top - 1, 3, 2), colour(self._row.shade))
        for shade, curve in self._curves.items():
            if notes:
                ys, is_shown = y_of(self._box, curve.held_at(times_s)), self._is_heard(notes, curve)
            else:
                ys = y_of(self._box, curve.at(times_s))
                is_shown = (times_s >= 0) & (times_s <= self._sheet.end_s)
            _paint_curve(painter, self._box.height(), ys, is_shown, shade, shade == self._row.shade)

    def _is_heard(self, notes: Notes, curve: Curve) -> np.ndarray:
        lasts_s = notes.phrases_s[:, 1] + 1 / self._pixels_per_s  # so that the shortest shows
        begun = notes.phrases_s[:, 0].searchsorted(self._times_s, side="right")
        around_s = np.concatenate(([-np.inf], curve.times_s, [np.inf]))
        following = around_s.searchsorted(self._times_s)
        moves = around_s[following] - around_s[following - 1] < _MOVING_GAP_S
        return moves | (begun > lasts_s.searchsorted(self._times_s))

    def _paint_ground(self, painter: QPainter) -> None:
        box, sheet, notes = self._box, self._sheet, self._row.notes
        painter.fillRect(box.adjusted(0, 0, 1, 1), colour("well" if notes else "conductor"))
        painter.setPen(colour("text", 0.035))
        for level in axis_levels(box.height()):
            y = round(y_of(box, float(value_of(level))))
            painter.drawLine(QLineF(0, y, box.width(), y))
        painter.setPen(colour("text", 0.07))
        lines_s = sheet.bars_s[:: bar_step(sheet, self._pixels_per_s, 22)]
        for x in self._x_of(lines_s[slice(*lines_s.searchsorted(self._ends_s))]).round():
            painter.drawLine(QLineF(x, 0, x, box.height()))
        painter.fillRect(QRectF(0, box.height() - 1, box.width() + 1, 2), colour("raised"))
        if notes:
            self._paint_notes(painter, notes)

    def _paint_notes(self, painter: QPainter, notes: Notes) -> None:
        seen = (notes.ends_s > self._ends_s[0]) & (notes.starts_s < self._ends_s[1])
        height = self._box.height()
        thickness = min(max(round(height / 28), 1), 5)
        lefts = np.maximum(self._x_of(notes.starts_s[seen]), _XS[0]).round()
        rights = np.minimum(self._x_of(notes.ends_s[seen]), _XS[-1]).round()
        tops = (height * (0.86 - 0.72 * notes.heights[seen]) - thickness / 2).round()
        boxes = set(zip(lefts.tolist(), tops.tolist(), (rights - lefts).tolist(), strict=True))
        shade = colour("note", 0.35 if self._row.why_alone else 0.55)
        for left, top, width in boxes:
            painter.fillRect(QRectF(left, top, max(width - 1, 1), thickness), shade)


@cache
def _glow(shade: str, height: float) -> QBrush:
    glow = QLinearGradient(0, 0, 0, height)
    glow.setColorAt(0, colour(shade, 0.34))
    glow.setColorAt(1, colour(shade, 0.03))
    return QBrush(glow)


def _paint_curve(
    painter: QPainter, height: float, ys: Floats, is_shown: np.ndarray, shade: str, leads: bool
) -> None:
    """Qt is far quicker at hairlines than at wide pens, so a bold line is several of them."""
    is_shown[0] = is_shown[-1] = False
    outline = polygon(_XS, np.where(is_shown, ys, height - 1))
    edges = ((is_shown[1:] != is_shown[:-1]).nonzero()[0] + 1).reshape(-1, 2).tolist()
    runs = [outline.mid(first, stop - first) for first, stop in edges]
    if leads:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_glow(shade, height))
        painter.drawPolygon(outline)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(colour(shade, 1 if leads else 0.65), 0))
    ratio = _pixel_ratio(painter)
    count = max(round(ratio * (1.7 if leads and height > 30 else 0.9)), 1)
    for step in range(count):
        offset = (step - (count - 1) / 2) * 0.7 / ratio
        for run in runs:
            painter.drawPolyline(run.translated(offset / 2, offset))
