"""One piece's direction, with its undo history. Flags lie over it, and are never saved."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..model.errors import UserError
from ..model.history import History
from ..model.music.direction import Direction
from ..model.music.steering import Steering
from ..model.music.strip import Strip
from . import limits
from .memory.shifts import Shift
from .tasks import Task, aside

Values = Mapping[str, object]
_QUICK_STRIPS = 4  # more than these are changed on another thread
_SLIDERS = {"min", "max", "variation", "together", "velocity", "depth"}
_NO_RANGE, _NO_LANES = {"min": "auto", "max": "auto"}, {"expression": "off", "vibrato": "off"}


class Step(NamedTuple):
    played: Direction
    kept: Direction  # without the flags. It is the same object where they change nothing.
    deed: tuple[Callable[[], None], Callable[[], None]] | None = None  # its undo, and its redo
    shift_count: int = 0  # how many of memory's shifts its steering has followed

    def steered(self, steering: Steering) -> "Step":
        played = self.played.steered(steering)
        kept = played if self.kept is self.played else self.kept.steered(steering)
        return self._replace(played=played, kept=kept)


class Gesture(NamedTuple):
    """Edits in a row that share one are a single step to undo."""

    key: object = None
    is_timed: bool = True  # a pause ends it

    @classmethod
    def of_settings(cls, names: set[str], whose: object) -> "Gesture":
        sliders = frozenset("min" if name == "max" else name for name in names)
        return cls((sliders, whose)) if names <= _SLIDERS else cls()


class Choices:
    def __init__(self, kept: Direction, flags: Values | None = None) -> None:
        played = _forced(kept, flags, None, Direction()) if flags else kept
        self.history = History(Step(kept if played == kept else played, kept))
        self._shifts: list[Shift] = []

    @property
    def played(self) -> Direction:
        return self.history.present.played

    @property
    def kept(self) -> Direction:
        return self.history.present.kept

    def record(self, step: Step, gesture: Gesture) -> None:
        self.history.record(step, gesture.key, time.monotonic() if gesture.is_timed else 0)
        self._catch_up()

    def record_deed(self, undo: Callable[[], None], redo: Callable[[], None]) -> None:
        """A step that changed something other than the direction."""
        self.record(self.history.present._replace(deed=(undo, redo)), Gesture())

    def undo(self) -> None:
        if self.history.past and (deed := self.history.present.deed):
            deed[0]()
        self.history.undo()
        self._catch_up()

    def redo(self) -> None:
        if self.history.future and (deed := self.history.future[-1].deed):
            deed[1]()
        self.history.redo()
        self._catch_up()

    def shift(self, shifts: Sequence[Shift]) -> None:
        """The steering goes where its notes went. That is no step to undo."""
        self._shifts += shifts
        self._catch_up()

    def _catch_up(self) -> None:
        """A step follows the shifts that it missed only once it is the present."""
        step = self.history.present
        if step.shift_count < len(self._shifts):
            steering = step.played.steering
            for shift in self._shifts[step.shift_count :]:
                steering = steering.shifted(*shift)
            self.history.present = step.steered(steering)._replace(shift_count=len(self._shifts))

    def change(self, values: Values, track_ids: Sequence[str] | None, gesture: Gesture) -> Task:
        if len(self.played.strips if track_ids is None else track_ids) <= _QUICK_STRIPS:
            step = self._changed(values, track_ids)
        else:
            step = yield from aside(self._changed, values, track_ids)
        if step:
            self.record(step, gesture)

    def _changed(self, values: Values, track_ids: Sequence[str] | None) -> Step | None:
        """None where they were so already, as when a patch repeats itself."""
        step = self.history.present
        played = step.played.changed(values, track_ids)
        kept = played if step.kept is step.played else _forced(step.kept, values, track_ids, played)
        if all(
            new.defaults == old.defaults
            and all(new.strip(key) == old.strip(key) for key in track_ids or new.strips)
            for new, old in ((played, step.played), (kept, step.kept))
        ):
            return None
        return Step(played, played if kept == played else kept, shift_count=step.shift_count)

    def steer(self, edit: Callable[[Steering], Steering], gesture: Gesture) -> Task:
        old, count = self.played.steering, len(self._shifts)
        new = yield from aside(lambda: _within_limits(edit(old), old))
        if new != old:
            self.record(Step(self.played, self.kept, shift_count=count).steered(new), gesture)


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


def _within_limits(new: Steering, old: Steering) -> Steering:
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
