"""Keeps steering with the music on which it was made, and finds it again in other music."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...model.music.locks import Lock, stale_spans, unchanged_parts
from ...model.music.piece import MAX_PIECE_BEATS, Piece, Span, Track
from ...model.music.steering import Steering
from ...model.revision.alignment import Alignment, Run, align, shifted_by
from ...model.revision.figures import onset_sequence
from ...model.revision.likeness import are_related
from ...model.revision.moving import (
    left_out,
    moved,
    outside,
    reassign_tracks,
    restate_marks,
    with_rewritten_bars,
)
from ..follow.remembered import SONG

# A channel is always the same track. A project's track keeps its id, and a file's may not.
PASSES, PROJECT, FILE = "passes", "project", "file"
_WHOLE = 0.0, float(MAX_PIECE_BEATS)
_PASS_BEGINS = -0.2  # what a pass has before this was only carried over from earlier bars
_MOST_VERSIONS = 12  # old versions of a piece are kept, for the steering in bars that were cut


class Music(NamedTuple):
    """A piece to perform, with its identity in the cue: a file, a project, the song or a pass."""

    piece: Piece
    key: str = SONG  # names it within its cue
    timeline: str = SONG  # the same for versions of one thing
    laps: tuple[Span, ...] = (_WHOLE,)
    source: str = PASSES


class Steered(NamedTuple):
    """Steering, together with the version of the music on which it was made."""

    music: Music
    steering: Steering


@lru_cache(maxsize=32)
def aligned(old: Piece, new: Piece, source: str) -> Alignment:
    """Align two versions of a piece, with caching. Track ids are trusted except in files."""
    return align(old, new, ids_are_stable=source != FILE)


def track_id_map(old: Piece, new: Piece, source: str) -> dict[str, list[str]]:
    """Map each old track id to the ids of its matching new tracks.

    An id that is left out stays as it is. A track that has gone maps to [] if its id was reused.
    """
    has_the_same_ids = [x.id for x in old.tracks] == [x.id for x in new.tracks]
    if source == PASSES or (has_the_same_ids and (source == PROJECT or old.digest == new.digest)):
        return {}
    present = {track.id for track in new.tracks}
    new_ids: dict[str, list[str]] = {track.id: [] for track in old.tracks if track.id in present}
    for pair in aligned(old, new, source).track_matches:
        new_ids.setdefault(pair.old.id, []).append(pair.new.id)
    return new_ids


def shared_runs(old: Steered, new: Music) -> list[Run]:
    """Return where the bars of an earlier version lie in the new music."""
    was, now = old.music.piece, new.piece
    if old.music.timeline != new.timeline:
        return [] if SONG in (old.music.timeline, new.timeline) else _runs_of_laps(old, new)
    if new.timeline != SONG:
        return [shifted_by(0).within(-1, _steering_end_beats(was, now))]
    if was.digest == now.digest or not was.tracks or not now.tracks:
        return [shifted_by(0).within(-MAX_PIECE_BEATS, MAX_PIECE_BEATS)]
    alignment = aligned(was, now, new.source)
    if new.source == FILE and not are_related(was, now, alignment):
        return []
    # In a project or the song, bars whose notes are all new are still the same bars.
    return with_rewritten_bars(alignment.runs, was) or [shifted_by(0)]


def _steering_end_beats(was: Piece, now: Piece) -> float:
    """Return the beat up to which a pass's steering applies: its old end, if it has grown.

    The added part may be music that has steering from another pass.
    """
    return was.end_beats if now.end_beats > was.end_beats > 0 else MAX_PIECE_BEATS


def _runs_of_laps(old: Steered, new: Music) -> list[Run]:
    """Match an old pass's steered laps, or else its first lap, to the new music's first lap."""
    laps = old.music.laps
    steered = [x for x in laps if moved(old.steering, shifted_by(0).within(*x)) != Steering()]
    runs = []
    for span in steered or laps[:1]:
        was, now = _lap(old.music.piece, span), _lap(new.piece, new.laps[0])
        runs += _matching_runs(was, now)
    return runs


@lru_cache(maxsize=64)
def _lap(piece: Piece, span: Span) -> Piece:
    """Return the part of a piece that lies within a span."""
    if span == _WHOLE:
        return piece
    return replace(piece, tracks=tuple(x.between(*span) for x in piece.tracks))


@lru_cache(maxsize=1024)
def _matching_runs(was: Piece, now: Piece) -> list[Run]:
    """Return the stretches that two passes share. Each needs several matching onsets."""
    alignment = align(was, now, ids_are_stable=True)
    pairs = zip(alignment.track_matches, alignment.matched, strict=True)
    beats = np.concatenate([[], *(onset_sequence(x.new).beats[flags[1]] for x, flags in pairs)])
    fewest = min(7, sum(len(onset_sequence(x).beats) for x in was.tracks))
    runs = [
        x
        for x in alignment.runs
        if ((beats >= x.new[0] - 0.2) & (beats < x.new[-1])).sum() >= fewest
    ]
    return [
        x.within(max(x.new[0] - 0.25 * (index == 0), float(x.place(_PASS_BEGINS))), x.new[-1])
        for index, x in enumerate(with_rewritten_bars(runs, was, at_the_ends=False))
    ]


def steering_on(history: Sequence[Steered], music: Music) -> Steering:
    """Return the steering for `music`, moved over from the versions on which it was made.

    `history` has the latest edit first, which wins where entries overlap.
    """
    own = next((each for each in history if each.music.timeline == music.timeline), None)
    is_latest = own and (music.timeline == SONG or own is history[0])
    if own and is_latest and own.music.piece.digest == music.piece.digest:
        return own.steering
    found, covered, parts = Steering(), list[Span](), list[tuple[Steering, Run]]()
    for each in (
        x for x in history if x.steering != Steering() or x is own or music.timeline != SONG
    ):
        if covered and not _has_notes_outside(music.piece, covered):
            break
        runs = shared_runs(each, music)
        new = [part for run in runs for part in outside(run, covered)]
        new_ids = track_id_map(each.music.piece, music.piece, music.source) if new else {}
        steering = reassign_tracks(each.steering, new_ids)
        if each is own and music.timeline == SONG and runs:
            found += Steering(locks=_moved_locks(each, music, steering, runs))
            steering = replace(steering, locks=())
        found = sum((moved(steering, part, runs) for part in new), found)
        parts += [(steering, part) for part in new]
        covered += [(run.new[0], run.new[-1]) for run in runs]
    if (
        own
        and music.timeline == SONG
        and (runs := shared_runs(own, music))
        and runs[-1].old[-1] >= own.music.piece.end_beats
    ):
        beyond = runs[-1].within(runs[-1].new[-1], MAX_PIECE_BEATS)  # marked ahead of any notes
        found = sum((moved(own.steering, part) for part in outside(beyond, covered)), found)
    for steering, part in sorted(parts, key=lambda each: each[1].new[0]):
        found = restate_marks(found, steering, part)
    return found


def _has_notes_outside(piece: Piece, covered: Sequence[Span]) -> bool:
    """Return whether any note starts outside the covered spans."""
    gaps = [gap.new - 0.15 for gap in outside(shifted_by(0), covered)]
    return any(np.ptp(x.notes[:, 0].searchsorted(gap)) for gap in gaps for x in piece.tracks)


def _moved_locks(
    old: Steered, music: Music, steering: Steering, runs: list[Run]
) -> tuple[Lock, ...]:
    """Return the locks at their places in the revised music.

    They follow the stretches of bars that both versions share (`runs`), or their own track's notes
    where that fits better.
    """
    locks = sum((moved(Steering(locks=steering.locks), run) for run in runs), Steering()).locks
    is_same = old.music.piece.digest == music.piece.digest or len(music.piece.tracks) < 2
    for was, now, _ in (
        () if is_same else aligned(old.music.piece, music.piece, music.source).track_matches
    ):
        together = tuple(x for x in locks if x.track == now.id)
        if any(stale_spans(x, now) for x in together):
            pieces = (replace(music.piece, tracks=(replace(x, id=""),)) for x in (was, now))
            own = Steering(locks=tuple(x for x in steering.locks if x.track == now.id))
            own_runs = align(next(pieces), next(pieces), True).runs
            alone = sum((moved(own, run) for run in own_runs), Steering()).locks
            if _count_locked_notes(alone, now) > _count_locked_notes(together, now) + 2:
                locks = (*(x for x in locks if x.track != now.id), *alone)
    return locks


def _count_locked_notes(locks: Sequence[Lock], track: Track) -> int:
    """Count the track's notes that lie in the still valid parts of the locks."""
    spans = [(x.from_beats, x.to_beats) for x in unchanged_parts(locks, track)]
    return int(np.diff(track.notes[:, 0].searchsorted(np.reshape(spans, (-1, 2)))).sum())


def with_steering(history: Sequence[Steered], new: Steered) -> tuple[Steered, ...]:
    """Return `history` with `new` first, and without the entries that it fully supersedes."""

    def is_hidden(old: Steered) -> bool:
        if old.music.timeline == new.music.timeline:
            return (
                new.music.timeline != SONG
                or left_out(old.steering, shared_runs(old, new.music)) == Steering()
            )
        last = max((x.notes[-1, 0] for x in old.music.piece.tracks if len(x.notes)), default=0)
        return any(run.new[0] <= 0 and run.new[-1] >= last for run in shared_runs(new, old.music))

    own = next((each for each in history if each.music.timeline == new.music.timeline), None)
    kept = [x for x in history if (x.music.timeline == SONG and x is not own) or not is_hidden(x)]
    versions = [x for x in kept if x.music.timeline == SONG][:_MOST_VERSIONS]
    return new, *(x for x in kept if x.music.timeline != SONG or any(x is y for y in versions))
