"""Chooses the times at which a track's lanes are computed."""

from typing import NamedTuple

import numpy as np

from ...music.articulation import SHORT_S
from ...music.curve import Floats
from ...music.steps import CHORD_SPREAD_S, Steps
from ..own_values import AT_ONCE_S
from ..performance import ENTRY_LEAD_S


class Points(NamedTuple):
    """The times at which a track's lanes are computed: frames, and phrase and long-note edges."""

    times_s: Floats
    opens: np.ndarray  # whether it is a phrase's entry
    heard: np.ndarray  # whether a note sounds there
    read_s: Floats  # where the phrasing is read. An entry takes the first frame within its note.
    in_note_s: Floats  # where the level is read: within the note, so that it changes on the note


def points_of(steps: Steps, frames_s: Floats) -> Points:
    """Return the points of a track with those steps and frames. Rests between phrases get none."""
    opens = steps.start_s == steps.phrase_start_s
    closes, lengths_s = steps.end_s == steps.phrase_end_s, steps.end_s - steps.start_s
    is_long = np.diff(steps.start_s, append=np.inf) >= SHORT_S - ENTRY_LEAD_S
    changes_s = steps.start_s[1:][~opens[1:] & (is_long[1:] | is_long[:-1])]
    has_end = closes & (steps.end_s - steps.phrase_start_s > AT_ONCE_S + ENTRY_LEAD_S)
    ends_s = steps.end_s[has_end] - np.minimum(ENTRY_LEAD_S / 2, lengths_s[has_end] / 2)
    edges_s = np.sort(
        np.concatenate((steps.start_s[opens], changes_s - 1e-3, changes_s + ENTRY_LEAD_S, ends_s))
    )
    near = edges_s.searchsorted((frames_s - AT_ONCE_S, frames_s + AT_ONCE_S))
    inside = (frames_s > edges_s[0]) & (frames_s < steps.phrase_end_s[steps.index_at(frames_s)])
    times_s = np.sort(np.append(edges_s, frames_s[inside & (near[0] == near[1])]))
    step, last = steps.index_at(times_s), len(frames_s) - 1
    enters = times_s == steps.phrase_start_s[step]
    following_s = frames_s[np.minimum(frames_s.searchsorted(times_s - CHORD_SPREAD_S), last)]
    first, stop = frames_s.searchsorted(
        (steps.start_s - 1e-5, np.append(steps.start_s[1:], np.inf) - 1e-5)
    )
    in_note_s = times_s.clip(
        frames_s[np.minimum(first, last)][step], frames_s[np.maximum(stop - 1, 0)][step]
    )
    heard = times_s < steps.end_s[step]
    return Points(times_s, enters, heard, np.where(enters, following_s, times_s), in_note_s)
