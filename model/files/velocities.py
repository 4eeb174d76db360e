"""Writes Shorts' velocities into a MIDI file, and finds the played ones again, note by note.

A meta event in the file keeps them, and so does the record of the export. Thus Hairpin never
mistakes its own velocities for the user's playing, and a second run changes nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ..music.curve import Floats, index_ranges
from ..music.notes import in_time_order
from ..music.piece import MAX_PIECE_BEATS, Piece, Track
from ..revision import points
from ..revision.alignment import Run, align, shifted_by
from ..revision.points import Keys
from . import smf
from .track_channels import Route, TrackChannel, routed_events

# 7D is the manufacturer's number for non-commercial use. Then come the format's version, the port
# and the channel, and a row for each note. Version 1's has only the played and the new velocity.
_RECORD_PREFIX = smf.meta(smf.SEQUENCER_DATA, b"\x7dHairpin velocities")
_VERSION, _TICKS_A_BEAT = b"\x02", 960
_ROW = np.dtype([("start", ">u4"), ("bytes", "u1", 3)])  # the pitch, the played and the new
_SAME_BEATS, _NUDGE_BEATS, _DRAG_BEATS = 0.15, 0.3, 2.0  # how far a note may have been moved
_NEIGHBOURS = 3  # to each side, most of which must have Hairpin's velocity too
_SEQUENCE = 4  # velocities in a row, by which a track is found

# The version, the rows and the file's ticks a beat: by track, and port and channel.
Originals = dict[tuple[int, bytes], tuple[bytes, bytes, int]]
NoteSpan = tuple[int, int, int, int]


def read_originals(file: smf.MidiFile) -> Originals:
    """Return the records of velocities that Hairpin left in the file's meta events."""
    at = len(_RECORD_PREFIX)
    return {
        (index, data[at + 1 : at + 3]): (data[at : at + 1], data[at + 3 :], file.division)
        for index, track in enumerate(file.tracks)
        for _, data in track
        if data[0] == smf.META and data.startswith(_RECORD_PREFIX)
    }


def _route_key(route: Route) -> bytes:
    """Return the two bytes, port and channel, that identify a route in a velocity record."""
    return bytes((route.port % 256, route.channel))


def original_notes(part: TrackChannel, originals: Originals) -> list[NoteSpan]:
    """Return a track channel's notes, with the played velocity where Hairpin's remains."""
    version, rows, division = originals.get((part.track, _route_key(part.route)), (b"", b"", 1))
    if not rows or not part.spans:
        return part.spans
    notes = np.array(part.spans) / (division, division, 1, 1)
    if version == _VERSION and not len(rows) % _ROW.itemsize:
        stored = np.frombuffer(rows, _ROW)
        sent = np.column_stack((stored["start"] / _TICKS_A_BEAT, stored["bytes"] % 128))
    elif version == b"\x01" and len(rows) == 2 * len(notes):
        sent = np.column_stack((notes[:, [0, 2]], np.frombuffer(rows, "u1").reshape(-1, 2) % 128))
    else:
        return part.spans
    order, played = notes[:, 0].argsort(kind="stable"), np.zeros(len(notes), int)
    played[order] = _played_velocities(notes[order], in_time_order(sent))
    return [(*x[:3], old or x[3]) for x, old in zip(part.spans, played.tolist(), strict=True)]


class PlayedVelocities:
    """A search for the played velocities of some tracks, through one export after another."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self._tracks = tracks
        self._played = [np.zeros(len(track.notes), int) for track in tracks]  # 0 until found
        self._find_open_sequences()

    def _find_open_sequences(self) -> None:
        """Collect each track's sequences of velocities that no export has explained yet."""
        self._open = [
            np.unique(_sequences(track.notes[:, 3])[_sequences(played == 0) > 0])
            for track, played in zip(self._tracks, self._played, strict=True)
        ]
        self._all_open = points.merged(self._open)

    def may_be_in(self, sequences: Keys) -> bool:
        """Return whether an export with those `telling_sequences` is worth searching."""
        return bool(points.among(sequences, self._all_open).any())

    def search(self, exported: Mapping[str, Floats]) -> bool:
        """Find the notes that have an export's velocities. Return whether any is new.

        `exported` gives, by track id, each note's start, pitch, played and exported velocity.
        """
        telling = {key: telling_sequences([x]) for key, x in exported.items()}
        telling = {key: x for key, x in telling.items() if self.may_be_in(x)}
        is_news = False
        for track, played, wanted in zip(self._tracks, self._played, self._open, strict=True):
            keys = [
                key for key, x in telling.items() if len(wanted) and points.among(x, wanted).any()
            ]
            tune = np.unique(_sequences(track.notes[:, 2])) if keys else wanted
            shared = {x: points.among(_sequences(exported[x][:, 1]), tune).sum() for x in keys}
            # The best two, as tracks may have been merged.
            for key in sorted(keys, key=lambda x: (-shared[x], x != track.id))[:2]:
                found = _played_velocities(track.notes, exported[key]) * (played == 0)
                is_news |= bool(found.any())
                played += found
                if shared[key] >= len(track.notes):
                    break
        if is_news:
            self._find_open_sequences()
        return is_news

    def restored(self) -> Iterator[Track]:
        """Yield each track with the played velocities that were found."""
        for track, played in zip(self._tracks, self._played, strict=True):
            notes = np.column_stack(
                (track.notes[:, :3], np.where(played, played, track.notes[:, 3]))
            )
            yield track if np.array_equal(notes, track.notes) else replace(track, notes=notes)


def telling_sequences(exported: Iterable[Floats]) -> Keys:
    """Return the sequences of exported velocities in which Shorts changed one."""
    return points.merged(_sequences(x[:, 3])[_sequences(x[:, 2] != x[:, 3]) > 0] for x in exported)


def _sequences(values: np.ndarray) -> Keys:
    return window_keys(np.pad(values, _SEQUENCE - 1), _SEQUENCE)


def window_keys(values: np.ndarray, size: int) -> np.ndarray:
    """Return one integer for each `size` consecutive values of 0 to 127."""
    whole, count = values.astype(np.int64), max(len(values) - size + 1, 0)
    return reduce(np.add, (whole[at : at + count] << 7 * at for at in range(size)))


def _played_velocities(notes: Floats, sent: Floats) -> np.ndarray:
    """Return each note's played velocity if it still has the one that was sent, and otherwise 0."""
    if len(notes) == len(sent) and np.allclose(notes[:, [0, 2]], sent[:, :2], atol=0.01, rtol=0):
        runs = [shifted_by(0)]
    else:
        old, new = (
            Piece((Track("", notes=np.insert(x, 1, 0.1, axis=1), holds="drums"),))
            for x in (sent[:, [0, 1, 3]], notes[:, [0, 2, 3]])
        )
        # A few notes give no runs, but most likely stayed with the first of them or the last.
        shifts = 0, notes[0, 0] - sent[0, 0], notes[-1, 0] - sent[-1, 0]
        runs = [*align(old, new, ids_are_stable=True).runs, *map(shifted_by, shifts)]
    played, is_free = np.zeros(len(notes), int), np.ones(len(notes), bool)
    is_used = np.zeros(len(sent), bool)
    for run in runs:
        is_guess = run.old[-1] == MAX_PIECE_BEATS
        for was, now in _pairs(notes, sent, run, is_free, ~(is_used & is_guess)):
            played[now], is_used[was] = sent[was, 2], True
    return played


def _pairs(
    notes: Floats, sent: Floats, run: Run, is_free: np.ndarray, is_wanted: np.ndarray
) -> list[tuple[int, int]]:
    """Pair a run's wanted sent notes with free notes of that velocity, which are then taken."""
    inside = (sent[:, 0] > run.old[0] - _SAME_BEATS) & (sent[:, 0] < run.old[-1] - _SAME_BEATS)
    rows = np.flatnonzero(inside & is_wanted)
    places = run.place(sent[rows, 0])
    first, stop = notes[:, 0].searchsorted((places - _DRAG_BEATS, places + _DRAG_BEATS))
    at, now = index_ranges(first, stop - first)
    fits = is_free[now] & (notes[now, 3] == sent[rows[at], 3])
    was, now, apart = rows[at][fits], now[fits], np.abs(notes[now, 0] - places[at])[fits]
    intervals = (notes[now, 2] - sent[was, 1]).astype(int) + 128
    is_same = intervals == np.bincount(intervals[apart < _SAME_BEATS], minlength=1).argmax()
    is_likely = is_same | (apart < _NUDGE_BEATS)
    # One velocity may be Hairpin's by chance. So most notes nearby must be as it sent them, and
    # most of those that it changed.
    for some in (rows, rows[sent[rows, 2] != sent[rows, 3]]):
        sums = np.append(0, np.isin(some, was[is_same & (apart < _SAME_BEATS)]).cumsum())
        reach = np.add.outer((-_NEIGHBOURS, _NEIGHBOURS + 1), some.searchsorted(was))
        low, high = reach.clip(0, len(some))
        is_likely &= 2 * (sums[high] - sums[low]) > high - low
    pairs: dict[int, int] = {}
    order = np.flatnonzero(is_likely)[
        (apart + _SAME_BEATS * ~is_same)[is_likely].argsort(kind="stable")
    ]
    for old, new in zip(was[order].tolist(), now[order].tolist(), strict=True):
        if old not in pairs and is_free[new]:
            pairs[old], is_free[new] = new, False
    return list(pairs.items())


def with_velocities(
    file: smf.MidiFile, parts: Sequence[TrackChannel], played: Floats, velocities: np.ndarray
) -> smf.MidiFile:
    """Return the file with those velocities on one track's notes, and a record of the played ones.

    `parts` make up that track. The arrays have a value for each of its notes in time order.
    """
    spans = sorted(((span, part) for part in parts for span in part.spans), key=lambda x: x[0][:3])
    rows = np.column_stack((np.reshape([span for span, _ in spans], (-1, 4)), played, velocities))
    tracks = list(file.tracks)
    for part in parts:
        own = rows[[owner is part for _, owner in spans]].astype(int)
        stored = np.zeros(len(own), _ROW)
        stored["start"] = np.rint(own[:, 0] * _TICKS_A_BEAT / file.division)
        stored["bytes"] = own[:, [2, 4, 5]]
        route, at = _route_key(part.route), len(_RECORD_PREFIX) + 1
        records = [(0, _RECORD_PREFIX + _VERSION + route + stored.tobytes())] * bool(
            (own[:, 4] != own[:, 5]).any()
        )
        events = _events_with_velocities(
            replace(file, tracks=tracks), part, own[:, [0, 2, 5]].tolist()
        )
        records += [
            x for x in events if x[1].startswith(_RECORD_PREFIX) and x[1][at : at + 2] != route
        ]
        # The records stand first and in order, so that a second run writes the same bytes.
        tracks[part.track] = sorted(records) + [
            x for x in events if not x[1].startswith(_RECORD_PREFIX)
        ]
    return replace(file, tracks=tracks)


def _events_with_velocities(
    file: smf.MidiFile, part: TrackChannel, notes: Iterable[list[int]]
) -> smf.Track:
    """Return the events of the part's file track, with the notes' (tick, pitch, velocity)."""
    waiting: dict[tuple[int, int], list[int]] = defaultdict(list)
    for start, pitch, velocity in notes:
        waiting[start, pitch].append(velocity)
    events = []
    for route, tick, data in routed_events(file, part.track):
        is_note = route == part.route and data[0] & 0xF0 == smf.NOTE_ON and data[2]
        if is_note and waiting[tick, data[1]]:
            data = bytes((*data[:2], waiting[tick, data[1]].pop(0)))
        events.append((tick, data))
    return events
