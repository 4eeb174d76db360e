"""Turns the note process's log into passes, with every note as it was played."""

import math
import time
from array import array
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ....model.files.smf import PROGRAM
from ....model.music.controllers import ALL_SOUND_OFF, CONTROL, SOSTENUTO, SUSTAIN
from ....model.music.curve import Floats
from ....model.music.held import HeldNotes
from ....model.music.instruments import BELIEVED_PROGRAMS
from ....model.music.parts import mpe_zone
from ....model.music.piece import Piece, Track
from ....model.music.tempo import Meter
from ...common import limits
from ...common.clock.log import (
    EARLY_JUMP_S,
    EARLY_START_S,
    Batch,
    Beat,
    Begin,
    ChannelStop,
    Correction,
    Ending,
    NewMeter,
    Rest,
)
from ...common.clock.ticks import MOST_JITTER_S, Lateness
from ...common.midi import messages as midi
from .beat_map import TOLERANCE_S, BeatMap, Placing
from .laps import LoopFinder, with_repeats_after_rests
from .played import Pass
from .restarts import RestartFinder

CLOSING_S = 0.02  # a host sends its note-offs and resets this soon before it stops
_CHASE_S = 0.25  # and the values that hold at its start, this soon before it starts
_UNSURE_BEFORE_CUT_S = 0.6
_MAX_SET_UP = 256  # messages before the first note
_SHORTEST_BEATS = 0.002


class _ChannelLog:
    """One channel's notes (start, end, pitch, velocity) and other messages, in times of arrival."""

    def __init__(self) -> None:
        self.notes, self.events, self.held = array("d"), array("d"), HeldNotes[tuple[int, int]]()

    def write(self, time_s: float, data: bytes) -> None:
        """Add a message: start a note, end one, or store any other kind as an event."""
        if midi.starts_note(data):
            ended = self.held.press(data[1], (data[1], len(self.notes)))
            self.notes.extend((time_s, math.inf, data[1], data[2]))
        elif midi.ends_note(data):
            ended = self.held.release(data[1])
        else:
            ended = self.held.release_all() if midi.ends_all_notes(data) else []
            self.events.extend((time_s, data[0] & 0xF0, data[1], sum(data[2:])))
        for _, at in ended:
            self.notes[at + 1] = time_s

    def since(self, time_s: float, keeps_keys: bool) -> "_ChannelLog":
        """Return a copy from `time_s` on. With `keeps_keys`, held keys await their note-offs."""
        log, notes, events = _ChannelLog(), _rows(self.notes), _rows(self.events)
        first = int(notes[:, 0].searchsorted(time_s))
        log.notes.extend((-math.inf, -math.inf, 0, 0, *notes[first:].ravel()))
        log.events.extend(events[events[:, 0] >= time_s].ravel())
        for pitch, at in self.held if keeps_keys else ():
            # The first row is a dummy, which takes the ends of the older notes.
            log.held.press(pitch, (pitch, max(at - 4 * (first - 1), 0)))
        return log


def _rows(numbers: "array[float]") -> Floats:
    """Return a copy of a flat array as rows of four."""
    return np.array(numbers).reshape(-1, 4)


class Recording:
    """The pass being recorded. It reads the log batch by batch, and returns passes as they end."""

    _meters: list[Meter]
    _beat_map: BeatMap

    def __init__(self, run: str, from_s: float = -math.inf) -> None:
        """Record from `from_s` on. `run` makes the keys of the passes unique."""
        self.begun: Begin | None = None
        self.from_s = self._until_s = from_s
        self._run, self._logs = run, defaultdict[int, _ChannelLog](_ChannelLog)
        self._sysex: list[tuple[float, bytes]] = []
        self._clock_port, self._lateness = 0, Lateness()

    @property
    def key(self) -> str:
        """Return the unique key of the pass being recorded."""
        return f"{self._run}-{self.from_s:.6f}"

    @property
    def lap_began_s(self) -> float | None:
        """When the loop under way last began again, if there is one."""
        return self._loops.lap_began_s if self.begun else None

    def read(self, batch: Batch) -> list[Pass]:
        """Read more of the log of played MIDI, and return the recordings (passes) that it ends.

        The unfinished pass is returned too, at a long rest or when a loop begins again.
        """
        _, self._until_s, self._clock_port, self._lateness = batch
        passes: list[Pass | None] = []
        for entry in batch.entries:
            if isinstance(entry, Begin):
                passes.append(self._begin(entry))
            elif isinstance(entry, Beat) and self.begun:
                self._add_beat(entry)
            elif isinstance(entry, NewMeter) and self.begun:
                is_opening = entry.time_s - self.begun.time_s < 0.08
                beats = round(2 * entry.beats) / 2 if self.begun.in_song else entry.beats
                self._meters = [
                    *self._meters[: 0 if is_opening else 63],
                    Meter(beats, *entry.meter),
                ]
            elif isinstance(entry, Rest) and self.begun:
                self._loops.rest()
                passes.append(self._make_pass(entry.time_s, Ending.CUT))
            elif isinstance(entry, ChannelStop) and entry.time_s >= self.from_s:
                passes += self._stop_channel(*entry)
            elif isinstance(entry, Correction) and self.begun:
                self._beat_map.beats = [x + entry.by_beats for x in self._beat_map.beats]
                self._meters = [x._replace(start_beats=x[0] + entry.by_beats) for x in self._meters]
            elif type(entry) is tuple:
                passes.append(self._add_message(*entry))
        return [each for each in passes if each]

    def _add_message(self, time_s: float, channel: int, data: bytes) -> Pass | None:
        """Store a message (channel 0 is SysEx). Return the pass if that ends it, or a lap of it."""
        if not channel:
            self._sysex = [*self._sysex[-255:], (time_s, data)]
            return None
        self._logs[channel].write(time_s, data)
        if not self.begun or self.begun.in_song or time_s < self.from_s:
            return None
        if midi.ends_note(data):
            self._restarts.release(time_s)
        if not midi.starts_note(data):
            return None
        if not (again := self._restarts.hear((time_s, channel, data[1]))):
            return self.so_far() if self._loops.hear(time_s, channel, data[1]) else None
        from_s = again[0][0] - _CHASE_S
        ended, self._early_s, self._chase_s = self._make_pass(from_s, Ending.CUT), 0.0, 0.0
        self._restart(from_s, from_s)
        for note in again:
            self._restarts.hear(note)
            self._loops.hear(*note)
        return ended

    def _add_beat(self, beat: Beat) -> None:
        """Add a logged position to the beat map, and update the estimate of the host's jitter."""
        assert self.begun
        beat_map, jitter_s = self._beat_map, beat.jitter_s or 0.0
        if len(beat_map.beats) == 1 and beat.beats <= beat_map.beats[0] + 1e-6:
            # By clock, the song begins at the first tick.
            self._beat_map = BeatMap(beat.time_s, beat.beats, self.begun.bpm)
            return
        if beat.jitter_s is not None:
            self._jitter_s += (jitter_s - self._jitter_s) * (0.1 if self._jitter_s else 1)
            # A host's unevenness may take a beat to show, so until then the worst is assumed.
            is_early = beat.beats - beat_map.beats[0] < 1
            beat_map.tolerance_s = max(TOLERANCE_S, 1.1 * (MOST_JITTER_S if is_early else jitter_s))
        beat_map.add(beat.time_s, beat.beats, beat.is_corner)

    def _begin(self, begin: Begin) -> Pass | None:
        """Start a new pass, and return the one that it ends, unless that is empty or abandoned."""
        old, is_jump = self.begun, begin.ending is Ending.JUMPED and begin.unheard_s is None
        early_s = is_jump * (EARLY_JUMP_S if old and old.in_song else EARLY_START_S)
        ended = None
        if old and begin.ending is not Ending.ABANDONED:
            ended = self._make_pass(begin.time_s - (begin.unheard_s or 0), begin.ending, early_s)
        self._early_s = early_s * (begin.time_s >= self.from_s)
        self._chase_s = _CHASE_S if self._early_s == EARLY_START_S else self._early_s
        self.begun, self._jitter_s = begin, 0.0
        self._beat_map = BeatMap(begin.time_s, begin.beats, begin.bpm)
        self._meters = [Meter(begin.beats, *begin.meter)]
        from_s = max(begin.time_s, self.from_s)
        keep_s = float(self._lateness.due_s(from_s)) - self._chase_s
        self._restart(
            from_s, keep_s, begin.ending is not Ending.STOPPED and begin.unheard_s is None
        )
        return ended

    def _restart(self, from_s: float, keep_s: float, keeps_keys: bool = True) -> None:
        """Start the pass afresh at `from_s`, keeping only the messages from `keep_s` on."""
        self.from_s, self._loops, self._restarts = from_s, LoopFinder(), RestartFinder()
        self._first_s = math.inf  # of a channel that has left the pass, which keeps its time line
        self._logs.update({n: log.since(keep_s, keeps_keys) for n, log in self._logs.items()})
        self._sysex = [row for row in self._sysex if row[0] >= keep_s]

    def so_far(self) -> Pass | None:
        """Return the pass being recorded as it stands now, or None if it has no notes."""
        played = self._make_pass(self._until_s + 1e-9, Ending.CUT) if self.begun else None
        return played and replace(played, is_open=self._loops.is_playing)

    def split_off(self, channel: int | None) -> Pass | None:
        """Take one channel, or all, out of the pass under way, and return them as a pass."""
        played = self.so_far()
        if channel is not None:
            self._logs.pop(channel, None)
            others = {track.id for track in played.piece.tracks} - {str(channel)} if played else ()
            played = played and replace(played.without(others), key=f"{self.key}-{self._until_s}")
        elif self.begun:
            self._early_s = self._chase_s = 0.0
            self._restart(self._until_s, math.inf)
        return replace(played, is_open=False) if played and played.played_ids else None

    def _stop_channel(self, time_s: float, channel: int) -> list[Pass | None]:
        """End one channel's pass. Return it, and then the rest of the pass under way."""
        if not (played := self._make_pass(time_s, Ending.STOPPED)):
            return []
        starts_s = (x for log in self._logs.values() for x in log.notes[::4] if x >= self.from_s)
        self._first_s = min([self._first_s, *starts_s])
        self._logs.pop(channel, None)
        others = {track.id for track in played.piece.tracks} - {str(channel)}
        ended = replace(played.without(others), key=f"{self.key}-{time_s}-{channel}")
        return [ended if ended.played_ids else None, self.so_far()]

    def _make_pass(self, until_s: float, ending: Ending, early_s: float = 0.0) -> Pass | None:
        """Return the log up to `until_s` as a pass, or None if it has no notes.

        Notes within `early_s` of the end are left for the next pass.
        """
        assert self.begun
        from_s, until_s = self._lateness.due_s((self.from_s, until_s)).tolist()
        heard = {n: self._channel_rows(n, from_s, until_s, early_s) for n in sorted(self._logs)}
        first_s = min((notes[0, 0] for notes, _ in heard.values() if len(notes)), default=None)
        if first_s is None:
            return None
        first_s = min(first_s, self._first_s)
        times_s, first_beats = self._lateness.due_s(self._beat_map.times_s), self._beat_map.beats[0]
        placing = self._beat_map.placing(times_s, first_beats)
        first, last = placing.beats((first_s, until_s)).tolist()
        # A pickup before the top of the song has no place in it.
        in_song = self.begun.in_song and first > -0.25
        in_song &= float(placing.tempo().seconds(last)) <= limits.REMEMBERED_S
        by_beats = 0.0 if in_song else -first
        placing = self._beat_map.placing(times_s, first_beats + by_beats)
        span = max(float(placing.beats(from_s)), 0) * in_song, last + by_beats
        tracks, cuts = [], {}
        for channel, (notes, events) in heard.items():
            if ending is Ending.STOPPED:
                events = _without_resets(events, until_s)
            is_needed = len(notes) or mpe_zone(channel - 1, events[events[:, 1] == CONTROL, 2:])
            if is_needed or (in_song and (events[:, 0] > from_s + 2 * CLOSING_S).any()):
                tracks.append(_track_in_beats(channel, notes, events, placing, span[0]))
            cut_s = notes[notes[:, 1] >= until_s - CLOSING_S, 0]
            if len(cut_s) and ending is not Ending.JUMPED:
                unsure = placing.beats(min(cut_s[-1], until_s - _UNSURE_BEFORE_CUT_S))
                cuts[str(channel)] = max(float(unsure), span[0]), span[1]
        sysex = tuple(
            (max(float(placing.beats(self._lateness.due_s(at_s))), span[0]), data)
            for at_s, data in self._sysex
            if at_s < until_s
        )
        meters = [x._replace(start_beats=x.start_beats + by_beats) for x in self._meters]
        later = [meter for meter in meters[1:] if meter.start_beats > 0]
        opening = meters[-1 - len(later)]._replace(start_beats=0.0)
        tempo = replace(placing.tempo(), meters=(opening, *later))
        piece = Piece(tuple(tracks), tempo, sysex=sysex)
        loops = placing.beats(self._loops.starts_s).tolist()
        return Pass(
            self.key,
            piece,
            span,
            in_song,
            time.time() - (self._until_s - first_s),
            ending is not Ending.JUMPED,
            self._jitter_s,
            cuts,
            () if in_song else with_repeats_after_rests(piece, loops),
        )

    def _channel_rows(
        self, channel: int, from_s: float, until_s: float, early_s: float
    ) -> tuple[Floats, Floats]:
        """Return a channel's notes and events in this pass, timed by when they were due."""
        notes, events = _rows(self._logs[channel].notes), _rows(self._logs[channel].events)
        notes = notes[notes[:, 3] > 0]
        if midi.port_and_nibble(channel)[0] == self._clock_port:  # only there is their order known
            notes[:, :2], events[:, 0] = map(self._lateness.due_s, (notes[:, :2], events[:, 0]))
        notes[:, 1] = notes[:, 1].clip(None, until_s)
        first, came, stop, went = notes[:, 0].searchsorted(
            (from_s - self._early_s, from_s, until_s - early_s, until_s)
        )
        # At a jump, other messages go with the notes: both are early, or neither is.
        from_s -= self._chase_s * (first < came or self._chase_s == _CHASE_S)
        until_s -= early_s * (stop < went)
        events = events[(events[:, 0] >= from_s) & (events[:, 0] < until_s)]
        if self.begun and not self.begun.in_song and first < stop:
            is_set_up = events[:, 0] < notes[first, 0]
            is_not_reset = (events[:, 1] != CONTROL) | (events[:, 2] < ALL_SOUND_OFF)
            set_up = events[is_set_up & is_not_reset]
            events = np.concatenate((set_up[-_MAX_SET_UP:], events[~is_set_up]))
        return notes[first:stop], events


def _without_resets(events: Floats, until_s: float) -> Floats:
    """Drop what a host sends as it stops, unless that lifts a pedal which was left down."""
    is_kept = events[:, 0] < until_s - CLOSING_S
    for pedal in (SUSTAIN, SOSTENUTO):
        is_pedal = (events[:, 1] == CONTROL) & (events[:, 2] == pedal)
        is_kept |= is_pedal & (events[is_pedal & is_kept, 3][-1:] >= 64).any()
    return events[is_kept]


def _track_in_beats(
    channel: int, notes: Floats, events: Floats, placing: Placing, from_beats: float
) -> Track:
    """Return a channel's track, with its times converted to beats, none before `from_beats`."""
    notes, events = notes.copy(), events.copy()
    notes[:, :2], events[:, 0] = (
        placing.beats(x).clip(from_beats) for x in (notes[:, :2], events[:, 0])
    )
    notes[:, 1] = (notes[:, 1] - notes[:, 0]).clip(_SHORTEST_BEATS)
    return channel_track(channel, notes, events)


def channel_track(channel: int, notes: Floats, events: Floats) -> Track:
    """Return the track for a live channel's notes and events, with a program if they show one."""
    programs = set(events[events[:, 1] == PROGRAM, 2].astype(int).tolist())
    program = min(programs) if programs and programs <= {*BELIEVED_PROGRAMS} else None
    return Track(str(channel), "", notes, events, channel - 1, program, origin="live")
