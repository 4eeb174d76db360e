"""Lays out the panel's controls."""

from PyQt6.QtWidgets import QVBoxLayout, QWidget

from ...model.music.instruments import AUTO
from ..theme import button
from ..words import display_lookahead, level_name
from .chooser import Chooser
from .controls import Controls
from .field import Field, Slider, side_by_side

_LOOKAHEADS = ("0", "250ms", "500ms", "1000ms", "2000ms", "1beat", "2beats", "1bar", "2bars")


class Form(QWidget):
    """The panel's main controls in rows. The rest are in the separate widget `more`."""

    def __init__(self, controls: Controls) -> None:
        super().__init__()
        self.lookahead = Chooser({"": {value: display_lookahead(value) for value in _LOOKAHEADS}})
        self.level = Slider("Conduct by hand, from ppp to fff")
        self.level.valueChanged.connect(lambda n: controls.changed.emit({"level": n / 100}))
        self.conducts = button("Auto", "Give the level back to the conductor", checkable=True)
        self.conducts.clicked.connect(
            lambda is_on: controls.changed.emit(
                {"level": AUTO if is_on else self.level.value() / 100}
            )
        )
        self.more = QWidget()
        self._level = Field("Level", self.level, self.conducts)
        fields = controls.fields | {"level": self._level}
        fields["lookahead"] = Field("Look-ahead", self.lookahead)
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
            column = QVBoxLayout(owner)
            column.setContentsMargins(0, 0, 0, 0)
            column.setSpacing(7)
            for line in lines:
                column.addLayout(side_by_side(*(fields[name] for name in line.split())))
        self.more.setContentsMargins(0, 0, 0, 7)
        self.more.hide()

    def show_live(self, lookahead: str, level: float | None) -> None:
        """Show the look-ahead and the level fader. A `level` of None means Auto."""
        self.lookahead.show_value(lookahead, display_lookahead(lookahead))
        self.conducts.setChecked(level is None)
        self.level.show_value(0.5 if level is None else level)
        self._level.reading.setText("conductor" if level is None else level_name(1 + 7 * level))
