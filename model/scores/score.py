"""Defines a score as it is written: each bar once, with its times in seconds."""

from dataclasses import dataclass, field
from typing import Literal

from ..music.notes import Note
from ..music.tempo import Meter, TempoMap
from ..music.words import Words

MOVEMENT_GAP_BEATS = 16  # of silence, which training puts after a final bar line
MAX_PLAYED_BARS, MAX_PLAYED_NOTES, MAX_TRACKS = 20_000, 1_000_000, 1_000
_STACCATO_SHARE = 0.55

MarkKind = Literal["level", "accent", "hairpin", "technique", "tempo", "words"]


@dataclass(slots=True)
class ScoreNote:
    """A written note, with any notes tied to it merged in."""

    start: float  # in beats while reading, then in seconds
    length: float
    pitch: int
    bar: int
    slurred: bool  # to the next note
    signs: frozenset[str]  # staccato, accent, fermata, pizzicato, grace...
    staff: str = "1"
    voice: str = "1"
    stroke_beats: float = 0.0  # the length of each stroke, in a tremolo
    times: frozenset[int] = frozenset()  # the times through a repeat that play it; none is all
    instrument: str = ""  # its id, where the file gives one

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


@dataclass(slots=True)
class ScoreMark:
    """One instruction in a part. A text such as `p cresc.` gives several."""

    start: float
    bar: int
    kind: MarkKind
    words: Words
    text: str = ""  # empty where nothing is printed
    staff: str = ""  # empty for all
    voice: str = ""
    is_voice_stated: bool = False  # or else it is that of the next note
    times: frozenset[int] = frozenset()
    is_wedge: bool = False
    end: float | None = None  # of its wedge or its dashes


def meter_beat(meter: tuple[int, int]) -> float:
    """Return the length of a metre's beat in quarters. In 6/8 it is a dotted quarter."""
    is_compound = meter[0] > 3 and not meter[0] % 3 and meter[1] > 4
    return (12 if is_compound else 4) / meter[1]


@dataclass
class Measure:
    """One written bar, with the signs that say where playing goes on after it."""

    index: int = 0
    start_beats: float = 0.0
    beats: float = 0.0
    meter: tuple[int, int] = (4, 4)
    ends_movement: bool = False
    is_numbered_anew: bool = False  # it opens a movement, whatever bar line stands before it
    starts_repeat: bool = False
    repeat_times: int = 0  # how often the bars up to here are played; 0 with no repeat sign
    repeats_after_jump: bool = False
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

    name: str
    program: int | None  # with the name, it tells the instrument
    is_sung: bool = False
    can_swell: bool = True
    is_drums: bool = False  # its notes have no pitch
    notes: list[ScoreNote] = field(default_factory=list)
    graces: list[ScoreNote] = field(default_factory=list)
    marks: list[ScoreMark] = field(default_factory=list)


@dataclass
class Score:
    """A score's parts, with the bars and the tempo map that they share."""

    parts: list[ScorePart]
    measures: list[Measure]
    tempo: TempoMap
    unobeyed: list[ScoreMark]  # the texts that look like instructions, and are not played

    def movements(self) -> list[list[Measure]]:
        """Return the bars of each movement."""
        movements: list[list[Measure]] = [[]]
        for measure in self.measures:
            movements[-1].append(measure)
            movements += [[]] if measure.ends_movement else []
        return [measures for measures in movements if measures]
