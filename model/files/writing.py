"""Writes a performance into the MIDI file that it came from, or into a new one."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..curves.excerpt import excerpt
from ..curves.performance import Lane, Performance
from ..music.controllers import CONTROL, RESET_CONTROLLERS
from ..music.curve import Curve, Floats
from ..music.notes import VELOCITY, Note
from ..music.piece import Piece, Span, Track
from ..music.tempo import Bar, TempoMap
from . import smf
from .song import Song
from .track_channels import routed_events
from .velocities import with_velocities

TICKS_A_BEAT = 960  # in the files that we make


class Excerpt(NamedTuple):
    """The tracks and span to export, and whether to include their notes."""

    track_ids: Collection[str] | None = None  # None is all
    with_notes: bool = True
    span_beats: Span | None = None

    def cut(self, piece: Piece, performance: Performance) -> tuple[Piece, Performance]:
        """Return the piece and its performance, cut to the tracks and the span."""
        return excerpt(piece, performance, self.track_ids, self.span_beats)


EVERYTHING = Excerpt()


def song_with_curves(
    song: Song,
    performance: Performance,
    chosen: Excerpt = EVERYTHING,
    keeps_shorts: Collection[str] = (),
) -> smf.MidiFile:
    """Return the song's MIDI file with the performance's curves and velocities written in.

    Each lane replaces what its track held on those controllers. If tracks or a span are chosen, the
    result is a new file from `file_of`. Without the notes, only curves and meta events remain.
    A track with no new velocities gets its played ones, unless its id is in `keeps_shorts`.
    """
    track_ids, with_notes, span_beats = chosen
    if track_ids is not None or span_beats:
        return file_of(song.piece, performance, chosen, is_for_daw=True)
    driven: dict[int, set[object]] = defaultdict(set)
    added: dict[int, smf.Track] = defaultdict(list)
    channels: dict[int, int] = {}  # one for each track of the file
    first_regions = _first_regions(song.piece)
    for track in song.piece.tracks:
        source, lanes = song.sources[track.id], performance.of(track.id).lanes.values()
        for part in source.playing + source.silent:
            driven[part.track] |= {(part.route, n) for x in lanes for n in x.controllers}
        channels |= {part.track: part.route.channel for part in source.playing}
        index = source.playing[0].track
        for lane in lanes:
            beats, values = _lane_points(lane, track, song.piece.tempo, with_notes)
            ticks = _ticks(beats - song.start_beats(index), song.ticks_a_beat)
            added[index] += _lane_events(lane, track, ticks, values, track in first_regions)
    file = song.file
    for track in song.piece.tracks if with_notes else ():
        parts, played = song.sources[track.id].playing, track.notes[:, VELOCITY]
        velocities = performance.of(track.id).velocities
        spans = sorted((span for part in parts for span in part.spans), key=lambda span: span[:3])
        # A file that came back may hold Shorts' velocities, though Shorts is now off.
        is_stale = track.id not in keeps_shorts and [x[3] for x in spans] != played.tolist()
        if velocities is not None or is_stale:
            file = with_velocities(
                file, parts, played, played if velocities is None else velocities
            )
    tracks = []
    for index in range(len(file.tracks)):
        kept = [
            (tick, data)
            for route, tick, data in routed_events(file, index)
            if not (data[0] & 0xF0 == CONTROL and (route, data[1]) in driven[index])
            and (with_notes or data[0] == smf.META)
        ]
        events = _merged(kept, added[index])
        tracks.append(
            _with_event_at_start(events, channels[index]) if index in channels else events
        )
    return dataclasses.replace(song.file, tracks=tracks)


def _with_event_at_start(events: smf.Track, channel: int) -> smf.Track:
    """Add a centred pitch bend at tick 0 if no channel event is there: Logic strips silence."""
    has_one = any(data[0] < smf.SYSEX for tick, data in events if not tick)
    return events if has_one else [*events, (0, bytes((smf.PITCH_BEND | channel, 0, 64)))]


def _first_regions(piece: Piece) -> set[Track]:
    """Return the first region of each DAW track and channel, where regions are separate tracks."""
    return set({(x.origin or x.id, x.channel): x for x in reversed(piece.tracks)}.values())


def file_of(
    piece: Piece, performance: Performance, chosen: Excerpt = EVERYTHING, is_for_daw: bool = False
) -> smf.MidiFile:
    """Return a new MIDI file of the piece and its curves: a tempo track, then the chosen tracks.

    A span keeps its position from bar 1. For a DAW, every track has an event at bar 1.
    """
    _, with_notes, span_beats = chosen
    piece, performance = chosen.cut(with_set_velocities(piece, performance), performance)
    tempo_track = _tempo_events(piece.tempo) + _text_events(smf.MARKER, piece.markers)
    if with_notes:
        tempo_track += [(_ticks(np.array([beats]))[0], data) for beats, data in piece.sysex]
    tracks = [sorted(tempo_track, key=lambda event: event[0])]
    opening = _first_regions(piece) if is_for_daw and not span_beats else set()
    for track in piece.tracks:
        lanes, ours = performance.of(track.id).lanes.values(), []
        for lane in lanes:
            beats, values = _lane_points(lane, track, piece.tempo, with_notes)
            ours += _lane_events(lane, track, _ticks(beats), values, track in opening)
        events = [(0, smf.meta(smf.TRACK_NAME, track.name.encode()))] * bool(track.name)
        events += [(0, smf.meta(smf.PORT, bytes([track.channel // 16])))] * (track.channel > 15)
        if with_notes:
            driven = [number for lane in lanes for number in lane.controllers]
            events += _text_events(smf.TEXT, track.markers) + _played_events(track, driven)
        events = _merged(sorted(events, key=lambda event: event[0]), ours)
        tracks.append(_with_event_at_start(events, track.channel % 16) if is_for_daw else events)
    return smf.MidiFile(1, TICKS_A_BEAT, tracks)


def compose(
    notes: Sequence[Note],
    controls: Mapping[int, Sequence[tuple[float, int]]],
    bars: Sequence[Bar] = (),
    name: str = "",
    channel: int = 0,
) -> smf.MidiFile:
    """Build a one-part MIDI file from notes and controllers' (time, value) pairs, in seconds."""
    tempo, rows = TempoMap.of_bars(bars), np.array(notes, dtype=float).reshape(-1, 4)
    starts, ends = tempo.beats([rows[:, 0], rows[:, 0] + rows[:, 1]])
    rows[:, 0], rows[:, 1] = starts, ends - starts
    events = np.array(
        [(at_s, CONTROL, n, value) for n, points in controls.items() for at_s, value in points],
        dtype=float,
    ).reshape(-1, 4)
    events[:, 0] = tempo.beats(events[:, 0])
    return file_of(Piece((Track(name, name, rows, events, channel),), tempo), Performance())


def with_set_velocities(piece: Piece, performance: Performance) -> Piece:
    """Return the piece with the velocities that the performance gives it."""
    tracks = []
    for track in piece.tracks:
        if (velocities := performance.of(track.id).velocities) is not None:
            notes = np.column_stack((track.notes[:, :VELOCITY], velocities))
            track = dataclasses.replace(track, notes=notes)
        tracks.append(track)
    return dataclasses.replace(piece, tracks=tuple(tracks))


def _ticks(beats: Floats, ticks_a_beat: float = TICKS_A_BEAT) -> list[int]:
    """Convert beats to ticks, rounding down but tolerating float error just below a tick."""
    return np.floor(np.maximum(beats, 0) * ticks_a_beat + 0.05).astype(int).tolist()


def _lane_points(
    lane: Lane, track: Track, tempo: TempoMap, after_resets: bool
) -> tuple[Floats, Floats]:
    """Return a lane's beats and values. `after_resets` resends the value after CC 121 resets."""
    sent = Curve(tempo.beats(lane.messages.times_s), lane.messages.values)
    resets = tempo.beats(track.controller(RESET_CONTROLLERS, tempo).times_s)
    resets = resets[(resets >= sent.times_s[0]) & (resets < track.end_beats) & after_resets]
    places = sent.times_s.searchsorted(resets, side="right")
    values = np.insert(sent.values, places, sent.held_at(resets))
    return np.insert(sent.times_s, places, resets), values


@cache
def _control_messages(status: int, controller: int) -> list[bytes]:
    """Return the 128 control-change messages for that status and controller, indexed by value."""
    return [bytes((status, controller, value)) for value in range(128)]


def _lane_events(
    lane: Lane, track: Track, ticks: list[int], values: Floats, opens_at_0: bool
) -> smf.Track:
    """Return a lane's control-change events. `opens_at_0` moves the first to tick 0."""
    points = dict(zip(ticks, values.astype(int).tolist(), strict=True))
    if opens_at_0:
        points[0] = points.pop(ticks[0])
    tables = [
        _control_messages(CONTROL | track.channel % 16, number) for number in lane.controllers
    ]
    return [(tick, table[value]) for table in tables for tick, value in points.items()]


def _merged(track: smf.Track, ours: smf.Track) -> smf.Track:
    """Merge our events into a track by tick, each just before its channel's note-ons there."""
    if not ours:
        return track
    first_note: dict[tuple[int, int], int] = {}  # by tick and channel
    for index, (tick, data) in enumerate(track):
        if data[0] & 0xF0 == smf.NOTE_ON and data[2]:
            first_note.setdefault((tick, data[0] & 0x0F), index)
    events, last = track + ours, len(track)
    ticks, places = np.fromiter(map(itemgetter(0), events), int), np.arange(len(events)) * 1.0
    for index in (last + np.flatnonzero(np.isin(ticks[last:], ticks[:last]))).tolist():
        tick, data = events[index]
        places[index] = first_note.get((tick, data[0] & 0x0F), index) - 0.5
    return [events[index] for index in np.lexsort((places, ticks)).tolist()]


def _played_events(track: Track, driven: list[int]) -> smf.Track:
    """Return a track's notes and other events as MIDI, without the controllers in `driven`.

    A stable sort by tick then puts note-offs first and note-ons last within each tick.
    """
    channel, notes, others = track.channel % 16, track.notes, track.events
    others = others[(others[:, 1] != CONTROL) | ~np.isin(others[:, 2], driven)]
    starts, ends = _ticks(notes[:, 0]), _ticks(notes[:, 0] + notes[:, 1])
    keys = notes[:, 2:].astype(int).tolist()
    events = [
        (max(end, start + 1), bytes((smf.NOTE_OFF | channel, pitch, 0)))
        for start, end, (pitch, _) in zip(starts, ends, keys, strict=True)
    ]
    messages = others[:, 1:].astype(int).tolist()
    for tick, (kind, *data) in zip(_ticks(others[:, 0]), messages, strict=True):
        events.append((tick, bytes((kind | channel, *data[: smf.data_bytes(kind)]))))
    return events + [
        (at, bytes((smf.NOTE_ON | channel, *key))) for at, key in zip(starts, keys, strict=True)
    ]


def _text_events(kind: int, markers: Sequence[tuple[float, str]]) -> smf.Track:
    """Return a text meta event of that kind for each (beats, text) marker."""
    return [(_ticks(np.array([at]))[0], smf.meta(kind, text.encode())) for at, text in markers]


def _tempo_events(tempo: TempoMap) -> smf.Track:
    events = [
        (beats, smf.TIME_SIGNATURE, bytes((numerator, denominator.bit_length() - 1, 24, 8)))
        for beats, numerator, denominator in tempo.meters
    ]
    for beats, bpm in tempo.tempos:
        events.append((beats, smf.TEMPO, min(max(round(60e6 / bpm), 1), 2**24 - 1).to_bytes(3)))
    return [(round(beats * TICKS_A_BEAT), smf.meta(kind, data)) for beats, kind, data in events]
