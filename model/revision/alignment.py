"""Finds where the bars of one version of a piece lie in another, by their notes.

Figures (runs of intervals) that both versions hold suggest a few maps between old and new
positions. Most are a plain shift. Each beat of the new version is scored under each map, and the
best path through the maps, with a cost for every change of map, gives the runs that they share.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..music.curve import Floats, index_ranges, nearest_indices
from ..music.piece import MAX_PIECE_BEATS, Piece, Span
from .figures import FIGURE_INTERVALS, OnsetSequence, onset_sequence
from .tracks import TrackMatch, match_tracks

_NEAR_BEATS = 0.14  # two onsets this close are the same
_TRACK_GAP = 4.0 * MAX_PIECE_BEATS  # all tracks lie on one timeline, this far apart
_MAX_OCCURRENCES = 12  # a figure that occurs more often than this in the old version is ignored
_MAX_SHIFTS, _MAX_WARPS = 40, 12
_MIN_WARP_FIGURES, _LONGEST_EDIT = 3, 12  # figures: a warp's fewest, and its longest gap
_MIN_LIKENESS = 0.15  # a track that was rewritten says nothing of the bars
_MISMATCH = 0.45
_OFF_BAR_LINE = 2.2  # times the cost of a change on one
_CHANGE_BEATS = 0.8  # a change of map costs the score of this many matching beats


class Run(NamedTuple):
    """A stretch that two versions share, as corresponding positions in beats in each."""

    old: Floats
    new: Floats

    @property
    def old_span(self) -> Span:
        return self.old.item(0), self.old.item(-1)

    @property
    def new_span(self) -> Span:
        return self.new.item(0), self.new.item(-1)

    def place(self, old_beats: Floats | float) -> Floats:
        """Map old positions to new ones. Beyond the run's ends, the shift at that end applies."""
        return np.asarray(old_beats + np.interp(old_beats, self.old, self.new - self.old))

    def within(self, first: float, last: float) -> "Run":
        """Return the run cut or extended to the new positions `first` to `last`."""
        new = np.concatenate(([first], self.new[(self.new > first) & (self.new < last)], [last]))
        return Run(Run(self.new, self.old).place(new), new)


class Alignment(NamedTuple):
    """The correspondence between two versions of a piece: their tracks, bars and onsets."""

    track_matches: list[TrackMatch]
    runs: list[Run]  # in the new version's order. Old bars may come in any order, or twice.
    matched: list[tuple[np.ndarray, np.ndarray]]  # per track pair: which old and new onsets match

    def runs_with(self, fewest_onsets: int) -> list[Run]:
        """Return the runs in which at least that many onsets match."""
        pairs = zip(self.track_matches, self.matched, strict=True)
        beats = np.concatenate([[], *(onset_sequence(x.new).beats[new] for x, (_, new) in pairs)])
        return [
            run
            for run in self.runs
            if ((beats >= run.new[0] - 0.2) & (beats < run.new[-1])).sum() >= fewest_onsets
        ]


class _Onsets(NamedTuple):
    """The onset sequences of several tracks, concatenated."""

    track: np.ndarray
    beats: Floats
    tops: np.ndarray
    figures: np.ndarray
    turns: np.ndarray
    velocities: Floats
    weight: Floats  # less for a figure that often recurs, such as an ostinato's

    @classmethod
    def of(cls, lines: Sequence[OnsetSequence], semitones: Sequence[int]) -> "_Onsets":
        """Concatenate the tracks' onset sequences, transposing each by its `semitones`."""
        track = np.repeat(np.arange(len(lines)), [len(line.beats) for line in lines])
        beats, tops, figures, turns, velocities = map(np.concatenate, zip(*lines, strict=True))
        figures = figures + (track << 8 * FIGURE_INTERVALS)
        _, index, counts = np.unique(figures, return_inverse=True, return_counts=True)
        return cls(
            track,
            beats,
            tops + np.array(semitones)[track],
            figures,
            turns,
            velocities,
            counts[index].astype(float) ** -0.4,
        )


def shifted_by(beats: float) -> Run:
    """Return a run that moves a whole piece later by that many beats."""
    return Run(np.array([0.0, MAX_PIECE_BEATS]), np.array([beats, MAX_PIECE_BEATS + beats]))


def align(old: Piece, new: Piece, ids_are_stable: bool = False) -> Alignment:
    """Find which tracks, stretches and onsets of `old` correspond to which of `new`.

    `ids_are_stable` says that a track keeps its id through any edit, as in REAPER.
    """
    track_matches = match_tracks(old, new, ids_are_stable)
    pairs = [(onset_sequence(x.old), onset_sequence(x.new)) for x in track_matches]
    matched = [(np.zeros(len(a.beats), bool), np.zeros(len(b.beats), bool)) for a, b in pairs]
    with_notes = [i for i, (a, b) in enumerate(pairs) if len(a.beats) and len(b.beats)]
    best = max((track_matches[i].likeness for i in with_notes), default=0)
    used = [i for i in with_notes if track_matches[i].likeness >= min(_MIN_LIKENESS, best / 2)]
    if not used:
        return Alignment(track_matches, [], matched)
    old_onsets = _Onsets.of([pairs[i][0] for i in used], [_transposition(*pairs[i]) for i in used])
    new_onsets = _Onsets.of([pairs[i][1] for i in used], [0] * len(used))
    maps = _candidate_maps(old_onsets, new_onsets)
    edges, is_bar_line = _beat_edges(new, float(new_onsets.beats.max()))
    matches = [_matching_onsets(old_onsets, new_onsets, each) for each in maps]
    candidates = zip(maps, matches, strict=True)
    scores = np.array([_beat_scores(old_onsets, new_onsets, *x, edges) for x in candidates])
    scores[[len(x.new) > 2 for x in maps]] *= 0.9  # a plain shift that does as well is likelier
    cost = _CHANGE_BEATS * new_onsets.weight.sum() / len(np.unique(np.floor(new_onsets.beats)))
    path = _best_path(scores, maps, max(cost, 1.3) * np.where(is_bar_line, 1, _OFF_BAR_LINE))
    cell = edges.searchsorted(new_onsets.beats + _NEAR_BEATS, side="right") - 1
    cell = cell.clip(0, len(path) - 1)
    found = np.vstack((*matches, np.full(len(cell), -1)))[path[cell], np.arange(len(cell))]
    flags = np.isin(np.arange(len(old_onsets.beats)), found), found >= 0
    for number, index in enumerate(used):
        matched[index] = flags[0][old_onsets.track == number], flags[1][new_onsets.track == number]
    changes = [0, *np.flatnonzero(np.diff(path)) + 1, len(path)]
    runs = [
        maps[path[a]].within(edges[a], edges[b])
        for a, b in pairwise(changes)
        if path[a] < len(maps)
    ]
    return Alignment(track_matches, runs, matched)


def _transposition(old: OnsetSequence, new: OnsetSequence) -> int:
    """Return the semitones by which `new` most likely transposes `old`, from shared figures."""
    _, before, after = np.intersect1d(old.figures, new.figures, return_indices=True)
    votes = np.bincount(new.tops[after] - old.tops[before] + 128, minlength=256)
    return int(votes.argmax()) - 128 if votes.max() > votes[128] else 0


def _candidate_maps(old: _Onsets, new: _Onsets) -> list[Run]:
    """Return candidate maps from old to new beats: likely shifts, and warps for replayed music."""
    order = old.figures.argsort(kind="stable")
    first, stop = (old.figures[order].searchsorted(new.figures, side) for side in ("left", "right"))
    counts = np.where(stop - first <= _MAX_OCCURRENCES, stop - first, 0)
    after, places = index_ranges(first, counts)
    before = order[places]
    shifts = new.beats[after] - old.beats[before]
    ends = np.minimum(FIGURE_INTERVALS, len(new.beats) - 1 - after)
    last_shifts = new.beats[after + ends] - old.beats[np.minimum(before + ends, len(old.beats) - 1)]
    in_time = np.abs(last_shifts - shifts) < 2 * _NEAR_BEATS
    found = [0.0, *_commonest_shifts(shifts[in_time], 1 / counts[after][in_time])]
    found += [float(end(new.beats) - end(old.beats)) for end in (np.min, np.max)]
    distinct = [
        x for n, x in enumerate(found) if all(abs(x - y) > _NEAR_BEATS / 2 for y in found[:n])
    ]
    return [*map(shifted_by, distinct), *_warped_maps(old, new, before, after)]


def _commonest_shifts(shifts: Floats, weights: Floats) -> list[float]:
    """Return the commonest shifts by weighted vote, best first, snapped to a 16th note if close."""
    order = shifts.argsort()
    shifts, sums = shifts[order], np.append(0, weights[order].cumsum())
    first, stop = shifts.searchsorted((shifts - _NEAR_BEATS, shifts + _NEAR_BEATS))
    votes, peaks = sums[stop] - sums[first], list[float]()
    while len(peaks) < _MAX_SHIFTS and votes.max(initial=0) > 0:
        at = int(votes.argmax())
        shift = float(shifts[(first[at] + stop[at]) // 2])
        # Notes that were quantised or nudged still lie in bars that moved by a round amount.
        is_exact = np.mean(np.abs(shifts[first[at] : stop[at]] - shift) < 0.003) > 0.6
        on_grid = round(4 * shift) / 4
        peaks.append(on_grid if abs(on_grid - shift) < (0.003 if is_exact else 0.1) else shift)
        near = shifts.searchsorted((shift - 1.5 * _NEAR_BEATS, shift + 1.5 * _NEAR_BEATS))
        votes[slice(*near)] = 0
        votes[at] = 0
    return peaks


def _warped_maps(old: _Onsets, new: _Onsets, before: np.ndarray, after: np.ndarray) -> list[Run]:
    """Return maps with a varying shift, for passages played again with different timing.

    `before` and `after` pair the indices of old and new onsets that have the same figure.
    """
    order = np.lexsort((after, after - before))
    before, after = before[order], after[order]
    breaks = (
        (np.diff(after - before) != 0)
        | (np.diff(after) > _LONGEST_EDIT)
        | (np.diff(new.track[after]) != 0)
    )
    bounds = np.concatenate(([0], np.flatnonzero(breaks) + 1, [len(after)]))
    maps = []
    for index in np.argsort(-np.diff(bounds), kind="stable")[:_MAX_WARPS]:
        first, last = bounds[index], bounds[index + 1] - 1
        if last - first + 1 >= _MIN_WARP_FIGURES:
            stop = min(after[last] + FIGURE_INTERVALS + 1, len(new.beats))
            new_indices = np.arange(after[first], stop)
            old_indices = np.minimum(new_indices - after[first] + before[first], len(old.beats) - 1)
            track = new.track[new_indices[0]]
            is_own = (new.track[new_indices] == track) & (old.track[old_indices] == track)
            run = Run(old.beats[old_indices[is_own]], new.beats[new_indices[is_own]])
            # Bars that were inserted or cut make a step in the shift, which is not a warp.
            bends = np.abs(np.diff(run.new - run.old))
            if np.ptp(run.new - run.old) > 2 * _NEAR_BEATS and np.median(bends) > 0.004:
                maps.append(run)
    return maps


def _beat_edges(piece: Piece, last_beats: float) -> tuple[Floats, np.ndarray]:
    """Return the piece's beat boundaries to past `last_beats`, and which beats begin a bar."""
    lines = np.array([bar.start_beats for bar in piece.tempo.bar_lines(last_beats + _NEAR_BEATS)])
    bar, within = index_ranges(0, np.ceil(np.diff(lines) - 1e-6).astype(int))
    return np.append(lines[bar] + within, lines[-1]), within == 0


def _matching_onsets(old: _Onsets, new: _Onsets, run: Run) -> np.ndarray:
    """Return for each new onset the index of the old one that it matches under `run`, or -1."""
    keys = old.beats + _TRACK_GAP * old.track
    wanted = Run(run.new, run.old).place(new.beats) + _TRACK_GAP * new.track
    nearest = nearest_indices(keys, wanted)
    is_alike = (old.tops[nearest] == new.tops) | (old.turns[nearest] == new.turns)
    return np.where(is_alike & (np.abs(keys[nearest] - wanted) < _NEAR_BEATS), nearest, -1)


def _beat_scores(
    old: _Onsets, new: _Onsets, run: Run, matches: np.ndarray, edges: Floats
) -> Floats:
    """Score each new beat under `run`: matching onsets add, and unmatched ones subtract."""
    is_found = np.zeros(len(old.beats) + 1, bool)
    is_found[matches] = True
    # The velocities tell a verse from its repeat, where the notes do not.
    is_exact = old.velocities[matches] == new.velocities
    earned = np.where(matches >= 0, new.weight * (1 + 0.25 * is_exact), -_MISMATCH * new.weight)
    beats = np.concatenate((new.beats, run.place(old.beats))) + _NEAR_BEATS
    amounts = np.concatenate((earned, -_MISMATCH * old.weight * ~is_found[:-1]))
    sums = np.bincount(edges.searchsorted(beats, side="right"), amounts, len(edges) + 1)
    return sums[1:-1].astype(float)


def _best_path(scores: Floats, maps: list[Run], costs: Floats) -> np.ndarray:
    """Return the best map's index for each beat, by Viterbi. `len(maps)` stands for no match.

    `scores` is [maps, beats], and `costs` is the cost of changing map at each beat.
    """
    shifts = np.array([run.new[0] - run.old[0] for run in maps])
    # Of two places that hold the same music, the nearer is the likelier.
    distance = 1 + 0.02 * np.log1p(np.abs(shifts[:, None] - shifts))
    changes = np.pad(distance, (0, 1), constant_values=0.6)
    np.fill_diagonal(changes, 0)
    scores = np.vstack((scores - 1e-6 * np.log1p(np.abs(shifts))[:, None], 0 * costs)).T
    total, came_from = -costs[0] * changes[0] / 2, []
    for earned, cost in zip(scores, costs.tolist(), strict=True):
        options = total - cost * changes
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + earned
    path = [int(total.argmax())]
    for sources in came_from[:0:-1]:
        path.append(int(sources[path[-1]]))
    return np.array(path[::-1])
