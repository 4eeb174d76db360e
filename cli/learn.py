"""`hairpin learn` fine-tunes the shipped model on the user's own curves, or on MID-FiLD's."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from .flags import add_device, add_model_output, add_seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a folder of MIDI files, a dataset, or mid-fild"
    )
    add_model_output(parser, "without it, a model that gained is added to the panel's list")
    parser.add_argument("--phrasing-only", action="store_true", help="leave the conductor as it is")
    add_seed(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    """Fine-tune a model, print its held-out scores before and after, and offer it if it gained."""
    from ..model.runtime.catalog import add_model
    from ..model.runtime.devices import training_device
    from ..training.data.mid_fild import resolved
    from ..training.fit.learn import learn

    device, source = training_device(args.device), resolved(args.source)
    with tempfile.TemporaryDirectory() as folder:
        output = args.output or Path(folder, f"{source.resolve().stem}.safetensors")
        say = partial(print, flush=True)
        shape, arc = learn(source, output, device, args.seed, say, args.phrasing_only)
        for name, gain, unit in (("shape", shape, "phrases"), ("arc", arc, "cues")):
            if gain:
                print(
                    f"{name} on {gain.measured} held-back {unit}: {gain.before:.2f} before"
                    f" learning, {gain.after:.2f} after"
                )
        has_gained = shape.is_real or (arc and arc.is_real)
        if args.output and has_gained:
            print(f"wrote {output}; use it with --model, or choose it in the panel")
        elif args.output:
            print(f"wrote {output}, but with no gain over the default model; more files may help")
        elif has_gained:
            print(f'added the model "{add_model(output)}"; choose it in the panel, or with --model')
        else:
            print("there was no gain over the default model, so none was added")
