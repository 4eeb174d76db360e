"""Trains the conductor to predict the mean level of the playing parts from their notes alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...model.conductor.features import AHEAD_S
from ...model.engine import CONDUCTOR_FRAME_S as FRAME_S
from ...model.player.network import Network
from ..data.ensembles import Ensemble
from .arranging import Arrangement, arranged
from .loop import fingerprint_of
from .losses import centred, correlation, padded

# By size of ensemble: its share of the excerpts, and how many arrangements each piece gets.
_SHARES = {"orchestra": (0.42, 10), "chamber": (0.43, 4), "solo": (0.15, 1)}
_EXCERPT_FRAMES, _EXCERPTS = 192, 16
_SPLICED_SHARE, _INPUT_DROPOUT = 0.3, 0.1
_CONTRAST = 0.73  # the line's spread within a movement, against the composers'


class ConductorTask:
    """The conductor's training data, loss and validation, for `loop.fit`."""

    def __init__(
        self,
        network: Network,
        training: Sequence[Ensemble],
        validation: Sequence[Ensemble],
        seed: int,
        steps: int | None = None,
    ) -> None:
        """Arrange the movements. An epoch has `steps` batches, or covers the music once."""
        self.network = network
        rng = np.random.default_rng(seed)
        self.training, odds = [], []
        seconds: Counter[str] = Counter()
        for ensemble in training:
            seconds[ensemble.size] += round(ensemble.end_s)
        for ensemble in training:
            share, count = _SHARES[ensemble.size]
            self.training += [arranged(ensemble, rng) for _ in range(count)]
            odds += [share * ensemble.end_s / seconds[ensemble.size] / count] * count
        self.odds = np.array(odds) / sum(odds)
        self.steps = steps or int(seconds.total() / FRAME_S / _EXCERPT_FRAMES / _EXCERPTS) + 1
        self.validation = [(ensemble.size, arranged(ensemble)) for ensemble in validation]
        self.fingerprint = fingerprint_of(network.config, [(e.piece, e.end_s) for e in training])

    def batches(self, rng: np.random.Generator) -> list[list[int]]:
        """Return one epoch's batches of arrangement indices, drawn by ensemble size and length."""
        return list(rng.choice(len(self.training), (self.steps, _EXCERPTS), p=self.odds).tolist())

    def loss(self, batch: list[int], rng: np.random.Generator) -> Tensor:
        """Return the loss on a random excerpt of each: error, offset, jitter and 1 - r."""
        inputs, targets = [], []
        for index in batch:
            arrangement = self.training[index]
            if rng.random() < _SPLICED_SHARE:
                arrangement = arrangement.spliced(_EXCERPT_FRAMES, rng)
            spare = max(len(arrangement.times_s) - _EXCERPT_FRAMES, 0)
            first = int(np.clip(rng.integers(-30, spare + 30), 0, spare))
            stop = first + _EXCERPT_FRAMES
            horizon_s = rng.choice([0, rng.uniform(0.2, 4), AHEAD_S], p=[0.4, 0.15, 0.45])
            inputs.append(arrangement.inputs(horizon_s, first, stop, rng.random() < 0.6))
            targets.append(arrangement.targets[first:stop])
        device = self.network.device
        frames = torch.nn.functional.dropout1d(padded(inputs).to(device).mT, _INPUT_DROPOUT).mT
        level, weight = padded(targets).to(device).unbind(-1)
        predicted = self.network(frames)[..., 0].float()
        # The second after a leap counts for more: a tutti that enters late is heard at once.
        leap = (level - torch.cat((level[:, :4], level[:, :-4]), dim=1)).abs()
        weight = weight * (1 + (leap - 1).clamp(0, 3))
        weight = weight / weight.sum(1, keepdim=True)
        offset = (weight * (predicted - level)).sum(1) ** 2
        errors = (weight * centred(predicted - level, weight) ** 2).sum(1)
        # An absolute error lets the level leap where the composer's does, and nowhere else.
        jitter = (weight[:, 1:] * (predicted.diff() - level.diff()).abs()).sum(1)
        unlike = 1 - correlation(predicted, level, weight, floor=0.05)
        return (0.5 * errors + 0.3 * offset + 0.45 * jitter + unlike).mean()

    def validate(self) -> float:
        """Return 1 minus the correlation over whole movements, with and without look-ahead."""
        scores: dict[str, list[float]] = {}
        for size, arrangement in self.validation:
            level, weight = torch.from_numpy(arrangement.targets.T[:, None])
            found = correlation(self.levels(arrangement), level, weight / weight.sum())
            scores.setdefault(size, []).append(float(found.mean()))
        means = [np.mean(found) for found in scores.values()]
        return 1 - float(np.average(means, weights=[_SHARES[size][0] for size in scores]))

    @torch.no_grad()
    def calibrate(self) -> None:
        """Rescale the output layer towards the composers' mean level and contrast."""
        found = []
        for index in np.random.default_rng(0).choice(len(self.training), 60, p=self.odds):
            level, weight = self.training[index].targets.T
            pair = np.array((self.levels(self.training[index])[0], level))[:, weight == 1]
            found.append((*pair.mean(axis=1), *pair.std(axis=1)))
        mean, wanted_mean, spread, wanted_spread = np.mean(found, axis=0).tolist()
        gain = min(_CONTRAST * wanted_spread / (spread + 1e-6), 2)
        self.network.head.weight *= gain
        self.network.head.bias.sub_(mean).mul_(gain).add_(wanted_mean)

    @torch.no_grad()
    def levels(self, arrangement: Arrangement) -> Tensor:
        """Return the predicted levels from the middle, [2, frames]: with look-ahead, and live."""
        reach, count, found = self.network.config.reach, len(arrangement.times_s), []
        for first in range(0, count, 256):
            seen = max(first - reach, 0)
            frames = padded([arrangement.inputs(h, seen, first + 256) for h in (AHEAD_S, 0)])
            found.append(self.network(frames.to(self.network.device))[:, first - seen :, 0])
        return torch.cat(found, dim=1).cpu()
