"""Interprets a part's written dynamics as a curve of levels, as notation software plays them."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..curves.levels import MIDDLE_LEVEL
from ..music.curve import Curve
from ..music.markings import LEVELS
from .score import ScoreMark

_SIGN = re.compile(r"(?<![a-zà-ÿ])(r?s?f+z?p*|rinf|m[pf]|p+)(?![a-zà-ÿ])")
_LOUDER = re.compile(r"(?<!de)(?<!de )\bcres")
_SOFTER = re.compile(r"\b(dim|decr|smorz|morend|calando|perdend)")
_LONGEST_WORD_S = 12.0  # the longest that a cresc. with no written end lasts
_GOAL_WITHIN_S = 1.5  # a dynamic this soon after a hairpin is its goal
_STEP_S = 0.08
FORTEPIANO_LEVELS = 2.0


class Hairpin(NamedTuple):
    """A crescendo or diminuendo, written as a wedge or as a word such as cresc."""

    start_s: float
    end_s: float
    direction: int  # 1 grows, -1 fades
    goal: float  # the level that it reaches


@dataclass(frozen=True)
class WrittenDynamics:
    """A part's dynamics: the curve of its level, and the markings that the curve comes from."""

    line: Curve  # 1 is ppp and 8 is fff
    levels: dict[float, float]  # those that are written, by time
    hairpins: list[Hairpin]
    accents: list[tuple[float, float]]  # time, and weight in levels


def read_dynamics(marks: Sequence[ScoreMark]) -> WrittenDynamics:
    """Interpret a part's marks as levels, hairpins, accents and one curve of level over seconds.

    A hairpin leads to the dynamic just after it, or else back to the last one, or else moves by one
    to two levels.
    """
    levels, accents = _levels_and_accents(marks)
    level_times_s = sorted(levels)
    ramps = _ramps(marks, level_times_s)
    stated = level = levels[level_times_s[0]] if levels else MIDDLE_LEVEL
    points, hairpins = [(-1.0, level)], []
    events = sorted([*((time_s, time_s, 0) for time_s in level_times_s), *ramps])
    for start_s, end_s, direction in events:
        points.append((max(start_s - _STEP_S, points[-1][0]), level))
        if not direction:
            stated = level = levels[start_s]
            points.append((max(start_s, points[-1][0]), level))
            continue
        later = level_times_s[bisect_left(level_times_s, end_s - 1e-6) :][:1]
        is_interrupted = later and any(end_s - 1e-6 <= ramp[0] < later[0] - 1e-6 for ramp in ramps)
        arrives = later and not is_interrupted and later[0] - end_s <= _GOAL_WITHIN_S
        if arrives and (levels[later[0]] - level) * direction > 0:
            level = levels[later[0]]
        elif (stated - level) * direction > 0.5:
            level = stated  # the second half of a swell comes back to where the first began
        else:
            level += direction * (1.0 + min(end_s - start_s, 6) / 6)
            level = min(max(level, stated - 2.5, 0.5), stated + 2.5, 8.5)
        points.append((max(end_s - _STEP_S, points[-1][0]), level))
        hairpins.append(Hairpin(start_s, end_s, direction, level))
    return WrittenDynamics(Curve.of(*zip(*points, strict=True)), levels, hairpins, accents)


def _levels_and_accents(
    marks: Sequence[ScoreMark],
) -> tuple[dict[float, float], list[tuple[float, float]]]:
    """Return the written levels by time, and the (time, weight) of accents such as sfz and fp."""
    levels, accents = {}, []
    for mark in marks:
        found = _SIGN.search(mark.text) if mark.kind != "wedge" else None
        if not found or (mark.kind == "words" and found[1] != mark.text.split()[0]):
            continue
        sign = found[1]
        if sign in LEVELS or set(sign) in ({"p"}, {"f"}):
            extra = 0.7 * ("più" in mark.text) * (1 if "f" in sign else -1)
            levels[mark.start] = LEVELS[sign[:3]] + extra
        elif sign.endswith("p"):
            levels[mark.start] = LEVELS[sign[sign.index("p") :][:3]]
            accents.append((mark.start, FORTEPIANO_LEVELS))
        else:
            accents.append((mark.start, 1.5))
    return levels, accents


def _ramps(
    marks: Sequence[ScoreMark], level_times_s: list[float]
) -> list[tuple[float, float, int]]:
    """Return each crescendo's or diminuendo's start, end and direction.

    One ends at its wedge's stop, or where the next one or a dynamic begins.
    """
    starts: dict[float, tuple[int, bool]] = {}
    for mark in marks:
        if mark.kind == "wedge" and mark.text in ("crescendo", "diminuendo"):
            starts[mark.start] = (1 if mark.text == "crescendo" else -1, True)
        elif mark.kind != "wedge" and (_LOUDER.search(mark.text) or _SOFTER.search(mark.text)):
            starts.setdefault(mark.start, (1 if _LOUDER.search(mark.text) else -1, False))
    stops_s = [mark.start for mark in marks if (mark.kind, mark.text) == ("wedge", "stop")]
    word_ends_s = sorted({*starts, *level_times_s})
    wedge_ends_s = sorted({*word_ends_s, *stops_s})
    ramps = []
    for start_s, (direction, is_wedge) in starts.items():
        ends_s = wedge_ends_s if is_wedge else word_ends_s
        following = ends_s[bisect_left(ends_s, start_s + 1e-6) :][:1]
        is_closed = is_wedge and following and stops_s and stops_s[-1] > start_s
        end_s = following[0] if is_closed else min([*following, start_s + _LONGEST_WORD_S])
        ramps.append((start_s, end_s, direction))
    return ramps
