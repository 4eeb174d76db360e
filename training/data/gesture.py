"""The shape within notes by rule: entry, swell, accent and taper, in levels around 0.

The player learns its plain gesture from people. No one labelled their curves with a mood or a
role, so this rule says how those depart from it. It is also a baseline, and part of the curves
that the paper's model learns from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.music.curve import Floats
from ...model.music.instruments import AUTO, INSTRUMENTS
from ...model.music.moods import NEUTRAL, Mood
from ...model.music.steps import Steps, breath


class GestureStyle(NamedTuple):
    """Depths are in levels, for a long note in a neutral mood."""

    entry: float = 1.3  # how far under the line a phrase begins
    entry_s: float = 0.4
    swell: float = 1.0  # the same for each note
    swell_s: float = 0.8
    release: float = 0.5  # how far a note falls before the next one
    taper: float = 1.6  # and before a rest
    taper_s: float = 2.3
    long_s: float = 0.7  # a note this long gets half of these depths
    sag: float = 0.15  # how far long notes lie under running ones


# Tuned for shape on the train splits of the reference curves. The entries are deeper than
# that gave, so that a phrase which opens on its highest note still enters softly.
PLAYING = {
    "": GestureStyle(),
    "string": GestureStyle(swell=1.7, release=0.35, taper=1.3, taper_s=1.5),
    "woodwind": GestureStyle(entry=1.1, entry_s=0.5, swell=0.5, release=0.7, taper=1.8),
    "brass": GestureStyle(entry=1.1, entry_s=0.6, swell=0.6, swell_s=1.1, release=0.35),
}
# A bass or a pad holds the floor steady; a riff lives on its attacks.
_ROLE_MOVEMENT = {"accompaniment": 0.85, "bass": 0.6, "pad": 0.7, "riff": 1.3, "sub_melody": 0.85}
_ROLE_ATTACK = {"accompaniment": 0.15, "bass": 0.2, "pad": -0.3, "riff": 0.4}
_ROLE_HASTE = {"bass": -0.1, "pad": -0.5, "sub_melody": -0.1}
_HAND_S = 0.06
_DEPARTURE = 0.9  # at its full depth the rule would drown what was learned


def depth_of(mood: Mood, role: str = AUTO) -> float:
    """How much more than usual single notes move."""
    return float(9 ** (mood.movement - NEUTRAL.movement)) * _ROLE_MOVEMENT.get(role, 1)


def in_character(
    plain: Floats, steps: Steps, times_s: Floats, instrument: str, role: str, mood: Mood
) -> Floats:
    """The `plain` gesture, departed from as the rule departs from its own."""
    rest = plain - _DEPARTURE * gesture(steps, times_s, instrument)
    rest = _blurred(rest, times_s, 0.01 + 0.6 * max(-_haste(mood, role), 0))
    own = _DEPARTURE * gesture(steps, times_s, instrument, role, mood)
    return own + rest * depth_of(mood, role) ** 0.5


def _haste(mood: Mood, role: str) -> float:
    """The more a mood moves, the shorter the notes that get a shape of their own."""
    return mood.movement - NEUTRAL.movement + _ROLE_HASTE.get(role, 0)


def gesture(
    steps: Steps,
    times_s: Floats,
    instrument: str,
    role: str = AUTO,
    mood: Mood = NEUTRAL,
    accents: Sequence[float] | None = None,
    slurred: Sequence[bool] | None = None,
) -> Floats:
    """`accents` gives each note's weight in levels; `slurred` whether it joins the next."""
    playing = PLAYING[INSTRUMENTS[instrument].family if instrument in INSTRUMENTS else ""]
    attack = min(max(mood.attack + _ROLE_ATTACK.get(role, 0), 0), 1)
    step = steps.index_at(times_s)
    length_s = np.maximum(steps.end_s - steps.start_s, 0.01)[step]
    age_s = np.clip(times_s - steps.start_s[step], 0, length_s)
    left_s = length_s - age_s
    haste = _haste(mood, role)
    long = length_s**3 / (length_s**3 + (playing.long_s * 0.3**haste) ** 3)
    joined = (
        np.zeros(steps.first_note[-1] + 1) if slurred is None else np.asarray(slurred, dtype=float)
    )
    joins_next = joined[steps.first_note][step]
    joins_last = np.append(0, joined[steps.first_note])[step]
    accent = np.zeros(steps.first_note[-1] + 1) if accents is None else np.asarray(accents)
    accent = np.maximum.reduceat(accent, steps.first_note)[step]

    softness = 1.75 * (1 - attack) * (accent == 0)
    rise_s = np.minimum(
        length_s * (0.2 + 0.6 * mood.peak), playing.swell_s * (0.3 + 1.4 * mood.peak)
    )
    swell = -playing.swell * softness * (1 - 0.3 * joins_last) * _ease(age_s / rise_s)
    lean = 2.0 * (mood.peak - 0.5) * (age_s / length_s - 0.5)
    fall_s = np.minimum(length_s * (0.85 - 0.6 * mood.peak), playing.taper_s * (1.5 - mood.peak))
    falling = _ease(left_s / fall_s)
    release = -playing.release * (1 - 0.5 * joins_next) * falling
    # An attack needs a few frames to be heard as one; in a fast run it would be flutter.
    unhurried = np.clip((length_s + np.minimum(steps.gap_s[step], 0.3) - 0.2) / 0.3, 0, 1)
    bite = (accent + 2.2 * max(attack - 0.45, 0) * unhurried) * np.exp(-age_s / 0.25)
    within = long * (swell + lean + release) + bite + 0.3 * breath(age_s)

    since_entry_s = np.maximum(times_s - steps.phrase_start_s[step], 0)
    phrase_s = (steps.phrase_end_s - steps.phrase_start_s)[step]
    whole = phrase_s**2 / (phrase_s**2 + 0.5)  # a lone short note neither enters nor tapers
    entry = -playing.entry * softness * np.exp(-since_entry_s / playing.entry_s)
    breathing_space = 1 - np.exp(-steps.gap_s[step] / 0.25)
    closing = np.exp(-np.maximum(steps.phrase_end_s[step] - times_s, 0) / 0.5)
    taper = -playing.taper * (0.2 + 1.45 * mood.taper)
    taper *= long * breathing_space * falling + 0.3 * whole * closing

    movement = 0.99 * depth_of(mood, role)
    shape = movement * within + movement**0.5 * (whole * entry + taper) - playing.sag * long
    heard = times_s <= steps.end_s[step] + 1e-6
    shape = np.interp(times_s, times_s[heard], shape[heard])
    return _blurred(shape, times_s, _HAND_S * (1 + 5 * max(-haste, 0)))


def _blurred(shape: Floats, times_s: Floats, spread_s: float) -> Floats:
    """A hand has mass, and a calm one more. `times_s` are evenly spaced."""
    gap_s = times_s[1] - times_s[0] if len(times_s) > 1 else 1
    reach = int(3 * spread_s / gap_s) + 1
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) * gap_s / spread_s) ** 2)
    return np.convolve(np.pad(shape, reach, "edge"), bell / bell.sum(), "valid")


def _ease(progress: Floats) -> Floats:
    """From 1 down to 0, arriving gently."""
    return np.maximum(1 - progress, 0) ** 2
