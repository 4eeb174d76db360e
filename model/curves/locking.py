"""Makes the locks that keep what some bars play now, and plays a lock's velocities."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..music.locks import NUDGE_BEATS, VELOCITIES, Lock, unchanged_parts
from ..music.notes import START, VELOCITY
from ..music.piece import Piece, Span, Track
from .performance import Performance


def locks_of(
    piece: Piece, performance: Performance, span: Span, track_ids: Iterable[str] | None = None
) -> list[Lock]:
    """Return locks that keep those tracks' curves and velocities (by default, all) in a span."""
    locks, wanted = [], set(performance.tracks if track_ids is None else track_ids)
    for track in (x for x in piece.tracks if x.id in wanted & performance.tracks.keys()):
        curves = performance.tracks[track.id]
        lanes = {
            name: np.column_stack((piece.tempo.beats(messages.times_s), messages.values))
            for name, (_, messages) in curves.lanes.items()
        }
        if lanes or curves.velocities is not None:
            velocities = (
                track.notes[:, VELOCITY] if curves.velocities is None else curves.velocities
            )
            lanes[VELOCITIES] = np.column_stack((track.notes[:, START], velocities))
            locks.append(Lock(track.id, 0, 0, lanes).between(*span))
    return locks


def locked_velocities(velocities: np.ndarray, track: Track, locks: Sequence[Lock]) -> np.ndarray:
    """Return the track's velocities with those that its locks hold in their place."""
    velocities, starts = velocities.copy(), track.notes[:, START]
    for lock in (x for x in unchanged_parts(locks, track) if VELOCITIES in x.lanes):
        beats, held = lock.lanes[VELOCITIES].T
        # Both are in order, and a note may since have been nudged across the lock's edge.
        row, index = 0, int(starts.searchsorted(beats[0] - NUDGE_BEATS))
        while row < len(beats) and index < len(starts):
            gap = abs(starts[index] - beats[row])
            if (
                index + 1 < len(starts)
                and abs(starts[index + 1] - beats[row]) < gap - NUDGE_BEATS / 10
            ):
                index += 1
                continue
            if gap <= NUDGE_BEATS:
                velocities[index], index = held[row], index + 1
            row += 1
    return velocities
