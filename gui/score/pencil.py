"""The pencil tool, with which the user draws a track's dynamics by hand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np
from PyQt6.QtCore import QPointF, QRectF

from ...model.curves.realise.messages import MAX_STEP, MESSAGES_A_SECOND
from ...model.music.curve import Floats
from ...model.music.locks import Lock
from ...model.music.steering import Steering
from .geometry import Geometry, pixels_per_value, y_of
from .scene import PieceLayout


@dataclass
class Stroke:
    """One stroke of the pencil over a track's row."""

    index: int  # of the row
    track_ids: tuple[str, ...]  # on which it draws
    lane: str
    drawn: list[tuple[float, float]] = field(default_factory=list)  # seconds and values, in order
    _last_s: float | None = None

    def move_to(self, layout: PieceLayout, view: Geometry, at: QPointF) -> None:
        """Add the point under the mouse, erasing any that the pencil has just gone back over."""
        box, time_s = view.box(self.index), min(max(view.time_at(at.x()), 0), layout.end_s)
        value = min(max((y_of(box, 0.0) - at.y()) / pixels_per_value(box), 0), 127)
        last_s = time_s if self._last_s is None else self._last_s
        kept = [
            x
            for x in self.drawn
            if x[0] != time_s and not min(last_s, time_s) < x[0] < max(last_s, time_s)
        ]
        self.drawn, self._last_s = sorted([*kept, (time_s, value)]), time_s

    def outline(self, view: Geometry, box: QRectF) -> tuple[Floats, Floats]:
        """Return the x and y pixels of the stroke's points in a row."""
        times_s, values = np.array(self.drawn).T
        return view.x_of(times_s), y_of(box, values)

    def edit(self, layout: PieceLayout) -> Callable[[Steering], Steering] | None:
        """Return an edit that locks the stroke in as the user's own curve, or None for a click."""
        drawn_s, drawn = np.array(self.drawn).T
        times_s = np.arange(drawn_s[0], drawn_s[-1], 1 / MESSAGES_A_SECOND)
        if len(times_s) < 2:
            return None
        values = np.rint(np.interp(times_s, drawn_s, drawn))
        for at in range(1, len(values)):
            values[at] = values[at].clip(values[at - 1] - MAX_STEP, values[at - 1] + MAX_STEP)
        is_change = np.diff(values, prepend=-1) != 0
        points = np.column_stack((layout.tempo.beats(times_s), values))[is_change]
        from_beats, to_beats = layout.tempo.beats(drawn_s[[0, -1]]).tolist()
        locks = [Lock(x, from_beats, to_beats, {self.lane: points}, True) for x in self.track_ids]
        return partial(reduce, Steering.with_stroke, locks)
