"""The score window's row of editing buttons."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PyQt6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QWidget

from ...bridge.service.client import DocumentClient
from ...bridge.service.requests import Requests, TrackIds
from ...model.music import edits
from ...model.music.instruments import AUTO
from ...model.music.markings import LEVELS, SWELL, SWELL_EACH_NOTE
from ...model.music.piece import Span
from ...model.music.steering import Steering
from ..theme import button, label
from ..widgets.controls import MOOD_GROUPS
from ..widgets.menus import add_item, attach_menu
from .editor import ScoreEditor
from .geometry import NAMES_WIDTH

_USUAL_HAIRPINS = ("pp", "mf"), ("p", "f"), ("p", "ff"), ("mf", "ff"), ("ppp", "fff")
_NIENTE = "niente"


class Actions(QWidget):
    """The buttons that edit the selection: dynamics, hairpins, moods, locks and re-rolls."""

    def __init__(
        self, source: DocumentClient, editor: ScoreEditor, show_edit: Callable[[Future[None]], None]
    ) -> None:
        """Build the buttons. `show_edit` is called with the future of each edit that is sent."""
        super().__init__()
        self._source, self._editor, self._show_edit = source, editor, show_edit
        self.buttons: dict[str, QPushButton] = {}
        self._bar_buttons: list[QPushButton] = []  # these need a span, not just a click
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
            attach_menu(made, partial(self._fill_hairpins, text, sign))
            self._bar_buttons.append(made)
        self._bar_buttons.append(
            self._add(SWELL, "Swell by two levels, and return", None, "dynamic")
        )
        attach_menu(self.buttons[SWELL], self._fill_swells)
        for text in ("sfz", "fp"):
            self._add(text, "On the note at the start", partial(self._add_accent, text), "dynamic")
        row.addSpacing(9)
        attach_menu(self._add("Mood", "Give the selected bars a mood", None), self._fill_moods)
        row.addSpacing(9)
        self._bar_buttons += [
            self._add(
                "Re-roll",
                "Play these bars another way",
                partial(self._steer, edits.rerolled),
                key="R",
            ),
            self._add(
                "Lock",
                "Keep these bars exactly as they are",
                partial(self._ask_about_bars, Requests.lock),
                key="L",
            ),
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
        self._bar_buttons.append(
            self._add(
                "Play the rest like this",
                tip,
                partial(self._ask_about_bars, Requests.imitate),
                key="I",
            )
        )
        row.addStretch()

    def _add(
        self,
        text: str,
        tip: str,
        callback: Callable[[], None] | None,
        style: str = "",
        key: str = "",
    ) -> QPushButton:
        """Add a button to the row and return it. `key` is its keyboard shortcut."""
        self.buttons[text] = made = button(text, f"{tip} ({key})" if key else tip, style)
        made.setShortcut(key)
        if callback:
            made.clicked.connect(lambda: callback())
        self._row.addWidget(made)
        return made

    def show_selection(self) -> None:
        """Show which bars are selected, and enable the buttons that apply to them."""
        selection = self._editor.selection
        self.where.setText(self._editor.scene.describe(selection)[1] or "No bars selected")
        self.where.setEnabled(bool(selection.span))
        for each in self.buttons.values():
            each.setEnabled(bool(selection.bars if each in self._bar_buttons else selection.span))

    def _steer(self, edit: Callable[..., Steering], **arguments: object) -> None:
        """Apply an edit function to the selection, with those keyword arguments, and show it."""
        self._show_edit(
            self._source.steer(partial(edit, selection=self._editor.selection, **arguments))
        )

    def _set_level(self, name: str) -> None:
        """Mark the selection with a dynamic, such as "mf", or with AUTO."""
        self._steer(edits.with_level, name=name)

    def _set_mood(self, mood: str) -> None:
        """Mark the selection with a mood, or with AUTO for the track's own."""
        self._steer(edits.with_mood, mood=mood)

    def _add_accent(self, text: str) -> None:
        """Put an accent, such as "sfz", at the start of the selection."""
        self._steer(edits.with_accent, text=text)

    def _add_hairpin(self, text: str, arrival: str, departure: str = "") -> None:
        """Put "cresc." or "dim." over the selection, from the dynamic `departure` to `arrival`."""
        self._steer(edits.with_hairpin, text=text, arrival=arrival, departure=departure)

    def _fill_hairpins(self, text: str, sign: int, menu: QMenu) -> None:
        """Add a hairpin to each louder (`sign` 1) or softer (-1) dynamic, then some usual pairs."""
        selection = self._editor.selection
        assert selection.bars
        now = self._editor.scene.level_at(selection, selection.bars[0])
        for name in [name for name, level in LEVELS.items() if sign * (level - now) > 0.25][::sign]:
            add_item(menu, f"to {name}", partial(self._add_hairpin, text, name))
        if sign < 0:
            add_item(menu, f"to {_NIENTE}", partial(self._add_hairpin, text, _NIENTE))
        menu.addSeparator()
        for first, last in (pair[::sign] for pair in ((_NIENTE, "mp"), *_USUAL_HAIRPINS)):
            add_item(menu, f"{first} to {last}", partial(self._add_hairpin, text, last, first))

    def _fill_swells(self, menu: QMenu) -> None:
        """Add the three ways in which to swell over the selection."""
        swell, bars = (
            partial(self._steer, edits.with_swells),
            self._editor.scene.piece_layout.bar_beats,
        )
        add_item(menu, "Over the selection", partial(swell, text=SWELL))
        add_item(menu, "In each bar", partial(swell, text=SWELL, bars=bars.tolist()))
        add_item(menu, "On each note", partial(swell, text=SWELL_EACH_NOTE))

    def _fill_moods(self, menu: QMenu) -> None:
        """Add an item for each mood, which gives it to the selection."""
        add_item(menu, "The track's own", partial(self._set_mood, AUTO))
        for moods in MOOD_GROUPS.values():
            menu.addSeparator()
            for mood, words in moods.items():
                add_item(menu, words, partial(self._set_mood, mood))

    def _ask_about_bars(self, method: Callable[[Requests, str, Span, TrackIds], None]) -> None:
        """Send the service a request about the selected bars, such as to lock them."""
        selection, key = self._editor.selection, self._source.view.key
        assert selection.bars
        self._show_edit(self._source.ask(method, key, selection.bars, selection.track_ids or None))

    def clear(self) -> None:
        """Delete the clicked mark, or else the marks, drags and re-rolls in the selection."""
        if not self._editor.delete_mark() and self._editor.selection.span:
            self._steer(edits.cleared)
