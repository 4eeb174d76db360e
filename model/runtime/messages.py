"""Defines the messages between the note process and the model process."""

from typing import NamedTuple

from ..engine import LiveRequest, Plan
from ..music.examples import Example
from ..music.steering import Steering
from .catalog import ModelFile

MODEL_SOCKET = "model"  # where the service asks for the curves of whole pieces


class ModelStart(NamedTuple):
    """The first message to the model process, which says where to run and to listen."""

    device: str  # as --device names it
    osc_port: int


class UseModel(NamedTuple):
    """A request to make the live plans with this model from now on."""

    file: ModelFile


class PlanJob(NamedTuple):
    """A request for the next plans of the live tracks, which `Planned` answers."""

    requests: list[LiveRequest]
    steering: Steering | None = None  # None if unchanged since the previous job
    examples: tuple[Example, ...] | None = None  # likewise


class Ready(NamedTuple):
    """A notice that the model is loaded. It is sent again whenever the device changes."""

    model: str
    device: str


class Planned(NamedTuple):
    """The model process's answer to a `PlanJob`."""

    plans: list[Plan | None]  # one for each request; None where it wanted none


class Busy(NamedTuple):
    """A notice that work on a whole piece has begun (1) or finished (-1)."""

    change: int


class Warned(NamedTuple):
    """A warning from the model process, for the user."""

    text: str
