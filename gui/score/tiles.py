"""Paints a row's notes and curves as tiles, which are cached until their content changes."""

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
from .geometry import LOW_ROW, MARGIN, NAMES_WIDTH, Geometry, y_of
from .scene import Notes, PieceLayout, Row

_TILE_PX = 256
_XS = np.arange(-4.0, _TILE_PX + 5)  # a line just outside a tile still reaches into it
_AXES = (110, (1, 2, 3, 4, 5, 6, 7, 8)), (55, (1, 3, 6, 8)), (36, (2, 7)), (0, ())
_CACHE_KB = 128 * 1024
_MOVING_GAP_S = 0.5  # a curve with messages this close is shown in a rest too


def polygon(xs: Floats, ys: Floats) -> QPolygonF:
    """Return arrays of x and y as a Qt polygon."""
    return pg.functions.arrayToQPolygonF(xs, ys)


def axis_levels(height: float) -> tuple[int, ...]:
    """Return the levels that a row of this height has room to label."""
    return next(levels for least, levels in _AXES if height >= least)


def bar_step(layout: PieceLayout, pixels_per_s: float, gap: float) -> int:
    """Return the least power of two of bars that is, on average, at least `gap` pixels wide."""
    bar_width = pixels_per_s * layout.end_s / (len(layout.bars) - 1)
    return 2 ** max(int(np.ceil(np.log2(gap / bar_width))), 0)


def _pixel_ratio(painter: QPainter) -> float:
    device = painter.device()
    return device.devicePixelRatioF() if device else 1.0


def paint_cached(
    painter: QPainter, box: QRectF, cache_key: Hashable, paint: Callable[[QPainter], None]
) -> None:
    """Fill `box` with a cached pixmap. `paint` draws it only when `cache_key` is not cached."""
    ratio = _pixel_ratio(painter)
    key = str(hash((cache_key, box.width(), box.height(), ratio)))
    if (picture := QPixmapCache.find(key)) is None:
        picture = QPixmap(math.ceil(box.width() * ratio), math.ceil(box.height() * ratio))
        picture.setDevicePixelRatio(ratio)
        with QPainter(picture) as fresh:
            paint(fresh)
        QPixmapCache.setCacheLimit(_CACHE_KB)
        QPixmapCache.insert(key, picture)
    painter.drawPixmap(box.topLeft(), picture)


def paint_row(
    painter: QPainter, view: Geometry, layout: PieceLayout, row: Row, box: QRectF
) -> None:
    """Paint the visible tiles of a row's grid, notes and curves into `box`."""
    for index in range(view.left // _TILE_PX, (view.left + int(box.width())) // _TILE_PX + 1):
        tile = _Tile(layout, row, index, view.pixels_per_s, box.height())
        target = QRectF(
            NAMES_WIDTH + index * _TILE_PX - view.left, box.top(), _TILE_PX, box.height()
        )
        paint_cached(painter, target, tile.cache_key, tile.paint)


@lru_cache(maxsize=32)
def _tile_times(index: int, pixels_per_s: float) -> tuple[Floats, Floats]:
    """Return the time of each pixel column of a tile, and the first and last of those."""
    times_s = (index * _TILE_PX - MARGIN + _XS) / pixels_per_s
    return times_s, times_s[[0, -1]]


def _cropped(curve: Curve, ends_s: Floats) -> Curve:
    """Return the part of a curve between two times, with one more point on each side."""
    first, last = curve.times_s.searchsorted(ends_s).tolist()
    return curve[max(first - 1, 0) : last + 1]


class _Tile:
    """A fixed-width piece of a row. Its grid and notes are cached apart from its curves."""

    def __init__(
        self, layout: PieceLayout, row: Row, index: int, pixels_per_s: float, height: float
    ) -> None:
        self._layout, self._row, self._pixels_per_s = layout, row, pixels_per_s
        self._box = QRectF(0, 0, _TILE_PX, height)
        self._times_s, self._ends_s = _tile_times(index, pixels_per_s)
        further = {} if row.curve and height < LOW_ROW else row.further
        curves = further | ({row.shade: row.curve} if row.curve else {})
        self._curves = {shade: _cropped(curve, self._ends_s) for shade, curve in curves.items()}
        notes = row.notes and row.notes.key
        self._background_key = (
            notes,
            layout.grid_key,
            bool(row.no_curve_reason),
            index,
            pixels_per_s,
        )
        points = ((s, c.times_s.tobytes(), c.values.tobytes()) for s, c in self._curves.items())
        self._stems = _cropped(row.velocities or Curve.of([], []), self._ends_s)
        stems = self._stems.times_s.tobytes(), self._stems.values.tobytes()
        self.cache_key = self._background_key, *points, *stems

    def _x_of(self, times_s: Floats) -> Floats:
        """Convert times to x positions within the tile."""
        return _XS[0] + (times_s - self._times_s[0]) * self._pixels_per_s

    def paint(self, painter: QPainter) -> None:
        """Paint the tile: its cached background, then velocity stems and curves."""
        paint_cached(painter, self._box, self._background_key, self._paint_background)
        times_s, notes = self._times_s, self._row.notes
        xs, tops = self._x_of(self._stems.times_s).round(), y_of(self._box, self._stems.values)
        for x, top in set(zip(xs.tolist(), tops.round().tolist(), strict=True)):
            stem = QRectF(x, top, 1, self._box.height() - top - 1)
            painter.fillRect(stem, colour(self._row.shade, 0.3))
            painter.fillRect(QRectF(x, top - 1, 3, 2), colour(self._row.shade))
        for shade, curve in self._curves.items():
            if notes:
                ys = y_of(self._box, curve.held_at(times_s))
                is_shown = self._shown_columns(notes, curve)
            else:
                ys = y_of(self._box, curve.at(times_s))
                is_shown = (times_s >= 0) & (times_s <= self._layout.end_s)
            _paint_curve(painter, self._box.height(), ys, is_shown, shade, shade == self._row.shade)

    def _shown_columns(self, notes: Notes, curve: Curve) -> np.ndarray:
        """Return, for each pixel column, whether a phrase sounds or the curve is moving there."""
        lasts_s = notes.phrases_s[:, 1] + 1 / self._pixels_per_s  # so that the shortest shows
        begun = notes.phrases_s[:, 0].searchsorted(self._times_s, side="right")
        around_s = np.concatenate(([-np.inf], curve.times_s, [np.inf]))
        following = around_s.searchsorted(self._times_s)
        moves = around_s[following] - around_s[following - 1] < _MOVING_GAP_S
        return moves | (begun > lasts_s.searchsorted(self._times_s))

    def _paint_background(self, painter: QPainter) -> None:
        """Paint the tile's background colour, level lines, bar lines and notes."""
        box, layout, notes = self._box, self._layout, self._row.notes
        painter.fillRect(box.adjusted(0, 0, 1, 1), colour("well" if notes else "conductor"))
        painter.setPen(colour("text", 0.035))
        for level in axis_levels(box.height()):
            y = round(y_of(box, float(value_of(level))))
            painter.drawLine(QLineF(0, y, box.width(), y))
        painter.setPen(colour("text", 0.07))
        lines_s = layout.bars_s[:: bar_step(layout, self._pixels_per_s, 22)]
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
        shade = colour("note", 0.35 if self._row.no_curve_reason else 0.55)
        for left, top, width in boxes:
            painter.fillRect(QRectF(left, top, max(width - 1, 1), thickness), shade)


@cache
def _fill_gradient(shade: str, height: float) -> QBrush:
    """Return the brush that fills the area under a curve, fading towards the bottom."""
    glow = QLinearGradient(0, 0, 0, height)
    glow.setColorAt(0, colour(shade, 0.34))
    glow.setColorAt(1, colour(shade, 0.03))
    return QBrush(glow)


def _paint_curve(
    painter: QPainter, height: float, ys: Floats, is_shown: np.ndarray, shade: str, is_main: bool
) -> None:
    """Paint a tile's curve where `is_shown`. The main curve is bolder, and filled below.

    Qt is far quicker at thin lines than at wide pens, so a bold line is several thin ones.
    """
    is_shown[0] = is_shown[-1] = False
    outline = polygon(_XS, np.where(is_shown, ys, height - 1))
    edges = ((is_shown[1:] != is_shown[:-1]).nonzero()[0] + 1).reshape(-1, 2).tolist()
    runs = [outline.mid(first, stop - first) for first, stop in edges]
    if is_main:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_fill_gradient(shade, height))
        painter.drawPolygon(outline)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(colour(shade, 1 if is_main else 0.65), 0))
    ratio = _pixel_ratio(painter)
    count = max(round(ratio * (1.7 if is_main and height > 30 else 0.9)), 1)
    for step in range(count):
        offset = (step - (count - 1) / 2) * 0.7 / ratio
        for run in runs:
            painter.drawPolyline(run.translated(offset / 2, offset))
