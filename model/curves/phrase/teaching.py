"""Prepares a whole piece's examples for imitation, and finds where their notes come again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...engine import Engine
from ...music.curve import Floats, ramp, smoothed
from ...music.examples import Example
from ...music.settings import Settings
from ...music.steps import TOGETHER_S, Steps, are_as_long, steps_of
from ...styles import Styles
from ..hand import GLIDE_S, HAND_SPEED
from ..hear.hearing import HeardTrack
from ..levels import STEPS_PER_LEVEL, VELOCITY_PER_LEVEL, scale_of, value_of
from .gestures import rounded
from .imitation import Manner, Shown, bases_of
from .phrasing import Phrased

_SAME_STEPS, _SAME_S = 4, 2.0  # the least that counts as the same notes, unless it is all of them


@dataclass(frozen=True, eq=False)
class Taught:
    """An example, with its basis curves, and its curve split into a level and a gesture."""

    example: Example
    bases: np.ndarray
    gesture: Floats
    offset: float = 0.0  # of that level from Hairpin's own


class TrackManner(NamedTuple):
    """What a track takes from the examples, most of all from its own."""

    manner: Manner
    offset: float  # of its level
    may_step: bool  # while its notes sound, as those examples do


class Again(NamedTuple):
    """Where a track plays its examples' notes again, at each of its frames."""

    share: Floats
    level: Floats  # of the user's curve on those notes


def centred(imitator: Engine, example: Example) -> Taught:
    """Return an example for which Hairpin has no level of its own."""
    bases = bases_of(imitator, example, np.inf)
    return Taught(example, bases, example.levels - example.levels.mean())


def against_level(
    taught: Sequence[Taught], heard: HeardTrack, level: Floats, settings: Settings
) -> list[Taught]:
    """Return a track's examples as the gestures and the one offset that would play them again."""
    scale = scale_of(settings.minimum, settings.maximum)
    values = [value_of(x.example.levels).clip(scale.low, scale.high) for x in taught]
    # Rounded, so that the float error of a distant edit changes nothing.
    ours = [np.interp(x.example.times_s, heard.frames_s, level).round(3) for x in taught]
    offset = float(np.mean(scale.level_of(np.concatenate(values)) - np.concatenate(ours)))
    return [
        replace(
            x, gesture=scale.phrasing(scale.base(own + offset), curve) / scale.gain, offset=offset
        )
        for x, own, curve in zip(taught, ours, values, strict=True)
    ]


def manner_of(
    taught: Sequence[Taught], track_id: str | None, prior: Floats, styles: Styles
) -> TrackManner:
    """Fit one track's manner. None stands for any track that has no example of its own."""
    own = [x for x in taught if x.example.track == track_id]
    manner = Manner([Shown(x.bases, x.gesture, x in own) for x in taught], prior, styles)
    offset = max((x.offset for x in own), key=abs, default=0)
    return TrackManner(manner, offset, any(_has_steps(x.example) for x in own or taught))


def imitating(
    own: TrackManner, heard: HeardTrack, phrased: Phrased, bases: np.ndarray, are_its_bases: bool
) -> tuple[Phrased, bool]:
    """Return the phrasing in that manner, and whether it may step."""
    phrased = own.manner.imitating(phrased, bases, are_its_bases)
    gesture = phrased.gesture if own.may_step else rounded(heard.frames_s, phrased.gesture)
    return phrased._replace(level=phrased.level + own.offset, gesture=gesture), own.may_step


def _has_steps(example: Example) -> bool:
    """Return whether an example moves faster than a hand, from one frame to the next."""
    gaps_s = np.diff(example.times_s)
    is_steep = STEPS_PER_LEVEL * np.abs(np.diff(example.levels)) > HAND_SPEED * gaps_s
    return bool((is_steep & (np.rint(gaps_s / np.median(gaps_s)) == 1)).any())


def played_again(
    examples: Sequence[Example], heard: HeardTrack, settings: Settings
) -> Again | None:
    """Return the examples' curves, laid wherever the track has their notes, in any octave.

    Notes that were played harder or softer there move the curve with them.
    """
    steps, frames_s, step = heard.steps, heard.frames_s, heard.texture.timing.step
    place = ((frames_s - steps.start_s[step]) / (steps.end_s - steps.start_s)[step]).clip(0, 1)
    scale = scale_of(settings.minimum, settings.maximum)
    longest_s, level = np.zeros((2, len(frames_s)))
    for example in examples:
        theirs, times_s = steps_of(example.notes), example.times_s
        their_step, run_s, harder = (x[step] for x in _same_steps(theirs, times_s, steps))
        there_s = theirs.start_s[their_step] + place * (theirs.end_s - theirs.start_s)[their_step]
        is_better = (run_s > longest_s) & (
            np.abs(there_s - there_s.clip(times_s[0], times_s[-1])) < 3 * TOGETHER_S
        )
        values = value_of(np.interp(there_s, times_s, example.levels)).clip(scale.low, scale.high)
        moved = scale.level_of(values) + settings.velocity * harder / VELOCITY_PER_LEVEL
        level[is_better], longest_s[is_better] = moved[is_better], run_s[is_better]
    if not (is_same := longest_s > 0).any():
        return None
    level = np.interp(frames_s, frames_s[is_same], level[is_same])
    glided = ramp(smoothed(heard.apart_s(2 * GLIDE_S), is_same.astype(float), GLIDE_S), 0, 1 / 2)
    return Again(np.maximum(glided, is_same), level)


def _same_steps(theirs: Steps, times_s: Floats, steps: Steps) -> tuple[np.ndarray, Floats, Floats]:
    """Match each step to one of an example's, by the longest run of like steps through it.

    Return that step, the run's length in seconds or else 0, and how much harder the run is played.
    """
    shown = np.unique(theirs.index_at(times_s))
    their_lengths_s, lengths_s = (
        (theirs.end_s - theirs.start_s)[shown, None],
        steps.end_s - steps.start_s,
    )
    is_like = (theirs.pitch[shown, None] - steps.pitch) % 12 == 0
    is_like &= are_as_long(lengths_s, their_lengths_s)
    # Each run lies on a diagonal, so sorting by diagonal makes it a stretch of the list.
    rows, columns = np.nonzero(is_like)
    order = np.lexsort((rows, columns - rows))
    rows, columns = rows[order], columns[order]
    run = np.cumsum((np.diff(rows, prepend=-2) != 1) | (np.diff(columns, prepend=-2) != 1)) - 1
    counts, runs_s = np.bincount(run), np.bincount(run, lengths_s[columns])
    runs_s *= (counts == len(shown)) | ((counts >= _SAME_STEPS) & (runs_s >= _SAME_S))
    harder = np.bincount(run, steps.velocity[columns] - theirs.velocity[shown[rows]]) / counts
    found, best = np.zeros((3, len(lengths_s))), runs_s[run].argsort(kind="stable")
    found[:, columns[best]] = shown[rows[best]], runs_s[run[best]], harder[run[best]]
    return found[0].astype(int), found[1], found[2]
