"""The banner above the score."""

from PyQt6.QtWidgets import QFrame

from ...bridge.service.documents.document import Notice
from ..theme import button, label
from ..widgets.layouts import ROW, laid_out


class Banner(QFrame):
    """A line that says what Hairpin changed, as after a revision, and may offer to undo it."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self._notice = label(), Notice()
        self.words.setWordWrap(True)
        self.undo = button("Undo that", "Take back what Hairpin did")
        close = button("OK", "Hide this")
        close.clicked.connect(self.hide)
        widgets = self.words, self.undo, close
        self.setLayout(laid_out(ROW, *widgets, spacing=6, margins=(13, 5, 12, 5), grows=self.words))
        self.setObjectName("banner")
        self.hide()

    def show_notice(self, notice: Notice) -> None:
        """Show the notice if it is new. An empty one hides the banner."""
        if notice != self._notice:
            self._notice = notice
            self.words.setText(notice.words)
            self.undo.setVisible(notice.can_undo)
            self.setVisible(bool(notice.words))
