"""Reads the bars of one part in the file's order, and notes where in them each thing stands."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ..music.words import NIENTE, NOTE_BEATS, Dynamic, Words
from .directions import marks_of, times_of
from .repeats import read_jumps
from .score import Measure, ScoreMark, ScoreNote, meter_beat

_SEMITONES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
_BEAMS = {"eighth": 1, "16th": 2, "32nd": 3, "64th": 4}
_LONGEST_NOTE_BEATS = 10_000
_GRACE_BEATS = 0.125
_MOST_OPEN_LINES = 16  # as MusicXML numbers them


class Place(NamedTuple):
    bar: int
    beats: float  # from the bar line


class Transposition(NamedTuple):
    place: Place
    staff: str  # empty for all
    semitones: tuple[int, ...]  # two where it is doubled at the octave


class RepeatSign(NamedTuple):
    """The start of the signs that repeat some bars or beats, or with neither their end."""

    place: Place
    staff: str  # empty for all
    bars: int = 0
    beats: float = 0.0


@dataclass
class WrittenPart:
    """What a part's bars hold. Notes and marks start in beats from their bar lines."""

    notes: list[ScoreNote] = field(default_factory=list)
    marks: list[ScoreMark] = field(default_factory=list)
    line_ends: list[tuple[ScoreMark, Place]] = field(default_factory=list)
    transpositions: list[Transposition] = field(default_factory=list)
    repeat_signs: list[RepeatSign] = field(default_factory=list)
    new_sounds: list[tuple[Place, str]] = field(default_factory=list)


def _pitch_of(written: Element) -> int:
    """Return the MIDI note number of a <pitch> element, before transposition."""
    step = _SEMITONES[(written.findtext("step") or "").strip()]
    alter, octave = float(written.findtext("alter") or 0), int(written.findtext("octave") or 4)
    return step + round(alter) + 12 * (octave + 1)


def _position_of(unpitched: Element | None) -> int:
    """Return the treble clef's pitch at an <unpitched> note's place on the staff."""
    step = "B" if unpitched is None else unpitched.findtext("display-step", "B")
    octave = 4 if unpitched is None else int(unpitched.findtext("display-octave") or 4)
    return _SEMITONES.get(step.strip(), 11) + 12 * (octave + 1)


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


class _LineEnd(NamedTuple):
    """The start or the stop of a wedge or of dashes."""

    place: Place
    number: str
    staff: str
    marks: list[ScoreMark]  # those that it starts; none at a stop
    is_niente: bool


class PartReader:
    """Reads one part, and fills in the `measures` that all parts share."""

    def __init__(self, measures: list[Measure]) -> None:
        self.part, self.measures = WrittenPart(), measures
        self.divisions = 1.0
        self.meter = 4, 4
        self.bar = 0
        self.cursor = self.last_start = 0.0
        self.endings: frozenset[int] = frozenset()
        self.chord: ScoreNote | None = None  # the first note of the latest chord
        self.slurs: dict[tuple[str, str], set[str]] = {}  # the open ones, by staff and voice
        self.lines: dict[str, list[_LineEnd]] = {"wedge": [], "dashes": []}
        self.graces: list[ScoreNote] = []  # waiting for their main note
        self.unvoiced: list[ScoreMark] = []  # waiting for the next note's voice

    def read(self, bars: list[Element]) -> WrittenPart:
        """Read the part's bars."""
        for self.bar, element in enumerate(bars):
            if self.bar == len(self.measures):
                self.measures.append(Measure(self.bar))
            measure, self.cursor = self.measures[self.bar], 0.0
            measure.endings |= self.endings
            if self.bar > 1 and bars[self.bar - 1].get("number") not in ("0", "1"):
                measure.is_numbered_anew |= element.get("number") in ("0", "1")
            for child in element:
                self._read_child(child, measure)
                if self.cursor > measure.beats:
                    measure.beats = self.cursor
            self._place_graces()
            measure.meter, self.unvoiced = self.meter, []
        for ends in self.lines.values():
            self._join_lines(ends)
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
            self.cursor, self.unvoiced = max(self.cursor + by_beats, 0), []
        elif child.tag in ("direction", "sound"):
            self._read_direction(child, measure)
        elif child.tag == "attributes":
            self._read_attributes(child)
        elif child.tag == "barline":
            self._read_barline(child, measure)

    def _read_attributes(self, element: Element) -> None:
        """Read the divisions, the metre, transpositions, and signs that repeat bars or beats."""
        self.divisions = float(element.findtext("divisions") or self.divisions)
        if (time := element.find("time")) is not None:
            self.meter = _meter_of(time) or self.meter
        here = Place(self.bar, self.cursor)
        for transpose in element.findall("transpose"):
            octaves = int(transpose.findtext("octave-change") or 0)
            shift = round(float(transpose.findtext("chromatic") or 0)) + 12 * octaves
            doubles = (12 if x.get("above") == "yes" else -12 for x in transpose.findall("double"))
            semitones = shift, *(shift + octave for octave in doubles)
            self.part.transpositions += [
                Transposition(here, transpose.get("number", ""), semitones)
            ]
        for style in element.findall("measure-style"):
            for sign in (x for x in style if x.tag in ("measure-repeat", "beat-repeat")):
                repeat = RepeatSign(here, style.get("number", ""))
                if sign.get("type") == "start" and sign.tag == "measure-repeat":
                    repeat = repeat._replace(bars=int((sign.text or "").strip() or 1))
                elif sign.get("type") == "start":
                    beat = NOTE_BEATS.get(sign.findtext("slash-type", ""), meter_beat(self.meter))
                    repeat = repeat._replace(
                        beats=beat * (2 - 0.5 ** len(sign.findall("slash-dot")))
                    )
                self.part.repeat_signs.append(repeat)
        for directive in element.findall("directive"):
            self.part.marks += marks_of(directive, self.bar, self.cursor)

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
            measure.repeats_after_jump = repeat.get("after-jump") == "yes"
            self.endings = frozenset()
        if ending is not None:
            numbers = frozenset(map(int, re.findall(r"\d+", ending.get("number", ""))))
            self.endings = numbers if ending.get("type") == "start" else frozenset()
            measure.endings = self.endings or measure.endings

    def _read_direction(self, element: Element, measure: Measure) -> None:
        """Read a <direction> or a <sound>: its marks, its jumps, and the lines that it draws."""
        here = Place(self.bar, self.cursor + self._beats(element, "offset"))
        jumps = read_jumps(element)
        measure.signs |= jumps
        marks = marks_of(element, *here)
        if jumps:  # `Allegro da capo` names the place to go back to
            marks = [x for x in marks if x.kind != "tempo" or x.words.tempo.number]
        for mark in marks:
            mark.start = self._tempo_place(element) if mark.kind == "tempo" else mark.start
        for sound in element.iter("sound"):
            measure.starts_repeat |= sound.get("forward-repeat") == "yes"
            changes = sound.findall("instrument-change/instrument-sound")
            self.part.new_sounds += [(here, change.text or "") for change in changes]
        for line in (*element.iter("wedge"), *element.iter("dashes")):
            stops, is_wedge = line.get("type") == "stop", line.tag == "wedge"
            started = [x for x in marks if x.kind == "hairpin" and x.is_wedge == is_wedge]
            if stops or (started and line.get("type") != "continue"):
                number, staff = line.get("number", "1"), element.findtext("staff", "")
                end = _LineEnd(
                    here, number, staff, started * (not stops), line.get("niente") == "yes"
                )
                self.lines[line.tag].append(end)
        self.part.marks += marks
        self.unvoiced += [mark for mark in marks if not mark.is_voice_stated]

    def _tempo_place(self, element: Element) -> float:
        """Return where in the bar a direction's tempo begins. An offset may be only for the eye."""
        for sound in element.iter("sound"):
            if sound.find("offset") is not None:
                return self.cursor + self._beats(sound, "offset")
        beats = self._beats(element, "offset")
        is_heard = next((x.get("sound") for x in element.findall("offset")), None)
        is_meant = is_heard == "yes" or (is_heard is None and abs(beats) >= 1)
        return self.cursor + beats * is_meant

    def _join_lines(self, ends: list[_LineEnd]) -> None:
        """Give the lines their stops, which in the file may stand before them."""
        opened: list[_LineEnd] = []
        for end in sorted(ends, key=lambda end: (end.place, bool(end.marks))):
            fitting = [x for x in opened if x.number == end.number]
            if end.marks:
                opened = [end, *opened[:_MOST_OPEN_LINES]]
            elif fitting:
                start = max(fitting, key=lambda x: x.staff == end.staff)
                opened = [x for x in opened if x is not start]
                for mark in start.marks:
                    self.part.line_ends.append((mark, end.place))
                    if end.is_niente and mark.words.dynamic.hairpin < 0:
                        mark.words = Words(Dynamic(hairpin=-1, goal=NIENTE))

    def _read_note(self, element: Element) -> None:
        """Read a <note>: advance the cursor and add the note, unless it is a rest or a cue note."""
        child = {each.tag: each for each in element}
        length, is_grace = self._beats(element), "grace" in child
        if "chord" not in child:
            if not is_grace:
                self._place_graces()
            self.last_start, self.cursor = self.cursor, self.cursor + length
        staff = (element.findtext("staff") or "1").strip()
        voice = (element.findtext("voice") or "1").strip()
        signs = self._read_notations(element, staff, voice) if "notations" in child else set()
        while self.unvoiced:
            self.unvoiced.pop().voice = voice
        if "pitch" in child:
            pitch = _pitch_of(child["pitch"])
        else:
            self.slurs.pop((staff, voice), None)
            pitch = _position_of(child.get("unpitched"))
            signs.add("unpitched")
        if "rest" in child or "cue" in child or (length <= 0 and not is_grace):
            return
        if "tie" in child:
            signs.update(f"tie {tie.get('type')}" for tie in element.findall("tie"))
        if "lyric" in child:
            signs.add("lyric")
        if element.get("pizzicato") == "yes" or "snap-pizzicato" in signs:
            signs.add("pizzicato")
        is_slurred = bool(self.slurs.get((staff, voice)))
        note = ScoreNote(
            self.last_start, length, pitch, self.bar, is_slurred, frozenset(signs), staff, voice
        )
        if element.get("time-only"):
            note.times = times_of(element)
        if "instrument" in child:
            note.instrument = child["instrument"].get("id", "")
        if is_grace:
            count = self.graces[-1].length if self.graces else 0
            note.length = count + ("chord" not in child)  # its place in the group, for now
            self.graces.append(note)
            return
        if "tremolo" in signs:
            self._read_tremolo(element, note)
        if "chord" in child and (first := self.chord):  # a chord's signs stand on its first note
            note.signs |= first.signs - {"tie start", "tie stop", "unpitched", "lyric"}
            note.stroke_beats = first.stroke_beats or note.stroke_beats
        else:
            self.chord = note
        self.part.notes.append(note)

    def _read_notations(self, note: Element, staff: str, voice: str) -> set[str]:
        """Return a note's signs, such as staccato. Also record its marks and update open slurs."""
        signs: set[str] = set()
        for notations in note.findall("notations"):
            signs.update([sign.tag for sign in notations.iter()])
            for dynamics in notations.findall("dynamics"):
                marks = marks_of(dynamics, self.bar, self.last_start)
                self.part.marks += [replace(x, staff=staff, voice=voice) for x in marks]
        if "slur" in signs:
            own = self.slurs.setdefault((staff, voice), set())
            for slur in sorted(note.iter("slur"), key=lambda slur: slur.get("type") == "start"):
                number = slur.get("number", "1")
                if slur.get("type") != "stop":
                    own.add(number)
                else:  # it may have begun in another voice
                    next((x for x in (own, *self.slurs.values()) if number in x), own).discard(
                        number
                    )
        return signs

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

    def _place_graces(self) -> None:
        """Add the pending grace notes to the part, timed just before their main note."""
        count = self.graces[-1].length if self.graces else 0
        for grace in self.graces:
            grace.start -= (count - grace.length + 1) * _GRACE_BEATS
            grace.length, grace.signs = _GRACE_BEATS, grace.signs | {"grace"}
        self.part.notes += self.graces
        self.graces = []
