"""Adds a score's slurs and accents to the player's phrasing."""

import numpy as np

from ..engine import Shape
from ..music.curve import Floats, ramp, smoothed

_ARCH_LEVELS = 0.45
_ARCH_PEAK = 0.8  # the power that brings the peak a little before a slur's middle
_SMOOTHING, _SMOOTHING_S = 0.6, 0.5
_ACCENT_LEVELS, _ACCENT_S = 0.9, 0.25


def with_slurs(shape: Shape, frames_s: Floats, slurs_s: Floats, accents_s: Floats) -> Shape:
    """Return the shape with each slur smoothed into one arch, and each accented note lifted."""
    line, gesture = shape
    if len(slurs_s):
        from_s, to_s = slurs_s[np.maximum(slurs_s[:, 0].searchsorted(frames_s + 1e-6) - 1, 0)].T
        place = (frames_s - from_s) / (to_s - from_s)
        share = ((place >= 0) & (place < 1)) * ramp(to_s - from_s, 0.4, 1.2)
        arch = np.sin(np.pi * place.clip(0, 1) ** _ARCH_PEAK) - 0.5
        line = line + smoothed(frames_s, _ARCH_LEVELS * share * arch, 0.2)
        smooth = smoothed(frames_s, gesture, _SMOOTHING_S)
        gesture = gesture + _SMOOTHING * share * (smooth - gesture)
    if len(accents_s):
        age_s = frames_s - accents_s[np.maximum(accents_s.searchsorted(frames_s + 0.03) - 1, 0)]
        accent = (age_s > -0.03) * np.exp(-np.maximum(age_s, 0) / _ACCENT_S)
        gesture = gesture + accent * (_ACCENT_LEVELS - np.minimum(gesture, 0))
    return Shape(line, gesture)
