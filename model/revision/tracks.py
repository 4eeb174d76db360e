"""Finds which track of a new version each old track has become, by its notes and its name."""

from typing import NamedTuple

import numpy as np

from ..music.instruments import AUTO, identify
from ..music.names import plain_words
from ..music.piece import Piece, Track
from .figures import line_of

_RELATED, _COPIED = 0.25, 0.7  # of their figures are shared


class TrackMatch(NamedTuple):
    old: Track
    new: Track
    likeness: float  # the share of their figures that they have in common


def heirs_of(old: Piece, new: Piece, ids_last: bool) -> list[TrackMatch]:
    """Return one for each new track that was there before. A duplicate shares its original's.

    `ids_last` says that a track keeps its id whatever is done to it, as in REAPER.
    """
    olds = {track.id: track for track in old.tracks}
    kept = [
        (olds[x.id], x)
        for x in new.tracks
        if x.id in olds and (ids_last or x.digest == olds[x.id].digest)
    ]
    heirs = [
        TrackMatch(a, b, 1.0 if a.digest == b.digest else float(_likeness([a], [b])[0, 0]))
        for a, b in kept
    ]
    left = [track for track in new.tracks if all(track is not heir.new for heir in heirs)]
    if not left or not old.tracks:
        return heirs
    likeness, taken = _likeness(list(old.tracks), left), {heir.old for heir in heirs}
    names = {track: plain_words(track.name) or track.name for track in (*old.tracks, *left)}
    claims = []
    for row, was in enumerate(old.tracks):
        for column, now in enumerate(left):
            alike, is_namesake = float(likeness[row, column]), names[was] == names[now]
            if alike >= _RELATED or (is_namesake and (now.name or was.id == now.id)):
                strength = (
                    alike
                    + 0.3 * is_namesake
                    + 0.02 * (was.id == now.id)
                    + 0.01 * (was.channel == now.channel)
                )
                strength += 0.2 * _sameness(was, now) if alike >= _RELATED else 0
                claims.append((-strength, row, column, TrackMatch(was, now, alike)))
    found: dict[Track, TrackMatch] = {}
    for is_copy in (False, True):
        for *_, heir in sorted(claims, key=lambda claim: claim[:3]):
            if heir.new not in found and (_is_a_copy(heir) if is_copy else heir.old not in taken):
                found[heir.new] = heir
                taken.add(heir.old)
    return heirs + list(found.values())


def _likeness(olds: list[Track], news: list[Track]) -> np.ndarray:
    """Return [olds, news]. A cut or an insertion costs a pair little."""
    sets = [np.unique(line_of(track).figures) for track in (*olds, *news)]
    figures, index = np.unique(np.concatenate(sets), return_inverse=True)
    holds = np.zeros((len(sets), len(figures)), dtype=np.float32)
    sizes = np.array([len(x) for x in sets])
    holds[np.repeat(np.arange(len(sets)), sizes), index] = 1
    shared = holds[: len(olds)] @ holds[len(olds) :].T
    return shared / np.sqrt(np.outer(sizes[: len(olds)], sizes[len(olds) :]).clip(1))


def _sameness(old: Track, new: Track) -> float:
    """Tell doublings apart, by the pitches, lengths and velocities that two tracks share."""
    one, other = (
        np.unique((x.notes[:, 1:] * (48 * 16384, 128, 1)).round().sum(axis=1)) for x in (old, new)
    )
    lengths = [np.unique(np.round(48 * x.notes[:, 1]) * 128 + x.notes[:, 3]) for x in (old, new)]
    shares = (
        len(np.intersect1d(a, b, True)) / max(len(a), len(b), 1) for a, b in ((one, other), lengths)
    )
    return sum(shares) / 2


def _is_a_copy(heir: TrackMatch) -> bool:
    """A new instrument that doubles an old one is no copy of it."""
    return heir.likeness >= _COPIED and identify(heir.new.name) in (AUTO, identify(heir.old.name))
