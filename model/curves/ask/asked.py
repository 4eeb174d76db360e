"""Turns markings and stepped values into the level that the user asked for, through time."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...music.curve import Floats
from ...music.markings import DYNAMIC_KINDS, LEVEL_NAMES, LEVELS, SWELL_EACH_NOTE, Marking
from ...music.steps import FOREVER_S, Steps
from ...music.words import NIENTE
from ..hand import GLIDE_S
from ..own_values import AT_ONCE_S

HAIRPIN_REACH_S = 60.0  # a hairpin leads to the next level if that comes within this time
HAIRPIN_LEAD_IN_S = 0.4  # the phrasing fades out over this time before a hairpin
_DEFAULT_HAIRPIN_LEVELS, _DEFAULT_HAIRPIN_S = 1.5, 6.0  # for a hairpin with no goal
_SWELL_LEVELS = 2.0
_SUDDEN_S = 2e-4
_EARLY_S = 0.25  # a note that starts this long before a marking may belong to it
_ACCENT_LEVELS, _ACCENT_S = {"sfz": 2.0, "fp": LEVELS["f"] - LEVELS["p"]}, 0.3

LevelAt = Callable[[float], float]


class Asked(NamedTuple):
    """What the user asked of the level, at each moment.

    The level is `(1 - hold) * auto + pinned`, where auto is what the notes alone give.
    """

    hold: Floats  # the share of the level that the user sets, from 0 to 1
    pinned: Floats  # the user's level times that share, plus any drags
    own: Floats  # the share that was asked of this track alone, to which no balance is added
    marked: Floats  # the share that markings hold, as against a guide or a value
    in_hairpin: Floats  # 1 under one, and fading to 0 on both sides
    direction: Floats  # of that hairpin: 1 grows, -1 fades
    accent: Floats  # levels that sfz and fp add

    @classmethod
    def of_level(cls, hold: Floats, pinned: Floats) -> "Asked":
        """Return a plain level for one track, as a guide or a value sets, with no markings."""
        return cls(hold, pinned, hold, *np.zeros((4, len(hold))))

    @classmethod
    def of_ride(cls, share: Floats, level: Floats) -> "Asked":
        """Return the level of a ride that the track follows in that share."""
        return cls.of_level(share, share * level)._replace(own=0 * share)

    def over(self, lower: "Asked") -> "Asked":
        """Return this layered over `lower`, which counts only in the share that this leaves."""
        left = 1 - self.hold
        both = Asked(*(own + left * other for own, other in zip(self, lower, strict=True)))
        return both._replace(in_hairpin=np.minimum(both.in_hairpin, 1))

    def applied_to(self, auto: Floats) -> Floats:
        """Return the level, given the one that the notes alone would have."""
        return (1 - self.hold) * auto + self.pinned


class TimedMarking(NamedTuple):
    """A marking with its time in seconds."""

    time_s: float
    marking: Marking
    is_own: bool  # for this track alone
    until_s: float | None = None  # where one that was made on a selection ends


class _Line:
    """A piecewise linear function of time with several values. It is built in time order."""

    def __init__(self, *values: float) -> None:
        self.times_s, self.rows = [-FOREVER_S], [values]

    def at(self, time_s: float) -> tuple[float, ...]:
        """Return the interpolated values at one time."""
        index = bisect_right(self.times_s, time_s)
        if index == len(self.times_s):
            return self.rows[-1]
        before_s, after_s = self.times_s[index - 1 : index + 1]
        share = (time_s - before_s) / (after_s - before_s)
        return tuple(
            a + share * (b - a) for a, b in zip(*self.rows[index - 1 : index + 1], strict=True)
        )

    def move(self, from_s: float, to_s: float, *values: float) -> None:
        """Ramp from the line's values at `from_s` to `values` at `to_s`, dropping later knots."""
        start, kept = self.at(from_s), bisect_right(self.times_s, from_s - 1e-9)
        self.times_s[kept:] = from_s, max(to_s, from_s + _SUDDEN_S / 2)
        self.rows[kept:] = start, values

    def jump(self, time_s: float, *values: float) -> None:
        """Step to `values` just before `time_s`, dropping later knots."""
        self.move(time_s - _SUDDEN_S, time_s - _SUDDEN_S / 2, *values)

    def join(self, from_s: float, to_s: float, other: "_Line") -> None:
        """Ramp to another line between `from_s` and `to_s`, and follow it from there on."""
        self.move(from_s, to_s, *other.at(to_s))
        later = bisect_right(other.times_s, self.times_s[-1])
        self.times_s += other.times_s[later:]
        self.rows += other.rows[later:]

    def copy(self) -> "_Line":
        line = _Line()
        line.times_s, line.rows = self.times_s[:], self.rows[:]
        return line

    def columns(self, times_s: Floats) -> list[Floats]:
        """Return an array for each of the line's values, interpolated at those times."""
        knots_s = np.array(self.times_s)
        return [np.interp(times_s, knots_s, column) for column in np.array(self.rows).T]


class AskedLine:
    """The levels, hairpins and accents that markings ask of one track, over time.

    `auto_at` gives the automatic level, from which a hairpin starts where no level is marked.
    """

    def __init__(
        self, markings: Iterable[TimedMarking], auto_at: LevelAt, steps: Steps | None
    ) -> None:
        self._auto_at, self._steps = auto_at, steps
        self._level, self._hairpins = _Line(0, 0, 0), _Line(0, 0)
        self._accents: list[tuple[float, float, float]] = []  # from, to and levels
        markings = list(markings)
        self._swells = [
            span for x in markings if x.marking.swell for span in _swells(x, markings, steps)
        ]
        self._points = points = _merged(x for x in markings if x.until_s is None)
        self._ensemble: _Line | None = None
        self._before_fade: tuple[float, tuple[float, ...]] | None = None  # its end, and the level
        self._moves = [x for x in points if x.marking.sets_level or x.marking.hairpin]
        self._moves_s = [x.time_s for x in self._moves]
        for timed in points:
            self._add_marking(timed, self._coming(timed.time_s + AT_ONCE_S))
        spans = (x for x in markings if x.until_s and (x.marking.sets_level or x.marking.hairpin))
        ends_s: list[float] = []
        for timed in sorted(spans, key=lambda x: (x.is_own, x.time_s, x.marking.hairpin != 0)):
            self._lay_over(timed, any(abs(x - timed.time_s) <= AT_ONCE_S for x in ends_s[-8:]))
            ends_s.append(timed.until_s or 0)

    def at(self, times_s: Floats) -> Asked:
        """Return what is asked at each of `times_s`, which are in order."""
        hold, pinned, own = self._level.columns(times_s)
        accent = np.zeros(len(times_s))
        for from_s, to_s, levels in self._accents:
            note = slice(*times_s.searchsorted((from_s - _SUDDEN_S, to_s - _SUDDEN_S)))
            accent[note] = levels * np.exp((from_s - times_s[note]) / _ACCENT_S)
        in_hairpin, direction = self._hairpins.columns(times_s)
        for from_s, to_s in self._swells:
            near = slice(*times_s.searchsorted((from_s, to_s)))
            place = ((times_s[near] - from_s) / (to_s - from_s)).clip(0, 1)
            pinned[near] += _SWELL_LEVELS * np.sin(np.pi * place) ** (3 / 2)
            # The phrasing gives way beforehand, but not in another phrase.
            first_s = max(from_s - _EARLY_S, self._phrase_start_s(from_s))
            last_s = min(to_s + _EARLY_S, self._next_phrase_s(to_s - AT_ONCE_S) - _SUDDEN_S)
            edges_s = (
                min(first_s, from_s - _SUDDEN_S),
                from_s,
                min(to_s, last_s - _SUDDEN_S),
                last_s,
            )
            in_hairpin = np.maximum(in_hairpin, np.interp(times_s, edges_s, (0, 1, 1, 0)))
        return Asked(hold, pinned, own, hold, in_hairpin, direction, accent)

    def _coming(self, time_s: float) -> TimedMarking | None:
        """Return the first level or hairpin after that time, of those that hold from there on."""
        index = bisect_right(self._moves_s, time_s)
        return self._moves[index] if index < len(self._moves) else None

    def _add_marking(self, timed: TimedMarking, coming: TimedMarking | None) -> None:
        """Add one marking's level, accent and hairpin. `coming` is the next level or hairpin."""
        time_s, marking, is_own, _ = timed
        if marking.sets_level:
            self._set_level(time_s, marking.level, is_own)
            if self._hairpins.at(time_s + AT_ONCE_S)[0] == 1:  # it cuts a hairpin short
                self._hairpins.move(time_s, time_s + GLIDE_S, 0, self._hairpins.at(time_s)[1])
        if marking.accent and (note := self._note_at(time_s)):
            self._accents.append((*note, _ACCENT_LEVELS[marking.accent]))
            if marking.accent == "fp":
                self._drop_to_piano(*note)
        if marking.hairpin or (marking.sets_level and marking.level != NIENTE):
            self._before_fade = None
        if marking.hairpin:
            self._add_hairpin(timed, coming)
        if self._before_fade:  # silence lasts until the next note, unless that has a marking
            next_s = self._next_note_s(self._before_fade[0])
            if next_s < min(FOREVER_S, coming.time_s - AT_ONCE_S if coming else math.inf):
                self._level.jump(next_s, *self._before_fade[1])
                self._hairpins.jump(next_s, 0, 0)
                self._before_fade = None

    def _set_level(self, time_s: float, level: float | None, is_own: bool) -> None:
        """Step to a level. None hands it back to the ensemble's markings, or the conductor."""
        if level is not None:
            self._level.jump(time_s, 1, level, is_own)
        else:
            self._return_to(self._ensemble_line() if is_own else _Line(0, 0, 0), time_s)

    def _return_to(self, line: _Line, time_s: float) -> None:
        """Follow another level line from there. A new note starts on it, and a held one glides."""
        if self._steps is not None and self._is_between_notes(time_s):
            self._level.join(time_s - _SUDDEN_S, time_s - _SUDDEN_S / 2, line)
        else:
            self._level.join(time_s, min(time_s + GLIDE_S, self._next_phrase_s(time_s)), line)

    def _drop_to_piano(self, from_s: float, to_s: float) -> None:
        """Hold an fp's note at piano, and then go on as before."""
        before = self._level.copy()
        self._level.jump(from_s, 1, LEVELS["p"], before.at(from_s)[2])
        self._level.join(to_s - _SUDDEN_S, to_s - _SUDDEN_S, before)

    def _lay_over(self, timed: TimedMarking, follows_on: bool) -> None:
        """Lay a level or a hairpin that was made on a selection over whatever applies there.

        `follows_on`: another such marking ends where it begins, and a hairpin sets out from that.
        """
        time_s, marking, is_own, until_s = timed
        assert until_s is not None
        level, hairpins = self._level.copy(), self._hairpins.copy()
        if marking.sets_level:
            self._set_level(time_s, marking.level, is_own)
            self._hairpins.jump(time_s, 0, 0)
        elif follows_on:
            self._level.jump(time_s, *level.at(time_s - 2 * _SUDDEN_S))
        if not marking.hairpin:
            for from_s, to_s, levels in self._accents:
                if time_s <= from_s < until_s and levels == _ACCENT_LEVELS["fp"]:
                    self._drop_to_piano(from_s, min(to_s, until_s))
            self._return_to(level, until_s)
            self._hairpins.join(until_s - _SUDDEN_S, until_s - _SUDDEN_S / 2, hairpins)
            return
        self._add_hairpin(timed, None)
        # Its goal holds through the phrase in which it arrives, or until the next marking.
        coming = self._coming(until_s - AT_ONCE_S)
        next_s = max(coming.time_s, until_s) if coming else FOREVER_S
        end_s = self._phrase_end_s(until_s) + _SUDDEN_S
        end_s = self._next_note_s(until_s) if marking.goal == NIENTE else end_s
        if marking.goal == NIENTE or next_s < end_s + _ACCENT_S:
            end_s = min(end_s, next_s)
            self._return_to(level, end_s)
        else:
            self._level.join(end_s, min(end_s + _ACCENT_S, self._next_phrase_s(end_s)), level)
        self._hairpins.join(
            min(end_s, until_s + AT_ONCE_S), min(end_s, until_s + GLIDE_S), hairpins
        )

    def _next_note_s(self, time_s: float) -> float:
        """Return the start of the first note at that time or after it, or else FOREVER_S."""
        starts_s = np.append(self._steps.start_s if self._steps else [], FOREVER_S)
        return float(starts_s[starts_s[:-1].searchsorted(time_s - AT_ONCE_S)])

    def _next_phrase_s(self, time_s: float) -> float:
        """Return the start of the first phrase after that time, or else FOREVER_S."""
        starts_s = np.append(self._steps.phrase_start_s if self._steps else [], FOREVER_S)
        return float(starts_s[starts_s[:-1].searchsorted(time_s)])

    def _phrase_start_s(self, time_s: float) -> float:
        """Return the start of the phrase that sounds at that time, or else the time."""
        assert self._steps is not None
        step = self._steps.index_at(np.array([time_s]))[0]
        is_in_it = self._steps.phrase_start_s[step] <= time_s < self._steps.phrase_end_s[step]
        return float(self._steps.phrase_start_s[step]) if is_in_it else time_s

    def _ensemble_line(self) -> _Line:
        """Return the level line of the ensemble's markings alone, building it on first use."""
        if self._ensemble is None:
            for_all = [x for x in self._points if not x.is_own]
            self._ensemble = AskedLine(for_all, self._auto_at, self._steps)._level
        return self._ensemble

    def _is_between_notes(self, time_s: float) -> bool:
        """Return whether a time lies in a rest or at a note's edge, and not in mid-note."""
        assert self._steps is not None
        step = int(self._steps.index_at(np.array([time_s - AT_ONCE_S]))[0])
        start_s, end_s = self._steps.start_s[step], self._steps.end_s[step]
        return not start_s < time_s - AT_ONCE_S < end_s - 2 * AT_ONCE_S

    def _note_at(self, time_s: float) -> tuple[float, float] | None:
        """Return the start and end of the note that starts nearest that time, if it is near."""
        if self._steps is None:
            return None
        step = int(np.abs(self._steps.start_s - time_s).argmin())
        start_s, end_s = float(self._steps.start_s[step]), float(self._steps.end_s[step])
        return (start_s, end_s) if abs(start_s - time_s) <= _EARLY_S else None

    def _add_hairpin(self, timed: TimedMarking, coming: TimedMarking | None) -> None:
        """Add a hairpin's ramp: to its own goal, else to the coming level, else by a default."""
        time_s, marking, _, until_s = timed
        sign, goal = marking.hairpin, marking.goal
        hold, pinned, own = self._level.at(time_s)
        start = pinned if hold == 1 else (1 - hold) * self._auto_at(time_s) + pinned
        left_s, goal_own = coming.time_s - time_s if coming else math.inf, own or timed.is_own
        following = coming.marking.level if coming and left_s <= HAIRPIN_REACH_S else None
        lies_that_way = following is not None and (hold < 1 or sign * (following - start) > 0)
        if goal is None and coming and lies_that_way:
            goal, goal_own, until_s = following, coming.is_own, coming.time_s
        if until_s is None and goal == NIENTE:  # it is silent by the end of its phrase
            left_s = min(left_s, self._phrase_end_s(time_s) - time_s or math.inf)
        if until_s is None:
            until_s = time_s + (left_s if left_s < 2 * _DEFAULT_HAIRPIN_S else _DEFAULT_HAIRPIN_S)
        if goal is not None and (hold < 1 or timed.until_s is not None):
            # The level may be there already, so room is made for the hairpin to move.
            start = start if 2 * sign * (goal - start) >= 1 else goal - sign
        # A note that ends as the hairpin begins is left to die away.
        is_left = (
            self._steps is not None
            and self._phrase_end_s(time_s - 2 * _EARLY_S) < time_s + AT_ONCE_S
        )
        lead_in_s = time_s - (2 * _SUDDEN_S if is_left else HAIRPIN_LEAD_IN_S)
        if hold < 1 or start != pinned:
            self._level.move(lead_in_s, time_s - _SUDDEN_S, 1, start, own)
        default_move = sign * _DEFAULT_HAIRPIN_LEVELS
        _niente, lowest, *_, highest = sorted(LEVEL_NAMES)
        default_goal = min(max(start + default_move, min(lowest, start)), highest)
        end = default_goal if goal is None else goal
        # After an fp, it grows only once the note has dropped.
        is_accented = bool(self._accents) and abs(self._accents[-1][0] - time_s) <= _EARLY_S
        from_s = time_s + is_accented * min(3 * _ACCENT_S, (until_s - time_s) / 3)
        self._level.move(time_s, from_s, 1, start, own)
        self._level.move(from_s, until_s - _SUDDEN_S, 1, end, goal_own)
        self._hairpins.move(lead_in_s, time_s - _SUDDEN_S, 1, self._hairpins.at(lead_in_s)[1])
        self._hairpins.jump(time_s + _SUDDEN_S / 2, 1, sign)
        self._hairpins.move(until_s + AT_ONCE_S, until_s + GLIDE_S, 0, sign)
        if end == NIENTE:
            self._before_fade = until_s, (hold, pinned, own)
        elif goal is None and hold < 1:  # the conductor carries on from that much higher or lower
            moved = pinned + default_move
            self._level.move(until_s, until_s + _DEFAULT_HAIRPIN_S, hold, moved, own)

    def _phrase_end_s(self, time_s: float) -> float:
        """Return the end of the phrase that sounds or starts at that time, or else the time."""
        if self._steps is None:
            return time_s
        step = int(self._steps.phrase_start_s.searchsorted(time_s + _EARLY_S)) - 1
        return max(float(self._steps.phrase_end_s[step]), time_s) if step >= 0 else time_s


def _swells(
    timed: TimedMarking, markings: Sequence[TimedMarking], steps: Steps | None
) -> list[tuple[float, float]]:
    """Return the spans that a swell covers: its bars, each of their notes, or from its place on.

    From a place it lasts to the next marking in the phrase, or else to the end of the note.
    """
    from_s, marking, _, to_s = timed
    if steps is None:
        return []
    # Live, a note's end is not known.
    ends_s = np.where(
        steps.end_s < FOREVER_S / 2, steps.end_s, steps.start_s + _DEFAULT_HAIRPIN_S / 2
    )
    step = int(steps.index_at(np.array([from_s + AT_ONCE_S]))[0])
    if to_s is None:
        later_s = (x.time_s for x in markings if x.marking.kinds & DYNAMIC_KINDS)
        to_s = min((x for x in later_s if x > from_s + AT_ONCE_S), default=math.inf)
        last_s = min(steps.phrase_end_s[step] + AT_ONCE_S, from_s + HAIRPIN_REACH_S)
        to_s = to_s if to_s <= last_s else float(ends_s[step])
    spans = [(from_s, to_s)]
    if marking.swell == SWELL_EACH_NOTE:
        inside = (steps.start_s > from_s - AT_ONCE_S) & (steps.start_s < to_s - AT_ONCE_S)
        spans = [*zip(steps.start_s[inside].tolist(), ends_s[inside].tolist(), strict=True)]
    return [(first_s, last_s) for first_s, last_s in spans if last_s - first_s > _EARLY_S]


def _merged(markings: Iterable[TimedMarking]) -> list[TimedMarking]:
    """Combine the markings at each place, and return them in the order in which to apply them.

    Levels and accents come before hairpins, and the ensemble's before a track's own.
    """
    merged: dict[tuple[float, bool], TimedMarking] = {}
    place_s = -math.inf
    for timed in sorted(markings, key=lambda x: x.time_s):
        place_s = place_s if timed.time_s - place_s <= AT_ONCE_S else timed.time_s
        key, new = (place_s, timed.is_own), timed.marking
        if key in merged:
            old = merged[key].marking
            new = (new if new.sets_level else old)._replace(
                hairpin=new.hairpin or old.hairpin,
                goal=(new if new.hairpin else old).goal,
                accent=new.accent or old.accent,
            )
        merged[key] = timed._replace(time_s=place_s, marking=new)
    # A hairpin sets out from the level at its place, whoever that was marked for.
    parts = [
        x._replace(marking=part)
        for x in merged.values()
        for part in (
            x.marking._replace(hairpin=0),
            Marking(hairpin=x.marking.hairpin, goal=x.marking.goal),
        )
        if part.kinds & {"level", "hairpin", "accent"}
    ]
    return sorted(parts, key=lambda x: (x.time_s, x.marking.hairpin != 0, x.is_own))


def snapped_to_notes(
    markings: Sequence[TimedMarking], steps: Steps, early_s: float = _EARLY_S
) -> list[TimedMarking]:
    """Return the markings, which are in time order, each moved to the edge of a note near it.

    One moves back to the start of a note that began up to `early_s` before and lies mostly after
    it. A level or an accent moves forward to the end of a note that is about to end, and so does a
    hairpin if that note is the last.
    """
    if not markings:
        return []
    times_s = np.array([(x.time_s, x.time_s if x.until_s is None else x.until_s) for x in markings])
    step = steps.index_at(times_s + AT_ONCE_S)
    before_s, after_s = times_s - steps.start_s[step], steps.end_s[step] - times_s
    moves_back = (before_s >= -AT_ONCE_S) & (before_s <= early_s) & (after_s > before_s)
    # Live, a note's end is not known, so one that is older is given a moment to end.
    after_s = np.where((after_s > FOREVER_S / 2) & (before_s > early_s), _EARLY_S, after_s)
    moves_forward = (after_s > 0) & (after_s <= _EARLY_S) & (before_s > 0) & ~moves_back
    # A hairpin may arrive in the last moment of a phrase.
    hairpins_s = np.array([-math.inf, *(x.time_s for x in markings if x.marking.hairpin)])
    levels_s = np.array([-math.inf, *(x.time_s for x in markings if x.marking.sets_level)])
    last_hairpin_s, last_level_s = (
        x[x.searchsorted(times_s - AT_ONCE_S) - 1] for x in (hairpins_s, levels_s)
    )
    arrives = (last_hairpin_s > last_level_s - AT_ONCE_S) & (steps.gap_s[step] >= _EARLY_S)
    may_wait = np.array([[x.marking.sets_level or bool(x.marking.accent)] for x in markings])
    may_wait = may_wait | ((steps.gap_s[step] >= _EARLY_S) & (np.arange(2) == 0))
    moves_forward &= ~arrives & may_wait
    moved = np.where(moves_back, steps.start_s[step], times_s + moves_forward * after_s)
    return [
        x._replace(
            time_s=time_s, until_s=None if x.until_s is None else max(until_s, time_s + AT_ONCE_S)
        )
        for x, (time_s, until_s) in zip(markings, moved.tolist(), strict=True)
    ]
