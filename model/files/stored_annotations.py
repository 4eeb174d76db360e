"""Converts a cue's annotations, and the versions of its music, to and from JSON values."""

import base64
import json
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..music.piece import Piece
from ..music.settings import parse_number, parse_whole
from ..once import once_for_each
from ..revision.alignment import Run
from ..revision.annotations import Annotations
from ..revision.moving import span_of
from ..revision.music import SONG, Music
from ..revision.placing import Annotation, Place
from ..revision.versions import Cut, Layout, Versions
from . import stored as coded
from .stored import Stored, each_from, skipping_damage

_FURTHEST_BEATS = 1e9


def stored_annotations(annotations: Annotations, piece: Callable[[Piece], Stored]) -> Stored:
    """Encode annotations as JSON values, using `piece` to encode each piece."""
    versions = annotations.versions
    return {
        "made": list(map(_stored_annotation, annotations.made)),
        "passes": [
            {"piece": piece(x.piece), "key": x.key, "timeline": x.timeline, "laps": x.laps}
            for x in annotations.passes.values()
        ],
        "piece": piece(versions.with_gone_tracks),
        "gone": list(versions.gone),
        "layout": _stored_layout(versions.layout),
        "lowest_beats": versions.lowest_beats,
        "count": versions.count,
        "seen": _stored_seen(versions),
        "cuts": list(map(_stored_cut, versions.cuts)),
    }


def annotations_from(
    stored: Stored, piece: Callable[[Stored], Piece], skipped: list[str]
) -> Annotations:
    """Decode annotations. Damaged ones are skipped and noted in `skipped`."""
    read = each_from(stored["passes"], lambda x: music_from(x, piece), "steered pass", skipped)
    passes = {music.timeline: music for music in read}
    made = each_from(stored["made"], _annotation_from, "marking, drag, re-roll or lock", skipped)
    made = tuple(x for x in made if x.timeline == SONG or x.timeline in passes)
    seen, layout = dict[str, Layout](), Layout()
    with skipping_damage("the earlier versions", skipped):
        seen = _seen_from(stored["seen"])
    with skipping_damage("the layout", skipped):
        layout = _layout_from(stored["layout"])
    cuts = each_from(stored["cuts"], _cut_from, "cut", skipped)
    keys, numbers = [str.strip(key) for key in stored["gone"]], stored["piece"]["tracks"]
    count = len(numbers) - len(keys)
    gone = {
        key: track
        for key, number in zip(keys, numbers[count:], strict=True)
        for track in piece(stored["piece"] | {"tracks": [number]}).tracks
    }
    versions = Versions(
        piece(stored["piece"] | {"tracks": numbers[:count]}),
        layout,
        seen,
        cuts,
        gone,
        parse_number("a place", stored["lowest_beats"], -_FURTHEST_BEATS, 0),
        parse_whole("a count", stored["count"], 0, 2**31),
    )
    return Annotations(made, versions, passes)


def music_from(stored: Stored, piece: Callable[[Stored], Piece]) -> Music:
    """Read the music on which some steering was made."""
    first, *later = map(coded.span_from, stored["laps"])
    return Music(
        piece(stored["piece"]), str(stored["key"]), str(stored["timeline"]), (first, *later)
    )


@once_for_each
def _stored_annotation(annotation: Annotation) -> Stored:
    stored = coded.stored_item(annotation.item)
    stored["places"] = [(key, _stored_run(run), slide) for key, run, slide in annotation.places]
    rare = {
        "timeline": annotation.timeline != SONG and annotation.timeline,
        "fixes": sorted(annotation.fixes),
    }
    return stored | {name: value for name, value in rare.items() if value}


def _annotation_from(stored: Stored) -> Annotation:
    item = coded.item_from(stored)
    first, last = span_of(item)

    def place_from(key: str | None, points: Any, slide: int) -> Place:
        run = _run_from(points)
        if run.old[0] < first - 1e-3 or run.old[-1] > last + 1e-3:
            raise ValueError("it does not lie where it was made")
        return Place(None if key is None else str.strip(key), run, int(slide))

    return Annotation(
        item,
        tuple(place_from(*each) for each in list.copy(stored["places"])),
        str(stored.get("timeline", SONG)),
        frozenset(map(str, stored.get("fixes", ()))),
    )


def _stored_run(run: Run) -> list[list[float]]:
    return [run.old.tolist(), run.new.tolist()]


def _run_from(stored: Any) -> Run:
    """Read a run from its old places and its new ones, each in order."""
    old, new = stored
    is_sound = len(old) == len(new) > 1 and all(
        sorted(x) == x and -_FURTHEST_BEATS < x[0] <= x[-1] < _FURTHEST_BEATS and sum(x) == sum(x)
        for x in (old, new)
    )
    if not is_sound:
        raise ValueError("its places make no sense")
    return Run(np.array(old, float), np.array(new, float))


def _stored_layout(layout: Layout) -> Stored:
    return {
        "bars": list(map(_stored_run, layout.bars)),
        "keys": layout.keys,
        "slides": layout.slides,
    }


def _layout_from(stored: Stored) -> Layout:
    first, *later = map(_run_from, stored["bars"])
    keys = {track_id: str.strip(key) for track_id, key in stored["keys"].items()}
    return Layout((first, *later), keys, tuple(map(int, stored["slides"])))


@once_for_each
def _stored_seen(versions: Versions) -> str:
    """Encode the earlier versions' layouts, each once, as deflated JSON."""
    digests: dict[Layout, list[str]] = {}
    for digest, layout in versions.seen.items():
        digests.setdefault(layout, []).append(digest)
    rows = [_stored_layout(layout) | {"versions": each} for layout, each in digests.items()]
    return base64.b64encode(zlib.compress(json.dumps(rows).encode(), 1)).decode()


def _seen_from(stored: str) -> dict[str, Layout]:
    rows = json.loads(coded.inflated([stored]))
    return {
        str(x): layout for row in rows for layout in [_layout_from(row)] for x in row["versions"]
    }


@once_for_each
def _stored_cut(cut: Cut) -> Stored:
    bars = list(map(_stored_run, cut.bars))
    return {"bars": bars, "keys": cut.keys, "notes": coded.stored_rows(cut.notes)}


def _cut_from(stored: Stored) -> Cut:
    notes = coded.rows_from(stored["notes"], 5, midi_columns=slice(2, 4))
    return Cut(tuple(map(_run_from, stored["bars"])), tuple(map(str, stored["keys"])), notes)
