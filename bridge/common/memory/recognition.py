"""Finds the place in memory that one channel is playing, and keeps in step with it."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ....model.music.notes import PITCH, START, VELOCITY
from ....model.music.steps import CHORD_SPREAD_S
from .remembered import FastTempoMap, Remembered

JITTER_S = 0.04
_COMPARED_ONSETS = 16
_SAME_VELOCITY = 2
_GAP_SHARE = 0.1  # of a gap, on top of the jitter
_SLOWEST, _FASTEST = 0.45, 2.2
_POSITION_BEATS = 0.2
_TRUSTED = 2  # onsets that must match after a departure
_MAX_MISSES = 12  # unmatched notes in a row, after which the place is lost
_SPEED_OVER_S = 3.0
_MAX_CANDIDATES = 200
_MAX_SEARCHED = 3

Clock = Callable[[float], float]  # the transport's beats at a time


@dataclass(slots=True, eq=False)
class FollowedNote:
    """An incoming note that is being matched against memory."""

    start_s: float
    pitch: int
    velocity: int
    due_beats: float = math.inf  # where it should have ended, going by the remembered note
    is_changed: bool = False  # it is louder or softer than the remembered note


class Onset(NamedTuple):
    """The start and highest pitch of a note or chord."""

    start_s: float
    top: int


class Place(NamedTuple):
    """A position in the music at one moment, with the length of a beat there."""

    time_s: float
    beats: float
    beat_s: float

    def projected_s(self, time_s: float, tempo: FastTempoMap) -> float:
        """Return where the music will be at `time_s` at the same speed, in `tempo`'s seconds."""
        speed = tempo.beat_s(self.beats + 1e-3) / self.beat_s
        return tempo.seconds(self.beats) + (time_s - self.time_s) * speed


class LiveAlignment:
    """A match between live notes and a remembered track: the map from our time to its own.

    The map runs on from the last note that matched: by the transport's beats if it is given a
    `clock`, and otherwise at the speed that the last notes showed.
    """

    def __init__(
        self, known: Remembered, place: Place, is_trusted: bool, clock: Clock | None = None
    ) -> None:
        self.known, self.clock = known, clock
        self._lead_beats = place.beats - clock(place.time_s) if clock else 0.0
        self.speed = _snap_speed(known.tempo.beat_s(place.beats + 1e-3) / place.beat_s)
        self._trust = _TRUSTED if is_trusted else 1
        self._misses = 0
        self._anchors = deque([(place.time_s, known.tempo.seconds(place.beats))])
        self._used: deque[int] = deque(maxlen=32)

    @property
    def is_trusted(self) -> bool:
        """Return whether enough onsets have matched since the last miss."""
        return self._trust >= _TRUSTED

    @property
    def is_lost(self) -> bool:
        """Return whether so many notes in a row have failed to match that it should be dropped."""
        return self._misses >= _MAX_MISSES

    @property
    def place(self) -> Place:
        """Return the place of the last onset that matched."""
        (time_s, theirs_s), tempo = self._anchors[-1], self.known.tempo
        beats = tempo.beats(theirs_s)
        return Place(time_s, beats, tempo.beat_s(beats + 1e-3) / self.speed)

    def place_s(self, time_s: float) -> float:
        """Return the time in the remembered track that corresponds to our `time_s`."""
        if self.clock:
            return self.known.tempo.seconds(self.clock(time_s) + self._lead_beats)
        ours_s, theirs_s = self._anchors[-1]
        return theirs_s + (time_s - ours_s) * self.speed

    def distrust(self) -> None:
        """Stop trusting this alignment until more notes have matched."""
        self._trust = 0

    def match_note(self, note: FollowedNote, position: Place | None = None) -> bool:
        """Pair a note with a remembered one and return True, or lose trust and return False.

        It looks near `position` if that is given, and otherwise where the map predicts.
        """
        known, place_s = self.known, self.place_s(note.start_s)
        slack_s = JITTER_S + (place_s - self._anchors[-1][1]) * _GAP_SHARE
        if position:
            place_s = known.tempo.seconds(position.beats)
            slack_s = max(_POSITION_BEATS * known.tempo.beat_s(position.beats), JITTER_S)
        first = int(known.starts_s.searchsorted(place_s - slack_s))
        stop = int(known.starts_s.searchsorted(place_s + slack_s))
        candidates = [
            (abs(float(known.starts_s[index]) - place_s), index)
            for index, pitch in enumerate(known.notes[first:stop, PITCH].tolist(), first)
            if pitch == note.pitch and index not in self._used
        ]
        if not candidates:
            self._trust, self._misses = 0, self._misses + 1
            return False
        index = min(candidates)[1]
        theirs_s = float(known.starts_s[index])
        length_s = float(known.ends_s[index]) - theirs_s
        self._add_anchor(note.start_s, theirs_s)
        self._misses = 0
        self._used.append(index)
        note.is_changed = abs(note.velocity - known.notes[index, VELOCITY]) > _SAME_VELOCITY
        # The tempo is a guess under a first note, and the next onset would correct it.
        note.due_beats = known.tempo.beats(theirs_s + 1.03 * length_s + 1.5 * JITTER_S * self.speed)
        if self.clock:
            self._lead_beats = float(known.notes[index, START]) - self.clock(note.start_s)
        return True

    def _add_anchor(self, ours_s: float, theirs_s: float) -> None:
        """Add a matched pair of times to the map. A new onset updates the speed and adds trust."""
        anchors = self._anchors
        if not self._used and ours_s - anchors[-1][0] <= CHORD_SPREAD_S:
            anchors[-1] = ours_s, theirs_s
        elif ours_s - anchors[-1][0] > CHORD_SPREAD_S:
            anchors.append((ours_s, theirs_s))
            while len(anchors) > 2 and ours_s - anchors[1][0] >= _SPEED_OVER_S:
                anchors.popleft()
            span_s, their_span_s = ours_s - anchors[0][0], theirs_s - anchors[0][1]
            # Most passes are at the same tempo, and then jitter should not bend the map.
            speed = 1.0 if abs(span_s - their_span_s) < JITTER_S / 3 else their_span_s / span_s
            self.speed = min(max(speed, _SLOWEST), _FASTEST)
            self._trust = min(self._trust + 1, _TRUSTED)


def _snap_speed(speed: float) -> float:
    """Return 1 for a speed within 3% of it, and otherwise the speed."""
    return 1.0 if abs(speed - 1) < 0.03 else speed


def find_by_notes(
    remembered: Sequence[Remembered], notes: Sequence[FollowedNote], is_whole_pass: bool
) -> LiveAlignment | None:
    """Return an alignment where pitches and rhythm match the latest notes best, or None in doubt.

    Of several pieces that match equally, the first is taken.
    """
    onsets = _onsets(notes)
    recent = onsets[-_COMPARED_ONSETS:]
    pitches = bytes(onset.top for onset in recent)

    def pitches_matched(known: Remembered) -> int:
        return len([*takewhile(lambda n: pitches[-n:] in known.tops, range(3, len(pitches) + 1))])

    likely = [known for known in remembered if len(pitches) >= 3 and pitches[-3:] in known.tops]
    matches = []
    for known in sorted(likely, key=pitches_matched, reverse=True)[:_MAX_SEARCHED]:
        # Playing most likely began at an entry.
        from_the_top = [first + len(onsets) - 1 for first in known.entries if is_whole_pass]
        if found := _matches(known, recent, from_the_top):
            matches.append((known, from_the_top, found))
    if not matches:
        return None
    known, from_the_top, found = max(matches, key=lambda match: match[2][0][0])
    longest = found[0][0]
    best = [match for match in found if abs(match[2] - 1) < 0.04] or found
    likeliest = [match for top in from_the_top for match in best if match[1] == top]
    if likeliest and longest == len(recent) >= 5:  # an ostinato would never settle otherwise
        best = likeliest[:1]
    # Four-note patterns are common, so one in the middle of new music is not believed.
    is_all = is_whole_pass and longest == len(onsets)
    needed = 6 if not is_all else 3 if likeliest and best[0][2] == 1 else 4
    if len(best) > 1 or longest < needed:
        return None
    _, last, speed = best[0]
    beats = known.tempo.beats(float(known.onsets_s[last + 1 - longest]))
    from_s = recent[-longest].start_s
    place = Place(from_s, beats, known.tempo.beat_s(beats + 1e-3) / speed)
    alignment = LiveAlignment(known, place, True)
    for note in notes:
        if note.start_s >= from_s:
            alignment.match_note(note)
    return alignment if alignment.is_trusted else None


def _onsets(notes: Sequence[FollowedNote]) -> list[Onset]:
    """Group the notes into chords, and return each one's start and highest pitch."""
    onsets: list[Onset] = []
    last_s = -math.inf
    for note in notes:
        if note.start_s - last_s > CHORD_SPREAD_S:
            onsets.append(Onset(note.start_s, note.pitch))
        elif note.pitch > onsets[-1].top:
            onsets[-1] = Onset(onsets[-1].start_s, note.pitch)
        last_s = note.start_s
    return onsets


def _matches(
    known: Remembered, recent: Sequence[Onset], favoured: list[int]
) -> list[tuple[int, int, float]]:
    """Return the longest matches of three onsets or more, as (length, last onset, speed).

    Matches that end at a `favoured` onset are kept even when there are too many candidates.
    """
    tops, onsets_s = np.frombuffer(known.tops, np.uint8), known.onsets_s
    ends = (tops[2:] == recent[-1].top) & (tops[1:-1] == recent[-2].top)
    lasts = np.flatnonzero(ends & (tops[:-2] == recent[-3].top)) + 2
    for back in range(3, len(recent)):  # by pitch alone, while there are too many to time
        if len(lasts) <= _MAX_CANDIDATES:
            break
        further = lasts[tops[np.maximum(lasts - back, 0)] == recent[-1 - back].top]
        if not len(further):
            break
        lasts = further
    if len(lasts) > _MAX_CANDIDATES:
        lasts = np.union1d(lasts[:_MAX_CANDIDATES], np.intersect1d(lasts, favoured).astype(int))
    if not len(lasts):
        return []
    # [candidates, onsets], going back in time from the last.
    rows = lasts[:, None] - np.arange(len(recent))
    ours_s, our_tops = np.array(recent[::-1]).T
    ours_s, theirs_s = ours_s[0] - ours_s, onsets_s[lasts, None] - onsets_s[rows.clip(0)]
    speeds = theirs_s[:, 1:] / ours_s[1:]
    speeds[np.abs(theirs_s - ours_s)[:, 1:] < JITTER_S / 2] = 1.0
    # Each gap is held against the speed of the later ones; the first two, against their own.
    expected = np.concatenate((speeds[:, [1, 1]], speeds[:, 1:-1]), axis=1)
    gaps_s = np.diff(ours_s)
    fits = np.abs(np.diff(theirs_s) - gaps_s * expected) <= JITTER_S + gaps_s * _GAP_SHARE
    fits &= (rows[:, 1:] >= 0) & (tops[rows[:, 1:].clip(0)] == our_tops[1:])
    fits[:, 1:] &= ((speeds > _SLOWEST) & (speeds < _FASTEST))[:, 1:]
    runs = 1 + np.logical_and.accumulate(fits, axis=1).sum(axis=1)
    best = np.flatnonzero((runs >= 3) & (runs == runs.max()))
    return [(int(runs[at]), int(lasts[at]), float(speeds[at, runs[at] - 2])) for at in best]
