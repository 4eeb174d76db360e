"""Pairs note-offs with their note-ons, and holds notes under the two pedals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from .controllers import RESET_CONTROLLERS, SOSTENUTO, SUSTAIN

Label = TypeVar("Label")
PEDAL_CONTROLLERS = SUSTAIN, SOSTENUTO, RESET_CONTROLLERS
_MOST_HELD = 256


@dataclass(slots=True)
class _Held(Generic[Label]):
    """A note that is still sounding, held by its key or by a pedal."""

    pitch: int
    label: Label
    is_down: bool = True  # its key
    is_caught: bool = False  # by the sostenuto pedal


class HeldNotes(Generic[Label]):
    """The notes that sound on one channel. Each method returns the labels of those that it ends."""

    def __init__(self) -> None:
        self._notes: list[_Held[Label]] = []  # the oldest first
        self._pedals: set[int] = set()

    def __len__(self) -> int:
        return len(self._notes)

    def __iter__(self) -> Iterator[Label]:
        return (note.label for note in self._notes)

    def press(self, pitch: int, label: Label) -> list[Label]:
        """Begin a note, and return the labels of the notes that it ends.

        Those are any of its pitch that only a pedal holds, and the oldest if too many sound.
        """
        ended = [self._notes.pop(0).label] if len(self._notes) == _MOST_HELD else []
        if self._pedals:
            ended += [x.label for x in self._notes if x.pitch == pitch and not x.is_down]
            self._notes = [x for x in self._notes if x.pitch != pitch or x.is_down]
        self._notes.append(_Held(pitch, label))
        return ended

    def release(self, pitch: int) -> list[Label]:
        """Lift the key of that pitch's oldest note. Return its label, unless a pedal holds it."""
        for index, note in enumerate(self._notes):
            if note.pitch == pitch and note.is_down:
                note.is_down = False
                is_held = note.is_caught or SUSTAIN in self._pedals
                return [] if is_held else [self._notes.pop(index).label]
        return []

    def pedal(self, controller: int, value: int) -> list[Label]:
        """Apply a sustain, sostenuto or reset message, and return the labels of ended notes."""
        before, is_reset = self._pedals, controller == RESET_CONTROLLERS
        moved = before | {controller} if value >= 64 else before - {controller}
        self._pedals = set() if is_reset else moved
        if SOSTENUTO in before ^ self._pedals:
            for note in self._notes:
                note.is_caught = note.is_down and SOSTENUTO in self._pedals
        if SUSTAIN in self._pedals:
            return []
        ended = [note.label for note in self._notes if not (note.is_down or note.is_caught)]
        self._notes = [note for note in self._notes if note.is_down or note.is_caught]
        return ended

    def release_all(self) -> list[Label]:
        ended, self._notes = list(self), []
        return ended
