"""Finds the tracks that are one player's part: MPE channels, articulations, and regions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from .controllers import CONTROL
from .names import read_name
from .notes import LENGTH, START, in_time_order
from .piece import Track

_RPN_HIGH, _RPN_LOW, _DATA_ENTRY = 101, 100, 6
_MPE_CONFIGURATION = 0, 6  # the registered parameter that sets up a zone
MPE_CONTROLLERS = _RPN_HIGH, _RPN_LOW, _DATA_ENTRY
_MOST_OVERLAP = 0.2  # of the time in which they sound


class MpeZone:
    """A parser of one channel's controllers, which finds the MPE zone that it manages, if any."""

    def __init__(self, channel: int) -> None:
        """Start with no zone. `channel` counts from 0, and on through the ports."""
        self.channels = range(0)  # the zone, with this one
        self._channel, self._parameter = channel, {_RPN_HIGH: 127, _RPN_LOW: 127}

    def receive(self, controller: int, value: int) -> None:
        """Take in one of MPE_CONTROLLERS, and update `channels` if it configures a zone."""
        own, size = self._channel, min(value, 15)
        if controller in self._parameter:
            self._parameter[controller] = value
        elif tuple(self._parameter.values()) == _MPE_CONFIGURATION and own % 16 in (0, 15):
            zone = range(own - size, own + 1) if own % 16 else range(own, own + size + 1)
            self.channels = zone if size else range(0)


def mpe_zone(channel: int, controls: Iterable[Sequence[float]]) -> range:
    """Return the widest zone that a channel's (controller, value) messages set up."""
    zone, widest = MpeZone(channel), range(0)
    for controller, value in controls if channel % 16 in (0, 15) else ():
        if controller in MPE_CONTROLLERS:
            zone.receive(int(controller), int(value))
            widest = max(widest, zone.channels, key=len)
    return widest


def names_one_instrument(name: str) -> bool:
    """Return whether a track name means exactly one instrument, which can swell."""
    parsed = read_name(name)
    return len(parsed.instruments) == 1 and not parsed.struck


def parts_of(tracks: Sequence[Track]) -> list[list[Track]]:
    """Return the groups of two or more tracks that make up one player's part."""
    by_origin: dict[str, list[Track]] = defaultdict(list)
    for track in (each for each in tracks if each.origin and each.holds == "notes"):
        by_origin[track.origin].append(track)
    groups = []
    for siblings in (each for each in by_origin.values() if len(each) > 1):
        zones = (mpe_zone(x.channel, x.events[x.events[:, 1] == CONTROL, 2:]) for x in siblings)
        for zone in filter(None, list(zones)):
            groups.append([x for x in siblings if x.channel in zone])
            siblings = [x for x in siblings if x.channel not in zone]
        by_name: dict[str, list[Track]] = defaultdict(list)
        for track in (each for each in siblings if len(each.notes)):
            by_name[track.name].append(track)
        for name, group in by_name.items():
            are_regions = len({track.channel for track in group}) == 1
            if are_regions or (names_one_instrument(name) and _take_turns(group)):
                groups.append(group)
    return [x for x in groups if len(x) > 1 and any(len(track.notes) for track in x)]


def _take_turns(tracks: Sequence[Track]) -> bool:
    """Return whether the tracks seldom sound at the same time."""
    together = _sounding_beats(merged(tracks))
    return sum(map(_sounding_beats, tracks)) <= (1 + _MOST_OVERLAP) * together


def _sounding_beats(track: Track) -> float:
    """Return the number of beats in which at least one of the track's notes sounds."""
    starts = track.notes[:, START]
    ends = np.maximum.accumulate(starts + track.notes[:, LENGTH])
    return float((np.minimum(ends, np.append(starts[1:], np.inf)) - starts).sum())


def merged(tracks: Sequence[Track]) -> Track:
    """Return the first track, holding the notes and messages of them all."""
    if len(tracks) == 1:
        return tracks[0]
    notes = np.concatenate([track.notes for track in tracks])
    events = np.concatenate([track.events for track in tracks])
    return replace(tracks[0], notes=in_time_order(notes), events=in_time_order(events))
