"""All that the user has told one track: settings, markers, steering and values of their own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from ..music.curve import Curve
from ..music.lanes import DYNAMICS_LANE
from ..music.markings import Marking, read_marking
from ..music.piece import Piece, Track
from ..music.sections import SECTION_CONTROLLERS, Section
from ..music.settings import EXPRESSION, Settings
from ..music.steering import Lock, Mark, Steering
from ..music.steps import Steps
from ..music.tempo import TempoMap
from .asked import Wish
from .levels import level_of
from .messages import Kept
from .own_values import OwnValues, own_values
from .performance import Cause, Reason


class Orders(NamedTuple):
    settings: Settings
    lanes: dict[str, tuple[int, ...]]  # the controllers that may be drawn on
    reasons: tuple[Reason, ...]  # why the others may not
    sections: tuple[Section, ...]
    wishes: list[Wish]
    own: dict[str, OwnValues]  # by lane, where the user has put values on it


def understood(piece: Piece, steering: Steering) -> tuple[list[tuple[Mark, Marking]], list[str]]:
    """The markers and marks to obey, in order of place, and a warning for each with a bad value."""
    marks = [Mark(*marker) for marker in piece.markers]
    marks += [Mark(*marker, track.id) for track in piece.tracks for marker in track.markers]
    obeyed, warnings = [], []
    for mark in sorted([*marks, *steering.marks], key=lambda mark: mark.beats):
        try:
            if marking := read_marking(mark.text):
                obeyed.append((mark, marking))
        except UserError as error:
            warnings.append(f"the marker {mark.text!r:.60} is ignored: {error}")
    return obeyed, list(dict.fromkeys(warnings))


def orders_of(piece: Piece, track: Track, settings: Settings, wishes: Sequence[Wish]) -> Orders:
    if piece.is_general_midi and not settings.chosen_controllers:  # there CC 1 is vibrato
        settings = replace(settings, chosen_controllers=(EXPRESSION,))
    lanes: dict[str, tuple[int, ...]] = {}
    own: dict[str, OwnValues] = {}
    reasons = []
    for name, controllers in settings.lanes.items():
        free = []
        for number in controllers:
            sent = track.controller(number, piece.tempo)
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
    # At one moment, a marking outranks a value that the file may only hold by habit.
    wishes = sorted([*_stepped(own.get(DYNAMICS_LANE)), *wishes], key=lambda wish: wish.time_s)
    return Orders(settings, lanes, tuple(reasons), _sections(piece, track, wishes), wishes, own)


def _stepped(own: OwnValues | None) -> list[Wish]:
    steps = own.steps() if own else Curve.of([], [])
    markings = [Marking(level_of(x)) if x else Marking(is_auto=True) for x in steps.values.tolist()]
    return [Wish(*pair, True) for pair in zip(steps.times_s.tolist(), markings, strict=True)]


def _sections(piece: Piece, track: Track, wishes: Sequence[Wish]) -> tuple[Section, ...]:
    events: list[tuple[float, Marking | tuple[int, int]]] = []
    for number in SECTION_CONTROLLERS if len(track.events) else ():
        sent = track.controller(number, piece.tempo)
        events += [
            (t, (number, int(x))) for t, x in zip(sent.times_s.tolist(), sent.values, strict=True)
        ]
    events += [(time_s, marking) for time_s, marking, _ in wishes if marking.changes]
    sections = [Section()]
    for time_s, event in sorted(events, key=lambda event: event[0]):
        if isinstance(event, Marking):
            sections.append(sections[-1].after_marking(time_s, event))
        else:
            sections.append(sections[-1].after_controller(time_s, *event))
    return tuple(sections[1:])


def kept_spans(
    orders: Orders, lane: str, steps: Steps, locks: Sequence[Lock], track: Track, tempo: TempoMap
) -> list[Kept]:
    """The user's own moves under `fill` and their fixes, then the locks, which outrank them."""
    kept = []
    if orders.settings.fill and lane in orders.own:
        messages, moves_s = orders.own[lane]
        for from_s, last_s in moves_s.tolist():
            # The note under the last move stays theirs to its end.
            to_s = max(
                last_s + 1e-3, float(steps.end_s[steps.index_at(np.array([last_s - 0.05]))[0]])
            )
            inside = (messages.times_s >= from_s) & (messages.times_s < to_s)
            kept.append(Kept(from_s, to_s, messages[inside]))
    for controller, points in track.fixes:
        if controller in orders.lanes[lane]:
            fixed = Curve.of(tempo.seconds([at for at, _ in points]), [x for _, x in points])
            kept.append(Kept(fixed.times_s[0], fixed.times_s[-1] + 1e-3, fixed))
    for lock in locks:
        if lock.track == track.id and lane in lock.lanes:
            beats, values = lock.lanes[lane].T
            from_s, to_s = tempo.seconds((lock.from_beats, lock.to_beats)).tolist()
            kept.append(Kept(from_s, to_s, Curve(tempo.seconds(beats), values)))
    return kept
