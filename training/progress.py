"""Shows progress bars for long jobs."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tqdm import tqdm

Say = Callable[[str], None]


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> tqdm:
    """Wrap `items` in a progress bar on standard error, which appears after two seconds."""
    is_watched = sys.stderr.isatty() or "HAIRPIN_PROGRESS" in os.environ  # as by the panel
    interval_s = 0.2 if is_watched else 30  # a log wants a line now and then
    return tqdm(items, desc=label, delay=2, mininterval=interval_s, leave=False, **options)
