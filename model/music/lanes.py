"""Lists the lanes that Hairpin can draw. Settings, flags, the panel and plots follow this table."""

from typing import NamedTuple, TypeVar

from .curve import Floats

Number = TypeVar("Number", float, Floats)
DYNAMICS_LANE, EXPRESSION_LANE, VIBRATO_LANE = "dynamics", "expression", "vibrato"


class FurtherLane(NamedTuple):
    """An optional lane beside the dynamics. It is off until the user gives it a controller."""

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
    """The controller and the value range that the user chose for a further lane."""

    controller: int
    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.controller}:{self.low}-{self.high}"

    def value_of(self, unit: Number) -> Number:
        """Map 0 to 1 onto the lane's range of controller values."""
        return self.low + (self.high - self.low) * unit


def lane_scale_factor(value: Number) -> Number:
    """Return the factor by which a user's value scales a further lane: value / 127, or 1 for 0."""
    return value / 127 + (value == 0)
