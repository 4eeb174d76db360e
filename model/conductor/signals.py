"""Measures the ensemble at each frame: who plays, how high, how fast and in what harmony.

A frame includes the notes that sound on it or began since the frame before. No signal uses a
velocity, or anything later than its frame.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..engine import CONDUCTOR_FRAME_S as FRAME_S
from ..engine import Voice
from ..music.curve import Floats
from ..music.instruments import INSTRUMENTS
from ..music.steps import CHORD_SPREAD_S
from ..player.features import centre_of

_SECTIONS = (
    *("strings", "basses", "flutes", "reeds", "horns", "trumpets", "low brass", "others"),
    *("plucked", "struck", "drums"),
)
_SECTION_OF_FAMILY = {"string": "strings", "woodwind": "reeds", "brass": "trumpets"}
_SECTION_OF_INSTRUMENT = {
    "string_double_bass": "basses",
    "horn": "horns",
    **dict.fromkeys(("flute", "bamboo_flute", "whistle"), "flutes"),
    **dict.fromkeys(("trombone", "tuba"), "low brass"),
}
_STRUCK, _DRUMS = _SECTIONS.index("struck"), _SECTIONS.index("drums")
_LINKED_S = 2.0  # a note further back than this does not count as the previous one

SIGNALS = (
    "sounding",
    "parts",
    *_SECTIONS,
    *("attacks", "attacking share", "attacks together", "entries", "notes a part", "age"),
    *("height", "strain", "pace", "detached", "leap", "rise", "repeats", "chords", "struck height"),
    *("top", "bottom", "pitches", "pitch classes", "octaves", "harmonic change", "major", "minor"),
    *(f"harmony {number}" for number in range(1, 7)),
)

_CLASSES = np.arange(12)
_PITCH_CLASS = np.eye(12)[np.arange(128) % 12]
# The pitch classes' spectrum tells clusters, triads and sevenths apart, in any key.
_SPECTRUM = np.exp(2j * np.pi * np.outer(_CLASSES, np.arange(1, 7)) / 12)
_TRIADS = np.concatenate(
    [np.isin((_CLASSES[:, None] - _CLASSES) % 12, (0, third, 7)) for third in (4, 3)], axis=1
).astype(float)


@lru_cache(maxsize=256)
def _section_and_centre(instrument: str, kind: str) -> tuple[int, float]:
    """Return the index of a voice's orchestral section, and its central pitch, or 0 if unknown."""
    known = INSTRUMENTS.get(instrument)
    if kind == "drums":
        section = "drums"
    elif kind == "struck":
        section = "plucked" if known else "struck"
    elif known:
        section = _SECTION_OF_INSTRUMENT.get(instrument) or _SECTION_OF_FAMILY[known.family]
    else:
        section = "others"
    return _SECTIONS.index(section), centre_of(instrument) if known else 0


def signals(voices: Sequence[Voice], times_s: Floats) -> tuple[Floats, np.ndarray]:
    """Return the ensemble's signals, [frames, SIGNALS], and which voices sound, [frames, voices].

    Voices with no notes are left out.
    """
    voices = [voice for voice in voices if len(voice.notes)]
    count = len(times_s)
    if not voices:
        return np.zeros((count, len(SIGNALS))), np.zeros((count, 0), dtype=bool)
    sections, centres = np.array(
        [_section_and_centre(voice.instrument, voice.kind) for voice in voices]
    ).T
    owner = np.repeat(np.arange(len(voices)), [len(voice.notes) for voice in voices])
    start_s, length_s, pitch, _ = np.concatenate([voice.notes for voice in voices]).T
    widths_s = frame_widths(times_s)
    # A note on a frame counts as begun, and one that ends on it as over, however the floats fall.
    edges_s = np.append(times_s[0] - widths_s[0], times_s) + 1e-4
    begins = edges_s.searchsorted(start_s)
    stops = np.maximum(edges_s.searchsorted(start_s + length_s), begins + 1)
    spans = np.minimum(begins, count + 1), np.minimum(stops, count + 1)

    heard = _sum_sounding(spans, count, owner, len(voices)) > 0
    parts = heard.sum(axis=1)
    in_section = sections[:, None] == np.arange(len(_SECTIONS))
    by_section = heard.astype(float) @ in_section.astype(float)
    section = sections[owner]
    is_pitched = section != _DRUMS
    roll = _sum_sounding(spans, count, pitch.astype(int), 128, is_pitched) > 0

    firsts, transitions = _chord_transitions(owner, start_s, length_s, pitch)
    weights = np.array(
        (
            np.ones(len(pitch)),
            start_s - times_s[0],
            (pitch - 62) / 8,
            (pitch - centres[owner]) * (centres > 0)[owner] / 5,
            *transitions[1:],
            (section == _STRUCK) * (pitch - 62) / 8,
        )
    )
    weight_rows = np.arange(len(weights))[:, None]
    sums = _sum_sounding(spans, count, weight_rows, len(weights), weights * is_pitched)
    notes, began_s, *means = sums.T
    share = (notes > 0.5) / np.maximum(notes, 1)
    age_s = (times_s - times_s[0] - began_s * share).clip(0, 8)

    attack_s, attack_frames = start_s[firsts], spans[0][firsts]
    attacks = np.bincount(attack_frames, minlength=count + 2)[1:-1]
    entries = np.bincount(attack_frames, transitions[0][firsts], count + 2)[1:-1]
    attack_s.sort()
    moments_s = attack_s[np.append(True, attack_s[1:] - attack_s[:-1] > CHORD_SPREAD_S)]
    moments = moments_s.searchsorted(edges_s[1:]) - moments_s.searchsorted(edges_s[:-1])
    per_part = 1 / np.maximum(parts, 1)

    columns = [
        parts > 0,
        1.5 * np.log1p(parts) - 2.5,
        *np.log1p(by_section).T,
        moments * FRAME_S / widths_s - 1,
        1.5 * (attacks * per_part * FRAME_S / widths_s - 0.7),
        2 * np.minimum(attacks * per_part / np.maximum(moments, 1), 1) - 1,
        3 * entries * per_part,
        3 * np.log(np.maximum(notes * per_part, 1)),
        np.log(age_s + 0.1) + 1,
        *(np.array(means) * share),
        *_harmony(roll),
    ]
    return np.array(columns).T.clip(-5, 5) * (parts > 0)[:, None], heard


def frame_widths(times_s: Floats) -> Floats:
    """Return each frame's seconds since the one before. The first is as wide as the second."""
    widths_s = times_s[1:] - times_s[:-1]
    return np.concatenate((widths_s[:1], widths_s)) if len(widths_s) else np.ones(1)


def _sum_sounding(
    spans: tuple[np.ndarray, np.ndarray],
    frames: int,
    column: np.ndarray,
    columns: int,
    weights: np.ndarray | None = None,
) -> Floats:
    """Return [frames, columns]: the count, or summed weights, of the notes sounding in each frame.

    `spans` holds each note's first and stop frame, counted from 1, and `column` its column.
    """
    size = (frames + 2) * columns
    flat = None if weights is None else weights.ravel()
    on, off = (np.bincount((edge * columns + column).ravel(), flat, size) for edge in spans)
    return (on - off).reshape(-1, columns).cumsum(axis=0)[1:-1]


def _chord_transitions(
    owner: np.ndarray, start_s: Floats, length_s: Floats, pitch: Floats
) -> tuple[np.ndarray, Floats]:
    """Return the index of each chord's first note, and [7, notes] features of each note's chord.

    They compare it with the voice's previous chord: entry, pace, detachment, leap, rise and repeat.
    The last says whether it has several notes.
    """
    is_first = np.ones(len(owner), dtype=bool)
    is_first[1:] = (start_s[1:] - start_s[:-1] > CHORD_SPREAD_S) | (owner[1:] != owner[:-1])
    firsts, chord = is_first.nonzero()[0], is_first.cumsum() - 1
    begin_s, top = start_s[firsts], np.maximum.reduceat(pitch, firsts)
    end_s = np.maximum.reduceat(start_s + length_s, firsts)
    before = np.arange(-1, len(firsts) - 1)
    follows = owner[firsts] == owner[firsts[before]]
    follows[0] = False
    since_s = np.where(follows, np.minimum(begin_s - begin_s[before], _LINKED_S), _LINKED_S)
    rest_s = np.where(follows, (begin_s - end_s[before]).clip(0, _LINKED_S), _LINKED_S)
    is_linked = since_s < _LINKED_S
    interval = (top - top[before]).clip(-12, 12) * is_linked
    by_chord = np.array(
        (
            rest_s > 1.0,
            np.log(since_s / 0.4),
            3 * is_linked * rest_s / since_s,
            np.abs(interval) / 2 - 1,
            interval / 2,
            2 * is_linked * (interval == 0),
            2 * (np.bincount(chord) > 1),
        )
    )
    return firsts, by_chord[:, chord]


def _harmony(roll: np.ndarray) -> list[Floats]:
    """Return the pitch and harmony signals, `top` onwards, from a [frames, 128] piano roll."""
    chroma = roll.astype(float) @ _PITCH_CLASS
    pitches, classes = chroma.sum(axis=1), (chroma > 0).sum(axis=1)
    chroma /= np.maximum(pitches, 1)[:, None]
    change = chroma.copy()
    change[1:] -= chroma[:-1]
    triads = (chroma @ _TRIADS).reshape(-1, 2, 12).max(axis=2)
    columns = (
        (127 - roll[:, ::-1].argmax(axis=1) - 76) / 8,
        (roll.argmax(axis=1) - 48) / 8,
        2 * np.log1p(pitches) - 3.3,
        classes / 1.5 - 2,
        3 * np.log(np.maximum(pitches, 1) / np.maximum(classes, 1)) - 1,
        1.5 * np.abs(change).sum(axis=1) - 1,
        *(5 * triads.T - 4),
        *(4 * np.abs(chroma @ _SPECTRUM).T - 2),
    )
    return list(np.array(columns) * (pitches > 0))
