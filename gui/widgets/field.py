"""A captioned control, and a slider that ignores the mouse wheel unless it has the focus."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtWidgets import QHBoxLayout, QSlider, QVBoxLayout, QWidget

from ..theme import label


class Field(QWidget):
    """A control under its caption. The label `reading` shows its value as text."""

    def __init__(self, name: str, control: QWidget, beside: QWidget | None = None) -> None:
        super().__init__()
        control.setAccessibleName(name)
        self.reading = label(style="caption")
        heading, column = QHBoxLayout(), QVBoxLayout(self)
        self._row = row = QHBoxLayout()
        heading.addWidget(label(name.upper(), "caption"), 1)
        heading.addWidget(self.reading)
        heading.setContentsMargins(2, 0, 2, 0)
        row.setSpacing(8)
        row.addWidget(control, 1)
        if beside:
            row.addWidget(beside)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addLayout(heading)
        column.addLayout(row)

    def add_beside(self, widget: QWidget) -> None:
        self._row.addWidget(widget)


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


def side_by_side(*fields: QWidget) -> QHBoxLayout:
    """Return a row layout that gives the widgets equal widths."""
    row = QHBoxLayout()
    row.setSpacing(12)
    for field in fields:
        row.addWidget(field, 1)
    return row
