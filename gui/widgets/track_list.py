"""The panel's row of channels."""

from typing import NamedTuple

from PyQt6.QtCore import QModelIndex, QRectF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QPainter
from PyQt6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ..connection.link import ALL
from ..theme import SOURCES, colour

_TRACK = Qt.ItemDataRole.UserRole
_HEIGHT = 30


class LiveTrack(NamedTuple):
    """One channel as the list shows it. `key` is its number, or ALL."""

    key: int
    name: str
    level: float = 0.0  # 0 to 1
    source: str = "live"  # a key of theme.SOURCES


class TrackList(QListWidget):
    """A horizontal list of "All" and the channels, in which one can be selected or renamed."""

    renamed = pyqtSignal(int, str)

    def __init__(self) -> None:
        super().__init__()
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setHorizontalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(_HEIGHT + 6)
        self.setItemDelegate(_TrackDelegate(self))
        self.setAccessibleName("Channels")
        self.setToolTip("Choose the channel to see and set. Double-click or F2 names it.")
        self._tracks: list[LiveTrack] = []
        self.itemChanged.connect(self._emit_renamed)
        self.show_tracks([])

    @property
    def key(self) -> int:
        """Return the selected channel's number, or ALL."""
        return self._tracks[max(self.currentRow(), 0)].key

    def choose(self, key: int) -> None:
        """Select that channel, or "All" if it is not listed."""
        keys = [track.key for track in self._tracks]
        self.setCurrentRow(keys.index(key) if key in keys else 0)

    def show_tracks(self, tracks: list[LiveTrack]) -> None:
        """List "All" and these tracks, keeping the selection and any name that is being typed."""
        tracks, before = [LiveTrack(ALL, "All"), *tracks], self._tracks
        key = self.key if before else ALL
        self._tracks = tracks
        self.blockSignals(True)
        if [track.key for track in tracks] != [track.key for track in before]:
            self.clear()
            self.addItems([""] * len(tracks))
            self.choose(key)
            before = []
        # Any change to an item, even of its flags, would wipe what is being typed.
        is_typing = self.state() == QListWidget.State.EditingState and before
        for row, track in enumerate(() if is_typing else tracks):
            if (item := self.item(row)) and item.data(_TRACK) != track:
                item.setText(track.name)
                item.setData(_TRACK, track)
                if track.key != ALL:
                    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        self.blockSignals(False)

    def _emit_renamed(self, item: QListWidgetItem) -> None:
        self.renamed.emit(item.data(_TRACK).key, item.text())


class _TrackDelegate(QStyledItemDelegate):
    """Paints one item of the list: a rounded box with the track's name and level meter."""

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        width = option.fontMetrics.horizontalAdvance(index.data() or "") + 26
        return QSize(min(width, 130), _HEIGHT)

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        if not painter or not (track := index.data(_TRACK)):
            return
        chosen = bool(option.state & QStyle.StateFlag.State_Selected)
        focused = bool(option.state & QStyle.StateFlag.State_HasFocus)
        box = QRectF(option.rect.x() + 0.5, 0.5, option.rect.width() - 5, _HEIGHT - 1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(colour("accent" if focused else "faint" if chosen else "raised"))
        painter.setBrush(colour("hover" if chosen else "window"))
        painter.drawRoundedRect(box, 5, 5)
        name = option.fontMetrics.elidedText(
            track.name, Qt.TextElideMode.ElideRight, int(box.width()) - 14
        )
        painter.setPen(colour("text" if chosen else "dim"))
        lift = 0 if track.key == ALL else -6
        painter.drawText(box.adjusted(0, 0, 0, lift), Qt.AlignmentFlag.AlignCenter, name)
        painter.setPen(Qt.PenStyle.NoPen)
        for shade, level in (("edge", 1), (SOURCES[track.source][1], track.level)):
            if track.key != ALL and level:
                painter.setBrush(colour(shade))
                meter = QRectF(box.x() + 9, box.bottom() - 7, (box.width() - 18) * level, 2.5)
                painter.drawRoundedRect(meter, 1, 1)
        painter.restore()
