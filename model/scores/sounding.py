"""Turns a part's written notes into those that sound: repeated, transposed and tied."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from .bars import Place, RepeatSign, WrittenPart
from .score import Measure, ScoreNote

_NEAR_BEATS = 1e-4
_TIED_WITHIN_BEATS = 0.02


def beats_of(place: Place, measures: list[Measure]) -> float:
    """Return a place in beats from the top."""
    return max(measures[place.bar].start_beats + place.beats, 0)


def repeated_notes(part: WrittenPart, measures: list[Measure]) -> Iterator[ScoreNote]:
    """Yield the notes that signs for repeated bars and beats stand for, where a file omits them."""
    lines = [measure.start_beats for measure in measures]
    for staff in {note.staff for note in part.notes} if part.repeat_signs else ():
        notes = [note for note in part.notes if note.staff == staff]
        starts = [note.start for note in notes]
        signs = sorted((x for x in part.repeat_signs if x.staff in ("", staff)), key=_sign_order)
        last = RepeatSign(Place(len(measures) - 1, measures[-1].beats), "")
        copies: list[ScoreNote] = []
        for sign, following in pairwise([*signs, last]):
            start, bar = beats_of(sign.place, measures), sign.place.bar
            period = sign.beats or lines[bar] - lines[min(max(bar - sign.bars, 0), bar)]
            first, stop = (bisect_left(starts, x - _NEAR_BEATS) for x in (start - period, start))
            end = min([beats_of(following.place, measures), *starts[stop : stop + 1]])
            copied = bisect_left(copies, start - period - _NEAR_BEATS, key=lambda x: x.start)
            pattern = sorted(notes[first:stop] + copies[copied:], key=lambda note: note.start)
            for count in range(1, round((end - start) / period) + 1) if pattern and period else ():
                for note in pattern:
                    if (at := note.start + count * period) < end - _NEAR_BEATS:
                        own_bar = bisect_right(lines, at + _NEAR_BEATS) - 1
                        copies.append(replace(note, start=at, bar=own_bar))
                        yield copies[-1]


def _sign_order(sign: RepeatSign) -> tuple[Place, bool]:
    """Sort signs by place, with an end before a start."""
    return sign.place, bool(sign.bars or sign.beats)


def transposed_notes(part: WrittenPart, measures: list[Measure]) -> Iterator[ScoreNote]:
    """Yield the notes at sounding pitch, by the transposition of their staff at their time."""
    coming = sorted(part.transpositions, key=lambda change: change.place)[::-1]
    places = [beats_of(change.place, measures) - _NEAR_BEATS for change in coming]
    by_staff: dict[str, tuple[int, ...]] = {"": (0,)}
    for note in part.notes:
        # A grace note sounds before the bar in which it is written.
        while places and places[-1] < max(note.start, measures[note.bar].start_beats):
            _, staff, semitones = coming.pop()
            by_staff = (by_staff if staff else {}) | {staff: semitones}
            places.pop()
        shifts = (0,) if "unpitched" in note.signs else by_staff.get(note.staff) or by_staff[""]
        if len(shifts) > 1 and 0 <= note.pitch + shifts[1] <= 127:
            yield replace(note, pitch=note.pitch + shifts[1])
        note.pitch += shifts[0]
        if 0 <= note.pitch <= 127:
            yield note


def tied_notes(notes: list[ScoreNote]) -> list[ScoreNote]:
    """Return the notes, which are in order, with each lengthened by those that are tied to it."""
    joined = []
    # By pitch, the first and the latest note of each open tie.
    waiting: dict[int, list[tuple[ScoreNote, ScoreNote]]] = defaultdict(list)
    for note in notes:
        ties = waiting[note.pitch] if "tie stop" in note.signs else []
        fitting = [index for index, (_, latest) in enumerate(ties) if _can_tie(latest, note)]
        if fitting:
            first, _ = ties.pop(max(fitting, key=lambda n: ties[n][1].voice == note.voice))
            first.length, first.slurred = note.start + note.length - first.start, note.slurred
        else:
            joined.append(first := note)
        if "tie start" in note.signs:
            waiting[note.pitch] = [*waiting[note.pitch][-3:], (first, note)]
    return joined


def _can_tie(before: ScoreNote, note: ScoreNote) -> bool:
    """Return whether `note` follows on from `before`, and is played in the same way."""
    gap_beats = note.start - before.start - before.length
    # Another part may have more beats in that bar.
    is_next = gap_beats > 0 and (before.bar + 1, before.voice) == (note.bar, note.voice)
    is_alike = (before.stroke_beats, before.times) == (note.stroke_beats, note.times)
    return is_alike and (is_next or abs(gap_beats) < _TIED_WITHIN_BEATS)
