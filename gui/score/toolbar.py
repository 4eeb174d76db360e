"""The score window's top row, and the buttons that zoom and fold it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QPushButton, QWidget

from ...bridge.service.documents.document import View
from ...model.music.lanes import DYNAMICS_LANE, FURTHER_LANES
from ..theme import button, icon, label
from ..widgets.chooser import Chooser
from ..widgets.export import Export, ExportButton
from ..widgets.layouts import ROW, STRETCH, laid_out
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
        tip = "Hear a flat line in place of each curve"
        self.flat = button("Flat", tip, checkable=True, key="F")
        self.solo = button("Solo", "Play only the selected tracks", checkable=True, key="S")
        self.loop = button("Loop", "Play the bars again and again", checkable=True, key="O")
        tip = "Draw the shown lane by hand, on all selected tracks"
        self.pencil = button("Pencil", tip, checkable=True, key="P")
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
        logo = label()
        logo.setPixmap(icon().pixmap(QSize(22, 22), self.devicePixelRatioF()))
        title = logo, 5, self.title, 5, self.origin, 5
        playing = self.play, self.loop, self.solo, self.flat, self.output
        editing = self.undo, self.redo, 11, self.pencil, self.lane
        exporting = self.content, self.selected, self.whole
        entries = *title, STRETCH, 11, *playing, 11, *editing, 11, *exporting
        self.setLayout(laid_out(ROW, *entries, spacing=3, margins=(12, 0, 12, 0)))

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

        def small(text: str, tip: str, callback: Callable[[], None]) -> QPushButton:
            made = button(text, tip, "small")
            made.clicked.connect(lambda: callback())
            return made

        tip = "Hide the tracks that rest in the selected bars, or in those on show"
        self.fold = button("Fold", tip, "small", checkable=True, key="H")
        self.fold.toggled.connect(editor.fold)
        self.shorter = small("▴", "Lower rows (Alt and the wheel)", partial(editor.grow_rows, -1))
        self.taller = small("▾", "Taller rows", partial(editor.grow_rows, 1))
        tip = "Zoom out (-, or Ctrl and the wheel)"
        self.zoom_out = small("\N{MINUS SIGN}", tip, partial(editor.zoom, 1 / 1.5))
        self.fit = small("Fit", "Show the whole piece and all its rows (0)", editor.fit)
        self.zoom_in = small("+", "Zoom in (+)", partial(editor.zoom, 1.5))
        zooms = self.zoom_out, self.fit, self.zoom_in
        self.setLayout(laid_out(ROW, self.fold, self.shorter, self.taller, 11, *zooms, spacing=3))
