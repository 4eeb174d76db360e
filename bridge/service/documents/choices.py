"""Holds all that the user has chosen in a document, as one value that can be undone."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....model.errors import UserError
from ....model.music.direction import Direction
from ....model.music.lanes import FURTHER_LANES
from ....model.music.piece import Piece
from ....model.music.steering import Steering
from ....model.music.strip import Strip
from ....model.revision.annotations import Annotations
from ....model.revision.music import SONG, Music
from ...common import limits
from ...common.clock.lookahead import Lookahead
from ..cues.cue import Cue

Values = Mapping[str, object]
_SLIDERS = {"min", "max", "variation", "together", "velocity", "depth"}
_NO_RANGE, _NO_LANES = {"min": "auto", "max": "auto"}, dict.fromkeys(FURTHER_LANES, "off")


@dataclass
class Flags:
    """Command-line options, which override every cue until the user changes that option."""

    values: Values = field(default_factory=dict)  # for every track
    model: str | None = None
    lookahead: Lookahead | None = None
    is_sent_early: bool | None = None
    ports: dict[str, Any] = field(default_factory=dict)  # fields of a PortChoice


class UndoGroup(NamedTuple):
    """A key that groups consecutive edits into one undo step. A key of None groups nothing."""

    key: object = None
    is_timed: bool = True  # a pause ends it

    @classmethod
    def of_settings(cls, names: set[str], whose: object) -> "UndoGroup":
        """Return a key that groups a slider's moves on the same tracks, but no other edits."""
        sliders = frozenset("min" if name == "max" else name for name in names)
        return cls((sliders, whose)) if names <= _SLIDERS else cls()


class Choices(NamedTuple):
    """One state in a document's undo history: settings, steering, model and forgotten passes."""

    played: Direction  # the settings in effect. Their steering is in `annotations`.
    kept: Direction  # the settings to save: the same, without the command-line flags
    annotations: Annotations
    model: str
    piece: Piece  # the one last on show
    forgotten: frozenset[tuple[str, str]] = frozenset()  # (pass key, track id) pairs

    @classmethod
    def of(cls, cue: Cue, flags: Values, piece: Piece) -> "Choices":
        """Return a cue's choices, with the command-line settings applied."""
        choices = cls(cue.settings, cue.settings, cue.annotations, cue.model, piece)
        return choices.with_settings(cue.settings, flags)

    def with_settings(self, kept: Direction, flags: Values) -> "Choices":
        """Return the choices with `kept` as the saved settings, and `flags` on top to play."""
        played = _forced(kept, flags, None, Direction()) if flags else kept
        return self._replace(played=played, kept=kept)

    def changed(self, values: Values, track_ids: Sequence[str] | None) -> "Choices":
        """Apply settings to those tracks, or with None to all. Return self if nothing changes."""
        played = self.played.changed(values, track_ids)
        kept = played if self.kept == self.played else _forced(self.kept, values, track_ids, played)
        is_same = all(
            new.defaults == old.defaults
            and all(new.strip(key) == old.strip(key) for key in track_ids or new.strips)
            for new, old in ((played, self.played), (kept, self.kept))
        )
        return self if is_same else self._replace(played=played, kept=kept)

    def updated_for(self, music: Music) -> "Choices":
        """Return the choices for a later version of the music, whose tracks and bars may move."""
        is_part_of_song = music.timeline == SONG and music.key != SONG  # and so no revision of it
        annotations, revision = (
            (self.annotations, None) if is_part_of_song else self.annotations.revised(music)
        )
        if music.timeline != SONG and not self.piece.tracks and annotations.made:
            annotations = annotations.also_for(music)
        if annotations is self.annotations and music.piece is self.piece:
            return self
        played, kept = (revision.settings(x) if revision else x for x in (self.played, self.kept))
        return self._replace(played=played, kept=kept, annotations=annotations, piece=music.piece)


def _forced(
    direction: Direction, values: Values, track_ids: Sequence[str] | None, example: Direction
) -> Direction:
    """Apply settings like `Direction.changed`, but reset a range or lanes that conflict.

    As a last resort a track takes its controller from `example`, which accepts those values.
    """

    def forced(strip: Strip, accepting: Strip) -> Strip:
        for cleared in ({}, _NO_RANGE, _NO_LANES, _NO_RANGE | _NO_LANES):
            with contextlib.suppress(UserError):
                return strip.changed(cleared).changed(values)
        controller = {"controller": accepting.as_values()["controller"]}
        return strip.changed(_NO_RANGE | _NO_LANES | controller).changed(values)

    keys = direction.strips if track_ids is None else track_ids
    strips = {key: forced(direction.strip(key), example.strip(key)) for key in keys}
    defaults = direction.defaults
    if track_ids is None:
        defaults = forced(defaults, example.defaults)
    return Direction(defaults, {**direction.strips, **strips}, direction.steering)


def within_limits(new: Steering, old: Steering) -> Steering:
    """Return `new`, or raise UserError if it adds steering beyond the limits."""
    for (what, count), before in zip(_counts(new).items(), _counts(old).values(), strict=True):
        if count > max(most := limits.STEERING[what], before):
            raise UserError(f"a piece can hold {most} {what}; clear some first")
    return new


def _counts(steering: Steering) -> dict[str, int]:
    """Count each kind of steering, for comparing with the limits."""
    return {
        "marks": len(steering.marks),
        "dragged points": sum(len(nudge.points) for nudge in steering.nudges),
        "re-rolls": len(steering.rerolls),
        "locks": len(steering.locks),
    }
