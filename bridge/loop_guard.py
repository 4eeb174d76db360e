"""Notices our output coming back into our input, and takes the echoes out."""

import math
from collections import deque

from .midi import SYSEX, Event

ADVICE = (
    "Hairpin's output is coming back into its input; set the sending track's MIDI input to"
    " your keyboard or to none, and only the sampler's track to Hairpin Out"
)
_ECHO_S = 0.25
_VALUES_FOR_A_LOOP = 4
# With no curve being sent, only notes that keep circling faster than anyone plays are evidence.
_CIRCLING_S, _CIRCLING_NOTES, _CIRCLING_FOR_S = 0.03, 100, 1.0
_MOST_KEPT = 4096


class LoopGuard:
    def __init__(self) -> None:
        self.looped = False
        self._sent: deque[tuple[float, Event]] = deque()
        self._unanswered: dict[Event, deque[tuple[float, bool]]] = {}  # when, and whether ours
        self._echoed_values = self._circling_notes = 0
        self._circling_since_s = self._echo_s = -math.inf

    def sent(self, now_s: float, event: Event, generated: bool) -> None:
        self._sent.append((now_s, event))
        self._unanswered.setdefault(event, deque()).append((now_s, generated))
        self._expire(now_s)

    def _expire(self, now_s: float) -> None:
        while self._sent and (self._sent[0][0] < now_s - _ECHO_S or len(self._sent) > _MOST_KEPT):
            sent_s, event = self._sent.popleft()
            if (times := self._unanswered.get(event)) and times[0][0] <= sent_s:
                self._answer(event)
                # Something went out and never came back: if there was a loop, it is mended.
                self.looped = self.looped and self._echo_s > sent_s

    def _answer(self, event: Event) -> tuple[float, bool]:
        found = self._unanswered[event].popleft()
        if not self._unanswered[event]:
            del self._unanswered[event]
        return found

    def is_echo(self, now_s: float, event: Event) -> bool:
        """One matching note proves nothing; a run of our own values does."""
        self._expire(now_s)
        is_note = event.data[0] < 0xA0
        if event not in self._unanswered:
            self._circling_notes = 0
            if not is_note and event.data[0] < SYSEX:
                self._echoed_values = 0
            return False
        sent_s, generated = self._answer(event)
        self._echo_s = now_s
        self._echoed_values += generated
        if is_note:
            if now_s - sent_s > _CIRCLING_S or not self._circling_notes:
                self._circling_notes, self._circling_since_s = 0, now_s
            self._circling_notes += 1
        circling = now_s - self._circling_since_s >= _CIRCLING_FOR_S
        if self._echoed_values >= _VALUES_FOR_A_LOOP or (
            circling and self._circling_notes >= _CIRCLING_NOTES
        ):
            self.looped, self._echoed_values, self._circling_notes = True, 0, 0
        return self.looped or generated
