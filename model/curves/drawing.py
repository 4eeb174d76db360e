"""Draws one track of a whole piece: gathers what `realise` needs, and makes its lanes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..music.curve import Curve, Floats, blurred
from ..music.lanes import DYNAMICS_LANE, share_of
from ..music.piece import Track
from ..music.steering import Lock, Steering
from ..music.tempo import TempoMap
from .asked import Asked, AskedLine, with_accents
from .balance import Company, Shaped
from .chosen import chosen_through
from .hearing import Heard
from .levels import level_of
from .messages import gap_s, messages_of
from .orders import Orders, kept_spans
from .performance import Lane
from .ranges import Ranged
from .realise import Phrasing, auto_level, realise, role_of

_GUIDE_BLUR_S = 0.35  # takes the shake out of a rough ride


class Player(NamedTuple):
    """A track that gets a curve, with what the networks and the other tracks have given it."""

    track: Track
    heard: Heard
    orders: Orders
    shaped: Shaped
    doubled: Floats
    wander: Floats
    company: Company


class Drawing:
    """Its dynamics wait for the range, which it may share with other tracks."""

    def __init__(self, player: Player, steering: Steering, tempo: TempoMap) -> None:
        self._player, self._tempo = player, tempo
        track, heard, orders, shaped, doubled, wander, company = player
        times_s, texture, points = heard.frames_s, heard.texture, heard.points
        chosen = chosen_through(orders.settings, orders.sections, times_s)
        if orders.sections:  # a new mood's level is reached in a moment, and not in one frame
            chosen = chosen._replace(resting=blurred(times_s, chosen.resting, 0.5))
        auto = auto_level(texture, chosen, company)
        asked = AskedLine(orders.wishes, Curve(times_s, auto).value_at).at(times_s)
        asked, accented = with_accents(self._guided(asked), orders.wishes, heard.steps, texture)
        asked = asked._replace(
            pinned=asked.pinned + steering.nudge_at(tempo.beats(times_s), track.id)
        )
        phrasing = Phrasing(shaped.shape, shaped.drift, doubled, wander)
        role = role_of([orders.settings])
        self._realised = realise(texture, chosen, role, company, phrasing, auto, asked, accented)
        self.level = Curve(times_s, self._realised.level)
        limits = chosen_through(orders.settings, orders.sections, points.times_s)
        dynamics = self._at_points(self._realised.dynamics)
        low, high = (np.broadcast_to(limit, dynamics.shape) for limit in (limits.low, limits.high))
        self.ranged = Ranged(points.times_s, dynamics, points.heard, low, high)

    def _at_points(self, values: Floats) -> Floats:
        return np.interp(self._player.heard.points.read_s, self._player.heard.frames_s, values)

    def _guided(self, asked: Asked) -> Asked:
        """From its first move on, the user's curve is the level."""
        orders, times_s = self._player.orders, self._player.heard.frames_s
        own = orders.own.get(DYNAMICS_LANE)
        if not orders.settings.guide or not own or not len(own.moves_s):
            return asked
        values = own.messages.held_at(times_s + 0.03)
        holds = (times_s >= own.moves_s[0, 0] - 0.15) & ((values > 0) | own.moving_at(times_s))
        level = level_of(blurred(times_s, values, _GUIDE_BLUR_S))
        return Asked(
            np.maximum(holds, asked.hold),
            np.where(holds, level, asked.pinned),
            np.maximum(holds, asked.own),
        )

    def lanes(self, dynamics: Floats, locks: Sequence[Lock]) -> dict[str, Lane]:
        """`dynamics` are the values of `ranged`, fitted."""
        track, heard, orders = self._player[:3]
        settings, realised, points = orders.settings, self._realised, heard.points
        values = {DYNAMICS_LANE: dynamics}
        for name, choice in settings.further_lanes.items():
            if name in orders.lanes:
                values[name] = choice.value_of(self._at_points(realised.further[name]))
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
