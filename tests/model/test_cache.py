"""Cached inference gives what the plain network gives."""

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from hairpin.model.engine import PLAN_FRAMES, LiveRequest
from hairpin.model.music.notes import end_of
from hairpin.model.music.settings import Settings
from hairpin.model.music.steps import steps_of
from hairpin.model.player import features
from hairpin.model.player.backend import NUMPY, torch_backend
from hairpin.model.player.cache import STEP_FRAMES, Cache
from hairpin.model.player.engine import PlayerEngine
from hairpin.model.player.features import INPUTS
from hairpin.model.player.stepper import Stepper
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.checkpoint import load_player
from hairpin.model.runtime.reading import player_styles, player_weights
from support.material import chained, melody

WEIGHTS = player_weights(find_model("default"))


@pytest.fixture(scope="module")
def network():
    return load_player(find_model("default"))


@pytest.fixture(params=["numpy", "torch"])
def engine(request):
    """torch on the CPU runs the very code that runs on a GPU."""
    return PlayerEngine(
        WEIGHTS,
        player_styles(find_model("default")),
        "",
        NUMPY if request.param == "numpy" else torch_backend("cpu"),
    )


@torch.inference_mode()
def uncached(network, frames):
    return network(
        torch.from_numpy(np.array(frames, dtype=np.float32))[None, :, : features.NOTE_FEATURES]
    )[0].numpy()


def played_live(engine, lines, horizon_s=0.0, every_s=0.25):
    """Each line's outputs on the frames that have passed, asked for together and off the grid."""
    frames, end_s = [{} for _ in lines], min(end_of(notes) for notes in lines)
    for now_s in np.arange(0.013, end_s, every_s):
        requests = []
        for stream, notes in enumerate(np.array(notes) for notes in lines):
            known = notes[
                (notes[:, 0] <= now_s + horizon_s) & (notes[:, 0] + notes[:, 1] > now_s - 10)
            ]
            known[known[:, 0] + known[:, 1] > now_s + horizon_s, 1] = np.inf
            requests.append(LiveRequest(stream, 0.0, now_s, horizon_s, known, Settings(mood="sad")))
        frames_s = np.tile(0.1 * (int(now_s / 0.1) + np.arange(PLAN_FRAMES)), (len(lines), 1))
        for found, outputs in zip(frames, engine.live.outputs(requests, frames_s), strict=True):
            found[int(now_s / 0.1)] = outputs[0]
    return frames


def inputs_of(steps, times_s, horizon_s, settings):
    seen = features.features_of(steps, times_s, horizon_s, features.centre_of(settings.instrument))
    labels = features.conditions(settings.instrument, settings.role, settings.mood)
    return np.hstack((seen, np.tile(labels, (len(seen), 1))))


@pytest.mark.parametrize(("horizon_s", "every_s"), [(0, 0.25), (0, 0.04), (2, 0.25), (0, 1.3)])
def test_cached_and_uncached_agree_past_the_window_alone_and_in_a_batch(
    network, engine, horizon_s, every_s
):
    lines = [melody(seed, 60) for seed in range(3)]
    found = played_live(engine, lines, horizon_s, every_s)
    for notes, frames in zip(lines, found, strict=True):
        times_s = 0.1 * np.arange(max(frames) + 1)
        expected = uncached(
            network, inputs_of(steps_of(notes), times_s, horizon_s, Settings(mood="sad"))
        )
        assert len(expected) > network.config.reach
        assert np.abs(expected[list(frames)] - list(frames.values())).max() < 2e-3


def test_after_a_long_rest_the_cache_starts_afresh(network, engine):
    notes = chained([melody(1, 6), melody(2, 12)], 3)
    later = [note for note in notes if note.start_s >= notes[6].start_s]
    (frames,) = played_live(engine, [notes])
    first = int(later[0].start_s / 0.1)
    inputs = inputs_of(
        steps_of(later),
        0.1 * np.arange(first, max(frames) + 1),
        0,
        Settings(mood="sad"),
    )
    expected = uncached(network, inputs)
    assert (
        max(
            np.abs(x - expected[frame - first]).max()
            for frame, x in frames.items()
            if frame > first
        )
        < 2e-3
    )


def test_whole_parts_agree_too_and_passages_do_not_hear_each_other(network, engine, monkeypatch):
    monkeypatch.setattr("hairpin.model.player.stepper._BLOCKS_AT_ONCE", 20)
    inputs = np.random.default_rng(0).normal(0, 0.3, (1500, INPUTS)).astype(np.float32)
    passage = np.searchsorted([7, 1000], np.arange(1500), side="right")
    expected = np.concatenate([uncached(network, x) for x in np.split(inputs, [7, 1000])])
    assert np.abs(engine.stepper.outputs(inputs, passage) - expected).max() < 1e-3


def test_a_recorded_step_replays_on_new_inputs_in_padded_batches():
    """As a CUDA graph would: a trace keeps the operations and the addresses, and no Python."""
    plain = Cache(Stepper(WEIGHTS, torch_backend("cpu")))
    replayed = Cache(Stepper(WEIGHTS, torch_backend("cpu")))
    draw = np.random.default_rng(0)
    with torch.no_grad():
        replayed.capture(lambda work: make_fx(lambda: work())())
    replayed.step = None
    for turn, batch in enumerate([3, 1, 5, 3, 17, 3]):
        places = [(slot, 4 * turn, 0) for slot in range(batch)]
        inputs = draw.normal(0, 0.3, (batch, STEP_FRAMES, INPUTS)).astype(np.float32)
        assert np.abs(plain.extend(places, inputs) - replayed.extend(places, inputs)).max() < 1e-3


def test_the_step_stays_on_its_device_and_reads_nothing_back():
    """The meta device has no data, so `.item()` or a stray CPU tensor would raise."""
    cache = Cache(Stepper(WEIGHTS, torch_backend("meta")))
    results = []
    cache.capture(lambda work: results.append(work()))
    assert [tuple(r.shape) for r in results][:2] == [
        (1, STEP_FRAMES, WEIGHTS.config.outputs),
        (2, STEP_FRAMES, WEIGHTS.config.outputs),
    ]
    assert {result.device.type for result in results} == {"meta"}
