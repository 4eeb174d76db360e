"""Turns phrases into frames for training the player, with random tempo, key and articulation."""

from dataclasses import dataclass

import numpy as np

from ...model.curves.examples import values_at
from ...model.curves.levels import STEPS_PER_LEVEL
from ...model.engine import FRAME_S
from ...model.music.curve import Floats
from ...model.music.instruments import AUTO
from ...model.music.steps import Steps, steps_of
from ...model.player import features
from ...model.player.features import FULL_KNOWLEDGE_S, NOTE_FEATURES, VELOCITY_COLUMNS
from ..data.dataset import STORED_STEPS_PER_LEVEL, Phrase
from ..data.gesture import gesture
from ..measure.metrics import sample_times

_REST_WEIGHT = 0.05  # a frame in a rest still sets where the next note starts from
_DRAWN_LEVELS = 3.5  # a person's curve is scaled to this many dynamic levels from min to max
_MAX_FRAMES = 320


@dataclass
class FramedPhrase:
    """A phrase in frames: the player's input features, and the target and its loss weights."""

    phrase: Phrase
    steps: Steps
    times_s: Floats
    seen: np.ndarray  # [2, frames, NOTE_FEATURES]: with the future known, and with it hidden
    goal: Floats  # in levels: the composer's line, or a person's whole curve
    weight: Floats
    ruled: Floats  # the gesture by rule, which a score does not hold

    @property
    def is_written(self) -> bool:
        """Return whether the phrase comes from a score, and not from a person's curve."""
        return self.phrase.written is not None

    @property
    def labels(self) -> tuple[str, str, str]:
        """Return the instrument, role and mood. For a score, the guessed last two become AUTO."""
        given = self.phrase.row.settings
        if self.is_written:
            return given.instrument, AUTO, AUTO
        return given.instrument, given.role, given.mood

    @property
    def spread_levels(self) -> float:
        """Return the standard deviation of the phrase's own curve, in levels."""
        values = self.phrase.curve.held_at(sample_times(self.phrase.notes))
        return float(values.std()) / STEPS_PER_LEVEL

    def inputs(self, live: bool, instrument: str, role: str, mood: str) -> features.Frames:
        """Return the network's inputs with those labels. `live` hides or limits the future."""
        frames = np.empty((len(self.times_s), features.INPUTS), dtype=np.float32)
        frames[:, :NOTE_FEATURES] = self.seen[int(live)]
        frames[:, NOTE_FEATURES:] = features.conditions(instrument, role, mood)
        return frames


def frame_times(steps: Steps, rng: np.random.Generator | None) -> Floats:
    """Return the times of the frames that span a phrase. `rng` varies their spacing and offset."""
    gap_s, early = FRAME_S, 0.0
    if rng is not None:  # quantised notes begin on a frame
        gap_s, early = rng.uniform(0.07, 0.14), rng.random() * (rng.random() < 0.7)
    times_s = np.arange(steps.start_s[0] - early * gap_s, steps.end_s[-1] + gap_s, gap_s)
    return times_s[:_MAX_FRAMES]


def framed(phrase: Phrase, rng: np.random.Generator | None = None) -> FramedPhrase:
    """Lay a phrase out in frames. With `rng`, it gets another tempo, key and articulation."""
    notes, stretch, horizon_s = np.array(phrase.notes), 1.0, 0.0
    if rng is not None:
        stretch = rng.uniform(0.85 if phrase.written else 0.65, 1.2)
        horizon_s = rng.choice([0, rng.uniform(0.1, 4.5)], p=[0.72, 0.28])
        notes[:, :2] *= stretch
        notes[:, 2] += rng.integers(-2, 3)
        if rng.random() < 0.5:  # scores join their notes exactly, and MIDI seldom does
            notes[:, 1] -= np.minimum(notes[:, 1] * rng.uniform(0, 0.2), rng.uniform(0, 0.1))
    steps = steps_of(notes)
    times_s, instrument = frame_times(steps, rng), phrase.row.settings.instrument
    seen = np.array(
        [
            features.features_of(steps, times_s, ahead_s, features.centre_of(instrument))
            for ahead_s in (FULL_KNOWLEDGE_S, horizon_s)
        ],
        dtype=np.float16,
    )
    seen[..., VELOCITY_COLUMNS] = 0  # velocities set the level, which the player does not predict

    # The frame before the first note sets the level at which it enters.
    heard_s = np.maximum(times_s, steps.start_s[0])
    heard = heard_s < steps.end_s[steps.index_at(heard_s)]
    if phrase.written is None:
        values = values_at(phrase.curve, heard_s / stretch)
        goal = (values - values[heard].mean()) * _DRAWN_LEVELS / max(np.ptp(values[heard]), 12)
    else:
        goal = (phrase.written.at(heard_s / stretch) - 64) / STORED_STEPS_PER_LEVEL
    weight = np.where(heard, 1, _REST_WEIGHT)
    ruled = gesture(steps, times_s, instrument)
    return FramedPhrase(phrase, steps, times_s, seen, goal, weight, ruled)
