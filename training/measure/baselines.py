"""Makes baseline curves by simple rules. A model is only useful if it beats all of them."""

from collections.abc import Callable

import numpy as np

from ...model.curves.levels import MEAN_PLACE, value_range
from ...model.music.curve import Curve, Floats
from ...model.music.notes import end_of, sounding, split_at_rests
from ...model.music.steps import Steps, steps_of
from ..data.dataset import Phrase
from ..data.gesture import gesture
from .metrics import sample_times

_POINT_GAP_S, _FITTED_GAP_S = 0.05, 0.0125
_EXPONENTS = np.geomspace(0.5, 2.2, 25)


def _arch(phrase: Phrase, times_s: Floats) -> Floats:
    """Return half a sine wave across the phrase, from 0 up to 1 and back."""
    return np.sin(np.linspace(0, np.pi, len(times_s)))


def _rule_following(column: Callable[[Steps], Floats]) -> Callable[[Phrase, Floats], Floats]:
    """Return a rule whose curve is a smoothed column of the steps."""

    def follow(phrase: Phrase, times_s: Floats) -> Floats:
        steps = steps_of(phrase.notes)
        values = column(steps)[steps.index_at(times_s)]
        blur = np.hanning(13)  # 0.6 s: unsmoothed steps would be too easy to beat
        return np.convolve(np.pad(values, 6, "edge"), blur / blur.sum(), "valid")

    return follow


def _normalised(values: Floats) -> Floats:
    """Return the values scaled to span 0 to 1, or all 0.5 if they are flat."""
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 else np.full(len(values), 0.5)


RULES: dict[str, Callable[[Phrase, Floats], Floats]] = {
    "flat": lambda phrase, times_s: np.zeros(len(times_s)),
    "arch": _arch,
    "pitch": _rule_following(lambda steps: steps.pitch),
    "velocity": _rule_following(lambda steps: steps.velocity),
    "arch plus pitch": lambda *given: (
        _normalised(_arch(*given)) + _normalised(RULES["pitch"](*given))
    ),
    "entry, swell, taper": lambda phrase, times_s: gesture(
        steps_of(phrase.notes), times_s, phrase.row.settings.instrument
    ),
}


def by_rule(name: str, phrase: Phrase) -> Curve:
    """Return the named baseline's curve for a phrase, scaled to the phrase's min and max."""
    times_s = np.arange(phrase.notes[0].start_s, end_of(phrase.notes) + _POINT_GAP_S, _POINT_GAP_S)
    low, high = value_range(phrase.row.settings)
    return Curve(times_s, low + (high - low) * _normalised(RULES[name](phrase, times_s)))


def stretched_to_range(curve: Curve, phrase: Phrase) -> Curve:
    """Return the curve stretched in a straight line to the phrase's min and max."""
    heard = curve.at(sample_times(phrase.notes))
    low, high = value_range(phrase.row.settings)
    unit = (curve.values - heard.min()) / np.ptp(heard) if np.ptp(heard) else MEAN_PLACE
    return Curve(curve.times_s, low + (high - low) * np.clip(unit + 0 * curve.values, 0, 1))


def fitted_to_range(curve: Curve, phrase: Phrase) -> Curve:
    """Return the curve stretched to the phrase's min and max, and bent to the usual mean."""
    phrases = split_at_rests(phrase.notes)
    times_s = np.concatenate([np.arange(x[0].start_s, end_of(x), _FITTED_GAP_S) for x in phrases])
    values, heard = curve.at(times_s), sounding(phrase.notes, times_s)
    unit = np.full(len(values), MEAN_PLACE)
    if heard.any() and np.ptp(values[heard]) > 1e-6:
        unit = np.clip((values - values[heard].min()) / np.ptp(values[heard]), 0, 1)
        means = (unit[heard] ** _EXPONENTS[:, None]).mean(axis=1)
        unit **= np.interp(-MEAN_PLACE, -means, _EXPONENTS)
    low, high = value_range(phrase.row.settings)
    return Curve(times_s, low + (high - low) * unit)
