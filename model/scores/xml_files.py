"""Opens a MusicXML file, plain or compressed, with limits on its size."""

import zipfile
import zlib
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..errors import UserError

MAX_SCORE_BYTES = 200 * 2**20
MAX_NODES = 2_500_000  # elements and attributes; a long quartet has a million
_CONTAINER = "META-INF/container.xml"


def read_tree(path: Path) -> Element:
    """Return the root element of a plain or zipped MusicXML file, or raise UserError."""
    try:
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                return _parse_xml(file, path)
        with zipfile.ZipFile(path) as archive, archive.open(_score_name_in(archive, path)) as entry:
            return _parse_xml(entry, path)
    except RuntimeError:  # zipfile's, for a password or an unknown compression
        raise UserError(
            f"{path} is encrypted or oddly packed; export it as plain MusicXML"
        ) from None
    except (
        ElementTree.ParseError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        ValueError,
    ) as error:
        raise UserError(f"{path} is damaged ({error}); export it again") from None


def _score_name_in(archive: zipfile.ZipFile, path: Path) -> str:
    """Return the name of the score in an .mxl archive: its root file, or else the first XML."""
    names = archive.namelist()
    if _CONTAINER in names:
        with archive.open(_CONTAINER) as container:
            root_file = _parse_xml(container, path).find(".//{*}rootfile")
        if root_file is not None and (name := root_file.get("full-path", "")) in names:
            return name
    for name in names:
        if name.lower().endswith("xml") and not name.startswith(("META-INF", "__MACOSX")):
            return name
    raise ValueError("it holds no score")


def _parse_xml(file: IO[bytes], path: Path) -> Element:
    """Parse XML and return its root, refusing too much of it: a zip can unpack to gigabytes."""
    import chardet  # here, since the note process reads no file

    content = file.read(MAX_SCORE_BYTES + 1)
    if len(content) > MAX_SCORE_BYTES:
        raise UserError(f"{path} is over {MAX_SCORE_BYTES >> 20} MB; split it into movements")
    # The parser knows no Asian encoding, and some programs declare the wrong one.
    text = content.decode(
        chardet.detect(content, max_bytes=len(content) or 1)["encoding"] or "utf-8", "replace"
    )
    attributes = (text.count('"') + text.count("'")) // 2
    if text.count("<") - text.count("</") + attributes > MAX_NODES:
        raise UserError(f"{path} has over {MAX_NODES:,} elements; split it into movements")
    if "<!ENTITY" in text:  # they would get round those limits
        raise ValueError("it defines XML entities")
    return ElementTree.fromstring(text.lstrip())  # at one go: in pieces, a long comment is slow
