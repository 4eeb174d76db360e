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
from .messages import ENTRY_LEAD_S, gap_s, messages_of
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


def _about_average(phrased: Phrased, level: float, holds: np.ndarray, lasting_s: Floats) -> Phrased:
    """Move the level as a whole, so that its mean over the points where `holds` is `level`."""
    mean = np.average(phrased.auto + phrased.balance, weights=lasting_s * (holds + 1e-9))
    return phrased._replace(auto=phrased.auto + holds * (level - mean))


class Drawing:
    """Its dynamics wait for the range, which it may share with other tracks."""

    def __init__(self, line: Line, steering: Steering, tempo: TempoMap, rules: Rules) -> None:
        self._line, self._tempo = line, tempo
        track, heard, orders, phrased = line
        times_s, timing = heard.points.times_s, heard.timing
        chosen = chosen_through(orders.settings, orders.sections, times_s)
        lasting_s = np.minimum(np.diff(times_s, append=np.inf), timing.note_left_s) + 1e-4
        if (own := orders.own.get(DYNAMICS_LANE)) and (only := own.only_value()):
            phrased = _about_average(
                phrased, level_of(only[1]), times_s > only[0] - 0.05, lasting_s
            )
        asked = self._asked(phrased.auto)
        nudged = steering.nudge_at(tempo.beats(times_s), track.id)
        asked = asked._replace(pinned=asked.pinned + nudged)
        has_expression = EXPRESSION_LANE in orders.lanes
        self._realised = realise(
            timing, phrased, asked, chosen.depth, has_expression, rules, lasting_s
        )
        self.level = Curve(times_s, self._realised.level)
        low, high = (np.broadcast_to(limit, times_s.shape) for limit in (chosen.low, chosen.high))
        self.ranged = Ranged(times_s, self._realised.dynamics, timing, low, high)

    def _asked(self, auto: Floats) -> Asked:
        """Return what is asked for: a chosen guide, else markings, a guessed guide, or values."""
        heard, orders = self._line.heard, self._line.orders
        times_s, own, guide = heard.points.times_s, orders.own.get(DYNAMICS_LANE), orders.guide
        asked = Asked.of_level(*np.zeros((2, len(times_s))))
        if own and own.only_value() is None:
            values = on_their_notes(stepped_levels(own), heard.steps)
            asked = Asked.of_level(*AskedLine(values, float, None).at(times_s)[:2])
        is_chosen = orders.settings.guide_controller is not None
        written = guide.markings if guide else ()
        for markings in (orders.markings, written) if is_chosen else (written, orders.markings):
            if markings:
                level_at = Curve(times_s, asked.applied_to(auto)).value_at
                line = AskedLine(on_their_notes(markings, heard.steps), level_at, heard.steps)
                asked = line.at(times_s).over(asked)
        if guide and not guide.markings:
            asked = self._ridden(guide.messages, times_s >= guide.messages.times_s[0] - 0.15).over(
                asked
            )
        if orders.settings.guide and own and len(own.moves_s):
            holds = (own.messages.held_at(times_s + 0.03) > 0) | own.moving_at(times_s)
            asked = self._ridden(own.messages, holds & (times_s >= own.moves_s[0, 0] - 0.15)).over(
                asked
            )
        return asked

    def _ridden(self, messages: Curve, holds: np.ndarray) -> Asked:
        """Return the level that a hand's curve sets, at the points where it holds."""
        heard = self._line.heard
        smooth = blurred(heard.frames_s, messages.held_at(heard.frames_s + 0.03), _GUIDE_BLUR_S)
        level = level_of(np.interp(heard.points.times_s, heard.frames_s, smooth))
        return Asked.of_level(holds * 1.0, holds * level)

    def lanes(self, dynamics: Floats, track: Track, locks: Sequence[Lock]) -> dict[str, Lane]:
        """Return the lanes of one track of the part. `dynamics` are `ranged`'s values, fitted."""
        _, heard, orders = self._line[:3]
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
            if track is not self._line.track and len(track.notes):
                messages = _under(messages, track.notes_s(self._tempo))
            lanes[name] = Lane(orders.lanes[name], messages)
        return lanes


def _under(messages: Curve, notes_s: Floats) -> Curve:
    """Return the messages from the first note to the last, opening with the value in force."""
    from_s, to_s = notes_s[0, 0], notes_s[:, :2].sum(axis=1).max()
    first, stop = messages.times_s.searchsorted((from_s + 1e-6, to_s))
    inside = messages[max(first - 1, 0) : max(stop, 1)]
    return Curve(np.maximum(inside.times_s, from_s - ENTRY_LEAD_S), inside.values)
