"""Finds where the bars of one version of a piece lie in another, by their notes.

Figures that both versions hold suggest a few maps from new places to old ones. Most are a plain
shift. Each beat of the new version is scored under each map, and the best path through the maps,
with a price on every change of map, gives the stretches that the versions share.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..music.curve import Floats
from ..music.piece import MAX_PIECE_BEATS, Piece
from .figures import FIGURE, OnsetSequence, line_of
from .tracks import TrackMatch, heirs_of

_NEAR_BEATS = 0.14  # two onsets this close are the same
_TRACK_GAP = 4.0 * MAX_PIECE_BEATS  # all tracks lie on one timeline, this far apart
_MOST_PAIRS = 12  # of the places that hold a figure are tried for each new one
_MOST_SHIFTS, _MOST_BENT = 40, 12
_FEWEST_BENT, _LONGEST_EDIT = 3, 12  # figures in a row that make a bent map, and that may differ
_LEAST_LIKENESS = 0.15  # a track that was rewritten says nothing of the bars
_MISMATCH = 0.45
_CHANGE_BEATS = 0.8  # a change of map costs what so many matching beats earn


class Run(NamedTuple):
    """A stretch that two versions share, as places in the old one and the same places in the new."""

    old: Floats
    new: Floats

    def place(self, old_beats: Floats | float) -> Floats:
        """Return the new places. Beyond its ends it goes on as a plain shift."""
        return np.asarray(old_beats + np.interp(old_beats, self.old, self.new - self.old))

    def within(self, first: float, last: float) -> "Run":
        """Return the part between those new places."""
        new = np.concatenate(([first], self.new[(self.new > first) & (self.new < last)], [last]))
        return Run(Run(self.new, self.old).place(new), new)


class Alignment(NamedTuple):
    heirs: list[TrackMatch]
    runs: list[Run]  # in the new version's order. Old bars may come in any order, or twice.
    matched: list[tuple[np.ndarray, np.ndarray]]  # for each heir: which old and new onsets match


class _Onsets(NamedTuple):
    """The lines of several tracks, one after another."""

    track: np.ndarray
    beats: Floats
    tops: np.ndarray
    figures: np.ndarray
    turns: np.ndarray
    velocities: Floats
    weight: Floats  # less for a figure that often comes again, such as an ostinato's

    @classmethod
    def of(cls, lines: Sequence[OnsetSequence], semitones: Sequence[int]) -> "_Onsets":
        track = np.repeat(np.arange(len(lines)), [len(line.beats) for line in lines])
        beats, tops, figures, turns, velocities = map(np.concatenate, zip(*lines, strict=True))
        figures = figures + (track << 8 * FIGURE)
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
    return Run(np.array([0.0, MAX_PIECE_BEATS]), np.array([beats, MAX_PIECE_BEATS + beats]))


def align(old: Piece, new: Piece, ids_last: bool = False) -> Alignment:
    heirs = heirs_of(old, new, ids_last)
    pairs = [(line_of(x.old), line_of(x.new)) for x in heirs]
    matched = [(np.zeros(len(a.beats), bool), np.zeros(len(b.beats), bool)) for a, b in pairs]
    heard = [i for i, (a, b) in enumerate(pairs) if len(a.beats) and len(b.beats)]
    best = max((heirs[i].likeness for i in heard), default=0)
    used = [i for i in heard if heirs[i].likeness >= min(_LEAST_LIKENESS, best / 2)]
    if not used:
        return Alignment(heirs, [], matched)
    was = _Onsets.of([pairs[i][0] for i in used], [_transposition(*pairs[i]) for i in used])
    now = _Onsets.of([pairs[i][1] for i in used], [0] * len(used))
    maps = _maps(was, now)
    edges, is_bar_line = _beats_of(new, float(now.beats.max()))
    partners = [_partners(was, now, each) for each in maps]
    scores = np.array(
        [_scores(was, now, *each, edges) for each in zip(maps, partners, strict=True)]
    )
    scores[[len(x.new) > 2 for x in maps]] *= 0.9  # a plain shift that does as well is likelier
    price = _CHANGE_BEATS * now.weight.sum() / len(np.unique(np.floor(now.beats)))
    path = _best_path(scores, maps, max(price, 1.3) * np.where(is_bar_line, 1, 1.6))
    cell = (edges.searchsorted(now.beats + _NEAR_BEATS, side="right") - 1).clip(0, len(path) - 1)
    found = np.vstack((*partners, np.full(len(cell), -1)))[path[cell], np.arange(len(cell))]
    flags = np.isin(np.arange(len(was.beats)), found), found >= 0
    for number, index in enumerate(used):
        matched[index] = flags[0][was.track == number], flags[1][now.track == number]
    changes = [0, *np.flatnonzero(np.diff(path)) + 1, len(path)]
    runs = [
        maps[path[a]].within(edges[a], edges[b])
        for a, b in pairwise(changes)
        if path[a] < len(maps)
    ]
    return Alignment(heirs, runs, matched)


def _transposition(old: OnsetSequence, new: OnsetSequence) -> int:
    _, before, after = np.intersect1d(old.figures, new.figures, return_indices=True)
    votes = np.bincount(new.tops[after] - old.tops[before] + 128, minlength=256)
    return int(votes.argmax()) - 128 if votes.max() > votes[128] else 0


def _maps(was: _Onsets, now: _Onsets) -> list[Run]:
    """Return the likeliest shifts, and bent maps for music that was played again by hand."""
    order = was.figures.argsort(kind="stable")
    first, stop = (was.figures[order].searchsorted(now.figures, side) for side in ("left", "right"))
    counts = np.where(stop - first <= _MOST_PAIRS, stop - first, 0)
    after = np.repeat(np.arange(len(counts)), counts)
    before = order[first[after] + np.arange(len(after)) - (counts.cumsum() - counts)[after]]
    shifts, ends = (
        now.beats[after] - was.beats[before],
        np.minimum(FIGURE, len(now.beats) - 1 - after),
    )
    last_shifts = now.beats[after + ends] - was.beats[np.minimum(before + ends, len(was.beats) - 1)]
    in_time = np.abs(last_shifts - shifts) < 2 * _NEAR_BEATS
    found = [0.0, *_peaks(shifts[in_time], 1 / counts[after][in_time])]
    found += [float(end(now.beats) - end(was.beats)) for end in (np.min, np.max)]
    distinct = [
        x for n, x in enumerate(found) if all(abs(x - y) > _NEAR_BEATS / 2 for y in found[:n])
    ]
    return [*map(shifted_by, distinct), *_bent_maps(was, now, before, after)]


def _peaks(shifts: Floats, weights: Floats) -> list[float]:
    order = shifts.argsort()
    shifts, sums = shifts[order], np.append(0, weights[order].cumsum())
    first, stop = shifts.searchsorted((shifts - _NEAR_BEATS, shifts + _NEAR_BEATS))
    votes, peaks = sums[stop] - sums[first], list[float]()
    while len(peaks) < _MOST_SHIFTS and votes.max(initial=0) > 0:
        at = int(votes.argmax())
        shift = float(shifts[(first[at] + stop[at]) // 2])
        # Notes that were quantised or nudged still lie in bars that moved by a round amount.
        is_exact = np.mean(np.abs(shifts[first[at] : stop[at]] - shift) < 0.003) > 0.6
        on_grid = round(4 * shift) / 4
        peaks.append(on_grid if abs(on_grid - shift) < (0.003 if is_exact else 0.1) else shift)
        votes[
            slice(*shifts.searchsorted((shift - 1.5 * _NEAR_BEATS, shift + 1.5 * _NEAR_BEATS)))
        ] = 0
        votes[at] = 0
    return peaks


def _bent_maps(was: _Onsets, now: _Onsets, before: np.ndarray, after: np.ndarray) -> list[Run]:
    order = np.lexsort((after, after - before))
    before, after = before[order], after[order]
    breaks = (
        (np.diff(after - before) != 0)
        | (np.diff(after) > _LONGEST_EDIT)
        | (np.diff(now.track[after]) != 0)
    )
    bounds = np.concatenate(([0], np.flatnonzero(breaks) + 1, [len(after)]))
    maps = []
    for index in np.argsort(-np.diff(bounds), kind="stable")[:_MOST_BENT]:
        first, last = bounds[index], bounds[index + 1] - 1
        if last - first + 1 >= _FEWEST_BENT:
            new = np.arange(after[first], min(after[last] + FIGURE + 1, len(now.beats)))
            old = np.minimum(new - after[first] + before[first], len(was.beats) - 1)
            is_own = (now.track[new] == now.track[new[0]]) & (was.track[old] == now.track[new[0]])
            run = Run(was.beats[old[is_own]], now.beats[new[is_own]])
            # Bars that were inserted or cut make a step in the shift, and no bend.
            bends = np.abs(np.diff(run.new - run.old))
            if np.ptp(run.new - run.old) > 2 * _NEAR_BEATS and np.median(bends) > 0.004:
                maps.append(run)
    return maps


def _beats_of(piece: Piece, last_beats: float) -> tuple[Floats, np.ndarray]:
    """Return the edges of its beats, and which are bar lines."""
    lines = np.array([bar.start_beats for bar in piece.tempo.bar_lines(last_beats + _NEAR_BEATS)])
    counts = np.ceil(np.diff(lines) - 1e-6).astype(int)
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.append(np.repeat(lines[:-1], counts) + within, lines[-1]), within == 0


def _partners(was: _Onsets, now: _Onsets, run: Run) -> np.ndarray:
    """Return the old onset that each new one is under that map, or -1."""
    keys = was.beats + _TRACK_GAP * was.track
    wanted = Run(run.new, run.old).place(now.beats) + _TRACK_GAP * now.track
    nearest = ((keys[1:] + keys[:-1]) / 2).searchsorted(wanted)
    is_alike = (was.tops[nearest] == now.tops) | (was.turns[nearest] == now.turns)
    return np.where(is_alike & (np.abs(keys[nearest] - wanted) < _NEAR_BEATS), nearest, -1)


def _scores(was: _Onsets, now: _Onsets, run: Run, partners: np.ndarray, edges: Floats) -> Floats:
    """Return what each new beat earns: its matching onsets, less those of both that have no match."""
    is_found = np.zeros(len(was.beats) + 1, bool)
    is_found[partners] = True
    # The velocities tell a verse from its repeat, where the notes do not.
    is_exact = was.velocities[partners] == now.velocities
    earned = np.where(partners >= 0, now.weight * (1 + 0.25 * is_exact), -_MISMATCH * now.weight)
    beats = np.concatenate((now.beats, run.place(was.beats))) + _NEAR_BEATS
    amounts = np.concatenate((earned, -_MISMATCH * was.weight * ~is_found[:-1]))
    sums = np.bincount(edges.searchsorted(beats, side="right"), amounts, len(edges) + 1)
    return sums[1:-1].astype(float)


def _best_path(scores: Floats, maps: list[Run], prices: Floats) -> np.ndarray:
    """Return each beat's map (Viterbi's method). The number after the last map stands for none."""
    shifts = np.array([run.new[0] - run.old[0] for run in maps])
    # Of two places that hold the same music, the nearer is the likelier.
    distance = 1 + 0.02 * np.log1p(np.abs(shifts[:, None] - shifts))
    changes = np.pad(distance, (0, 1), constant_values=0.6)
    np.fill_diagonal(changes, 0)
    scores = np.vstack((scores - 1e-6 * np.log1p(np.abs(shifts))[:, None], 0 * prices)).T
    total, came_from = -prices[0] * changes[0] / 2, []
    for earned, price in zip(scores, prices.tolist(), strict=True):
        options = total - price * changes
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + earned
    path = [int(total.argmax())]
    for sources in came_from[:0:-1]:
        path.append(int(sources[path[-1]]))
    return np.array(path[::-1])
