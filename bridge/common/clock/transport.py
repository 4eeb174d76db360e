"""Tracks tempo, metre and song position, from MIDI clock or OSC."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from operator import itemgetter

from ....model.errors import UserError
from ....model.music.settings import parse_number, parse_whole
from ..limits import LOOKAHEAD_S
from .ticks import TICK_BEATS, Ticks

SLOWEST_BPM, FASTEST_BPM = 10, 999
_MAX_OFFSETS = 256
_JUMP_BEATS = 0.5  # a position this near the expected one is only a report


def parse_tempo(value: object) -> float:
    return parse_number("the tempo", value, SLOWEST_BPM, FASTEST_BPM)


def parse_meter(value: object) -> tuple[int, int]:
    """Return (numerator, denominator) from text such as "6/8", or raise UserError."""
    top, _, bottom = str(value).partition("/")
    if bottom.strip().removesuffix(".0") not in ("1", "2", "4", "8", "16", "32"):
        raise UserError(f"the meter {value!r:.40} is not understood; write it like 3/4 or 6/8")
    return parse_whole("a meter's numerator", top, 1, 64), int(float(bottom))


class Transport:
    """The host's play state, tempo, metre and song position.

    A beat is a quarter note. `beats` counts on for ever; `position` is the place in the song.
    """

    def __init__(self, bpm: float = 120.0, meter: tuple[int, int] = (4, 4)) -> None:
        self.playing = False
        # Called at each tick, tempo or position with the time, and whether the tempo just changed.
        self.on_move: Callable[[float, bool], None] = lambda now_s, is_corner: None
        self.meter = meter
        self._bar_line = 0.0  # a song position at which a bar of this metre begins
        # (since when, song position minus `beats`), for as far back as the look-ahead reaches
        self._offsets: deque[tuple[float, float | None]] = deque([(-math.inf, None)])
        self._rate = bpm / 60
        self.tempo_is_sent = False
        self._knots = [(0.0, 0.0)]  # beats, and when they were reached
        self.ticks = Ticks()
        self._position: float | None = None  # at `_position_beats`
        self._position_beats = 0.0
        self._awaits_tick = False

    @property
    def bpm(self) -> float:
        return 60 * self._rate

    def set_meter(self, now_s: float, meter: tuple[int, int]) -> None:
        """Change the metre. If the song is playing, a bar begins at the nearest half beat."""
        if meter != self.meter:
            self.meter, self._bar_line = meter, round(2 * (self.position(now_s) or 0)) / 2

    @property
    def bar_beats(self) -> float:
        return 4 * self.meter[0] / self.meter[1]

    def beats(self, now_s: float) -> float:
        """Return the running beat count at that time, extrapolated at the current tempo."""
        beats, at_s = self._knots[-1]
        return beats + (now_s - at_s) * self._rate

    def position_at(self, time_s: float) -> float | None:
        """Return the song position at a recent time, even one before a jump, or None if unknown."""
        offset = next(offset for from_s, offset in reversed(self._offsets) if from_s <= time_s)
        return None if offset is None else offset + self.beats_at(time_s)

    def beats_at(self, time_s: float) -> float:
        """Return the running beat count at a recent time, allowing for tempo changes since."""
        knots = self._knots
        if time_s >= knots[-1][1] or not (index := bisect_left(knots, time_s, key=itemgetter(1))):
            return self.beats(time_s)
        (before, before_s), (after, after_s) = knots[index - 1 : index + 1]
        return before + (after - before) * (time_s - before_s) / (after_s - before_s)

    def _record_offset(self, now_s: float) -> None:
        """Record how the song position now differs from the beat count, and drop old records."""
        offsets, position = self._offsets, self.position(now_s)
        offsets.append((now_s, None if position is None else position - self.beats(now_s)))
        while len(offsets) > _MAX_OFFSETS or offsets[1][0] < now_s - LOOKAHEAD_S:
            offsets[1] = -math.inf, offsets[1][1]
            offsets.popleft()

    def time_of(self, beats: float) -> float:
        """Return the time at which the running beat count reached, or will reach, `beats`."""
        index = bisect_left(self._knots, (beats,))
        if index in (0, len(self._knots)):
            known, at_s = self._knots[0 if index == 0 else -1]
            return at_s + (beats - known) / self._rate
        (before, before_s), (after, after_s) = self._knots[index - 1 : index + 1]
        return before_s + (after_s - before_s) * (beats - before) / (after - before)

    def _add_knot(self, now_s: float, beats: float) -> None:
        """Add a point to the map between beats and time, and drop old points."""
        self._knots.append((beats, now_s))
        if len(self._knots) > 64 and self._knots[32][1] < now_s - LOOKAHEAD_S:
            del self._knots[:32]

    def set_tempo(self, now_s: float, bpm: float) -> None:
        self._add_knot(now_s, self.beats(now_s))
        self.on_move(now_s, bpm / 60 != self._rate)
        self._rate, self.tempo_is_sent = bpm / 60, True

    def tick(self, now_s: float) -> None:
        """Update the beat count and tempo from a MIDI clock tick.

        It does not start the song, since some hosts send clock while stopped.
        """
        ticks = self.ticks
        ticks.count(now_s, self.beats(now_s), TICK_BEATS / self._rate, self.playing)
        self._add_knot(now_s, max(ticks.beats, self._knots[-1][0]))
        if rate := ticks.rate:
            self._rate = min(max(rate, SLOWEST_BPM / 60), FASTEST_BPM / 60)
            self.tempo_is_sent = True
        if self._awaits_tick:
            ticks.clear_missed_beats()
            self._position_beats, self._awaits_tick = ticks.beats, False
            self._record_offset(now_s)
        self.on_move(now_s, False)

    @property
    def has_position(self) -> bool:
        """Whether the song plays, at a known place."""
        return self.playing and self._position is not None

    def position(self, now_s: float) -> float | None:
        """Return the song position in beats, or None if it is unknown or the song is stopped."""
        if self._position is None or not self.playing:
            return None
        return self._position + self.beats(now_s) - self._position_beats

    def start(self, now_s: float, position: float | None = None, by_clock: bool = False) -> None:
        """Play from `position`, or else from where it was. By MIDI clock, from the next tick on."""
        if position is not None:
            self._position = position
        elif self.playing:
            return
        if not self.ticks.is_running(now_s):
            self.ticks.reset()
        self.playing, self._position_beats, self._awaits_tick = True, self.beats(now_s), by_clock
        self._record_offset(now_s)

    def stop(self, now_s: float) -> None:
        """Stop playing. Keep the position for the next start only if MIDI clock is running."""
        if self.playing:
            # A host on OSC may have moved by the next play without saying so.
            self._position = self.position(now_s) if self.ticks.is_running(now_s) else None
        self.playing = self._awaits_tick = False
        self._record_offset(now_s)

    def locate(self, now_s: float, position: float, by_clock: bool = False) -> None:
        """Set the song position. By MIDI clock it is the next tick's, unless its tick just came."""
        is_ticked = by_clock and self._has_just_ticked_a_sixteenth(now_s)
        self._position = position
        self._position_beats = self.ticks.beats if is_ticked else self.beats(now_s)
        self._awaits_tick = self.playing and not is_ticked and (by_clock or self._awaits_tick)
        if position < self._bar_line:
            self._bar_line = 0.0
        self._record_offset(now_s)

    def shift(self, now_s: float, by_beats: float) -> None:
        """Correct the song position, with no jump."""
        assert self._position is not None
        self._position += by_beats
        self._record_offset(now_s)

    def _has_just_ticked_a_sixteenth(self, now_s: float) -> bool:
        """Return whether a tick has just come, and fell on a sixteenth note of the song.

        Loops end on sixteenths. Timing alone cannot tell, since ticks in a burst come together.
        """
        if self._position is None or self._awaits_tick:
            return False
        ticked = self._position + self.ticks.beats - self._position_beats
        since_beats = (now_s - self.ticks.last_s) * self._rate
        return max(abs(math.remainder(ticked, 0.25)), since_beats) < TICK_BEATS / 2

    def is_a_jump(self, now_s: float, position: float) -> bool:
        """Return whether `position` is a jump, and not just the host reporting its progress."""
        before, elapsed = self._position, self.beats(now_s) - self._position_beats
        if before is None:
            return False
        moved = position - before
        if self.playing and self.tempo_is_sent:
            return abs(moved - elapsed) > _JUMP_BEATS
        if self.playing and moved <= 0:
            return moved - elapsed < -_JUMP_BEATS
        return not 0 <= moved <= 3 * elapsed + _JUMP_BEATS

    def bar_lines_s(self, origin_s: float, from_s: float, until_s: float) -> tuple[float, ...]:
        """Return the times of bar lines that span `from_s` to `until_s`.

        With no song position, a bar begins at `origin_s`.
        """
        bar, position = self.bar_beats, self.position_at(from_s)
        if position is None:
            bar_s = bar / self._rate
            first, last = ((time_s - origin_s) // bar_s for time_s in (from_s, until_s))
            return tuple(origin_s + bar_s * count for count in range(int(first), int(last) + 2))
        zero = self.beats(from_s) - position + self._bar_line
        first, last = ((self.beats(time_s) - zero) / bar for time_s in (from_s, until_s))
        counts = range(math.floor(first), math.floor(last) + 2)
        return tuple(self.time_of(zero + bar * count) for count in counts)
