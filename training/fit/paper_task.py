"""Teaches the paper's network: the likelihood of the CC tokens, after the forced metadata."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from ...model.music.curve import thinned
from ...model.paper import tokens
from ...model.paper.engine import metadata_for
from ...model.paper.network import PaperConfig, PaperNetwork, padded
from ..data.dataset import Phrase
from .loop import by_length, fingerprint_of

_BATCH_TOKENS = 3000
_TOLERANCE = 1.5  # steps. Decoding interpolates, so thinning loses little but length.

Pair = tuple[list[int], list[int]]


def config_for(phrases: Sequence[Phrase], without: Sequence[str]) -> PaperConfig:
    """`without` names what is held back: instrument, role, mood, limits."""
    labels = {}
    for name in {"instrument", "role", "mood"}.difference(without):
        counts = Counter(getattr(phrase.row.settings, name) for phrase in phrases)
        labels[name] = [label for label, _ in counts.most_common()]
    return PaperConfig(
        labels=dict(sorted(labels.items())),
        sees_limits="limits" not in without,
        phrase_bars=int(np.percentile([len(phrase.bars) for phrase in phrases], 75)),
    )


class PaperTask:
    def __init__(
        self, network: PaperNetwork, training: Sequence[Phrase], validation: Sequence[Phrase]
    ) -> None:
        self.network = network
        self.training = [self._pair(phrase) for phrase in training]
        self.validation = [self._pair(phrase) for phrase in validation]
        self.fingerprint = fingerprint_of(network.config, self.training)

    def _pair(self, phrase: Phrase) -> Pair:
        lines_s = phrase.bar_lines_s
        metadata = tokens.encode_metadata(metadata_for(self.network.config, phrase.row.settings))
        written = metadata + tokens.encode_curve(thinned(phrase.curve, _TOLERANCE), lines_s)
        return tokens.encode_notes(phrase.notes, lines_s), written

    def batches(self, draw: np.random.Generator) -> list[list[Pair]]:
        return _batched(self.training, draw)

    def loss(self, batch: list[Pair], draw: np.random.Generator) -> Tensor:
        return self._summed_loss(batch) / _predicted(batch)

    def validate(self) -> float:
        batches = _batched(self.validation, np.random.default_rng(0))
        return sum(float(self._summed_loss(b)) for b in batches) / _predicted(self.validation)

    def _summed_loss(self, batch: list[Pair]) -> Tensor:
        device = self.network.head.weight.device
        notes, written = (padded(list(side), device) for side in zip(*batch, strict=True))
        logits = self.network(notes, written[:, :-1])[:, tokens.METADATA_TOKENS - 1 :]
        wanted = written[:, tokens.METADATA_TOKENS :]  # the loss starts at the sixth token
        return functional.cross_entropy(
            logits.flatten(0, 1).float(), wanted.flatten(), ignore_index=tokens.PAD, reduction="sum"
        )


def _predicted(pairs: list[Pair]) -> int:
    return sum(len(written) - tokens.METADATA_TOKENS for _, written in pairs)


def _batched(pairs: list[Pair], draw: np.random.Generator) -> list[list[Pair]]:
    groups = by_length([len(notes) + len(written) for notes, written in pairs], _BATCH_TOKENS, draw)
    return [[pairs[index] for index in group] for group in groups]
