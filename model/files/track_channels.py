"""Splits a MIDI file's tracks by port and channel, and pairs their note-ons and note-offs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..music.held import HeldNotes
from . import smf

_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # names are printed, to a terminal


class Route(NamedTuple):
    """The destination of a channel message: its sequence, port and channel."""

    sequence: int  # the track's index in format 2, and otherwise 0
    port: int
    channel: int


@dataclass(eq=False)
class TrackChannel:
    """The notes and other events on one channel of one track of a MIDI file."""

    track: int  # from 0
    route: Route
    name: str = ""
    patch: str = ""
    # Each note's start tick, end tick, pitch and velocity.
    spans: list[tuple[int, int, int, int]] = field(default_factory=list)
    events: smf.Track = field(default_factory=list)  # all but the notes


def text_of(file: smf.MidiFile, data: bytes) -> str:
    """Return a meta event's text, on one line."""
    return " ".join(_CONTROL_CODES.sub(" ", data[2:].decode(file.encoding, "replace")).split())


def routed_events(file: smf.MidiFile, index: int) -> Iterator[tuple[Route | None, int, bytes]]:
    """Yield (route, tick, bytes) for each event of a track. Meta and sysex events have route None.

    The first port named applies from the start, since notation programs write it after the set-up.
    """
    sequence, track = index if file.format == 2 else 0, file.tracks[index]
    ports = {data: _port(file, data) for _, data in track if data[0] == smf.META}
    port = next((port for port in ports.values() if port is not None), 0)
    routes = [Route(sequence, port, channel) for channel in range(16)]
    for tick, data in track:
        if data[0] < smf.SYSEX:
            yield routes[data[0] & 0x0F], tick, data
            continue
        if (named := ports.get(data)) is not None:
            routes = [Route(sequence, named, channel) for channel in range(16)]
        yield None, tick, data


def _port(file: smf.MidiFile, data: bytes) -> int | None:
    """Return the port that a port or device-name meta event selects, or None for other events."""
    if data[1] == smf.DEVICE_NAME:
        return file.devices.index(data)
    return data[2] if data[1] == smf.PORT and len(data) > 2 else None


def track_channels_of(file: smf.MidiFile, index: int) -> list[TrackChannel]:
    """Split a file's track into a named `TrackChannel` for each route that it uses."""
    parts: dict[Route, TrackChannel] = {}
    held: dict[Route, HeldNotes[tuple[int, int, int]]] = defaultdict(HeldNotes)
    # By channel, with None for the whole track. A channel prefix says whose the next texts are.
    names: dict[tuple[int, int | None], str] = {}
    prefix = None
    for route, tick, data in routed_events(file, index):
        if route is None:
            if data[:2] == smf.meta(smf.CHANNEL_PREFIX) and len(data) > 2:
                prefix = data[2]
            elif data[0] == smf.META and data[1] in (smf.TRACK_NAME, smf.INSTRUMENT_NAME):
                names[data[1], prefix] = names.get((data[1], prefix)) or text_of(file, data)
            continue
        if not (part := parts.get(route)):
            part = parts[route] = TrackChannel(index, route)
        prefix, kind = None, data[0] & 0xF0
        if kind > smf.NOTE_ON:
            part.events.append((tick, data))
            continue
        if kind == smf.NOTE_ON and data[2]:
            ended = held[route].press(data[1], (tick, data[1], data[2]))
        else:
            ended = held[route].release(data[1])
        for start, pitch, velocity in ended:
            part.spans.append((start, tick, pitch, velocity))
    for route, never_ended in held.items():
        end = file.tracks[index][-1][0]
        parts[route].spans += [(start, end, pitch, force) for start, pitch, force in never_ended]
    playing = sum(bool(part.spans) for part in parts.values())
    # In a file of one track, the name over several channels is the song's title.
    is_title = len(file.tracks) == 1 and playing > 1
    for part in parts.values():
        part.spans.sort()
        name, part.patch = (
            names.get((kind, part.route.channel))
            or ("" if is_title else next((x for (k, _), x in names.items() if k == kind), ""))
            for kind in (smf.TRACK_NAME, smf.INSTRUMENT_NAME)
        )
        part.name = name or part.patch
    return [parts[route] for route in sorted(parts)]
