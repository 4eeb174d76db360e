"""Shows progress bars for long jobs."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from tqdm import tqdm

Say = Callable[[str], None]


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> tqdm:
    """Wrap `items` in a progress bar on standard error, which appears after two seconds."""
    interval_s = 0.2 if sys.stderr.isatty() else 30  # a log wants a line now and then
    return tqdm(items, desc=label, delay=2, mininterval=interval_s, leave=False, **options)
