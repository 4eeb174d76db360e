"""`hairpin train` trains a model from scratch."""

import argparse
from functools import partial
from pathlib import Path

from .flags import add_device, add_epochs, add_model_output, add_seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "datasets", nargs="+", type=Path, metavar="DATASET", help="'prepare' folders, or zips"
    )
    add_model_output(parser)
    parser.add_argument("--arch", choices=("default", "paper"), default="default")
    add_epochs(parser, "at most this many passes (6, or 40 for the paper's model)")
    add_seed(parser)
    parser.add_argument(
        "--keep-conductor",
        action="store_true",
        help="copy the shipped conductor, and train the rest",
    )
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    """Train the chosen architecture on the datasets, and save it to the output path."""
    from ..model.runtime.devices import training_device
    from ..training.data.dataset import read_dataset, read_ensembles
    from ..training.fit.train import schedule_for, train_default, train_paper

    device = training_device(args.device, args.arch)
    schedule = schedule_for(args.arch, args.epochs, args.seed)
    splits, say = ("train", "val"), partial(print, flush=True)
    phrases = [phrase for path in args.datasets for phrase in read_dataset(path, splits)]
    if args.arch == "paper":
        train_paper(phrases, args.output, schedule, device, say)
    else:
        ensembles = [found for path in args.datasets for found in read_ensembles(path, splits)]
        train_default(phrases, ensembles, args.output, schedule, device, say, args.keep_conductor)
    print(f"wrote {args.output}; play it with --model {args.output}")
