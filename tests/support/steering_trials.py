"""Steers a piece at random, revises it, and counts how much of the steering is still right."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hairpin.bridge.service.cues.cue import Cue
from hairpin.model.music.direction import Direction
from hairpin.model.music.keyswitches import music_in
from hairpin.model.music.locks import Lock, unchanged_parts
from hairpin.model.music.steering import Mark, Nudge, Steering

from .revisions import KINDS, Version, bar_lines, revised


def steered_at_random(piece, draw):
    """Every mark, drag and lock can be told from the others by its values."""
    steering, lines = Steering(), bar_lines(piece)
    for number in range(1, 25):
        track = draw.choice([x for x in piece.tracks if len(music_in(x))])
        at = float(draw.choice(music_in(track)[:, 0].tolist()))
        bar = max(int(np.searchsorted(lines, at + 0.1)) - 1, 0)
        first, last = (
            lines[min(bar, len(lines) - 2)],
            lines[min(bar + draw.choice((1, 2, 4)), len(lines) - 1)],
        )
        whose = draw.choice([None, track.id])
        if number % 3 == 0:
            steering += Steering((Mark(round(4 * at) / 4, f"sfz seed={number}", whose),))
        elif number % 3 == 1:
            steering += Steering.of([Nudge(((first, number), (last, number)), whose)])
        else:
            beats = np.arange(first, last, 0.25)
            lanes = {"dynamics": np.column_stack((beats, (4 * beats + number) % 128))}
            steering = steering.locked([Lock(track.id, first, last, lanes)])
    return steering.tied_to(piece)


def looks_the_same(piece, track_ids, one, other):
    """Whether the beats around two places hold the same notes, which then cannot be told apart."""
    for track in (x for x in piece.tracks if track_ids is None or x.id in track_ids):
        a, b = (track.between(at - 0.6, at + 0.6, -at).notes for at in (one, other))
        if a.shape != b.shape or (np.sort(a[:, 2]) != np.sort(b[:, 2])).any():
            return False
    return True


def trial(piece, other, draw):
    """Counts `kept` of `steered` items on their own notes, and locked notes by their fate."""
    piece = replace(
        piece,
        tracks=tuple(replace(x, events=x.events[:0]) for x in piece.tracks if len(music_in(x))),
    )
    before, version = steered_at_random(piece, draw), Version.of(piece)
    for kind in draw.choices(KINDS, k=draw.randint(1, 5)):
        version = revised(version, kind, draw, other)
    new, counts = version.piece, Counter()
    after = Cue.of(piece, Direction(steering=before)).direction_for(new).steering
    track_matches = {None: [None]} | {
        x.id: [y.id for y in new.tracks if version.origins[y.id] == x.id] for x in piece.tracks
    }

    def count(old_beats, whose, found):
        """`found` gives the places at which a track now has that item."""
        for heir in track_matches[whose] if version.places(old_beats) else ():
            wanted = version.places(old_beats)
            counts["steered"] += 1
            pairs = [(a, b) for a in wanted for b in found(heir)]
            is_there = any(abs(a - b) < 0.13 for a, b in pairs)
            counts["kept"] += is_there or any(looks_the_same(new, None, *pair) for pair in pairs)

    for mark in before.marks:
        count(
            mark.beats,
            mark.track,
            lambda heir, mark=mark: [x.beats for x in after.marks if x[1:3] == (mark.text, heir)],
        )
    for ((first, level), (last, _)), whose in before.nudges:
        for at in np.arange(first + 0.5, last, 4):

            def places(heir, level=level):
                spans = [
                    (x.points[0][0], x.points[-1][0])
                    for x in after.nudges
                    if (x.points[0][1], x.track) == (level, heir)
                ]
                return [place for a, b in spans for place in np.arange(a + 0.5, b, 0.5)]

            count(at, whose, places)
    for track in new.tracks:
        _count_locked_notes(
            counts, piece, before, version, track, unchanged_parts(after.locks, track)
        )
    return counts


def _value_at(locks, beats):
    for lock in locks:
        if lock.from_beats <= beats < lock.to_beats and "dynamics" in lock.lanes:
            points = lock.lanes["dynamics"]
            return points[max(points[:, 0].searchsorted(beats, side="right") - 1, 0), 1]
    return None


def _count_locked_notes(counts, piece, before, version, track, played):
    original, rows = piece.track(version.origins[track.id]), version.rows[track.id]
    locks, music = (
        [x for x in before.locks if x.track == original.id],
        {*map(tuple, music_in(track).tolist())},
    )
    ends, changed = track.notes[:, :2].sum(axis=1), rows < 0
    for note, row in zip(track.notes, rows, strict=True):
        at = np.floor(4 * (note[0] + min(note[1] / 2, 0.5))) / 4 + 0.125
        if tuple(note.tolist()) not in music or not note[0] <= at < note[0] + note[1]:
            continue
        sources = [
            first + at - new for first, last, new in version.spans if new <= at < new + last - first
        ]
        wanted, found = _value_at(locks, sources[0]) if sources else None, _value_at(played, at)
        # A note that is held over a cut, or beside a changed one, shares its fate.
        if (
            wanted is not None
            and row >= 0
            and not (
                (changed & (track.notes[:, 0] < at + 0.4) & (ends > at - 0.4)).any()
                or _is_held_over(original, version, at, track)
            )
        ):
            counts["locked notes"] += 1
            counts["played"] += found is not None
            counts["exact"] += bool(found == wanted)
        if found is not None and (found != wanted or row < 0):
            # That is only right where the locked bars held this very note.
            pitch = note[2] - version.semitones * (track.holds != "drums")
            same = original.notes[original.notes[:, 2] == pitch]
            is_twin = any(
                _value_at(locks, y[0] + at - note[0] + by) == found
                for y in same
                for by in (-0.1, 0, 0.1)
            )
            counts["twins" if is_twin else "over other notes"] += 1


def _is_held_over(original, version, at, track):
    for first, last, new in version.spans:
        for old_edge, edge in ((first, new), (last, new + last - first)):
            for notes, by in ((original.notes, edge - old_edge), (track.notes, 0)):
                starts, ends = notes[:, 0] + by, notes[:, :2].sum(axis=1) + by
                if ((starts < edge) & (ends > edge + 1e-3) & (starts <= at) & (ends >= at)).any():
                    return True
    return False
