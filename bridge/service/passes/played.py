"""The type of a recorded pass."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ....model.music.piece import MAX_PIECE_BEATS, Piece, Span
from ....model.music.steps import onsets_of

_TRIED_NOTES = 5
_LAP_LEAD_S = 0.04  # what arrives this soon before a lap's first note belongs to that lap


@dataclass(frozen=True, eq=False)
class Pass:
    """One recording of all channels, from a start until a stop or a jump. It is never changed."""

    key: str
    # Each track's id is its channel. Without song position, the first note is at beat 0.
    piece: Piece
    span: Span  # from where it began to where it stopped or jumped
    in_song: bool
    played_at: float = 0.0  # Unix time
    is_stopped: bool = False  # as against a jump: its last notes may be shorter than written
    jitter_s: float = 0.0  # of the host's timing
    # By track: where a stop cut its last notes short, so that their ending is not the music's.
    cuts: Mapping[str, Span] = field(default_factory=dict)
    lap_starts: tuple[float, ...] = ()  # where it seems to begin again; the guess erases nothing
    temporary: frozenset[str] = frozenset()  # tracks whose memory was off. They are not saved.
    is_open: bool = False  # it is still being played

    @cached_property
    def played_ids(self) -> frozenset[str]:
        """Return the ids of the tracks that have notes."""
        return frozenset(track.id for track in self.piece.tracks if len(track.notes))

    @cached_property
    def onset_count(self) -> int:
        """Return the number of onsets in the track that has the most."""
        return max(len(onsets_of(x.notes, self.piece.tempo)[1]) for x in self.piece.tracks)

    def is_only_a_try(self, track_id: str, earlier: "Pass") -> bool:
        """Return whether a track's few notes would displace more of an earlier pass's.

        That is someone trying out a sound, or a stray key.
        """
        count, old = len(self.piece.track(track_id).notes), earlier.piece.track(track_id)
        if count > _TRIED_NOTES and self.onset_count > _TRIED_NOTES:
            return False
        if self.in_song:
            return earlier.in_song and len(old.between(*self.span).notes) > count
        return earlier.in_song or len(old.notes) > count

    @cached_property
    def _parts(self) -> dict[tuple[str, ...], "Pass"]:
        """Return the cache of `without`'s results, by the ids of the tracks that remain."""
        return {}

    def without(self, track_ids: Collection[str]) -> "Pass":
        """Return the pass without those tracks. Results are cached, with their own caches."""
        tracks = tuple(track for track in self.piece.tracks if track.id not in track_ids)
        if len(tracks) == len(self.piece.tracks):
            return self
        part = replace(self, piece=replace(self.piece, tracks=tracks))
        return self._parts.setdefault(tuple(track.id for track in tracks), part)

    @cached_property
    def lap_spans(self) -> tuple[Span, ...]:
        """Return each lap's span in beats. It opens just before the lap's first note."""
        lead_beats = _LAP_LEAD_S * self.piece.tempo.bpm_at(0) / 60
        return tuple(pairwise((0.0, *(at - lead_beats for at in self.lap_starts), MAX_PIECE_BEATS)))

    @cached_property
    def laps(self) -> tuple["Pass", ...]:
        """Return each lap as a pass of its own. A pass that does not repeat is its only lap."""
        starts = 0.0, *self.lap_starts
        return tuple(map(self._lap, range(len(starts)), starts)) if self.lap_starts else (self,)

    def _lap(self, index: int, start: float) -> "Pass":
        """Return lap `index` as a pass of its own, shifted so that `start` is beat 0."""
        (first, stop), tempo = self.lap_spans[index], self.piece.tempo
        tracks = [track.between(first, stop, -start) for track in self.piece.tracks]
        for rows in (rows for track in tracks for rows in (track.notes, track.events)):
            np.maximum(rows[:, 0], 0, out=rows[:, 0])
        sysex = tuple((max(at - start, 0), x) for at, x in self.piece.sysex if first <= at < stop)
        # A track with no notes at all is there to set up an MPE zone, which every lap needs.
        set_up = [x for x in self.piece.tracks if not len(x.notes)]
        kept = set_up + [x for x in tracks if len(x.notes)]
        is_last = index == len(self.lap_starts)
        return replace(
            self,
            key=f"{self.key}/{index + 1}",
            piece=Piece(tuple(kept), tempo.since(start), sysex=sysex),
            span=(0.0, (*self.lap_starts, self.span[1])[index] - start),
            played_at=self.played_at + float(tempo.seconds(start)),
            cuts={key: (a - start, b - start) for key, (a, b) in self.cuts.items() if is_last},
            lap_starts=(),
            is_open=self.is_open and is_last,
        )
