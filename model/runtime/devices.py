"""Loads a model onto the best device, and onto the CPU when that device fails."""

import platform
import shutil
import statistics
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..atomic import write_atomically
from ..conductor.conductor import NetworkConductor
from ..conductor.learned import LearnedConductor
from ..curves.performer import Performer
from ..engine import CONDUCTOR_FRAME_S, FRAME_S, PLAN_FRAMES, Engine, LiveRequest, Part, Voice
from ..errors import UserError
from ..folders import data_folder
from ..music.curve import Curve, Floats
from ..music.settings import Settings
from ..player.backend import backend_on
from ..player.engine import PlayerEngine
from .catalog import ModelFile, find_model
from .reading import conductor_weights, player_styles, player_weights

Result = TypeVar("Result")
_TRIAL_NOTES = np.array([(0.4 * index, 0.4, 60 + index % 7, 80) for index in range(40)])


def _has_driver() -> bool:
    """Return whether the machine seems to have a GPU, without importing torch."""
    has_tool = any(map(shutil.which, ("nvidia-smi", "rocm-smi")))
    is_apple_silicon = (sys.platform, platform.machine()) == ("darwin", "arm64")
    return has_tool or is_apple_silicon or Path("/dev/nvidiactl").exists()


def verdicts_folder() -> Path:
    """Return the folder with an empty file for each kind of work that the CPU won."""
    return data_folder() / "cpu-is-faster"


def visible_gpu() -> str | None:
    """Return `cuda`, `mps` or None. torch is slow to import, so a driver is looked for first."""
    if not _has_driver():
        return None
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def training_device(wanted: str, architecture: str = "default") -> str:
    """Return the device to train or measure on. A missing one raises UserError.

    `auto` takes CUDA for the paper's model alone. The default model's steps are too small to gain
    from it, and MPS keeps a graph for each of hundreds of batch shapes.
    """
    if wanted == "auto":
        return "cuda" if architecture == "paper" and visible_gpu() == "cuda" else "cpu"
    if wanted not in ("cpu", visible_gpu()):
        raise UserError(f"torch sees no {wanted} device; run 'hairpin doctor', or use --device cpu")
    return wanted


def conductor_on(file: ModelFile, device: str) -> NetworkConductor | LearnedConductor:
    """Load a model's conductor onto a device, blended with the shipped one if it has a range."""
    own = NetworkConductor(conductor_weights(file), backend := backend_on(device))
    if shown := file.trusted_levels:
        shipped = NetworkConductor(conductor_weights(find_model("default")), backend)
        return LearnedConductor(own, shipped, shown)
    return own


def engine_on(file: ModelFile, device: str) -> Engine:
    """Load a model's player onto a device, as the engine for its architecture."""
    if file.architecture != "paper":
        return PlayerEngine(
            player_weights(file), player_styles(file), file.name, backend_on(device)
        )
    from ..paper.engine import PaperEngine  # it needs torch on any device
    from .checkpoint import load_paper

    with backend_on(device).lock:
        return PaperEngine(load_paper(file).to(device), file.name)


def performer_on(file: ModelFile, device: str) -> Performer:
    """Return a performer with the model's networks on that device, with no fallback."""
    engine = engine_on(file, device)
    # The paper's player and those of older files have too few basis curves to imitate with.
    imitator = engine_on(find_model("default"), "cpu") if engine.hears_labels else engine
    return Performer(engine, conductor_on(file, device), imitator)


def chosen_performer(file: ModelFile, wanted: str, warn: Callable[[str], None]) -> Performer:
    """Return a performer on the `wanted` device, or the faster for `auto`, with a CPU fallback."""
    networks = ChosenNetworks(file, wanted, warn)
    return Performer(networks, networks, networks.imitator)


class ChosenNetworks:
    """A model's player and conductor on the `wanted` device, or for `auto` on the faster one.

    It acts as both an `Engine` and a `Conductor`. If the GPU fails, it warns and uses the CPU.
    """

    def __init__(
        self, file: ModelFile, wanted: str, warn: Callable[[str], None], live: bool = False
    ) -> None:
        self._warn, self._failure_lock = warn, threading.Lock()
        self._chosen = self._cpu = performer_on(file, "cpu")
        engine, _, imitator = self._cpu.networks
        self.name, self.styles = file.name, engine.styles
        self.makes_takes, self.hears_labels = engine.makes_takes, engine.hears_labels
        self.imitator: Engine = self if imitator is engine else imitator
        try:
            if wanted == "auto" and _has_driver():
                self._choose(file, live)
            elif wanted not in ("auto", "cpu"):
                # The trial runs in any case: a broken driver should show now, not in mid-phrase.
                _trial_s(on_gpu := performer_on(file, wanted), live)
                self._chosen = on_gpu
        except (RuntimeError, AssertionError, OSError) as error:  # a build without CUDA asserts
            self._fall_back("the GPU" if wanted == "auto" else wanted, error)

    def _choose(self, file: ModelFile, live: bool) -> None:
        """Take the faster device. That the CPU won is remembered, as a trial costs seconds."""
        from importlib.metadata import version

        work = f"{file.architecture}-{'live' if live else 'whole'}-torch-{version('torch')}"
        if (verdict := verdicts_folder() / work).exists():
            return
        on_gpu = performer_on(file, gpu) if (gpu := visible_gpu()) else None
        if on_gpu and _trial_s(on_gpu, live) <= _trial_s(self._cpu, live):
            self._chosen = on_gpu
        else:
            with suppress(OSError):
                write_atomically(verdict, b"")

    @property
    def device(self) -> str:
        return self._chosen.engine.device

    def bases(self, parts: Sequence[Part]) -> list[np.ndarray]:
        """Return each whole part's basis curves from the player, on the chosen device."""
        return self._with_fallback(lambda on: on.engine.bases(parts))

    def live_bases(self, requests: Sequence[LiveRequest], frames_s: Floats) -> np.ndarray:
        """Return the live tracks' basis curves at `frames_s`, on the chosen device."""
        return self._with_fallback(lambda on: on.engine.live_bases(requests, frames_s))

    def warm_up(self) -> None:
        self._with_fallback(lambda on: on.engine.warm_up())

    def conduct(self, *args: Any, **kwargs: Any) -> Floats:
        """Return the conductor's levels for a whole piece, computed on the chosen device."""
        return self._with_fallback(lambda on: on.conductor.conduct(*args, **kwargs))

    def follow(self, *args: Any, **kwargs: Any) -> Curve:
        """Return the conductor's levels for live music, computed on the chosen device."""
        return self._with_fallback(lambda on: on.conductor.follow(*args, **kwargs))

    def _with_fallback(self, call: Callable[[Performer], Result]) -> Result:
        """Run `call` on the chosen device. If the GPU fails, switch to the CPU and run it again.

        Live plans and whole pieces come on different threads, and either or both may hit the
        failure.
        """
        chosen = self._chosen
        if chosen is self._cpu:
            return call(chosen)
        try:
            return call(chosen)
        except RuntimeError as error:
            with self._failure_lock:
                if self._chosen is chosen:
                    self._fall_back(chosen.engine.device, error)
            return call(self._cpu)

    def _fall_back(self, device: str, error: Exception) -> None:
        """Warn that the device failed, and use the CPU from now on."""
        cause = str(error).partition("\n")[0][:120]
        self._warn(f"{device} failed ({cause}), so the CPU is used; run 'hairpin doctor'")
        self._chosen = self._cpu


def _trial_s(performer: Performer, live: bool) -> float:
    """Return the median seconds that both networks take on four live channels, or on one part."""
    engine, voices, times_s = performer.engine, [Voice(_TRIAL_NOTES, "auto", "sustained")], []
    if live:
        engine.warm_up()
    for take in range(5):
        settings, began = Settings(seed=take), time.perf_counter()
        if live:
            fields = (0.0, 0.2 * take, 2.0, _TRIAL_NOTES[:5], settings)
            frames_s = 0.2 * take + FRAME_S * np.tile(np.arange(PLAN_FRAMES, dtype=float), (4, 1))
            engine.live_bases([LiveRequest(-1 - stream, *fields) for stream in range(4)], frames_s)
            performer.conductor.follow(voices, -1.0, 0.2 * take, 2.0, ())
        else:
            engine.bases([Part(_TRIAL_NOTES, np.arange(0, 16.1, FRAME_S), settings)])
            performer.conductor.conduct(voices, np.arange(0, 16.1, CONDUCTOR_FRAME_S), ())
        times_s.append(time.perf_counter() - began)
    return statistics.median(times_s)
