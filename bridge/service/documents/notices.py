"""Says in a few words what a revision did to the steering."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ....model.music.locks import Lock
from ....model.music.piece import Piece, Span, gaps_in
from ....model.music.steering import Mark, Nudge, Reroll
from ....model.revision.placing import Placed, is_stale

_MOST_NAMED = 3
_SLIGHT_BEATS = 0.5
_KINDS = {Nudge: "a drag", Reroll: "a re-roll", Lock: "a lock"}


class Played(NamedTuple):
    """A version of the music, with the annotations that play in it."""

    piece: Piece
    parts: list[Placed]

    def name(self, part: Placed, span: Span) -> str:
        """Name a part of an annotation, as in "a lock of Horn in bars 5 to 6"."""
        item, bar_at = part.item, self.piece.bar_at
        first, last = bar_at(span[0]), bar_at(span[1] - 1e-4)
        what = f"the marking {item.text!r}" if isinstance(item, Mark) else _KINDS[type(item)]
        whose = (f" of {x.name or 'a track'}" for x in self.piece.tracks if x.id == item.track)
        bars = f"bars {first} to {last}" if last > first else f"bar {first}"
        return f"{what}{''.join(whose)} in {bars}"


def describe_revision(old: Played, new: Played) -> str:
    """Describe the steering that a revision moved, left out, overruled or made stale, if any."""
    now = defaultdict(list)
    for part in new.parts:
        now[id(part.annotation.item), part.key].append(part.run)
    moves, lost = dict[float, float](), []
    for part in old.parts:
        runs, (first, last) = now[id(part.annotation.item), part.key], part.run.old_span
        for start, end in gaps_in((first, last), [run.old_span for run in runs]):
            span = float(part.run.place(start)), float(part.run.place(end))
            is_noticed = end - start >= min(_SLIGHT_BEATS, last - first)
            lost += [(span, part)] * (is_noticed and span[0] < old.piece.end_beats)
        shifts = [x.new[0] - part.run.place(x.old[0]) for x in runs if first <= x.old[0] < last]
        if shifts and abs(shift := round(min(shifts, key=abs), 2)) > 0.1:
            moves[shift] = min(moves.get(shift, part.run.new[0]), part.run.new[0])
    words = []
    if bars := sorted(
        (old.piece.bar_at(at), new.piece.bar_at(at + by)) for by, at in moves.items()
    ):
        listed = _listed([f"from bar {first} to bar {then}" for first, then in bars])
        words.append(f"Steering moved with its notes {listed}.")
    if lost:
        listed = _listed([old.name(x, span) for span, x in sorted(lost, key=lambda x: x[0])])
        words.append(f"Kept but not played, as that music is gone or unclear: {listed}.")
    before = {(id(x.annotation.item), x.run.old_span) for x in old.parts if x.is_overruled}
    overruled = (x for x in new.parts if x.is_overruled)
    if names := [
        new.name(x, x.run.new_span)
        for x in overruled
        if (id(x.annotation.item), x.run.old_span) not in before
    ]:
        words.append(f"Your edit in the DAW plays in place of {_listed(names)}.")
    if (stale := _count_stale_locks(new)) > _count_stale_locks(old):
        locks = f"{stale} lock{'s' * (stale != 1)}"
        words.append(f"Notes changed under {locks}; the hatched parts are not played.")
    return " ".join(words)


def _listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f", and {more} more" * (more > 0)


def _count_stale_locks(played: Played) -> int:
    """Count the locks whose notes have changed."""
    tracks = {track.id: track for track in played.piece.tracks}
    return sum(x.item.track in tracks and is_stale(x, tracks[x.item.track]) for x in played.parts)
