"""One channel: what arrives is noted, and what is heard gets its lanes.

`heard_s` is the time of arrival of what is sounding now. Without look-ahead it is the present.
"""

import math
from collections.abc import Callable

from ...model.curves.levels import level_of
from ...model.engine import REPLAN_S, LiveRequest
from ...model.files import smf
from ...model.music.controllers import CONTROL, RESET_CONTROLLERS
from ...model.music.held import PEDAL_CONTROLLERS
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.names import read_name
from ...model.music.notes import START
from ...model.music.sections import SECTION_CONTROLLERS
from ..clock.transport import Transport
from ..follow.following import Following
from ..midi import messages as midi
from ..midi.messages import Event, Origin
from .arrivals import Arrivals
from .controller_input import ControllerInput
from .controls import LiveControls
from .curve_selector import CurveSelector
from .in_force import InForce
from .lane import LaneSender, StoredLane, within
from .lookahead import Waiting
from .shorts import LiveShorts

_PREVIEW_S = [0.1 * step for step in range(21)]
_WATCH_S = 0.025  # between two looks at a channel that has nothing to send
_ALIKE_VELOCITY = 10
_NEARLY_SILENT = 16  # a guide that falls from here to 0 fades out, and does not let go

Send = Callable[[Event, bool], None]  # the flag says that we made it


class Channel:
    def __init__(
        self,
        number: int,
        transport: Transport,
        following: Following,
        controls: LiveControls,
        send: Send,
    ) -> None:
        self.number = number
        self.members: tuple[int, ...] = (number,)  # the channels whose part it plays
        self._shorts = LiveShorts()
        self.arrivals = Arrivals()
        self.in_force = InForce()
        self.sources = CurveSelector(number, self.in_force, transport, following, controls)
        self.is_news = False  # the model has not heard the latest
        self._transport, self._following = transport, following
        self._controls, self._send = controls, send
        self._lanes: dict[str, LaneSender] = {}
        self._lane_of: dict[int, str] = {}  # by controller
        self._answers_by = Origin.MIDI  # its values go out the way that its notes came
        self._velocity = 80  # of the last note heard
        self._origin_s = self._asked_s = -math.inf
        self._origins_s: list[float] = []  # of passes that have arrived, and are not yet heard

    def refresh(self) -> None:
        """Takes up a new direction. It is done when needed, so that a change costs nothing."""
        if self.in_force.follow(self._controls.direction.strip(str(self.number))):
            self._choose()

    def _choose(self) -> None:
        in_force, self.is_news = self.in_force, True
        self.arrivals.keyswitches.expect(*in_force.playing_ranges)
        self.arrivals.velocity_picks_legato = in_force.settings.velocity_picks_legato
        self._lanes = {n: self._lanes.get(n) or LaneSender(self._emit) for n in in_force.gaps_s}
        for name, lane in self._lanes.items():
            lane.choose(in_force.lanes[name], in_force.gaps_s[name])
            if in_force.settings.replace or (in_force.settings.guide and name == DYNAMICS_LANE):
                lane.hands = {}
        self._lane_of = {n: name for name, lane in self._lanes.items() for n in lane.controllers}

    def arrive(self, now_s: float, event: Event, may_be_echo: bool) -> Waiting:
        self.refresh()
        data, arrivals, opens, is_music = event.data, self.arrivals, False, False
        if midi.starts_note(data):
            if is_music := arrivals.keyswitches.is_music(now_s, data[1], data[2]):
                from_s = self._following.pass_from_s
                opens = arrivals.note_on(now_s, data[1], data[2], from_s)
                if (self._origins_s or [self._origin_s])[-1] < from_s:
                    self._origins_s.append(now_s)
        elif midi.ends_note(data):
            arrivals.note_off(now_s, data[1])
        elif midi.ends_all_notes(data):
            arrivals.release(now_s)
        elif data[0] & 0xF0 == CONTROL and data[1] in PEDAL_CONTROLLERS:
            arrivals.set_pedal(now_s, data[1], data[2])
        else:
            return Waiting(now_s, event, False, False, may_be_echo)
        self.is_news = True
        return Waiting(now_s, event, opens, is_music, may_be_echo)

    def play(self, now_s: float, waiting: Waiting, passes: bool) -> None:
        """Sends a message on when its time has come, with whatever must go before it."""
        heard_s, event, opens_phrase, is_music, *_ = waiting
        assert event
        self.refresh()
        data, kind = event.data, event.data[0] & 0xF0
        if kind == CONTROL and data[1] in self._lane_of:
            self._hear_hand(heard_s, event)
            return
        if is_music:
            self._begin_note(now_s, heard_s, event, opens_phrase)
            event = (
                self._with_velocity(now_s, heard_s, event)
                if self.in_force.sets_velocities
                else event
            )
        if passes:
            self._send(event, False)
        if kind == CONTROL and data[1] == self.in_force.guide_controller:
            self.in_force.set_guide(data[2])
            self.is_news = self.is_news or self.in_force.guide_level is not None
        elif kind == smf.PROGRAM:
            self.in_force.set_program(data[1])
            self._choose()
            self.resend()
        elif kind == CONTROL and data[1] in SECTION_CONTROLLERS:
            self.in_force.set_controller(heard_s, data[1], data[2])
            self.is_news = True
        elif kind == CONTROL and data[1] == RESET_CONTROLLERS:
            self.resend()

    def _with_velocity(self, now_s: float, heard_s: float, event: Event) -> Event:
        """Return a note-on with its velocity from the level, if a wheel cannot shape the note."""
        lane, played = self._lanes.get(DYNAMICS_LANE), event.data[2]
        if lane is None:
            level = self.sources.struck_level(now_s, heard_s, played)
        elif lane.value is None or lane.is_theirs:
            return event
        else:
            level = level_of(lane.value)
        velocity = self._shorts.velocity(heard_s, played, level)
        is_named_short = lane is None or read_name(self.in_force.strip.name).is_short
        is_short = is_named_short or self.arrivals.seems_short(now_s, heard_s)
        return event._replace(data=bytes((*event.data[:2], velocity))) if is_short else event

    def resend(self) -> None:
        """The sampler may have lost its values."""
        for lane in self._lanes.values():
            lane.is_stale = True

    def _hear_hand(self, heard_s: float, event: Event) -> None:
        _, controller, value = event.data
        settings, name = self.in_force.settings, self._lane_of[controller]
        if settings.replace:
            return
        lane, sets_level = self._lanes[name], name == DYNAMICS_LANE
        in_force = self.in_force
        if settings.guide and sets_level:
            is_a_fade = in_force.own_level is not None and in_force.own_level[1] <= _NEARLY_SILENT
            in_force.set_own_level(heard_s, controller, value if value or is_a_fade else None)
            self.is_news = True
            return
        hand, is_alone = (
            lane.hands.setdefault(controller, ControllerInput()),
            len(lane.controllers) == 1,
        )
        was_moving = hand.is_moving
        for each in hand.passed(heard_s, value):
            self._send(event._replace(data=bytes((*event.data[:2], each))), False)
        if hand.is_moving and is_alone:
            lane.stand_at(value)
        if not sets_level:
            in_force.set_share(heard_s, name, 0 if hand.is_moving else value)
            self.is_news = self.is_news or not hand.is_moving
        elif not hand.is_moving or (is_alone and not settings.fill):
            in_force.set_own_level(heard_s, controller, value or None)
            self.is_news = self.is_news or not hand.is_moving
        elif not was_moving:  # what seemed to be levels were the first values of their curve
            in_force.set_own_level(heard_s, controller, None)

    def _begin_note(self, now_s: float, heard_s: float, event: Event, opens_phrase: bool) -> None:
        """A note never waits for the model, so its phrase enters at a level that is at hand."""
        if event.origin is not self._answers_by:
            self._answers_by = event.origin
            self.resend()
        self.sources.channel = event.channel  # memory and locks are kept by channel
        self.in_force.set_velocity(event.data[2])
        goes_on = abs(event.data[2] - self._velocity) <= _ALIKE_VELOCITY
        self._velocity, self.sources.last_note = event.data[2], (heard_s, event.data[1])
        for lane in self._lanes.values():
            for hand in lane.hands.values():
                if hand.lets_go(heard_s, opens_phrase, self.in_force.settings.fill):
                    lane.is_stale = lane.is_stale or len(lane.controllers) > 1
        if opens_phrase or any(lane.value is None for lane in self._lanes.values()):
            self._enter(now_s, heard_s, goes_on)
        for lane in self._lanes.values():
            if lane.is_stale:
                lane.send(now_s)

    def _enter(self, now_s: float, heard_s: float, goes_on: bool) -> None:
        if not self._lanes:
            return
        self.sources.begin_phrase(heard_s)
        sources, usual = self.sources.at(now_s, heard_s), None
        for name, lane in self._lanes.items():
            if lane.is_all_theirs:
                continue
            if source := sources.get(name):
                value = source.at(heard_s)
            else:
                usual = usual or self.sources.entry(heard_s, self._velocity, goes_on)
                value = usual[name] * self.in_force.shares.get(name, 1)
            lane.enter(now_s, heard_s, source, within(value, self.sources.limits(name, source)))

    def tick(self, now_s: float, heard_s: float) -> float | None:
        """Sends the values that are due. Returns when to call it again, or None when it is idle."""
        self.refresh()
        if self.arrivals.takes_up_a_stray(now_s):
            self.is_news = True
        self.is_news = self.is_news or now_s - self._asked_s >= REPLAN_S
        if not self.arrivals.is_playing(heard_s) or not self._lanes:
            self.sources.rest(now_s, heard_s)
            return now_s + _WATCH_S if self.arrivals.has_more else None
        if any(lane.value is None for lane in self._lanes.values()):
            self._enter(now_s, heard_s, False)
        was_remembered = self.sources.is_remembered
        sources, due_s = self.sources.at(now_s, heard_s), now_s + _WATCH_S
        self.is_news = self.is_news or was_remembered > self.sources.is_remembered
        for name, lane in self._lanes.items():
            if lane.is_all_theirs:
                continue
            if lane.due_s <= now_s:
                source = sources.get(name)
                lane.play(now_s, heard_s, source, self.sources.limits(name, source))
            due_s = min(due_s, lane.due_s)
        return due_s

    def _emit(self, controller: int, value: int) -> None:
        for number in self.members:
            self._send(midi.on_channel(self._answers_by, number, CONTROL, controller, value), True)

    def leave_place(self, from_s: float) -> None:
        """The song is elsewhere now. The host sends again whichever values hold there."""
        if self.in_force.drop_values(from_s):
            self.is_news = True

    def fall_silent(self, now_s: float) -> None:
        """A stop or a panic has released everything."""
        self.sources.drop_plan(now_s)
        self.drop_hands()

    def drop_hands(self) -> None:
        for lane in self._lanes.values():
            lane.hands, lane.is_stale = {}, True

    def request(self, now_s: float, heard_s: float) -> LiveRequest | None:
        """What the model should hear of it now. One that needs no plan speaks to the conductor."""
        self.is_news, self._asked_s = False, now_s
        origins_s, in_force = self._origins_s, self.in_force
        # The next pass is planned as soon as the last one has been heard out.
        while origins_s and (origins_s[0] <= heard_s or not self.arrivals.is_playing(heard_s)):
            self._origin_s = origins_s.pop(0)
            if self._origin_s > heard_s:
                break
        notes = self.arrivals.notes(heard_s, self._origin_s)
        if not len(notes):
            return None
        if self._origin_s == -math.inf:
            self._origin_s = float(notes[0, START])
        level, level_kind = self.sources.level
        return LiveRequest(
            self.number,
            self._origin_s,
            heard_s,
            now_s - heard_s,
            notes,
            in_force.current,
            self._transport.bar_lines_s(self._origin_s, heard_s, now_s),
            in_force.kind,
            self.sources.needs_plans if self._lanes else in_force.sets_velocities,
            level,
            place[1] if (place := self._following.place_at(heard_s)) else None,
            60 / self._transport.bpm,
            level_kind,
            in_force.guide_is_written and level == in_force.guide_level,
        )

    def source(self, now_s: float, heard_s: float) -> str:
        self.refresh()
        if not self._lanes:
            return "bypass" if self.in_force.strip.bypass else "unsustained"
        if self._lanes[DYNAMICS_LANE].is_theirs:
            return "yours"
        return (
            "memory" if self.sources.is_remembered else "lookahead" if now_s > heard_s else "live"
        )

    def preview(self, now_s: float, heard_s: float) -> list[float]:
        self.refresh()
        if not self._lanes or self._lanes[DYNAMICS_LANE].is_theirs:
            return []
        if (source := self.sources.at(now_s, heard_s).get(DYNAMICS_LANE)) is None:
            return []
        limits, points = self.sources.limits(DYNAMICS_LANE, source), []
        for by_s in _PREVIEW_S:
            if isinstance(source, StoredLane) or heard_s + by_s <= source.times_s[-1]:
                points += [by_s, float(within(source.at(heard_s + by_s), limits))]
        return points
