"""Decides where in memory a stretch of playing belongs, and makes room for it there."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...model.music.controllers import CONTROL, SUSTAIN
from ...model.music.curve import Floats
from ...model.music.notes import PITCH, START
from ...model.music.tempo import Meter
from .. import limits
from .draft import Draft, Work, in_force, index_at
from .recognition import JITTER_S
from .recorder import END, TWIN, Recording, Stretch, Trail
from .snapshot import Passage

_SAME_TEMPO_S = 0.025  # a pass that drifts no further from the remembered tempo keeps it
_LONGEST_REST_S = 60.0  # after a longer silence, new music is not taken to go on from the old
_FAR_S = 1e5
_MOST_CORNERS = 300
_MOST_RUNS = 8
SLACK_BEATS = 0.1


class Placing(NamedTuple):
    """A map from times of arrival to places, which goes straight on past its ends."""

    times_s: Floats
    places: Floats

    def beats(self, times_s: ArrayLike) -> Floats:
        rates = (
            np.diff(self.places[[0, 1, -2, -1]])[::2] / np.diff(self.times_s[[0, 1, -2, -1]])[::2]
        )
        ours_s = [self.times_s[0] - _FAR_S], self.times_s, [self.times_s[-1] + _FAR_S]
        ends = self.places[[0, -1]] + rates * (-_FAR_S, _FAR_S)
        theirs = ends[:1], self.places, ends[1:]
        return np.interp(np.asarray(times_s), np.concatenate(ours_s), np.concatenate(theirs))

    def at(self, time_s: float) -> float:
        return float(self.beats(time_s))

    def shifted(self, by_beats: float) -> "Placing":
        return Placing(self.times_s, self.places + by_beats)

    def between(self, from_s: float, until_s: float) -> "Placing":
        inside = self.times_s[(self.times_s > from_s + 1e-3) & (self.times_s < until_s - 1e-3)]
        times_s = np.concatenate(([from_s], inside, [max(until_s, from_s + 1e-3)]))
        return Placing(times_s, self.beats(times_s))

    @property
    def tempos(self) -> list[tuple[float, float]]:
        bpms = (60 * np.diff(self.places) / np.diff(self.times_s)).round(4).clip(1, None)
        return list(zip(self.places[:-1].clip(0).tolist(), bpms.tolist(), strict=True))


class Pairs(NamedTuple):
    """The notes of one channel that were recognised: when they came, and their twins' places."""

    times_s: Floats
    places: Floats
    pitches: Floats


def by_transport(stretch: Stretch) -> Placing:
    trail = stretch.played.trail
    if len(trail.beats) < 2:
        return Placing(trail.times_s[0] + np.arange(2.0), trail.beats[0] + 2 * np.arange(2.0))
    return Placing(np.array(trail.times_s), np.array(trail.beats))


def sounding_span_s(recorded: Mapping[int, Recording], until_s: float) -> Work[tuple[float, float]]:
    """From the first note until the last ends, or the pedal lifts."""
    first_s, last_s = math.inf, -math.inf
    for notes, events in recorded.values():
        if len(notes):
            first_s, last_s = min(first_s, notes[0, START]), max(last_s, notes[:, END].max())
            late = events[index_at(events, notes[-1, START]) :]
            lifts_s = late[(late[:, 1] == CONTROL) & (late[:, 2] == SUSTAIN) & (late[:, 3] < 64), 0]
            last_s = max(last_s, lifts_s[0]) if len(lifts_s) else last_s
        yield
    return float(first_s), float(min(last_s, until_s))


def in_song(draft: Draft, stretch: Stretch, last_s: float) -> Work[Placing | None]:
    """At its own position. None for a position that memory cannot hold."""
    placing = by_transport(stretch).between(stretch.from_s, max(stretch.until_s, last_s))
    from_beats, to_beats = max(float(placing.places[0]), 0), float(placing.places[-1])
    is_first = not draft.song_end_beats
    beat_s = float(np.ptp(placing.times_s) / np.ptp(placing.places))
    if to_beats * beat_s > limits.REMEMBERED_S:
        return None
    song_end_beats = max(draft.song_end_beats, placing.at(last_s), 1e-3)
    yield from draft.keep_clear(max(song_end_beats, to_beats) + 1, 0)
    span = 0 if is_first else from_beats, to_beats
    if to_beats >= draft.song_end_beats:
        span = span[0], draft.passages[0].from_beats if draft.passages else math.inf
    if is_first or _drifts(draft, placing, stretch.played.jitter_s):
        draft.set_tempos(placing.tempos, span)
    first, *changes = stretch.played.meters
    changes = [meter for meter in changes if meter.start_beats <= to_beats + 1]
    if is_first or changes or in_force(draft.tempo.meters, from_beats + 0.1)[1:] != first[1:]:
        # A piece that has had one metre all along has the new one all along.
        is_plain = sum(meter.start_beats < song_end_beats for meter in draft.tempo.meters) == 1
        if is_first or (is_plain and not changes):
            span = 0, draft.passages[0].from_beats if draft.passages else math.inf
        line = draft.bar_line_from(span[0] + 0.1, before=True)
        later = {max(meter.start_beats, line): meter[1:] for meter in (first, *changes)[1:]}
        meters = {line: first[1:]} | later
        draft.set_meters([Meter(at, *meter) for at, meter in meters.items()], (line, span[1]))
    draft.song_end_beats = song_end_beats
    return placing


def _drifts(draft: Draft, placing: Placing, jitter_s: float = 0.0) -> bool:
    changes = [at for at, _ in draft.tempo.tempos if placing.places[0] < at < placing.places[-1]]
    places = np.concatenate((placing.places, changes))
    ours_s = np.interp(places, placing.places, placing.times_s)
    return bool(np.ptp(draft.tempo.seconds(places) - ours_s) > max(_SAME_TEMPO_S, 2 * jitter_s))


def after_all(
    draft: Draft, stretch: Stretch, span_s: tuple[float, float], before: Placing | None
) -> Placing:
    """As a new passage. If the last one was played just `before`, the rest between is kept."""
    clock = by_transport(stretch)
    placing = clock.between(*span_s)
    from_beats, goes_on = draft.next_free_beats(), False
    if before and draft.passages and abs(before.places[-1] - draft.end_beats) < 0.1:
        rest_s = span_s[0] - before.times_s[-1]
        if goes_on := rest_s <= _LONGEST_REST_S:
            from_beats = float(draft.tempo.beats(draft.tempo.seconds(before.places[-1]) + rest_s))
    by_beats = from_beats - float(placing.places[0])
    placing = placing.shifted(by_beats)
    draft.set_tempos(placing.tempos, (from_beats, math.inf))
    played = stretch.played.meters
    meters = [Meter(from_beats, *in_force(played, from_beats - by_beats)[1:])]
    if goes_on and meters[0][1:] == draft.tempo.meters[-1][1:]:
        meters = []
    meters += [Meter(at + by_beats, *m) for at, *m in played if at + by_beats > from_beats + 1e-3]
    draft.set_meters(meters, (from_beats, math.inf))
    draft.passages.append(Passage(from_beats, float(placing.places[-1]), _next_count(draft)))
    return placing


def _next_count(draft: Draft) -> int:
    return 1 + max((passage.played for passage in draft.passages), default=0)


def pairs_of(draft: Draft, channel: int, notes: Floats) -> Pairs:
    """Only those whose twins are still there: memory may have changed since they were found."""
    known, notes = draft.track(channel).notes, notes[~np.isnan(notes[:, TWIN])]
    if not len(known):
        return Pairs(*np.zeros((3, 0)))
    found = known[:, START].searchsorted(notes[:, TWIN] - 0.1)
    is_there = np.zeros(len(notes), dtype=bool)
    for step in range(8):  # through the notes of a chord
        twins = known[np.minimum(found + step, len(known) - 1)]
        is_near = np.abs(twins[:, START] - notes[:, TWIN]) < 0.1
        is_there |= is_near & (twins[:, PITCH] == notes[:, PITCH])
        if is_there.all():
            break
    return Pairs(*notes[is_there][:, [START, TWIN, PITCH]].T)


def with_places(notes: Floats, placing: Placing) -> Floats:
    """Their twins are to be sought where `placing` puts them."""
    notes = notes.copy()
    notes[:, TWIN] = placing.beats(notes[:, START])
    return notes


def runs_of(draft: Draft, pairs: Pairs) -> list[Pairs]:
    """Cuts them wherever the player went somewhere else."""
    ours_s, theirs_s = np.diff(pairs.times_s), np.diff(draft.tempo.seconds(pairs.places))
    apart = (ours_s > JITTER_S) & (theirs_s > 0)
    speed = np.median(theirs_s[apart] / ours_s[apart]) if apart.any() else 1
    breaks = np.flatnonzero(np.abs(theirs_s - ours_s * speed) > 0.15 + 0.4 * ours_s) + 1
    edges = [0, *breaks.tolist(), len(pairs.times_s)][-_MOST_RUNS - 1 :]
    return [Pairs(*(column[a:b] for column in pairs)) for a, b in pairwise(edges)]


def by_pairs(draft: Draft, pairs: Pairs, span_s: tuple[float, float]) -> Placing:
    """Through the recognised notes. At the same tempo, their jitter does not bend it."""
    drift_s = pairs.times_s - draft.tempo.seconds(pairs.places)
    if np.ptp(drift_s) > JITTER_S:
        trail = Trail(float(pairs.times_s[0]), float(pairs.places[0]), JITTER_S / 2)
        last = len(drift_s) - 1
        for index in (*range(0, last, last // _MOST_CORNERS + 1), last):
            if pairs.times_s[index] - trail.times_s[-1] > 0.2:
                trail.add(float(pairs.times_s[index]), float(pairs.places[index]))
        if len(trail.beats) > 1:
            return Placing(np.array(trail.times_s), np.array(trail.beats)).between(*span_s)
    places = np.array([-1.0, *(at for at, _ in draft.tempo.tempos), draft.tempo.tempos[-1][0] + 1])
    return Placing(draft.tempo.seconds(places) + np.median(drift_s), places).between(*span_s)


def variety(pitches: Floats) -> int:
    return int(np.count_nonzero(np.bincount(pitches.astype(int))))


def holds_any(passage: Passage, pairs: Pairs) -> bool:
    first, last = pairs.places[[0, -1]]
    return bool(first < passage.to_beats and passage.from_beats <= last + SLACK_BEATS)


def over_passages(draft: Draft, pairs: Pairs, placing: Placing) -> Work[Placing]:
    """The passages that were recognised become one, which grows to hold what was added."""
    touched = [index for index, p in enumerate(draft.passages) if holds_any(p, pairs)]
    if not touched:
        return placing
    first, last = touched[0], touched[-1]
    from_beats = draft.passages[first].from_beats
    if (lead_beats := from_beats - float(placing.places[0])) > 0.1:
        yield from draft.move(from_beats, lead_beats)
        placing = placing.shifted(lead_beats)
    elif lead_beats > 0:
        placing = placing.shifted(lead_beats)
    to_beats = max(draft.passages[last].to_beats, float(placing.places[-1]))
    yield from draft.keep_clear(to_beats, last + 1)
    draft.passages[first : last + 1] = [Passage(from_beats, to_beats, _next_count(draft))]
    if _drifts(draft, placing):
        draft.set_tempos(placing.tempos, (float(placing.places[0]), float(placing.places[-1])))
    return placing
