"""Builds and stores the conductor's training data: whole movements with each part's level."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
import safetensors.numpy

from ...model.engine import Kind, Voice
from ...model.errors import UserError
from ...model.music.curve import Curve, Floats
from ...model.music.instruments import AUTO, identify
from ...model.music.piece import MAX_PIECE_S
from ...model.scores.dynamics import read_dynamics
from ...model.scores.score import Score, ScorePart
from ...model.scores.staves import staves_of

FORMAT_VERSION = 1
SHORTEST_S = 20.0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A whole movement or cue: each voice's notes and, where it is known, its level over time."""

    piece: str
    split: str
    voices: tuple[Voice, ...]
    written: tuple[Curve | None, ...]  # each voice's level, 1 to 8, where someone gave one
    bar_lines_s: Floats

    @property
    def end_s(self) -> float:
        """Return the time at which the last note ends."""
        return max(float(voice.notes[:, :2].sum(axis=1).max()) for voice in self.voices)

    @property
    def size(self) -> str:
        """Return "solo", "chamber" or "orchestra", by the number of sustained voices."""
        sustained = sum(voice.kind == "sustained" for voice in self.voices)
        return "orchestra" if sustained > 6 else "chamber" if sustained > 2 else "solo"

    @property
    def is_usable(self) -> bool:
        """Return whether it is long enough to learn from, and some voice's level moves."""
        moves = any(line and np.ptp(line.values) >= 1 for line in self.written)
        return moves and self.end_s >= SHORTEST_S


def score_ensembles(score: Score, piece: str) -> Iterator[Ensemble]:
    """Yield an ensemble for each usable movement of the score, shifted to start at 0 s."""
    played = [found for part in score.parts for found in _voices(part)]
    for measures in score.movements():
        lines_s = score.tempo.seconds([measure.start_beats for measure in measures])
        start_s, end_s = float(lines_s[0]), float(score.tempo.seconds(measures[-1].end_beats))
        voices, written = [], []
        for voice, line in played:
            within = slice(*voice.notes[:, 0].searchsorted([start_s - 1e-6, end_s - 1e-6]))
            if len(notes := voice.notes[within] - (start_s, 0, 0, 0)):
                voices.append(Voice(notes, voice.instrument, voice.kind))
                written.append(line and _cropped(line, start_s + notes[0, 0], end_s, start_s))
        ensemble = Ensemble(piece, "train", tuple(voices), tuple(written), lines_s - start_s)
        if ensemble.is_usable:
            yield ensemble


def _voices(part: ScorePart) -> Iterator[tuple[Voice, Curve | None]]:
    """Yield a part's voices with their written levels: one for each staff, with pizzicato apart."""
    swells = part.can_swell
    instrument = identify(part.name, part.program) if swells and not part.is_sung else AUTO
    usual: Kind = "sustained" if swells else "drums" if part.is_drums else "struck"
    for staff in staves_of(part) if swells else [part]:
        is_marked = any(mark.kind == "level" for mark in staff.marks)
        line = read_dynamics(staff.marks).line if is_marked else None
        for plucked in (False, True):
            notes = [n.as_played() for n in staff.notes if ("pizzicato" in n.signs) == plucked]
            if notes:
                yield Voice(np.array(notes), instrument, "struck" if plucked else usual), line


def _cropped(line: Curve, start_s: float, end_s: float, origin_s: float) -> Curve:
    """Return the part of `line` from `start_s` to `end_s`, with times counted from `origin_s`."""
    inside = line.times_s[(line.times_s > start_s + 1e-6) & (line.times_s < end_s - 1)]
    times_s = np.append(start_s + 1e-6, inside)
    return Curve(times_s - origin_s, line.at(times_s + 1e-7))


def to_bytes(ensemble: Ensemble) -> bytes:
    """Encode an ensemble as an `.ensemble` file: safetensors with a JSON header."""
    arrays = {"bar lines": ensemble.bar_lines_s}
    for index, (voice, line) in enumerate(zip(ensemble.voices, ensemble.written, strict=True)):
        arrays[f"notes {index}"] = np.ascontiguousarray(voice.notes)
        if line:
            arrays[f"levels {index}"] = np.array((line.times_s, line.values))
    labels = [(voice.instrument, voice.kind) for voice in ensemble.voices]
    header = {"version": FORMAT_VERSION, "piece": ensemble.piece, "voices": labels}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
    return safetensors.numpy.save(arrays)


def from_bytes(content: bytes, split: str, name: str) -> Ensemble:
    """Decode an `.ensemble` file. Raise a UserError that cites `name` if it is damaged or newer."""
    try:
        arrays = safetensors.numpy.load(content)
        header = json.loads(arrays["header"].tobytes())
        if header["version"] > FORMAT_VERSION:
            raise UserError(f"{name} was made by a newer Hairpin; upgrade to open it")
        voices, written = [], []
        for index, (instrument, kind) in enumerate(header["voices"]):
            notes, line = arrays[f"notes {index}"], arrays.get(f"levels {index}")
            fits = notes.min() >= 0 and (notes.max(axis=0) <= (MAX_PIECE_S,) * 2 + (127, 127)).all()
            if not fits or kind not in get_args(Kind):
                raise ValueError(kind)
            voices.append(Voice(notes, instrument, kind))
            written.append(None if line is None else Curve(*line))
        return Ensemble(header["piece"], split, tuple(voices), tuple(written), arrays["bar lines"])
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError):
        raise UserError(f"{name} is damaged; delete it, or run 'hairpin prepare' again") from None
