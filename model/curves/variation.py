"""Makes the wander: the slow, seeded noise by which takes differ.

It is seeded by the notes and not by the clock. So a moved part keeps its curve, an edit stays
local, doublings vary together, and a first pass varies as the second will.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ..music.curve import Floats, ramp, smoothed
from ..music.sections import Section
from ..music.settings import Settings
from ..music.steering import Reroll
from ..music.steps import Steps, breath
from ..music.tempo import TempoMap
from .hearing import HeardTrack
from .setting_arrays import settings_over_time
from .texture import Texture

REROLL_VARIATION = 0.6  # the least in a span that was re-rolled, so that the new take is heard
REROLL_SEEDS = 7919
_REROLL_FADE_S = 0.4
_WINDOW_S = 2.5
_SHIFTS = np.array([0, 16, 32, 48], dtype=np.uint64)[:, None]


def wander(steps: Steps, seeds: Floats, texture: Texture, times_s: Floats) -> Floats:
    """Return slow noise, [3, frames], for the level, the line's depth and the gesture's depth.

    Its standard deviation is near 1. `seeds` holds one seed for each step.
    """
    mixed = (texture.signatures + 4096 * seeds.astype(np.int64) + 1).astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix's
        mixed *= np.uint64(factor)
        mixed ^= mixed >> np.uint64(31)
    draws = ((mixed >> _SHIFTS & np.uint64(0xFFFF)) / 0xFFFF - 0.5) * 3.4
    lengths_s = np.minimum(np.maximum(steps.end_s - steps.start_s, 0.15), _WINDOW_S)
    step, age_s = texture.timing.step, texture.timing.age_s
    until_s = np.maximum(times_s, steps.start_s[step] + 0.02)
    rates = np.concatenate((draws[:3], [lengths_s]))
    totals = steps.integrals(rates, np.array((until_s - _WINDOW_S, until_s)))
    sums = totals[:, 1] - totals[:, 0]
    noise = sums[:3] / np.sqrt(sums[3] + 0.3)
    # One long note has one draw, so it also breathes in a way of its own.
    fading = np.minimum(np.maximum(steps.end_s[step] - times_s, 0), 1)
    noise[0] += 0.6 * draws[3, step] * breath(1.37 * age_s) * fading
    return noise


def track_wander(
    heard: HeardTrack,
    settings: Settings,
    sections: Sequence[Section],
    rerolls: tuple[Reroll, ...],
    tempo: TempoMap,
    varies: bool,
) -> Floats:
    """Return a whole track's seeded noise, [3, frames], scaled by the variation setting.

    It is 0 unless `varies`, except in re-rolled spans, where new noise fades in and out.
    """
    steps, times_s = heard.steps, heard.frames_s
    seeds = settings_over_time(settings, sections, steps.start_s).seed
    variation = settings_over_time(settings, sections, times_s).variation
    noise = varies * variation * wander(steps, seeds, heard.texture, times_s)
    counts = rerolls_at(rerolls, tempo.beats(times_s) + 1e-6)
    for count in np.unique(counts[counts > 0]):
        take = wander(steps, seeds + REROLL_SEEDS * count, heard.texture, times_s)
        inside = (counts >= count).astype(float)
        share = inside * ramp(smoothed(times_s, inside, _REROLL_FADE_S), 0.5, 0.999)
        noise += share * (np.maximum(variation, REROLL_VARIATION) * take - noise)
    return noise


def rerolls_at(rerolls: Iterable[Reroll], beats: Floats) -> Floats:
    """Return how many re-rolls cover each place."""
    counts = np.zeros(len(beats))
    for from_beats, to_beats, _ in rerolls:
        counts[slice(*beats.searchsorted((from_beats, to_beats)))] += 1
    return counts
