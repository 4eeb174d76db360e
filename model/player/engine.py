"""Runs the player network, on whole parts and on live tracks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..engine import LiveRequest, Part
from ..music.curve import Floats
from ..music.sections import in_force
from ..music.steps import steps_of
from ..styles import Styles
from . import features
from .backend import NUMPY, Backend
from .cache import cuda_graph
from .features import INPUTS, NOTE_FEATURES, Frames
from .live import CachedPlayer
from .stepper import Stepper
from .weights import Weights


class PlayerEngine:
    """The `Engine` for the default model, whose network gives each track's basis curves."""

    makes_takes = False

    def __init__(
        self, weights: Weights, styles: Styles, name: str, backend: Backend = NUMPY
    ) -> None:
        self.stepper, self.styles = Stepper(weights, backend), styles
        self.hears_labels = bool(weights.tensors["embed.weight"][:, NOTE_FEATURES:].any())
        self.name, self.device = name, backend.device

    @cached_property
    def live(self) -> CachedPlayer:
        """The runner for live tracks, created on first use since its cache is large."""
        return CachedPlayer(self.stepper)

    def live_bases(self, requests: Sequence[LiveRequest], frames_s: Floats) -> Frames:
        """Return the basis curves of each live track at its row of `frames_s`."""
        return self.live.outputs(requests, frames_s)

    def warm_up(self) -> None:
        """Capture any CUDA graphs, so the first note is not slow."""
        if self.device == "cuda":
            self.live.cache.capture(cuda_graph)

    def bases(self, parts: Sequence[Part]) -> list[Frames]:
        """Return the basis curves of each whole part, at its frames."""
        return [self.stepper.outputs(*_inputs(part)) for part in parts]


def _inputs(part: Part) -> tuple[Frames, np.ndarray]:
    """Return the network's inputs for each frame of a part, and each frame's passage number."""
    steps, settings = steps_of(part.notes), part.settings
    first = steps.passage_at(part.frames_s)[0]
    inputs = np.empty((len(first), INPUTS), dtype=np.float32)
    centre = features.centre_of(settings.instrument)
    inputs[:, :NOTE_FEATURES] = features.features_of(steps, part.frames_s, part.horizon_s, centre)
    moods = [settings.mood, *(section.mood or settings.mood for section in part.sections)]
    table = np.array([features.conditions(settings.instrument, settings.role, x) for x in moods])
    inputs[:, NOTE_FEATURES:] = table[in_force(part.sections, part.frames_s)]
    return inputs, first
