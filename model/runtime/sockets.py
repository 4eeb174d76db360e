"""Connects a bridge's processes and panels by local sockets that only this user can open.

They carry pickled objects, so they must never be reachable by anyone else. On POSIX they lie in a
folder that is closed to others. Windows' named pipes do not, so they require a key from that
folder.
"""

import contextlib
import os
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

GONE = OSError, EOFError, AuthenticationError  # what a socket raises when the other end is gone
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
    """Listen on the named socket in the background, calling `handle` on a thread per client."""
    path = private_folder(osc_port) / name
    path.unlink(missing_ok=True)
    if sys.platform == "win32":
        path.write_bytes(secrets.token_bytes(32))
    address, key = _address(path)
    listener = Listener(address, backlog=16, authkey=key)

    def serve_client(connection: Connection) -> None:
        """Run `handle` for one client, then close its connection. A disconnect is ignored."""
        with contextlib.suppress(*GONE), connection:
            handle(connection)

    def accept() -> None:
        while True:
            with contextlib.suppress(*GONE):
                threading.Thread(
                    target=serve_client, args=(listener.accept(),), daemon=True
                ).start()

    threading.Thread(target=accept, daemon=True).start()


def connect(osc_port: int, name: str) -> Connection:
    """Connect to the named socket of the bridge on that OSC port."""
    address, key = _address(private_folder(osc_port) / name)
    return Client(address, authkey=key)


def _address(path: Path) -> tuple[str, bytes | None]:
    """Return the socket's address and its authentication key, which only Windows needs."""
    if sys.platform == "win32":
        return rf"\\.\pipe\hairpin-{path.parent.name}-{path.name}", path.read_bytes()
    return str(path), None
