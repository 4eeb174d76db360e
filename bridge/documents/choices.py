"""All that the user has chosen in a document, as one value that can be undone."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...model.errors import UserError
from ...model.music.direction import Direction
from ...model.music.lanes import FURTHER_LANES
from ...model.music.piece import Piece
from ...model.music.steering import Steering
from ...model.music.strip import Strip
from ...model.revision.moving import for_heirs
from .. import limits
from ..cues.cue import Cue
from ..cues.matching import in_later_version
from ..cues.steered import Music, Steered, heirs_by_id, steering_on, with_steering
from ..live.lookahead import Lookahead

Values = Mapping[str, object]
_SLIDERS = {"min", "max", "variation", "together", "velocity", "depth"}
_NO_RANGE, _NO_LANES = {"min": "auto", "max": "auto"}, dict.fromkeys(FURTHER_LANES, "off")


@dataclass
class Flags:
    """They hold for this run, over every cue, until the user chooses that thing anew."""

    values: Values = field(default_factory=dict)  # for every track
    model: str | None = None
    lookahead: Lookahead | None = None
    ports: dict[str, Any] = field(default_factory=dict)  # fields of a PortChoice


class Gesture(NamedTuple):
    """Edits in a row that share one are a single step to undo."""

    key: object = None
    is_timed: bool = True  # a pause ends it

    @classmethod
    def of_settings(cls, names: set[str], whose: object) -> "Gesture":
        sliders = frozenset("min" if name == "max" else name for name in names)
        return cls((sliders, whose)) if names <= _SLIDERS else cls()


class Choices(NamedTuple):
    played: Direction  # the settings. Their steering is in `steered`.
    kept: Direction  # the same without the flags
    steered: tuple[Steered, ...]  # the latest edit first
    model: str
    piece: Piece  # the version whose tracks the settings name
    forgotten: frozenset[tuple[str, str]] = frozenset()  # passes' keys and tracks' ids

    @classmethod
    def of(cls, cue: Cue, flags: Values, piece: Piece) -> "Choices":
        choices = cls(cue.settings, cue.settings, cue.steered, cue.model, piece)
        return choices.with_settings(cue.settings, flags)

    def with_settings(self, kept: Direction, flags: Values) -> "Choices":
        played = _forced(kept, flags, None, Direction()) if flags else kept
        return self._replace(played=played, kept=kept)

    def changed(self, values: Values, track_ids: Sequence[str] | None) -> "Choices":
        """Where they were so already, as when a patch repeats itself, nothing is new."""
        played = self.played.changed(values, track_ids)
        kept = played if self.kept == self.played else _forced(self.kept, values, track_ids, played)
        is_same = all(
            new.defaults == old.defaults
            and all(new.strip(key) == old.strip(key) for key in track_ids or new.strips)
            for new, old in ((played, self.played), (kept, self.kept))
        )
        return self if is_same else self._replace(played=played, kept=kept)

    def brought_to(self, music: Music) -> "Choices":
        """Return them for a later version of the music, whose tracks and bars may have moved."""
        if self.piece is music.piece:
            return self
        steered = self.steered
        played, kept = (
            in_later_version(x, self.piece, music.piece, music.source)
            for x in (self.played, self.kept)
        )
        if steered and music.piece.tracks and steered[0].music[1:3] == music[1:3]:
            steered = with_steering(
                steered, Steered(music, steering_on(steered, music).tied_to(music.piece))
            )
        elif steered and music.piece.tracks and not steered[0].music.piece.tracks:
            # What was marked before anything was played is for the first music.
            steered = Steered(music, steered[0].steering), *steered
        return self._replace(played=played, kept=kept, steered=steered, piece=music.piece)

    def unmoved(self, music: Music, before: Steered) -> "Choices":
        """Return them with the steering of the version before, at its old places."""
        steering = for_heirs(
            before.steering, heirs_by_id(before.music.piece, music.piece, music.source)
        )
        return self._replace(steered=with_steering(self.steered, Steered(music, steering)))


def _forced(
    direction: Direction, values: Values, track_ids: Sequence[str] | None, example: Direction
) -> Direction:
    """As `Direction.changed`, but what is in the way gives way. `example` takes those values."""

    def forced(strip: Strip, takes: Strip) -> Strip:
        for cleared in ({}, _NO_RANGE, _NO_LANES, _NO_RANGE | _NO_LANES):
            with contextlib.suppress(UserError):
                return strip.changed(cleared).changed(values)
        controller = {"controller": takes.as_values()["controller"]}
        return strip.changed(_NO_RANGE | _NO_LANES | controller).changed(values)

    keys = direction.strips if track_ids is None else track_ids
    strips = {key: forced(direction.strip(key), example.strip(key)) for key in keys}
    defaults = direction.defaults
    if track_ids is None:
        defaults = forced(defaults, example.defaults)
    return Direction(defaults, {**direction.strips, **strips}, direction.steering)


def within_limits(new: Steering, old: Steering) -> Steering:
    for (what, count), before in zip(_counts(new).items(), _counts(old).values(), strict=True):
        if count > max(most := limits.STEERING[what], before):
            raise UserError(f"a piece can hold {most} {what}; clear some first")
    return new


def _counts(steering: Steering) -> dict[str, int]:
    return {
        "marks": len(steering.marks),
        "dragged points": sum(len(nudge.points) for nudge in steering.nudges),
        "re-rolls": len(steering.rerolls),
        "locks": len(steering.locks),
    }
