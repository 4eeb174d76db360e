"""`hairpin prepare` makes a dataset from scores, or from MIDI files with curves."""

import argparse
from pathlib import Path

from ..model.errors import UserError
from .flags import add_seed, number, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="files or folders")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DATASET")
    parser.add_argument(
        "--list", type=Path, metavar="FILE", help="read only these paths under each SOURCE"
    )
    parser.add_argument(
        "--longest",
        type=number(float, 5, 120),
        default=30.0,
        metavar="SECONDS",
        help="the longest phrase (default 30)",
    )
    parser.add_argument(
        "--limit", type=number(int, 1, 10**7), metavar="N", help="keep N phrases, drawn at random"
    )
    for flag, split in (("--test", "test (default: a tenth; or none)"), ("--validate", "validate")):
        parser.add_argument(
            flag,
            type=lambda names: names.replace(",", " ").split(),
            default=[],
            metavar="NAME,...",
            help=f"the composers, by their folders' first word, on whom to {split}",
        )
    parser.add_argument(
        "--phrasing-only", action="store_true", help="keep no whole movements for the conductor"
    )
    add_seed(parser)


def run(args: argparse.Namespace) -> None:
    """Cut the sources into phrases and movements, assign their splits, and write the dataset."""
    from ..training.data.dataset import write_dataset
    from ..training.data.prepare import at_most, gather, with_splits

    if args.output.exists() and (args.output.is_file() or any(args.output.iterdir())):
        raise UserError(f"{args.output} is not empty; give -o a new folder")
    sources = args.sources
    if args.list:
        lines = args.list.read_text("utf-8-sig", "replace").splitlines()
        sources = [folder / x.strip() for folder in sources for x in lines if x.strip()]
    found = gather(sources, args.longest, args.seed, warn)
    phrases, ensembles = with_splits(found, args.test, args.validate)
    ensembles = [] if args.phrasing_only else ensembles
    phrases = at_most(phrases, args.limit, args.seed)
    write_dataset(args.output, phrases, ensembles)
    tests = sum(phrase.row.split == "test" for phrase in phrases)
    print(f"{args.output}: {len(phrases) - tests} phrases to train on, {tests} to test on")
    print(f"{len(ensembles)} whole movements or cues for the conductor")
