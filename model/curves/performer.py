"""Provides `Performer`, through which every front end gets its curves."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..engine import FRAME_S, Conductor, Engine, LiveRequest, Networks, Plan
from ..music.curve import Curve, Floats
from ..music.direction import Direction
from ..music.examples import Example
from ..music.instruments import AUTO
from ..music.piece import Piece
from ..music.settings import Settings
from ..music.steering import Steering
from ..music.tempo import TempoMap
from .ask.asked import AskedLine, TimedMarking
from .ask.instructions import Instructions, instructions_of, parse_marks
from .ask.joining import Joined, join_parts
from .hear.hearing import HeardTrack, heard_track, hearing_choices
from .live.planning import LivePerformer
from .performance import Cause, Performance, Reason, TrackCurves
from .realise.drawing import Drawing, drawn_with
from .realise.ranges import Deepening, deepened, deepenings, stretched
from .realise.repeats import with_repeats
from .realise.shorts import with_shorts
from .recent import RecentResults
from .rules import Rules
from .whole_piece import PiecePerformer

_for_instrument = lru_cache(1024)(Settings.for_instrument)


class _Drafts(NamedTuple):
    """A piece's parts as far as their drawings, and the ensemble's line."""

    whole: PiecePerformer
    line: Curve
    marked: Curve  # the same under its markings
    drawings: dict[str, Drawing]


@dataclass
class _Prepared:
    """All of a performance that a drag leaves as it is."""

    joined: Joined
    warnings: tuple[str, ...]
    parts: dict[str, TrackCurves]  # without their lanes
    sounding: dict[str, HeardTrack]
    drafts: _Drafts | None = None
    deepenings: Sequence[Sequence[Deepening]] = ()  # of each drawing


class Performer:
    """The entry point for making curves: `perform` for whole pieces, and `plan` for live play."""

    def __init__(
        self, engine: Engine, conductor: Conductor, imitator: Engine, rules: Rules | None = None
    ) -> None:
        self.engine, self.conductor, self.rules = engine, conductor, rules or Rules()
        self.networks = Networks(engine, conductor, imitator)
        self._cached = RecentResults()
        self._last: tuple[object, _Prepared] | None = None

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
        direction = direction or Direction()
        undragged = direction.steered(replace(direction.steering, nudges=()))
        given = piece, undragged, tuple(only)
        if not self._last or self._last[0] != given:
            self._last = given, self._prepare(*given)
        prepared = self._last[1]
        curves, line = self._finish(
            prepared, prepared.joined.with_nudges(direction.steering.nudges)
        )
        curves = with_repeats(piece, {track.id: curves[track.id] for track in piece.tracks})
        curves = {key: curves[key] for key in only} or curves
        return Performance(curves, line, prepared.warnings)

    def _prepare(self, piece: Piece, direction: Direction, only: Collection[str]) -> _Prepared:
        """Do all the work that does not depend on drags."""
        if not only:
            self._cached.begin_performance()
        # Keys then hold the very same map, and need not be compared tempo by tempo.
        piece = replace(piece, tempo=self._cached(_first_seen, piece.tempo))
        obeyed, warnings = parse_marks(piece, direction.steering)
        joined = join_parts(piece, direction, obeyed)
        sounding, instructions, parts = self._hear(joined)
        prepared = _Prepared(joined, tuple(warnings), parts, sounding)
        if not sounding:
            return prepared
        wanted = {key for key in parts if any(x.id in only for x in joined.members[key])}
        if not only or any(instructions[key].has_range for key in wanted & instructions.keys()):
            wanted = set(parts)
        keys = [key for key in instructions if key in wanted]
        prepared.drafts = self._draft(joined, sounding, instructions, keys)
        if any(instructions[key].has_range for key in keys) and not self.engine.makes_takes:
            # What is done to some bars must not deepen the others, or any other track.
            lasting, drafts = joined.without_local_edits(), prepared.drafts
            if lasting is not joined:
                drafts = self._draft(lasting, *self._hear(lasting)[:2], keys)
            unedited = drawn_with(drafts.drawings.values(), (), self.rules)
            prepared.deepenings = deepenings([x.ranged for x in unedited])
        for key in (key for key in wanted if parts[key].role == AUTO):
            parts[key] = replace(parts[key], role=prepared.drafts.whole.role(key))
        return prepared

    def _finish(self, prepared: _Prepared, joined: Joined) -> tuple[dict[str, TrackCurves], Curve]:
        """Return the curves of every track, and the ensemble's line, with the drags of `joined`."""
        parts, members, steering = prepared.parts, joined.members, joined.direction.steering
        curves = {track.id: parts[key] for key in parts for track in members[key]}
        if not prepared.drafts:
            return curves, Performance().line
        whole, line, marked, drawings = prepared.drafts
        drawn = drawn_with(drawings.values(), steering.nudges, self.rules)
        in_range: Sequence[Floats | None] = [None] * len(drawn)
        if any(x.has_range for x in drawings.values()):
            ranged, each = [x.ranged for x in drawn], prepared.deepenings
            in_range = deepened(ranged, each) if each else stretched(ranged)
        for key, own, dynamics in zip(drawings, drawn, in_range, strict=True):
            for track in members[key]:
                locks = tuple(x for x in steering.locks if x.track == track.id)
                lanes = own.lanes(dynamics if own.drawing.has_range else None, track, locks)
                curves[track.id] = replace(
                    parts[key], lanes=lanes, level=own.level, follows=own.drawing.leaders
                )
        for key, heard in prepared.sounding.items():
            for track in members[key] if joined.direction.strip(key).settings.shorts else ():
                own_line = line if curves[track.id].lanes else whole.led_line(key, heard, line)
                curves[track.id] = with_shorts(joined, track, heard, curves[track.id], own_line)
        nudged = steering.nudge_at(joined.piece.tempo.beats(line.times_s), None)
        return curves, Curve(line.times_s, marked.values + nudged)

    def _hear(
        self, joined: Joined
    ) -> tuple[dict[str, HeardTrack], dict[str, Instructions], dict[str, TrackCurves]]:
        """Return the parts that sound, the instructions of those to draw, and what each part is."""
        piece, sounding, parts = joined.piece, {}, {}
        instructions: dict[str, Instructions] = {}
        for track in piece.tracks:
            strip = joined.direction.strip(track.id)
            heard = self._cached(heard_track, track, piece.tempo, *hearing_choices(strip))
            settings = _for_instrument(strip.settings, heard.voice.instrument, heard.name)
            if len(heard.voice.notes):
                sounding[track.id] = heard
            reason = Reason(Cause.BYPASSED) if strip.bypass or track.is_bypassed else heard.reason
            given = track, piece.tempo, piece.is_general_midi, settings, joined.timed(track.id)
            found = None if reason else self._cached(instructions_of, *given)
            reasons = found.reasons if found else (reason,) if reason else ()
            parts[track.id] = TrackCurves(settings.instrument, settings.role, reasons=reasons)
            if found and found.lanes:
                instructions[track.id] = found
        return sounding, instructions, parts

    def _draft(
        self,
        joined: Joined,
        sounding: dict[str, HeardTrack],
        instructions: dict[str, Instructions],
        keys: list[str],
    ) -> _Drafts:
        """Return the ensemble's line, and the drawings of the parts with those keys."""
        piece, direction, markings, *_ = joined
        whole = PiecePerformer(
            piece, direction, sounding, instructions, self.networks, self.rules, self._cached
        )
        busiest = max(sounding.values(), key=lambda heard: len(heard.voice.notes))
        end_s = float(piece.tempo.seconds(piece.end_beats))
        line, marked = self._cached(_marked, whole.line(), end_s, tuple(markings[None]), busiest)
        return _Drafts(
            whole, line, marked, dict(zip(keys, whole.drawings(keys, marked), strict=True))
        )


def _first_seen(tempo: TempoMap) -> TempoMap:
    return tempo


def _marked(
    line: Curve, end_s: float, markings: tuple[TimedMarking, ...], busiest: HeardTrack
) -> tuple[Curve, Curve]:
    """Return the ensemble's line up to the piece's end, and the same under its markings."""
    line = line[line.times_s <= end_s + FRAME_S]
    asked = AskedLine(markings, line.value_at, busiest.steps).at(line.times_s)
    return line, Curve(line.times_s, asked.applied_to(line.values))
