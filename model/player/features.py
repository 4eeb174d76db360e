"""Builds the player's inputs for each frame, from the notes known so far and the settings."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..music.curve import Floats
from ..music.instruments import INSTRUMENT_NAMES, INSTRUMENTS
from ..music.moods import MOOD_NAMES, NEUTRAL, mood_named
from ..music.notes import PHRASE_REST_S
from ..music.roles import ROLE_NAMES
from ..music.steps import PASSAGE_REST_S, Steps, bow, breath

FULL_KNOWLEDGE_S = 8.0  # no feature looks further ahead

_FAMILIES = ("string", "woodwind", "brass")
_PAST_S = np.array([0.6, 2.0, 7.0])
_AHEAD_S = np.array([0.0, 0.5, 1.5, 3.0, 6.0])
_EDGES_S = np.concatenate((-_PAST_S[::-1], _AHEAD_S))[:, None]

NOTE_FEATURES = 61
QUALITIES = slice(NOTE_FEATURES, NOTE_FEATURES + 4)
LABELS = (*INSTRUMENT_NAMES, *_FAMILIES, *ROLE_NAMES, *MOOD_NAMES)
INPUTS = QUALITIES.stop + len(LABELS)
# Only older models hear velocities, the breath and the register. Doublings then move as one.
UNUSED_COLUMNS = [0, 1, 2, 13, 15, 16]

Frames = NDArray[np.float32]


@lru_cache(maxsize=1024)
def conditions(instrument: str, role: str, mood: str) -> Frames:
    """Encode the settings as inputs: the mood's four qualities, then a flag for each label.

    `auto` gives zeros. Only players of model files 1 to 3 hear these; later ones have styles.
    """
    qualities = 3 * (np.array(mood_named(mood)[3:]) - NEUTRAL[3:])
    family = INSTRUMENTS[instrument].family if instrument in INSTRUMENTS else ""
    flags = [label in (instrument, family, role, mood) for label in LABELS]
    return np.array([*qualities, *flags], dtype=np.float32)


def features_of(steps: Steps, times_s: Floats, horizon_s: float, centre: float | Floats) -> Frames:
    """Return a track's note features, [frames, NOTE_FEATURES], looking `horizon_s` ahead.

    Each frame sees only the passage nearest to it. `centre` is the instrument's central pitch.
    """
    first, last = steps.passage_at(times_s)
    passage = Passage(first, last, steps.start_s[first])
    columns = note_features(steps, times_s, np.array([horizon_s]), passage, np.asarray(centre))
    return np.array(columns, dtype=np.float32).T


class Passage(NamedTuple):
    """The passage that each frame may see: its first and last step, and its start time."""

    first: np.ndarray
    last: np.ndarray
    began_s: Floats


def centre_of(instrument: str) -> float:
    """Return the pitch a little below the middle of an instrument's range, or 66 if unknown."""
    known = INSTRUMENTS.get(instrument)
    return 0.6 * known.lowest + 0.4 * known.highest if known else 66


def note_features(
    steps: Steps, times_s: Floats, horizon_s: Floats, passage: Passage, centre: Floats
) -> list[Floats]:
    """Return the NOTE_FEATURES input columns, each with a value for every one of `times_s`.

    Nothing later than its horizon affects a frame. The arguments after `times_s` hold a value for
    each frame, or one for all.
    """
    horizon_s = np.minimum(horizon_s, FULL_KNOWLEDGE_S)
    now = times_s + 1e-5  # an onset on a frame counts as begun, despite float error
    step = np.maximum(steps.index_at(now), passage.first)
    # Both halves take their averages from one pass over the same windows.
    edges_s = now + np.minimum(_EDGES_S, horizon_s)
    edges_s = np.minimum(np.maximum(edges_s, passage.began_s), steps.end_s[passage.last])
    rates = np.array((np.ones(len(steps.pitch)), steps.pitch, steps.velocity))
    totals = np.concatenate(
        (steps.integrals(rates, edges_s), [steps.start_s.searchsorted(edges_s)])
    )
    return [
        *_past_features(steps, now, step, passage, centre, totals[:, 3:4] - totals[:, 2::-1]),
        *_future_features(
            steps, now, step, passage.last, horizon_s, totals[:, 4:] - totals[:, 3:-1]
        ),
    ]


def log_time(seconds: Floats) -> Floats:
    """Scale a duration logarithmically as a network input, after clipping it to 0 to 8 s."""
    return np.log1p(np.minimum(np.maximum(seconds, 0), FULL_KNOWLEDGE_S) * 8) / 2


def _scaled_interval(semitones: Floats) -> Floats:
    """Squash an interval in semitones to a network input between -1.5 and 1.5."""
    return np.tanh(semitones / 7) * 1.5


def _past_features(
    steps: Steps, now: Floats, step: np.ndarray, passage: Passage, centre: Floats, past: Floats
) -> list[Floats]:
    """Return the feature columns for the current note and those before it.

    `past` holds the sounded time, pitch sum, velocity sum and onset count in each past window.
    """
    sounded_s, pitch_sum, velocity_sum, onsets = past  # [window, frame]
    back = np.maximum(step - np.arange(3)[:, None], passage.first)  # this step and the two before
    starts_s, ends_s, pitches = steps.start_s[back], steps.end_s[back], steps.pitch[back]
    recent = starts_s[:-1] > now - _PAST_S[-1]  # older notes may not be in a live request
    pitch, velocity = pitches[0], steps.velocity[step]
    age_s = np.maximum(now - starts_s[0], 0)
    sounds = now <= ends_s[0]
    phrase_s = np.maximum(now - steps.phrase_start_s[step], 0)
    mean_velocity = (velocity_sum + 0.05 * velocity) / (sounded_s + 0.05)
    mean_pitch = (pitch_sum + 0.02 * pitch) / (sounded_s + 0.02)
    spans_s = np.array((age_s, now - ends_s[0], phrase_s, now - passage.began_s))
    return [
        (mean_velocity[1] - 80) / 20,
        (velocity - mean_velocity[1]) / 15,
        (mean_velocity[0] - mean_velocity[2]) / 15,
        sounds,
        *log_time(spans_s),
        *np.exp(-age_s / np.array([[0.12], [0.4], [1.2]])),
        *np.exp(-phrase_s / np.array([[0.3], [1.0]])),
        breath(age_s) * sounds,
        bow(age_s) * sounds,
        (pitch - 66) / 15,
        (pitch - centre) / 10,
        np.log(np.minimum(steps.voices[step], 6)),
        *(_scaled_interval(pitches[:-1] - pitches[1:]) * recent),
        *(log_time(starts_s[:-1] - starts_s[1:]) * recent),
        log_time(starts_s[0] - ends_s[1]) * recent[0],
        *_scaled_interval(pitch - mean_pitch),
        *(np.log1p(onsets / _PAST_S[:, None]) - 1),
        *(sounded_s[1:] / _PAST_S[1:, None]),
    ]


def _future_features(
    steps: Steps, now: Floats, step: np.ndarray, last: np.ndarray, horizon_s: Floats, ahead: Floats
) -> list[Floats]:
    """Return the feature columns for what is known ahead: note and phrase ends, and coming notes.

    `ahead` holds the sounded time, pitch sum, velocity sum and onset count in each future window.
    """
    sounded_s, pitch_sum, _, onsets = ahead
    widths_s = (_AHEAD_S[1:] - _AHEAD_S[:-1])[:, None]
    known_s = now + horizon_s
    start_s, end_s, pitch = steps.start_s[step], steps.end_s[step], steps.pitch[step]
    ends = end_s <= known_s
    until_s = np.minimum(end_s, known_s)
    length_s, left_s = np.maximum(until_s - start_s, 1e-3), np.maximum(until_s - now, 0)
    gap_s = np.minimum(np.where(step == last, np.inf, end_s + steps.gap_s[step]), known_s) - until_s
    coming = np.minimum(after := step + np.array([[1], [2]]), last)
    comes = (after <= last) & (steps.start_s[coming] <= known_s)
    next_length_s = np.minimum(steps.end_s[coming[0]], known_s) - steps.start_s[coming[0]]
    closes = steps.phrase_end_s[step] + PHRASE_REST_S <= known_s
    close_s = np.where(closes, np.maximum(steps.phrase_end_s[step] - now, 0), horizon_s)
    finishes = steps.end_s[last] + PASSAGE_REST_S <= known_s
    return [
        np.zeros(len(now)) + horizon_s / (horizon_s + 1),
        ends,
        *log_time(np.array((length_s, left_s, gap_s, close_s, next_length_s * comes[0]))),
        *(ends * np.exp(-left_s / np.array([[0.15], [0.6]]))),
        ends * (1 - left_s / length_s),
        1 - np.exp(-gap_s / 0.25),
        *(_scaled_interval(steps.pitch[coming] - pitch) * comes),
        closes,
        *(closes * np.exp(-close_s / np.array([[0.5], [2.0]]))),
        finishes,
        finishes * np.exp(-np.abs(steps.end_s[last] - now) / 2),
        *_scaled_interval((pitch_sum - pitch * sounded_s) / (sounded_s + 0.05)),
        *np.log1p(onsets / widths_s),
        *(sounded_s / widths_s),
    ]
