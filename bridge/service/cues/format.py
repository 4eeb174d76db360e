"""Writes and reads cues as JSON. Unreadable parts are skipped and reported, and the rest opens."""

import contextlib
import hashlib
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ....model.errors import UserError
from ....model.files import stored as coded
from ....model.files.stored import Stored
from ....model.files.stored_annotations import annotations_from, music_from, stored_annotations
from ....model.music.piece import Piece, Track
from ....model.music.settings import parse_number, parse_switch, parse_whole
from ....model.music.steering import Steering
from ....model.revision.figures import sketch_of
from ....model.revision.music import Music
from ....model.unwritten import content_of
from ...common import limits
from ...common.clock.lookahead import Lookahead
from ...common.midi.ports import PortChoice
from ..passes.played import Pass
from . import migration
from .cue import Cue, fits

VERSION = 4


class DamagedCueError(UserError):
    """A cue's file cannot be parsed at all."""


class DecodedCue(NamedTuple):
    """A cue as read, with its file's version and the names of the parts that were skipped."""

    cue: Cue
    version: int
    skipped: list[str]


def encoded(cue: Cue) -> bytes:
    """Serialise a cue as JSON. A track that several pieces share is stored once."""
    tracks: dict[bytes, tuple[int, Track]] = {}

    def piece(each: Piece) -> Stored:
        return coded.stored_piece(each, lambda x: tracks.setdefault(x.digest, (len(tracks), x))[0])

    stored: Stored = {
        "version": VERSION,
        "heading": json.dumps(heading_of(cue)),
        "model": cue.model,
        "lookahead": None if cue.lookahead is None else str(cue.lookahead),
        "sent_early": cue.is_sent_early,
        "ports": cue.ports._asdict(),
        "settings": coded.stored_strips(cue.settings),
        "gestures": stored_annotations(cue.annotations, piece),
        "piece": cue.piece and piece(cue.piece),
        "passes": [_stored_pass(each) | {"piece": piece(each.piece)} for each in cue.passes],
    }
    stored["tracks"] = [coded.stored_track(track) for _, track in tracks.values()]
    stored["curves_made_from"] = _fingerprint(stored, VERSION)
    stored["curves"] = {key: coded.stored_performance(each) for key, each in cue.curves.items()}
    return json.dumps(stored, indent=1).encode()


def heading_of(cue: Cue) -> tuple[float, str, list[int]]:
    """Return a cue's look-up fields: time of last edit, name, and a sketch of its music."""
    return cue.steered_at, cue.name, sketch_of(cue.piece) if cue.piece else []


def read_heading(path: Path) -> tuple[float, str, list[int]]:
    """Read a cue's look-up fields quickly from line 3 of its file, or else from all of it."""
    with contextlib.suppress(*coded.MALFORMED, FileNotFoundError), path.open("rb") as file:
        lines = [file.readline(2**14) for _ in range(3)]
        return _heading_from(json.loads(b"{%s}" % lines[2].strip(b", \r\n")))
    return heading_of(read(path).cue)


def _heading_from(stored: Stored) -> tuple[float, str, list[int]]:
    """Read a stored cue's time of last edit, name and fingerprint of its notes."""
    steered_at, name, sketch = json.loads(stored["heading"])
    return float(steered_at), str(name), [int(figure) for figure in sketch]


def _fingerprint(stored: Stored, version: int) -> str:
    """Hash the choices as JSON, so that a manual edit changes the hash and an upgrade does not."""
    names = {2: ["direction"], 3: ["settings", "steering"]}.get(version, ["settings", "gestures"])
    text = json.dumps([stored[x] for x in ("model", *names)], indent=1 if version < 4 else None)
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def read(path: Path) -> DecodedCue:
    """Read a cue file of any supported version."""
    result = decoded(content_of(path), str(path))
    cue, version, _ = result
    if version < VERSION:
        cue = replace(cue, older_saved_at=path.stat().st_mtime)
    if version < 3 and (cue.annotations.made or cue.settings.strips):  # it does not say when
        cue = replace(cue, steered_at=cue.older_saved_at)
    return result._replace(cue=cue)


def decoded(content: bytes, path: str) -> DecodedCue:
    """Parse a cue's JSON. Raise if it is damaged or too new; `path` names it in the error."""
    try:
        stored = json.loads(content)
        if (version := parse_whole("its version", stored["version"], 1, 999)) <= VERSION:
            return _cue_from(stored, version)
    except (*coded.MALFORMED, RecursionError) as error:
        raise DamagedCueError(f"{path} is damaged ({str(error)[:80]})") from None
    raise UserError(f"{path} was saved by a newer Hairpin; upgrade to open it")


def _cue_from(stored: Stored, version: int) -> DecodedCue:
    """Build a cue from parsed JSON. Keep its curves only if their inputs are intact."""
    skipped: list[str] = []
    found: dict[str, Any] = {}
    skipping_damage = partial(coded.skipping_damage, skipped=skipped)
    with skipping_damage("the model"):
        found["model"] = str.strip(stored["model"])
    with skipping_damage("the look-ahead"):
        if stored["lookahead"] is not None:
            found["lookahead"] = Lookahead.parse(stored["lookahead"])
        found["is_sent_early"] = parse_switch("sent_early", stored.get("sent_early", True))
    with skipping_damage("the ports"):
        found["ports"] = _ports_from(stored["ports"])
    skipped_before = len(skipped)
    found |= _READERS.get(version, _from_version_3_on)(stored, skipped)
    with skipping_damage("the curves"):
        is_current, curves = None, {}
        if version == 2 and stored["curves"]:
            is_current = stored["curves"]["made_from"] == _fingerprint(stored, version)
            curves = {migration.key_of_version_2(stored): stored["curves"]["performance"]}
        elif version > 2:
            is_current = stored["curves_made_from"] == _fingerprint(stored, version)
            curves = stored["curves"]
        if is_current and len(skipped) == skipped_before:
            made = {key: coded.performance_from(each) for key, each in curves.items()}
            if not all(fits(each, found.get("piece") or Piece()) for each in made.values()):
                raise ValueError("they are not those of its notes")
            found["curves"] = made
    with contextlib.suppress(*coded.MALFORMED):
        found["steered_at"], found["name"], _ = _heading_from(stored)
    if "annotations" not in found:
        found["annotations"] = migration.annotations_of(
            found.pop("steered", ()), found.get("piece")
        )
    return DecodedCue(Cue(**found), version, skipped)


def _from_version_3_on(stored: Stored, skipped: list[str]) -> dict[str, Any]:
    """Return the `Cue` fields of a version 3 or 4 file. Add unreadable parts to `skipped`."""
    found: dict[str, Any] = {}
    tracks: dict[int, Track] = {}
    for index, each in enumerate(stored["tracks"]):
        with coded.skipping_damage(f"track {index + 1}", skipped):
            tracks[index] = coded.track_from(each)

    def piece(each: Stored) -> Piece:
        return coded.piece_from(each, (tracks[at] for at in each["tracks"] if at in tracks))

    def steered(each: Stored) -> tuple[Music, Steering]:
        return music_from(each, piece), coded.steering_from(each, skipped)

    def played(each: Stored) -> Pass:
        return migration.checked(_pass_from(each, piece(each["piece"])))

    with coded.skipping_damage("the settings", skipped):
        found["settings"] = coded.strips_from(stored["settings"], skipped)
    with coded.skipping_damage("the steering", skipped):
        if "gestures" in stored:
            found["annotations"] = annotations_from(stored["gestures"], piece, skipped)
        else:
            found["steered"] = coded.each_from(stored["steering"], steered, "steering", skipped)
    with coded.skipping_damage("the passes", skipped):
        found["passes"] = coded.each_from(stored["passes"], played, "pass", skipped)
    with coded.skipping_damage("the piece", skipped):
        found["piece"] = None if stored["piece"] is None else piece(stored["piece"])
    return found


def _stored_pass(played: Pass) -> Stored:
    """Return a pass in its JSON form, without its piece."""
    return {
        "key": played.key,
        "span": played.span,
        "in_song": played.in_song,
        "played_at": played.played_at,
        "is_stopped": played.is_stopped,
        "jitter_s": played.jitter_s,
        "cuts": played.cuts,
        "lap_starts": played.lap_starts,
    }


def _pass_from(stored: Stored, piece: Piece) -> Pass:
    """Read a pass of that piece from its JSON form."""
    return Pass(
        str(stored["key"]),
        piece,
        coded.span_from(stored["span"]),
        bool(stored["in_song"]),
        parse_number("a date", stored["played_at"], 0, 2**33),
        bool(stored["is_stopped"]),
        parse_number("a jitter", stored["jitter_s"], 0, 1),
        {key: coded.span_from(span) for key, span in stored["cuts"].items()},
        tuple(sorted(map(coded.place_from, stored["lap_starts"]))),
    )


def _ports_from(stored: Stored) -> PortChoice:
    """Read the choice of MIDI ports from its JSON form."""
    inputs, outputs = (
        tuple(map(str.strip, list.copy(stored[side])[: limits.PORT_PAIRS]))
        for side in ("inputs", "outputs")
    )
    return PortChoice(parse_whole("pairs", stored["pairs"], 1, limits.PORT_PAIRS), inputs, outputs)


_READERS = {1: migration.from_version_1, 2: migration.from_version_2}
