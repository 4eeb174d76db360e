"""Plans the next half second of live tracks, a whole batch of them at a time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ...engine import FRAME_S, HISTORY_S, PLAN_FRAMES, Engine, LiveRequest, Networks, Plan, Voice
from ...music.articulation import with_tremolos_held
from ...music.curve import Curve, Floats, ramp
from ...music.examples import Example
from ...music.lanes import DYNAMICS_LANE
from ...music.notes import PHRASE_REST_S, START, VELOCITY
from ...music.settings import Settings
from ...music.steering import Steering
from ...music.steps import CHORD_SPREAD_S, Steps, end_to_end, steps_of
from ..ask.asked import Asked
from ..ask.leading import kept_phrasing
from ..hear.hearing import notes_for_player
from ..hear.texture import Texture, texture_of
from ..hear.velocities import VelocityLevels, seems_played, velocity_levels
from ..levels import MIDDLE_LEVEL
from ..phrase.balance import (
    EnsembleContext,
    balance_of,
    conductor_trust,
    melody_claim,
    melody_share,
    with_doubling,
)
from ..phrase.imitation import Manner, Shown, bases_of
from ..phrase.phrasing import CONTRAST, Phrased, phrase
from ..phrase.setting_arrays import setting_arrays
from ..phrase.slowing import followed, live_pace
from ..realise.values import Realised, further_values, realise
from ..rules import Rules
from .gesture import live_style, paced
from .leading import GLIDING_BACK, Player, following_now
from .steering import LiveSteering

_PRESENT_S = 0.6  # a track that has not asked for this long has stopped playing
_MEMBER_S = 120.0  # and after this long it has left the ensemble
_WAKING_S = 2.0  # after a silence this long, the conductor's line comes in over as long


@dataclass
class _TrackState:
    """What is remembered of a live track from one request to the next."""

    request: LiveRequest
    steering: LiveSteering
    # The last plan's level, offset and gesture, the share, level and doubling by which it follows
    # a ride, and its asked level. Then the number of its first frame.
    planned: Floats = field(default_factory=lambda: np.zeros((7, PLAN_FRAMES)))
    first_frame: int = -(2**60)
    mean_level: float = 0.0  # that its notes have had, since the user set its average
    averaged_s: float = 0.0
    velocity_varies: float = 0.0
    phrase_start_s: float = math.inf  # which may lie before the notes of its request
    # What the other tracks need to know of it.
    claim: float = -math.inf
    signature: int = 0
    velocity_level: float = 0.0
    played: float = 0.0  # how far its velocities set its level
    balance: float = MIDDLE_LEVEL

    @property
    def player(self) -> Player:
        own, _, _, _, led, *_ = self.planned[:, 1].tolist()
        return Player(self.request, min(own, led), self.balance)


class LivePerformer:
    """The planner of live tracks, which keeps their state and the conductor's line."""

    def __init__(self, networks: Networks, rules: Rules) -> None:
        self._engine, self._conductor, self._imitator = networks
        self._rules, self._states = rules, dict[int, _TrackState]()
        self._line = Curve.of([0], [MIDDLE_LEVEL])
        self._origin_s = self._conducted_s = self._woke_s = -math.inf
        self._conducted_for = 0  # how many tracks were playing
        self._deferred: tuple[LiveRequest, int] | None = None
        self._examples: tuple[Example, ...] = ()
        self._shown: dict[float, list[np.ndarray]] = {}  # the examples' bases, by look-ahead
        self._manners: dict[tuple[object, ...], Manner] = {}

    def warm_up(self) -> None:
        """Plan a few dummy requests, to pay the one-off costs of a first call."""
        notes = np.array([[0.0, 1, 60, 80]])
        for now_s in (0.0, _PRESENT_S / 3, _PRESENT_S):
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
        played = self._velocity_levels(states, notes, steps, texture, elapsed_s)
        context = self._context(states, frames_s)
        settings = [request.settings for request in requests]
        arrays = setting_arrays(settings, owner)
        balances = arrays.resting + balance_of(context.lead, arrays.role_levels)
        for state, balance in zip(states, balances[::PLAN_FRAMES].tolist(), strict=True):
            state.balance = balance
        if not any(request.wants_plan for request in requests):
            return [None] * len(requests)

        bases = _bases(self._engine, requests, frames_s)
        styles, *manners = zip(*(live_style(self._engine.styles, x) for x in settings), strict=True)
        gesture = (bases @ np.array(styles)[:, :, None]).ravel()
        phrased = phrase(texture, played, arrays, context, gesture, self._rules)
        if examples and any(x.imitate for x in settings):
            if self._imitator is not self._engine:
                bases = _bases(self._imitator, requests, frames_s)
            phrased = self._imitating(phrased, requests, examples, bases)
        is_sudden = (times_s - played.settled_s < FRAME_S) & (phrased.played > 0)
        is_sudden &= played.settled_s > steps.phrase_start_s[texture.timing.step]
        is_new = is_sudden | (texture.timing.entered_s < FRAME_S)
        at_frames = np.repeat(manners, PLAN_FRAMES, axis=1)
        phrased, gesture_pace = paced(texture.timing, phrased, at_frames, is_new)
        led, led_paces = self._following(states)
        level_pace = live_pace(is_new)
        paces = level_pace, level_pace, gesture_pace, *np.maximum(led_paces, is_new)
        rows, before = _slowed(states, frames_s, np.array((*phrased[:3], *led)), np.array(paces))
        level, offset, gesture, share, led_level, doubles = rows
        phrased = phrased._replace(level=level, offset=offset, gesture=gesture)
        if any(x.level is not None and x.level_kind == "average" for x in requests):
            phrased = phrased._replace(level=_shifted_to_averages(states, phrased, elapsed_s))
        plan_times_s = times_s.reshape(frames_s.shape) - moves_s[:, None]
        beneath = Asked.of_ride(share, led_level)
        asked = self._asked(states, plan_times_s, beneath.applied_to(phrased.level))
        may_step = _asks_to_step(states, asked, before) | is_sudden.reshape(frames_s.shape).any(1)
        may_step |= phrased.imitates[::PLAN_FRAMES] > 0
        if share.any():
            kept = kept_phrasing(share * (1 - asked.hold), doubles)
            phrased, asked = phrased._replace(gesture=phrased.gesture * kept), asked.over(beneath)
        has_further = any(x.further_lanes for x in settings)
        realised = realise(texture.timing, phrased, asked, arrays, self._rules, has_further)
        return _plans(requests, plan_times_s, realised, _ensemble_lift(context), may_step)

    def _store_request(self, request: LiveRequest, steering: Steering) -> float:
        """Store the request, steered, in its track's state. Return the seconds since the last."""
        state = self._states.get(request.stream)
        if state is None or state.steering.whole is not steering:
            steered = LiveSteering(steering, str(request.stream))
            state = self._states.setdefault(request.stream, _TrackState(request, steered))
            state.steering = steered
        if state.request.origin_s != request.origin_s:
            state.velocity_varies, state.phrase_start_s = 0.0, math.inf
        notes = with_tremolos_held(request.notes, request.now_s + request.horizon_s)
        request = request if notes is request.notes else request._replace(notes=notes)
        if (request.level, request.origin_s) != (state.request.level, state.request.origin_s):
            state.averaged_s = 0.0
        before, state.request = state.request, state.steering.applied_to(request)
        return max(request.now_s - before.now_s, 0)

    def _velocity_levels(
        self,
        states: list[_TrackState],
        notes: Floats,
        steps: Steps,
        texture: Texture,
        elapsed_s: Floats,
    ) -> VelocityLevels:
        """Return the velocity levels at the frames, and store what other tracks need in `states`.

        A request holds only a few seconds of notes, so the state remembers that velocities varied.
        """
        step = texture.timing.step
        level, varies, deliberate, settled_s = (x[step] for x in velocity_levels(notes, steps))
        kept = np.array([x.velocity_varies for x in states]) - elapsed_s / (3 * HISTORY_S)
        varies = np.maximum(varies, np.repeat(kept, PLAN_FRAMES))
        guessed = [_opens_as_played(x.request.notes) for x in states]
        deliberate = np.maximum(np.maximum(deliberate, varies), np.repeat(guessed, PLAN_FRAMES))
        signature = texture.signatures[step]
        columns = texture.tuneful, signature, varies, level, deliberate
        for state, *row in zip(states, *(x[1::PLAN_FRAMES].tolist() for x in columns), strict=True):
            tuneful, state.signature, state.velocity_varies, state.velocity_level, trust = row
            state.played = trust * state.request.settings.velocity
            state.claim = melody_claim(tuneful, state.request.kind, state.request.settings.role)
        return VelocityLevels(level, varies, deliberate, settled_s)

    def _context(self, asking: list[_TrackState], frames_s: Floats) -> EnsembleContext:
        """Return the ensemble context at the frames of the tracks that are `asking`.

        It also forgets long silent tracks, and refreshes the conductor's line.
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
            alike[state.signature] += [state] * bool(state.signature)
            own_weight = state.velocity_varies * state.request.settings.velocity
            weight += own_weight
            total += own_weight * state.velocity_level
        share, level, rows = weight / max(len(pitched), 1), total / (weight + 1e-9), []
        for state in asking:
            doubles = state, *alike[state.signature][:8]
            best = max(doubles, key=lambda x: x.played)
            doubled = self._rules.doublings * best.played
            both = with_doubling(share, level, doubled, best.velocity_level)
            rows.append((*both, max([x.claim for x in doubles])))
        played, levels, claims = np.array(rows).T
        leads = melody_share(claims, max((x.claim for x in pitched), default=0))
        columns = np.repeat((played, levels, leads), PLAN_FRAMES, axis=1)
        return EnsembleContext(trust, self._line.at(frames_s.ravel()), *columns)

    def _following(self, states: list[_TrackState]) -> Floats:
        """Return how the tracks follow rides, and at what paces: [2, 3, frames of all]."""
        known, found = self._states, []
        for state in states:
            # A track's own value ranks higher, and so do its markings, which are laid over this.
            rides = () if state.request.level is not None else state.request.rides
            leaders = [(x.player, y) for n, y in rides if (x := known.get(n))]
            found.append(following_now(state.player, leaders) if leaders else GLIDING_BACK)
        return np.repeat(np.array(found).transpose(1, 2, 0), PLAN_FRAMES, axis=2)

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

    def _imitating(
        self,
        phrased: Phrased,
        requests: list[LiveRequest],
        examples: tuple[Example, ...],
        bases: np.ndarray,
    ) -> Phrased:
        """Return the phrasing with that of the imitating tracks in the examples' manner."""
        if examples is not self._examples or len(self._manners) > 256:
            self._examples, self._shown, self._manners = examples, {}, {}
        horizon_s, with_own = round(requests[0].horizon_s, 1), {x.track for x in examples}
        groups: dict[tuple[str | None, Settings], list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            if request.settings.imitate:
                track = key if (key := str(request.stream)) in with_own else None
                groups[track, request.settings].append(index)
        rows = np.array(phrased).reshape(len(phrased), len(requests), PLAN_FRAMES)
        for (track, settings), indices in groups.items():
            own, own_bases = rows[:, indices].reshape(len(rows), -1), np.concatenate(bases[indices])
            manner = self._manner(track, settings, horizon_s)
            found = manner.imitating(Phrased(*own), own_bases, self._imitator is self._engine)
            rows[:, indices] = np.reshape(found, (len(rows), -1, PLAN_FRAMES))
        return Phrased(*rows.reshape(len(rows), -1))

    def _manner(self, track: str | None, settings: Settings, horizon_s: float) -> Manner:
        """Return what a track takes from the examples. None is any track that has none itself."""
        imitator, examples = self._imitator, self._examples
        if horizon_s not in self._shown:
            self._shown[horizon_s] = [bases_of(imitator, x, horizon_s) for x in examples]
        if (key := (track, settings, horizon_s)) not in self._manners:
            pairs = zip(examples, self._shown[horizon_s], strict=True)
            shown = [Shown(y, x.levels - x.levels.mean(), x.track == track) for x, y in pairs]
            prior = imitator.styles.of(replace(settings, variation=0))
            self._manners[key] = Manner(shown, prior, imitator.styles)
        return self._manners[key]

    def _refresh_line(self, request: LiveRequest, playing: int) -> None:
        """Run the conductor now if its line is stale or tracks changed, or defer it if just due."""
        age_s = request.now_s - self._conducted_s
        if playing != self._conducted_for or not 0 <= age_s < _PRESENT_S:
            self._conduct(request, playing)
        elif age_s >= FRAME_S:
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
            self._woke_s = self._woke_s if 0 <= now_s - self._conducted_s < _WAKING_S else now_s
        voices = [Voice(_notes_at(x, now_s), x.settings.instrument, x.kind) for x in recent]
        line = self._conductor.follow(
            voices, self._origin_s, now_s, request.horizon_s, request.bar_lines_s
        )
        # The first notes entered before there was a line, and must not sag to meet it.
        share = ramp(line.times_s + request.horizon_s - self._woke_s, 0, _WAKING_S)
        self._line = Curve(line.times_s, MIDDLE_LEVEL + share * (line.values - MIDDLE_LEVEL))
        self._conducted_s, self._conducted_for = now_s, playing


def _opens_as_played(notes: Floats) -> bool:
    """Return whether a track has had only a few notes or chords, whose velocities seem played."""
    is_opening = np.count_nonzero(notes[1:, START] - notes[:-1, START] > CHORD_SPREAD_S) < 3
    return bool(is_opening) and seems_played(notes[:, VELOCITY].tolist())


def _bases(engine: Engine, requests: list[LiveRequest], frames_s: Floats) -> np.ndarray:
    """Run a player for the requests that want a plan. The others' frames get zeros."""
    wanted = [index for index, request in enumerate(requests) if request.wants_plan]
    bases = np.zeros((*frames_s.shape, len(engine.styles.usual)), np.float32)
    heard = [
        x._replace(notes=notes_for_player(x.notes, x.settings)) for x in requests if x.wants_plan
    ]
    bases[wanted] = engine.live_bases(heard, frames_s[wanted])
    return bases


def _slowed(
    states: list[_TrackState], frames_s: Floats, goals: Floats, paces: Floats
) -> tuple[Floats, Floats]:
    """Carry rows on from each track's last plan towards `goals`, by `paces` of the way a frame.

    Also return the level that each last plan asked for at its present frame.
    """
    firsts = np.rint(frames_s[:, 0] / FRAME_S).astype(int).tolist()
    since = [first - state.first_frame for state, first in zip(states, firsts, strict=True)]
    before = np.array(
        [x.planned[:, min(max(n, 0), PLAN_FRAMES - 1)] for x, n in zip(states, since, strict=True)]
    ).T
    paces = paces.reshape(-1, *frames_s.shape)
    paces[:, [not 0 <= count < PLAN_FRAMES for count in since], 0] = 1
    rows = followed(goals.reshape(paces.shape), paces, before[:-1])
    for index, (state, first) in enumerate(zip(states, firsts, strict=True)):
        state.planned[:-1] = rows[:, index]
        state.first_frame = first if state.request.wants_plan else -(2**60)
    return rows.reshape(goals.shape), before[-1]


def _asks_to_step(states: list[_TrackState], asked: Asked, before: Floats) -> np.ndarray:
    """Store what each plan asks for, and return whether that moves, or has since the last plan."""
    rows = (asked.pinned + asked.accent + asked.hold).reshape(len(states), -1)
    for state, row in zip(states, rows, strict=True):
        state.planned[-1] = row
    return np.abs(rows - before[:, None]).max(axis=1) > 1e-3


def _shifted_to_averages(states: list[_TrackState], phrased: Phrased, elapsed_s: Floats) -> Floats:
    """Return the levels, moved so that a track's mean so far is the average that it was given."""
    levels = phrased.level.reshape(len(states), -1).copy()
    for index, (state, level) in enumerate(zip(states, levels[:, 1].tolist(), strict=True)):
        if state.request.level is not None and state.request.level_kind == "average":
            weight_s = min(elapsed_s[index], _PRESENT_S) if state.averaged_s else HISTORY_S
            state.averaged_s += weight_s
            state.mean_level += (level - state.mean_level) * weight_s / state.averaged_s
            levels[index] += state.request.level - state.mean_level
    return levels.ravel()


def _notes_at(request: LiveRequest, now_s: float) -> Floats:
    """Return a request's notes, with the held ones ended if its track has stopped asking."""
    if now_s - request.now_s < _PRESENT_S:
        return request.notes
    notes = request.notes.copy()
    notes[:, 1] = np.minimum(notes[:, 1], np.maximum(request.now_s - notes[:, 0], CHORD_SPREAD_S))
    return notes


def _ensemble_lift(context: EnsembleContext) -> float:
    """Return how many levels the ensemble lies above the middle level now."""
    conducted, share, level = (float(column[1]) for column in context[1:4])
    conducted = MIDDLE_LEVEL + CONTRAST * (conducted - MIDDLE_LEVEL)
    line = conducted + share * (level - conducted)
    return context.trust * (line - MIDDLE_LEVEL)


def _plans(
    requests: list[LiveRequest],
    frames_s: Floats,
    realised: Realised,
    lift: float,
    may_step: np.ndarray,
) -> list[Plan | None]:
    """Split a batch's results into a plan for each request, or None where it wants none."""

    @cache
    def lanes_under(settings: Settings) -> dict[str, Floats]:
        """Return the whole batch's lanes under those settings, which many tracks may share."""
        lanes = {DYNAMICS_LANE: realised.dynamics}
        for name in settings.further_lanes:
            lanes[name] = further_values(settings, name, realised.further[name], realised.level)
        return {name: values.reshape(frames_s.shape) for name, values in lanes.items()}

    plans: list[Plan | None] = []
    for index, request in enumerate(requests):
        lanes = {name: x[index].tolist() for name, x in lanes_under(request.settings).items()}
        level = float(realised.level[index * PLAN_FRAMES + 1])
        plan = Plan(frames_s[index].tolist(), lanes, level, lift, bool(may_step[index]))
        plans.append(plan if request.wants_plan else None)
    return plans
