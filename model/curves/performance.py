"""Defines the result of performing a piece: each track's lanes, or the reason that it has none."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from ..music.curve import Curve
from ..music.instruments import AUTO

ENTRY_LEAD_S = 0.02  # how long before a phrase its entry level is written in a file


class Cause(Enum):
    """A kind of reason for drawing no curve."""

    BYPASSED = "bypassed"
    CANNOT_SWELL = "cannot swell"  # choosing an instrument overrules it
    NO_NOTES = "no notes"  # apart from keyswitches
    OWN_CURVE = "own curve"  # guide, fill and replace overrule it


class Reason(NamedTuple):
    """Why a track, or one of its controllers, is left alone. Each front end adds its own advice."""

    cause: Cause
    detail: str = ""  # what the instrument is, or the controller's number

    def __str__(self) -> str:
        return {
            Cause.BYPASSED: "it is bypassed",
            Cause.CANNOT_SWELL: f"{self.detail}, so it cannot swell",
            Cause.NO_NOTES: "it holds no notes but keyswitches",
            Cause.OWN_CURVE: f"it has your own curve on CC {self.detail}",
        }[self.cause]


class Lane(NamedTuple):
    """One lane's messages, which replace whatever the track held on its controllers."""

    controllers: tuple[int, ...]
    messages: Curve  # seconds and whole values, exactly as they are sent or written


@dataclass(frozen=True, eq=False)
class TrackCurves:
    """One track's result: its lanes and level, or the reasons that it has none."""

    instrument: str = AUTO  # as chosen or guessed
    role: str = AUTO  # as chosen, or the one that it has most of the time
    lanes: Mapping[str, Lane] = field(default_factory=dict)  # by name; none where it is left alone
    reasons: tuple[Reason, ...] = ()
    level: Curve = field(default_factory=lambda: Curve.of([], []))  # beneath the phrasing
    velocities: np.ndarray | None = None  # under `shorts`: one for each of the track's notes
    follows: tuple[str, ...] = ()  # the ids of the ridden tracks that lead it


@dataclass(frozen=True, eq=False)
class Performance:
    """The curves of a whole piece, with any warnings."""

    tracks: Mapping[str, TrackCurves] = field(default_factory=dict)  # by id, in the piece's order
    # The ensemble's level: the conductor's, after the markings and drags that hold for all.
    line: Curve = field(default_factory=lambda: Curve.of([], []))
    warnings: tuple[str, ...] = ()

    def of(self, track_id: str) -> TrackCurves:
        """Return a track's curves, which are empty if it has not been performed."""
        return self.tracks.get(track_id) or TrackCurves()
