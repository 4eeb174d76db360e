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
from .matching import TrackIdentity, carried, in_later_version, known_tracks, matches
from .steered import FILE, Music, Steered, steering_on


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
    name: str = ""  # of its file or project
    steered_at: float = 0.0  # Unix time of the user's last edit

    @property
    def direction(self) -> Direction:
        """The settings, with the song's steering or else with the latest."""
        in_turn = sorted(self.steered, key=lambda each: each.music.timeline != SONG)
        return self.settings.steered(in_turn[0].steering if in_turn else Steering())

    @property
    def drawn_from(self) -> object:
        """All that the curves of its piece depend on."""
        return self.piece and self.piece.digest, self.direction, self.model

    def direction_for(
        self,
        piece: Piece,
        channels: Mapping[str, int] | None = None,
        with_steering: bool = True,
        source: str = FILE,
    ) -> Direction:
        """The cue's choices, for the tracks of its own piece as it is now, or of another piece.

        `channels` says where each track is routed, from 1, if that is not its own channel.
        """
        if self.piece:
            steering = (
                steering_on(self.steered, Music(piece, source=source))
                if with_steering
                else Steering()
            )
            return in_later_version(self.settings, self.piece, piece, source).steered(steering)
        if channels is None:
            channels = {track.id: track.channel + 1 for track in piece.tracks}
        tracks = [
            TrackIdentity(track.id, track.name, channels.get(track.id)) for track in piece.tracks
        ]
        found = matches(known_tracks(self.direction), tracks)
        return carried(self.direction, found, with_steering)
