"""The training loop of both models: seeded, resumable, and stopped early when it stops gaining."""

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
    fingerprint: str  # of the data and the options: a checkpoint resumes only its own run

    @property
    def network(self) -> nn.Module: ...

    def batches(self, draw: np.random.Generator) -> Sequence[Any]:
        """One epoch's batches, as cheap descriptions. Every epoch has the same number."""

    def loss(self, batch: Any, draw: np.random.Generator) -> Tensor: ...

    def validate(self) -> float:
        """Lower is better."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    patience: int  # epochs without a gain before stopping
    seed: int = 0
    weight_decay: float = 0.05


def fingerprint_of(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()


def by_length(lengths: Sequence[int], budget: int, draw: np.random.Generator) -> list[list[int]]:
    """Shuffled batches of indices, alike in length so that little of `budget` is padding."""
    batches: list[list[int]] = [[]]
    for index in np.argsort(np.add(lengths, draw.random(len(lengths)))).tolist():
        if batches[-1] and (len(batches[-1]) + 1) * lengths[index] > budget:
            batches.append([])
        batches[-1].append(index)
    return [batches[index] for index in draw.permutation(len(batches))]


def fit(
    task: Task, schedule: Schedule, checkpoint: Path | None, report: Callable[[str], None]
) -> None:
    """Leaves the best weights in `task.network`. A resumed run ends as an unbroken one would."""
    network = task.network
    device = next(network.parameters()).device
    optimizer = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=schedule.weight_decay
    )
    run = fingerprint_of(task.fingerprint, schedule)
    state = _resumed(checkpoint, run, network, optimizer, report) or {
        "step": 0,
        "stale": 0,
        "best_loss": _validated(task),
        "best": copy.deepcopy(network.state_dict()),
    }

    def save() -> None:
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
                draw = np.random.default_rng((schedule.seed, 1, state["step"]))
                torch.manual_seed(int(draw.integers(2**31)))
                optimizer.param_groups[0]["lr"] = schedule.learning_rate * _pace(
                    state["step"], total
                )
                with _mixed_precision(device):
                    loss = task.loss(batch, draw)
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
                state["step"] += 1
                bar.update()
            validation = _validated(task)
            state["stale"] += 1
            if validation < state["best_loss"]:
                state.update(
                    stale=0, best_loss=validation, best=copy.deepcopy(network.state_dict())
                )
            save()
            bar.clear()
            report(f"epoch {epoch + 1}/{schedule.epochs}: validation loss {validation:.4f}")
    network.load_state_dict(state["best"])
    network.eval()


def _pace(step: int, total: int) -> float:
    warmed = min((step + 1) / (_WARM_UP_SHARE * total + 1), 1)
    return warmed * (0.02 + 0.49 * (1 + math.cos(math.pi * step / total)))


def _mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 needs no loss scaling. Hardware that only emulates it is faster without."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if native else "cpu", torch.bfloat16, enabled=native)


def _validated(task: Task) -> float:
    task.network.eval()
    with torch.no_grad():
        return task.validate()


def _resumed(
    checkpoint: Path | None,
    run: str,
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    report: Callable[[str], None],
) -> dict[str, Any] | None:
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
