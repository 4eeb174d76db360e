"""Interprets a part's written dynamics as a curve of levels, as notation software plays them."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..curves.levels import MIDDLE_LEVEL
from ..music.curve import Curve
from ..music.words import LEVELS, NIENTE, Dynamic
from .score import ScoreMark

_LONGEST_WORD_S = 12.0  # the longest that a cresc. with no written end lasts
_GOAL_WITHIN_S = 1.5  # a dynamic this soon after a hairpin is its goal
_STEP_S, _SAME_S = 0.08, 1e-6
_SFORZANDO_LEVELS, FORTEPIANO_LEVELS = 1.5, 2.0


class Hairpin(NamedTuple):
    """A crescendo or diminuendo, written as a wedge or as a word such as cresc."""

    start_s: float
    end_s: float
    direction: int  # 1 grows, -1 fades
    goal: float  # the level that it reaches


class _Ramp(NamedTuple):
    """A hairpin, or with no direction a level, before its goal is worked out."""

    start_s: float
    end_s: float
    direction: int = 0
    goal: float | None = None  # where it is written
    is_drawn: bool = False  # it is a wedge with an end


@dataclass(frozen=True)
class WrittenDynamics:
    """A part's dynamics: the curve of its level, and the markings that the curve comes from."""

    line: Curve  # 1 is ppp and 8 is fff
    levels: dict[float, float]  # by time
    hairpins: list[Hairpin]
    accents: list[tuple[float, float]]  # time, and weight in levels
    implied_s: set[float]  # the times of the levels that are not printed


def read_dynamics(marks: Sequence[ScoreMark], onsets_s: Sequence[float] = ()) -> WrittenDynamics:
    """Interpret a part's marks as levels, hairpins, accents and one curve of level over seconds.

    A hairpin leads to the dynamic just after it, or else back to the last one, or else moves by one
    to two levels. After a fade to nothing, the level returns at the next of `onsets_s`.
    """
    marks = [mark for mark in marks if not mark.times or 1 in mark.times]
    written = _level_marks(marks)
    level_times_s = sorted(written)
    ramps = _ramps(marks, level_times_s)
    ramp_times_s = [*(ramp.start_s for ramp in ramps), math.inf]
    known = (written[time_s].words.dynamic.level or NIENTE for time_s in level_times_s)
    stated = level = next((x for x in known if x != NIENTE), MIDDLE_LEVEL)
    points, hairpins, levels = [(-1.0, level)], [], dict[float, float]()
    implied_s = {time_s for time_s, mark in written.items() if not mark.text}
    events = sorted([*(_Ramp(x, x) for x in level_times_s), *ramps], key=lambda x: x[:2])
    for index, (start_s, end_s, direction, goal, _) in enumerate(events):
        points.append((max(start_s - _STEP_S, points[-1][0]), level))
        if not direction:
            said = written[start_s].words.dynamic
            level = levels.setdefault(start_s, _level_after(said, level, bool(levels)))
            stated = stated if level == NIENTE else level
            points.append((max(start_s, points[-1][0]), level))
        else:
            later = bisect_left(level_times_s, end_s - _SAME_S)
            next_s = level_times_s[later] if later < len(level_times_s) else math.inf
            is_next = ramp_times_s[bisect_left(ramp_times_s, end_s - _SAME_S)] > next_s - _SAME_S
            if goal is None and is_next and next_s - end_s <= _GOAL_WITHIN_S:
                coming = _level_after(written[next_s].words.dynamic, level, bool(levels))
                goal = levels.setdefault(next_s, coming)
            if goal is not None and (goal - level) * direction > 0:
                level = goal
            elif (stated - level) * direction > 0.5:
                level = stated  # the second half of a swell comes back to where the first began
            elif level != NIENTE:
                moved = level + direction * (1.0 + min(end_s - start_s, 6) / 6)
                level = min(max(moved, stated - 2.5, min(level, 0.5)), stated + 2.5, 8.5)
            points.append((max(end_s - _STEP_S, points[-1][0]), level))
            hairpins.append(Hairpin(start_s, end_s, direction, level))
        if level != NIENTE:
            continue
        # The note on which `niente` is written belongs to it, and so does one that grows again.
        onset = bisect_left(onsets_s, end_s + (-_SAME_S if direction else _SAME_S))
        back_s = max(onsets_s[onset], end_s) if onset < len(onsets_s) else math.inf
        following = events[index + 1] if index + 1 < len(events) else _Ramp(math.inf, math.inf)
        if back_s + (_GOAL_WITHIN_S if following.direction > 0 else _STEP_S) < following.start_s:
            points += [(max(back_s - _STEP_S, points[-1][0]), level), (back_s, stated)]
            levels[back_s] = level = stated
            implied_s.add(back_s)
    accents = [
        (mark.start, FORTEPIANO_LEVELS if mark.words.dynamic.drop else _SFORZANDO_LEVELS)
        for mark in marks
        if mark.kind == "accent"
    ]
    line = Curve.of(*zip(*points, strict=True))
    return WrittenDynamics(line, levels, hairpins, list(dict.fromkeys(accents)), implied_s)


def _level_marks(marks: Sequence[ScoreMark]) -> dict[float, ScoreMark]:
    """Return the levels' marks by time. Of several, a sign outranks `più f`, or the last wins."""
    wedges = [(x.start, x.end) for x in marks if x.is_wedge and x.end]
    found: dict[float, ScoreMark] = {}
    for mark in sorted((x for x in marks if x.kind == "level"), key=_certainty):
        # Values for playback that trace a wedge would only cut it up.
        index = bisect_left(wedges, (mark.start - _SAME_S, 0))
        if mark.text or not index or wedges[index - 1][1] < mark.start + _SAME_S:
            found[mark.start] = mark
    return found


def _certainty(mark: ScoreMark) -> tuple[bool, bool, bool]:
    said = mark.words.dynamic
    return said.level is not None and not said.step, bool(mark.text), mark.words.is_plain


def _level_after(said: Dynamic, level: float, is_known: bool) -> float:
    """Return the level that a mark gives, where `level` held before it."""
    if said.level is not None and not (said.step and is_known):
        return said.level
    if not said.step:
        return min(level, said.ceiling or level)
    moved = float(round(level) + said.step)
    if said.level is not None and (said.level - MIDDLE_LEVEL) * said.step > 0:
        # `più f` is loud, even after pp.
        moved = max(moved, said.level - 1) if said.step > 0 else min(moved, said.level + 1)
    return min(max(moved, min(level, LEVELS["ppp"])), max(level, LEVELS["fff"]))


def _ramps(marks: Sequence[ScoreMark], level_times_s: list[float]) -> list[_Ramp]:
    """Return the crescendos and diminuendos, in order and with none over another.

    One ends where its line does, or where a dynamic or the next one begins. A wedge takes in those
    under it that go its way, and goes on after the others.
    """
    ramps: list[_Ramp] = []
    hairpins = (mark for mark in marks if mark.kind == "hairpin")
    for mark in sorted(hairpins, key=lambda x: (x.start, not x.is_wedge, -(x.end or 0))):
        said, is_drawn = mark.words.dynamic, mark.is_wedge and mark.end is not None
        end_s = max(mark.end or 0, mark.start + _LONGEST_WORD_S * (not is_drawn))
        later = bisect_left(level_times_s, mark.start + _SAME_S)
        end_s = min([end_s, *level_times_s[later : later + 1]])
        new = _Ramp(mark.start, end_s, said.hairpin, said.goal, is_drawn)
        first = bisect_left(ramps, new.start_s + _SAME_S, key=lambda ramp: ramp.end_s)
        over = ramps[first:]
        if over and over[0].is_drawn and over[0].direction == new.direction:
            if new.end_s <= over[0].end_s or not is_drawn:
                ramps[first] = over[0]._replace(goal=over[0].goal or new.goal)
                continue
        elif over and over[0].is_drawn and not is_drawn and over[0].start_s == new.start_s:
            continue
        before = (x._replace(end_s=new.start_s, goal=None) for x in over if x.start_s < new.start_s)
        after = (x for x in over if x.is_drawn and x.end_s > end_s + _GOAL_WITHIN_S)
        ramps[first:] = *before, new, *(x._replace(start_s=max(x.start_s, end_s)) for x in after)
    return ramps
