"""Prepares a track's notes as its instrument would play them: with pedals, without keyswitches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...engine import FRAME_S, Kind, Voice
from ...music.articulation import (
    is_mostly_rolls,
    struck_by_its_notes,
    with_tremolos_held,
    without_legato_velocities,
)
from ...music.controllers import CONTROL, SUSTAIN
from ...music.curve import Floats
from ...music.held import PEDAL_CONTROLLERS, HeldNotes
from ...music.instruments import AUTO, identify, is_sustained_name, unsustained_kind
from ...music.keyswitches import is_outside, keyswitches_in
from ...music.names import ROLLED_SOUNDS, read_name
from ...music.notes import LENGTH, PITCH, START, VELOCITY
from ...music.piece import Track
from ...music.settings import Settings
from ...music.steps import CHORD_SPREAD_S, Steps, steps_of
from ...music.strip import Strip
from ...music.tempo import TempoMap, bar_lines_s
from ..performance import Cause, Reason
from .points import Points, points_of
from .texture import Texture, Timing, texture_of, timing_of
from .velocities import VelocityLevels, velocity_levels

_PLAIN_VELOCITY = 80
_DRUM_CHANNEL = 9


@dataclass(frozen=True, eq=False)
class HeardTrack:
    """A track's notes as they sound, with what is derived from them, computed on demand."""

    track: Track
    tempo: TempoMap
    voice: Voice
    reason: Reason | None  # why it can have no curve
    name: str  # as `descriptive_name` gives it

    @cached_property
    def grid_s(self) -> Floats:
        """The piece's frames, up to this track's end."""
        return self.tempo.grid_s(FRAME_S, self.voice.notes[:, :2].sum(axis=1).max(initial=0))

    @cached_property
    def bar_lines_s(self) -> tuple[float, ...]:
        return bar_lines_s(self.tempo.bars(self.grid_s[-1]))

    @cached_property
    def notes(self) -> Floats:
        """The notes that are phrased, in which a tremolo is one held note."""
        return with_tremolos_held(self.voice.notes)

    @cached_property
    def steps(self) -> Steps:
        """Its onsets, with each chord as one."""
        return steps_of(self.notes)

    @cached_property
    def is_tremolo(self) -> np.ndarray:
        """Whether each step is a roll, swell or tremolo: by the track's name, or written out."""
        notes, first = self.voice.notes, self.steps.first_note
        is_merged = ~np.isin(self.notes[first, LENGTH], notes[:, LENGTH])
        return is_merged | read_name(self.name).is_rolled

    @property
    def is_percussion(self) -> bool:
        return read_name(self.name).is_percussion

    @cached_property
    def frames(self) -> np.ndarray:
        """The indices of the grid times that cover its passages, skipping long rests."""
        firsts, lasts = self.steps.passages()
        starts = np.maximum(self.grid_s.searchsorted(self.steps.start_s[firsts] + 1e-4) - 1, 0)
        stops = self.grid_s.searchsorted(self.steps.end_s[lasts] - 1e-4) + 1
        return np.concatenate([np.arange(*span) for span in zip(starts, stops, strict=True)])

    @cached_property
    def frames_s(self) -> Floats:
        """The times at which the player network is run for it."""
        return self.grid_s[self.frames]

    def apart_s(self, gap_s: float) -> Floats:
        """Return its frames with a further gap before each phrase, to smooth within phrases."""
        opens = self.steps.start_s == self.steps.phrase_start_s
        return self.frames_s + gap_s * opens.cumsum()[self.texture.timing.step]

    @cached_property
    def texture(self) -> Texture:
        """What kind of music it plays at each of its frames."""
        return texture_of(self.notes, self.steps, self.frames_s, np.inf)

    @cached_property
    def points(self) -> Points:
        """The times at which its lanes are computed."""
        return points_of(self.steps, self.frames_s)

    @cached_property
    def timing(self) -> Timing:
        """Where each of its points lies in its note and its phrase."""
        return timing_of(self.steps, self.points.times_s, np.inf)

    @cached_property
    def lasting_s(self) -> Floats:
        """How long each of its points is heard."""
        until_next_s = np.diff(self.points.times_s, append=np.inf)
        return np.minimum(until_next_s, self.timing.note_left_s) + 1e-4

    @cached_property
    def played(self) -> VelocityLevels:
        """The level that its velocities give at each frame, and the trust in them."""
        notes = self.voice.notes
        strokes = self.steps if self.notes is notes else steps_of(notes)
        step = timing_of(strokes, self.frames_s, np.inf).step
        return VelocityLevels(*(column[step] for column in velocity_levels(notes, strokes)))


def heard_track(
    track: Track, tempo: TempoMap, name: str, instrument: str, is_forced: bool, picks_legato: bool
) -> HeardTrack:
    """Hear a track under the user's name for it. With `picks_legato`, velocity picks a slur."""
    named = replace(track, name=name or track.name)
    voice, reason = hear(named, tempo, instrument, is_forced)
    if picks_legato and len(voice.notes):
        voice = voice._replace(notes=without_legato_velocities(voice.notes))
    return HeardTrack(track, tempo, voice, reason, descriptive_name(named))


def hearing_choices(strip: Strip) -> tuple[str, str, bool, bool]:
    """Return the last arguments of `heard_track`: all of a strip that changes what is heard."""
    settings = strip.settings
    return strip.name, settings.instrument, strip.is_forced, settings.velocity_picks_legato


def notes_for_player(notes: Floats, settings: Settings) -> Floats:
    """Return the notes for the player: all at one velocity if the `velocity` setting is 0."""
    return (
        notes if settings.velocity else np.where(np.arange(4) == VELOCITY, _PLAIN_VELOCITY, notes)
    )


def hear(
    track: Track, tempo: TempoMap, chosen: str, is_forced: bool
) -> tuple[Voice, Reason | None]:
    """Return a track as it sounds, and the reason why it gets no curve, if there is one.

    The notes are in seconds, with pedals applied and keyswitches removed. `chosen` is the
    instrument setting. Choosing one, or `is_forced`, gives even a piano or drums a curve.
    """
    name = descriptive_name(track)
    instrument = identify(name, track.program) if chosen == AUTO else chosen
    notes = track.notes_s(tempo)[: 0 if track.holds == "keyswitches" else None]
    notes[:, LENGTH] = np.maximum(notes[:, LENGTH], CHORD_SPREAD_S / 2)
    struck = None if is_forced or chosen != AUTO else _unsustained_kind(track, name, notes)
    if not struck and len(notes):
        notes = notes[~keyswitches_in(notes, instrument, name)]
        if is_outside(notes[:, PITCH], instrument, name).any():  # the name or the program misled
            instrument = chosen
    kind: Kind = "drums" if struck == "drums" else "struck" if struck else "sustained"
    if not len(notes):
        return Voice(notes, instrument, kind), Reason(Cause.NO_NOTES)
    voice = Voice(notes if kind == "drums" else _with_pedals(notes, track, tempo), instrument, kind)
    return voice, Reason(Cause.CANNOT_SWELL, struck) if struck else None


def descriptive_name(track: Track) -> str:
    """Return the track's name, or its patch's if its own names no known instrument."""
    knows_name = is_sustained_name(track.name) or unsustained_kind(track.name)
    return track.name if knows_name or not track.patch else track.patch


def _unsustained_kind(track: Track, name: str, notes: Floats) -> str | None:
    """Return what a track is (`drums`, `a piano`) if it cannot swell, and otherwise None.

    Its notes decide where its name and program say nothing.
    """
    if track.holds == "drums" and track.channel % 16 == _DRUM_CHANNEL:
        return "drums"  # a curve there would move the whole kit
    if struck := "drums" if track.holds == "drums" else unsustained_kind(name, track.program):
        return None if struck in ROLLED_SOUNDS and is_mostly_rolls(notes) else struck
    if not name or is_sustained_name(name) or track.program is not None:
        return None
    pedal = track.events[(track.events[:, 1] == CONTROL) & (track.events[:, 2] == SUSTAIN), 3]
    return struck_by_its_notes(notes, int((np.diff(pedal >= 64, prepend=0) > 0).sum()))


def _with_pedals(notes: Floats, track: Track, tempo: TempoMap) -> Floats:
    """Lengthen, in place, the notes that a pedal holds. One never lifted holds to the end."""
    controls = track.events[track.events[:, 1] == CONTROL]
    moves = controls[np.isin(controls[:, 2], PEDAL_CONTROLLERS)]
    if not (moves[:, 3] >= 64).any():
        return notes
    held, ends_s = HeldNotes[int](), notes[:, START] + notes[:, LENGTH]
    # At one moment a pedal goes down before keys are lifted, and up before keys are pressed.
    events: list[tuple[float, int, Callable[[], list[int]]]] = [
        (at_s - 1e-6, 0, partial(held.pedal, int(number), int(value)))
        for at_s, (*_, number, value) in zip(tempo.seconds(moves[:, 0]), moves, strict=True)
    ]
    for row, (start_s, length_s, pitch, _) in enumerate(notes.tolist()):
        events.append((start_s + length_s, 1, partial(held.release, int(pitch))))
        events.append((start_s, 2, partial(held.press, int(pitch), row)))
    for time_s, _, act in sorted(events, key=lambda event: event[:2]):
        for row in act():
            ends_s[row] = max(ends_s[row], time_s)
    ends_s[held.release_all()] = (notes[:, START] + notes[:, LENGTH]).max()
    notes[:, LENGTH] = ends_s - notes[:, START]
    return notes
