"""Carries the choices for a cue's channels or tracks over to the tracks of another piece."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ...model.music.direction import Direction
from ...model.music.names import plain_words
from ...model.music.piece import Piece
from ...model.music.steering import Steering
from ...model.revision.moving import reassign_tracks
from .steered import track_id_map


class TrackIdentity(NamedTuple):
    """The id, name and channel by which a track can be recognised."""

    id: str
    name: str = ""
    channel: int | None = None  # from 1

    @property
    def plain_name(self) -> str:
        return plain_words(self.name) or self.name.strip()


class Match(NamedTuple):
    """An old track or channel, paired with the new track that takes its settings."""

    old: TrackIdentity
    new: TrackIdentity
    is_sure: bool = True  # False for one of several tracks on a channel, which takes no steering


def matches(olds: Sequence[TrackIdentity], news: Sequence[TrackIdentity]) -> list[Match]:
    """Pair new tracks with old ones by name, or else by channel where no name conflicts."""
    by_name: dict[str, list[TrackIdentity]] = defaultdict(list)
    for old in olds:
        by_name[old.plain_name].append(old)
    found: dict[TrackIdentity, TrackIdentity] = {}
    taken = set[TrackIdentity]()
    for new in news:
        if new.plain_name and (same_name := by_name[new.plain_name]):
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
    steered = chain.from_iterable(vars(direction.steering).values())
    ids = dict.fromkeys((*direction.strips, *(x.track for x in steered)))
    return [
        TrackIdentity(key, direction.strip(key).name, int(key))
        for key in ids
        if key and key.isdecimal()
    ]


def in_later_version(settings: Direction, old: Piece, new: Piece, source: str) -> Direction:
    """Move each track's settings to its matching tracks in a new version of the piece.

    The settings of a track that has gone are kept, in case it returns.
    """
    new_ids = track_id_map(old, new, source) if settings.strips else {}
    if all(ids == [key] for key, ids in new_ids.items()):
        return settings
    strips = {key: strip for key, strip in settings.strips.items() if key not in new_ids}
    for key in new_ids.keys() & settings.strips.keys():
        # A name given in the panel would only hide the track's new one.
        strips |= {
            x: settings.strips[key] if x == key else replace(settings.strips[key], name="")
            for x in new_ids[key]
        }
    return replace(settings, strips=strips)


def map_to_tracks(
    direction: Direction, found: Sequence[Match], with_steering: bool = True
) -> Direction:
    """Return `direction` with its strips and steering moved to the matched new tracks."""
    strips = {}
    new_ids: dict[str, list[str]] = defaultdict(list)
    for old, new, is_sure in found:
        if strip := direction.strips.get(old.id):
            # A channel's name would only hide the track's own.
            strips[new.id] = replace(strip, name="") if new.name and new.id != old.id else strip
        new_ids[old.id] += [new.id] * is_sure

    steered = (x.track for items in vars(direction.steering).values() for x in items if x.track)
    steering = reassign_tracks(direction.steering, {key: new_ids[key] for key in steered})
    return Direction(direction.defaults, strips, steering if with_steering else Steering())
