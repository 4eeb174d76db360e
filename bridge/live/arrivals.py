"""The notes that have lately arrived on one channel. Under look-ahead they are not yet heard."""

import math
from array import array
from collections import deque

import numpy as np

from ...model.engine import HISTORY_S
from ...model.music.articulation import SHORT_S, is_short
from ...model.music.curve import Floats
from ...model.music.held import HeldNotes
from ...model.music.keyswitches import BLIP_S, LiveKeyswitches
from ...model.music.notes import LENGTH, PHRASE_REST_S, START, VELOCITY

_WIDTH = 4
_MOST_NOTES, _RECENT_NOTES = 400, 64
_STRAY_HELD_S = 0.6


class Arrivals:
    """Its notes sound for as long as the key or the pedal holds them."""

    def __init__(self) -> None:
        self.keyswitches = LiveKeyswitches()
        self._rows = array("d")  # start, length, pitch and velocity, which is 0 on a keyswitch
        self.velocity_picks_legato = False
        self._doubted_s = math.inf  # the start of a note that may yet prove to be a keyswitch
        self._dropped = 0  # rows
        self._held = HeldNotes[int]()  # by row
        self._phrases: deque[list[float]] = deque(maxlen=_MOST_NOTES)  # start and end

    def note_on(self, now_s: float, pitch: int, velocity: int, pass_from_s: float) -> bool:
        """Whether it opens a phrase, as the first note of a pass does after any silence."""
        phrases = self._phrases
        opens = not phrases or (
            not self._held
            and (now_s - phrases[-1][1] >= PHRASE_REST_S or phrases[-1][0] < pass_from_s)
        )
        if self.velocity_picks_legato and self._held and self._rows:
            velocity = int(self._rows[VELOCITY - _WIDTH]) or velocity
        if self.keyswitches.is_a_wide_leap(pitch) and not opens:
            self._doubted_s = now_s
        if opens:
            phrases.append([now_s, math.inf])
        phrases[-1][1] = math.inf
        self._end(self._held.press(pitch, self._dropped + len(self._rows) // _WIDTH), now_s)
        self._rows.extend((now_s, math.inf, pitch, velocity))
        if len(self._rows) > _MOST_NOTES * _WIDTH:
            self._drop(1)
        return opens

    def note_off(self, now_s: float, pitch: int) -> None:
        if self.keyswitches.lone and self.keyswitches.lone[1] == pitch:
            self.keyswitches.lone = None
        ended = self._held.release(pitch)
        self._end(ended, now_s)
        for at in (_WIDTH * (row - self._dropped) for row in ended if row >= self._dropped):
            if self.keyswitches.was_a_switch(pitch, self._rows[at + LENGTH]):
                self._rows[at + VELOCITY] = 0

    def seems_short(self, now_s: float, start_s: float) -> bool:
        """Return whether the note that began then is short. Until it ends, the last two decide."""
        rows = np.frombuffer(self._rows[-_WIDTH * _RECENT_NOTES :]).reshape(-1, _WIDTH)
        index = int(rows[:, START].searchsorted(start_s))
        if index < len(rows) and (rows[index, LENGTH] < math.inf or now_s - start_s > SHORT_S):
            return bool(is_short(rows)[index])
        before = is_short(rows)[:index][rows[:index, START] > start_s - 1.5][-2:]
        return bool(len(before) and before.all())

    def set_pedal(self, now_s: float, controller: int, value: int) -> None:
        self._end(self._held.pedal(controller, value), now_s)

    def release(self, now_s: float) -> None:
        """Every note ends, whatever holds it."""
        self._end(self._held.release_all(), now_s)
        self.keyswitches.lone = None

    def clear(self) -> None:
        self._drop(len(self._rows) // _WIDTH)
        self._held, self.keyswitches.lone = HeldNotes(), None
        self._phrases.clear()

    def takes_up_a_stray(self, now_s: float) -> bool:
        """A "keyswitch" that is held on its own is a note after all."""
        if now_s - self._doubted_s > 1.5 * BLIP_S:
            self._doubted_s = math.inf
            return True
        lone = self.keyswitches.lone
        if lone is None or now_s - lone[0] < _STRAY_HELD_S:
            return False
        self.keyswitches.lone = None
        if self._phrases and self._phrases[-1][1] > lone[0]:
            return False
        self.note_on(*lone, -math.inf)
        return True

    def _end(self, rows: list[int], now_s: float) -> None:
        for at in (_WIDTH * (row - self._dropped) for row in rows if row >= self._dropped):
            self._rows[at + LENGTH] = max(now_s - self._rows[at + START], 1e-3)
        if self._phrases and not self._held:
            self._phrases[-1][1] = min(self._phrases[-1][1], now_s)

    def _drop(self, count: int) -> None:
        del self._rows[: count * _WIDTH]
        self._dropped += count

    def is_playing(self, heard_s: float) -> bool:
        """Whether a phrase is being heard. A short rest does not end it."""
        phrases = self._phrases
        while phrases and phrases[0][1] + PHRASE_REST_S <= heard_s:
            phrases.popleft()
        return bool(phrases) and phrases[0][0] <= heard_s

    @property
    def has_more(self) -> bool:
        """Whether a phrase is being heard or is still to be."""
        return bool(self._phrases or self.keyswitches.lone)

    def notes(self, heard_s: float, from_s: float) -> Floats:
        """Those that the model needs now: none that began before `from_s` and has ended."""
        rows, at = self._rows, 0
        while at < len(rows) and rows[at] + rows[at + LENGTH] <= (
            heard_s if rows[at] < from_s else heard_s - HISTORY_S
        ):
            at += _WIDTH
        self._drop(at // _WIDTH)
        notes = np.frombuffer(rows[:]).reshape(-1, _WIDTH)
        if self.keyswitches.has_learned or self._doubted_s < math.inf:
            return notes[(notes[:, VELOCITY] > 0) & (notes[:, START] != self._doubted_s)]
        return notes
