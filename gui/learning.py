"""The dialog that runs `hairpin learn mid-fild`, and shows how far it is."""

import re

from PyQt6.QtCore import QProcess, QProcessEnvironment, Qt, pyqtSignal
from PyQt6.QtWidgets import QDialog, QProgressBar, QWidget

from ..bridge.launch import hairpin_command
from .theme import button, label
from .widgets.layouts import COLUMN, ROW, STRETCH, laid_out

_ABOUT = (
    "MID-FiLD holds 4,422 phrases whose curves composers drew, each with its mood, role and"
    " instrument (Pozalabs, MIT licence). Hairpin downloads it from GitHub once, about 5 MB, and"
    " learns from it for a few minutes. You can play meanwhile."
)
_PROGRESS = re.compile(r"([\w -]+): +(?:(\d+)%\||.*\[\d+:\d+)")  # as tqdm prints it


class LearningDialog(QDialog):
    """Learns in a process of its own, and offers the model if it gained."""

    chosen = pyqtSignal(str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Learn from MID-FiLD")
        self.text, self.bar, self.process = label(_ABOUT), QProgressBar(), QProcess(self)
        self.use, self.leave = button("Use this model", ""), button("Cancel", "")
        self._output, self._model = b"", ""
        self.text.setWordWrap(True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        buttons = laid_out(ROW, STRETCH, self.leave, self.use, spacing=6)
        entries = self.text, self.bar, buttons
        self.setLayout(laid_out(COLUMN, *entries, spacing=6, margins=(11,) * 4, grows=self.text))
        self.use.hide()
        self.bar.setRange(0, 0)
        self.resize(460, 170)
        self.use.clicked.connect(self.accept)
        self.leave.clicked.connect(self.reject)
        self.accepted.connect(lambda: self.chosen.emit(self._model))
        self.finished.connect(self.stop)

        environment = QProcessEnvironment.systemEnvironment()
        for name in ("HAIRPIN_PROGRESS", "OMP_NUM_THREADS", "PYTHONUTF8"):
            environment.insert(name, "1")  # the other cores are the DAW's
        self.process.setProcessEnvironment(environment)
        self.process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        self.process.readyRead.connect(self._show_progress)
        self.process.finished.connect(self._show_result)
        program, *arguments = hairpin_command("learn", "mid-fild")
        self.process.start(program, arguments)

    def stop(self) -> None:
        """End the process if it still runs. It writes only whole files."""
        self.process.kill()
        self.process.waitForFinished()

    def _lines(self) -> list[str]:
        """Return all that the process has printed."""
        self._output += self.process.readAll().data()
        return [x.strip() for x in self._output.decode(errors="replace").splitlines() if x.strip()]

    def _show_progress(self) -> None:
        """Show the latest progress, even if other lines came with it."""
        if found := next(filter(None, map(_PROGRESS.match, reversed(self._lines()))), None):
            self.bar.setRange(0, 100)
            self.bar.setValue(int(found[2] or 0))
            self.bar.setFormat(f"{found[1]}: %p%")

    def _show_result(self, status: int) -> None:
        """Show the gain and offer the model, or else show the error."""
        lines = self._lines()[-1 if status else -2 :] or ["learning was stopped"]
        lines = [x.removeprefix("hairpin: ") for x in lines]
        if added := re.match(r'added the model "(.+)"', lines[-1]):
            self._model, lines[-1] = added[1], added[0]
            self.use.show()
        self.text.setText("\n".join(x[0].upper() + x[1:] for x in lines))
        self.leave.setText("Close")
        self.bar.hide()
