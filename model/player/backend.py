"""Where a network runs: in numpy on the CPU, or in torch on a GPU. The same code serves both.

The networks are so small that numpy is quicker than torch on a CPU, and it starts a second sooner.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # numpy's or torch's


class Backend(NamedTuple):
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
    return NUMPY if device == "cpu" else torch_backend(device)
