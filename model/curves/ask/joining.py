"""Joins the tracks that are one player's part, so that they are phrased as one line."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ...music.direction import Direction
from ...music.markings import Marking
from ...music.parts import merged, parts_of
from ...music.piece import Piece, Track
from ...music.steering import Mark, Nudge, Reroll, TrackIdOrAll
from .asked import TimedMarking
from .instructions import instructions_of

Edit = TypeVar("Edit", Nudge, Reroll)


class Joined(NamedTuple):
    """A piece in which each part is one track, with the id of its first."""

    piece: Piece
    direction: Direction  # the part has the steering of all its tracks, but for their locks
    markings: dict[TrackIdOrAll, list[TimedMarking]]
    members: dict[str, list[Track]]  # the tracks of each part
    part_of: dict[TrackIdOrAll, TrackIdOrAll]  # for each track but a part's first

    def timed(self, track_id: str) -> tuple[TimedMarking, ...]:
        """Return the ensemble's markings and that part's own, in time order."""
        both = self.markings[None] + self.markings[track_id]
        return tuple(sorted(both, key=lambda marking: marking.time_s))

    def with_nudges(self, nudges: tuple[Nudge, ...]) -> "Joined":
        """Return it with the drags that were made on its tracks."""
        steering = replace(self.direction.steering, nudges=_reassigned(nudges, self.part_of))
        return self._replace(direction=self.direction.steered(steering))

    def without_local_edits(self) -> "Joined":
        """Return it without what was done to some bars alone: re-rolls, spans and accents."""
        steering = replace(self.direction.steering, rerolls=())
        lasting: dict[TrackIdOrAll, list[TimedMarking]] = defaultdict(list)
        for key, markings in self.markings.items():
            lasting[key] = [x for x in markings if x.until_s is None and not x.marking.accent]
        if steering == self.direction.steering and lasting == self.markings:
            return self
        return self._replace(direction=self.direction.steered(steering), markings=lasting)


def join_parts(piece: Piece, direction: Direction, obeyed: list[tuple[Mark, Marking]]) -> Joined:
    """Merge the tracks of each player's part, and give it their re-rolls and markings."""
    members = {track.id: [track] for track in piece.tracks}
    named = [
        replace(x, name=name) if (name := direction.strip(x.id).name) else x for x in piece.tracks
    ]
    part_of: dict[TrackIdOrAll, TrackIdOrAll] = {}
    for part in parts_of(named):
        for first, *others in _split_by_settings(piece, direction, part):
            for track in others:
                members[first.id] += members.pop(track.id)
                part_of[track.id] = first.id
    if part_of:
        rerolls = _reassigned(direction.steering.rerolls, part_of)
        direction = direction.steered(replace(direction.steering, rerolls=rerolls))
        piece = replace(piece, tracks=tuple(map(merged, members.values())))
    spans_s = piece.tempo.seconds([(x.beats, x.to_beats or 0) for x, _ in obeyed]).tolist()
    markings: dict[TrackIdOrAll, list[TimedMarking]] = defaultdict(list)
    for (mark, marking), (at_s, until_s) in zip(obeyed, spans_s, strict=True):
        timed = TimedMarking(at_s, marking, mark.track is not None, until_s or None)
        markings[part_of.get(mark.track, mark.track)].append(timed)
    return Joined(piece, direction, markings, members, part_of)


def _reassigned(
    edits: tuple[Edit, ...], part_of: dict[TrackIdOrAll, TrackIdOrAll]
) -> tuple[Edit, ...]:
    """Reassign edits from tracks to their parts. One made on several of its tracks counts once."""
    counts: Counter[Edit] = Counter()
    for edit, count in Counter(edits).items():
        counts |= Counter({edit._replace(track=part_of.get(edit.track, edit.track)): count})
    return tuple(counts.elements())


def _split_by_settings(piece: Piece, direction: Direction, part: list[Track]) -> list[list[Track]]:
    """Split a part by its tracks' settings, and leave out those with a curve of the user's."""
    groups: dict[object, list[Track]] = defaultdict(list)
    for track in part:
        strip = direction.strip(track.id)
        instructions = instructions_of(
            track, piece.tempo, piece.is_general_midi, strip.settings, ()
        )
        has_moves = any(len(own.moves_s) for own in instructions.own.values())
        if not (instructions.reasons or has_moves):
            groups[replace(strip, name=""), track.is_bypassed].append(track)
    return list(groups.values())
