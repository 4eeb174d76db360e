"""Fetches the MID-FiLD dataset, which is the only download that Hairpin ever makes."""

import hashlib
from pathlib import Path

from ...model.atomic import write_atomically
from ...model.errors import UserError
from ...model.folders import data_folder
from ..progress import progress

NAME = "mid-fild"
URL = (
    "https://raw.githubusercontent.com/POZAlabs/MID-FiLD_code"
    "/c03803d795dc249a683cfe36bcd0dbcfa716ab16/MID-FiLD_dataset.zip"
)
BLOB_ID = "901273f7bd4aaef151bb4f36317a1037b6cbe9fb"
_MAX_BYTES = 64 * 2**20  # it has about 5 MB
_TIMEOUT_S = 30


def resolved(source: Path) -> Path:
    """Return `source`, or MID-FiLD's zip if that is what it names. It is downloaded once."""
    if str(source).lower() != NAME or source.exists():
        return source
    path = data_folder() / f"{NAME}.zip"
    if not is_mid_fild(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _download(path))
    return path


def is_mid_fild(path: Path) -> bool:
    """Return whether the file is the very zip that the paper's authors published."""
    is_small = path.is_file() and path.stat().st_size <= _MAX_BYTES
    return is_small and blob_id(path.read_bytes()) == BLOB_ID


def blob_id(content: bytes) -> str:
    """Return the name that git gives a file with this content."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _download(path: Path) -> bytes:
    """Return the zip's checked bytes, or raise a UserError that says how to put it at `path`."""
    import http.client
    import ssl
    import urllib.request

    import certifi

    context, content = ssl.create_default_context(), bytearray()
    context.load_verify_locations(certifi.where())  # python.org's Python for macOS trusts no one
    try:
        with urllib.request.urlopen(URL, timeout=_TIMEOUT_S, context=context) as response:
            options = {"total": response.length, "unit": "B", "unit_scale": True}
            with progress(None, "downloading MID-FiLD", **options) as bar:
                while len(content) <= _MAX_BYTES and (chunk := response.read1(2**16)):
                    content += chunk
                    bar.update(len(chunk))
        if blob_id(bytes(content)) == BLOB_ID:
            return bytes(content)
        cause = "it came cut short or changed"
    except (OSError, http.client.HTTPException) as error:
        cause = " ".join(str(error).split())[:120]
    raise UserError(
        f"MID-FiLD could not be downloaded ({cause}); try again, or first save {URL} from a browser"
        f" as {path}"
    )
