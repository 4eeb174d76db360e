"""One live channel: it tracks the notes that arrive, and sends the lanes as they sound.

`heard_s` is the arrival time of what is sounding now. Without look-ahead it is the present.
"""

import math
from collections.abc import Callable

from ....model.curves.levels import level_of
from ....model.curves.own_values import RESTING_VALUE
from ....model.engine import FRAME_S, REPLAN_S, LiveRequest
from ....model.files import smf
from ....model.music.controllers import CONTROL, RESET_CONTROLLERS
from ....model.music.held import PEDAL_CONTROLLERS
from ....model.music.lanes import DYNAMICS_LANE
from ....model.music.names import read_name
from ....model.music.notes import START
from ....model.music.sections import SECTION_CONTROLLERS
from ...common.clock.lookahead import DelayedEvent
from ...common.clock.transport import Transport
from ...common.midi import messages as midi
from ...common.midi.messages import Event, Origin
from ..follow.following import Following
from .arrivals import Arrivals
from .channel_state import ChannelState
from .controller_input import ControllerInput
from .controls import LiveControls
from .curve_selector import CurveSelector
from .lane import LaneSender, StoredLane, clamp
from .ride import LiveRide
from .shorts import LiveShorts

_PREVIEW_S = [0.1 * step for step in range(21)]
_IDLE_TICK_S = 0.025  # between two ticks of a channel that has nothing to send
_SIMILAR_VELOCITY = 10
_NEARLY_SILENT = 16  # a guide that falls from here to 0 is fading out, and not resetting

Send = Callable[[Event, bool], None]  # the flag says that Hairpin generated it


class Channel:
    """Passes on one channel's messages, and sends the controller values of its lanes."""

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
        self._shorts, self._ride = LiveShorts(), LiveRide()
        self.arrivals = Arrivals()
        self.state = ChannelState()
        self.selector = CurveSelector(number, self.state, transport, following, controls)
        self.needs_request = False  # something changed since the model was last asked
        self._transport, self._following = transport, following
        self._controls, self._send = controls, send
        self._lanes: dict[str, LaneSender] = {}
        self._lane_of: dict[int, str] = {}  # by controller
        self._reply_via = Origin.MIDI  # its values go out the way that its notes came
        self._velocity = 80  # of the last note heard
        self._chosen: object = None  # the settings and level of the last tick
        self._origin_s = self._asked_s = -math.inf

    def refresh(self) -> None:
        """Apply this channel's strip if it has changed. Doing so lazily keeps edits cheap."""
        if self.state.set_strip(self._controls.direction.strip(str(self.number))):
            self._configure()

    def _configure(self) -> None:
        """Set up the lanes and the keyswitch range from the current settings."""
        state, self.needs_request = self.state, True
        self.arrivals.keyswitches.expect(*state.playing_ranges)
        self.arrivals.velocity_picks_legato = state.settings.velocity_picks_legato
        self._lanes = {n: self._lanes.get(n) or LaneSender(self._send_value) for n in state.gaps_s}
        for name, lane in self._lanes.items():
            lane.set_controllers(state.lanes[name], state.gaps_s[name])
            if state.settings.replace or (state.settings.guide and name == DYNAMICS_LANE):
                lane.inputs = {}
        self._lane_of = {n: name for name, lane in self._lanes.items() for n in lane.controllers}

    def arrive(self, delayed: DelayedEvent) -> DelayedEvent:
        """Track a new message's notes and pedals, and return it with what that shows of it."""
        now_s, event, *_ = delayed
        assert event
        self.refresh()
        data, arrivals, opens, is_music = event.data, self.arrivals, False, False
        if midi.starts_note(data):
            if is_music := arrivals.keyswitches.is_music(now_s, data[1], data[2]):
                opens = arrivals.note_on(now_s, data[1], data[2])
        elif midi.ends_note(data):
            arrivals.note_off(now_s, data[1])
        elif midi.ends_all_notes(data):
            arrivals.release(now_s)
        elif data[0] & 0xF0 == CONTROL and data[1] in PEDAL_CONTROLLERS:
            arrivals.set_pedal(now_s, data[1], data[2])
        else:
            return delayed
        self.needs_request = True
        return DelayedEvent(now_s, event, opens, is_music, delayed.may_be_echo)

    def is_entry(self, delayed: DelayedEvent) -> bool:
        """Return whether a note gets an entry value: after a rest, or as the first after a jump."""
        is_first = self.selector.last_note[0] < self._following.pass_from_s <= delayed.arrived_s
        return delayed.opens_phrase or (delayed.is_music and is_first)

    def play(self, now_s: float, delayed: DelayedEvent, forwards: bool) -> None:
        """Handle a message that is now due, and send it on if `forwards`.

        A note first gets its entry values. A value on a lane's controller is the user's input.
        """
        heard_s, event, _, is_music, *_ = delayed
        assert event
        self.refresh()
        data, kind = event.data, event.data[0] & 0xF0
        if kind == CONTROL and data[1] in self._lane_of:
            self._handle_user_value(heard_s, event)
            return
        if is_music:
            self._begin_note(now_s, heard_s, event, self.is_entry(delayed))
            if self.state.sets_velocities:
                event = self._with_velocity(now_s, heard_s, event)
        if forwards:
            self._send(event, False)
        if kind == CONTROL and data[1] == self.state.guide_controller:
            self.state.set_guide(data[2])
            self.needs_request = self.needs_request or self.state.guide_level is not None
        elif kind == smf.PROGRAM:
            self.state.set_program(data[1])
            self._configure()
            self.resend()
        elif kind == CONTROL and data[1] in SECTION_CONTROLLERS:
            self.state.set_controller(heard_s, data[1], data[2])
            self.needs_request = True
        elif kind == CONTROL and data[1] == RESET_CONTROLLERS:
            self.resend()

    def _with_velocity(self, now_s: float, heard_s: float, event: Event) -> Event:
        """Return the note-on, its velocity set from the level if it is short or has no curve."""
        lane, played = self._lanes.get(DYNAMICS_LANE), event.data[2]
        if locked := self.selector.locked_velocity(heard_s, event.data[1]):
            return event._replace(data=bytes((*event.data[:2], locked)))
        if lane is None:
            level = self.selector.level_without_curve(now_s, heard_s, played)
        elif lane.value is None or lane.is_manual:
            return event
        else:
            level = level_of(lane.value)
        velocity = self._shorts.velocity(heard_s, played, level)
        is_named_short = lane is None or read_name(self.state.strip.name).is_short
        is_short = is_named_short or self.arrivals.seems_short(now_s, heard_s)
        return event._replace(data=bytes((*event.data[:2], velocity))) if is_short else event

    def resend(self) -> None:
        """Mark every lane's value to be sent again, since the sampler may have lost it."""
        for lane in self._lanes.values():
            lane.is_stale = True

    def _handle_user_value(self, heard_s: float, event: Event) -> None:
        """Handle the user's own value on a controller that a lane drives.

        It is ignored under `replace`, and sets the level under `guide`. Otherwise a moving curve
        takes over the controller, and a single value sets the level or scales the lane.
        """
        _, controller, value = event.data
        settings, name = self.state.settings, self._lane_of[controller]
        if settings.replace:
            return
        lane, sets_level = self._lanes[name], name == DYNAMICS_LANE
        state = self.state
        if settings.guide and sets_level:
            is_a_fade = state.user_level is not None and state.user_level[1] <= _NEARLY_SILENT
            state.set_user_level(heard_s, controller, value if value or is_a_fade else None)
            self.needs_request = True
            return
        user_input = lane.inputs.setdefault(controller, ControllerInput())
        is_alone = len(lane.controllers) == 1
        was_moving = user_input.is_moving
        for each in user_input.values_to_forward(heard_s, value):
            self._send(event._replace(data=bytes((*event.data[:2], each))), False)
        if user_input.is_moving and is_alone:
            lane.adopt_value(value)
        if not sets_level:
            state.set_scale(heard_s, name, 0 if user_input.is_moving else value)
            self.needs_request = self.needs_request or not user_input.is_moving
        elif not user_input.is_moving or (is_alone and not settings.fill):
            state.set_user_level(heard_s, controller, value if value > RESTING_VALUE else None)
            self.needs_request = self.needs_request or not user_input.is_moving
        elif not was_moving:  # what seemed to be levels were the start of the user's curve
            state.set_user_level(heard_s, controller, None)

    def _begin_note(self, now_s: float, heard_s: float, event: Event, opens_phrase: bool) -> None:
        """Before a note, take back the user's idle controllers, and send entry or stale values."""
        if event.origin is not self._reply_via:
            self._reply_via = event.origin
            self.resend()
        self.selector.channel = event.channel  # memory and locks are kept by channel
        self.state.set_velocity(event.data[2])
        keeps_level = abs(event.data[2] - self._velocity) <= _SIMILAR_VELOCITY
        self._velocity, self.selector.last_note = event.data[2], (heard_s, event.data[1])
        for lane in self._lanes.values():
            for user_input in lane.inputs.values():
                if user_input.release_if_idle(heard_s, opens_phrase, self.state.settings.fill):
                    lane.is_stale = lane.is_stale or len(lane.controllers) > 1
        if opens_phrase:
            self._ride.begin_phrase(heard_s)
            self._share_ride(heard_s)
        if opens_phrase or any(lane.value is None for lane in self._lanes.values()):
            self._send_entry_values(now_s, heard_s, keeps_level)
        for lane in self._lanes.values():
            if lane.is_stale:
                lane.send(now_s)

    def _send_entry_values(self, now_s: float, heard_s: float, keeps_level: bool) -> None:
        """Start each lane at a phrase's first value, estimated if there is no curve for it yet."""
        if not self._lanes:
            return
        self.selector.begin_phrase(heard_s, self._velocity, keeps_level)
        self._chosen = self.state.current, self.selector.level
        sources, guessed = self.selector.at(now_s, heard_s), None
        for name, lane in self._lanes.items():
            if lane.is_all_manual:
                continue
            if source := sources.get(name):
                value = source.at(heard_s)
            else:
                guessed = guessed or self.selector.entry()
                value = guessed[name] * self.state.scales.get(name, 1)
            lane.enter(now_s, heard_s, source, clamp(value, self.selector.limits(name, source)))

    def tick(self, now_s: float, heard_s: float) -> float | None:
        """Send the lane values that are due. Return when to call again, or None if it is idle."""
        self.refresh()
        if self.arrivals.reclassify_keyswitch(now_s):
            self.needs_request = True
        replan_s = FRAME_S / 2 if self._controls.rides(self.number) else REPLAN_S
        self.needs_request = self.needs_request or now_s - self._asked_s >= replan_s
        if not self.arrivals.is_playing(heard_s) or not self._lanes:
            self._controls.set_ride(self.number, None)
            self.selector.rest(now_s, heard_s)
            return now_s + _IDLE_TICK_S if self.arrivals.has_phrase else None
        if any(lane.value is None for lane in self._lanes.values()):
            self._send_entry_values(now_s, heard_s, False)
        needed_plans = self.selector.needs_plans
        sources, due_s = self.selector.at(now_s, heard_s), now_s + _IDLE_TICK_S
        self.needs_request = self.needs_request or self.selector.needs_plans > needed_plans
        self._ride.is_new |= self.selector.is_ridden_anew(self._lanes[DYNAMICS_LANE])
        self._share_ride(heard_s)
        if (chosen := (self.state.current, self.selector.level)) != self._chosen:
            self._chosen = chosen
            self.selector.allow_step(heard_s)
        may_step = self.selector.may_step(heard_s)
        for name, lane in self._lanes.items():
            if lane.is_all_manual:
                continue
            if lane.due_s <= now_s:
                source = sources.get(name)
                lane.play(now_s, heard_s, source, self.selector.limits(name, source), may_step)
            due_s = min(due_s, lane.due_s)
        return due_s

    def _share_ride(self, heard_s: float) -> None:
        """Tell the other channels the level of the user's curve on the dynamics, if it leads."""
        wheel = lane.wheel if (lane := self._lanes.get(DYNAMICS_LANE)) else None
        level = None
        if wheel and self._ride.leads(heard_s, wheel):
            level = self.state.scale.level_of(float(wheel.value or 0))
        self._controls.set_ride(self.number, level)
        if self._ride.is_new and (level is not None or wheel is None):
            self._controls.newly_ridden_s[self.number] = heard_s

    def _send_value(self, controller: int, value: int) -> None:
        """Send a generated controller value on every channel of this part."""
        for number in self.members:
            self._send(midi.on_channel(self._reply_via, number, CONTROL, controller, value), True)

    def drop_received_values(self, from_s: float) -> None:
        """Forget controller values received before `from_s`, as a jump has outdated them."""
        if self.state.drop_values(from_s):
            self.needs_request = True

    def reset_after_stop(self, now_s: float) -> None:
        """Drop the plan and the user's controller input, after a stop or a panic."""
        self.selector.drop_plan(now_s)
        self.drop_user_input()

    def drop_user_input(self) -> None:
        """Take back every controller from the user, and mark the lanes to be sent again."""
        for lane in self._lanes.values():
            lane.inputs, lane.is_stale = {}, True

    def request(self, now_s: float, heard_s: float) -> LiveRequest | None:
        """Return the model request for the recent notes, or None if there are none.

        A channel that needs no plan still makes one, so that the conductor hears its notes.
        """
        self.needs_request, self._asked_s = False, now_s
        state = self.state
        if self._origin_s < self._following.lap_from_s:
            # The next lap is planned as soon as the last one has been heard out.
            first_s = self.arrivals.first_start_s(self._following.lap_from_s)
            if first_s <= heard_s or (first_s < math.inf and not self.arrivals.is_playing(heard_s)):
                self._origin_s = first_s
        notes = self.arrivals.notes(heard_s, self._origin_s)
        if not len(notes):
            return None
        if self._origin_s == -math.inf:
            self._origin_s = float(notes[0, START])
        lead_s = self._following.lead_s()
        lines_s = self._transport.bar_lines_s(
            self._origin_s + lead_s, heard_s + lead_s, now_s + lead_s
        )
        level, level_kind = self.selector.level
        return LiveRequest(
            self.number,
            self._origin_s,
            heard_s,
            now_s - heard_s,
            notes,
            state.current,
            tuple(line_s - lead_s for line_s in lines_s),
            state.kind,
            self.selector.needs_plans if self._lanes else state.sets_velocities,
            level,
            place[1] if (place := self._following.place_at(heard_s)) else None,
            60 / self._transport.bpm,
            level_kind,
            state.guide_is_written and level == state.guide_level,
            self._controls.rides(self.number),
        )

    def source(self, now_s: float, heard_s: float) -> str:
        """Return the curve's source: bypass, unsustained, yours, memory, lookahead or live."""
        self.refresh()
        if not self._lanes:
            return "bypass" if self.state.strip.bypass else "unsustained"
        if self._lanes[DYNAMICS_LANE].is_manual:
            return "yours"
        return (
            "memory" if self.selector.is_remembered else "lookahead" if now_s > heard_s else "live"
        )

    def preview(self, now_s: float, heard_s: float) -> list[float]:
        """Return up to 2 s of the coming dynamics, as a flat list: seconds ahead, value, ..."""
        self.refresh()
        if not self._lanes or self._lanes[DYNAMICS_LANE].is_manual:
            return []
        if (source := self.selector.at(now_s, heard_s).get(DYNAMICS_LANE)) is None:
            return []
        limits, points = self.selector.limits(DYNAMICS_LANE, source), []
        for by_s in _PREVIEW_S:
            if isinstance(source, StoredLane) or heard_s + by_s <= source.times_s[-1]:
                points += [by_s, float(clamp(source.at(heard_s + by_s), limits))]
        return points
