"""Turns a part's written dynamics into the markers that Hairpin obeys."""

from bisect import bisect_left

from ..music.markings import LEVEL_NAMES, LEVELS
from ..music.words import ALL_LEVELS, NIENTE
from .dynamics import FORTEPIANO_LEVELS, Hairpin, WrittenDynamics

_SAME_S = 0.05


def level_name(level: float) -> str:
    """Return the nearest dynamic, such as `mf`."""
    return LEVEL_NAMES.get(level) or min(LEVELS, key=lambda name: abs(LEVELS[name] - level))


def marker_texts(dynamics: WrittenDynamics) -> list[tuple[float, str]]:
    """Return a part's dynamics as (seconds, marker text). An implied level is in brackets."""
    texts = [
        (time_s, f"({level_name(level)})" if time_s in dynamics.implied_s else level_name(level))
        for time_s, level in dynamics.levels.items()
    ]
    for time_s, weight in dynamics.accents:
        is_fp = weight == FORTEPIANO_LEVELS and dynamics.levels.get(time_s) == LEVELS["p"]
        texts.append((time_s, "fp" if is_fp else "sfz"))
    events_s = sorted({*dynamics.levels, *(x.start_s for x in dynamics.hairpins)})
    for hairpin in dynamics.hairpins:
        word, goal = "cresc." if hairpin.direction > 0 else "dim.", _goal_name(hairpin, dynamics)
        index = bisect_left(events_s, hairpin.end_s - _SAME_S)
        next_s = events_s[index : index + 1]
        # Where nothing says how loud, the conductor's level is kept.
        if not dynamics.levels and hairpin.goal != NIENTE:
            texts.append((hairpin.start_s, word))
        elif not next_s or next_s[0] > hairpin.end_s + _SAME_S:
            texts += [(hairpin.start_s, word), (hairpin.end_s, f"({goal})")]
        elif dynamics.levels.get(next_s[0]) == hairpin.goal:
            texts.append((hairpin.start_s, word))
        else:
            texts.append((hairpin.start_s, f"{word} to {goal}"))
    return sorted(texts, key=lambda text: text[0])


def _goal_name(hairpin: Hairpin, dynamics: WrittenDynamics) -> str:
    """Return the name of the dynamic that a hairpin reaches, at least a step from its start."""
    start = ALL_LEVELS[level_name(dynamics.line.value_at(hairpin.start_s))]
    if (ALL_LEVELS[name := level_name(hairpin.goal)] - start) * hairpin.direction > 0:
        return name
    beyond = (x for x in LEVEL_NAMES if (x - start) * hairpin.direction > 0 and x != NIENTE)
    return LEVEL_NAMES[min(beyond, key=lambda level: abs(level - start), default=start)]
