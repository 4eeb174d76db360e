"""Simulates playing a piece live to a performer, and records the curves that would be heard."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...model.curves.hear.hearing import hear
from ...model.curves.performer import Performer
from ...model.engine import HISTORY_S, REPLAN_S, LiveRequest
from ...model.music.curve import Curve, Floats
from ...model.music.direction import Direction
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.piece import Piece
from ...model.music.steering import Steering, TrackIdOrAll
from ...model.music.tempo import bar_lines_s

TICK_S = 0.05


def live_curves(
    performer: Performer,
    piece: Piece,
    direction: Direction | None = None,
    horizon_s: float = 0.0,
    tick_s: float = TICK_S,
) -> dict[str, Curve]:
    """Simulate a first live pass, and return the dynamics by track id, with a value each tick.

    A plan is read only until the next one is requested, so none can profit from the future.
    """
    fresh, heard = Performer(*performer.networks, performer.rules), defaultdict(list)
    direction = direction or Direction()
    steering = _by_stream(direction.steering, piece)
    for batch in requests(piece, direction, horizon_s, tick_s):
        answers = fresh.plan(batch, steering, direction.examples)
        for request, plan in zip(batch, answers, strict=True):
            if plan:
                times_s = request.now_s + tick_s * np.arange(math.ceil(REPLAN_S / tick_s - 1e-6))
                values = np.interp(times_s, plan.times_s, plan.lanes[DYNAMICS_LANE])
                heard[request.stream].append((times_s, values))
    curves = {}
    for stream, plans in heard.items():
        times_s, values = np.concatenate(plans[::-1], axis=1)  # the latest plan comes first
        kept = np.unique(np.floor(times_s / tick_s), return_index=True)[1]
        curves[piece.tracks[stream].id] = Curve(times_s[kept], values[kept])
    return curves


def _by_stream(steering: Steering, piece: Piece) -> Steering:
    """Return only the steering's marks, with each track id replaced by the track's index."""
    numbers: dict[TrackIdOrAll, TrackIdOrAll] = {
        x.id: str(index) for index, x in enumerate(piece.tracks)
    }
    return Steering(tuple(x._replace(track=numbers.get(x.track)) for x in steering.marks))


def requests(
    piece: Piece, direction: Direction, horizon_s: float, tick_s: float
) -> Iterator[list[LiveRequest]]:
    """Yield each tick's live requests: when a note begins or ends, and regularly as it sounds."""
    due, asking = defaultdict(list), []
    for stream, track in enumerate(piece.tracks):
        strip = direction.strip(track.id)
        voice, reason = hear(track, piece.tempo, strip.settings.instrument, strip.is_forced)
        settings = replace(strip.settings, instrument=voice.instrument)
        origin_s = float(voice.notes[:, 0].min(initial=math.inf))
        given = stream, origin_s, 0.0, horizon_s, voice.notes, settings
        asking.append(LiveRequest(*given, kind=voice.kind, wants_plan=reason is None))
        for tick in _ticks(voice.notes, horizon_s, tick_s):
            due[tick].append(stream)
    lines_s = bar_lines_s(piece.tempo.bars(tick_s * max(due, default=0) + horizon_s + 1))
    for tick in sorted(due):
        now_s = (tick + 0.5) * tick_s
        first, stop = (bisect_right(lines_s, now_s + by_s) for by_s in (-3, horizon_s + 1))
        near_s = lines_s[max(first - 1, 0) : stop + 1]
        beats = float(piece.tempo.beats(now_s))
        yield [
            x._replace(
                now_s=now_s,
                notes=_known_notes(x.notes, now_s, horizon_s),
                bar_lines_s=near_s,
                position_beats=beats,
                beat_s=60 / piece.tempo.bpm_at(beats),
            )
            for x in (asking[stream] for stream in due[tick])
        ]


def _ticks(notes: Floats, horizon_s: float, tick_s: float) -> list[int]:
    """Return the ticks at which a track requests a plan: at note edges, and regularly between."""
    edges_s = np.maximum(np.array((notes[:, 0], notes[:, 0] + notes[:, 1])) - horizon_s, 0)
    starts, ends = np.sort(np.ceil(edges_s / tick_s - 0.5 + 1e-9).astype(int))
    ahead = math.ceil(horizon_s / tick_s)
    regular = np.arange(0, ends.max(initial=0) + ahead, max(round(REPLAN_S / tick_s), 1))
    is_busy = starts.searchsorted(regular, side="right") > ends.searchsorted(regular - ahead)
    return list(np.unique(np.concatenate((starts, ends, regular[is_busy]))).tolist())


def _known_notes(notes: Floats, now_s: float, horizon_s: float) -> Floats:
    """Return the recent notes known by `now_s` plus the look-ahead; unended ones last forever."""
    known = notes[: notes[:, 0].searchsorted(now_s + horizon_s, side="right")]
    ends_s = known[:, 0] + known[:, 1]
    is_recent = ends_s > now_s - HISTORY_S
    known = known[is_recent]
    known[ends_s[is_recent] > now_s + horizon_s, 1] = np.inf
    return known
