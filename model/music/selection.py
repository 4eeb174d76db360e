"""The tracks and bars that an edit applies to."""

from typing import NamedTuple

from .piece import Span
from .steering import Whose


class Selection(NamedTuple):
    track_ids: tuple[str, ...] = ()  # none means the whole ensemble
    span: Span | None = None  # after a click it is one place, and its ends are equal

    @property
    def bars(self) -> Span | None:
        """The span, if it has a length."""
        return self.span if self.span and self.span[0] < self.span[1] else None

    @property
    def owners(self) -> tuple[Whose, ...]:
        return self.track_ids or (None,)

    def covers(self, whose: Whose) -> bool:
        return not self.track_ids or whose in self.track_ids
