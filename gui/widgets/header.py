"""The panel's top row."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QIcon, QPainter, QPixmap
from PyQt6.QtWidgets import QInputDialog, QMenu, QWidget

from ...bridge.common.limits import PORT_PAIRS
from ...bridge.common.midi.ports import PortChoice
from ...bridge.service.client import DocumentClient
from ...bridge.service.requests import Requests
from ...bridge.service.state import BridgeState
from ..theme import button, colour, escape_ampersands, icon, label
from .layouts import ROW, STRETCH, laid_out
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

    def __init__(self, client: DocumentClient, show_edit: Callable[[Future[None]], None]) -> None:
        """Build the row. `show_edit` is called with the future of each edit that is sent."""
        super().__init__()
        self._client, self._show_edit, self._state = client, show_edit, BridgeState()
        self.cue = button("", "The cue: this piece's settings and remembered passes", "cue")
        self.ports = {
            "in": button("In", "Where the notes come from"),
            "out": button("Out", "Where notes and curve go"),
        }
        self.lit = {"in": "", "out": ""}
        self.panic = button("Panic", "Release every sounding note (Ctrl+.)")
        self.clock = label(style="caption")
        self.clock.setToolTip("With MIDI clock from the host, Hairpin knows the place in the song")
        self.score = button("Score", "See and steer the whole piece", key="Ctrl+E")
        self.more = button("⋯", "Files, memory, always on top, quit")
        self.more.setAccessibleName("More")
        attach_menu(self.cue, self._fill_cues)
        logo = label()
        logo.setPixmap(icon().pixmap(QSize(22, 22), self.devicePixelRatioF()))
        for side, port in self.ports.items():
            port.setFlat(True)
            port.setIconSize(QSize(12, 8))
            attach_menu(port, partial(self._fill_ports, side))
        left = logo, 3, label("Hairpin", "brand"), 10, self.cue, self.score
        right = self.clock, *self.ports.values(), self.panic, self.more
        self.setLayout(laid_out(ROW, *left, STRETCH, *right, spacing=4))

    def refresh(self, state: BridgeState, lights: tuple[bool, bool]) -> None:
        """Update the cue's name, the clock's tempo and the ports' activity lights."""
        self._state, name = state, state.cue or "No cue"
        elided = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 90)
        self.cue.setText(escape_ampersands(elided))
        self.clock.setText(f"Clock {state.status.tempo}" if state.status.has_clock else "No clock")
        for (side, port), is_on in zip(self.ports.items(), lights, strict=True):
            shade = "light" if is_on else "alarm" if state.problem else "faint"
            if shade != self.lit[side]:
                self.lit[side] = shade
                port.setIcon(_light_icon(shade))

    def _fill_cues(self, menu: QMenu) -> None:
        """Add an item for each cue, and items to create, duplicate and rename one."""
        ask, now = self._client.ask, self._state.cue
        for name in self._state.cues:
            add_item(menu, name, partial(self._open_cue, name), name == now)
        menu.addSeparator()
        items: list[tuple[str, str, Callable[[str], Future[None]]]] = [
            ("New", "", lambda name: ask(Requests.new_cue, name, False)),
            ("New, with these tracks", "", lambda name: ask(Requests.new_cue, name, True)),
            ("Duplicate", now and f"{now} copy", lambda name: ask(Requests.duplicate_cue, name)),
            ("Rename", now, lambda name: ask(Requests.rename_cue, name)),
        ]
        for title, suggestion, send in items:
            add_item(menu, f"{title}…", partial(self._ask_name, title, suggestion, send))

    def _open_cue(self, name: str) -> None:
        self._show_edit(self._client.ask(Requests.open_cue, name))

    def _ask_name(self, title: str, suggestion: str, send: Callable[[str], Future[None]]) -> None:
        """Ask the user for a cue's name, and give it to `send`."""
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle(title)
        dialog.setLabelText("The cue's name")
        dialog.setTextValue(suggestion)
        dialog.textValueSelected.connect(lambda name: self._show_edit(send(name)))
        dialog.open()

    def _fill_ports(self, side: str, menu: QMenu) -> None:
        """Add items that choose the MIDI ports for `side` ("in" or "out") and the channel count."""
        ports, status, is_in = self._state.ports, self._state.status, side == "in"
        chosen = ports.inputs if is_in else ports.outputs

        def choose(*names: str) -> None:
            self._set_ports(
                ports._replace(inputs=names) if is_in else ports._replace(outputs=names)
            )

        add_item(menu, f"Hairpin {side.capitalize()} (virtual)", choose, not chosen)
        for name in dict.fromkeys(chosen + (status.sources if is_in else status.destinations)):
            others = [each for each in chosen if each != name]
            toggled = others if name in chosen else [*others, name][-PORT_PAIRS:]
            add_item(menu, name, partial(choose, *toggled), name in chosen)
        menu.addSeparator()
        counts = menu.addMenu("Channels")
        assert counts
        for pairs in range(1, PORT_PAIRS + 1):
            words = f"{16 * pairs}, on {pairs} port{'s' * (pairs > 1)}"
            wider = partial(self._set_ports, ports._replace(pairs=pairs))
            add_item(counts, words, wider, pairs == ports.width)

    def _set_ports(self, ports: PortChoice) -> None:
        self._show_edit(self._client.ask(Requests.set_ports, ports))
