"""Keeps what the last few performances worked out, so that an edit redoes only its share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")
_PERFORMANCES = 3  # so that an undo, or a second pass, finds its work still there


@dataclass(frozen=True, eq=False)
class Cached(Generic[Value]):
    """Wraps arrays, so that later work can name them in its key."""

    value: Value


class RecentResults:
    def __init__(self) -> None:
        self._generations: list[dict[Hashable, Any]] = [{}]

    def get(self, work: Callable[[], Value], *key: Hashable) -> Value:
        """`key` begins with a word for the kind of work, and holds all that it depends on."""
        for kept in self._generations:
            if (value := kept.get(key)) is not None:
                break
        else:
            value = work()
        self._generations[0][key] = value
        return value

    def begin_performance(self) -> None:
        self._generations = [{}, *self._generations[: _PERFORMANCES - 1]]
