"""Plans the next half second of live tracks, a whole batch of them at a time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import FRAME_S, HISTORY_S, PLAN_FRAMES, LiveRequest, Plan, Shape, Voice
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
from .balance import (
    FIRST_FULL_SIGNATURE,
    EnsembleContext,
    conductor_trust,
    lift_for,
    melody_claim,
    melody_share,
)
from .hearing import notes_for_player
from .imitation import Style
from .levels import MIDDLE_LEVEL
from .live_range import RangeStatistics
from .live_steering import LiveSteering
from .phrasing import Imitated, Movement, Phrased, phrase, role_of
from .ranges import within_live_range
from .realise import Realised, realise
from .rules import Rules
from .setting_arrays import setting_arrays
from .texture import Texture, texture_of
from .variation import wander
from .velocities import VelocityLevels, seems_played, velocity_levels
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
    """What is remembered of a live track from one request to the next."""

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
    deliberate: float = 0.0


class LivePerformer:
    """The planner of live tracks, which keeps their state and the conductor's line."""

    def __init__(self, networks: Networks, rules: Rules) -> None:
        self._engine, self._conductor, self._imitator = networks
        self._rules, self._states = rules, dict[int, _TrackState]()
        self._line = Curve.of([0], [MIDDLE_LEVEL])
        self._origin_s = self._conducted_s = -math.inf
        self._conducted_for = 0  # how many tracks were playing
        self._deferred: tuple[LiveRequest, int] | None = None
        self._usual = RangeStatistics()
        self._examples: tuple[Example, ...] = ()
        self._styles: dict[tuple[str | None, float], Style] = {}

    def warm_up(self) -> None:
        """Plan a few dummy requests, to pay the one-off costs of a first call."""
        notes = np.array([[0.0, 1, 60, 80]])
        for now_s in (0.0, 0.2, 0.4):
            requests = [LiveRequest(-n, 0.0, now_s, 0.0, notes, Settings()) for n in (1, 2)]
            self.plan(requests, Steering(), ())

    def plan(
        self, requests: Sequence[LiveRequest], steering: Steering, examples: tuple[Example, ...]
    ) -> list[Plan | None]:
        """Return a plan for each request, or None for one that only informs the conductor."""
        self.catch_up()
        if not requests:
            return []
        elapsed_s = np.array([self._store_request(request, steering) for request in requests])
        states = [self._states[request.stream] for request in requests]
        requests, horizon_s = [x.request for x in states], min(x.horizon_s for x in requests)
        now_s = np.array([request.now_s for request in requests])
        frames_s = FRAME_S * (np.floor(now_s / FRAME_S + 1e-6)[:, None] + np.arange(PLAN_FRAMES))
        notes, moves_s = end_to_end([request.notes for request in requests])
        # The frame before a note that has just begun is heard as that note's first moment.
        steps = steps_of(notes)
        onsets_s = steps.start_s[steps.index_at(now_s + moves_s)]
        earliest_s = np.minimum(onsets_s, now_s + moves_s)
        times_s = np.maximum(frames_s + moves_s[:, None], earliest_s[:, None]).ravel()
        owner = np.repeat(np.arange(len(requests)), PLAN_FRAMES)
        texture = texture_of(notes, steps, times_s, horizon_s)
        played = self._velocity_levels(states, steps, texture, elapsed_s)
        context = self._context(states, frames_s, elapsed_s)
        if not any(request.wants_plan for request in requests):
            return [None] * len(requests)

        settings = [request.settings for request in requests]
        arrays, shape = setting_arrays(settings, owner), self._shape(requests, frames_s)
        firsts = np.cumsum([len(request.notes) for request in requests])
        seeds = arrays.seed[::PLAN_FRAMES][firsts.searchsorted(steps.first_note, side="right")]
        adds_noise = not self._engine.makes_takes
        noise = arrays.variation * wander(steps, seeds, texture, times_s) * adds_noise
        drift = self._drift(states, shape, elapsed_s)[owner]
        movement = Movement(shape, drift, lift_for(drift), 0.0, noise)
        role = role_of(settings, owner)
        phrased = phrase(texture, played, arrays, role, context, movement, self._rules)
        if any(x.level is not None and x.level_kind == "average" for x in requests):
            phrased = phrased._replace(auto=_shifted_to_averages(states, phrased, elapsed_s))
        if examples and any(x.imitate for x in settings):
            phrased = phrased.imitating(self._imitated(requests, examples, steps, times_s))
        plan_times_s = times_s.reshape(frames_s.shape) - moves_s[:, None]
        asked = self._asked(states, plan_times_s, phrased.auto)
        has_expression = np.array([EXPRESSION_LANE in x.further_lanes for x in settings])[owner]
        has_further = any(x.further_lanes for x in settings)
        given = texture.timing, phrased, asked, arrays.depth, self._rules
        realised = realise(*given, has_expression, has_further)
        velocity_share = np.maximum(phrased.velocity_share, context.played)
        conducted = arrays.together * context.trust * (1 - velocity_share)
        usual = self._usual.update(requests, realised, arrays.resting, conducted, elapsed_s)
        if any(usual):
            centre, spread = np.array([x or (0, 1) for x in usual])[owner].T
            realised = realised._replace(
                dynamics=within_live_range(realised.dynamics, arrays, centre, spread)
            )
        return _plans(requests, plan_times_s, realised, _ensemble_lift(context), usual)

    def _store_request(self, request: LiveRequest, steering: Steering) -> float:
        """Store the request, steered, in its track's state. Return the seconds since the last."""
        state = self._states.get(request.stream)
        if state is None or state.steering.whole is not steering:
            steered = LiveSteering(steering, str(request.stream))
            state = self._states.setdefault(request.stream, _TrackState(request, steered))
            state.steering = steered
        if state.request.origin_s != request.origin_s:
            state.drift, state.phrase_start_s = 0.0, math.inf
        notes = with_tremolos_held(request.notes, request.now_s + request.horizon_s)
        request = request if notes is request.notes else request._replace(notes=notes)
        if (request.level, request.origin_s) != (state.request.level, state.request.origin_s):
            state.averaged_s = 0.0
        before, state.request = state.request, state.steering.applied_to(request)
        return max(request.now_s - before.now_s, 0)

    def _velocity_levels(
        self, states: list[_TrackState], steps: Steps, texture: Texture, elapsed_s: Floats
    ) -> VelocityLevels:
        """Return the velocity levels at the frames, and store what other tracks need in `states`.

        A request holds only a few seconds of notes, so the state remembers that velocities varied.
        """
        step = texture.timing.step
        level, varies, deliberate = (column[step] for column in velocity_levels(steps))
        kept = np.array([x.velocity_varies for x in states]) - elapsed_s / _PLAYED_FADES_S
        varies = np.maximum(varies, np.repeat(kept, PLAN_FRAMES))
        guessed = [
            len(x.request.notes) <= 3 and seems_played(x.request.notes[:, VELOCITY].tolist())
            for x in states
        ]
        deliberate = np.maximum(np.maximum(deliberate, varies), np.repeat(guessed, PLAN_FRAMES))
        signature = texture.signatures[step]
        columns = texture.tuneful, texture.timing.age_s, signature, varies, level, deliberate
        for state, *row in zip(states, *(x[1::PLAN_FRAMES].tolist() for x in columns), strict=True):
            tuneful, age_s, state.signature = row[:3]
            state.velocity_varies, state.velocity_level, state.deliberate = row[3:]
            state.claim = melody_claim(tuneful, state.request.kind, state.request.settings.role)
            next_frame_s = FRAME_S * (math.floor(state.request.now_s / FRAME_S + 1e-6) + 1)
            state.onset_s = next_frame_s - age_s
        return VelocityLevels(level, varies, deliberate)

    def _context(
        self, asking: list[_TrackState], frames_s: Floats, elapsed_s: Floats
    ) -> EnsembleContext:
        """Return the ensemble context at the frames of the tracks that are `asking`.

        It also forgets long silent tracks, refreshes the conductor's line, and updates each lead.
        """
        now_s = asking[0].request.now_s
        gone = [key for key, x in self._states.items() if abs(now_s - x.request.now_s) > _MEMBER_S]
        for key in gone:
            del self._states[key]
        playing = [x for x in self._states.values() if abs(now_s - x.request.now_s) < _PRESENT_S]
        if trust := conductor_trust(len(self._states)):
            self._refresh_line(asking[0].request, len(playing))
        alike: dict[int, list[_TrackState]] = defaultdict(list)
        weight = total = 0.0
        for state in (pitched := [x for x in playing if x.request.kind != "drums"]):
            alike[state.signature].append(state)
            own_weight = state.velocity_varies * state.request.settings.velocity
            weight += own_weight
            total += own_weight * state.velocity_level
        rows = []
        for state in asking:
            is_full = state.signature >= FIRST_FULL_SIGNATURE
            doubles = [
                x
                for x in alike[state.signature][:8]
                if is_full or abs(x.onset_s - state.onset_s) < 0.06
            ]
            best = max([state, *doubles], key=lambda x: x.deliberate * x.request.settings.velocity)
            own = self._rules.doublings * best.deliberate * best.request.settings.velocity
            share, level = weight / max(len(pitched), 1), total / max(weight, 1e-6)
            both = share + own * (1 - share)
            level = (own * best.velocity_level + (1 - own) * share * level) / max(both, 1e-6)
            rows.append((both, level, max(x.claim for x in (state, *doubles))))
        played, levels, claims = np.array(rows).T
        leads = melody_share(claims, max((x.claim for x in pitched), default=0))
        # The lead changes gradually, or one quick note would make an inner part leap out.
        before = np.array([state.lead for state in asking])
        enters = (elapsed_s == 0) | (elapsed_s > _PRESENT_S)
        leads = before + (leads - before) * np.where(enters, 1, elapsed_s / _LEAD_S)
        for state, share in zip(asking, leads.tolist(), strict=True):
            state.lead = share
        columns = np.repeat((played, levels, leads), PLAN_FRAMES, axis=1)
        return EnsembleContext(trust, self._line.at(frames_s.ravel()), *columns)

    def _asked(self, states: list[_TrackState], frames_s: Floats, auto: Floats) -> Asked:
        """Return what the user's levels, marks and drags ask at every track's frames."""
        asked = np.zeros((len(Asked._fields), *frames_s.shape))
        for index, state in enumerate(states):
            request, steering = state.request, state.steering
            if request.level is not None or (
                steering.moves_the_level and request.position_beats is not None
            ):
                steps = steps_of(request.notes)
                if steps.start_s[0] < request.now_s - HISTORY_S + PHRASE_REST_S:  # it began earlier
                    steps.phrase_start_s[steps.phrase_start_s == steps.start_s[0]] = min(
                        state.phrase_start_s, steps.start_s[0]
                    )
                state.phrase_start_s = float(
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
        """Return the phrasing that the examples suggest, or zeros for tracks not imitating."""
        if examples is not self._examples:
            self._examples, self._styles = examples, {}
        horizon_s, with_own = round(requests[0].horizon_s, 1), {x.track for x in examples}
        owners = [key if (key := str(x.stream)) in with_own else None for x in requests]
        centres = np.repeat([centre_of(x.settings.instrument) for x in requests], PLAN_FRAMES)
        features = features_of(steps, times_s, horizon_s, centres)
        found = np.zeros((len(Imitated._fields), len(times_s)))
        for track in set(owners):
            if (track, horizon_s) not in self._styles:
                described = [self._imitator.describe(x, horizon_s) for x in examples]
                self._styles[track, horizon_s] = self._imitator.style(examples, described, track)
            rows = np.repeat(
                [x == track and y.settings.imitate for x, y in zip(owners, requests, strict=True)],
                PLAN_FRAMES,
            )
            found[:, rows] = self._imitator.imitated(
                self._styles[track, horizon_s], features[rows], track is not None
            )
        return Imitated(*found)

    def _refresh_line(self, request: LiveRequest, playing: int) -> None:
        """Run the conductor now if its line is stale or tracks changed, or defer it if just due."""
        age_s = request.now_s - self._conducted_s
        if playing != self._conducted_for or not 0 <= age_s < _PRESENT_S:
            self._conduct(request, playing)
        elif age_s >= _CONDUCT_EVERY_S:
            self._deferred = request, playing

    def catch_up(self) -> None:
        """Run the conductor if the last plan deferred that. Otherwise the next plan will."""
        if deferred := self._deferred:
            self._deferred = None
            self._conduct(*deferred)

    def _conduct(self, request: LiveRequest, playing: int) -> None:
        """Run the conductor over every track's recent notes, and store its line."""
        now_s = request.now_s
        recent = [x.request for x in self._states.values() if now_s - x.request.now_s < HISTORY_S]
        # A pass that began anew on every playing track is a jump of the song.
        origin_s = min(x.origin_s for x in recent if now_s - x.now_s < _PRESENT_S)
        if (
            not 0 <= now_s - self._conducted_s < HISTORY_S
            or origin_s > now_s - _PRESENT_S > self._origin_s + 2
        ):
            self._origin_s = origin_s
        voices = [Voice(_notes_at(x, now_s), x.settings.instrument, x.kind) for x in recent]
        self._line = self._conductor.follow(
            voices, self._origin_s, now_s, request.horizon_s, request.bar_lines_s
        )
        self._conducted_s, self._conducted_for = now_s, playing

    def _shape(self, requests: list[LiveRequest], frames_s: Floats) -> Shape:
        """Run the player for the requests that want a plan. The others' frames get zeros."""
        wanted = [index for index, request in enumerate(requests) if request.wants_plan]
        line, gesture = np.zeros((2, *frames_s.shape))
        line[wanted], gesture[wanted] = self._engine.shape_live(
            [
                x._replace(notes=notes_for_player(x.notes, x.settings))
                for x in requests
                if x.wants_plan
            ],
            frames_s[wanted],
        )
        gain = 1.0 if self._engine.makes_takes else _LIVE_GAIN
        return Shape(gain * line.ravel(), gain * gesture.ravel())

    def _drift(self, states: list[_TrackState], shape: Shape, elapsed_s: Floats) -> Floats:
        """Update and return each track's slow moving average of its shape."""
        drift = np.array([state.drift for state in states])
        now = shape.line[::PLAN_FRAMES] + shape.gesture[::PLAN_FRAMES]
        drift += (now - drift) * np.minimum(elapsed_s, _PRESENT_S) / _DRIFT_S
        for state, value in zip(states, drift.tolist(), strict=True):
            state.drift = value
        return drift


def _shifted_to_averages(states: list[_TrackState], phrased: Phrased, elapsed_s: Floats) -> Floats:
    """Return the levels, moved so that a track's mean so far is the average that it was given."""
    auto = phrased.auto.reshape(len(states), -1).copy()
    levels = (phrased.auto + phrased.balance)[1::PLAN_FRAMES].tolist()
    for index, (state, level) in enumerate(zip(states, levels, strict=True)):
        if state.request.level is not None and state.request.level_kind == "average":
            weight_s = min(elapsed_s[index], _PRESENT_S) if state.averaged_s else _FIRST_LEVEL_S
            state.averaged_s += weight_s
            state.mean_level += (level - state.mean_level) * weight_s / state.averaged_s
            auto[index] += state.request.level - state.mean_level
    return auto.ravel()


def _notes_at(request: LiveRequest, now_s: float) -> Floats:
    """Return a request's notes, with the held ones ended if its track has stopped asking."""
    if now_s - request.now_s < _PRESENT_S:
        return request.notes
    notes = request.notes.copy()
    notes[:, 1] = np.minimum(notes[:, 1], np.maximum(request.now_s - notes[:, 0], 0.02))
    return notes


def _ensemble_lift(context: EnsembleContext) -> float:
    """Return how many levels the ensemble lies above the middle level now."""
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
    """Split a batch's results into a plan for each request, or None where it wants none."""
    columns = frames_s.ravel(), realised.level, realised.dynamics, *realised.further.values()
    plans: list[Plan | None] = []
    rows = np.array(columns).reshape(-1, *frames_s.shape).swapaxes(0, 1)
    for request, values, (times_s, level, dynamics, *further) in zip(
        requests, usual, rows, strict=True
    ):
        lanes = {DYNAMICS_LANE: dynamics.tolist()}
        units = dict(zip(realised.further, further, strict=True))
        for name, lane in request.settings.further_lanes.items():
            lanes[name] = lane.value_of(units[name]).tolist()
        plan = Plan(times_s.tolist(), lanes, float(level[1]), lift, values)
        plans.append(plan if request.wants_plan else None)
    return plans
