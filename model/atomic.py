"""Writing a file so that a crash leaves the old one or the new one, never half of either."""

import os
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path

_WAITS_S = (0.01, 0.03, 0.1, 0.3, 0.6) if sys.platform == "win32" else ()


def retried(act: Callable[[], object]) -> None:
    """Rename or delete a file. On Windows that fails while another program, such as a DAW, has it open."""
    for wait_s in _WAITS_S:
        try:
            act()
            return
        except PermissionError:
            time.sleep(wait_s)
    act()


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        retried(lambda: draft.replace(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
