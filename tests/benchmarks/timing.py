import time
from collections.abc import Callable

import numpy as np


def side_by_side(*jobs: Callable[[], object], rounds: int) -> list[float]:
    """Each job's median in ms. They take turns, so that a busy moment falls on all alike."""
    times_s = np.zeros((rounds + 3, len(jobs)))
    for row in times_s:
        for index, job in enumerate(jobs):
            began = time.perf_counter()
            job()
            row[index] = time.perf_counter() - began
    return (1000 * np.median(times_s[3:], axis=0)).tolist()
