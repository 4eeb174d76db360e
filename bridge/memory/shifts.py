"""How far passages have moved to make room, so that their steering can go with them."""

from typing import NamedTuple

from .draft import Draft
from .snapshot import Snapshot

_LEAST_BEATS = 1e-3


class Shift(NamedTuple):
    """All from that place on has moved by so much."""

    from_beats: float
    by_beats: float


def shifts_between(old: Snapshot, new: Snapshot) -> list[Shift]:
    """The last place comes first, so that each is made with no regard to the others."""
    shifts, moved_beats, end_beats = [], 0.0, old.song_end_beats
    for passage, (landmark, was_beats) in zip(old.passages, old.landmarks.items(), strict=True):
        by_beats = new.landmarks.get(landmark, was_beats + moved_beats) - was_beats - moved_beats
        if abs(by_beats) > _LEAST_BEATS:
            # A passage may begin in the middle of a bar, and be marked at its bar line.
            line = Draft(old).bar_line_from(passage.from_beats, before=True)
            from_beats = min(max(line, end_beats), passage.from_beats)
            shifts.append(Shift(max(from_beats, -by_beats), by_beats))
            moved_beats += by_beats
        end_beats = passage.to_beats
    return shifts[::-1]
