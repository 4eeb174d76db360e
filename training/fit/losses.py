"""Helpers that the losses share. Tensors are [batch, frames], and a row of weights sums to 1."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def padded(arrays: Sequence[np.ndarray]) -> Tensor:
    """Stack [frames, columns] arrays into one float tensor, padding shorter ones with zeros."""
    batch = np.zeros((len(arrays), max(map(len, arrays)), arrays[0].shape[1]), dtype=np.float32)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(batch)


def centred(values: Tensor, weight: Tensor) -> Tensor:
    """Return each row minus its weighted mean."""
    return values - (weight * values).sum(1, keepdim=True)


def correlation(predicted: Tensor, target: Tensor, weight: Tensor, floor: float = 1e-3) -> Tensor:
    """Return each row's weighted Pearson r. `floor` keeps flat rows' scores near 0."""
    predicted, target = centred(predicted, weight), centred(target, weight)
    spreads = ((weight * predicted**2).sum(1) + floor) * ((weight * target**2).sum(1) + floor)
    return (weight * predicted * target).sum(1) / spreads.sqrt()
