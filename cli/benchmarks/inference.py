"""Benchmarks the model without the bridge: `render`'s speed, and GPU against CPU curves."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from ...model.curves.performance import Performance
from ...model.curves.performer import Performer
from ...model.engine import FRAME_S, HISTORY_S, PLAN_FRAMES, REPLAN_S, LiveRequest
from ...model.files import smf
from ...model.files.song import Song
from ...model.files.writing import file_of, song_with_curves
from ...model.music.curve import Floats
from ...model.music.direction import Direction
from ...model.music.piece import Piece, Track
from ...model.music.settings import Settings
from ...model.runtime.catalog import find_model
from ...model.runtime.devices import engine_on, performer_on, visible_gpu
from .report import BenchmarkRow

_LANES = {"expression": 11, "vibrato": 21}
_NAMES = "Violins", "Flute", "Horn", "Clarinet", "Violas", "Trumpet"
_TRACKS = 60


def _line(seconds: float, seed: int = 0) -> Floats:
    """Return random notes, four a second, as rows of start, length, pitch and velocity."""
    starts_s = np.arange(0, seconds, REPLAN_S)
    pitches = np.random.default_rng(seed).integers(60, 78, len(starts_s))
    return np.stack(np.broadcast_arrays(starts_s, 0.24, pitches, 80), axis=1)


def _requests(stream: int, seconds: float) -> Iterator[LiveRequest]:
    """Yield a live request for each note of a random violin line."""
    notes, settings = _line(seconds, stream), Settings("string_violin").changed(_LANES)
    for index, start_s in enumerate(notes[:, 0].tolist()):
        recent = notes[max(index - round(HISTORY_S / REPLAN_S), 0) : index + 1]
        yield LiveRequest(stream, 0.0, start_s, 0.0, recent, settings)


def cached_step(device: str) -> tuple[Floats, float]:
    """Return the player's live outputs for 16 channels, and the median milliseconds of a step."""
    (engine := engine_on(find_model("default"), device)).warm_up()
    outputs, times_s = [], []
    for batch in zip(*(_requests(stream, 10) for stream in range(16)), strict=True):
        frames_s = FRAME_S * (batch[0].now_s // FRAME_S + np.arange(PLAN_FRAMES))
        began = time.perf_counter()
        outputs.append(engine.live_bases(batch, np.tile(frames_s, (len(batch), 1))))
        times_s.append(time.perf_counter() - began)
    return np.array(outputs), 1000 * float(np.median(times_s))


def _random_piece(tracks: int, seconds: float) -> Piece:
    """Return a piece of random lines, with tracks named after orchestral instruments."""
    names = (f"{_NAMES[index % len(_NAMES)]} {index}" for index in range(tracks))
    return Piece(tuple(Track(x, x, _line(seconds, i) * (2, 2, 1, 1)) for i, x in enumerate(names)))


def _render_s(device: str, tracks: int, seconds: float) -> float:
    """Return the seconds taken to parse, perform and encode a random MIDI file of that size."""
    content = smf.to_bytes(file_of(_random_piece(tracks, seconds), Performance()))
    performer, began = performer_on(find_model("default"), device), time.perf_counter()
    song = Song(smf.parse(content, ""), "")
    smf.to_bytes(song_with_curves(song, performer.perform(song.piece, Direction().changed(_LANES))))
    return time.perf_counter() - began


def render_speed(device: str, seconds: float) -> Iterator[BenchmarkRow]:
    """Yield a row with the time to render 60 tracks, and how it scales with tracks and length."""
    usual_s = float(np.median([_render_s(device, _TRACKS, seconds) for _ in range(3)]))
    wider = _render_s(device, 10 * _TRACKS, seconds) / usual_s
    longer = _render_s(device, _TRACKS, 10 * seconds) / usual_s
    yield BenchmarkRow(
        f"`render` on {device}: {_TRACKS} tracks, {seconds / 60:g} min, three lanes",
        f"{usual_s:.1f} s; ten times the tracks costs {wider:.1f} times, the length {longer:.1f}",
        "3 s; 12",
        usual_s <= 3 and max(wider, longer) <= 12,
    )


def _sample_dynamics(performer: Performer) -> Floats:
    """Return the dynamics values for a fixed live trio and a fixed whole piece, in one array."""
    performer.warm_up()
    batches = zip(*(_requests(stream, 30) for stream in range(3)), strict=True)
    plans = itertools.chain.from_iterable(map(performer.plan, batches))
    whole = performer.perform(_random_piece(6, 60)).tracks.values()
    return np.concatenate(
        [plan.lanes["dynamics"] for plan in plans if plan]
        + [track.lanes["dynamics"].messages.held_at(np.arange(0, 60, FRAME_S)) for track in whole]
    )


def agreement() -> Iterator[BenchmarkRow]:
    """Yield a row with the largest difference between the GPU's curves and the CPU's."""
    if not (gpu := visible_gpu()):
        yield BenchmarkRow("GPU", "not measured: torch sees none")
        return
    on_cpu, on_gpu = (
        _sample_dynamics(performer_on(find_model("default"), device)) for device in ("cpu", gpu)
    )
    gap = np.abs(on_cpu - on_gpu).max()
    yield BenchmarkRow(
        f"Curves on {gpu} against the CPU's", f"{gap:.2f} steps at most", "1 step", gap <= 1
    )
