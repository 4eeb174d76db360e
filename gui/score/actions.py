"""The score window's row of editing buttons."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PyQt6.QtWidgets import QMenu, QPushButton, QWidget

from ...bridge.service.client import DocumentClient
from ...bridge.service.requests import Requests, TrackIds
from ...model.music import edits
from ...model.music.instruments import AUTO
from ...model.music.markings import LEVELS, SWELL, SWELL_EACH_NOTE
from ...model.music.piece import Span
from ...model.music.steering import Steering
from ..theme import button, label
from ..widgets.controls import MOOD_GROUPS
from ..widgets.layouts import ROW, STRETCH, Entry, laid_out
from ..widgets.menus import add_item, attach_menu
from .editor import ScoreEditor
from .geometry import NAMES_WIDTH

_USUAL_HAIRPINS = ("pp", "mf"), ("p", "f"), ("p", "ff"), ("mf", "ff"), ("ppp", "fff")
_NIENTE, _IMITATE = "niente", "Play the rest like this"
_FOR_BARS = {"cresc.", "dim.", SWELL, "Re-roll", "Lock", "Unlock", _IMITATE}  # not for a click
Action = Callable[[], None]


class Actions(QWidget):
    """The buttons that edit the selection: dynamics, hairpins, moods, locks and re-rolls."""

    def __init__(
        self, source: DocumentClient, editor: ScoreEditor, show_edit: Callable[[Future[None]], None]
    ) -> None:
        """Build the buttons. `show_edit` is called with the future of each edit that is sent."""
        super().__init__()
        self._source, self._editor, self._show_edit = source, editor, show_edit
        self.buttons: dict[str, QPushButton] = {}
        self.where = label(style="heading")
        self.where.setFixedWidth(NAMES_WIDTH - 13 - 3)
        row: list[Entry] = [self.where]

        def add(
            text: str, tip: str, act: Action | None = None, style: str = "", key: str = ""
        ) -> QPushButton:
            self.buttons[text] = made = button(text, tip, style, key=key)
            if act:
                made.clicked.connect(lambda: act())
            row.append(made)
            return made

        for name in LEVELS:
            tip = f"Make the selected bars {name}. After a click, it holds from there on."
            add(name, tip, self._edit(edits.with_level, name=name), "dynamic")
        add("Auto", "Give the level back to the conductor", self._edit(edits.with_level, name=AUTO))
        row.append(9)
        for text, sign in (("cresc.", 1), ("dim.", -1)):
            made = add(text, "Move steadily to a level at the selection's end", style="dynamic")
            attach_menu(made, partial(self._fill_hairpins, text, sign))
        made = add(SWELL, "Swell by two levels, and return", style="dynamic")
        attach_menu(made, self._fill_swells)
        for text in ("sfz", "fp"):
            accent = self._edit(edits.with_accent, text=text)
            add(text, "On the note at the start", accent, "dynamic")
        row.append(9)
        attach_menu(add("Mood", "Give the selected bars a mood"), self._fill_moods)
        row.append(9)
        add("Re-roll", "Play these bars another way", self._edit(edits.rerolled), key="R")
        lock = partial(self._ask_about_bars, Requests.lock)
        add("Lock", "Keep these bars exactly as they are", lock, key="L")
        add("Unlock", "Let these bars change again", self._edit(edits.unlocked), key="U")
        add("Clear", "Remove the markings, drags and re-rolls here (Delete)", self.clear)
        row.append(9)
        imitate = partial(self._ask_about_bars, Requests.imitate)
        add(_IMITATE, "Phrase every track in the manner of these bars", imitate, key="I")
        self.setLayout(laid_out(ROW, *row, STRETCH, spacing=3, margins=(13, 0, 12, 0)))

    def show_selection(self) -> None:
        """Show which bars are selected, and enable the buttons that apply to them."""
        selection = self._editor.selection
        self.where.setText(self._editor.scene.describe(selection)[1] or "No bars selected")
        self.where.setEnabled(bool(selection.span))
        for text, each in self.buttons.items():
            each.setEnabled(bool(selection.bars if text in _FOR_BARS else selection.span))

    def _edit(self, edit: Callable[..., Steering], **arguments: object) -> Action:
        """Return an action that applies an edit, with those arguments, to the selection."""
        return lambda: self._show_edit(
            self._source.steer(partial(edit, selection=self._editor.selection, **arguments))
        )

    def _fill_hairpins(self, text: str, sign: int, menu: QMenu) -> None:
        """Add a hairpin to each louder (`sign` 1) or softer (-1) dynamic, then some usual pairs."""
        selection = self._editor.selection
        assert selection.bars
        hairpin = partial(self._edit, edits.with_hairpin, text=text)
        now = self._editor.scene.level_at(selection, selection.bars[0])
        for name in [name for name, level in LEVELS.items() if sign * (level - now) > 0.25][::sign]:
            add_item(menu, f"to {name}", hairpin(arrival=name))
        if sign < 0:
            add_item(menu, f"to {_NIENTE}", hairpin(arrival=_NIENTE))
        menu.addSeparator()
        for first, last in (pair[::sign] for pair in ((_NIENTE, "mp"), *_USUAL_HAIRPINS)):
            add_item(menu, f"{first} to {last}", hairpin(departure=first, arrival=last))

    def _fill_swells(self, menu: QMenu) -> None:
        """Add the three ways in which to swell over the selection."""
        swell, bars = partial(self._edit, edits.with_swells), self._editor.piece_layout.bar_beats
        add_item(menu, "Over the selection", swell(text=SWELL))
        add_item(menu, "In each bar", swell(text=SWELL, bars=bars.tolist()))
        add_item(menu, "On each note", swell(text=SWELL_EACH_NOTE))

    def _fill_moods(self, menu: QMenu) -> None:
        """Add an item for each mood, which gives it to the selection."""
        add_item(menu, "The track's own", self._edit(edits.with_mood, mood=AUTO))
        for moods in MOOD_GROUPS.values():
            menu.addSeparator()
            for mood, words in moods.items():
                add_item(menu, words, self._edit(edits.with_mood, mood=mood))

    def _ask_about_bars(self, method: Callable[[Requests, str, Span, TrackIds], None]) -> None:
        """Send the service a request about the selected bars, such as to lock them."""
        selection, key = self._editor.selection, self._source.view.key
        assert selection.bars
        self._show_edit(self._source.ask(method, key, selection.bars, selection.track_ids or None))

    def clear(self) -> None:
        """Delete the clicked mark, or else the marks, drags and re-rolls in the selection."""
        if not self._editor.delete_mark() and self._editor.selection.span:
            self._edit(edits.cleared)()
