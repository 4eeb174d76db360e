"""A cue as JSON. What cannot be understood is passed over and named, and the rest opens."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...model.errors import UserError
from ...model.files import stored as coded
from ...model.music.direction import Direction
from ...model.music.piece import Piece
from ...model.music.settings import parse_whole
from .. import limits
from ..live.lookahead import Lookahead
from ..memory import stored as memory
from ..midi.ports import PortChoice
from . import text
from .cue import Cue, Curves
from .migration import direction_of_version_1

VERSION = 2


class DamagedCueError(UserError):
    pass


class Reading(NamedTuple):
    cue: Cue
    version: int
    passed_over: list[str]


def encoded(cue: Cue) -> Iterator[bytes]:
    stored = {
        "version": VERSION,
        "model": cue.model,
        "lookahead": None if cue.lookahead is None else str(cue.lookahead),
        "ports": cue.ports._asdict(),
        "direction": coded.stored_direction(cue.direction),
        "memory": memory.to_stored(cue.memory),
        "piece": cue.piece and coded.stored_piece(cue.piece),
        "curves": None,
    }
    piece = cue.piece or cue.memory.piece
    if performance := cue.performance_for(piece, cue.direction, cue.model):
        stored["curves"] = {
            "made_from": _fingerprint(stored),
            "performance": coded.stored_performance(performance),
        }
    yield from text.encoded(stored)
    text.free(stored)


def _fingerprint(stored: dict[str, Any]) -> str:
    """Of the choices as they are written, so that an edit by hand shows and an upgrade does not."""
    digest = hashlib.sha1(usedforsecurity=False)
    for chunk in text.encoded([stored["model"], stored["direction"]]):
        digest.update(chunk)
    return digest.hexdigest()


def read(path: Path) -> Reading:
    try:
        with path.open("rb") as file:
            stored = text.read(file)
        if (version := parse_whole("its version", stored["version"], 1, 999)) <= VERSION:
            reading = _reading_of(stored, version)
            text.free(stored)
            return reading
    except (*coded.MALFORMED, RecursionError) as error:
        raise DamagedCueError(f"{path} is damaged ({str(error)[:80]})") from None
    raise UserError(f"{path} was saved by a newer Hairpin; upgrade to open it")


def _reading_of(stored: dict[str, Any], version: int) -> Reading:
    passed_over: list[str] = []
    found: dict[str, Any] = {}
    or_pass_over = partial(coded.passing_over, passed_over=passed_over)
    with or_pass_over("the model"):
        found["model"] = str.strip(stored["model"])
    with or_pass_over("the look-ahead"):
        if stored["lookahead"] is not None:
            found["lookahead"] = Lookahead.parse(stored["lookahead"])
    with or_pass_over("the ports"):
        found["ports"] = _ports_from(stored["ports"])
    if version == 1:
        with or_pass_over("the settings"):
            found["direction"] = direction_of_version_1(stored["channels"], passed_over)
        with or_pass_over("the remembered passes"):
            found["memory"] = memory.from_version_1(stored["takes"], passed_over)
        return Reading(Cue(**found), version, passed_over)
    with or_pass_over("the settings"):
        found["direction"] = coded.direction_from(stored["direction"], passed_over)
    with or_pass_over("the remembered passes"):
        found["memory"] = memory.from_stored(stored["memory"], passed_over)
    with or_pass_over("the piece"):
        found["piece"] = None if stored["piece"] is None else coded.piece_from(stored["piece"])
    with or_pass_over("the curves"):
        if found.keys() >= {"direction", "memory", "piece"}:
            piece = found["piece"] or found["memory"].piece
            found["curves"] = _curves_from(stored, piece, found["direction"])
    return Reading(Cue(**found), version, passed_over)


def _ports_from(stored: dict[str, Any]) -> PortChoice:
    inputs, outputs = (
        tuple(map(str.strip, list.copy(stored[side])[: limits.PORT_PAIRS]))
        for side in ("inputs", "outputs")
    )
    return PortChoice(parse_whole("pairs", stored["pairs"], 1, limits.PORT_PAIRS), inputs, outputs)


def _curves_from(stored: dict[str, Any], piece: Piece, direction: Direction) -> Curves | None:
    curves = stored["curves"]
    if curves is None or curves["made_from"] != _fingerprint(stored):
        return None
    performance = coded.performance_from(curves["performance"])
    return Curves(piece, direction, stored["model"], performance)
