"""Learning from MID-FiLD in the panel, against a made-up dataset on loopback."""

import sys

import pytest
from PyQt6.QtCore import QProcess

from hairpin.gui import learning
from hairpin.model.runtime.catalog import model_names
from hairpin.training.data.mid_fild import blob_id
from support.mid_fild import made_up_zip, serving
from support.qt import choose


@pytest.fixture
def start(panel, monkeypatch):
    def from_menu(server, content):
        script = (
            "import sys; from hairpin.training.data import mid_fild as m; "
            f"m.URL, m.BLOB_ID = {server.url!r}, {blob_id(content)!r}; "
            "from hairpin.training import progress as p; bar = p.tqdm; "
            "p.tqdm = lambda *a, **k: bar(*a, **k | {'delay': 0}); "
            "from hairpin.cli.main import main; sys.exit(main())"
        )
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(
            learning, "hairpin_command", lambda *words: [sys.executable, "-c", script, *words]
        )
        choose(panel.controls.model, "Learn from MID-FiLD…")
        return panel.learning

    return from_menu


def test_the_model_menu_learns_with_progress_and_offers_the_model(panel, start, until):
    with serving(content := made_up_zip(90, 20, ("calm", "tense"), 8)) as server:
        dialog = start(server, content)
        until(lambda: "%" in dialog.bar.text())
        until(dialog.use.isVisible)
    assert "20 held-back phrases" in dialog.text.text() and panel.state.model == "default"
    dialog.use.click()
    until(lambda: panel.controls.model.currentText() == panel.state.model == "mid-fild")


def test_a_failure_is_told_and_closing_the_panel_stops_the_learning(panel, start, until):
    with serving(b"", 404) as server:
        dialog = start(server, b"")
        until(lambda: server.url in dialog.text.text())
        assert not dialog.use.isVisible() and dialog.text.text().startswith("MID-FiLD could not")
        dialog.leave.click()
        dialog = start(server, b"")
        panel.close()
    assert dialog.process.state() == QProcess.ProcessState.NotRunning
    assert model_names() == ["default", "paper"]
