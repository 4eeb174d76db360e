"""The small window for playing. It opens into the score view."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QSettings, Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PyQt6.QtWidgets import QFileDialog, QHBoxLayout, QMenu, QVBoxLayout

from ..bridge.clock.transport import parse_meter
from ..bridge.documents.choices import Gesture
from ..bridge.launch import Launcher
from ..bridge.live.lookahead import Lookahead
from ..bridge.service.client import DocumentClient
from ..bridge.service.panels import Hello
from ..model.files.reading import MUSIC_SUFFIXES
from ..model.folders import data_folder
from ..model.runtime.catalog import add_model, model_names
from .connection.link import ALL, Link
from .connection.trace import Picture
from .score.window import ScoreWindow
from .scores import Scores
from .theme import button
from .widgets.controls import ADD_MODEL, Controls
from .widgets.drop_target import DropTarget
from .widgets.export import Export, ExportButton
from .widgets.form import Form
from .widgets.header import Header
from .widgets.menus import add_item, give_menu
from .widgets.notice import ErrorLog, StatusLine
from .widgets.passes import PassChooser
from .widgets.roll import Roll
from .widgets.track_list import TrackList
from .words import spoken_lookahead

_POLL_MS, _POLLS_A_FRAME = 10, 4
_FIRST_POLLS = 300  # a bridge gets this long to answer before it is called absent


class Panel(DropTarget):
    def __init__(
        self, port: int, launcher: Launcher | None = None, advice: Callable[[], str] = str
    ) -> None:
        """`launcher` starts the bridge where none runs. `advice` stands on the bottom line."""
        super().__init__()
        self.advice, self.has_quit = advice, False
        self._launcher = launcher
        self._last_words: str | None = None  # of the bridge, read once each time that it ends
        self._models = model_names()
        self._preferences = QSettings(str(data_folder() / "panel.ini"), QSettings.Format.IniFormat)
        self._has_chosen, self._polls = False, 0
        self.complaints = ErrorLog()
        self.link = Link(port, self.complaints.add)
        self.client = DocumentClient(port, Hello(wants_view=False))
        self.passes = PassChooser(self.client)
        self.scores = Scores(port, self.link, self._preferences, self.complaints)
        self.header, self.tracks, self.roll = Header(self.link), TrackList(), Roll()
        self.controls, self.notice = Controls(), StatusLine(self.complaints)
        self.form = Form(self.controls)
        self.with_notes = ExportButton(
            "⠿ Notes + curve", partial(self._midi, True), self.complaints
        )
        self.curve_only = ExportButton("⠿ Curve", partial(self._midi, False), self.complaints)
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
        self._column = column = QVBoxLayout(self)
        column.setContentsMargins(12, 10, 12, 8)
        column.setSpacing(0)
        for widget, gap in ((self.header, 9), (self.tracks, 1), (self.roll, 9), (self.form, 7)):
            column.addWidget(widget, int(widget is self.roll))
            column.addSpacing(gap)
        column.addWidget(self.form.more)
        bottom = QHBoxLayout()
        bottom.addWidget(self.notice, 1)
        bottom.addWidget(self.fold)
        column.addLayout(bottom)
        self.resize(560, 420)
        if self._preferences.value("more", False, bool):
            self._fold_or_unfold()
        self.restoreGeometry(self._preferences.value("geometry", b""))
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, self._is_on_top)
        self.setFocus()

    def _connect(self) -> None:
        self.controls.changed.connect(self._change)
        self.controls.model.chosen.connect(self._choose_model)
        self.form.lookahead.chosen.connect(partial(self.link.client.send, "/lookahead"))
        self.tracks.renamed.connect(lambda key, name: self.link.change(key, {"name": name}))
        self.tracks.currentRowChanged.connect(lambda: setattr(self, "_has_chosen", True))
        self.header.score.clicked.connect(lambda: self.scores.open_likeliest(self.link.has_music))
        self.fold.clicked.connect(lambda: self._fold_or_unfold())
        self.dropped.connect(self.open_file)
        self.scores.dropped.connect(self.open_file)
        self.scores.model_chosen.connect(self._choose_model)
        if launcher := self._launcher:
            self.restart.clicked.connect(lambda: launcher.start())
        give_menu(self.header.more, self._fill_menu)
        QShortcut(QKeySequence("Ctrl+S"), self).activated.connect(self.with_notes.click)
        QShortcut(QKeySequence("Ctrl+W"), self).activated.connect(self.close)
        everywhere: dict[str, Callable[[], object]] = {
            "Ctrl+O": self._ask_for_midi,
            "Ctrl+.": self.header.panic.click,
            "Ctrl+Q": self.quit,
        }
        for key, act in everywhere.items():
            shortcut = QShortcut(QKeySequence(key), self)
            shortcut.setContext(Qt.ShortcutContext.ApplicationShortcut)
            shortcut.activated.connect(act)

    def _fold_or_unfold(self) -> None:
        more, height = self.form.more, self.height()
        is_opening = more.isHidden()
        more.setVisible(is_opening)
        self.fold.setText("Less ▴" if is_opening else "More ▾")
        self._preferences.setValue("more", is_opening)
        self._column.activate()
        self.resize(self.width(), height + more.sizeHint().height() * (1 if is_opening else -1))

    def _midi(self, with_notes: bool) -> Export:
        key, names = self.tracks.key, {track.key: track.name for track in self.link.tracks()}
        name = names.get(key) or self.link.state.get("cue") or "No cue"
        return name, self.client.ask("committed", str(key) if key else None, with_notes)

    def _change(self, values: dict[str, object]) -> None:
        self.link.change(self.tracks.key, values)

    def _poll(self) -> None:
        self.link.poll()
        self._polls += 1
        if self._polls % _POLLS_A_FRAME == 0:
            self.refresh()

    def refresh(self) -> None:
        link, state = self.link, self.link.state
        self.tracks.show_tracks(tracks := link.tracks())
        if tracks and not self._has_chosen:
            self.tracks.choose(tracks[0].key)
        key, launcher = self.tracks.key, self._launcher
        if is_running := bool(launcher and launcher.is_running):
            self._last_words = None
        is_gone = not link.is_up and not is_running and self._polls >= _FIRST_POLLS
        picture = link.picture(key) if link.is_up else Picture(hint=self._absence(is_gone))
        self.header.refresh()
        for part in (self.form, self.form.more):
            part.setEnabled(link.is_up)
        strips = link.strips(key)
        self.controls.show_strips(strips, strips[0].settings.for_track(strips[0].name))
        self.form.show_live(state.get("lookahead", "0"), link.level(key))
        self._show_models()
        is_auto = self.controls.auto.isChecked()
        self.roll.show_range(*((0, 127) if is_auto else self.controls.range.ends))
        self.roll.show_picture(picture)
        self.passes.refresh()
        for export in (self.passes, self.with_notes, self.curve_only):
            export.setVisible(link.is_up and link.has_music)
        self.restart.setVisible(is_gone and bool(launcher))
        self.notice.refresh(self._advice(), "" if picture.hint else state.get("problem", ""))

    def _absence(self, is_gone: bool) -> str:
        if not is_gone:
            return "Waiting for the bridge…"
        if self._last_words is None:
            self._last_words = self._launcher.last_words() if self._launcher else ""
        return f"The bridge is not running.\n\n{self._last_words}".strip()

    def _show_models(self) -> None:
        state, models = self.link.state, self.link.listed("models") or self._models
        bridges = state.get("model", "default"), models, state.get("device", "")
        self.controls.show_model(*bridges)
        for window in self.scores.windows:
            window.controls.show_model(window.shown.model, models, bridges[2])

    def _advice(self) -> str:
        state = self.link.state
        amount, unit = lookahead = Lookahead.parse(state.get("lookahead", "0"))
        if not amount:
            return self.advice() or "Notes pass at once. Play a passage again for the full curve."
        shift = f"Shift the track {spoken_lookahead(str(lookahead))} earlier"
        if unit == "ms" or "meter" not in state:
            return f"{shift}, or it will sound late."
        seconds = lookahead.seconds(state["tempo"], parse_meter(state["meter"]))
        return f"{shift}: {1000 * seconds:.0f} ms at {state['tempo']} bpm."

    def _fill_menu(self, menu: QMenu) -> None:
        key, send = self.tracks.key, self.link.client.send
        remembers = self.link.strips(key)[0].memory
        add_item(menu, "Open a MIDI file or a score…\tCtrl+O", self._ask_for_midi)
        if self.link.state.get("project"):
            add_item(menu, "Score of the REAPER project", partial(self._open_score, True))
            add_item(menu, "Score from memory", partial(self._open_score, False))
        menu.addSeparator()
        switch = partial(self._change, {"memory": int(not remembers)})
        add_item(menu, "Remember passes", switch, remembers)
        whose = "every channel's" if key == ALL else "this channel's"
        add_item(menu, f"Forget {whose} passes", partial(send, "/forget", *[key] * bool(key)))
        menu.addSeparator()
        add_item(menu, "Always on top", self._switch_on_top, self._is_on_top)
        add_item(menu, "Close the panel, keep playing\tCtrl+W", self.close)
        add_item(menu, "Quit Hairpin\tCtrl+Q", self.quit)

    def _open_score(self, is_hosted: bool) -> None:
        self.client.ask("show_project", is_hosted)
        self.scores.open_bridge()

    @property
    def _is_on_top(self) -> bool:
        return self._preferences.value("on-top", False, bool)

    def _switch_on_top(self) -> None:
        self._preferences.setValue("on-top", not self._is_on_top)
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint, self._is_on_top)
        self.show()

    def _choose_model(self, name: str, window: ScoreWindow | None = None) -> None:
        if name == ADD_MODEL:
            if path := self._ask_for_file("Hairpin models (*.safetensors)"):
                self._add_model(path, window)
        elif window:
            window.follow(window.source.ask("use_model", name, Gesture()))
        else:
            self.link.client.send("/model", name)

    def _add_model(self, path: Path, window: ScoreWindow | None) -> None:
        name, self._models = add_model(path), model_names()
        self._choose_model(name, window)

    def _ask_for_file(self, kinds: str) -> Path | None:
        chosen = QFileDialog.getOpenFileName(self, "Open", "", kinds)[0]
        return Path(chosen) if chosen else None

    def _ask_for_midi(self) -> None:
        if path := self._ask_for_file(f"MIDI and MusicXML (*{' *'.join(MUSIC_SUFFIXES)} *.MID)"):
            self.open_file(path)

    def open_file(self, path: Path) -> None:
        if path.suffix.lower() == ".safetensors":
            self._add_model(path, self.scores.of_file)
        else:
            self.scores.open_file(path)

    def quit(self) -> None:
        self.has_quit = True
        self.close()  # first, so that its last edits arrive
        self.link.client.send("/quit")

    def closeEvent(self, _: QCloseEvent | None) -> None:
        if not self._timer.isActive():
            return
        self._timer.stop()
        self.scores.close()
        self.client.close()
        self._preferences.setValue("geometry", self.saveGeometry())
        self._preferences.sync()
