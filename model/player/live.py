"""Runs the player network on live tracks, from cached keys and values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import FRAME_S, PLAN_FRAMES, LiveRequest
from ..music.curve import Floats
from ..music.steps import end_to_end, steps_of
from . import features
from .cache import LARGEST_BATCH, STEP_FRAMES, STREAMS, Cache
from .features import FULL_KNOWLEDGE_S, INPUTS, NOTE_FEATURES, Frames, Passage
from .stepper import Stepper

_RERUN_FRAMES = (
    STEP_FRAMES - PLAN_FRAMES
)  # past frames that each step runs again, as they were played
_MAX_CATCH_UP = 30  # frames; after a longer stall the cache starts again


@dataclass
class _CacheSlot:
    """One live stream's slot in the cache, and the frames that it holds, on the bridge's clock."""

    slot: int
    origin_s: float
    oldest: int = -(2**60)  # the first frame in the cache
    settled: int = -(2**60)  # frames before this one are in the past, and final


class CachedPlayer:
    """A runner of the player network for live streams, which computes only their new frames."""

    def __init__(self, stepper: Stepper) -> None:
        self.cache = Cache(stepper)
        self._streams: dict[int, _CacheSlot] = {}

    def outputs(self, requests: Sequence[LiveRequest], frames_s: Floats) -> Frames:
        """Update each stream's cache, and return outputs, [requests, PLAN_FRAMES, bases]."""
        notes, shifts_s = end_to_end([request.notes for request in requests])
        steps, wanted = steps_of(notes), np.rint(frames_s / FRAME_S).astype(int)
        first, last = steps.passage_at(frames_s[:, 0] + shifts_s)
        began_s = steps.start_s[first]
        openings = np.floor((began_s - shifts_s) / FRAME_S + 1e-4).astype(int)
        # Each run is a request's number, then its slot, first frame and oldest frame.
        rounds: list[list[tuple[int, int, int, int]]] = []
        rows = zip(requests, wanted[:, 0].tolist(), openings.tolist(), strict=True)
        for index, row in enumerate(rows):
            for turn, place in enumerate(reversed(self._due_steps(*row))):
                rounds += [[]] * (turn == len(rounds))
                rounds[turn].append((index, *place))
        runs = [run for turn in reversed(rounds) for run in turn]
        run_request, _, starts, _ = np.array(runs).T
        frame_request = np.repeat(run_request, STEP_FRAMES)
        settings = [request.settings for request in requests]
        inputs = np.empty((len(runs), STEP_FRAMES, INPUTS), dtype=np.float32)
        inputs.reshape(-1, INPUTS).T[:NOTE_FEATURES] = features.note_features(
            steps,
            FRAME_S * (starts[:, None] + np.arange(STEP_FRAMES)).ravel() + shifts_s[frame_request],
            np.array([request.horizon_s for request in requests])[frame_request],
            Passage(first[frame_request], last[frame_request], began_s[frame_request]),
            np.array([features.centre_of(x.instrument) for x in settings])[frame_request],
        )
        conditions = np.array([features.conditions(x.instrument, x.role, x.mood) for x in settings])
        inputs[:, :, NOTE_FEATURES:] = conditions[run_request, None]
        outputs = self._run_rounds(rounds[::-1], inputs)[-len(requests) :]
        # Frames before a passage opens take its first frame's outputs.
        offsets = np.maximum(wanted - starts[-len(requests) :, None], 0)
        return outputs[np.arange(len(requests))[:, None], offsets]

    def _run_rounds(self, rounds: list[list[tuple[int, int, int, int]]], inputs: Frames) -> Frames:
        """Run the rounds of cache steps in order and in batches, and return all their outputs."""
        outputs, done = [], 0
        for runs in rounds:
            for start in range(0, len(runs), LARGEST_BATCH):
                places = [run[1:] for run in runs[start : start + LARGEST_BATCH]]
                outputs.append(self.cache.extend(places, inputs[done : done + len(places)]))
                done += len(places)
        return np.concatenate(outputs)

    def _due_steps(
        self, request: LiveRequest, current: int, opening: int
    ) -> list[tuple[int, int, int]]:
        """Return the steps, each (slot, first frame, oldest frame), that update a stream's cache.

        `current` is the plan's first frame, and `opening` the passage's. The stream's state
        advances, and restarts after a stall or at a new passage.
        """
        stream = self._slot_for(request)
        # A first note that is about to leave the request may not be the passage's first.
        is_surely_first = (current - opening) * FRAME_S < FULL_KNOWLEDGE_S - 1
        is_lost = not 0 <= max(current, stream.oldest) - stream.settled <= _MAX_CATCH_UP
        if (
            is_lost
            or (is_surely_first and opening > stream.oldest)
            or opening < stream.oldest > current
        ):
            stream.oldest = stream.settled = max(opening, current - _MAX_CATCH_UP)
        final = max(current - _RERUN_FRAMES, stream.oldest)
        starts = [*range(stream.settled, final, STEP_FRAMES), final]
        stream.settled = max(current, stream.oldest)
        return [(stream.slot, start, stream.oldest) for start in starts]

    def _slot_for(self, request: LiveRequest) -> _CacheSlot:
        """Return the request's cache slot. When all are taken, reuse the least recently used."""
        stream = self._streams.pop(request.stream, None)
        if stream is None:
            full = len(self._streams) == STREAMS
            slot = self._streams.pop(next(iter(self._streams))).slot if full else len(self._streams)
            stream = _CacheSlot(slot, request.origin_s)
        elif stream.origin_s != request.origin_s:
            stream = _CacheSlot(stream.slot, request.origin_s)
        self._streams[request.stream] = stream
        return stream
