"""Plans the next moments of tracks that are still arriving. All of a batch share each step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import (
    FRAME_S,
    HISTORY_S,
    PLAN_FRAMES,
    Conductor,
    Engine,
    LiveRequest,
    Plan,
    Shape,
    Voice,
)
from ..music.curve import Curve, Floats
from ..music.lanes import DYNAMICS_LANE
from ..music.settings import Settings
from ..music.steering import Steering
from ..music.steps import end_to_end, steps_of
from .balance import TELLING_SIGNATURE, Company, claim_of, lead_of, trust_in
from .chosen import chosen_of
from .hearing import as_heeded
from .levels import MIDDLE_LEVEL
from .live_steering import steered, steered_levels
from .ranges import within_live_range
from .realise import Phrasing, Realised, auto_level, realise, role_of
from .texture import Texture, texture_of
from .variation import wander

_CONDUCT_EVERY_S = 0.1
_PRESENT_S = 0.6  # a track that has not asked for this long has stopped playing
_MEMBER_S = 120.0  # and after this long it has left the ensemble
_DRIFT_S = 6.0
_PLAYED_FADES_S = 30.0  # velocities that varied are believed for about this long


@dataclass
class _Stream:
    request: LiveRequest
    drift: float = 0.0
    velocity_varies: float = 0.0
    # What the other tracks need to know of it.
    claim: float = -math.inf
    signature: int = 0
    velocity_level: float = 0.0
    velocity_swing: float = 0.0


class LivePerformer:
    def __init__(self, engine: Engine, conductor: Conductor) -> None:
        self._engine, self._conductor = engine, conductor
        self._streams: dict[int, _Stream] = {}
        self._line = Curve.of([0], [MIDDLE_LEVEL])
        self._origin_s = self._conducted_s = -math.inf
        self._conducted_for = 0  # how many tracks were playing

    def rehearse(self) -> None:
        notes = np.array([[0.0, 1, 60, 80]])
        for now_s in (0.0, 0.2, 0.4):
            self.plan(
                [LiveRequest(-n, 0.0, now_s, 0.0, notes, Settings()) for n in (1, 2)], Steering()
            )

    def plan(self, requests: Sequence[LiveRequest], steering: Steering) -> list[Plan | None]:
        if not requests:
            return []
        requests = [steered(request, steering) for request in requests]
        elapsed_s = np.array([self._meet(request) for request in requests])
        streams = [self._streams[request.stream] for request in requests]
        now_s = np.array([request.now_s for request in requests])
        frames_s = FRAME_S * (np.floor(now_s / FRAME_S + 1e-6)[:, None] + np.arange(PLAN_FRAMES))
        notes, moves_s = end_to_end([request.notes for request in requests])
        steps, times_s = steps_of(notes), (frames_s + moves_s[:, None]).ravel()
        whose = np.repeat(np.arange(len(requests)), PLAN_FRAMES)
        texture = texture_of(notes, steps, times_s, min(request.horizon_s for request in requests))
        texture = self._remembered(streams, texture, elapsed_s)
        company = self._company(streams, frames_s)
        if not any(request.wants_plan for request in requests):
            return [None] * len(requests)

        settings = [request.settings for request in requests]
        chosen, shape = chosen_of(settings, whose), self._shape(requests, frames_s)
        firsts = np.cumsum([len(request.notes) for request in requests])
        seeds = chosen.seed[::PLAN_FRAMES][firsts.searchsorted(steps.first_note, side="right")]
        noise = (
            chosen.variation
            * wander(steps, seeds, texture, times_s)
            * (not self._engine.makes_takes)
        )
        phrasing = Phrasing(shape, self._drift(streams, shape, elapsed_s)[whose], 0.0, noise)
        asked, accented = steered_levels(requests, steering, frames_s, moves_s, steps, texture)
        auto, role = auto_level(texture, chosen, company), role_of(settings, whose)
        realised = realise(texture, chosen, role, company, phrasing, auto, asked, accented)
        realised = realised._replace(
            dynamics=within_live_range(realised.dynamics, chosen, realised.led)
        )
        return _plans(requests, frames_s, realised, _lift(company))

    def _meet(self, request: LiveRequest) -> float:
        """Takes in the request, and gives the time since that track's last one."""
        stream = self._streams.get(request.stream)
        if stream is None:
            stream = self._streams[request.stream] = _Stream(request)
        elif stream.request.origin_s != request.origin_s:
            stream.drift = 0.0
        before, stream.request = stream.request, request
        return max(request.now_s - before.now_s, 0)

    def _remembered(self, streams: list[_Stream], texture: Texture, elapsed_s: Floats) -> Texture:
        """A request holds only a few seconds of velocities, so their having varied is kept."""
        kept = np.array([x.velocity_varies for x in streams]) - elapsed_s / _PLAYED_FADES_S
        varies = np.maximum(texture.velocity_varies, np.repeat(kept, PLAN_FRAMES))
        columns = (
            texture.tuneful,
            texture.signatures[texture.step],
            varies,
            texture.velocity_level,
            texture.velocity_swing,
        )
        for stream, *row in zip(
            streams, *(x[1::PLAN_FRAMES].tolist() for x in columns), strict=True
        ):
            tuneful, stream.signature, stream.velocity_varies, *velocities = row
            stream.claim = claim_of(tuneful, stream.request.kind, stream.request.settings.role)
            stream.velocity_level, stream.velocity_swing = velocities
        return texture._replace(velocity_varies=varies)

    def _company(self, asking: list[_Stream], frames_s: Floats) -> Company:
        now_s = asking[0].request.now_s
        for key in [
            key for key, x in self._streams.items() if abs(now_s - x.request.now_s) > _MEMBER_S
        ]:
            del self._streams[key]
        playing = [x for x in self._streams.values() if abs(now_s - x.request.now_s) < _PRESENT_S]
        trust, ones = trust_in(len(self._streams)), np.ones(frames_s.size)
        if trust:
            self._conduct(asking[0].request, len(playing))
        best: dict[int, float] = {}  # the best claim to the tune among the tracks that play alike
        weight = level = swing = 0.0
        for stream in (pitched := [x for x in playing if x.request.kind != "drums"]):
            best[stream.signature] = max(best.get(stream.signature, -math.inf), stream.claim)
            heeded = stream.velocity_varies * stream.request.settings.velocity
            weight += heeded
            level += heeded * stream.velocity_level
            swing += heeded * stream.velocity_swing
        claims = [
            best.get(x.signature, x.claim) if x.signature >= TELLING_SIGNATURE else x.claim
            for x in asking
        ]
        return Company(
            trust,
            self._line.at(frames_s.ravel()),
            ones * weight / max(len(pitched), 1),
            ones * level / max(weight, 1e-6),
            ones * swing / max(weight, 1e-6),
            np.repeat(lead_of(np.array(claims), max(best.values(), default=0)), PLAN_FRAMES),
        )

    def _conduct(self, request: LiveRequest, playing: int) -> None:
        """Several times a second, and at once when more tracks join in."""
        now_s = request.now_s
        if 0 <= now_s - self._conducted_s < _CONDUCT_EVERY_S and playing <= self._conducted_for:
            return
        recent = [x.request for x in self._streams.values() if now_s - x.request.now_s < HISTORY_S]
        # A pass that began anew on every playing track is a jump of the song.
        origin_s = min(x.origin_s for x in recent if now_s - x.now_s < _PRESENT_S)
        if (
            not 0 <= now_s - self._conducted_s < HISTORY_S
            or origin_s > now_s - _PRESENT_S > self._origin_s + 2
        ):
            self._origin_s = origin_s
        voices = [Voice(_released(x, now_s), x.settings.instrument, x.kind) for x in recent]
        self._line = self._conductor.follow(
            voices, self._origin_s, now_s, request.horizon_s, request.bar_lines_s
        )
        self._conducted_s, self._conducted_for = now_s, playing

    def _shape(self, requests: list[LiveRequest], frames_s: Floats) -> Shape:
        wanted = [index for index, request in enumerate(requests) if request.wants_plan]
        line, gesture = np.zeros((2, *frames_s.shape))
        line[wanted], gesture[wanted] = self._engine.shape_live(
            [x._replace(notes=as_heeded(x.notes, x.settings)) for x in requests if x.wants_plan],
            frames_s[wanted],
        )
        return Shape(line.ravel(), gesture.ravel())

    def _drift(self, streams: list[_Stream], shape: Shape, elapsed_s: Floats) -> Floats:
        drift = np.array([stream.drift for stream in streams])
        now = shape.line[::PLAN_FRAMES] + shape.gesture[::PLAN_FRAMES]
        drift += (now - drift) * np.minimum(elapsed_s, _PRESENT_S) / _DRIFT_S
        for stream, value in zip(streams, drift.tolist(), strict=True):
            stream.drift = value
        return drift


def _released(request: LiveRequest, now_s: float) -> Floats:
    """A track that has stopped asking, as after a stop, holds no note."""
    if now_s - request.now_s < _PRESENT_S:
        return request.notes
    notes = request.notes.copy()
    notes[:, 1] = np.minimum(notes[:, 1], np.maximum(request.now_s - notes[:, 0], 0.02))
    return notes


def _lift(company: Company) -> float:
    conducted, share, level, swing = (float(column[1]) for column in company[1:5])
    line = conducted + share * (level + swing - conducted)
    return company.trust * (line - MIDDLE_LEVEL)


def _plans(
    requests: list[LiveRequest], frames_s: Floats, realised: Realised, lift: float
) -> list[Plan | None]:
    columns = frames_s.ravel(), realised.level, realised.dynamics, *realised.further.values()
    plans: list[Plan | None] = []
    rows = np.array(columns).reshape(-1, *frames_s.shape).swapaxes(0, 1)
    for request, (times_s, level, dynamics, *further) in zip(requests, rows, strict=True):
        lanes, units = (
            {DYNAMICS_LANE: dynamics.tolist()},
            dict(zip(realised.further, further, strict=True)),
        )
        for name, lane in request.settings.further_lanes.items():
            lanes[name] = lane.value_of(units[name]).tolist()
        plans.append(
            Plan(times_s.tolist(), lanes, float(level[1]), lift) if request.wants_plan else None
        )
    return plans
