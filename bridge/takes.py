"""One channel's remembered passes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..model.curve import Curve, Floats
from ..model.sections import Section
from ..model.steps import Steps, steps_of
from . import limits

START, LENGTH, PITCH, VELOCITY, POSITION = range(5)


@dataclass(eq=False)
class Take:
    """A passage as it was last played. Only its curve ever changes; an edit makes a new take."""

    notes: Floats  # [notes, 5], the first at 0 s; POSITION is in beats, and NaN where unknown
    sections: tuple[Section, ...] = ()
    bar_lines_s: tuple[float, ...] = ()
    cut_s: float | None = None  # where a stop cut it off, so that its ending is not the music's
    curve: Curve | None = field(default=None, repr=False)
    shaped_for: object = None  # the settings and model behind `curve`

    @cached_property
    def end_s(self) -> float:
        return float((self.notes[:, START] + self.notes[:, LENGTH]).max())

    @cached_property
    def steps(self) -> Steps:
        return steps_of(self.notes[:, :POSITION])

    @cached_property
    def starts_s(self) -> Floats:
        return self.notes[:, START].copy()

    def section_at(self, time_s: float) -> Section:
        return next((s for s in reversed(self.sections) if s.start_s <= time_s), Section())


class Memory:
    def __init__(self, takes: tuple[Take, ...] = ()) -> None:
        self.takes = takes  # the one played last comes first

    def __iter__(self) -> Iterator[Take]:
        return iter(self.takes)

    def keep(self, take: Take, instead_of: tuple[Take, ...] = ()) -> None:
        takes = [take, *(old for old in self.takes if old is not take and old not in instead_of)]
        notes = np.cumsum([len(kept.notes) for kept in takes])
        seconds = np.cumsum([kept.end_s for kept in takes])
        fitting = int(((notes <= limits.REMEMBERED_NOTES) & (seconds <= limits.REMEMBERED_S)).sum())
        self.takes = tuple(takes[: min(fitting, limits.REMEMBERED_TAKES)])
