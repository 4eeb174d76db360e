"""Trains the paper's network to predict a phrase's CC tokens from its notes and metadata."""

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
from .loop import batches_by_length, fingerprint_of

_BATCH_TOKENS = 3000
_TOLERANCE = 1.5  # steps. Decoding interpolates, so thinning loses little but length.

Pair = tuple[list[int], list[int]]


def config_for(phrases: Sequence[Phrase], without: Sequence[str]) -> PaperConfig:
    """Return a config for these phrases. `without` may name instrument, role, mood or limits."""
    labels = {}
    for name in {"instrument", "role", "mood"}.difference(without):
        counts = Counter(phrase.row.settings.labels[name] for phrase in phrases)
        labels[name] = [label for label, _ in counts.most_common()]
    return PaperConfig(
        labels=dict(sorted(labels.items())),
        sees_limits="limits" not in without,
        phrase_bars=int(np.percentile([len(phrase.bars) for phrase in phrases], 75)),
    )


class PaperTask:
    """The training data, loss and validation of the paper's network, for `loop.fit`."""

    def __init__(
        self, network: PaperNetwork, training: Sequence[Phrase], validation: Sequence[Phrase]
    ) -> None:
        self.network = network
        self.training = [self._token_pair(phrase) for phrase in training]
        self.validation = [self._token_pair(phrase) for phrase in validation]
        self.fingerprint = fingerprint_of(network.config, self.training)

    def _token_pair(self, phrase: Phrase) -> Pair:
        """Return a phrase's note tokens, and its metadata tokens followed by its curve tokens."""
        lines_s = phrase.bar_lines_s
        metadata = tokens.encode_metadata(metadata_for(self.network.config, phrase.row.settings))
        written = metadata + tokens.encode_curve(thinned(phrase.curve, _TOLERANCE), lines_s)
        return tokens.encode_notes(phrase.notes, lines_s), written

    def batches(self, rng: np.random.Generator) -> list[list[Pair]]:
        return _batched(self.training, rng)

    def loss(self, batch: list[Pair], rng: np.random.Generator) -> Tensor:
        """Return the batch's mean cross-entropy for each curve token."""
        return self._summed_loss(batch) / _curve_token_count(batch)

    def validate(self) -> float:
        """Return the validation set's mean cross-entropy for each curve token."""
        batches = _batched(self.validation, np.random.default_rng(0))
        total = sum(float(self._summed_loss(batch)) for batch in batches)
        return total / _curve_token_count(self.validation)

    def _summed_loss(self, batch: list[Pair]) -> Tensor:
        """Return the cross-entropy summed over the batch's curve tokens."""
        device = self.network.head.weight.device
        notes, written = (padded(list(side), device) for side in zip(*batch, strict=True))
        logits = self.network(notes, written[:, :-1])[:, tokens.METADATA_TOKENS - 1 :]
        wanted = written[:, tokens.METADATA_TOKENS :]  # the loss starts at the sixth token
        return functional.cross_entropy(
            logits.flatten(0, 1), wanted.flatten(), ignore_index=tokens.PAD, reduction="sum"
        )


def _curve_token_count(pairs: list[Pair]) -> int:
    """Return how many target tokens the pairs hold, apart from the metadata."""
    return sum(len(written) - tokens.METADATA_TOKENS for _, written in pairs)


def _batched(pairs: list[Pair], rng: np.random.Generator) -> list[list[Pair]]:
    """Group the pairs into shuffled batches of similar length."""
    lengths = [len(notes) + len(written) for notes, written in pairs]
    groups = batches_by_length(lengths, _BATCH_TOKENS, rng)
    return [[pairs[index] for index in group] for group in groups]
