"""The menu of the passes."""

from concurrent.futures import wait
from functools import partial

from PyQt6.QtWidgets import QMenu, QPushButton

from ...bridge.service.client import DocumentClient
from ...bridge.service.documents.live import PassListItem
from ...bridge.service.requests import Requests
from ..theme import escape_ampersands
from .menus import add_item, attach_menu, in_pages

_TIMEOUT_S = 3.0


class PassChooser(QPushButton):
    """A menu button that chooses which recorded pass or lap is shown and exported."""

    def __init__(self, client: DocumentClient) -> None:
        super().__init__()
        self._client = client
        self.setObjectName("small")
        self.setToolTip("Commit one earlier pass, or one lap of a loop, in place of the latest")
        self.refresh()
        attach_menu(self, self._fill)

    def refresh(self) -> None:
        """Update the button's text to say whether a single pass is chosen."""
        self.setText("One pass" if self._client.view.is_one_pass else "Passes")

    def _fill(self, menu: QMenu) -> None:
        """Add the default item, and then the recent passes if the service answers in time."""
        is_default = not self._client.view.is_one_pass
        add_item(menu, "The latest, on every channel", partial(self._choose, None), is_default)
        menu.addSeparator()
        for answer in wait([self._client.ask(Requests.recent_passes)], _TIMEOUT_S).done:
            self._add_passes(menu, answer.result())

    def _add_passes(self, menu: QMenu, passes: list[PassListItem]) -> None:
        """Add an item for each pass, or a submenu for one that has laps."""
        for page, each in in_pages(menu, passes):
            if each.laps and (laps := page.addMenu(escape_ampersands(each.words))):
                self._add_passes(laps, [each._replace(words="All laps", laps=[])])
                self._add_passes(laps, each.laps[::-1])
            else:
                add_item(page, each.words, partial(self._choose, each.key), each.is_shown)

    def _choose(self, key: str | None) -> None:
        """Tell the service to use that pass or lap, or with None each channel's latest."""
        self._client.ask(Requests.choose_pass, key)
