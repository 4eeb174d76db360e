"""Menus that are filled as they open, so that they are never out of date."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from PyQt6.QtWidgets import QMenu, QPushButton

from ..theme import escape_ampersands

Entry = TypeVar("Entry")
_PAGE = 20


def add_item(
    menu: QMenu, text: str, callback: Callable[[], object], ticked: bool | None = None
) -> None:
    """Add a menu item that calls `callback`. It is checkable unless `ticked` is None."""
    action = menu.addAction(escape_ampersands(text))
    assert action
    action.setCheckable(ticked is not None)
    action.setChecked(bool(ticked))
    action.triggered.connect(lambda: callback())


def attach_menu(owner: QPushButton, fill: Callable[[QMenu], None]) -> None:
    """Give a button a menu that `fill` rebuilds each time that it opens."""
    menu = QMenu(owner)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    owner.setMenu(menu)


def in_pages(menu: QMenu, entries: Sequence[Entry]) -> Iterator[tuple[QMenu, Entry]]:
    """Yield each entry with its menu: `menu` for the first few, and submenus for the rest."""
    for first in range(0, len(entries), _PAGE):
        page = entries[first : first + _PAGE]
        holder = menu.addMenu(f"{first + 1} to {first + len(page)}") if first else menu
        assert holder
        yield from ((holder, entry) for entry in page)
