"""Reads a MIDI file as a piece, and records where in the file each of its tracks came from."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..music.articulation import is_melodic
from ..music.controllers import CONTROL
from ..music.curve import Floats
from ..music.instruments import identify, is_drums_name, is_sustained_name
from ..music.keyswitches import is_outside
from ..music.notes import PITCH, START
from ..music.parts import mpe_zone
from ..music.piece import Marker, Piece, Track
from ..music.tempo import Meter, TempoMap
from . import smf
from .sounds import DRUM_CHANNEL, Sound, SysexSetup
from .track_channels import Route, TrackChannel, text_of, track_channels_of
from .velocities import original_notes, read_originals

MIDI_SUFFIXES = (".mid", ".midi", ".smf", ".kar", ".rmi")
_ARTICULATION_PROGRAMS = 16  # programs below this may select a sampler's articulations
_REGION_OVERLAP_BEATS = 1.0
_BETWEEN_SEQUENCES_BEATS = 256  # keeps format 2's separate pieces from affecting each other


class TrackLocation(NamedTuple):
    """The track channels of a MIDI file that make up one track of the piece."""

    playing: list[TrackChannel]  # several only where one synthesizer plays them on one channel
    silent: list[TrackChannel]  # with controllers for that channel, and no notes

    @property
    def route(self) -> Route:
        """The MIDI port and channel on which the track plays."""
        return self.playing[0].route

    @property
    def label(self) -> str:
        """A description for the user, such as `track 2 'Oboe', channel 1`."""
        return " + ".join(
            f"track {x.track + 1}{f' {x.name!r}' if x.name else ''}, channel {x.route.channel + 1}"
            for x in self.playing
        )


class Song:
    """A MIDI file and the `piece` read from it. `sources` locates each track in the file, by id."""

    def __init__(self, file: smf.MidiFile, name: str) -> None:
        self.file, self.name = file, name
        self.unobeyed: tuple[Marker, ...] = ()  # a score's texts that are not played
        self.ticks_a_beat = float(file.division)
        if file.division & 0x8000:  # SMPTE ticks are fixed in seconds, so the tempo stays at 120
            frames = 256 - (file.division >> 8)
            frame_rate = 30 / 1.001 if frames == 29 else frames
            self.ticks_a_beat = frame_rate * (file.division & 0xFF) / 2
        self._starts_beats = [0.0]
        for track in file.tracks if file.format == 2 else ():
            length_beats = math.ceil(track[-1][0] / self.ticks_a_beat) if track else 0
            end_beats = self._starts_beats[-1] + length_beats
            self._starts_beats.append(end_beats + _BETWEEN_SEQUENCES_BEATS)
        self._meta_and_sysex = [[e for e in track if e[1][0] >= smf.SYSEX] for track in file.tracks]
        sysex = sorted(
            (self._beats(index, tick), data)
            for index, events in enumerate(self._meta_and_sysex)
            for tick, data in events
            if data[0] == smf.SYSEX
        )
        self._setup = SysexSetup(data for _, data in sysex)
        self._parts = [x for n in range(len(file.tracks)) for x in track_channels_of(file, n)]
        self._playing = [part for part in self._parts if part.spans]
        self._originals = read_originals(file)
        self._routes: dict[Route, list[TrackChannel]] = defaultdict(list)
        for part in self._parts:
            self._routes[part.route].append(part)
        self._sounds = {part: self._sound(part) for part in self._parts}
        self._is_general = is_general = self._is_general_midi()
        self.sources = dict(self._locate_tracks(is_general))
        self._tempo_map = self._read_tempo_map()
        tracks = _with_regions_joined([self._build_track(*entry) for entry in self.sources.items()])
        self.piece = Piece(tracks, self._tempo_map, self._markers(), is_general, tuple(sysex))
        self.piece.check_size(name)

    @classmethod
    def read(cls, path: Path) -> "Song":
        return cls(smf.read_file(path), str(path))

    def start_beats(self, track: int) -> float:
        """Return the beat of the piece at which that file track starts: 0, except in format 2."""
        return self._starts_beats[track if self.file.format == 2 else 0]

    def _beats(self, track: int, tick: int) -> float:
        """Convert a tick of that file track to beats in the piece."""
        return self.start_beats(track) + tick / self.ticks_a_beat

    def _sound(self, part: TrackChannel) -> Sound:
        """Return the sound that a track channel selects, or else that others on its route select.

        Its own program changes come first, since in a template each track has its own instrument.
        """
        if any(data[0] & 0xF0 == smf.PROGRAM for _, data in part.events):
            return self._setup.sound(part.events, part.spans)
        sharing = self._routes[part.route]
        is_template = len(self._routes) < sum(bool(x.spans) for x in sharing)
        events = (e for x in sharing if not (is_template and x.spans) for e in x.events)
        return self._setup.sound(sorted(events, key=lambda e: e[0]), part.spans)

    def _is_general_midi(self) -> bool:
        """Guess whether the file is for one General MIDI synthesizer, not a sampler template.

        It is if its parts have programs, and their own channels as far as there are enough.
        """
        melodic = [x for x in self._playing if x.route.channel != DRUM_CHANNEL]
        programs = [self._sounds[part].program for part in melodic]
        channels = len({part.route for part in melodic})
        if len(melodic) > 1 and channels < max(2, min(len(melodic) / 3, 8)):
            return False
        stated = [program for program in programs if program is not None]
        if self._setup.is_reset or not stated:
            return bool(stated)
        # A piano needs no program. And in a template, low programs count a patch's articulations.
        are_sounds = np.mean([program >= _ARTICULATION_PROGRAMS for program in set(stated)]) >= 0.5
        return len(self._playing) > 1 and 2 * len(stated) >= len(programs) and bool(are_sounds)

    def _locate_tracks(self, is_general_midi: bool) -> Iterator[tuple[str, TrackLocation]]:
        """Group the track channels into the piece's tracks, and yield each one's id and location.

        Ids come from names and channels, so that a file which is exported again keeps them.
        """
        counts: Counter[str] = Counter()
        for part in (x for x in self._parts if x.spans or _sets_up_mpe(x)):
            sharing = [other for other in self._routes[part.route] if other.spans]
            silent = [other for other in self._routes[part.route] if not other.spans]
            is_apart = len(sharing) > 1 and (not is_general_midi or _programs_conflict(sharing))
            if not part.spans or is_apart:
                source = TrackLocation([part], [])
            elif part is sharing[0]:
                source = TrackLocation(sorted(sharing, key=lambda x: -len(x.spans)), silent)
            else:
                continue
            key = f"{source.playing[0].name}/{part.route.channel + 1}"
            counts[key] += 1
            yield f"{key}/{counts[key]}", source

    def _build_track(self, track_id: str, source: TrackLocation) -> Track:
        """Build a `Track` from the notes, events and markers of the track channels in `source`."""
        lead, route = source.playing[0], source.route
        spans = (span for x in source.playing for span in original_notes(x, self._originals))
        notes = np.array(sorted(spans, key=lambda span: span[:3]), dtype=float).reshape(-1, 4)
        notes[:, 1] = (notes[:, 1] - notes[:, 0]) / self.ticks_a_beat
        parts = sorted(source.playing + source.silent, key=lambda part: part.track)
        others = sorted((event for part in parts for event in part.events), key=itemgetter(0))
        rows = [(tick, x[0] & 0xF0, x[1], sum(x[2:])) for tick, x in others]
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
            self._classify(lead, notes),
            lead.patch,
            tuple(sorted(markers, key=lambda marker: marker.beats)),
            origin=str(lead.track),
        )

    def _program(self, part: TrackChannel) -> int | None:
        """Return the track channel's program, or None unless it seems to be a General MIDI one."""
        program = self._sounds[part].program
        if self._is_general:
            has_none = not any(data[0] & 0xF0 == smf.PROGRAM for _, data in part.events)
            return 0 if program is None and has_none else program
        return None if part.name and (program or 0) < _ARTICULATION_PROGRAMS else program

    def _classify(
        self, part: TrackChannel, notes: Floats
    ) -> Literal["notes", "drums", "keyswitches"]:
        """Classify a track channel as holding ordinary notes, drums or only keyswitches."""
        channel, is_drums = part.route.channel, self._sounds[part].is_drums
        is_drums = self._setup.drum_channels.get(channel, is_drums)
        by_channel = channel == DRUM_CHANNEL and self._is_drum_kit(part, notes)
        if is_drums_name(part.name) or (by_channel if is_drums is None else is_drums):
            return "drums"
        siblings = [x for x in self._playing if x.track == part.track and x is not part]
        if (
            part.spans
            and siblings
            and _has_only_keyswitches(part)
            and not all(map(_has_only_keyswitches, siblings))
        ):
            return "keyswitches"
        return "notes"

    def _is_drum_kit(self, part: TrackChannel, notes: Floats) -> bool:
        """Guess whether a part on channel 10 is drums, which in a template it need not be."""
        if is_sustained_name(part.name):  # a kit has a whistle and bells too, on a key or two
            has_kit = any(is_drums_name(x.name) for x in self._routes[part.route])
            return (has_kit or self._is_general) and len(set(notes[:, PITCH])) <= 2
        if self._is_general or not part.name or not len(notes):
            return True
        return not is_melodic(Track("", notes=notes).notes_s(self._tempo_map))

    def _markers(self) -> tuple[Marker, ...]:
        """Return the markers that apply to the whole piece, in time order."""
        found = (m for n in range(len(self._meta_and_sysex)) for m in self._markers_in(n, True))
        return tuple(sorted(found, key=lambda marker: marker.beats))

    def _markers_in(self, track: int, for_all: bool) -> Iterator[Marker]:
        """Yield a file track's markers: those for the whole piece if `for_all`, else its own.

        DAWs put the ruler's markers in the first track, or in one with no notes.
        """
        plays = any(part.track == track for part in self._playing)
        is_first = track == 0 and self.file.format != 2
        for tick, data in self._meta_and_sysex[track]:
            if data[0] == smf.META and data[1] in (smf.MARKER, smf.CUE_POINT, smf.TEXT):
                is_text = data[1] == smf.TEXT
                if for_all == ((is_first and not plays) if is_text else (is_first or not plays)):
                    yield Marker(self._beats(track, tick), text_of(self.file, data))

    def _read_tempo_map(self) -> TempoMap:
        """Build the tempo map from the file's tempo and time-signature events."""
        tempos = dict.fromkeys(self._starts_beats, 120.0)
        meters = {beats: Meter(beats) for beats in self._starts_beats}
        for index, events in enumerate(self._meta_and_sysex):
            for tick, data in events:
                beats = self._beats(index, tick)
                if data[:2] == smf.meta(smf.TIME_SIGNATURE) and len(data) >= 4 and data[2]:
                    meters[beats] = Meter(beats, data[2], 2 ** min(data[3], 6))
                elif data[:2] == smf.meta(smf.TEMPO) and len(data) >= 5 and any(data[2:5]):
                    is_smpte = self.file.division & 0x8000
                    tempos[beats] = 120.0 if is_smpte else 60e6 / int.from_bytes(data[2:5])
        return TempoMap(tuple(sorted(tempos.items())), tuple(sorted(meters.values())))


def _sets_up_mpe(part: TrackChannel) -> bool:
    """Return whether the track channel's controller messages set up an MPE zone."""
    controls = (data[1:] for _, data in part.events if data[0] & 0xF0 == CONTROL)
    return bool(mpe_zone(part.route.channel, controls))


def _with_regions_joined(tracks: list[Track]) -> tuple[Track, ...]:
    """Give the same `origin` to consecutive tracks of one name and channel that play in turn.

    Logic exports each region of a track as a track of its own.
    """
    for index, (before, track) in enumerate(pairwise(list(tracks)), 1):
        is_alike = track.name and (track.name, track.channel) == (before.name, before.channel)
        starts = track.notes[:1, START]
        if is_alike and (starts > before.notes[-1:, START].max(initial=0)).any():
            is_next = starts[0] > before.end_beats - _REGION_OVERLAP_BEATS
            tracks[index] = replace(track, origin=tracks[index - 1].origin) if is_next else track
    return tuple(tracks)


def _programs_conflict(sharing: list[TrackChannel]) -> bool:
    """Return whether channels that share a route select different programs before any note."""
    first_note = min(part.spans[0][0] for part in sharing)
    set_ups = (
        [data for tick, data in x.events if data[0] & 0xF0 == smf.PROGRAM and tick <= first_note]
        for x in sharing
    )
    return len({programs[-1] for programs in set_ups if programs}) > 1


def _has_only_keyswitches(part: TrackChannel) -> bool:
    """Return whether all its notes lie far outside its instrument's range, as keyswitches do."""
    pitches = np.array([span[2] for span in part.spans])
    return bool(is_outside(pitches, identify(part.name), part.name).all())


def files_in(folder: Path, suffixes: Sequence[str] = MIDI_SUFFIXES) -> list[Path]:
    """Return the files with those suffixes under `folder`, sorted, without hidden files."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))
