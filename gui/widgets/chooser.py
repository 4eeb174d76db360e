"""A drop-down list of values, in groups."""

from collections.abc import Mapping

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtGui import QStandardItem, QStandardItemModel, QWheelEvent
from PyQt6.QtWidgets import QComboBox, QListView

Groups = Mapping[str, Mapping[str, str]]  # {heading: {value: display text}}


class Chooser(QComboBox):
    """A drop-down list of grouped values. It emits `chosen` only for the user's own choices."""

    chosen = pyqtSignal(str)

    def __init__(self, groups: Groups) -> None:
        super().__init__()
        self._rows = QStandardItemModel(self)
        self._groups: Groups = {}
        self.setModel(self._rows)
        self.setView(QListView())
        self.setMaxVisibleItems(26)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(5)
        self.set_options(groups)
        self.activated.connect(lambda row: self.chosen.emit(self.itemData(row)))

    def set_options(self, groups: Groups) -> None:
        """Replace the list's items with these groups, if they have changed."""
        if groups == self._groups:
            return
        self._groups = groups
        self.clear()
        for heading, options in groups.items():
            if heading:
                row = QStandardItem(heading.upper())
                font = row.font()
                font.setPixelSize(9)
                font.setBold(True)
                row.setFont(font)
                row.setEnabled(False)
                self._rows.appendRow(row)
            for value, text in options.items():
                self.addItem(text, value)

    def show_value(self, value: str, text: str = "") -> None:
        """Select `value` without emitting `chosen`, adding it if missing. `text` relabels it."""
        if self.findData(value) < 0:
            self.addItem(text or value, value)
        elif text:
            self.setItemText(self.findData(value), text)
        if value != self.currentData():
            self.setCurrentIndex(self.findData(value))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if self.hasFocus():  # a scroll that only passes over must not change the music
            super().wheelEvent(event)
