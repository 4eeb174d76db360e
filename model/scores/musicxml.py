"""Reads the notes, dynamics, tempos and repeat signs of a MusicXML file."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ..errors import UserError
from ..music.piece import MAX_PIECE_BEATS, MAX_PIECE_S
from ..music.tempo import TempoMap
from .repeats import read_jumps
from .score import Measure, Score, ScoreMark, ScoreNote, ScorePart
from .tempos import DEFAULT_BPM, stated_bpm, usual_bpm
from .xml_files import read_tree

SCORE_SUFFIXES = (".mxl", ".musicxml", ".xml")

_SEMITONES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
_BEAMS = {"eighth": 1, "16th": 2, "32nd": 3, "64th": 4}
_SNARE = 38
_LONGEST_NOTE_BEATS = 10_000
_GRACE_BEATS = 0.125


def read_score(path: Path, movement_gap_beats: float = 0) -> Score:
    """Read a score. `movement_gap_beats` of silence are added after each final bar line."""
    root = read_tree(path)
    if root.tag not in ("score-partwise", "score-timewise"):
        raise UserError(f"{path} is not a MusicXML score; export it as MusicXML")
    try:
        listed = {entry.get("id"): entry for entry in root.iter("score-part")}
        unlisted = next(iter(listed.values())) if len(listed) == 1 else Element("score-part")
        measures: list[Measure] = []
        parts = [
            _PartReader(listed.get(key, unlisted), measures).read(bars)
            for key, bars in _bars_by_part(root).items()
        ]
        return _score_in_seconds(parts, measures, movement_gap_beats, path)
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


def _pitch_of(written: Element) -> int:
    """Return the MIDI note number of a <pitch> element, before transposition."""
    step = _SEMITONES[(written.findtext("step") or "").strip()]
    alter, octave = float(written.findtext("alter") or 0), int(written.findtext("octave") or 4)
    return step + round(alter) + 12 * (octave + 1)


def _text_of(element: Element, path: str) -> str:
    """Return the text of the child at `path` with its whitespace collapsed, or an empty string."""
    return " ".join((element.findtext(path) or "").split())


def _meter_of(time: Element) -> tuple[int, int] | None:
    """Return a <time> element's (numerator, denominator), or None if it is unusable."""
    counts, units = time.findall("beats"), [x.text for x in time.findall("beat-type")]
    if not units or not set(units) <= {"1", "2", "4", "8", "16", "32"}:
        return None
    unit = max(int(x or 4) for x in units)
    total = sum(
        sum(map(int, re.findall(r"\d+", count.text or ""))) * unit // int(each or 4)
        for count, each in zip(counts, units, strict=False)
    )
    return (total, unit) if 0 < total <= 255 else None


class _PartReader:
    """Reads one part, and fills in the bars that all parts share."""

    def __init__(self, entry: Element, measures: list[Measure]) -> None:
        program = int(entry.findtext("midi-instrument/midi-program") or 0)
        self.part = ScorePart(
            _text_of(entry, "part-name"),
            _text_of(entry, "score-instrument/instrument-name"),
            program - 1 if 1 <= program <= 128 else None,
        )
        self.drum_keys = {
            sound.get("id"): int(key) - 1
            for sound in entry.findall("midi-instrument")
            if (key := sound.findtext("midi-unpitched"))
        }
        self.measures = measures
        self.divisions = 1.0
        self.transposition = 0
        self.meter = 4, 4
        self.bar = 0
        self.cursor = self.last_start = 0.0
        self.pizzicato = False
        self.endings: frozenset[int] = frozenset()
        self.chord: ScoreNote | None = None  # the first note of the latest chord
        self.slurs: set[str] = set()
        self.tied: dict[int, list[ScoreNote]] = defaultdict(list)  # by pitch
        self.graces: list[ScoreNote] = []  # waiting for their main note

    def read(self, bars: list[Element]) -> ScorePart:
        """Read the part's bars and return it, with its times in beats from each bar line."""
        for self.bar, element in enumerate(bars):
            if self.bar == len(self.measures):
                self.measures.append(Measure())
            measure, self.cursor = self.measures[self.bar], 0.0
            measure.endings |= self.endings
            if self.bar > 1 and bars[self.bar - 1].get("number") not in ("0", "1"):
                measure.is_numbered_anew |= element.get("number") in ("0", "1")
            for child in element:
                self._read_child(child, measure)
                measure.beats = max(measure.beats, self.cursor)
            self._place_graces()
            measure.meter = self.meter
        return self.part

    def _beats(self, element: Element, tag: str = "duration") -> float:
        """Return the value of a child such as <duration>, converted from divisions to beats."""
        beats = float(element.findtext(tag) or 0) / self.divisions
        if not abs(beats) <= _LONGEST_NOTE_BEATS:  # NaN too
            raise ValueError(f"a {tag} in bar {self.bar + 1} makes no sense")
        return beats

    def _read_child(self, child: Element, measure: Measure) -> None:
        """Read one element of a bar: a note, cursor move, direction, attributes or bar line."""
        if child.tag == "note":
            self._read_note(child)
        elif child.tag in ("backup", "forward"):
            self._place_graces()
            by_beats = self._beats(child) * (-1 if child.tag == "backup" else 1)
            self.cursor = max(self.cursor + by_beats, 0)
        elif child.tag in ("direction", "sound"):
            start = self.cursor + self._beats(child, "offset")
            self._read_marks(child, start, child.findtext("staff") or "1")
            measure.signs |= read_jumps(child)
            if 10 <= (bpm := stated_bpm(child)) <= 600:
                measure.tempos[self.cursor] = bpm
        elif child.tag == "attributes":
            self._read_attributes(child)
        elif child.tag == "barline":
            self._read_barline(child, measure)

    def _read_attributes(self, element: Element) -> None:
        """Update the divisions, metre and transposition from an <attributes> element."""
        self.divisions = float(element.findtext("divisions") or self.divisions)
        if (time := element.find("time")) is not None:
            self.meter = _meter_of(time) or self.meter
        if (transpose := element.find("transpose")) is not None:
            octaves = int(transpose.findtext("octave-change") or 0)
            self.transposition = round(float(transpose.findtext("chromatic") or 0)) + 12 * octaves

    def _read_barline(self, element: Element, measure: Measure) -> None:
        """Record a bar line's repeat, ending bracket, jump signs or final bar on the measure."""
        repeat, ending = element.find("repeat"), element.find("ending")
        measure.signs |= read_jumps(element)
        if repeat is None:
            measure.ends_movement |= element.findtext("bar-style") == "light-heavy"
        elif repeat.get("direction") == "forward":
            measure.starts_repeat = True
            self.endings = frozenset()
        else:
            measure.repeat_times = max(int(repeat.get("times") or 2), 1)
            self.endings = frozenset()
        if ending is not None:
            numbers = frozenset(map(int, re.findall(r"\d+", ending.get("number", ""))))
            self.endings = numbers if ending.get("type") == "start" else frozenset()
            measure.endings = self.endings or measure.endings

    def _read_marks(self, element: Element, start: float, staff: str) -> None:
        """Add the element's dynamics, wedges and words to the part, and follow pizz. and arco."""
        for found in element.iter():
            if found.tag == "dynamics":
                kind, text = "dynamic", "".join(sign.text or sign.tag for sign in found)
            elif found.tag == "wedge":
                kind, text = "wedge", found.get("type", "")
            elif found.tag == "words":
                kind, text = "words", found.text or ""
            else:
                continue
            text = text.strip().lower()
            if switch := re.search(r"\b(pizz|arco)", text):
                self.pizzicato = switch[1] == "pizz"
            self.part.marks.append(ScoreMark(start, self.bar, kind, text, staff))

    def _read_note(self, element: Element) -> None:
        """Read a <note>: advance the cursor and add the note, unless it is a rest or a cue note."""
        child = {each.tag: each for each in element}
        length, is_grace = self._beats(element), "grace" in child
        if "chord" not in child:
            if not is_grace:
                self._place_graces()
            self.last_start, self.cursor = self.cursor, self.cursor + length
        staff = element.findtext("staff") or "1"
        signs = self._read_notations(element, staff)
        if "pitch" not in child:
            self.slurs.clear()
        if "rest" in child or "cue" in child or (length <= 0 and not is_grace):
            return
        if not 0 <= (pitch := self._sounding_pitch(child)) <= 127:
            return
        note = ScoreNote(self.last_start, length, pitch, self.bar, bool(self.slurs), signs, staff)
        if is_grace:
            count = self.graces[-1].length if self.graces else 0
            note.length = count + ("chord" not in child)  # its place in the group, for now
            self.graces.append(note)
            return
        self.part.syllables += "lyric" in child
        if "tremolo" in signs:
            self._read_tremolo(element, note)
        if "chord" in child and (first := self.chord):  # a chord's signs stand on its first note
            note.signs = note.signs | first.signs - {"tied over"}
            note.stroke_beats = first.stroke_beats or note.stroke_beats
        else:
            self.chord = note
        self._add(note, {tie.get("type") for tie in element.findall("tie")})

    def _read_notations(self, note: Element, staff: str) -> frozenset[str]:
        """Return a note's signs, such as staccato. Also record its marks and update open slurs."""
        signs = {"pizzicato"} if self.pizzicato or note.get("pizzicato") == "yes" else set()
        for notations in note.findall("notations"):
            self._read_marks(notations, self.last_start, staff)
            signs.update(sign.tag for sign in notations.iter())
            for slur in sorted(notations.findall("slur"), key=lambda s: s.get("type") == "start"):
                change = self.slurs.discard if slur.get("type") == "stop" else self.slurs.add
                change(slur.get("number", "1"))
        return frozenset(signs)

    def _sounding_pitch(self, child: dict[str, Element]) -> int:
        """Return a note's transposed MIDI pitch. If it is unpitched, mark the part as drums."""
        if "pitch" in child:
            return _pitch_of(child["pitch"]) + self.transposition
        self.part.is_drums = True
        default_key = next(iter(self.drum_keys.values()), _SNARE)
        if "instrument" in child:
            return self.drum_keys.get(child["instrument"].get("id"), default_key)
        return default_key

    def _read_tremolo(self, element: Element, note: ScoreNote) -> None:
        """Set a tremolo note's stroke length, and mark it if it is half of a two-note tremolo."""
        tremolo = next(element.iter("tremolo"))
        beams = min(int(tremolo.text or 3) or 3, 4) + _BEAMS.get(element.findtext("type") or "", 0)
        note.stroke_beats = 0.5**beams
        if (kind := tremolo.get("type", "single")) in ("start", "stop"):
            note.signs |= {f"tremolo {kind}"}
        else:  # a triplet's strokes are triplets
            actual = float(element.findtext("time-modification/actual-notes") or 1)
            normal = float(element.findtext("time-modification/normal-notes") or 1)
            note.stroke_beats *= normal / actual

    def _add(self, note: ScoreNote, ties: set[str | None]) -> None:
        """Add a note, or lengthen the one that is tied to it."""
        waiting = self.tied[note.pitch]
        candidates = (x for x in waiting if self._can_tie(x, note))
        before = next(candidates, None) if "stop" in ties else None
        if before:
            waiting.remove(before)
            before.length += note.length
            before.slurred, note = note.slurred, before
        else:
            note.signs |= {"tied over"} if "stop" in ties else set()
            self.part.notes.append(note)
        waiting[:] = [*waiting[-3:], note] if "start" in ties else waiting

    def _can_tie(self, before: ScoreNote, note: ScoreNote) -> bool:
        """Return whether `note` starts where `before` ends, and has the same tremolo strokes."""
        between = sum(measure.beats for measure in self.measures[before.bar : note.bar])
        gap_beats = between + note.start - before.start - before.length
        return abs(gap_beats) < 0.02 and before.stroke_beats == note.stroke_beats

    def _place_graces(self) -> None:
        """Add the pending grace notes to the part, timed just before their main note."""
        count = self.graces[-1].length if self.graces else 0
        for grace in self.graces:
            grace.start -= (count - grace.length + 1) * _GRACE_BEATS
            grace.length, grace.signs = _GRACE_BEATS, grace.signs | {"grace"}
        self.part.graces += self.graces
        self.graces = []


def _score_in_seconds(
    parts: list[ScorePart], measures: list[Measure], gap_beats: float, path: Path
) -> Score:
    """Lay the bars end to end, convert the parts to seconds in place, and return the score."""
    beats = 0.0
    for measure in measures:
        written_beats = measure.beats or 4 * measure.meter[0] / measure.meter[1]
        measure.start_beats = beats
        measure.beats = round(written_beats + measure.ends_movement * gap_beats, 9)
        beats = round(measure.end_beats, 9)
    tempo = _tempo_of(parts, measures)
    if beats > MAX_PIECE_BEATS or tempo.seconds(beats) > MAX_PIECE_S:
        raise UserError(f"{path} lasts over {MAX_PIECE_S // 3600} hours; split it into movements")
    for part in parts:
        notes = part.notes + part.graces
        starts = np.array([max(measures[x.bar].start_beats + x.start, 0) for x in notes])
        spans_s = tempo.seconds([starts, starts + [note.length for note in notes]]).T.tolist()
        for note, (start_s, end_s) in zip(notes, spans_s, strict=True):
            note.start, note.length = start_s, end_s - start_s
        marks_s = tempo.seconds([max(measures[x.bar].start_beats + x.start, 0) for x in part.marks])
        for mark, start_s in zip(part.marks, marks_s.tolist(), strict=True):
            mark.start = start_s
        part.notes.sort(key=lambda note: (note.start, note.pitch))
        part.marks.sort(key=lambda mark: mark.start)
    return Score(parts, measures, tempo)


def _tempo_of(parts: list[ScorePart], measures: list[Measure]) -> TempoMap:
    """Build the score's tempo map. Words such as Allegro count only if no tempo is a number."""
    tempos = {x.start_beats + at: bpm for x in measures for at, bpm in x.tempos.items()} or {
        max(measures[mark.bar].start_beats + mark.start, 0): bpm
        for part in parts
        for mark in part.marks
        if mark.kind == "words" and (bpm := usual_bpm(mark.text))
    }
    meters = tuple(measure.meter_at(measure.start_beats) for measure in measures)
    return TempoMap(
        tuple(sorted(({0.0: DEFAULT_BPM} | tempos).items())), meters or TempoMap().meters
    )
