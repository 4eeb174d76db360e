"""Turns a performance into the points that each of a project's takes must lose and gain."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....model.curves.performance import Performance
from ....model.music.curve import Curve, Floats
from ....model.music.piece import Piece, Track
from ....model.music.tempo import TempoMap
from ....model.revision import points
from ....model.revision.ownership import Ownership
from ....model.revision.points import LINEAR, SQUARE, Flags, Keys
from .mailbox import Row
from .project import HostTrack, Project, occurrences
from .takes import Take, Window

_TOLERANCE = 1.0  # in values: few enough points to edit by hand
_ANCHOR_BEATS = 4  # a point this often keeps a change from moving the points far from it
_HOLD_S = 0.05  # a jump after a wait this long is a step, not a ramp
# How far Hairpin's points keep from the user's: from a fix, and from a point that it found.
_FIX_MARGIN_BEATS, _FOUND_MARGIN_BEATS = 1 / 4, 1 / 64


@dataclass(frozen=True, eq=False)
class Outline:
    """A lane's curve, thinned to the few points that are drawn in REAPER."""

    beats: Floats
    values: Floats
    is_square: Flags

    def at(self, beats: Floats) -> tuple[Floats, Flags]:
        """Return the values at those beats, and whether each is held rather than on a ramp."""
        latest = self.beats.searchsorted(beats, side="right") - 1
        is_held = self.is_square[latest]  # before the first point too, since the last is square
        ramped = np.interp(beats, self.beats, self.values)
        return np.where(is_held, self.values[np.maximum(latest, 0)], ramped), is_held


def outline(messages: Curve, tempo: TempoMap) -> Outline:
    """Thin a lane's messages to a few points, by Douglas-Peucker over all stretches at once."""
    beats, values = tempo.beats(messages.times_s), messages.values
    is_jump = (np.diff(messages.times_s) > _HOLD_S) & (np.abs(np.diff(values)) > 1)
    is_square = np.append(is_jump, True)
    is_kept = is_square | np.append(True, is_jump | (np.diff(beats // _ANCHOR_BEATS) != 0))
    while True:
        errors = np.abs(np.interp(beats, beats[is_kept], values[is_kept]) - values).round(6)
        worst = np.maximum.reduceat(errors, np.flatnonzero(is_kept))[is_kept.cumsum() - 1]
        is_corner = (errors == worst) & (errors > _TOLERANCE) & ~is_kept
        if not is_corner.any():
            return Outline(beats[is_kept], values[is_kept], is_square[is_kept])
        is_kept |= is_corner


class TakeOutlines(NamedTuple):
    """A take, with what its track should play on each lane."""

    track: HostTrack
    take: Take
    outlines: dict[int, Outline]


class Patch(NamedTuple):
    """The points to remove from and add to one MIDI source, with its new record."""

    track_id: str
    takes: list[Take]  # pooled copies of one source
    record: bytes
    lost: Keys
    gained: Keys

    def row(self) -> Row:
        """Encode the patch as a row of a message to the script."""
        keys = (each.astype("<i8").tobytes() for each in (self.lost, self.gained))
        take_ids = (take.id for take in self.takes)
        return "patch", self.track_id, self.takes[0].hash, self.record, *keys, *take_ids


class Patcher:
    """Computes patches, with caching so that an edit costs only what it changed."""

    def __init__(self) -> None:
        self._outlines: dict[tuple[str, str], tuple[object, Curve, Outline]] = {}
        self._patched: dict[object, list[object]] = {}  # by source: what its last patch came from
        self._piece, self._spared_steps = Piece(), 0

    def begin_change(self, piece: Piece) -> None:
        """Note a change of the piece, or else of its steering, which is drawn exactly."""
        self._piece, self._spared_steps = piece, int(piece is not self._piece)

    def patches(self, project: Project, performance: Performance) -> Iterator[Patch]:
        """Yield a patch for each source that needs one, with newly edited takes first."""
        sources = project.pools
        patched = self._patched = {key: self._patched.get(key, []) for key in sources}
        ids = {part.id for part in project.piece.tracks}
        self._outlines = {key: kept for key, kept in self._outlines.items() if key[0] in ids}
        lanes: dict[HostTrack, dict[int, Outline]] = {}
        for key in sorted(sources, key=lambda key: sources[key][0][1] in patched[key]):
            for track, _ in sources[key]:
                if track not in lanes:
                    lanes[track] = self.outlines(track, project.piece.tempo, performance)
            copies = [TakeOutlines(track, take, lanes[track]) for track, take in sources[key]]
            inputs = [x for copy in copies for x in (copy.take, *copy.outlines.items())]
            if inputs != patched[key]:
                patched[key] = inputs
                is_skipped = _is_left_alone(sources[key], copies[0].outlines)
                if not is_skipped and (patch := patch_for(copies)):
                    yield patch

    def outlines(
        self, track: HostTrack, tempo: TempoMap, performance: Performance
    ) -> dict[int, Outline]:
        """Return the outline that a track should play on each lane, by lane number."""
        found: dict[int, Outline] = {}
        for channel, part in track.parts.items():
            for name, (controllers, messages) in performance.tracks[part.id].lanes.items():
                if len(messages):
                    drawn = self._outline(part, name, messages, tempo)
                    found |= {128 * channel + number: drawn for number in controllers}
        return found

    def _outline(self, part: Track, lane: str, messages: Curve, tempo: TempoMap) -> Outline:
        """Return a curve's outline: the last one, if the curve is near enough to what it shows.

        An edited note moves most other tracks by one step here and there, which nobody hears.
        """
        old, key = self._outlines.get((part.id, lane)), (part.digest, tempo)
        if not old or old[0] != key or _furthest_apart(old[1], messages) > self._spared_steps:
            self._outlines[part.id, lane] = key, messages, outline(messages, tempo)
        return self._outlines[part.id, lane][2]


def _furthest_apart(one: Curve, other: Curve) -> float:
    """Return the most steps by which two curves of messages ever differ."""
    times_s = np.concatenate((one.times_s, other.times_s))
    return np.abs(one.held_at(times_s) - other.held_at(times_s)).max()


def patch_for(copies: list[TakeOutlines], owner: Ownership | None = None) -> Patch | None:
    """Return the patch that draws the outlines in one source, or None if it is up to date.

    The user's points are never touched.
    """
    track, take, _ = copies[0]
    owner, outlines = owner or track.owners[take], {x.take: x.outlines for x in copies}
    ours_ticks, is_hidden = points.ticks(owner.ours), np.ones(len(owner.ours), dtype=bool)
    wanted = []
    for occurrence, first in occurrences([copy[:2] for copy in copies]):
        if occurrence is first:
            _, whose, window = occurrence
            window = window._replace(end_tick=min(window.end_tick, take.source.length))
            is_hidden &= ~window.holds(ours_ticks)
            wanted += [
                _points_in_window(lane, x, window, owner) for lane, x in outlines[whose].items()
            ]
    drawn = points.merged([owner.ours[is_hidden], *wanted])
    lanes = points.merged([owner.lanes, np.array([*copies[0].outlines], dtype=np.int64)])
    record = owner.record(track.digest, lanes, drawn)
    lost = owner.ours[~points.among(owner.ours, drawn)]
    gained = points.merged([drawn[~points.among(drawn, owner.ours)], owner.closing])
    is_recorded = all(map(record.has_same_content, {c.track.records[c.take] for c in copies}))
    if not len(lost) and not len(gained) and (is_recorded or not len(lanes)):
        return None
    return Patch(track.id, [copy.take for copy in copies], record.stored(), lost, gained)


def _is_left_alone(pool: list[tuple[HostTrack, Take]], lanes: dict[int, Outline]) -> bool:
    """Return whether to skip a source: it is locked, or was pasted on a track with no curve."""
    track, take = pool[0]
    record = track.records[take]
    is_pasted = record is not None and record.track_digest not in (0, track.digest)
    return any(each.is_locked for _, each in pool) or (is_pasted and not lanes)


def _points_in_window(lane: int, drawn: Outline, window: Window, owner: Ownership) -> Keys:
    """Return the points that draw an outline within a window, avoiding the user's stretches."""
    firsts, lasts = (ends[points.lanes(owner.theirs[ends]) == lane] for ends in owner.runs)
    margins = np.where(owner.is_fix[firsts], _FIX_MARGIN_BEATS, _FOUND_MARGIN_BEATS)
    margins = np.ceil(margins * window.ticks_a_beat).astype(np.int64)
    befores = points.ticks(owner.theirs[firsts]) - margins
    afters = points.ticks(owner.theirs[lasts]) + margins

    # A point at each edge lets an item play correctly on its own, and ends a ramp where it is cut.
    edges = np.concatenate((np.ceil((window.first_tick, window.end_tick - 1)), befores, afters))
    edge_values, is_held = drawn.at(window.beats(edges))
    is_needed = np.ones(len(edges), dtype=bool)
    is_needed[1] = not is_held[1]
    is_held[1] = True
    is_held[2 : 2 + len(befores)] = False

    ticks = np.append(edges[is_needed], window.ticks(drawn.beats)).astype(np.int64)
    values = np.append(edge_values[is_needed], drawn.values)
    shapes = np.where(np.append(is_held[is_needed], drawn.is_square), SQUARE, LINEAR)
    is_free = window.holds(ticks) & (points.span_of(ticks, befores + 1, afters - 1) < 0)
    keys = points.keys_of(lane, ticks, values, shapes)[is_free]
    keys = keys[ticks[is_free].argsort(kind="stable")]
    return keys[np.diff(points.places(keys), append=-1) != 0]  # the later of two on one tick
