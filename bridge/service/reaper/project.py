"""Mirrors a REAPER project from its script's messages, and reads it as a piece."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from ....model.errors import UserError
from ....model.music.controllers import CONTROL
from ....model.music.curve import Floats, index_ranges
from ....model.music.instruments import is_drums_name
from ....model.music.notes import in_time_order
from ....model.music.parts import mpe_zone
from ....model.music.piece import Fix, Marker, Piece, Repeat, Track
from ....model.music.tempo import Meter, TempoMap
from ....model.revision import points
from ....model.revision.ownership import Ownership, claim
from ....model.revision.points import NO_KEYS, SQUARE, Keys
from ....model.revision.record import Record, origins, read_record
from ..cues.cue import Cue
from .mailbox import DAMAGED, Cells, text
from .project_cue import unpacked
from .takes import Take, Window
from .writes import as_played


@dataclass(eq=False)
class HostTrack:
    """A REAPER track: its takes, who owns their points, and the parts that they make."""

    id: str
    name: str
    is_drawn: bool  # if not, it only gives the conductor context
    bridge_channel: int  # 0 where it is not routed
    is_frozen: bool = False  # its items are out of reach, and its notes are as last seen
    writes: bytes = b""  # the record of all the velocities that Hairpin wrote on it
    takes: list[Take] = field(default_factory=list)
    lanes: Keys = field(default_factory=NO_KEYS.copy)  # those that Hairpin has ever drawn
    records: dict[Take, Record | None] = field(default_factory=dict)
    owners: dict[Take, Ownership] = field(default_factory=dict)
    parts: dict[int, Track] = field(default_factory=dict)  # by MIDI channel

    @property
    def digest(self) -> int:
        """Return a non-zero hash of the track's id."""
        return zlib.crc32(self.id.encode()) + 1

    def sounding_notes(self) -> Floats:
        """Return the notes that its items play, in order, with the velocities that they hold now.

        A row is the start, length, channel, pitch and velocity, the take's index, and the note's.
        """
        rows = [np.zeros((0, 7))]
        for index, take in enumerate(self.takes):
            notes = take.source.notes
            places = np.full(len(notes), index), np.arange(len(notes))
            for window in take.windows:
                start, end = window.beats(notes[:, :2].clip(window.first_tick, window.end_tick).T)
                rows += [np.column_stack((start, end - start, notes[:, 2:], *places))[end > start]]
        return in_time_order(np.concatenate(rows))


Occurrence = tuple[HostTrack, Take, Window]


class Project:
    """The bridge's copy of a REAPER project, with the piece that it makes."""

    def __init__(self) -> None:
        self.name, self.was = "", ""  # its path, and the one before it was moved or saved anew
        self.tracks: dict[str, HostTrack] = {}
        self.piece = Piece()
        self.cue: Cue | None = None  # as it was opened
        self.problem = ""  # with that cue
        # The takes to draw in, by source.
        self.pools: dict[object, list[tuple[HostTrack, Take]]] = {}

    @property
    def was_drawn(self) -> bool:
        """Return whether Hairpin has ever drawn on one of the tracks."""
        return any(len(track.lanes) for track in self.tracks.values())

    def read(self, rows: Sequence[Cells]) -> None:
        """Update the project from a message: tempo, markers, track order and changed tracks."""
        try:
            with np.errstate(all="raise", under="ignore"):
                self._read(rows)
        except (ValueError, LookupError, TypeError, ArithmeticError, struct.error):
            raise UserError(DAMAGED) from None

    def _read(self, rows: Sequence[Cells]) -> None:
        """Parse the rows, and rebuild the tracks, the pools of takes and the piece."""
        changed: list[HostTrack] = []
        whole = {kind: cells for kind, *cells in rows if kind not in (b"track", b"take")}
        for kind, *cells in rows:
            if kind == b"track":
                guid, name, is_drawn, channel, is_frozen = map(text, cells[:-1])
                state = is_drawn == "true", int(channel), is_frozen == "true"
                changed.append(HostTrack(guid, name, *state, cells[-1]))
            elif kind == b"take":
                changed[-1].takes.append(take := Take.read(cells))
                changed[-1].records[take] = read_record(take.record)
        if b"cue" in whole:
            self.cue, self.problem = unpacked(whole[b"cue"][0])
        before, known = self.tracks, self.tracks | {track.id: track for track in changed}
        self.name, self.was = map(text, whole[b"project"])
        self.tracks = {guid: known[guid] for guid in map(text, whole[b"order"])}
        self._assign_owners(changed, before)
        self.pools = defaultdict(list)
        for track in (each for each in self.tracks.values() if each.is_drawn):
            for take in (each for each in track.takes if each.windows):
                self.pools[take.source_id].append((track, take))
        self._mark_repeats()
        self.piece = self._build_piece(whole)

    def _assign_owners(self, changed: list[HostTrack], before: dict[str, HostTrack]) -> None:
        """Work out who owns each point on the changed tracks, and rebuild their parts."""
        # Pooled copies share their points, so they share their records.
        records: dict[object, dict[Record, None]] = defaultdict(dict)
        for track in self.tracks.values():
            for take, record in track.records.items():
                records[take.source_id] |= {record: None} if record else {}
        for track in changed:
            old = before.get(track.id)
            best, owners = dict[object, Record | None](), dict[object, Ownership]()
            for take in (each for each in track.takes if each.source_id not in best):
                candidates = list(records[take.source_id])
                best[take.source_id] = _best_record(take, candidates) or _inherited_record(
                    take, old
                )
            # An item that was pasted from another track says nothing of this one's other items.
            own = (*best.values(), *track.records.values())
            track.lanes = points.merged(
                {id(x): x.lanes for x in own if x and x.track_digest in (0, track.digest)}.values()
            )
            for take in track.takes:
                if (key := take.source_id) not in owners:
                    ticks_a_beat = take.windows[0].ticks_a_beat if take.windows else 1
                    owners[key] = claim(take.source, best[key], track.lanes, ticks_a_beat)
                track.owners[take] = owners[key]
            # What is unchanged stays the same object, so that nothing is worked out again for it.
            seen = (self.piece if old or not self.cue else self.cue.piece or self.piece).tracks
            olds = {x.digest: x for x in seen if x.id.partition("/")[0] == track.id}
            parts = as_played([*_parts(track)], (track.writes, *(x.writes for x in track.takes)))
            parts = [*olds.values()] if track.is_frozen and not track.takes else parts
            track.parts = {part.channel: olds.get(part.digest, part) for part in parts}

    def _mark_repeats(self) -> None:
        """Mark on each part the spans that repeat an earlier loop or pooled copy."""
        repeats: dict[str, list[Repeat]] = defaultdict(list)
        for pool in self.pools.values():
            for (track, _, window), (first_track, _, first) in occurrences(pool):
                if first is not window:
                    ticks = np.array((window.first_tick, window.end_tick))
                    places = [*first.beats(ticks).tolist(), *window.beats(ticks).tolist()]
                    for channel in track.parts.keys() & first_track.parts.keys():
                        repeats[track.parts[channel].id].append(
                            Repeat(first_track.parts[channel].id, *places)
                        )
        for track in (each for each in self.tracks.values() if each.takes):
            for channel, part in track.parts.items():
                found = tuple(sorted(repeats[part.id], key=lambda repeat: repeat.from_beats))
                track.parts[channel] = (
                    part if found == part.repeats else replace(part, repeats=found)
                )

    def _build_piece(self, whole: dict[bytes, Cells]) -> Piece:
        """Build the piece from the parts, tempo and markers. Reuse the old one if it is equal."""
        tempo = _tempo_map(whole[b"times"], whole[b"meters"])
        places, texts = whole[b"markers"][::2], whole[b"markers"][1::2]
        markers = (
            Marker(round(float(at), 6), text(t)) for at, t in zip(places, texts, strict=True)
        )
        piece = Piece(
            tuple(part for track in self.tracks.values() for part in track.parts.values()),
            self.piece.tempo if tempo == self.piece.tempo else tempo,
            tuple(sorted(markers, key=lambda marker: marker.beats)),
        )
        piece.check_size("the project")
        return self.piece if piece.digest == self.piece.digest else piece


def occurrences(pool: Sequence[tuple[HostTrack, Take]]) -> Iterator[tuple[Occurrence, Occurrence]]:
    """Yield each stretch in which a source sounds, with the first occurrence of the same ticks.

    A source has one curve, however often it sounds: each tick gets that of its first occurrence.
    """
    sounding = [(track, take, window) for track, take in pool for window in take.windows]
    sounding.sort(key=lambda each: float(each[2].beats(each[2].first_tick)))
    firsts: list[Occurrence] = []
    for track, take, window in sounding:
        tick = window.first_tick
        for first in [*sorted(firsts, key=lambda each: each[2].first_tick), None]:
            from_tick, to_tick = first[2][:2] if first else (window.end_tick, window.end_tick)
            if tick < (end := min(from_tick, window.end_tick)):
                firsts.append((track, take, window._replace(first_tick=tick, end_tick=end)))
                yield firsts[-1], firsts[-1]
            if first and (start := max(tick, from_tick)) < (end := min(to_tick, window.end_tick)):
                yield (track, take, window._replace(first_tick=start, end_tick=end)), first
            tick = max(tick, to_tick)


def _best_record(take: Take, records: list[Record]) -> Record | None:
    """Return the record that explains the most of a take's points, or None if there is none."""
    if len(records) < 2:
        return next(iter(records), None)
    return max(records, key=lambda record: int((origins(record, take.source) >= 0).sum()))


def _tempo_map(times: Cells, meters: Cells) -> TempoMap:
    """Parse the script's tempo map. `times` pairs beats with seconds at bars and tempo markers."""
    pairs = sorted(dict(np.array([*map(float, times)]).reshape(-1, 2).round(9).tolist()).items())
    tempos: list[tuple[float, float]] = []
    for (beats, time_s), (next_beats, next_s) in pairwise(pairs):
        if next_s - time_s > 1e-3:
            bpm = round(60 * (next_beats - beats) / (next_s - time_s), 4)
            if not tempos or tempos[-1][1] != bpm:
                tempos.append((round(beats, 6) if tempos else 0.0, bpm))
    bars = np.array([*map(float, meters)]).reshape(-1, 3).round(6).tolist()
    changes = tuple(Meter(beats, int(above), int(below)) for beats, above, below in bars)
    if not (
        tempos
        and min(bpm for _, bpm in tempos) >= 1
        and not changes[0].start_beats
        and all(0 < x[1] < 256 and 0 < x[2] < 256 for x in changes)
        and np.isfinite(tempos).all()
    ):
        raise ValueError("the tempo map makes no sense")
    return TempoMap(tuple(tempos), changes)


def _inherited_record(take: Take, old: HostTrack | None) -> Record | None:
    """Rebuild a record for a glued take, which has none, from the track's previous takes."""
    if old is None or not len(old.lanes) or not len(take.source.points) or not take.windows:
        return None

    def moved(keys: Keys, window: Window) -> Keys:
        """Convert the points within an old take's window to the new take's ticks."""
        keys = keys[window.holds(points.ticks(keys))]
        ticks = take.windows[0].ticks(window.beats(points.ticks(keys)))
        return keys + (ticks.astype(np.int64) - points.ticks(keys)) * points.ONE_TICK

    played = [(owner, window) for each, owner in old.owners.items() for window in each.windows]
    drawn = points.merged(moved(owner.ours, window) for owner, window in played)
    if not points.among(drawn, take.source.points).any():
        return None
    found = points.merged(moved(owner.theirs[~owner.is_fix], window) for owner, window in played)
    return Record(0, 0, old.lanes, drawn, points.places(found))


def _parts(track: HostTrack) -> Iterator[Track]:
    """Yield a `Track` for each MIDI channel of a REAPER track that has notes or manages MPE."""
    events, markers = [np.zeros((0, 4))], []
    fixes: dict[int, list[Fix]] = defaultdict(list)
    for take, owner in track.owners.items():
        source, steps = take.source, _as_steps(owner)
        # Points that were there before Hairpin's are the track's own events.
        own = np.concatenate((source.others, steps[steps[:, 4] < 0, :4]))
        fixed = steps[steps[:, 4] >= 0]
        for window in take.windows:
            heard = own[window.holds(own[:, 0])]
            events.append(np.column_stack((window.beats(heard[:, 0]), heard[:, 1:])))
            for channel, fix in _fixes(fixed[window.holds(fixed[:, 0])], window):
                fixes[channel].append(fix)
            markers += [
                Marker(float(window.beats(tick)), words)
                for tick, words in source.texts
                if window.first_tick <= tick < window.end_tick
            ]
    all_notes, all_events = track.sounding_notes(), in_time_order(np.concatenate(events))
    channels = sorted(set(all_notes[:, 2].astype(int).tolist()))
    managers = (n for n in (0, 15) if mpe_zone(n, all_events[all_events[:, 1] == CONTROL + n, 2:]))
    channels = sorted({*channels, *managers}) if channels else []
    for channel in channels:
        yield Track(
            track.id if len(channels) == 1 else f"{track.id}/{channel + 1}",
            track.name,
            np.ascontiguousarray(all_notes[all_notes[:, 2] == channel][:, [0, 1, 3, 4]]),
            all_events[all_events[:, 1] % 16 == channel] - (0, channel, 0, 0),
            channel,
            holds="drums" if is_drums_name(track.name) else "notes",
            markers=tuple(sorted(markers, key=lambda marker: marker.beats)),
            fixes=tuple(sorted(fixes[channel])),
            is_bypassed=not track.is_drawn,
            origin=track.id,
        )


def _as_steps(owner: Ownership) -> Floats:
    """Return the user's points, with each ramp expanded into the messages that play it.

    A row is the tick, status, controller and value, and which fix it is part of, or -1.
    """
    keys = owner.theirs
    ticks, values, lanes = points.ticks(keys), points.values(keys), points.lanes(keys)
    is_ramp = owner.is_joined & (points.shapes(keys) != SQUARE)
    rise, length = (np.diff(each, append=0) * is_ramp for each in (values, ticks))
    counts = np.maximum(np.abs(rise), 1)
    point, step = index_ranges(0, counts)
    fix = np.where(owner.is_fix, (~owner.is_joined).cumsum() - ~owner.is_joined, -1)
    return np.column_stack(
        (
            ticks[point] + step * (length / counts)[point],
            CONTROL + lanes[point] // 128,
            lanes[point] % 128,
            values[point] + step * np.sign(rise)[point],
            fix[point],
        )
    )


def _fixes(steps: Floats, window: Window) -> Iterator[tuple[int, Fix]]:
    """Group the rows from `_as_steps` into fixes, and yield each with its MIDI channel."""
    for run in np.split(steps, np.flatnonzero(np.diff(steps[:, 4])) + 1) if len(steps) else ():
        places = zip(window.beats(run[:, 0]).tolist(), run[:, 3].tolist(), strict=True)
        yield int(run[0, 1]) - CONTROL, Fix(int(run[0, 2]), tuple(places))
