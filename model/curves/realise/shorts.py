"""Sets the velocities of the notes that the mod wheel cannot shape, to follow the level."""

from dataclasses import replace

import numpy as np

from ...music.articulation import SHORT_S, is_short
from ...music.curve import Curve, Floats
from ...music.keyswitches import keyswitches_in
from ...music.lanes import DYNAMICS_LANE
from ...music.names import read_name
from ...music.notes import START, VELOCITY
from ...music.piece import Piece, Track
from ...music.steps import CHORD_SPREAD_S, steps_of
from ..ask.asked import AskedLine, snapped_to_notes
from ..ask.joining import Joined
from ..hear.hearing import HeardTrack
from ..hear.velocities import velocity_levels
from ..levels import VELOCITY_PER_LEVEL, level_of
from ..locking import locked_velocities
from ..performance import Cause, Performance, TrackCurves

_NEIGHBOURS = np.arange(-4, 5)[:, None]
_STAB_S = 0.7  # a note this short, between two rests, is too short for the wheel too
NEAR_S = 4.0  # a note's accent is its velocity against those this near


def with_shorts(
    joined: Joined, track: Track, heard: HeardTrack, curves: TrackCurves, line: Curve
) -> TrackCurves:
    """Return a track's curves with velocities for its short or struck notes, keeping accents.

    `line` is the ensemble's level, before steering.
    """
    causes = {reason.cause for reason in curves.reasons}
    if not len(track.notes) or not (curves.lanes or causes == {Cause.CANNOT_SWELL}):
        return curves
    notes, name = track.notes_s(joined.piece.tempo), joined.direction.name_of(track)
    is_music = ~keyswitches_in(notes, curves.instrument, name) | (heard.voice.kind == "drums")
    notes, level = notes[is_music], curves.level
    if not len(notes):
        return curves
    usual = _usual_velocities(notes)
    if curves.lanes:
        values = curves.lanes[DYNAMICS_LANE].messages.held_at(notes[:, START] + CHORD_SPREAD_S)
        levels = level_of(values)
        steps = steps_of(notes)
        is_stab = (steps.end_s - steps.start_s < _STAB_S) & (steps.gap_s >= SHORT_S)
        is_stab = np.repeat(
            is_stab & (np.roll(steps.gap_s, 1) >= SHORT_S), steps.voices.astype(int)
        )
        is_set = is_short(notes) | is_stab | read_name(name).is_short
    else:
        level = _struck_level(joined, track, notes, usual, line)
        levels, is_set = level.values, np.ones(len(notes), bool)
    accents = notes[:, VELOCITY] - usual
    plain = np.minimum(VELOCITY_PER_LEVEL * levels, 127 - np.percentile(accents, 95) * 2 / 3)
    velocities = track.notes[:, VELOCITY].copy()
    velocities[np.flatnonzero(is_music)[is_set]] = np.rint(plain + accents).clip(1, 127)[is_set]
    velocities = locked_velocities(velocities, track, joined.direction.steering.locks)
    return replace(curves, level=level, velocities=velocities.astype(np.uint8))


def lost_velocities(piece: Piece, performance: Performance) -> str:
    """Return a warning that names the tracks whose new velocities need their notes, or else ""."""
    names = []
    for track in piece.tracks:
        velocities = performance.of(track.id).velocities
        if velocities is not None and (velocities != track.notes[:, VELOCITY]).any():
            names.append(track.name or f"channel {track.channel + 1}")
    words = f"a curve alone cannot carry the velocities of {', '.join(names)}"
    return f"{words}; export those with their notes" if names else ""


def _usual_velocities(notes: Floats) -> Floats:
    """Return the median velocity around each note. A note's distance from it is its accent."""
    steps = steps_of(notes)
    # Near an end the window moves inwards, or the first note would count five times.
    last, reach = len(steps.start_s) - 1, _NEIGHBOURS.max()
    middles = np.maximum(np.minimum(np.arange(last + 1), last - reach), reach)
    near = middles + _NEIGHBOURS
    is_there, near = near <= last, near.clip(0, last)
    is_near = is_there & (np.abs(steps.start_s[near] - steps.start_s) < NEAR_S)
    medians = np.nanmedian(np.where(is_near, steps.velocity[near], np.nan), axis=0)
    return np.repeat(medians, steps.voices.astype(int))


def _struck_level(joined: Joined, track: Track, notes: Floats, usual: Floats, line: Curve) -> Curve:
    """Return a struck track's level at each note, from the ensemble, velocities and steering."""
    starts_s, settings = notes[:, START], joined.direction.strip(track.id).settings
    steps = steps_of(plain := np.column_stack((notes[:, :VELOCITY], usual)))
    _, varies, deliberate, _ = (x[steps.index_at(starts_s)] for x in velocity_levels(plain, steps))
    # An even velocity that was chosen, such as a soft harp's, sets the average only.
    own = usual / VELOCITY_PER_LEVEL
    led = line.at(starts_s)
    led += settings.velocity * deliberate * (own - led.mean())
    auto = own + settings.together * (1 - settings.velocity * varies) * (led - own)
    markings = snapped_to_notes(joined.timed(track.id), steps)
    asked = AskedLine(markings, Curve(starts_s, auto).value_at, steps).at(starts_s + 1e-3)
    nudged = joined.direction.steering.nudge_at(joined.piece.tempo.beats(starts_s), track.id)
    is_plain = notes[:, VELOCITY] <= usual  # or it holds its sforzando already
    return Curve(starts_s, asked.applied_to(auto) + asked.accent * is_plain + nudged)
