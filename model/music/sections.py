"""Tracks the settings that change through a piece, by CC 102 to 104 or by markers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .curve import Floats
from .markings import Marking
from .moods import MOOD_NAMES
from .settings import MAX_CC, MIN_CC, MOOD_CC, Settings

SECTION_CONTROLLERS = (MOOD_CC, MIN_CC, MAX_CC)


@dataclass(frozen=True)
class Section:
    """The settings that the music overrides from `start_s` on. None leaves the user's own."""

    start_s: float = 0.0
    mood: str | None = None
    minimum: int | None = None
    maximum: int | None = None
    seed: int | None = None
    depth: float | None = None
    variation: float | None = None
    together: float | None = None
    velocity: float | None = None

    def after_controller(self, time_s: float, controller: int, value: int) -> "Section":
        """Return the section that begins with a mood, min or max message (CC 102 to 104).

        Hosts zero controllers on stop, so 0 returns to the user's own setting.
        """
        if controller == MOOD_CC:
            mood = MOOD_NAMES[value - 1] if 1 <= value <= len(MOOD_NAMES) else None
            return replace(self, start_s=time_s, mood=mood)
        if controller == MIN_CC:
            return replace(self, start_s=time_s, minimum=value or None)
        return replace(self, start_s=time_s, maximum=value or None)

    def after_marking(self, time_s: float, marking: Marking) -> "Section":
        """Return the section that begins with a marking's changes of settings."""
        return replace(self, start_s=time_s, **dict(marking.changes))

    @property
    def _overrides(self) -> dict[str, Any]:
        """The settings that it overrides, by field name."""
        return {name: x for name, x in vars(self).items() if name != "start_s" and x is not None}

    def applied_to(self, settings: Settings) -> Settings:
        """Return the settings with this section's overrides, keeping min at or below max."""
        if not (overrides := self._overrides):
            return settings
        new = replace(settings, **overrides)
        if new.minimum is None or new.maximum is None or new.minimum <= new.maximum:
            return new
        # The music's limit outranks the panel's; between two of the music's, the max does.
        limit = new.minimum if self.maximum is None else new.maximum
        return replace(new, minimum=limit, maximum=limit)


def with_spans(
    sections: Sequence[Section], spans: Sequence[tuple[float, float, Marking]]
) -> tuple[Section, ...]:
    """Return the sections with markings laid over them, each from a time until another."""
    starts_s = sorted({*(x.start_s for x in sections), *(at for x in spans for at in x[:2])})
    table, found = [Section(), *sections], []
    for start_s, begun in zip(starts_s, in_force(sections, np.array(starts_s)), strict=True):
        section = replace(table[begun], start_s=start_s)
        for from_s, to_s, marking in spans:
            section = (
                section.after_marking(start_s, marking) if from_s <= start_s < to_s else section
            )
        found.append(section)
    return tuple(found)


def in_force(sections: Sequence[Section], times_s: Floats) -> np.ndarray:
    """Return how many sections have begun at each time, which is 0 before the first."""
    return np.searchsorted([section.start_s - 1e-6 for section in sections], times_s, side="right")
