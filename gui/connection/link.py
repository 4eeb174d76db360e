"""Hears what the note process plays, and sends it the level and Panic.

These go over OSC, so that they work while the service is down. All else goes to the service.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ...bridge.client import Client
from ...bridge.common.limits import SUBSCRIPTION_S
from ...model.music.instruments import AUTO
from .trace import Trace

ALL = 0  # a channel number that means every channel
_LEVEL_HOLD_S = 0.3  # the fader's own position overrides the bridge's for this long
_PING_S, _TIMEOUT_S = 0.5, 2.0
_LIGHT_S = 0.15


class Link:
    """The panel's OSC connection. A `key` is a channel or ALL."""

    def __init__(
        self, port: int, dynamics_controller: Callable[[int], int], on_error: Callable[[str], None]
    ) -> None:
        self.traces: dict[int, Trace] = defaultdict(Trace)
        self._client = Client(port)
        self._dynamics_controller, self._on_error = dynamics_controller, on_error
        self._levels: dict[int, float | None] = {}
        self._now_s = time.monotonic()
        self._answered_s = self._pinged_s = self._subscribed_s = self._conducted_s = -math.inf
        self._in_s = self._out_s = -math.inf

    @property
    def is_up(self) -> bool:
        """Return whether the bridge has sent anything in the last two seconds."""
        return self._now_s - self._answered_s < _TIMEOUT_S

    @property
    def lights(self) -> tuple[bool, bool]:
        """Return whether the input and the output activity lights should be on."""
        return self._now_s - self._in_s < _LIGHT_S, self._now_s - self._out_s < _LIGHT_S

    def poll(self) -> None:
        """Ping and resubscribe when due, and read the bridge's messages."""
        self._now_s = now_s = time.monotonic()
        if now_s - self._pinged_s >= _PING_S:
            self._pinged_s = now_s
            if not self.is_up or now_s - self._subscribed_s >= SUBSCRIPTION_S / 3:
                self._subscribed_s = now_s
                self._client.subscribe()
            self._client.send("/status")
        for address, values in self._client.receive():
            self._answered_s = now_s
            self._handle_message(address, values)

    def _handle_message(self, address: str, values: list[Any]) -> None:
        """Update the traces, levels and lights from one OSC message, or report its error."""
        now_s = self._now_s
        match address, values:
            case "/note", [pitch, velocity, channel]:
                if velocity or channel in self.traces:
                    self.traces[channel].note(now_s, pitch, velocity)
                self._out_s = now_s
            case "/cc", [value, controller, channel]:
                if controller == self._dynamics_controller(channel):
                    self.traces[channel].value(now_s, value)
                self._out_s = now_s
            case "/plan", [channel, source, *points]:
                self.traces[channel].plan(now_s, source, points)
            case "/buffered", [channel, *notes]:
                self.traces[channel].buffer(now_s, notes)
            case "/input", _:
                self._in_s = now_s
            case "/state", ["level", level, key] if now_s - self._conducted_s > _LEVEL_HOLD_S:
                self._set_level(key, None if level == AUTO else level)
            case "/error", [text]:
                self._on_error(text)

    def _set_level(self, key: int, level: float | None) -> None:
        """Store a level. That of ALL replaces those of single channels."""
        self._levels = (self._levels if key else {}) | {key: level}

    def level(self, key: int) -> float | None:
        """Return the level fader's position, from 0 to 1, or None while the conductor sets it."""
        return self._levels.get(key, self._levels.get(ALL))

    def conduct(self, key: int, level: float | None) -> None:
        """Set the level, from 0 to 1. None returns it to the conductor, from a lone value too."""
        self._set_level(key, level)
        self._conducted_s = self._now_s
        self._client.send("/level", AUTO if level is None else level, *[key] * bool(key))

    def panic(self) -> None:
        self._client.send("/panic")

    def quit(self) -> None:
        """Stop the bridge."""
        self._client.send("/quit")
