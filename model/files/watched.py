"""Watches a MIDI file or a score, and reloads it when it is exported again."""

import time
from collections.abc import Callable
from pathlib import Path

from ..errors import UserError
from .reading import read_song
from .returned import without_our_curves
from .song import Song

_SETTLE_S = 0.4  # the file is read once it has not changed for this long
_RETRY_FOR_S = 5.0  # a file that is still unreadable after this long is reported


class WatchedSong:
    """A file that `poll` reloads when it changes. `song` is the last version that could be read."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self.path, self._warn = path, warn
        self._seen = self._handled = self._stamp()
        self._seen_s = self._tried_s = 0.0
        self.song = self._read()

    def _stamp(self) -> tuple[int, ...] | None:
        """Return the file's modification time, size and inode, or None if it is missing."""
        try:
            found = self.path.stat()
        except OSError:  # an export may delete it first
            return None
        return found.st_mtime_ns, found.st_size, found.st_ino

    def _read(self) -> Song:
        """Read the file and remove what Hairpin exported into it. It must hold notes."""
        song = read_song(self.path)
        if not any(len(track.notes) for track in song.piece.tracks):
            raise UserError(f"{self.path.name} holds no notes; export the tracks with their MIDI")
        song.piece = without_our_curves(song.piece)
        return song

    def poll(self) -> None:
        """Reload the file once it has changed and settled. Report it if it stays unreadable."""
        now_s, stamp = time.monotonic(), self._stamp()
        if stamp != self._seen:
            self._seen, self._seen_s = stamp, now_s
        if stamp in (None, self._handled) or now_s - max(self._seen_s, self._tried_s) < _SETTLE_S:
            return
        self._tried_s = now_s
        try:
            self.song, self._handled = self._read(), stamp
        except (UserError, OSError) as error:
            if now_s - self._seen_s > _RETRY_FOR_S:
                self._handled = stamp
                self._warn(f"{error}. The last export stays on show.")
