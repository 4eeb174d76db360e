"""The score view's window: it puts the parts together, and points them at a source."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from PyQt6.QtCore import QSettings, QTimer, pyqtSignal
from PyQt6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PyQt6.QtWidgets import QHBoxLayout, QMenu, QVBoxLayout

from ...bridge.documents.document import Excerpt, View
from ...bridge.service.client import DocumentClient
from ...model.music.selection import Selection
from ..widgets.controls import Controls
from ..widgets.drop_target import DropTarget
from ..widgets.export import Export, drag_out
from ..widgets.menus import add_item, give_menu
from ..widgets.notice import ErrorLog, StatusLine
from .actions import Actions
from .banner import Banner
from .editor import ScoreEditor
from .geometry import NAMES_WIDTH
from .inspector import Inspector
from .playback import Playback
from .toolbar import SYNTH, WITH_NOTES, Toolbar

_POLL_MS, _EAGER_POLL_MS = 25, 3  # the second while new curves are awaited
_SLOW_S = 0.4  # curves that take longer are said to be on their way
_FIRST_VIEW_S = 64
_PATIENCE_S = 3.0
_ADVICE = "Drag along the ruler to select bars, then choose a marking. Or drag any line up or down."
_EMPTY = "Nothing is remembered yet.\n\nPlay a passage through Hairpin, or drop a file here."


class ScoreWindow(DropTarget):
    closed = pyqtSignal()

    def __init__(
        self,
        source: DocumentClient,
        playback: Playback,
        preferences: QSettings,
        complaints: ErrorLog,
    ) -> None:
        super().__init__()
        self.source, self.notice, self._preferences = source, StatusLine(complaints), preferences
        self._complaints = complaints
        self.editor, self.controls, self.playback = ScoreEditor(), Controls(), playback
        self.editor.empty_hint = _EMPTY
        self.toolbar = Toolbar(self.editor, self._midi, complaints, source.path)
        self.action_bar = Actions(source, self.editor, self.follow)
        self.inspector, self.banner = Inspector(self.controls), Banner()
        self._current_s = time.monotonic()  # when the curves were last up to date
        self._is_framed = False
        self._lay_out()
        self._connect()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(_POLL_MS)
        self.refresh()

    def _lay_out(self) -> None:
        middle, column = QHBoxLayout(), QVBoxLayout(self)
        middle.addWidget(self.editor, 1)
        middle.addWidget(self.inspector)
        middle.setSpacing(0)
        self.notice.setContentsMargins(13, 0, 12, 0)
        column.setContentsMargins(0, 10, 0, 7)
        column.setSpacing(0)
        column.addWidget(self.toolbar)
        column.addSpacing(10)
        column.addWidget(self.action_bar)
        column.addSpacing(10)
        column.addWidget(self.banner)
        column.addLayout(middle, 1)
        column.addWidget(self.notice)
        self.resize(1280, 800)
        self.restoreGeometry(self._preferences.value("score-geometry", b""))
        self.toolbar.output.show_value(self._preferences.value("output", SYNTH))
        self.editor.setFocus()

    def _connect(self) -> None:
        editor, toolbar = self.editor, self.toolbar
        editor.selected.connect(self._show_selection)
        editor.pulled.connect(lambda edit, gesture: self.follow(self.source.steer(edit, gesture)))
        editor.dragged_out.connect(self._drag_tracks)
        self.controls.changed.connect(self._change)
        toolbar.play.clicked.connect(self._play_or_stop)
        toolbar.flat.toggled.connect(self.playback.set_flat)
        toolbar.output.chosen.connect(partial(self._preferences.setValue, "output"))
        toolbar.undo.clicked.connect(lambda: self.follow(self.source.ask("undo")))
        self.banner.undo.clicked.connect(toolbar.undo.click)
        give_menu(self.inspector.take_steering, self._fill_cues)
        self.inspector.keep_for_name.clicked.connect(self._keep_for_name)
        toolbar.redo.clicked.connect(lambda: self.follow(self.source.ask("redo")))
        keys: dict[str, Callable[[], object]] = {
            "Space": toolbar.play.click,
            "Ctrl+Z": toolbar.undo.clicked.emit,
            "Ctrl+Shift+Z Ctrl+Y": toolbar.redo.clicked.emit,
            "Backspace Delete": self.action_bar.clear,
            "Ctrl+A": lambda: editor.select(Selection((), (0.0, editor.scene.sheet.end_beats))),
            "- Ctrl+-": toolbar.zooms[0].click,
            "0 Ctrl+0": toolbar.zooms[1].click,
            "+ = Ctrl++ Ctrl+=": toolbar.zooms[2].click,
            "Ctrl+S": toolbar.whole.click,
            "Ctrl+W": self.close,
            "Esc": self._back_out,
        }
        for words, act in keys.items():
            for key in words.split():
                QShortcut(QKeySequence(key), self).activated.connect(act)

    def follow(self, answer: Future[None]) -> None:
        """Show an edit at once, and its refusal if it is refused."""
        self._complaints.when_done(answer, self)
        self.refresh()

    def refresh(self) -> None:
        shown, editor, now_s = self.source.view, self.editor, time.monotonic()
        self.shown: View = shown
        self._current_s = now_s if shown.is_current else self._current_s
        is_slow = now_s - self._current_s > _SLOW_S
        wanted_ms = _POLL_MS if shown.is_current or is_slow else _EAGER_POLL_MS
        if wanted_ms != self._timer.interval():
            self._timer.setInterval(wanted_ms)
        if editor.show_music(shown.piece, shown.direction, shown.performance):
            self._show_selection()
        if not self._is_framed and editor.scene.sheet.ids and self.isVisible():
            self._frame_opening()
        position_s = self.playback.position_s
        self.toolbar.refresh(shown, position_s is not None, is_slow and bool(shown.piece.tracks))
        if position_s is None and (beats := self.source.position_beats) is not None:
            position_s = editor.scene.sheet.seconds(beats)
        editor.show_playhead(position_s)
        self.banner.show_notice(shown.notice)
        self.setWindowTitle(f"{shown.title} - Hairpin")
        self.notice.refresh(editor.tip or _ADVICE)

    def _frame_opening(self) -> None:
        self._is_framed, editor = True, self.editor
        sheet = editor.scene.sheet
        editor.zoom(0)
        editor.zoom(sheet.end_s / _FIRST_VIEW_S, NAMES_WIDTH)
        first_s = min(sheet.seconds(track.notes[0, 0]) for track in sheet.tracks.values())
        if first_s > editor.view.times_s[1] / 2:  # a passage from late in the song
            editor.along.setValue(int(first_s * editor.view.pixels_per_s))

    def _show_selection(self) -> None:
        self.action_bar.show_selection()
        self.inspector.show_selection(self.editor.scene, self.editor.selection)
        selection = self.editor.selection
        self.toolbar.selected.setEnabled(bool(selection.track_ids or selection.bars))

    def _change(self, values: dict[str, object]) -> None:
        try:
            self.follow(self.source.change(values, self.editor.selection.track_ids or None))
        finally:  # a choice that was refused must not stay on show
            self.refresh()
            self._show_selection()

    def _keep_for_name(self) -> None:
        self.follow(self.source.ask("keep_for_names", self.editor.selection.track_ids or None))

    def _fill_cues(self, menu: QMenu) -> None:
        for answer in wait([self.source.ask("steered_cues")], _PATIENCE_S).done:
            for cue in answer.result():
                when = time.strftime("%d %b %Y, %H:%M", time.localtime(cue.steered_at))
                add_item(menu, f"{cue.name} · {when}", partial(self._take_steering, cue))
        if menu.isEmpty() and (nothing := menu.addAction("No other cue has been steered")):
            nothing.setEnabled(False)

    def _take_steering(self, cue: object) -> None:
        self.follow(self.source.ask("take_steering", cue))

    def _back_out(self) -> None:
        if self.editor.selection == Selection():
            self.close()
        self.editor.select(Selection())

    def _play_or_stop(self) -> None:
        if self.playback.position_s is None:
            through_synth = self.toolbar.output.currentData() == SYNTH
            start = partial(
                self.playback.start, selection=self.editor.selection, through_synth=through_synth
            )
            self._complaints.when_done(self.source.ask("finished", self.shown.key), self, start)
        else:
            self.playback.stop()

    def _midi(self, only_selected: bool) -> Export:
        return self._midi_of(self.editor.selection if only_selected else Selection())

    def _drag_tracks(self) -> None:
        drag_out(self, self._midi_of(self.editor.selection._replace(span=None)), self._complaints)

    def _midi_of(self, selection: Selection) -> Export:
        shown = self.shown
        with_notes = self.toolbar.content.currentData() == WITH_NOTES
        excerpt = Excerpt(selection.track_ids or None, with_notes, selection.bars)
        who, where = self.editor.scene.describe(selection)
        words = shown.title, who if selection.track_ids else "", where if selection.bars else ""
        return ", ".join(filter(None, words)), self.source.ask("exported", shown.key, excerpt)

    def closeEvent(self, _: QCloseEvent | None) -> None:
        if self._timer.isActive():
            self._timer.stop()
            self._preferences.setValue("score-geometry", self.saveGeometry())
            self.playback.close()
            self.source.close()
            self.closed.emit()
