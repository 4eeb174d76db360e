"""Where one channel's lanes come from: a lock outranks memory, and memory a live plan."""

import math

from ...model.curves.entry import entry_values, first_level
from ...model.curves.levels import level_of, value_of
from ...model.curves.performance import TrackCurves
from ...model.engine import LevelKind, LiveRequest, Plan
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.sections import SECTION_CONTROLLERS
from ..clock.transport import Transport
from ..follow.following import Following
from ..follow.recognition import Follow
from .controls import LiveControls
from .in_force import InForce
from .lane import Limits, PlannedLane, Source, StoredLane

_AGREES_WITHIN_S = 0.15
_JOIN_S = 0.25  # a live curve heads for a lock's first value so long before it
_LEVEL_LASTS_S = 8.0  # so long after a phrase, the next enters at the level of the last


class CurveSelector:
    def __init__(
        self,
        channel: int,
        in_force: InForce,
        transport: Transport,
        following: Following,
        controls: LiveControls,
    ) -> None:
        self.is_remembered = False  # every lane came from memory when it was last asked
        self.last_note = -math.inf, 0  # when it was heard, and its pitch
        self.channel, self._in_force = channel, in_force
        self._transport, self._following, self._controls = transport, following, controls
        self._plan: dict[str, PlannedLane] = {}
        self._plan_level: float | None = None
        self._plan_lift = 0.0
        self._usual: tuple[float, float] | None = None
        self._plan_knew_s = self._planned_from_s = -math.inf

    @property
    def level(self) -> tuple[float | None, LevelKind]:
        """The level that the user has set, if any, and how it ranks against markings."""
        in_force, guided = self._in_force, self._in_force.guide_level
        if (conducted := self._controls.conducted(self.channel)) is not None:
            return conducted, "chosen"
        if in_force.own_level and (in_force.settings.guide or guided is None):
            kind: LevelKind = "average" if in_force.has_one_value else "stepped"
            return level_of(in_force.own_level[1]), "chosen" if in_force.settings.guide else kind
        return guided, "chosen" if guided and in_force.settings.guide_controller else "stepped"

    @property
    def needs_plans(self) -> bool:
        return not (self.is_remembered and self._following.is_following(self.channel))

    def accept(self, request: LiveRequest, plan: Plan | None) -> None:
        """A plan made before the present phrase had arrived is for the one before."""
        if plan is None:
            self._plan = {}
        elif (knew_s := request.now_s + request.horizon_s) >= self._planned_from_s - 1e-6:
            self._plan = {name: PlannedLane(plan.times_s, x) for name, x in plan.lanes.items()}
            self._plan_level, self._plan_lift, self._plan_knew_s = plan.level, plan.lift, knew_s
            self._usual = plan.usual
            self._controls.set_lift(request.now_s, plan.lift)
            for name, share in self._in_force.shares.items():
                if name in plan.lanes:
                    self._plan[name] = PlannedLane(
                        plan.times_s, [share * x for x in plan.lanes[name]]
                    )

    def begin_phrase(self, heard_s: float) -> None:
        if self._plan_knew_s < heard_s:
            self._plan, self._planned_from_s = {}, heard_s

    def drop_plan(self, now_s: float) -> None:
        self._plan, self._plan_level, self._planned_from_s = {}, None, now_s

    def entry(self, heard_s: float, velocity: int, goes_on: bool) -> dict[str, float]:
        """For a phrase that has no plan yet. One that `goes_on` keeps the level of the last."""
        level, is_asked = self._known_level(heard_s, goes_on)
        lift = self._controls.lift_at(heard_s) or 0.0
        return entry_values(self._in_force.current, velocity, level, is_asked, lift, self._usual)

    def _known_level(self, heard_s: float, goes_on: bool) -> tuple[float | None, bool]:
        """Return the level without waiting for a plan, and whether the user asked for it."""
        level, kind = self.level
        if kind != "chosen" and (place := self._following.place_at(heard_s)):
            marked = place[0].marked_level(str(self.channel), place[1])
            level, kind = (level, kind) if marked is None else (marked, "stepped")
        is_recent = goes_on and heard_s - self._plan_knew_s < _LEVEL_LASTS_S
        if self._plan_level is None or not is_recent or (level is not None and kind != "average"):
            return level, level is not None
        lift = self._controls.lift_at(heard_s)  # the ensemble may have moved on meanwhile
        moved = 0 if lift is None else self._in_force.current.together * (lift - self._plan_lift)
        return self._plan_level + moved, False

    def struck_level(self, now_s: float, heard_s: float, velocity: int) -> float:
        """Return the level for a note of a channel that has no curve."""
        follow, settings = self._following.at(self.channel, now_s, heard_s), self._in_force.current
        is_remembered = follow and self._in_force.strip.memory and len(follow.known.curves.level)
        if follow and is_remembered and self.level[0] is None:
            return follow.known.curves.level.value_at(follow.place_s(heard_s))
        level, _ = self._known_level(heard_s, True)
        lift = self._controls.lift_at(heard_s) or 0.0
        return first_level(settings, velocity, lift) if level is None else level

    def limits(self, lane: str, source: Source) -> Limits:
        is_locked = isinstance(source, StoredLane) and source.is_locked
        return self._in_force.limits if lane == DYNAMICS_LANE and not is_locked else (0, 127)

    def rest(self, now_s: float, heard_s: float) -> None:
        """Call it while no lane plays, so that the channel keeps its place in memory."""
        self.is_remembered &= bool(self._following.at(self.channel, now_s, heard_s))

    def at(self, now_s: float, heard_s: float) -> dict[str, Source]:
        """By lane. One that has none holds its value."""
        in_force, sources = self._in_force, dict[str, Source](self._plan)
        follow = self._following.at(self.channel, now_s, heard_s)
        self.is_remembered = False
        if follow and in_force.strip.memory and self._agrees(follow, heard_s):
            remembered = self._remembered(follow, heard_s)
            self.is_remembered = in_force.lanes.keys() <= remembered.keys()
            sources |= remembered
        if (place := self._following.place_at(heard_s)) and place[0].steering.locks:
            (reference, beats), rate = place, self._transport.bpm / 60
            lead_beats = 0 if self.is_remembered else _JOIN_S * rate
            lock = reference.lock_at(str(self.channel), beats, lead_beats)
            began_s, pitch = self.last_note
            is_its_own = lock and lock.is_for(beats - (heard_s - began_s) * rate, pitch)
            for name, messages in lock.lanes.items() if lock and is_its_own else ():
                source = sources.get(name)
                if not isinstance(source, StoredLane) or source.shift:  # remembered curves hold it
                    source = StoredLane(messages, heard_s, beats, rate)
                sources[name] = source._replace(is_locked=True)
        return sources

    def _remembered(self, follow: Follow, heard_s: float) -> dict[str, StoredLane]:
        curves, place_s = follow.known.curves, follow.place_s(heard_s)
        level = self._new_level(follow, place_s)
        shift = 0 if level is None else _shift(curves, level, place_s)
        return {
            name: StoredLane(
                lane.messages, heard_s, place_s, follow.speed, shift * (name == DYNAMICS_LANE)
            )
            for name, lane in curves.lanes.items()
        }

    def _agrees(self, follow: Follow, heard_s: float) -> bool:
        """Whether CC 102 to 104 say what they said when this place was remembered."""
        known, controllers = follow.known, self._in_force.controllers
        return not (controllers or known.controllers) or all(
            known.has_about(n, controllers.get(n, 0), follow.place_s(heard_s), _AGREES_WITHIN_S)
            for n in SECTION_CONTROLLERS
        )

    def _new_level(self, follow: Follow, place_s: float) -> float | None:
        """The user's level, unless it is the one that was remembered with the notes."""
        conducted, own = self._controls.conducted(self.channel), self._in_force.own_level
        if (
            conducted is None
            and own
            and not follow.known.has_about(*own, place_s, _AGREES_WITHIN_S)
        ):
            return level_of(own[1])
        return conducted


def _shift(curves: TrackCurves, level: float, place_s: float) -> float:
    """The phrasing stays, and the level that it rides on is replaced."""
    return value_of(level) - value_of(float(curves.level.at(place_s))) if len(curves.level) else 0
