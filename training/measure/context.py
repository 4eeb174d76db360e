"""Scores phrases inside their whole pieces, rendered on defaults, against people's own curves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.curves.performer import Performer
from ...model.music.controllers import CONTROL
from ...model.music.curve import Curve, Floats, blurred
from ...model.music.direction import Direction
from ...model.music.notes import Note, end_of, notes_from, sounding, split_at_rests
from ...model.music.piece import Piece
from ...model.tables import markdown
from ..data.midi_phrases import DYNAMICS_CONTROLLERS, TrackWithDynamics, tracks_with_dynamics
from ..progress import progress
from .metrics import correlation
from .playing import dynamics_curves

HEADINGS = {"shape": "Shape", "swell": "Swell", "range": "Range", "cliffs": "Phrases with a cliff"}
CLIFF_STEPS, CLIFF_S = 12, 0.1
_GAP_S = 0.02  # between samples
_REST_S, _LONG_REST_S = 0.3, 2.0
_SHORTEST_S, _WHOLE_S, _LONGEST_S = 3.0, 5.0, 20.0
_PHRASES_A_TRACK = 6
_LEAST_RANGE, _LEAST_SPREAD = 12, 3
_SWELL_BLURS_S, _SWELL_MARGINS_S, _SWELL_SHORTEST_S = (0.15, 1.2), (1.0, 1.5), 2.0
_SILENCE_MARGIN_S = 0.15


class RiddenPhrase(NamedTuple):
    """One phrase of a whole piece's track, with the curve that a person gave that track."""

    track_id: str
    notes: list[Note]
    curve: Curve

    @property
    def times_s(self) -> Floats:
        """Evenly spaced times from its first note to its end."""
        return np.arange(self.notes[0].start_s + _GAP_S / 2, end_of(self.notes), _GAP_S)


def ridden_phrases(piece: Piece) -> list[RiddenPhrase]:
    """Return the first few distinct phrases of each track in which a person's curve moves."""
    found = []
    for track in tracks_with_dynamics(piece):
        distinct: dict[tuple[int, ...], RiddenPhrase] = {}
        for phrase in _phrases_of(track):
            heard = phrase.curve.held_at(phrase.times_s[sounding(phrase.notes, phrase.times_s)])
            if np.ptp(heard) >= _LEAST_RANGE and heard.std() >= _LEAST_SPREAD:
                distinct.setdefault(tuple(note.pitch for note in phrase.notes), phrase)
        found += [*distinct.values()][:_PHRASES_A_TRACK]
    return found


def _phrases_of(track: TrackWithDynamics) -> Iterator[RiddenPhrase]:
    """Cut a track at its rests, before any closing fade. A short phrase runs on into the next."""
    phrases: list[list[Note]] = []
    for notes in split_at_rests(notes_from(track.voice.notes.tolist()), _REST_S):
        last = phrases[-1] if phrases else None
        is_short = last and end_of(last) - last[0].start_s < _WHOLE_S
        if last and is_short and notes[0].start_s - end_of(last) < _LONG_REST_S:
            last += notes
        else:
            phrases.append(notes)
    for notes in phrases:
        is_of_a_length = _SHORTEST_S <= end_of(notes) - notes[0].start_s <= _LONGEST_S
        if track.curve and is_of_a_length and end_of(notes) <= track.fade_s:
            yield RiddenPhrase(track.id, notes, track.curve)


def without_curves(piece: Piece) -> Piece:
    """Return the piece without the controllers that may hold dynamics."""

    def kept(events: Floats) -> Floats:
        return events[(events[:, 1] != CONTROL) | ~np.isin(events[:, 2], DYNAMICS_CONTROLLERS)]

    return replace(piece, tracks=tuple(replace(x, events=kept(x.events)) for x in piece.tracks))


def cliff_times(notes: Sequence[Note] | Floats, curve: Curve) -> Floats:
    """Return when a curve of held values begins to move too fast, with no silence near."""
    rows = np.asarray(notes, dtype=float)
    times_s = np.arange(rows[0, 0] + _GAP_S / 2, rows[:, :2].sum(axis=1).max(), _GAP_S)
    width, margin = round(CLIFF_S / _GAP_S), round(_SILENCE_MARGIN_S / _GAP_S)
    values, silences = curve.held_at(times_s), np.pad(~sounding(rows, times_s), margin, "maximum")
    silences[:margin] = silences[-margin:] = True
    is_near_silence = np.convolve(silences, np.ones(2 * margin + width + 1), "valid") > 0
    if len(values) <= width:
        return times_s[:0]
    is_steep = np.abs(values[width:] - values[:-width]) > CLIFF_STEPS
    return times_s[:-width][is_steep & ~is_near_silence]


def measures_of(phrase: RiddenPhrase, curve: Curve) -> dict[str, float]:
    """Return each of `HEADINGS` for a curve over one phrase. Swell is NaN for a short phrase."""
    times_s = phrase.times_s
    is_heard = sounding(phrase.notes, times_s)
    ours, theirs = (x.held_at(times_s[is_heard]) for x in (curve, phrase.curve))
    quick, slow = (blurred(ours, spread_s / _GAP_S) for spread_s in _SWELL_BLURS_S)
    first, last = (round(margin_s / _GAP_S) for margin_s in _SWELL_MARGINS_S)
    swells = (quick - slow)[first:-last]
    return {
        "shape": correlation(ours, theirs),
        "swell": float(swells.std()) if len(swells) * _GAP_S >= _SWELL_SHORTEST_S else np.nan,
        "range": float(np.ptp(ours)),
        "cliffs": float(len(cliff_times(phrase.notes, curve)) > 0),
    }


def summary_of(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the phrases' mean shape, median swell and range, and the share with a cliff."""
    shape, swell, spans, cliffs = ([row[name] for row in rows] for name in HEADINGS)
    values = np.mean(shape), np.nanmedian(swell), np.median(spans), np.mean(cliffs)
    return dict(zip(HEADINGS, map(float, values), strict=True)) | {"phrases": len(rows)}


def evaluate_in_context(
    performer: Performer, pieces: Sequence[Piece], direction: Direction
) -> dict[str, dict[str, float]]:
    """Render each piece without its curves, and return the summaries of ours and the people's."""
    ours, theirs = [], []
    for piece in progress(pieces, "rendering"):
        if phrases := ridden_phrases(piece):
            curves = dynamics_curves(performer.perform(without_curves(piece), direction))
            ours += [measures_of(x, curves[x.track_id]) for x in phrases if x.track_id in curves]
            theirs += [measures_of(x, x.curve) for x in phrases if x.track_id in curves]
    return {"model": summary_of(ours), "people": summary_of(theirs)} if ours else {}


def context_table(results: Mapping[str, Mapping[str, float]]) -> str:
    """Format the results of `evaluate_in_context` as Markdown."""
    rows = [
        [name, f"{x['shape']:.3f}", f"{x['swell']:.1f}", f"{x['range']:.0f}", f"{x['cliffs']:.1%}"]
        for name, x in results.items()
    ]
    return markdown([["", *HEADINGS.values()], *rows])
