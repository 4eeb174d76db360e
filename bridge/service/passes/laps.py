"""Guesses where a pass without song position begins again. A wrong guess loses no note.

A loop is suspected when the first few notes come again on every channel. It is believed once that
second lap has repeated the first and a third begins. It is broken when a lap differs or the next
does not begin on time. The search then goes on, both from the first note and from there.
"""

import math
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ....model.music.notes import LENGTH, START, VELOCITY
from ....model.music.piece import Piece
from ....model.music.steps import CHORD_SPREAD_S, onsets_of
from ...common.clock.log import LONG_REST_S
from ...common.memory.recognition import JITTER_S

_SHORTEST_LAP_S = 3.0  # what repeats sooner is an ostinato
_OPENING_ONSETS = 5
_MIN_REPEATED_SHARE = 0.8
_FEWEST_PITCHES = 5  # on some channel; a lap with fewer is an ostinato
_MAX_NOTES = 4096  # a lap is judged by its first so many
_MAX_CANDIDATES = 4
_WRITTEN_REPEATS = 4  # music that goes on after no more laps than these was no loop


class _Lap:
    """The notes from `from_s` on, each packed into one number: rounded time, channel and pitch."""

    def __init__(self, from_s: float) -> None:
        self.from_s = from_s
        self.notes: set[int] = set()
        self.counts: Counter[int] = Counter()  # by channel
        self.repeats: Counter[int] = Counter()  # of the lap before
        self.keys: set[int] = set()
        self.onsets = 0
        self.onset_s = -math.inf  # the latest

    def has(self, since_s: float, key: int) -> bool:
        """Return whether it has that `key` (channel and pitch) about `since_s` after its start."""
        at = key + (round(since_s / JITTER_S) << 16)
        return at in self.notes or at + (1 << 16) in self.notes or at - (1 << 16) in self.notes

    def add(self, now_s: float, key: int, is_repeated: bool) -> None:
        """Add a note. `is_repeated` says that the lap before had it too."""
        if len(self.notes) < _MAX_NOTES:
            self.notes.add(key + (round((now_s - self.from_s) / JITTER_S) << 16))
            self.keys.add(key)
            self.counts[key >> 7] += 1
            self.repeats[key >> 7] += is_repeated
        self.onsets += now_s - self.onset_s > CHORD_SPREAD_S
        self.onset_s = now_s

    def counts_within(self, since_s: float) -> Counter[int]:
        """Return how many notes each channel has in the lap's first `since_s` seconds."""
        end = round(since_s / JITTER_S) << 16
        return Counter((note & 0xFFFF) >> 7 for note in self.notes if note < end)

    def repeats_enough(self, before: Counter[int]) -> bool:
        """Return whether it repeats most of the lap before, whose note counts are `before`.

        That must hold on every channel: a tune over an ostinato is no loop, however slow the tune.
        """
        counts = self.counts | before
        variety = max(Counter(key >> 7 for key in self.keys).values())
        return (
            variety >= _FEWEST_PITCHES
            and self.repeats.total() >= _MIN_REPEATED_SHARE * counts.total()
            and all(2 * self.repeats[channel] > count for channel, count in counts.items())
        )


class _Opening:
    """The notes since a moment at which a loop may have begun, and the times that they recur."""

    def __init__(self, from_s: float) -> None:
        self.first = _Lap(from_s)
        self._candidates: list[_Lap] = []  # each has repeated the first note for note so far

    def hear(self, now_s: float, key: int) -> _Lap | None:
        """Take a note, and return the earliest lap that has by now repeated the opening."""
        first = self.first
        laps = [lap for lap in self._candidates if first.has(now_s - lap.from_s, key)]
        since_s = now_s - (laps[-1] if laps else first).from_s
        if since_s > 2 * JITTER_S and len(laps) < _MAX_CANDIDATES and first.has(0, key):
            laps.append(_Lap(now_s))
        for lap in laps:
            lap.add(now_s, key, True)
        first.add(now_s, key, False)
        self._candidates = laps
        if not laps or laps[0].onsets < _OPENING_ONSETS:
            return None
        is_ostinato = len(laps) > 1 and laps[1].onsets > 1 and laps[1].from_s - laps[0].from_s < 1
        return None if laps[0].from_s - first.from_s < _SHORTEST_LAP_S or is_ostinato else laps[0]


class LoopFinder:
    """Detects looped playback note by note, so that a loop is known five onsets into lap two."""

    def __init__(self) -> None:
        self.is_playing = False
        self._settled_s: list[float] = []  # where the laps of earlier loops began
        self._loop_s: list[float] = []  # and those of the loop under way
        # The last loop may have been a repeat within a longer one, or its end may begin a new one.
        self._openings: list[_Opening] = []
        self._before, self._lap = _Lap(0.0), _Lap(0.0)  # of the loop under way
        self._before_counts: Counter[int] = Counter()
        self._is_reported = False

    @property
    def _is_in_doubt(self) -> bool:
        """Whether the loop is in its second lap, and that has been unlike the first so far."""
        lap = self._lap
        return len(self._loop_s) == 2 and not lap.repeats_enough(
            self._before.counts_within(lap.onset_s - lap.from_s)
        )

    @property
    def starts_s(self) -> list[float]:
        """Return when each lap began. A second lap counts for as long as it is like the first."""
        return self._settled_s if self._is_in_doubt else self._settled_s + self._loop_s

    @property
    def lap_began_s(self) -> float | None:
        """When the loop under way last began again, if there is one."""
        return self._loop_s[-1] if self._loop_s else None

    def rest(self) -> None:
        """Keep the laps found so far and start the search afresh, after a long rest."""
        self._settled_s, self._loop_s, self._openings = self.starts_s, [], []
        self.is_playing = False

    def hear(self, now_s: float, channel: int, pitch: int) -> bool:
        """Take a note, and return whether it shows that a lap is complete."""
        key, self.is_playing = channel << 7 | pitch, True
        is_next_lap = bool(self._loop_s) and self._follow_loop(now_s, key)
        self._openings = self._openings or [_Opening(now_s)]
        for first, lap in [(x.first, x.hear(now_s, key)) for x in self._openings]:
            is_longer = lap and self._loop_s and lap.from_s > self._loop_s[1] + JITTER_S
            if lap and (not self._loop_s or (is_longer and self._is_in_doubt)):
                self._loop_s, self._before, self._lap = (
                    [first.from_s, lap.from_s],
                    first,
                    deepcopy(lap),
                )
                self._before_counts = first.counts_within(lap.from_s - first.from_s)
                self._is_reported = False
        is_believed = not self._is_reported and bool(self._loop_s) and not self._is_in_doubt
        self._is_reported |= is_believed
        return is_next_lap or is_believed

    def _follow_loop(self, now_s: float, key: int) -> bool:
        """Take a note of the loop under way. Return whether it begins a lap, or end the loop."""
        before, lap = self._before, self._lap
        late_s = now_s - lap.from_s - (lap.from_s - before.from_s)
        if late_s < -JITTER_S or (late_s <= JITTER_S and not lap.has(0, key)):
            lap.add(now_s, key, before.has(now_s - lap.from_s, key))
            return False
        if late_s > JITTER_S or not lap.repeats_enough(self._before_counts):
            was_a_loop = len(self._loop_s) > _WRITTEN_REPEATS
            self._settled_s += self._loop_s * was_a_loop
            self._openings = [*self._openings[: not was_a_loop], _Opening(now_s)]
            self._loop_s = []
            return False
        self._loop_s.append(now_s)
        self._before, self._before_counts, self._lap = lap, lap.counts, _Lap(now_s)
        self._lap.add(now_s, key, True)
        return True


class Fingerprint(NamedTuple):
    """Hashes of each track's runs of three onsets, which tell whether two pieces are the same."""

    pitches: frozenset[int]
    with_velocities: frozenset[int]
    note_count: int


def fingerprint_of(piece: Piece) -> Fingerprint:
    """Hash each run of three onsets by channel and top pitches, with and without velocities."""
    pitches, with_velocities = set(), set()
    for track in piece.tracks:
        beats, tops = onsets_of(track.notes, piece.tempo)
        if len(beats) >= 3:
            firsts = track.notes[:, START].searchsorted(beats)
            loudest = np.maximum.reduceat(track.notes[:, VELOCITY], firsts).tolist()
            for at in range(len(tops) - 2):
                pitches.add(figure := hash((track.channel, *tops[at : at + 3])))
                with_velocities.add(hash((figure, *loudest[at : at + 3])))
    count = sum(len(track.notes) for track in piece.tracks)
    return Fingerprint(frozenset(pitches), frozenset(with_velocities), count)


def with_repeats_after_rests(piece: Piece, loops: Sequence[float]) -> tuple[float, ...]:
    """Return the beats where later laps begin: `loops`, and each repeat after a long rest."""
    notes = np.concatenate([track.notes for track in piece.tracks])
    notes = notes[notes[:, START].argsort()]
    starts_s, ends_s = piece.tempo.seconds((notes[:, START], notes[:, START] + notes[:, LENGTH]))
    entries = notes[1:, START][starts_s[1:] - np.maximum.accumulate(ends_s)[:-1] >= LONG_REST_S]
    starts, in_lap = [], frozenset[int]()
    edges = sorted({0.0, *(round(beats, 6) for beats in (*loops, *entries.tolist()))})
    looped = {round(beats, 6) for beats in loops}
    for span in pairwise((*edges, math.inf)) if len(edges) > 1 else ():
        part = replace(piece, tracks=tuple(track.between(*span) for track in piece.tracks))
        figures = fingerprint_of(part).pitches
        if span[0] > 0.1 and (span[0] in looped or 2 * len(figures & in_lap) > len(figures)):
            starts.append(span[0])
            in_lap = frozenset()
        in_lap |= figures
    return tuple(starts)
