"""The list of recent passes. The one that is chosen is what the panel shows and commits."""

from concurrent.futures import wait
from functools import partial

from PyQt6.QtWidgets import QMenu, QPushButton

from ...bridge.documents.live import Listed
from ...bridge.service.client import DocumentClient
from ..theme import literal
from .menus import add_item, give_menu

_PATIENCE_S = 1.0


class PassChooser(QPushButton):
    def __init__(self, client: DocumentClient) -> None:
        super().__init__()
        self._client = client
        self.setObjectName("small")
        self.setToolTip("Commit one earlier pass, or one lap of a loop, in place of the latest")
        self.refresh()
        give_menu(self, self._fill)

    def refresh(self) -> None:
        self.setText("One pass" if self._client.view.is_one_pass else "Passes")

    def _fill(self, menu: QMenu) -> None:
        is_default = not self._client.view.is_one_pass
        add_item(menu, "The latest, on every channel", partial(self._choose, None), is_default)
        menu.addSeparator()
        for answer in wait([self._client.ask("recent_passes")], _PATIENCE_S).done:
            self._list(menu, answer.result())

    def _list(self, menu: QMenu, passes: list[Listed]) -> None:
        for each in passes:
            if each.laps and (laps := menu.addMenu(literal(each.words))):
                self._list(laps, [each._replace(words="All laps", laps=[]), *each.laps])
            else:
                add_item(menu, each.words, partial(self._choose, each.key), each.is_shown)

    def _choose(self, key: str | None) -> None:
        self._client.ask("choose", key)
