"""Defines an annotation, which is stored as made, and works out what it plays in some music."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..music.edits import marking_of
from ..music.lanes import DYNAMICS_LANE
from ..music.locks import Lock, stale_spans, unchanged_parts
from ..music.piece import Fix, Span, Track, digest_of, gaps_in
from ..music.settings import Settings
from ..music.steering import Item, Mark, TrackIdOrAll
from .alignment import Run
from .moving import moved, on_track, span_of
from .music import SONG
from .runs import NEAR, chained, joined
from .versions import Layout

_EDGE_BEATS = 0.02  # a fix that reaches no further into a lock only borders on it
_FIX_END_BEATS = 0.01  # a fix lasts this long after its last point


class Place(NamedTuple):
    """Some bars of a track, or of the ensemble, to which an annotation belongs."""

    key: TrackIdOrAll
    run: Run  # from the annotation's own beats to the lasting timeline, or to those of its pass
    slide: int = 0  # a lock's place after its track's notes moved apart from the rest, by number


@dataclass(frozen=True, eq=False)
class Annotation:
    """A mark, drag, re-roll or lock as the user made it, and the music to which it belongs.

    A copy of that music adds a place. Deleting a part of the annotation takes its place away.
    """

    item: Item
    places: tuple[Place, ...]
    timeline: str = SONG
    fixes: frozenset[str] = frozenset()  # those that a lock was laid over, as `fix_digest` gives


class Placed(NamedTuple):
    """An annotation, or a part of one, as it plays in some music."""

    annotation: Annotation
    key: TrackIdOrAll
    run: Run  # from the annotation's own beats to the music's
    item: Item
    is_overruled: bool = False  # a later edit in the host has taken the place of one of its lanes

    def between(self, span: Span) -> "Placed":
        """Return the part of it in that span of the music."""
        run = self.run.within(*span)
        return self._replace(
            run=run, item=on_track(moved(self.annotation.item, run), self.item.track)
        )


def placed(annotation: Annotation, layout: Layout) -> list[Placed]:
    """Return what the annotation plays at those of its places that lie in the layout."""
    found = []
    for key in dict.fromkeys(x.key for x in annotation.places if not layout.is_absent(x.key)):
        places = [x for x in annotation.places if x.key == key and x.slide in (0, *layout.slides)]
        slide = max((x.slide for x in places), default=0)
        runs = joined(chained((x.run for x in places if x.slide == slide), layout.bars))
        if isinstance(annotation.item, Mark) and annotation.item.to_beats is not None:
            runs = _as_spans(annotation.item, runs, layout)
        track = layout.ids.get(key, key) if key is not None else None
        found += [
            Placed(annotation, key, x, on_track(moved(annotation.item, x), track)) for x in runs
        ]
    return found


def _as_spans(mark: Mark, runs: list[Run], layout: Layout) -> list[Run]:
    """Join the parts of a mark's span across the bars that were cut from it or inserted into it.

    A hairpin cannot be split: of parts that were moved apart, it keeps the first.
    """
    found: list[Run] = []
    is_hairpin, start = bool(marking_of(mark).hairpin), span_of(mark)[0]
    original = [run.new_span for run in layout.bars if run.old[0] >= 0]
    for run in runs:
        last = found[-1] if found else None
        if not last or run.old[0] < start + NEAR:
            found.append(run)
            continue
        gap = last.new_span[1], run.new_span[0]
        is_near = all(min(b, gap[1]) < max(a, gap[0]) + NEAR for a, b in original)
        if run.old[-1] > last.old[-1] - NEAR and is_near:
            found[-1] = Run(
                np.array([last.old[0], run.old[-1]]), np.array([last.new[0], run.new[-1]])
            )
        else:
            found.append(run)
    opening = min((run.old[0] for run in found), default=0)
    return [run for run in found if not is_hairpin or run.old[0] < opening + NEAR]


def is_stale(part: Placed, track: Track) -> bool:
    """Return whether the part is a lock of that track, under which notes have changed."""
    item = part.item
    return isinstance(item, Lock) and item.track == track.id and bool(stale_spans(item, track))


def count_locked_notes(parts: Iterable[Placed], track: Track) -> int:
    """Count the track's notes that lie in the still valid parts of the locks."""
    locks = unchanged_parts((x.item for x in parts if isinstance(x.item, Lock)), track)
    spans = [(x.from_beats, x.to_beats) for x in locks]
    return int(np.diff(track.notes[:, 0].searchsorted(np.reshape(spans, (-1, 2)))).sum())


def without_overlaps(locks: Sequence[Placed]) -> list[Placed]:
    """Return one track's locks, the oldest first, with each cut where a later one lies."""
    spans = [x.run.new_span for x in locks]
    if all(a[1] < b[0] + NEAR for a, b in pairwise(sorted(spans))):
        return list(locks)
    return [
        lock.between(gap)
        for index, lock in enumerate(locks)
        for gap in gaps_in(spans[index], spans[index + 1 :])
    ]


def fix_digest(fix: Fix) -> str:
    """Return a short hash of a fix's values, which stays the same when its bars move."""
    values = np.array(fix.points)[:, 1]
    return digest_of((fix.controller, values[np.diff(values, prepend=-1) != 0])).hex()[:12]


def fixes_in(span: Span, track: Track) -> Iterator[Fix]:
    """Yield the track's fixes that reach into a span."""
    first, last = span[0] + _EDGE_BEATS, span[1] - _EDGE_BEATS
    return (x for x in track.fixes if x.points[0][0] < last and x.points[-1][0] >= first)


def under_fixes(lock: Placed, track: Track, settings: Settings) -> list[Placed]:
    """Return a lock in parts, each without the lanes that were edited in the host since."""
    edited: dict[str, list[Span]] = defaultdict(list)
    first, last = lock.run.new_span
    for fix in fixes_in((first, last), track):
        if fix_digest(fix) not in lock.annotation.fixes:
            lanes = (name for name, used in settings.lanes.items() if fix.controller in used)
            span = max(fix.points[0][0], first), min(fix.points[-1][0] + _FIX_END_BEATS, last)
            edited[next(lanes, DYNAMICS_LANE)].append(span)
    if not edited:
        return [lock]
    parts = []
    edges = sorted({first, last, *(at for spans in edited.values() for x in spans for at in x)})
    for start, end in pairwise(edges):
        part = lock.between((start, end))
        assert isinstance(part.item, Lock)
        lanes_left = {
            name: rows
            for name, rows in part.item.lanes.items()
            if not any(a <= start < b for a, b in edited.get(name, ()))
        }
        is_overruled = len(lanes_left) < len(part.item.lanes)
        item = replace(part.item, lanes=lanes_left)
        parts.append(part._replace(item=item, is_overruled=is_overruled))
    return parts
