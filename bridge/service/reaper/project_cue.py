"""Packs and unpacks the cue that is stored inside a REAPER project."""

import base64
import binascii
import zlib
from dataclasses import replace

from ....model.errors import UserError
from ..cues import format
from ..cues.cue import Cue

_MOST_BYTES = 2**28


def packed(cue: Cue) -> bytes:
    """Encode a cue as one line of text, without its curves: the project holds those as points."""
    return base64.b64encode(zlib.compress(format.encoded(replace(cue, curves={})), 1))


def unpacked(text: bytes) -> tuple[Cue | None, str]:
    """Decode as much of a packed cue as possible. Also return what is wrong with it, or ""."""
    if not text:
        return None, ""
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text), _MOST_BYTES)
        cue, _, skipped = format.decoded(content, "its steering")
    except (binascii.Error, zlib.error):
        return None, "its steering is damaged"
    except UserError as error:
        return None, str(error)
    return cue, f"its steering lacks {skipped[0]}" if skipped else ""
