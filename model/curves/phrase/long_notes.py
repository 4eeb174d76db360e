"""Swells a note that is held for long, where the network's gesture would sag or lie flat."""

import numpy as np

from ...music.curve import Floats, ramp
from ...music.moods import NEUTRAL
from ...music.steps import FOREVER_S
from ..hear.texture import Timing

LONG_S = 3.0
_BOW_S = 4.8  # how long one swell or one dip lasts
_REPLACED = 0.8  # the share of the network's gesture that gives way


def _length_s(timing: Timing) -> Floats:
    """Return the note's length. Live, a note is taken to last as long again as it has."""
    is_known = timing.note_left_s < FOREVER_S / 2
    return timing.age_s + np.where(is_known, timing.note_left_s, timing.age_s)


def held_share(timing: Timing) -> Floats:
    """Return how far each point lies in the body of a very long note."""
    is_long = ramp(_length_s(timing) / LONG_S, 1 / 2, 3 / 2)
    return is_long * ramp(timing.note_left_s, 0, LONG_S + 1) * ramp(timing.age_s, 0, 1)


def held_up(
    gesture: Floats, timing: Timing, levels: Floats | float, peak: float = NEUTRAL.peak
) -> Floats:
    """Return the gesture with long notes' dips lifted, and slow swells of so many levels in them.

    A note of known length has a whole number of them, which come later as `peak` goes from 0 to 1.
    Live, a note first sinks, since it may be the last.
    """
    age_s, length_s = timing.age_s.clip(0), _length_s(timing)
    place = age_s / (age_s + (0.1 + peak) * timing.note_left_s + 1e-9)
    swells = np.maximum(np.rint(length_s / (2 * _BOW_S)), 1)
    is_known = timing.note_left_s < FOREVER_S / 2
    wave = np.sin(np.pi * np.where(is_known, (2 * swells - 1) * place, age_s / _BOW_S + 1 / 2))
    swelled, held = levels * ramp(length_s, LONG_S, 2 * LONG_S), held_share(timing)
    replaced = _REPLACED * held * np.where(gesture < 0, 1, np.minimum(swelled, 1))
    swell = (wave * (2 + wave) - held / 5) / 2.4  # about the level, with tops narrower than dips
    return gesture * (1 - replaced) + swelled * swell
