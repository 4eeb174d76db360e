"""Converts notes, metadata and CC 1 curves to and from MID-FiLD's tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..music.curve import Curve, Floats
from ..music.instruments import AUTO, INSTRUMENT_NAMES
from ..music.moods import MOOD_NAMES
from ..music.notes import Note
from ..music.roles import ROLE_NAMES

POSITIONS = 128  # in a bar of any metre
LONGEST_NOTE = 8 * POSITIONS
LIMIT_BIN = 5
METADATA_TOKENS = 5


def _range_after(previous: range, count: int) -> range:
    """Return the range of `count` token ids that follows `previous`."""
    return range(previous.stop, previous.stop + count)


# What the decoder can write comes first, so that its output layer covers no more than that.
PAD, END, BAR = range(3)
POSITION = _range_after(range(3), POSITIONS)  # of a note's start and of a CC value alike
VALUE = _range_after(POSITION, 128)
POSITION_END = _range_after(VALUE, POSITIONS)
PITCH = _range_after(POSITION_END, 128)
DURATION = _range_after(PITCH, LONGEST_NOTE)
VELOCITY = _range_after(DURATION, 128)
MINIMUM = _range_after(VELOCITY, 127 // LIMIT_BIN + 1)
MAXIMUM = _range_after(MINIMUM, len(MINIMUM))
_LABELS = (AUTO, *INSTRUMENT_NAMES, *ROLE_NAMES, *MOOD_NAMES)
LABEL = _range_after(MAXIMUM, len(_LABELS))
WRITABLE, VOCABULARY = VALUE.stop, LABEL.stop


class Metadata(NamedTuple):
    """The labels and CC limits that condition the decoder. `auto` and None mean unknown."""

    instrument: str = AUTO
    role: str = AUTO
    mood: str = AUTO
    minimum: int | None = None
    maximum: int | None = None


def encode_metadata(metadata: Metadata) -> list[int]:
    """Return the five tokens for instrument, role, mood, minimum and maximum."""
    limits = zip((MINIMUM, MAXIMUM), (metadata.minimum, metadata.maximum), strict=True)
    return [
        *(LABEL[_LABELS.index(label)] for label in metadata[:3]),
        *(LABEL[0] if value is None else bins[value // LIMIT_BIN] for bins, value in limits),
    ]


def _grid(lines_s: Sequence[float]) -> tuple[Floats, Floats]:
    """Return the bar lines in seconds and in positions, with extra bars for held notes."""
    extra = 1 + LONGEST_NOTE // POSITIONS
    beyond_s = lines_s[-1] + (lines_s[-1] - lines_s[-2]) * np.arange(1, extra + 1)
    return np.append(lines_s, beyond_s), POSITIONS * np.arange(len(lines_s) + extra, dtype=float)


def _positions(times_s: ArrayLike, lines_s: Sequence[float]) -> np.ndarray:
    """Convert seconds to the nearest grid positions from the first bar line, 128 to a bar."""
    return np.rint(np.interp(np.asarray(times_s, dtype=float), *_grid(lines_s))).astype(int)


def _seconds(positions: ArrayLike, lines_s: Sequence[float]) -> Floats:
    """Convert grid positions, 128 to a bar, to seconds."""
    return np.interp(np.asarray(positions, dtype=float), *_grid(lines_s)[::-1])


def _join_events(events: Sequence[tuple[int, list[int]]], bars: int) -> list[int]:
    """Flatten (position, tokens) events into one sequence, with a BAR token opening each bar."""
    tokens, opened = [], 0
    for position, rest in events:
        due = position // POSITIONS + 1
        tokens += [*[BAR] * (due - opened), POSITION[position % POSITIONS], *rest]
        opened = due
    return tokens + [BAR] * (bars - opened)


def _split_events(tokens: Sequence[int]) -> list[tuple[int, list[int]]]:
    """Split a token sequence into (position, tokens) events: the inverse of `_join_events`."""
    events: list[tuple[int, list[int]]] = []
    bar = -1
    for token in tokens:
        if token == BAR:
            bar += 1
        elif token in POSITION:
            events.append((bar * POSITIONS + POSITION.index(token), []))
        elif token != END:
            events[-1][1].append(token)
    return events


def encode_notes(notes: Sequence[Note], lines_s: Sequence[float]) -> list[int]:
    """Return the notes as encoder tokens. `lines_s` holds every bar line, the closing one too."""
    bars = len(lines_s) - 1
    starts = _positions([note.start_s for note in notes], lines_s).clip(0, bars * POSITIONS - 1)
    lengths = (_positions([note.end_s for note in notes], lines_s) - starts).clip(1, LONGEST_NOTE)
    events = []
    for start, length, note in zip(starts.tolist(), lengths.tolist(), notes, strict=True):
        end = POSITION_END[(start + length) % POSITIONS]
        events.append(
            (start, [PITCH[note.pitch], DURATION[length - 1], VELOCITY[note.velocity], end])
        )
    return _join_events(sorted(events), bars)


def decode_notes(tokens: Sequence[int], lines_s: Sequence[float]) -> list[Note]:
    """Convert note tokens back to notes in seconds, given the bar lines."""
    notes = []
    for start, (pitch, duration, velocity, _) in _split_events(tokens):
        start_s, end_s = _seconds([start, start + DURATION.index(duration) + 1], lines_s).tolist()
        notes.append(Note(start_s, end_s - start_s, PITCH.index(pitch), VELOCITY.index(velocity)))
    return notes


def encode_curve(curve: Curve, lines_s: Sequence[float]) -> list[int]:
    """Return a CC curve's tokens, ending with END. Only the last value at a position counts."""
    bars = len(lines_s) - 1
    positions = _positions(curve.times_s, lines_s).clip(0, bars * POSITIONS - 1).tolist()
    points = dict(zip(positions, curve.values.tolist(), strict=True))
    return [*_join_events([(at, [VALUE[round(value)]]) for at, value in points.items()], bars), END]


def decode_curve(tokens: Sequence[int], lines_s: Sequence[float]) -> Curve:
    """Convert CC tokens back to a curve in seconds, given the bar lines."""
    events = _split_events(tokens)
    times_s = _seconds([position for position, _ in events], lines_s)
    return Curve.of(times_s, [VALUE.index(value) for _, (value,) in events])
