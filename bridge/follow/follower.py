"""Keeps one channel's place in memory, as its notes arrive."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...model.music.held import HeldNotes
from ...model.music.steps import CHORD_SPREAD_S
from .. import limits
from . import recognition
from .recognition import JITTER_S, Clock, Follow, FollowedNote, Place
from .remembered import Remembered

_MOST_RECENT = 64


@dataclass(slots=True)
class _TrustedPeriod:
    """A time for which a place was trusted. Under look-ahead it is heard later."""

    follow: Follow
    from_s: float
    until_s: float = math.inf


class Follower:
    def __init__(self) -> None:
        self.follow: Follow | None = None
        self._recent: deque[FollowedNote] = deque(maxlen=_MOST_RECENT)
        self._count = 0  # notes in this pass
        self._held = HeldNotes[FollowedNote]()
        self._periods: deque[_TrustedPeriod] = deque()
        self._is_searched = True
        self._is_by_position = False

    @property
    def is_trusted(self) -> bool:
        return bool(self.follow and self.follow.is_trusted)

    def at(self, heard_s: float) -> Follow | None:
        """The place that was trusted when what is now heard arrived."""
        periods = self._periods
        while periods and periods[0].until_s <= heard_s:
            periods.popleft()
        return periods[0].follow if periods and periods[0].from_s <= heard_s else None

    def note_on(
        self,
        note: FollowedNote,
        known: Remembered | None,
        place: Place | None,
        is_position: bool,
        clock: Clock | None = None,
    ) -> None:
        """`place` is the song position or else, where the other channels know it, a guess."""
        after_s = note.start_s - self._recent[-1].start_s if self._recent else math.inf
        self._recent.append(note)
        self._held.press(note.pitch, note)
        self._count += 1
        self._is_searched = False
        follow = self.follow
        position = place if is_position and self._is_by_position else None
        if not (follow and follow.accepts(note, position)) and known and place:
            is_opening = self._count == 1 or (after_s <= CHORD_SPREAD_S and follow is None)
            found = Follow(known, place, is_opening and self._count <= len(self._held), clock)
            if found.accepts(note, place if is_position else None):
                self.follow, self._is_by_position = found, is_position
        if self.follow and self.follow.is_hopeless:
            self.follow = None
        self._note_trust(note.start_s)

    def note_off(self, pitch: int | None) -> None:
        """Of the oldest note of that pitch or, with none given, of all."""
        self._held.release_all() if pitch is None else self._held.release(pitch)

    def keep_up(self, now_s: float, remembered: Mapping[str, Remembered]) -> None:
        """Carries the place over to a newer memory, and doubts it if a note is held too long."""
        if (follow := self.follow) is None:
            return
        if follow.known is not (known := remembered.get(follow.known.key)):
            self.follow = (
                Follow(known, follow.place, follow.is_trusted, follow.clock) if known else None
            )
            if self.follow and self._periods and self._periods[-1].follow is follow:
                self._periods[-1].follow = self.follow
        if (follow := self.follow) and follow.is_trusted and self._held:
            beats = follow.known.ruler.beats(follow.place_s(now_s))
            if any(beats > note.due_beats for note in self._held):
                follow.doubt()
                for note in self._held:
                    note.due_beats = math.inf
        self._note_trust(now_s)

    def wants_search(self, now_s: float) -> bool:
        """Once for each onset, when its chord is whole."""
        if self._is_searched or now_s - self._recent[-1].start_s <= CHORD_SPREAD_S:
            return False
        self._is_searched = True
        return not self.is_trusted and self._count >= 3

    def search_again(self) -> None:
        self._is_searched = not self._recent

    def search(self, remembered: Sequence[Remembered]) -> None:
        """`remembered` has the latest first."""
        recent = list(self._recent)
        if self.is_trusted or not recent:
            return
        if found := recognition.by_notes(remembered, recent, self._count == len(recent)):
            self.follow, self._is_by_position = found, False
            self._note_trust(recent[-1].start_s)

    def begin_pass(self, from_s: float) -> list[FollowedNote]:
        """Returns the notes that have come since then, to be heard again."""
        early = [note for note in self._recent if note.start_s >= from_s]
        self.follow, self._count, self._held, self._is_searched = None, 0, HeldNotes(), True
        self._recent.clear()
        self._note_trust(from_s)
        return early

    def _note_trust(self, now_s: float) -> None:
        periods, follow = self._periods, self.follow if self.is_trusted else None
        if periods and periods[-1].until_s == math.inf:
            if periods[-1].follow is follow:
                return
            periods[-1].until_s = now_s
        while periods and periods[0].until_s < now_s - limits.LOOKAHEAD_S - JITTER_S:
            periods.popleft()
        if follow:
            periods.append(_TrustedPeriod(follow, now_s))
