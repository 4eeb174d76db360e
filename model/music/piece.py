"""Defines tracks and pieces. A file, a REAPER project, a phrase and memory each fill a piece."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..errors import UserError
from .controllers import CONTROL
from .curve import Curve, Floats
from .notes import LENGTH, START
from .tempo import TempoMap

MAX_PIECE_S = 4 * 3600
MAX_PIECE_BEATS = 250_000
MAX_TRACK_HOURS = 120  # of all tracks together, each counted from the top to its last note
Span = tuple[float, float]  # from and to, in beats


class Marker(NamedTuple):
    beats: float
    text: str


class Fix(NamedTuple):
    """A stretch of Hairpin's curve that the user has edited in the host, and that is kept."""

    controller: int
    points: tuple[tuple[float, float], ...]  # beats and value, held like messages; at least one


class Repeat(NamedTuple):
    """A looped or pooled item in the host, which can only play the curve of its first playing."""

    first_track: str
    first_from_beats: float
    first_to_beats: float
    from_beats: float
    to_beats: float


def gaps_in(span: Span, covered: Iterable[Span]) -> Iterator[Span]:
    """Yield the parts of a span that lie in none of the `covered` spans."""
    first, last = span
    for start, end in [*sorted(covered), (last, last)]:
        if first < (stop := min(start, last)) - 1e-6:
            yield first, stop
        first = max(first, end)


def digest_of(parts: Iterable[object]) -> bytes:
    """Hash arrays and plain values. 4 and 4.0 count as equal, since a cue may hold either."""

    def plain(part: object) -> object:
        if isinstance(part, tuple | list):
            return [plain(each) for each in part]
        return float(part) if isinstance(part, int | float) else part

    digest = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(
            np.asarray(part, float).tobytes() if is_array else ascii(plain(part)).encode()
        )
        digest.update(b";")
    return digest.digest()


def no_rows() -> Floats:
    """Return an empty array of notes or events."""
    return np.zeros((0, 4))


@dataclass(frozen=True, eq=False)
class Track:
    """One instrument's notes and events, in arrays that are in time order and never changed."""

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
    repeats: tuple[Repeat, ...] = ()  # in order
    slurs: tuple[Span, ...] = ()  # from a score, in order
    accents: tuple[float, ...] = ()  # the places of a score's accented notes
    # Equal for the channels, or the regions, of one track of the host.
    origin: str = field(default="", compare=False)
    # Where its events hold a curve that Hairpin exported: the track with only the user's part.
    without_ours: "Track | None" = field(default=None, compare=False, repr=False)

    @cached_property
    def digest(self) -> bytes:
        """A hash of the track's contents, apart from `origin` and `without_ours`."""
        return digest_of(vars(self)[x.name] for x in fields(self) if x.compare)

    @cached_property
    def end_beats(self) -> float:
        return float((self.notes[:, START] + self.notes[:, LENGTH]).max(initial=0))

    def between(self, from_beats: float, to_beats: float, by_beats: float = 0.0) -> "Track":
        """Return a copy with only the notes and events that begin in a span, moved `by_beats`."""
        notes, events = (
            rows[slice(*rows[:, START].searchsorted((from_beats - 1e-6, to_beats - 1e-6)))]
            + (by_beats, 0, 0, 0)
            for rows in (self.notes, self.events)
        )
        return replace(self, notes=notes, events=events)

    def notes_s(self, tempo: TempoMap) -> Floats:
        """Return a copy of the notes with their starts and lengths in seconds."""
        notes = self.notes.copy()
        notes[:, START] = tempo.seconds(self.notes[:, START])
        ends_s = tempo.seconds(self.notes[:, START] + self.notes[:, LENGTH])
        notes[:, LENGTH] = ends_s - notes[:, START]
        return notes

    def controller(self, number: int, tempo: TempoMap) -> Curve:
        """Return the track's messages on that controller, as a curve in seconds."""
        found = self.events[(self.events[:, 1] == CONTROL) & (self.events[:, 2] == number)]
        return Curve(tempo.seconds(found[:, 0]), found[:, 3])


@dataclass(frozen=True, eq=False)
class Piece:
    """A set of tracks on one timeline, with its tempo map and markers."""

    tracks: tuple[Track, ...] = ()
    tempo: TempoMap = field(default_factory=TempoMap)
    markers: tuple[Marker, ...] = ()  # those that hold for every track
    is_general_midi: bool = False  # one synthesizer plays it, and hears dynamics on CC 11
    sysex: tuple[tuple[float, bytes], ...] = ()  # beats, and the whole message

    @cached_property
    def digest(self) -> str:
        """A hash of the piece's contents, in hex."""
        tempo = np.array(self.tempo.tempos, dtype=float), self.tempo.meters
        tracks = (track.digest for track in self.tracks)
        return digest_of((*tracks, *tempo, self.markers, self.is_general_midi, self.sysex)).hex()

    @cached_property
    def end_beats(self) -> float:
        return max((track.end_beats for track in self.tracks), default=0.0)

    @cached_property
    def _bar_lines(self) -> list[float]:
        return [line.start_beats for line in self.tempo.bar_lines(self.end_beats + 1)]

    def bar_at(self, beats: float) -> int:
        """Return the number of the bar that holds a place."""
        return max(bisect_right(self._bar_lines, beats + 1e-6), 1)

    def track(self, track_id: str) -> Track:
        return next(track for track in self.tracks if track.id == track_id)

    def check_size(self, name: str) -> None:
        """Raise UserError, calling the piece `name`, if it is too long to perform."""
        lengths_s = self.tempo.seconds([track.end_beats for track in self.tracks])
        if self.end_beats > MAX_PIECE_BEATS or lengths_s.max(initial=0) > MAX_PIECE_S:
            raise UserError(f"{name} lasts over {MAX_PIECE_S // 3600} hours; split it up")
        if (hours := lengths_s.sum() / 3600) > MAX_TRACK_HOURS:
            raise UserError(
                f"the tracks of {name} last {hours:.0f} hours together, and the limit is"
                f" {MAX_TRACK_HOURS}; split it up"
            )
