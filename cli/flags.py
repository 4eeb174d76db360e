"""Flags that several commands share."""

import argparse
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from ..model.errors import UserError
from ..model.music.settings import MAX_SEED, SETTINGS, Settings


def add_settings(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each musical setting in `SETTINGS`."""
    group = parser.add_argument_group("settings")
    for setting in SETTINGS:
        if not setting.metavar:
            group.add_argument(
                setting.flag, dest=setting.field, action="store_const", const=1, help=setting.help
            )
        else:
            group.add_argument(
                setting.flag, dest=setting.field, metavar=setting.metavar, help=setting.help
            )


def given_settings(args: argparse.Namespace) -> dict[str, object]:
    """Return the settings typed on the command line, by name, ready for `Settings.changed`."""
    values = {setting.name: vars(args)[setting.field] for setting in SETTINGS}
    return {name: value for name, value in values.items() if value is not None}


def settings_from(args: argparse.Namespace) -> Settings:
    """Return the default settings with the command line's applied. Raise if one is invalid."""
    return Settings().changed(given_settings(args))


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda", "mps"),
        default="auto",
        help="where the model runs (auto: the faster of the CPU and the GPU)",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add --model and --device. --model defaults to None, so that a cue's model can apply."""
    parser.add_argument(
        "--model", metavar="NAME_OR_FILE", help="default, paper, or a .safetensors file"
    )
    add_device(parser)


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=number(int, 0, MAX_SEED), default=0, metavar="N")


def add_cue(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument("--cue", metavar="NAME", help=help_text)


def add_osc_port(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--osc-port",
        type=number(int, 1, 65535),
        default=7430,
        metavar="N",
        help="where the bridge listens (default 7430)",
    )


def add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", type=Path, metavar="DATASET", help="a folder, a zip, or mid-fild"
    )


def require_research() -> None:
    """Raise a UserError unless the packages of the `research` extra are installed."""
    if not all(map(importlib.util.find_spec, ("pingouin", "scipy", "sklearn"))):
        raise UserError("this needs the research extra; in the clone, pip install '.[research]'")


def add_epochs(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument("--epochs", type=number(int, 1, 10_000), metavar="N", help=help_text)


def add_output_folder(parser: argparse.ArgumentParser, default: str, purpose: str) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(default),
        metavar="FOLDER",
        help=f"{purpose} (default ./{default})",
    )


def add_model_output(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add the -o flag, for a model file that does not exist yet."""
    parser.add_argument("-o", "--output", type=unused_path, metavar="MODEL", help=help_text)


def unused_path(text: str) -> Path:
    """Return `text` as a path, or raise if it exists: a model may be hours of training."""
    path = Path(text)
    if path.exists():
        raise UserError(f"{path} exists already; delete it, or give -o another name")
    return path


def number(kind: type[int] | type[float], lowest: float, highest: float) -> Callable[[str], float]:
    """Return an argparse type that accepts numbers from `lowest` to `highest`."""

    def checked(text: str) -> float:
        if not lowest <= kind(text) <= highest:
            raise argparse.ArgumentTypeError(f"use a number from {lowest} to {highest}")
        return kind(text)

    checked.__name__ = "number"  # argparse names the type in its message
    return checked


def warn(message: str) -> None:
    """Print a message to standard error, after "hairpin:"."""
    print(f"hairpin: {message}", file=sys.stderr, flush=True)
