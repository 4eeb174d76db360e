"""The settings that the user keeps by track name, for every later file and project."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from ...model.atomic import write_atomically
from ...model.errors import UserError
from ...model.files.stored import MALFORMED, strip_from
from ...model.folders import data_folder
from ...model.music.direction import Direction
from ...model.music.names import plain_words
from ...model.music.piece import Piece
from ...model.music.strip import Strip
from .steered import heirs_by_id

_VERSION = 1


def _path() -> Path:
    return data_folder() / "track-settings.json"


def _key(name: str) -> str:
    return plain_words(name) or name.strip()


def _read() -> dict[str, dict[str, object]]:
    try:
        stored = json.loads(_path().read_bytes())
        if stored["version"] > _VERSION:
            raise ValueError("a newer Hairpin wrote it")
        return {_key(name): dict(values) for name, values in stored["tracks"].items()}
    except FileNotFoundError:
        return {}
    except MALFORMED as error:
        raise UserError(f"{_path()} cannot be read ({error}); correct it, or delete it") from None


def keep_for_names(strips: Mapping[str, Strip]) -> None:
    """Save each strip under its track's name. One with only the defaults takes the name out."""
    tracks = _read() | {
        _key(name): {**replace(x, name="").as_values()} for name, x in strips.items()
    }
    tracks = {name: values for name, values in tracks.items() if values != Strip().as_values()}
    stored = {"version": _VERSION, "tracks": tracks}
    write_atomically(_path(), json.dumps(stored, indent=1, ensure_ascii=False).encode())


def with_kept_settings(
    direction: Direction, names: Mapping[str, str], warn: Callable[[str], None]
) -> Direction:
    """Give the tracks, by id, the settings that are kept for their names."""
    try:
        kept = _read() if names else {}
    except (UserError, OSError) as error:
        warn(str(error))
        return direction
    problems: list[str] = []
    strips = {
        key: replace(strip_from(kept[_key(name)], problems), name=direction.strip(key).name)
        for key, name in names.items()
        if _key(name) in kept
    }
    for problem in problems:
        warn(f"in {_path()}: {problem}")
    return replace(direction, strips={**direction.strips, **strips}) if strips else direction


def new_tracks(old: Piece | None, new: Piece, source: str) -> dict[str, str]:
    """Return, by id, the names of the tracks whose name and whose notes are both new to a cue."""
    known = {_key(track.name) for track in old.tracks} if old else set()
    names = {x.id: x.name for x in new.tracks if x.name and _key(x.name) not in known}
    heirs = heirs_by_id(old, new, source).values() if old and names else ()
    return {key: name for key, name in names.items() if not any(key in ids for ids in heirs)}
