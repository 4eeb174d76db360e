"""Defines `Direction`, one immutable value for the user's choices, to save and to undo."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .examples import Example
from .piece import Piece, Track
from .steering import Steering
from .strip import Strip


@dataclass(frozen=True)
class Direction:
    """All that the user has chosen for a piece: each track's settings, and the steering."""

    defaults: Strip = field(default_factory=Strip)  # for a track that has no strip of its own
    strips: Mapping[str, Strip] = field(default_factory=dict)  # by track id
    steering: Steering = field(default_factory=Steering)
    examples: tuple[Example, ...] = ()  # to imitate, from outside the piece. They are not stored.

    def strip(self, track_id: str) -> Strip:
        """Return the track's own strip, or else the default one."""
        return self.strips.get(track_id, self.defaults)

    @property
    def imitates(self) -> bool:
        """Whether the defaults or any track have `imitate` on."""
        return any(strip.settings.imitate for strip in (self.defaults, *self.strips.values()))

    def name_of(self, track: Track) -> str:
        """Return the name that the user gave the track, else its own, else `Channel N`."""
        return self.strip(track.id).name or track.name or f"Channel {track.channel + 1}"

    def named(self, piece: Piece) -> Piece:
        """Return the piece with each track renamed as `name_of` gives."""
        return replace(piece, tracks=tuple(replace(x, name=self.name_of(x)) for x in piece.tracks))

    def changed(
        self, values: Mapping[str, object], track_ids: Iterable[str] | None = None
    ) -> "Direction":
        """Return a copy with `values` set on those tracks, or on the defaults and every track.

        A bad value raises UserError.
        """
        chosen = {key: self.strip(key) for key in (self.strips if track_ids is None else track_ids)}
        new = {old: old.changed(values) for old in set(chosen.values())}
        return replace(
            self,
            defaults=self.defaults.changed(values) if track_ids is None else self.defaults,
            strips={**self.strips, **{key: new[old] for key, old in chosen.items()}},
        )

    def steered(self, steering: Steering) -> "Direction":
        """Return a copy with its steering replaced."""
        return replace(self, steering=steering)
