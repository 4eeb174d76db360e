"""Memory as values that JSON can hold. This is slow work, for another thread than the notes'."""

import base64
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...model.files import stored as codecs
from ...model.files.stored import Stored, passing_over
from ...model.music.controllers import CONTROL
from ...model.music.curve import Floats
from ...model.music.moods import MOOD_NAMES
from ...model.music.notes import LENGTH, PITCH, START
from ...model.music.piece import MAX_PIECE_BEATS, MAX_PIECE_S
from ...model.music.sections import SECTION_CONTROLLERS
from ...model.music.settings import parse_number, parse_whole
from ...model.music.tempo import Meter
from .. import limits
from .draft import Draft, finished
from .placing import Placing
from .recorder import Trail
from .snapshot import Passage, Snapshot, Span

_POSITION = 4  # version 1's column of song positions, which are NaN where unknown


def to_stored(snapshot: Snapshot) -> Stored:
    kept = {n: x.track for n, x in snapshot.channels.items() if n not in snapshot.fleeting}
    return {
        "tracks": list(map(codecs.stored_track, (kept | dict(snapshot.shelved)).values())),
        "tempo": codecs.stored_tempo(snapshot.piece.tempo),
        "sysex": [(beats, data.hex()) for beats, data in snapshot.piece.sysex],
        "song_end_beats": snapshot.song_end_beats,
        "passages": snapshot.passages,
        "cuts": {str(n): span for n, span in snapshot.cuts.items() if n in kept},
        "latest": {str(n): span for n, span in snapshot.latest.items() if n in kept},
    }


def _channel(value: object) -> int:
    return parse_whole("a channel", value, 1, 16 * limits.PORT_PAIRS)


def _place(value: object) -> float:
    return parse_number("a place", value, 0, MAX_PIECE_BEATS)


def _spans(stored: Stored) -> dict[int, Span]:
    return {_channel(key): (_place(a), _place(b)) for key, (a, b) in stored.items()}


def from_stored(stored: Stored, passed_over: list[str]) -> Snapshot:
    """A damaged track costs only itself, and is named in `passed_over`."""
    draft = Draft(Snapshot())
    draft.tempo = codecs.tempo_from(stored["tempo"])
    draft.sysex = tuple((_place(at), bytes.fromhex(data)) for at, data in stored["sysex"])
    draft.song_end_beats = _place(stored["song_end_beats"])
    spans = sorted((_place(a), _place(b), int(played)) for a, b, played in stored["passages"])
    order = sorted(range(len(spans)), key=lambda index: spans[index][2])
    draft.passages = [Passage(a, b, order.index(at) + 1) for at, (a, b, _) in enumerate(spans)]
    draft.cuts, draft.latest = _spans(stored["cuts"]), _spans(stored["latest"])
    for index, each in enumerate(stored["tracks"], 1):
        with passing_over(f"remembered track {index}", passed_over):
            track = codecs.track_from(each)
            if (
                track.id != str(_channel(track.id))
                or draft.tempo.seconds(track.end_beats) > MAX_PIECE_S
            ):
                raise ValueError("it makes no sense")
            draft.tracks[int(track.id)] = track
    return _ready(draft)


def _ready(draft: Draft) -> Snapshot:
    snapshot = finished(draft.snapshot())
    assert snapshot.piece.digest  # worked out here, so that the notes' thread need not
    return snapshot


class _OldPass(NamedTuple):
    """Version 1 kept each channel's passes apart, in seconds from their first notes."""

    channel: int
    notes: Floats
    events: Floats
    bar_lines_s: Floats
    cut_s: float | None

    @property
    def end_s(self) -> float:
        return float((self.notes[:, START] + self.notes[:, LENGTH]).max())

    @property
    def bar_s(self) -> float:
        return float(np.median(np.diff(self.bar_lines_s))) if len(self.bar_lines_s) > 1 else 2.0


def from_version_1(takes: Stored, passed_over: list[str]) -> Snapshot:
    """Passes go to their song positions. Those with none, or whose place is taken, follow."""
    passes = []
    for key, stored_passes in takes.items():
        for rank, each in enumerate(stored_passes):  # the one played last comes first
            with passing_over(f"a remembered pass of channel {key}", passed_over):
                passes.append((rank, _old_pass(_channel(key), each)))
    passes.sort(key=lambda ranked: ranked[0])
    draft, loose = Draft(Snapshot()), []
    placed = [(old, _song_placing(old)) for _, old in passes]
    # The pass with the most notes knows the tempo best, so it has the last word.
    for old, placing in sorted(placed, key=lambda pair: len(pair[0].notes)):
        if placing:
            first, last = placing.beats([0, old.end_s]).clip(0).tolist()
            span = (first, last) if draft.song_end_beats else (0, math.inf)
            draft.set_tempos(placing.between(0, old.end_s).tempos, span)
            quarters = old.bar_s * (last - first) / old.end_s
            eighths = min(max(round(2 * quarters), 1), 64)
            meter = Meter(0, eighths, 8) if eighths % 2 else Meter(0, eighths // 2, 4)
            draft.set_meters([meter], (0, math.inf))
            draft.song_end_beats = max(draft.song_end_beats, last)
    for (rank, _), (old, placing) in zip(passes, placed, strict=True):
        if placing and _is_free(draft, old, placing):
            _add(draft, old, placing.beats, (0.0, draft.song_end_beats), rank)
        else:
            loose.append((rank, old))
    _add_passages(draft, loose, passed_over)
    return _ready(draft)


def _add_passages(draft: Draft, loose: list[tuple[int, _OldPass]], passed_over: list[str]) -> None:
    """Passes of the same age on several channels were most likely played together."""
    for rank in sorted({rank for rank, _ in loose}, reverse=True):
        together = [old for age, old in loose if age == rank]
        from_beats, rate = draft.next_free_beats(), min(max(4 / together[0].bar_s, 0.2), 16)
        end_s = max(old.end_s for old in together)
        if draft.tempo.seconds(from_beats) + end_s > MAX_PIECE_S:
            passed_over.append("remembered passes past the fourth hour")
            continue
        span = from_beats, from_beats + rate * end_s
        draft.set_tempos([(from_beats, 60 * rate)], (from_beats, math.inf))
        draft.set_meters([Meter(from_beats)], (from_beats, math.inf))
        draft.passages.append(Passage(*span, len(draft.passages) + 1))
        for old in together:
            _add(draft, old, Placing(np.array([0, end_s]), np.array(span)).beats, span, rank)


def _old_numbers(text: str) -> Floats:
    """A little at a time, since decoding keeps the notes' thread waiting."""
    parts = (text[at : at + 2**16] for at in range(0, len(text), 2**16))
    return np.frombuffer(b"".join(base64.b64decode(part, validate=True) for part in parts), "<f8")


def _old_pass(channel: int, stored: Stored) -> _OldPass:
    notes, lines_s = _old_numbers(stored["notes"]), _old_numbers(stored["bar_lines_s"])
    notes = notes.reshape(-1, _POSITION + 1).astype(float)
    known = notes[:, :_POSITION]
    if not (
        len(notes)
        and ((known >= 0) & (known <= (MAX_PIECE_S, MAX_PIECE_S, 127, 127))).all()
        and (np.diff(notes[:, START]) >= 0).all()
        and (notes[:, LENGTH] > 0).all()
        and (known[:, PITCH:] % 1 == 0).all()
        and (np.diff(lines_s) > 0).all()
    ):
        raise ValueError("it makes no sense")
    events, in_force = [], [0, 0, 0]
    for start_s, mood, *ends in stored["sections"]:
        values = [MOOD_NAMES.index(mood) + 1 if mood and mood != "auto" else 0]
        values += [parse_whole("a limit", end or 0, 0, 127) for end in ends]
        for controller, was, value in zip(SECTION_CONTROLLERS, in_force, values, strict=True):
            if value != was:
                time_s = parse_number("a time", start_s, 0, MAX_PIECE_S)
                events.append((time_s, CONTROL, controller, value))
        in_force = values
    end_s = float((notes[:, START] + notes[:, LENGTH]).max())
    # They held for this pass alone.
    events += [
        (end_s, CONTROL, n, 0) for n, x in zip(SECTION_CONTROLLERS, in_force, strict=True) if x
    ]
    cut_s = None if stored["cut_s"] is None else float(stored["cut_s"])
    return _OldPass(channel, notes, np.reshape(events, (-1, 4)).astype(float), lines_s, cut_s)


def _song_placing(old: _OldPass) -> Placing | None:
    known = old.notes[~np.isnan(old.notes[:, _POSITION])][:, [START, _POSITION]].tolist()
    if not known or not -0.25 < known[0][1] <= known[-1][1] < limits.REMEMBERED_S:
        return None
    trail = Trail(known[0][0], known[0][1], 0.02)
    for time_s, beats in known[1:]:
        if time_s - trail.times_s[-1] > 0.2:
            trail.add(time_s, beats)
    if len(trail.beats) == 1:
        trail.add(known[0][0] + old.bar_s, known[0][1] + 4)
    return Placing(np.array(trail.times_s), np.array(trail.beats))


def _is_free(draft: Draft, old: _OldPass, placing: Placing) -> bool:
    first, last = placing.beats([0, old.notes[-1, START]])
    starts = draft.track(old.channel).notes[:, START]
    return not ((starts > first - 0.1) & (starts < last + 0.1)).any()


def _add(
    draft: Draft, old: _OldPass, beats: Callable[[Any], Floats], span: Span, rank: int
) -> None:
    notes, events = old.notes[:, :_POSITION].copy(), old.events.copy()
    notes[:, START], events[:, START] = (beats(rows[:, START]).clip(0) for rows in (notes, events))
    ends = beats(old.notes[:, START] + old.notes[:, LENGTH])
    notes[:, LENGTH] = (ends - notes[:, START]).clip(1e-3)
    track = draft.track(old.channel)
    merged = np.concatenate((track.notes, notes)), np.concatenate((track.events, events))
    draft.write(old.channel, *(rows[rows[:, START].argsort(kind="stable")] for rows in merged))
    if rank == 0:
        draft.latest[old.channel] = span
    if old.cut_s is not None and (rank == 0 or old.channel not in draft.cuts):
        draft.cuts[old.channel] = max(float(beats(old.cut_s)), 0), float(ends.max())
