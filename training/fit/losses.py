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


class Frames:
    """The frames of several phrases, end to end. Its methods take tensors of [frames, columns]."""

    def __init__(self, weights: Sequence[np.ndarray], device: torch.device) -> None:
        """`weights` holds each phrase's weight for each of its frames."""
        self._device, lengths = device, torch.tensor([len(x) for x in weights])
        self.phrase = torch.repeat_interleave(lengths).to(device)  # the number of each frame's
        self.heard = self.joined(weights)
        self._shares = self.joined([x / x.sum() for x in weights])
        self._count = len(weights)

    def joined(self, arrays: Sequence[np.ndarray]) -> Tensor:
        """Return an array for each phrase as one column."""
        return torch.from_numpy(np.concatenate(arrays).astype(np.float32))[:, None].to(self._device)

    def mean(self, values: Tensor) -> Tensor:
        """Return each phrase's weighted mean, [phrases, columns]."""
        zeros = values.new_zeros(self._count, values.shape[1])
        return zeros.index_add(0, self.phrase, self._shares * values)

    def centred(self, values: Tensor) -> Tensor:
        return values - self.mean(values)[self.phrase]

    def spread(self, values: Tensor) -> Tensor:
        """Return each phrase's standard deviation, with a floor for flat ones."""
        return (self.mean(self.centred(values) ** 2) + 0.005).sqrt()

    def normalised(self, values: Tensor) -> Tensor:
        return self.centred(values) / self.spread(values)[self.phrase]

    def correlation(self, ours: Tensor, theirs: Tensor) -> Tensor:
        """Return each phrase's Pearson r."""
        return self.mean(self.normalised(ours) * self.normalised(theirs))

    def differences(self, values: Tensor) -> Tensor:
        """Return each frame's change from the one before, or 0 for a phrase's first."""
        is_same = self.phrase.diff(prepend=self.phrase[:1] - 1) == 0
        return values.diff(dim=0, prepend=values[:1]) * is_same[:, None]

    def high_passed(self, values: Tensor, width: int) -> Tensor:
        return values - self.blurred(values, width)

    def blurred(self, values: Tensor, width: int) -> Tensor:
        """Return the running mean over `width` frames of each frame's own phrase."""
        places = torch.arange(len(values), device=self._device)
        first = torch.searchsorted(self.phrase, self.phrase).maximum(places - width // 2)
        stop = torch.searchsorted(self.phrase, self.phrase, right=True).minimum(
            places + width // 2 + 1
        )
        sums = torch.cat((values.new_zeros(1, values.shape[1]), values.cumsum(0)))
        return (sums[stop] - sums[first]) / (stop - first)[:, None]
