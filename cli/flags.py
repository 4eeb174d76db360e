"""Flags that several commands share."""

import argparse

from ..model.settings import SETTINGS, Settings


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("settings")
    for setting in SETTINGS:
        if setting.field == "replace":
            group.add_argument(setting.flag, action="store_const", const=1, help=setting.help)
        else:
            group.add_argument(
                setting.flag, dest=setting.field, metavar=setting.metavar, help=setting.help
            )


def given_settings(args: argparse.Namespace) -> dict[str, object]:
    """The settings typed on the command line, by name, ready for `Settings.changed`."""
    values = {setting.name: getattr(args, setting.field) for setting in SETTINGS}
    return {name: value for name, value in values.items() if value is not None}


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings().changed(given_settings(args))


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda", "mps"),
        default="auto",
        help="where the model runs (auto: the GPU, unless the CPU measures faster)",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """`args.model` is None when left out, so that a cue's model can stand in."""
    parser.add_argument(
        "--model", metavar="NAME_OR_FILE", help="default, paper, or a .safetensors file"
    )
    add_device(parser)
