"""Runs the networks over all the sounding tracks of a piece, and sets up their drawings."""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine import CONDUCTOR_FRAME_S, Conductor, Engine, Part
from ..music.curve import Curve, Floats, smoothed
from ..music.direction import Direction
from ..music.examples import Example
from ..music.instruments import AUTO
from ..music.piece import Piece
from ..music.sections import Section
from ..music.settings import Settings
from ..music.steering import Reroll
from ..music.tempo import TempoMap, bar_lines_s
from .balance import EnsembleBalance, EnsembleContext, Member, ShapeWithDrift, conductor_trust
from .drawing import Drawing, PhrasedTrack, at_points
from .examples import examples_in
from .hearing import HeardTrack, notes_for_player
from .imitation import Imitator
from .instructions import Instructions
from .levels import MIDDLE_LEVEL, resting_level
from .phrasing import Imitated, Movement, Phrased, phrase, role_of, soft_clip_level
from .recent import Cached, Job, RecentResults
from .rules import Rules
from .setting_arrays import settings_over_time
from .slurs import with_slurs
from .variation import track_wander

_PHRASE_EDGE_S = 0.8


class Networks(NamedTuple):
    engine: Engine
    conductor: Conductor
    imitator: Imitator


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
        balance = partial(EnsembleBalance, self._grid_s, members) if members else lambda: None
        results = recent.get_all(
            [
                (balance, "ensemble", members, self._all_tracks),
                (partial(self._conduct, conductor), "conducted", self._all_tracks),
                *map(self._shape_job, self._instructions),
            ]
        )
        self._ensemble: EnsembleBalance | None = results[0]
        self._conducted: Floats = results[1]
        self._shapes: dict[str, ShapeWithDrift] = dict(
            zip(self._instructions, results[2:], strict=True)
        )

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
        line = resting + self._trust * (self._conducted - MIDDLE_LEVEL)
        if self._ensemble:
            share, level = self._ensemble.played
            line += share * (level - line)
        return Curve(self._grid_s, soft_clip_level(line))

    def role(self, key: str) -> str:
        """Return the role that the track with that id mostly has, or auto for drums."""
        if not self._ensemble or key not in self._pitched:
            return AUTO
        return self._ensemble.role([*self._pitched].index(key))

    def drawings(self, wanted: Container[str]) -> dict[str, Drawing]:
        """Return a drawing for each wanted track that has instructions."""
        if not (ensemble := self._ensemble):
            return {}
        instructions, get, tempo = self._instructions, self._recent.get, self._piece.tempo
        shapes = tuple(map(self._shapes.get, self._pitched))
        offsets = get(partial(ensemble.doubling_offsets, shapes), "doubled", ensemble, shapes)

        def phrased(key: str) -> Cached[Phrased]:
            """Return a track's phrasing before any imitation."""
            index = [*self._pitched].index(key)
            rerolls = self._direction.steering.for_track(key).rerolls
            settings, sections = instructions[key].settings, instructions[key].sections
            given = self._pitched[key], settings, sections, rerolls, tempo
            work = partial(self._phrased, index, self._shapes[key], offsets[index], *given)
            return get(work, "phrased", given, ensemble, shapes)

        imitates = any(each.settings.imitate for each in instructions.values())
        examples = self._examples(phrased) if imitates else ()
        drawings = {}
        for key in (key for key in instructions if key in wanted):
            plain, imitated = phrased(key), examples if instructions[key].settings.imitate else ()
            work = partial(self._at_points, key, plain.value, imitated)
            resampled = get(work, "at points", plain, imitated)
            track, heard = self._piece.track(key), self._pitched[key]
            source = PhrasedTrack(track, heard, instructions[key], resampled.value)
            start = partial(Drawing, source, tempo, self._rules)
            drawings[key] = get(start, "drawing", resampled, instructions[key].markings)
            drawings[key].nudge(self._direction.steering.for_track(key))
        return drawings

    def _phrased(
        self,
        index: int,
        shaped: ShapeWithDrift,
        doubling_offset: Floats,
        heard: HeardTrack,
        settings: Settings,
        sections: tuple[Section, ...],
        rerolls: tuple[Reroll, ...],
        tempo: TempoMap,
    ) -> Cached[Phrased]:
        """Return one track's automatic level and phrasing at its frames, within the ensemble."""
        assert self._ensemble
        given = heard, settings, sections, rerolls, tempo
        noise = self._recent.get(
            partial(track_wander, *given, not self._engine.makes_takes), "wander", given
        )
        arrays = settings_over_time(settings, sections, heard.frames_s)
        if sections:  # a new mood's level is reached in a moment, and not in one frame
            arrays = arrays._replace(resting=smoothed(heard.frames_s, arrays.resting, 0.5))
        played = self._ensemble.velocity_context(index, heard.frames, self._rules)
        conducted = _within_phrases(self._conducted[heard.frames], heard)
        context = EnsembleContext(self._trust, conducted, *played, self._ensemble.lead(index))
        shape = with_slurs(shaped.shape, heard.frames_s, heard.slurs_s, heard.accents_s)
        doubled = smoothed(heard.frames_s, doubling_offset, 0.25)
        movement = Movement(shape, shaped.drift, shaped.lift, doubled, noise)
        role = role_of([settings])
        phrased = phrase(heard.texture, heard.played, arrays, role, context, movement, self._rules)
        return Cached(phrased)

    def _examples(self, phrased: Callable[[str], Cached[Phrased]]) -> tuple[Example, ...]:
        """Return the examples to imitate: the direction's, and every track's."""
        examples, get = list(self._direction.examples), self._recent.get
        for key, heard in self._pitched.items():
            track, strip = self._piece.track(key), self._direction.strip(key)
            locks = tuple(x for x in self._direction.steering.locks if x.is_own and x.track == key)
            work = partial(examples_in, self._piece, track, heard.voice, strip, locks)
            found = get(work, "examples", heard, strip, locks)
            if found and key in self._instructions:
                plain = phrased(key)
                work = partial(_less_own_level, found, heard, plain.value)
                found = get(work, "examples less level", *found, plain)
            examples += found
        return tuple(examples)

    def _at_points(
        self, key: str, phrased: Phrased, examples: tuple[Example, ...]
    ) -> Cached[Phrased]:
        """Return a track's phrasing at its points, after imitating the examples, if any."""
        heard = self._pitched[key]
        if examples:
            owner = key if any(x.track == key for x in examples) else None
            work = partial(self._imitated, heard, examples, owner)
            phrased = phrased.imitating(self._recent.get(work, "imitated", heard, examples, owner))
        return Cached(at_points(phrased, heard))

    def _imitated(
        self, heard: HeardTrack, examples: tuple[Example, ...], owner: str | None
    ) -> Imitated:
        """Return the phrasing that the examples suggest. `owner` is the track, if it has some."""
        imitator, get = self._imitator, self._recent.get
        described = [get(partial(imitator.describe, x, np.inf), "described", x) for x in examples]
        style = get(partial(imitator.style, examples, described, owner), "style", examples, owner)
        return imitator.imitated(style, heard.features, owner is not None)

    def _shape_job(self, key: str) -> Job:
        """Return the job that runs the player on one track, keyed by what the player hears."""
        heard, instructions = self._pitched[key], self._instructions[key]
        settings = instructions.settings
        moods = [(section.start_s, section.mood) for section in instructions.sections]
        changes = tuple(
            new for old, new in zip([(0, None), *moods], moods, strict=False) if old[1] != new[1]
        )
        # A player hears only these, so a new take or a new range does not run it again.
        inputs = settings.instrument, settings.role, settings.mood, not settings.velocity, changes
        whole = (settings, instructions.sections) if self._engine.makes_takes else None

        def work() -> ShapeWithDrift:
            notes = notes_for_player(heard.notes, settings)
            part = Part(notes, heard.frames_s, settings, instructions.sections, self._bar_lines_s)
            if settings.imitate and notes is heard.notes:  # imitation needs the same features
                part = replace(part, note_features=heard.features)
            return ShapeWithDrift(heard.frames_s, self._engine.shape([part])[0])

        return work, "shape", heard, inputs, whole


def _less_own_level(examples: list[Example], heard: HeardTrack, phrased: Phrased) -> list[Example]:
    """Return a track's examples, less the level that Hairpin would give it there anyway."""
    auto = Curve(heard.frames_s, phrased.auto + phrased.balance)
    # Rounded, so that the float error of a distant edit leaves the cached imitation valid.
    return [replace(x, levels=x.levels - auto.at(x.times_s).round(3)) for x in examples]


def _within_phrases(conducted: Floats, heard: HeardTrack) -> Floats:
    """Return the conductor's level at a track's frames, held still at each phrase's two ends.

    Its line takes a moment to move to the next passage, in which this track may not play.
    """
    timing = heard.texture.timing
    edge_s = np.minimum(_PHRASE_EDGE_S, (timing.entered_s + timing.left_s) / 2)
    moved_s = np.maximum(edge_s - timing.entered_s, 0) - np.maximum(edge_s - timing.left_s, 0)
    return np.interp(heard.frames_s + moved_s, heard.frames_s, conducted)
