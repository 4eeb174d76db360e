"""Trains the player's basis curves, together with the usual style and a few players' styles.

The bases must let a regression on a few of one person's phrases play that person's others. The
usual style follows people, composers' markings and a swell by rule, always at full depth: the
plain average of all people would be a plateau.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...model.music.curve import Floats
from ...model.player.features import NOTE_FEATURES, UNUSED_COLUMNS
from ...model.player.network import Network
from ...model.player.weights import Config
from ..data.gesture import gesture, random_mood, swelling
from .examples import FramedPhrase
from .loop import fingerprint_of
from .losses import Frames, padded

DEPTH_LEVELS = 0.98  # the standard deviation of a style over a phrase
_SWELL_LEVELS = 0.57  # and of its swells, which last a few seconds, away from the phrase's edges
_SWELL_FRAMES, _EDGE_FRAMES = (5, 29), (10, 15)
PLAYERS = 6
_PLAYERS_APART = 0.58  # as a share of their depth
_PEOPLE_A_STEP, _WRITTEN_A_STEP, _HELD_A_STEP = 8, 8, 2
_EXAMPLES, _TARGETS = (1, 2, 4), 2
_STIFFNESS = 30.0  # imitation is stiffer in use, since its people are new to the network
_DATASET_POWER = 0.4  # a small dataset is drawn more often than its size would have it
_LIVE_SHARE, _FEATURE_DROPOUT = 0.35, 0.1
_LENGTH_GROUPS = 3  # a step's phrases run in so many batches, to save padding
_QUICK_FRAMES = 24
_STEEPEST_LEVELS = 0.63  # from one frame to the next
_SHORTEST_FRAMES = 25  # a shorter phrase need not have the full depth


class LossWeights(NamedTuple):
    """What each part of the loss counts for."""

    people: float = 1.0  # the usual style against people's curves
    quick: float = 0.3  # and against their movement within a second or two
    written: float = 0.15  # against composers' markings
    ruled: float = 0.06  # against the swell by rule
    held: float = 0.3  # the same on very long and very short notes, which people's curves lack
    depth: float = 0.1
    swell: float = 0.25
    mean: float = 0.25
    steepness: float = 3.0
    roughness: float = 0.2
    best_player: float = 0.25  # the one nearest to the person, on each phrase
    every_player: float = 0.3
    apart: float = 2.5
    imitation: float = 1.2


class Player(nn.Module):
    """The network, with the styles that are trained beside it."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.network = Network(config, NOTE_FEATURES)
        # These inputs are blank in training, so random weights would never be trained away.
        self.network.embed.weight.data[:, UNUSED_COLUMNS] = 0
        self.usual = nn.Parameter(torch.randn(config.outputs) / config.outputs**0.5)
        self.departures = nn.Parameter(0.1 * torch.randn(PLAYERS, config.outputs))

    @property
    def players(self) -> Tensor:
        """The players' styles, [PLAYERS, bases]."""
        return self.usual + self.departures


def bases_of(
    network: Network, phrases: Sequence[FramedPhrase], is_live: Sequence[bool], dropout: float = 0
) -> Tensor:
    """Run the network on phrases, and return all their frames' bases, [frames, bases]."""
    found: dict[int, Tensor] = {}
    order = np.argsort([len(x.times_s) for x in phrases], kind="stable")
    for group in (x.tolist() for x in np.array_split(order, _LENGTH_GROUPS) if len(x)):
        inputs = padded([phrases[i].seen[int(is_live[i])] for i in group])
        # Whole features are hidden, or a few thousand phrases would be memorised.
        inputs *= nn.functional.dropout(torch.ones(len(group), 1, NOTE_FEATURES), dropout)
        inputs[..., UNUSED_COLUMNS] = 0
        outputs = network(inputs.to(network.device)).float()
        found |= {i: x[: len(phrases[i].times_s)] for i, x in zip(group, outputs, strict=True)}
    return torch.cat([found[index] for index in range(len(phrases))])


def by_person(phrases: Sequence[FramedPhrase]) -> list[list[list[FramedPhrase]]]:
    """Group people's phrases by track. Each phrase is a list of its variants."""
    tracks: dict[object, dict[str, list[FramedPhrase]]] = defaultdict(lambda: defaultdict(list))
    for each in (x for x in phrases if not x.is_written):
        phrase = each.phrase
        tracks[phrase.piece, phrase.row.settings.instrument][phrase.row.id].append(each)
    return [list(track.values()) for track in tracks.values()]


class _Drawn(NamedTuple):
    """One phrase of a training step, and what it is there for."""

    phrase: FramedPhrase
    is_live: bool
    goal: Floats
    kind: Literal["person", "invented", "written", "held"]
    owner: int = -1  # the number of the person or the invented player
    is_example: bool = False


class PlayerTask:
    """The `Task` that trains a `Player`."""

    def __init__(
        self,
        player: Player,
        training: Sequence[FramedPhrase],
        held: Sequence[FramedPhrase],
        validation: Sequence[FramedPhrase],
        steps: int,
        weights: LossWeights = LossWeights(),  # noqa: B008
    ) -> None:
        """`held` are phrases with very long or very short notes. An epoch has so many `steps`."""
        self.network, self.validation, self.weights = player, validation, weights
        self.people, self.training, self.held, self.steps = (
            by_person(training),
            training,
            held,
            steps,
        )
        self.written = [x for x in training if x.is_written]
        sizes = np.array([min(len(x), 8) for x in self.people], float)
        _, datasets = np.unique([x[0][0].phrase.dataset for x in self.people], return_inverse=True)
        sizes *= np.bincount(datasets, sizes)[datasets] ** (_DATASET_POWER - 1)
        self.odds = sizes / (sizes.sum() or 1)
        rows = [(x.phrase.row, len(x.times_s)) for x in training]
        self.fingerprint = fingerprint_of(player.network.config, rows, steps, weights)

    def batches(self, rng: np.random.Generator) -> range:
        """Return one epoch's steps. Each draws its own phrases."""
        return range(self.steps)

    def _draw(self, rng: np.random.Generator) -> Iterator[_Drawn]:
        """Draw phrases of a few people and an invented player, of scores, and of held notes."""

        def some(among: Sequence[FramedPhrase], count: int) -> list[FramedPhrase]:
            return [among[i] for i in rng.integers(len(among), size=count)] if among else []

        for owner in range(_PEOPLE_A_STEP * bool(self.people)):
            person = self.people[rng.choice(len(self.people), p=self.odds)]
            chosen = rng.permutation(len(person))[: rng.choice(_EXAMPLES) + _TARGETS]
            is_live = rng.random() < _LIVE_SHARE
            examples = max(len(chosen) - _TARGETS, len(chosen) > 1)
            for place, (x,) in enumerate(some(person[i], 1) for i in chosen):
                yield _Drawn(x, is_live, x.levels, "person", owner, place < examples)
        mood, is_live = random_mood(rng), rng.random() < _LIVE_SHARE
        for place, x in enumerate(some(self.training, 2 * _TARGETS)):
            goal = gesture(x.steps, x.times_s, "", mood=mood)
            yield _Drawn(x, is_live, goal, "invented", _PEOPLE_A_STEP, place < _TARGETS)
        for x in some(self.written, _WRITTEN_A_STEP):
            yield _Drawn(x, rng.random() < _LIVE_SHARE, x.levels, "written")
        for x in some(self.held, _HELD_A_STEP):
            yield _Drawn(x, rng.random() < _LIVE_SHARE, x.levels, "held")

    def loss(self, _: int, rng: np.random.Generator) -> Tensor:
        """Return the loss of the usual style, the players and imitation on a random step."""
        player, weights = self.network, self.weights
        phrases, is_live, goals, kinds, owners, is_example = zip(*self._draw(rng), strict=True)
        bases = bases_of(player.network, phrases, is_live, _FEATURE_DROPOUT)
        frames = Frames([x.weight for x in phrases], bases.device)
        goal = frames.normalised(frames.joined(goals)) * DEPTH_LEVELS
        ruled = frames.joined([swelling(x.steps, x.times_s) for x in phrases])

        def mean(values: Tensor, chosen: np.ndarray) -> Tensor:
            """Return the mean of the chosen phrases' values, or 0 if there are none."""
            return values[torch.from_numpy(chosen)].sum() / max(int(chosen.sum()), 1)

        curves = bases @ torch.cat((player.usual[None], player.players)).T  # [frames, styles]
        usual, is_person, is_held = (
            curves[:, :1],
            np.array(kinds) == "person",
            np.array(kinds) == "held",
        )
        mismatch = 1 - frames.correlation(curves, goal)
        quick = frames.correlation(*(frames.high_passed(x, _QUICK_FRAMES) for x in (usual, goal)))
        sizes = np.array([len(x.times_s) for x in phrases])
        is_long = (sizes >= _SHORTEST_FRAMES) & ~is_held
        inner = Frames([_inner(x.weight) for x in phrases], bases.device)
        short, long = _SWELL_FRAMES
        swelled = frames.blurred(curves, short) - frames.blurred(frames.blurred(curves, long), long)
        swells = (inner.spread(swelled) / _SWELL_LEVELS).log() ** 2
        depths = (frames.spread(curves) / DEPTH_LEVELS).log() ** 2
        moves = frames.differences(curves)
        first, second = 1 + torch.triu_indices(PLAYERS, PLAYERS, 1)
        apart = frames.spread(curves[:, first] - curves[:, second]) / frames.spread(usual)
        total = (
            weights.people * mean(mismatch[:, 0], is_person)
            + weights.quick * mean(1 - quick[:, 0], is_person)
            + weights.written * mean(mismatch[:, 0], np.array(kinds) == "written")
            + weights.ruled * mean(1 - frames.correlation(usual, ruled)[:, 0], ~is_held)
            + weights.held * mean(_styles_mean(frames.mean((curves - ruled) ** 2), 0.1), is_held)
            + weights.depth * mean(_styles_mean(depths), is_long)
            + weights.swell * mean(_styles_mean(swells), is_long & (sizes > sum(_EDGE_FRAMES) + 15))
            + weights.best_player * mean(mismatch[:, 1:].min(1).values, is_person)
            + weights.every_player * mean(mismatch[:, 1:].mean(1), is_person)
            + weights.apart * (_PLAYERS_APART - apart).relu().square().mean()
            + weights.mean * _styles_mean(frames.mean(curves) ** 2).mean()
            + weights.steepness * _styles_mean((moves.abs() - _STEEPEST_LEVELS).relu() ** 2).mean()
            + weights.roughness * _styles_mean(frames.differences(moves) ** 2).mean()
        )
        owns = torch.tensor(owners)[:, None] == torch.arange(max(owners) + 1)
        is_target = (np.array(owners) >= 0) & ~np.array(is_example)
        imitated = self._imitated(bases, goal, frames, owns.to(bases), torch.tensor(is_example))
        errors = 1 - frames.correlation(imitated, goal) + 0.2 * frames.mean((imitated - goal) ** 2)
        return total + weights.imitation * mean(errors[:, 0], is_target)

    def _imitated(
        self, bases: Tensor, goal: Tensor, frames: Frames, owners: Tensor, is_example: Tensor
    ) -> Tensor:
        """Return each frame's gesture in the style that its person's examples give, [frames, 1]."""
        centred, usual = frames.centred(bases), self.network.usual / 2
        counts = (owners * is_example.to(owners)[:, None])[frames.phrase] * frames.heard
        counted = (counts.T[:, :, None] * centred).mT  # [people, bases, frames]
        stiffness = _STIFFNESS * torch.eye(len(usual), device=usual.device)
        left = counted @ (goal - centred @ usual[:, None])
        styles = usual + torch.linalg.solve(counted @ centred + stiffness, left)[..., 0]
        return (bases * (owners @ styles)[frames.phrase]).sum(1, keepdim=True)

    def validate(self) -> float:
        """Return 1 minus the usual style's mean shape, whole and live."""
        shapes = []
        for start in range(0, len(self.validation), 96):
            batch = self.validation[start : start + 96]
            frames = Frames([x.weight for x in batch], self.network.usual.device)
            for is_live in (False, True):
                bases = bases_of(self.network.network, batch, [is_live] * len(batch))
                goal = frames.joined([x.levels for x in batch])
                shapes.append(frames.correlation(bases @ self.network.usual[:, None], goal))
        return 1 - float(torch.cat(shapes).mean())


def _styles_mean(values: Tensor, players_share: float = 0.5) -> Tensor:
    """Return the usual style's column, plus a share of the mean of the players' columns."""
    return values[:, 0] + players_share * values[:, 1:].mean(1)


def _inner(weight: Floats) -> Floats:
    """Return a phrase's weights, with almost none left on its entry and its ending."""
    inner = weight * 1e-6
    inner[_EDGE_FRAMES[0] : -_EDGE_FRAMES[1]] *= 1e6
    return inner
