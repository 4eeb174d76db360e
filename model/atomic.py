"""Writes files so that a crash leaves the old version or the new one, never half of either."""

import os
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path

_RETRY_WAITS_S = (0.01, 0.03, 0.1, 0.3, 0.6) if sys.platform == "win32" else ()


def retry_file_operation(act: Callable[[], object]) -> None:
    """Call `act`, a rename or a delete, and on Windows retry for a second on PermissionError.

    There it fails while another program, such as a DAW, has the file open.
    """
    for wait_s in _RETRY_WAITS_S:
        try:
            act()
            return
        except PermissionError:
            time.sleep(wait_s)
    act()


def write_atomically(path: Path, content: bytes) -> None:
    """Write a temporary file beside `path`, creating its folder, and rename it into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        retry_file_operation(lambda: temporary.replace(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
