"""Notices a loop that no transport tells of, so that memory keeps one lap and not all of them.

A loop is suspected when the pass's first few notes come again on every channel. It is believed once
that second lap has repeated the first and a third begins. It is broken when a lap differs or the
next does not begin on time, and then the search starts afresh.
"""

import math
from collections import Counter
from enum import Enum

from ...model.music.steps import CHORD_SPREAD_S
from .recognition import JITTER_S

_SHORTEST_LAP_S = 3.0  # what repeats sooner is an ostinato
_OPENING_ONSETS = 5
_ALIKE = 0.8
_FEWEST_PITCHES = 5  # on some channel; a lap with fewer is an ostinato
_MOST_NOTES = 4096  # a lap is judged by its first so many
_MOST_CANDIDATES = 4


class LoopState(Enum):
    STRAIGHT = "straight"
    SUSPECTED = "suspected"  # the opening has come again, as it does in much music
    LOOPING = "looping"  # a whole lap has come again, and a third has begun


class LapNews(Enum):
    NOTHING = "nothing"
    SUSPECTED = "suspected"  # the first lap is known
    LAP = "lap"  # this note begins a further lap
    LEFT = "left"  # a lap was like the one before, but the music went on from there


class _Lap:
    """The notes from `from_s` on. Each is one number: its rounded time, channel and pitch."""

    def __init__(self, from_s: float) -> None:
        self.from_s = from_s
        self.notes: set[int] = set()
        self.counts: Counter[int] = Counter()  # by channel
        self.repeats: Counter[int] = Counter()  # of the lap before
        self.keys: set[int] = set()
        self.onsets = 0
        self.onset_s = -math.inf  # the latest

    def has(self, since_s: float, key: int) -> bool:
        """Whether that channel and pitch came about so long after its start."""
        at = key + (round(since_s / JITTER_S) << 16)
        return at in self.notes or at + (1 << 16) in self.notes or at - (1 << 16) in self.notes

    def add(self, now_s: float, key: int, is_repeated: bool) -> None:
        if len(self.notes) < _MOST_NOTES:
            self.notes.add(key + (round((now_s - self.from_s) / JITTER_S) << 16))
            self.keys.add(key)
            self.counts[key >> 7] += 1
            self.repeats[key >> 7] += is_repeated
        self.onsets += now_s - self.onset_s > CHORD_SPREAD_S
        self.onset_s = now_s

    def counts_within(self, since_s: float) -> Counter[int]:
        end = round(since_s / JITTER_S) << 16
        return Counter((note & 0xFFFF) >> 7 for note in self.notes if note < end)

    def repeats_enough(self, before: Counter[int]) -> bool:
        """On every channel: a tune over an ostinato is no loop, however slow the tune."""
        counts = self.counts | before
        variety = max(Counter(key >> 7 for key in self.keys).values())
        return (
            variety >= _FEWEST_PITCHES
            and self.repeats.total() >= _ALIKE * counts.total()
            and all(2 * self.repeats[channel] > count for channel, count in counts.items())
        )


class LapFinder:
    def __init__(self) -> None:
        self.state = LoopState.STRAIGHT
        self.laps = 0  # how many are complete
        self._before: _Lap | None = None  # while straight, the pass from its first note
        self._before_counts: Counter[int] = Counter()
        self._candidates: list[_Lap] = []  # once suspected, only the lap under way

    @property
    def lap_from_s(self) -> float:
        """When the lap under way began."""
        return self._candidates[0].from_s

    @property
    def is_repeating(self) -> bool:
        """Whether the lap under way is like the one before, as far as it has come."""
        if self.state is LoopState.STRAIGHT or self._before is None:
            return False
        lap = self._candidates[0]
        return lap.repeats_enough(self._before.counts_within(lap.onset_s - lap.from_s))

    def hear(self, now_s: float, channel: int, pitch: int) -> LapNews:
        key = channel << 7 | pitch
        self._before = before = self._before or _Lap(now_s)
        if self.state is LoopState.STRAIGHT:
            return self._hear_straight(now_s, key, before)
        lap = self._candidates[0]
        late_s = now_s - lap.from_s - (lap.from_s - before.from_s)
        if late_s < -JITTER_S or (late_s <= JITTER_S and not lap.has(0, key)):
            lap.add(now_s, key, before.has(now_s - lap.from_s, key))
            return LapNews.NOTHING
        is_repeat = lap.repeats_enough(self._before_counts)
        if late_s > JITTER_S or not is_repeat:
            self.state, self.laps, self._candidates = LoopState.STRAIGHT, 0, []
            self._before = _Lap(now_s)
            self._before.add(now_s, key, False)
            return LapNews.LEFT if is_repeat else LapNews.NOTHING
        self.state, self.laps = LoopState.LOOPING, self.laps + 1
        self._before, self._before_counts, self._candidates = lap, lap.counts, [_Lap(now_s)]
        self._candidates[0].add(now_s, key, True)
        return LapNews.LAP

    def _hear_straight(self, now_s: float, key: int, first: _Lap) -> LapNews:
        """A lap may begin wherever the first note recurs.

        Such a candidate is dropped at the first note that the opening does not have.
        """
        laps = [lap for lap in self._candidates if first.has(now_s - lap.from_s, key)]
        since_s = now_s - (laps[-1] if laps else first).from_s
        if since_s > 2 * JITTER_S and len(laps) < _MOST_CANDIDATES and first.has(0, key):
            laps.append(_Lap(now_s))
        for lap in laps:
            lap.add(now_s, key, True)
        first.add(now_s, key, False)
        self._candidates = laps
        if not laps or laps[0].onsets < _OPENING_ONSETS:
            return LapNews.NOTHING
        if laps[0].from_s - first.from_s < _SHORTEST_LAP_S or self._is_ostinato(laps):
            return LapNews.NOTHING
        self.state, self.laps, self._candidates = LoopState.SUSPECTED, 1, laps[:1]
        is_whole = len(first.notes) < _MOST_NOTES
        self._before_counts = first.counts - laps[0].counts if is_whole else first.counts
        return LapNews.SUSPECTED

    @staticmethod
    def _is_ostinato(laps: list[_Lap]) -> bool:
        """Whether the opening fits again within a second of the first candidate."""
        return len(laps) > 1 and laps[1].onsets > 1 and laps[1].from_s - laps[0].from_s < 1
