"""Defines the networks' interfaces and their inputs and outputs, without importing torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np

from .music.curve import Curve, Floats
from .music.sections import Section
from .music.settings import Settings
from .styles import Styles

FRAME_S = 0.1  # between two values of a gesture
CONDUCTOR_FRAME_S = 0.25
HISTORY_S = 10.0  # a live request holds every note that sounded this recently
PLAN_FRAMES = 7  # from the frame at or before `now_s`
REPLAN_S = 0.25  # ask again this often, even when nothing happens

Kind = Literal["sustained", "struck", "drums"]
# A chosen level outranks markings, and they outrank a stepped level or an average.
LevelKind = Literal["chosen", "stepped", "average"]


class Voice(NamedTuple):
    """One track as input to the conductor."""

    notes: Floats  # [notes, 4] in seconds, by start, without keyswitches; a held one lasts inf
    instrument: str
    kind: Kind


@dataclass(frozen=True, eq=False)
class Part:
    """One complete track as input to a player."""

    notes: Floats  # [notes, 4] in seconds, by start, without keyswitches; at least one
    frames_s: Floats  # when the bases are wanted: about FRAME_S apart, and spanning the notes
    settings: Settings = field(default_factory=Settings)
    sections: tuple[Section, ...] = ()
    bar_lines_s: tuple[float, ...] = ()  # for the paper's model; empty means a bar every 2 s
    horizon_s: float = math.inf  # how far ahead of each frame the player may look


class LiveRequest(NamedTuple):
    """A request for a plan, with all that is known of a live track. Its times share one clock.

    A request is complete in itself, so any may be dropped and a restarted model needs no replay.
    """

    stream: int  # the channel. As text, it is the track's id in the steering.
    origin_s: float  # the first note of this pass; a new value empties the cache
    now_s: float  # the moment being heard
    horizon_s: float  # how far past `now_s` the notes are known: 0, or the look-ahead
    notes: Floats  # as a voice's, and at least one. A pedalled note lasts until the pedal lifts.
    settings: Settings  # with the instrument guessed, and what CC 102 to 104 say applied
    bar_lines_s: tuple[float, ...] = ()  # about now; empty where the metre is not known
    kind: Kind = "sustained"
    wants_plan: bool = True  # or it is only for the conductor to hear
    level: float | None = None  # set by the user: /level, a guide or a stepped value
    position_beats: float | None = None  # of `now_s` in the song, so that steering can apply
    beat_s: float = 0.5
    level_kind: LevelKind = "chosen"
    level_is_written: bool = False  # by a notation program, so it is obeyed as markings are
    rides: tuple[tuple[int, float], ...] = ()  # the other streams that lead now, and their levels


class Plan(NamedTuple):
    """A live track's next half second of lanes, in lists, which are quick to read singly."""

    times_s: list[float]
    lanes: dict[str, list[float]]  # controller values, for each of `Settings.lanes`
    level: float  # the present level, beneath the phrasing
    lift: float = 0.0  # the levels by which the ensemble lies above the middle now
    may_step: bool = False  # a marking or a played accent asks for more than a hand's speed


class Engine(Protocol):
    """A player: the network that turns one track's notes into basis curves.

    A style weights them to give a gesture, in levels around 0.
    """

    name: str  # default, paper, or a file's stem
    makes_takes: bool  # whether seed and variation act within it
    hears_labels: bool  # whether instrument, role and mood do
    styles: Styles

    @property
    def device(self) -> str:
        """Where it runs: cpu, cuda or mps."""

    def bases(self, parts: Sequence[Part]) -> list[np.ndarray]:
        """Return the basis curves of each complete part, [frames, bases]."""

    def live_bases(self, requests: Sequence[LiveRequest], frames_s: Floats) -> np.ndarray:
        """Return each live track's basis curves, assuming that no more notes arrive.

        They are [requests, PLAN_FRAMES, bases], at `frames_s`, which are multiples of FRAME_S.
        """

    def warm_up(self) -> None:
        """Pay the one-off costs of playing live, so that the first note does not."""


class Conductor(Protocol):
    """The network that gives the whole ensemble one line, in levels: 1 is ppp and 8 is fff."""

    def conduct(
        self, voices: Sequence[Voice], times_s: Floats, bar_lines_s: Sequence[float]
    ) -> Floats:
        """Return the ensemble's level at each of `times_s`, for a complete piece."""

    def follow(
        self,
        voices: Sequence[Voice],
        origin_s: float,
        now_s: float,
        horizon_s: float,
        bar_lines_s: Sequence[float],
    ) -> Curve:
        """Return a live ensemble's level, from before `now_s` to a plan's length past it.

        A new `origin_s` empties the cache.
        """


class Networks(NamedTuple):
    """A model's player and conductor, and the player whose basis curves imitate."""

    engine: Engine
    conductor: Conductor
    imitator: Engine  # the same as `engine`, unless that has too few basis curves
