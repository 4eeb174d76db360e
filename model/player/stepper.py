"""Runs a trained network on new frames after cached ones, in as few operations as it can.

At this size a call costs more than its arithmetic. So each normalisation's scale and shift are
folded into the layer that follows it, and its centring into the layers before.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .backend import Array, Backend
from .weights import MASKED, Weights

BLOCK_FRAMES = 16
_BLOCKS_AT_ONCE = 200  # so that memory does not grow with the length of a part
_WORKING_BYTES = 2**24
_WIDEST_SCORE = 60.0  # a trained network's lie far inside, and float32 holds e to the 88
_EPSILON = 1e-5  # torch's, in a layer normalisation


def _folded(weights: Weights, name: str, norm: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a linear layer's matrix and bias, with `norm` folded in or else outputs centred."""
    tensors = weights.tensors
    matrix, bias = tensors[f"{name}.weight"].T.astype(float), tensors[f"{name}.bias"].astype(float)
    if norm is None:
        return matrix - matrix.mean(axis=1, keepdims=True), bias - bias.mean()
    bias = bias + tensors[f"{norm}.bias"] @ matrix
    matrix = tensors[f"{norm}.weight"][:, None] * matrix
    if name.endswith("qkv"):  # the queries take attention's scale
        width = weights.config.width
        scale = np.where(np.arange(3 * width) < width, (width // weights.config.heads) ** -0.5, 1)
        return matrix * scale, bias * scale
    return matrix, bias


class Stepper:
    """An inference-only version of `Network`, which runs on a numpy or torch backend."""

    def __init__(self, weights: Weights, backend: Backend) -> None:
        def layer(name: str, norm: str | None = None) -> tuple[Array, ...]:
            """Return a layer's folded matrix and bias, on the backend's device."""
            arrays = _folded(weights, name, norm)
            return tuple(backend.put(np.ascontiguousarray(x, np.float32)) for x in arrays)

        # glibc keeps as much free memory as its largest freed block. With less, each run would
        # spend up to a fifth of its time on fetching pages from the system again.
        np.empty(_WORKING_BYTES, np.uint8)
        self.config = config = weights.config
        self.backend = backend
        self.bias = lru_cache(256)(lambda *sizes: backend.put(config.attention_bias(*sizes)))
        with backend.lock:
            self._embed, self._head = layer("embed"), layer("head", "norm")
            self._averages = backend.put(np.full((config.width, 1), 1 / config.width, np.float32))
            self._ones = backend.put(np.ones((1024, 1), np.float32))
            self._layers = [
                (
                    layer(f"layers.{n}.qkv", f"layers.{n}.attention_norm"),
                    layer(f"layers.{n}.out"),
                    layer(f"layers.{n}.up", f"layers.{n}.feed_norm"),
                    layer(f"layers.{n}.down"),
                )
                for n in range(config.layers)
            ]

    def outputs(self, inputs: np.ndarray, passage: np.ndarray) -> np.ndarray:
        """Run the network on a whole [frames, inputs], and return its [frames, outputs].

        Frames with the same number in `passage` are consecutive, and attend to no others.
        """
        _, firsts, counts = np.unique(passage, return_index=True, return_counts=True)
        block_counts = -(-counts // BLOCK_FRAMES)
        openings = block_counts.cumsum() - block_counts
        rows = np.arange(len(inputs)) + np.repeat(openings * BLOCK_FRAMES - firsts, counts)
        padded = np.zeros((block_counts.sum() * BLOCK_FRAMES, inputs.shape[1]), dtype=np.float32)
        padded[rows] = inputs
        blocks = padded.reshape(-1, BLOCK_FRAMES, inputs.shape[1])
        opening = np.repeat(openings, block_counts)
        chunks = []
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            first = max(start - self.config.reach // BLOCK_FRAMES - 1, 0)
            stop = start + _BLOCKS_AT_ONCE
            outputs = self._run_blocks(blocks[first:stop], opening[first:stop] - first)
            chunks.append(outputs[start - first :])
        return np.concatenate(chunks).reshape(len(padded), -1)[rows]

    def _run_blocks(self, inputs: np.ndarray, opening: np.ndarray) -> np.ndarray:
        """Run consecutive blocks, [blocks, BLOCK_FRAMES, inputs], and return their outputs.

        `opening` gives for each block the first block of its passage. It attends to none before
        that.
        """
        backend, before, heads = self.backend, self.config.window - 1, self.config.heads
        seen = BLOCK_FRAMES * np.arange(len(inputs))[:, None] + np.arange(-before, BLOCK_FRAMES)
        unseen = (seen < BLOCK_FRAMES * opening.clip(0)[:, None]) * np.float32(MASKED)

        def with_earlier_blocks(new: Array) -> Array:
            """Return each block's keys and values, after those of its attention window."""
            by_head = backend.permute(new, (0, 2, 1, 3, 4))
            flat = by_head.reshape(2, heads, -1, new.shape[-1])
            flat = backend.library.concatenate((front, flat), 2)
            windows = backend.windows(flat, 2, before + BLOCK_FRAMES, BLOCK_FRAMES)
            return backend.permute(windows, (0, 2, 1, 4, 3))

        with backend.lock:
            bias = self.bias(BLOCK_FRAMES, before) + backend.put(unseen)[:, None, None]
            shape = 2, heads, before, self.config.width // heads
            front = backend.put(np.zeros(shape, np.float32))
            return backend.get(self.run(backend.put(inputs), bias, with_earlier_blocks))

    def run(self, inputs: Array, bias: Array, with_past: Callable[[Array], Array]) -> Array:
        """Run the network on [batch, frames, inputs] with that attention bias, and return outputs.

        `with_past` is given each layer's new keys and values, as [2, batch, heads, frames, size],
        and returns them with the earlier ones in front.
        """
        (batch, frames, size), library = inputs.shape, self.backend.library
        x = _linear(inputs.reshape(-1, size), self._embed)
        for qkv, out, up, down in self._layers:
            new = _linear(self._normalised(x), qkv).reshape(batch, frames, 3, self.config.heads, -1)
            new = self.backend.permute(new, (2, 0, 3, 1, 4))
            keys, values = with_past(new[1:])
            scores = new[0] @ keys.swapaxes(2, 3)
            scores += bias
            # Finding each row's highest score would cost more than all the rest of attention.
            shares = library.exp(scores.clip(-_WIDEST_SCORE, _WIDEST_SCORE))
            mixed = shares @ values
            mixed /= shares @ self._ones[: shares.shape[3]]
            x += _linear(mixed.swapaxes(1, 2).reshape(x.shape), out)
            hidden = _linear(self._normalised(x), up)
            hidden *= hidden > 0
            x += _linear(hidden, down)
        return _linear(self._normalised(x), self._head).reshape(batch, frames, -1)

    def _normalised(self, centred: Array) -> Array:
        """Divide zero-mean rows by their standard deviation, which completes a layer norm."""
        return centred / self.backend.library.sqrt((centred * centred) @ self._averages + _EPSILON)


def _linear(x: Array, layer: tuple[Array, ...]) -> Array:
    """Apply a layer's matrix and bias."""
    result = x @ layer[0]
    result += layer[1]
    return result
