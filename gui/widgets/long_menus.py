"""Fills a menu with a list of any length."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from PyQt6.QtWidgets import QMenu

Entry = TypeVar("Entry")
_PAGE = 20


def in_pages(menu: QMenu, entries: Sequence[Entry]) -> Iterator[tuple[QMenu, Entry]]:
    """Yield each entry with its menu: `menu` for the first few, and submenus for the rest."""
    for first in range(0, len(entries), _PAGE):
        page = entries[first : first + _PAGE]
        holder = menu.addMenu(f"{first + 1} to {first + len(page)}") if first else menu
        assert holder
        yield from ((holder, entry) for entry in page)
