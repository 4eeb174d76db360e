"""Records the last few seconds of one channel's output, for the piano roll."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ...model.music.curve import Curve
from ...model.music.notes import Note, shifted

PAST_S, FUTURE_S = 9.0, 2.0
_PLAYING_S = 0.35  # plans come ten times a second while a channel plays
_SCROLLS_ON_S = 0.8  # then the last phrase stays in view


class Picture(NamedTuple):
    """What the piano roll shows: notes and curves, or a hint. The present is at 0 s."""

    notes: Sequence[Note] = ()
    sent: Sequence[tuple[str, Curve]] = ()  # segments of curve, each with its source
    planned: Curve | None = None
    source: str = ""  # a key of theme.SOURCES
    hint: str = ""
    value: int | None = None  # the last one sent


class Trace:
    """The recent notes, dynamics values and latest plan of one channel."""

    def __init__(self) -> None:
        self.source = "live"
        self._notes: deque[list[float]] = deque(maxlen=600)  # start, end, pitch
        self._points: deque[tuple[float, int, tuple[int, str]]] = deque(maxlen=2000)
        self._phrase = 0
        self._value: int | None = None
        self._plan = Curve.of([], [])
        self._buffered: list[Note] = []
        self._active_s = self._planned_s = self._drawn_s = -math.inf
        self._picture = Picture()

    def is_playing(self, now_s: float) -> bool:
        """Return whether a note, value or plan has arrived in the last moment."""
        return now_s - self._active_s < _PLAYING_S

    def level(self, now_s: float) -> float:
        """Return the latest dynamics value, from 0 to 1, or 0 if the channel is not playing."""
        return (self._value or 0) / 127 if self.is_playing(now_s) else 0.0

    def _mark_active(self, now_s: float) -> None:
        """Record activity. After a silence, start a new phrase and end any hanging notes."""
        if not self.is_playing(now_s):
            self._phrase += 1
            for note in self._notes:  # ended by All Notes Off, or by the bridge going away
                note[1] = min(note[1], self._active_s)
        self._active_s = now_s

    def note(self, now_s: float, pitch: int, velocity: int) -> None:
        """Record a note-on, or a note-off if `velocity` is 0."""
        self._mark_active(now_s)
        if velocity:
            self._notes.append([now_s, math.inf, pitch])
        elif held := next((n for n in self._notes if n[1:] == [math.inf, pitch]), None):
            held[1] = now_s

    def value(self, now_s: float, value: int) -> None:
        """Record a dynamics value that the bridge sent."""
        self._mark_active(now_s)
        self._value = value
        self._points.append((now_s, value, (self._phrase, self.source)))

    def plan(self, now_s: float, source: str, points: list[float]) -> None:
        """Record the latest plan and its source. `points` alternate seconds from now and values."""
        self._mark_active(now_s)
        source = self.source if source == "live" and not points else source  # as after a stop
        if self._value is not None and source not in ("bypass", "unsustained"):
            for each in dict.fromkeys((self.source, source)):  # so that segments join
                self._points.append((now_s, self._value, (self._phrase, each)))
        self.source, self._planned_s = source, now_s
        self._plan = Curve.of(np.add(points[::2], now_s), points[1::2])

    def buffer(self, now_s: float, notes: list[float]) -> None:
        """Record the notes that wait in the look-ahead: seconds ahead, length and pitch."""
        self._mark_active(now_s)
        rows = zip(notes[::3], notes[1::3], notes[2::3], strict=True)
        self._buffered = [
            Note(now_s + by_s, length_s, int(pitch), 0) for by_s, length_s, pitch in rows
        ]

    def picture(self, now_s: float) -> Picture:
        """Return the picture at `now_s`. It stops scrolling soon after the channel falls silent."""
        shown_s = min(now_s, self._active_s + _SCROLLS_ON_S)
        if shown_s != self._drawn_s:
            self._drawn_s, self._picture = shown_s, self._build_picture(shown_s)
        return self._picture

    def _build_picture(self, now_s: float) -> Picture:
        """Return the recent notes, the sent curve and the plan, with times relative to `now_s`."""
        playing = self.is_playing(now_s)
        until_s = now_s if playing else self._active_s
        notes = [
            Note(start_s - now_s, min(end_s, until_s) - start_s, int(pitch), 0)
            for start_s, end_s, pitch in self._notes
            if end_s > now_s - PAST_S
        ]
        coming = (x for x in self._buffered if playing and x.start_s > now_s)
        notes += shifted(coming, -now_s)
        points = [point for point in self._points if point[0] > now_s - PAST_S - 0.2]
        if playing and points and now_s - points[-1][0] < _PLAYING_S:
            points.append((now_s, *points[-1][1:]))
        sent = []
        for (_, source), segment in groupby(points, key=lambda point: point[2]):
            times_s, values, _ = zip(*segment, strict=True)
            sent.append((source, Curve.of(times_s, values).shifted(-now_s)))
        planned = None
        if now_s - self._planned_s < _PLAYING_S and len(self._plan):
            ahead_s = np.append(now_s, self._plan.times_s[self._plan.times_s > now_s])
            planned = Curve(ahead_s - now_s, self._plan.at(ahead_s))
        return Picture(notes, sent, planned, self.source, value=self._value)
