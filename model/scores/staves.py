"""Decides which of a part's marks hold for each of its staves and voices."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .dynamics import read_dynamics
from .score import ScoreMark, ScoreNote, ScorePart

_TOGETHER_S = 0.3  # marks that lie this close were written for one moment


def _order(name: str) -> tuple[int, str]:
    """Sort staves or voices from the top, with "2" before "10"."""
    return len(name), name


def _clash(mark: ScoreMark, following: ScoreMark) -> bool:
    """Return whether two marks of one kind and staff cannot both hold for one voice."""
    if mark.times != following.times or following.start - mark.start > 1e-3:
        return False
    said, other = mark.words.dynamic, following.words.dynamic
    if mark.kind == "hairpin":
        return mark.voice != following.voice and said.hairpin != other.hairpin
    if mark.kind == "technique":
        return mark.words.is_plucked != following.words.is_plucked
    are_signs = mark.text and following.text and not said.step and not other.step
    return bool(are_signs and None not in (said.level, other.level) and said.level != other.level)


def settle_voices(marks: list[ScoreMark]) -> list[ScoreMark]:
    """Keep a voice that the file does not state only on marks that clash with another voice's.

    Return the marks that are overruled, by a clash within one voice.
    """
    rows, overruled = defaultdict(list), []
    for mark in marks:
        rows[mark.kind, mark.staff].append(mark)
    for row in (x for key, x in rows.items() if key[0] in ("level", "hairpin", "technique")):
        for mark, following in pairwise(row):
            if _clash(mark, following) and mark.voice != following.voice:
                mark.is_voice_stated = following.is_voice_stated = True
            elif _clash(mark, following) and mark.text and following.words.is_plain:
                overruled += [mark] * mark.words.is_plain  # words such as `leise` yield to a sign
    for mark in marks:
        mark.voice = mark.voice if mark.is_voice_stated else ""
    return overruled


def _marks_for(
    line: str,
    marks: list[ScoreMark],
    owner: Callable[[ScoreMark], str],
    notes: list[ScoreNote],
    is_keyboard: bool = False,
) -> list[ScoreMark]:
    """Return the marks that a staff or a voice obeys. `owner` tells whose a mark is, if anyone's.

    One that is marked in full obeys its own, and the few of other lines that fall in its rests.
    Any other also obeys the lines above it, or at a keyboard the other hand, unless they clash.
    """
    own: dict[str, list[float]] = defaultdict(list)
    for mark in marks:
        own[mark.kind] += [mark.start] * (owner(mark) == line)
    stated = [mark for mark in marks if mark.kind in ("level", "technique")]
    counts = Counter(map(owner, stated))
    clashes = sum(_clash(a, b) and owner(a) != owner(b) for a, b in pairwise(stated))
    most = max(counts.values(), default=1)
    is_in_full = 2 * counts[line] >= most and (not is_keyboard or 4 * clashes >= most)
    bars = {note.bar for note in notes}

    def obeys(mark: ScoreMark) -> bool:
        if (whose := owner(mark)) == line:
            return True
        starts = own[mark.kind]
        index = bisect_left(starts, mark.start - _TOGETHER_S)
        if index < len(starts) and starts[index] < mark.start + _TOGETHER_S:
            return False
        is_unmarked = mark.start < (own["level"][0] if own["level"] else math.inf)
        if not whose or (is_unmarked and mark.kind != "technique"):
            return True
        if mark.bar not in bars and 2 * counts[whose] < most:
            return True
        return (is_keyboard or _order(whose) < _order(line)) and not is_in_full

    return list(filter(obeys, marks))


def _voices(part: ScorePart, staff: str, is_keyboard: bool) -> Iterator[ScorePart]:
    """Yield each voice of a staff, with the marks that it obeys. Some may be for another staff."""
    notes = [note for note in part.notes + part.graces if note.staff == staff]
    marks = [x for x in part.marks if x.kind != "technique" or x.staff in ("", staff)]
    if any(mark.staff not in ("", staff) for mark in marks):
        marks = _marks_for(staff, marks, lambda mark: mark.staff, notes, is_keyboard)

    def owner(mark: ScoreMark) -> str:
        return mark.voice if mark.staff in ("", staff) else ""

    for voice in sorted({note.voice for note in notes}, key=_order):
        own = [note for note in notes if note.voice == voice]
        is_shared = len(own) == len(notes) or not any(map(owner, marks))
        yield replace(
            part, notes=own, marks=marks if is_shared else _marks_for(voice, marks, owner, own)
        )


def mark_pizzicato(part: ScorePart) -> None:
    """Give the sign `pizzicato` to the notes that are plucked, by their staff, voice and time."""
    if not any(mark.words.is_plucked for mark in part.marks):
        return
    for staff in {note.staff for note in part.notes}:
        for voice in _voices(part, staff, is_keyboard=False):
            marks = [mark for mark in voice.marks if mark.kind == "technique"]
            starts_s = [mark.start for mark in marks]
            for note in voice.notes:
                # The word may have been nudged to the right of its note.
                count = bisect_left(starts_s, note.start + min(note.length / 2, _TOGETHER_S))
                if count and marks[count - 1].words.is_plucked:
                    note.signs |= {"pizzicato"}


def _is_apart(voice: ScorePart, top: ScorePart) -> bool:
    """Return whether any note of a voice is at another level than the staff's top voice."""
    if not any(mark.voice for mark in voice.marks + top.marks):
        return False
    times_s = [note.start + share * note.length for note in voice.notes for share in (0.01, 0.9)]
    own, other = (read_dynamics(x.marks).line.at(times_s) for x in (voice, top))
    return bool(np.abs(own - other).max() > 0.9)


def staves_of(part: ScorePart) -> list[ScorePart]:
    """Split a part by staff, and by voice where voices have different dynamics."""
    staves, parts = sorted({x.staff for x in part.notes + part.graces}, key=_order), []
    for number, staff in enumerate(staves, 1):
        top, *others = _voices(part, staff, is_keyboard=not part.can_swell)
        labels = [f"staff {number}"] * (len(staves) > 1)
        lines = [(top, labels)]
        for count, voice in enumerate(others, 2):
            if _is_apart(voice, top):
                lines.append((voice, [*labels, f"voice {count}"]))
            else:
                top.notes += voice.notes
                top.marks = top.marks + [x for x in voice.marks if x.kind == "accent" and x.voice]
        for line, own_labels in lines:
            notes = sorted(line.notes, key=lambda note: (note.start, note.pitch))
            line.name += f" ({', '.join(own_labels)})" if own_labels else ""
            line.notes = [note for note in notes if "grace" not in note.signs]
            line.graces = [note for note in notes if "grace" in note.signs]
            parts.append(line)
    return parts
