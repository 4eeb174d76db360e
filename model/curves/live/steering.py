"""Applies the composer's steering to one live track, by its place in the song."""

import math
from bisect import bisect_right

import numpy as np

from ...engine import HISTORY_S, LiveRequest
from ...music.curve import Floats
from ...music.markings import DYNAMIC_KINDS, Marking, read_marking
from ...music.sections import Section, with_spans
from ...music.steering import Mark, Steering
from ...music.steps import Steps
from ..ask.asked import (
    HAIRPIN_LEAD_IN_S,
    HAIRPIN_REACH_S,
    Asked,
    AskedLine,
    TimedMarking,
    snapped_to_notes,
)
from ..own_values import AT_ONCE_S
from ..phrase.gestures import rerolled, rerolls_at

_HAIRPIN_GAP_S = 1.0


class LiveSteering:
    """One live track's marks, drags and re-rolls, looked up by song position."""

    def __init__(self, steering: Steering, track: str) -> None:
        self.whole, self._track, self._steering = steering, track, steering.for_track(track)
        self._marks: list[tuple[Mark, Marking]] = []
        sections, spans = [Section(-math.inf)], []  # with beats for seconds
        for mark in self._steering.marks:
            if (marking := read_marking(mark.text)) and marking.changes:
                if mark.to_beats is None:
                    sections.append(sections[-1].after_marking(mark.beats, marking))
                else:
                    spans.append((mark.track is not None, (mark.beats, mark.to_beats, marking)))
            if marking and marking.kinds & DYNAMIC_KINDS:
                self._marks.append((mark, marking))
        self._sections = with_spans(sections, [x for _, x in sorted(spans, key=lambda x: x[0])])
        self._spans = [x for x in self._marks if x[0].to_beats is not None]
        # Nothing before one of these has any bearing on what follows it.
        rejoins = any(mark.track and marking.is_auto for mark, marking in self._marks)
        self._fresh_starts = [-math.inf] + [
            mark.beats
            for mark, marking in self._marks
            if marking.sets_level and mark.to_beats is None and not (mark.track and rejoins)
        ]
        self.moves_the_level = bool(self._marks or self._steering.nudges)
        self._written = self._written_moved_s = -math.inf
        self._starting_levels: dict[float, float] = {}  # of hairpins, by their place

    def section_at(self, beats: float) -> Section:
        """Return the settings that marks override at that place."""
        return self._sections[bisect_right(self._sections, beats, key=lambda x: x.start_s) - 1]

    def applied_to(self, request: LiveRequest) -> LiveRequest:
        """Return the request with the settings that marks and re-rolls give it at its place."""
        beats = request.position_beats
        if beats is None or not (self._sections[1:] or self._steering.rerolls):
            return request
        settings = self.section_at(beats + AT_ONCE_S / request.beat_s).applied_to(request.settings)
        count = int(rerolls_at(self._steering.rerolls, np.array([beats]))[0])
        return request._replace(settings=rerolled(settings, count))

    def asked(self, request: LiveRequest, frames_s: Floats, steps: Steps, auto: float) -> Asked:
        """Return what the user asks at those frames. `auto` is the level that the notes give."""
        beats, level, ones = request.position_beats, request.level, np.ones(len(frames_s))
        level = None if request.level_kind == "average" else level
        beneath = level if level is not None and request.level_kind != "chosen" else auto
        line = (
            AskedLine((), float, None)
            if beats is None
            else self._asked_line(request, beats, steps, beneath)
        )
        asked = line.at(frames_s)
        if level is not None:
            own = Asked.of_level(ones, level * ones)
            if request.level_is_written:
                moves = ones * self._is_in_hairpin(request.now_s, level)
                own = own._replace(own=0 * ones, marked=ones, in_hairpin=moves)
            asked = own.over(asked) if request.level_kind == "chosen" else asked.over(own)
        if beats is None:
            return asked
        places = beats + (frames_s - request.now_s) / request.beat_s
        return asked._replace(pinned=asked.pinned + self._steering.nudge_at(places, self._track))

    def _is_in_hairpin(self, now_s: float, level: float) -> bool:
        """Record a notation program's level, and return whether it just moved by a small step."""
        before, self._written = self._written, level
        if before != level:
            self._written_moved_s = now_s if 2 * abs(level - before) < 1 else -math.inf
        return now_s - self._written_moved_s < _HAIRPIN_GAP_S

    def _asked_line(
        self, request: LiveRequest, beats: float, steps: Steps, level: float
    ) -> AskedLine:
        """Return the line that the nearby marks ask for, timed at the present tempo."""
        now_s, beat_s = request.now_s, request.beat_s

        def time_of(place: float) -> float:
            return now_s + (place - beats) * beat_s

        def level_at(time_s: float) -> float:
            """Return a hairpin's starting level, which is frozen once the hairpin is near."""
            place = round(2 * (beats + (time_s - now_s) / beat_s)) / 2
            if time_s > now_s + HAIRPIN_LEAD_IN_S or place not in self._starting_levels:
                self._starting_levels[place] = level
            return self._starting_levels[place]

        since = self._fresh_starts[bisect_right(self._fresh_starts, beats - HISTORY_S / beat_s) - 1]
        first, stop = (
            bisect_right(self._marks, x, key=lambda y: y[0].beats)
            for x in (since - 1e-6, beats + 2 / beat_s)
        )
        coming = (x for x in self._marks[stop : stop + 32] if x[1].sets_level or x[1].hairpin)
        near = (
            [x for x in self._spans if x[0].beats < since - 1e-6 < (x[0].to_beats or 0)]
            + self._marks[first:stop]
            + [x for x in coming if time_of(x[0].beats) < now_s + HAIRPIN_REACH_S][:3]
        )
        markings = [
            TimedMarking(
                time_of(x.beats), marking, x.track is not None, x.to_beats and time_of(x.to_beats)
            )
            for x, marking in near
        ]
        # Live, a note that starts any earlier before a marking may be a pickup.
        return AskedLine(snapped_to_notes(markings, steps, AT_ONCE_S), level_at, steps)
