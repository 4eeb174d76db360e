"""Caches the work of the last few performances, so that an edit redoes only what it changed."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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
        if isinstance(found[0], Future):
            found = found[0].result(), found[1]
        self._generations[0][key] = found
        return found[0]

    def start(self, calls: Sequence[partial[Any]]) -> None:
        """Begin the calls that are new on other threads. Asking for a result then waits for it."""
        pool = ThreadPoolExecutor(_THREADS)
        for call in calls:
            key = call.func, *map(_key_of, call.args)
            if not any(key in kept for kept in self._generations):
                self._generations[0][key] = pool.submit(call), call
        pool.shutdown(wait=False)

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
