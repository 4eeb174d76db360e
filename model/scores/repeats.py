"""Works out the order in which a score's bars are played: repeats, endings, D.C. and D.S."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from .score import Measure

_WORDS = {
    "dacapo": r"\bd\. ?c\b|\bda capo\b",
    "dalsegno": r"\bd\. ?s\b|\bdal segno\b",
    "fine": r"^fine\.?$",
    "tocoda": r"^to coda\b",
}
JUMPS = frozenset(("dacapo", "dalsegno"))
_MAX_REPEATS = 100


def read_jumps(element: Element) -> set[str]:
    """Return the jump signs in a direction or bar line: segno, coda, fine, dacapo and so on."""
    signs = set()
    for found in element.iter():
        if found.tag == "sound":
            signs |= {x for x in (*_WORDS, "segno", "coda") if found.get(x) not in (None, "no")}
        elif found.tag in ("segno", "coda"):
            signs.add(found.tag)
        elif found.tag == "words":
            text = (found.text or "").strip().lower()
            signs |= {sign for sign, words in _WORDS.items() if re.search(words, text)}
    return signs - {"coda"} if "tocoda" in signs else signs


def playing_order(measures: list[Measure]) -> Iterator[Measure]:
    """Yield the bars as they are played. After a jump, a repeat is taken only if it says so."""
    top = done = 0  # the movement's first bar, and the first that has not been played
    for index, measure in enumerate(measures):
        jumps = measure.signs & JUMPS
        is_last = measure.ends_movement or any(
            x.is_numbered_anew for x in measures[index + 1 : index + 2]
        )
        ends = is_last and not measure.signs & {"fine", "tocoda"}
        if jumps or ends or index == len(measures) - 1:
            yield from _with_repeats(measures[done : index + 1])
            yield from _after_jump(measures[top : index + 1]) if jumps else ()
            done = index + 1
            # A minuet ends with a final bar line, and its trio's D.C. still goes back to it.
            top = done if jumps or not _next_jump_returns(measures, done) else top


def times_through(order: list[Measure]) -> Iterator[int]:
    """Yield which time through it is, from 1, for each of the bars as they are played."""
    times: Counter[int] = Counter()
    for bar in order:
        times[bar.index] = max(times[bar.index] + 1, min(bar.endings, default=1))
        yield times[bar.index]


def _next_jump_returns(measures: list[Measure], first: int) -> bool:
    """Return whether the bars from `first` end in a D.C. or D.S. with no Fine, segno or coda.

    Such a jump must go back to the music before `first`, as a trio's does to its minuet.
    """
    for index, measure in enumerate(measures[n] for n in range(first, len(measures))):
        opens_movement = index and measure.is_numbered_anew
        if measure.signs & {"fine", "tocoda", "segno", "coda"} or opens_movement:
            return False
        if measure.signs & JUMPS or measure.ends_movement:
            return bool(measure.signs & JUMPS)
    return False


def _with_repeats(measures: list[Measure]) -> Iterator[Measure]:
    """Yield the bars in playing order, following repeat signs and numbered endings."""
    first, repetition, index = 0, 1, 0
    while index < len(measures):
        measure, before = measures[index], measures[max(index - 1, 0)]
        is_after_endings = before.endings and not measure.endings
        if index > first and (measure.starts_repeat or is_after_endings) and not measure.endings:
            first, repetition = index, 1
        index += 1
        is_last_ending = (
            measure.endings
            and min(measure.endings) > repetition == 1
            and not any(x.repeat_times for x in measures[first:index])
        )
        if measure.endings and repetition not in measure.endings and not is_last_ending:
            continue
        yield measure
        if measure.repeat_times and (measure.endings or repetition < measure.repeat_times):
            index, repetition = (
                (first, repetition + 1) if repetition < _MAX_REPEATS else (index, repetition)
            )
        elif measure.repeat_times:
            first, repetition = index, 1


def _after_jump(measures: list[Measure]) -> Iterator[Measure]:
    """Yield the bars replayed after the last one's D.C. or D.S., up to Fine or the coda."""
    segnos = [index for index, x in enumerate(measures) if "segno" in x.signs]
    is_to_segno = "dalsegno" in measures[-1].signs
    if is_to_segno and not segnos:
        return
    replayed = measures[segnos[0] if is_to_segno else 0 :]
    if any(measure.repeats_after_jump for measure in replayed):
        stop = next((n + 1 for n, x in enumerate(replayed) if _ends_replay(x, n)), len(replayed))
        yield from _with_repeats(replayed[:stop])
        return
    for index, measure in enumerate(replayed):
        later = (replayed[n] for n in range(index, len(replayed)))
        others = (x for x in later if x.endings != measure.endings or x.repeat_times)
        closing = next(others, measure) if measure.endings else measure
        if measure.endings and closing.endings == measure.endings and closing.repeat_times:
            continue  # only the last ending is played
        yield measure
        if _ends_replay(measure, index):
            return


def _ends_replay(measure: Measure, index: int) -> bool:
    """Return whether the replay after a D.C. or a D.S. stops after its bar with that index."""
    is_coda = index > 0 and "coda" in measure.signs
    return bool(measure.signs & {"fine", "tocoda"}) or measure.ends_movement or is_coda
