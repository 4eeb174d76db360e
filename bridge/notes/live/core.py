"""The bridge's live engine: events in, events out. It holds no port and reads no clock.

No call does more than a small slice of work, however many channels there are.
"""

import math
from collections import deque
from collections.abc import Callable

from ....model.engine import LiveRequest, Plan
from ....model.music.direction import Direction
from ...common.clock.log import EARLY_JUMP_S, Ending
from ...common.clock.lookahead import DelayedEvent, DelayLine
from ...common.clock.transport import Transport
from ...common.memory.remembered import Reference
from ...common.midi import messages as midi
from ...common.midi.loop_guard import LoopGuard, Verdict
from ...common.midi.messages import Event
from ...common.midi.sounding import Sounding
from ..follow.following import Following
from .channel import Channel
from .controls import LiveControls
from .input_filter import InputFilter
from .parts import LiveParts
from .recorder import Recorder
from .scheduler import Scheduler

_TRANSPORT = frozenset((midi.CLOCK, midi.START, midi.CONTINUE, midi.STOP, midi.POSITION))
_WARN_EVERY_S = 10.0
_CYCLES_WITHIN_S = 0.015  # some hosts go round a cycle by Stop, a position and Continue
_EVENTS_PER_SLICE = 8
_RELEASES_PER_SLICE = 16
_PARTS_EVERY_S = 0.1
_WORK_EVERY = 4  # one slice in so many is for other work, however busy the channels are


class Core:
    """Routes input through the filter, delay line and channels, and records and follows it."""

    def __init__(
        self,
        channels: int,
        transport: Transport,
        send: Callable[[Event], None],
        warn: Callable[[str], None],
        curve_only: bool = False,
    ) -> None:
        self.now_s = 0.0
        self.transport = transport
        self.delay = DelayLine(transport)
        self.controls = LiveControls()
        self.following = Following(
            transport, lambda n: self.controls.direction.strip(str(n)).memory, self.delay.lead_s
        )
        self._channels = {
            number: Channel(number, transport, self.following, self.controls, self._send)
            for number in range(1, channels + 1)
        }
        self._used: dict[int, Channel] = {}  # those that have ever received a message
        self._parts = LiveParts(channels)
        self._lead_channel = dict(self._channels)  # the first channel of each channel's part
        self._joined: set[tuple[int, ...]] = set()
        self._parts_due_s = -math.inf
        self._scheduler = Scheduler()
        self._slices = 0
        self._to_refresh: list[Channel] = []
        self._jumps_s: deque[float] = deque(maxlen=64)  # those that are not yet heard
        self._out, self._warn, self._forwards_input = send, warn, not curve_only
        self._sounding = Sounding()
        self._guard = LoopGuard(send)
        self._input_filter = InputFilter(self._guard, self._warn_throttled, self._on_loop)
        self.recorder = Recorder(transport, self.following, self._warn_throttled)
        self._logged_s = -math.inf
        # A stop by MIDI clock takes effect a moment later, since it may be a cycle's jump.
        self._flush_at_s, self._leaves_song = math.inf, False
        self._warned_s: dict[str, float] = {}
        self._clock_s = -math.inf

    # What the user chooses

    def direct(self, direction: Direction) -> None:
        """Take new settings. The channels apply them over the next calls of `advance`."""
        self.controls.direction = direction
        self._to_refresh, self._parts.is_stale = list(self._channels.values()), True

    def _regroup_parts(self) -> None:
        """Regroup the channels that share one curve, unless an affected one is in a phrase."""
        groups = {n: group for group in self._parts.groups(self.controls.direction) for n in group}
        joined = {n for each in self._joined for n in each}
        changes = [
            n for n in {*groups, *joined} if groups.get(n, (n,)) != self._lead_channel[n].members
        ]
        self._parts.is_stale = any(self._lead_channel[n].arrivals.has_phrase for n in changes)
        self._parts_due_s = self.now_s + _PARTS_EVERY_S
        if not self._parts.is_stale:
            self._joined = set(groups.values())
            for number in changes:
                channel = self._channels[number]
                channel.members = groups.get(number, (number,))
                channel.resend()
                self._lead_channel[number] = self._channels[channel.members[0]]
        self.recorder.set_up = self._parts.mpe_set_up

    def steer(self, reference: Reference) -> None:
        """Store a remembered piece's steering, and have the active channels request new plans."""
        self.following.references[reference.key] = reference
        for each in self._scheduler.awake.values():
            each.needs_request = True

    def conduct(self, level: float | None, channel: int | None = None) -> None:
        """Set a channel's level, from 1 (ppp) to 8 (fff), or None for automatic.

        With no channel it sets the ensemble's level, and clears those of single channels.
        Automatic also drops the level that a lone controller value has set.
        """
        levels = self.controls.levels
        levels.clear() if channel is None else levels.pop(channel, None)
        levels |= {} if level is None else {channel: level}
        for each in (x for x in self._used.values() if channel in (None, *x.members)):
            each.needs_request = True
            if level is None:
                each.state.user_level = None

    def lone_values(self) -> dict[int, tuple[int, int]]:
        """Return, by channel, the controller and the lone value that have set its level."""
        return {n: x.state.user_level for n, x in self._used.items() if x.state.user_level}

    # What arrives

    def receive(self, now_s: float, event: Event) -> None:
        """Take an input event: apply it to the transport, or filter, record and queue it."""
        self.now_s, data = now_s, event.data
        if not midi.is_well_formed(data):
            return
        if data[0] in _TRANSPORT:
            self._receive_transport(now_s, event)
            return
        if (verdict := self._input_filter.judge(now_s, event, len(self.delay.events))) is None:
            return
        delayed = DelayedEvent(now_s, event, may_be_echo=verdict is Verdict.SUSPECT)
        is_entry = False
        if data[0] < midi.SYSEX:
            number = event.channel
            self._parts.receive(now_s, number, data)
            if self._parts.is_stale and not self._lead_channel[number].arrivals.has_phrase:
                self._regroup_parts()
            channel = self._lead_channel[number]
            self._used[channel.number] = channel
            delayed = channel.arrive(delayed)
            is_entry = channel.is_entry(delayed)
            self._scheduler.wake(now_s, channel)
        if self.delay.places_when_heard:
            self.delay.events.append(delayed._replace(is_unlogged=True))
            self._play_due(now_s, 2)
            return
        self.delay.events.append(delayed)
        if is_entry:  # only a phrase's entry value has to wait for memory
            self.recorder.hear(now_s, event)
        self._play_due(now_s, 2)
        if not is_entry:
            self.recorder.hear(now_s, event)

    def audition(self, now_s: float, event: Event) -> None:
        """Send an event at once, without delaying, recording or shaping it."""
        self.now_s = now_s
        self._send(event, False)
        if event.data[0] < midi.SYSEX:
            self._lead_channel[event.channel].resend()

    def _on_loop(self, proof: Event) -> None:
        """Discard the current pass and the looped channel's input, once feedback is proven."""
        self._lead_channel[proof.channel].drop_user_input()
        self._lead_channel[proof.channel].drop_received_values(math.inf)
        self.recorder.begin_pass(self.now_s, Ending.ABANDONED)

    def _warn_throttled(self, text: str) -> None:
        """Warn, unless the same text was given in the last few seconds."""
        if self.now_s - self._warned_s.get(text, -math.inf) >= _WARN_EVERY_S:
            self._warned_s[text] = self.now_s
            self._warn(text)

    # The transport

    def _receive_transport(self, now_s: float, event: Event) -> None:
        """Apply a MIDI clock, start, continue, stop or position, from one port at a time."""
        # With clock turned on for every port, the same ticks come several times over.
        ticks = self.transport.ticks
        if event.port != ticks.port and now_s - self._clock_s < 0.5:
            return
        ticks.port, self._clock_s, data = event.port, now_s, event.data
        if data[0] == midi.CLOCK:
            self.transport.tick(now_s)
        elif data[0] == midi.STOP:
            self.stop(now_s, by_clock=True)
        elif data[0] == midi.POSITION:
            self.locate(
                now_s, self.following.position_check.read(data[1] | data[2] << 7), by_clock=True
            )
        else:
            self.start(now_s, 0.0 if data[0] == midi.START else None, by_clock=True)

    def start(self, now_s: float, position: float | None = None, by_clock: bool = False) -> None:
        """Start the transport, from `position` if given, and begin a pass."""
        self._log_due(now_s)
        was_playing = self.transport.playing
        if was_playing and position is None:
            return
        self.recorder.log_position(now_s)
        self.transport.start(now_s, position, by_clock)
        self._begin_pass(now_s, is_jump=was_playing or self._flush_at_s < math.inf)
        self._flush_at_s, self._leaves_song = math.inf, False

    def locate(self, now_s: float, position: float, by_clock: bool = False) -> None:
        """Set the song position, and begin a pass if that is a jump or the first position known.

        A jump cuts nothing short: the host ends its own notes, and what is buffered still plays.
        """
        self._log_due(now_s)
        transport = self.transport
        is_jump = transport.playing and transport.is_a_jump(now_s, position)
        begins_pass = is_jump or (transport.playing and transport.position(now_s) is None)
        if begins_pass:
            self.recorder.log_position(now_s)
        transport.locate(now_s, position, by_clock)
        self._begin_pass(now_s, is_jump) if begins_pass else transport.on_move(now_s, False)

    def _log_due(self, now_s: float) -> None:
        """Play what was sent early and is due, so that it has its place before the song moves."""
        if self.delay.places_when_heard:
            self._play_due(now_s, len(self.delay.events))

    def _begin_pass(self, now_s: float, is_jump: bool) -> None:
        """Begin a pass after a start or jump. A jump reaches the channels when it is heard."""
        self.now_s = now_s
        self.delay.advance(now_s)
        unheard_s, begun = None, self.recorder.begun
        if self.delay.places_when_heard and not (begun and begun.in_song):
            unheard_s = self.delay.lead_s()
            self.delay.log_again()
        self.recorder.begin_pass(now_s, Ending.JUMPED, unheard_s)
        if is_jump:
            self._jumps_s.append(now_s - self.delay.lead_s())
            self._play_due(now_s, 0)

    def stop(self, now_s: float, by_clock: bool = False) -> None:
        """Stop the transport, end the pass, and release all notes.

        Buffered notes are dropped. All else that is buffered is sent at once, resets included.
        """
        self._leaves_song = self._leaves_song or self.transport.playing
        self.recorder.log_position(now_s)
        self.transport.stop(now_s)
        self._end_pass(now_s)
        if by_clock and self.delay.lookahead.amount:
            self._flush_at_s = min(self._flush_at_s, now_s + _CYCLES_WITHIN_S)
        else:
            self._flush_and_silence(now_s)

    def panic(self, now_s: float) -> None:
        """End the pass and release every note and pedal at once, without stopping the transport."""
        self.recorder.log_position(now_s)
        self._end_pass(now_s)
        self._flush_and_silence(now_s)
        while self.delay.stops:
            self._play_due(now_s, _EVENTS_PER_SLICE)

    def _end_pass(self, now_s: float) -> None:
        """End the pass being recorded as stopped, which begins a new one."""
        self.now_s = now_s
        self.recorder.begin_pass(now_s + 1e-9, Ending.STOPPED)

    def _flush_and_silence(self, now_s: float) -> None:
        """Forget the held notes, and start emptying the delay line and releasing what sounds."""
        self._input_filter.release_all()
        self._parts.release_all()
        self._jumps_s.clear()
        self.delay.stop(now_s, self._leaves_song)
        self._flush_at_s, self._leaves_song = math.inf, False
        for channel in self._used.values():
            channel.arrivals.clear()
        self._play_due(now_s, _EVENTS_PER_SLICE)

    # What is heard

    def _send(self, event: Event, generated: bool) -> None:
        """Output an event, and track it for the loop guard and for releasing it later."""
        self._out(event)
        self._guard.sent(self.now_s, event, generated)
        if not generated:
            self._sounding.see(event)

    def _play_due(self, now_s: float, most: int) -> int:
        """Play up to `most` due events from the delay line, and return the budget used."""
        delay = self.delay
        delay.advance(now_s)
        for count in range(most):
            if not delay.has_due:
                most = count
                break
            if self._jumps_s:
                self._apply_jumps(delay.events[0].arrived_s)
            if delay.events[0].event is None and not self._release_sounding(now_s):
                return most
            self._play(now_s, delay.events.popleft())
        if self._jumps_s and not delay.has_due:
            self._apply_jumps(delay.heard_s)
        return most

    def _apply_jumps(self, heard_s: float) -> None:
        """For each jump heard by `heard_s`, drop the controller values received before it."""
        while self._jumps_s and self._jumps_s[0] <= heard_s:
            from_s = self._jumps_s.popleft() - EARLY_JUMP_S
            for channel in self._used.values():
                channel.drop_received_values(from_s)

    def _play(self, now_s: float, delayed: DelayedEvent) -> None:
        """Play one event from the delay line, unless it is an echo or a note cut by a stop."""
        if (event := delayed.event) is None:
            self.delay.stops -= 1
            return
        data = event.data
        is_echo = delayed.may_be_echo and self._guard.was_proven(event, delayed.arrived_s)
        is_left_out = is_echo or (self.delay.stops and data[0] < 0xA0)
        if is_left_out and not (midi.releases(data) and self._sounding.awaits(event)):
            return
        if delayed.is_unlogged and not self.delay.stops:
            self._logged_s = max(self._logged_s, delayed.arrived_s + self.delay.lead_s())
            self.recorder.hear(self._logged_s, event)
        if data[0] < midi.SYSEX:
            channel = self._lead_channel[event.channel]
            channel.play(now_s, delayed, self._forwards_input)
            self._scheduler.wake(now_s, channel)
        elif self._forwards_input:
            self._send(event, False)

    def _release_sounding(self, now_s: float) -> bool:
        """Release a few sounding notes. Once none is left, reset the channels and return True."""
        releases = self._sounding.releases(_RELEASES_PER_SLICE)
        for release in releases:
            self._send(release, False)
        if len(releases) == _RELEASES_PER_SLICE:
            return False
        for channel in self._used.values():
            channel.reset_after_stop(now_s)
            if self.delay.events[0].leaves_song:
                channel.drop_received_values(math.inf)
        return True

    def advance(self, now_s: float) -> None:
        """Send some of what is due, or do one small job. Call it again when `due_in_s` says."""
        self.now_s = now_s
        self.recorder.watch(now_s)
        if now_s >= self._flush_at_s:
            self._flush_and_silence(now_s)
            return
        if self._play_due(now_s, _EVENTS_PER_SLICE) > _EVENTS_PER_SLICE // 2:
            return
        self._slices += 1
        if self._scheduler.due_s <= now_s and self._slices % _WORK_EVERY:
            self._scheduler.tick(now_s, self.delay.heard_s)
        elif self._to_refresh:
            self._to_refresh.pop().refresh()
        elif self._parts.is_stale and now_s >= self._parts_due_s:
            self._regroup_parts()
        elif self.following.has_searches:
            self.following.search_next(now_s)

    def due_in_s(self, now_s: float) -> float:
        """Return the seconds until `advance` next has work to do."""
        due_s = min(self._scheduler.due_s, self._flush_at_s)
        soonest_s = min(due_s - now_s, self.delay.due_in_s(now_s))
        return 0 if self._to_refresh or self.following.has_searches else max(soonest_s, 0)

    @property
    def is_busy(self) -> bool:
        """Return whether any channel is active, or any event waits in the delay line."""
        return bool(self._scheduler.awake or self.delay.events)

    # What the planner and the panel ask

    @property
    def active_channels(self) -> int:
        return len(self._scheduler.awake)

    def requests(self) -> list[LiveRequest]:
        """Take a few of the pending model requests. `has_requests` says whether more remain."""
        return self._scheduler.requests(self.now_s, self.delay.heard_s)

    @property
    def has_requests(self) -> bool:
        return self._scheduler.has_requests

    def accept(self, request: LiveRequest, plan: Plan | None) -> None:
        """Give the model's plan to the channel that requested it."""
        self._channels[request.stream].selector.accept(request, plan)

    def playing(self) -> list[int]:
        """Return the numbers of the channels on which a phrase is sounding."""
        heard_s, awake = self.delay.heard_s, self._scheduler.awake
        return [
            n for each in awake.values() if each.arrivals.is_playing(heard_s) for n in each.members
        ]

    def buffering(self) -> list[int]:
        """Return the numbers of the channels whose notes may wait in the look-ahead."""
        return [*self._scheduler.awake] if self.delay.lookahead.amount else []

    def buffered(self, channel: int) -> list[float]:
        """Return the channel's waiting notes, as a flat list: seconds ahead, length, pitch, ..."""
        return self._channels[channel].arrivals.coming(self.now_s, self.delay.heard_s)

    def source(self, channel: int) -> str:
        """Return a word for where the channel's curve comes from, such as "memory" or "live"."""
        return self._lead_channel[channel].source(self.now_s, self.delay.heard_s)

    def preview(self, channel: int) -> tuple[str, list[float]]:
        """Return the channel's `source`, and its coming dynamics as flat (seconds, value) pairs."""
        points = self._lead_channel[channel].preview(self.now_s, self.delay.heard_s)
        return self.source(channel), points

    def place(self) -> tuple[Reference, float] | None:
        """Return the remembered music that is being heard, and the place in it, in beats."""
        return self.following.place_at(self.delay.heard_s)
