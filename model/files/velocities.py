"""Writes new velocities into a MIDI file, with the old ones beside them in a meta event.

A file that comes back is read with the old velocities, so that Hairpin never takes its own for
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
_HEAD = smf.meta(smf.SEQUENCER_DATA, b"\x7dHairpin velocities\x01")

Originals = dict[tuple[int, bytes], bytes]  # the pairs, by track, and port and channel
NoteSpan = tuple[int, int, int, int]


def read_originals(file: smf.MidiFile) -> Originals:
    size = len(_HEAD)
    return {
        (index, data[size : size + 2]): data[size + 2 :]
        for index, track in enumerate(file.tracks)
        for _, data in track
        if data[0] == smf.META and data.startswith(_HEAD)
    }


def _key(route: Route) -> bytes:
    return bytes((route.port % 256, route.channel))


def as_played(strand: TrackChannel, originals: Originals) -> list[NoteSpan]:
    """Return a strand's notes, with the old velocity on each that still has Hairpin's."""
    pairs = originals.get((strand.track, _key(strand.route)), b"")
    if len(pairs) != 2 * len(strand.spans):
        return strand.spans
    return [
        (start, end, pitch, old if velocity == new and 0 < old < 128 else velocity)
        for (start, end, pitch, velocity), old, new in zip(
            strand.spans, pairs[::2], pairs[1::2], strict=True
        )
    ]


def with_velocities(
    file: smf.MidiFile, strands: Sequence[TrackChannel], velocities: np.ndarray
) -> smf.MidiFile:
    """Return the file with these velocities on the notes of the strands that make up one track."""
    originals, tracks = read_originals(file), list(file.tracks)
    played = [(span, strand) for strand in strands for span in as_played(strand, originals)]
    played.sort(key=lambda each: each[0][:3])
    for strand in strands:
        own = [
            (x, int(new))
            for (x, whose), new in zip(played, velocities, strict=True)
            if whose is strand
        ]
        head = _HEAD + _key(strand.route)
        record = head + bytes(byte for span, new in own for byte in (span[3], new))
        events = [x for x in _changed(file, strand, own) if not x[1].startswith(head)]
        # The records stand first and in order, so that a second run writes the same bytes.
        records = sorted([(0, record), *(x for x in events if x[1].startswith(_HEAD))])
        rest = [event for event in events if not event[1].startswith(_HEAD)]
        is_changed = any(span[3] != new for span, new in own)
        tracks[strand.track] = [x for x in records if is_changed or x[1] != record] + rest
    return replace(file, tracks=tracks)


def _changed(
    file: smf.MidiFile, strand: TrackChannel, notes: Iterable[tuple[NoteSpan, int]]
) -> smf.Track:
    waiting: dict[tuple[int, int], list[int]] = defaultdict(list)
    for (start, _, pitch, _), velocity in notes:
        waiting[start, pitch].append(velocity)
    events = []
    for route, tick, data in routed_events(file, strand.track):
        is_note = route == strand.route and data[0] & 0xF0 == smf.NOTE_ON and data[2]
        if is_note and waiting[tick, data[1]]:
            data = bytes((*data[:2], waiting[tick, data[1]].pop(0)))
        events.append((tick, data))
    return events
