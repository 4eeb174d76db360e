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

    def blocks(self, inputs: np.ndarray, opening: np.ndarray) -> np.ndarray:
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

    def empty_cache(self) -> Array:
        config = self.config
        shape = config.layers, 2, 1, config.heads, 0, config.width // config.heads
        with self.backend.lock:
            return self.backend.put(np.zeros(shape, np.float32))

    def run_stream(self, inputs: np.ndarray, past: Array, settled: int) -> tuple[np.ndarray, Array]:
        """Run one stream's new frames after the cache `past`. Return outputs and the new cache.

        Only the first `settled` frames are added to the cache, since the rest may still change.
        """
        library, written = self.backend.library, []

        def with_cached(new: Array) -> Array:
            """Record a layer's new keys and values, and return them after the cached ones."""
            written.append(new)
            return library.concatenate((past[len(written) - 1], new), 3)

        with self.backend.lock:
            bias = self.bias(len(inputs), past.shape[4])
            outputs = self.run(self.backend.put(inputs)[None], bias, with_cached)
            if settled:
                past = library.concatenate((past, library.stack(written)[..., :settled, :]), 4)
            return self.backend.get(outputs)[0], past[..., 1 - self.config.window :, :]


def _linear(x: Array, layer: tuple[Array, ...]) -> Array:
    """Apply a layer's matrix and bias."""
    result = x @ layer[0]
    result += layer[1]
    return result
