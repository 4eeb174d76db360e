"""Provides `Performer`, through which every front end gets its curves."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from ..engine import FRAME_S, Conductor, Engine, LiveRequest, Plan
from ..music.articulation import without_legato_velocities
from ..music.curve import Curve
from ..music.direction import Direction
from ..music.examples import Example
from ..music.instruments import AUTO
from ..music.notes import LENGTH, START
from ..music.piece import Piece, Track
from ..music.settings import Settings
from ..music.steering import Steering
from ..music.strip import Strip
from .asked import AskedLine
from .hearing import HeardTrack, descriptive_name, hear
from .instructions import Instructions, instructions_of, parse_marks
from .joining import Joined, join_parts
from .live import LivePerformer
from .performance import Cause, Performance, Reason, TrackCurves
from .ranges import deepened, stretched
from .recent import RecentResults
from .repeats import with_repeats
from .rules import Rules
from .shorts import with_shorts
from .whole_piece import Networks, PiecePerformer

_for_instrument = lru_cache(1024)(Settings.for_instrument)


class Performer:
    """The entry point for making curves: `perform` for whole pieces, and `plan` for live play."""

    def __init__(
        self, engine: Engine, conductor: Conductor, imitator: Engine, rules: Rules | None = None
    ) -> None:
        self.engine, self.conductor, self.rules = engine, conductor, rules or Rules()
        self.networks = Networks(engine, conductor, imitator)
        self._recent = RecentResults()

    @cached_property
    def _live(self) -> LivePerformer:
        """The planner of live tracks, made when it is first needed."""
        return LivePerformer(self.networks, self.rules)

    def plan(
        self,
        requests: Sequence[LiveRequest],
        steering: Steering | None = None,
        examples: tuple[Example, ...] = (),
    ) -> list[Plan | None]:
        """Return each live track's lanes from `now_s` on, assuming that no more notes arrive.

        Ask again after every note-on, note-off or change, and before the plan runs out.
        """
        return self._live.plan(requests, steering or Steering(), examples)

    def catch_up(self) -> None:
        """Do the work that `plan` deferred. Call it once the plans have been sent."""
        self._live.catch_up()

    def warm_up(self) -> None:
        """Pay the one-off costs of `plan`, so that the first note does not."""
        self.engine.warm_up()
        LivePerformer(self.networks, self.rules).warm_up()

    def perform(
        self, piece: Piece, direction: Direction | None = None, only: Collection[str] = ()
    ) -> Performance:
        """Return the curves of a whole piece, or, more quickly, of only the tracks in `only`."""
        if not only:
            self._recent.begin_performance()
        # Keys then hold the very same map, and need not be compared tempo by tempo.
        piece = replace(piece, tempo=self._recent.get(lambda: piece.tempo, "tempo", piece.tempo))
        direction = direction or Direction()
        obeyed, warnings = parse_marks(piece, direction.steering)
        joined = join_parts(piece, direction, obeyed)
        curves, line = self._perform_parts(joined, only)
        curves = with_repeats(piece, {track.id: curves[track.id] for track in piece.tracks})
        curves = {key: curves[key] for key in only} or curves
        return Performance(curves, line, tuple(mark for mark, _ in obeyed), tuple(warnings))

    def _perform_parts(
        self, joined: Joined, only: Collection[str]
    ) -> tuple[dict[str, TrackCurves], Curve]:
        """Return the curves of every track, and the ensemble's line."""
        piece, direction, markings, members = joined
        sounding: dict[str, HeardTrack] = {}
        instructions: dict[str, Instructions] = {}
        parts: dict[str, TrackCurves] = {}
        for track in piece.tracks:
            strip = direction.strip(track.id)
            heard = self._hear(piece, track, strip)
            settings = _for_instrument(strip.settings, heard.voice.instrument, heard.name)
            sounding |= {track.id: heard} if len(heard.voice.notes) else {}
            reason = Reason(Cause.BYPASSED) if strip.bypass or track.is_bypassed else heard.reason
            given = settings, joined.timed(track.id)
            cache_key = track.digest, piece.tempo, piece.is_general_midi, *given
            work = partial(instructions_of, piece, track, *given)
            found = None if reason else self._recent.get(work, "instructions", *cache_key)
            reasons = found.reasons if found else (reason,) if reason else ()
            parts[track.id] = TrackCurves(settings.instrument, settings.role, reasons=reasons)
            instructions |= {track.id: found} if found and found.lanes else {}
        if not sounding:
            return {x.id: parts[key] for key in parts for x in members[key]}, Performance().line

        whole = PiecePerformer(
            piece, direction, sounding, instructions, self.networks, self.rules, self._recent
        )
        wanted = {key for key in parts if any(track.id in only for track in members[key])}
        if not only or any(instructions[key].has_range for key in wanted & instructions.keys()):
            wanted = set(parts)
        for key in (key for key in wanted if parts[key].role == AUTO):
            parts[key] = replace(parts[key], role=whole.role(key))
        curves = {track.id: parts[key] for key in parts for track in members[key]}
        line = whole.line()
        line = line[line.times_s <= piece.tempo.seconds(piece.end_beats) + FRAME_S]
        busiest = max(sounding.values(), key=lambda heard: len(heard.voice.notes))
        asked = AskedLine(markings[None], line.value_at, busiest.steps).at(line.times_s)
        marked = Curve(line.times_s, asked.applied_to(line.values))
        drawings = whole.drawings(wanted, marked)
        ranged = [drawing.ranged for drawing in drawings.values()]
        unsteered = [drawing.unsteered.ranged for drawing in drawings.values()]
        in_range = stretched(ranged) if self.engine.makes_takes else deepened(ranged, unsteered)
        for (key, drawing), dynamics in zip(drawings.items(), in_range, strict=True):
            for track in members[key]:
                lanes = drawing.lanes(dynamics, track, direction.steering.locks)
                curves[track.id] = replace(
                    parts[key], lanes=lanes, level=drawing.level, follows=drawing.leaders
                )
        for key, heard in sounding.items():
            for track in members[key] if direction.strip(key).settings.shorts else ():
                own_line = line if curves[track.id].lanes else whole.led_line(key, heard, line)
                curves[track.id] = with_shorts(joined, track, heard, curves[track.id], own_line)
        nudged = direction.steering.nudge_at(piece.tempo.beats(line.times_s), None)
        return curves, Curve(line.times_s, marked.values + nudged)

    def _hear(self, piece: Piece, track: Track, strip: Strip) -> HeardTrack:
        """Return the track's notes as they sound, from the cache if nothing has changed."""
        choices = strip.settings.instrument, strip.is_forced
        tempo, picks_legato = piece.tempo, strip.settings.velocity_picks_legato

        def work() -> HeardTrack:
            named = replace(track, name=strip.name or track.name)
            voice, reason = hear(named, tempo, *choices)
            if picks_legato and len(voice.notes):
                voice = voice._replace(notes=without_legato_velocities(voice.notes))
            end_s = (voice.notes[:, START] + voice.notes[:, LENGTH]).max(initial=0)
            written = tempo.seconds(track.slurs).reshape(-1, 2), tempo.seconds(track.accents)
            return HeardTrack(
                voice, reason, tempo.grid_s(FRAME_S, end_s), *written, descriptive_name(named)
            )

        key = track.digest, tempo, strip.name, choices, picks_legato
        return self._recent.get(work, "heard", key)
