"""Lets the same code run a network in numpy on the CPU, or in torch on a GPU.

The networks are so small that numpy is quicker than torch on a CPU, and it starts a second sooner.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # numpy's or torch's


class Backend(NamedTuple):
    """An array library, numpy or torch, with functions that move arrays to and from its device."""

    device: str
    library: ModuleType
    put: Callable[[np.ndarray], Array]  # onto the device
    get: Callable[[Array], np.ndarray]  # back from it
    permute: Callable[[Array, tuple[int, ...]], Array]


NUMPY = Backend("cpu", np, np.asarray, np.asarray, np.ndarray.transpose)


def torch_backend(device: str) -> Backend:
    import torch

    def put(array: np.ndarray) -> Array:
        return torch.from_numpy(array).to(device)

    return Backend(device, torch, put, lambda tensor: tensor.cpu().numpy(), torch.permute)


def backend_on(device: str) -> Backend:
    """Return the numpy backend for `cpu`, and a torch backend for any other device."""
    return NUMPY if device == "cpu" else torch_backend(device)
