"""The bridge's memory: it records each pass, follows it, and splices it in when it ends."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...model.music.direction import Direction
from ...model.music.tempo import Meter
from .. import limits
from ..live.ticks import MOST_JITTER_S
from ..live.transport import Transport
from ..midi import messages as midi
from .draft import Draft, Work, unshelved
from .following import Following
from .laps import LapFinder, LapNews, LoopState
from .placing import Placing
from .recall import Forgotten, recalled
from .recognition import JITTER_S, FollowedNote, Place
from .recorder import EARLY_JUMP_S, EARLY_START_S, STRAIGHT_S, Ending, Log, Pass, Stretch, Trail
from .snapshot import Snapshot
from .splice import Spliced, splice

PASS_REST_S = 3.0  # without song position, so long a silence on every channel ends a pass
_CHASE_S = 0.25  # so long before Start, a host may send the values that hold there
_AFTER_A_JUMP_S = 0.05  # splicing waits until the downbeat is out
_HELD_OVER_S = 10.0  # how long a pass that is only too long waits for its held notes
_LAPS_KEPT_APART = 4  # music that goes on after no more laps than these is remembered whole
_PEDAL_HOLDS_S = 30.0
_SKIPPED = "Hairpin was held up, and the OSC notes of that moment are not remembered; play it again"


@dataclass(eq=False)
class _Underway:
    """A pass may be spliced several times as it grows, each time into the memory before it."""

    played: Pass
    laps: LapFinder
    from_s: float  # what came before is in memory for good
    base: Snapshot | None = None
    before: Placing | None = None
    went_back: bool = False  # its first lap left a remembered passage before the end

    @property
    def is_looping(self) -> bool:
        """Two laps may be a written repeat, but not if the second would overwrite the passage."""
        return self.laps.state is LoopState.LOOPING or (self.went_back and self.laps.is_repeating)


class Memory:
    def __init__(
        self, transport: Transport, direction: Callable[[], Direction], warn: Callable[[str], None]
    ) -> None:
        self._transport, self._direction, self._warn = transport, direction, warn
        self.following = Following(transport, direction)
        self._snapshot = Snapshot()
        self.on_edit: Callable[[Snapshot, Snapshot], None] = lambda old, new: None
        self.restorings = 0  # how often all of it has been replaced
        self._logs: dict[int, Log] = {}
        self._jobs: deque[Iterator[None] | Callable[[], None]] = deque()
        self._work_from_s = -math.inf
        self._litter: list[object] = []
        self._placed: Placing | None = None  # where the last stretch went
        self._now_s = self._watched_s = 0.0
        self._quiet_s = -math.inf  # when a key or a pedal last moved
        self._skips_notes = False  # while those that piled up in a nap arrive in one lump
        self._is_news = False  # notes have come since the pass under way was last spliced
        self._pass = self._new_pass(0.0, 0.0)
        transport.on_move = self._mark

    def snapshot(self) -> Snapshot:
        return self._snapshot

    def restore(self, snapshot: Snapshot) -> None:
        """Whatever is not spliced yet is dropped."""
        self._jobs = deque(job for job in self._jobs if callable(job))
        self._adopt(snapshot)
        self._placed, self.restorings = None, self.restorings + 1
        self.abandon_pass(self._now_s)

    def _adopt(self, snapshot: Snapshot) -> None:
        if snapshot is not self._snapshot:
            self.discard(self._snapshot.channels.values())
        self._snapshot = snapshot
        self.following.adopt(snapshot)

    def _adopt_edited(self, snapshot: Snapshot) -> None:
        old = self._snapshot
        self._adopt(snapshot)
        self.on_edit(old, snapshot)

    def discard(self, tracks: Iterable[object]) -> None:
        """They are let go of one at a time: freeing a whole piece would make a note late."""
        self._litter += tracks

    @property
    def has_litter(self) -> bool:
        return bool(self._litter)

    # What arrives

    def hear(self, now_s: float, channel: int, data: bytes) -> None:
        self._now_s = now_s
        if self._skips_notes and midi.starts_note(data):
            self._warn(_SKIPPED)
            return
        self._transport.ticks.see_message(now_s, channel)
        if channel not in self._logs:
            self._logs[channel] = Log()
            self.following.add_channel(channel, self._logs[channel])
        if self._pass.played.counts[channel] >= limits.PASS_MESSAGES:
            self.end_pass(now_s, Ending.GOES_ON)
        starts_note, played = midi.starts_note(data), self._pass.played
        if starts_note and not played.in_song:
            self._watch_for_laps(now_s, channel, data[1])
        played.counts[channel] += 1
        number = self._logs[channel].write(now_s, data)
        if number is not None:
            self._quiet_s, self._is_news, played.has_notes = now_s, True, True
            self.following.note_on(channel, FollowedNote(number, now_s, data[1]))
        elif midi.ends_note(data) or midi.ends_all_notes(data):
            self._quiet_s, self._is_news = now_s, True
            self.following.note_off(channel, data[1] if midi.ends_note(data) else None)
        else:
            self._quiet_s, self._is_news = now_s if midi.is_pedal(data) else self._quiet_s, True

    def hear_sysex(self, now_s: float, data: bytes) -> None:
        if data[0] == midi.SYSEX and len(data) <= limits.REMEMBERED_SYSEX_BYTES:
            self._pass.played.sysex.append((now_s, data))

    # Passes

    def _new_pass(self, now_s: float, lead_s: float) -> _Underway:
        transport = self._transport
        position = transport.position(now_s)
        beats = transport.beats(now_s) if position is None else position
        played = Pass(now_s, beats, position is not None, transport.meter, lead_s)
        return _Underway(played, LapFinder(), now_s)

    def _beats(self, now_s: float) -> float:
        position = self._transport.position(now_s) if self._pass.played.in_song else None
        return self._transport.beats(now_s) if position is None else position

    def _mark(self, now_s: float, is_corner: bool) -> None:
        played, beats = self._pass.played, self._beats(now_s)
        trail, ticks = played.trail, self._transport.ticks
        if len(trail.beats) == 1 and now_s > trail.times_s[0] and beats <= trail.beats[0] + 1e-6:
            played.trail = Trail(now_s, beats)  # by clock, the song begins at the first tick
        elif is_corner or (
            _half_beats(beats) > _half_beats(trail.beats[-1]) and not ticks.is_behind(now_s)
        ):
            jitter_s = ticks.jitter_s
            played.jitter_s += (jitter_s - played.jitter_s) * (0.1 if played.jitter_s else 1)
            # A host's unevenness may take a beat to show, so until then the worst is assumed.
            is_early = beats - trail.beats[0] < 1 and ticks.is_running(now_s)
            trail.straight_s = max(STRAIGHT_S, 1.1 * (MOST_JITTER_S if is_early else jitter_s))
            trail.add(now_s, beats, is_corner)

    def close_pass(self, now_s: float) -> None:
        """Call it just before the transport stops or jumps, and `end_pass` just after."""
        trail = self._pass.played.trail
        is_stale = now_s - trail.times_s[-1] > 0.1
        if len(trail.beats) == 1 or (is_stale and not self._transport.ticks.is_behind(now_s)):
            trail.add(now_s, self._beats(now_s))

    def end_pass(self, now_s: float, ending: Ending) -> None:
        self._now_s, ended = now_s, self._pass
        if ending in (Ending.RESTED, Ending.GOES_ON):
            self.close_pass(now_s)
        early_s = lead_s = 0.0
        if ending is Ending.JUMPED and ended.played.in_song:
            early_s = lead_s = EARLY_JUMP_S
        elif ending is Ending.JUMPED:
            lead_s = min(_CHASE_S, max(now_s - ended.played.from_s, 0))
            early_s = min(EARLY_START_S, lead_s)
        self._pass = self._new_pass(now_s, lead_s)
        self._pass.played.sysex.extend(x for x in ended.played.sysex if x[0] >= now_s - lead_s)
        if ending is Ending.RESTED:
            self.following.go_on_after_rest(now_s)
        elif ending is not Ending.GOES_ON:
            self.following.begin_pass(now_s - early_s)
        self._is_news = self._pass.played.has_notes = now_s - self._quiet_s < early_s
        if ended.played.has_notes or ending is Ending.JUMPED:
            waits_s = {Ending.JUMPED: _AFTER_A_JUMP_S, Ending.GOES_ON: _HELD_OVER_S}
            self._work_from_s = now_s + waits_s.get(ending, 0)
        stretch = self._open_stretch(ended, now_s, ending)._replace(early_s=early_s)
        self._jobs.append(self._end(ended, stretch, lead_s))

    def cut_pass(self, now_s: float) -> None:
        """The music goes on, as a new pass."""
        self.close_pass(now_s)
        self.end_pass(now_s + 1e-9, Ending.SO_FAR)

    def lose_track(self, now_s: float) -> None:
        """After a nap, OSC's times of arrival are wrong, so the pass under way ends before it."""
        if not self._skips_notes:
            self.cut_pass(now_s)
            self._skips_notes = True

    def regain_track(self, now_s: float) -> None:
        if self._skips_notes:
            self.abandon_pass(now_s)
            self._skips_notes = False

    def release_all(self, now_s: float) -> None:
        for log in self._logs.values():
            log.release(now_s)

    def abandon_pass(self, now_s: float) -> None:
        self._pass, self._is_news = self._new_pass(now_s, 0.0), False
        self.following.begin_pass(now_s)

    def _open_stretch(self, underway: _Underway, until_s: float, ending: Ending) -> Stretch:
        laps = underway.laps
        from_s = laps.lap_from_s - JITTER_S if underway.is_looping else underway.from_s
        return Stretch(underway.played, from_s, until_s, ending)

    def _watch_for_laps(self, now_s: float, channel: int, pitch: int) -> None:
        underway, laps = self._pass, self._pass.laps
        so_far = Stretch(underway.played, underway.from_s, now_s - JITTER_S, Ending.JUMPED)
        lap_from_s = laps.lap_from_s if laps.state is not LoopState.STRAIGHT else 0.0
        news = laps.hear(now_s, channel, pitch)
        if news in (LapNews.SUSPECTED, LapNews.LAP):
            self.close_pass(now_s)
        if news is LapNews.SUSPECTED:
            first_lap = so_far._replace(until_s=laps.lap_from_s - JITTER_S)
            underway.went_back = False
            self._jobs.append(self._splice_first_lap(underway, first_lap))
        elif news is LapNews.LEFT and underway.went_back:
            underway.from_s, underway.base = lap_from_s - JITTER_S, None
        elif news is LapNews.LAP:
            lap = so_far._replace(from_s=lap_from_s - JITTER_S)
            is_for_good = laps.laps > _LAPS_KEPT_APART
            underway.from_s = lap.until_s if is_for_good else underway.from_s
            self._jobs.append(self._splice(underway, lap, is_for_good))
            self._work_from_s = now_s + _AFTER_A_JUMP_S
            top = float(self._placed.places[0]) if self._placed else 0.0
            guess = Place(now_s, top, self._snapshot.ruler.beat_s(top + 1e-3))
            self.following.begin_pass(now_s - JITTER_S, guess)

    # Work that is done in slices

    def _splice(
        self, underway: _Underway, stretch: Stretch, is_for_good: bool = False
    ) -> Work[Spliced]:
        if underway.base is None:
            underway.base, underway.before = self._snapshot, self._placed
        is_whole = stretch.from_s == underway.from_s and not is_for_good
        old, before = (underway.base, underway.before) if is_whole else (self._snapshot, None)
        spliced = yield from splice(
            old, stretch, self._logs, self._transport.ticks, self._direction(), before, self._now_s
        )
        self._adopt_edited(spliced.snapshot)
        self._placed = spliced.placing or self._placed
        if is_for_good:
            underway.base = None
        for channel in spliced.full_channels:
            self._warn(f"channel {channel}'s memory is full; forget it, or start a new cue")
        return spliced

    def _splice_first_lap(self, underway: _Underway, lap: Stretch) -> Work[None]:
        underway.went_back = (yield from self._splice(underway, lap)).broke_off

    def _end(self, underway: _Underway, stretch: Stretch, kept_s: float) -> Work[None]:
        """The logs keep its last `kept_s`, which may be the opening of the next pass."""
        if underway.played.has_notes:
            yield from self._splice(underway, stretch)
        if underway.base:
            self.discard(underway.base.channels.values())
            underway.base = None
        lateness = self._transport.ticks.lateness
        keep_from_s = float(lateness.due_s(stretch.until_s)) - kept_s
        lateness.drop_before(keep_from_s)
        for log in list(self._logs.values()):
            log.drop_before(keep_from_s)
            yield

    def take_in_pass(self, done: Callable[[], None]) -> None:
        """Splices in the pass so far, which goes on, and then calls `done`."""
        if self._is_news and self._pass.played.has_notes:
            self.close_pass(self._now_s)
            stretch = self._open_stretch(self._pass, self._now_s + 1e-9, Ending.SO_FAR)
            self._jobs.append(self._splice(self._pass, stretch))
        self._is_news = any(log.is_held for log in self._logs.values())
        self.after_jobs(done)

    def after_jobs(self, done: Callable[[], None]) -> None:
        self._jobs.append(done)
        self._work_from_s = -math.inf

    def forget(self, channel: int | None) -> Forgotten:
        forgotten = Forgotten(self._snapshot, channel)
        if channel is None:
            self.restore(Snapshot())
        else:
            if channel in self._logs:
                self._logs[channel].drop_before(math.inf)
            self._edit(lambda snapshot: _without(snapshot, channel))
            if len(self._jobs) == 1:  # it is quick, so it is done at once unless others come first
                self.work_to_the_end()
        return forgotten

    def take_up_direction(self) -> None:
        """Channels whose memory is on again get back what they had."""
        strip = self._direction().strip
        if channels := [n for n in self._snapshot.fleeting if strip(str(n)).memory]:
            self._edit(lambda snapshot: unshelved(snapshot, channels))

    def recall(self, forgotten: Forgotten) -> None:
        self._edit(lambda snapshot: recalled(snapshot, forgotten))

    def _edit(self, change: Callable[[Snapshot], Work[Snapshot]]) -> None:
        def edit() -> Work[None]:
            self._adopt_edited((yield from change(self._snapshot)))
            if self._pass.base:
                self._pass.base = yield from change(self._pass.base)

        self._jobs.append(edit())
        self._work_from_s = -math.inf

    @property
    def is_settled(self) -> bool:
        return not self._jobs

    def due_in_s(self, now_s: float) -> float:
        if self.following.has_searches:
            return 0
        return self._work_from_s - now_s if self._jobs else math.inf

    def watch(self, now_s: float) -> None:
        """Ends a pass that is over. Call it at every turn."""
        self._now_s, played = now_s, self._pass.played
        if self._transport.meter != played.meters[-1][1:]:
            beats = self._beats(now_s)
            played.meters[63:] = []
            is_opening = now_s - played.from_s < 2 * JITTER_S
            meter = Meter(round(2 * beats) / 2 if played.in_song else beats, *self._transport.meter)
            played.meters = [meter] if is_opening else [*played.meters, meter]
        if now_s - played.from_s > limits.PASS_S:
            self.end_pass(now_s, Ending.GOES_ON)
        elif not played.in_song and played.has_notes and now_s >= self._watched_s + 0.1:
            self._watched_s = now_s
            if now_s - self._quiet_s >= PASS_REST_S and not self._is_held(now_s):
                self.end_pass(now_s, Ending.RESTED)

    def _is_held(self, now_s: float) -> bool:
        """Some leave the pedal down all day, so it holds a pass open only for a while."""
        pedal_counts = now_s - self._quiet_s < _PEDAL_HOLDS_S
        return any(log.is_held or (pedal_counts and log.is_pedalled) for log in self._logs.values())

    def work(self, now_s: float) -> None:
        """One small slice of the searching or splicing that waits."""
        if self.following.has_searches:
            self.following.search_next(now_s)
        elif self._jobs and self._work_from_s <= now_s:
            self._step()
        if self._litter:
            self._litter.pop()

    def _step(self) -> None:
        job = self._jobs[0]
        if callable(job):
            self._jobs.popleft()
            job()
        elif next(job, job) is job:
            self._jobs.popleft()

    def work_to_the_end(self) -> None:
        while self._jobs:
            self._step()


def _half_beats(beats: float) -> int:
    """The trail is marked on these, which is where tempos change."""
    return math.floor(2 * beats + 0.02)


def _without(snapshot: Snapshot, channel: int) -> Work[Snapshot]:
    draft = Draft(snapshot)
    draft.unshelve(channel)
    draft.erase(channel)
    return (yield from draft.snapshot())
