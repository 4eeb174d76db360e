"""Chooses among a cue's passes: which are committed, which are followed, and which may go."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...common import limits
from .laps import Fingerprint, fingerprint_of
from .played import Pass
from .replay import is_alike
from .song import song_of

_NEARLY_ALL = 0.85
_ALIKE_BEATS = 0.04
_fingerprints: WeakKeyDictionary[Pass, Fingerprint] = WeakKeyDictionary()


def in_use(
    passes: Sequence[Pass], forgotten: Collection[tuple[str, str]], memory_off: Collection[str]
) -> tuple[Pass, ...]:
    """Return the passes without forgotten (pass key, track) pairs, or tracks played memory off.

    While a track is in `memory_off`, its last such pass is kept instead, and its others hidden.
    """
    stand_ins = {
        track_id: each.key
        for each in passes
        for track_id in each.temporary & each.played_ids
        if track_id in memory_off and (each.key, track_id) not in forgotten
    }

    def is_hidden(played: Pass, track_id: str) -> bool:
        if track_id in stand_ins:
            return stand_ins[track_id] != played.key
        return track_id in played.temporary or (played.key, track_id) in forgotten

    parts = (x.without({t.id for t in x.piece.tracks if is_hidden(x, t.id)}) for x in passes)
    return tuple(each for each in parts if each.played_ids)


def latest(passes: Sequence[Pass]) -> dict[str, Pass]:
    """Return each track's latest pass. A few tried-out notes do not displace a longer one."""
    found: dict[str, Pass] = {}
    for each in passes:
        for track_id in each.played_ids:
            old = found.get(track_id)
            if not (old and each.is_only_a_try(track_id, old)):
                found[track_id] = each
    return found


def needed(passes: Sequence[Pass]) -> set[str]:
    """Return the keys of the passes that supply the song or a default commit."""
    return {*song_of(passes).keys, *(each.key for each in latest(passes).values())}


def within_limits(passes: Sequence[Pass], kept_keys: Collection[str]) -> tuple[Pass, ...]:
    """Drop the oldest passes past the limits on memory, but none of `kept_keys`."""
    kept: list[Pass] = []
    notes, seconds, counts = Counter[str](), 0.0, Counter[bool]()
    for each in reversed(passes):
        if each.key in kept_keys:
            kept.append(each)
        elif each.played_ids - each.temporary:
            more = notes + Counter({track.id: len(track.notes) for track in each.piece.tracks})
            length_s = 0 if each.in_song else float(each.piece.tempo.seconds(each.piece.end_beats))
            most = limits.SUPERSEDED_SONG_PASSES if each.in_song else limits.REMEMBERED_PASSES
            counts[each.in_song] += 1
            notes, seconds = more, seconds + length_s
            is_small = max(notes[key] for key in each.played_ids) <= limits.REMEMBERED_NOTES
            if is_small and seconds <= limits.REMEMBERED_S and counts[each.in_song] <= most:
                kept.append(each)
    return tuple(reversed(kept))


class Followed(NamedTuple):
    """A lap that the note process should recognise."""

    lap: Pass
    played_at: float  # when it, or a part of it, was last played
    lap_s: float | None  # after how long it began again, when it last did


def laps_to_follow(passes: Sequence[Pass]) -> list[Followed]:
    """Return the recorded music that live playing is compared with, the newest first.

    Each item is a lap: one time through a loop, or a whole pass that did not repeat. Of music that
    was played several times, only the latest version is listed.
    """
    found: list[Followed] = []
    for played in (each for each in passes if not each.in_song):
        for lap in played.laps:
            if lap not in _fingerprints:
                _fingerprints[lap] = fingerprint_of(lap.piece)
            if lap.is_open or not (fingerprint := _fingerprints[lap]).pitches:
                continue
            lap_s = None if lap is played.laps[-1] else float(lap.piece.tempo.seconds(lap.span[1]))
            if same := next((old for old in found if _repeats(lap, old.lap)), None):
                found.remove(same)
                is_whole = len(fingerprint.pitches) == len(_fingerprints[same.lap].pitches)
                lap, lap_s = same.lap, (is_whole and lap_s) or same.lap_s
            else:
                found = [old for old in found if not _replaces(fingerprint, _fingerprints[old.lap])]
            found.insert(0, Followed(lap, played.played_at, lap_s))
    return found


def _repeats(new: Pass, old: Pass) -> bool:
    """Return whether `new` is a part of `old`, or the whole of it with nothing changed."""
    if not _fingerprints[new].with_velocities <= _fingerprints[old].with_velocities:
        return False
    if _fingerprints[new].note_count < _fingerprints[old].note_count:
        return True
    tracks = new.piece.tracks
    seconds = [float(x.piece.tempo.seconds(old.span[1])) for x in (new, old)]
    return abs(seconds[0] - seconds[1]) < 0.04 and all(
        track.id in old.played_ids and is_alike(track, old.piece.track(track.id), _ALIKE_BEATS)
        for track in tracks
    )


def _replaces(new: Fingerprint, old: Fingerprint) -> bool:
    """Return whether the new lap contains nearly all of the old one's pitch patterns."""
    return len(old.pitches & new.pitches) >= _NEARLY_ALL * len(old.pitches)
