"""A copy of memory that is being edited. Long jobs yield often, so that no note waits for them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from ...model.files.smf import PROGRAM
from ...model.music.curve import Floats
from ...model.music.notes import START
from ...model.music.piece import Piece, Track
from ...model.music.tempo import Meter
from .. import limits
from .snapshot import Passage, Remembered, Ruler, Snapshot, Span

Result = TypeVar("Result")
Row = TypeVar("Row", bound=tuple[Any, ...])
Work = Generator[None, None, Result]

# Samplers switch articulations by program, so in the bridge only these few are believed.
UNSUSTAINED_PROGRAMS = (45, 46, 47)
REST_BETWEEN_BEATS = 8.0  # between two passages that do not belong together
_AUDITION_NOTES = 3
_HAIR = 1e-6


def finished(work: Work[Result]) -> Result:
    """Does all of it at once."""
    while True:
        try:
            next(work)
        except StopIteration as stop:
            return stop.value


def index_at(rows: Floats, beats: float) -> int:
    """Of the first row that is at that place or later."""
    return bisect_left(rows[:, START], beats - _HAIR)


def in_force(changes: Sequence[Row], beats: float) -> Row:
    return changes[max(bisect_right(changes, (beats + _HAIR,)) - 1, 0)]


class Draft:
    def __init__(self, snapshot: Snapshot) -> None:
        self._old = snapshot
        self.tracks = {int(track.id): track for track in snapshot.piece.tracks}
        # Shelved tracks lie under minus their channel, so that they are moved with the rest.
        self.tracks |= {-channel: track for channel, track in snapshot.shelved.items()}
        self.tempo, self.sysex = snapshot.piece.tempo, snapshot.piece.sysex
        self.song_end_beats, self.passages = snapshot.song_end_beats, list(snapshot.passages)
        self.cuts, self.latest = dict(snapshot.cuts), dict(snapshot.latest)
        self.fleeting, self._landmarks = set(snapshot.fleeting), snapshot.landmarks

    @property
    def end_beats(self) -> float:
        return self.passages[-1].to_beats if self.passages else self.song_end_beats

    def track(self, channel: int) -> Track:
        return self.tracks.get(channel) or Track(str(channel), channel=channel - 1)

    def write(self, channel: int, notes: Floats, events: Floats) -> None:
        if not len(notes) and not len(events):
            for table in (self.tracks, self.cuts, self.latest):
                table.pop(channel, None)
            return
        programs = set(events[events[:, 1] == PROGRAM, 2].astype(int).tolist())
        program = min(programs) if programs and programs <= {*UNSUSTAINED_PROGRAMS} else None
        self.tracks[channel] = replace(
            self.track(channel), notes=notes, events=events, program=program
        )

    def erase(self, channel: int, span: Span = (-math.inf, math.inf)) -> None:
        track = self.track(channel)
        notes, events = (_without(rows, span) for rows in (track.notes, track.events))
        if len(notes) < len(track.notes) or len(events) < len(track.events):
            self.write(channel, notes, events)
        for table in (self.cuts, self.latest):
            if channel in table and span[0] <= table[channel][0] < span[1]:
                del table[channel]

    def shelve(self, channel: int) -> None:
        """Clears the track for a pass with memory off. What was remembered is put aside."""
        if channel not in self.fleeting and channel in self.tracks:
            self.tracks[-channel] = self.tracks[channel]
        self.fleeting.add(channel)
        self.erase(channel)

    def unshelve(self, channel: int) -> None:
        """With nothing put aside, its last pass is remembered after all."""
        self.fleeting.discard(channel)
        if -channel in self.tracks:
            self.erase(channel)
            track = self.tracks[channel] = self.tracks.pop(-channel)
            spans = [(0.0, self.song_end_beats), *(passage[:2] for passage in self.passages)]
            self.latest[channel] = max(span for span in spans if span[0] <= track.end_beats)

    def set_tempos(self, tempos: Iterable[tuple[float, float]], span: Span) -> None:
        """They take the place of those in the span, after which the old tempo goes on."""
        kept = _replaced(self.tempo.tempos, tempos, span)
        changes = [now for before, now in pairwise([(0, 0), *kept]) if before[1] != now[1]]
        self.tempo = replace(self.tempo, tempos=tuple(changes))

    def set_meters(self, meters: Iterable[Meter], span: Span) -> None:
        """One that only restates the last, on one of its bar lines, is left out."""
        old = self.tempo.meters
        changes: list[Meter] = []
        for row in _replaced(old, meters, (span[0], self.bar_line_from(span[1]))):
            meter = Meter(*row)
            if (
                not changes
                or meter[1:] != changes[-1][1:]
                or not _is_on_a_line(changes[-1], row[0])
            ):
                changes.append(meter)
        self.tempo = replace(self.tempo, meters=tuple(changes))

    def bar_line_from(self, beats: float, before: bool = False) -> float:
        """The first one at or after that place, or the last one at or before it."""
        if math.isinf(beats):
            return beats
        meter = in_force(self.tempo.meters, beats)
        bars = (beats - meter.start_beats) / _bar_beats(meter)
        count = math.floor(bars + _HAIR) if before else math.ceil(bars - _HAIR)
        return meter.start_beats + count * _bar_beats(meter)

    def next_free_beats(self) -> float:
        return self.bar_line_from(self.end_beats + REST_BETWEEN_BEATS) if self.end_beats else 0.0

    def move(self, from_beats: float, by_beats: float) -> Iterator[None]:
        """Shifts all from that place on. What it is shifted onto is erased."""
        covered = min(from_beats + by_beats, from_beats), from_beats

        def moved(beats: float) -> float:
            return beats + by_beats if beats >= from_beats - _HAIR else beats

        def shifted(changes: Sequence[Any]) -> list[Any]:
            pinned = from_beats, *in_force(changes, from_beats)[1:]
            later = [pinned, *(row for row in changes if row[0] > from_beats + _HAIR)]
            return [(moved(beats), *rest) for beats, *rest in later]

        for channel in list(self.tracks):
            self.erase(channel, covered)
            track = self.track(channel)
            if any(index_at(rows, from_beats) < len(rows) for rows in (track.notes, track.events)):
                notes, events = track.notes.copy(), track.events.copy()
                for rows in (notes, events):
                    rows[index_at(rows, from_beats) :, START] += by_beats
                self.tracks[channel] = replace(track, notes=notes, events=events)
            yield
        tempos, meters = shifted(self.tempo.tempos), shifted(self.tempo.meters)
        self.set_tempos(tempos, (covered[0], math.inf))
        self.set_meters(meters, (covered[0], math.inf))
        self.sysex = tuple(
            (moved(at), x) for at, x in self.sysex if not covered[0] <= at < covered[1]
        )
        self.passages = [
            Passage(a + by_beats, b + by_beats, played) if moved(a) != a else Passage(a, b, played)
            for a, b, played in self.passages
        ]
        self._landmarks = {landmark: moved(at) for landmark, at in self._landmarks.items()}
        for table in (self.cuts, self.latest):
            table.update({n: (moved(a), b + moved(a) - a) for n, (a, b) in table.items()})

    def keep_clear(self, until_beats: float, first: int) -> Iterator[None]:
        """Moves the passages from the one at index `first` on out of the way, by whole bars."""
        if first < len(self.passages) and self.passages[first].from_beats < until_beats:
            from_beats = self.passages[first].from_beats
            bar = _bar_beats(in_force(self.tempo.meters, from_beats - 2 * _HAIR))
            bars = math.ceil((until_beats + REST_BETWEEN_BEATS - from_beats) / bar)
            yield from self.move(from_beats, bars * bar)

    def tidy(self, keeps_places: bool = False) -> Iterator[None]:
        """Drops the passages that are empty, and as many as the limits ask.

        Steering names places, so with `keeps_places` the gaps stay, while there is room.
        """
        if not self.passages:
            return
        edges = [passage.from_beats - _HAIR for passage in self.passages] + [math.inf]
        totals, counts = [0], [np.zeros(len(self.passages), dtype=int)]
        for track in self.tracks.values():
            totals.append(len(track.notes))
            counts.append(np.diff(track.notes[:, START].searchsorted(edges)))
            yield
        table, left = np.array(counts), np.array(totals)
        sizes, passages = table.max(axis=0).tolist(), list(self.passages)
        newest = max(passage.played for passage in passages)
        # Single notes that were only tried out go first, and then what was played longest ago.
        for *_, index in sorted(
            (size > 0, size > _AUDITION_NOTES, passage.played, index)
            for index, (size, passage) in enumerate(zip(sizes, passages, strict=True))
        ):
            is_too_long = float(self.tempo.seconds(self.end_beats)) > limits.REMEMBERED_S
            is_too_much = (
                len(self.passages) > limits.REMEMBERED_PASSAGES
                or is_too_long
                or (table[left > limits.REMEMBERED_NOTES, index] > 0).any()
            )
            if not sizes[index] or (is_too_much and passages[index].played < newest):
                left -= table[:, index]
                yield from self._drop(passages[index].played, is_too_long or not keeps_places)
            yield

    def _drop(self, played: int, closes_gap: bool) -> Iterator[None]:
        index = [passage.played for passage in self.passages].index(played)
        from_beats = self.passages.pop(index).from_beats
        next_beats = self.passages[index].from_beats if index < len(self.passages) else math.inf
        self._landmarks = {
            landmark: at
            for landmark, at in self._landmarks.items()
            if not from_beats - _HAIR <= at < next_beats - _HAIR
        }
        if closes_gap and next_beats < math.inf:
            yield from self.move(next_beats, from_beats - next_beats)
            return
        self.sysex = tuple(row for row in self.sysex if not from_beats <= row[0] < next_beats)
        for channel in list(self.tracks):
            self.erase(channel, (from_beats, next_beats))
            yield

    def snapshot(self) -> Work[Snapshot]:
        """Whatever has not changed stays the very same object, and so keeps its curves."""
        old = self._old
        ruler = old.ruler if self.tempo == old.ruler.tempo else Ruler(self.tempo)
        channels = {}
        for channel, track in sorted(self.tracks.items()):
            if channel < 0:
                continue
            known = old.channels.get(channel)
            if known is None or known.track is not track or known.ruler is not ruler:
                known = yield from Remembered.of(track, ruler)
                yield
            channels[channel] = known
        piece = old.piece
        if channels != old.channels or self.sysex != piece.sysex:
            tracks = tuple(known.track for known in channels.values())
            piece = Piece(tracks, ruler.tempo, sysex=self.sysex)
        else:
            ruler = old.ruler
        new = Snapshot(
            piece,
            self.song_end_beats,
            tuple(self.passages),
            self.cuts,
            self.latest,
            frozenset(self.fleeting),
            {-channel: track for channel, track in self.tracks.items() if channel < 0},
            ruler,
            channels,
            self._one_landmark_each(),
        )
        return old if vars(new) == vars(old) else new

    def _one_landmark_each(self) -> dict[object, float]:
        """Passages that became one keep the first's, and a new passage gets a new one."""
        known, kept = list(self._landmarks.items()), {}
        for from_beats, to_beats, _ in self.passages:
            index = bisect_left(known, from_beats - _HAIR, key=itemgetter(1))
            is_inside = index < len(known) and known[index][1] < to_beats - _HAIR
            landmark, at = known[index] if is_inside else (object(), from_beats)
            kept[landmark] = at
        return kept


def unshelved(snapshot: Snapshot, channels: Iterable[int]) -> Work[Snapshot]:
    draft = Draft(snapshot)
    for channel in channels:
        draft.unshelve(channel)
        yield
    return (yield from draft.snapshot())


def _without(rows: Floats, span: Span) -> Floats:
    first, stop = index_at(rows, span[0]), index_at(rows, span[1])
    return np.concatenate((rows[:first], rows[stop:])) if first < stop else rows


def _replaced(old: Sequence[Any], new: Iterable[Any], span: Span) -> list[Any]:
    before = [row for row in old if row[0] < span[0] - _HAIR]
    resumed = [(span[1], *in_force(old, span[1])[1:])] if span[1] < math.inf else []
    inside = [row for row in new if row[0] < span[1] - _HAIR]
    rows = [*before, *inside, *resumed, *(row for row in old if row[0] > span[1] + _HAIR)]
    rows[0] = 0.0, *rows[0][1:]
    return [row for row, after in pairwise([*rows, (math.inf,)]) if after[0] > row[0]]


def _bar_beats(meter: Meter) -> float:
    return 4 * meter.numerator / meter.denominator


def _is_on_a_line(meter: Meter, beats: float) -> bool:
    return abs(math.remainder(beats - meter.start_beats, _bar_beats(meter))) < 1e-4
