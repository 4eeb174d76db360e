"""Trains either model from scratch. Checkpoints beside the output let an interrupted run resume."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ...model.conductor.network import conductor_network
from ...model.paper import network as paper
from ...model.player.network import Network
from ...model.player.weights import Config
from ...model.runtime.catalog import find_model
from ...model.runtime.checkpoint import load_conductor, save_model
from ...model.styles import Styles
from ..data.dataset import VALIDATION_SHARE, Phrase, split_validation
from ..data.ensembles import Ensemble
from ..data.prepare import hold_out
from ..progress import Say, progress
from .conductor_task import ConductorTask
from .examples import framed, with_one_note_changed
from .loop import Schedule, Task, fit
from .paper_task import PaperTask, config_for
from .player_task import Player, PlayerTask
from .styles import styles_of

SCHEDULES = {"default": Schedule(6, 4e-3, 4), "paper": Schedule(40, 2e-3, 4)}
_FEWEST_VARIANTS, _MOST_VARIANTS = 3, 24
_HELD_SHARE = 0.1  # how many phrases with a very long or short note are made, for each real one
_PLAYER_DECAY = 0.25  # people's curves are few, and easily memorised
_PHRASES_A_STEP = 30  # an epoch has one step for so many, within these limits:
_FEWEST_STEPS, _MOST_STEPS = 5, 1000
_TRUSTED_SHAPE, _TRUSTED_DEPTH = 0.15, 0.45
_MOST_STYLED = 6000  # phrases, to which the styles are fitted
_MIN_CURVE_RANGE = 20  # of a person's curve. Less is mostly noise.
_MOST_VALIDATED = 1500


def schedule_for(architecture: str, epochs: int | None, seed: int) -> Schedule:
    """Return the architecture's default schedule, with that seed and any given epoch count."""
    usual = SCHEDULES[architecture]
    return dataclasses.replace(usual, epochs=epochs or usual.epochs, seed=seed)


class _Stages:
    """Trains a model's networks in turn, keeping a checkpoint of each until all are done."""

    def __init__(self, output: Path, say: Say) -> None:
        self.output, self.say = output, say
        self.checkpoints: list[Path] = []

    def fit(self, name: str, task: Task, schedule: Schedule) -> None:
        """Train one network, with `name` on its checkpoint file and its progress messages."""
        self.checkpoints.append(self.output.with_name(f"{self.output.name}.{name}.resume"))
        fit(task, schedule, self.checkpoints[-1], lambda text: self.say(f"{name}, {text}"))

    def finish(
        self,
        player: Network | paper.PaperNetwork,
        conductor: Network | None = None,
        styles: Styles | None = None,
    ) -> None:
        """Save the networks as one model file, and delete the checkpoints."""
        save_model(self.output, player, conductor, styles)
        for checkpoint in self.checkpoints:
            checkpoint.unlink(missing_ok=True)


def train_paper(
    phrases: Sequence[Phrase],
    output: Path,
    schedule: Schedule,
    device: str,
    say: Say,
    without: Sequence[str] = (),
) -> None:
    """Train the paper's model and save it to `output`. `without` names metadata to withhold."""
    training, validation = split_validation(phrases, schedule.seed)
    say(f"{len(training)} phrases to train on, {len(validation)} to validate on")
    torch.manual_seed(schedule.seed)
    network = paper.PaperNetwork(config_for(training, without)).to(device)
    stages = _Stages(output, say)
    stages.fit("paper", PaperTask(network, training, validation), schedule)
    stages.finish(network)


def train_default(
    phrases: Sequence[Phrase],
    ensembles: Sequence[Ensemble],
    output: Path,
    schedule: Schedule,
    device: str,
    say: Say,
    keeps_conductor: bool = False,
) -> None:
    """Train the player and the conductor, and save them to `output`.

    Where the data cannot train a conductor, the shipped one is used when playing.
    """
    stages = _Stages(output, say)
    if all(x.written for x in phrases):  # with no people's curves, those by rule teach the gesture
        phrases = [dataclasses.replace(x, written=None) for x in phrases]
    moving = [x for x in phrases if x.written or np.ptp(x.curve.values) >= _MIN_CURVE_RANGE]
    phrases = moving or phrases
    player, styles = train_player(phrases, stages, schedule, device)
    conductor = load_conductor(find_model("default")) if keeps_conductor else None
    if ensembles and not keeps_conductor:
        conductor = train_conductor(ensembles, stages, schedule, device)
    stages.finish(player, conductor, styles)


def train_player(
    phrases: Sequence[Phrase], stages: _Stages, schedule: Schedule, device: str
) -> tuple[Network, Styles]:
    """Train and return a new player, and its styles."""
    training, validation = _split(phrases, schedule.seed)
    stages.say(f"{len(training)} phrases to train on, {len(validation)} to validate on")
    rng = np.random.default_rng(schedule.seed)
    frames = [framed(phrase, rng) for phrase in progress(_repeated(training), "framing")]
    chosen = rng.integers(len(training), size=1 + int(_HELD_SHARE * len(training)))
    held = [framed(with_one_note_changed(training[index], rng), rng) for index in chosen]
    validation = [x for x in validation if x.written is None] or validation
    checks = [framed(x) for x in validation[:: 1 + len(validation) // _MOST_VALIDATED]]
    torch.manual_seed(schedule.seed)
    player = Player(Config()).to(device)
    steps = int(np.clip(len(training) / _PHRASES_A_STEP, _FEWEST_STEPS, _MOST_STEPS))
    task = PlayerTask(player, frames, held, checks, steps)
    stages.fit("player", task, dataclasses.replace(schedule, weight_decay=_PLAYER_DECAY))
    with torch.no_grad():  # one that has learned little, or from flat curves, would only add noise
        depth = np.median([x.levels.std() for x in checks])
        trust = np.clip(
            min((1 - task.validate()) / _TRUSTED_SHAPE, depth / _TRUSTED_DEPTH), 0.01, 1
        )
        for styles in (player.usual, player.departures):
            styles.mul_(float(trust))
    people = [x for x in training if x.written is None] or training
    styled = [framed(x) for x in people[:: 1 + len(people) // _MOST_STYLED]]
    return player.network, styles_of(player, styled, held[: 1 + len(styled) // 10])


def train_conductor(
    ensembles: Sequence[Ensemble], stages: _Stages, schedule: Schedule, device: str
) -> Network:
    """Train and return a new conductor, calibrated to the composers' contrast."""
    training = [ensemble for ensemble in ensembles if ensemble.split == "train"]
    validation = [ensemble for ensemble in ensembles if ensemble.split == "val"]
    if not training or not validation:
        training, validation = hold_out(ensembles, VALIDATION_SHARE)
    stages.say(f"{len(training)} movements to train on, {len(validation)} to validate on")
    torch.manual_seed(schedule.seed)
    network = conductor_network().to(device)
    task = ConductorTask(network, training, validation or training, schedule.seed)
    stages.fit("conductor", task, schedule)
    task.calibrate()
    return network


def _split(phrases: Sequence[Phrase], seed: int) -> tuple[list[Phrase], list[Phrase]]:
    """Return (training, validation), splitting scores and people's curves each by piece."""
    training, validation = [], []
    for is_written in (True, False):
        alike = [phrase for phrase in phrases if (phrase.written is not None) == is_written]
        kept, held = hold_out(alike, VALIDATION_SHARE)
        if alike and (not held or any(phrase.row.split == "val" for phrase in alike)):
            kept, held = split_validation(alike, seed)
        training += kept
        validation += held
    return training, validation


def _repeated(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Return the phrases with people's scarce curves repeated, most of all in small datasets."""
    sizes = Counter(phrase.dataset for phrase in phrases if not phrase.written)
    counts = {
        dataset: int(np.clip(max(sizes.values()) / size / 2, _FEWEST_VARIANTS, _MOST_VARIANTS))
        for dataset, size in sizes.items()
    }
    return [x for x in phrases for _ in range(1 if x.written else counts[x.dataset])]
