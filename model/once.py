"""Caches what is worked out from an immutable object, for as long as that object lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

Given = TypeVar("Given")
Result = TypeVar("Result")


def once_for_each(work: Callable[[Given], Result]) -> Callable[[Given], Result]:
    """Return `work` with its results cached. Unlike `functools.cache`, it keeps no object alive."""
    known = WeakKeyDictionary[Given, Result]()

    @wraps(work)
    def cached(value: Given) -> Result:
        return known[value] if value in known else known.setdefault(value, work(value))

    return cached
