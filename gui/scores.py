"""Manages the panel's score windows."""

from pathlib import Path

from PyQt6.QtCore import QObject, QSettings, pyqtSignal

from ..bridge.service.client import DocumentClient
from ..bridge.service.documents.choices import Flags
from ..bridge.service.panels import Hello
from .score.playback import Playback
from .score.window import ScoreWindow
from .widgets.notice import ErrorLog


class Scores(QObject):
    """The panel's score windows: at most one on the bridge's piece, and one on a file."""

    dropped = pyqtSignal(Path)  # on one of the windows
    model_chosen = pyqtSignal(str, ScoreWindow)

    def __init__(
        self, port: int, panel: DocumentClient, preferences: QSettings, errors: ErrorLog
    ) -> None:
        super().__init__()
        self.of_bridge: ScoreWindow | None = None
        self.of_file: ScoreWindow | None = None
        self._port, self._panel = port, panel
        self._preferences, self._errors = preferences, errors
        self._opening: DocumentClient | None = None

    @property
    def windows(self) -> list[ScoreWindow]:
        return [window for window in (self.of_bridge, self.of_file) if window]

    def open_bridge(self) -> None:
        """Open or raise the window on the bridge's own piece."""
        self.of_bridge = self.of_bridge or self._create_window(DocumentClient(self._port, Hello()))
        _bring_forward(self.of_bridge)

    def open_likeliest(self, bridge_has_music: bool) -> None:
        """Raise the file's window if the bridge has no music; otherwise open the bridge's."""
        if self.of_file and not bridge_has_music:
            _bring_forward(self.of_file)
        else:
            self.open_bridge()

    def open_file(self, path: Path, flags: Flags | None = None) -> None:
        """Open a file in a window, which replaces the last file's only once it has loaded."""
        if self.of_file and self.of_file.source.path == path.resolve():
            _bring_forward(self.of_file)
            return
        if self._opening:
            self._opening.close()
        source = self._opening = DocumentClient(self._port, Hello(path.resolve(), flags))

        def show(_: None) -> None:
            """Replace the file's window, unless another file has been asked for since."""
            if source is self._opening:
                self._opening = None
                if self.of_file:
                    self.of_file.close()
                self.of_file = self._create_window(source)
                _bring_forward(self.of_file)

        self._errors.when_done(source.opened, self, show)

    def _create_window(self, source: DocumentClient) -> ScoreWindow:
        """Create a score window on that document, with its signals connected."""
        playback = Playback(source, self._panel, self._errors)
        window = ScoreWindow(source, playback, self._preferences, self._errors)
        window.dropped.connect(self.dropped)
        window.controls.model.chosen.connect(lambda name: self.model_chosen.emit(name, window))
        window.closed.connect(lambda: self._forget(window))
        return window

    def _forget(self, window: ScoreWindow) -> None:
        """Drop the reference to a closed window, and schedule its deletion."""
        if window is self.of_file:
            self.of_file = None
        else:
            self.of_bridge = None
        window.deleteLater()

    def close(self) -> None:
        for window in self.windows:
            window.close()
        if self._opening:
            self._opening.close()
        self._opening = None


def _bring_forward(window: ScoreWindow) -> None:
    window.show()
    window.raise_()
    window.activateWindow()
