"""Finds the cues of files and projects by their music."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...model.errors import UserError
from ...model.music.piece import Piece
from ...model.revision.figures import figures_of, suggests
from ...model.revision.likeness import are_mostly_the_same, are_related
from . import format
from .cue import Cue
from .steered import FILE, aligned
from .store import CueStore


class CueSummary(NamedTuple):
    """A cue that has been steered."""

    steered_at: float
    name: str
    sketch: list[int]
    path: Path


def steered_cues(store: CueStore) -> list[CueSummary]:
    """Return them, the most recently steered first."""
    found = {path: _known(path, path.stat().st_mtime_ns) for path in store.paths_of_pieces()}
    found |= {
        x.path: CueSummary(*format.heading_of(x.cue), x.path)
        for x in store.open_cues()
        if x.cue.piece
    }
    return sorted((x for x in found.values() if x and x.steered_at and x.sketch), reverse=True)


@lru_cache(maxsize=4096)
def _known(path: Path, _changed_ns: int) -> CueSummary | None:
    try:
        steered_at, name, sketch = format.read_heading(path)
    except (UserError, OSError):
        return None
    return CueSummary(steered_at, name or path.name.rpartition("-")[0], sketch, path)


def cue_like(store: CueStore, piece: Piece) -> Cue | None:
    """Return the most recently steered cue whose piece is mostly this one."""
    figures = figures_of(piece)
    for known in (x for x in steered_cues(store) if suggests(x.sketch, figures)):
        cue = store.read_at(known.path)
        if (
            cue
            and cue.piece
            and are_mostly_the_same(cue.piece, piece, aligned(cue.piece, piece, FILE))
        ):
            return replace(cue, name=known.name)
    return None


def goes_on_in(cue: Cue | None, piece: Piece) -> bool:
    """Return whether a piece is a version of the cue's, and not other music at the same path."""
    if not cue or not cue.piece:
        return False
    return cue.piece.digest == piece.digest or are_related(
        cue.piece, piece, aligned(cue.piece, piece, FILE)
    )
