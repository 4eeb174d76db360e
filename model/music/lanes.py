"""The lanes that Hairpin can draw. Settings, flags, the panel and plots follow this table."""

from typing import NamedTuple, TypeVar

from .curve import Floats

Number = TypeVar("Number", float, Floats)
DYNAMICS_LANE, EXPRESSION_LANE, VIBRATO_LANE = "dynamics", "expression", "vibrato"


class FurtherLane(NamedTuple):
    """A lane beside the dynamics. It is off until the user gives it a controller."""

    purpose: str
    usual_range: str
    usual_controllers: tuple[int, ...]
    colour: str


FURTHER_LANES = {
    EXPRESSION_LANE: FurtherLane(
        "a shallow lane for entries and tapers", "90-127", (11, 7), "#ff9ec4"
    ),
    VIBRATO_LANE: FurtherLane("a lane that blooms on long notes", "0-110", (21, 2, 1), "#b892ff"),
}


class LaneChoice(NamedTuple):
    """Where a further lane goes, and between which values it moves."""

    controller: int
    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.controller}:{self.low}-{self.high}"

    def value_of(self, unit: Number) -> Number:
        """Turn 0 to 1 into controller values."""
        return self.low + (self.high - self.low) * unit


def share_of(value: Number) -> Number:
    """Return how a single value of the user's on a further lane scales it. 0 means none."""
    return value / 127 + (value == 0)
