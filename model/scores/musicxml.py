"""Reads a MusicXML file as a score: its parts, their notes and marks, and its tempos."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ..errors import UserError
from ..music.piece import MAX_PIECE_BEATS, MAX_PIECE_S
from ..music.tempo import TempoMap
from .bars import PartReader, Place, WrittenPart
from .instruments import name_apart, parts_of
from .repeats import playing_order, times_through
from .score import (
    MAX_PLAYED_BARS,
    MAX_PLAYED_NOTES,
    MAX_TRACKS,
    Measure,
    Score,
    ScoreMark,
    ScorePart,
)
from .sounding import beats_of, repeated_notes, tied_notes, transposed_notes
from .staves import mark_pizzicato, settle_voices
from .tempos import read_tempos
from .xml_files import read_tree

SCORE_SUFFIXES = (".mxl", ".musicxml", ".xml")
_MOST_VOICES = 100  # of one part, over all its staves


def read_score(path: Path, movement_gap_beats: float = 0) -> Score:
    """Read a score. `movement_gap_beats` of silence are added after each final bar line."""
    root = read_tree(path)
    if root.tag not in ("score-partwise", "score-timewise"):
        raise UserError(f"{path} is not a MusicXML score; export it as MusicXML")
    bars = _bars_by_part(root)
    if len(bars) > MAX_TRACKS:
        raise UserError(f"{path} has over {MAX_TRACKS:,} parts; export fewer at a time")
    if max(map(len, bars.values()), default=0) > MAX_PLAYED_BARS:
        raise UserError(f"{path} has over {MAX_PLAYED_BARS:,} bars; split it up")
    listed = {entry.get("id"): entry for entry in root.findall("part-list/score-part")}
    unlisted = next(iter(listed.values())) if len(listed) == 1 else Element("score-part")
    try:
        measures: list[Measure] = []
        written = [
            (listed.get(key, unlisted), PartReader(measures).read(x)) for key, x in bars.items()
        ]
        _lay_out(measures, movement_gap_beats)
        return _score_of(written, measures, path) if measures else Score([], [], TempoMap(), [])
    except (LookupError, ValueError, ArithmeticError) as error:
        raise UserError(f"{path} is damaged ({error}); export it again") from None


def _bars_by_part(root: Element) -> dict[str | None, list[Element]]:
    """Return each part's bar elements by part id, for partwise and timewise scores alike."""
    bars: dict[str | None, list[Element]] = defaultdict(list)
    for part in root.findall("part"):
        bars[part.get("id")] += part.findall("measure")
    for part in root.findall("measure/part"):  # a timewise score
        bars[part.get("id")].append(part)
    return bars


def _lay_out(measures: list[Measure], gap_beats: float) -> None:
    """Lay the bars end to end."""
    beats = 0.0
    for measure in measures:
        written_beats = measure.beats or 4 * measure.meter[0] / measure.meter[1]
        measure.start_beats = beats
        measure.beats = round(written_beats + measure.ends_movement * gap_beats, 9)
        beats = round(measure.end_beats, 9)


def _score_of(
    written: list[tuple[Element, WrittenPart]], measures: list[Measure], path: Path
) -> Score:
    """Return the score of the <score-part> elements and their bars."""
    too_long = f"{path} lasts over {MAX_PIECE_S // 3600} hours; split it into movements"
    if measures[-1].end_beats > MAX_PIECE_BEATS:
        raise UserError(too_long)
    order = list(islice(playing_order(measures), MAX_PLAYED_BARS + 1))
    plays = {bar.index: time for bar, time in zip(order, times_through(order), strict=True)}
    parts: list[ScorePart] = []
    unobeyed, room = [], MAX_PLAYED_NOTES
    for entry, part in written:
        if len({(note.staff, note.voice) for note in part.notes}) > _MOST_VOICES:
            raise UserError(f"{path} has a part of over {_MOST_VOICES} voices; split it up")
        _place_in_beats(part, measures)
        part.notes += islice(repeated_notes(part, measures), room + 1)
        if (room := room - len(part.notes)) < 0:
            raise UserError(f"{path} plays over {MAX_PLAYED_NOTES:,} notes; split it up")
        part.notes.sort(key=lambda note: note.start)
        part.notes = list(transposed_notes(part, measures))
        unobeyed += [*_settle_times(part, plays), *settle_voices(part.marks)]
        new_sounds = [(beats_of(place, measures), sound) for place, sound in part.new_sounds]
        parts += parts_of(entry, part.notes, part.marks, new_sounds)
    marks = [mark for _, part in written for mark in part.marks]
    tempos, left_out = read_tempos([mark for mark in marks if mark.kind == "tempo"], measures)
    meters = tuple(measure.meter_at(measure.start_beats) for measure in measures)
    tempo = TempoMap(tuple(sorted(tempos.items())), meters)
    if tempo.seconds(measures[-1].end_beats) > MAX_PIECE_S:
        raise UserError(too_long)
    spans_s = tempo.seconds([(x.start, x.end or 0) for x in marks]).tolist()
    for mark, (start_s, end_s) in zip(marks, spans_s, strict=True):
        mark.start, mark.end = start_s, mark.end and end_s
    for each in parts:
        _place_in_seconds(each, tempo)
        mark_pizzicato(each)
    name_apart(parts)
    return Score(parts, measures, tempo, sorted(unobeyed + left_out, key=lambda mark: mark.bar))


def _place_in_beats(part: WrittenPart, measures: list[Measure]) -> None:
    """Count the part's notes and marks from the top, and put them in order."""
    for note in part.notes:
        note.start = max(measures[note.bar].start_beats + note.start, 0)
    for mark in part.marks:
        mark.start = round(beats_of(Place(mark.bar, mark.start), measures), 9)
    for mark, place in part.line_ends:
        mark.end = round(beats_of(place, measures), 9)
    part.notes.sort(key=lambda note: note.start)
    part.marks.sort(key=lambda mark: mark.start)


def _settle_times(part: WrittenPart, plays: dict[int, int]) -> Iterator[ScoreMark]:
    """Yield the part's marks that are not obeyed, and drop those for a time that never comes.

    `plays` has the last time through each bar. A note for a later time is played all the same.
    """
    limited = [note for note in part.notes if note.times]
    for note in limited:
        note.times = note.times if min(note.times) <= plays.get(note.bar, 1) else frozenset()
    bars = {note.bar for note in limited if note.times}
    counts = Counter((mark.start, mark.text) for mark in part.marks if mark.times)
    kept = []
    for mark in part.marks:
        if mark.kind == "words":
            is_bare = mark.words.is_plain and counts[mark.start, mark.text] == 1  # `2nd time only`
            is_left_out = mark.words.leaves_out and not mark.words.tempo.number
            is_obeyed = not is_left_out and not (is_bare and mark.bar not in bars)
        elif mark.kind in ("tempo", "technique"):
            is_obeyed = not mark.times or mark.times >= {*range(1, plays.get(mark.bar, 1) + 1)}
        else:
            is_obeyed = not mark.times or min(mark.times) <= plays.get(mark.bar, 1)
        kept += [mark] if is_obeyed or mark.kind == "words" else []
        yield from () if is_obeyed else [mark]
    part.marks = kept


def _place_in_seconds(part: ScorePart, tempo: TempoMap) -> None:
    """Tie the part's notes, set its grace notes apart, and convert them all to seconds."""
    part.graces = [note for note in part.notes if "grace" in note.signs]
    part.notes.sort(key=lambda note: note.start)
    part.notes = tied_notes([note for note in part.notes if "grace" not in note.signs])
    notes = part.notes + part.graces
    starts = np.array([note.start for note in notes])
    spans_s = tempo.seconds([starts, starts + [note.length for note in notes]]).T.tolist()
    for note, (start_s, end_s) in zip(notes, spans_s, strict=True):
        note.start, note.length = start_s, end_s - start_s
    part.notes.sort(key=lambda note: (note.start, note.pitch))
