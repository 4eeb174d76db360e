"""Works out a score's tempos, in quarter notes a minute, from its numbers and its words."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from ..music.words import MODERATE_BPM, Tempo
from .repeats import JUMPS
from .score import Measure, ScoreMark, meter_beat

SLOWEST_BPM, FASTEST_BPM = 10, 600
_BESIDE_BEATS = 2  # words this near a printed number only describe it
_LONGEST_GRADUAL_BARS = 8
_FURTHEST = 2.0  # that words such as `più mosso` lead from the main tempo, as a factor


class _Change(NamedTuple):
    """What all the parts say of the tempo at one place."""

    beats: float
    tempo: Tempo
    marks: list[ScoreMark]

    @property
    def is_printed(self) -> bool:
        return any(mark.text for mark in self.marks)


class _Pace:
    """The tempo as it is read, with those that a score may return to."""

    def __init__(self, measures: list[Measure]) -> None:
        self._measures = measures
        self.bpm = self._main = self._opening = MODERATE_BPM  # `a tempo` returns to the main one
        self._opening_bar: int | None = None
        self._numbers: dict[float, float] = {}  # that the score has given to words such as Allegro
        self._is_bent = False  # by a rit. or an accel., since the main tempo

    def follow(self, change: _Change) -> bool:
        """Move on to a change, and return whether it sets a tempo."""
        said, measure = change.tempo, self._measures[change.marks[0].bar]
        before = self._measures[measure.index - 1]
        opens = not measure.index or measure.is_numbered_anew or before.ends_movement
        is_first = self._opening_bar is None or (opens and self._opening_bar != measure.index)
        word = said.usual_bpm or said.character_bpm * opens
        if said.gradual != 1 and not self._is_bent:
            self._main, self._is_bent = self.bpm, True
        is_main = bool(word or said.returns or (is_first and (opens or not self._is_bent)))
        bpm = said.number * (said.beat or meter_beat(measure.meter))
        if SLOWEST_BPM <= bpm <= FASTEST_BPM:
            is_main |= change.is_printed and not self._is_bent and said.factor == 1
            self._numbers[word] = bpm
        elif said.returns and not (word and is_first):
            known = {"last": self._main, "first": self._opening, "same": self.bpm}
            bpm, is_first = known[said.returns] * said.factor, False
        elif word:
            bpm = self._numbers.get(word, word)
        elif said.factor != 1:
            bpm = min(max(self.bpm * said.factor, self._main / _FURTHEST), self._main * _FURTHEST)
        else:
            return False
        self.bpm = round(min(max(bpm, SLOWEST_BPM), FASTEST_BPM), 4)
        if is_main or said.factor != 1:
            self._main, self._is_bent = self.bpm if is_main else self._main, said.gradual != 1
        if is_first and is_main:
            self._opening, self._opening_bar = self.bpm, measure.index
        return True


def read_tempos(
    marks: list[ScoreMark], measures: list[Measure]
) -> tuple[dict[float, float], list[ScoreMark]]:
    """Return the tempos by place, and the marks that are not played. Their starts are in beats."""
    pace, tempos, unobeyed = _Pace(measures), {0.0: MODERATE_BPM}, []
    changes = _changes(marks, measures)
    for change in changes:
        if pace.follow(change):
            tempos[change.beats] = pace.bpm
        elif change.tempo.gradual == 1:
            # `Tranquillo` looks like a tempo, but `p tranquillo` is a manner of playing.
            unobeyed += [x for x in change.marks if x.words.tempo.number or x.text[:1].isupper()]
    return tempos, unobeyed + _add_gradual_changes(tempos, changes, measures)


def _changes(marks: list[ScoreMark], measures: list[Measure]) -> list[_Change]:
    """Join the marks of all parts by place. Parts may put the same words a little apart."""
    numbered = sorted(x.start for x in marks if x.words.tempo.number and x.text)
    places: dict[float, list[ScoreMark]] = defaultdict(list)
    last: dict[Tempo, float] = {}
    for mark in sorted(marks, key=lambda mark: mark.start):
        said, beats = mark.words.tempo, round(mark.start, 6)
        index = bisect_right(numbered, beats - _BESIDE_BEATS)
        is_beside = index < len(numbered) and numbered[index] < beats + _BESIDE_BEATS
        if is_beside and not (said.number or said.returns or said.gradual != 1):
            beats = round(numbered[index], 6)
        elif not said.number and beats - last.get(said, -math.inf) < measures[mark.bar].beats:
            beats = last[said]
        last[said] = beats
        places[beats].append(mark)
    return [_Change(beats, _joined(own), own) for beats, own in sorted(places.items())]


def _joined(marks: list[ScoreMark]) -> Tempo:
    """Return all that the marks at one place say. Of several numbers, the last counts."""
    tempos = [mark.words.tempo for mark in reversed(marks)]
    said = (
        next((value for value in values if value != unset), unset)
        for unset, *values in zip(Tempo(), *tempos, strict=True)
    )
    return Tempo._make(said)._replace(beat=next((x.beat for x in tempos if x.number), None))


def _add_gradual_changes(
    tempos: dict[float, float], changes: list[_Change], measures: list[Measure]
) -> list[ScoreMark]:
    """Add a tempo for each beat of each rit. or accel. Return the marks of those with no end near.

    One leads to the next tempo, or to the end of a movement or a repeat, where the tempo returns.
    """
    stated, last = sorted(tempos.items()), measures[-1].end_beats
    closing = (x for x in measures if x.ends_movement or x.repeat_times or x.signs & JUMPS)
    ends = sorted({*tempos, *(x.end_beats for x in closing), last, math.inf})
    traced = {
        x.beats for x in changes if x.tempo.number and (not x.is_printed or x.tempo.gradual != 1)
    }
    leading: dict[float, list[_Change]] = defaultdict(list)  # by their end
    unobeyed = []
    for change in (x for x in changes if x.tempo.gradual != 1 and not x.tempo.number):
        end = ends[bisect_right(ends, change.beats)]
        reach = measures[min(change.marks[0].bar + _LONGEST_GRADUAL_BARS, len(measures) - 1)]
        if end > reach.end_beats:
            unobeyed += change.marks
        elif end not in traced:  # or else the file gives its tempos
            leading[end].append(change)
    for end, own in leading.items():
        bpm = steady = stated[bisect_left(stated, (end,)) - 1][1]
        after = tempos.setdefault(end, steady) if end < last else steady
        # A `molto rit.` goes on with the `rit.` before it.
        runs = [list(run) for _, run in groupby(own, lambda change: change.tempo.gradual > 1)]
        for run, stop in zip(runs, [*(run[0].beats for run in runs[1:]), end], strict=True):
            goal = max(bpm * run[-1].tempo.gradual, SLOWEST_BPM)
            goal = after if min(bpm, goal) < after < max(bpm, goal) else goal
            count = max(round(stop - run[0].beats), 1)
            for step in range(count):
                tempos[run[0].beats + step] = round(bpm + (goal - bpm) * (step + 1) / count, 2)
            bpm = goal
    return unobeyed
