"""`hairpin` and `hairpin demo` as users start them."""

import contextlib
import os
import re
import signal
import subprocess

import numpy as np
import psutil
import pytest

from hairpin.bridge.client import Client
from hairpin.bridge.launch import free_port, hairpin_command
from hairpin.gui.panel import Panel
from support.live_bridge import eventually
from support.material import silent_fluidsynth


@pytest.fixture
def start():
    started = []

    def run(*words, **environment):
        command, env = hairpin_command(*map(str, words)), os.environ | environment
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env))
        return started[-1]

    yield run
    for process in started:
        family = psutil.Process(process.pid).children(True) if process.poll() is None else []
        for each in (process, *family):
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def values_stream(client):
    client.subscribe()
    client.receive()
    client.send("/note", 60, 80)
    heard = []
    eventually(lambda: heard.extend(a for a, _ in client.receive(0.1)) or heard.count("/cc") > 5)
    client.send("/note", 60, 0)
    return "/note" in heard


def test_the_bridge_outlives_the_panel_and_quit_stops_both(start, display, qtbot):
    port = free_port()
    words = "--osc-port", port, "--reply-port", free_port(), "--no-midi"
    client, panel = Client(port), start(*words, DISPLAY=display, QT_QPA_PLATFORM="xcb")
    try:
        assert eventually(client.whole_state)[0]["cue"] == "Untitled"
        (bridge,) = psutil.Process(panel.pid).children()
        client.send("/cue/new", "Finale")
        assert values_stream(client)
        panel.send_signal(signal.SIGSTOP)
        assert values_stream(client)
        panel.send_signal(signal.SIGCONT)
        panel.terminate()
        assert "keeps playing" in panel.communicate(timeout=30)[0] and panel.returncode == 0
        assert values_stream(client)

        qtbot.addWidget(again := Panel(port))
        again.quit()
        eventually(lambda: not bridge.is_running() or bridge.status() == psutil.STATUS_ZOMBIE)
        panel = start(*words)
        assert eventually(client.whole_state)[0]["cue"] == "Finale"
        panel.kill()
        assert values_stream(client)
    finally:
        client.send("/quit")


def test_the_demo_plays_and_sounds_and_ending_it_stops_all(start, tmp_path):
    """Its FluidSynth is the real one, with a file for an audio device."""
    demo, sound = start("demo", PATH=silent_fluidsynth(tmp_path)), tmp_path / "sound.raw"
    client = Client(int(re.search(r"port (\d+)", demo.stdout.readline())[1]))
    eventually(lambda: client.whole_state().get(8, {}).get("name") == "Celli")
    eventually(lambda: "/cc" in dict(client.receive(0.1)))
    eventually(lambda: sound.exists() and np.fromfile(sound, "<i2").max(initial=0) > 300)
    family = psutil.Process(demo.pid).children(recursive=True)
    demo.terminate()
    assert demo.wait(30) == 0 and len(family) == 4 and not any(each.is_running() for each in family)


def test_with_no_display_the_cure_is_named(hairpin, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    hairpin(fails="hairpin serve")
