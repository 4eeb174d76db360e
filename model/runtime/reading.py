"""Reads the weights of a model file, without torch.

Inputs are matched by name. One that a file lacks gets zero weight, so a new mood or feature leaves
old files playing as they did.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import safetensors.numpy

from ..conductor import features as conductor_features
from ..errors import UserError
from ..player import input_names
from ..player.weights import Config, Weights
from ..styles import Styles
from .catalog import ModelFile, find_model

# These begin the names of tensors. Version 3 had an imitator, whose work the styles now do.
CONDUCTOR, STYLES, _IMITATOR = "conductor.", "style.", "imitator."
# The takes of an older player, which has no styles, lean more or less on its line and its gesture.
_OLDER_TAKES = np.array([(1.3, 0.6), (0.2, 1.6), (1.6, 0.0), (-0.4, 1.4), (1.8, -0.5), (0.6, 1.3)])
Tensors = dict[str, np.ndarray]


def player_weights(file: ModelFile) -> Weights:
    """Read and validate the file's player weights."""
    with tensors_of(file) as tensors:
        _match_inputs(file, tensors, file.inputs, input_names.INPUT_NAMES)
        weights = Weights(Config(**file.config), tensors)
        weights.check(len(input_names.INPUT_NAMES))
        tensors["head.bias"][0] -= file.centre / ((file.gains or (1,))[0] or 1)
        return weights


def conductor_weights(file: ModelFile) -> Weights:
    """Read and validate the weights of the file's own conductor, or else of the shipped one."""
    file = file if file.conductor else find_model("default")
    with tensors_of(file, CONDUCTOR) as tensors:
        header = dict(file.conductor or {})
        _match_inputs(file, tensors, header["inputs"], conductor_features.INPUT_NAMES)
        weights = Weights(Config(**header["config"]), tensors)
        weights.check(len(conductor_features.INPUT_NAMES))
        return weights


def player_styles(file: ModelFile) -> Styles:
    """Read and validate the styles of the file's player."""
    if file.gains:
        return Styles(np.array(file.gains), _OLDER_TAKES * file.gains, np.diag(np.ones(2)))
    with tensors_of(file, STYLES) as tensors:
        count = file.config["outputs"]
        rows = {name: x.astype(float).reshape(-1, count) for name, x in tensors.items()}
        if not all(np.isfinite(x).all() and len(x) for x in rows.values()):
            raise ValueError("the styles are not finite")
        (usual,), players = rows.pop("usual"), rows.pop("players")
        covariance = rows.pop("covariance").reshape(count, count)
        labelled = {name.removeprefix(input_names.LABEL): x for name, (x,) in rows.items()}
        return Styles(usual, players, covariance, labelled, file.learned)


@contextmanager
def tensors_of(file: ModelFile, prefix: str = "") -> Iterator[Tensors]:
    """Provide one network's tensors by name: those under `prefix`, or else the player's.

    Errors in reading them, or in the `with` block, become a UserError that the file is damaged.
    """
    try:
        yield {
            name.removeprefix(prefix): tensor.astype(np.float32)
            for name, tensor in safetensors.numpy.load_file(file.path).items()
            if (
                name.startswith(prefix)
                if prefix
                else not name.startswith((CONDUCTOR, STYLES, _IMITATOR))
            )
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
