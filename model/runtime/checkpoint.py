"""Saves trained networks as a model file, and loads one into torch for training."""

import dataclasses
import json
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import nn

from ..atomic import write_atomically
from ..conductor import features as conductor_features
from ..conductor.network import conductor_network
from ..paper import network as paper
from ..player import input_names
from ..player.features import NOTE_FEATURES
from ..player.network import Network
from ..styles import Styles
from .catalog import FORMAT_VERSION, ModelFile
from .reading import CONDUCTOR, STYLES, Tensors, conductor_weights, player_weights, tensors_of

Module = TypeVar("Module", bound=nn.Module)


def save_model(
    path: Path,
    player: Network | paper.PaperNetwork,
    conductor: Network | None = None,
    styles: Styles | None = None,
    shown: tuple[float, float] | None = None,
) -> None:
    """Write the networks' weights and configuration to a safetensors model file.

    `shown` limits the conductor to the levels that it was trained on: see `LearnedConductor`.
    """
    header: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "architecture": "paper",
        "config": dataclasses.asdict(player.config),
    }
    if isinstance(player, Network):
        header |= {"architecture": "default", "inputs": input_names.INPUT_NAMES[:NOTE_FEATURES]}
    tensors = player.state_dict()
    if conductor:
        config = dataclasses.asdict(conductor.config)
        header["conductor"] = {
            "config": config,
            "inputs": conductor_features.INPUT_NAMES,
            "shown": shown,
        }
        tensors |= conductor.state_dict(prefix=CONDUCTOR)
    if styles:
        header["learned"] = sorted(styles.learned)
        arrays = {"usual": styles.usual, "players": styles.players, "covariance": styles.covariance}
        arrays |= {input_names.LABEL + name: style for name, style in styles.labelled.items()}
        tensors |= {STYLES + name: torch.tensor(x).float() for name, x in arrays.items()}
    tensors = {name: value.cpu().clone().contiguous() for name, value in tensors.items()}
    write_atomically(path, safetensors.torch.save(tensors, {"hairpin": json.dumps(header)}))


def load_player(file: ModelFile) -> Network:
    """Load a player that has styles, and so hears only the notes, as a torch network."""
    config, tensors = player_weights(file)
    tensors["embed.weight"] = tensors["embed.weight"][:, :NOTE_FEATURES].copy()
    return _with_weights(Network(config, NOTE_FEATURES), tensors)


def load_paper(file: ModelFile) -> paper.PaperNetwork:
    """Load a paper-architecture model as a torch network. Raise UserError if it is damaged."""
    with tensors_of(file) as tensors:
        network = _with_weights(paper.PaperNetwork(paper.PaperConfig(**file.config)), tensors)
        if not all(weights.isfinite().all() for weights in network.parameters()):
            raise ValueError("the weights are not finite")
        return network


def load_conductor(file: ModelFile) -> Network:
    """Load the file's own conductor, or else the shipped one, as a torch network."""
    weights = conductor_weights(file)
    return _with_weights(conductor_network(weights.config), weights.tensors)


def _with_weights(network: Module, tensors: Tensors) -> Module:
    """Load the tensors into the network, and return it in evaluation mode."""
    network.load_state_dict({name: torch.from_numpy(array) for name, array in tensors.items()})
    return network.eval()
