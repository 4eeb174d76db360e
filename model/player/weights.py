"""Holds the sizes and the trained weights of a player or a conductor, as numpy arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..sizes import check_sizes

MASKED = -1e4  # the attention bias of a frame that may not be seen


@dataclass(frozen=True)
class Config:
    """The sizes of a player's or a conductor's transformer."""

    width: int = 64
    layers: int = 2
    heads: int = 2
    hidden: int = 128
    window: int = 48  # frames
    outputs: int = 48  # a player's basis curves

    def __post_init__(self) -> None:
        check_sizes(self, window=512, outputs=256)
        if self.window < 2:
            raise ValueError("the window is too short")

    @property
    def reach(self) -> int:
        """The number of earlier frames that can affect a frame's output, through all layers."""
        return self.layers * (self.window - 1)

    def attention_bias(self, frames: int, past: int) -> np.ndarray:
        """Return the bias on attention scores, [1, heads, frames, past + frames].

        It falls with distance, and masks the future and frames beyond the window.
        """
        positions = np.arange(-past, frames)
        distance = positions[past:, None] - positions
        slopes = np.logspace(-1, -6, self.heads, base=2).reshape(1, -1, 1, 1)
        is_seen = (distance >= 0) & (distance < self.window)
        return np.where(is_seen, -slopes * distance, MASKED).astype(np.float32)


class Weights(NamedTuple):
    """A trained network's configuration and tensors."""

    config: Config
    tensors: dict[str, np.ndarray]  # named as `Network` names its parameters

    def check(self, inputs: int) -> None:
        """Raise ValueError unless the tensors are finite and fit the config and so many inputs."""
        width, hidden = self.config.width, self.config.hidden
        layer = {"attention_norm": (width,), "qkv": (3 * width, width), "out": (width, width)}
        layer |= {"feed_norm": (width,), "up": (hidden, width), "down": (width, hidden)}
        modules = {"embed": (width, inputs), "norm": (width,), "head": (self.config.outputs, width)}
        modules |= {
            f"layers.{n}.{k}": x for n in range(self.config.layers) for k, x in layer.items()
        }
        shapes = {f"{name}.weight": shape for name, shape in modules.items()}
        shapes |= {f"{name}.bias": shape[:1] for name, shape in modules.items()}
        if {name: tensor.shape for name, tensor in self.tensors.items()} != shapes:
            raise ValueError("the weights do not fit the sizes")
        if not all(np.isfinite(tensor).all() for tensor in self.tensors.values()):
            raise ValueError("the weights are not finite")
