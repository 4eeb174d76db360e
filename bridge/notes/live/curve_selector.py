"""Chooses where one channel's lanes come from."""

import math
from statistics import fmean

from ....model.curves.ask.leading import kept_phrasing
from ....model.curves.levels import MIDDLE_LEVEL
from ....model.curves.live.entry import entry_values, first_level
from ....model.engine import REPLAN_S, LevelKind, LiveRequest, Plan
from ....model.music.lanes import DYNAMICS_LANE
from ....model.music.locks import NUDGE_BEATS
from ....model.music.sections import SECTION_CONTROLLERS
from ...common.clock.transport import Transport
from ..follow.following import Following, Recalled
from .channel_state import ChannelState
from .controls import LiveControls
from .lane import LaneSender, LaneSource, Limits, PlannedLane, Relevelling, StoredLane

_AGREES_WITHIN_S = 0.15
_JOIN_S = 0.25  # a live curve heads for a lock's first value so long before it
_LEVEL_LASTS_S = 8.0  # so long after a phrase, the next enters at the level of the last
_AVERAGED_S = 4.0  # over this time, memory at a new level takes the live plans' average
_STEP_S = 0.5  # a change that the user asked for may be sudden for this long


class CurveSelector:
    """Picks each lane's source for one channel: a lock, or else memory, or else the live plan."""

    def __init__(
        self,
        channel: int,
        state: ChannelState,
        transport: Transport,
        following: Following,
        controls: LiveControls,
    ) -> None:
        self.is_remembered = False  # every lane came from memory when it was last asked
        self.last_note = -math.inf, 0  # when it was heard, and its pitch
        self.channel, self._state = channel, state
        self._transport, self._following, self._controls = transport, following, controls
        self._plan: dict[str, PlannedLane] = {}
        self._recalled: Recalled | None = None  # when it was last asked
        self._plan_level: float | None = None
        self._plan_lift = 0.0
        self._entry_level, self._is_entry_asked = MIDDLE_LEVEL, False  # until the phrase has a plan
        self._entry_phrasing = 1.0  # the share of it that is kept under a ride
        self._needs_level = False  # memory supplies the gesture, and plans the level
        self._relevelled: StoredLane | None = None  # the dynamics that were last played so
        self._bias = 0.0  # the levels by which the plans' gesture lies above memory's
        self._steps_until_s = -math.inf
        self._plan_covers_s = self._planned_from_s = -math.inf

    @property
    def level(self) -> tuple[float | None, LevelKind]:
        """Return the level that the user has set, if any, and how it ranks against markings."""
        state, guided = self._state, self._state.guide_level
        if (conducted := self._controls.conducted(self.channel)) is not None:
            return conducted, "chosen"
        if state.user_level and (state.settings.guide or guided is None):
            kind: LevelKind = "average" if state.has_one_value else "stepped"
            return state.level_of(state.user_level[1]), "chosen" if state.settings.guide else kind
        return guided, "chosen" if guided and state.settings.guide_controller else "stepped"

    @property
    def needs_plans(self) -> bool:
        """Return whether the model must plan this channel, as memory does not cover it."""
        is_covered = self.is_remembered and self._following.is_following(self.channel)
        return self._needs_level or not is_covered

    def allow_step(self, heard_s: float) -> None:
        """Let the lanes move faster than a hand for a moment, since the user asked for a change."""
        self._steps_until_s = heard_s + _STEP_S

    def may_step(self, heard_s: float) -> bool:
        return heard_s < self._steps_until_s

    def accept(self, request: LiveRequest, plan: Plan | None) -> None:
        """Store the model's plan, unless it was requested before the current phrase began."""
        if plan is None:
            self._plan = {}
        elif (covers_s := request.now_s + request.horizon_s) >= self._planned_from_s - 1e-6:
            self._plan = {name: PlannedLane(plan.times_s, x) for name, x in plan.lanes.items()}
            self._update_bias(request.now_s, covers_s - self._plan_covers_s)
            self._plan_level, self._plan_lift, self._plan_covers_s = plan.level, plan.lift, covers_s
            if plan.may_step:
                self.allow_step(request.now_s)
            self._controls.set_lift(request.now_s, plan.lift)
            for name, scale in self._state.scales.items():
                if name in plan.lanes:
                    scaled = [scale * x for x in plan.lanes[name]]
                    self._plan[name] = PlannedLane(plan.times_s, scaled)

    def _update_bias(self, heard_s: float, elapsed_s: float) -> None:
        """Move memory at a new level slowly towards the new plan, so that their averages agree."""
        if elapsed_s > _AVERAGED_S:
            self._bias = 0.0
        elif self._relevelled and (planned := self._plan.get(DYNAMICS_LANE)):
            steps = planned.at(heard_s) - self._relevelled.at(heard_s)
            self._bias += (
                min(elapsed_s, REPLAN_S) / _AVERAGED_S * steps / max(self._state.scale.steps, 1)
            )

    def begin_phrase(self, heard_s: float, velocity: int, keeps_level: bool) -> None:
        """Guess a phrase's level, perhaps as the last, and discard any earlier plan."""
        level, self._is_entry_asked = self._known_level(heard_s, keeps_level)
        lift = self._controls.lift_at(heard_s) or 0.0
        self._entry_level = (
            first_level(self._state.current, velocity, lift) if level is None else level
        )
        rides = [] if self._is_entry_asked else [x for _, x in self._controls.rides(self.channel)]
        share = self._state.current.together * bool(rides)
        self._entry_level += share * (fmean(rides or [0]) - self._entry_level)
        self._entry_phrasing = kept_phrasing(share, 0)
        if self._plan_covers_s < heard_s:
            self._plan, self._planned_from_s = {}, heard_s

    def drop_plan(self, now_s: float) -> None:
        """Discard the plan and its level, and ignore any plan requested before now."""
        self._plan, self._plan_level, self._planned_from_s = {}, None, now_s

    def entry(self) -> dict[str, float]:
        """Return each lane's first value for a phrase that has no plan yet."""
        level, phrasing = self._entry_level, self._entry_phrasing
        settings = self._state.current
        examples = self._controls.direction.examples if settings.imitate else ()
        own = [x for x in examples if x.track == str(self.channel)]
        return entry_values(settings, level, self._is_entry_asked, phrasing, own or examples)

    def _known_level(self, heard_s: float, keeps_level: bool) -> tuple[float | None, bool]:
        """Return the level without waiting for a plan, and whether the user asked for it."""
        level, kind = self.level
        if kind != "chosen" and (place := self._following.place_at(heard_s)):
            marked = place[0].marked_level(str(self.channel), place[1])
            level, kind = (level, kind) if marked is None else (marked, "stepped")
        is_recent = keeps_level and heard_s - self._plan_covers_s < _LEVEL_LASTS_S
        if self._plan_level is None or not is_recent or (level is not None and kind != "average"):
            return level, level is not None
        lift = self._controls.lift_at(heard_s)  # the ensemble may have moved on meanwhile
        moved = 0 if lift is None else self._state.current.together * (lift - self._plan_lift)
        return self._plan_level + moved, False

    def level_without_curve(self, now_s: float, heard_s: float, velocity: int) -> float:
        """Return the level that sets a note's velocity, on a channel that has no curve."""
        recalled, settings = self._following.at(self.channel, now_s, heard_s), self._state.current
        is_remembered = recalled and self._uses_memory(heard_s) and len(recalled.known.curves.level)
        if recalled and is_remembered and self.level[0] is None and not recalled.has_new_velocities:
            return recalled.known.curves.level.value_at(recalled.place_s)
        level, _ = self._known_level(heard_s, True)
        lift = self._controls.lift_at(heard_s) or 0.0
        return first_level(settings, velocity, lift) if level is None else level

    def locked_velocity(self, heard_s: float, pitch: int) -> int:
        """Return the velocity that a lock holds for the note that begins now, or else 0."""
        place = self._following.place_at(heard_s)
        lock = place and place[0].lock_at(str(self.channel), place[1], NUDGE_BEATS)
        return lock.velocity_of(place[1], pitch) if place and lock else 0

    def is_ridden_anew(self, lane: LaneSender) -> bool:
        """Return whether the user's curve is not the remembered one: another, or none."""
        value = wheel.value if (wheel := lane.wheel) else None
        if self._recalled is None:
            return value is not None
        known, place_s = self._recalled[:2]
        if value is None:
            return not self.is_remembered and any(known.moved(n, place_s) for n in lane.controllers)
        return not any(
            known.has_value_near(n, value, place_s, _AGREES_WITHIN_S) for n in lane.controllers
        )

    def _uses_memory(self, heard_s: float) -> bool:
        """Return whether memory is on, and knows of any ride that the channel follows."""
        is_led = self._state.current.together and self._controls.is_newly_led(heard_s, self.channel)
        return self._state.strip.memory and not is_led

    def limits(self, lane: str, source: LaneSource) -> Limits:
        """Return a lane's value range: the user's for unlocked dynamics, or else 0 to 127."""
        is_locked = isinstance(source, StoredLane) and source.is_locked
        return self._state.limits if lane == DYNAMICS_LANE and not is_locked else (0, 127)

    def rest(self, now_s: float, heard_s: float) -> None:
        """Keep the channel's place in memory up to date. Call it while no lane is playing."""
        self._relevelled = None
        self.is_remembered &= bool(self._following.at(self.channel, now_s, heard_s))

    def at(self, now_s: float, heard_s: float) -> dict[str, LaneSource]:
        """Return each lane's current source, and update `is_remembered`. A lane left out holds."""
        state, sources = self._state, dict[str, LaneSource](self._plan)
        self._recalled = recalled = self._following.at(self.channel, now_s, heard_s)
        self.is_remembered = self._needs_level = False
        level = self._relevelled = None
        if recalled and self._uses_memory(heard_s) and self._sections_match(recalled):
            level = self._new_level(recalled)
            remembered = self._remembered_lanes(recalled, heard_s, level)
            self.is_remembered = state.lanes.keys() <= remembered.keys()
            self._relevelled = remembered.get(DYNAMICS_LANE) if self._needs_level else None
            sources |= remembered
        if (place := self._following.place_at(heard_s)) and place[0].steering.locks:
            (reference, beats), rate = place, self._transport.bpm / 60
            # Memory holds the lock and the way into it, unless its level has been moved.
            is_joined = self.is_remembered and level is None
            lock = reference.lock_at(str(self.channel), beats, 0 if is_joined else _JOIN_S * rate)
            began_s, pitch = self.last_note
            is_its_own = lock and lock.is_for(beats - (heard_s - began_s) * rate, pitch)
            for name, messages in lock.lanes.items() if lock and is_its_own else ():
                if not isinstance(source := sources.get(name), StoredLane) or source.relevelling:
                    source = StoredLane(messages, heard_s, beats, rate)
                sources[name] = source._replace(is_locked=True)
                self.allow_step(heard_s)
        return sources

    def _remembered_lanes(
        self, recalled: Recalled, heard_s: float, level: float | None
    ) -> dict[str, StoredLane]:
        """Return the remembered lanes at this place, with dynamics at `level`, if it is given."""
        curves, (_, place_s, speed, _) = recalled.known.curves, recalled
        lanes = {
            n: StoredLane(x.messages, heard_s, place_s, speed) for n, x in curves.lanes.items()
        }
        if level is not None and DYNAMICS_LANE in lanes and len(curves.level):
            relevelling = Relevelling(self._state.scale, curves.level.value_at(place_s), level)
            lanes[DYNAMICS_LANE] = lanes[DYNAMICS_LANE]._replace(relevelling=relevelling)
        return lanes

    def _sections_match(self, recalled: Recalled) -> bool:
        """Return whether CC 102 to 104 have the values that were recorded at this place."""
        known, controllers = recalled.known, self._state.controllers
        return not (controllers or known.controllers) or all(
            known.has_value_near(n, controllers.get(n, 0), recalled.place_s, _AGREES_WITHIN_S)
            for n in SECTION_CONTROLLERS
        )

    def _new_level(self, recalled: Recalled) -> float | None:
        """Return the level that the user now conducts, sets or plays, or None if unchanged."""
        state, (known, place_s, _, has_new_velocities) = self._state, recalled
        if (conducted := self._controls.conducted(self.channel)) is not None:
            return conducted
        own = state.user_level
        if own and not known.has_value_near(*own, place_s, _AGREES_WITHIN_S):
            return state.level_of(own[1])
        self._needs_level = has_new_velocities and state.current.velocity > 0
        if not self._needs_level:
            return None
        return (self._plan_level or 0) + self._bias if self._plan else self._entry_level
