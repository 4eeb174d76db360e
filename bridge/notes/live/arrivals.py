"""The notes that have recently arrived on one channel. Under look-ahead they sound later."""

import math
from array import array
from bisect import bisect_left
from collections import deque

import numpy as np

from ....model.engine import HISTORY_S
from ....model.music.articulation import SHORT_S, is_short
from ....model.music.curve import Floats
from ....model.music.held import HeldNotes
from ....model.music.keyswitches import BLIP_S, LiveKeyswitches
from ....model.music.notes import LENGTH, PHRASE_REST_S, PITCH, START, VELOCITY

_COLUMNS = 4
_MAX_NOTES, _RECENT_NOTES = 400, 64
_HELD_KEYSWITCH_S = 0.6


class Arrivals:
    """One channel's recent notes and phrases. A note lasts while its key or a pedal holds it."""

    def __init__(self) -> None:
        self.keyswitches = LiveKeyswitches()
        self._rows = array("d")  # start, length, pitch and velocity, which is 0 on a keyswitch
        self.velocity_picks_legato = False
        self._doubted_s = math.inf  # the start of a note that may yet prove to be a keyswitch
        self._dropped = 0  # rows
        self._held = HeldNotes[int]()  # by row
        self._phrases: deque[list[float]] = deque(maxlen=_MAX_NOTES)  # start and end

    def note_on(self, now_s: float, pitch: int, velocity: int) -> bool:
        """Add a note, and return whether it opens a phrase, after a rest."""
        phrases = self._phrases
        opens = not phrases or (not self._held and now_s - phrases[-1][1] >= PHRASE_REST_S)
        if self.velocity_picks_legato and self._held and self._rows:
            velocity = int(self._rows[VELOCITY - _COLUMNS]) or velocity
        if self.keyswitches.is_a_wide_leap(pitch) and not opens:
            self._doubted_s = now_s
        if opens:
            phrases.append([now_s, math.inf])
        phrases[-1][1] = math.inf
        self._end_notes(self._held.press(pitch, self._dropped + len(self._rows) // _COLUMNS), now_s)
        self._rows.extend((now_s, math.inf, pitch, velocity))
        if len(self._rows) > _MAX_NOTES * _COLUMNS:
            self._drop_oldest(1)
        return opens

    def note_off(self, now_s: float, pitch: int) -> None:
        """End a note unless a pedal holds it, and mark it as a keyswitch if it was too short."""
        if self.keyswitches.lone and self.keyswitches.lone[1] == pitch:
            self.keyswitches.lone = None
        ended = self._held.release(pitch)
        self._end_notes(ended, now_s)
        for at in (_COLUMNS * (row - self._dropped) for row in ended if row >= self._dropped):
            if self.keyswitches.was_a_switch(pitch, self._rows[at + LENGTH]):
                self._rows[at + VELOCITY] = 0

    def seems_short(self, now_s: float, start_s: float) -> bool:
        """Return whether the note that began then is short. Until it ends, the last two decide."""
        rows = np.frombuffer(self._rows[-_COLUMNS * _RECENT_NOTES :]).reshape(-1, _COLUMNS)
        index = int(rows[:, START].searchsorted(start_s))
        if index < len(rows) and (rows[index, LENGTH] < math.inf or now_s - start_s > SHORT_S):
            return bool(is_short(rows)[index])
        before = is_short(rows)[:index][rows[:index, START] > start_s - 1.5][-2:]
        return bool(len(before) and before.all())

    def set_pedal(self, now_s: float, controller: int, value: int) -> None:
        """Apply a pedal message, ending the notes that it no longer holds."""
        self._end_notes(self._held.pedal(controller, value), now_s)

    def release(self, now_s: float) -> None:
        """End every note, whether a key or a pedal holds it."""
        self._end_notes(self._held.release_all(), now_s)
        self.keyswitches.lone = None

    def clear(self) -> None:
        self._drop_oldest(len(self._rows) // _COLUMNS)
        self._held, self.keyswitches.lone = HeldNotes(), None
        self._phrases.clear()

    def reclassify_keyswitch(self, now_s: float) -> bool:
        """Return True if a suspected keyswitch has been held long enough, and make it a note."""
        if now_s - self._doubted_s > 1.5 * BLIP_S:
            self._doubted_s = math.inf
            return True
        lone = self.keyswitches.lone
        if lone is None or now_s - lone[0] < _HELD_KEYSWITCH_S:
            return False
        self.keyswitches.lone = None
        if self._phrases and self._phrases[-1][1] > lone[0]:
            return False
        self.note_on(*lone)
        return True

    def _end_notes(self, rows: list[int], now_s: float) -> None:
        """Set the length of the notes in those rows, and end the phrase if nothing is held."""
        for at in (_COLUMNS * (row - self._dropped) for row in rows if row >= self._dropped):
            self._rows[at + LENGTH] = max(now_s - self._rows[at + START], 1e-3)
        if self._phrases and not self._held:
            self._phrases[-1][1] = min(self._phrases[-1][1], now_s)

    def _drop_oldest(self, count: int) -> None:
        del self._rows[: count * _COLUMNS]
        self._dropped += count

    def is_playing(self, heard_s: float) -> bool:
        """Return whether a phrase sounds at `heard_s` or just ended, and drop older ones."""
        phrases = self._phrases
        while phrases and phrases[0][1] + PHRASE_REST_S <= heard_s:
            phrases.popleft()
        return bool(phrases) and phrases[0][0] <= heard_s

    @property
    def has_phrase(self) -> bool:
        """Return whether a phrase sounds or is to come, or a held keyswitch may begin one."""
        return bool(self._phrases or self.keyswitches.lone)

    def first_start_s(self, from_s: float) -> float:
        """Return the start of the first note from that time on, or infinity."""
        starts_s = self._rows[START::_COLUMNS]
        index = bisect_left(starts_s, from_s)
        return starts_s[index] if index < len(starts_s) else math.inf

    def coming(self, now_s: float, heard_s: float) -> list[float]:
        """Return the first notes that are not yet heard, flat: seconds ahead, length, pitch."""
        rows = np.frombuffer(self._rows[:]).reshape(-1, _COLUMNS)
        rows = rows[(rows[:, START] > heard_s) & (rows[:, VELOCITY] > 0)][:_RECENT_NOTES]
        lengths_s = np.minimum(rows[:, LENGTH], now_s - rows[:, START])
        return (
            np.column_stack((rows[:, START] - heard_s, lengths_s, rows[:, PITCH])).ravel().tolist()
        )

    def notes(self, heard_s: float, from_s: float) -> Floats:
        """Return the notes for the model, [notes, 4] in seconds, without keyswitches.

        First drop those that ended over HISTORY_S ago, or that began before `from_s` and have
        ended.
        """
        rows, at = self._rows, 0
        while at < len(rows) and rows[at] + rows[at + LENGTH] <= (
            heard_s if rows[at] < from_s else heard_s - HISTORY_S
        ):
            at += _COLUMNS
        self._drop_oldest(at // _COLUMNS)
        notes = np.frombuffer(rows[:]).reshape(-1, _COLUMNS)
        if self.keyswitches.has_learned or self._doubted_s < math.inf:
            return notes[(notes[:, VELOCITY] > 0) & (notes[:, START] != self._doubted_s)]
        return notes
