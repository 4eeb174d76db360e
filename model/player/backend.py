"""Lets the same code run a network in numpy on the CPU, or in torch on a GPU.

The networks are so small that numpy is quicker than torch on a CPU, and it starts a second sooner.
"""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # numpy's or torch's
_MPS_LOCK = threading.RLock()


class Backend(NamedTuple):
    """An array library, numpy or torch, with functions that move arrays to and from its device."""

    device: str
    library: ModuleType
    put: Callable[[np.ndarray], Array]  # onto the device
    get: Callable[[Array], np.ndarray]  # back from it
    permute: Callable[[Array, tuple[int, ...]], Array]
    windows: Callable[[Array, int, int, int], Array]  # views along an axis, of a size and a step

    @property
    def lock(self) -> AbstractContextManager[object]:
        """What all work on the device must hold. Two threads on MPS at once abort the process."""
        return _MPS_LOCK if self.device == "mps" else nullcontext()


def _windows(array: np.ndarray, axis: int, size: int, step: int) -> np.ndarray:
    """Return what torch's `unfold` does."""
    windows = np.lib.stride_tricks.sliding_window_view(array, size, axis)
    return windows[(*[slice(None)] * axis, slice(None, None, step))]


NUMPY = Backend("cpu", np, np.asarray, np.asarray, np.ndarray.transpose, _windows)


def torch_backend(device: str) -> Backend:
    import torch

    def put(array: np.ndarray) -> Array:
        return torch.from_numpy(array).to(device)

    def get(tensor: Array) -> np.ndarray:
        return tensor.cpu().numpy()

    return Backend(device, torch, put, get, torch.permute, torch.Tensor.unfold)


def backend_on(device: str) -> Backend:
    """Return the numpy backend for `cpu`, and a torch backend for any other device."""
    return NUMPY if device == "cpu" else torch_backend(device)
