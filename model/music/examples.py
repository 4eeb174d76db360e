"""Defines the examples that Hairpin can imitate."""

from dataclasses import dataclass
from functools import cached_property

from .curve import Floats
from .notes import PHRASE_REST_S, sounding
from .piece import digest_of


@dataclass(frozen=True, eq=False)
class Example:
    """A few bars of the user's own curve, in levels, with the notes that it was made for."""

    track: str
    instrument: str
    notes: Floats  # in seconds, with those that lead up to the bars and follow them
    times_s: Floats  # moments at which a note sounds
    levels: Floats

    @cached_property
    def entry_levels(self) -> float | None:
        """How far under its mean the curve begins, or None if it begins within a phrase."""
        is_within = sounding(self.notes, self.times_s[:1] - PHRASE_REST_S)[0]
        return None if is_within else float(self.levels.mean() - self.levels[0])

    @cached_property
    def _digest(self) -> bytes:
        return digest_of((self.track, self.instrument, self.notes, self.times_s, self.levels))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Example) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)
