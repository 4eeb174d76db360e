"""Keeps a copy of the bridge's state up to date over OSC, and sends the panel's changes."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ...bridge.client import Client
from ...bridge.limits import SUBSCRIPTION_S
from ...bridge.midi.ports import IN_NAME, OUT_NAME
from ...bridge.osc import packets as osc
from ...bridge.osc.packets import Value
from ...model.errors import UserError
from ...model.music.direction import Direction
from ...model.music.instruments import AUTO
from ...model.music.strip import STRIP_NAMES, Strip
from ..words import counted
from .trace import Picture, Trace

ALL = 0  # a channel number that means every channel
_EDIT_HOLD_S = 0.3  # a local edit overrides the bridge's value for this long
_PING_S, _TIMEOUT_S = 0.5, 2.0
_LIGHT_S = 0.15
_HOW_TO_ROUTE = (
    "Nothing has arrived yet.\n\n"
    "Send a track's MIDI to “{}”, and set the sampler's track to listen to “{}”.\n"
    "Or drop a MIDI file or a score here."
)


class LiveTrack(NamedTuple):
    """One channel as the track list shows it. `key` is its number, or ALL."""

    key: int
    name: str
    level: float = 0.0  # 0 to 1
    source: str = "live"  # a key of theme.SOURCES


class Link:
    """The panel's OSC connection, with the bridge's state. A `key` is a channel or ALL."""

    def __init__(self, port: int, on_error: Callable[[str], None]) -> None:
        self.client = Client(port)
        self.state: dict[str, Any] = {}  # the bridge's values that are not per channel
        self.traces: dict[int, Trace] = defaultdict(Trace)
        self._on_error = on_error
        self._values: dict[int, dict[str, Value]] = defaultdict(dict)  # ALL has the defaults
        self._edits: dict[tuple[int, str], tuple[Any, float]] = {}  # the value, and until when
        self._now_s = time.monotonic()
        self._answered_s = self._pinged_s = self._subscribed_s = -math.inf
        self._in_s = self._out_s = -math.inf

    @property
    def is_up(self) -> bool:
        """Return whether the bridge has sent anything in the last two seconds."""
        return self._now_s - self._answered_s < _TIMEOUT_S

    @property
    def lights(self) -> tuple[bool, bool]:
        """Return whether the input and the output activity lights should be on."""
        return self._now_s - self._in_s < _LIGHT_S, self._now_s - self._out_s < _LIGHT_S

    @property
    def has_music(self) -> bool:
        """Return whether any channel has played, or the bridge holds any tracks."""
        return bool(self.traces or self.state.get("tracks"))

    def poll(self) -> None:
        """Ping and resubscribe when due, read the bridge's messages, and expire local edits."""
        self._now_s = now_s = time.monotonic()
        if now_s - self._pinged_s >= _PING_S:
            self._pinged_s = now_s
            if not self.is_up or now_s - self._subscribed_s >= SUBSCRIPTION_S / 3:
                self._subscribed_s = now_s
                self.client.subscribe()
            self.client.send("/status")
        for address, values in self.client.receive():
            self._answered_s = now_s
            self._handle_message(address, values)
        self._edits = {key: edit for key, edit in self._edits.items() if edit[1] > now_s}

    def _handle_message(self, address: str, values: list[Any]) -> None:
        """Update the state, traces and lights from one OSC message, or report its error."""
        now_s = self._now_s
        match address, values:
            case "/note", [pitch, velocity, channel]:
                self.traces[channel].note(now_s, pitch, velocity)
                self._out_s = now_s
            case "/cc", [value, controller, channel]:
                if str(controller) == str(self._values[channel].get("controller")).split(",")[0]:
                    self.traces[channel].value(now_s, value)
                self._out_s = now_s
            case "/plan", [channel, source, *points]:
                self.traces[channel].plan(now_s, source, points)
            case "/input", _:
                self._in_s = now_s
            case "/state", [name, value, channel]:
                (self._values[channel] if channel else self.state)[name] = value
            case "/defaults", [name, value]:
                self._values[ALL][name] = value
            case "/error", [text]:
                self._on_error(text)

    def listed(self, name: str) -> list[str]:
        """Return a state value that holds one item a line, such as "cues", as a list."""
        return self.state.get(name, "").splitlines()

    def tracks(self) -> list[LiveTrack]:
        """Return the channels that have a name or have played, with their present levels."""
        tracks = []
        for channel in range(1, self.state.get("channels", 0) + 1):
            name = self._values_with_edits(channel).get("name")
            if name or channel in self.traces:
                trace = self.traces.get(channel) or Trace()
                level = trace.level(self._now_s)
                tracks.append(LiveTrack(channel, name or f"Channel {channel}", level, trace.source))
        return tracks

    def _values_with_edits(self, channel: int) -> dict[str, Any]:
        """Return a channel's values from the bridge, overlaid with the panel's recent edits."""
        edits = self._edits.items()
        ours = {name: value for (key, name), (value, _) in edits if key in (channel, ALL)}
        return self._values[channel] | ours

    def _strip(self, key: int) -> Strip:
        """Return the strip of a channel, or the defaults for ALL, with recent edits applied."""
        values = self._values_with_edits(key)
        values["controller"] = values.get("cc", AUTO)  # `controller` says 1 for auto
        return _strip_of(tuple((name, values[name]) for name in STRIP_NAMES if name in values))

    def strips(self, key: int) -> list[Strip]:
        """Return a channel's strip; or for ALL, the defaults and then each listed channel's."""
        keys = [key] if key else [ALL, *(track.key for track in self.tracks())]
        return [self._strip(each) for each in keys]

    def direction(self) -> Direction:
        """Return the default strip and the strips that differ from it, with no steering."""
        defaults = self._strip(ALL)
        strips = {str(key): self._strip(key) for key in range(1, self.state.get("channels", 0) + 1)}
        return Direction(defaults, {key: x for key, x in strips.items() if x != defaults})

    def level(self, key: int) -> float | None:
        """Return the level fader's position, from 0 to 1, or None while the conductor sets it."""
        level = self._values_with_edits(key or min(self.traces, default=1)).get("level", AUTO)
        return None if level == AUTO else float(level)

    def change(self, key: int, values: Mapping[str, Any]) -> None:
        """Validate setting changes for a channel or ALL, show them at once, and send them."""
        self._strip(key).changed({name: x for name, x in values.items() if name != "level"})
        echoes = {"cc" if name == "controller" else name: x for name, x in values.items()}
        self._edits |= {(key, name): (v, self._now_s + _EDIT_HOLD_S) for name, v in echoes.items()}
        steps = list(values.items())
        if "min" in values:  # cleared first, or the new range might cross the old
            steps = [("min", AUTO), *sorted(steps)]
        where = [key] if key else []
        self.client.send_packet(osc.bundle(osc.encode(f"/{n}", v, *where) for n, v in steps))

    def picture(self, key: int) -> Picture:
        """Return what the piano roll shows for a channel: its recent music, or else a hint."""
        if (channel := key or min(self.traces, default=1)) in self.traces:
            return self.traces[channel].picture(self._now_s)
        if tracks := self.state.get("tracks"):
            where = "kept drawn in REAPER" if self.state.get("project") else "remembered"
            return Picture(
                hint=f"{counted(tracks, 'track')} {where}.\n\nScore shows the whole piece."
            )
        if self.state.get("problem"):
            return Picture(
                hint=f"{self.state['problem']}\n\nYou can drop a MIDI file or a score here."
            )
        inputs, outputs = self.listed("midi-in"), self.listed("midi-out")
        ports = (*inputs, IN_NAME)[0], (*outputs, OUT_NAME)[0]
        return Picture(hint=_HOW_TO_ROUTE.format(*ports))


@lru_cache(maxsize=256)
def _strip_of(values: tuple[tuple[str, Value], ...]) -> Strip:
    """Build a strip from (name, value) pairs, skipping any that are refused.

    Values arrive one at a time, so for a moment one may conflict with another.
    """
    strip = Strip()
    for name, value in values:
        with contextlib.suppress(UserError):
            strip = strip.changed({name: value})
    return strip
