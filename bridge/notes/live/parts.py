"""Works out which live channels are one player's part, and so share one curve."""

import math
from collections import Counter, defaultdict

from ....model.music.controllers import CONTROL
from ....model.music.direction import Direction
from ....model.music.parts import MPE_CONTROLLERS, MpeZone, names_one_instrument
from ...common.midi import messages as midi

_LEGATO_S = 0.3  # two channels that sound together for longer are two players


class LiveParts:
    """Groups the channels of an MPE zone, and those named for one instrument that take turns."""

    def __init__(self, channels: int) -> None:
        self.is_stale = False  # `groups` may give another answer than it last did
        self.mpe_set_up: dict[int, list[bytes]] = {}  # the messages that made each zone
        managers = (number for number in range(1, channels + 1) if number % 16 in (0, 1))
        self._zones = {number: MpeZone(number - 1) for number in managers}
        self._channels = channels
        self._name_of: dict[int, str] = {}  # of the channels that are joined by name
        self._held: dict[str, Counter[int]] = defaultdict(Counter)
        self._together_s: dict[str, float] = {}  # since when two of them have sounded
        self._divided: set[str] = set()

    def receive(self, now_s: float, number: int, data: bytes) -> None:
        """Track MPE set-up and overlapping notes, and set `is_stale` if the groups may change."""
        if data[0] & 0xF0 == CONTROL and data[1] in MPE_CONTROLLERS and number in self._zones:
            before = (zone := self._zones[number]).channels
            zone.receive(data[1], data[2])
            if zone.channels != before:
                self.is_stale = True
                pairs = zip(MPE_CONTROLLERS, (0, 6, data[2]), strict=True)
                self.mpe_set_up[number] = [bytes((data[0], *pair)) for pair in pairs if data[2]]
        elif name := self._name_of.get(number):
            held = self._held[name]
            held[number] += midi.starts_note(data) - (midi.ends_note(data) and held[number] > 0)
            held[number] *= not midi.ends_all_notes(data)
            if now_s - self._together_s.get(name, math.inf) > _LEGATO_S:
                self._divided.add(name)
                self.is_stale = True
            is_shared = len(+held) > 1
            self._together_s[name] = (
                min(self._together_s.get(name, now_s), now_s) if is_shared else math.inf
            )

    def release_all(self) -> None:
        """Forget which notes are held. It sends nothing."""
        self._held.clear()
        self._together_s.clear()

    def groups(self, direction: Direction) -> list[tuple[int, ...]]:
        """Return the channels of each part that has several. They must be set alike."""
        found: dict[object, list[int]] = defaultdict(list)
        zone_of = {n + 1: manager for manager, x in self._zones.items() for n in x.channels}
        with_strips = (int(key) for key in direction.strips if key.isdecimal())
        for number in sorted({*zone_of, *with_strips}):
            strip = direction.strip(str(number))
            is_named = names_one_instrument(strip.name) and strip.name not in self._divided
            if number <= self._channels and (number in zone_of or is_named):
                found[zone_of.get(number, strip.name), strip.settings, strip.bypass].append(number)
        groups = [tuple(group) for group in found.values() if len(group) > 1]
        by_name = (number for group in groups for number in group if number not in zone_of)
        self._name_of = {number: direction.strip(str(number)).name for number in by_name}
        return groups
