"""Caches the work of the last few performances, so that an edit redoes only what it changed."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from ..music.piece import Track

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
_PERFORMANCES = 3  # so that an undo, or a second pass, finds its work still there
_THREADS = 2  # more would mostly wait for Python's interpreter lock


class RecentResults:
    """Remembers pure functions' results, and drops those that three performances have not used."""

    def __init__(self) -> None:
        self._generations: list[dict[Hashable, tuple[Any, object]]] = [{}]

    def __call__(
        self,
        function: Callable[Arguments, Value],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Value:
        """Return the function's result, calling it only if these arguments are new.

        An argument that cannot be hashed, such as an array, counts as new unless it is the very
        same object, as an earlier result is.
        """
        key = function, *map(_key_of, (*arguments, *named.values()))
        for kept in self._generations:
            if found := kept.get(key):
                break
        else:  # the arguments are kept alive, so that no other object can take their identity
            found = function(*arguments, **named), (arguments, named)
        self._generations[0][key] = found
        return found[0]

    def side_by_side(self, calls: Sequence[partial[Any]]) -> list[Any]:
        """Return the result of each call, running those that are new on several threads."""
        keys = ((x.func, *map(_key_of, x.args)) for x in calls)
        missing = [
            call
            for call, key in zip(calls, keys, strict=True)
            if not any(key in kept for kept in self._generations)
        ]
        if len(missing) > 1:
            with ThreadPoolExecutor(_THREADS) as pool:
                list(pool.map(lambda x: self(x.func, *x.args), missing))
        return [self(x.func, *x.args) for x in calls]

    def begin_performance(self) -> None:
        """Start a new generation of the cache, and drop the oldest."""
        self._generations = [{}, *self._generations[: _PERFORMANCES - 1]]


def _key_of(argument: object) -> object:
    if isinstance(argument, Track):
        return argument.digest
    try:
        hash(argument)
    except TypeError:
        return type(argument), id(argument)
    return argument
