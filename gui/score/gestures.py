"""What a press of the mouse becomes: a selection, or a pull on a line."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import numpy as np
from PyQt6.QtCore import QPointF

from ...model.curves.levels import level_of, value_of
from ...model.music.curve import Curve, Floats
from ...model.music.edits import swell, with_nudges
from ...model.music.piece import Span
from ...model.music.selection import Selection
from ...model.music.steering import Nudge, Steering, Whose
from ..words import level_name
from .geometry import CONDUCTOR, Geometry, pixels_per_value, y_of
from .scene import PieceLayout, Scene

_GRAB_PIXELS = 9
_REACH_PIXELS = 70  # to each side of a pull with no selection, so that zooming in makes it finer
_NARROWEST_BEAT_PIXELS = 7


def snapped(sheet: PieceLayout, view: Geometry, x: float, to_bars: bool) -> float:
    """The nearest bar line, or the nearest beat where there is room to aim at one."""
    beats = sheet.beats(view.time_at(x))
    index = min(sheet.bar_index(beats), len(sheet.bars) - 2)
    start, end = sheet.bar_beats[index : index + 2].tolist()
    step = 4 / sheet.bars[index].denominator
    step_s = sheet.seconds(start + step) - sheet.seconds(start)
    if to_bars or step_s * view.pixels_per_s < _NARROWEST_BEAT_PIXELS:
        step = end - start
    return min(start + round((beats - start) / step) * step, end)


def owner_of(sheet: PieceLayout, index: int) -> Whose:
    return None if index == CONDUCTOR else sheet.ids[index]


def swept(sheet: PieceLayout, view: Geometry, start: tuple[float, int], to: QPointF) -> Selection:
    """From a place in a row to the mouse. From the ruler or the conductor it takes all tracks."""
    from_beats, from_index = start
    to_beats = snapped(sheet, view, to.x(), to_bars=from_index == CONDUCTOR)
    span = min(from_beats, to_beats), max(from_beats, to_beats)
    if from_index == CONDUCTOR:
        return Selection((), span)
    first, last = sorted((from_index, max(view.index_at(to.y()), 0)))
    return Selection(tuple(sheet.ids[first : last + 1]), span)


@dataclass
class LineDrag:
    """A line under the mouse: the stretch that would move, and how far it has been moved."""

    index: int
    curve: Curve  # as it was before the pull
    owners: tuple[Whose, ...]
    span: Span
    peak: Span
    grip: QPointF
    value: float  # under the grip
    is_locked: bool
    levels: float = 0.0
    made: tuple[Nudge, ...] = ()  # what it has added so far
    key: str = field(default_factory=lambda: uuid4().hex)  # one step to undo

    @classmethod
    def at(
        cls, scene: Scene, view: Geometry, selection: Selection, at: QPointF
    ) -> "LineDrag | None":
        sheet, index = scene.sheet, view.index_at(at.y())
        time_s = view.time_at(at.x())
        if index >= len(sheet.ids) or not 0 < time_s < sheet.end_s:
            return None
        whose, beats = owner_of(sheet, index), sheet.beats(time_s)
        if not (curve := scene.row(whose).curve):
            return None
        near_s = time_s + np.arange(-3, 4) / view.pixels_per_s
        if np.abs(y_of(view.box(index), curve.held_at(near_s)) - at.y()).min() > _GRAB_PIXELS:
            return None
        if whose is not None and not any(scene.phrase_at(whose, each) for each in near_s[::3]):
            return None
        owners: tuple[Whose, ...] = (whose,)
        bars = selection.bars
        if bars and bars[0] <= beats <= bars[1] and selection.covers(whose):
            ease = min((bars[1] - bars[0]) / 3, 2)
            span, peak = bars, (bars[0] + ease, bars[1] - ease)
            owners = selection.track_ids or owners
        else:
            reach_s = np.array((-1, 1)) * _REACH_PIXELS / view.pixels_per_s
            first, last = sheet.tempo.beats(time_s + reach_s).tolist()
            span, peak = (first, last), (beats, beats)
        is_locked = any(first <= beats < last for first, last in scene.locks[whose])
        value = float(curve.held_at(time_s))
        return cls(index, curve, owners, span, peak, at, value, is_locked)

    def move_to(self, view: Geometry, y: float) -> None:
        wanted = self.value + (self.grip.y() - y) / pixels_per_value(view.box(self.index))
        self.levels = float(level_of(min(max(wanted, 0), 127)) - level_of(self.value))

    def _nudge(self, whose: Whose) -> Nudge:
        return swell(self.span, self.peak, self.levels, whose)

    def edit(self) -> Callable[[Steering], Steering]:
        before = self.made
        self.made = tuple(map(self._nudge, self.owners if abs(self.levels) > 0.01 else ()))
        return partial(with_nudges, old=before, new=self.made)

    def outline(self, sheet: PieceLayout, view: Geometry) -> tuple[Floats, Floats]:
        """The x and y of the line as it will be, to show before the real curves come."""
        first_s, last_s = sheet.tempo.seconds(self.span).tolist()
        from_s, to_s = max(first_s, view.times_s[0], 0), min(last_s, view.times_s[1], sheet.end_s)
        times_s = np.arange(from_s, to_s, 1 / view.pixels_per_s)
        added = np.interp(sheet.tempo.beats(times_s), *np.array(self._nudge(None).points).T)
        read = self.curve.at if self.index == CONDUCTOR else self.curve.held_at
        values = np.clip(value_of(level_of(read(times_s)) + added), 0, 127)
        return view.x_of(times_s), y_of(view.box(self.index), values)

    @property
    def reading(self) -> str:
        return level_name(float(level_of(self.value)) + self.levels)
