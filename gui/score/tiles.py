"""Paints a row's notes and curves as tiles, which are cached until their content changes."""

import math
from collections.abc import Callable, Hashable
from functools import cache, lru_cache

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import QBrush, QLinearGradient, QPainter, QPen, QPixmap, QPixmapCache, QPolygonF

from ...model.curves.levels import value_of
from ...model.music.curve import Curve, Floats, SplicedCurve
from ...model.music.steps import FOREVER_S
from ..theme import colour
from .geometry import LOW_ROW, MARGIN, NAMES_WIDTH, Geometry, y_of
from .scene import Notes, PieceLayout, Row

_TILE_PX = 256
_SPILL_PX = 4  # a line this far outside a tile still reaches into it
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
    painter: QPainter, view: Geometry, layout: PieceLayout, row: Row, box: QRectF, due: QRect
) -> None:
    """Paint the columns of a row's grid, notes and curves that lie in `due`.

    Curves are cached only for whole rows: a part is due when a drag has changed them there.
    """
    left = view.left + max(due.left() - NAMES_WIDTH, 0)
    right, is_whole = view.left + due.right() - NAMES_WIDTH, due.width() >= box.width()
    origin = box.topLeft() - QPointF(view.left, 0)
    for x in range(left - left % _TILE_PX, right + 1, _TILE_PX):
        tile = _Tile(layout, row, x, _TILE_PX, view.pixels_per_s, box.height())
        target = tile.box.translated(origin.x() + x, origin.y())
        if is_whole:
            paint_cached(painter, target, tile.cache_key(), tile.paint)
        else:
            tile.paint_background(painter, target)
    if not is_whole and left <= right:
        part = _Tile(layout, row, left, right + 1 - left, view.pixels_per_s, box.height())
        painter.translate(corner := origin + QPointF(left, 0))
        part.paint_curves(painter)
        painter.translate(-corner)


def changed_span_s(old: Curve, new: Curve) -> tuple[float, float] | None:
    """Return the times between which two versions of a curve look different, if they do."""
    if isinstance(old, SplicedCurve) and isinstance(new, SplicedCurve):
        is_same_splice = old.base is new.base and old.span_s == new.span_s
        old, new = (old.new, new.new) if is_same_splice and old.new and new.new else (old, new)
    most = min(len(old), len(new))

    def differences(part: slice) -> bytes:
        differs = old.times_s[part] != new.times_s[part]
        return (differs | (old.values[part] != new.values[part])).tobytes()

    first, last = differences(slice(most)).find(1), differences(slice(-most, None)).rfind(1)
    if first < 0 or last < 0:
        return None if len(old) == len(new) else (0, FOREVER_S)
    from_s = min(old.times_s[first], new.times_s[first]) - _MOVING_GAP_S if first else 0
    return from_s, new.times_s[last + 1 - most] if last + 1 < most else FOREVER_S


@lru_cache(maxsize=64)
def _columns(left: int, width: int, pixels_per_s: float) -> tuple[Floats, Floats, list[float]]:
    """Return the x and the time of each pixel column of a tile, and its first and last time."""
    xs = np.arange(-_SPILL_PX, width + _SPILL_PX + 1, dtype=float)
    times_s = (left - MARGIN + xs) / pixels_per_s
    return xs, times_s, times_s[[0, -1]].tolist()


class _Tile:
    """Some pixel columns of a row. Its grid and notes are cached apart from its curves."""

    def __init__(
        self, layout: PieceLayout, row: Row, left: int, width: int, scale: float, height: float
    ) -> None:
        """`left` counts from the start of the whole row, and `scale` is in pixels a second."""
        self._layout, self._row, self._pixels_per_s = layout, row, scale
        self.box = QRectF(0, 0, width, height)
        self._xs, self._times_s, self._ends_s = _columns(left, width, scale)
        further = {} if row.curve and height < LOW_ROW else row.further
        self._curves = further | ({row.shade: row.curve} if row.curve else {})
        notes = row.notes and row.notes.key
        self._background_key = notes, layout.grid_key, bool(row.no_curve_reason), left, scale

    def cache_key(self) -> Hashable:
        """Return all that `paint` shows."""
        curves = filter(None, (*self._curves.values(), self._row.velocities))
        cropped = (x.around(*self._ends_s) for x in curves)
        points = ((x.times_s.tobytes(), x.values.tobytes()) for x in cropped)
        return self._background_key, self._row.shade, *self._curves, *points

    def _x_of(self, times_s: Floats) -> Floats:
        """Convert times to x positions within the tile."""
        return (times_s - self._times_s[0]) * self._pixels_per_s - _SPILL_PX

    def paint(self, painter: QPainter) -> None:
        self.paint_background(painter, self.box)
        self.paint_curves(painter)

    def paint_background(self, painter: QPainter, target: QRectF) -> None:
        paint_cached(painter, target, self._background_key, self._paint_background)

    def paint_curves(self, painter: QPainter) -> None:
        """Paint any velocity stems, and the curves."""
        box, row, times_s = self.box, self._row, self._times_s
        if row.velocities:
            stems = row.velocities.around(*self._ends_s)
            xs, tops = self._x_of(stems.times_s).round(), y_of(box, stems.values).round()
            for x, top in set(zip(xs.tolist(), tops.tolist(), strict=True)):
                painter.fillRect(QRectF(x, top, 1, box.height() - top - 1), colour(row.shade, 0.3))
                painter.fillRect(QRectF(x, top - 1, 3, 2), colour(row.shade))
        for shade, curve in self._curves.items():
            if row.notes:
                values, is_shown = self._held_values(row.notes, curve.around(*self._ends_s))
            else:
                values = curve.at(times_s)
                is_shown = (times_s >= 0) & (times_s <= self._layout.end_s)
            self._paint_curve(painter, y_of(box, values), is_shown, shade)

    def _held_values(self, notes: Notes, curve: Curve) -> tuple[Floats, np.ndarray]:
        """Return the value in each column, and whether a phrase sounds or the curve moves there."""
        lasts_s = notes.phrases_s[:, 1] + 1 / self._pixels_per_s  # so that the shortest shows
        begun = notes.phrases_s[:, 0].searchsorted(self._times_s, side="right")
        later = curve.times_s.searchsorted(self._times_s, side="right")
        held = later - 1
        gaps_s = curve.times_s.take(later, mode="clip") - curve.times_s.take(held, mode="clip")
        moves = (gaps_s > 0) & (gaps_s < _MOVING_GAP_S)
        sounds = begun > lasts_s.searchsorted(self._times_s)
        return curve.values.take(held, mode="clip"), moves | sounds

    def _paint_curve(self, painter: QPainter, ys: Floats, is_shown: np.ndarray, shade: str) -> None:
        """Paint a tile's curve where `is_shown`. The main curve is bolder, and filled below.

        Qt is far quicker at thin lines than at wide pens, so a bold line is several thin ones.
        """
        height, is_main = self.box.height(), shade == self._row.shade
        is_shown[0] = is_shown[-1] = False
        outline = polygon(self._xs, np.where(is_shown, ys, height - 1))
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

    def _paint_background(self, painter: QPainter) -> None:
        """Paint the tile's background colour, level lines, bar lines and notes."""
        box, layout, notes = self.box, self._layout, self._row.notes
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
        height = self.box.height()
        thickness = min(max(round(height / 28), 1), 5)
        lefts = np.maximum(self._x_of(notes.starts_s[seen]), self._xs[0]).round()
        rights = np.minimum(self._x_of(notes.ends_s[seen]), self._xs[-1]).round()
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
