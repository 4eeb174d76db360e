"""Turns a performance into the points that each of a project's takes must lose and gain."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...model.curves.performance import Performance
from ...model.music.curve import Curve, Floats
from ...model.music.tempo import TempoMap
from . import points
from .letters import Row
from .ownership import Ownership
from .points import LINEAR, SQUARE, Flags, Keys
from .project import HostTrack, Project
from .takes import Take, Window

_TOLERANCE = 1.0  # in values: few enough points to edit by hand
_ANCHOR_BEATS = 4  # a point this often keeps a change from moving the points far from it
_HOLD_S = 0.05  # a jump after a wait this long is a step, not a ramp
# How far Hairpin's points keep from the user's: from a fix, and from a point that it found.
_FIX_MARGIN_BEATS, _FOUND_MARGIN_BEATS = 1 / 4, 1 / 64


class Outline(NamedTuple):
    """A lane as the few points that REAPER plays it from."""

    beats: Floats
    values: Floats
    is_square: Flags

    def at(self, beats: Floats) -> tuple[Floats, Flags]:
        """The values there, and whether they are being held."""
        latest = self.beats.searchsorted(beats, side="right") - 1
        is_held = self.is_square[latest]  # before the first point too, since the last is square
        ramped = np.interp(beats, self.beats, self.values)
        return np.where(is_held, self.values[np.maximum(latest, 0)], ramped), is_held


def outline(messages: Curve, tempo: TempoMap) -> Outline:
    """Douglas and Peucker's thinning, over all stretches at once."""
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


class Placed(NamedTuple):
    """A take, with what its track should play on each lane."""

    track: HostTrack
    take: Take
    outlines: dict[int, Outline]


class Patch(NamedTuple):
    track_id: str
    takes: list[Take]  # pooled copies of one source
    record: bytes
    lost: Keys
    gained: Keys

    def row(self) -> Row:
        keys = (each.astype("<i8").tobytes() for each in (self.lost, self.gained))
        take_ids = (take.id for take in self.takes)
        return "patch", self.track_id, self.takes[0].hash, self.record, *keys, *take_ids


class Patcher:
    """Remembers what it has worked out, so that an edit costs only what it changed."""

    def __init__(self) -> None:
        self._outlines: dict[tuple[str, str], tuple[Curve, TempoMap, Outline]] = {}
        self._patched: dict[object, list[object]] = {}  # by source: what its last patch came from

    def patches(self, project: Project, performance: Performance) -> Iterator[Patch]:
        """Those for takes that have just changed come first."""
        sources = sources_of(project)
        patched = self._patched = {key: self._patched.get(key, []) for key in sources}
        ids = {part.id for part in project.piece.tracks}
        self._outlines = {key: kept for key, kept in self._outlines.items() if key[0] in ids}
        lanes: dict[HostTrack, dict[int, Outline]] = {}
        for key in sorted(sources, key=lambda key: sources[key][0][1] in patched[key]):
            for track, _ in sources[key]:
                if track not in lanes:
                    lanes[track] = self.outlines(track, project.piece.tempo, performance)
            copies = [Placed(track, take, lanes[track]) for track, take in sources[key]]
            inputs = [x for c in copies for x in (c.take, *c.outlines.values())]
            inputs.append(str([list(copy.outlines) for copy in copies]))
            if not _are_the_same(inputs, patched[key]):
                patched[key] = inputs
                if patch := patch_for(copies):
                    yield patch

    def outlines(
        self, track: HostTrack, tempo: TempoMap, performance: Performance
    ) -> dict[int, Outline]:
        found: dict[int, Outline] = {}
        for channel, part in track.parts.items():
            for name, (controllers, messages) in performance.tracks[part.id].lanes.items():
                if len(messages):
                    drawn = self._outline((part.id, name), messages, tempo)
                    found |= {points.lane_of(channel, number): drawn for number in controllers}
        return found

    def _outline(self, key: tuple[str, str], messages: Curve, tempo: TempoMap) -> Outline:
        old = self._outlines.get(key)
        if not (
            old
            and old[1] is tempo
            and np.array_equal(old[0].times_s, messages.times_s)
            and np.array_equal(old[0].values, messages.values)
        ):
            self._outlines[key] = messages, tempo, outline(messages, tempo)
        return self._outlines[key][2]


def _are_the_same(new: list[object], old: list[object]) -> bool:
    """The same objects, and then the same text, which names the lanes."""
    return [*map(id, new[:-1])] == [*map(id, old[:-1])] and new[-1:] == old[-1:]


def sources_of(project: Project) -> dict[object, list[tuple[HostTrack, Take]]]:
    """The takes that are to be drawn in, with pooled copies together."""
    sources = defaultdict(list)
    for track in project.tracks.values():
        for take in track.takes:
            if track.is_drawn and take.windows:
                sources[take.source_id].append((track, take))
    return sources


def patch_for(copies: list[Placed], owner: Ownership | None = None) -> Patch | None:
    """None if the source is as it should be. The user's points are never touched."""
    track, take, _ = copies[0]
    owner = owner or track.owners[take]
    ours_ticks, is_hidden = points.ticks(owner.ours), np.ones(len(owner.ours), dtype=bool)
    wanted = []
    for window, outlines in _first_playings(copies):
        is_hidden &= ~window.holds(ours_ticks)
        wanted += [_keys(lane, drawn, window, owner) for lane, drawn in outlines.items()]
    drawn = points.merged([owner.ours[is_hidden], *wanted])
    lanes = points.merged([track.lanes, np.array([*copies[0].outlines], dtype=np.int64)])
    record = owner.record(lanes, drawn)
    lost = owner.ours[~points.among(owner.ours, drawn)]
    gained = drawn[~points.among(drawn, owner.ours)]
    is_recorded = all(record.says_the_same_as(c.track.records[c.take]) for c in copies)
    if not len(lost) and not len(gained) and (is_recorded or not len(lanes)):
        return None
    return Patch(track.id, [copy.take for copy in copies], record.stored(), lost, gained)


def _first_playings(copies: list[Placed]) -> Iterator[tuple[Window, dict[int, Outline]]]:
    """A source has one curve, however often it sounds: each tick gets that of its first time."""
    playings = [(window, copy.outlines) for copy in copies for window in copy.take.windows]
    playings.sort(key=lambda each: each[0].zero_beats + each[0].first_tick / each[0].ticks_a_beat)
    taken: list[tuple[float, float]] = []
    for window, outlines in playings:
        first = window.first_tick
        for from_tick, to_tick in [*sorted(taken), (window.end_tick, window.end_tick)]:
            if first < (end := min(from_tick, window.end_tick)):
                taken.append((first, end))
                yield window._replace(first_tick=first, end_tick=end), outlines
            first = max(first, to_tick)


def _keys(lane: int, drawn: Outline, window: Window, owner: Ownership) -> Keys:
    """A window's share of a lane, around the stretches that are the user's."""
    firsts, lasts = (ends[points.lanes(owner.theirs[ends]) == lane] for ends in owner.runs)
    margins = np.where(owner.is_fix[firsts], _FIX_MARGIN_BEATS, _FOUND_MARGIN_BEATS)
    margins = np.ceil(margins * window.ticks_a_beat).astype(np.int64)
    befores = points.ticks(owner.theirs[firsts]) - margins
    afters = points.ticks(owner.theirs[lasts]) + margins

    # A point at each edge lets an item play rightly alone, and ends a ramp where it is cut.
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
