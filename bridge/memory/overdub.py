"""Puts what one channel played in the place of what its track held there."""

import math
from collections.abc import Collection

import numpy as np

from ...model.music.controllers import ALL_SOUND_OFF, CONTROL, SOSTENUTO, SUSTAIN
from ...model.music.curve import Floats
from ...model.music.notes import LENGTH, PITCH, START, VELOCITY
from ...model.music.piece import Track
from .draft import Draft, Work, index_at
from .placing import Placing
from .recorder import END, Ending, Recording

_SAME_S = 0.015  # a pass that differs by no more has changed nothing
_OPENING_S = 0.04  # a host chases notes and controllers this soon after it starts
_CLOSING_S = 0.02  # and sends its note-offs and resets this soon before it stops
_STOPPING_S = 0.12  # it may fall silent this long before it says that it has stopped
_UNSURE_BEFORE_CUT_S = 0.6
_SHORTEST_BEATS = 0.002
_MOST_AT_AN_EDGE = 32  # notes that are looked at one by one
_ONE_GESTURE_BEATS = 4.0


class Overdub:
    """Writes one stretch on each channel, as a DAW records in replace mode.

    A track that comes out as it was, but for jitter, stays the same object and so keeps its curves.
    """

    def __init__(
        self,
        draft: Draft,
        placing: Placing,
        span_s: tuple[float, float],
        held_until_s: float,
        ending: Ending,
        jitter_s: float,
    ) -> None:
        self.from_beats, self.to_beats = placing.beats(span_s).clip(0).tolist()
        self._draft, self._placing, self._until_s = draft, placing, span_s[1]
        self._held_until_s = held_until_s  # when the notes that are still held are taken to end
        self._ending = ending
        self._is_cut = ending not in (Ending.RESTED, Ending.GOES_ON)
        self._is_halted = ending in (Ending.STOPPED, Ending.SO_FAR)
        self._rate = float(np.ptp(placing.places) / np.ptp(placing.times_s))  # beats a second
        self._same = max(_SAME_S, 2 * jitter_s) * self._rate
        self._reach = (_OPENING_S + jitter_s) * self._rate

    def write(self, channel: int, recorded: Recording, lasting: Collection[int]) -> Work[None]:
        """Old values of the `lasting` controllers, a guide or a fix, stay unless new ones came."""
        old = self._draft.track(channel)
        notes, events = old.notes, old.events
        if len(recorded.notes):
            notes = yield from self._notes(channel, old.notes, recorded.notes)
            yield
        if len(recorded.events) or (len(recorded.notes) and len(events)):
            # A channel that played no note may be muted, so it replaces only what it sends.
            events = yield from self._events(
                old, recorded.events, lasting if len(recorded.notes) else None
            )
            yield
        if notes is not old.notes or events is not old.events:
            self._draft.write(channel, notes, events)

    def _notes(self, channel: int, old: Floats, played: Floats) -> Work[Floats]:
        new = played[:, :4].copy()
        ends_s = played[:, END].clip(None, self._held_until_s)
        new[:, START] = self._placing.beats(played[:, START]).clip(self.from_beats)
        new[:, LENGTH] = (self._placing.beats(ends_s) - new[:, START]).clip(_SHORTEST_BEATS)
        yield
        if self._is_cut:
            self._mend_cut_notes(channel, old, new, ends_s >= self._until_s - _CLOSING_S)
        # Right at either end, an old note may have been left out by chance. It stays, then.
        unsure = _STOPPING_S * self._rate if self._is_halted else self._same * self._is_cut
        first = index_at(old, self.from_beats - self._reach)
        stop = index_at(old, self.to_beats + self._reach)
        sure_first = max(index_at(old, self.from_beats), first)
        sure_stop = max(index_at(old, self.to_beats - unsure), sure_first)
        stop = max(stop, sure_stop)
        near, stays = old[first:stop], np.ones(stop - first, dtype=bool)
        stays[sure_first - first : sure_stop - first] = False
        for row in (*range(first, sure_first), *range(sure_stop, stop))[:_MOST_AT_AN_EDGE]:
            stays[row - first] = self._twin(old, row, new) is None
        new = self._without_chased(old, sure_first, new)
        yield
        if _are_alike(_by_pitch(near[~stays]), _by_pitch(new), self._same):
            return old
        yield
        return np.concatenate((old[:first], _merged(new, near[stays]), old[stop:]))

    def _twin(self, notes: Floats, row: int, others: Floats) -> int | None:
        """The row of `others` that is the same note as `notes[row]`, if there is one.

        Each must be the other's nearest, or the strokes of a roll would be mixed up.
        """
        twin = _nearest(others, notes[row], self._reach)
        return (
            twin if twin is not None and _nearest(notes, others[twin], self._reach) == row else None
        )

    def _without_chased(self, old: Floats, earlier: int, new: Floats) -> Floats:
        """A host that starts in mid-note plays that note late. It is the old one, not a new one."""
        ends = old[:earlier, START] + old[:earlier, LENGTH]
        under = set(old[:earlier][ends > self.from_beats + self._reach, PITCH].tolist())
        opening = min(index_at(new, self.from_beats + self._reach), _MOST_AT_AN_EDGE)
        chased = [
            row
            for row in range(opening)
            if new[row, PITCH] in under and self._twin(new, row, old) is None
        ]
        return np.delete(new, chased, axis=0) if chased else new

    def _mend_cut_notes(self, channel: int, old: Floats, new: Floats, is_cut: np.ndarray) -> None:
        """Gives the notes that a stop or jump cut short their remembered lengths.

        Where a stop cut a new note, the place goes into `cuts`, so that no fade is played there.
        """
        unknown, cuts = [], self._draft.cuts
        for row in np.flatnonzero(is_cut)[-_MOST_AT_AN_EDGE:]:
            twin = self._twin(new, row, old)
            if twin is None or old[twin, LENGTH] < new[row, LENGTH] - self._reach:
                unknown.append(float(new[row, START]))
            else:
                new[row, LENGTH] = old[twin, LENGTH]
        if unknown and self._is_halted:
            unsure = self.to_beats - _UNSURE_BEFORE_CUT_S * self._rate
            cuts[channel] = max(min(max(unknown), unsure), self.from_beats), self.to_beats
        elif channel in cuts and self.from_beats <= cuts[channel][1] < self.to_beats - self._reach:
            del cuts[channel]

    def _events(self, old: Track, played: Floats, lasting: Collection[int] | None) -> Work[Floats]:
        events, new, is_muted = old.events, played.copy(), lasting is None
        new[:, START] = self._placing.beats(new[:, START]).clip(self.from_beats)
        yield
        # In mid-track, what a host sends as it starts and stops is its own, and not the music's.
        top_beats = self.from_beats - self._reach
        resumes = is_muted or index_at(old.notes, top_beats) or index_at(events, top_beats)
        breaks_off = is_muted or (self._is_cut and old.end_beats > self.to_beats + self._same)
        from_beats = self.from_beats + (self._reach if resumes else -self._same)
        closing_beats = self.to_beats - _CLOSING_S * self._rate
        opening, new, closing = np.split(
            new, np.sort([index_at(new, from_beats), index_at(new, closing_beats)])
        )
        if not breaks_off:
            is_reset = self._ending is Ending.STOPPED
            new = _merged(new, _pedal_lifts(closing, new) if is_reset else closing)
        first = index_at(events, from_beats)
        last_beats = max(self.to_beats, new[-1, START] + self._same if len(new) else 0)
        stop = max(index_at(events, closing_beats if breaks_off else last_beats + 1e-3), first)
        inside = events[first:stop]
        opening = opening[:0] if is_muted else _news_in(opening, events[:first])
        yield
        new = _merged(new, inside[_lasts(inside, new, lasting)])
        yield
        if not len(opening) and _are_alike(inside, new, self._same):
            return events
        yield
        events = np.concatenate((_merged(events[:first], opening), new, events[stop:]))
        events[:, START] = np.maximum.accumulate(events[:, START])
        return events


def _nearest(notes: Floats, note: Floats, within_beats: float) -> int | None:
    first, stop = (index_at(notes, note[START] + by) for by in (-within_beats, within_beats))
    found = [
        (abs(start - note[START]), row)
        for row, (start, _, pitch, _) in enumerate(notes[first:stop].tolist(), first)
        if pitch == note[PITCH]
    ]
    return min(found)[1] if found else None


def _pedal_lifts(resets: Floats, before: Floats) -> Floats:
    """Keeps those of a host's resets that lift a pedal which the events `before` left down."""
    is_wanted = np.zeros(len(resets), dtype=bool)
    for pedal in (SUSTAIN, SOSTENUTO) if len(resets) else ():
        values = before[(before[:, 1] == CONTROL) & (before[:, 2] == pedal), 3]
        if len(values) and values[-1] >= 64:
            is_wanted |= (resets[:, 1] == CONTROL) & (resets[:, 2] == pedal)
    return resets[is_wanted]


def _by_pitch(notes: Floats) -> Floats:
    """The notes of a chord come in any order."""
    return notes[notes[:, PITCH].astype(np.uint8).argsort(kind="stable")]


def _are_alike(old: Floats, new: Floats, within_beats: float) -> bool:
    """For notes and for events: the last two columns must be equal, and the first two near."""
    limits = within_beats, within_beats, 0, 0
    return old.shape == new.shape and bool((np.abs(old - new) <= limits).all())


def _merged(rows: Floats, more: Floats) -> Floats:
    if not len(more):
        return rows
    return np.insert(rows, rows[:, START].searchsorted(more[:, START], side="right"), more, axis=0)


def _kinds(events: Floats) -> Floats:
    """Equal for messages that set the same thing."""
    return events[:, 1] + (events[:, 1] == CONTROL) * (events[:, 2] + 1) * 256


def _news_in(opening: Floats, before: Floats) -> Floats:
    """Without the chased values, which only repeat what is in force, and the host's resets."""
    opening = opening[(opening[:, 1] != CONTROL) | (opening[:, 2] < ALL_SOUND_OFF)]
    if not len(opening):
        return opening
    kinds, news = _kinds(before), []
    for kind, row in dict(zip(_kinds(opening).tolist(), opening, strict=True)).items():
        earlier = np.flatnonzero(kinds == kind)
        is_reset = not len(earlier) and row[1] == CONTROL and row[VELOCITY] == 0
        if not is_reset and not (len(earlier) and (before[earlier[-1], 1:] == row[1:]).all()):
            news.append(row)
    return np.reshape(sorted(news, key=lambda row: row[START]), (-1, 4))


def _lasts(old: Floats, new: Floats, controllers: Collection[int] | None) -> np.ndarray:
    """A mask of the old events that stay: those of `controllers` with no new gesture over them.

    None stands for every kind of event.
    """
    lasts = np.full(len(old), controllers is None)
    if not len(old) or (controllers is not None and not controllers):
        return lasts
    old_kinds, new_kinds = _kinds(old), _kinds(new)
    kinds = [CONTROL + (number + 1) * 256 for number in controllers or ()]
    for kind in set(new_kinds.tolist()) if controllers is None else kinds:
        here = old_kinds == kind
        # A lone 0 is a host's reset, and no new gesture.
        made = new[(new_kinds == kind) & ((new[:, VELOCITY] > 0) | (controllers is None)), START]
        made = np.concatenate(([-math.inf], made, [math.inf]))
        places = old[here, START]
        after = made.searchsorted(places)
        before_beats, after_beats = places - made[after - 1], made[after] - places
        is_apart = np.minimum(before_beats, after_beats) > 0.1
        lasts[here] = is_apart & (before_beats + after_beats > _ONE_GESTURE_BEATS)
    return lasts
