"""Converts between the view's pixels and times, rows and controller values."""

from dataclasses import dataclass

from PyQt6.QtCore import QRect, QRectF

from ...model.music.lanes import Number

NAMES_WIDTH, RULER_HEIGHT, CONDUCTOR_HEIGHT = 204, 38, 124
ROWS_TOP = RULER_HEIGHT + CONDUCTOR_HEIGHT
CONDUCTOR = -1  # in place of a row's index
MARGIN = 10  # before bar 1
ROW_HEIGHTS = (14, 24, 36, 48, 62, 88, 124, 180)
LOW_ROW = 32  # a lower row has room for one curve and one line of text


@dataclass
class Geometry:
    """The view's size, scroll position and zoom, with conversions to and from pixels."""

    width: int = 0
    height: int = 0
    left: int = 0  # how far the view is scrolled, in pixels
    top: int = 0
    pixels_per_s: float = 16.0
    row_height: int = 62

    def x_of(self, time_s: Number) -> Number:
        """Convert seconds to a horizontal pixel."""
        return NAMES_WIDTH + MARGIN - self.left + time_s * self.pixels_per_s

    def time_at(self, x: float) -> float:
        """Convert a horizontal pixel to seconds."""
        return (x - self.x_of(0.0)) / self.pixels_per_s

    @property
    def times_s(self) -> tuple[float, float]:
        """Return the first and the last time that are in view."""
        return self.time_at(NAMES_WIDTH), self.time_at(self.width)

    def box(self, index: int) -> QRectF:
        """Return a row's rectangle, to the right of the names."""
        width = self.width - NAMES_WIDTH
        if index == CONDUCTOR:
            return QRectF(NAMES_WIDTH, RULER_HEIGHT, width, CONDUCTOR_HEIGHT)
        top = ROWS_TOP + index * self.row_height - self.top
        return QRectF(NAMES_WIDTH, top, width, self.row_height)

    def columns(self, index: int, from_s: float, to_s: float) -> QRect:
        """Return the part of a row between two times, with room for a line's width."""
        box = self.box(index)
        box.setLeft(max(self.x_of(from_s) - 4, NAMES_WIDTH))
        box.setRight(max(min(self.x_of(to_s) + 4, self.width), box.left()))
        return box.toAlignedRect()

    def index_at(self, y: float) -> int:
        """Return the index of the row at `y`, or CONDUCTOR anywhere above the tracks."""
        return CONDUCTOR if y < ROWS_TOP else int(y - ROWS_TOP + self.top) // self.row_height

    def visible(self, count: int) -> range:
        """Return the indices of the tracks' rows that are in view, out of `count`."""
        return range(self.index_at(ROWS_TOP), min(self.index_at(self.height) + 1, count))


def pixels_per_value(box: QRectF) -> float:
    """Return the height of one controller step in that row."""
    return (box.height() - 2 * _padding(box)) / 127


def y_of(box: QRectF, value: Number) -> Number:
    """Return the y of a controller value, 0 to 127, in that row."""
    return box.bottom() - _padding(box) - value * pixels_per_value(box)


def _padding(box: QRectF) -> float:
    """Return the pixels that are left free above and below a row's curve."""
    return min(box.height() / 14, 7)
