"""`hairpin train` trains a model from scratch."""

import argparse
from functools import partial
from pathlib import Path

from .flags import add_device, add_epochs, add_model_output, add_seed, unused_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "datasets", nargs="+", type=Path, metavar="DATASET", help="folders, zips or mid-fild"
    )
    add_model_output(parser, "default: ./DATASET-ARCH.safetensors")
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
    from ..training.data.mid_fild import is_mid_fild, resolved
    from ..training.fit.train import schedule_for, train_default, train_paper
    from ..training.measure.evaluate import ground_truth, saved_paper_result
    from ..training.measure.published import beside_published

    name = f"{args.datasets[0].resolve().stem}-{args.arch}.safetensors"
    output, device = args.output or unused_path(name), training_device(args.device, args.arch)
    schedule, paths = (
        schedule_for(args.arch, args.epochs, args.seed),
        [*map(resolved, args.datasets)],
    )
    splits, say = ("train", "val"), partial(print, flush=True)
    phrases = [phrase for path in paths for phrase in read_dataset(path, splits)]
    if args.arch == "paper":
        train_paper(phrases, output, schedule, device, say)
    else:
        ensembles = [found for path in paths for found in read_ensembles(path, splits)]
        train_default(phrases, ensembles, output, schedule, device, say, args.keep_conductor)
    say(f"wrote {output}; play it with --model {output}")
    if args.arch == "paper" and all(map(is_mid_fild, paths)):
        test = read_dataset(paths[0], ("test",))
        ours = saved_paper_result(output, test, device, args.seed)
        print(f"\n{beside_published({'all metadata': ours, 'ground truth': ground_truth(test)})}")
