"""Notices our output coming back into our input, and takes the echoes out.

Music repeats itself, so a message that matches one just sent proves nothing. It only makes the
guard send a probe, and nothing is dropped until that probe has come back.
"""

import math
import random
from collections import deque
from collections.abc import Callable
from enum import Enum

from ....model.music.controllers import CONTROL
from .messages import SYSEX, Event, Origin

ADVICE = (
    "Hairpin's output is coming back into its input; set the sending track's MIDI input to"
    " your keyboard or to none, and only the sampler's track to Hairpin Out"
)
KEY_PRESSURE = 0xA0
PROBE_CONTROLLER = 119  # the MIDI standard gives it no meaning
PROBE_KEYS = range(8)  # below any instrument, so pressure on them does nothing
_ECHO_S = 0.25
_REPEAT_S, _URGENT_REPEATS = 0.022, 8  # one message, again and again, faster than any roll
_OWN_ECHOES = 4
_OWN_UNECHOED = 8  # in a loop, our own values would have come back too
_PROBE_EVERY_S, _URGENTLY_EVERY_S, _WHILE_LOOPED_EVERY_S = 2.0, 0.2, 0.1
_LATE_S = 0.025
_PROBE_LASTS_S = 1.0
_MAX_KEPT = 1024


class Verdict(Enum):
    """What the guard takes an incoming message to be."""

    FRESH = "fresh"
    SUSPECT = "suspect"  # it passes, unless a loop is proven while it waits in the look-ahead
    ECHO = "echo"
    PROBE = "probe"  # part of a probe
    PROOF = "proof"  # the last part: there is a loop


class _Route:
    """The guard's state for one channel of one port, since a host routes each on its own."""

    def __init__(self) -> None:
        self.proven_s = self.probed_s = self.own_s = -math.inf
        self.is_looped = self.needs_controller = False
        self.awaited_s = math.inf  # when the oldest probe went out that is not yet answered
        self.round_trip_s = 0.0
        self.sent: deque[tuple[float, bytes]] = deque()
        self.unechoed: dict[bytes, int] = {}
        self.echoed: dict[bytes, int] = {}  # these are still in `sent`
        self.own: deque[bytes] = deque(maxlen=32)  # the values that we made last
        self.own_unechoed = self.own_echoes = 0
        self.repeats: dict[bytes, tuple[int, float]] = {}  # how many, and when the last came
        self.probes: list[tuple[float, list[bytes]]] = []  # when, and the messages still out

    def expire(self, now_s: float) -> None:
        """Forget messages sent too long ago to echo, and end the loop if probes stop returning."""
        # Once the loop's length is known, a repeat that comes later than that is the player's.
        longest_s = 2 * self.round_trip_s + _LATE_S
        if now_s - self.awaited_s > 1.2 * self.round_trip_s + _LATE_S:
            self.is_looped = False  # the routing has been fixed
        oldest_s = now_s - (longest_s if self.is_looped else _ECHO_S)
        sent = self.sent
        while sent and (sent[0][0] < oldest_s or len(sent) > _MAX_KEPT):
            data = sent.popleft()[1]
            if not _decrement(self.echoed, data):
                _decrement(self.unechoed, data)
                self.repeats.pop(data, None)


def _decrement(counts: dict[bytes, int], data: bytes) -> bool:
    """Take one off the count for `data`, and return whether there was one to take."""
    count = counts.pop(data, 0)
    if count > 1:
        counts[data] = count - 1
    return count > 0


class LoopGuard:
    """Detects MIDI or OSC feedback, by comparing input with recent output and sending probes."""

    def __init__(self, send: Callable[[Event], None]) -> None:
        self._send = send
        self._routes: dict[tuple[bool, int, int], _Route] = {}
        self._random = random.Random()

    def _route(self, event: Event) -> _Route:
        """Return the state for the event's origin, port and channel, creating it if needed."""
        status = event.data[0]
        key = event.origin is Origin.OSC, event.port, status & 0x0F if status < SYSEX else 0
        return self._routes.get(key) or self._routes.setdefault(key, _Route())

    def sent(self, now_s: float, event: Event, generated: bool) -> None:
        """Record an output event, and probe again in a loop. `generated` marks our values."""
        route, data = self._route(event), event.data
        route.sent.append((now_s, data))
        route.unechoed[data] = route.unechoed.get(data, 0) + 1
        route.expire(now_s)
        if route.is_looped and now_s - route.probed_s >= _WHILE_LOOPED_EVERY_S:
            self._send_probe(now_s, route, event, route.needs_controller)
        if generated:
            route.own.append(data)
            route.own_unechoed, route.own_s = route.own_unechoed + 1, now_s

    def was_proven(self, event: Event, arrived_s: float) -> bool:
        """Return whether a suspect event that arrived then has turned out to be an echo."""
        return 0 <= self._route(event).proven_s - arrived_s <= _PROBE_LASTS_S

    def judge(self, now_s: float, event: Event) -> Verdict:
        """Classify an input event. One that matches recent output may cause a probe to be sent."""
        route, data = self._route(event), event.data
        if route.probes and (verdict := self._match_probe(now_s, route, data)):
            return verdict
        route.expire(now_s)
        if not _decrement(route.unechoed, data):
            return Verdict.FRESH
        route.echoed[data] = route.echoed.get(data, 0) + 1
        if route.is_looped:
            return Verdict.ECHO
        self._probe_if_suspicious(now_s, route, event)
        return Verdict.SUSPECT

    def _match_probe(self, now_s: float, route: _Route, data: bytes) -> Verdict | None:
        """Return PROBE if `data` continues a probe, PROOF if it proves a loop, or None."""
        for sent_s, out in route.probes:
            if out and data == out[0] and now_s - sent_s <= _PROBE_LASTS_S:
                del out[0]
                if out:
                    return Verdict.PROBE
                route.awaited_s, route.round_trip_s = math.inf, now_s - sent_s
                if route.is_looped:
                    return Verdict.PROBE
                route.is_looped, route.proven_s = True, now_s
                route.needs_controller = data[0] & 0xF0 == CONTROL
                return Verdict.PROOF
        return None

    def _probe_if_suspicious(self, now_s: float, route: _Route, event: Event) -> None:
        """Count a possible echo and send a probe if one is due, sooner on strong evidence."""
        data = event.data
        if data in route.own:
            route.own_echoes = route.own_echoes + 1 if route.own_unechoed <= _OWN_UNECHOED else 1
            route.own_unechoed = 0
        count, last_s = route.repeats.get(data, (0, -math.inf))
        count = count + 1 if now_s - last_s <= _REPEAT_S else 0
        if len(route.repeats) > _MAX_KEPT:
            route.repeats.clear()
        route.repeats[data] = count, now_s
        is_urgent = count >= _URGENT_REPEATS or route.own_echoes >= _OWN_ECHOES
        since_s = now_s - route.probed_s
        is_disproved = route.own_unechoed > _OWN_UNECHOED and now_s - route.own_s < _PROBE_EVERY_S
        if is_urgent and since_s >= _URGENTLY_EVERY_S:
            self._send_probe(now_s, route, event, by_controller=True)
        elif since_s >= _PROBE_EVERY_S and not is_disproved:
            self._send_probe(now_s, route, event, by_controller=False)

    def _send_probe(self, now_s: float, route: _Route, event: Event, by_controller: bool) -> None:
        """Send three messages with random values, whose return would prove a loop.

        The values are new each time, so that a recorded probe proves nothing. Some hosts filter key
        pressure out, and OSC has none, so `by_controller` sends a probe on a controller too.
        """
        rng, low = self._random, event.data[0] & 0x0F if event.data[0] < SYSEX else 0
        heads = [(KEY_PRESSURE | low, rng.choice(PROBE_KEYS))] * (event.origin is Origin.MIDI)
        heads += [(CONTROL | low, PROBE_CONTROLLER)] * by_controller
        route.probed_s, route.own_echoes = now_s, 0
        route.awaited_s = min(route.awaited_s, now_s)
        route.probes = [probe for probe in route.probes if now_s - probe[0] <= _PROBE_LASTS_S]
        for head in heads:
            probe = [bytes((*head, value)) for value in rng.sample(range(1, 128), 3)]
            route.probes.append((now_s, list(probe)))
            for data in probe:
                self._send(event._replace(data=data))
