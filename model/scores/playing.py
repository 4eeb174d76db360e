"""Converts a score to a piece: repeats are written out, and each staff becomes a track."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

import numpy as np

from ..curves.levels import VELOCITY_PER_LEVEL
from ..errors import UserError
from ..music.piece import Marker, Piece, Span, Track
from ..music.tempo import Meter, TempoMap
from ..music.words import Dynamic, Words
from .dynamics import WrittenDynamics, read_dynamics
from .markers import marker_texts
from .repeats import playing_order, times_through
from .score import (
    MAX_PLAYED_BARS,
    MAX_PLAYED_NOTES,
    MAX_TRACKS,
    Measure,
    Score,
    ScoreMark,
    ScoreNote,
    ScorePart,
)
from .staves import staves_of

_MELODIC_CHANNELS = (*range(9), *range(10, 16))
_PIANO, _PIZZICATO, _DRUM_CHANNEL = 0, 45, 9
_OVERLAP_BEATS = 1 / 48  # within a slur, which makes a sampler play legato
_DETACHED_BEATS = 1 / 24  # of silence before a note that is not slurred to
_ACCENT_LEVELS = 1.0
_SOFTEST_VELOCITY = 8
_NEAR_BEATS = 1e-4


@dataclass
class _Stretch:
    """A run of written bars that is played without a jump."""

    from_beats: float
    to_beats: float
    shift_beats: float  # from where they are written to where they are played
    times: dict[int, int] = field(default_factory=dict)  # which time through it is, by bar

    def plays(self, written: ScoreNote | ScoreMark) -> bool:
        """Return whether a note or a mark is for this time through its bar."""
        return not written.times or self.times.get(written.bar) in written.times


@dataclass
class _SoundingNote:
    """A written note at the position where it is played, with its velocity."""

    start: float  # in beats
    end: float
    written: ScoreNote
    velocity: int = 0
    last_velocity: int = 0  # of a tremolo's last stroke


def piece_of(score: Score, name: str) -> Piece:
    """Convert a score to a piece, with repeats written out. `name` is for error messages."""
    order = list(islice(playing_order(score.measures), MAX_PLAYED_BARS + 1))
    if len(order) > MAX_PLAYED_BARS:
        raise UserError(f"{name} has over {MAX_PLAYED_BARS:,} bars with its repeats; split it up")
    stretches, tracks, count, melodic = _stretches(order), list[Track](), 0, 0
    tempo = _played_tempo(score.tempo, order, stretches) if order else score.tempo
    for part in score.parts:
        for track in _tracks(part, score.tempo, tempo, stretches):
            port, index = divmod(melodic, len(_MELODIC_CHANNELS))
            channel = _DRUM_CHANNEL if part.is_drums else 16 * port + _MELODIC_CHANNELS[index]
            melodic += not part.is_drums
            tracks.append(replace(track, id=str(len(tracks)), channel=channel))
            if (count := count + len(track.notes)) > MAX_PLAYED_NOTES:
                raise UserError(f"{name} plays over {MAX_PLAYED_NOTES:,} notes; split it up")
            if len(tracks) > MAX_TRACKS:
                raise UserError(f"{name} needs over {MAX_TRACKS:,} tracks; export fewer parts")
    if not tracks:
        raise UserError(f"{name} holds no notes to play; export a score with music in it")
    return Piece(tuple(tracks), tempo)


def unobeyed_markers(score: Score) -> tuple[Marker, ...]:
    """Return the texts that are not obeyed, each at the bar line where it is first passed."""
    lines, beats = dict[int, float](), 0.0
    for measure in playing_order(score.measures) if score.unobeyed else ():
        lines.setdefault(measure.index, beats)
        beats += measure.beats
    return tuple(Marker(lines[x.bar], x.text) for x in score.unobeyed if x.bar in lines)


def _stretches(order: list[Measure]) -> list[_Stretch]:
    """Group the bars, given in playing order, into runs that have no jump."""
    stretches: list[_Stretch] = []
    beats = 0.0
    for measure, time in zip(order, times_through(order), strict=True):
        if not stretches or abs(stretches[-1].to_beats - measure.start_beats) > _NEAR_BEATS:
            stretches.append(_Stretch(measure.start_beats, 0, beats - measure.start_beats))
        stretches[-1].to_beats, stretches[-1].times[measure.index] = measure.end_beats, time
        beats += measure.beats
    return stretches


def _played_tempo(written: TempoMap, order: list[Measure], stretches: list[_Stretch]) -> TempoMap:
    """Return the tempo map of the score as played, with its repeats written out."""
    tempos: dict[float, float] = {}
    for x in stretches:
        tempos[x.from_beats + x.shift_beats] = written.bpm_at(x.from_beats)
        first, stop = (bisect_left(written.tempos, (at,)) for at in (x.from_beats, x.to_beats))
        tempos |= {beats + x.shift_beats: bpm for beats, bpm in written.tempos[first:stop]}
    meters: list[Meter] = []
    beats = 0.0
    for measure in order:
        meter = measure.meter_at(beats)
        bar_beats = 4 * meter[1] / meter[2]
        is_cut = meters and (beats - meters[-1].start_beats + 1e-6) % bar_beats > 1e-3
        meters += [meter] if not meters or meters[-1][1:] != meter[1:] or is_cut else []
        beats += measure.beats
    return TempoMap(tuple(sorted(tempos.items())), tuple(meters))


def _tracks(
    part: ScorePart, written: TempoMap, tempo: TempoMap, stretches: list[_Stretch]
) -> Iterator[Track]:
    """Yield a track for each staff, plus one for its pizzicato. A keyboard or kit gets one."""
    swells, lines = part.can_swell, []
    for staff in staves_of(part):
        played = _played_notes(staff, written, stretches)
        onsets_s = tempo.seconds([note.start for note in played]).tolist()
        dynamics = read_dynamics(_played_marks(staff, written, tempo, stretches), onsets_s)
        _set_velocities(played, dynamics, tempo)
        lines.append((staff.name, played, dynamics))
    if not swells:
        played = sorted((note for line in lines for note in line[1]), key=lambda note: note.start)
        lines = [(part.name, played, lines[0][2])]
    program = part.program if swells or part.is_drums else part.program or _PIANO
    for name, played, dynamics in lines:
        texts = marker_texts(dynamics)
        places = tempo.beats([time_s for time_s, _ in texts]).round(6).tolist()
        markers = tuple(Marker(at, text) for at, (_, text) in zip(places, texts, strict=True))
        for plucked in (False, True):
            notes = [x for x in played if (swells and "pizzicato" in x.written.signs) == plucked]
            if notes:
                yield Track(
                    "",
                    f"{name} pizz." if plucked else name,
                    np.array(
                        sorted(row for note in notes for row in _note_rows(note)), dtype=float
                    ),
                    program=_PIZZICATO if plucked else program,
                    holds="drums" if part.is_drums else "notes",
                    markers=markers,
                    slurs=_slurs(notes),
                    accents=tuple(sorted({x.start for x in notes if x.written.is_accented})),
                )


def _played_notes(
    part: ScorePart, tempo: TempoMap, stretches: list[_Stretch]
) -> list[_SoundingNote]:
    """Return a part's notes in playing order. A tie holds across a repeat or into an ending."""
    notes = sorted(part.notes + part.graces, key=lambda note: note.start)
    spans = tempo.beats(np.reshape([(x.start, x.start + x.length) for x in notes], (-1, 2)).T)
    starts, ends = spans.round(6).tolist()
    reached = np.maximum.accumulate(ends).tolist()
    played: list[_SoundingNote] = []
    sounding: dict[int, _SoundingNote] = {}  # at the end of the last stretch, by pitch
    for x in stretches:
        last, sounding = sounding, {}
        first = bisect_left(reached, x.from_beats + _NEAR_BEATS)
        for index in range(first, bisect_left(starts, x.to_beats - _NEAR_BEATS)):
            written, start, end = notes[index], starts[index], ends[index]
            if end < x.from_beats + _NEAR_BEATS or not x.plays(written):
                continue
            span = max(start, x.from_beats) + x.shift_beats, min(end, x.to_beats) + x.shift_beats
            margin = (1 if "tie stop" in written.signs else -1) * _NEAR_BEATS
            if start < x.from_beats + margin and written.pitch in last:
                note = last[written.pitch]
                note.end = span[1]
            else:
                note = _SoundingNote(*span, written)
                played.append(note)
            if end > x.to_beats - _NEAR_BEATS:
                sounding[written.pitch] = note
    return played


def _played_marks(
    part: ScorePart, written: TempoMap, tempo: TempoMap, stretches: list[_Stretch]
) -> list[ScoreMark]:
    """Return a part's dynamics in playing order. A jump back restates its first bar's level."""
    marks = [x for x in part.marks if x.kind in ("level", "accent", "hairpin")]
    marks.sort(key=lambda mark: mark.bar)
    spans = written.beats([(x.start, x.end or 0) for x in marks]).round(6).tolist()
    dynamics, bars = read_dynamics(marks), [mark.bar for mark in marks]
    played, places, reached = [], [], math.inf
    for x in stretches:
        if dynamics.levels and x.from_beats < reached:
            level = dynamics.line.value_at(float(written.seconds(x.from_beats)) + 1e-3)
            played.append(ScoreMark(0, 0, "level", Words(Dynamic(level))))
            places.append((x.from_beats + x.shift_beats, 0.0))
        reached = x.to_beats
        for index in range(bisect_left(bars, min(x.times)), bisect_left(bars, max(x.times) + 1)):
            if x.plays(marks[index]):
                start, end = (min(max(at, x.from_beats), x.to_beats) for at in spans[index])
                played.append(marks[index])
                places.append((start + x.shift_beats, end + x.shift_beats))
    moved = (
        replace(mark, start=start_s, end=mark.end and end_s, times=frozenset())
        for mark, (start_s, end_s) in zip(
            played, tempo.seconds(np.round(places, 6)).tolist(), strict=True
        )
    )
    return sorted(moved, key=lambda mark: mark.start)


def _set_velocities(notes: list[_SoundingNote], dynamics: WrittenDynamics, tempo: TempoMap) -> None:
    """Give the notes the velocities of their dynamics and accents."""
    starts_s, ends_s = tempo.seconds(np.reshape([(x.start, x.end) for x in notes], (-1, 2)).T)
    sforzandi = {round(time_s, 2): weight for time_s, weight in dynamics.accents}
    accents = [
        sforzandi.get(round(start_s, 2), _ACCENT_LEVELS * note.written.is_accented)
        for note, start_s in zip(notes, starts_s.tolist(), strict=True)
    ]
    last_strokes_s = np.maximum(ends_s - 0.1, starts_s)
    first_levels, last_levels = dynamics.line.at(starts_s + 1e-3), dynamics.line.at(last_strokes_s)
    # A note that grows from nothing must still sound where velocity sets the volume.
    is_silent = (first_levels < 0) & np.array([not x.written.stroke_beats for x in notes], bool)
    middles = dynamics.line.at((starts_s + ends_s) / 2)
    levels = np.where(is_silent, middles, first_levels) + accents, last_levels
    velocities = np.rint(VELOCITY_PER_LEVEL * np.array(levels).T).clip(_SOFTEST_VELOCITY, 127)
    for note, (first, last) in zip(notes, velocities.astype(int).tolist(), strict=True):
        note.velocity, note.last_velocity = first, last


def _note_rows(note: _SoundingNote) -> Iterator[tuple[float, float, int, int]]:
    """Yield the `Track.notes` rows that play one note, articulated: several for a tremolo."""
    written, start, length = note.written, note.start, note.end - note.start
    if 0.01 < written.stroke_beats < length:
        alternates = bool(written.signs & {"tremolo start", "tremolo stop"})
        # The two notes of a fingered tremolo are each written with half of its length.
        start += written.stroke_beats - length if "tremolo stop" in written.signs else 0
        count = round(length / written.stroke_beats)
        for index in range(count):
            velocity = note.velocity + (note.last_velocity - note.velocity) * index // count
            place = start + index * written.stroke_beats * (1 + alternates)
            yield place, 0.9 * written.stroke_beats, written.pitch, velocity
    elif written.is_staccato:
        yield start, length / 2, written.pitch, note.velocity
    else:
        is_legato = written.slurred and "grace" not in written.signs
        change = _OVERLAP_BEATS if is_legato else -min(_DETACHED_BEATS, length / 8)
        yield start, length + change, written.pitch, note.velocity


def _slurs(notes: list[_SoundingNote]) -> tuple[Span, ...]:
    """Return the (start, end) in beats of each run of slurred notes."""
    slurs: list[Span] = []
    onsets = {x.start: x for x in notes if "grace" not in x.written.signs}.values()
    in_slur = False
    for note, following in pairwise(onsets):
        is_slurred = note.written.slurred and following.start < note.end + _NEAR_BEATS
        if is_slurred:
            slurs.append((slurs.pop()[0] if in_slur else note.start, following.end))
        in_slur = is_slurred
    return tuple(slurs)
