"""Takes all the sounding tracks of a piece through the stages, as far as their drawings."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..engine import Engine, Networks
from ..music.curve import Curve, Floats
from ..music.direction import Direction
from ..music.examples import Example
from ..music.instruments import AUTO
from ..music.piece import Piece
from .ask.asked import TimedMarking
from .ask.examples import chosen_spans, examples_in
from .ask.instructions import Instructions
from .ask.leading import Following, Ride, following, own_balance, ride_of, under_own_curve
from .hear.hearing import HeardTrack
from .levels import resting_level
from .phrase import stages, teaching
from .phrase.balance import EnsembleBalance, Member, conductor_trust
from .phrase.phrasing import Phrased
from .phrase.teaching import Again, Taught
from .realise.drawing import Drawing
from .realise.rolls import roll_hairpins
from .recent import RecentResults
from .rules import Rules


class PiecePerformer:
    """One performance of a whole piece. It calls each stage through the cache, by track id."""

    def __init__(
        self,
        piece: Piece,
        direction: Direction,
        sounding: dict[str, HeardTrack],
        instructions: dict[str, Instructions],
        networks: Networks,
        rules: Rules,
        cached: RecentResults,
    ) -> None:
        self._piece, self._direction, self._rules, self._cached = piece, direction, rules, cached
        self._engine, conductor, self._imitator = networks
        self._trust, self._all_tracks = conductor_trust(len(sounding)), tuple(sounding.values())
        self._pitched = {key: x for key, x in sounding.items() if x.voice.kind != "drums"}
        self._instructions = instructions  # of the pitched tracks that get a curve
        chosen = {heard: direction.strip(key).settings for key, heard in self._pitched.items()}
        members = tuple(Member(heard, x.role, x.velocity) for heard, x in chosen.items())
        frame_count = max(len(heard.grid_s) for heard in self._all_tracks)
        cached.start([self._player(key, self._engine) for key in instructions])
        self._conducted = cached(stages.conducted, conductor, self._all_tracks)
        self._ensemble = cached(EnsembleBalance, frame_count, members) if members else None

    def line(self) -> Curve:
        """Return the ensemble's level, from the conductor and velocities, before any steering."""
        resting = resting_level(self._direction.defaults.settings)
        given = self._conducted, self._trust, self._ensemble, resting
        return self._cached(stages.ensemble_line, *given)

    def led_line(self, key: str, heard: HeardTrack, line: Curve) -> Curve:
        """Return the ensemble's line as a struck track hears it, which follows any rides."""
        levels = line.at(heard.frames_s)
        if not (led := self._following(key, heard, levels)):
            return line
        return Curve(heard.frames_s, levels + led.share * (led.level - levels))

    def role(self, key: str) -> str:
        """Return the role that a track mostly has, or auto for drums."""
        heard = self._pitched.get(key)
        return self._ensemble.role(heard) if self._ensemble and heard else AUTO

    def drawings(self, keys: list[str], line: Curve) -> list[Drawing]:
        """Return those tracks' drawings. `line` is the ensemble's, with its markings."""
        rolls: dict[str, tuple[TimedMarking, ...]] = {
            key: roll_hairpins(self._pitched[key], self._all_tracks, line, own.markings)
            for key, own in self._instructions.items()
            if self._pitched[key].is_tremolo.any()
        }
        drums = (x for key in rolls if self._pitched[key].is_percussion for x in rolls[key])
        climaxes_s, found = tuple(sorted(x.until_s or 0 for x in drums)), []
        for key in keys:
            heard, own, plain = self._pitched[key], self._instructions[key], self._phrased(key)
            phrased, may_step = self._imitating(key, plain)
            led = self._following(key, heard, plain.level)
            if again := self._again(key):
                led = self._cached(under_own_curve, led, again)
            given = heard, own, rolls.get(key, ()), climaxes_s, phrased, may_step, led
            found.append(self._cached(Drawing, *given))
        return found

    def _player(self, key: str, engine: Engine) -> partial[np.ndarray]:
        """Return the call that runs a player on one track."""
        own = self._instructions[key]
        heard = self._cached(stages.heard_by, engine, own.settings, own.sections)
        return partial(stages.basis_curves, engine, self._pitched[key], *heard)

    def _bases(self, key: str, engine: Engine) -> np.ndarray:
        player = self._player(key, engine)
        return self._cached(player.func, *player.args)

    def _phrased(self, key: str) -> Phrased:
        """Return a track's phrasing before any imitation."""
        assert self._ensemble
        heard, own, rules = self._pitched[key], self._instructions[key], self._rules
        others = self._conducted, self._trust, self._ensemble
        context = self._cached(stages.context_of, heard, *others, rules)
        played = self._bases(key, self._engine), self._engine.styles, own.settings, own.sections
        rerolls = self._direction.steering.for_track(key).rerolls
        return self._cached(stages.phrased_track, heard, *played, rerolls, context, rules)

    # Following the user's rides

    def _balance(self, key: str, heard: HeardTrack) -> Floats:
        return self._cached(own_balance, heard, self._direction.strip(key).settings, self._ensemble)

    @cached_property
    def _rides(self) -> dict[str, Ride]:
        """The curves of the user's that lead other tracks."""
        rides = {}
        for key, heard in self._pitched.items():
            if heard.voice.kind == "sustained" and (len(heard.track.events) or heard.track.fixes):
                given = self._direction.strip(key).settings, self._piece.is_general_midi
                balance, again = self._balance(key, heard), self._again(key)
                if ride := self._cached(ride_of, heard, *given, balance, again):
                    rides[key] = ride
        return rides

    def _following(self, key: str, heard: HeardTrack, own_level: Floats) -> Following | None:
        """Return how a track follows the other tracks' rides. `own_level` is at its frames."""
        together = self._direction.strip(key).settings.together
        if not together or not (rides := tuple(x for of, x in self._rides.items() if of != key)):
            return None
        kept_level = own_level if self._piece.is_general_midi else None
        return self._cached(
            following, heard, rides, self._balance(key, heard), together, kept_level
        )

    # Imitating the user's examples

    def _examples(self, key: str) -> tuple[Example, ...]:
        """Return the user's curves on a track, of those that are to be imitated."""
        heard, steering = self._pitched[key], self._direction.steering
        locks = tuple(x for x in steering.locks if x.is_own and x.track == key)
        given = self._direction.strip(key).settings, self._piece.is_general_midi
        return self._cached(examples_in, heard, *given, locks, chosen_spans(steering, key))

    def _again(self, key: str) -> Again | None:
        """Return where a track that imitates has its own examples' notes again."""
        own = self._instructions.get(key)
        if not (own and own.settings.imitate and (examples := self._examples(key))):
            return None
        return self._cached(teaching.played_again, examples, self._pitched[key], own.settings)

    @cached_property
    def _taught(self) -> tuple[Taught, ...]:
        """The examples to imitate: the direction's, and every track's."""

        def centred(example: Example) -> Taught:
            return self._cached(teaching.centred, self._imitator, example)

        taught = [centred(x) for x in self._direction.examples]
        for key, heard in self._pitched.items():
            if (found := self._examples(key)) and key in self._instructions:
                given = heard, self._phrased(key).level, self._instructions[key].settings
                taught += self._cached(teaching.against_level, tuple(map(centred, found)), *given)
            else:
                taught += map(centred, found)
        return tuple(taught)

    def _imitating(self, key: str, phrased: Phrased) -> tuple[Phrased, bool]:
        """Return the phrasing after imitating any examples, and whether it may step as they do."""
        settings, imitator = self._instructions[key].settings, self._imitator
        if not (settings.imitate and (taught := self._taught)):
            return phrased, False
        own = key if any(x.example.track == key for x in taught) else None
        prior = imitator.styles.of(replace(settings, variation=0))
        manner = self._cached(teaching.manner_of, taught, own, prior, imitator.styles)
        given = self._pitched[key], phrased, self._bases(key, imitator)
        return self._cached(teaching.imitating, manner, *given, imitator is self._engine)
