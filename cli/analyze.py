"""`hairpin analyze` draws the paper's Figures 3 and 4 for a dataset, with their statistics."""

import argparse
import json
from typing import Any

from .flags import add_dataset, add_output_folder, require_research


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    add_output_folder(parser, "analysis", "for the figures and the statistics")


def run(args: argparse.Namespace) -> None:
    """Write the dataset's two figures and statistics.json, and print the statistics."""
    require_research()
    from ..training.data.dataset import read_dataset
    from ..training.data.mid_fild import resolved
    from ..training.measure import analyze

    frame = analyze.frame_of(read_dataset(resolved(args.dataset)))
    args.output.mkdir(parents=True, exist_ok=True)
    analyze.draw_distributions(frame, args.output / "figure3.png")
    analyze.draw_pairs(frame, args.output / "figure4.png")
    found = {by: analyze.statistics(frame, by) for by in analyze.GROUPS}
    (args.output / "statistics.json").write_text(json.dumps(found, indent=1))
    for by, statistics in found.items():
        _print_statistics(by, statistics)
    print(f"wrote figure3.png, figure4.png and statistics.json in {args.output}")


def _print_statistics(by: str, statistics: dict[str, Any] | None) -> None:
    """Print the ANOVA, quartiles and pairwise tests for one grouping, such as by mood."""
    if statistics is None:
        print(f"{by}: not available, as the dataset has fewer than two labelled groups")
        return
    anova = statistics["welch_anova"]
    print("{}: Welch's ANOVA F = {:.1f}, {}".format(by, anova["f"], _format_p(anova["p"])))
    for name, group in statistics["groups"].items():
        low, median, high = group["quartiles"]
        print(f"  {name}: median {median:.0f} ({low:.0f}-{high:.0f}), {group['phrases']} phrases")
    for pair in statistics["games_howell"]:
        print("  Games-Howell {a} - {b}: {difference:+.1f},".format(**pair), _format_p(pair["p"]))


def _format_p(p: float) -> str:
    """Format a p-value. Below 1e-9 numerical integration is unreliable, so give only that bound."""
    return "p < 1e-09" if p < 1e-9 else f"p = {p:.2g}"
