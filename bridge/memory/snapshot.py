"""All that is remembered at one moment. Nothing here is ever changed in place."""

from bisect import bisect_right
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...model.music.controllers import CONTROL
from ...model.music.curve import Curve, Floats
from ...model.music.notes import LENGTH, PITCH, START
from ...model.music.piece import Piece, Track
from ...model.music.settings import MAX_CC, MOOD_CC
from ...model.music.steps import CHORD_SPREAD_S
from ...model.music.tempo import TempoMap

Span = tuple[float, float]  # from and to, in beats


class Passage(NamedTuple):
    """Music that was played with no song position. It lies after the song, on every track."""

    from_beats: float
    to_beats: float
    played: int = 0  # the higher, the more lately


class Ruler:
    """A tempo map for one value at a time, which lists do quicker than numpy."""

    def __init__(self, tempo: TempoMap) -> None:
        self.tempo = tempo
        self._beats = [beats for beats, _ in tempo.tempos]
        self._times_s: list[float] = tempo.seconds(self._beats).tolist()

    def beat_s(self, beats: float) -> float:
        return 60 / self.tempo.tempos[max(bisect_right(self._beats, beats) - 1, 0)][1]

    def seconds(self, beats: float) -> float:
        index = max(bisect_right(self._beats, beats) - 1, 0)
        return self._times_s[index] + (beats - self._beats[index]) * self.beat_s(beats)

    def beats(self, time_s: float) -> float:
        index = max(bisect_right(self._times_s, time_s) - 1, 0)
        beats, bpm = self.tempo.tempos[index]
        return beats + (time_s - self._times_s[index]) * bpm / 60


@dataclass(frozen=True, eq=False)
class Remembered:
    """One track, indexed for finding a place in it."""

    track: Track
    ruler: Ruler
    starts_s: Floats
    ends_s: Floats
    onsets_s: Floats  # a chord is one onset
    tops: Floats  # each onset's highest pitch
    has_sections: bool  # CC 102 to 104
    outline: tuple[int, float]  # the same for tracks that differ only in timing or controllers
    _controllers: dict[int, Curve] = field(default_factory=dict)

    @classmethod
    def of(cls, track: Track, ruler: Ruler) -> Generator[None, None, "Remembered"]:
        notes, events = track.notes, track.events
        starts_s = ruler.tempo.seconds(notes[:, START])
        yield
        ends_s = ruler.tempo.seconds(notes[:, START] + notes[:, LENGTH])
        yield
        firsts = np.flatnonzero(np.diff(starts_s, prepend=-1) > CHORD_SPREAD_S)
        tops = np.maximum.reduceat(notes[:, PITCH], firsts)
        yield
        outline = len(notes), float(notes[:, PITCH].sum())
        is_section = (
            (events[:, 1] == CONTROL) & (events[:, 2] >= MOOD_CC) & (events[:, 2] <= MAX_CC)
        )
        return cls(
            track, ruler, starts_s, ends_s, starts_s[firsts], tops, bool(is_section.any()), outline
        )

    def controller(self, number: int) -> Curve:
        if number not in self._controllers:
            self._controllers[number] = self.track.controller(number, self.ruler.tempo)
        return self._controllers[number]

    def has_about(self, controller: int, value: int, place_s: float, within_s: float) -> bool:
        """Whether the controller passes through `value` near that place. It begins at 0."""
        curve = self.controller(controller)
        first, stop = (
            bisect_right(curve.times_s, place_s + by_s) for by_s in (-within_s, within_s)
        )
        values = [0] * (first == 0) + curve.values[max(first - 1, 0) : stop].tolist()
        return bool(min(values) <= value <= max(values))


@dataclass(frozen=True, eq=False)
class Snapshot:
    piece: Piece = field(default_factory=Piece)
    song_end_beats: float = 0.0  # up to here, places are the song's own
    passages: tuple[Passage, ...] = ()  # in order
    # By channel: where a stop cut its last notes short, so that their ending is not the music's.
    cuts: Mapping[int, Span] = field(default_factory=dict)
    latest: Mapping[int, Span] = field(default_factory=dict)  # the passage it last played in
    fleeting: frozenset[int] = (
        frozenset()
    )  # channels with memory off: they hold only their last pass
    shelved: Mapping[int, Track] = field(default_factory=dict)  # and this is what they had before
    ruler: Ruler = field(default_factory=lambda: Ruler(TempoMap()))
    channels: Mapping[int, Remembered] = field(default_factory=dict)
    # One place in each passage, in order. It moves with its notes, and is not stored.
    landmarks: Mapping[object, float] = field(default_factory=dict)
