"""Computes the gesture, the shape within notes, by rule: entry, swell, accent and taper.

It is in levels around 0. The player learns its plain gesture from people, but their curves have no
mood or role labels, so this rule says how moods and roles depart from it. It is also a baseline,
and part of the curves that the paper's model learns from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.music.curve import Floats, blurred, ramp
from ...model.music.instruments import AUTO, INSTRUMENTS
from ...model.music.moods import NEUTRAL, Mood
from ...model.music.steps import Steps, bow


class GestureStyle(NamedTuple):
    """An instrument family's gesture parameters. Depths are in levels, for a long, neutral note."""

    entry: float = 1.3  # how far under the line a phrase begins
    entry_s: float = 0.4
    swell: float = 1.0  # how far under the line each note begins
    swell_s: float = 0.8
    release: float = 0.5  # how far a note falls before the next one
    taper: float = 1.6  # and before a rest
    taper_s: float = 2.3
    long_s: float = 0.7  # a note this long gets half of these depths
    sag: float = 0.15  # how far long notes lie under fast ones


# Tuned for shape on the train splits of the reference curves. The entries are deeper than
# that gave, so that a phrase which opens on its highest note still enters softly.
_STYLES = {
    "": GestureStyle(),
    "string": GestureStyle(swell=1.7, release=0.35, taper=1.3, taper_s=1.5),
    "woodwind": GestureStyle(entry=1.1, entry_s=0.5, swell=0.5, release=0.7, taper=1.8),
    "brass": GestureStyle(entry=1.1, entry_s=0.6, swell=0.6, swell_s=1.1, release=0.35),
}
# A bass or a pad moves little, and a riff has strong attacks.
_ROLE_MOVEMENT = {"accompaniment": 0.85, "bass": 0.6, "pad": 0.7, "riff": 1.3, "sub_melody": 0.85}
_ROLE_ATTACK = {"accompaniment": 0.15, "bass": 0.2, "pad": -0.3, "riff": 0.4}
_ROLE_AGILITY = {"bass": -0.1, "pad": -0.5, "sub_melody": -0.1}
_SMOOTHING_S = 0.06
_ARCH_LEVELS, _HEIGHT_LEVELS = 0.3, 0.5


def depth_of(mood: Mood, role: str = AUTO) -> float:
    """Return the factor by which a mood and a role scale the movement within notes."""
    return float(9 ** (mood.movement - NEUTRAL.movement)) * _ROLE_MOVEMENT.get(role, 1)


def random_mood(rng: np.random.Generator) -> Mood:
    """Return a mood with random qualities, as an invented player might have."""
    movement, attack, taper, peak = rng.random(4).tolist()
    return NEUTRAL._replace(movement=movement, attack=attack, taper=taper, peak=peak)


def swelling(steps: Steps, times_s: Floats) -> Floats:
    """Return the swells that composers describe: over the phrase, to high notes and in long ones.

    A phrase enters well under its peak, peaks just before its middle, and falls away at its end.
    """
    step, gap_s = steps.index_at(times_s), _gap_s(times_s)
    start_s, end_s = steps.phrase_start_s[step], steps.phrase_end_s[step]
    place = ((times_s - start_s) / (end_s - start_s + 1e-6)).clip(0, 1)
    arch = np.sin(np.pi * place**0.85) - 0.64
    arch *= ramp(end_s - start_s, 0.4, 1.5) * (1 - 0.7 * ramp(end_s - start_s, 8, 16))
    pitch = blurred(steps.pitch[step], 0.3 / gap_s)
    height = np.tanh((pitch - blurred(pitch, 3 / gap_s)) / 5)
    within = blurred(gesture(steps, times_s, "string_violin"), 0.1 / gap_s)
    is_heard = times_s <= steps.end_s[step]
    within -= within[is_heard].mean() * float(ramp(end_s - start_s, 0.4, 1.5).mean())
    return within + _ARCH_LEVELS * arch + _HEIGHT_LEVELS * height


def _agility(mood: Mood, role: str) -> float:
    """Return how agile a mood and role are, 0 if neutral. Higher values shape shorter notes."""
    return mood.movement - NEUTRAL.movement + _ROLE_AGILITY.get(role, 0)


def gesture(
    steps: Steps,
    times_s: Floats,
    instrument: str,
    role: str = AUTO,
    mood: Mood = NEUTRAL,
    accents: Sequence[float] | None = None,
    slurred: Sequence[bool] | None = None,
) -> Floats:
    """Return the rule's gesture at `times_s`, in levels around 0.

    `accents` gives each note's accent in levels, and `slurred` whether it joins the next.
    """
    style = _STYLES[INSTRUMENTS[instrument].family if instrument in INSTRUMENTS else ""]
    attack = min(max(mood.attack + _ROLE_ATTACK.get(role, 0), 0), 1)
    step = steps.index_at(times_s)
    length_s = np.maximum(steps.end_s - steps.start_s, 0.01)[step]
    age_s = np.clip(times_s - steps.start_s[step], 0, length_s)
    left_s = length_s - age_s
    agility = _agility(mood, role)
    long = length_s**3 / (length_s**3 + (style.long_s * 0.3**agility) ** 3)
    joined = (
        np.zeros(steps.first_note[-1] + 1) if slurred is None else np.asarray(slurred, dtype=float)
    )
    joins_next = joined[steps.first_note][step]
    joins_last = np.append(0, joined[steps.first_note])[step]
    accent = np.zeros(steps.first_note[-1] + 1) if accents is None else np.asarray(accents)
    accent = np.maximum.reduceat(accent, steps.first_note)[step]

    softness = 1.75 * (1 - attack) * (accent == 0)
    rise_s = np.minimum(length_s * (0.2 + 0.6 * mood.peak), style.swell_s * (0.3 + 1.4 * mood.peak))
    swell = -style.swell * softness * (1 - 0.3 * joins_last) * _ease(age_s / rise_s)
    lean = 2.0 * (mood.peak - 0.5) * (age_s / length_s - 0.5)
    fall_s = np.minimum(length_s * (0.85 - 0.6 * mood.peak), style.taper_s * (1.5 - mood.peak))
    falling = _ease(left_s / fall_s)
    release = -style.release * (1 - 0.5 * joins_next) * falling
    # An attack needs a few frames to be heard as one; in a fast run it would be flutter.
    unhurried = np.clip((length_s + np.minimum(steps.gap_s[step], 0.3) - 0.2) / 0.3, 0, 1)
    bite = (accent + 2.2 * max(attack - 0.45, 0) * unhurried) * np.exp(-age_s / 0.25)
    within = long * (swell + lean + release) + bite + 0.7 * bow(age_s)

    since_entry_s = np.maximum(times_s - steps.phrase_start_s[step], 0)
    phrase_s = (steps.phrase_end_s - steps.phrase_start_s)[step]
    whole = phrase_s**2 / (phrase_s**2 + 0.5)  # a lone short note neither enters nor tapers
    entry = -style.entry * softness * np.exp(-since_entry_s / style.entry_s)
    breathing_space = 1 - np.exp(-steps.gap_s[step] / 0.25)
    closing = np.exp(-np.maximum(steps.phrase_end_s[step] - times_s, 0) / 0.5)
    taper = -style.taper * (0.2 + 1.45 * mood.taper)
    taper *= long * breathing_space * falling + 0.3 * whole * closing

    movement = 0.99 * depth_of(mood, role)
    shape = movement * within + movement**0.5 * (whole * entry + taper) - style.sag * long
    heard = times_s <= steps.end_s[step] + 1e-6
    shape = np.interp(times_s, times_s[heard], shape[heard])
    return blurred(shape, _SMOOTHING_S * (1 + 5 * max(-agility, 0)) / _gap_s(times_s))


def _gap_s(times_s: Floats) -> float:
    """Return the time between evenly spaced times."""
    return float(times_s[1] - times_s[0]) if len(times_s) > 1 else 1.0


def _ease(progress: Floats) -> Floats:
    """Return a quadratic ease-out, which falls from 1 to 0 as `progress` goes from 0 to 1."""
    return np.maximum(1 - progress, 0) ** 2
