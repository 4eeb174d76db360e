"""`hairpin evaluate` scores a model and the rule baselines on one split of a dataset."""

import argparse
import json
import random

from ..model.curves.rules import Rules
from ..model.runtime.catalog import find_model
from .flags import add_dataset, add_model, add_seed, number, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    add_model(parser)
    parser.add_argument(
        "--variation", type=number(float, 0, 1), default=0.0, metavar="0-1", help="default 0"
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
    """Score the model on phrases, whole movements and imitation, and print tables or JSON."""
    file = find_model(args.model)
    from ..model.curves.performer import Performer
    from ..model.runtime.devices import performer_on, training_device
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
    # Phrases are performed one at a time, which is faster on the CPU than on a GPU.
    device = "cpu" if args.device == "auto" else training_device(args.device)
    performer = Performer(
        *performer_on(file, device).networks, Rules(**dict.fromkeys(args.without, 0))
    )
    results = evaluate(performer, phrases, args.variation, args.seed)
    arcs = evaluate_arcs(performer, movements, args.variation, args.seed)
    imitated = imitation_shapes(performer, phrases, args.variation, args.seed)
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
