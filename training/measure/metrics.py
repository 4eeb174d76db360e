"""Measures how near a curve comes to a phrase's own: the paper's measures, and shape."""

import importlib.util
import math
from collections.abc import Sequence

import numpy as np

from ...model.music.curve import Curve, Floats
from ...model.music.moods import MOODS
from ...model.music.notes import Note, end_of, sounding
from ...model.music.steps import steps_of
from ..data.dataset import Phrase

SAMPLE_GAP_S = 0.05
_FOLDS = 9
# Which quadrants make a class: all four, the bright ones (valence), the aroused ones.
MOOD_CLASSES = {"mood_4q": (1, 2, 3, 4), "mood_v": (1, 0, 0, 1), "mood_a": (1, 1, 0, 0)}


def sample_times(notes: Sequence[Note]) -> Floats:
    """Return times 50 ms apart from the first note to the last one's end, offset from the onset."""
    first_s = notes[0].start_s + min(SAMPLE_GAP_S, notes[0].length_s) / 2
    return np.arange(first_s, end_of(notes), SAMPLE_GAP_S)


def correlation(ours: Floats, theirs: Floats) -> float:
    """Return Pearson's r, or 0 if either series is flat."""
    if len(ours) < 2 or np.ptp(ours) < 1e-6 or np.ptp(theirs) < 1e-6:
        return 0.0
    return float(np.corrcoef(ours, theirs)[0, 1])


def shape(phrase: Phrase, curve: Curve, truth: Curve) -> float:
    """Return the shape score: the correlation of `curve` with `truth` while notes sound."""
    times_s = sample_times(phrase.notes)
    times_s = times_s[sounding(phrase.notes, times_s)]
    return correlation(curve.at(times_s), truth.held_at(times_s))


def written_shape(phrase: Phrase, curve: Curve) -> float:
    """Return the shape score against a score's written dynamics.

    It is NaN without them, with too few hairpins, or for a phrase outside 3 to 20 s.
    """
    length_s = end_of(phrase.notes) - phrase.notes[0].start_s
    if phrase.written is None or (phrase.row.marked or 0) < 0.25 or not 3 <= length_s <= 20:
        return math.nan
    return shape(phrase, curve, phrase.written)


def note_depths(phrase: Phrase, curve: Curve) -> list[float]:
    """Return the curve's range within each note of a second or more; none for a chordal phrase."""
    steps = steps_of(phrase.notes)
    spans_s = zip(steps.start_s, steps.end_s, strict=True) if steps.voices.mean() < 1.3 else ()
    inside = (
        np.arange(start_s + 0.03, end_s - 0.03, SAMPLE_GAP_S)
        for start_s, end_s in spans_s
        if end_s - start_s >= 1
    )
    return [float(np.ptp(curve.held_at(times_s))) for times_s in inside]


def steps_apart(phrase: Phrase, curve: Curve, other: Curve) -> float:
    """Return the mean absolute difference of two curves, in CC steps, while notes sound."""
    times_s = sample_times(phrase.notes)
    differences = np.abs(curve.at(times_s) - other.at(times_s))
    return float(differences[sounding(phrase.notes, times_s)].mean())


def rmse(phrase: Phrase, curve: Curve) -> float:
    """Return the root mean squared error of `curve` against the phrase's own, rests included."""
    times_s = sample_times(phrase.notes)
    return float(np.sqrt(np.mean((curve.at(times_s) - phrase.curve.held_at(times_s)) ** 2)))


def mood_features(values: Floats) -> list[float]:
    """Return eight statistics of a curve for the mood classifier: its level, turns and bends."""
    moving = values[np.append(True, np.diff(values) != 0)]
    turns = np.diff(np.sign(np.diff(moving)))
    peaks = np.append(moving[1:-1][turns < 0], values.max())
    troughs = np.append(moving[1:-1][turns > 0], values.min())
    bends = np.diff(np.pad(values, 1, "edge"), 2)
    turn_rate = np.count_nonzero(turns) / (len(values) * SAMPLE_GAP_S)
    extremes = [peaks.mean(), troughs.mean(), np.append(peaks, troughs).std(), turn_rate]
    return [values.mean(), values.std(), *extremes, np.abs(bends).mean(), bends.std()]


def mood_accuracies(
    phrases: Sequence[Phrase], sampled: Sequence[Floats]
) -> dict[str, float | None]:
    """Return how accurately an SVM tells mood from curve; None without labels or scikit-learn."""
    found: dict[str, float | None] = dict.fromkeys(MOOD_CLASSES)
    moods = [MOODS.get(phrase.row.settings.mood) for phrase in phrases]
    if not any(moods) or not importlib.util.find_spec("sklearn"):
        return found
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler
    from sklearn.svm import SVC

    features = [mood_features(np.rint(v)) for v, mood in zip(sampled, moods, strict=True) if mood]
    for name, class_of in MOOD_CLASSES.items():
        classes = [class_of[mood.quadrant - 1] for mood in moods if mood]
        if np.count_nonzero(np.bincount(classes) >= _FOLDS) >= 2:
            classifier = make_pipeline(MinMaxScaler(), SVC(C=10, gamma=1))
            folds = KFold(_FOLDS, shuffle=True, random_state=0)
            found[name] = float(cross_val_score(classifier, features, classes, cv=folds).mean())
    return found
