"""Turns a score's parts into phrases, with synthetic curves and guessed moods and roles."""

import dataclasses
import random
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ...model.curves.levels import MEAN_PLACE, MIDDLE_LEVEL, value_range
from ...model.music.curve import Curve, Floats
from ...model.music.instruments import AUTO, identify
from ...model.music.moods import MOODS
from ...model.music.notes import Note, end_of, sounding
from ...model.music.roles import guess_role
from ...model.music.settings import Settings
from ...model.music.steps import steps_of
from ...model.music.tempo import Bar
from ...model.scores.dynamics import WrittenDynamics, read_dynamics
from ...model.scores.score import Score, ScoreMark, ScoreNote
from ...model.scores.staves import staves_of
from .cutting import bars_under, cut_points, from_first_bar
from .dataset import STORED_STEPS_PER_LEVEL, Phrase
from .gesture import gesture
from .metadata import MetadataRow

_POINT_GAP_S = 0.1
_KEPT_WITHOUT_HAIRPIN = 0.25  # of the phrases whose level moves only in steps
_FIERY = re.compile(r"fuoco|agitat|marcat|energ|appassion|furios|risolut|brio")
_GENTLE = re.compile(r"dolc|tranquil|cantab|sotto voce|calm|espr|grazios")


def score_phrases(
    score: Score, row: MetadataRow, longest_s: float, rng: random.Random
) -> Iterator[Phrase]:
    """Yield phrases from the sustained parts, where the written level moves.

    `row` gives their piece and split.
    """
    parts = [staff for part in score.parts if part.can_swell for staff in staves_of(part)]
    bars = (
        score.tempo.bars(float(score.tempo.seconds(score.measures[-1].end_beats))) if parts else []
    )
    lines = [np.array([(note.start, note.pitch) for note in part.notes]).T for part in parts]
    for part in parts:
        dynamics = read_dynamics(part.marks)
        source = [note for note in part.notes if "pizzicato" not in note.signs]
        notes = [note.as_played() for note in source]
        for cut in cut_points(notes, longest_s, rng) if notes else ():
            start_s, end_s = notes[cut][0].start_s, end_of(notes[cut])
            times_s = np.arange(start_s, end_s, _POINT_GAP_S)
            marked = sum(max(min(b, end_s) - max(a, start_s), 0) for a, b, *_ in dynamics.hairpins)
            # An unmarked passage is not evidence of a flat one.
            if np.ptp(dynamics.line.at(times_s)[sounding(notes[cut], times_s)]) < 0.5:
                continue
            if not marked and rng.random() > _KEPT_WITHOUT_HAIRPIN:
                continue
            settings = Settings(
                AUTO if part.is_sung else identify(part.name, part.program),
                "main_melody" if part.is_sung else _guessed_role(notes[cut], lines),
                _random_mood(notes[cut], part.marks, rng),
            )
            labels = dataclasses.replace(
                row, settings=settings, marked=min(marked / (end_s - start_s), 1)
            )
            yield _build_phrase(labels, bars, source[cut], dynamics, times_s)


def _guessed_role(notes: Sequence[Note], lines: Sequence[Floats]) -> str:
    """Guess a phrase's role. A melody becomes a sub-melody if another busy part lies above it."""
    role = guess_role(notes)
    own = np.mean([note.pitch for note in notes])
    for starts_s, pitches in lines if role == "main_melody" else ():
        beside = pitches[slice(*starts_s.searchsorted([notes[0].start_s, end_of(notes)]))]
        if len(beside) > len(notes) / 2 and beside.mean() > own + 2:
            return "sub_melody"
    return role


def _random_mood(notes: Sequence[Note], marks: Sequence[ScoreMark], rng: random.Random) -> str:
    """Return a random mood, weighted by the pace and expression words but never the dynamics.

    Every mood must occur with every kind of line, or users could not choose it freely.
    """
    start_s, end_s = notes[0].start_s, end_of(notes)
    words = " ".join(mark.text for mark in marks if start_s - 5 <= mark.start <= end_s).lower()
    lean = 1.5 if len(notes) > 3 * (end_s - start_s) else 0.7
    lean *= 3 if _FIERY.search(words) else 1 / 3 if _GENTLE.search(words) else 1
    odds = [lean if mood.quadrant in (1, 2) else 1 for mood in MOODS.values()]
    return rng.choices(list(MOODS), odds)[0]


def _build_phrase(
    row: MetadataRow,
    bars: Sequence[Bar],
    source: Sequence[ScoreNote],
    dynamics: WrittenDynamics,
    times_s: Floats,
) -> Phrase:
    """Return a phrase whose curve is the score's written dynamics plus the rule's gesture."""
    notes = [note.as_played() for note in source]
    sforzandi = {round(time_s, 2): weight for time_s, weight in dynamics.accents}
    accents = [sforzandi.get(round(note.start, 2), 0.8 * note.is_accented) for note in source]
    labels = row.settings.instrument, row.settings.role, MOODS[row.settings.mood]
    within = gesture(steps_of(notes), times_s, *labels, accents, [n.slurred for n in source])
    line = dynamics.line.at(times_s) - MIDDLE_LEVEL
    low, high = value_range(row.settings)
    shape = line - 0.6 * line.mean() + within - within.mean()
    curve = _controller_curve(times_s, low + (high - low) * (MEAN_PLACE + shape / 7))
    phrase = Phrase(
        row.with_range_of(curve),
        tuple(notes),
        curve,
        bars_under(bars, notes),
        _controller_curve(times_s, 64 + STORED_STEPS_PER_LEVEL * line),
    )
    return from_first_bar(phrase)


def _controller_curve(times_s: Floats, values: Floats) -> Curve:
    """Return the values rounded to 0 to 127, keeping only the ends of each run of equal ones.

    Both ends are kept so that held and interpolated readings agree.
    """
    rounded = np.clip(np.rint(values), 0, 127)
    changes = np.diff(rounded) != 0
    kept = np.append(True, changes) | np.append(changes, True)
    return Curve(times_s[kept], rounded[kept])
