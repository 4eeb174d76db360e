"""Prepares a piece, its direction and its curves for drawing."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ...model.curves.ask.instructions import parse_marks
from ...model.curves.hear.hearing import hear
from ...model.curves.levels import level_of, value_of
from ...model.curves.performance import Cause, Performance, TrackCurves
from ...model.music.curve import Curve, Floats
from ...model.music.direction import Direction
from ...model.music.instruments import AUTO, INSTRUMENTS
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.locks import stale_spans
from ...model.music.markings import ERASE
from ...model.music.notes import LENGTH, PITCH, START, VELOCITY
from ...model.music.piece import Piece, Span, Track
from ...model.music.selection import Selection
from ...model.music.steering import Mark, Steering, TrackIdOrAll
from ...model.music.steps import steps_of
from ..words import display_name

_REMEDIES = {
    Cause.CANNOT_SWELL: "Under More, choose an instrument, or Shorts to set its velocities.",
    Cause.OWN_CURVE: "Under More, set My own curve to Guide, Fill or Replace.",
}
_FEWEST_SEMITONES = 14
_OVERLAP_S = 0.25  # a note that reaches no further into some bars does not play in them


class Notes(NamedTuple):
    """One track's notes and phrases, laid out for drawing."""

    key: int  # equal for the same notes
    starts_s: Floats
    ends_s: Floats
    heights: Floats  # 0 to 1, within the track's pitch range
    phrases_s: Floats  # [phrases, 2]


class Row(NamedTuple):
    """What one row shows: a track, or the conductor if `owner` is None."""

    owner: TrackIdOrAll
    name: str
    caption: str
    shade: str  # a theme colour
    curve: Curve | None  # in controller values
    further: dict[str, Curve]  # by the name of the lane, which is also that of its colour
    notes: Notes | None = None
    no_curve_reason: str = ""  # why the track has no curve
    remedy: str = ""  # how the user can give it one
    velocities: Curve | None = None  # those that Hairpin has set
    lead: str = ""  # that it leads, or which track it follows

    @property
    def every_curve(self) -> list[Curve]:
        return [x for x in (self.curve, *self.further.values(), self.velocities) if x]


class PieceLayout:
    """A piece's bars, tracks and laid-out notes. It is reused when only the steering changes."""

    def __init__(self, piece: Piece) -> None:
        self.piece, self.tempo = piece, piece.tempo
        self.bars = piece.tempo.bar_lines(max(piece.end_beats - 1e-6, 0))
        self.bar_beats = np.array([bar.start_beats for bar in self.bars])
        self.bars_s = piece.tempo.seconds(self.bar_beats)
        self.end_beats, self.end_s = float(self.bar_beats[-1]), float(self.bars_s[-1])
        self.tracks = {track.id: track for track in piece.tracks if len(track.notes)}
        self.ids = list(self.tracks)  # of those that have a row, which folding may make fewer
        self.grid_key = hash((piece.tempo, self.end_beats))  # equal for the same bar lines
        self._notes: dict[tuple[str, str, str], Notes] = {}

    def seconds(self, beats: float) -> float:
        """Convert a position in beats to seconds."""
        return float(self.tempo.seconds(beats))

    def beats(self, time_s: float) -> float:
        """Convert a time to beats, clamped to the piece."""
        return min(max(float(self.tempo.beats(time_s)), 0), self.end_beats)

    def bar_index(self, beats: float) -> int:
        """Return the index, from 0, of the bar that holds that position."""
        index = int(self.bar_beats.searchsorted(beats + 1e-6)) - 1
        return min(max(index, 0), len(self.bars) - 1)

    def bar_label(self, beats: float) -> str:
        """Return a position as a musician counts it: `9`, or `9.3` for beat 3 of bar 9."""
        index = self.bar_index(beats)
        bar = self.bars[index]
        beat = int((beats - bar.start_beats) * bar.denominator / 4 + 1e-6)
        return f"{index + 1}.{beat + 1}" if beat else str(index + 1)

    def notes(self, track: Track, name: str, instrument: str) -> Notes:
        """Return the track's notes laid out for drawing, cached by its name and instrument."""
        if (key := (track.id, name, instrument)) not in self._notes:
            self._notes[key] = self._laid_out(replace(track, name=name), instrument)
        return self._notes[key]

    def _laid_out(self, track: Track, instrument: str) -> Notes:
        """Lay out a track's notes as they sound: without keyswitches, and held by the pedal."""
        notes = hear(track, self.tempo, instrument, False)[0].notes
        notes = notes if len(notes) else track.notes_s(self.tempo)
        starts_s, ends_s = notes[:, START], notes[:, START] + notes[:, LENGTH]
        low, high = notes[:, PITCH].min(), notes[:, PITCH].max()
        pitch_range = max(high - low, _FEWEST_SEMITONES)
        heights = 0.5 + (notes[:, PITCH] - (low + high) / 2) / pitch_range
        steps = steps_of(notes)
        phrases_s = np.column_stack((steps.phrase_start_s, steps.phrase_end_s))
        key = hash((track.digest, instrument))
        return Notes(key, starts_s, ends_s, heights, phrases_s[steps.start_s == phrases_s[:, 0]])


@lru_cache(maxsize=2)  # a drag changes no marks, and a score has thousands
def _obeyed_marks(
    layout: PieceLayout, steered: tuple[Mark, ...]
) -> dict[TrackIdOrAll, tuple[Mark, ...]]:
    """Return the piece's markings and the user's marks by track, even before curves follow."""
    erasers = Steering(tuple(mark for mark in steered if mark.text == ERASE))
    written = (mark for mark, _ in parse_marks(layout.piece, erasers)[0])
    by_owner = defaultdict(list)
    for mark in dict.fromkeys([*written, *(x for x in steered if x.text != ERASE)]):
        by_owner[mark.track].append(mark)
    return {owner: tuple(marks) for owner, marks in by_owner.items()}


class Scene:
    """A piece with its direction and curves, from which rows and marks are built on demand."""

    def __init__(
        self,
        layout: PieceLayout,
        direction: Direction,
        performance: Performance,
        lane: str = DYNAMICS_LANE,
    ) -> None:
        self.piece_layout, self.direction, self.performance = layout, direction, performance
        self.steering, self.lane = direction.steering, lane  # the one that is each main curve
        self.rows: dict[TrackIdOrAll, Row] = {}  # those that have been built

    @cached_property
    def marks(self) -> dict[TrackIdOrAll, tuple[Mark, ...]]:
        """Return the obeyed marks by track id, with the ensemble's under None."""
        return _obeyed_marks(self.piece_layout, self.steering.marks)

    @cached_property
    def locks(self) -> dict[TrackIdOrAll, list[Span]]:
        """Return locked spans by track id. Under None are those locked in every shaped track."""
        by_owner: dict[TrackIdOrAll, list[Span]] = defaultdict(list)
        for lock in self.steering.locks:
            by_owner[lock.track].append((lock.from_beats, lock.to_beats))
        drawn = [key for key, curves in self.performance.tracks.items() if curves.lanes]
        counts = Counter(span for key in drawn for span in by_owner[key])
        by_owner[None] = [span for span, count in counts.items() if count == len(drawn)]
        return by_owner

    @cached_property
    def stale(self) -> dict[TrackIdOrAll, list[Span]]:
        """Return, by track id, the locked spans that are not played because their notes changed."""
        by_owner: dict[TrackIdOrAll, list[Span]] = defaultdict(list)
        for lock in (
            each for each in self.steering.locks if each.track in self.piece_layout.tracks
        ):
            by_owner[lock.track] += stale_spans(lock, self.piece_layout.tracks[lock.track])
        return by_owner

    def repeats(self, owner: TrackIdOrAll) -> list[Span]:
        """Return where the host plays an earlier item's curve again."""
        return [x[3:] for x in self.piece_layout.tracks[owner].repeats] if owner is not None else []

    @cached_property
    def section_markers(self) -> list[tuple[float, str]]:
        """Return (beats, text) for the markers that only name a place, such as `Verse`."""
        ruler = replace(self.piece_layout.piece, tracks=())
        marks = [mark for mark, _ in parse_marks(ruler, Steering())[0]]
        return [marker for marker in ruler.markers if Mark(*marker) not in marks]

    def section_at(self, beats: float) -> Span:
        """Return the span between the section markers, or the piece's ends, around `beats`."""
        edges = [0.0, *(start for start, _ in self.section_markers), self.piece_layout.end_beats]
        later = [edge for edge in edges if edge > beats]
        return max(edge for edge in edges if edge <= beats), min(later, default=edges[-1])

    def row(self, owner: TrackIdOrAll) -> Row:
        """Return the cached row for a track id, or for the conductor with None."""
        if owner not in self.rows:
            self.rows[owner] = self._conductor_row() if owner is None else self._track_row(owner)
        return self.rows[owner]

    def _conductor_row(self) -> Row:
        """Build the conductor's row, which shows the ensemble's line."""
        line = self.performance.line
        curve = Curve(line.times_s, np.asarray(value_of(line.values))) if len(line) else None
        return Row(None, "Conductor", "The whole ensemble", "accent", curve, {})

    def _track_row(self, track_id: str) -> Row:
        """Build a track's row: its notes and curves, or the reason that it has no curve."""
        track, curves = self.piece_layout.tracks[track_id], self.performance.of(track_id)
        strip = self.direction.strip(track_id)
        name = self.direction.name_of(track)
        notes = self.piece_layout.notes(track, name, strip.settings.instrument)
        lanes = {name: lane.messages for name, lane in curves.lanes.items() if lane.messages}
        curve = lanes.pop(self.lane, None)
        lanes = lanes if self.lane == DYNAMICS_LANE else {}
        for reason in curves.reasons:
            if reason.cause is Cause.OWN_CURVE:
                lanes["own"] = track.controller(int(reason.detail), self.piece_layout.tempo)
        velocities, lead = self._velocities(track, curves), self._lead(track_id)
        row = Row(track_id, name, "By velocity", "unknown", curve, lanes, notes, "", "", velocities)
        if curves.reasons and not curves.lanes and velocities is None:
            why, remedy = str(curves.reasons[0]), _REMEDIES.get(curves.reasons[0].cause, "")
            row = row._replace(no_curve_reason=why, remedy=remedy, lead=lead)
            if lead and self.lane == DYNAMICS_LANE:
                return row._replace(shade="own", curve=lanes.get("own"), further={})
            return row._replace(caption="Left alone", shade="faint")
        if not curves.lanes and velocities is not None:
            return row
        words = [display_name(word) for word in (curves.instrument, curves.role) if word != AUTO]
        known = INSTRUMENTS.get(curves.instrument)
        shade = self.lane if self.lane != DYNAMICS_LANE else known.family if known else "unknown"
        return row._replace(caption=" · ".join(words), shade=shade, lead=lead)

    @cached_property
    def _leaders(self) -> set[str]:
        return {key for curves in self.performance.tracks.values() for key in curves.follows}

    def _lead(self, track_id: str) -> str:
        """Say that the user's curve on a track leads others, or which tracks it follows, or ""."""
        if track_id in self._leaders:
            return "Your curve leads"
        tracks = self.piece_layout.tracks
        leaders = (tracks[x] for x in self.performance.of(track_id).follows if x in tracks)
        names = [self.direction.name_of(track) for track in leaders]
        return f"Follows {', '.join(names)}" if names else ""

    def sounding_tracks(self, from_s: float, to_s: float) -> list[str]:
        """Return the ids of the tracks that play between two times, not counting keyswitches."""
        laid_out = {key: self.row(key).notes for key in self.piece_layout.tracks}
        first_s, last_s = from_s + _OVERLAP_S, to_s - _OVERLAP_S
        return [
            key
            for key, notes in laid_out.items()
            if notes and ((notes.starts_s < last_s) & (notes.ends_s > first_s)).any()
        ]

    def _velocities(self, track: Track, curves: TrackCurves) -> Curve | None:
        """Return the velocities that Hairpin set, at their notes' times, or None if it set none."""
        if curves.velocities is None:
            return None
        is_set = (curves.velocities != track.notes[:, VELOCITY]) | (not curves.lanes)
        return Curve.of(self.piece_layout.tempo.seconds(track.notes[:, START]), curves.velocities)[
            is_set
        ]

    def phrase_at(self, track_id: str, time_s: float) -> Span | None:
        """Return the span in beats of the track's phrase at that time, or None in a rest."""
        notes = self.row(track_id).notes
        for start_s, end_s in notes.phrases_s if notes else ():
            if start_s <= time_s <= end_s:
                beats = self.piece_layout.beats
                return round(beats(start_s), 6), round(beats(end_s), 6)
        return None

    def level_at(self, selection: Selection, beats: float) -> float:
        """Return the selected tracks' mean level at `beats`, or else the ensemble's."""
        lines = [self.performance.of(track_id).level for track_id in selection.track_ids]
        lines = [line for line in lines or [self.performance.line] if len(line)]
        time_s = self.piece_layout.seconds(beats)
        return float(np.mean([line.at(time_s) for line in lines] or level_of(64)))

    def describe(self, selection: Selection) -> tuple[str, str]:
        """Return text for the selected tracks and bars, such as ("Flute", "Bars 3 to 6")."""
        ids, span = selection
        who = self.row(ids[0]).name if len(ids) == 1 else f"{len(ids) or 'All'} tracks"
        if not span:
            return who, ""
        first, end = map(self.piece_layout.bar_label, span)
        if not selection.bars:
            return who, f"From bar {first}"
        last = self.piece_layout.bar_label(span[1] - 1e-3)
        if "." not in first + end:  # whole bars
            last = last.partition(".")[0]
        return who, f"Bar {first}" if first == last else f"Bars {first} to {last}"
