"""A MIDI file or a score that its program may export again at any moment."""

import time
from collections.abc import Callable
from pathlib import Path

from ..errors import UserError
from .exports import without_our_curves
from .reading import read_song
from .song import Song

_STILL_S = 0.4  # it is read once it has not changed for this long
_PATIENCE_S = 5.0  # one that still makes no sense by then is complained of


class WatchedSong:
    """`song` is the last version that could be read."""

    def __init__(self, path: Path, complain: Callable[[str], None]) -> None:
        self.path, self._complain = path, complain
        self._seen = self._done = self._stamp()
        self._seen_s = self._tried_s = 0.0
        self.song = self._read()

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except OSError:  # an export may delete it first
            return None
        return found.st_mtime_ns, found.st_size, found.st_ino

    def _read(self) -> Song:
        song = read_song(self.path)
        if not any(len(track.notes) for track in song.piece.tracks):
            raise UserError(f"{self.path.name} holds no notes; export the tracks with their MIDI")
        song.piece = without_our_curves(song.piece)
        return song

    def poll(self) -> None:
        now_s, stamp = time.monotonic(), self._stamp()
        if stamp != self._seen:
            self._seen, self._seen_s = stamp, now_s
        if stamp in (None, self._done) or now_s - max(self._seen_s, self._tried_s) < _STILL_S:
            return
        self._tried_s = now_s
        try:
            self.song, self._done = self._read(), stamp
        except (UserError, OSError) as error:
            if now_s - self._seen_s > _PATIENCE_S:
                self._done = stamp
                self._complain(f"{error}. The last export stays on show.")
