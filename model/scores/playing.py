"""Converts a score to a piece: repeats are written out, and each staff becomes a track."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from ..curves.levels import VELOCITY_PER_LEVEL
from ..errors import UserError
from ..music.names import read_name
from ..music.piece import Marker, Piece, Span, Track
from ..music.tempo import Meter, TempoMap
from .dynamics import WrittenDynamics, read_dynamics
from .markers import level_name, marker_texts
from .repeats import playing_order
from .score import Measure, Score, ScoreNote, ScorePart

MAX_PLAYED_BARS, MAX_PLAYED_NOTES = 20_000, 1_000_000
_MELODIC_CHANNELS = (*range(9), *range(10, 16))
_PIANO, _PIZZICATO, _CHOIR, _DRUM_CHANNEL = 0, 45, 52, 9
_OVERLAP_BEATS = 1 / 48  # within a slur, which makes a sampler play legato
_DETACHED_BEATS = 1 / 24  # of silence before a note that is not slurred to
_ACCENT_LEVELS = 1.0
_NEAR_BEATS = 1e-4


@dataclass
class _Stretch:
    """A run of written bars that is played without a jump."""

    from_beats: float
    to_beats: float
    shift_beats: float  # from where they are written to where they are played


@dataclass
class _SoundingNote:
    """A written note at the position where it is played, with its velocity."""

    start: float  # in beats
    end: float
    velocity: int
    last_velocity: int  # of a tremolo's last stroke
    written: ScoreNote


def piece_of(score: Score, name: str) -> Piece:
    """Convert a score to a piece, with repeats written out. `name` is for error messages."""
    order = list(islice(playing_order(score.measures), MAX_PLAYED_BARS + 1))
    if len(order) > MAX_PLAYED_BARS:
        raise UserError(f"{name} has over {MAX_PLAYED_BARS:,} bars with its repeats; split it up")
    stretches, tracks, count = _stretches(order), list[Track](), 0
    for part in score.parts:
        for track in _tracks(part, score.tempo, stretches):
            port, index = divmod(sum(x.holds != "drums" for x in tracks), len(_MELODIC_CHANNELS))
            channel = _DRUM_CHANNEL if part.is_drums else 16 * port + _MELODIC_CHANNELS[index]
            tracks.append(replace(track, id=str(len(tracks)), channel=channel))
            if (count := count + len(track.notes)) > MAX_PLAYED_NOTES:
                raise UserError(f"{name} plays over {MAX_PLAYED_NOTES:,} notes; split it up")
    if not tracks:
        raise UserError(f"{name} holds no notes to play; export a score with music in it")
    return Piece(tuple(tracks), _played_tempo(score.tempo, order, stretches))


def _stretches(order: list[Measure]) -> list[_Stretch]:
    """Group the bars, given in playing order, into runs that have no jump."""
    stretches: list[_Stretch] = []
    beats = 0.0
    for measure in order:
        if not stretches or abs(stretches[-1].to_beats - measure.start_beats) > _NEAR_BEATS:
            stretches.append(_Stretch(measure.start_beats, 0, beats - measure.start_beats))
        stretches[-1].to_beats = measure.end_beats
        beats += measure.beats
    return stretches


def _played_tempo(written: TempoMap, order: list[Measure], stretches: list[_Stretch]) -> TempoMap:
    """Return the tempo map of the score as played, with its repeats written out."""
    tempos: dict[float, float] = {}
    for x in stretches:
        tempos[x.from_beats + x.shift_beats] = written.bpm_at(x.from_beats)
        inside = (each for each in written.tempos if x.from_beats < each[0] < x.to_beats)
        tempos |= {beats + x.shift_beats: bpm for beats, bpm in inside}
    meters: list[Meter] = []
    beats = 0.0
    for measure in order:
        meter = measure.meter_at(beats)
        bar_beats = 4 * meter[1] / meter[2]
        is_cut = meters and (beats - meters[-1].start_beats + 1e-6) % bar_beats > 1e-3
        meters += [meter] if not meters or meters[-1][1:] != meter[1:] or is_cut else []
        beats += measure.beats
    return TempoMap(tuple(sorted(tempos.items())), tuple(meters))


def _tracks(part: ScorePart, tempo: TempoMap, stretches: list[_Stretch]) -> Iterator[Track]:
    """Yield a track for each staff, plus one for its pizzicato. A keyboard or kit gets one."""
    name = part.title if part.title and read_name(part.title) == read_name(part.name) else part.name
    swells = part.can_swell
    staves = part.staves() if swells else [part]
    program = part.program if swells or part.is_drums else part.program or _PIANO
    program = _CHOIR if swells and part.is_sung else program
    for number, staff in enumerate(staves, 1):
        dynamics = read_dynamics(staff.marks)
        played = _played_notes(staff, dynamics, tempo, stretches)
        title = f"{name} (staff {number})" if len(staves) > 1 else name
        markers = _markers(dynamics, tempo, stretches)
        for plucked in (False, True):
            notes = [x for x in played if (swells and "pizzicato" in x.written.signs) == plucked]
            if notes:
                yield Track(
                    "",
                    f"{title} pizz." if plucked else title,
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
    part: ScorePart, dynamics: WrittenDynamics, tempo: TempoMap, stretches: list[_Stretch]
) -> list[_SoundingNote]:
    """Return a part's notes in playing order, with velocities from its dynamics.

    A tie holds across a repeat sign or into an ending.
    """
    notes = part.notes + part.graces
    starts_s, ends_s = np.reshape([(x.start, x.start + x.length) for x in notes], (-1, 2)).T
    starts, ends = tempo.beats(starts_s).round(6), tempo.beats(ends_s).round(6)
    sforzandi = {round(time_s, 2): weight for time_s, weight in dynamics.accents}
    accents = [sforzandi.get(round(x.start, 2), _ACCENT_LEVELS * x.is_accented) for x in notes]
    last_strokes_s = np.maximum(ends_s - 0.1, starts_s)
    levels = dynamics.line.at(starts_s + 1e-3) + accents, dynamics.line.at(last_strokes_s)
    velocities = np.rint(VELOCITY_PER_LEVEL * np.array(levels).T).clip(1, 127).astype(int).tolist()
    played: list[_SoundingNote] = []
    sounding: dict[int, _SoundingNote] = {}  # at the end of the last stretch, by pitch
    for x in stretches:
        last, sounding = sounding, {}
        inside = (ends > x.from_beats + _NEAR_BEATS) & (starts < x.to_beats - _NEAR_BEATS)
        for index in np.flatnonzero(inside).tolist():
            written, start, end = notes[index], float(starts[index]), float(ends[index])
            span = max(start, x.from_beats) + x.shift_beats, min(end, x.to_beats) + x.shift_beats
            margin = (1 if "tied over" in written.signs else -1) * _NEAR_BEATS
            is_tied = start < x.from_beats + margin
            if is_tied and written.pitch in last:
                note = last[written.pitch]
                note.end = span[1]
            else:
                note = _SoundingNote(*span, velocities[index][0], velocities[index][1], written)
                played.append(note)
            sounding |= {written.pitch: note} if end > x.to_beats - _NEAR_BEATS else {}
    return sorted(played, key=lambda note: note.start)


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


def _markers(
    dynamics: WrittenDynamics, tempo: TempoMap, stretches: list[_Stretch]
) -> tuple[Marker, ...]:
    """Return a part's dynamics as markers in playing order, restating the level after each jump."""
    texts = marker_texts(dynamics)
    places = tempo.beats([time_s for time_s, _ in texts]).round(6).tolist()
    stated = set(tempo.beats(list(dynamics.levels)).round(6).tolist())
    markers = []
    for x in stretches:
        first = bisect_left(places, x.from_beats - _NEAR_BEATS)
        stop = bisect_left(places, x.to_beats + _NEAR_BEATS * (1 if x is stretches[-1] else -1))
        if stated and round(x.from_beats, 6) not in stated:
            level = dynamics.line.value_at(float(tempo.seconds(x.from_beats)) + 1e-3)
            markers.append(Marker(x.from_beats + x.shift_beats, f"({level_name(level)})"))
        markers += [Marker(places[i] + x.shift_beats, texts[i][1]) for i in range(first, stop)]
    return tuple(markers)
