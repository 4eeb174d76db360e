"""The player's live step, with its cache and without."""

from collections.abc import Iterator

import numpy as np
import torch

from hairpin.cli.benchmarks.inference import _line, _requests
from hairpin.cli.benchmarks.report import BenchmarkRow
from hairpin.model.engine import FRAME_S, PLAN_FRAMES, REPLAN_S, LiveRequest
from hairpin.model.music.steps import steps_of
from hairpin.model.player import features
from hairpin.model.player.backend import backend_on
from hairpin.model.player.cache import STEP_FRAMES
from hairpin.model.player.engine import PlayerEngine
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.checkpoint import load_player
from hairpin.model.runtime.reading import player_styles, player_weights

from .timing import side_by_side


def caching(device: str, long_s: float) -> Iterator[BenchmarkRow]:
    network = load_player(file := find_model("default")).to(device)
    engine, young, old = (
        PlayerEngine(player_weights(file), player_styles(file), "", backend_on(device)),
        _requests(0, 200),
        _requests(1, long_s + 100),
    )

    def shape(requests: Iterator[LiveRequest]) -> None:
        request = next(requests)
        frames = int(request.now_s / FRAME_S) + np.arange(PLAN_FRAMES, dtype=float)
        engine.live_bases([request], FRAME_S * frames[None])

    engine.warm_up()
    for requests, seconds in ((old, long_s), (young, 30)):
        for _ in range(round(seconds / REPLAN_S)):
            shape(requests)
    notes, times_s = _line(30), FRAME_S * np.arange(network.config.reach + STEP_FRAMES, dtype=float)

    @torch.inference_mode()
    def uncached() -> None:
        seen = features.features_of(steps_of(notes), times_s, 0, features.centre_of("auto"))
        network(torch.from_numpy(seen)[None].to(device)).cpu()

    cached_ms, uncached_ms = side_by_side(lambda: shape(young), uncached, rounds=200)
    young_ms, old_ms = side_by_side(lambda: shape(young), lambda: shape(old), rounds=200)
    yield BenchmarkRow(
        f"The player's live step on {device}, cached against uncached",
        f"{cached_ms:.2f} against {uncached_ms:.2f} ms: {uncached_ms / cached_ms:.1f} times;"
        f" {old_ms / young_ms:.2f} of the time after {long_s / 60:.0f} min",
        "no slower",
        old_ms <= 1.05 * young_ms,
    )
