"""Keeps steering with the music on which it was made, and finds it again for other music."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...model.music.alignment import Run, align
from ...model.music.piece import MAX_PIECE_BEATS, Piece, Span
from ...model.music.steering import Steering
from ..follow.remembered import SONG

_WHOLE = 0.0, float(MAX_PIECE_BEATS)
_aligned: WeakKeyDictionary[Piece, dict[object, list[Run]]] = WeakKeyDictionary()


class Music(NamedTuple):
    """Something to perform: a file, a project, the song or a pass."""

    piece: Piece
    key: str = SONG  # names it within its cue
    timeline: str = SONG  # the same for music whose places mean the same
    laps: tuple[Span, ...] = (_WHOLE,)


class Steered(NamedTuple):
    music: Music
    steering: Steering


def steering_on(history: Sequence[Steered], music: Music) -> Steering:
    """Return the steering for that music. `history` has the latest edit first, which wins.

    The song has its own. A pass without song position gets what was made on the same notes.
    """
    own = next((each for each in history if each.music.timeline == music.timeline), None)
    if music.timeline == SONG or (own and own is history[0] and own.music.piece is music.piece):
        return own.steering if own else Steering()
    found, covered = Steering(), list[Span]()
    for each in history:
        for run in _runs(each, music):
            for part in _outside(run, covered):
                found += each.steering.moved(*part)
            covered.append((run.new[0], run.new[-1]))
    return found


def with_steering(history: Sequence[Steered], new: Steered) -> tuple[Steered, ...]:
    """Put an edit first, and drop the entries that it hides for good."""

    def is_hidden(old: Steered) -> bool:
        if old.music.timeline in (SONG, new.music.timeline):
            return old.music.timeline == new.music.timeline
        last = max((x.notes[-1, 0] for x in old.music.piece.tracks if len(x.notes)), default=0)
        return any(run.new[0] <= 0 and run.new[-1] >= last for run in _runs(new, old.music))

    return new, *(old for old in history if not is_hidden(old))


def _runs(old: Steered, new: Music) -> list[Run]:
    """A repeat takes the steering of the first lap that has any."""
    piece, laps = old.music.piece, old.music.laps
    if old.music.timeline == new.timeline:
        has_grown = new.piece.end_beats > piece.end_beats > 0
        return [Run(*[np.array([0, piece.end_beats if has_grown else MAX_PIECE_BEATS])] * 2)]
    steered = [x for x in laps if old.steering.moved(*[np.array(x)] * 2) != Steering()]
    known, runs = _aligned.setdefault(new.piece, {}), []
    for span in steered or laps[:1]:
        if (key := (piece.digest, span)) not in known:
            known[key] = align(piece, new.piece, span, new.laps[0])
        runs += known[key]
    return runs


def _outside(run: Run, covered: Sequence[Span]) -> Iterator[Run]:
    first, last = run.new[[0, -1]]
    for start, end in [*sorted(covered), (last, last)]:
        if first < (stop := min(start, last)):
            new = np.concatenate(([first], run.new[(run.new > first) & (run.new < stop)], [stop]))
            yield Run(np.interp(new, run.new, run.old), new)
        first = max(first, end)
