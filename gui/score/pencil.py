"""A stroke of the pencil over one track. It becomes the user's own bars."""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import methodcaller

import numpy as np
from PyQt6.QtCore import QPointF

from ...model.curves.messages import MAX_STEP, MESSAGES_A_SECOND
from ...model.music.curve import Floats
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.locks import Lock
from ...model.music.steering import Steering
from .geometry import Geometry, pixels_per_value, y_of
from .scene import PieceLayout


@dataclass
class Stroke:
    index: int  # of the row
    drawn: list[tuple[float, float]] = field(default_factory=list)  # seconds and values, in order
    _last_s: float | None = None

    def move_to(self, sheet: PieceLayout, view: Geometry, at: QPointF) -> None:
        """Going back over a part draws it anew."""
        box, time_s = view.box(self.index), min(max(view.time_at(at.x()), 0), sheet.end_s)
        value = min(max((y_of(box, 0.0) - at.y()) / pixels_per_value(box), 0), 127)
        last_s = time_s if self._last_s is None else self._last_s
        kept = [
            x
            for x in self.drawn
            if x[0] != time_s and not min(last_s, time_s) < x[0] < max(last_s, time_s)
        ]
        self.drawn, self._last_s = sorted([*kept, (time_s, value)]), time_s

    def outline(self, view: Geometry) -> tuple[Floats, Floats]:
        times_s, values = np.array(self.drawn).T
        return view.x_of(times_s), y_of(view.box(self.index), values)

    def edit(self, sheet: PieceLayout) -> Callable[[Steering], Steering] | None:
        """Return None for a mere click."""
        drawn_s, drawn = np.array(self.drawn).T
        times_s = np.arange(drawn_s[0], drawn_s[-1], 1 / MESSAGES_A_SECOND)
        if len(times_s) < 2:
            return None
        values = np.rint(np.interp(times_s, drawn_s, drawn))
        for at in range(1, len(values)):
            values[at] = values[at].clip(values[at - 1] - MAX_STEP, values[at - 1] + MAX_STEP)
        points = np.column_stack((sheet.tempo.beats(times_s), values))[
            np.diff(values, prepend=-1) != 0
        ]
        from_beats, to_beats = sheet.tempo.beats(drawn_s[[0, -1]]).tolist()
        lock = Lock(
            sheet.ids[self.index], from_beats, to_beats, {DYNAMICS_LANE: points}, is_own=True
        )
        return methodcaller("drawn_on", lock)
