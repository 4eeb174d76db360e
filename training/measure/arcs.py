"""Scores whole movements, as `render` and the bridge play them on Auto, against their markings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ...model.curves.levels import VELOCITY_PER_LEVEL
from ...model.curves.performer import Performer
from ...model.engine import REPLAN_S
from ...model.music.curve import Curve, Floats
from ...model.music.direction import Direction
from ...model.music.instruments import AUTO
from ...model.music.notes import sounding
from ...model.music.piece import Piece, Track
from ...model.music.settings import Settings
from ...model.music.strip import Strip
from ...model.music.tempo import Bar, TempoMap
from ...model.tables import markdown
from ..data.ensembles import Ensemble
from ..progress import progress
from .metrics import correlation
from .playing import dynamics_curves, in_beats
from .replay import live_curves

HEADINGS = {
    "arc": "Arc",
    "arc_live": "Arc, live",
    "arc_velocities": "Arc, loose velocities",
    "together": "Parts together",
    "written_together": "Markings together",
    "passes_apart": "Steps between passes",
    "passes_apart_in_range": "The same, from 20 to 110",
    "far_moved": "Steps moved far from an edit",
}
SHORTEST_S = 60.0
_MIN_SAMPLES = 40
_VELOCITY_NOISE = 10  # the spread of a velocity about its marking
_PICKUP_S, _CODA_S, _FAR_S = 5.0, 15.0, 30.0


def piece_of(ensemble: Ensemble, variation: float = 0, seed: int = 0) -> tuple[Piece, Direction]:
    """Return an ensemble as a piece and a direction. Each track's id is its voice's index."""
    lines_s = ensemble.bar_lines_s.tolist()
    tempo = TempoMap.of_bars(
        [Bar(*bar) for bar in zip(lines_s, np.diff(lines_s).tolist(), strict=False)]
    )
    tracks, strips = [], {}
    for index, (notes, instrument, kind) in enumerate(ensemble.voices):
        swells = kind == "sustained"
        name = "" if swells else "Piano" if instrument == AUTO else f"{instrument} pizzicato"
        track = Track(str(index), name, in_beats(notes, tempo))
        tracks.append(replace(track, holds="drums") if kind == "drums" else track)
        settings = Settings(instrument if swells else AUTO, variation=variation, seed=seed)
        strips[track.id] = Strip(settings)
    return Piece(tuple(tracks), tempo), Direction(strips=strips)


class MovementScorer:
    """Scores curves for a movement, sampling each sustained part every 0.25 s that it sounds."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.times_s = np.arange(REPLAN_S / 2, ensemble.end_s, REPLAN_S)
        self.sounds, self.written = {}, {}
        for index, (voice, line) in enumerate(zip(ensemble.voices, ensemble.written, strict=True)):
            sounds = sounding(voice.notes, self.times_s)
            if voice.kind == "sustained" and sounds.sum() >= _MIN_SAMPLES:
                self.sounds[str(index)] = sounds
                if line and np.ptp(line.at(self.times_s[sounds])) >= 1:
                    self.written[str(index)] = line

    def _values(self, curves: Mapping[str, Curve]) -> dict[str, Floats]:
        """Return each sustained part's curve sampled at `times_s`, by track id."""
        return {key: curves[key].at(self.times_s) for key in self.sounds if key in curves}

    def arc(self, curves: Mapping[str, Curve]) -> float:
        """Return the mean correlation of the parts' curves with their written levels."""
        ours, theirs = self._values(curves), self._values(self.written)
        marked = [(key, self.sounds[key]) for key in theirs if key in ours]
        return _mean([correlation(ours[key][at], theirs[key][at]) for key, at in marked])

    def together(self, curves: Mapping[str, Curve]) -> float:
        """Return the mean correlation between pairs of parts' curves, while both sound."""
        found = []
        for (a, ours), (b, theirs) in combinations(self._values(curves).items(), 2):
            if (both := self.sounds[a] & self.sounds[b]).sum() >= _MIN_SAMPLES:
                found.append(correlation(ours[both], theirs[both]))
        return _mean(found)

    def gaps(self, curves: Mapping[str, Curve], others: Mapping[str, Curve]) -> Floats:
        """Return the absolute differences of two sets of curves, [parts, times], NaN in rests."""
        ours, theirs = self._values(curves), self._values(others)
        rows = [
            np.where(self.sounds[k], abs(ours[k] - theirs[k]), np.nan) for k in ours if k in theirs
        ]
        return np.reshape(rows, (-1, len(self.times_s)))


def measure_movement(
    performer: Performer, ensemble: Ensemble, variation: float, seed: int
) -> dict[str, float]:
    """Perform a movement whole, live and in altered versions, and return each of `HEADINGS`."""

    def performed(version: Ensemble) -> dict[str, Curve]:
        """Perform an ensemble whole, and return each track's dynamics curve."""
        return dynamics_curves(performer.perform(*piece_of(version, variation, seed)))

    listener, whole = MovementScorer(ensemble), performed(ensemble)
    live = live_curves(performer, *piece_of(ensemble, variation, seed), tick_s=REPLAN_S)
    shortened, (from_s, to_s) = _without_its_ends(ensemble)
    is_far = (listener.times_s > from_s + _FAR_S) & (listener.times_s < to_s - _FAR_S)
    piece, direction = piece_of(ensemble, variation, seed)
    ranged = piece, direction.changed({"min": 20, "max": 110})
    passes = (
        dynamics_curves(performer.perform(*ranged)),
        live_curves(performer, *ranged, tick_s=REPLAN_S),
    )
    return {
        "passes_apart_in_range": _mean(listener.gaps(*passes).ravel().tolist()),
        "arc": listener.arc(whole),
        "arc_live": listener.arc(live),
        "arc_velocities": listener.arc(performed(with_velocities(ensemble, seed))),
        "together": listener.together(whole),
        "written_together": listener.together(listener.written),
        "passes_apart": _mean(listener.gaps(whole, live).ravel().tolist()),
        "far_moved": np.nan_to_num(listener.gaps(whole, performed(shortened))[:, is_far]).max(
            initial=0
        ),
    }


def with_velocities(ensemble: Ensemble, seed: int) -> Ensemble:
    """Return the ensemble with velocities that follow its written levels, plus random noise."""
    rng, voices = np.random.default_rng(seed), []
    for voice, line in zip(ensemble.voices, ensemble.written, strict=True):
        notes = voice.notes.copy()
        if line:
            loose = rng.normal(VELOCITY_PER_LEVEL * line.at(notes[:, 0]), _VELOCITY_NOISE)
            notes[:, 3] = np.clip(np.rint(loose), 1, 127)
        voices.append(voice._replace(notes=notes))
    return replace(ensemble, voices=tuple(voices))


def _without_its_ends(ensemble: Ensemble) -> tuple[Ensemble, tuple[float, float]]:
    """Return the ensemble without its opening and closing notes, and the span left unchanged."""
    from_s, to_s, voices = 0.0, ensemble.end_s - _CODA_S, []
    for voice in ensemble.voices:
        starts_s, lengths_s = voice.notes[:, :2].T
        from_s = max(from_s, (starts_s + lengths_s)[starts_s < _PICKUP_S].max(initial=0))
        is_kept = (starts_s >= _PICKUP_S) & (starts_s < to_s)
        voices.append(voice._replace(notes=voice.notes[is_kept]))
    return replace(ensemble, voices=tuple(voices)), (from_s, to_s)


def evaluate_arcs(
    performer: Performer, ensembles: Sequence[Ensemble], variation: float, seed: int
) -> dict[str, dict[str, float | None]]:
    """Return each measure's mean over the movements, by ensemble size; for `far_moved`, the max."""
    found: dict[str, list[dict[str, float]]] = {}
    for ensemble in progress(ensembles, "conducting"):
        measures = measure_movement(performer, ensemble, variation, seed)
        found.setdefault(ensemble.size, []).append(measures)
    results: dict[str, dict[str, float | None]] = {}
    for size, rows in found.items():
        means = {name: _mean([row[name] for row in rows]) for name in HEADINGS}
        means |= {"movements": len(rows), "far_moved": max(row["far_moved"] for row in rows)}
        results[size] = {name: None if np.isnan(x) else x for name, x in means.items()}
    return results


def arcs_table(results: Mapping[str, Mapping[str, float | None]]) -> str:
    """Format the results of `evaluate_arcs` as Markdown, with a column for each ensemble size."""
    rows = [["", *(f"{size}, {found['movements']}" for size, found in results.items())]]
    for name, heading in HEADINGS.items():
        cells = [found[name] for found in results.values()]
        rows.append([heading, *("n/a" if cell is None else f"{cell:.2f}" for cell in cells)])
    return markdown(rows)


def _mean(values: Sequence[float]) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan
