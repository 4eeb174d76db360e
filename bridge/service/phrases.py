"""Parses the notes of /phrase, and encodes the answers to /phrase and /pass as OSC packets."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ...model.curves.performance import Performance, TrackCurves
from ...model.errors import UserError
from ...model.music.curve import Curve, Floats
from ...model.music.direction import Direction
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.notes import START
from ...model.music.piece import Piece, Track
from ...model.music.strip import Strip
from ..common import limits
from ..common.osc import packets as osc
from ..common.osc.answers import in_packets
from ..common.osc.packets import Address, Value

_TRACK = "phrase"
_PARTS_EXPIRE_S = 10.0


def label_of(label: Value) -> Value:
    """Validate a phrase's id, and return it with a whole float turned into an int."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    if len(str(label)) > 40 or (not isinstance(label, str) and abs(label) >= 2**31):
        raise UserError("that phrase id is too long; use a 32-bit number or 40 characters")
    return label


class PartialPhrases:
    """A buffer for the first parts of phrases that are too long for one packet."""

    def __init__(self) -> None:
        # Until when each is kept, and its notes. None stands for a part that was refused.
        self._drafts: dict[tuple[Address, Value], tuple[float, Floats | None]] = {}

    def add(self, sender: Address, label: Value, values: Sequence[Value]) -> None:
        """Append notes to a sender's unfinished phrase. An invalid part fails the whole phrase."""
        now_s = time.monotonic()
        self._drafts = {key: draft for key, draft in self._drafts.items() if draft[0] > now_s}
        if (sender, label) not in self._drafts and len(self._drafts) >= limits.WAITING_PHRASES:
            raise UserError(f"{limits.WAITING_PHRASES} phrases are unfinished; end them first")
        notes = None
        try:
            notes = self.finish(sender, label, values)
        finally:
            self._drafts[sender, label] = now_s + _PARTS_EXPIRE_S, notes

    def finish(self, sender: Address, label: Value, values: Sequence[Value]) -> Floats:
        """Take a phrase's buffered notes, add `values`, and return all as checked rows.

        A row is start and length in seconds, pitch and velocity.
        """
        until_s, earlier = self._drafts.pop((sender, label), (0, None))
        if until_s <= time.monotonic():
            earlier = np.zeros((0, 4))
        if earlier is None:
            raise UserError("an earlier part of that phrase was refused; send it all again")
        if 4 * len(earlier) + len(values) > 4 * limits.PHRASE_NOTES:
            raise UserError(f"a phrase has over {limits.PHRASE_NOTES} notes; make it two phrases")
        if len(values) % 4 or str in set(map(type, values)):
            raise UserError("each note of a phrase is four numbers: start, length, pitch, velocity")
        rows = np.vstack((earlier, np.array(values, dtype=float).reshape(-1, 4)))
        rows[:, 2:] = np.where(rows[:, 2:] < 1, rows[:, 2:], np.floor(rows[:, 2:] + 0.5))
        is_valid = (rows >= (0, 1e-4, 0, 1)).all(1) & (rows[:, :2].sum(1) <= limits.PHRASE_S)
        is_valid &= ((rows[:, 2:] <= 127) & (rows[:, 2:] % 1 == 0)).all(1)
        if not is_valid.all():
            raise UserError(
                f"note {is_valid.argmin() + 1} of the phrase is wrong; use times from 0 to"
                f" {limits.PHRASE_S} s, a length above 0, pitch 0-127 and velocity 1-127"
            )
        return rows


def phrase_job(notes_s: Floats, strip: Strip) -> tuple[Piece, Direction]:
    """Build a one-track piece and its direction from a phrase's notes and a channel's strip.

    A curve was asked for, so it is drawn even for a channel that is bypassed or a piano.
    """
    notes = notes_s[np.lexsort(notes_s.T[::-1])] * (2, 2, 1, 1)  # a piece's default is 120 bpm
    settings = strip.settings.for_track(strip.name)
    return Piece((Track(_TRACK, notes=notes),)), Direction(replace(Strip(), settings=settings))


def phrase_answer(label: Value, piece: Piece, performance: Performance) -> Iterator[bytes]:
    """Yield a phrase's OSC answer: /curve packets or an /error, and then /done."""
    curves = performance.tracks.get(_TRACK, TrackCurves())
    curve = _dynamics(curves)
    if len(piece.tracks[0].notes) and not len(curve):
        reason = curves.reasons[0] if curves.reasons else "the model failed on it"
        yield osc.encode("/error", f"phrase {label} gets no curve: {reason}")
    yield from _in_packets("/curve", label, np.maximum(curve.times_s, 0), curve.values)
    yield osc.encode("/done", label)


def pass_answer(channel: int, piece: Piece, performance: Performance) -> Iterator[bytes]:
    """Yield a channel's notes and dynamics curve, in beats, as /pass packets."""
    notes, tempo = piece.track(str(channel)).notes, piece.tempo
    curve = _dynamics(performance.tracks.get(str(channel), TrackCurves()))
    yield from _in_packets("/pass/notes", channel, *notes.T)
    yield from _in_packets("/pass/curve", channel, tempo.beats(curve.times_s).clip(0), curve.values)
    opening = float(tempo.bpm_at(notes[0, START])), *tempo.meter_at(notes[0, START])[1:]
    yield osc.encode("/pass/done", channel, len(notes), len(curve), *opening)


def _dynamics(curves: TrackCurves) -> Curve:
    """Return the dynamics lane's controller messages, or an empty curve."""
    lane = curves.lanes.get(DYNAMICS_LANE)
    return lane.messages if lane else Curve.of([], [])


def _in_packets(address: str, label: Value, *columns: Floats) -> Iterator[bytes]:
    """Return the columns row by row in OSC packets: the first half as floats, the rest as ints."""
    kinds = [float, int] if len(columns) == 2 else [float, float, int, int]
    rows = zip(*(x.astype(k).tolist() for x, k in zip(columns, kinds, strict=True)), strict=True)
    return in_packets(address, label, chain.from_iterable(rows))
