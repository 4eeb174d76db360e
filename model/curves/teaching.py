"""Prepares a whole piece's examples for imitation, and gives its tracks their manner and level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..music.curve import Curve, Floats, ramp, smoothed
from ..music.examples import Example
from ..music.settings import Settings
from .imitation import Imitated
from .levels import scale_of, value_of
from .phrasing import Phrased
from .recent import Cached

_SAME_NOTES_S = 1.5  # notes must be like an example's for this long to take its level


class Taught(NamedTuple):
    """An example, with its curve split into a level and a gesture."""

    example: Example
    gesture: Cached[Floats]
    level: Cached[Floats]
    offset: float = 0.0  # of that level from Hairpin's own


def centred(example: Example) -> Taught:
    """Return an example for which Hairpin has no level of its own."""
    level = np.full(len(example.levels), example.levels.mean())
    return Taught(example, Cached(example.levels - level), Cached(level))


def against_level(examples: Sequence[Example], level: Curve, settings: Settings) -> list[Taught]:
    """Return a track's examples as the gestures and the one offset that would play them again."""
    scale = scale_of(settings.minimum, settings.maximum)
    values = [value_of(x.levels).clip(scale.low, scale.high) for x in examples]
    # Rounded, so that the float error of a distant edit changes nothing.
    ours = [level.at(x.times_s).round(3) for x in examples]
    offset = float(np.mean(scale.level_of(np.concatenate(values)) - np.concatenate(ours)))
    taught = []
    for example, own, curve in zip(examples, ours, values, strict=True):
        gesture = scale.phrasing(scale.base(own + offset), curve) / scale.gain
        taught.append(Taught(example, Cached(gesture), Cached(own + offset), offset))
    return taught


def with_their_level(imitated: Imitated, frames_s: Floats, offset: float) -> Phrased:
    """Return the phrasing moved by `offset`, and at the examples' level on the same notes."""
    phrased, likeness, their_level = imitated
    is_same = ramp(smoothed(frames_s, likeness, _SAME_NOTES_S), 0.6, 0.85)
    weights = likeness + 1e-9
    theirs, total = (smoothed(frames_s, x, _SAME_NOTES_S) for x in (weights * their_level, weights))
    level = phrased.level + offset
    return phrased._replace(level=level + is_same * (theirs / total - level))
