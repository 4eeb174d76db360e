"""Keeps one channel's place in memory, as its notes arrive."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from ....model.music.held import HeldNotes
from ....model.music.steps import CHORD_SPREAD_S
from ...common import limits
from ...common.memory import recognition
from ...common.memory.recognition import JITTER_S, Clock, FollowedNote, LiveAlignment, Place
from ...common.memory.remembered import Remembered

_MAX_RECENT = 64
_LEVEL_NOTES = 8  # so many notes have a say in the level


@dataclass(slots=True)
class _TrustedPeriod:
    """A span of arrival times in which an alignment was trusted. Look-ahead plays it later."""

    alignment: LiveAlignment
    from_s: float
    until_s: float = math.inf


class Follower:
    """Matches one channel's incoming notes against remembered music."""

    def __init__(self) -> None:
        self.alignment: LiveAlignment | None = None
        self._recent: deque[FollowedNote] = deque(maxlen=_MAX_RECENT)
        self._count = 0  # notes in this pass
        self._held = HeldNotes[FollowedNote]()
        self._periods: deque[_TrustedPeriod] = deque()
        self._is_searched = True
        self._is_by_position = False

    @property
    def is_trusted(self) -> bool:
        """Return whether the latest notes match remembered music well enough to play its curve."""
        return bool(self.alignment and self.alignment.is_trusted)

    def at(self, heard_s: float) -> LiveAlignment | None:
        """Return the alignment that was trusted when what now sounds arrived, if any."""
        periods = self._periods
        while periods and periods[0].until_s <= heard_s:
            periods.popleft()
        return periods[0].alignment if periods and periods[0].from_s <= heard_s else None

    def has_new_velocities(self, heard_s: float) -> bool:
        """Return whether any of the last few notes heard is louder or softer than remembered."""
        heard = (note for note in reversed(self._recent) if note.start_s <= heard_s)
        return any(note.is_changed for note in islice(heard, _LEVEL_NOTES))

    def note_on(
        self,
        note: FollowedNote,
        known: Remembered | None,
        place: Place | None,
        is_position: bool,
        clock: Clock | None = None,
    ) -> None:
        """Match a note against the current alignment, or else try a new one at `place` in `known`.

        `place` is the song position if `is_position`, and otherwise a guess from other channels.
        """
        after_s = note.start_s - self._recent[-1].start_s if self._recent else math.inf
        self._recent.append(note)
        self._held.press(note.pitch, note)
        self._count += 1
        self._is_searched = False
        alignment = self.alignment
        position = place if is_position and self._is_by_position else None
        if not (alignment and alignment.match_note(note, position)) and known and place:
            is_opening = self._count == 1 or (after_s <= CHORD_SPREAD_S and alignment is None)
            is_trusted = is_opening and self._count <= len(self._held)
            found = LiveAlignment(known, place, is_trusted, clock)
            if found.match_note(note, place if is_position else None):
                self.alignment, self._is_by_position = found, is_position
        if self.alignment and self.alignment.is_lost:
            self.alignment = None
        self._record_trust(note.start_s)

    def note_off(self, pitch: int | None) -> None:
        """Release the oldest held note of that pitch, or every note if `pitch` is None."""
        self._held.release_all() if pitch is None else self._held.release(pitch)

    def refresh(self, now_s: float, remembered: Mapping[str, Remembered]) -> None:
        """Move the alignment to the newest memory, and distrust it if a note is held too long."""
        if (alignment := self.alignment) is None:
            return
        if alignment.known is not (known := remembered.get(alignment.known.key)):
            self.alignment = (
                LiveAlignment(known, alignment.place, alignment.is_trusted, alignment.clock)
                if known
                else None
            )
            if self.alignment and self._periods and self._periods[-1].alignment is alignment:
                self._periods[-1].alignment = self.alignment
        if (alignment := self.alignment) and alignment.is_trusted and self._held:
            beats = alignment.known.tempo.beats(alignment.place_s(now_s))
            if any(beats > note.due_beats for note in self._held):
                alignment.distrust()
                for note in self._held:
                    note.due_beats = math.inf
        self._record_trust(now_s)

    def wants_search(self, now_s: float) -> bool:
        """Return True once per onset, when its chord is complete, if the place is still unknown."""
        if self._is_searched or now_s - self._recent[-1].start_s <= CHORD_SPREAD_S:
            return False
        self._is_searched = True
        return not self.is_trusted and self._count >= 3

    def search_again(self) -> None:
        """Allow another search on the notes already heard, since the memory has changed."""
        self._is_searched = not self._recent

    def search(self, remembered: Sequence[Remembered]) -> None:
        """Look for the recent notes in `remembered` (newest first), unless the place is known."""
        recent = list(self._recent)
        if self.is_trusted or not recent:
            return
        if found := recognition.find_by_notes(remembered, recent, self._count == len(recent)):
            self.alignment, self._is_by_position = found, False
            self._record_trust(recent[-1].start_s)

    def begin_pass(self, from_s: float) -> list[FollowedNote]:
        """Reset for a new pass, and return the notes since `from_s`, to be fed in again."""
        early = [note for note in self._recent if note.start_s >= from_s]
        self.alignment, self._count, self._held, self._is_searched = None, 0, HeldNotes(), True
        self._recent.clear()
        self._record_trust(from_s)
        return early

    def _record_trust(self, now_s: float) -> None:
        """Open or close a trusted period if the trusted alignment changed, and drop old ones."""
        periods, alignment = self._periods, self.alignment if self.is_trusted else None
        if periods and periods[-1].until_s == math.inf:
            if periods[-1].alignment is alignment:
                return
            periods[-1].until_s = now_s
        while periods and periods[0].until_s < now_s - limits.LOOKAHEAD_S - JITTER_S:
            periods.popleft()
        if alignment:
            periods.append(_TrustedPeriod(alignment, now_s))
