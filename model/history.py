"""Implements undo and redo for immutable values."""

import math
from collections import deque
from typing import Generic, TypeVar

State = TypeVar("State")
_MAX_UNDO_STEPS = 500
_ONE_STEP_S = 1.0


class History(Generic[State]):
    """The present state, with the undo and redo stacks around it."""

    def __init__(self, present: State) -> None:
        self.present = present
        self.past: deque[State] = deque(maxlen=_MAX_UNDO_STEPS)
        self.future: list[State] = []
        self._group: object = None
        self._group_s = -math.inf

    def record(self, state: State, group: object = None, now_s: float = 0.0) -> None:
        """Make a changed state the present one, as an undo step, and clear the redo stack.

        Changes under a second apart that name the same `group`, as a slider's do, are one step.
        """
        if state == self.present:
            return
        continues = group == self._group and now_s - self._group_s < _ONE_STEP_S
        if group is None or not continues:
            self.past.append(self.present)
        self.present, self.future, self._group, self._group_s = state, [], group, now_s

    def undo(self) -> None:
        if self.past:
            self.future.append(self.present)
            self.present, self._group = self.past.pop(), None

    def redo(self) -> None:
        if self.future:
            self.past.append(self.present)
            self.present, self._group = self.future.pop(), None
