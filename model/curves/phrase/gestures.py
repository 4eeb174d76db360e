"""Weights a whole track's basis curves by its styles, as moods change and bars are re-rolled."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ...music.curve import Floats, ramp, smoothed
from ...music.moods import mood_named
from ...music.sections import Section, in_force
from ...music.settings import Settings
from ...music.steering import Reroll
from ...styles import Styles
from ..hand import without_wavers
from ..hear.hearing import HeardTrack
from .long_notes import held_up

_CROSSFADE_S = 0.4
_LEVEL_S = 12.0  # a style that lay above the usual one for so long would move the level
_TAKES_PEAKS = 0.5, 1, 0, 0.8, 0.2  # where in a long note each take peaks, in turn
_ROUNDING_S = 0.25  # a hand makes no corners
_SLUR_LEVELS, _ACCENT_LEVELS = 0.7, 0.9  # of a score's slurs and accents


def rerolled(settings: Settings, count: int) -> Settings:
    """Return the settings of a span that was re-rolled so many times: wholly a later take."""
    return replace(settings, seed=settings.seed + count, variation=1) if count else settings


def rerolls_at(rerolls: Iterable[Reroll], beats: Floats) -> np.ndarray:
    """Return how many re-rolls cover each place."""
    counts = np.zeros(len(beats), int)
    for from_beats, to_beats, _ in rerolls:
        counts[slice(*beats.searchsorted((from_beats, to_beats)))] += 1
    return counts


def rounded(frames_s: Floats, gesture: Floats, stillness: float = 0.0) -> Floats:
    """Return a gesture without corners. A mood's stillness slows it further."""
    return smoothed(frames_s, gesture, _ROUNDING_S + stillness)


def gesture_of(
    bases: np.ndarray,
    heard: HeardTrack,
    styles: Styles,
    settings: Settings,
    sections: Sequence[Section],
    rerolls: np.ndarray,
) -> Floats:
    """Return the gesture at each frame. `rerolls` counts those there.

    Another style fades in and out inside its own span, so that the other bars do not change.
    """
    frames_s, timing, usual = heard.frames_s, heard.texture.timing, bases @ styles.usual

    @cache
    def played(own: Settings) -> Floats:
        gesture = bases @ styles.of(own)
        if own.mood in styles.learned:  # its pace and its slow shapes were learned too
            return held_up(rounded(frames_s, gesture), timing, 0)
        gesture -= smoothed(frames_s, gesture - usual, _LEVEL_S)
        mood = mood_named(own.mood)
        peak = mood.peak + own.variation * (_TAKES_PEAKS[own.seed % 5] - mood.peak)
        gesture = held_up(without_wavers(frames_s, gesture), timing, styles.held_levels(own), peak)
        return rounded(frames_s, gesture, mood.stillness)

    gesture = played(settings).copy()
    table = [settings, *(section.applied_to(settings) for section in sections)]
    begun = in_force(sections, frames_s)
    for count in range(rerolls.max() + 1) if sections or rerolls.any() else ():
        alike: dict[tuple[object, ...], list[int]] = {}
        for index, each in enumerate(table):
            alike.setdefault((each.mood, each.seed, each.variation), []).append(index)
        for indices in alike.values():
            inside = (np.isin(begun, indices) & (rerolls >= count)).astype(float)
            share = inside * ramp(2 * smoothed(frames_s, inside, _CROSSFADE_S), 1, 2)
            gesture += share * (played(rerolled(table[indices[0]], count)) - gesture)
    return gesture


def with_articulation(gesture: Floats, heard: HeardTrack) -> Floats:
    """Return the gesture with an arch over each of a score's slurs, and its accents lifted."""
    frames_s, slurs_s = heard.frames_s, heard.tempo.seconds(heard.track.slurs).reshape(-1, 2)
    accents_s = heard.tempo.seconds(heard.track.accents)
    if len(slurs_s):
        from_s, to_s = slurs_s[np.maximum(slurs_s[:, 0].searchsorted(frames_s + 1e-6) - 1, 0)].T
        place = (frames_s - from_s) / (to_s - from_s)
        share = ((place >= 0) & (place < 1)) * ramp(to_s - from_s, _CROSSFADE_S, 1)
        arch = _SLUR_LEVELS * (np.sin(np.pi * place.clip(0, 1)) - 1 / 2)
        smooth = smoothed(frames_s, gesture, 2 * _CROSSFADE_S)
        gesture = gesture + smoothed(frames_s, share * (arch + smooth - gesture), _CROSSFADE_S / 2)
    if len(accents_s):
        age_s = frames_s - accents_s[np.maximum(accents_s.searchsorted(frames_s + 1e-3) - 1, 0)]
        accent = (age_s > -1e-3) * np.exp(-np.maximum(age_s, 0) / _CROSSFADE_S)
        gesture = gesture + accent * (_ACCENT_LEVELS - np.minimum(gesture, 0))
    return gesture
