"""Defines a score as it is written: each bar once, with its times in seconds."""

from dataclasses import dataclass, field, replace

from ..music.instruments import AUTO, identify, unsustained_kind
from ..music.notes import Note
from ..music.tempo import Meter, TempoMap

MOVEMENT_GAP_BEATS = 16  # of silence, which training puts after a final bar line
_STACCATO_SHARE = 0.55


@dataclass
class ScoreNote:
    """A written note, with any notes tied to it merged in."""

    start: float  # beats from its bar line while reading, then seconds
    length: float
    pitch: int
    bar: int
    slurred: bool  # to the next note
    signs: frozenset[str]  # staccato, accent, fermata, pizzicato, grace...
    staff: str = "1"
    stroke_beats: float = 0.0  # the length of each stroke, in a tremolo

    @property
    def is_staccato(self) -> bool:
        return bool(self.signs & {"staccato", "staccatissimo", "spiccato"}) and not self.slurred

    @property
    def is_accented(self) -> bool:
        return bool(self.signs & {"accent", "strong-accent"})

    def as_played(self) -> Note:
        """Return it as a `Note` for training, shortened if it is staccato.

        The velocity is fixed, or it would give away the level.
        """
        length_s = self.length * (_STACCATO_SHARE if self.is_staccato else 1)
        return Note(self.start, length_s, self.pitch, 80)


@dataclass
class ScoreMark:
    """A dynamic, a wedge or a text direction in a part."""

    start: float
    bar: int
    kind: str  # dynamic, wedge or words
    text: str
    staff: str = "1"


@dataclass
class Measure:
    """One written bar, with the signs that say where playing goes on after it."""

    start_beats: float = 0.0
    beats: float = 0.0
    meter: tuple[int, int] = (4, 4)
    ends_movement: bool = False
    is_numbered_anew: bool = False  # it opens a movement, whatever bar line stands before it
    tempos: dict[float, float] = field(default_factory=dict)  # bpm, by beats from the bar line
    starts_repeat: bool = False
    repeat_times: int = 0  # how often the bars up to here are played; 0 with no repeat sign
    endings: frozenset[int] = frozenset()  # the numbers on the bracket over it
    signs: set[str] = field(default_factory=set)  # segno, coda, tocoda, fine, dacapo, dalsegno

    @property
    def end_beats(self) -> float:
        return self.start_beats + self.beats

    def meter_at(self, start_beats: float) -> Meter:
        """Return a metre at `start_beats` that fits the bar's real length, even in a pickup."""
        fitting = (x for x in (self.meter[1], 8, 16, 32) if abs(self.beats * x / 4 % 1) < 1e-3)
        denominator = next(fitting, self.meter[1])
        numerator = min(max(round(self.beats * denominator / 4), 1), 255)
        return Meter(start_beats, numerator, denominator)


@dataclass
class ScorePart:
    """One instrument's notes and marks in a score."""

    title: str  # as printed beside the staff
    instrument: str  # the sound that the notation program gave it
    program: int | None
    syllables: int = 0
    is_drums: bool = False  # it has notes of no pitch
    notes: list[ScoreNote] = field(default_factory=list)
    graces: list[ScoreNote] = field(default_factory=list)
    marks: list[ScoreMark] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.title} {self.instrument}".strip()

    @property
    def is_sung(self) -> bool:
        """Whether it is a vocal part: over a third of its notes have lyrics."""
        return self.syllables > len(self.notes) / 3

    @property
    def can_swell(self) -> bool:
        """Whether its sound is sustained. An unknown instrument on two staves is a keyboard."""
        if self.is_drums or unsustained_kind(self.name, self.program):
            return False
        staves = {note.staff for note in self.notes}
        return len(staves) == 1 or identify(self.name, self.program) != AUTO

    def staves(self) -> list["ScorePart"]:
        """Split the part by staff. A staff with no dynamics gets all the part's marks."""
        parts = []
        for staff in sorted({note.staff for note in self.notes}):
            own = [mark for mark in self.marks if mark.staff == staff]
            marks = own if any(mark.kind == "dynamic" for mark in own) else self.marks
            notes, graces = ([x for x in y if x.staff == staff] for y in (self.notes, self.graces))
            parts.append(replace(self, notes=notes, graces=graces, marks=marks))
        return parts


@dataclass
class Score:
    """A score's parts, with the bars and the tempo map that they share."""

    parts: list[ScorePart]
    measures: list[Measure]
    tempo: TempoMap

    def movements(self) -> list[list[Measure]]:
        """Return the bars of each movement."""
        movements: list[list[Measure]] = [[]]
        for measure in self.measures:
            movements[-1].append(measure)
            movements += [[]] if measure.ends_movement else []
        return [measures for measures in movements if measures]
