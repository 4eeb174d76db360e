"""Carries the choices for a live cue's channels over to the tracks of a piece."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..music.direction import Direction
from ..music.names import name_key
from ..music.steering import Steering, TrackIdOrAll
from .moving import on_track


class TrackIdentity(NamedTuple):
    """The id, name and channel by which a track can be recognised."""

    id: str
    name: str = ""
    channel: int | None = None  # from 1


class Match(NamedTuple):
    """An old track or channel, paired with the new track that takes its settings."""

    old: TrackIdentity
    new: TrackIdentity
    is_sure: bool = True  # False for one of several tracks on a channel, which takes no steering


def matches(olds: Sequence[TrackIdentity], news: Sequence[TrackIdentity]) -> list[Match]:
    """Pair new tracks with old ones by name, or else by channel where no name conflicts."""
    by_name: dict[str, list[TrackIdentity]] = defaultdict(list)
    for old in olds:
        by_name[name_key(old.name)].append(old)
    found: dict[TrackIdentity, TrackIdentity] = {}
    taken = set[TrackIdentity]()
    for new in news:
        if (key := name_key(new.name)) and (same_name := by_name[key]):
            found[new] = min(same_name, key=lambda old: (old in taken, old.channel != new.channel))
            taken.add(found[new])
    result = [Match(old, new) for new, old in found.items()]
    sharing = Counter(new.channel for new in news)
    for new in news:
        if new not in found and new.channel:
            there = [old for old in olds if old.channel == new.channel]
            if len(there) == 1 and there[0] not in taken and not (there[0].name and new.name):
                result.append(Match(there[0], new, sharing[new.channel] == 1))
    return result


def known_tracks(direction: Direction) -> list[TrackIdentity]:
    """List the channels that have settings or steering in `direction`."""
    ids = dict.fromkeys((*direction.strips, *(x.track for x in direction.steering.items)))
    return [
        TrackIdentity(key, direction.strip(key).name, int(key))
        for key in ids
        if key and key.isdecimal()
    ]


def map_to_tracks(
    direction: Direction, found: Sequence[Match], with_steering: bool = True
) -> Direction:
    """Return `direction` with its strips and steering moved to the matched new tracks."""
    strips = {}
    new_ids: dict[TrackIdOrAll, list[TrackIdOrAll]] = defaultdict(list, {None: [None]})
    for old, new, is_sure in found:
        if strip := direction.strips.get(old.id):
            # A channel's name would only hide the track's own.
            strips[new.id] = replace(strip, name="") if new.name and new.id != old.id else strip
        new_ids[old.id] += [new.id] * is_sure
    items = direction.steering.items if with_steering else ()
    steering = Steering.of([on_track(x, track) for x in items for track in new_ids[x.track]])
    return Direction(direction.defaults, strips, steering)
