"""Decides which input events the bridge accepts."""

import math
from collections.abc import Callable

from ...common import limits
from ...common.midi import loop_guard
from ...common.midi import messages as midi
from ...common.midi.loop_guard import LoopGuard, Verdict
from ...common.midi.messages import Event
from ...common.midi.sounding import Sounding


class InputFilter:
    """Drops proven echoes and floods of input, but never the release of something that is held."""

    def __init__(
        self, guard: LoopGuard, warn: Callable[[str], None], on_loop: Callable[[Event], None]
    ) -> None:
        self._guard, self._warn, self._on_loop = guard, warn, on_loop
        self._down = Sounding()
        self._allowance, self._allowed_s = float(limits.EVENT_BURST), -math.inf

    def judge(self, now_s: float, event: Event, buffered: int) -> Verdict | None:
        """Return the loop guard's verdict on an accepted event, or None if the event is dropped."""
        verdict = self._guard.judge(now_s, event)
        if verdict in (Verdict.ECHO, Verdict.PROOF):
            self._warn(loop_guard.ADVICE)
        if verdict is Verdict.PROOF:
            self._on_loop(event)
        is_feedback = verdict not in (Verdict.FRESH, Verdict.SUSPECT)
        is_refused = is_feedback or self._is_over_limit(now_s, buffered)
        if is_refused and not (midi.releases(event.data) and self._down.awaits(event)):
            return None
        self._down.see(event)
        return verdict

    def release_all(self) -> None:
        """Forget which keys and pedals are down. It sends nothing."""
        self._down = Sounding()

    def _is_over_limit(self, now_s: float, buffered: int) -> bool:
        """Count one event, and warn and return True if the rate or the buffer is over its limit."""
        earned = (now_s - self._allowed_s) * limits.EVENTS_A_SECOND
        self._allowance, self._allowed_s = min(self._allowance + earned, limits.EVENT_BURST), now_s
        if self._allowance < 1:
            cause = f"over {limits.EVENTS_A_SECOND} events a second are arriving"
        elif buffered >= limits.BUFFERED_EVENTS:
            cause = f"the look-ahead holds {limits.BUFFERED_EVENTS} events"
        else:
            self._allowance -= 1
            return False
        self._warn(f"{cause}, so all but note-offs are dropped; thin out the input")
        return True
