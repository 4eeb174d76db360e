"""Reads a guide: a curve, on a controller that Hairpin does not draw, that sets the level."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...music.curve import Curve, Floats
from ...music.markings import Marking
from ...music.notes import PHRASE_REST_S, VELOCITY
from ...music.piece import Track
from ...music.settings import Settings
from ...music.steps import steps_of
from ...music.tempo import TempoMap
from ..levels import VELOCITY_PER_LEVEL
from .asked import TimedMarking

NEARLY_EQUAL = 4  # a notation program's curve lies this near a note's velocity at its start
_SHARE_EQUAL = 0.6  # of the notes that have values under them
_WITH_THE_NOTE_S = 0.005
_RAMP_STEP, _RAMP_GAP_S = 9, 2.5  # a hairpin moves by steps this small, this close together


class Guide(NamedTuple):
    """A guide's messages, and the markings that they stand for."""

    messages: Curve
    markings: tuple[TimedMarking, ...]  # what it stands for, if a notation program wrote it


def guide_of(track: Track, settings: Settings, tempo: TempoMap) -> Guide | None:
    """Return the guide that the user chose, or else a notation program's, if there is one."""
    number = settings.notation_controller if len(track.events) and len(track.notes) else None
    if not number or not len(sent := track.controller(number, tempo)):
        return None
    notes = track.notes_s(tempo)
    first, stop = sent.times_s.searchsorted(notes[:, :2].cumsum(axis=1).T - _WITH_THE_NOTE_S)
    has_values = stop > first
    is_equal = np.abs(sent.values[first[has_values]] - notes[has_values, VELOCITY]) <= NEARLY_EQUAL
    if np.ptp(sent.values) and is_equal.sum() > _SHARE_EQUAL * len(is_equal):
        return Guide(sent, _markings_of(_with_velocities(sent, notes)))
    return Guide(sent, ()) if settings.guide_controller else None


def _with_velocities(sent: Curve, notes: Floats) -> Curve:
    """Return the curve with a point added for each note's velocity, where that changes it.

    MuseScore writes the curve only where it moves within a note.
    """
    steps = steps_of(notes)
    times_s = np.append(steps.start_s - 1e-5, sent.times_s)
    order = times_s.argsort(kind="stable")
    both = Curve(times_s[order], np.append(steps.velocity, sent.values)[order])
    is_change = np.abs(np.diff(both.values, prepend=-99)) > 2
    return both[is_change | (order >= len(steps.start_s))]


def _markings_of(sent: Curve) -> tuple[TimedMarking, ...]:
    """Return a level for each jump of the curve, and a hairpin for each ramp."""
    sent = sent[np.diff(sent.times_s, append=np.inf) > 1e-4]
    sent = sent[np.diff(sent.values, prepend=-1) != 0]
    times_s, levels = sent.times_s.tolist(), (sent.values / VELOCITY_PER_LEVEL).tolist()
    changes, gaps_s = np.diff(sent.values), np.diff(sent.times_s)
    signs = np.append(0, np.sign(changes) * (np.abs(changes) <= _RAMP_STEP))
    continues = (signs[1:] == signs[:-1]) & (signs[1:] != 0) & (gaps_s <= _RAMP_GAP_S)
    markings: list[TimedMarking] = []
    for first, stop in pairwise([0, *(np.flatnonzero(~continues) + 1).tolist(), len(sent)]):
        from_s, to_s, goal = times_s[first], times_s[stop - 1], levels[stop - 1]
        if stop - first > 1:  # it began one step before its first change
            from_s = max(from_s - min(gaps_s[first], PHRASE_REST_S), times_s[first - 1])
            markings.append(
                TimedMarking(from_s, Marking(hairpin=int(signs[first]), goal=goal), False)
            )
        markings.append(TimedMarking(to_s, Marking(goal), False))
    return tuple(markings)
