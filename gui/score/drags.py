"""Turns a mouse drag into a selection, or into an edit that moves a curve up or down."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import numpy as np
from PyQt6.QtCore import QPointF

from ...model.curves.levels import level_of, value_of
from ...model.music.curve import Curve, Floats
from ...model.music.edits import swell, with_nudges
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.piece import Span
from ...model.music.selection import Selection
from ...model.music.steering import Nudge, Steering, TrackIdOrAll
from ..words import level_name
from .geometry import CONDUCTOR, Geometry, pixels_per_value, y_of
from .scene import PieceLayout, Scene

_GRAB_PIXELS = 9
_REACH_PIXELS = 70  # to each side of a drag with no selection, so that zooming in makes it finer
_NARROWEST_BEAT_PIXELS = 7
_LEAST_PIXELS_PER_VALUE = 0.3  # or in a low row a slip of the hand would be several levels


def snapped_beats(layout: PieceLayout, view: Geometry, x: float, to_bars: bool) -> float:
    """Return the beat nearest to `x`, or the bar line if `to_bars` or beats are too narrow."""
    beats = layout.beats(view.time_at(x))
    index = min(layout.bar_index(beats), len(layout.bars) - 2)
    start, end = layout.bar_beats[index : index + 2].tolist()
    step = 4 / layout.bars[index].denominator
    step_s = layout.seconds(start + step) - layout.seconds(start)
    if to_bars or step_s * view.pixels_per_s < _NARROWEST_BEAT_PIXELS:
        step = end - start
    return min(start + round((beats - start) / step) * step, end)


def owner_of(layout: PieceLayout, index: int) -> TrackIdOrAll:
    """Return the id of the track in that row, or None for the conductor's row."""
    return None if index == CONDUCTOR else layout.ids[index]


def dragged_selection(
    layout: PieceLayout, view: Geometry, start: tuple[float, int], to: QPointF
) -> Selection:
    """Return the selection dragged from `start` (beats, row) to the point `to`.

    A drag that starts on the ruler or the conductor selects all tracks.
    """
    from_beats, from_index = start
    to_beats = snapped_beats(layout, view, to.x(), to_bars=from_index == CONDUCTOR)
    span = min(from_beats, to_beats), max(from_beats, to_beats)
    if from_index == CONDUCTOR:
        return Selection((), span)
    first, last = sorted((from_index, max(view.index_at(to.y()), 0)))
    return Selection(tuple(layout.ids[first : last + 1]), span)


@dataclass
class LineDrag:
    """A vertical drag on a curve: the span that it moves, and by how many levels."""

    index: int
    curve: Curve  # as it was before the drag
    owners: tuple[TrackIdOrAll, ...]
    span: Span
    peak: Span  # the part of the span that moves by the full amount
    grip: QPointF  # where the mouse grabbed the curve
    value: float  # under the grip
    is_locked: bool
    levels: float = 0.0
    nudges: tuple[Nudge, ...] = ()  # what it has added so far
    key: str = field(default_factory=lambda: uuid4().hex)  # makes the drag one undo step

    @classmethod
    def at(
        cls, scene: Scene, view: Geometry, selection: Selection, at: QPointF
    ) -> "LineDrag | None":
        """Return the drag that would start at that point, or None if no curve is near it.

        It spans the selected bars if the point is in them, and otherwise a fixed width around it.
        """
        layout, index = scene.piece_layout, view.index_at(at.y())
        time_s = view.time_at(at.x())
        if index >= len(layout.ids) or not 0 < time_s < layout.end_s:
            return None
        owner, beats = owner_of(layout, index), layout.beats(time_s)
        is_drawn = owner is None or (
            scene.lane == DYNAMICS_LANE and scene.performance.of(owner).lanes
        )
        if not (curve := scene.row(owner).curve) or not is_drawn:
            return None
        near_s = time_s + np.arange(-3, 4) / view.pixels_per_s
        reach = min(_GRAB_PIXELS, view.box(index).height() / 5)
        if np.abs(y_of(view.box(index), curve.held_at(near_s)) - at.y()).min() > reach:
            return None
        if owner is not None and not any(scene.phrase_at(owner, each) for each in near_s[::3]):
            return None
        owners: tuple[TrackIdOrAll, ...] = (owner,)
        bars = selection.bars
        if bars and bars[0] <= beats <= bars[1] and selection.covers(owner):
            ease = min((bars[1] - bars[0]) / 3, 2)
            span, peak = bars, (bars[0] + ease, bars[1] - ease)
            owners = selection.track_ids or owners
        else:
            reach_s = np.array((-1, 1)) * _REACH_PIXELS / view.pixels_per_s
            first, last = layout.tempo.beats(time_s + reach_s).tolist()
            span, peak = (first, last), (beats, beats)
        is_locked = any(first <= beats < last for first, last in scene.locks[owner])
        value = float(curve.held_at(time_s))
        return cls(index, curve, owners, span, peak, at, value, is_locked)

    def move_to(self, view: Geometry, y: float) -> None:
        """Set `levels` to the change that brings the grabbed point to `y`."""
        scale = max(pixels_per_value(view.box(self.index)), _LEAST_PIXELS_PER_VALUE)
        wanted = self.value + (self.grip.y() - y) / scale
        self.levels = float(level_of(min(max(wanted, 0), 127)) - level_of(self.value))

    def _nudge(self, owner: TrackIdOrAll) -> Nudge:
        """Return the drag so far as a nudge for that track, or for the ensemble with None."""
        return swell(self.span, self.peak, self.levels, owner)

    def edit(self) -> Callable[[Steering], Steering]:
        """Update `nudges`, and return an edit that puts them in place of the drag's last ones."""
        before = self.nudges
        self.nudges = tuple(map(self._nudge, self.owners if abs(self.levels) > 0.01 else ()))
        return partial(with_nudges, old=before, new=self.nudges)

    def outline(self, layout: PieceLayout, view: Geometry) -> tuple[Floats, Floats]:
        """Return the x and y pixels of the dragged curve, as a preview until the real one comes."""
        first_s, last_s = layout.tempo.seconds(self.span).tolist()
        from_s, to_s = max(first_s, view.times_s[0], 0), min(last_s, view.times_s[1], layout.end_s)
        times_s = np.arange(from_s, to_s, 1 / view.pixels_per_s)
        added = np.interp(layout.tempo.beats(times_s), *np.array(self._nudge(None).points).T)
        read = self.curve.at if self.index == CONDUCTOR else self.curve.held_at
        values = np.clip(value_of(level_of(read(times_s)) + added), 0, 127)
        return view.x_of(times_s), y_of(view.box(self.index), values)

    @property
    def reading(self) -> str:
        """Return the dynamic marking that the grabbed point has been dragged to."""
        return level_name(float(level_of(self.value)) + self.levels)
