"""Holds the MID-FiLD paper's Table 3, to print beside our own results."""

from collections.abc import Mapping

from .evaluate import Result, table

COLUMNS = "rmse", "min_difference", "max_difference", "mood_4q", "mood_v", "mood_a"
_KEYS = *(x + end for x in COLUMNS[:3] for end in ("", "_sd")), *COLUMNS[3:]
_TABLE_3 = {
    "without instrument": (29.49, 18.45, 20.45, 21.43, 25.55, 21.19, 0.535, 0.770, 0.674),
    "without track role": (31.93, 18.52, 25.20, 24.13, 25.72, 21.08, 0.522, 0.731, 0.679),
    "without mood": (28.87, 16.79, 22.17, 22.86, 27.91, 21.36, 0.495, 0.731, 0.638),
    "without min and max": (36.03, 19.37, 29.97, 25.90, 31.52, 22.64, 0.532, 0.759, 0.671),
    "without metadata": (41.53, 19.34, 33.92, 27.95, 34.91, 22.49, 0.492, 0.688, 0.660),
    "all metadata": (21.68, 17.79, 10.99, 15.29, 17.25, 19.39, 0.551, 0.806, 0.655),
    "ground truth": (*[None] * 6, 0.725, 0.850, 0.806),
}


def beside_published(results: Mapping[str, Result]) -> str:
    """Format results that are named as the table's rows, each followed by the paper's own."""
    rows: dict[str, Result] = {}
    for name, result in results.items():
        theirs = Result({}, dict(zip(_KEYS, _TABLE_3[name], strict=True)))
        rows |= {name: result, f"{name}, as published": theirs}
    return table(rows, (*COLUMNS, "shape"))
