"""Many tracks on one timeline. A file, a REAPER project, a phrase and memory each fill one."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .controllers import CONTROL
from .curve import Curve, Floats
from .notes import LENGTH, START, Note
from .tempo import TempoMap

MAX_PIECE_S = 4 * 3600
MAX_PIECE_BEATS = 250_000


class Marker(NamedTuple):
    beats: float
    text: str


class Fix(NamedTuple):
    """A stretch of Hairpin's own drawing that the user has reshaped in the host. It is kept."""

    controller: int
    points: tuple[tuple[float, float], ...]  # beats and value, held like messages; at least one


def no_rows() -> Floats:
    return np.zeros((0, 4))


@dataclass(frozen=True, eq=False)
class Track:
    """What one instrument plays. Its arrays are in time order, and are never changed in place."""

    id: str  # stays the same through edits, so that settings and steering find the track again
    name: str = ""
    # Start and length in beats, pitch and velocity. Keyswitches are among them.
    notes: Floats = field(default_factory=no_rows, repr=False)
    # All its other channel messages: beats, status without the channel, and two data bytes.
    events: Floats = field(default_factory=no_rows, repr=False)
    channel: int = 0  # from 0, counting on through the ports
    program: int | None = None  # only where it names a General MIDI sound
    holds: Literal["notes", "drums", "keyswitches"] = "notes"
    patch: str = ""  # the instrument's own name, where the source gives one beside the track's
    markers: tuple[Marker, ...] = ()
    fixes: tuple[Fix, ...] = ()
    is_bypassed: bool = False  # the host only lets the conductor hear it

    @cached_property
    def digest(self) -> bytes:
        """Equal for tracks that hold the same."""
        rest = [getattr(self, each.name) for each in fields(self) if each.repr]
        content = self.notes.tobytes() + self.events.tobytes() + repr(rest).encode()
        return hashlib.sha1(content, usedforsecurity=False).digest()

    @cached_property
    def end_beats(self) -> float:
        return float((self.notes[:, START] + self.notes[:, LENGTH]).max(initial=0))

    def notes_s(self, tempo: TempoMap) -> Floats:
        """The notes with seconds for beats."""
        notes = self.notes.copy()
        notes[:, START] = tempo.seconds(self.notes[:, START])
        ends_s = tempo.seconds(self.notes[:, START] + self.notes[:, LENGTH])
        notes[:, LENGTH] = ends_s - notes[:, START]
        return notes

    def controller(self, number: int, tempo: TempoMap) -> Curve:
        found = self.events[(self.events[:, 1] == CONTROL) & (self.events[:, 2] == number)]
        return Curve(tempo.seconds(found[:, 0]), found[:, 3])


@dataclass(frozen=True, eq=False)
class Piece:
    tracks: tuple[Track, ...] = ()
    tempo: TempoMap = field(default_factory=TempoMap)
    markers: tuple[Marker, ...] = ()  # those that hold for every track
    is_general_midi: bool = False  # one synthesizer plays it, and hears dynamics on CC 11
    sysex: tuple[tuple[float, bytes], ...] = ()  # beats, and the whole message

    @classmethod
    def of_lines(cls, lines: dict[str, Sequence[Note]]) -> "Piece":
        """From notes in seconds, at 120 bpm. Each key is a track's id and its name."""
        tracks = (
            Track(name, name, np.reshape(sorted(notes), (-1, 4)) * (2.0, 2, 1, 1), channel=index)
            for index, (name, notes) in enumerate(lines.items())
        )
        return cls(tuple(tracks))

    @cached_property
    def digest(self) -> str:
        """Equal for pieces that hold the same."""
        rest = repr((self.tempo, self.markers, self.is_general_midi, self.sysex)).encode()
        content = b"".join(track.digest for track in self.tracks) + rest
        return hashlib.sha1(content, usedforsecurity=False).hexdigest()

    @cached_property
    def end_beats(self) -> float:
        return max((track.end_beats for track in self.tracks), default=0.0)

    def track(self, track_id: str) -> Track:
        return next(track for track in self.tracks if track.id == track_id)
