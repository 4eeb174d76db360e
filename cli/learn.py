"""`hairpin learn` fine-tunes the shipped model on the user's own curves."""

import argparse
from functools import partial
from pathlib import Path

from .flags import add_device, add_model_output, add_seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a folder of MIDI files, a dataset, or a zip"
    )
    add_model_output(parser)
    parser.add_argument("--phrasing-only", action="store_true", help="leave the conductor as it is")
    add_seed(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    """Fine-tune and save a model, and print its held-out scores before and after."""
    from ..model.runtime.devices import training_device
    from ..training.fit.learn import learn

    say = partial(print, flush=True)
    shape, arc = learn(
        args.source, args.output, training_device(args.device), args.seed, say, args.phrasing_only
    )
    for name, gain, unit in (("shape", shape, "phrases"), ("arc", arc, "cues")):
        if gain:
            print(
                f"{name} on {gain.measured} held-back {unit}: {gain.before:.2f} before learning,"
                f" {gain.after:.2f} after"
            )
    if shape.is_real or (arc and arc.is_real):
        print(f"wrote {args.output}; use it with --model, or choose it in the panel")
    else:
        print(f"wrote {args.output}, but with no gain over the default model; more files may help")
