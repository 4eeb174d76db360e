import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from hairpin.cli import doctor
from hairpin.cli.benchmarks import inference
from hairpin.model.curves.performer import Performer
from hairpin.model.engine import Part, Voice
from hairpin.model.errors import UserError
from hairpin.model.player import backend
from hairpin.model.runtime import devices
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.child import Child
from support.material import melody, performer

NOTES, TIMES_S = np.array(melody(1), dtype=float), np.arange(0, 9, 0.25)


class PretendGpu:
    """Stands for both networks. `on_call` runs within each call."""

    device = "cuda"

    def on_call(self):
        pass

    def bases(self, parts):
        self.on_call()
        return performer().engine.bases(parts)

    def conduct(self, *given):
        self.on_call()
        return performer().conductor.conduct(*given)


@pytest.fixture
def gpu(monkeypatch):
    pretend, cpu = PretendGpu(), performer()
    on_gpu = Performer(pretend, pretend, None)
    monkeypatch.setattr(devices, "_has_driver", lambda: True)
    monkeypatch.setattr(devices, "visible_gpu", lambda: pretend.device)
    monkeypatch.setattr(
        devices, "performer_on", lambda _, device: cpu if device == "cpu" else on_gpu
    )
    return pretend


def on_two_threads(networks):
    with ThreadPoolExecutor(2) as pool:
        shapes = pool.submit(networks.bases, [Part(NOTES, TIMES_S)])
        levels = pool.submit(networks.conduct, [Voice(NOTES, "oboe", "sustained")], TIMES_S, ())
    assert len(shapes.result()[0]) == len(levels.result()) == len(TIMES_S)


@pytest.mark.parametrize(
    ("wanted", "gpu_s", "chosen"), [("auto", 0.5, "cuda"), ("auto", 2, "cpu"), ("cuda", 2, "cuda")]
)
def test_auto_takes_the_gpu_unless_the_cpu_is_faster(gpu, monkeypatch, wanted, gpu_s, chosen):
    monkeypatch.setattr(devices, "_trial_s", lambda on, _: gpu_s if on.engine is gpu else 1)
    assert devices.ChosenNetworks(find_model("default"), wanted, print).device == chosen


def test_a_gpu_that_fails_on_both_threads_gives_way_to_the_cpu(gpu):
    warnings, both = [], threading.Barrier(2, timeout=20)
    networks = devices.ChosenNetworks(find_model("default"), "cuda", warnings.append)

    def fail():
        both.wait()
        raise RuntimeError("CUDA error: out of memory\nand a page more")

    gpu.on_call = fail
    on_two_threads(networks)
    assert networks.device == "cpu" and len(warnings) == 1 and "out of memory" in warnings[0]


def test_that_the_cpu_won_is_remembered_until_the_doctor_calls(gpu, monkeypatch):
    trials = []
    monkeypatch.setattr(devices, "_trial_s", lambda on, _: trials.append(on) or on.engine is gpu)

    def tries(live):
        trials.clear()
        assert devices.ChosenNetworks(find_model("default"), "auto", print, live).device == "cpu"
        return bool(trials)

    assert [tries(False), tries(False), tries(True), tries(True)] == [True, False, True, False]
    next(doctor._devices())
    assert tries(False)


def test_training_takes_a_gpu_unasked_only_where_it_pays(gpu):
    assert [devices.training_device("auto", x) for x in ("default", "paper")] == ["cpu", "cuda"]
    gpu.device = "mps"
    assert [devices.training_device(x, "paper") for x in ("auto", "mps")] == ["cpu", "mps"]


def pretend_backend(monkeypatch, **fields):
    """Every device but the CPU is then numpy under another name."""
    monkeypatch.setattr(
        backend, "torch_backend", lambda name: backend.NUMPY._replace(device=name, **fields)
    )


def test_all_work_on_mps_holds_its_one_lock(monkeypatch):
    held = []

    def move(array):
        held.append(backend._MPS_LOCK._is_owned())
        return array

    pretend_backend(monkeypatch, put=move, get=move)
    on_mps = devices.performer_on(find_model("default"), "mps")
    on_mps.warm_up()
    on_mps.perform(inference._random_piece(3, 5))
    assert len(held) > 50 and all(held)


def test_doctor_runs_the_cached_step_on_a_gpu_and_compares_it(monkeypatch):
    monkeypatch.setattr(devices, "visible_gpu", lambda: "mps")
    pretend_backend(monkeypatch)
    assert "ms on mps and" in list(doctor._devices())[1]
    pretend_backend(monkeypatch, get=lambda array: array * np.nan)
    with pytest.raises(UserError, match="mps differs from the CPU"):
        list(doctor._devices())


def test_a_child_has_one_thread_and_reads_its_parent_elsewhere_than_on_stdin(tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text(
        "import os\nfrom hairpin.model.runtime.child import Parent\nparent = Parent()\n"
        "parent.send((os.read(0, 9), next(parent.messages()), os.getenv('VECLIB_MAXIMUM_THREADS')))"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    (child := Child("probe")).send("hello")
    child.stop(30)
    assert child.last_messages()[0] == (b"", "hello", "1")


def test_a_device_that_is_absent_gives_way_to_the_cpu():
    warnings, absent = [], "mps" if devices.visible_gpu() == "cuda" else "cuda"
    engine = devices.ChosenNetworks(find_model("default"), absent, warnings.append, live=True)
    assert engine.device == "cpu" and "so the CPU is used" in warnings[0]


def test_doctor_notices_a_gpu_that_torch_cannot_see(tmp_path, monkeypatch):

    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: RTX 4060 (UUID: x)'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(devices, "visible_gpu", lambda: None)
    with pytest.raises(UserError, match="cannot see GPU 0: RTX 4060, so the CPU plays"):
        list(doctor._devices())
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(UserError, match=f"{sys.executable}.* install .*torch==2.* auto$"):
        list(doctor._devices())


@pytest.mark.skipif(
    not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU"
)
def test_a_gpus_curves_match_the_cpus_within_one_step():
    from hairpin.cli.benchmarks.inference import agreement

    (row,) = agreement()
    assert row.is_met, row
