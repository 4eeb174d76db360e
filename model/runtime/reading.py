"""Reads the weights of a model file, without torch.

Inputs are matched by name. One that a file lacks gets zero weight, so a new mood or feature leaves
old files playing as they did.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import safetensors.numpy

from ..conductor import features as conductor_features
from ..curves.imitation import SHAPES, Imitator
from ..errors import UserError
from ..player import input_names
from ..player.weights import Config, Weights
from .catalog import ModelFile, find_model

CONDUCTOR, IMITATOR = "conductor.", "imitator."  # these begin the names of their tensors
Tensors = dict[str, np.ndarray]


def player_weights(file: ModelFile) -> Weights:
    """Read and validate the file's player weights, with its line output centred on 0."""
    with tensors_of(file) as tensors:
        _match_inputs(file, tensors, file.inputs, input_names.INPUT_NAMES)
        weights = Weights(Config(**file.config), tensors)
        weights.check(len(input_names.INPUT_NAMES), 2)
        tensors["head.bias"][0] -= file.centre / (weights.config.line_gain or 1)
        return weights


def conductor_weights(file: ModelFile) -> Weights:
    """Read and validate the weights of the file's own conductor, or else of the shipped one."""
    file = file if file.conductor else find_model("default")
    with tensors_of(file, CONDUCTOR) as tensors:
        header = dict(file.conductor or {})
        _match_inputs(file, tensors, header["inputs"], conductor_features.INPUT_NAMES)
        weights = Weights(Config(**header["config"]), tensors)
        weights.check(len(conductor_features.INPUT_NAMES), 1)
        return weights


def load_imitator(file: ModelFile) -> Imitator:
    """Return the file's own imitator, or else the shipped one."""
    with tensors_of(file if file.has_imitator else find_model("default"), IMITATOR) as tensors:
        return Imitator({name: tensors[name].reshape(shape) for name, shape in SHAPES.items()})


@contextmanager
def tensors_of(file: ModelFile, prefix: str = "") -> Iterator[Tensors]:
    """Provide one network's tensors by name: those under `prefix`, or else the player's.

    Errors in reading them, or in the `with` block, become a UserError that the file is damaged.
    """
    try:
        yield {
            name.removeprefix(prefix): tensor.astype(np.float32)
            for name, tensor in safetensors.numpy.load_file(file.path).items()
            if (name.startswith(prefix) if prefix else not name.startswith((CONDUCTOR, IMITATOR)))
        }
    except (safetensors.SafetensorError, RuntimeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{file.path} is damaged; train or copy it again") from error


def _match_inputs(
    file: ModelFile, tensors: Tensors, stored: Sequence[str], wanted: Sequence[str]
) -> None:
    """Reorder the first layer's columns from `stored` to `wanted` inputs, zeroing new ones."""
    columns = dict(zip(stored, tensors["embed.weight"].T, strict=True))
    # A label that cannot be chosen here is never set. A feature that is missing would mislead.
    for name in columns.keys() - set(wanted):
        if not str(name).startswith(input_names.LABEL):
            raise UserError(f"{file.path} needs {name!r}, of a newer Hairpin; upgrade to open it")
    zeros = np.zeros(len(tensors["embed.weight"]), np.float32)
    tensors["embed.weight"] = np.stack([columns.get(name, zeros) for name in wanted], axis=1)
