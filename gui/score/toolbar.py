"""The score window's top row, and the buttons that zoom and fold it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QHBoxLayout, QPushButton, QWidget

from ...bridge.documents.document import View
from ...model.music.lanes import DYNAMICS_LANE, FURTHER_LANES
from ..theme import button, icon, label
from ..widgets.chooser import Chooser
from ..widgets.export import Export, ExportButton
from ..widgets.notice import ErrorLog
from .editor import ScoreEditor

SYNTH, PORT = "synth", "port"
WITH_NOTES = "notes"


class Toolbar(QWidget):
    """The score window's top row: the title, playback, undo, the pencil and MIDI export."""

    def __init__(
        self,
        editor: ScoreEditor,
        make: Callable[[bool], Export],
        errors: ErrorLog,
        original: Path | None,
    ) -> None:
        """Build the row. `make(True)` exports the selection, and `make(False)` the whole piece."""
        super().__init__()
        self.title, self.origin = label(style="brand"), label(style="hint")
        self.play = button("▶  Play", "Play the selected bars (Space)")
        self.play.setFixedWidth(72)
        self.flat = button("Flat", "Hear a flat line in place of each curve (F)", checkable=True)
        self.flat.setShortcut("F")
        self.solo = button("Solo", "Play only the selected tracks (S)", checkable=True)
        self.solo.setShortcut("S")
        self.loop = button("Loop", "Play the bars again and again (O)", checkable=True)
        self.loop.setShortcut("O")
        tip = "Draw the shown lane by hand, on all selected tracks (P)"
        self.pencil = button("Pencil", tip, checkable=True)
        self.pencil.setShortcut("P")
        self.pencil.toggled.connect(editor.use_pencil)
        self.lane = Chooser({"": {x: x.capitalize() for x in (DYNAMICS_LANE, *FURTHER_LANES)}})
        self.lane.setAccessibleName("The lane on show")
        self.lane.setToolTip("The lane that the rows show, and the pencil draws")
        self.lane.chosen.connect(editor.show_lane)
        self.output = Chooser({"": {SYNTH: "FluidSynth", PORT: "Hairpin Out"}})
        self.output.setAccessibleName("Play through")
        self.output.setToolTip("A General MIDI sketch, or your own samplers")
        self.undo = button("↶", "Undo (Ctrl+Z)")
        self.redo = button("↷", "Redo (Ctrl+Shift+Z)")
        self.content = Chooser({"": {WITH_NOTES: "Notes + curve", "curve": "Curve only"}})
        self.content.setAccessibleName("What is dragged out")
        self.selected = ExportButton("⠿ Selection", partial(make, True), errors, original, style="")
        self.whole = ExportButton("⠿ All", partial(make, False), errors, original, style="")
        self.output.setFixedWidth(104)
        self.lane.setFixedWidth(104)
        self.content.setFixedWidth(126)
        self._lay_out()

    def _lay_out(self) -> None:
        logo = label()
        logo.setPixmap(icon().pixmap(QSize(22, 22), self.devicePixelRatioF()))
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 0, 12, 0)
        row.setSpacing(3)
        for widget in (logo, self.title, self.origin):
            row.addWidget(widget)
            row.addSpacing(5)
        row.addStretch()
        for group in (
            (self.play, self.loop, self.solo, self.flat, self.output),
            (self.undo, self.redo),
            (self.pencil, self.lane),
            (self.content, self.selected, self.whole),
        ):
            row.addSpacing(11)
            for each in group:
                row.addWidget(each)

    def refresh(self, shown: View, is_playing: bool, is_working: bool) -> None:
        """Update the title, status and buttons. `is_working` means that curves are being made."""
        metrics = self.title.fontMetrics()
        self.title.setText(metrics.elidedText(shown.title, Qt.TextElideMode.ElideRight, 180))
        self.origin.setText("Drawing…" if is_working else shown.origin)
        self.play.setText("■  Stop" if is_playing else "▶  Play")
        self.undo.setEnabled(shown.can_undo)
        self.redo.setEnabled(shown.can_redo)
        for each in (self.play, self.whole):
            each.setEnabled(bool(shown.piece.tracks))


class ZoomBar(QWidget):
    """The buttons that zoom in time, change the rows' height, and fold resting tracks away."""

    def __init__(self, editor: ScoreEditor) -> None:
        super().__init__()
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(3)

        def add(text: str, tip: str, callback: Callable[[], None]) -> QPushButton:
            row.addWidget(made := button(text, tip, "small"))
            made.clicked.connect(lambda: callback())
            return made

        tip = "Hide the tracks that rest in the selected bars, or in those on show (H)"
        self.fold = button("Fold", tip, "small", checkable=True)
        self.fold.setShortcut("H")
        self.fold.toggled.connect(editor.fold)
        row.addWidget(self.fold)
        self.shorter = add("▴", "Lower rows (Alt and the wheel)", partial(editor.grow_rows, -1))
        self.taller = add("▾", "Taller rows", partial(editor.grow_rows, 1))
        row.addSpacing(11)
        tip = "Zoom out (-, or Ctrl and the wheel)"
        self.zoom_out = add("\N{MINUS SIGN}", tip, partial(editor.zoom, 1 / 1.5))
        self.fit = add("Fit", "Show the whole piece and all its rows (0)", editor.fit)
        self.zoom_in = add("+", "Zoom in (+)", partial(editor.zoom, 1.5))
