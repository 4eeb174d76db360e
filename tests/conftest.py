import gc
import os

os.environ["OMP_NUM_THREADS"] = "1"  # numpy and torch read it as they load
# The tests start Hairpin's processes some hundreds of times, and each would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import pytest

from hairpin.cli.main import main
from hairpin.training.data import mid_fild
from support.jack import Jack
from support.live_bridge import LiveBridge
from support.rig import Rig

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(autouse=True, scope="module")
def fewer_collections():
    """Each full collection would else look at every object of torch, Qt and the other tests."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test reads the developer's cues, finds the developer's JACK server, or downloads."""
    monkeypatch.setenv("HAIRPIN_HOME", str(tmp_path / "hairpin-home"))
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")
    monkeypatch.setenv("JACK_NO_AUDIO_RESERVATION", "1")
    monkeypatch.setenv("JACK_DEFAULT_SERVER", f"hairpin-test-{os.getpid()}")
    monkeypatch.setattr(mid_fild, "URL", "nowhere:")
    yield
    while Rig.open:
        Rig.open[0].close()


@pytest.fixture
def jack():
    server = Jack()
    server.start()
    yield server
    server.stop()


@pytest.fixture
def serve():
    """Starts real bridges, and ends them after the test."""
    bridges = []

    def start(*flags, **options):
        bridges.append(LiveBridge(*flags, **options))
        return bridges[-1]

    yield start
    for bridge in bridges:
        bridge.close()


@pytest.fixture
def hairpin(capsys):
    """Runs a command in this process. A failure must be one line that names its cause."""

    def run(*words, fails=None):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        if fails is None:
            assert status == 0, printed.err
        else:
            lines = [line for line in printed.err.splitlines() if line.startswith("hairpin: ")]
            assert status != 0 and len(lines) == 1 and fails in lines[0], printed.err
        return printed.out + printed.err

    return run
