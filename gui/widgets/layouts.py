"""Lays widgets out in a row or a column."""

from typing import Final

from PyQt6.QtWidgets import QBoxLayout, QLayout, QWidget

STRETCH: Final = None
Entry = QWidget | QLayout | int | None  # a number is a gap in pixels, and STRETCH one that grows
ROW, COLUMN = QBoxLayout.Direction.LeftToRight, QBoxLayout.Direction.TopToBottom


def laid_out(
    direction: QBoxLayout.Direction,
    *entries: Entry,
    spacing: int = 0,
    margins: tuple[int, int, int, int] = (0, 0, 0, 0),
    grows: Entry = None,
    is_even: bool = False,
) -> QBoxLayout:
    """Return a ROW or a COLUMN of the entries. Room that is left goes to `grows`, or evenly."""
    layout = QBoxLayout(direction)
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for entry in entries:
        if isinstance(entry, QWidget):
            layout.addWidget(entry, entry is grows or is_even)
        elif isinstance(entry, QLayout):
            layout.addLayout(entry, entry is grows or is_even)
        elif entry is STRETCH:
            layout.addStretch()
        else:
            layout.addSpacing(entry)
    return layout
