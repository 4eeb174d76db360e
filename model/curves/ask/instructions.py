"""Gathers the user's instructions for a track: settings, markers, steering and their own values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from ...music.curve import Curve
from ...music.edits import erases
from ...music.lanes import DYNAMICS_LANE
from ...music.locks import Lock, unchanged_parts
from ...music.markings import ERASE, Marking, read_marking
from ...music.piece import Piece, Track
from ...music.sections import SECTION_CONTROLLERS, Section, with_spans
from ...music.settings import EXPRESSION, Settings
from ...music.steering import Mark, Steering
from ...music.steps import Steps
from ...music.tempo import TempoMap
from ..levels import Scale
from ..own_values import AT_ONCE_S, RESTING_VALUE, KeptSpan, OwnValues, own_values
from ..performance import Cause, Reason
from .asked import TimedMarking
from .guides import Guide, guide_of


class Instructions(NamedTuple):
    """All that the user has told one track, and which of its controllers may be drawn on."""

    settings: Settings
    lanes: dict[str, tuple[int, ...]]  # the controllers that may be drawn on
    reasons: tuple[Reason, ...]  # why the others may not
    sections: tuple[Section, ...]
    markings: tuple[TimedMarking, ...]
    own: dict[str, OwnValues]  # by lane, where the user has put values on it
    guide: Guide | None

    @property
    def has_range(self) -> bool:
        """Whether it has a min or a max anywhere, which other tracks may share."""
        every = self.settings, *(section.applied_to(self.settings) for section in self.sections)
        return any((x.minimum, x.maximum) != (None, None) for x in every)


def markers_of(piece: Piece) -> list[Mark]:
    """Return the piece's markers and its tracks' markers, as marks."""
    marks = [Mark(*marker) for marker in piece.markers]
    return marks + [Mark(*marker, track.id) for track in piece.tracks for marker in track.markers]


def parse_marks(piece: Piece, steering: Steering) -> tuple[list[tuple[Mark, Marking]], list[str]]:
    """Return the markers and marks to obey, parsed and in order, and warnings for bad values."""
    obeyed, warnings = [], []
    erasers = [mark for mark in steering.marks if mark.text == ERASE]
    for mark in sorted([*markers_of(piece), *steering.marks], key=lambda mark: mark.beats):
        try:
            marking = read_marking(mark.text)
            is_erased = any(erases(x, mark) for x in erasers) and mark not in steering.marks
            if marking and not (marking.erases or marking.is_example or is_erased):
                obeyed.append((mark, marking))
        except UserError as error:
            warnings.append(f"the marker {mark.text!r:.60} is ignored: {error}")
    return obeyed, list(dict.fromkeys(warnings))


def instructions_of(
    track: Track,
    tempo: TempoMap,
    is_general_midi: bool,
    settings: Settings,
    markings: tuple[TimedMarking, ...],
) -> Instructions:
    """Return a track's instructions, leaving out controllers on which a user's curve must stay."""
    if is_general_midi and not settings.chosen_controllers:  # there CC 1 is vibrato
        settings = replace(settings, chosen_controllers=(EXPRESSION,))
    lanes: dict[str, tuple[int, ...]] = {}
    own: dict[str, OwnValues] = {}
    reasons = []
    for name, controllers in settings.lanes.items():
        free = []
        for number in controllers:
            sent = track.controller(number, tempo)
            found = own_values(sent) if len(sent) and not settings.replace else None
            # A lane has one curve, so it can take up only one of the user's.
            is_usable = settings.fill or (settings.guide and name == DYNAMICS_LANE)
            is_taken = name in own and len(own[name].moves_s)
            if found and len(found.moves_s) and (is_taken or not is_usable):
                reasons.append(Reason(Cause.OWN_CURVE, str(number)))
                continue
            free.append(number)
            if found and (name not in own or len(found.moves_s)):
                own[name] = found
        lanes |= {name: tuple(free)} if free else {}
    if DYNAMICS_LANE not in lanes:
        lanes = {}
    sections, guide = _sections(track, tempo, markings), guide_of(track, settings, tempo)
    return Instructions(settings, lanes, tuple(reasons), sections, markings, own, guide)


def stepped_levels(steps: Curve, scale: Scale) -> list[TimedMarking]:
    """Return the user's single values as if they were markings. `scale` is that at each."""
    levels = scale.level_of(steps.values.clip(scale.low, scale.high)).tolist()
    return [
        TimedMarking(
            time_s, Marking(level) if value > RESTING_VALUE else Marking(is_auto=True), True
        )
        for time_s, value, level in zip(steps.times_s.tolist(), steps.values, levels, strict=True)
    ]


def _sections(
    track: Track, tempo: TempoMap, markings: Sequence[TimedMarking]
) -> tuple[Section, ...]:
    """Return a track's changes of settings, from its CC 102 to 104 and its markings, in order."""
    events: list[tuple[float, Marking | tuple[int, int]]] = []
    for number in SECTION_CONTROLLERS if len(track.events) else ():
        sent = track.controller(number, tempo)
        events += [
            (t, (number, int(x))) for t, x in zip(sent.times_s.tolist(), sent.values, strict=True)
        ]
    changing = sorted((x for x in markings if x.marking.changes), key=lambda x: x.is_own)
    events += [(x.time_s, x.marking) for x in changing if x.until_s is None]
    sections = [Section()]
    for time_s, event in sorted(events, key=lambda event: event[0]):
        if isinstance(event, Marking):
            sections.append(sections[-1].after_marking(time_s, event))
        else:
            sections.append(sections[-1].after_controller(time_s, *event))
    spans = [(x.time_s, x.until_s, x.marking) for x in changing if x.until_s is not None]
    return with_spans(sections[1:], spans) if spans else tuple(sections[1:])


def user_move_spans(own: OwnValues, steps: Steps) -> list[KeptSpan]:
    """Return the spans in which the user's curve moves, each extended to its last note's end."""
    spans, times_s = [], own.messages.times_s
    for from_s, last_s in own.moves_s.tolist():
        to_s = max(
            last_s + 1e-3, float(steps.end_s[steps.index_at(np.array([last_s - AT_ONCE_S]))[0]])
        )
        spans.append(
            KeptSpan(from_s, to_s, own.messages[slice(*times_s.searchsorted((from_s, to_s)))])
        )
    return spans


def fixed_spans(track: Track, controllers: Sequence[int], tempo: TempoMap) -> list[KeptSpan]:
    """Return the track's fixes (edits made in the host) on those controllers, as spans to keep."""
    fixes = (
        np.array(points, dtype=float).T for number, points in track.fixes if number in controllers
    )
    curves = (Curve(tempo.seconds(beats), values) for beats, values in fixes)
    return [KeptSpan(x.times_s[0], x.times_s[-1] + 1e-3, x) for x in curves]


def locked_spans(locks: Sequence[Lock], track: Track, lane: str, tempo: TempoMap) -> list[KeptSpan]:
    """Return one lane of the track's locks as spans to keep, except where the notes changed."""
    spans = []
    for lock in unchanged_parts(locks, track):
        if lane in lock.lanes:
            beats, values = lock.lanes[lane].T
            from_s, to_s = tempo.seconds((lock.from_beats, lock.to_beats)).tolist()
            spans.append(KeptSpan(from_s, to_s, Curve(tempo.seconds(beats), values)))
    return spans


def kept_spans(
    instructions: Instructions,
    lane: str,
    steps: Steps,
    locks: Sequence[Lock],
    track: Track,
    tempo: TempoMap,
) -> list[KeptSpan]:
    """Return a lane's spans to keep, weakest first: the user's moves under `fill`, fixes, locks."""
    keeps_moves = instructions.settings.fill and lane in instructions.own
    moves = user_move_spans(instructions.own[lane], steps) if keeps_moves else []
    fixes = fixed_spans(track, instructions.lanes[lane], tempo)
    return moves + fixes + locked_spans(locks, track, lane, tempo)
