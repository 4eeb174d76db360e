"""Defines the score view's selection."""

from typing import NamedTuple

from .piece import Span
from .steering import TrackIdOrAll


class Selection(NamedTuple):
    """The tracks and the span that an edit applies to."""

    track_ids: tuple[str, ...] = ()  # none means the whole ensemble
    span: Span | None = None  # after a click it is one place, and its ends are equal

    @property
    def bars(self) -> Span | None:
        """The span, if it has a length."""
        return self.span if self.span and self.span[0] < self.span[1] else None

    @property
    def owners(self) -> tuple[TrackIdOrAll, ...]:
        """The selected track ids, or just None for the whole ensemble."""
        return self.track_ids or (None,)

    def covers(self, owner: TrackIdOrAll) -> bool:
        """Return whether it includes that track. With no track selected, it includes all."""
        return not self.track_ids or owner in self.track_ids
