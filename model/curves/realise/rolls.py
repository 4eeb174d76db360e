"""Lets a percussion roll or a cymbal swell grow into the louder entry that it leads to."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...music.curve import Curve, Floats, distances
from ...music.markings import DYNAMIC_KINDS, Marking
from ...music.notes import PHRASE_REST_S
from ..ask.asked import TimedMarking
from ..hear.hearing import HeardTrack

_LOUDER_LEVELS = 0.6  # a smaller rise is no climax, and a string tremolo grows by no more
_TUTTI_TRACKS, _TUTTI_LEVELS = 3, 1.5  # so many tracks that enter together are louder by so much
_ENTRY_S = 1.5  # the ensemble's line shows an entry's level within this time


def roll_hairpins(
    heard: HeardTrack, tracks: Iterable[HeardTrack], line: Curve, markings: Sequence[TimedMarking]
) -> tuple[TimedMarking, ...]:
    """Return a crescendo for each roll or tremolo that ends as the ensemble comes in louder.

    `line` is the ensemble's level with its markings. `markings` are those that the track obeys.
    """
    steps, hairpins = heard.steps, []
    others = [x.steps for x in tracks if x is not heard]
    entries_s = np.sort(np.concatenate([[-np.inf, np.inf], *(x.start_s for x in others)]))
    opens_s = np.sort(np.concatenate([[], *(np.unique(x.phrase_start_s) for x in others)]))
    is_last = (steps.end_s == steps.phrase_end_s) & (steps.end_s - steps.start_s > PHRASE_REST_S)
    for step in np.flatnonzero(is_last & heard.is_tremolo).tolist():
        from_s, to_s = float(steps.start_s[step]), float(steps.end_s[step])
        entry_s = entries_s[entries_s.searchsorted(to_s - PHRASE_REST_S / 2)]
        before, goal = line.value_at(from_s), float(line.at(to_s + np.linspace(0, _ENTRY_S)).max())
        first, stop = opens_s.searchsorted((to_s - PHRASE_REST_S / 2, to_s + PHRASE_REST_S))
        if stop - first >= _TUTTI_TRACKS and goal > before - _LOUDER_LEVELS:
            goal = max(goal, before + _TUTTI_LEVELS)
        leads_in = entry_s < to_s + PHRASE_REST_S and goal > before + _LOUDER_LEVELS
        if leads_in and not _is_marked_itself(markings, from_s, to_s, heard.is_percussion):
            goal = goal if heard.is_percussion else before + _LOUDER_LEVELS
            hairpins.append(TimedMarking(from_s, Marking(hairpin=1, goal=goal), True, to_s))
    return tuple(hairpins)


def firm_at(climaxes_s: Sequence[float], gesture: Floats, heard: HeardTrack) -> Floats:
    """Return the gesture without any dip, soft entry or taper around the end of a roll."""
    away_s = distances(np.array(climaxes_s), heard.frames_s)
    return gesture - np.exp(-((away_s / _ENTRY_S) ** 2) / 2) * np.minimum(gesture, 0)


def _is_marked_itself(
    markings: Sequence[TimedMarking], from_s: float, to_s: float, is_percussion: bool
) -> bool:
    """Return whether the user has said how to play a span: on this track, or by a hairpin.

    Percussion may outgrow the ensemble's crescendo.
    """
    begun = [x for x in markings if x.time_s < to_s - PHRASE_REST_S / 2]
    begun = [x for x in begun if x.marking.kinds & DYNAMIC_KINDS and (x.until_s or to_s) > from_s]
    last = [x for x in begun if x.time_s <= from_s][-1:] + [x for x in begun if x.time_s > from_s]
    return any(
        x.marking.hairpin < 0
        or (x.marking.hairpin and not is_percussion)
        or x.marking.swell
        or (x.is_own and not x.marking.is_auto)
        for x in last
    )
