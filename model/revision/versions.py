"""Follows a piece's bars and tracks from version to version, and gives each a lasting identity.

A bar's identity is its place on one *lasting timeline*. The first version lies on it from beat 0,
and bars that are inserted later get places below 0. A track's identity is its *key*. A layout says
where those lie in one version. So what is tied to them need never be moved, and a version that
comes again gets the very layout that it had.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from ..music.curve import Floats
from ..music.direction import Direction
from ..music.keyswitches import music_in
from ..music.notes import in_time_order
from ..music.piece import MAX_PIECE_BEATS, Piece, Span, Track, digest_of, gaps_in, no_rows
from .alignment import Alignment, Run, align
from .figures import figures_of, onset_sequence
from .likeness import are_related
from .music import FILE, PASSES
from .runs import chained, in_place, inverse, joined, outside, with_rewritten_bars, without_old
from .tracks import match_tracks

_FOR_EVER = 2.0 * MAX_PIECE_BEATS
_REST_BEATS = 4.0  # with no note for this long, bars count as empty
_EARLY_BEATS = 0.14  # a note that starts this long before a bar line belongs after it
_SHORTEST_COPY_BEATS = 0.5
_SEAM_BEATS = 16.0
_FEWEST_ONSETS, _ENOUGH_ONSETS = 3, 8  # by which cut bars are known again


@lru_cache(maxsize=32)
def aligned(old: Piece, new: Piece, source: str) -> Alignment:
    """Align two versions of a piece, with caching. Track ids are trusted except in files."""
    return align(old, new, ids_are_stable=source != FILE)


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the lasting bars and tracks lie in one version."""

    bars: tuple[Run, ...] = (in_place((0, _FOR_EVER)),)  # from the lasting timeline to its beats
    # By track id. An id that is not here, such as a channel, is its own key.
    keys: Mapping[str, str] = field(default_factory=dict)
    slides: tuple[int, ...] = ()  # the numbers of the moves of single tracks that led to it

    @cached_property
    def ids(self) -> dict[str, str]:
        return {key: track_id for track_id, key in self.keys.items()}

    def is_absent(self, key: str | None) -> bool:
        """Return whether a key is that of a track which this version lacks."""
        return bool(key and key[0] == "#" and key[1:].isdecimal() and key not in self.ids)


@dataclass(frozen=True, eq=False)
class Cut:
    """Bars that a revision took out, with their notes, by which they are known if they return."""

    bars: tuple[Run, ...]  # from the lasting timeline to the beats of `notes`
    keys: tuple[str, ...]
    notes: Floats  # start, length, pitch, velocity, and the track's place in `keys`

    @classmethod
    def of(cls, piece: Piece, keys: Mapping[str, str], bars: Iterable[Run]) -> "Cut":
        """Take the notes of those bars from a piece, without keyswitches."""
        bars, rows = tuple(bars), [np.zeros((0, 5))]
        edges = np.ravel(sorted(run.new_span for run in bars)) - _EARLY_BEATS
        for index, notes in enumerate(map(music_in, piece.tracks)):
            notes = notes[edges.searchsorted(notes[:, 0], side="right") % 2 == 1]
            rows.append(np.column_stack((notes, np.full(len(notes), index))))
        notes, names = np.concatenate(rows), tuple(keys.get(x.id, x.id) for x in piece.tracks)
        return cls(bars, names, in_time_order(notes))

    @cached_property
    def piece(self) -> Piece:
        """The notes as a piece whose track ids are the keys. As drums, none is a keyswitch."""
        rows = ((key, self.notes[self.notes[:, 4] == n, :4]) for n, key in enumerate(self.keys))
        return Piece(tuple(Track(key, notes=x, holds="drums") for key, x in rows if len(x)))

    @cached_property
    def figures(self) -> np.ndarray:
        return figures_of(self.piece)

    def found_in(self, other: "Cut") -> list[Run]:
        """Return where these bars lie among the other's, as runs from the lasting timeline."""
        if not np.isin(self.figures, other.figures).any():
            return []
        onsets = sum(len(onset_sequence(track).beats) for track in self.piece.tracks)
        fewest = min(max(onsets, _FEWEST_ONSETS), _ENOUGH_ONSETS)
        runs = chained(self.bars, align(self.piece, other.piece, True).runs_with(fewest))
        return chained(runs, [in_place(run.new_span) for run in other.bars])


@dataclass(frozen=True, eq=False)
class Versions:
    """The present version of a piece, and what is needed to know an earlier one's music again."""

    piece: Piece = field(default_factory=Piece)
    layout: Layout = field(default_factory=Layout)
    seen: Mapping[str, Layout] = field(default_factory=dict)  # by `notes_digest`
    cuts: tuple[Cut, ...] = ()  # the latest first
    gone: Mapping[str, Track] = field(default_factory=dict)  # by key
    lowest_beats: float = 0.0  # of the lasting timeline
    count: int = 0  # of the keys and the slides, which are numbered together

    @cached_property
    def with_gone_tracks(self) -> Piece:
        """The present version, and after its tracks all that earlier ones had."""
        return replace(self.piece, tracks=(*self.piece.tracks, *self.gone.values()))

    @cached_property
    def tracks_by_key(self) -> dict[str | None, Track]:
        return {self.layout.keys.get(track.id, track.id): track for track in self.piece.tracks}

    def is_version(self, piece: Piece) -> bool:
        """Return whether a file's piece is a version of this music, rather than other music."""
        olds = self.piece, Piece(tuple(self.gone.values())), *(cut.piece for cut in self.cuts)
        return notes_digest(piece) in self.seen or any(
            are_related(old, piece, aligned(old, piece, FILE)) for old in olds if old.tracks
        )

    def with_layout(self, layout: Layout) -> "Versions":
        """Return the versions with another layout for the present one."""
        return replace(self, layout=layout, seen={**self.seen, notes_digest(self.piece): layout})


def notes_digest(piece: Piece) -> str:
    """Return a short hash of the tracks' ids and notes, which are all that a layout depends on."""
    return digest_of(part for x in piece.tracks for part in (x.id, x.notes)).hex()[:16]


class Revision:
    """The step from the present version of a piece to a new one. `versions` is its result."""

    def __init__(
        self, before: Versions, piece: Piece, source: str, steered: Sequence[Span]
    ) -> None:
        """Find the new version's layout. `steered` are the lasting spans that hold steering."""
        self.before, self._piece, self._source = before, piece, source
        self.copied_bars: list[Run] = []  # from each original to its copy, on the lasting timeline
        self.copied_tracks: dict[str, str] = {}  # each copy's key, and its original's
        self._lowest_beats, self._count = before.lowest_beats, before.count
        old, digest = before.layout, notes_digest(piece)
        self._old_keys = {x: str(key) for key, x in before.tracks_by_key.items()}
        self._old_keys |= {track: key for key, track in before.gone.items()}
        # A project or a song changes all the time, so its bars are followed only once steered.
        follows_bars = bool(steered) or source == FILE
        self.is_new = not (follows_bars and digest in before.seen)
        layout = before.seen.get(digest, old)
        if self.is_new:
            keys = self._keys()
            bars = self._bars(keys) if follows_bars else old.bars
            is_same = len(bars) == len(old.bars) and all(map(np.array_equal, bars, old.bars))
            layout = old if is_same and keys == old.keys else Layout(bars, keys, old.slides)
        self.versions = Versions(
            piece,
            layout,
            {**(before.seen if follows_bars else {}), digest: layout},
            self._cuts(layout, steered) if follows_bars else (),
            {
                key: replace(x, events=no_rows(), fixes=()) if len(x.events) or x.fixes else x
                for x, key in self._old_keys.items()
                if layout.is_absent(key)
            },
            self._lowest_beats,
            self._count,
        )

    def settings(self, settings: Direction) -> Direction:
        """Return the settings by the new track ids. Those of absent tracks stay, by their keys."""
        old, new = self.before.layout, self.versions.layout
        by_key = {old.keys.get(track_id, track_id): x for track_id, x in settings.strips.items()}
        for copy, key in self.copied_tracks.items():
            by_key |= {copy: replace(by_key[key], name="")} if key in by_key else {}
        strips = {key: x for key, x in by_key.items() if key not in new.ids}
        strips |= {new.ids[key]: x for key, x in by_key.items() if key in new.ids}
        return settings if strips == settings.strips else replace(settings, strips=strips)

    def _keys(self) -> dict[str, str]:
        """Return each new track's key: that of the track which it was, or else an unused one."""
        if self._source == PASSES:
            return {}
        keys, originals = dict[str, str](), dict[str, str]()
        known = self.before.with_gone_tracks
        for old, new, _ in match_tracks(known, self._piece, self._source != FILE):
            is_copy = self._old_keys[old] in keys.values()
            (originals if is_copy else keys)[new.id] = self._old_keys[old]
        for track in (x for x in self._piece.tracks if x.id not in keys):
            self._count += 1
            keys[track.id] = key = f"#{self._count}"
            self.copied_tracks |= {key: originals[track.id]} if track.id in originals else {}
        return keys

    def _bars(self, keys: Mapping[str, str]) -> tuple[Run, ...]:
        """Return where the lasting bars lie in the new version. Each lies there once at most."""
        old, was, piece = self.before.layout.bars, self.before.piece, self._piece
        if not was.tracks:
            return old
        shared = aligned(was, piece, self._source).runs
        # Of two places that hold the same old bars, the one in the longer run is the original.
        longest_first = sorted(shared, key=lambda run: -np.ptp(run.new))
        found = [part for run in longest_first for part in chained(old, [run])]
        returned = self._returned_bars(_claimed([], found), keys)
        bars = _claimed(returned, found)
        copies = outside(without_old(found, _old_spans(returned)), _new_spans(bars))
        rewritten = with_rewritten_bars(shared, was.end_beats) or [in_place((0, _FOR_EVER))]
        end = max(was.end_beats, *(run.old[-1] for run in rewritten))
        after = Run(
            end + np.array([0, _FOR_EVER]), rewritten[-1].new[-1] + np.array([0, _FOR_EVER])
        )
        # A song may be marked before its bars are played, so bars added to it are no copies.
        last = max(_claimed([], longest_first), key=lambda run: run.new[-1], default=None)
        if self._source == PASSES and last and last.old[-1] >= was.end_beats - _REST_BEATS:
            bars = _claimed(bars, chained(old, [last.within(last.new[-1], _FOR_EVER)]))
        for run in outside(copies, _new_spans(bars)):
            if np.ptp(run.new) >= _SHORTEST_COPY_BEATS:
                bars.append(self._unused_bars(run.new_span))
                self.copied_bars += chained([run], inverse(bars[-1:]))
        bars = joined(_claimed(bars, chained(old, [*rewritten, after])))
        bars = _claimed(bars, with_rewritten_bars(bars))
        inserted = gaps_in((0, max(run.new[-1] for run in bars)), _new_spans(bars))
        bars = joined([*bars, *map(self._unused_bars, inserted)])
        return (*bars[:-1], bars[-1].within(bars[-1].new[0], _FOR_EVER))

    def _unused_bars(self, span: Span) -> Run:
        """Give a span of the new version a place of its own on the lasting timeline."""
        self._lowest_beats -= np.ceil(span[1] - span[0]) + 1
        return Run(self._lowest_beats + np.array([0, span[1] - span[0]]), np.array(span))

    def _returned_bars(self, bars: list[Run], keys: Mapping[str, str]) -> list[Run]:
        """Return the runs of bars that were once cut, and now lie where `bars` leave room."""
        returned: list[Run] = []
        whole = [in_place((0, self._piece.end_beats))]
        if self.before.cuts and (room := outside(whole, _new_spans(bars))):
            unknown, held = Cut.of(self._piece, keys, room), _sounding(bars, self._piece)
            for cut in self.before.cuts:
                returned = _claimed(returned, without_old(cut.found_in(unknown), held))
        return _claimed([], (_to_its_neighbours(run, bars, whole[0]) for run in returned))

    def _cuts(self, layout: Layout, steered: Sequence[Span]) -> tuple[Cut, ...]:
        """Return the cuts whose bars are still absent or empty, with that of this revision."""
        before, held = self.before, _sounding(layout.bars, self._piece)
        had = without_old(
            chained(before.layout.bars, [in_place((0, before.piece.end_beats))]), held
        )
        if self._source != FILE:
            had = [x for x in had if any(a < x.old[-1] and b > x.old[0] for a, b in steered)]
        cuts = []
        latest = [Cut.of(before.piece, before.layout.keys, had)] if had else []
        for cut in (*latest, *before.cuts):
            left = without_old(cut.bars, held)
            if _new_spans(left) != _new_spans(cut.bars):
                cut = Cut.of(cut.piece, {}, left)
            cuts += [cut] * (len(cut.notes) >= _FEWEST_ONSETS)
        return tuple(cuts)


def _old_spans(runs: Iterable[Run]) -> list[Span]:
    return [run.old_span for run in runs]


def _new_spans(runs: Iterable[Run]) -> list[Span]:
    return [run.new_span for run in runs]


def _claimed(bars: Sequence[Run], wanted: Iterable[Run]) -> list[Run]:
    """Return `bars`, and of each wanted run in turn the parts that are still free at both ends."""
    bars, olds, news = list(bars), _old_spans(bars), _new_spans(bars)
    for run in wanted:
        parts = without_old(outside([run], news), olds)
        bars, olds, news = bars + parts, olds + _old_spans(parts), news + _new_spans(parts)
    return bars


def _to_its_neighbours(run: Run, others: Sequence[Run], whole: Run) -> Run:
    """Extend bars that have returned up to their old neighbours, or the piece's ends, if near.

    Where bars are alike, the seam of a cut may have been found a little too early or late.
    """
    (first, last), ends = run.new_span, [*whole.new_span]
    for other in others:
        if abs(run.place(other.old[0]) - other.new[0]) < _EARLY_BEATS:
            ends += other.new_span
    before = max((at for at in ends if first - _SEAM_BEATS <= at <= first), default=first)
    return run.within(
        before, min((at for at in ends if last <= at <= last + _SEAM_BEATS), default=last)
    )


def _sounding(bars: Iterable[Run], piece: Piece) -> list[Span]:
    """Return the lasting spans of the bars that are not empty in the piece."""
    notes = np.concatenate([no_rows(), *(track.notes for track in piece.tracks)])
    starts, lengths = notes[notes[:, 0].argsort(), :2].T
    ends = np.append(0, np.maximum.accumulate(starts + lengths))
    rests = np.column_stack(
        (np.ceil(ends - _EARLY_BEATS), np.floor(np.append(starts, np.inf) + _EARLY_BEATS))
    )
    rests = rests[rests[:, 1] - rests[:, 0] >= _REST_BEATS]
    return _old_spans(outside(bars, [(first, last) for first, last in rests.tolist()]))
