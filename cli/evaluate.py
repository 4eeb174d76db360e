"""`hairpin evaluate` scores a model and the rule baselines on a dataset, or on whole pieces."""

import argparse
import json
import random

from ..model.curves.performer import Performer
from ..model.curves.rules import Rules
from ..model.errors import UserError
from ..model.runtime.catalog import ModelFile, find_model
from .flags import add_dataset, add_model, add_seed, number, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    add_model(parser)
    parser.add_argument(
        "--variation", type=number(float, 0, 1), metavar="0-1", help="0 on a dataset's phrases"
    )
    add_seed(parser)
    parser.add_argument(
        "--split", choices=("test", "val", "train"), default="test", help="never tune on test"
    )
    parser.add_argument(
        "--limit", type=number(int, 1, 10**7), metavar="N", help="only N phrases and N movements"
    )
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=Rules._fields,
        metavar="PART",
        help=f"turn off one of: {', '.join(Rules._fields)}; repeatable",
    )
    parser.add_argument("--json", action="store_true", help="print JSON; null is not available")


def run(args: argparse.Namespace) -> None:
    """Load the model, and score it on a dataset, or on a folder of whole pieces with curves."""
    file = find_model(args.model)
    from ..model.runtime.devices import performer_on, training_device
    from ..training.data.dataset import is_dataset
    from ..training.data.mid_fild import resolved

    args.dataset = resolved(args.dataset)
    rules = Rules(**dict.fromkeys(args.without, 0))
    performer = Performer(*performer_on(file, training_device(args.device)).networks, rules)
    if args.dataset.is_dir() and not is_dataset(args.dataset):
        _evaluate_pieces(args, performer)
    else:
        _evaluate_dataset(args, file, performer)


def _evaluate_pieces(args: argparse.Namespace, performer: Performer) -> None:
    """Score the phrases of whole MIDI files in their context, and print a table or JSON."""
    from ..model.files.song import MIDI_SUFFIXES, Song, files_in
    from ..model.music.direction import Direction
    from ..training.measure.context import context_table, evaluate_in_context
    from ..training.measure.following import evaluate_following

    paths = files_in(args.dataset, MIDI_SUFFIXES)
    paths = random.Random(args.seed).sample(paths, min(args.limit or len(paths), len(paths)))
    variation = {} if args.variation is None else {"variation": args.variation}
    direction = Direction().changed({"controller": 1, "seed": args.seed} | variation)
    pieces = [Song.read(x).piece for x in paths]
    results = evaluate_in_context(performer, pieces, direction)
    if not results:
        raise UserError(
            f"{args.dataset} has no metadata CSV, and no MIDI file with a curve over a phrase;"
            " give a dataset, or a folder of whole pieces"
        )
    heading = f"{performer.engine.name} on {results['model']['phrases']} phrases in context"
    text = f"{heading}\n\n{context_table(results)}"
    if led := evaluate_following(performer, pieces, direction):
        results["following"] = led
        text += (
            f"\n\nWith one ridden curve kept in {led['pieces']} pieces, the other ridden tracks"
            f" agree with their people at {led['one_kept']:.3f}; with none, {led['none_kept']:.3f}."
        )
    print(json.dumps(results, indent=1) if args.json else text)


def _evaluate_dataset(args: argparse.Namespace, file: ModelFile, performer: Performer) -> None:
    """Score the model on phrases, whole movements and imitation, and print tables or JSON."""
    from ..training.data.dataset import read_dataset, read_ensembles
    from ..training.measure.arcs import SHORTEST_S, arcs_table, evaluate_arcs
    from ..training.measure.evaluate import evaluate, table
    from ..training.measure.imitation import imitation_shapes

    phrases = read_dataset(args.dataset, (args.split,))
    movements = (
        read_ensembles(args.dataset, (args.split,)) if file.architecture == "default" else []
    )
    movements = [ensemble for ensemble in movements if ensemble.end_s >= SHORTEST_S]
    if args.limit:
        rng = random.Random(args.seed)
        phrases = rng.sample(phrases, min(args.limit, len(phrases)))
        movements = rng.sample(movements, min(args.limit, len(movements)))
    variation = args.variation or 0.0
    results = evaluate(performer, phrases, variation, args.seed)
    arcs = evaluate_arcs(performer, movements, variation, args.seed)
    imitated = imitation_shapes(performer, phrases, variation, args.seed)
    if args.json:
        rows = {name: result.summary() for name, result in results.items()}
        found = {"model": file.name, "phrases": len(phrases), "rows": rows, "ensembles": arcs}
        print(json.dumps(found | {"imitation": imitated}, indent=1))
        return
    print(f"{file.name} on {len(phrases)} {args.split} phrases\n\n{table(results)}")
    if imitated:
        print(
            "\nShape with --imitate: "
            + "; ".join(f"{x:.3f}, {name}" for name, x in imitated.items())
        )
    if arcs:
        print(f"\nWhole movements on Auto, by size of ensemble\n\n{arcs_table(arcs)}")
    if None in (results["model"].summary()[name] for name in ("mood_4q", "written_shape")):
        warn(
            "n/a is not available: mood accuracy needs mood labels and the research extra;"
            " written shape needs a dataset prepared from scores"
        )
