"""Caches the attention keys and values of every live stream, and extends them in steps."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .backend import Array
from .features import INPUTS, Frames
from .stepper import Stepper
from .weights import MASKED

STEP_FRAMES = 10
STREAMS = 136  # eight ports of sixteen channels, and some to spare
_GRAPH_BATCHES = (1, 2, 4, 8, 16, 32)
LARGEST_BATCH = _GRAPH_BATCHES[-1]

Work = Callable[[], Array]


class Cache:
    """A key-value cache with a ring buffer of frames for each stream, allocated once.

    Frames planned ahead are written like any other, and overwritten when their time comes.
    """

    def __init__(self, stepper: Stepper, streams: int = STREAMS, frames: int = STEP_FRAMES) -> None:
        """`frames` is the most that one step runs."""
        config = stepper.config
        self._stepper, self._backend = stepper, stepper.backend
        self._past = config.window - 1
        self._ring = self._past + 2 * frames  # a step may begin before the last one did
        # One more stream, for the rows that pad a batch to the size of a CUDA graph.
        row_count = (streams + 1) * self._ring
        shape = (config.layers, row_count, 2, config.heads, config.width // config.heads)
        with self._backend.lock:
            self._rows = self._backend.put(np.zeros(shape, np.float32))
        self._graphs: dict[int, tuple[list[Array], Work]] = {}  # their inputs, by batch size

    def step(self, inputs: Array, rows: Array, unseen: Array) -> Array:
        """Run the network on some new frames for each stream, and cache them.

        `rows` and `unseen` come from `_indices`. Shapes are fixed and nothing is read back, so a
        CUDA graph can capture it.
        """
        permute, layers = self._backend.permute, iter(self._rows)

        def with_cached(new: Array) -> Array:
            """Store the next layer's new keys and values, and return them after the cached ones."""
            ring = next(layers)
            ring[rows[:, self._past :]] = permute(new, (1, 3, 0, 2, 4))
            return permute(ring[rows], (2, 0, 3, 1, 4))

        bias = self._stepper.bias(inputs.shape[1], self._past) + unseen[:, None, None]
        return self._stepper.run(inputs, bias, with_cached)

    def extend(self, places: list[tuple[int, int, int]], inputs: Frames) -> Frames:
        """Run one step for a batch of streams, by CUDA graph if there is one, and return outputs.

        Each of `places` is a stream's slot, the number of its first new frame, and of its oldest.
        """
        batch = len(places)
        size = min((size for size in self._graphs if size >= batch), default=batch)
        if size > batch:
            places = places + [(STREAMS, 0, 0)] * (size - batch)
            inputs = np.pad(inputs, ((0, size - batch), (0, 0), (0, 0)))
        arguments = inputs, *self._indices(places, inputs.shape[1])
        if size not in self._graphs:
            with self._backend.lock:
                return self._backend.get(self.step(*map(self._backend.put, arguments)))
        fixed, replay = self._graphs[size]
        for place, argument in zip(fixed, arguments, strict=True):
            place.copy_(self._backend.library.from_numpy(argument))
        return self._backend.get(replay())[:batch]

    def _indices(self, places: list[tuple[int, int, int]], count: int) -> tuple[np.ndarray, ...]:
        """Return the cache row of each frame that a step sees, and a mask for those too old."""
        slot, first, oldest = np.array(places, dtype=np.int64).T[:, :, None]
        frames = first + np.arange(-self._past, count)
        return slot * self._ring + frames % self._ring, (frames < oldest) * np.float32(MASKED)

    def capture(self, record: Callable[[Work], Work]) -> None:
        """Have `record` turn the step, for each batch size, into something that replays it."""
        for size in sorted(set(_GRAPH_BATCHES) - set(self._graphs)):
            blank = np.zeros((size, STEP_FRAMES, INPUTS), dtype=np.float32)
            indices = self._indices([(STREAMS, 0, 0)] * size, STEP_FRAMES)
            fixed = [*map(self._backend.put, (blank, *indices))]
            self._graphs[size] = fixed, record(partial(self.step, *fixed))


def cuda_graph(work: Work) -> Work:
    """Record the work as a CUDA graph, and return a function that replays it."""
    import torch

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # kernels must have run before capture, and off the main stream
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    # Another thread may be performing a whole piece meanwhile.
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        result = work()

    def replay() -> Array:
        """Run the captured graph, and return its output tensor, which each run overwrites."""
        graph.replay()
        return result

    return replay
