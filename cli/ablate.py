"""`hairpin ablate` reproduces the paper's Table 3, its metadata ablation."""

import argparse
import json
from functools import partial

from .flags import (
    add_dataset,
    add_device,
    add_epochs,
    add_output_folder,
    add_seed,
    require_research,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    add_output_folder(parser, "ablation", "for the six models and the table; run again to resume")
    add_epochs(parser, "at most this many passes for each model (40)")
    add_seed(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    """Train and score the six ablated models, and write table3.md and table3.json."""
    require_research()
    from ..model.runtime.devices import training_device
    from ..training.data.dataset import read_dataset
    from ..training.data.mid_fild import is_mid_fild, resolved
    from ..training.fit.ablate import ablate, significance, significance_table
    from ..training.fit.train import schedule_for
    from ..training.measure.evaluate import HEADINGS, table
    from ..training.measure.published import beside_published

    schedule = schedule_for("paper", args.epochs, args.seed)
    device, path = training_device(args.device, "paper"), resolved(args.dataset)
    results = ablate(read_dataset(path), args.output, schedule, device, partial(print, flush=True))
    tests = significance(results)
    rows = beside_published(results) if is_mid_fild(path) else table(results, list(HEADINGS)[:-3])
    text = f"{rows}\n\n{significance_table(tests)}\n"
    figures = {
        "rows": {name: result.summary() for name, result in results.items()},
        "p": {" / ".join(pair): values for pair, values in tests.items()},
    }
    (args.output / "table3.md").write_text(text, encoding="utf-8")
    (args.output / "table3.json").write_text(json.dumps(figures, indent=1))
    print(f"\n{text}\nwrote table3.md and table3.json in {args.output}")
