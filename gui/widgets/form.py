"""Lays out the panel's controls."""

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QWidget

from ...bridge.service.state import BridgeState
from ..theme import button
from ..words import display_lookahead, level_name
from .chooser import Chooser
from .controls import Controls
from .field import Field, Slider
from .layouts import COLUMN, ROW, laid_out

_LOOKAHEADS = ("0", "250ms", "500ms", "1000ms", "2000ms", "1beat", "2beats", "1bar", "2bars")


class Form(QWidget):
    """The panel's main controls in rows. The rest are in the separate widget `more`."""

    conducted = pyqtSignal(object)  # the level from 0 to 1, or None for Auto

    def __init__(self, controls: Controls) -> None:
        super().__init__()
        self.lookahead = Chooser({"": {value: display_lookahead(value) for value in _LOOKAHEADS}})
        self.level = Slider("Conduct by hand, from ppp to fff")
        self.level.valueChanged.connect(lambda n: self.conducted.emit(n / 100))
        self.conducts = button("Auto", "Give the level back to the conductor", checkable=True)
        self.conducts.clicked.connect(
            lambda is_on: self.conducted.emit(None if is_on else self.level.value() / 100)
        )
        tip = "On: you moved the track earlier, so notes are placed where they are heard"
        self.sent_early = button("Sent early", tip, checkable=True)
        tip = "While the song plays, store changes of mood, range and level where you make them"
        self.write = button("Write", tip, "write", checkable=True)
        self.more = QWidget()
        self._level = Field("Level", self.level, self.conducts)
        fields = controls.fields | {"level": self._level}
        fields["lookahead"] = Field("Look-ahead", self.lookahead, self.sent_early)
        fields["mood"].row.addWidget(self.write)
        rows = {
            self: ("mood instrument role", "range variation", "lookahead model controller"),
            self.more: (
                "level depth",
                "together velocity",
                "library guide-cc own",
                "expression vibrato",
            ),
        }
        for owner, lines in rows.items():
            named = ([fields[name] for name in line.split()] for line in lines)
            even = (laid_out(ROW, *each, spacing=12, is_even=True) for each in named)
            owner.setLayout(laid_out(COLUMN, *even, spacing=7))
        self.more.setContentsMargins(0, 0, 0, 7)
        self.more.hide()

    def show_live(self, state: BridgeState, level: float | None) -> None:
        """Show the look-ahead, Write and the level fader. A `level` of None means Auto."""
        lookahead = str(state.lookahead)
        self.sent_early.setChecked(state.is_sent_early)
        self.sent_early.setEnabled(bool(state.lookahead.amount))
        self.write.setChecked(state.writes)
        self.lookahead.show_value(lookahead, display_lookahead(lookahead))
        self.conducts.setChecked(level is None)
        self.level.show_value(0.5 if level is None else level)
        self._level.reading.setText("conductor" if level is None else level_name(1 + 7 * level))
