"""The panel's top row."""

from functools import cache, partial

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QIcon, QPainter, QPixmap
from PyQt6.QtWidgets import QHBoxLayout, QInputDialog, QMenu, QWidget

from ...bridge.limits import PORT_PAIRS
from ..connection.link import Link
from ..theme import button, colour, escape_ampersands, icon, label
from .menus import add_item, attach_menu


@cache
def _light_icon(shade: str) -> QIcon:
    """Return the icon of an activity light: a dot of that colour."""
    picture = QPixmap(48, 32)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour(shade))
        painter.drawEllipse(2, 2, 28, 28)
    return QIcon(picture)


class Header(QWidget):
    """The panel's top row: the cue menu, Score, the port menus with their lights, and Panic."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self.cue = button("", "The cue: this piece's settings and remembered passes", "cue")
        self.ports = {
            "in": button("In", "Where the notes come from"),
            "out": button("Out", "Where notes and curve go"),
        }
        self.lit = {"in": "", "out": ""}
        self.panic = button("Panic", "Release every sounding note (Ctrl+.)")
        self.panic.clicked.connect(lambda: link.client.send("/panic"))
        self.score = button("Score", "See and steer the whole piece (Ctrl+E)")
        self.score.setShortcut("Ctrl+E")
        self.more = button("⋯", "Files, memory, always on top, quit")
        self.more.setAccessibleName("More")
        attach_menu(self.cue, self._fill_cues)
        logo = label()
        logo.setPixmap(icon().pixmap(QSize(22, 22), self.devicePixelRatioF()))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(4)
        row.addWidget(logo)
        row.addSpacing(3)
        row.addWidget(label("Hairpin", "brand"))
        row.addSpacing(10)
        row.addWidget(self.cue)
        row.addWidget(self.score)
        row.addStretch()
        for side, port in self.ports.items():
            port.setFlat(True)
            port.setIconSize(QSize(12, 8))
            attach_menu(port, partial(self._fill_ports, side))
            row.addWidget(port)
        row.addWidget(self.panic)
        row.addWidget(self.more)

    def refresh(self) -> None:
        """Update the cue's name and the ports' activity lights."""
        state = self._link.state
        name = state.get("cue") or "No cue"
        elided = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 110)
        self.cue.setText(escape_ampersands(elided))
        for (side, port), is_on in zip(self.ports.items(), self._link.lights, strict=True):
            shade = "light" if is_on else "alarm" if state.get("problem") else "faint"
            if shade != self.lit[side]:
                self.lit[side] = shade
                port.setIcon(_light_icon(shade))

    def _fill_cues(self, menu: QMenu) -> None:
        """Add an item for each cue, and items to create, duplicate and rename one."""
        link, now = self._link, self._link.state.get("cue", "")
        for name in link.listed("cues"):
            add_item(menu, name, partial(link.client.send, "/cue", name), name == now)
        menu.addSeparator()
        add_item(menu, "New…", partial(self._ask_name, "New cue", "/cue/new", ""))
        with_tracks = partial(self._ask_name, "New cue", "/cue/new", "", 1)
        add_item(menu, "New, with these tracks…", with_tracks)
        copy = f"{now} copy" if now else ""
        add_item(menu, "Duplicate…", partial(self._ask_name, "Duplicate", "/cue/duplicate", copy))
        add_item(menu, "Rename…", partial(self._ask_name, "Rename", "/cue/rename", now))

    def _ask_name(self, title: str, address: str, suggestion: str, *extra_args: int) -> None:
        """Ask the user for a cue's name, and send it to that OSC address with `extra_args`."""
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle(title)
        dialog.setLabelText("The cue's name")
        dialog.setTextValue(suggestion)
        dialog.textValueSelected.connect(
            lambda name: self._link.client.send(address, name, *extra_args)
        )
        dialog.open()

    def _fill_ports(self, side: str, menu: QMenu) -> None:
        """Add items that choose the MIDI ports for `side` ("in" or "out") and the channel count."""
        link, address = self._link, f"/midi-{side}"
        chosen = link.listed(address[1:])
        own = f"Hairpin {side.capitalize()} (virtual)"
        add_item(menu, own, partial(link.client.send, address), not chosen)
        available = link.listed("sources" if side == "in" else "destinations")
        for name in dict.fromkeys(chosen + available):
            others = [each for each in chosen if each != name]
            toggled = others if name in chosen else [*others, name]
            add_item(menu, name, partial(link.client.send, address, *toggled), name in chosen)
        menu.addSeparator()
        counts = menu.addMenu("Channels")
        assert counts
        for pairs in range(1, PORT_PAIRS + 1):
            words = f"{16 * pairs}, on {pairs} port{'s' * (pairs > 1)}"
            is_now = 16 * pairs == link.state.get("channels")
            add_item(counts, words, partial(link.client.send, "/ports", pairs), is_now)
