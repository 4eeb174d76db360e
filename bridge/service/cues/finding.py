"""Finds the cues of files and projects by their music."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....model.errors import UserError
from ....model.music.piece import Piece
from ....model.revision.figures import figures_of, sketch_matches
from ....model.revision.likeness import are_mostly_the_same
from ....model.revision.music import FILE, SONG, Music
from ....model.revision.versions import aligned
from ....model.unwritten import held
from . import format
from .cue import Cue
from .store import CueStore


class CueSummary(NamedTuple):
    """The few fields by which a steered cue is listed and looked up."""

    steered_at: float
    name: str
    sketch: list[int]
    path: Path


def steered_cues(store: CueStore) -> list[CueSummary]:
    """List the file and project cues that the user has edited, the latest edit first."""
    found = {
        path: _read_summary(path, hash(held.get(path)) if path in held else path.stat().st_mtime_ns)
        for path in store.piece_cue_paths()
    }
    found |= {
        x.path: CueSummary(*format.heading_of(x.cue), x.path)
        for x in store.open_cues()
        if x.cue.piece
    }
    return sorted((x for x in found.values() if x and x.steered_at and x.sketch), reverse=True)


@lru_cache(maxsize=4096)
def _read_summary(path: Path, _stamp: int) -> CueSummary | None:
    """Read a cue file's summary, or return None. `_stamp` only keys the cache."""
    try:
        steered_at, name, sketch = format.read_heading(path)
    except (UserError, OSError):
        return None
    return CueSummary(steered_at, name or path.name.rpartition("-")[0], sketch, path)


def find_similar_cue(store: CueStore, piece: Piece) -> Cue | None:
    """Return the most recently steered cue whose piece is mostly this one."""
    figures = figures_of(piece)
    for summary in (x for x in steered_cues(store) if sketch_matches(x.sketch, figures)):
        try:
            cue = store.read_at(summary.path)
        except (UserError, OSError):  # as one of a later release, which must not stop this piece
            continue
        if (
            cue
            and cue.piece
            and are_mostly_the_same(cue.piece, piece, aligned(cue.piece, piece, FILE))
        ):
            return replace(cue, name=summary.name)
    return None


def is_version_of(cue: Cue | None, piece: Piece) -> bool:
    """Return whether `piece` is a version of the cue's piece, rather than other music."""
    return bool(cue and cue.piece and cue.annotations.versions.is_version(piece))


def as_now_read(cue: Cue, path: Path, piece: Piece) -> Cue:
    """Return an earlier release's cue for the piece that this release reads from the same file.

    The curves stay, if the file has not changed and each track that has one has the same notes.
    """
    old, made = cue.piece, cue.curves.get(SONG)
    if not old or not made or old.digest == piece.digest or old.tempo != piece.tempo:
        return cue
    if path.stat().st_mtime > cue.older_saved_at:
        return cue
    annotations, revision = cue.annotations.revised(Music(piece, source=FILE))
    olds = dict(cue.annotations.versions.tracks_by_key)
    tracks = {}
    for key, track in annotations.versions.tracks_by_key.items():
        was = olds.pop(key, None)
        curves = made.of(was.id if was else "")
        is_same = was and np.array_equal(was.notes[:, [0, 2]], track.notes[:, [0, 2]])
        if not is_same and (curves.lanes or curves.velocities is not None):
            return cue
        tracks[track.id] = curves
    if not revision or any(made.of(x.id).lanes for x in olds.values()):
        return cue
    curves_by_key = {SONG: replace(made, tracks=tracks)}
    settings = revision.settings(cue.settings)
    return replace(
        cue, settings=settings, annotations=annotations, piece=piece, curves=curves_by_key
    )
