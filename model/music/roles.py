"""Names MID-FiLD's six track roles, and guesses one from the notes."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from .notes import Note

ROLE_NAMES = ("accompaniment", "bass", "main_melody", "pad", "riff", "sub_melody")

ROLE_ALIASES = {
    "accomp": "accompaniment",
    "bass_line": "bass",
    "chords": "pad",
    "counter_melody": "sub_melody",
    "countermelody": "sub_melody",
    "lead": "main_melody",
    "main": "main_melody",
    "melody": "main_melody",
    "ostinato": "riff",
    "sub": "sub_melody",
    "submelody": "sub_melody",
}

_CHORD_SPREAD_S = 0.04


def guess_role(notes: Sequence[Note]) -> str:
    """Guess a track's role from the pace, register and chords of its notes, in time order.

    It never gives sub_melody, which one track alone cannot tell from the main melody.
    """
    onsets = [b for a, b in pairwise(notes) if b.start_s - a.start_s > _CHORD_SPREAD_S]
    if len(onsets) < 2:
        return "pad" if len(notes) > 3 else "main_melody"
    pace_s = median(b.start_s - a.start_s for a, b in pairwise(onsets))
    chordal = len(notes) > 1.8 * (len(onsets) + 1)
    pitches = [note.pitch for note in onsets]
    if not chordal and median(pitches) < 50:
        return "bass"
    if pace_s > (0.8 if chordal else 1.6):
        return "pad"
    if chordal or sum(a == b for a, b in pairwise(pitches)) > len(pitches) / 2:
        return "accompaniment"
    figures = set(zip(pitches, pitches[1:], pitches[2:], strict=False))
    if pace_s < 0.3 and len(pitches) >= 12 and len(figures) < len(pitches) / 3:
        return "riff"
    return "main_melody"
