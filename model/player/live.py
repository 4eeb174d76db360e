"""Runs the network on lines that are still arriving, from cached keys and values."""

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

_REDONE = STEP_FRAMES - PLAN_FRAMES  # each step runs the frames since the last one as they happened
_MOST_CATCH_UP = 30  # frames; after a longer stall the cache starts again


@dataclass
class _CacheSlot:
    """Frames are counted on the bridge's clock."""

    slot: int
    origin_s: float
    oldest: int = -(2**60)  # the first frame in the cache
    settled: int = -(2**60)  # frames before this one are in the past, and final


class CachedPlayer:
    def __init__(self, stepper: Stepper) -> None:
        self.cache = Cache(stepper)
        self._streams: dict[int, _CacheSlot] = {}

    def outputs(self, requests: Sequence[LiveRequest], frames_s: Floats) -> Frames:
        """[requests, PLAN_FRAMES, 2]"""
        notes, moves_s = end_to_end([request.notes for request in requests])
        steps, wanted = steps_of(notes), np.rint(frames_s / FRAME_S).astype(int)
        first, last = steps.passage_at(frames_s[:, 0] + moves_s)
        began_s = steps.start_s[first]
        openings = np.floor((began_s - moves_s) / FRAME_S + 1e-4).astype(int)
        # Each run is a request's number, then its slot, first frame and oldest frame.
        rounds: list[list[tuple[int, int, int, int]]] = []
        for index, row in enumerate(
            zip(requests, wanted[:, 0].tolist(), openings.tolist(), strict=True)
        ):
            for turn, place in enumerate(reversed(self._places(*row))):
                rounds += [[]] * (turn == len(rounds))
                rounds[turn].append((index, *place))
        runs = [run for turn in reversed(rounds) for run in turn]
        whose, _, starts, _ = np.array(runs).T
        each = np.repeat(whose, STEP_FRAMES)
        chosen = [request.settings for request in requests]
        inputs = np.empty((len(runs), STEP_FRAMES, INPUTS), dtype=np.float32)
        inputs.reshape(-1, INPUTS).T[:NOTE_FEATURES] = features.note_features(
            steps,
            FRAME_S * (starts[:, None] + np.arange(STEP_FRAMES)).ravel() + moves_s[each],
            np.array([request.horizon_s for request in requests])[each],
            Passage(first[each], last[each], began_s[each]),
            np.array([features.centre_of(x.instrument) for x in chosen])[each],
        )
        conditions = np.array([features.conditions(x.instrument, x.role, x.mood) for x in chosen])
        inputs[:, :, NOTE_FEATURES:] = conditions[whose, None]
        outputs = self._extended(rounds[::-1], inputs)[-len(requests) :]
        # Frames before a passage opens take its first frame's outputs.
        offsets = np.maximum(wanted - starts[-len(requests) :, None], 0)
        return outputs[np.arange(len(requests))[:, None], offsets]

    def _extended(self, rounds: list[list[tuple[int, int, int, int]]], inputs: Frames) -> Frames:
        outputs, done = [], 0
        for runs in rounds:
            for start in range(0, len(runs), LARGEST_BATCH):
                places = [run[1:] for run in runs[start : start + LARGEST_BATCH]]
                outputs.append(self.cache.extend(places, inputs[done : done + len(places)]))
                done += len(places)
        return np.concatenate(outputs)

    def _places(
        self, request: LiveRequest, current: int, opening: int
    ) -> list[tuple[int, int, int]]:
        """The steps that bring its cache up to the plan, in order."""
        stream = self._stream(request)
        # A first note that is about to leave the request may not be the passage's first.
        is_surely_first = (current - opening) * FRAME_S < FULL_KNOWLEDGE_S - 1
        is_lost = not 0 <= max(current, stream.oldest) - stream.settled <= _MOST_CATCH_UP
        if (
            is_lost
            or (is_surely_first and opening > stream.oldest)
            or opening < stream.oldest > current
        ):
            stream.oldest = stream.settled = max(opening, current - _MOST_CATCH_UP)
        final = max(current - _REDONE, stream.oldest)
        starts = [*range(stream.settled, final, STEP_FRAMES), final]
        stream.settled = max(current, stream.oldest)
        return [(stream.slot, start, stream.oldest) for start in starts]

    def _stream(self, request: LiveRequest) -> _CacheSlot:
        """The stream's state. When every slot is taken, the one unused for longest gives way."""
        stream = self._streams.pop(request.stream, None)
        if stream is None:
            full = len(self._streams) == STREAMS
            slot = self._streams.pop(next(iter(self._streams))).slot if full else len(self._streams)
            stream = _CacheSlot(slot, request.origin_s)
        elif stream.origin_s != request.origin_s:
            stream = _CacheSlot(stream.slot, request.origin_s)
        self._streams[request.stream] = stream
        return stream
