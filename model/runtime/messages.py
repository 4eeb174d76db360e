"""What the note process and the model process say to each other."""

from typing import NamedTuple

from ..engine import LiveRequest, Plan
from ..music.examples import Example
from ..music.steering import Steering
from .catalog import ModelFile

MODEL_SOCKET = "model"  # where the service asks for the curves of whole pieces


class ModelStart(NamedTuple):
    device: str  # as --device names it
    osc_port: int


class Use(NamedTuple):
    """Make the live plans with this model from now on."""

    file: ModelFile


class PlanJob(NamedTuple):
    requests: list[LiveRequest]
    steering: Steering | None = None  # None where it is that of the job before
    examples: tuple[Example, ...] | None = None  # likewise


class Ready(NamedTuple):
    """Sent once the model is loaded, and again whenever the device changes."""

    model: str
    device: str


class Planned(NamedTuple):
    plans: list[Plan | None]  # one for each request; None where it wanted none


class Busy(NamedTuple):
    """A whole piece has been begun (1) or finished (-1)."""

    change: int


class Warned(NamedTuple):
    text: str
