"""Reads a MIDI file as a piece, and keeps where in the file each of its tracks came from."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..music.articulation import is_melodic
from ..music.controllers import CONTROL
from ..music.curve import Floats
from ..music.instruments import identify, is_drums_name, sustained_name
from ..music.keyswitches import is_outside
from ..music.notes import PITCH, START
from ..music.parts import mpe_zone
from ..music.piece import Marker, Piece, Track
from ..music.tempo import Meter, TempoMap
from . import smf
from .sounds import DRUM_CHANNEL, Sound, Synthesizer
from .track_channels import Route, TrackChannel, strands_of, text_of
from .velocities import as_played, read_originals

MIDI_SUFFIXES = (".mid", ".midi", ".smf", ".kar", ".rmi")
_ARTICULATIONS = 16
_REGION_OVERLAP_BEATS = 1.0
_BETWEEN_SEQUENCES_BEATS = 256  # format 2 holds separate pieces, which must not hear each other


class TrackLocation(NamedTuple):
    """The strands that make up one track of the piece."""

    playing: list[TrackChannel]  # several only where one synthesizer plays them on one channel
    silent: list[TrackChannel]  # with controllers for that channel, and no notes

    @property
    def route(self) -> Route:
        return self.playing[0].route

    @property
    def label(self) -> str:
        return " + ".join(
            f"track {x.track + 1}{f' {x.name!r}' if x.name else ''}, channel {x.route.channel + 1}"
            for x in self.playing
        )


class Song:
    def __init__(self, file: smf.MidiFile, name: str) -> None:
        self.file, self.name = file, name
        self.ticks_a_beat = float(file.division)
        if file.division & 0x8000:  # SMPTE ticks are fixed in seconds, so the tempo stays at 120
            frames = 256 - (file.division >> 8)
            self.ticks_a_beat = (
                (30 / 1.001 if frames == 29 else frames) * (file.division & 0xFF) / 2
            )
        self._starts_beats = [0.0]
        for track in file.tracks if file.format == 2 else ():
            length_beats = math.ceil(track[-1][0] / self.ticks_a_beat) if track else 0
            self._starts_beats.append(
                self._starts_beats[-1] + length_beats + _BETWEEN_SEQUENCES_BEATS
            )
        self._others = [[e for e in track if e[1][0] >= smf.SYSEX] for track in file.tracks]
        sysex = sorted(
            (self._beats(index, tick), data)
            for index, events in enumerate(self._others)
            for tick, data in events
            if data[0] == smf.SYSEX
        )
        self._synthesizer = Synthesizer(data for _, data in sysex)
        self._strands = [x for index in range(len(file.tracks)) for x in strands_of(file, index)]
        self._playing = [strand for strand in self._strands if strand.spans]
        self._originals = read_originals(file)
        self._routes: dict[Route, list[TrackChannel]] = defaultdict(list)
        for strand in self._strands:
            self._routes[strand.route].append(strand)
        self._sounds = {strand: self._sound(strand) for strand in self._strands}
        self._is_general = is_general = self._is_general_midi()
        self.sources, self._tempo_map = dict(self._sources(is_general)), self._tempo()
        tracks = _with_regions_joined([self._track(*entry) for entry in self.sources.items()])
        self.piece = Piece(tracks, self._tempo_map, self._markers(), is_general, tuple(sysex))
        self.piece.check_size(name)

    @classmethod
    def read(cls, path: Path) -> "Song":
        return cls(smf.read_file(path), str(path))

    def start_beats(self, track: int) -> float:
        """Where in the piece that track of the file has its tick 0."""
        return self._starts_beats[track if self.file.format == 2 else 0]

    def _beats(self, track: int, tick: int) -> float:
        return self.start_beats(track) + tick / self.ticks_a_beat

    def _sound(self, strand: TrackChannel) -> Sound:
        """Its own programs come first, since in a template each track has its own instrument."""
        if any(data[0] & 0xF0 == smf.PROGRAM for _, data in strand.events):
            return self._synthesizer.sound(strand.events, strand.spans)
        sharing = self._routes[strand.route]
        is_template = len(self._routes) < sum(bool(x.spans) for x in sharing)
        events = (e for x in sharing if not (is_template and x.spans) for e in x.events)
        return self._synthesizer.sound(sorted(events, key=lambda e: e[0]), strand.spans)

    def _is_general_midi(self) -> bool:
        """Its parts have programs, and channels of their own as far as the channels go round."""
        melodic = [x for x in self._playing if x.route.channel != DRUM_CHANNEL]
        programs = [self._sounds[strand].program for strand in melodic]
        channels = len({strand.route for strand in melodic})
        if len(melodic) > 1 and channels < max(2, min(len(melodic) / 3, 8)):
            return False
        stated = [program for program in programs if program is not None]
        if self._synthesizer.is_reset or not stated:
            return bool(stated)
        # A piano needs no program. And in a template, low programs count a patch's articulations.
        are_sounds = np.mean([program >= _ARTICULATIONS for program in set(stated)]) >= 0.5
        return len(self._playing) > 1 and 2 * len(stated) >= len(programs) and bool(are_sounds)

    def _sources(self, is_general_midi: bool) -> Iterator[tuple[str, TrackLocation]]:
        """Ids come from names and channels, so that a file which is exported again keeps them."""
        counts: Counter[str] = Counter()
        for strand in (x for x in self._strands if x.spans or _manages_mpe(x)):
            sharing = [other for other in self._routes[strand.route] if other.spans]
            silent = [other for other in self._routes[strand.route] if not other.spans]
            if not strand.spans or (len(sharing) > 1 and (not is_general_midi or _clash(sharing))):
                source = TrackLocation([strand], [])
            elif strand is sharing[0]:
                source = TrackLocation(sorted(sharing, key=lambda x: -len(x.spans)), silent)
            else:
                continue
            key = f"{source.playing[0].name}/{strand.route.channel + 1}"
            counts[key] += 1
            yield f"{key}/{counts[key]}", source

    def _track(self, track_id: str, source: TrackLocation) -> Track:
        lead, route = source.playing[0], source.route
        spans = (span for x in source.playing for span in as_played(x, self._originals))
        notes = np.array(sorted(spans, key=lambda span: span[:3]), dtype=float).reshape(-1, 4)
        notes[:, 1] = (notes[:, 1] - notes[:, 0]) / self.ticks_a_beat
        others = (e for x in sorted(source.playing + source.silent, key=_place) for e in x.events)
        rows = [(tick, x[0] & 0xF0, x[1], sum(x[2:])) for tick, x in sorted(others, key=_tick)]
        events: Floats = np.array(rows, dtype=float).reshape(-1, 4)
        for array in (notes, events):
            array[:, 0] = self.start_beats(lead.track) + array[:, 0] / self.ticks_a_beat
        markers = (m for x in source.playing for m in self._markers_in(x.track, for_all=False))
        return Track(
            track_id,
            lead.name,
            notes,
            events,
            16 * route.port + route.channel,
            self._program(lead),
            self._holds(lead, notes),
            lead.patch,
            tuple(sorted(markers, key=lambda marker: marker.beats)),
            origin=str(lead.track),
        )

    def _program(self, strand: TrackChannel) -> int | None:
        """Return the General MIDI sound that it asks for, if its program is meant as one."""
        program = self._sounds[strand].program
        if self._is_general:
            has_none = not any(data[0] & 0xF0 == smf.PROGRAM for _, data in strand.events)
            return 0 if program is None and has_none else program
        return None if strand.name and (program or 0) < _ARTICULATIONS else program

    def _holds(
        self, strand: TrackChannel, notes: Floats
    ) -> Literal["notes", "drums", "keyswitches"]:
        channel, said = strand.route.channel, self._sounds[strand].is_drums
        said = self._synthesizer.drum_channels.get(channel, said)
        by_channel = channel == DRUM_CHANNEL and self._is_in_kit(strand, notes)
        if is_drums_name(strand.name) or (by_channel if said is None else said):
            return "drums"
        siblings = [x for x in self._playing if x.track == strand.track and x is not strand]
        if (
            strand.spans
            and siblings
            and _only_switches(strand)
            and not all(map(_only_switches, siblings))
        ):
            return "keyswitches"
        return "notes"

    def _is_in_kit(self, strand: TrackChannel, notes: Floats) -> bool:
        """Judge a part on channel 10, which in a sample template is like any other channel."""
        if sustained_name(strand.name):  # a kit has a whistle and bells too, on a key or two
            has_kit = any(is_drums_name(x.name) for x in self._routes[strand.route])
            return (has_kit or self._is_general) and len(set(notes[:, PITCH])) <= 2
        if self._is_general or not strand.name or not len(notes):
            return True
        return not is_melodic(Track("", notes=notes).notes_s(self._tempo_map))

    def _markers(self) -> tuple[Marker, ...]:
        found = (m for index in range(len(self._others)) for m in self._markers_in(index, True))
        return tuple(sorted(found, key=lambda marker: marker.beats))

    def _markers_in(self, track: int, for_all: bool) -> Iterator[Marker]:
        """DAWs put the ruler's markers in the first track, or in one with no notes."""
        plays = any(strand.track == track for strand in self._playing)
        is_first = track == 0 and self.file.format != 2
        for tick, data in self._others[track]:
            if data[0] == smf.META and data[1] in (smf.MARKER, smf.CUE_POINT, smf.TEXT):
                is_text = data[1] == smf.TEXT
                if for_all == ((is_first and not plays) if is_text else (is_first or not plays)):
                    yield Marker(self._beats(track, tick), text_of(self.file, data))

    def _tempo(self) -> TempoMap:
        tempos = dict.fromkeys(self._starts_beats, 120.0)
        meters = {beats: Meter(beats) for beats in self._starts_beats}
        for index, events in enumerate(self._others):
            for tick, data in events:
                beats = self._beats(index, tick)
                if data[:2] == smf.meta(smf.TIME_SIGNATURE) and len(data) >= 4 and data[2]:
                    meters[beats] = Meter(beats, data[2], 2 ** min(data[3], 6))
                elif data[:2] == smf.meta(smf.TEMPO) and len(data) >= 5 and any(data[2:5]):
                    is_smpte = self.file.division & 0x8000
                    tempos[beats] = 120.0 if is_smpte else 60e6 / int.from_bytes(data[2:5])
        return TempoMap(tuple(sorted(tempos.items())), tuple(sorted(meters.values())))


def _manages_mpe(strand: TrackChannel) -> bool:
    controls = (data[1:] for _, data in strand.events if data[0] & 0xF0 == CONTROL)
    return bool(mpe_zone(strand.route.channel, controls))


def _with_regions_joined(tracks: list[Track]) -> tuple[Track, ...]:
    """Give one origin to tracks of one name and channel that follow each other.

    Logic exports each region of a track as a track of its own.
    """
    for index, (before, track) in enumerate(pairwise(list(tracks)), 1):
        is_alike = track.name and (track.name, track.channel) == (before.name, before.channel)
        starts = track.notes[:1, START]
        if is_alike and (starts > before.notes[-1:, START].max(initial=0)).any():
            is_next = starts[0] > before.end_beats - _REGION_OVERLAP_BEATS
            tracks[index] = replace(track, origin=tracks[index - 1].origin) if is_next else track
    return tuple(tracks)


def _clash(sharing: list[TrackChannel]) -> bool:
    """Whether they ask for different sounds from the start, which one synthesizer cannot give."""
    first_note = min(strand.spans[0][0] for strand in sharing)
    set_ups = (
        [data for tick, data in x.events if data[0] & 0xF0 == smf.PROGRAM and tick <= first_note]
        for x in sharing
    )
    return len({programs[-1] for programs in set_ups if programs}) > 1


def _tick(event: smf.Event) -> int:
    return event[0]


def _place(strand: TrackChannel) -> int:
    return strand.track


def _only_switches(strand: TrackChannel) -> bool:
    pitches = np.array([span[2] for span in strand.spans])
    return bool(is_outside(pitches, identify(strand.name), strand.name).all())


def files_in(folder: Path, suffixes: Sequence[str] = MIDI_SUFFIXES) -> list[Path]:
    """In every subfolder, without the hidden twins that macOS leaves on foreign disks."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))
