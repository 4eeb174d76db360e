"""Draws one track of a whole piece: gathers what `realise` needs, and makes its lanes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..music.curve import Curve, Floats, blurred
from ..music.lanes import DYNAMICS_LANE, EXPRESSION_LANE, share_of
from ..music.locks import Lock
from ..music.piece import Track
from ..music.steering import Steering
from ..music.tempo import TempoMap
from .asked import Asked, AskedLine, on_their_notes
from .chosen import chosen_through
from .hearing import Heard
from .levels import level_of
from .messages import gap_s, messages_of
from .orders import Orders, kept_spans, stepped_levels
from .performance import Lane
from .phrasing import Phrased
from .ranges import Ranged
from .realise import realise
from .rules import Rules

_GUIDE_BLUR_S = 0.35  # takes the shake out of a rough ride


class Line(NamedTuple):
    """A track that gets a curve, with its level and phrasing at its points."""

    track: Track
    heard: Heard
    orders: Orders
    phrased: Phrased


def at_points(phrased: Phrased, heard: Heard) -> Phrased:
    """Read each frame's values at the points. The level changes on a note, and the rest glides."""
    points, frames_s = heard.points, heard.frames_s
    later = (
        frames_s.searchsorted(points.read_s).clip(1, len(frames_s) - 1) if len(frames_s) > 1 else 0
    )
    place = np.interp(points.read_s, frames_s, np.arange(len(frames_s)))
    rows = np.array(np.broadcast_arrays(*phrased))
    read = rows[:, later] + (later - place) * (rows[:, later - 1] - rows[:, later])
    found = Phrased(*read)
    auto, phrasing = (
        np.interp(points.in_note_s, frames_s, x) for x in (phrased.auto, phrased.phrasing)
    )
    # A person's curve often starts afresh on a note.
    return found._replace(
        auto=auto, phrasing=found.phrasing + found.imitates * (phrasing - found.phrasing)
    )


class Drawing:
    """Its dynamics wait for the range, which it may share with other tracks."""

    def __init__(self, line: Line, steering: Steering, tempo: TempoMap, rules: Rules) -> None:
        self._line, self._tempo = line, tempo
        track, heard, orders, phrased = line
        times_s, timing = heard.points.times_s, heard.timing
        chosen = chosen_through(orders.settings, orders.sections, times_s)
        asked = self._asked()
        asked = asked._replace(
            pinned=asked.pinned + steering.nudge_at(tempo.beats(times_s), track.id)
        )
        lasting_s = np.minimum(np.diff(times_s, append=np.inf), timing.note_left_s) + 1e-4
        has_expression = EXPRESSION_LANE in orders.lanes
        self._realised = realise(
            timing, phrased, asked, chosen.depth, has_expression, rules, lasting_s
        )
        self.level = Curve(times_s, self._realised.level)
        low, high = (np.broadcast_to(limit, times_s.shape) for limit in (chosen.low, chosen.high))
        self.ranged = Ranged(times_s, self._realised.dynamics, timing, low, high)

    def _asked(self) -> Asked:
        """A guide outranks the markings, and they outrank single values on the controller."""
        _, heard, orders, phrased = self._line
        times_s, own, beneath = heard.points.times_s, orders.own.get(DYNAMICS_LANE), phrased.auto
        hold = pinned = np.zeros(len(times_s))
        if own:
            values = on_their_notes(stepped_levels(own), heard.steps)
            hold, pinned, *_ = AskedLine(values, float, None).at(times_s)
            beneath = (1 - hold) * beneath + pinned
        markings = on_their_notes(orders.markings, heard.steps)
        asked = AskedLine(markings, Curve(times_s, beneath).value_at, heard.steps).at(times_s)
        asked = asked.over(hold, pinned)
        if not orders.settings.guide or not own or not len(own.moves_s):
            return asked
        ridden = own.messages.held_at(times_s + 0.03)
        holds = (times_s >= own.moves_s[0, 0] - 0.15) & ((ridden > 0) | own.moving_at(times_s))
        smooth = blurred(heard.frames_s, own.messages.held_at(heard.frames_s + 0.03), _GUIDE_BLUR_S)
        return asked.under(holds * 1.0, level_of(np.interp(times_s, heard.frames_s, smooth)))

    def lanes(self, dynamics: Floats, locks: Sequence[Lock]) -> dict[str, Lane]:
        """`dynamics` are the values of `ranged`, fitted."""
        track, heard, orders = self._line[:3]
        settings, realised, points = orders.settings, self._realised, heard.points
        values = {DYNAMICS_LANE: dynamics}
        for name, choice in settings.further_lanes.items():
            if name in orders.lanes:
                values[name] = choice.value_of(realised.further[name])
                if name in orders.own and len(steps := orders.own[name].steps()):
                    is_set = points.times_s >= steps.times_s[0] - 1e-6
                    values[name] *= share_of(steps.held_at(points.times_s + 1e-6) * is_set)
        limits = {} if self.ranged.is_auto else {DYNAMICS_LANE: (self.ranged.low, self.ranged.high)}
        gaps_s, lanes = gap_s(settings.lanes), {}
        for name, wanted in values.items():
            kept = kept_spans(orders, name, heard.steps, locks, track, self._tempo)
            messages = messages_of(points, wanted, limits.get(name), gaps_s[name], kept)
            lanes[name] = Lane(orders.lanes[name], messages)
        return lanes
