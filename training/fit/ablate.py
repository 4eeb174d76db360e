"""Reproduces the paper's Table 3: its model trained six times, with different metadata withheld."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pingouin
from scipy import stats

from ...model.atomic import write_atomically
from ...model.errors import UserError
from ...model.tables import markdown
from ..data.dataset import Phrase
from ..measure.evaluate import HEADINGS, IN_STEPS, Result, ground_truth, saved_paper_result
from .loop import Schedule, fingerprint_of
from .train import train_paper

ABLATIONS = {
    "without instrument": ("instrument",),
    "without track role": ("role",),
    "without mood": ("mood",),
    "without min and max": ("limits",),
    "without metadata": ("instrument", "role", "mood", "limits"),
    "all metadata": (),
}


def ablate(
    phrases: Sequence[Phrase],
    folder: Path,
    schedule: Schedule,
    device: str,
    report: Callable[[str], None],
) -> dict[str, Result]:
    """Train and score each ablation. Finished models stay in `folder`, so a run can resume."""
    test = [phrase for phrase in phrases if phrase.row.split == "test"]
    if not test:
        raise UserError("the dataset has no test phrases; check its table's split column")
    _claim_folder(folder, fingerprint_of([(p.row, p.notes) for p in phrases], schedule))
    results = {}
    for name, without in ABLATIONS.items():
        path = folder / f"{name.replace(' ', '-')}.safetensors"
        report(f"{name}: {'trained already' if path.exists() else 'training'}")
        if not path.exists():
            train_paper(phrases, path, schedule, device, report, without)
        results[name] = saved_paper_result(path, test, device, schedule.seed)
    return results | {"ground truth": ground_truth(test)}


def _claim_folder(folder: Path, run: str) -> None:
    """Record the run's fingerprint in `folder`. Raise if it holds a different run."""
    marker = folder / "run.txt"
    if marker.exists() and marker.read_bytes() != run.encode():
        raise UserError(f"{folder} holds a run on other data or options; give -o another folder")
    write_atomically(marker, run.encode())


def significance(results: Mapping[str, Result]) -> dict[tuple[str, str], dict[str, float]]:
    """Return Wilcoxon p-values over the phrases, Holm-corrected, by pair of models and measure."""
    pairs = list(combinations(ABLATIONS, 2))
    found: dict[tuple[str, str], dict[str, float]] = {pair: {} for pair in pairs}
    for measure in IN_STEPS:
        gaps = [results[a].by_phrase[measure] - results[b].by_phrase[measure] for a, b in pairs]
        raw = [float(stats.wilcoxon(gap).pvalue) if np.any(gap) else 1.0 for gap in gaps]
        for pair, corrected in zip(pairs, pingouin.multicomp(raw, method="holm")[1], strict=True):
            found[pair][measure] = float(corrected)
    return found


def significance_table(tests: Mapping[tuple[str, str], Mapping[str, float]]) -> str:
    """Format the p-values as a Markdown table, with a row for each pair of models."""
    rows = [["p", *(HEADINGS[measure] for measure in IN_STEPS)]]
    for (first, second), values in tests.items():
        rows.append([f"{first} / {second}", *(f"{p:.2g}" for p in values.values())])
    return markdown(rows)
