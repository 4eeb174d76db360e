"""Implements Write: while the song plays, changes of mood, range and level are stored as marks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import floor

from ...model.curves.live.steering import LiveSteering
from ...model.music.curve import Curve, thinned
from ...model.music.direction import Direction
from ...model.music.instruments import AUTO
from ...model.music.markings import LEVEL_NAMES, read_marking
from ...model.music.settings import SETTING_NAMED
from ...model.music.steering import Mark, Steering, TrackIdOrAll
from ...model.revision.music import SONG
from ..common.limits import SWEEP_ENDS_S
from .documents.choices import UndoGroup, Values
from .documents.workspace import Workspace

_WRITTEN_SETTINGS = "mood", "min", "max"
_LEVEL = "level"
_GRID_BEATS = 0.25
_SHORTEST_BEATS = 1.0  # a value that holds for less was only passed on the way
_RANGE_STEPS, _LEVEL_TOLERANCE = 12, 0.5  # a sweep gets a mark each time that it has moved this far

Value = str | float


@dataclass
class _Sweep:
    """The values that one control took without a pause, and the marks that stand for them."""

    pass_key: str
    values: dict[float, Value] = field(default_factory=dict)  # by place
    marks: list[Mark] = field(default_factory=list)
    moved_s: float = 0.0


class Writer:
    """Applies live changes of settings: as marks under Write, and otherwise as settings."""

    def __init__(self, workspace: Workspace, position: Callable[[], float | None]) -> None:
        """`position` gives the place that is heard, while the song plays with a position."""
        self.is_on = False
        self._workspace, self._position = workspace, position
        self._sweeps: dict[tuple[str, TrackIdOrAll], _Sweep] = {}

    @property
    def place(self) -> float | None:
        """The place at which a change would be written, or None if it would be a setting."""
        return self._position() if self.is_on else None

    def change(self, values: Values, track_ids: Sequence[str] | None, group: UndoGroup) -> None:
        """Change settings on those channels, or on all."""
        live, beats = self._workspace.live, self.place
        written = {n: x for n, x in values.items() if n in _WRITTEN_SETTINGS and beats is not None}
        if rest := {name: x for name, x in values.items() if name not in written}:
            live.change(rest, track_ids, group)
        tracks: Sequence[TrackIdOrAll] = track_ids or (None,)
        for track in tracks:
            before = self.in_force().strip(track or "").as_values()
            for name, typed in written.items():
                if (value := SETTING_NAMED[name].parse(typed)) != before[name]:
                    self._write(name, track, AUTO if value is None else value)

    def conduct(self, level: float | None, track: TrackIdOrAll) -> None:
        """Write a move of the Level fader. None is Auto."""
        self._write(_LEVEL, track, AUTO if level is None else level)

    def in_force(self) -> Direction:
        """Return the channels' settings, under Write as the marks have changed them by now."""
        live, beats = self._workspace.live, self.place
        if beats is None:
            return live.choices.played
        direction = live.direction_of(live.find(SONG))
        marks, strips = direction.steering.marks, {}
        for key in {"", *direction.strips, *(mark.track for mark in marks if mark.track)}:
            strip = direction.strip(key)
            section = LiveSteering(direction.steering, key).section_at(beats)
            strips[key] = replace(strip, settings=section.applied_to(strip.settings))
        return Direction(strips.pop(""), strips)

    def _write(self, name: str, track: TrackIdOrAll, value: Value) -> None:
        """Add a value to a control's sweep, and replace that sweep's marks."""
        if (beats := self.place) is None:
            return
        workspace, now_s = self._workspace, time.monotonic()
        sweep = self._sweeps.get((name, track))
        is_same_pass = sweep and sweep.pass_key == workspace.recording.key
        if not (sweep and is_same_pass and now_s - sweep.moved_s < SWEEP_ENDS_S):
            workspace.add_current_pass()  # or the marks would move with notes that it revises
            sweep = self._sweeps[name, track] = _Sweep(workspace.recording.key)
        sweep.values[max(floor(beats / _GRID_BEATS) * _GRID_BEATS, 0)] = value
        old, sweep.moved_s = sweep.marks, now_s
        texts = _level_texts(sweep.values) if name == _LEVEL else _setting_texts(name, sweep.values)
        sweep.marks = new = [Mark(place, text, track) for place, text in texts]
        span = min(sweep.values), max(sweep.values)
        step = UndoGroup((Writer, sweep.pass_key), is_timed=False)
        workspace.live.steer(SONG, lambda steering: _rewritten(steering, old, new, span), step)


def _setting_texts(name: str, values: dict[float, Value]) -> list[tuple[float, str]]:
    """Thin a setting's sweep to the places and texts of a few marks. Its last value is kept."""
    kept: list[tuple[float, Value]] = []
    for place, value in values.items():
        if len(kept) > 1 and not _are_apart(*kept[-2:]):
            kept.pop()
        kept.append((place, value))
    if len(kept) > 1 and kept[-1][0] - kept[0][0] < _SHORTEST_BEATS:
        kept = [(kept[0][0], kept[-1][1])]
    # In a marker, `auto` is the track's own mood.
    return [(at, f"{name}={'neutral' if (name, x) == ('mood', AUTO) else x}") for at, x in kept]


def _are_apart(first: tuple[float, Value], second: tuple[float, Value]) -> bool:
    """Return whether two points of a sweep differ enough in place and value for a mark each."""
    (from_beats, old), (to_beats, new) = first, second
    moved = _RANGE_STEPS if isinstance(old, str) or isinstance(new, str) else abs(new - old)
    return to_beats - from_beats >= _SHORTEST_BEATS and moved >= _RANGE_STEPS


def _level_texts(values: dict[float, Value]) -> list[tuple[float, str]]:
    """Thin the Level fader's sweep to dynamics at its corners, with hairpins between them."""
    *_, (last_beats, last) = values.items()
    levels = {place: x for place, x in values.items() if not isinstance(x, str)}
    if isinstance(last, str):
        return [*(_level_texts({**levels}) if levels else ()), (last_beats, AUTO)]
    if last_beats - min(levels) < _SHORTEST_BEATS:
        return [(min(levels), LEVEL_NAMES[round(last)])]
    curve = thinned(Curve.of([*levels], [*levels.values()]), _LEVEL_TOLERANCE)
    corners = list(zip(curve.times_s.tolist(), map(round, curve.values.tolist()), strict=True))
    texts, reached = [], None
    for (place, level), (_, goal) in pairwise([*corners, corners[-1]]):
        if goal != level or level != reached:
            hairpin = " cresc." if goal > level else " dim." if goal < level else ""
            texts.append((place, LEVEL_NAMES[level] + hairpin))
        reached = level
    return texts


def _rewritten(
    steering: Steering, old: list[Mark], new: list[Mark], span: tuple[float, float]
) -> Steering:
    """Return the steering with a sweep's new marks, in place of its old ones and any under it."""
    marking = read_marking(new[0].text)
    assert marking
    kinds = {"level", "hairpin"} if marking.sets_level else marking.kinds

    def is_replaced(mark: Mark) -> bool:
        is_under = mark.track == new[0].track and span[0] <= mark.beats <= span[1]
        said = read_marking(mark.text) if is_under else None
        return mark in old or bool(said and said.kinds <= kinds)

    others = tuple(mark for mark in steering.marks if not is_replaced(mark))
    return replace(steering, marks=others) + Steering(tuple(new))
