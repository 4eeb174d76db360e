"""The user's own values on a controller that Hairpin drives: a curve of theirs, or levels."""

import math

from ...model.curves.own_values import MOVING_GAP_S, is_a_move

_STILL_S = 2.0  # how long the hand must have rested before a later phrase is Hairpin's again
_STILL_IN_A_FILL_S = 0.5
_MOST_WITHHELD = 32


class ControllerInput:
    def __init__(self) -> None:
        self.is_moving = False  # the controller is theirs
        self.value: int | None = None
        self.set_s = -math.inf
        self._withheld: list[int] = []
        self._withheld_s = -math.inf

    def passed(self, heard_s: float, value: int) -> list[int]:
        """The values to send on: none for a lone one, and at first those held back before it."""
        moved, is_apart = value != self.value, heard_s - self.set_s > MOVING_GAP_S
        if moved or is_apart:
            self.value, self.set_s = value, heard_s
        if self.is_moving:
            return [value]
        if is_apart or not self._withheld:
            self._withheld, self._withheld_s = [], heard_s
        elif not moved:
            return []
        run = self._withheld = [*self._withheld[-_MOST_WITHHELD:], value]
        if is_a_move(run, heard_s - self._withheld_s):
            self._withheld, self.is_moving = [], True
            return run
        return []

    def lets_go(self, heard_s: float, opens_phrase: bool, fills: bool) -> bool:
        """Asked as a note begins, so that a held note is never taken back."""
        still_s = heard_s - self.set_s
        if self.is_moving and (
            still_s >= _STILL_IN_A_FILL_S if fills else opens_phrase and still_s >= _STILL_S
        ):
            self.is_moving = False
            return True
        return False
