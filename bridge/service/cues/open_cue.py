"""Holds a cue open: locks its file, and saves its changes in the background."""

import contextlib
import threading
import time
from collections.abc import Callable
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from ....model import unwritten
from ....model.atomic import retry_file_operation
from ....model.errors import UserError
from ....model.folders import data_folder
from . import format
from .cue import Cue
from .lock import LockedError, lock

_PAUSE_S = 0.3  # changes that come this close together are saved as one
_LONGEST_PAUSE_S = 1.2  # so that a kill loses under three seconds, with the wait for the notes
_WAIT_FACTOR = 3  # wait this multiple of a write's time, so a large cue cannot fill a core


class OpenCue:
    """An open, locked cue. Its own thread saves each change, and retries until that works."""

    def __init__(self, name: str, path: Path, tell: Callable[[str], None]) -> None:
        """Lock and read the cue. With no file it starts empty."""
        self.name, self.path, self.cue, self.is_new = name, path, Cue(), True
        self.problem = ""  # why it cannot be saved, while that lasts
        self._warn, self._changed_s = tell, 0.0
        self.replaces: list[Path] = []  # files to delete once it is saved
        self._needs_lock = path.is_relative_to(data_folder())  # a temporary one is a bridge's own
        self._lock = _try_lock(name, path) if self._needs_lock else None
        self._saved: Cue = self.cue
        self.has_file = False  # also true once its first save is queued
        self._backup_suffix = ""  # set while the file holds something that saving would lose
        self._is_closed = False
        self.has_ended = False  # it is closed and unlocked, with nothing left to save
        self._state, self._writing = threading.Condition(), threading.Lock()
        try:
            self._read()
        except BaseException:
            self._end()
            raise
        threading.Thread(target=self._save_changes, daemon=True).start()

    def _read(self) -> None:
        """Load the file, if there is one. Rename a damaged file, and start empty."""
        try:
            cue, version, skipped = format.read(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return
        except format.DamagedCueError as error:
            aside = self.path.with_name(f"{self.path.name}.damaged-{time.time_ns()}")
            self.path.rename(aside)
            self._warn(f"{error}; it is kept as {aside.name}, and the cue starts afresh")
            return
        self.cue = self._saved = cue
        self.is_new, self.has_file = False, True
        if skipped:
            self._warn(passed_over_text(self.name, skipped))
        if version < format.VERSION:
            self._backup_suffix = f".version-{version}"
        elif skipped:
            self._backup_suffix = ".as-found"

    def keep(self, cue: Cue) -> None:
        """Replace the cue, and have it saved in the background."""
        with self._state:
            self.cue, self.has_file, self._changed_s = cue, True, time.monotonic()
            self._state.notify()

    @property
    def is_saved(self) -> bool:
        return self.cue is self._saved

    def close(self) -> None:
        """Ask to close, without waiting. The cue stays locked until its last change is saved."""
        with self._state:
            self._is_closed = True
            self._state.notify()

    def reopen(self) -> bool:
        """Cancel a pending close. Return False if it is too late, and the file must be reread."""
        with self._state:
            if not self.has_ended:
                self._is_closed = self.is_new = False
            return not self.has_ended

    def move(self, name: str, path: Path) -> None:
        """Rename the cue and its file, and move the lock to the new path."""
        with self._writing:
            only_case = path.name.casefold() == self.path.name.casefold()
            new_lock = self._lock if only_case else _try_lock(name, path)
            try:
                with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                    retry_file_operation(lambda: self.path.replace(path))
                if content := unwritten.held.pop(self.path, None):
                    unwritten.held[path] = content
                self.name, self.path, self._lock, new_lock = name, path, new_lock, self._lock
            finally:
                if new_lock and not only_case:
                    new_lock.close()

    def abandon(self) -> None:
        """Unlock the cue, and save nothing more."""
        with self._writing, self._state:
            self._end()
            self._state.notify()

    def _end(self) -> None:
        """Mark the cue as fully closed, and release its lock."""
        self.has_ended = True
        if self._lock:
            self._lock.close()

    def _save_changes(self) -> None:
        """Run the saving thread: write each change after a pause, until the cue is closed."""
        rest_s = _PAUSE_S
        while True:
            with self._state:
                self._state.wait_for(
                    lambda: self.cue is not self._saved or self._is_closed or self.has_ended
                )
                if self.has_ended or self.cue is self._saved:
                    self._end()
                    return
                self._wait_for_a_pause(rest_s)
            began_s = time.monotonic()
            self.save_now()
            rest_s = min(
                max(_PAUSE_S, _WAIT_FACTOR * (time.monotonic() - began_s)), _LONGEST_PAUSE_S
            )

    def _wait_for_a_pause(self, rest_s: float) -> None:
        """Wait `rest_s`, and longer while edits keep coming, so that saving slows no drag."""
        due_s, latest_s = time.monotonic() + rest_s, time.monotonic() + _LONGEST_PAUSE_S
        while (left_s := due_s - time.monotonic()) > 0:
            if self._state.wait_for(lambda: self._is_closed and not self.problem, left_s):
                return
            due_s = max(due_s, min(self._changed_s + _PAUSE_S, latest_s))

    def save_now(self) -> None:
        """Write any unsaved change on this thread. A failure sets `problem`, and warns once."""
        with self._writing:
            if (cue := self.cue) is self._saved or self.has_ended:
                return
            try:
                self._write(format.encoded(cue))
            except Exception as error:  # whatever the cause, the user must hear of it
                title = f"the cue {self.name!r}" if self.name else "the work under no cue"
                was_known, self.problem = self.problem, problem_text(title, error)
                if not was_known:
                    self._warn(f"{self.problem}; {ADVICE}")
            else:
                self._saved, self.problem = cue, ""
                while self.replaces:
                    unwritten.remove(self.replaces.pop())

    def _write(self, content: bytes) -> None:
        """Write the file, after any backup. What fails is held, so that it outlives this object."""
        try:
            if suffix := self._backup_suffix:
                _back_up(self.path, suffix)
            self._backup_suffix = ""
            self._lock = self._lock or (lock(self.path) if self._needs_lock else None)
        except LockedError:
            unwritten.held.pop(self.path, None)
            raise
        except OSError:
            unwritten.held[self.path] = content
            raise
        unwritten.write_or_hold(self.path, content)


ADVICE = "make room or repair its folder, and Hairpin tries again"


def problem_text(what: str, error: Exception) -> str:
    """Say that something cannot be saved, and why."""
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    return f"{what} cannot be saved ({cause})"


def passed_over_text(name: str, skipped: list[str]) -> str:
    """Return the warning that lists the unreadable parts of a cue."""
    more = f", and {len(skipped) - 5} more" if len(skipped) > 5 else ""
    return f"the cue {name!r} opens without {', '.join(skipped[:5])}{more}"


def _try_lock(name: str, path: Path) -> BinaryIO | None:
    """Lock a cue, or return None on a disk error. Raise UserError if it is open elsewhere."""
    try:
        return lock(path)
    except LockedError:
        raise UserError(
            f"another Hairpin has the cue {name!r} open; quit it, or choose another cue"
        ) from None
    except OSError:  # the disk is full or read-only. It is tried again before each write.
        return None


def _back_up(path: Path, suffix: str) -> None:
    """Copy a file to its name plus `suffix`, never overwriting or duplicating a backup."""
    with contextlib.suppress(FileNotFoundError):
        content = path.read_bytes()
        for ending in chain([suffix], (f"{suffix}-{number}" for number in count(2))):
            backup = path.with_name(path.name + ending)
            if not backup.exists():
                return unwritten.write_or_hold(backup, content)
            if backup.read_bytes() == content:
                return
