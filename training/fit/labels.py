"""Fits the styles of moods, roles and instruments to the curves that bear those labels."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...model.curves.phrase.imitation import Shown
from ...model.styles import Styles, labels_of
from ..data.dataset import Phrase

_FEWEST_LABELLED = 8  # phrases
_STIFFNESSES = 20.0, 3.0, 0.5  # in phrases
_LEAST_GAIN = 0.005  # in correlation
_STEPS = 150


def with_labels(
    styles: Styles, phrases: Sequence[Phrase], shown: Sequence[Shown], names: Collection[str]
) -> Styles:
    """Return the styles with those of `names` fitted to the phrases, each of which is `shown`.

    All are fitted at once, so that a mood takes on nothing from its usual instruments. A quarter of
    the pieces decides how far they move, and whether at all, so chance moves none.
    """
    own = [labels_of(x.row.settings) for x in phrases]
    counts = Counter(label for labels in own for label in labels)
    free = sorted(x for x in counts if x in names and counts[x] >= _FEWEST_LABELLED)
    pieces = np.unique([x.piece for x in phrases], return_inverse=True)[1]
    if not free or pieces.max() < 3:
        return styles
    covariance = torch.tensor(styles.covariance)
    # A weak basis curve is held as firmly as a typical one, or noise would be amplified.
    firmness = covariance + covariance.diagonal().mean() * torch.eye(len(covariance))

    def unit(rows: Tensor) -> Tensor:
        return rows / ((rows @ covariance * rows).sum(-1, keepdim=True) + 1e-12).sqrt()

    before = {x: styles.labelled.get(x, styles.usual) for x in (*free, *counts)}
    usual, prior = (
        unit(torch.tensor(styles.usual)),
        unit(torch.tensor(np.array([*before.values()]))),
    )
    bears = torch.tensor([[label in labels for label in before] for labels in own]).double()
    centred = [(x.bases - x.bases.mean(axis=0), x.gesture - x.gesture.mean()) for x in shown]
    # Its mean counts against a gesture, so that no label moves a phrase's level.
    grams = torch.tensor(np.array([x.bases.T @ x.bases for x in shown]))
    matches = torch.tensor(np.array([y @ x / (np.linalg.norm(y) + 1e-9) for x, y in centred]))

    def shapes(moves: Tensor) -> Tensor:
        """Return each phrase's correlation with its style, blended as in `Styles.of`."""
        moved = unit(torch.cat((prior[: len(free)] + moves, prior[len(free) :])))
        played = usual + bears @ (moved - usual)
        squares = ((played.float()[:, None] @ grams)[:, 0] * played).sum(1)
        return (played * matches).sum(1) / (squares.clip(0) + 1e-9).sqrt()

    def fitted(stiffness: float, is_used: np.ndarray) -> Tensor:
        """Return the free styles' moves that best fit those phrases."""
        moves = torch.zeros_like(prior[: len(free)], requires_grad=True)
        optimizer = torch.optim.LBFGS([moves], max_iter=_STEPS, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = stiffness * (moves @ firmness * moves).sum() / 2 - shapes(moves)[is_used].sum()
            total.backward()
            return total

        optimizer.step(loss)
        return moves.detach()

    is_held = np.random.default_rng(0).permutation(pieces.max() + 1)[pieces] % 4 == 3
    unmoved = shapes(0 * prior[: len(free)])
    gains = {x: (shapes(fitted(x, ~is_held)) - unmoved)[is_held].numpy() for x in _STIFFNESSES}
    best = max(gains, key=lambda x: gains[x].mean())
    if gains[best].mean() < max(_LEAST_GAIN, 2 * gains[best].std() / np.sqrt(is_held.sum())):
        return styles
    turned = unit(prior[: len(free)] + fitted(best, pieces >= 0)).numpy()
    # A label's depth is likewise its own share, in logarithms, of how deep its curves are.
    depths, bearing = np.log([y.std() + 0.1 for _, y in centred]), bears.numpy()[:, : len(free)]
    bearing = bearing - bearing.mean(axis=0)
    ridge = bearing.T @ bearing + _FEWEST_LABELLED * np.eye(len(free))
    spreads = styles.spread(styles.usual) * np.exp(np.linalg.solve(ridge, depths @ bearing))
    labelled = dict(zip(free, turned * spreads[:, None], strict=True))
    return replace(styles, labelled={**styles.labelled, **labelled}, learned=frozenset(free))
