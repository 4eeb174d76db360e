"""The score window, which joins the editor, toolbars and inspector to one document."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from PyQt6.QtCore import QSettings, QTimer, pyqtSignal
from PyQt6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PyQt6.QtWidgets import QMenu

from ...bridge.service.client import DocumentClient
from ...bridge.service.cues.finding import CueSummary
from ...bridge.service.documents.document import Notice, View
from ...bridge.service.requests import Requests
from ...model.curves.realise.shorts import lost_velocities
from ...model.files.writing import Excerpt
from ...model.music.selection import Selection
from ..widgets.controls import Controls
from ..widgets.drop_target import DropTarget
from ..widgets.export import Export, drag_out
from ..widgets.layouts import COLUMN, ROW, laid_out
from ..widgets.menus import add_item, attach_menu, in_pages
from ..widgets.notice import ErrorLog, StatusLine
from .actions import Actions
from .banner import Banner
from .editor import ScoreEditor
from .geometry import NAMES_WIDTH
from .inspector import Inspector
from .playback import Playback
from .toolbar import SYNTH, WITH_NOTES, Toolbar, ZoomBar

_POLL_MS = 25
_SLOW_S = 0.4  # after this long, the toolbar says that curves are being drawn
_FIRST_VIEW_S = 64
_TIMEOUT_S = 3.0
_ADVICE = "Drag along the ruler to select bars, then choose a marking. Or drag any line up or down."
_EMPTY = "Nothing is remembered yet.\n\nPlay a passage through Hairpin, or drop a file here."


class ScoreWindow(DropTarget):
    """A window that shows and edits one document of the service: a file, project or passes."""

    closed, _curves_came = pyqtSignal(), pyqtSignal()

    def __init__(
        self,
        source: DocumentClient,
        playback: Playback,
        preferences: QSettings,
        errors: ErrorLog,
    ) -> None:
        super().__init__()
        self.source, self.notice, self._preferences = source, StatusLine(errors), preferences
        self._errors = errors
        self.editor, self.controls, self.playback = ScoreEditor(), Controls(is_live=False), playback
        self.editor.empty_hint = _EMPTY
        self.toolbar = Toolbar(self.editor, self._export_midi, errors, source.path)
        self.action_bar = Actions(source, self.editor, self.show_edit)
        self.inspector, self.zoom_bar = Inspector(self.controls), ZoomBar(self.editor)
        self.banner, self.export_banner = Banner(), Banner()
        self._current_s = time.monotonic()  # when the curves were last up to date
        self._has_initial_zoom = False
        self._lay_out()
        self._connect()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(_POLL_MS)
        self._curves_came.connect(self.refresh)
        source.on_curves = self._curves_came.emit
        self.refresh()

    def _lay_out(self) -> None:
        self.notice.setFixedHeight(28)  # two lines, so that a long tip does not move the rows
        top = self.toolbar, 8, self.action_bar, 8, self.banner, self.export_banner
        middle = laid_out(ROW, self.editor, self.inspector, grows=self.editor)
        status = self.notice, self.zoom_bar
        bottom = laid_out(ROW, *status, margins=(13, 0, 12, 0), grows=self.notice)
        self.setLayout(laid_out(COLUMN, *top, middle, bottom, margins=(0, 8, 0, 0), grows=middle))
        self.resize(1280, 800)
        self.restoreGeometry(self._preferences.value("score-geometry", b""))
        self.toolbar.output.show_value(self._preferences.value("output", SYNTH))
        self.toolbar.content.show_value(self._preferences.value("export", WITH_NOTES))
        self.inspector.more.setChecked(self._preferences.value("score-more", False, bool))
        self.editor.setFocus()

    def _connect(self) -> None:
        """Connect the widgets' signals, and set up the keyboard shortcuts."""
        editor, toolbar = self.editor, self.toolbar
        editor.selected.connect(self._show_selection)
        editor.edited.connect(lambda edit, key: self.show_edit(self.source.steer(edit, key)))
        editor.dragged_out.connect(self._drag_tracks)
        self.controls.changed.connect(self._change)
        toolbar.play.clicked.connect(self._play_or_stop)
        toolbar.flat.toggled.connect(self.playback.set_flat)
        toolbar.loop.toggled.connect(self.playback.set_loop)
        toolbar.content.chosen.connect(self._show_lost_velocities)
        self.inspector.more.toggled.connect(partial(self._preferences.setValue, "score-more"))
        toolbar.content.chosen.connect(partial(self._preferences.setValue, "export"))
        toolbar.output.chosen.connect(partial(self._preferences.setValue, "output"))
        toolbar.undo.clicked.connect(lambda: self.show_edit(self.source.ask(Requests.undo)))
        self.banner.undo.clicked.connect(toolbar.undo.click)
        attach_menu(self.inspector.take_steering, self._fill_cues)
        self.inspector.keep_for_name.clicked.connect(self._keep_for_name)
        toolbar.redo.clicked.connect(lambda: self.show_edit(self.source.ask(Requests.redo)))
        keys: dict[str, Callable[[], object]] = {
            "Space": toolbar.play.click,
            "Ctrl+Z": toolbar.undo.clicked.emit,
            "Ctrl+Shift+Z Ctrl+Y": toolbar.redo.clicked.emit,
            "Backspace Delete": self.action_bar.clear,
            "Ctrl+A": lambda: editor.select(Selection((), (0.0, editor.piece_layout.end_beats))),
            "- Ctrl+-": self.zoom_bar.zoom_out.click,
            "0 Ctrl+0": self.zoom_bar.fit.click,
            "+ = Ctrl++ Ctrl+=": self.zoom_bar.zoom_in.click,
            "Ctrl+B": self.controls.bypass.click,
            "Ctrl+S": toolbar.whole.click,
            "Ctrl+W": self.close,
            "Esc": lambda: editor.select(Selection()),
        }
        self.controls.bypass.setShortcut("")  # a button's own key rests while More hides it
        for words, callback in keys.items():
            for key in words.split():
                QShortcut(QKeySequence(key), self).activated.connect(callback)

    def show_edit(self, answer: Future[None]) -> None:
        """Refresh at once after sending an edit, and show an error later if it is refused."""
        self._errors.when_done(answer, self)
        self.refresh()

    def refresh(self) -> None:
        """Update the widgets from the document's latest view."""
        shown, editor, now_s = self.source.view, self.editor, time.monotonic()
        self.shown: View = shown
        self._current_s = now_s if shown.is_current else self._current_s
        is_slow = now_s - self._current_s > _SLOW_S
        if editor.show_music(shown.piece, shown.direction, shown.performance):
            self._show_selection()
            self._show_lost_velocities()
        if self.zoom_bar.fold.isChecked():
            editor.refold()
        if not self._has_initial_zoom and editor.piece_layout.ids and self.isVisible():
            self._zoom_to_opening()
        self.playback.follow(shown, self._heard.track_ids)
        position_s = self.playback.position_s
        self.toolbar.refresh(shown, position_s is not None, is_slow and bool(shown.piece.tracks))
        if position_s is None and (beats := self.source.position_beats) is not None:
            position_s = editor.piece_layout.seconds(beats)
        editor.show_playhead(position_s)
        self.banner.show_notice(shown.notice)
        self.setWindowTitle(f"{shown.title} - Hairpin")
        self.notice.refresh(editor.tip or _ADVICE)

    def _zoom_to_opening(self) -> None:
        """Show a short piece whole, or else a minute from the first note if that comes late."""
        self._has_initial_zoom, editor = True, self.editor
        layout = editor.piece_layout
        editor.fit()
        if layout.end_s > 2 * _FIRST_VIEW_S:
            editor.zoom(layout.end_s / _FIRST_VIEW_S, NAMES_WIDTH)
        first_s = min(layout.seconds(track.notes[0, 0]) for track in layout.tracks.values())
        if first_s > editor.view.times_s[1] / 2:  # a passage from late in the song
            editor.h_scroll.setValue(int(first_s * editor.view.pixels_per_s))

    def _show_selection(self) -> None:
        """Update the action bar, the inspector and the export button for the selection."""
        self.action_bar.show_selection()
        self.inspector.show_selection(self.editor.scene, self.editor.selection)
        selection = self.editor.selection
        self.toolbar.selected.setEnabled(bool(selection.track_ids or selection.bars))

    def _show_lost_velocities(self) -> None:
        """Under Curve only, name the tracks whose new velocities would not reach the DAW."""
        scene, words = self.editor.scene, ""
        if self.toolbar.content.currentData() != WITH_NOTES:
            named = scene.direction.named(scene.piece_layout.piece)
            words = lost_velocities(named, scene.performance)
        self.export_banner.show_notice(Notice(words and f"{words[0].upper()}{words[1:]}."))

    def _change(self, values: dict[str, object]) -> None:
        """Apply setting changes to the selected tracks, or to all if none is selected."""
        try:
            self.show_edit(self.source.change(values, self.editor.selection.track_ids or None))
        finally:  # a choice that was refused must not stay in the controls
            self.refresh()
            self._show_selection()

    def _keep_for_name(self) -> None:
        """Save the selected tracks' settings as the defaults for new tracks of the same names."""
        self.show_edit(
            self.source.ask(Requests.keep_for_names, self.editor.selection.track_ids or None)
        )

    def _fill_cues(self, menu: QMenu) -> None:
        """Add an item for each other steered cue, which copies its steering to this document."""
        for answer in wait([self.source.ask(Requests.steered_cues)], _TIMEOUT_S).done:
            for page, cue in in_pages(menu, answer.result()):
                when = time.strftime("%d %b %Y, %H:%M", time.localtime(cue.steered_at))
                add_item(page, f"{cue.name} · {when}", partial(self._take_steering, cue))
        if menu.isEmpty() and (nothing := menu.addAction("No other cue has been steered")):
            nothing.setEnabled(False)

    def _take_steering(self, cue: CueSummary) -> None:
        """Replace this document's steering and settings with those of `cue`."""
        self.show_edit(self.source.ask(Requests.take_steering, cue))

    @property
    def _heard(self) -> Selection:
        """The selection to play: its bars on all tracks, unless Solo is on."""
        selection = self.editor.selection
        return selection if self.toolbar.solo.isChecked() else selection._replace(track_ids=())

    def _play_or_stop(self) -> None:
        """Stop playback, or else play the selection once its curves are finished."""
        if self.playback.position_s is not None:
            self.playback.stop()
            return
        through_synth = self.toolbar.output.currentData() == SYNTH
        start = partial(self.playback.start, selection=self._heard, through_synth=through_synth)
        self._errors.when_done(self.source.ask(Requests.finished, self.shown.key), self, start)

    def _export_midi(self, only_selected: bool) -> Export:
        """Request a MIDI file of the selection, or of the whole piece."""
        return self._export_selection(self.editor.selection if only_selected else Selection())

    def _drag_tracks(self) -> None:
        """Drag the selected tracks, at their full length, out of the window as a MIDI file."""
        whole_tracks = self.editor.selection._replace(span=None)
        drag_out(self, self._export_selection(whole_tracks), self._errors)

    def _export_selection(self, selection: Selection) -> Export:
        """Request a MIDI file of that selection. Return a name for it, and its future bytes."""
        shown = self.shown
        with_notes = self.toolbar.content.currentData() == WITH_NOTES
        excerpt = Excerpt(selection.track_ids or None, with_notes, selection.bars)
        who, where = self.editor.scene.describe(selection)
        words = shown.title, who if selection.track_ids else "", where if selection.bars else ""
        return ", ".join(filter(None, words)), self.source.ask(
            Requests.exported, shown.key, excerpt
        )

    def closeEvent(self, _: QCloseEvent | None) -> None:
        if self._timer.isActive():
            self._timer.stop()
            self.source.on_curves = None
            self._preferences.setValue("score-geometry", self.saveGeometry())
            self.playback.close()
            self.source.close()
            self.closed.emit()
