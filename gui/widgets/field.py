"""A captioned control, and a slider that ignores the mouse wheel unless it has the focus."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtWidgets import QSlider, QWidget

from ..theme import label
from .layouts import COLUMN, ROW, laid_out


class Field(QWidget):
    """A control under its caption. The label `reading` shows its value as text."""

    def __init__(self, name: str, control: QWidget, beside: QWidget | None = None) -> None:
        super().__init__()
        control.setAccessibleName(name)
        self.reading = label(style="caption")
        caption = label(name.upper(), "caption")
        heading = laid_out(
            ROW, caption, self.reading, spacing=2, margins=(2, 0, 2, 0), grows=caption
        )
        self.row = laid_out(ROW, control, *[beside] if beside else (), spacing=8, grows=control)
        self.setLayout(laid_out(COLUMN, heading, self.row, spacing=2))


class Slider(QSlider):
    """A horizontal slider from 0 to `highest`, whose integer value counts hundredths."""

    def __init__(self, tip: str, highest: int = 1) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setRange(0, 100 * highest)
        self.setToolTip(tip)

    def show_value(self, value: float) -> None:
        """Move to `value` without emitting `valueChanged`, unless the user is dragging."""
        if not self.isSliderDown():
            self.blockSignals(True)
            self.setValue(round(100 * value))
            self.blockSignals(False)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        elif event:
            event.ignore()
