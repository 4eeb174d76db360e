"""Finds which track of a new version each old track has become, by its notes and its name."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..music.instruments import AUTO, identify
from ..music.names import name_key
from ..music.piece import Piece, Track
from .figures import onset_sequence

_RELATED, _COPIED = 0.25, 0.7  # thresholds on the share of figures in common


class TrackMatch(NamedTuple):
    """A track of the old version, and the track of the new version that it became."""

    old: Track
    new: Track
    likeness: float  # the share of their figures that they have in common


def match_tracks(old: Piece, new: Piece, ids_are_stable: bool) -> list[TrackMatch]:
    """Match each new track to the old track that it came from, if any. Copies share an original.

    `ids_are_stable` says that a track keeps its id through any edit, as in REAPER. An original's
    match comes before its copies'. Of old tracks with one id, the first is preferred.
    """
    olds = {track.id: track for track in reversed(old.tracks)}
    kept = [
        (olds[x.id], x)
        for x in new.tracks
        if x.id in olds and (ids_are_stable or x.digest == olds[x.id].digest)
    ]
    matches = [
        TrackMatch(a, b, 1.0 if a.digest == b.digest else float(_figure_similarity([a], [b])[0, 0]))
        for a, b in kept
    ]
    unmatched = [track for track in new.tracks if all(track is not match.new for match in matches)]
    if not unmatched or not old.tracks:
        return matches
    likeness = _figure_similarity(list(old.tracks), unmatched)
    taken = {match.old for match in matches}
    names = {track: name_key(track.name) for track in (*old.tracks, *unmatched)}
    # A file numbers the tracks of one name, so their ids shift when one of them comes or goes.
    counts = [Counter(track.name for track in piece.tracks) for piece in (old, new)]
    candidates = []
    for row, was in enumerate(old.tracks):
        for column, now in enumerate(unmatched):
            alike, same_name = float(likeness[row, column]), names[was] == names[now]
            if alike >= _RELATED or (same_name and (now.name or was.id == now.id)):
                strength = alike + 0.3 * same_name + 0.02 * (was.id == now.id)
                is_in_place = np.array_equal(was.notes[:1, 0], now.notes[:1, 0])
                strength += 0.05 * (is_in_place and counts[0][now.name] != counts[1][now.name])
                strength += 0.01 * (was.channel == now.channel)
                strength += 0.2 * _note_similarity(was, now) if alike >= _RELATED else 0
                candidates.append((-strength, row, column, TrackMatch(was, now, alike)))
    found: dict[Track, TrackMatch] = {}
    for is_copy in (False, True):
        for *_, match in sorted(candidates, key=lambda candidate: candidate[:3]):
            if match.new not in found and (
                _is_a_copy(match) if is_copy else match.old not in taken
            ):
                found[match.new] = match
                taken.add(match.old)
    return matches + list(found.values())


def _figure_similarity(olds: list[Track], news: list[Track]) -> np.ndarray:
    """Return [olds, news]: the share of distinct figures that each pair of tracks has in common."""
    sets = [np.unique(onset_sequence(track).figures) for track in (*olds, *news)]
    figures, index = np.unique(np.concatenate(sets), return_inverse=True)
    holds = np.zeros((len(sets), len(figures)), dtype=np.float32)
    sizes = np.array([len(x) for x in sets])
    holds[np.repeat(np.arange(len(sets)), sizes), index] = 1
    shared = holds[: len(olds)] @ holds[len(olds) :].T
    return shared / np.sqrt(np.outer(sizes[: len(olds)], sizes[len(olds) :]).clip(1))


def _note_similarity(old: Track, new: Track) -> float:
    """Return the share, 0 to 1, of note lengths, pitches and velocities that two tracks both use.

    This tells apart tracks that double the same melody.
    """
    one, other = (
        np.unique((x.notes[:, 1:] * (48 * 16384, 128, 1)).round().sum(axis=1)) for x in (old, new)
    )
    lengths = [np.unique(np.round(48 * x.notes[:, 1]) * 128 + x.notes[:, 3]) for x in (old, new)]
    shares = (
        len(np.intersect1d(a, b, True)) / max(len(a), len(b), 1) for a, b in ((one, other), lengths)
    )
    return sum(shares) / 2


def _is_a_copy(match: TrackMatch) -> bool:
    """Return whether the new track is a duplicate of the old, not a doubling instrument."""
    instrument = identify(match.new.name)
    return match.likeness >= _COPIED and instrument in (AUTO, identify(match.old.name))
