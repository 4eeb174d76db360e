"""Holds the files that this process could not write, until it can. Readers here still see them."""

import contextlib
import threading
from pathlib import Path

from .atomic import write_atomically

held: dict[Path, bytes] = {}  # in the order in which they are to be written
_writing = threading.RLock()


def write_or_hold(path: Path, content: bytes) -> None:
    """Write a file atomically. If that fails, hold its content for `write_held`, and raise."""
    with _writing:
        try:
            write_atomically(path, content)
        except OSError:
            held[path] = content
            raise
        held.pop(path, None)


def write_held() -> None:
    """Try the held files again. None overtakes an earlier one in its folder, such as a backup."""
    failed = set()
    with _writing:
        for path, content in held.copy().items():
            try:
                if path.parent not in failed:
                    write_or_hold(path, content)
            except OSError:
                failed.add(path.parent)


def content_of(path: Path) -> bytes:
    """Return a file's content as it was last meant to be written."""
    content = held.get(path)
    return path.read_bytes() if content is None else content


def files_in(folder: Path) -> list[Path]:
    """List the files that a folder has, or is meant to have."""
    found = {path for path in held.copy() if path.parent == folder}
    with contextlib.suppress(OSError):
        found.update(folder.iterdir())
    return sorted(found)


def remove(path: Path) -> None:
    """Delete a file if it can be deleted, and do not write it later."""
    with _writing, contextlib.suppress(OSError):
        held.pop(path, None)
        path.unlink()
