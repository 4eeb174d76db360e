"""Runs the networks over all the sounding tracks of a piece, and sets up their drawings."""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import cached_property, partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from ..engine import CONDUCTOR_FRAME_S, Conductor, Engine, Part
from ..music.curve import Curve, Floats
from ..music.direction import Direction
from ..music.examples import Example
from ..music.instruments import AUTO
from ..music.piece import Piece
from ..music.sections import Section
from ..music.settings import Settings
from ..music.steering import Reroll, Steering
from ..music.tempo import TempoMap, bar_lines_s
from .asked import TimedMarking
from .balance import EnsembleBalance, EnsembleContext, Member, balance_of, conductor_trust
from .drawing import Drawing, PhrasedTrack, at_points
from .examples import chosen_spans, examples_in
from .gestures import gesture_of, rerolls_at, rounded, with_articulation
from .hearing import HeardTrack, notes_for_player
from .imitation import Manner, Shown, bases_of
from .instructions import Instructions
from .leading import Following, Ride, following, ride_of, under_own_curve, with_repeats
from .levels import MIDDLE_LEVEL, resting_level
from .phrasing import CONTRAST, Phrased, phrase, soft_clip_level
from .recent import Cached, Job, RecentResults
from .rolls import firm_at, roll_hairpins
from .rules import Rules
from .setting_arrays import setting_arrays, settings_over_time
from .slowing import slowed
from .teaching import Again, Taught, against_level, centred, played_again

_PHRASE_EDGE_S = 0.8
_NOWHERE: Cached[Again | None] = Cached(None)


class Networks(NamedTuple):
    """A model's player and conductor, and the player whose basis curves imitate."""

    engine: Engine
    conductor: Conductor
    imitator: Engine  # the same as `engine`, unless that has too few basis curves


class PiecePerformer:
    """One performance of a whole piece: it conducts, balances and phrases, through the cache."""

    def __init__(
        self,
        piece: Piece,
        direction: Direction,
        sounding: dict[str, HeardTrack],
        instructions: dict[str, Instructions],
        networks: Networks,
        rules: Rules,
        recent: RecentResults,
    ) -> None:
        self._piece, self._direction, self._rules, self._recent = piece, direction, rules, recent
        self._engine, conductor, self._imitator = networks
        self._grid_s = max((heard.grid_s for heard in sounding.values()), key=len)
        self._bar_lines_s = bar_lines_s(piece.tempo.bars(self._grid_s[-1]))
        self._trust, self._all_tracks = conductor_trust(len(sounding)), tuple(sounding.values())
        self._pitched = {key: x for key, x in sounding.items() if x.voice.kind != "drums"}
        self._instructions = instructions  # of the pitched tracks that get a curve
        chosen = {heard: direction.strip(key).settings for key, heard in self._pitched.items()}
        members = tuple(Member(heard, x.role, x.velocity) for heard, x in chosen.items())
        balance = partial(EnsembleBalance, len(self._grid_s), members) if members else lambda: None
        results = recent.get_all(
            [
                (balance, "ensemble", members, self._all_tracks),
                (partial(self._conduct, conductor), "conducted", self._all_tracks),
                *(self._bases_job(key, self._engine) for key in instructions),
            ]
        )
        self._ensemble: EnsembleBalance | None = results[0]
        self._conducted: Floats = results[1]
        self._bases: dict[str, Cached[np.ndarray]] = dict(
            zip(instructions, results[2:], strict=True)
        )

    def _balance(self, key: str) -> Floats:
        """Return the levels that a track's role and mood add, at its frames."""
        assert self._ensemble
        arrays = setting_arrays([self._direction.strip(key).settings])
        lead = self._ensemble.leads[[*self._pitched].index(key)]
        return arrays.resting + balance_of(lead, arrays.role_levels)

    @cached_property
    def _rides(self) -> tuple[Ride, ...]:
        """The curves of the user's that lead other tracks."""

        def found(key: str, heard: HeardTrack) -> Ride | None:
            track, settings = self._piece.track(key), self._direction.strip(key).settings
            if heard.voice.kind != "sustained" or not (len(track.events) or track.fixes):
                return None

            def work() -> Cached[Ride | None]:
                ride = ride_of(self._piece, track, heard, settings, self._balance(key))
                return Cached(with_repeats(ride, again.value) if ride and again.value else ride)

            again = self._again(key)
            given = heard, settings, again, self._ensemble, self._piece.is_general_midi
            return self._recent.get(work, "ride", *given).value

        return tuple(filter(None, starmap(found, self._pitched.items())))

    def _examples(self, key: str) -> list[Example]:
        """Return the user's curves on a track, of those that are to be imitated."""
        heard, track, strip = self._pitched[key], self._piece.track(key), self._direction.strip(key)
        locks = tuple(x for x in self._direction.steering.locks if x.is_own and x.track == key)
        chosen = chosen_spans(self._direction.steering, key)
        work = partial(examples_in, self._piece, track, heard.voice, strip, locks, chosen)
        return self._recent.get(work, "examples", heard, strip, locks, chosen)

    def _again(self, key: str) -> Cached[Again | None]:
        """Return where a track that imitates has its own examples' notes again."""
        heard, settings = self._pitched[key], self._direction.strip(key).settings
        if not (settings.imitate and key in self._instructions and self._examples(key)):
            return _NOWHERE
        given = tuple(self._examples(key)), heard, settings
        return self._recent.get(lambda: Cached(played_again(*given)), "again", *given)

    def following(self, key: str, heard: HeardTrack, own_level: Floats) -> Following | None:
        """Return how a track follows the other tracks' rides. `own_level` is at its frames."""
        together = self._direction.strip(key).settings.together
        if not together or not (rides := [x for x in self._rides if x.track_id != key]):
            return None
        resting = np.full(len(own_level), resting_level(self._direction.strip(key).settings))
        balance = self._balance(key) if key in self._pitched else resting
        led = following(heard, rides, own_level, balance, not self._piece.is_general_midi)
        return led and led._replace(share=together * led.share)

    def led_line(self, key: str, heard: HeardTrack, line: Curve) -> Curve:
        """Return the ensemble's line as a struck track hears it, which follows any rides."""
        levels = line.at(heard.frames_s)
        if not (led := self.following(key, heard, levels)):
            return line
        return Curve(heard.frames_s, levels + led.share * (led.level - levels))

    def _conduct(self, conductor: Conductor) -> Floats:
        """Return the conductor's level on the grid, or the middle level for a lone track."""
        if not self._trust:
            return np.full(len(self._grid_s), MIDDLE_LEVEL)
        times_s = self._piece.tempo.grid_s(CONDUCTOR_FRAME_S, self._grid_s[-1])
        levels = conductor.conduct([x.voice for x in self._all_tracks], times_s, self._bar_lines_s)
        return np.interp(self._grid_s, times_s, levels)

    def line(self) -> Curve:
        """Return the ensemble's level, from the conductor and velocities, before any steering."""
        resting = resting_level(self._direction.defaults.settings)
        line = resting + self._trust * CONTRAST * (self._conducted - MIDDLE_LEVEL)
        if self._ensemble:
            share, level = self._ensemble.played
            line += share * (level - line)
        (line,) = slowed(
            self._grid_s, soft_clip_level(line)[None], 0 * line, 1 + 0 * line, 1 + 0 * line
        )
        return Curve(self._grid_s, line)

    def role(self, key: str) -> str:
        """Return the role that the track with that id mostly has, or auto for drums."""
        if not self._ensemble or key not in self._pitched:
            return AUTO
        return self._ensemble.role([*self._pitched].index(key))

    def drawings(self, wanted: Container[str], line: Curve) -> dict[str, Drawing]:
        """Return a drawing for each wanted track that has instructions.

        `line` is the ensemble's level with its markings.
        """
        if not (ensemble := self._ensemble):
            return {}
        instructions, get, tempo = self._instructions, self._recent.get, self._piece.tempo

        def phrased(key: str) -> Cached[Phrased]:
            """Return a track's phrasing before any imitation."""
            rerolls = self._direction.steering.for_track(key).rerolls
            settings, sections = instructions[key].settings, instructions[key].sections
            given = self._bases[key], self._pitched[key], settings, sections, rerolls, tempo
            work = partial(self._phrased, [*self._pitched].index(key), *given)
            return get(work, "phrased", given, ensemble)

        imitates = any(each.settings.imitate for each in instructions.values())
        taught = self._taught(phrased) if imitates else ()
        rolls = {
            key: roll_hairpins(heard, self._all_tracks, line, instructions[key].markings)
            for key, heard in self._pitched.items()
            if key in instructions and heard.is_tremolo.any()
        }
        drums = (x for key in rolls if self._pitched[key].is_percussion for x in rolls[key])
        drawings, climaxes_s = {}, tuple(sorted(x.until_s or 0 for x in drums))
        for key in (key for key in instructions if key in wanted):
            plain, imitated = phrased(key), taught if instructions[key].settings.imitate else ()
            work = partial(self._at_points, key, plain.value, imitated, climaxes_s)
            resampled = get(work, "at points", plain, imitated, climaxes_s)
            track, heard, own = self._piece.track(key), self._pitched[key], instructions[key]
            if rolls.get(key):
                markings = sorted(own.markings + rolls[key], key=lambda x: x.time_s)
                own = own._replace(markings=tuple(markings))
            drawings[key] = self._drawing(
                PhrasedTrack(track, heard, own, resampled.value, _may_step(key, imitated)),
                plain,
                resampled,
            )
        return drawings

    def _drawing(self, source: PhrasedTrack, plain: Cached[Phrased], resampled: object) -> Drawing:
        """Return a track's drawing, with its drags. `resampled` stands for its phrasing in keys."""
        (track, heard, own, _), get = source[:4], self._recent.get

        def drawing(markings: tuple[TimedMarking, ...]) -> Drawing:
            led = self.following(track.id, heard, plain.value.level)
            led = under_own_curve(led, again.value) if again.value else led
            marked = source._replace(instructions=own._replace(markings=markings), following=led)
            return Drawing(marked, self._piece.tempo, self._rules)

        steering, again = self._direction.steering.for_track(track.id), self._again(track.id)
        key = resampled, self._rides, again
        made = get(partial(drawing, own.markings), "drawing", *key, own.markings)
        made.nudge(steering)
        # What is done to some bars must not deepen the others, or any other track.
        lasting = tuple(x for x in own.markings if x.until_s is None and not x.marking.accent)
        made.unsteered = made
        if own.has_range and (steering.nudges or lasting != own.markings):
            made.unsteered = get(partial(drawing, lasting), "unsteered", *key, lasting)
            made.unsteered.nudge(Steering())
        return made

    def _phrased(
        self,
        index: int,
        bases: Cached[np.ndarray],
        heard: HeardTrack,
        settings: Settings,
        sections: tuple[Section, ...],
        rerolls: tuple[Reroll, ...],
        tempo: TempoMap,
    ) -> Cached[Phrased]:
        """Return one track's automatic level and gesture at its frames, within the ensemble."""
        assert self._ensemble
        frames_s = heard.frames_s
        counts = rerolls_at(rerolls, tempo.beats(frames_s) + 1e-6)
        gesture = gesture_of(bases.value, frames_s, self._engine.styles, settings, sections, counts)
        played = self._ensemble.velocity_context(index, heard.frames, self._rules)
        conducted = _within_phrases(self._conducted[heard.frames], heard)
        context = EnsembleContext(self._trust, conducted, *played, self._ensemble.leads[index])
        arrays, gesture = (
            settings_over_time(settings, sections, frames_s),
            with_articulation(gesture, heard),
        )
        phrased = phrase(heard.texture, heard.played, arrays, context, gesture, self._rules)
        phrase_start_s = heard.steps.phrase_start_s[heard.texture.timing.step]
        settled_s = heard.played.settled_s if settings.velocity else phrase_start_s
        if sections:  # a new mood's level begins at its marker
            is_new = np.diff(arrays.resting, prepend=arrays.resting[0]) != 0
            settled_s = np.maximum.accumulate(np.where(is_new, frames_s, settled_s))
        level, offset = slowed(
            frames_s, np.array(phrased[:2]), settled_s, phrased.played, heard.texture.timing.sounds
        )
        return Cached(phrased._replace(level=level, offset=offset))

    def _taught(self, phrased: Callable[[str], Cached[Phrased]]) -> tuple[Taught, ...]:
        """Return the examples to imitate: the direction's, and every track's."""
        get = self._recent.get
        taught = [get(partial(centred, x), "centred", x) for x in self._direction.examples]
        for key, heard in self._pitched.items():
            found, strip = self._examples(key), self._direction.strip(key)
            if found and key in self._instructions:
                plain = phrased(key)
                level = Curve(heard.frames_s, plain.value.level)
                against = partial(against_level, found, level, strip.settings)
                taught += get(against, "against level", *found, plain)
            else:
                taught += (get(partial(centred, x), "centred", x) for x in found)
        return tuple(taught)

    def _at_points(
        self, key: str, phrased: Phrased, taught: tuple[Taught, ...], climaxes_s: tuple[float, ...]
    ) -> Cached[Phrased]:
        """Return a track's phrasing at its points, after imitating the examples, if any."""
        heard, imitator, get = self._pitched[key], self._imitator, self._recent.get
        may_step = _may_step(key, taught)
        if taught:
            own = [x for x in taught if x.example.track == key]
            prior = imitator.styles.of(replace(self._instructions[key].settings, variation=0))

            def manner() -> Manner:
                shown = []
                for x, gesture, *_ in taught:
                    bases = get(partial(bases_of, imitator, x, np.inf), "shown", x)
                    shown.append(Shown(bases, gesture.value, x.track == key))
                return Manner(shown, prior, imitator.styles)

            bases = get(*self._bases_job(key, imitator)).value
            found = get(manner, "manner", taught, key if own else None, prior.tobytes())
            phrased = found.imitating(phrased, bases, imitator is self._engine)
            offset = max((x.offset for x in own), key=abs, default=0)
            phrased = phrased._replace(level=phrased.level + offset)
            if not may_step:
                phrased = phrased._replace(gesture=rounded(heard.frames_s, phrased.gesture))
        if climaxes_s:
            phrased = phrased._replace(gesture=firm_at(climaxes_s, phrased.gesture, heard))
        return Cached(at_points(phrased, heard, may_step))

    def _bases_job(self, key: str, engine: Engine) -> Job:
        """Return the job that runs a player on one track, keyed by what that player hears."""
        heard, (settings, _, _, sections, *_) = self._pitched[key], self._instructions[key]
        inputs: object = settings.instrument  # so a new mood, take or range does not run it again
        if engine.makes_takes:
            inputs = settings, sections
        elif engine.hears_labels:
            moods = tuple((section.start_s, section.mood) for section in sections)
            inputs = *settings.labels.values(), not settings.velocity, moods

        def work() -> Cached[np.ndarray]:
            notes = notes_for_player(heard.notes, settings)
            part = Part(notes, heard.frames_s, settings, sections, self._bar_lines_s)
            return Cached(engine.bases([part])[0])

        return work, "bases", engine, heard, inputs


def _may_step(key: str, taught: tuple[Taught, ...]) -> bool:
    """Return whether the curves that a track imitates most have steps in them."""
    own = [x for x in taught if x.example.track == key]
    return any(x.has_steps for x in own or taught)


def _within_phrases(conducted: Floats, heard: HeardTrack) -> Floats:
    """Return the conductor's level at a track's frames, held still at each phrase's two ends.

    Its line takes a moment to move to the next passage, in which this track may not play.
    """
    timing = heard.texture.timing
    edge_s = np.minimum(_PHRASE_EDGE_S, (timing.entered_s + timing.left_s) / 2)
    moved_s = np.maximum(edge_s - timing.entered_s, 0) - np.maximum(edge_s - timing.left_s, 0)
    return np.interp(heard.frames_s + moved_s, heard.frames_s, conducted)
