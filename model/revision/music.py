"""Defines the music that is steered, and where it comes from."""

from typing import NamedTuple

from ..music.piece import MAX_PIECE_BEATS, Piece, Span

SONG = "song"  # the key of a file, a project, or the music that was played with song position
# A channel is always the same track. A project's track keeps its id, and a file's may not.
PASSES, PROJECT, FILE = "passes", "project", "file"
WHOLE = 0.0, float(MAX_PIECE_BEATS)


class Music(NamedTuple):
    """A piece to perform, with its identity in the cue: a file, a project, the song or a pass."""

    piece: Piece
    key: str = SONG  # names it within its cue
    timeline: str = SONG  # the same for versions of one thing
    laps: tuple[Span, ...] = (WHOLE,)
    source: str = PASSES
