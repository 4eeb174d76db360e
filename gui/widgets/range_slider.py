"""A slider with two handles, for the min and the max."""

from PyQt6.QtCore import QPointF, Qt, pyqtSignal
from PyQt6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import QWidget

from ..theme import colour

_RADIUS = 7
_KEY_STEPS: dict[int, int] = {
    Qt.Key.Key_Left: -1,
    Qt.Key.Key_Down: -1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Up: 1,
    Qt.Key.Key_PageDown: -10,
    Qt.Key.Key_PageUp: 10,
    Qt.Key.Key_Home: -127,
    Qt.Key.Key_End: 127,
}


class RangeSlider(QWidget):
    """A slider with a low and a high handle, from 0 to 127. `moved` emits the user's changes."""

    moved = pyqtSignal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self.ends = [0, 127]
        self._is_auto = True
        self._handle = 0  # the one that the keys or the mouse move
        self._is_undecided = False  # the handles overlap, so the next move picks one
        self.setMinimumSize(100, 26)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setToolTip(
            "The lowest and highest value. Arrows move a handle; Space picks the other."
        )

    def show_range(self, low: int, high: int, is_auto: bool) -> None:
        """Set both handles without emitting `moved`. An automatic range is drawn dimmed."""
        if ([low, high], is_auto) != (self.ends, self._is_auto):
            self.ends, self._is_auto = [low, high], is_auto
            self.update()

    def point_of(self, value: int) -> QPointF:
        """Return the position in the widget of a handle at that value."""
        return QPointF(_RADIUS + (self.width() - 2 * _RADIUS) * value / 127, self.height() / 2)

    def _value_at(self, event: QMouseEvent) -> int:
        """Return the value under the mouse, which may lie outside 0 to 127."""
        return round(127 * (event.position().x() - _RADIUS) / (self.width() - 2 * _RADIUS))

    def _move_handle(self, value: int) -> None:
        """Move the active handle to `value`, but not past the other, and emit `moved`."""
        lowest, highest = (self.ends[0], 127) if self._handle else (0, self.ends[1])
        self.ends[self._handle] = min(max(value, lowest), highest)
        self.update()
        self.moved.emit(*self.ends)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._handle = int(self._value_at(event) > sum(self.ends) / 2)
            self._is_undecided = self.ends[0] == self.ends[1]
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event:
            value = self._value_at(event)
            if self._is_undecided and value != self.ends[0]:
                self._handle, self._is_undecided = int(value > self.ends[0]), False
            self._move_handle(value)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in _KEY_STEPS:
            self._move_handle(self.ends[self._handle] + _KEY_STEPS[event.key()])
        elif event and event.key() == Qt.Key.Key_Space:
            self._handle = 1 - self._handle
            self.update()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, _: QPaintEvent | None) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        span = colour("accent", 0.45 if self._is_auto else 1)
        span = span if self.isEnabled() else colour("edge")
        for shade, ends in ((colour("edge"), (0, 127)), (span, self.ends)):
            painter.setPen(QPen(shade, 4, cap=Qt.PenCapStyle.RoundCap))
            painter.drawLine(self.point_of(ends[0]), self.point_of(ends[1]))
        painter.setPen(Qt.PenStyle.NoPen)
        for handle in (1 - self._handle, self._handle) if self.isEnabled() else ():
            is_held = self.hasFocus() and handle == self._handle
            painter.setBrush(colour("accent" if is_held else "dim" if self._is_auto else "text"))
            painter.drawEllipse(self.point_of(self.ends[handle]), _RADIUS, _RADIUS)
