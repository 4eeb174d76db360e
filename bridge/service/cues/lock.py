"""Limits a cue to one Hairpin at a time. The system releases the lock when its process ends."""

import hashlib
import sys
from pathlib import Path
from typing import BinaryIO

from ....model.folders import data_folder

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


class LockedError(OSError):
    """Another process holds the cue's lock."""


def lock(cue_path: Path) -> BinaryIO:
    """Lock a cue without waiting, or raise LockedError. Closing the returned file unlocks it."""
    key = str(cue_path.relative_to(data_folder())).casefold().encode(errors="replace")
    path = data_folder() / "locks" / hashlib.sha1(key, usedforsecurity=False).hexdigest()
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        file.close()
        raise LockedError("another Hairpin has it open") from None
    except OSError:  # a network disk that has no locks must not stop the saving
        pass
    return file
