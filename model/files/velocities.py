"""Writes new velocities into a MIDI file, and keeps the originals in a meta event.

A file that is read again gets the original velocities, so that Hairpin never mistakes its own for
the user's playing, and a second run changes nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from . import smf
from .track_channels import Route, TrackChannel, routed_events

# 7D is the manufacturer's number for non-commercial use. The last byte is the format's version.
# Then come the port and the channel, and an old and a new velocity for each note in order.
_RECORD_PREFIX = smf.meta(smf.SEQUENCER_DATA, b"\x7dHairpin velocities\x01")

Originals = dict[tuple[int, bytes], bytes]  # the pairs, by track, and port and channel
NoteSpan = tuple[int, int, int, int]


def read_originals(file: smf.MidiFile) -> Originals:
    """Return the (original, new) velocity pairs that Hairpin recorded in the file's meta events."""
    size = len(_RECORD_PREFIX)
    return {
        (index, data[size : size + 2]): data[size + 2 :]
        for index, track in enumerate(file.tracks)
        for _, data in track
        if data[0] == smf.META and data.startswith(_RECORD_PREFIX)
    }


def _route_key(route: Route) -> bytes:
    """Return the two bytes, port and channel, that identify a route in a velocity record."""
    return bytes((route.port % 256, route.channel))


def original_notes(part: TrackChannel, originals: Originals) -> list[NoteSpan]:
    """Return a track channel's notes, with the original velocity where Hairpin's remains."""
    pairs = originals.get((part.track, _route_key(part.route)), b"")
    if len(pairs) != 2 * len(part.spans):
        return part.spans
    return [
        (start, end, pitch, old if velocity == new and 0 < old < 128 else velocity)
        for (start, end, pitch, velocity), old, new in zip(
            part.spans, pairs[::2], pairs[1::2], strict=True
        )
    ]


def with_velocities(
    file: smf.MidiFile, parts: Sequence[TrackChannel], velocities: np.ndarray
) -> smf.MidiFile:
    """Return the file with new velocities on one track's notes, and a record of the originals.

    `parts` make up that track, and `velocities` has a value for each of its notes in time order.
    """
    originals, tracks = read_originals(file), list(file.tracks)
    played = [(span, part) for part in parts for span in original_notes(part, originals)]
    played.sort(key=lambda each: each[0][:3])
    for part in parts:
        own = [
            (x, int(new))
            for (x, owner), new in zip(played, velocities, strict=True)
            if owner is part
        ]
        head = _RECORD_PREFIX + _route_key(part.route)
        record = head + bytes(byte for span, new in own for byte in (span[3], new))
        events = [x for x in _events_with_velocities(file, part, own) if not x[1].startswith(head)]
        # The records stand first and in order, so that a second run writes the same bytes.
        records = sorted([(0, record), *(x for x in events if x[1].startswith(_RECORD_PREFIX))])
        rest = [event for event in events if not event[1].startswith(_RECORD_PREFIX)]
        is_changed = any(span[3] != new for span, new in own)
        tracks[part.track] = [x for x in records if is_changed or x[1] != record] + rest
    return replace(file, tracks=tracks)


def _events_with_velocities(
    file: smf.MidiFile, part: TrackChannel, notes: Iterable[tuple[NoteSpan, int]]
) -> smf.Track:
    """Return the events of the part's file track, with each of `notes` given its new velocity."""
    waiting: dict[tuple[int, int], list[int]] = defaultdict(list)
    for (start, _, pitch, _), velocity in notes:
        waiting[start, pitch].append(velocity)
    events = []
    for route, tick, data in routed_events(file, part.track):
        is_note = route == part.route and data[0] & 0xF0 == smf.NOTE_ON and data[2]
        if is_note and waiting[tick, data[1]]:
            data = bytes((*data[:2], waiting[tick, data[1]].pop(0)))
        events.append((tick, data))
    return events
