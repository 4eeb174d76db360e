"""A cue: all that is kept of one piece of work."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...model.curves.performance import Performance
from ...model.music.direction import Direction
from ...model.music.piece import Piece
from ...model.music.steering import Steering
from ..follow.remembered import SONG
from ..live.lookahead import Lookahead
from ..midi.ports import PortChoice
from ..passes.played import Pass
from .matching import Known, carried, in_later_version, known_tracks, matches
from .steered import Steered


@dataclass(frozen=True)
class Cue:
    """That of a file or a project has a piece. The bridge's own has passes."""

    settings: Direction = field(default_factory=Direction)  # its steering is in `steered`
    steered: tuple[Steered, ...] = ()
    piece: Piece | None = None
    passes: tuple[Pass, ...] = ()
    # By the music's key. They are those of this cue's settings, steering and model.
    curves: Mapping[str, Performance] = field(default_factory=dict)
    model: str = "default"
    lookahead: Lookahead | None = None  # None is the model's own default
    ports: PortChoice = field(default_factory=PortChoice)

    @property
    def direction(self) -> Direction:
        """The settings, with the song's steering or else with the latest."""
        in_turn = sorted(self.steered, key=lambda each: each.music.timeline != SONG)
        return self.settings.steered(in_turn[0].steering if in_turn else Steering())

    def direction_for(
        self, piece: Piece, channels: Mapping[str, int] | None = None, with_steering: bool = True
    ) -> Direction:
        """The cue's choices, for the tracks of its own piece as it is now, or of another piece.

        `channels` says where each track is routed, from 1, if that is not its own channel.
        """
        if self.piece:
            return in_later_version(self.direction, self.piece, piece)
        if channels is None:
            channels = {track.id: track.channel + 1 for track in piece.tracks}
        tracks = [Known(track.id, track.name, channels.get(track.id)) for track in piece.tracks]
        found = matches(known_tracks(self.direction, None), tracks, by_id=False)
        return carried(self.direction, found, with_steering)
