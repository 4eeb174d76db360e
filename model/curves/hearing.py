"""Hears a track as its instrument would play it: without keyswitches, and with the pedals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..engine import Kind, Voice
from ..music.controllers import CONTROL, RESET_CONTROLLERS, SOSTENUTO, SUSTAIN
from ..music.curve import Floats
from ..music.instruments import AUTO, identify, playing_range, sustained_name, unsustained
from ..music.notes import LENGTH, PITCH, START, VELOCITY
from ..music.piece import Track
from ..music.settings import Settings
from ..music.steps import Steps, steps_of
from ..music.tempo import TempoMap
from .messages import Points, points_of
from .performance import Cause, Reason
from .texture import Texture, texture_of

_SHORTEST_NOTE_S = 0.02
_PLAIN_VELOCITY = 80
_MOST_ALONE = 0.3  # of the time may be filled by keyswitches with no note under them


@dataclass(frozen=True, eq=False)
class Heard:
    voice: Voice
    reason: Reason | None  # why it can have no curve
    grid_s: Floats  # of the whole piece

    @cached_property
    def steps(self) -> Steps:
        return steps_of(self.voice.notes)

    @cached_property
    def frames(self) -> np.ndarray:
        """The places on the grid that span its passages."""
        firsts, lasts = self.steps.passages()
        starts = np.maximum(self.grid_s.searchsorted(self.steps.start_s[firsts] + 1e-4) - 1, 0)
        stops = self.grid_s.searchsorted(self.steps.end_s[lasts] - 1e-4) + 1
        return np.concatenate([np.arange(*span) for span in zip(starts, stops, strict=True)])

    @cached_property
    def frames_s(self) -> Floats:
        return self.grid_s[self.frames]

    @cached_property
    def texture(self) -> Texture:
        return texture_of(self.voice.notes, self.steps, self.frames_s, np.inf)

    @cached_property
    def points(self) -> Points:
        return points_of(self.steps, self.frames_s)


def as_heeded(notes: Floats, settings: Settings) -> Floats:
    """A model that was taught with velocities must not hear them once they are turned off."""
    return (
        notes if settings.velocity else np.where(np.arange(4) == VELOCITY, _PLAIN_VELOCITY, notes)
    )


def hear(
    track: Track, tempo: TempoMap, chosen: str, is_forced: bool
) -> tuple[Voice, Reason | None]:
    """Choosing an instrument for a piano or a drum track asks for a curve on it."""
    knows_name = sustained_name(track.name) or unsustained(track.name)
    name = track.name if knows_name or not track.patch else track.patch
    instrument = identify(name, track.program) if chosen == AUTO else chosen
    struck = "drums" if track.holds == "drums" else unsustained(name, track.program)
    struck = None if is_forced or chosen != AUTO else struck
    notes = track.notes_s(tempo)[: 0 if track.holds == "keyswitches" else None]
    notes[:, LENGTH] = np.maximum(notes[:, LENGTH], _SHORTEST_NOTE_S)
    if not struck and len(notes):
        plays = _within(notes, playing_range(instrument, name))
        if _is_music(notes, wider := _within(notes, playing_range(AUTO)) & ~plays, plays):
            plays, instrument = plays | wider, chosen  # the name or the program misled
        notes = notes[plays]
    kind: Kind = "drums" if struck == "drums" else "struck" if struck else "sustained"
    if not len(notes):
        return Voice(notes, instrument, kind), Reason(Cause.NO_NOTES)
    voice = Voice(notes if kind == "drums" else _pedalled(notes, track, tempo), instrument, kind)
    return voice, Reason(Cause.CANNOT_SWELL, struck) if struck else None


def _within(notes: Floats, pitches: tuple[int, int]) -> np.ndarray:
    return (notes[:, PITCH] >= pitches[0]) & (notes[:, PITCH] <= pitches[1])


def _is_music(notes: Floats, doubtful: np.ndarray, sure: np.ndarray) -> bool:
    """Whether the doubtful notes fill too much time by themselves to be keyswitches."""
    if not doubtful.any() or not sure.any():
        return bool(doubtful.any())
    both, alone = (steps_of(notes[chosen]) for chosen in (doubtful | sure, sure))
    return (alone.end_s - alone.start_s).sum() < (1 - _MOST_ALONE) * (
        both.end_s - both.start_s
    ).sum()


def _pedalled(notes: Floats, track: Track, tempo: TempoMap) -> Floats:
    """A pedal that is never lifted holds until the track's last note ends."""
    controls = track.events[track.events[:, 1] == CONTROL]
    ends_s = notes[:, START] + notes[:, LENGTH]
    for pedal in (SUSTAIN, SOSTENUTO):
        events = controls[(controls[:, 2] == pedal) | (controls[:, 2] == RESET_CONTROLLERS)]
        is_down = np.concatenate(([0], (events[:, 2] == pedal) & (events[:, 3] >= 64), [0]))
        times_s, moves = np.append(tempo.seconds(events[:, 0]), ends_s.max()), np.diff(is_down)
        downs_s, ups_s = times_s[moves > 0], times_s[moves < 0]
        if len(downs_s):
            press = downs_s.searchsorted(ends_s + 1e-6) - 1
            caught = (press >= 0) & ((pedal == SUSTAIN) | (notes[:, START] <= downs_s[press]))
            ends_s = np.where(caught, np.maximum(ends_s, ups_s[press]), ends_s)
    notes[:, LENGTH] = ends_s - notes[:, START]
    return notes
