"""Turns movements into frames for training the conductor, with random re-orchestration.

The scores are orchestras, quartets and songs, but a user's cue may have any instruments.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.conductor import features
from ...model.conductor.signals import signals
from ...model.curves.levels import MIDDLE_LEVEL
from ...model.engine import CONDUCTOR_FRAME_S, Voice
from ...model.music.curve import Curve, Floats
from ...model.music.instruments import AUTO, INSTRUMENTS
from ..data.ensembles import Ensemble

_MARGIN_FRAMES = int(features.PAST_S / 0.17)
_REST_WEIGHT = 0.1  # a frame in a rest sets the level at which the music comes back
_RESCORED_SHARE = {"orchestra": 0.4, "chamber": 0.25, "solo": 0.7}
_WINDS = ("flute", "oboe", "clarinet", "bassoon", "horn", "horn", "trumpet", "trombone")
_STRINGS = ("string_violin", "string_viola", "string_cello", "string_double_bass")


@dataclass(frozen=True)
class Arrangement:
    """One version of a movement in frames: the conductor's input signals and target levels."""

    times_s: Floats
    signals: Floats
    heard: np.ndarray
    bar_lines_s: Floats
    targets: Floats  # [frames, 2]: the level from the middle, and its weight

    def inputs(self, horizon_s: float, first: int, stop: int, has_metre: bool = True) -> np.ndarray:
        """Return the network's inputs for frames `first` to `stop`, with that much look-ahead."""
        near = slice(max(first - _MARGIN_FRAMES, 0), stop + _MARGIN_FRAMES)
        wanted = slice(first - near.start, stop - near.start)
        given = self.signals[near], self.heard[near], self.times_s[near]
        return features.inputs(*given, self.bar_lines_s if has_metre else (), horizon_s, wanted)

    def spliced(self, frames: int, rng: np.random.Generator) -> "Arrangement":
        """Return four random passages joined, to teach that the level jumps with the texture."""
        lengths = np.diff([0, *np.sort(rng.integers(frames, size=3)), frames])
        chosen = [rng.integers(len(self.times_s)) + np.arange(length) for length in lengths]
        rows, gap_s = np.concatenate(chosen) % len(self.times_s), np.diff(self.times_s).mean()
        columns = self.signals[rows], self.heard[rows], np.zeros(0), self.targets[rows]
        return Arrangement(gap_s * np.arange(frames), *columns)


def arranged(ensemble: Ensemble, rng: np.random.Generator | None = None) -> Arrangement:
    """Return a movement in frames. With `rng`, vary its instruments, tempo, key and timing."""
    voices, written, stretch = list(ensemble.voices), list(ensemble.written), 1.0
    times_s = np.arange(0, ensemble.end_s, CONDUCTOR_FRAME_S)
    if rng is not None:
        stretch, chosen = float(np.exp(rng.normal(0, 0.13))), _random_voice_indices(ensemble, rng)
        voices = _varied([voices[index] for index in chosen], stretch, rng)
        written = [written[index] for index in chosen]
        times_s = _random_frame_times(ensemble.bar_lines_s * stretch, ensemble.end_s * stretch, rng)
    found, heard = signals(voices, times_s)
    targets = _targets(written, heard, times_s / stretch)
    if rng is not None and rng.random() < _RESCORED_SHARE[ensemble.size]:
        voices = _by_sections(voices) if ensemble.size == "orchestra" else _rescored(voices, rng)
        voices += [_steady_drums(times_s[-1], rng)] if rng.random() < 0.25 else []
        found, heard = signals(voices, times_s)
    lines_s = ensemble.bar_lines_s * stretch
    return Arrangement(times_s, found.astype(np.float32), heard, lines_s, targets)


def _targets(written: Sequence[Curve | None], heard: np.ndarray, times_s: Floats) -> Floats:
    """Return [frames, 2]: the sounding voices' mean level from the middle, and a loss weight.

    A rest takes the level of the next entry, with a low weight.
    """
    heard = heard[:, [bool(line) for line in written]]
    levels, counts = np.array([line.at(times_s) for line in written if line]).T, heard.sum(axis=1)
    level = (levels * heard).sum(axis=1) / np.maximum(counts, 1) - MIDDLE_LEVEL
    sounding = np.flatnonzero(counts)
    coming = np.minimum(sounding.searchsorted(np.arange(len(level))), len(sounding) - 1)
    # The frame after a note's end is still joined to the last of it, and must keep its level.
    is_released = np.append(False, counts[:-1] > 0) & (counts == 0)
    level = np.where(is_released, np.roll(level, 1), level[sounding[coming]])
    return np.stack((level, np.where((counts > 0) | is_released, 1, _REST_WEIGHT)), axis=1)


def _by_sections(voices: Sequence[Voice]) -> list[Voice]:
    """Merge the voices of each instrument into one, except for violins and unknown instruments."""
    sections = defaultdict(list)
    for index, voice in enumerate(voices):
        stays_apart = voice.instrument in (AUTO, "string_violin")
        sections[index if stays_apart else voice[1:]].append(voice)
    return [alike[0]._replace(notes=_merged_notes(alike)) for alike in sections.values()]


def _rescored(voices: Sequence[Voice], rng: np.random.Generator) -> list[Voice]:
    """Rescore for random winds and strings, with piano notes split by register and no drums."""
    tracks = [voice.notes for voice in voices if voice.kind == "sustained"]
    if len(tracks) > 3 and rng.random() < 0.6:
        tracks[1:3] = [_merged_notes([Voice(notes, AUTO, "sustained") for notes in tracks[1:3]])]
    for notes in (voice.notes for voice in voices if voice.kind == "struck"):
        register = np.digitize(notes[:, 2], (rng.integers(46, 54), rng.integers(62, 72)))
        tracks += [notes[register == band] for band in np.unique(register)]
    tracks += [tracks[index] for index in rng.integers(len(tracks), size=rng.integers(3))]
    return [Voice(notes, _random_instrument(notes, rng), "sustained") for notes in tracks]


def _random_instrument(notes: Floats, rng: np.random.Generator) -> str:
    """Return a random instrument whose range suits the notes' median pitch, or AUTO."""
    pitch, names = np.median(notes[:, 2]), (*_WINDS, *_STRINGS * 2)
    fits = [x for x in names if INSTRUMENTS[x].lowest + 7 < pitch < INSTRUMENTS[x].highest - 12]
    return str(rng.choice([*fits, AUTO]))


def _merged_notes(voices: Sequence[Voice]) -> Floats:
    """Return all the voices' notes in time order, without exact duplicates."""
    return np.unique(np.concatenate([voice.notes for voice in voices]), axis=0)


def _random_voice_indices(ensemble: Ensemble, rng: np.random.Generator) -> list[int]:
    """Return indices of voices, some dropped or repeated, and always one with a written level."""
    count = len(ensemble.voices)
    kept = rng.choice([1, rng.uniform(0.5, 0.9), min(5 / count, 1)], p=[0.68, 0.25, 0.07])
    copies = (rng.random(count) < kept).astype(int)
    copies[rng.choice([index for index, line in enumerate(ensemble.written) if line])] = 1
    if rng.random() < 0.2:
        copies *= rng.integers(1, 4, count)
    return list(np.repeat(np.arange(count), copies).tolist())


def _varied(voices: Sequence[Voice], stretch: float, rng: np.random.Generator) -> list[Voice]:
    """Return the voices time-stretched, and randomly transposed, humanised and left unnamed."""
    semitones, unnamed = rng.integers(-2, 3), rng.choice([0, 0.3, 1], p=[0.75, 0.12, 0.13])
    looseness_s = rng.choice([0, 0.008], p=[0.7, 0.3])
    varied = []
    for voice in voices:
        notes = voice.notes * (stretch, stretch, 1, 1)
        notes[:, 0] += rng.normal(0, looseness_s, len(notes))
        if looseness_s:
            notes[:, 1] *= rng.uniform(0.85, 1.05)
        notes[:, 2] = np.clip(notes[:, 2] + semitones, 0, 127)
        instrument = AUTO if rng.random() < unnamed else voice.instrument
        varied.append(Voice(notes[notes[:, 0].argsort(kind="stable")], instrument, voice.kind))
    return varied


def _steady_drums(length_s: float, rng: np.random.Generator) -> Voice:
    """Return a steady drum beat, to teach that drums need not mean a climax as in scores."""
    starts_s = np.arange(0, length_s, rng.uniform(0.12, 0.6))
    return Voice(np.array([(start_s, 0.1, 38, 80) for start_s in starts_s]), AUTO, "drums")


def _random_frame_times(lines_s: Floats, end_s: float, rng: np.random.Generator) -> Floats:
    """Return frame times with a random spacing and lead-in, half the time fitted to the bars."""
    gap_s, early = rng.uniform(0.18, 0.34), max(int(rng.integers(-30, 30)), 0)
    if rng.random() < 0.5 or len(lines_s) < 2:
        return np.arange(-(early + rng.random()) * gap_s, end_s + 3 * gap_s, gap_s)
    frames = np.append(0, np.maximum(np.rint(np.diff(lines_s) / gap_s), 1).cumsum())
    within_s = np.interp(np.arange(frames[-1]), frames, lines_s)
    after_s = np.arange(lines_s[-1], end_s + 3 * gap_s, gap_s)
    return np.concatenate((lines_s[0] + gap_s * np.arange(-early, 0), within_s, after_s))
