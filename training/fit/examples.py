"""Turns phrases into frames for training the player, with random tempo, key and articulation."""

from typing import NamedTuple

import numpy as np

from ...model.curves.ask.examples import values_at
from ...model.curves.levels import STEPS_PER_LEVEL
from ...model.engine import FRAME_S
from ...model.music.curve import Floats, blurred
from ...model.music.notes import LENGTH, PITCH, START
from ...model.music.steps import Steps, steps_of
from ...model.player import features
from ...model.player.features import FULL_KNOWLEDGE_S
from ..data.dataset import STORED_STEPS_PER_LEVEL, Phrase

_REST_WEIGHT = 0.05  # a frame in a rest still sets where the next note starts from
_MAX_FRAMES = 320
_JITTER_S = 0.05  # people's curves are smoothed by this much
_LONGEST_HOLD_S = 26.0
_LONE_SHARE, _LONE_NOTE_S = 0.2, (0.08, 1.5)


class FramedPhrase(NamedTuple):
    """A phrase in frames: the player's inputs, and the curve that it came with."""

    phrase: Phrase
    steps: Steps
    times_s: Floats
    seen: np.ndarray  # [2, frames, NOTE_FEATURES]: with the future known, and with it hidden
    levels: Floats  # a person's curve, or a score's written line, around 0
    weight: Floats

    @property
    def is_written(self) -> bool:
        """Whether the phrase comes from a score, and not from a person's curve."""
        return self.phrase.written is not None


def with_one_note_changed(phrase: Phrase, rng: np.random.Generator) -> Phrase:
    """Return a few of its notes with one held long, or a short one alone. Its curve won't fit."""
    notes = np.array(phrase.notes)
    if rng.random() < _LONE_SHARE:
        notes[0, LENGTH] = rng.uniform(*_LONE_NOTE_S)
        return phrase.with_notes(notes[:1])
    first = int(rng.integers(len(notes)))
    notes = notes[first : first + int(rng.integers(1, 9))]
    held_s, by_s = rng.choice(notes[:, START]), 2 * (_LONGEST_HOLD_S / 2) ** rng.random()
    ends_s = notes[:, START] + notes[:, LENGTH]
    is_later = notes[:, START] > held_s + 0.04
    notes[~is_later & (ends_s > held_s), LENGTH] += by_s
    notes[is_later, START] += by_s
    return phrase.with_notes(notes)


def framed(phrase: Phrase, rng: np.random.Generator | None = None) -> FramedPhrase:
    """Lay a phrase out in frames. With `rng`, it gets another tempo, key and articulation."""
    notes, stretch, horizon_s, gap_s, early = np.array(phrase.notes), 1.0, 0.0, FRAME_S, 0.0
    if rng is not None:
        stretch = rng.uniform(0.8, 1.25)
        horizon_s = rng.choice([0, rng.uniform(0.1, 4.5)], p=[0.72, 0.28])
        notes[:, :2] *= stretch
        notes[:, PITCH] += rng.integers(-2, 3)
        if rng.random() < 0.5:  # scores join their notes exactly, and MIDI seldom does
            notes[:, 1] -= np.minimum(notes[:, 1] * rng.uniform(0, 0.2), rng.uniform(0, 0.1))
        # Quantised notes begin on a frame.
        gap_s, early = rng.uniform(0.08, 0.125), rng.random() * (rng.random() < 0.7)
    steps = steps_of(notes)
    times_s = np.arange(steps.start_s[0] - early * gap_s, steps.end_s[-1] + gap_s, gap_s)
    times_s, centre = times_s[:_MAX_FRAMES], features.centre_of(phrase.row.settings.instrument)
    seen = [features.features_of(steps, times_s, x, centre) for x in (FULL_KNOWLEDGE_S, horizon_s)]

    # The frame before the first note sets the level at which it enters.
    heard_s = np.maximum(times_s, steps.start_s[0])
    heard = heard_s < steps.end_s[steps.index_at(heard_s)]
    if phrase.written is None:
        levels = values_at(phrase.curve, heard_s[heard] / stretch) / STEPS_PER_LEVEL
    else:
        levels = phrase.written.at(heard_s[heard] / stretch) / STORED_STEPS_PER_LEVEL
    levels = blurred(np.interp(times_s, times_s[heard], levels - levels.mean()), _JITTER_S / gap_s)
    weight = np.where(heard, 1, _REST_WEIGHT)
    return FramedPhrase(phrase, steps, times_s, np.array(seen, np.float16), levels, weight)
