"""Local stream sockets between one bridge's processes and its panels. Only this user can open them.

They carry pickled objects, so they must never be reachable by anyone else. On POSIX they lie in a
folder that is closed to others. Windows' named pipes are not, so there a key in that folder is
asked for.
"""

import contextlib
import os
import pickle
import secrets
import stat
import sys
import tempfile
import threading
from collections.abc import Callable
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any

from ..errors import UserError

GONE = OSError, EOFError, AuthenticationError  # what a socket raises when the other end is away
Connection = Any  # its class differs between systems


def private_folder(osc_port: int) -> Path:
    """Return the temporary folder of the bridge on that port, and create it if need be."""
    is_posix = sys.platform != "win32"  # Windows has a temporary folder for each user
    parent = Path(tempfile.gettempdir(), f"hairpin-{os.getuid()}" if is_posix else "hairpin")
    parent.mkdir(0o700, exist_ok=True)
    found = parent.lstat()
    if is_posix and (found.st_uid, found.st_mode) != (os.getuid(), stat.S_IFDIR | 0o700):
        raise UserError(f"{parent} is not private to you; delete it, or set TMPDIR")
    (folder := parent / str(osc_port)).mkdir(exist_ok=True)
    return folder


def serve(osc_port: int, name: str, handle: Callable[[Connection], None]) -> None:
    """Listen under that name, and call `handle` on a new thread for each client."""
    path = private_folder(osc_port) / name
    path.unlink(missing_ok=True)
    if sys.platform == "win32":
        path.write_bytes(secrets.token_bytes(32))
    address, key = _address(path)
    listener = Listener(address, backlog=16, authkey=key)

    def talk(connection: Connection) -> None:
        with contextlib.suppress(*GONE), connection:
            handle(connection)

    def accept() -> None:
        while True:
            with contextlib.suppress(*GONE):
                threading.Thread(target=talk, args=(listener.accept(),), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def connect(osc_port: int, name: str) -> Connection:
    address, key = _address(private_folder(osc_port) / name)
    return Client(address, authkey=key)


def send(connection: Connection, message: object) -> None:
    """Send a message that holds large arrays. The connection's own pickling copies them twice."""
    connection.send_bytes(pickle.dumps(message, 5))


def _address(path: Path) -> tuple[str, bytes | None]:
    if sys.platform == "win32":
        return rf"\\.\pipe\hairpin-{path.parent.name}-{path.name}", path.read_bytes()
    return str(path), None
