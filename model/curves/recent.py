"""Caches the work of the last few performances, so that an edit redoes only what it changed."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")
Job = tuple[Any, ...]  # the arguments of `RecentResults.get`
_PERFORMANCES = 3  # so that an undo, or a second pass, finds its work still there
_THREADS = 2  # more would mostly wait for Python's interpreter lock


@dataclass(frozen=True, eq=False)
class Cached(Generic[Value]):
    """A wrapper that is hashed by identity, so that arrays can be part of a cache key."""

    value: Value


class RecentResults:
    """A cache that drops results which the last three performances have not used."""

    def __init__(self) -> None:
        self._generations: list[dict[Hashable, Any]] = [{}]

    def get(self, work: Callable[[], Value], *key: Hashable) -> Value:
        """Return the result cached under `key`, or else call `work` and cache that.

        `key` begins with a word for the kind of work, and holds all that the work depends on.
        """
        for kept in self._generations:
            if (value := kept.get(key)) is not None:
                break
        else:
            value = work()
        self._generations[0][key] = value
        return value

    def get_all(self, jobs: Sequence[Job]) -> list[Any]:
        """Return each job's result as `get` does, running those not yet cached side by side."""
        missing = {job[1:]: job for job in jobs if not any(job[1:] in x for x in self._generations)}
        if len(missing) > 1:
            with ThreadPoolExecutor(_THREADS) as pool:
                list(pool.map(lambda job: self.get(*job), missing.values()))
        return [self.get(*job) for job in jobs]

    def begin_performance(self) -> None:
        """Start a new generation of the cache, and drop the oldest."""
        self._generations = [{}, *self._generations[: _PERFORMANCES - 1]]
