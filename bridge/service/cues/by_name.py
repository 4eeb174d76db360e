"""Saves settings by track name, and applies them to such tracks in later files and projects."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from ....model.atomic import write_atomically
from ....model.errors import UserError
from ....model.files.stored import MALFORMED, strip_from
from ....model.folders import data_folder
from ....model.music.direction import Direction
from ....model.music.names import name_key
from ....model.music.piece import Piece
from ....model.music.strip import Strip
from ....model.revision.music import FILE
from ....model.revision.tracks import match_tracks

_VERSION = 1


def _path() -> Path:
    """Return the file that holds the settings kept by track name."""
    return data_folder() / "track-settings.json"


def _read() -> dict[str, dict[str, object]]:
    """Return the saved settings by normalised track name, or {} if there is no file."""
    try:
        stored = json.loads(_path().read_bytes())
        if stored["version"] > _VERSION:
            raise ValueError("a newer Hairpin wrote it")
        return {name_key(name): dict(values) for name, values in stored["tracks"].items()}
    except FileNotFoundError:
        return {}
    except MALFORMED as error:
        raise UserError(f"{_path()} cannot be read ({error}); correct it, or delete it") from None


def keep_for_names(strips: Mapping[str, Strip]) -> None:
    """Save each strip under its track name. A strip with only defaults deletes the entry."""
    tracks = _read() | {
        name_key(name): replace(x, name="").as_values() for name, x in strips.items()
    }
    tracks = {name: values for name, values in tracks.items() if values != Strip().as_values()}
    stored = {"version": _VERSION, "tracks": tracks}
    write_atomically(_path(), json.dumps(stored, indent=1, ensure_ascii=False).encode())


def with_saved_settings(
    direction: Direction, names: Mapping[str, str], warn: Callable[[str], None]
) -> Direction:
    """Return `direction` with the saved settings for the tracks in `names` (track id to name)."""
    try:
        kept = _read() if names else {}
    except (UserError, OSError) as error:
        warn(str(error))
        return direction
    problems: list[str] = []
    strips = {
        key: replace(strip_from(kept[name_key(name)], problems), name=direction.strip(key).name)
        for key, name in names.items()
        if name_key(name) in kept
    }
    for problem in problems:
        warn(f"in {_path()}: {problem}")
    return replace(direction, strips={**direction.strips, **strips}) if strips else direction


def new_tracks(old: Piece | None, new: Piece, source: str) -> dict[str, str]:
    """Return id to name for the tracks of `new` that match none of `old`, by name or by notes."""
    known = {name_key(track.name) for track in old.tracks} if old else set()
    names = {x.id: x.name for x in new.tracks if x.name and name_key(x.name) not in known}
    matched = {x.new.id for x in match_tracks(old, new, source != FILE)} if old and names else ()
    return {key: name for key, name in names.items() if key not in matched}
