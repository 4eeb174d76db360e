"""Loads a model onto the best device, and onto the CPU when that device fails."""

import platform
import shutil
import statistics
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..conductor.conductor import NetworkConductor
from ..conductor.learned import LearnedConductor
from ..curves.performer import Performer
from ..engine import (
    CONDUCTOR_FRAME_S,
    FRAME_S,
    PLAN_FRAMES,
    Engine,
    LiveRequest,
    Part,
    Shape,
    Voice,
)
from ..errors import UserError
from ..music.curve import Curve, Floats
from ..music.settings import Settings
from ..player.backend import backend_on
from ..player.engine import PlayerEngine
from .catalog import ModelFile, find_model
from .reading import conductor_weights, load_imitator, player_weights

Result = TypeVar("Result")
_ONE_AT_A_TIME = threading.Lock()
_TRIAL_NOTES = np.array([(0.4 * index, 0.4, 60 + index % 7, 80) for index in range(40)])


def visible_gpu() -> str | None:
    """Return the GPU that torch can use. It is slow to load, so a driver is looked for first."""
    is_apple_silicon = (sys.platform, platform.machine()) == ("darwin", "arm64")
    has_driver = (
        any(map(shutil.which, ("nvidia-smi", "rocm-smi"))) or Path("/dev/nvidiactl").exists()
    )
    if not (is_apple_silicon or has_driver):
        return None
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def training_device(wanted: str) -> str:
    """Batches are large enough that a GPU always wins. Hours on the wrong device are not risked."""
    if wanted not in ("auto", "cpu", visible_gpu()):
        raise UserError(f"torch sees no {wanted} device; run 'hairpin doctor', or use --device cpu")
    return (visible_gpu() or "cpu") if wanted == "auto" else wanted


def conductor_on(file: ModelFile, device: str) -> NetworkConductor | LearnedConductor:
    own = NetworkConductor(conductor_weights(file), backend := backend_on(device))
    if shown := file.shown_levels:
        return LearnedConductor(
            own, NetworkConductor(conductor_weights(find_model("default")), backend), shown
        )
    return own


def engine_on(file: ModelFile, device: str) -> Engine:
    if file.architecture != "paper":
        return PlayerEngine(player_weights(file), file.name, backend_on(device))
    from ..paper.engine import PaperEngine  # it needs torch on any device
    from .checkpoint import load_paper

    return PaperEngine(load_paper(file).to(device), file.name)


def performer_on(file: ModelFile, device: str) -> Performer:
    return Performer(engine_on(file, device), conductor_on(file, device), load_imitator(file))


def chosen_performer(
    file: ModelFile, wanted: str, warn: Callable[[str], None], live: bool = False
) -> Performer:
    networks = ChosenNetworks(file, wanted, warn, live)
    return Performer(networks, networks, networks.imitator)


class ChosenNetworks:
    """Both networks, on the device that `wanted` names or, for `auto`, that does the job faster."""

    def __init__(
        self, file: ModelFile, wanted: str, warn: Callable[[str], None], live: bool = False
    ) -> None:
        self._warn = warn
        self._chosen = self._cpu = performer_on(file, "cpu")
        self.name, self.makes_takes = file.name, self._cpu.engine.makes_takes
        self.imitator = self._cpu.imitator
        gpu: str | None = wanted
        try:
            if (gpu := visible_gpu() if wanted == "auto" else wanted) in (None, "cpu"):
                return
            on_gpu = performer_on(file, str(gpu))
            # The trial runs in any case: a broken driver should show now, not in mid-phrase.
            gpu_s = _trial_s(on_gpu, live)
            if wanted != "auto" or gpu_s <= _trial_s(self._cpu, live):
                self._chosen = on_gpu
        except (RuntimeError, AssertionError, OSError) as error:  # a build without CUDA asserts
            self._fall_back(str(gpu), error)

    @property
    def device(self) -> str:
        return self._chosen.engine.device

    def shape(self, parts: Sequence[Part]) -> list[Shape]:
        return self._guarded(lambda on: on.engine.shape(parts))

    def shape_live(self, requests: Sequence[LiveRequest], frames_s: Floats) -> Shape:
        return self._guarded(lambda on: on.engine.shape_live(requests, frames_s))

    def warm_up(self) -> None:
        self._guarded(lambda on: on.engine.warm_up())

    def conduct(self, *given: Any, **named: Any) -> Floats:
        return self._guarded(lambda on: on.conductor.conduct(*given, **named))

    def follow(self, *given: Any, **named: Any) -> Curve:
        return self._guarded(lambda on: on.conductor.follow(*given, **named))

    def _guarded(self, call: Callable[[Performer], Result]) -> Result:
        """Plans and whole pieces come on two threads, and either or both may meet a failure."""
        chosen = self._chosen
        if chosen is self._cpu:
            return call(chosen)
        try:
            # Two threads on MPS at once can abort the process.
            with _ONE_AT_A_TIME if chosen.engine.device == "mps" else nullcontext():
                return call(chosen)
        except RuntimeError as error:
            with _ONE_AT_A_TIME:
                if self._chosen is chosen:
                    self._fall_back(chosen.engine.device, error)
            return call(self._cpu)

    def _fall_back(self, device: str, error: Exception) -> None:
        cause = str(error).partition("\n")[0][:120]
        self._warn(f"{device} failed ({cause}), so the CPU is used; run 'hairpin doctor'")
        self._chosen = self._cpu


def _trial_s(performer: Performer, live: bool) -> float:
    """The median time of a typical job for both networks: four channels' plans, or one part."""
    engine, voices, times_s = performer.engine, [Voice(_TRIAL_NOTES, "auto", "sustained")], []
    if live:
        engine.warm_up()
    for take in range(5):
        settings, began = Settings(seed=take), time.perf_counter()
        if live:
            asked = (0.0, 0.2 * take, 2.0, _TRIAL_NOTES[:5], settings)
            frames_s = 0.2 * take + FRAME_S * np.tile(np.arange(PLAN_FRAMES, dtype=float), (4, 1))
            engine.shape_live([LiveRequest(-1 - stream, *asked) for stream in range(4)], frames_s)
            performer.conductor.follow(voices, -1.0, 0.2 * take, 2.0, ())
        else:
            engine.shape([Part(_TRIAL_NOTES, np.arange(0, 16.1, FRAME_S), settings)])
            performer.conductor.conduct(voices, np.arange(0, 16.1, CONDUCTOR_FRAME_S), ())
        times_s.append(time.perf_counter() - began)
    return statistics.median(times_s)
