"""Plans the next moments of tracks that are still arriving. All of a batch share each step."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import (
    FRAME_S,
    HISTORY_S,
    PLAN_FRAMES,
    LiveRequest,
    Plan,
    Shape,
    Voice,
)
from ..music.articulation import with_tremolos_held
from ..music.curve import Curve, Floats
from ..music.examples import Example
from ..music.lanes import DYNAMICS_LANE, EXPRESSION_LANE
from ..music.notes import PHRASE_REST_S, VELOCITY
from ..music.settings import Settings
from ..music.steering import Steering
from ..music.steps import Steps, end_to_end, steps_of
from ..player.features import centre_of, features_of
from .asked import Asked
from .balance import TELLING_SIGNATURE, EnsembleContext, claim_of, lead_of, trust_in
from .hearing import as_heeded
from .imitation import Style
from .levels import MIDDLE_LEVEL
from .live_range import UsualValues
from .live_steering import LiveSteering
from .phrasing import Imitated, Movement, Phrased, phrase, role_of
from .ranges import within_live_range
from .realise import Realised, realise
from .rules import Rules
from .setting_arrays import setting_arrays
from .texture import Texture, texture_of
from .variation import wander
from .velocities import VelocityLevels, played_of, seems_played
from .whole_piece import Networks

_CONDUCT_EVERY_S = 0.1
_PRESENT_S = 0.6  # a track that has not asked for this long has stopped playing
_MEMBER_S = 120.0  # and after this long it has left the ensemble
_DRIFT_S, _LEAD_S = 2.0, 0.8
_LIVE_GAIN = 1.15  # a network that cannot see ahead is unsure, and keeps to the middle
_FIRST_LEVEL_S = 10.0  # in a running mean, the first level counts as much as this long
_PLAYED_FADES_S = 30.0  # velocities that varied are believed for about this long


@dataclass
class _TrackState:
    request: LiveRequest
    steering: LiveSteering
    drift: float = 0.0
    lead: float = 0.0  # 1 while it has the tune
    mean_level: float = 0.0  # that its notes have had, since the user set its average
    averaged_s: float = 0.0
    velocity_varies: float = 0.0
    phrase_start_s: float = math.inf  # which may lie before the notes of its request
    # What the other tracks need to know of it.
    claim: float = -math.inf
    signature: int = 0
    onset_s: float = 0.0
    velocity_level: float = 0.0
    heeded: float = 0.0


class LivePerformer:
    def __init__(self, networks: Networks, rules: Rules) -> None:
        self._engine, self._conductor, self._imitator = networks
        self._rules, self._streams = rules, dict[int, _TrackState]()
        self._line = Curve.of([0], [MIDDLE_LEVEL])
        self._origin_s = self._conducted_s = -math.inf
        self._conducted_for = 0  # how many tracks were playing
        self._put_off: tuple[LiveRequest, int] | None = None
        self._usual = UsualValues()
        self._examples: tuple[Example, ...] = ()
        self._styles: dict[tuple[str | None, float], Style] = {}

    def rehearse(self) -> None:
        notes = np.array([[0.0, 1, 60, 80]])
        for now_s in (0.0, 0.2, 0.4):
            self.plan(
                [LiveRequest(-n, 0.0, now_s, 0.0, notes, Settings()) for n in (1, 2)],
                Steering(),
                (),
            )

    def plan(
        self, requests: Sequence[LiveRequest], steering: Steering, examples: tuple[Example, ...]
    ) -> list[Plan | None]:
        self.catch_up()
        if not requests:
            return []
        elapsed_s = np.array([self._meet(request, steering) for request in requests])
        streams = [self._streams[request.stream] for request in requests]
        requests, horizon_s = [x.request for x in streams], min(x.horizon_s for x in requests)
        now_s = np.array([request.now_s for request in requests])
        frames_s = FRAME_S * (np.floor(now_s / FRAME_S + 1e-6)[:, None] + np.arange(PLAN_FRAMES))
        notes, moves_s = end_to_end([request.notes for request in requests])
        # The frame before a note that has just begun is heard as that note's first moment.
        steps = steps_of(notes)
        onsets_s = steps.start_s[steps.index_at(now_s + moves_s)]
        times_s = np.maximum(
            frames_s + moves_s[:, None], np.minimum(onsets_s, now_s + moves_s)[:, None]
        ).ravel()
        whose = np.repeat(np.arange(len(requests)), PLAN_FRAMES)
        texture = texture_of(notes, steps, times_s, horizon_s)
        played = self._played(streams, steps, texture, elapsed_s)
        context = self._context(streams, frames_s, elapsed_s)
        if not any(request.wants_plan for request in requests):
            return [None] * len(requests)

        settings = [request.settings for request in requests]
        chosen, shape = setting_arrays(settings, whose), self._shape(requests, frames_s)
        firsts = np.cumsum([len(request.notes) for request in requests])
        seeds = chosen.seed[::PLAN_FRAMES][firsts.searchsorted(steps.first_note, side="right")]
        noise = (
            chosen.variation
            * wander(steps, seeds, texture, times_s)
            * (not self._engine.makes_takes)
        )
        movement = Movement(shape, self._drift(streams, shape, elapsed_s)[whose], 0.0, noise)
        phrased = phrase(
            texture, played, chosen, role_of(settings, whose), context, movement, self._rules
        )
        if any(x.level is not None and x.level_kind == "average" for x in requests):
            phrased = phrased._replace(auto=_about_averages(streams, phrased, elapsed_s))
        if examples and any(x.imitate for x in settings):
            phrased = phrased.imitating(self._imitated(requests, examples, steps, times_s))
        asked = self._asked(
            streams, times_s.reshape(frames_s.shape) - moves_s[:, None], phrased.auto
        )
        has_expression = np.array([EXPRESSION_LANE in x.further_lanes for x in settings])[whose]
        has_further = any(x.further_lanes for x in settings)
        given = texture.timing, phrased, asked, chosen.depth, self._rules
        realised = realise(*given, has_expression, has_further)
        conducted = (
            chosen.together * context.trust * (1 - np.maximum(phrased.heeded, context.played))
        )
        usual = self._usual.update(requests, realised, chosen.resting, conducted, elapsed_s)
        if any(usual):
            centre, spread = np.array([x or (0, 1) for x in usual])[whose].T
            realised = realised._replace(
                dynamics=within_live_range(realised.dynamics, chosen, centre, spread)
            )
        return _plans(
            requests,
            times_s.reshape(frames_s.shape) - moves_s[:, None],
            realised,
            _lift(context),
            usual,
        )

    def _meet(self, request: LiveRequest, steering: Steering) -> float:
        """Take in the request, and return the time since that track's last one."""
        stream = self._streams.get(request.stream)
        if stream is None or stream.steering.whole is not steering:
            steered = LiveSteering(steering, str(request.stream))
            stream = self._streams.setdefault(request.stream, _TrackState(request, steered))
            stream.steering = steered
        if stream.request.origin_s != request.origin_s:
            stream.drift, stream.phrase_start_s = 0.0, math.inf
        notes = with_tremolos_held(request.notes, request.now_s + request.horizon_s)
        request = request if notes is request.notes else request._replace(notes=notes)
        if (request.level, request.origin_s) != (stream.request.level, stream.request.origin_s):
            stream.averaged_s = 0.0
        before, stream.request = stream.request, stream.steering.applied_to(request)
        return max(request.now_s - before.now_s, 0)

    def _played(
        self, streams: list[_TrackState], steps: Steps, texture: Texture, elapsed_s: Floats
    ) -> VelocityLevels:
        """A request holds only a few seconds of velocities, so their having varied is kept."""
        step = texture.timing.step
        level, varies, heeded = (column[step] for column in played_of(steps))
        kept = np.array([x.velocity_varies for x in streams]) - elapsed_s / _PLAYED_FADES_S
        varies = np.maximum(varies, np.repeat(kept, PLAN_FRAMES))
        guessed = [
            len(x.request.notes) <= 3 and seems_played(x.request.notes[:, VELOCITY].tolist())
            for x in streams
        ]
        heeded = np.maximum(np.maximum(heeded, varies), np.repeat(guessed, PLAN_FRAMES))
        columns = (
            texture.tuneful,
            texture.timing.age_s,
            texture.signatures[step],
            varies,
            level,
            heeded,
        )
        for stream, *row in zip(
            streams, *(x[1::PLAN_FRAMES].tolist() for x in columns), strict=True
        ):
            (
                tuneful,
                age_s,
                stream.signature,
                stream.velocity_varies,
                stream.velocity_level,
                stream.heeded,
            ) = row
            stream.claim = claim_of(tuneful, stream.request.kind, stream.request.settings.role)
            stream.onset_s = (
                FRAME_S * (math.floor(stream.request.now_s / FRAME_S + 1e-6) + 1) - age_s
            )
        return VelocityLevels(level, varies, heeded)

    def _context(
        self, asking: list[_TrackState], frames_s: Floats, elapsed_s: Floats
    ) -> EnsembleContext:
        now_s = asking[0].request.now_s
        for key in [
            key for key, x in self._streams.items() if abs(now_s - x.request.now_s) > _MEMBER_S
        ]:
            del self._streams[key]
        playing = [x for x in self._streams.values() if abs(now_s - x.request.now_s) < _PRESENT_S]
        if trust := trust_in(len(self._streams)):
            self._renew_line(asking[0].request, len(playing))
        alike: dict[int, list[_TrackState]] = defaultdict(list)
        weight = total = 0.0
        for stream in (pitched := [x for x in playing if x.request.kind != "drums"]):
            alike[stream.signature].append(stream)
            weight += stream.velocity_varies * stream.request.settings.velocity
            total += (
                stream.velocity_varies * stream.request.settings.velocity * stream.velocity_level
            )
        rows = []
        for stream in asking:
            is_telling = stream.signature >= TELLING_SIGNATURE
            doubles = [
                x
                for x in alike[stream.signature][:8]
                if is_telling or abs(x.onset_s - stream.onset_s) < 0.06
            ]
            lead = max([stream, *doubles], key=lambda x: x.heeded * x.request.settings.velocity)
            own = self._rules.doublings * lead.heeded * lead.request.settings.velocity
            share, level = weight / max(len(pitched), 1), total / max(weight, 1e-6)
            both = share + own * (1 - share)
            level = (own * lead.velocity_level + (1 - own) * share * level) / max(both, 1e-6)
            rows.append((both, level, max(x.claim for x in (stream, *doubles))))
        played, levels, claims = np.array(rows).T
        leads = lead_of(claims, max((x.claim for x in pitched), default=0))
        # The tune changes hands gradually, or one quick note would make an inner part leap out.
        before = np.array([stream.lead for stream in asking])
        enters = (elapsed_s == 0) | (elapsed_s > _PRESENT_S)
        leads = before + (leads - before) * np.where(enters, 1, elapsed_s / _LEAD_S)
        for stream, share in zip(asking, leads.tolist(), strict=True):
            stream.lead = share
        columns = np.repeat((played, levels, leads), PLAN_FRAMES, axis=1)
        return EnsembleContext(trust, self._line.at(frames_s.ravel()), *columns)

    def _asked(self, streams: list[_TrackState], frames_s: Floats, auto: Floats) -> Asked:
        asked = np.zeros((len(Asked._fields), *frames_s.shape))
        for index, stream in enumerate(streams):
            request, steering = stream.request, stream.steering
            if request.level is not None or (
                steering.moves_the_level and request.position_beats is not None
            ):
                steps = steps_of(request.notes)
                if steps.start_s[0] < request.now_s - HISTORY_S + PHRASE_REST_S:  # it began earlier
                    steps.phrase_start_s[steps.phrase_start_s == steps.start_s[0]] = min(
                        stream.phrase_start_s, steps.start_s[0]
                    )
                stream.phrase_start_s = float(
                    steps.phrase_start_s[steps.index_at(frames_s[index, :1])[0]]
                )
                asked[:, index] = steering.asked(
                    request, frames_s[index], steps, auto[index * PLAN_FRAMES]
                )
        return Asked(*asked.reshape(len(asked), -1))

    def _imitated(
        self,
        requests: list[LiveRequest],
        examples: tuple[Example, ...],
        steps: Steps,
        times_s: Floats,
    ) -> Imitated:
        if examples is not self._examples:
            self._examples, self._styles = examples, {}
        horizon_s, with_own = round(requests[0].horizon_s, 1), {x.track for x in examples}
        whose = [key if (key := str(x.stream)) in with_own else None for x in requests]
        centres = np.repeat([centre_of(x.settings.instrument) for x in requests], PLAN_FRAMES)
        features, found = (
            features_of(steps, times_s, horizon_s, centres),
            np.zeros((len(Imitated._fields), len(times_s))),
        )
        for track in set(whose):
            if (track, horizon_s) not in self._styles:
                shown = [self._imitator.describe(x, horizon_s) for x in examples]
                self._styles[track, horizon_s] = self._imitator.style(examples, shown, track)
            rows = np.repeat(
                [x == track and y.settings.imitate for x, y in zip(whose, requests, strict=True)],
                PLAN_FRAMES,
            )
            found[:, rows] = self._imitator.imitated(
                self._styles[track, horizon_s], features[rows], track is not None
            )
        return Imitated(*found)

    def _renew_line(self, request: LiveRequest, playing: int) -> None:
        """Run the conductor now if tracks have joined or left, or else once the plan is sent."""
        age_s = request.now_s - self._conducted_s
        if playing != self._conducted_for or not 0 <= age_s < _PRESENT_S:
            self._conduct(request, playing)
        elif age_s >= _CONDUCT_EVERY_S:
            self._put_off = request, playing

    def catch_up(self) -> None:
        """Do the work that the last plan put off. The next plan does it, if nobody else has."""
        if put_off := self._put_off:
            self._put_off = None
            self._conduct(*put_off)

    def _conduct(self, request: LiveRequest, playing: int) -> None:
        """Run the conductor over every track's recent notes."""
        now_s = request.now_s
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
        gain = 1.0 if self._engine.makes_takes else _LIVE_GAIN
        return Shape(gain * line.ravel(), gain * gesture.ravel())

    def _drift(self, streams: list[_TrackState], shape: Shape, elapsed_s: Floats) -> Floats:
        drift = np.array([stream.drift for stream in streams])
        now = shape.line[::PLAN_FRAMES] + shape.gesture[::PLAN_FRAMES]
        drift += (now - drift) * np.minimum(elapsed_s, _PRESENT_S) / _DRIFT_S
        for stream, value in zip(streams, drift.tolist(), strict=True):
            stream.drift = value
        return drift


def _about_averages(streams: list[_TrackState], phrased: Phrased, elapsed_s: Floats) -> Floats:
    """Return the levels, moved so that a track's mean so far is the average that it was given."""
    auto = phrased.auto.reshape(len(streams), -1).copy()
    levels = (phrased.auto + phrased.balance)[1::PLAN_FRAMES].tolist()
    for index, (stream, level) in enumerate(zip(streams, levels, strict=True)):
        if stream.request.level is not None and stream.request.level_kind == "average":
            weight_s = min(elapsed_s[index], _PRESENT_S) if stream.averaged_s else _FIRST_LEVEL_S
            stream.averaged_s += weight_s
            stream.mean_level += (level - stream.mean_level) * weight_s / stream.averaged_s
            auto[index] += stream.request.level - stream.mean_level
    return auto.ravel()


def _released(request: LiveRequest, now_s: float) -> Floats:
    """A track that has stopped asking, as after a stop, holds no note."""
    if now_s - request.now_s < _PRESENT_S:
        return request.notes
    notes = request.notes.copy()
    notes[:, 1] = np.minimum(notes[:, 1], np.maximum(request.now_s - notes[:, 0], 0.02))
    return notes


def _lift(context: EnsembleContext) -> float:
    conducted, share, level = (float(column[1]) for column in context[1:4])
    line = conducted + share * (level - conducted)
    return context.trust * (line - MIDDLE_LEVEL)


def _plans(
    requests: list[LiveRequest],
    frames_s: Floats,
    realised: Realised,
    lift: float,
    usual: list[tuple[float, float] | None],
) -> list[Plan | None]:
    columns = frames_s.ravel(), realised.level, realised.dynamics, *realised.further.values()
    plans: list[Plan | None] = []
    rows = np.array(columns).reshape(-1, *frames_s.shape).swapaxes(0, 1)
    for request, values, (times_s, level, dynamics, *further) in zip(
        requests, usual, rows, strict=True
    ):
        lanes, units = (
            {DYNAMICS_LANE: dynamics.tolist()},
            dict(zip(realised.further, further, strict=True)),
        )
        for name, lane in request.settings.further_lanes.items():
            lanes[name] = lane.value_of(units[name]).tolist()
        plans.append(
            Plan(times_s.tolist(), lanes, float(level[1]), lift, values)
            if request.wants_plan
            else None
        )
    return plans
