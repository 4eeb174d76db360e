import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import torch

from hairpin.cli import doctor
from hairpin.model.curves.performer import Performer
from hairpin.model.engine import Part, Voice
from hairpin.model.errors import UserError
from hairpin.model.runtime import devices
from hairpin.model.runtime.catalog import find_model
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


@pytest.mark.parametrize(
    ("device", "patience_s", "meet"), [("mps", 0.3, False), ("cuda", 20, True)]
)
def test_two_threads_never_use_mps_at_once(gpu, device, patience_s, meet):
    gpu.device, both = device, threading.Barrier(2, timeout=patience_s)
    networks = devices.ChosenNetworks(find_model("default"), device, print)

    def wait_for_the_other():
        with suppress(threading.BrokenBarrierError):
            both.wait()

    gpu.on_call = wait_for_the_other
    on_two_threads(networks)
    assert networks.device == device and both.broken != meet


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


@pytest.mark.skipif(
    not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU"
)
def test_a_gpus_curves_match_the_cpus_within_one_step():
    from hairpin.cli.benchmarks.inference import agreement

    (row,) = agreement()
    assert row.is_met, row
