"""The user's own values on a controller that Hairpin drives: either a curve or single levels."""

import math

from ....model.curves.own_values import MOVING_GAP_S, is_a_move

_STILL_S = 2.0  # after this long without input, Hairpin takes the next phrase back
_STILL_IN_A_FILL_S = 0.5
_MAX_WITHHELD = 32


class ControllerInput:
    """Detects when the user takes over one controller by moving it, and when they leave it."""

    def __init__(self) -> None:
        self.is_moving = False  # the user has taken over the controller
        self.value: int | None = None
        self.set_s = -math.inf
        self.first_value = 0  # of the move by which they took it over
        self._withheld: list[int] = []
        self._withheld_s = -math.inf

    def values_to_forward(self, heard_s: float, value: int) -> list[int]:
        """Take a value, and return those to send on: none until the values prove to be a curve.

        Then the withheld ones are returned together, and later ones as they come.
        """
        moved, is_apart = value != self.value, heard_s - self.set_s > MOVING_GAP_S
        if moved or is_apart:
            self.value, self.set_s = value, heard_s
        if self.is_moving:
            return [value]
        if is_apart or not self._withheld:
            self._withheld, self._withheld_s = [], heard_s
        elif not moved:
            return []
        run = self._withheld = [*self._withheld[-_MAX_WITHHELD:], value]
        if is_a_move(run, heard_s - self._withheld_s):
            self._withheld, self.is_moving, self.first_value = [], True, run[0]
            return run
        return []

    def release_if_idle(self, heard_s: float, opens_phrase: bool, fills: bool) -> bool:
        """End the user's control and return True, if the controller has been still long enough.

        Call it as a note begins, so that a held note is never taken back. Unless `fills`, that note
        must open a phrase.
        """
        still_s = heard_s - self.set_s
        if self.is_moving and (
            still_s >= _STILL_IN_A_FILL_S if fills else opens_phrase and still_s >= _STILL_S
        ):
            self.is_moving = False
            return True
        return False
