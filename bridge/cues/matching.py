"""Finds a cue's tracks again in another piece, and carries their choices over."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from ...model.music.direction import Direction
from ...model.music.names import plain_words
from ...model.music.piece import Piece, Track
from ...model.music.steering import Lock, Steering


class Known(NamedTuple):
    """What a track can be recognised by."""

    id: str
    name: str = ""
    channel: int | None = None  # from 1

    @classmethod
    def of(cls, track: Track) -> "Known":
        return cls(track.id, track.name, track.channel + 1)

    @property
    def plain_name(self) -> str:
        return plain_words(self.name) or self.name.strip()


class Match(NamedTuple):
    old: Known
    new: Known
    is_sure: bool = True  # or it is one of several tracks on a channel, and takes no steering


def matches(olds: Sequence[Known], news: Sequence[Known], by_id: bool) -> list[Match]:
    """By id, else by name, else by channel where that is not another track's."""
    by_name: dict[str, list[Known]] = defaultdict(list)
    for old in olds:
        by_name[old.plain_name].append(old)
    with_id = {old.id: old for old in olds} if by_id else {}
    found = {new: with_id[new.id] for new in news if new.id in with_id}
    taken = set(found.values())
    for new in news:
        if new not in found and new.plain_name and (namesakes := by_name[new.plain_name]):
            found[new] = min(namesakes, key=lambda old: (old in taken, old.channel != new.channel))
            taken.add(found[new])
    result = [Match(old, new) for new, old in found.items()]
    sharing = Counter(new.channel for new in news)
    for new in news:
        if new not in found and new.channel:
            there = [old for old in olds if old.channel == new.channel]
            if len(there) == 1 and there[0] not in taken and not (there[0].name and new.name):
                result.append(Match(there[0], new, sharing[new.channel] == 1))
    return result


def known_tracks(direction: Direction, piece: Piece | None) -> list[Known]:
    """Return the piece's tracks or else the channels, and all that `direction` speaks of."""
    steered = chain.from_iterable(vars(direction.steering).values())
    ids = [key for key in dict.fromkeys((*direction.strips, *(x.track for x in steered))) if key]
    if piece is None:
        return [Known(key, direction.strip(key).name, int(key)) for key in ids if key.isdecimal()]
    present = {track.id: Known.of(track) for track in piece.tracks}
    return [*present.values(), *(Known(key) for key in ids if key not in present)]


def in_later_version(direction: Direction, old: Piece, new: Piece) -> Direction:
    """Carry the choices over to the new tracks. One that has gone keeps its choices, for later."""
    known, now = known_tracks(direction, old), [*map(Known.of, new.tracks)]
    found = matches(known, now, by_id=True)
    if all(match.old.id == match.new.id for match in found):
        return direction
    settled = {match.old.id for match in found} | {track.id for track in now}
    gone = [each for each in known if each.id not in settled]
    return carried(direction, found + matches(gone, gone, by_id=True))


def carried(direction: Direction, found: Sequence[Match], with_steering: bool = True) -> Direction:
    strips = {}
    heirs: dict[str | None, list[str | None]] = defaultdict(list, {None: [None]})
    for old, new, is_sure in found:
        if strip := direction.strips.get(old.id):
            # A channel's name would only hide the track's own.
            strips[new.id] = replace(strip, name="") if new.name and new.id != old.id else strip
        heirs[old.id] += [new.id] * is_sure

    def moved(items: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(_moved(item, heir) for item in items for heir in heirs[item.track])

    steering = Steering(*map(moved, vars(direction.steering).values()))
    return Direction(direction.defaults, strips, steering if with_steering else Steering())


def _moved(item: Any, track: Any) -> Any:
    if item.track == track:
        return item
    return replace(item, track=track) if isinstance(item, Lock) else item._replace(track=track)
