"""The documents of a MIDI file and of a REAPER project. Each has a cue of its own."""

import time
from collections.abc import Callable
from dataclasses import replace

from ...model.curves.performance import Performance
from ...model.files import smf
from ...model.files.watched import WatchedSong
from ...model.files.writing import drawn
from ...model.music.piece import Piece
from ..cues.cue import Cue
from ..cues.kept import KeptCue
from ..cues.steered import Music
from .choices import Flags
from .document import Document, Excerpt, Shared

Draw = Callable[[Piece, Performance], None]
_LOOK_EVERY_S = 0.1


def _begun(cue: Cue, piece: Piece, start: Cue) -> tuple[Cue, Music]:
    """A piece that is new to Hairpin takes its model and its tracks' settings from `start`."""
    if cue.piece is None:
        cue = replace(start, settings=start.direction_for(piece, with_steering=False), piece=piece)
    assert cue.piece
    return cue, Music(cue.piece if cue.piece.digest == piece.digest else piece)


class FileDocument(Document):
    origin = "Follows the file"

    def __init__(
        self, shared: Shared, kept: KeptCue, file: WatchedSong, start: Cue, flags: Flags
    ) -> None:
        self._file, self._song = file, file.song
        super().__init__(shared, kept, *_begun(kept.cue, file.song.piece, start), flags)

    def keep_following(self) -> None:
        """Run on a thread of its own, and take up each new export."""
        while not self.is_closed:
            time.sleep(_LOOK_EVERY_S)
            self._file.poll()
            if self._file.song is not self._song:
                with self._shared.lock:
                    self._song = self._file.song
                    self.show(Music(self._song.piece))
                    self._shared.changed()

    def exported(self, key: str, excerpt: Excerpt) -> bytes:
        """Every event of the file stays at its tick."""
        song = self._song
        return smf.to_bytes(drawn(song, self.curves(self.music).performance, *excerpt))


class ProjectDocument(Document):
    origin = "Kept drawn in REAPER"

    def __init__(self, shared: Shared, kept: KeptCue, cue: Cue, piece: Piece, start: Cue) -> None:
        self._draw: Draw | None = None
        self._drawn: Performance | None = None
        super().__init__(shared, kept, *_begun(cue, piece, start), Flags())

    def follow(self, piece: Piece, draw: Draw) -> None:
        """`draw` is called with each new performance, and must return at once."""
        self._draw, self._drawn = draw, None
        self.show(Music(piece))

    def keep(self) -> None:
        super().keep()
        made = self.current(self.music) or self._curves.get(self.music.key)
        # A model that failed gives no tracks, and the curves that are drawn must stay.
        if self._draw and made and made.performance.tracks and made.performance is not self._drawn:
            self._drawn = made.performance
            self._draw(made.piece, made.performance)
