"""All that the user has chosen for a piece, as one value that can be kept, saved and undone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .examples import Example
from .piece import Piece, Track
from .steering import Steering
from .strip import Strip


@dataclass(frozen=True)
class Direction:
    defaults: Strip = field(default_factory=Strip)  # for a track that has no strip of its own
    strips: Mapping[str, Strip] = field(default_factory=dict)  # by track id
    steering: Steering = field(default_factory=Steering)
    examples: tuple[Example, ...] = ()  # to imitate, from outside the piece. They are not stored.

    def strip(self, track_id: str) -> Strip:
        return self.strips.get(track_id, self.defaults)

    @property
    def imitates(self) -> bool:
        return any(strip.settings.imitate for strip in (self.defaults, *self.strips.values()))

    def name_of(self, track: Track) -> str:
        return self.strip(track.id).name or track.name or f"Channel {track.channel + 1}"

    def named(self, piece: Piece) -> Piece:
        return replace(piece, tracks=tuple(replace(x, name=self.name_of(x)) for x in piece.tracks))

    def changed(
        self, values: Mapping[str, object], track_ids: Iterable[str] | None = None
    ) -> "Direction":
        """Those tracks change, or else the defaults and every track. All change, or none does."""
        chosen = {key: self.strip(key) for key in (self.strips if track_ids is None else track_ids)}
        new = {old: old.changed(values) for old in set(chosen.values())}
        return replace(
            self,
            defaults=self.defaults.changed(values) if track_ids is None else self.defaults,
            strips={**self.strips, **{key: new[old] for key, old in chosen.items()}},
        )

    def steered(self, steering: Steering) -> "Direction":
        return replace(self, steering=steering)
