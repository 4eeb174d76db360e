"""Defines the cue, which is everything that is stored of one piece of work."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ....model.curves.performance import Performance
from ....model.music.direction import Direction
from ....model.music.piece import Piece
from ....model.music.steering import Steering
from ....model.revision.annotations import Annotations
from ....model.revision.channels import TrackIdentity, known_tracks, map_to_tracks, matches
from ....model.revision.music import FILE, SONG, Music
from ...common.clock.lookahead import Lookahead
from ...common.midi.ports import PortChoice
from ..passes.played import Pass


@dataclass(frozen=True)
class Cue:
    """The stored work: music, settings, steering and curves.

    The cue of a file or a project has a piece. The live cue has passes instead.
    """

    settings: Direction = field(default_factory=Direction)  # its steering is in `annotations`
    annotations: Annotations = field(default_factory=Annotations)
    piece: Piece | None = None
    passes: tuple[Pass, ...] = ()
    # By the music's key, as made with this cue's settings, steering and model.
    curves: Mapping[str, Performance] = field(default_factory=dict)
    model: str = "default"
    lookahead: Lookahead | None = None  # None is the model's own default
    is_sent_early: bool = True  # the host sends its tracks early by the look-ahead
    ports: PortChoice = field(default_factory=PortChoice)
    name: str = ""  # of its file or project
    steered_at: float = 0.0  # Unix time of the user's last edit
    older_saved_at: float = field(default=0.0, compare=False)  # if an earlier release saved it

    @classmethod
    def of(cls, piece: Piece, direction: Direction, model: str = "default") -> "Cue":
        """Return the cue of a file's or a project's piece that is played with that direction."""
        music, settings = Music(piece, source=FILE), direction.steered(Steering())
        annotations = Annotations().steered(music, settings, direction.steering)
        return cls(settings, annotations, piece, model=model)

    @cached_property
    def direction(self) -> Direction:
        """Return the settings with the song's steering, or else with the latest steering."""
        made, music = self.annotations.made, Music(self.annotations.versions.piece)
        if made and all(annotation.timeline != SONG for annotation in made):
            music = self.annotations.passes[made[-1].timeline]
        return self.annotations.direction(music, self.settings)

    @property
    def curve_inputs(self) -> object:
        """Return a comparable value of everything that the piece's curves depend on."""
        return self.piece and self.piece.digest, self.direction, self.model

    def direction_for(
        self,
        piece: Piece,
        channels: Mapping[str, int] | None = None,
        with_steering: bool = True,
        source: str = FILE,
    ) -> Direction:
        """Return the cue's settings and steering, mapped onto the tracks of `piece`.

        A cue with a piece treats `piece` as a later version. A live cue matches its channels to the
        tracks, and `channels` says where each is routed, from 1, if not to its own channel.
        """
        if self.piece:
            annotations, _ = self.annotations.revised(Music(self.piece, source=source))
            annotations, revision = annotations.revised(music := Music(piece, source=source))
            settings = revision.settings(self.settings) if revision else self.settings
            direction = annotations.direction(music, settings)
            return direction if with_steering else direction.steered(Steering())
        if channels is None:
            channels = {track.id: track.channel + 1 for track in piece.tracks}
        tracks = [
            TrackIdentity(track.id, track.name, channels.get(track.id)) for track in piece.tracks
        ]
        found = matches(known_tracks(self.direction), tracks)
        return map_to_tracks(self.direction, found, with_steering)


def fits(performance: Performance, piece: Piece) -> bool:
    """Return whether stored curves have every track of a piece, and a velocity for every note."""
    found = (performance.tracks.get(track.id) for track in piece.tracks)
    return all(
        curves and (curves.velocities is None or curves.velocities.shape == (len(track.notes),))
        for curves, track in zip(found, piece.tracks, strict=True)
    )
