"""Implements undo and redo for immutable values."""

import math
from collections import deque
from typing import Generic, TypeVar

State = TypeVar("State")
_MAX_UNDO_STEPS = 500
_ONE_GESTURE_S = 1.0


class History(Generic[State]):
    """The present state, with the undo and redo stacks around it."""

    def __init__(self, present: State) -> None:
        self.present = present
        self.past: deque[State] = deque(maxlen=_MAX_UNDO_STEPS)
        self.future: list[State] = []
        self._gesture: object = None
        self._gesture_s = -math.inf

    def record(self, state: State, gesture: object = None, now_s: float = 0.0) -> None:
        """Make a changed state the present one, as an undo step, and clear the redo stack.

        Changes under a second apart that name the same `gesture`, as a slider's do, are one step.
        """
        if state == self.present:
            return
        continues = gesture == self._gesture and now_s - self._gesture_s < _ONE_GESTURE_S
        if gesture is None or not continues:
            self.past.append(self.present)
        self.present, self.future, self._gesture, self._gesture_s = state, [], gesture, now_s

    def undo(self) -> None:
        if self.past:
            self.future.append(self.present)
            self.present, self._gesture = self.past.pop(), None

    def redo(self) -> None:
        if self.future:
            self.past.append(self.present)
            self.present, self._gesture = self.future.pop(), None
