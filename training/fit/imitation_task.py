"""Trains the imitator: shown a few phrases of one track, it must phrase another."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...model.curves.examples import values_at
from ...model.curves.imitation import SHAPES, describe, fit_style, imitate
from ...model.curves.levels import STEPS_PER_LEVEL
from ...model.music.curve import Floats
from ...model.music.instruments import AUTO
from ...model.music.notes import sounding
from ...model.music.steps import steps_of
from ...model.player.features import FULL_KNOWLEDGE_S, NOTE_FEATURES, centre_of, features_of
from ..data.dataset import Phrase
from .examples import frame_times
from .loop import fingerprint_of
from .losses import centred, correlation, padded

_EPISODES, _VARIANTS = 12, 3  # episodes in a batch, and variants of each phrase
_LIVE_SHARE, _OTHER_TRACK_SHARE, _REPEAT_SHARE = 0.3, 0.3, 0.25
_INITIAL_VALUES = {
    "log stiffness": 3.0,
    "log sharpness": 2.7,
    "log other track": -1.5,
    "threshold": 1.0,
}


class ImitationNetwork(nn.Module):
    """The imitator's weights as trainable parameters. `model.curves.imitation` runs them."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.ParameterDict()
        for name, shape in SHAPES.items():
            spread = 0.7 / shape[0] ** 0.5 if len(shape) == 2 else 0
            self.weights[name] = nn.Parameter(
                _INITIAL_VALUES.get(name, 0) + spread * torch.randn(shape)
            )


class Episode(NamedTuple):
    """One training case: the example phrases that are shown, and the phrase to predict."""

    shown: list[tuple[int, int, bool]]  # a phrase, its variant, and whether it is the track's own
    asked: tuple[int, int]
    is_live: bool


class ImitationTask:
    """The imitator's training data, loss and validation, for `loop.fit`."""

    def __init__(
        self,
        network: ImitationNetwork,
        training: Sequence[Phrase],
        validation: Sequence[Phrase],
        seed: int,
    ) -> None:
        self.network, phrases = network, [*training, *validation]
        self.fingerprint = fingerprint_of(SHAPES, [phrase.row for phrase in phrases])
        tracks, self._pieces = defaultdict(list), defaultdict(list)
        for index, phrase in enumerate(phrases):
            is_trained = index < len(training)
            tracks[phrase.piece, phrase.row.settings.instrument, is_trained].append(index)
            self._pieces[phrase.piece].append(index)
        self._phrases, self._track_of = phrases, {i: x for x in tracks.values() for i in x}
        rng = np.random.default_rng(seed)
        self._frames = [
            [self._framed(i, n, rng) for n in range(_VARIANTS)] for i in range(len(phrases))
        ]
        self._training = [i for i in range(len(training)) if len(self._track_of[i]) > 1] or [0]
        self._validation = [
            Episode([(i, 0, True) for i in track[: min(4, len(track) - 1)]], (target, 0), is_live)
            for (*_, is_trained), track in tracks.items()
            for target in track[min(4, len(track) - 1) :]
            for is_live in (False, True)
            if not is_trained and len(track) > 1
        ] or [self._episode(index, rng) for index in self._training[:32]]

    def _framed(self, index: int, variant: int, rng: np.random.Generator) -> Floats:
        """Return a phrase's features with its level as the last column, [whole or live, frames, :].

        Variants other than 0 get random frame times, and may get neighbouring phrases as context.
        """
        phrase = self._phrases[index]
        notes = np.array(phrase.notes)
        times_s = frame_times(steps_of(notes), rng if variant else None)
        is_sounding = sounding(notes, times_s)
        times_s = times_s[is_sounding] if is_sounding.any() else notes[:1, 0]
        levels = values_at(phrase.curve, times_s)
        for side in (-1, 1) if variant else ():
            if rng.random() < 0.6:
                beside = np.array(self._phrases[rng.choice(self._track_of[index])].notes)
                first, second = (beside, notes)[::-side]
                gap_s = rng.choice([0, rng.uniform(0, 1.5)])
                beside[:, 0] += side * ((first[:, 0] + first[:, 1]).max() - second[0, 0] + gap_s)
                notes = np.concatenate((first, second))
        steps, instrument = steps_of(notes), phrase.row.settings.instrument if variant < 2 else AUTO
        seen = [
            features_of(steps, times_s, x, centre_of(instrument)) for x in (FULL_KNOWLEDGE_S, 0)
        ]
        levels = (levels - levels.mean()) / STEPS_PER_LEVEL
        return np.array([np.column_stack((x, levels)) for x in seen], dtype=np.float16)

    def batches(self, rng: np.random.Generator) -> list[list[int]]:
        """Return one epoch's batches: the indices of the phrases to predict, shuffled."""
        order = rng.permutation(self._training).tolist()
        return [order[start : start + _EPISODES] for start in range(0, len(order), _EPISODES)]

    def _episode(self, target: int, rng: np.random.Generator) -> Episode:
        """Return a random episode for `target`, with examples from its track or its piece."""
        own = [i for i in self._track_of[target] if i != target] or [target]
        shown = [(int(i), True) for i in rng.permutation(own)[: rng.choice([1, 2, 3, 4, 4])]]
        others = [
            i for i in self._pieces[self._phrases[target].piece] if i not in self._track_of[target]
        ]
        if others and rng.random() < _OTHER_TRACK_SHARE:
            shown = shown[: rng.integers(3)]
            shown += [(int(i), False) for i in rng.permutation(others)[:2]]
        if rng.random() < _REPEAT_SHARE:
            shown[0] = target, True
        variant = int(rng.integers(_VARIANTS))
        apart = [(i, (variant + int(rng.integers(1, _VARIANTS))) % _VARIANTS, x) for i, x in shown]
        return Episode(apart, (target, variant), rng.random() < _LIVE_SHARE)

    def _errors(self, episodes: Sequence[Episode]) -> tuple[Tensor, Tensor]:
        """Return each episode's correlation, and its squared error in units of the spread."""
        weights = dict(self.network.weights)
        shown_rows, asked_rows = [], []
        for shown, asked, is_live in episodes:
            rows = [self._frames[i][variant][int(is_live)] for i, variant, _ in shown]
            labels = [(number + 1, is_own) for number, (*_, is_own) in enumerate(shown)]
            shown_rows.append(
                np.hstack((np.concatenate(rows), np.repeat(labels, list(map(len, rows)), axis=0)))
            )
            wanted = self._frames[asked[0]][asked[1]][int(is_live)]
            asked_rows.append(np.column_stack((wanted, np.ones(len(wanted)))))
        device = weights["in"].device
        given, wanted_all = padded(shown_rows).to(device), padded(asked_rows).to(device)
        described, new = (describe(weights, x[..., :NOTE_FEATURES]) for x in (given, wanted_all))
        levels, number, is_own = given[..., NOTE_FEATURES:].split(1, dim=2)
        members = nn.functional.one_hot(number[..., 0].long()).float()
        means = members @ (members.mT @ described.traits / (members.sum(1)[..., None] + 1e-6))
        other = torch.where(is_own.any(dim=1, keepdim=True), weights["log other track"].exp(), 1)
        counts = (number > 0) * (is_own + (1 - is_own) * other)
        style = fit_style(torch, weights, described, means, levels, counts)
        manner, added, likeness = imitate(torch, weights, style, new)
        predicted = (manner + likeness * added)[..., 0]
        goal, weight = wanted_all[..., NOTE_FEATURES:].unbind(2)
        weight, spread = weight / weight.sum(1, keepdim=True), style.spread[:, 0]
        scale = (spread**2 + (weight * goal**2).sum(1, keepdim=True)) / 2
        errors = (weight * centred(predicted - goal, weight) ** 2 / scale).sum(1)
        correlations = correlation(predicted, goal, weight)
        offset = (weight * predicted / spread).sum(1)
        return correlations, errors + 0.5 * offset**2

    def loss(self, batch: list[int], rng: np.random.Generator) -> Tensor:
        """Return the mean of 1 - correlation and a little squared error, over random episodes."""
        # Fitting a style solves a linear system, which needs full precision.
        with torch.autocast(self.network.weights["in"].device.type, enabled=False):
            likeness, errors = self._errors([self._episode(i, rng) for i in batch])
        return (1 - likeness + 0.1 * errors.clamp(max=5)).mean()

    def validate(self) -> float:
        """Return 1 minus the mean shape score of the validation episodes, whole and live."""
        batches = (self._validation[at : at + 32] for at in range(0, len(self._validation), 32))
        found = [self._errors(batch)[0] for batch in batches]
        return 1 - float(torch.cat(found).mean())
