"""Says in a few words what a revision did to the steering."""

from bisect import bisect_right

from ...model.music.locks import stale_spans
from ...model.music.piece import Piece
from ...model.music.steering import Steering
from ...model.revision.moving import left_out, moved
from ..cues.steered import Music, Steered, shared_runs

_MOST_MOVES = 3


def describe_moves(old: Steered, music: Music, steering: Steering) -> str:
    """Describe the steering that a revision moved, dropped or made stale, or return "".

    `steering` is what the new music has now.
    """
    was, now = (_bar_lines(x) for x in (old.music.piece, music.piece))
    runs, moves = shared_runs(old, music), []
    for run in runs:
        if abs(run.new[0] - run.old[0]) > 0.1 and moved(old.steering, run) != Steering():
            first = max(run.old[0], 0)
            bar = bisect_right(was, first + 1e-6)
            new_bar = bisect_right(now, run.place(first) + 1e-6)
            moves.append(f"from bar {bar} to bar {new_bar}")
    listed = ", ".join(moves[:_MOST_MOVES]) + ", and more" * (len(moves) > _MOST_MOVES)
    words = [f"Steering moved with its notes {listed}."] if moves else []
    if lost := _describe_counts(left_out(old.steering, runs)):
        words.append(f"Kept but not played, as those bars are gone or unclear: {lost}.")
    if (stale := _count_stale_locks(steering, music.piece)) > _count_stale_locks(
        old.steering, old.music.piece
    ):
        words.append(
            f"Notes changed under {_plural(stale, 'lock')}; the hatched parts are not played."
        )
    return " ".join(words)


def _bar_lines(piece: Piece) -> list[float]:
    return [bar.start_beats for bar in piece.tempo.bar_lines(piece.end_beats)]


def _count_stale_locks(steering: Steering, piece: Piece) -> int:
    """Count the locks whose notes have changed."""
    tracks = {track.id: track for track in piece.tracks}
    return sum(bool(x.track in tracks and stale_spans(x, tracks[x.track])) for x in steering.locks)


def _describe_counts(steering: Steering) -> str:
    """Describe how much steering there is, as in "2 markings, 1 lock"."""
    names = "marking", "drag", "re-roll", "lock"
    counts = zip(map(len, vars(steering).values()), names, strict=True)
    return ", ".join(_plural(count, name) for count, name in counts if count)


def _plural(count: int, name: str) -> str:
    return f"{count} {name}{'s' * (count != 1)}"
