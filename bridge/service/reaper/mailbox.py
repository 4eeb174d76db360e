"""Reads and writes the messages between Hairpin and the REAPER scripts: files of rows of cells.

A row is its number of cells, and then each cell's length and bytes. Lengths are 32 bits,
little-endian. The first row begins with the format's version. `reaper/hairpin_link.lua` is the
other end.
"""

import os
import struct
import sys
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from ....model.atomic import retry_file_operation
from ....model.errors import UserError
from ....model.folders import data_folder

VERSION = b"hairpin 3"
DAMAGED = "a message from REAPER's script is damaged; run the script again"
TO_BRIDGE, TO_SCRIPT = "to-bridge", "to-script"
_LENGTH = struct.Struct("<I")

Row = Sequence[object]
Cells = list[bytes]


def mailbox(osc_port: int) -> Path:
    """Return the folder for REAPER's messages. Each OSC port, and so each bridge, has its own."""
    folder = data_folder().resolve()
    # On Windows, Lua's `os.rename` may fail in a path with an accent, as a user's name may have.
    if sys.platform == "win32" and not str(folder).isascii():
        name = f"Hairpin-{zlib.crc32(os.fsencode(folder)):08x}"
        (folder := Path(os.environ["PROGRAMDATA"], name)).mkdir(0o700, exist_ok=True)
    return folder / "reaper" / str(osc_port)


def text(cell: bytes) -> str:
    """Decode one cell of a message as text."""
    return cell.decode(errors="replace")


def error_row(error: Exception) -> Row:
    """Return the row that makes the script show an error, worded as a sentence."""
    return "error", f"{str(error)[:1].upper()}{str(error)[1:]}."


def post(path: Path, rows: Iterable[Row], *heading: object) -> None:
    """Write a message file atomically. It need not survive a crash, so it is not synced."""
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        for row in ((VERSION, *heading), *rows):
            file.write(_LENGTH.pack(len(row)))
            for cell in row:
                content = cell if isinstance(cell, bytes) else str(cell).encode()
                file.write(_LENGTH.pack(len(content)) + content)
    retry_file_operation(lambda: draft.replace(path))


def collect(path: Path) -> tuple[Cells, list[Cells]]:
    """Read and delete a message file. Return its heading without the version, and its rows."""
    content, rows, at = path.read_bytes(), [], 0
    retry_file_operation(path.unlink)
    try:
        while at < len(content):
            (count,), at, cells = _LENGTH.unpack_from(content, at), at + 4, []
            for _ in range(count):
                end = at + 4 + _LENGTH.unpack_from(content, at)[0]
                cells.append(content[at + 4 : end])
                at = end
            rows.append(cells)
    except struct.error:
        rows = []
    if at != len(content) or not rows or not all(rows):
        raise UserError(DAMAGED)
    if rows[0][0] != VERSION:
        raise UserError("REAPER's scripts are of another version; run 'hairpin install reaper'")
    return rows[0][1:], rows[1:]
