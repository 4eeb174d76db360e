"""Reads cues of versions 1 and 2, and turns the steering of versions 2 and 3 into annotations."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....model.errors import UserError
from ....model.files import stored as coded
from ....model.files.stored import Stored, skipping_damage, strip_from
from ....model.music.controllers import CONTROL
from ....model.music.curve import Floats
from ....model.music.direction import Direction
from ....model.music.moods import MOOD_NAMES
from ....model.music.notes import LENGTH, PITCH, START
from ....model.music.piece import MAX_PIECE_S, Piece
from ....model.music.sections import SECTION_CONTROLLERS
from ....model.music.settings import parse_number, parse_whole
from ....model.music.steering import Steering
from ....model.music.strip import Strip
from ....model.music.tempo import Meter, TempoMap
from ....model.revision.annotations import Annotations
from ....model.revision.music import FILE, SONG, Music
from ..passes.beat_map import BeatMap
from ..passes.played import Pass
from ..passes.recording import channel_track

_CHANNELS = 128
_PASSAGES = "passages"  # the key of version 2's memory where it had no song
_POSITION = 4  # version 1's column of song positions, which are NaN where unknown


def checked(played: Pass) -> Pass:
    """Return the pass, or raise if it has no notes or a track id is not a valid channel."""
    for track in played.piece.tracks:
        if track.id != str(parse_whole("a channel", track.id, 1, _CHANNELS)):
            raise ValueError("a channel makes no sense")
    if not played.played_ids:
        raise ValueError("it has no notes")
    return played


def annotations_of(steered: Sequence[tuple[Music, Steering]], piece: Piece | None) -> Annotations:
    """Return the annotations for copies of all the steering, each with its music, latest first.

    Each copy is taken as an edit of the one before. `piece` is that of a file or a project.
    """
    annotations, latest = Annotations(), steered[0][1] if steered else Steering()
    # The latest copy also holds all the steering of the tracks that had gone, under their old ids.
    gone = {x.track for x in latest.items} - {None, *(x.id for x in piece.tracks)} if piece else ()
    for music, steering in reversed(steered):
        items = [x for x in steering.items if x.track not in gone or steering is latest]
        music = music._replace(source=FILE) if piece else music
        annotations = annotations.revised(music)[0].steered(music, Direction(), Steering.of(items))
    return annotations.revised(Music(piece, source=FILE))[0] if piece else annotations


def key_of_version_2(stored: Stored) -> str:
    """Return the music key for a version 2 cue's remembered notes: the song, or passages."""
    has_passages_alone = stored["memory"]["passages"] and not stored["memory"]["song_end_beats"]
    return _PASSAGES if has_passages_alone else SONG


def from_version_2(stored: Stored, skipped: list[str]) -> dict[str, Any]:
    """Return the `Cue` fields of a version 2 file.

    Its remembered notes were one piece. That becomes one pass, so that it commits the same MIDI.
    """
    found: dict[str, Any] = {}
    music, steering = Music(Piece()), Steering()

    def piece(each: Stored) -> Piece:
        tracks = coded.each_from(each["tracks"], coded.track_from, "track", skipped)
        return coded.piece_from(each, tracks)

    with skipping_damage("the settings", skipped):
        found["settings"] = coded.strips_from(stored["direction"], skipped)
    with skipping_damage("the steering", skipped):
        steering = coded.steering_from(stored["direction"]["steering"], skipped)
    with skipping_damage("the piece", skipped):
        if stored["piece"] is not None:
            music = Music(found.setdefault("piece", piece(stored["piece"])))
    with skipping_damage("the remembered passes", skipped):
        if stored["memory"]["tracks"]:
            whole, key = piece(stored["memory"]), key_of_version_2(stored)
            whole = replace(whole, tracks=tuple(sorted(whole.tracks, key=lambda x: x.channel)))
            cuts = {n: (float(a), float(b)) for n, (a, b) in stored["memory"]["cuts"].items()}
            starts = tuple(coded.place_from(each[0]) for each in stored["memory"]["passages"])
            played = checked(
                Pass("memory", whole, (0.0, whole.end_beats + 1), key == SONG, cuts=cuts)
            )
            # A song that grows will cover the passages after it, so they are also kept apart.
            apart = replace(played, in_song=False, lap_starts=starts * played.in_song).laps[1:]
            played = played if played.in_song else replace(played, key=key)
            found["passes"] = (*(x for x in apart if x.played_ids), played)
            music = Music(whole, key, key)
    return found | {"steered": ((music, steering),) * (steering != Steering())}


def from_version_1(stored: Stored, skipped: list[str]) -> dict[str, Any]:
    """Return the `Cue` fields of a version 1 file, which stored everything by channel."""
    found: dict[str, Any] = {}
    with skipping_damage("the settings", skipped):
        found["settings"] = direction_of_version_1(stored["channels"], skipped)
    with skipping_damage("the remembered passes", skipped):
        passes = []
        for key, takes in stored["takes"].items():
            for age, take in enumerate(takes):  # the one played last comes first
                with skipping_damage(f"a remembered pass of channel {key}", skipped):
                    channel = parse_whole("a channel", key, 1, _CHANNELS)
                    passes.append((age, _pass_of_version_1(channel, age, take)))
        found["passes"] = tuple(each for _, each in sorted(passes, key=lambda pair: -pair[0]))
    return found


def _pass_of_version_1(channel: int, age: int, stored: Stored) -> Pass:
    """Convert a version 1 pass, timed in seconds from its first note, to a `Pass` in beats."""
    rows, lines_s = (
        np.frombuffer(base64.b64decode(stored[name], validate=True), "<f8")
        for name in ("notes", "bar_lines_s")
    )
    rows = rows.reshape(-1, _POSITION + 1)
    notes, placed = rows[:, :_POSITION].astype(float), rows[~np.isnan(rows[:, _POSITION])]
    if not (
        len(notes)
        and ((notes >= (0, 1e-9, 0, 0)) & (notes <= (MAX_PIECE_S, MAX_PIECE_S, 127, 127))).all()
        and (np.diff(notes[:, START]) >= 0).all()
        and (notes[:, PITCH:] % 1 == 0).all()
        and (np.diff(lines_s) > 0).all()
    ):
        raise ValueError("it makes no sense")
    end_s = float((notes[:, START] + notes[:, LENGTH]).max())
    bar_s = float(np.median(np.diff(lines_s))) if len(lines_s) > 1 else 2.0
    in_song = bool(len(placed) and -0.25 < placed[0, _POSITION] <= placed[-1, _POSITION] < 7200)
    points = placed[:, [START, _POSITION]].tolist() if in_song else [[0.0, 0.0]]
    beat_map = BeatMap(points[0][0], points[0][1], min(max(240 / bar_s, 12), 960), 0.02)
    for time_s, beats in points[1:]:
        if time_s - beat_map.times_s[-1] > 0.2:
            beat_map.add(time_s, beats)
    placing = beat_map.placing(np.array(beat_map.times_s), beat_map.beats[0])
    events = _section_events(stored, end_s)
    notes[:, :2], events[:, 0] = (
        placing.beats(x).clip(0) for x in (notes[:, :2].cumsum(1), events[:, 0])
    )
    first, last = notes[0, START], notes[:, 1].max()
    notes[:, LENGTH] = (notes[:, 1] - notes[:, START]).clip(1e-3)
    eighths = min(max(round(2 * bar_s * (last - first) / end_s), 1), 64)
    meter = Meter(0.0, eighths, 8) if eighths % 2 else Meter(0.0, eighths // 2, 4)
    piece = Piece(
        (channel_track(channel, notes, events),), TempoMap(placing.tempo().tempos, (meter,))
    )
    cut_s = stored["cut_s"]
    cuts = (
        {} if cut_s is None else {str(channel): (float(placing.beats(float(cut_s))), float(last))}
    )
    return Pass(f"{channel}-{age}", piece, (float(first), float(last) + 0.1), in_song, cuts=cuts)


def _section_events(stored: Stored, end_s: float) -> Floats:
    """Convert a version 1 pass's sections to events on CC 102 to 104, reset at `end_s`."""
    events, in_force = [], [0, 0, 0]
    for start_s, mood, *ends in (*stored["sections"], (end_s, None, 0, 0)):
        values = [MOOD_NAMES.index(mood) + 1 if mood and mood != "auto" else 0]
        values += [parse_whole("a limit", end or 0, 0, 127) for end in ends]
        for controller, was, value in zip(SECTION_CONTROLLERS, in_force, values, strict=True):
            if value != was:
                time_s = parse_number("a time", start_s, 0, MAX_PIECE_S)
                events.append((time_s, CONTROL, controller, value))
        in_force = values
    return np.reshape(sorted(events), (-1, 4)).astype(float)


def direction_of_version_1(channels: dict[str, Any], skipped: list[str]) -> Direction:
    """Convert version 1's settings for each channel into defaults plus the strips that differ."""
    strips = dict.fromkeys(range(1, _CHANNELS + 1), Strip())  # one that is left out was never set
    for key, values in channels.items():
        try:
            channel = parse_whole("a channel", key, 1, _CHANNELS)
            strips[channel] = _strip_of(dict(values), f"channel {channel}", skipped)
        except (UserError, TypeError, ValueError):
            skipped.append(f"channel {key!r:.20}")
    # Version 1 wrote a default to every channel. The last is the least likely to have changed.
    last = strips[_CHANNELS]
    unnamed = [strip for strip in strips.values() if not strip.name]
    defaults = max(unnamed, key=unnamed.count, default=Strip()) if last.name else last
    return Direction(defaults, {str(n): strip for n, strip in strips.items() if strip != defaults})


def _strip_of(values: dict[str, Any], whose: str, skipped: list[str]) -> Strip:
    """Parse one channel's version 1 settings. Add the invalid ones to `skipped`."""
    # Version 1 wrote CC 1 whether it was chosen or not. On a channel with a name, it counts.
    if str(values.get("controller")) == "1" and not values.get("name"):
        del values["controller"]
    wrong: list[str] = []
    strip = strip_from(values, wrong)
    skipped += [f"a setting of {whose} ({error})" for error in wrong]
    return strip
