"""Draws the paper's Figures 3 and 4: how a phrase's mean CC#1 depends on its metadata."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import pingouin
from matplotlib.figure import Figure

from ...model.music.instruments import INSTRUMENTS
from ...model.music.moods import MOODS
from ...model.music.roles import ROLE_NAMES
from ..data.dataset import Phrase
from .metrics import sample_times

GROUPS = {
    "mood": ("Q1", "Q2", "Q3", "Q4"),
    "instrument": ("string", "brass", "woodwind"),
    "role": ROLE_NAMES,
}


def frame_of(phrases: Sequence[Phrase]) -> pandas.DataFrame:
    """Return a table of each phrase's mean value, mood quadrant, family and role (or None)."""
    rows = []
    for phrase in phrases:
        settings = phrase.row.settings
        mood, instrument = MOODS.get(settings.mood), INSTRUMENTS.get(settings.instrument)
        rows.append(
            {
                "mean": phrase.curve.held_at(sample_times(phrase.notes)).mean(),
                "mood": mood and f"Q{mood.quadrant}",
                "instrument": instrument and instrument.family,
                "role": settings.role if settings.role in ROLE_NAMES else None,
            }
        )
    return pandas.DataFrame(rows)


def statistics(frame: pandas.DataFrame, by: str) -> dict[str, Any] | None:
    """Return quartiles, Welch's ANOVA and Games-Howell by that column; None if under two groups."""
    usable = frame.groupby(by).filter(lambda group: group["mean"].nunique() > 1)
    if usable[by].nunique() < 2:
        return None
    anova = pingouin.welch_anova(usable, "mean", by).iloc[0]
    pairs = pingouin.pairwise_gameshowell(usable, "mean", by)
    return {
        "groups": {
            name: {"phrases": len(means), "quartiles": np.percentile(means, (25, 50, 75)).tolist()}
            for name, means in usable.groupby(by)["mean"]
        },
        "welch_anova": {"f": float(anova["F"]), "p": float(anova.filter(like="unc").iloc[0])},
        "games_howell": [
            {"a": pair.A, "b": pair.B, "difference": float(pair.diff), "p": float(pair.pval)}
            for pair in pairs.itertuples()
        ],
    }


def draw_distributions(frame: pandas.DataFrame, path: Path) -> None:
    """Save Figure 3: box plots of the phrases' mean value by mood, instrument family and role."""
    figure = Figure((11, 3.6), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True, width_ratios=[*map(len, GROUPS.values())])
    for axes, (by, names) in zip(panels, GROUPS.items(), strict=True):
        axes.boxplot([frame["mean"][frame[by] == name] for name in names], showfliers=False)
        axes.set_xticks(range(1, len(names) + 1), [_abbreviated(name) for name in names])
        axes.set(title=by if frame[by].notna().any() else f"{by}: not available", ylim=(0, 127))
    panels[0].set_ylabel("mean CC#1 of a phrase")
    figure.savefig(path, dpi=90)


def draw_pairs(frame: pandas.DataFrame, path: Path) -> None:
    """Save Figure 4: heat maps of the mean value for each pair of mood, family and role."""
    figure = Figure((12, 3.2), layout="constrained")
    panels = figure.subplots(1, 3, width_ratios=(3.6, 6, 6))
    for axes, (down, across) in zip(panels, combinations(GROUPS, 2), strict=True):
        in_rows = [frame[down] == name for name in GROUPS[down]]
        in_columns = [frame[across] == name for name in GROUPS[across]]
        means = np.array([[frame["mean"][a & b].mean() for b in in_columns] for a in in_rows])
        axes.imshow(means / 127, cmap="YlOrRd", vmin=0.2, vmax=1.1, aspect="auto")
        for (row, column), mean in np.ndenumerate(means):
            axes.text(column, row, "-" if np.isnan(mean) else f"{mean / 127:.2f}", ha="center")
        axes.set_xticks(range(len(GROUPS[across])), [_abbreviated(name) for name in GROUPS[across]])
        axes.set_yticks(range(len(GROUPS[down])), GROUPS[down])
    figure.savefig(path, dpi=90)


def _abbreviated(name: str) -> str:
    """Return a role's name shortened for an axis label."""
    return name.replace("accompaniment", "accomp.").removesuffix("_melody")
