"""Logs all that arrives for the service, and says where each pass begins and ends."""

import math
from collections import Counter
from collections.abc import Callable

from ...common import limits
from ...common.clock.log import (
    EARLY_JUMP_S,
    EARLY_START_S,
    LONG_REST_S,
    Batch,
    Beat,
    Begin,
    ChannelStop,
    Correction,
    Ending,
    Entry,
    NewMeter,
    Rest,
)
from ...common.clock.transport import Transport
from ...common.midi import messages as midi
from ...common.midi.messages import Event
from ...common.midi.sounding import Sounding
from ..follow.following import Following

_SILENCE_S = 600.0  # ends a pass
_STOPPED_AFTER_S = 0.25  # all notes off is a stop if no note follows within this time
_PEDAL_HOLDS_S = 30.0  # some leave the pedal down all day
_SKIPPED = "Hairpin was held up, and the OSC notes of that moment are not remembered; play it again"
_FULL = "this pass is as long as memory allows, so a new one begins"


class Recorder:
    """Builds the log of input for the service, splits it into passes, and feeds the follower."""

    def __init__(
        self,
        transport: Transport,
        following: Following,
        warn: Callable[[str], None],
    ) -> None:
        self.entries: list[Entry] = []
        self._transport, self._following = transport, following
        self._down, self._warn = Sounding(), warn
        self.begun: Begin | None = None
        # A host sets up an MPE zone only once, and every pass needs to know of it.
        self.set_up: dict[int, list[bytes]] = {}
        self._last_beat = Beat(-math.inf, 0.0)
        self._notes: Counter[int] = Counter()  # in this pass, by channel
        self._others: Counter[int] = Counter()
        self._last_activity_s = -math.inf  # of a key or a pedal
        self._all_off_s: dict[int, float] = {}  # by channel, until a note follows
        self._has_rested = self._skips_notes = False
        self._meter = transport.meter
        transport.on_move = self._log_beat

    def take(self, now_s: float) -> Batch:
        """Remove and return the entries logged so far, as a batch."""
        entries, self.entries, ticks = self.entries, [], self._transport.ticks
        return Batch(entries, now_s, ticks.port, ticks.lateness)

    def hear(self, now_s: float, event: Event) -> None:
        """Log a message and give notes to the follower. Start a new pass if this one is full."""
        begun = self.begun or self.begin_pass(now_s, Ending.CUT)
        data = event.data
        channel = event.channel if data[0] < midi.SYSEX else 0
        if not channel and (data[0] != midi.SYSEX or len(data) > limits.REMEMBERED_SYSEX_BYTES):
            return
        self._down.see(event)
        if midi.starts_note(data):
            if self._skips_notes:
                self._warn(_SKIPPED)
                return
            most = limits.TRACK_NOTES if begun.in_song else limits.REMEMBERED_NOTES
            if self._notes[channel] >= most or now_s - begun.time_s > limits.REMEMBERED_S:
                self._end_full_pass(now_s)
            self._notes[channel] += 1
            self._last_activity_s, self._has_rested = now_s, False
            if self._all_off_s:  # on every channel, it was a host going round its cycle
                is_host = self._all_off_s.keys() >= self._notes.keys()
                self._all_off_s.clear() if is_host else self._all_off_s.pop(channel, None)
            if by_beats := self._following.correction(channel, now_s, data[1]):
                self._correct_position(now_s, by_beats)
            self._following.note_on(channel, now_s, data[1], data[2])
        elif midi.ends_note(data):
            self._last_activity_s = now_s
            self._following.note_off(channel, data[1])
        else:
            if self._others[channel] >= limits.TRACK_EVENTS:
                self._end_full_pass(now_s)
            self._others[channel] += 1
            if midi.ends_all_notes(data):
                self._following.note_off(channel, None)
                self._all_off_s[channel] = now_s
            elif midi.is_pedal(data):
                self._last_activity_s = now_s
        self._transport.ticks.see_message(now_s, channel)
        self.entries.append((now_s, channel, data))

    def _correct_position(self, now_s: float, by_beats: float) -> None:
        """Move the transport, and the pass so far, to where the notes show that the host is."""
        self._transport.shift(now_s, by_beats)
        self._last_beat = self._last_beat._replace(beats=self._last_beat.beats + by_beats)
        self.entries.append(Correction(by_beats))

    def _end_full_pass(self, now_s: float) -> None:
        """Start a new pass because this one has reached a limit, and warn if it has notes."""
        if self._notes:
            self._warn(_FULL)
        self.cut_pass(now_s)

    def watch(self, now_s: float) -> None:
        """Log a new metre or a long rest, and end a pass gone quiet. Call it every turn."""
        begun = self.begun or self.begin_pass(now_s, Ending.CUT)
        if self._transport.meter != self._meter:
            self._meter = self._transport.meter
            self.entries.append(NewMeter(now_s, self._beats(now_s), self._meter))
        quiet_s = now_s - self._last_activity_s
        if not self._notes:
            return
        all_off_s = max(self._all_off_s.values(), default=math.inf)
        if now_s - all_off_s > _STOPPED_AFTER_S and not begun.in_song:
            self._end_stopped_channels()
        elif quiet_s >= LONG_REST_S and not self._down.sounds(quiet_s < _PEDAL_HOLDS_S):
            if quiet_s >= _SILENCE_S:
                self.cut_pass(now_s)
            elif not self._has_rested and not begun.in_song:
                self._has_rested = True
                self.entries.append(Rest(now_s))
                self._following.begin_lap(now_s)

    def _end_stopped_channels(self) -> None:
        """End the pass on the channels that got All Notes Off and have played nothing since."""
        stopped, self._all_off_s = self._all_off_s, {}
        stopped_s = max(stopped.values()) + 1e-9
        if stopped.keys() >= self._notes.keys():
            self.begin_pass(stopped_s, Ending.STOPPED)
        for channel in sorted(stopped.keys() & self._notes.keys()):
            del self._notes[channel]
            self.entries.append(ChannelStop(stopped_s, channel))

    def _beats(self, now_s: float) -> float:
        """Return the song position if this pass has one, or else the transport's beat count."""
        position = self._transport.position(now_s) if self.begun and self.begun.in_song else None
        return self._transport.beats(now_s) if position is None else position

    def _log_beat(self, now_s: float, is_corner: bool) -> None:
        """Log the position at each half beat, at a change of tempo, and at a first tick."""
        beats, ticks, last = self._beats(now_s), self._transport.ticks, self._last_beat.beats
        is_next = math.floor(2 * beats + 0.02) > math.floor(2 * last + 0.02)
        if is_corner or beats <= last + 1e-6 or (is_next and not ticks.is_behind(now_s)):
            jitter_s = ticks.jitter_s if ticks.is_running(now_s) else None
            self._last_beat = Beat(now_s, beats, is_corner, jitter_s)
            self.entries.append(self._last_beat)

    def log_position(self, now_s: float) -> None:
        """Log the position, unless just logged. Call it before the transport stops or jumps."""
        if now_s - self._last_beat.time_s > 0.1 and not self._transport.ticks.is_behind(now_s):
            self._last_beat = Beat(now_s, self._beats(now_s))
            self.entries.append(self._last_beat)

    def begin_pass(self, now_s: float, ending: Ending, unheard_s: float | None = None) -> Begin:
        """Log and return the start of a new pass. `ending` says how the one before ended."""
        transport, ended = self._transport, self.begun
        position = transport.position(now_s)
        beats = transport.beats(now_s) if position is None else position
        self._meter, self._last_beat = transport.meter, Beat(now_s, beats)
        self.begun = Begin(
            now_s, beats, position is not None, transport.bpm, self._meter, ending, unheard_s
        )
        self.entries.append(self.begun)
        self.entries += [(now_s, n, data) for n, sent in self.set_up.items() for data in sent]
        early_s = EARLY_JUMP_S if ended and ended.in_song else EARLY_START_S
        from_s = now_s - early_s * (ending is Ending.JUMPED and unheard_s is None)
        self._following.begin_pass(from_s)
        self._notes, self._others, self._all_off_s = Counter(), Counter(), {}
        self._down = Sounding() if ending is Ending.STOPPED else self._down
        transport.ticks.lateness.drop_before(ended.time_s if ended else now_s)
        return self.begun

    def cut_pass(self, now_s: float) -> None:
        """End the pass and begin another, while the music goes on."""
        self.log_position(now_s)
        self.begin_pass(now_s, Ending.CUT)

    def skip_notes(self, now_s: float, skips: bool) -> None:
        """Start or stop leaving notes out of the log: OSC notes delayed by a stall have no times.

        In the song the pass is cut around them, so that it erases nothing there.
        """
        if skips != self._skips_notes and self.begun and self.begun.in_song:
            self.cut_pass(now_s + 1e-9)
        self._skips_notes = skips
