"""Writes and reads model files: the weights, their configuration and the names of their inputs.

Inputs are matched by name. One that a file has never met gets no weight, so a new mood or feature
leaves old files playing as they did.
"""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn

from ..atomic import write_atomically
from ..conductor import features as conductor_features
from ..conductor.network import conductor_network
from ..curves.imitation import SHAPES, Imitator, Weights
from ..errors import UserError
from ..paper import network as paper
from ..player import input_names
from ..player.features import NOTE_FEATURES
from ..player.network import Config, Network
from .catalog import FORMAT_VERSION, ModelFile, find_model

Module = TypeVar("Module", bound=nn.Module)
_CONDUCTOR, _IMITATOR = "conductor.", "imitator."  # these begin the names of their tensors


def save_model(
    path: Path,
    player: Network | paper.Network,
    conductor: Network | None = None,
    imitator: Weights | None = None,
    shown: tuple[float, float] | None = None,
) -> None:
    """`shown` limits a conductor to the levels that it was taught on: see `LearnedConductor`."""
    header: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "architecture": "paper",
        "config": dataclasses.asdict(player.config),
    }
    if isinstance(player, Network):
        header |= {"architecture": "default", "inputs": input_names.INPUT_NAMES}
    tensors = player.state_dict()
    if conductor:
        config = dataclasses.asdict(conductor.config)
        header["conductor"] = {
            "config": config,
            "inputs": conductor_features.INPUT_NAMES,
            "shown": shown,
        }
        tensors |= conductor.state_dict(prefix=_CONDUCTOR)
    if imitator:
        header["imitator"] = {"inputs": input_names.INPUT_NAMES[:NOTE_FEATURES]}
        tensors |= {_IMITATOR + name: torch.tensor(value) for name, value in imitator.items()}
    tensors = {name: value.cpu().clone().contiguous() for name, value in tensors.items()}
    write_atomically(path, safetensors.torch.save(tensors, {"hairpin": json.dumps(header)}))


def load_player(file: ModelFile) -> Network:
    with _reading(file) as tensors:
        _match_inputs(file, tensors, file.inputs, input_names.INPUT_NAMES)
        config = Config(**file.config)
        tensors["head.bias"][0] -= file.centre / (config.line_gain or 1)
        return _filled(Network(config), tensors)


def load_paper(file: ModelFile) -> paper.Network:
    with _reading(file) as tensors:
        return _filled(paper.Network(paper.Config(**file.config)), tensors)


def load_conductor(file: ModelFile) -> Network:
    """The file's own, or else the shipped one."""
    file = file if file.conductor else find_model("default")
    with _reading(file, _CONDUCTOR) as tensors:
        header = dict(file.conductor or {})
        _match_inputs(file, tensors, header["inputs"], conductor_features.INPUT_NAMES)
        return _filled(conductor_network(Config(**header["config"])), tensors)


def load_imitator(file: ModelFile) -> Imitator:
    """Return the file's own, or else the shipped one."""
    with _reading(file if file.has_imitator else find_model("default"), _IMITATOR) as tensors:
        return Imitator({name: tensors[name].view(shape).numpy() for name, shape in SHAPES.items()})


@contextmanager
def _reading(file: ModelFile, prefix: str = "") -> Iterator[dict[str, Tensor]]:
    """Yield one network's tensors. Whatever is wrong with them is one error."""
    try:
        yield {
            name.removeprefix(prefix): tensor
            for name, tensor in safetensors.torch.load_file(file.path).items()
            if (name.startswith(prefix) if prefix else not name.startswith((_CONDUCTOR, _IMITATOR)))
        }
    except (safetensors.SafetensorError, RuntimeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{file.path} is damaged; train or copy it again") from error


def _match_inputs(
    file: ModelFile, tensors: dict[str, Tensor], stored: Sequence[str], wanted: Sequence[str]
) -> None:
    columns = dict(zip(stored, tensors["embed.weight"].T, strict=True))
    # A label that cannot be chosen here is never set. A feature that is missing would mislead.
    for name in columns.keys() - set(wanted):
        if not str(name).startswith(input_names.LABEL):
            raise UserError(f"{file.path} needs {name!r}, of a newer Hairpin; upgrade to open it")
    unmet = torch.zeros(len(tensors["embed.weight"]))
    tensors["embed.weight"] = torch.stack([columns.get(name, unmet) for name in wanted], dim=1)


def _filled(network: Module, tensors: dict[str, Tensor]) -> Module:
    network.load_state_dict(tensors)
    if not all(weights.isfinite().all() for weights in network.parameters()):
        raise ValueError("weights are not finite")
    return network.eval()
