"""Judges whether the user's curve on a live channel leads the other channels."""

import math

from ....model.curves.ask.leading import LEAST_MOVE
from ....model.curves.own_values import RESTING_VALUE
from .controller_input import ControllerInput

_WEIGHED_S = 4.0  # the most time at rest, or away from it, that still counts
_STILL_S = 0.5  # a ride goes on into the next phrase, unless the wheel stands for this long


class LiveRide:
    """One channel's wheel. It leads once it has moved in a phrase, unless it mostly rests at 0."""

    def __init__(self) -> None:
        self.is_new = False  # in this phrase it has departed from the remembered values
        self._values: set[int] = set()  # of this phrase
        self._has_led = False
        self._raised_s = 0.0  # how much longer it has been up than at rest, while notes sounded
        self._heard_s = -math.inf

    def begin_phrase(self, heard_s: float) -> None:
        self.is_new, self._heard_s, self._values = False, heard_s, set()

    def leads(self, heard_s: float, wheel: ControllerInput) -> bool:
        """Take note of a wheel that the user has taken over, and return whether it leads."""
        # Until its first move, the wheel is taken to have stood where that began.
        value = wheel.value or 0
        stood_at = value if self._values else wheel.first_value
        elapsed_s = (heard_s - self._heard_s) * (1 if stood_at > RESTING_VALUE else -1)
        self._raised_s = min(max(self._raised_s + elapsed_s, -_WEIGHED_S), _WEIGHED_S)
        self._heard_s = heard_s
        self._values.add(value)
        goes_on = self._has_led and heard_s - wheel.set_s < _STILL_S
        has_moved = max(self._values) - min(self._values) >= LEAST_MOVE
        self._has_led = (goes_on or has_moved) and self._raised_s >= 0
        return self._has_led
