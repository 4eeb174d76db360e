"""Scores imitation: a track's first phrases keep a person's curve, and the rest are imitated."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...model.curves.ask.instructions import user_move_spans
from ...model.curves.own_values import own_values
from ...model.curves.performer import Performer
from ...model.music.controllers import CONTROL
from ...model.music.curve import Curve, Floats
from ...model.music.direction import Direction
from ...model.music.notes import end_of, sounding
from ...model.music.piece import Piece, Track
from ...model.music.settings import MOD_WHEEL, Settings
from ...model.music.steps import steps_of
from ...model.music.strip import Strip
from ..data.dataset import Phrase
from ..progress import progress
from . import metrics
from .playing import dynamics_curves

_EXAMPLES, _MIN_PHRASES = 4, 6
_APART_S = 24  # so that a phrase's velocities do not count for the next


def imitation_shapes(
    performer: Performer, phrases: Sequence[Phrase], variation: float, seed: int
) -> dict[str, float]:
    """Return the mean shape score of imitated phrases, by how many examples were shown.

    It scores each track's phrases from the fifth on, and also the examples when played again.
    """
    groups = defaultdict(list)
    for phrase in (each for each in phrases if each.written is None):
        groups[phrase.piece, phrase.row.settings.instrument].append(phrase)
    found: dict[str, list[float]] = defaultdict(list)
    for group in progress([x for x in groups.values() if len(x) >= _MIN_PHRASES], "imitating"):
        instrument = group[0].row.settings.instrument
        settings = Settings(instrument, variation=variation, seed=seed, fill=True, imitate=True)
        for count in (0, 1, 2, _EXAMPLES):
            curves = _imitated_curves(performer, group[:count], group[_EXAMPLES:], settings)
            found[f"{count} shown"] += [metrics.shape(x, curve, x.curve) for x, curve in curves]
        examples = group[:_EXAMPLES]
        for phrase, curve in _imitated_curves(performer, examples, examples, settings):
            found["a shown phrase again"].append(metrics.shape(phrase, curve, phrase.curve))
            if len(times_s := _example_times(phrase)):
                shape = metrics.correlation(curve.at(times_s), phrase.curve.held_at(times_s))
                found["its kept bars again"].append(shape)
    return {name: float(np.mean(shapes)) for name, shapes in found.items()}


def _example_times(phrase: Phrase) -> Floats:
    """Return the sample times that serve as an example: notes sound and the controller moves."""
    times_s = metrics.sample_times(phrase.notes)
    spans = user_move_spans(own_values(phrase.curve), steps_of(phrase.notes))
    is_kept = np.sum([(times_s >= x.from_s) & (times_s < x.to_s) for x in spans], axis=0) > 0
    return times_s[is_kept & sounding(phrase.notes, times_s)]


def _imitated_curves(
    performer: Performer, shown: Sequence[Phrase], asked: Sequence[Phrase], settings: Settings
) -> list[tuple[Phrase, Curve]]:
    """Perform `shown`, with their curves, then `asked` on one track. Return `asked`'s curves."""
    phrases = [*shown, *asked]
    starts_s = np.cumsum([0, *(np.ceil(end_of(x.notes)) + _APART_S for x in phrases)])
    notes = [np.add(x.notes, (at_s, 0, 0, 0)) for x, at_s in zip(phrases, starts_s, strict=False)]
    events = [
        (2 * (at_s + time_s), CONTROL, MOD_WHEEL, value)
        for phrase, at_s in zip(shown, starts_s, strict=False)
        # A 0 in the rest hands the level back to the conductor.
        for time_s, value in (
            *zip(phrase.curve.times_s, phrase.curve.values, strict=True),
            (end_of(phrase.notes) + _APART_S / 2, 0),
        )
    ]
    track = Track("", "", np.concatenate(notes) * (2, 2, 1, 1), np.reshape(events, (-1, 4)))
    direction = Direction(Strip(settings, is_forced=True))
    curve = dynamics_curves(performer.perform(Piece((track,)), direction)).get(
        "", Curve.of([0], [64])
    )
    pairs = zip(asked, starts_s[len(shown) :], strict=False)
    return [(phrase, curve.shifted(-at_s)) for phrase, at_s in pairs]
