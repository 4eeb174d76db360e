import subprocess

import pytest

from hairpin.gui.panel import Panel
from hairpin.gui.theme import apply_theme


@pytest.fixture
def display():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1900x900x24"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


@pytest.fixture
def until(qtbot):
    return lambda check: qtbot.waitUntil(lambda: bool(check()), timeout=60_000)


@pytest.fixture
def open_panel(qapp, qtbot):
    def start(*arguments):
        apply_theme(qapp)
        qtbot.addWidget(panel := Panel(*arguments))
        panel.show()
        return panel

    return start


@pytest.fixture
def bridge(serve):
    return serve("--cue", "First")


@pytest.fixture
def panel(bridge, open_panel, until):
    panel = open_panel(bridge.osc_port)
    until(lambda: panel.state.cue and panel.form.isEnabled())
    return panel
