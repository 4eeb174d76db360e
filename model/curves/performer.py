"""The one service that turns a piece and the user's direction into curves, for every front end."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ..engine import FRAME_S, Conductor, Engine, LiveRequest, Plan
from ..music.curve import Curve
from ..music.direction import Direction
from ..music.examples import Example
from ..music.instruments import AUTO
from ..music.notes import LENGTH, START
from ..music.piece import Piece, Track
from ..music.steering import Steering, Whose
from ..music.steps import Steps
from ..music.strip import Strip
from .asked import AskedLine, Timed
from .hearing import Heard, hear
from .imitation import Imitator
from .live import LivePerformer
from .orders import Orders, orders_of, understood
from .performance import Cause, Performance, Reason, TrackCurves
from .ranges import fitted
from .recent import Recent
from .repeats import with_repeats
from .rules import ALL_RULES, Rules
from .stage import Networks, Stage


class Performer:
    def __init__(
        self, engine: Engine, conductor: Conductor, imitator: Imitator, rules: Rules = ALL_RULES
    ) -> None:
        self.engine, self.conductor, self.imitator, self.rules = engine, conductor, imitator, rules
        self.networks = Networks(engine, conductor, imitator)
        self._recent = Recent()

    @cached_property
    def _live(self) -> LivePerformer:
        return LivePerformer(self.networks, self.rules)

    def plan(
        self,
        requests: Sequence[LiveRequest],
        steering: Steering | None = None,
        examples: tuple[Example, ...] = (),
    ) -> list[Plan | None]:
        """Each track's lanes from `now_s` on, supposing that nothing more arrives.

        Ask again after every note-on, note-off or change, and before the plan runs out.
        """
        return self._live.plan(requests, steering or Steering(), examples)

    def warm_up(self) -> None:
        """Pays the one-off costs of `plan`, so that the first note does not."""
        self.engine.warm_up()
        LivePerformer(self.networks, self.rules).rehearse()

    def perform(self, piece: Piece, direction: Direction | None = None) -> Performance:
        direction = direction or Direction()
        self._recent.begin_performance()
        # Keys then hold the very same map, and need not be compared tempo by tempo.
        piece = replace(piece, tempo=self._recent.get(lambda: piece.tempo, "tempo", piece.tempo))
        obeyed, warnings = understood(piece, direction.steering)
        spans_s = piece.tempo.seconds([(x.beats, x.to_beats or 0) for x, _ in obeyed]).tolist()
        markings: dict[Whose, list[Timed]] = defaultdict(list)
        for (mark, said), (at_s, until_s) in zip(obeyed, spans_s, strict=True):
            markings[mark.track].append(Timed(at_s, said, mark.track is not None, until_s or None))
        sounding: dict[str, Heard] = {}
        orders: dict[str, Orders] = {}
        curves: dict[str, TrackCurves] = {}
        for track in piece.tracks:
            strip = direction.strip(track.id)
            heard = self._hear(piece, track, strip)
            settings = replace(strip.settings, instrument=heard.voice.instrument)
            sounding |= {track.id: heard} if len(heard.voice.notes) else {}
            if (
                reason := Reason(Cause.BYPASSED)
                if strip.bypass or track.is_bypassed
                else heard.reason
            ):
                curves[track.id] = TrackCurves(
                    settings.instrument, settings.role, reasons=(reason,)
                )
                continue
            own = tuple(sorted(markings[None] + markings[track.id], key=lambda x: x.time_s))
            told = orders_of(piece, track, settings, own)
            curves[track.id] = TrackCurves(settings.instrument, settings.role, reasons=told.reasons)
            orders |= {track.id: told} if told.lanes else {}
        marks = tuple(mark for mark, _ in obeyed)
        if not sounding:
            return Performance(curves, obeyed=marks, warnings=tuple(warnings))

        stage = Stage(piece, direction, sounding, self.networks, self.rules, self._recent)
        for key, role in stage.roles().items():
            curves[key] = (
                replace(curves[key], role=role) if curves[key].role == AUTO else curves[key]
            )
        drawings = stage.drawings(orders)
        in_range = fitted([drawing.ranged for drawing in drawings.values()], self.rules)
        for (key, drawing), dynamics in zip(drawings.items(), in_range, strict=True):
            lanes = drawing.lanes(dynamics, direction.steering.locks)
            curves[key] = replace(curves[key], lanes=lanes, level=drawing.level)
        curves = with_repeats(piece, curves)
        lead = max(sounding.values(), key=lambda heard: len(heard.voice.notes))
        line = _steered(stage.line(), markings[None], lead.steps, piece, direction.steering)
        return Performance(curves, line, marks, tuple(warnings))

    def _hear(self, piece: Piece, track: Track, strip: Strip) -> Heard:
        choices = strip.settings.instrument, strip.is_forced

        def work() -> Heard:
            voice, reason = hear(
                replace(track, name=strip.name or track.name), piece.tempo, *choices
            )
            end_s = (voice.notes[:, START] + voice.notes[:, LENGTH]).max(initial=0)
            return Heard(voice, reason, piece.tempo.grid_s(FRAME_S, end_s))

        return self._recent.get(work, "heard", track.digest, piece.tempo, strip.name, choices)


def _steered(
    line: Curve, markings: list[Timed], steps: Steps, piece: Piece, steering: Steering
) -> Curve:
    line = line[line.times_s <= piece.tempo.seconds(piece.end_beats) + FRAME_S]
    hold, pinned, *_ = AskedLine(markings, line.value_at, steps).at(line.times_s)
    nudged = steering.nudge_at(piece.tempo.beats(line.times_s), None)
    return Curve(line.times_s, (1 - hold) * line.values + pinned + nudged)
