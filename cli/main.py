"""Runs the `hairpin` command: finds the subcommand, and prints users' errors as one line."""

import argparse
import importlib
import io
import os
import sys
from pathlib import Path
from typing import NoReturn

from ..model.errors import UserError, library_problem

# Each name is a module here with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "panel": "open the panel, and start the bridge if needed (the default)",
    "serve": "start the bridge alone, with no window",
    "demo": "play a bundled piece through the bridge and the panel",
    "render": "add curves to MIDI files and MusicXML scores",
    "doctor": "check the set-up and say what is wrong with it",
    "install": "put the scripts or patches for a host in place",
    "learn": "fine-tune the model on your own curves, or on MID-FiLD's",
    "prepare": "cut scores or MIDI files into a dataset",
    "train": "train a model from nothing",
    "evaluate": "score a model and the rule baselines on a dataset",
    "ablate": "run the paper's metadata ablation",
    "analyze": "draw the paper's dataset figures, with their statistics",
    "benchmark": "measure latency, throughput and start-up",
    "reaper": "answer the REAPER scripts, which run this themselves",
}


class Parser(argparse.ArgumentParser):
    """An argument parser that raises a UserError instead of printing its usage and exiting."""

    def error(self, message: str) -> NoReturn:
        """Report a mistake on the command line in one line, without the usage text."""
        raise UserError(f"{message}; see '{self.prog} --help'")


def build_parser(chosen: str) -> Parser:
    """Return a parser that lists every command, but imports and adds flags for only `chosen`."""
    parser = Parser(
        prog="hairpin",
        description="Draws the mod-wheel curve under sampled strings, woodwinds and brass.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f".{name}", __package__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: list[str] | None = None) -> int:
    """Run the command that `argv` names, or else the panel, and return the exit status."""
    words = sys.argv[1:] if argv is None else argv
    is_flag = words and words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")
    if not words or is_flag or (words[0] not in COMMANDS and Path(words[0]).suffix):
        words = ["panel", *words]
    # Set before numpy loads. On arrays this small, more threads only spin on the DAW's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name may not fit the terminal's encoding
    try:
        args = build_parser(words[0]).parse_args(words)
        if args.version:
            from importlib.metadata import version

            print("hairpin", version("hairpin"))
            return 0
        args.words = words[1:]
        return args.run(args) or 0
    except UserError as error:
        print(f"hairpin: {error}", file=sys.stderr)
    except ImportError as error:
        print(f"hairpin: {library_problem(error)}", file=sys.stderr)
    except OSError as error:
        if ".dll" in str(error):  # as torch reports one that it cannot load
            print(f"hairpin: {library_problem(error)}", file=sys.stderr)
            return 1
        where = f"{error.filename}: " if error.filename else ""
        remedy = "; check the path and its permissions" if error.filename else ""
        print(f"hairpin: {where}{error.strerror or error}{remedy}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1
