"""Puts a stretch of playing into memory: at its song position, over what it repeats, or last."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import numpy.ma  # or the first median would import it, on the notes' thread

from ...model.music.direction import Direction
from ...model.music.steering import Steering
from .. import limits
from ..live.ticks import Lateness, Ticks
from . import placing
from .consensus import agreed
from .draft import Draft, Work, index_at
from .overdub import Overdub
from .placing import Pairs, Placing
from .recognition import JITTER_S
from .recorder import Ending, Log, Recording, Stretch, recording_of
from .replays import NEARLY_ALL, as_an_edit, copied_whole
from .snapshot import Snapshot

_STRAY_NOTES = 3
_MOST_SYSEX = 1024


class Spliced(NamedTuple):
    snapshot: Snapshot
    placing: Placing | None  # from its first note to its last; None if nothing was written
    full_channels: list[int]  # these were left as they were
    broke_off: bool = False  # it was a remembered passage, which goes on


def splice(
    old: Snapshot,
    stretch: Stretch,
    logs: Mapping[int, Log],
    ticks: Ticks,
    direction: Direction,
    before: Placing | None,
    now_s: float,
) -> Work[Spliced]:
    """`before` is where the pass before this one went."""
    stretch, recorded = stretch.on_time(ticks.lateness), {}
    for channel, log in list(logs.items()):
        lateness = ticks.lateness if ticks.carries(channel) else Lateness()
        if any(map(len, share := recording_of(log, stretch, lateness))):
            recorded[channel] = share
        yield
    if not any(len(share.notes) for share in recorded.values()):
        return Spliced(old, None, [])
    held_until_s = now_s if stretch.ending is Ending.GOES_ON else stretch.until_s
    job = _Splice(Draft(old), stretch, recorded, direction, held_until_s)
    placed = yield from job.run(before)
    yield from job.draft.tidy(keeps_places=direction.steering != Steering())
    return Spliced((yield from job.draft.snapshot()), placed, job.full_channels, job.broke_off)


class _Splice:
    def __init__(
        self,
        draft: Draft,
        stretch: Stretch,
        recorded: dict[int, Recording],
        direction: Direction,
        held_until_s: float,
    ) -> None:
        self.draft = draft
        self.full_channels: list[int] = []
        self.broke_off = False
        self._stretch, self._heard, self._direction = stretch, recorded, direction
        self._held_until_s = held_until_s
        self._span_s = stretch.from_s, stretch.until_s

    def run(self, before: Placing | None) -> Work[Placing | None]:
        draft, stretch = self.draft, self._stretch
        self._span_s = yield from placing.sounding_span_s(self._heard, self._held_until_s)
        for channel in (channel for channel, share in self._heard.items() if len(share.notes)):
            if self._direction.strip(str(channel)).memory:
                draft.unshelve(channel)
            else:
                draft.shelve(channel)
        yield
        # A pickup before the top of the song has no place in it.
        is_placed = (
            stretch.played.in_song and placing.by_transport(stretch).at(self._span_s[0]) > -0.25
        )
        if is_placed and (placed := (yield from placing.in_song(draft, stretch, self._span_s[1]))):
            yield from self._write(
                self._heard, placed, (stretch.from_s, stretch.until_s), stretch.ending
            )
            return placed
        return (yield from self._by_notes(before))

    def _by_notes(self, before: Placing | None) -> Work[Placing | None]:
        draft, pairs, claims = self.draft, {}, {}
        for channel, share in self._heard.items():
            found = pairs[channel] = placing.pairs_of(draft, channel, share.notes)
            claims[channel] = placing.variety(found.pitches), len(found.places)
            yield
        leader = max(claims, key=claims.__getitem__)
        notes, found = self._heard[leader].notes, pairs[leader]
        runs = placing.runs_of(draft, found) if len(found.places) else []
        is_known = bool(runs) and len(found.places) >= NEARLY_ALL * len(notes)
        if is_known and found.places.max() < draft.song_end_beats and self._adds_nothing(pairs):
            return None  # trying the tune out with the transport stopped is no edit of the song
        copies = yield from copied_whole(draft, pairs)  # first, since writing moves the passages
        placed: Placing | None = None
        if runs:
            longest = max(runs, key=lambda run: len(run.places))
            whole, placed = yield from agreed(draft, self._heard, longest, self._span_s)
            yield
            if any(run is not longest and len(run.places) >= _STRAY_NOTES for run in runs):
                # An ostinato's place may have been guessed anew halfway, with no jump in the music.
                along = placing.pairs_of(draft, leader, placing.with_places(notes, placed))
                placed = placed if len(along.places) >= len(found.places) else None
                yield
        if placed:
            edit = yield from as_an_edit(draft, self._heard, whole, placed)
            placed = (yield from self._edit(self._heard, *edit)) if edit else None
        elif is_known and not _has_insertions(notes, runs):
            placed = yield from self._edit_by_runs(runs)
            copies = set() if placed else copies
        if placed is None:
            placed = placing.after_all(draft, self._stretch, self._span_s, before)
            yield from self._write(self._heard, placed, self._span_s, self._last_ending)
        for passage in (passage for passage in draft.passages if passage.played in copies):
            for channel in pairs:
                draft.erase(channel, (passage.from_beats, passage.to_beats + 1e-3))
                yield
        return placed

    @property
    def _last_ending(self) -> Ending:
        """With no song position the stretch ends at its last note, which a stop may have cut."""
        ending, is_late = self._stretch.ending, self._span_s[1] > self._stretch.until_s - 0.02
        return ending if is_late and ending is not Ending.JUMPED else Ending.RESTED

    def _adds_nothing(self, pairs: Mapping[int, Pairs]) -> bool:
        return all(len(pairs[n].places) or not len(x.notes) for n, x in self._heard.items())

    def _edit(
        self, recorded: Mapping[int, Recording], pairs: Pairs, placed: Placing
    ) -> Work[Placing]:
        placed = yield from placing.over_passages(self.draft, pairs, placed)
        passage = max(self.draft.passages, key=lambda passage: passage.played)
        # With no transport to say so, a pass that ends before its passage does broke off.
        ending, last_beats = self._last_ending, placed.places[-1] - 0.05
        self.broke_off = any(
            index_at(track.notes, last_beats) < index_at(track.notes, passage.to_beats)
            for track in self.draft.tracks.values()
        )
        if ending is Ending.RESTED and self.broke_off:
            ending = Ending.JUMPED
        yield from self._write(recorded, placed, (placed.times_s[0], placed.times_s[-1]), ending)
        return placed

    def _edit_by_runs(self, runs: list[Pairs]) -> Work[Placing | None]:
        """The player went back or skipped ahead without a rest, so each run is a pass.

        If one of them matched only by chance, nothing is written.
        """
        edits, placed = [], None
        for run, following in zip(runs, [*runs[1:], None], strict=True):
            until_s = following.times_s[0] - 0.02 if following else math.inf
            last_s = min(run.times_s[-1] + 0.02, until_s) if following else until_s
            recorded = {}
            for channel, (notes, events) in self._heard.items():
                first_s = run.times_s[0] - 0.02
                recorded[channel] = Recording(
                    notes[index_at(notes, first_s) : index_at(notes, last_s)],
                    events[index_at(events, first_s) : index_at(events, until_s)],
                )
            yield
            if len(run.places) >= _STRAY_NOTES and run.places[0] >= self.draft.song_end_beats:
                span_s = yield from placing.sounding_span_s(
                    recorded, min(last_s, self._held_until_s)
                )
                guess = yield from agreed(self.draft, recorded, run, span_s)
                if not (edit := (yield from as_an_edit(self.draft, recorded, *guess))):
                    return None
                edits.append((recorded, *edit))
        for each in edits:
            placed = yield from self._edit(*each)
        return placed

    def _write(
        self,
        recorded: Mapping[int, Recording],
        placed: Placing,
        span_s: tuple[float, float],
        ending: Ending,
    ) -> Work[None]:
        draft = self.draft
        dub = Overdub(
            draft, placed, span_s, self._held_until_s, ending, self._stretch.played.jitter_s
        )
        from_beats, to_beats = dub.from_beats, dub.to_beats
        spans = [(0.0, draft.song_end_beats), *(passage[:2] for passage in draft.passages)]
        span = max(span for span in spans if span[0] <= from_beats + 1e-3)
        for channel, share in recorded.items():
            settings, old = self._direction.strip(str(channel)).settings, draft.track(channel)
            lasting = settings.controllers if settings.guide or settings.fill else ()
            yield from dub.write(channel, share, lasting)
            new = draft.track(channel)
            if len(new.notes) > limits.TRACK_NOTES or len(new.events) > limits.TRACK_EVENTS:
                draft.write(channel, old.notes, old.events)
                self.full_channels.append(channel)
            elif len(share.notes):
                draft.latest[channel] = span
            yield
        self._write_sysex(placed, from_beats, to_beats)

    def _write_sysex(self, placed: Placing, from_beats: float, to_beats: float) -> None:
        played, from_s, until_s, *_ = self._stretch
        sent = [row for row in played.sysex if from_s - played.lead_s <= row[0] < until_s]
        if not sent:
            return
        places = placed.beats([time_s for time_s, _ in sent]).clip(from_beats, to_beats).tolist()
        rows = self.draft.sysex
        outside = [row for row in rows if not from_beats - 0.03 <= row[0] <= to_beats]
        new = sorted(
            [*outside, *zip(places, (data for _, data in sent), strict=True)], key=lambda x: x[0]
        )[:_MOST_SYSEX]
        is_alike = len(new) == len(rows) and all(
            a[1] == b[1] and abs(a[0] - b[0]) < 0.03 for a, b in zip(new, rows, strict=True)
        )
        self.draft.sysex = rows if is_alike else tuple(new)


def _has_insertions(notes: np.ndarray, runs: list[Pairs]) -> bool:
    """Whether new notes lie between two runs, which would have no place.

    A player who goes back may fumble a few.
    """
    return any(
        index_at(notes, later.times_s[0] - JITTER_S) - index_at(notes, run.times_s[-1] + JITTER_S)
        > (_STRAY_NOTES if later.places[0] <= run.places[-1] else 0)
        for run, later in pairwise(runs)
    )
