"""Scores a model and the rule baselines on test phrases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...model.curves.performer import Performer
from ...model.music.curve import Curve, Floats
from ...model.music.settings import Settings
from ...model.paper.engine import Bars, PaperEngine
from ...model.runtime.catalog import find_model
from ...model.runtime.checkpoint import load_paper
from ...model.tables import markdown
from ..data.dataset import Phrase
from ..progress import progress
from . import metrics
from .baselines import RULES, by_rule, fitted_to_range, stretched_to_range
from .playing import live_phrases, settings_of, whole_phrases

HEADINGS = {
    "rmse": "RMSE",
    "min_difference": "Diff. of min",
    "max_difference": "Diff. of max",
    "mood_4q": "4Q",
    "mood_v": "V",
    "mood_a": "A",
    "shape": "Shape",
    "written_shape": "Written shape",
    "depth": "Depth in notes",
    "passes_apart": "Steps from whole",
    "best_take": "Best of six takes",
    "mean_take": "Their mean",
}
_TAKES = 6
IN_STEPS = ("rmse", "min_difference", "max_difference")


@dataclass(frozen=True)
class Result:
    """One model's or baseline's scores on a set of phrases."""

    by_phrase: dict[str, Floats]  # NaN where a measure does not apply to a phrase
    overall: dict[str, float | None]  # the measures that are of all phrases together

    def summary(self) -> dict[str, float | None]:
        """Return each measure's mean and `<name>_sd`, or its overall value; None if unavailable."""
        found: dict[str, float | None] = dict.fromkeys(HEADINGS) | self.overall
        for name, values in self.by_phrase.items():
            if len(known := values[~np.isnan(values)]):
                found |= {name: float(known.mean()), f"{name}_sd": float(known.std())}
        return found


def score_curves(
    phrases: Sequence[Phrase], curves: Sequence[Curve], sampled: Sequence[Curve] | None = None
) -> Result:
    """Score curves against the phrases' own. As in the paper, range and mood use any `sampled`."""
    pairs = list(zip(phrases, curves, strict=True))
    controlled = list(zip(phrases, sampled or curves, strict=True))
    by_phrase = {
        "rmse": [metrics.rmse(*pair) for pair in pairs],
        "min_difference": [abs(c.values.min() - p.curve.values.min()) for p, c in controlled],
        "max_difference": [abs(c.values.max() - p.curve.values.max()) for p, c in controlled],
        "shape": [metrics.shape(p, c, p.curve) for p, c in pairs],
        "written_shape": [metrics.written_shape(*pair) for pair in pairs],
    }
    values = [curve.at(metrics.sample_times(phrase.notes)) for phrase, curve in controlled]
    arrays = {name: np.array(found) for name, found in by_phrase.items()}
    ours = [x for phrase, curve in pairs for x in metrics.note_depths(phrase, curve)]
    theirs = [x for phrase in phrases for x in metrics.note_depths(phrase, phrase.curve)]
    depth = {"depth": sum(ours) / sum(theirs) if any(theirs) else None}
    return Result(arrays, metrics.mood_accuracies(phrases, values) | depth)


def ground_truth(phrases: Sequence[Phrase]) -> Result:
    """Return the mood accuracies of the phrases' own curves, as a reference for the models."""
    values = [phrase.curve.held_at(metrics.sample_times(phrase.notes)) for phrase in phrases]
    return Result({}, metrics.mood_accuracies(phrases, values))


def paper_result(
    engine: PaperEngine, phrases: Sequence[Phrase], variation: float, seed: int
) -> tuple[Result, list[Curve]]:
    """Decode the phrases with the paper's model, and return the paper's scores and the curves."""

    def decoded(temperature: float) -> list[Curve]:
        """Return the model's raw curve for each phrase at that sampling temperature."""
        pairs = zip(phrases, settings_of(phrases, temperature, seed), strict=True)
        return engine.raw([Bars(x.notes, settings, x.bar_lines_s) for x, settings in pairs])

    curves = decoded(variation)
    return score_curves(phrases, curves, decoded(1.0)), curves


def saved_paper_result(path: Path, phrases: Sequence[Phrase], device: str, seed: int) -> Result:
    """Return the paper's scores for the model in that file."""
    network = load_paper(find_model(str(path.resolve()))).to(device)
    return paper_result(PaperEngine(network, path.stem), phrases, 0, seed)[0]


def evaluate(
    performer: Performer, phrases: Sequence[Phrase], variation: float, seed: int
) -> dict[str, Result]:
    """Score the model in each of its modes, every baseline and the ground truth, by row name."""
    if isinstance(performer.engine, PaperEngine):
        raw, curves = paper_result(performer.engine, phrases, variation, seed)
        fitted = [fitted_to_range(*pair) for pair in zip(curves, phrases, strict=True)]
        results = {"model": raw, "model, fitted to the range": score_curves(phrases, fitted)}
    else:
        chosen = settings_of(phrases, variation, seed)
        whole, live = (play(performer, phrases, chosen) for play in (whole_phrases, live_phrases))
        chosen = [replace(x, minimum=None, maximum=None) for x in chosen]
        on_auto = whole_phrases(performer, phrases, chosen)
        results = {
            "model": score_curves(phrases, [*map(stretched_to_range, on_auto, phrases)]),
            "model, live": score_curves(phrases, live),
            "model, on Auto": score_curves(phrases, on_auto),
        }
        results["model"].overall.update(_takes(performer, phrases, chosen))
        apart = list(map(metrics.steps_apart, phrases, whole, live))
        results["model, live"].overall["passes_apart"] = float(np.mean(apart))
    for rule in progress(RULES, "baselines"):
        results[rule] = score_curves(phrases, [by_rule(rule, phrase) for phrase in phrases])
    return results | {"ground truth": ground_truth(phrases)}


def _takes(
    performer: Performer, phrases: Sequence[Phrase], chosen: Sequence[Settings]
) -> dict[str, float]:
    """Return the mean shape of each phrase's best take at variation 1, and of all its takes."""
    shapes = []
    for seed in range(_TAKES):
        curves = whole_phrases(
            performer, phrases, [replace(x, variation=1, seed=seed) for x in chosen]
        )
        shapes.append([metrics.shape(x, y, x.curve) for x, y in zip(phrases, curves, strict=True)])
    return {"best_take": float(np.max(shapes, axis=0).mean()), "mean_take": float(np.mean(shapes))}


def table(results: Mapping[str, Result], columns: Sequence[str] = (*HEADINGS,)) -> str:
    """Format the results as a Markdown table, with a row for each and those measures as columns."""
    rows = [["", *(HEADINGS[column] for column in columns)]]
    for name, result in results.items():
        summary = result.summary()
        rows.append([name, *(_cell(summary, column) for column in columns)])
    return markdown(rows)


def _cell(summary: Mapping[str, float | None], column: str) -> str:
    """Format one measure: "n/a", mean ± deviation for those in CC steps, or a plain number."""
    if summary[column] is None:
        return "n/a"
    if column in IN_STEPS:
        return f"{summary[column]:.1f} ± {summary[f'{column}_sd']:.1f}"
    return f"{summary[column]:.3f}"
