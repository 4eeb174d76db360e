"""The training loop for every network: seeded, resumable, and with early stopping."""

import copy
import hashlib
import io
import math
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ...model.atomic import write_atomically
from ...model.errors import UserError
from ..progress import progress

_WARM_UP_SHARE = 0.03
_SAVE_EVERY_S = 60


class Task(Protocol):
    """What `fit` needs to train a network: its batches, its loss and a validation score."""

    fingerprint: str  # of the data and the options: a checkpoint resumes only its own run

    @property
    def network(self) -> nn.Module: ...

    def batches(self, rng: np.random.Generator) -> Sequence[Any]:
        """Return one epoch's batches, as cheap descriptions. Every epoch has the same number."""

    def loss(self, batch: Any, rng: np.random.Generator) -> Tensor:
        """Return the scalar training loss for one of those batches."""

    def validate(self) -> float:
        """Return the validation loss. Lower is better."""


@dataclass(frozen=True)
class Schedule:
    """The hyperparameters of one training run."""

    epochs: int
    learning_rate: float
    patience: int  # epochs without a gain before stopping
    seed: int = 0
    weight_decay: float = 0.05


def fingerprint_of(*things: object) -> str:
    """Return a SHA-256 hash of the arguments' reprs, to identify a training run."""
    return hashlib.sha256(repr(things).encode()).hexdigest()


def batches_by_length(
    lengths: Sequence[int], budget: int, rng: np.random.Generator
) -> list[list[int]]:
    """Return shuffled batches of indices of similar length, each within `budget` once padded."""
    batches: list[list[int]] = [[]]
    for index in np.argsort(np.add(lengths, rng.random(len(lengths)))).tolist():
        if batches[-1] and (len(batches[-1]) + 1) * lengths[index] > budget:
            batches.append([])
        batches[-1].append(index)
    return [batches[index] for index in rng.permutation(len(batches))]


def fit(
    task: Task, schedule: Schedule, checkpoint: Path | None, report: Callable[[str], None]
) -> None:
    """Train `task.network`, and leave it with the weights that validated best.

    Progress is saved to `checkpoint`, and a resumed run ends as an uninterrupted one would.
    """
    network = task.network
    optimizer = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=schedule.weight_decay
    )
    run = fingerprint_of(task.fingerprint, schedule)
    state = _load_checkpoint(checkpoint, run, network, optimizer, report) or {
        "step": 0,
        "stale": 0,
        "best_loss": _validation_loss(task),
        "best": copy.deepcopy(network.state_dict()),
    }

    def save() -> None:
        """Write the weights, the optimizer and the progress to the checkpoint, if there is one."""
        if checkpoint:
            content = io.BytesIO()
            live = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save({**state, **live, "run": run}, content)
            write_atomically(checkpoint, content.getvalue())

    per_epoch = len(task.batches(np.random.default_rng(0)))
    total, saved_at = per_epoch * schedule.epochs, time.monotonic()
    with progress(None, "training", total=total, initial=state["step"]) as bar:
        while state["step"] < total and state["stale"] < schedule.patience:
            epoch, done = divmod(state["step"], per_epoch)
            network.train()
            for batch in task.batches(np.random.default_rng((schedule.seed, 0, epoch)))[done:]:
                if time.monotonic() - saved_at > _SAVE_EVERY_S:
                    save()
                    saved_at = time.monotonic()
                rng = np.random.default_rng((schedule.seed, 1, state["step"]))
                torch.manual_seed(int(rng.integers(2**31)))
                factor = _pace(state["step"], total)
                optimizer.param_groups[0]["lr"] = schedule.learning_rate * factor
                loss = task.loss(batch, rng)
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
                state["step"] += 1
                bar.update()
            validation = _validation_loss(task)
            state["stale"] += 1
            if validation < state["best_loss"]:
                weights = copy.deepcopy(network.state_dict())
                state.update(stale=0, best_loss=validation, best=weights)
            save()
            bar.clear()
            report(f"epoch {epoch + 1}/{schedule.epochs}: validation loss {validation:.4f}")
    network.load_state_dict(state["best"])
    network.eval()


def _pace(step: int, total: int) -> float:
    """Return the learning rate's factor at `step`: a linear warm-up, then a cosine decay."""
    warmed = min((step + 1) / (_WARM_UP_SHARE * total + 1), 1)
    return warmed * (0.02 + 0.49 * (1 + math.cos(math.pi * step / total)))


def _validation_loss(task: Task) -> float:
    """Return the task's validation loss, in eval mode and without gradients."""
    task.network.eval()
    with torch.no_grad():
        return task.validate()


def _load_checkpoint(
    checkpoint: Path | None,
    run: str,
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    report: Callable[[str], None],
) -> dict[str, Any] | None:
    """Restore the network and optimizer, and return the loop's state; None with no checkpoint."""
    if checkpoint is None or not checkpoint.exists():
        return None
    try:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError):
        raise UserError(f"{checkpoint} is damaged; delete it to start again") from None
    if state.pop("run") != run:
        raise UserError(f"{checkpoint} is from other data or options; delete it or change -o")
    network.load_state_dict(state.pop("network"))
    optimizer.load_state_dict(state.pop("optimizer"))
    report(f"resuming from step {state['step']}")
    return state
