"""Collects benchmark results into a table."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from ...model.tables import markdown
from ..flags import warn


class BenchmarkRow(NamedTuple):
    """One row of the results: what was measured, the result, and whether it met its target."""

    measure: str
    result: str
    target: str = ""
    is_met: bool | None = None  # None where there is no target, or it was not measured


def table_of(parts: Mapping[str, Iterable[Iterable[BenchmarkRow]]]) -> str:
    """Measure each part in turn, and return the rows as Markdown."""
    table = [["Measure", "Result", "Target", "Met"]]
    with tempfile.TemporaryDirectory() as home:
        os.environ["HAIRPIN_HOME"] = home  # the user's cues and panel stay as they are
        for name, measurements in parts.items():
            warn(f"measuring: {name}")
            for row in chain.from_iterable(measurements):
                table.append([*row[:3], {None: "", True: "yes", False: "no"}[row.is_met]])
    return markdown(table)
