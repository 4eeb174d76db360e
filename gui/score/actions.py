"""The row of things to do to the selection: markings, moods, locks and re-rolls."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PyQt6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QWidget

from ...bridge.documents.choices import Gesture
from ...bridge.service.client import DocumentClient
from ...model.music import edits
from ...model.music.instruments import AUTO
from ...model.music.markings import LEVELS
from ...model.music.steering import Steering
from ..theme import button, label
from ..widgets.controls import MOOD_GROUPS
from ..widgets.menus import add_item, give_menu
from .editor import ScoreEditor
from .geometry import NAMES_WIDTH

_USUAL_HAIRPINS = ("pp", "mf"), ("p", "f"), ("p", "ff"), ("mf", "ff"), ("ppp", "fff")


class Actions(QWidget):
    def __init__(
        self, source: DocumentClient, editor: ScoreEditor, follow: Callable[[Future[None]], None]
    ) -> None:
        """`follow` shows an edit, and then its refusal if it is refused."""
        super().__init__()
        self._source, self._editor, self._follow = source, editor, follow
        self.buttons: dict[str, QPushButton] = {}
        self._need_bars: list[QPushButton] = []
        self.where = label(style="heading")
        self.where.setFixedWidth(NAMES_WIDTH - 13 - 3)
        self._row = row = QHBoxLayout(self)
        row.setContentsMargins(13, 0, 12, 0)
        row.setSpacing(3)
        row.addWidget(self.where)
        for name in LEVELS:
            tip = f"Make the selected bars {name}. After a click, it holds from there on."
            self._add(name, tip, partial(self._set_level, name), "dynamic")
        self._add("Auto", "Give the level back to the conductor", partial(self._set_level, AUTO))
        row.addSpacing(9)
        for text, sign in (("cresc.", 1), ("dim.", -1)):
            made = self._add(
                text, "Move steadily to a level at the selection's end", None, "dynamic"
            )
            give_menu(made, partial(self._fill_arrivals, text, sign))
            self._need_bars.append(made)
        for text in ("sfz", "fp"):
            self._add(text, "On the note at the start", partial(self._accent, text), "dynamic")
        row.addSpacing(9)
        give_menu(self._add("Mood", "Give the selected bars a mood", None), self._fill_moods)
        row.addSpacing(9)
        self._need_bars += [
            self._add(
                "Re-roll",
                "Play these bars another way",
                partial(self._steer, edits.rerolled),
                key="R",
            ),
            self._add("Lock", "Keep these bars exactly as they are", self._lock, key="L"),
            self._add(
                "Unlock",
                "Let these bars change again",
                partial(self._steer, edits.unlocked),
                key="U",
            ),
        ]
        self._add("Clear", "Remove the markings, drags and re-rolls here (Delete)", self.clear)
        row.addSpacing(9)
        tip = "Phrase every track in the manner of these bars"
        self._need_bars.append(self._add("Play the rest like this", tip, self._imitate, key="I"))
        row.addStretch()
        self.pencil = button("Pencil", "Draw a track's curve by hand (P)", checkable=True)
        self.pencil.setShortcut("P")
        self.pencil.toggled.connect(editor.use_pencil)
        row.addWidget(self.pencil)

    def _add(
        self, text: str, tip: str, act: Callable[[], None] | None, style: str = "", key: str = ""
    ) -> QPushButton:
        self.buttons[text] = made = button(text, f"{tip} ({key})" if key else tip, style)
        made.setShortcut(key)
        if act:
            made.clicked.connect(lambda: act())
        self._row.addWidget(made)
        return made

    def show_selection(self) -> None:
        selection = self._editor.selection
        self.where.setText(self._editor.scene.describe(selection)[1] or "No bars selected")
        self.where.setEnabled(bool(selection.span))
        for each in self.buttons.values():
            each.setEnabled(bool(selection.bars if each in self._need_bars else selection.span))

    def _steer(self, edit: Callable[..., Steering], **given: object) -> None:
        self._follow(self._source.steer(partial(edit, selection=self._editor.selection, **given)))

    def _set_level(self, name: str) -> None:
        self._steer(edits.with_level, written=self._editor.scene.written, name=name)

    def _set_mood(self, mood: str) -> None:
        self._steer(edits.with_mood, written=self._editor.scene.written, mood=mood)

    def _accent(self, text: str) -> None:
        self._steer(edits.with_accent, text=text)

    def _hairpin(self, text: str, arrival: str, departure: str = "") -> None:
        self._steer(
            edits.with_hairpin,
            text=text,
            arrival=arrival,
            departure=departure,
            written=self._editor.scene.written,
        )

    def _fill_arrivals(self, text: str, sign: int, menu: QMenu) -> None:
        """From the present level to each one that lies that way, and then some usual pairs."""
        selection = self._editor.selection
        assert selection.bars
        now = self._editor.scene.level_at(selection, selection.bars[0])
        for name in [name for name, level in LEVELS.items() if sign * (level - now) > 0.25][::sign]:
            add_item(menu, f"to {name}", partial(self._hairpin, text, name))
        menu.addSeparator()
        for first, last in (pair[::sign] for pair in _USUAL_HAIRPINS):
            add_item(menu, f"{first} to {last}", partial(self._hairpin, text, last, first))

    def _fill_moods(self, menu: QMenu) -> None:
        add_item(menu, "The track's own", partial(self._set_mood, AUTO))
        for moods in MOOD_GROUPS.values():
            menu.addSeparator()
            for mood, words in moods.items():
                add_item(menu, words, partial(self._set_mood, mood))

    def _lock(self) -> None:
        ids, bars = self._editor.selection.track_ids or None, self._editor.selection.bars
        self._follow(self._source.ask("lock", self._source.view.key, bars, ids, Gesture()))

    def _imitate(self) -> None:
        ids, bars = self._editor.selection.track_ids or None, self._editor.selection.bars
        self._follow(self._source.ask("imitate", self._source.view.key, bars, ids))

    def clear(self) -> None:
        if not self._editor.delete_mark() and self._editor.selection.span:
            self._steer(edits.cleared)
