"""The pure steps from a whole piece's tracks to their phrasing, which `whole_piece` remembers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...engine import CONDUCTOR_FRAME_S, Conductor, Engine, Part
from ...music.curve import Curve
from ...music.sections import Section
from ...music.settings import Settings
from ...music.steering import Reroll
from ...styles import Styles
from ..hear.hearing import HeardTrack, notes_for_player
from ..levels import MIDDLE_LEVEL
from ..rules import Rules
from .balance import EnsembleBalance, EnsembleContext, conductor_trust
from .gestures import gesture_of, rerolls_at, with_articulation
from .phrasing import CONTRAST, Phrased, phrase, soft_clip_level
from .setting_arrays import settings_over_time
from .slowing import slowed

_PHRASE_EDGE_S = 0.8


def conducted(conductor: Conductor, tracks: Sequence[HeardTrack]) -> Curve:
    """Return the conductor's level on the piece's grid, or the middle level for a lone track."""
    longest = max(tracks, key=lambda heard: len(heard.grid_s))
    grid_s = longest.grid_s
    if not conductor_trust(len(tracks)):
        return Curve(grid_s, np.full(len(grid_s), MIDDLE_LEVEL))
    times_s = longest.tempo.grid_s(CONDUCTOR_FRAME_S, grid_s[-1])
    levels = conductor.conduct([x.voice for x in tracks], times_s, longest.bar_lines_s)
    return Curve(grid_s, np.interp(grid_s, times_s, levels))


def ensemble_line(
    conducted: Curve, trust: float, ensemble: EnsembleBalance | None, resting: float
) -> Curve:
    """Return the ensemble's level, from the conductor and velocities, before any steering."""
    line = resting + trust * CONTRAST * (conducted.values - MIDDLE_LEVEL)
    if ensemble:
        share, level = ensemble.played
        line += share * (level - line)
    grid_s, ones = conducted.times_s, np.ones(len(line))
    return Curve(grid_s, slowed(grid_s, soft_clip_level(line)[None], 0 * ones, ones, ones)[0])


def heard_by(
    engine: Engine, settings: Settings, sections: tuple[Section, ...]
) -> tuple[Settings, tuple[Section, ...]]:
    """Return only what a player hears, so that a new mood, take or range does not run it again."""
    if engine.makes_takes:
        return settings, sections
    plain = Settings(settings.instrument, velocity=float(settings.velocity > 0))
    if engine.hears_labels:
        return replace(plain, role=settings.role, mood=settings.mood), sections
    return plain, ()


def basis_curves(
    engine: Engine, heard: HeardTrack, settings: Settings, sections: tuple[Section, ...]
) -> np.ndarray:
    """Run a player on one track."""
    notes = notes_for_player(heard.notes, settings)
    lines_s = heard.bar_lines_s if engine.makes_takes else ()
    return engine.bases([Part(notes, heard.frames_s, settings, sections, lines_s)])[0]


def context_of(
    heard: HeardTrack, conducted: Curve, trust: float, ensemble: EnsembleBalance, rules: Rules
) -> EnsembleContext:
    """Return what one track needs to know of the others.

    The conductor's line is held still at each phrase's two ends, since it takes a moment to move
    to the next passage, in which this track may not play.
    """
    timing, frames_s = heard.texture.timing, heard.frames_s
    edge_s = np.minimum(_PHRASE_EDGE_S, (timing.entered_s + timing.left_s) / 2)
    moved_s = np.maximum(edge_s - timing.entered_s, 0) - np.maximum(edge_s - timing.left_s, 0)
    level = np.interp(frames_s + moved_s, frames_s, conducted.values[heard.frames])
    return EnsembleContext(
        trust, level, *ensemble.velocity_context(heard, rules), ensemble.leads[heard]
    )


def phrased_track(
    heard: HeardTrack,
    bases: np.ndarray,
    styles: Styles,
    settings: Settings,
    sections: tuple[Section, ...],
    rerolls: tuple[Reroll, ...],
    context: EnsembleContext,
    rules: Rules,
) -> Phrased:
    """Return one track's slowed level and its gesture, at its frames."""
    frames_s, timing = heard.frames_s, heard.texture.timing
    counts = rerolls_at(rerolls, heard.tempo.beats(frames_s) + 1e-6)
    gesture = gesture_of(bases, heard, styles, settings, sections, counts)
    gesture = with_articulation(gesture, heard)
    arrays = settings_over_time(settings, sections, frames_s)
    phrased = phrase(heard.texture, heard.played, arrays, context, gesture, rules)
    phrase_start_s = heard.steps.phrase_start_s[timing.step]
    settled_s = heard.played.settled_s if settings.velocity else phrase_start_s
    if sections:  # a new mood's level begins at its marker
        is_new = np.diff(arrays.resting, prepend=arrays.resting[0]) != 0
        settled_s = np.maximum.accumulate(np.where(is_new, frames_s, settled_s))
    levels = np.array((phrased.level, phrased.offset))
    level, offset = slowed(frames_s, levels, settled_s, phrased.played, timing.sounds)
    return phrased._replace(level=level, offset=offset)
