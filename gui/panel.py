"""The panel: the small main window for live playing, from which score windows open."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QSettings, Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PyQt6.QtWidgets import QFileDialog, QMenu

from ..bridge.common.clock.lookahead import Lookahead
from ..bridge.common.midi.ports import IN_NAME, OUT_NAME
from ..bridge.launch import Launcher
from ..bridge.service.client import DocumentClient
from ..bridge.service.panels import Hello
from ..bridge.service.requests import Requests
from ..bridge.service.state import BridgeState
from ..model.files.reading import MUSIC_SUFFIXES
from ..model.folders import data_folder
from ..model.music.strip import Strip
from ..model.runtime.catalog import add_model
from .connection.link import ALL, Link
from .connection.trace import Picture
from .learning import LearningDialog
from .score.window import ScoreWindow
from .scores import Scores
from .theme import button
from .widgets.controls import ADD_MODEL, LEARN_MODEL, Controls
from .widgets.drop_target import DropTarget
from .widgets.export import Export, ExportButton
from .widgets.form import Form
from .widgets.header import Header
from .widgets.layouts import COLUMN, ROW, laid_out
from .widgets.menus import add_item, attach_menu
from .widgets.notice import ErrorLog, StatusLine
from .widgets.passes import PassChooser
from .widgets.roll import Roll
from .widgets.track_list import LiveTrack, TrackList
from .words import counted, display_lookahead

_POLL_MS, _POLLS_A_FRAME = 10, 4
_FIRST_POLLS = 300  # a bridge gets this long to answer before it is called absent
_HOW_TO_ROUTE = (
    "Nothing has arrived yet.\n\n"
    "Send a track's MIDI to “{}”, and set the sampler's track to listen to “{}”.\n"
    "Or drop a MIDI file or a score here."
)


class Panel(DropTarget):
    """The main window: the channels, a live piano roll, and the chosen channel's settings."""

    def __init__(
        self, port: int, launcher: Launcher | None = None, advice: Callable[[], str] = str
    ) -> None:
        """Build the window. `launcher` can start the bridge; `advice` gives the status line."""
        super().__init__()
        self.advice, self.has_quit = advice, False
        self._launcher = launcher
        self._exit_message: str | None = None  # of the bridge, read once each time that it ends
        self._preferences = QSettings(str(data_folder() / "panel.ini"), QSettings.Format.IniFormat)
        self._has_chosen_track, self._polls = False, 0
        self.learning: LearningDialog | None = None
        self.errors = ErrorLog()
        self.state = BridgeState()
        self.client = DocumentClient(port, Hello(is_panel=True))
        self.link = Link(port, lambda n: self._strip(n).settings.controllers[0], self.errors.add)
        self.passes = PassChooser(self.client)
        self.scores = Scores(port, self.client, self._preferences, self.errors)
        self.header = Header(self.client, self._show_edit)
        self.tracks, self.roll = TrackList(), Roll()
        self.controls, self.notice = Controls(), StatusLine(self.errors)
        self.form = Form(self.controls)
        self.with_notes = ExportButton(
            "⠿ Notes + curve", partial(self._export_midi, True), self.errors
        )
        self.curve_only = ExportButton("⠿ Curve", partial(self._export_midi, False), self.errors)
        self.restart = button("Start the bridge", "Start it again, with the last cue", "small")
        self.fold = button("More ▾", "Level, depth, lanes and your own curve", "fold")
        self._lay_out()
        self._connect()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._timer.start(_POLL_MS)
        self.refresh()

    def _lay_out(self) -> None:
        self.setWindowTitle("Hairpin")
        for small in (self.passes, self.with_notes, self.curve_only, self.restart):
            self.roll.corner.addWidget(small)
        bottom = laid_out(ROW, self.notice, self.fold, grows=self.notice)
        rows = self.header, 9, self.tracks, 1, self.roll, 9, self.form, 7, self.form.more, bottom
        self._column = laid_out(COLUMN, *rows, margins=(12, 10, 12, 8), grows=self.roll)
        self.setLayout(self._column)
        self.resize(560, 420)
        if self._preferences.value("more", False, bool):
            self._toggle_more()
        self.restoreGeometry(self._preferences.value("geometry", b""))
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, self._is_on_top)
        self.setFocus()

    def _connect(self) -> None:
        """Connect the widgets' signals, and set up the menu and keyboard shortcuts."""
        self.controls.changed.connect(self._change)
        self.controls.model.chosen.connect(self._choose_model)
        form, ask, show = self.form, self.client.ask, self._show_edit
        form.lookahead.chosen.connect(
            lambda x: show(ask(Requests.set_lookahead, Lookahead.parse(x)))
        )
        form.sent_early.clicked.connect(lambda is_on: show(ask(Requests.set_sent_early, is_on)))
        form.write.clicked.connect(lambda is_on: show(ask(Requests.set_write, is_on)))
        form.conducted.connect(lambda level: self.link.conduct(self.tracks.key, level))
        self.roll.lone_value.clicked.connect(lambda: self.link.conduct(self._shown_channel, None))
        self.header.panic.clicked.connect(self.link.panic)
        self.tracks.renamed.connect(
            lambda n, name: show(self.client.change({"name": name}, [str(n)]))
        )
        self.tracks.currentRowChanged.connect(self._keep_chosen_track)
        self.header.score.clicked.connect(lambda: self.scores.open_likeliest(self._has_music))
        self.fold.clicked.connect(lambda: self._toggle_more())
        self.dropped.connect(self.open_file)
        self.scores.dropped.connect(self.open_file)
        self.scores.model_chosen.connect(self._choose_model)
        if launcher := self._launcher:
            self.restart.clicked.connect(lambda: launcher.start())
        attach_menu(self.header.more, self._fill_menu)
        QShortcut(QKeySequence("Ctrl+S"), self).activated.connect(self.with_notes.click)
        QShortcut(QKeySequence("Ctrl+W"), self).activated.connect(self.close)
        everywhere: dict[str, Callable[[], object]] = {
            "Ctrl+O": self._ask_for_midi,
            "Ctrl+.": self.header.panic.click,
            "Ctrl+Q": self.quit,
        }
        for key, callback in everywhere.items():
            shortcut = QShortcut(QKeySequence(key), self)
            shortcut.setContext(Qt.ShortcutContext.ApplicationShortcut)
            shortcut.activated.connect(callback)

    def _keep_chosen_track(self) -> None:
        """Stop choosing the first channel for the user."""
        self._has_chosen_track = True

    def _toggle_more(self) -> None:
        """Show or hide the controls behind More, and resize the window to fit."""
        more, height = self.form.more, self.height()
        is_opening = more.isHidden()
        more.setVisible(is_opening)
        self.fold.setText("Less ▴" if is_opening else "More ▾")
        self._preferences.setValue("more", is_opening)
        self._column.activate()
        self.resize(self.width(), height + more.sizeHint().height() * (1 if is_opening else -1))

    def _export_midi(self, with_notes: bool) -> Export:
        """Request a MIDI file of the chosen channel or all. Return a name and future bytes."""
        key, names = self.tracks.key, {track.key: track.name for track in self.channels()}
        name = names.get(key) or self.state.cue or "No cue"
        return name, self.client.ask(Requests.committed, str(key) if key else None, with_notes)

    def _show_edit(self, answer: Future[None]) -> None:
        """Show an error later, if the edit that was sent is refused."""
        self.errors.when_done(answer, self)

    def _change(self, values: dict[str, object]) -> None:
        """Send setting changes for the chosen channel to the bridge."""
        key = self.tracks.key
        self._show_edit(self.client.change(values, [str(key)] if key else None))

    def _strip(self, key: int) -> Strip:
        """Return a channel's strip, or for ALL the defaults."""
        return self.client.view.direction.strip(str(key))

    def channels(self) -> list[LiveTrack]:
        """Return the channels that have a name or have played, with their present levels."""
        found, now_s = [], time.monotonic()
        for number in range(1, 16 * self.state.ports.width + 1):
            name, trace = self._strip(number).name, self.link.traces.get(number)
            if name or trace or str(number) in self.state.played:
                playing = (trace.level(now_s), trace.source) if trace else ()
                found.append(LiveTrack(number, name or f"Channel {number}", *playing))
        return found

    @property
    def _shown_channel(self) -> int:
        """The channel that the roll shows: the chosen one, or under All the first that played."""
        return self.tracks.key or min(self.link.traces, default=1)

    @property
    def _has_music(self) -> bool:
        return bool(self.link.traces or self.state.track_count)

    def _poll(self) -> None:
        """Read the bridge's messages, and refresh the window on every fourth call."""
        self.link.poll()
        self._polls += 1
        if self._polls % _POLLS_A_FRAME == 0:
            self.refresh()

    def refresh(self) -> None:
        """Update every widget from the bridge's latest state."""
        link, state = self.link, self.client.state or BridgeState()
        if state.cue != self.state.cue and self.state.cue:
            link.traces.clear()
        for removed in self.state.played - state.played - self.client.view.direction.strips.keys():
            link.traces.pop(int(removed), None)
        self.state = state
        self.tracks.show_tracks(tracks := self.channels())
        if tracks and not self._has_chosen_track:
            self.tracks.choose(tracks[0].key)
        key, launcher = self.tracks.key, self._launcher
        if is_running := bool(launcher and launcher.is_running):
            self._exit_message = None
        is_gone = not link.is_up and not is_running and self._polls >= _FIRST_POLLS
        picture = self.picture() if link.is_up else Picture(hint=self._no_bridge_text(is_gone))
        self.header.refresh(state, link.lights)
        for part in (self.form, self.form.more):
            part.setEnabled(link.is_up and bool(self.client.state))
        strips = [self._strip(each) for each in ([key] if key else [ALL, *(x.key for x in tracks)])]
        self.controls.show_strips(strips, strips[0].settings.for_track(strips[0].name))
        self.form.show_live(state, link.level(key))
        self._show_models()
        self.roll.show_range(*strips[0].settings.limits)
        self.roll.show_lone_value(state.status.lone_values.get(self._shown_channel))
        self.roll.show_picture(picture)
        self.passes.refresh()
        for export in (self.passes, self.with_notes, self.curve_only):
            export.setVisible(link.is_up and self._has_music)
        self.restart.setVisible(is_gone and bool(launcher))
        self.notice.refresh(self._advice(), "" if picture.hint else state.problem)

    def picture(self) -> Picture:
        """Return what the piano roll shows: the channel's recent music, or else a hint."""
        state = self.state
        if trace := self.link.traces.get(self._shown_channel):
            return trace.picture(time.monotonic())
        if state.track_count:
            where = "kept drawn in REAPER" if state.project else "remembered"
            tracks = counted(state.track_count, "track")
            return Picture(hint=f"{tracks} {where}.\n\nScore shows the whole piece.")
        if state.problem:
            return Picture(hint=f"{state.problem}\n\nYou can drop a MIDI file or a score here.")
        ports = (*state.ports.inputs, IN_NAME)[0], (*state.ports.outputs, OUT_NAME)[0]
        return Picture(hint=_HOW_TO_ROUTE.format(*ports))

    def _no_bridge_text(self, is_gone: bool) -> str:
        """Return the text shown while the bridge is silent: waiting, or why it exited."""
        if not is_gone:
            return "Waiting for the bridge…"
        if self._exit_message is None:
            self._exit_message = self._launcher.exit_error() if self._launcher else ""
        return f"The bridge is not running.\n\n{self._exit_message}".strip()

    def _show_models(self) -> None:
        """Update the model chooser in the panel and in each score window."""
        models, device = list(self.state.models), self.state.status.device
        self.controls.show_model(self.state.model, models, device if self.link.is_up else "")
        for window in self.scores.windows:
            window.controls.show_model(window.shown.model, models, device)

    def _advice(self) -> str:
        """Return the status line's tip: what Write does, or how far to shift the track."""
        state, status = self.state, self.state.status
        if state.writes:
            return "Write is on: while the song plays with clock, mood, range and level are marked."
        if not state.lookahead.amount:
            return self.advice() or "Notes pass at once. Play a passage again for the full curve."
        amount = display_lookahead(str(state.lookahead))
        if not state.is_sent_early:
            return f"The track sounds {amount} late. It is committed where it was sent."
        if state.lookahead.unit == "ms" or not status.tempo:
            return f"Shift the track {amount} earlier, or it will sound late."
        seconds = state.lookahead.seconds(status.tempo, status.meter)
        return f"Shift the track {amount} earlier: {1000 * seconds:.0f} ms at {status.tempo} bpm."

    def _fill_menu(self, menu: QMenu) -> None:
        """Add the items of the header's ⋯ menu: files, memory, always on top and quit."""
        key = self.tracks.key
        remembers = self._strip(key).memory
        add_item(menu, "Open a MIDI file or a score…\tCtrl+O", self._ask_for_midi)
        if self.state.project:
            add_item(menu, "Score of the REAPER project", partial(self._open_score, True))
            add_item(menu, "Score from memory", partial(self._open_score, False))
        menu.addSeparator()
        switch = partial(self._change, {"memory": int(not remembers)})
        add_item(menu, "Remember passes", switch, remembers)
        owner = "every channel's" if key == ALL else "this channel's"
        add_item(menu, f"Forget {owner} passes", partial(self._forget, key))
        if key != ALL:
            add_item(menu, "Remove this channel", partial(self._remove_channel, key))
        menu.addSeparator()
        add_item(menu, "Always on top", self._toggle_on_top, self._is_on_top)
        add_item(menu, "Close the panel, keep playing\tCtrl+W", self.close)
        add_item(menu, "Quit Hairpin\tCtrl+Q", self.quit)

    def _forget(self, key: int) -> None:
        self._show_edit(self.client.ask(Requests.forget, key or None))

    def _remove_channel(self, number: int) -> None:
        self._show_edit(self.client.ask(Requests.remove_channel, number))
        self.link.traces.pop(number, None)

    def _open_score(self, shows_project: bool) -> None:
        """Open the bridge's score window, on the REAPER project or on the remembered passes."""
        self.client.ask(Requests.show_project, shows_project)
        self.scores.open_bridge()

    @property
    def _is_on_top(self) -> bool:
        return self._preferences.value("on-top", False, bool)

    def _toggle_on_top(self) -> None:
        self._preferences.setValue("on-top", not self._is_on_top)
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, self._is_on_top)
        self.show()

    def _choose_model(self, name: str, window: ScoreWindow | None = None) -> None:
        """Switch the model of `window`, or else of the bridge. ADD_MODEL asks for a file first."""
        if name == ADD_MODEL:
            if path := self._ask_for_file("Hairpin models (*.safetensors)"):
                self._choose_model(add_model(path), window)
        elif name == LEARN_MODEL:
            if not (self.learning and self.learning.isVisible()):
                self.learning = LearningDialog(self)
                self.learning.chosen.connect(
                    lambda x: self._choose_model(
                        x, window if window in self.scores.windows else None
                    )
                )
            self.learning.show()
        elif window:
            window.show_edit(window.source.ask(Requests.use_model, name))
        else:
            self._show_edit(self.client.ask(Requests.use_model, name))

    def _ask_for_file(self, name_filter: str) -> Path | None:
        """Show an Open dialog, and return the chosen path, or None if it is cancelled."""
        chosen = QFileDialog.getOpenFileName(self, "Open", "", name_filter)[0]
        return Path(chosen) if chosen else None

    def _ask_for_midi(self) -> None:
        """Ask the user for a MIDI file or a score, and open it."""
        if path := self._ask_for_file(f"MIDI and MusicXML (*{' *'.join(MUSIC_SUFFIXES)} *.MID)"):
            self.open_file(path)

    def open_file(self, path: Path) -> None:
        """Open a MIDI file or a score in a score window, or install a .safetensors model."""
        if path.suffix.lower() == ".safetensors":
            self._choose_model(add_model(path), self.scores.of_file)
        else:
            self.scores.open_file(path)

    def quit(self) -> None:
        """Close the panel, and stop the bridge too."""
        self.has_quit = True
        self.close()  # first, so that its last edits arrive
        self.link.quit()

    def closeEvent(self, _: QCloseEvent | None) -> None:
        if not self._timer.isActive():
            return
        self._timer.stop()
        if self.learning:
            self.learning.reject()
        self.scores.close()
        self.client.close()
        self._preferences.setValue("geometry", self.saveGeometry())
        self._preferences.sync()
