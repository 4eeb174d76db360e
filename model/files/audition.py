"""Prepares a performed piece for listening, with a General MIDI sound for each track."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..curves.levels import VELOCITY_PER_LEVEL, Number, level_of
from ..curves.performance import Cause, Lane, Performance, TrackCurves
from ..music.controllers import CONTROL, SUSTAIN
from ..music.curve import Curve
from ..music.instruments import AUTO, program_for, unsustained_kind
from ..music.keyswitches import keyswitches
from ..music.lanes import DYNAMICS_LANE
from ..music.notes import VELOCITY
from ..music.piece import Piece, Track
from ..music.settings import BREATH, EXPRESSION
from . import smf
from .sounds import DRUM_CHANNEL
from .synth import CHANNELS, RATE, Font, render_sound
from .track_channels import routed_events
from .writing import EVERYTHING, TICKS_A_BEAT, Excerpt, file_of, with_set_velocities

# A note under a curve gets this velocity. The curve then stands for the velocity that would
# play its level, and so it keeps its balance with the tracks that have no curve.
SHAPED_VELOCITY = 80
_MELODIC_CHANNELS = [channel for channel in range(CHANNELS) if channel % 16 != DRUM_CHANNEL]
_BANK, _VOLUME, _PAN = 0, 7, 10
_EXPRESSIVE_BANK = 17
_EXPRESSIVE_PROGRAMS = {
    *range(16, 24),
    *range(40, 45),
    *range(48, 55),
    *range(56, 88),
    *range(89, 96),
    110,
    111,
}
_STRUCK_PROGRAMS = {
    "a harp": 46,
    "pizzicato": 45,
    "a guitar": 24,
    "a plucked bass": 32,
    "tuned percussion": 12,
}
_TIMPANI = 47

TimedEvent = tuple[float, int, bytes]  # seconds, port and message


class Preset(NamedTuple):
    """The MIDI set-up that plays one track on a SoundFont."""

    set_up: list[tuple[int, int, int]]  # the kind of each message, and its two data bytes
    controller: int  # the one that carries the track's curve
    resting: int  # the value of CC 11 on a track with no curve


def preset_for(font: Font, program: int, is_shaped: bool) -> Preset:
    """Return the set-up for a General MIDI program. `is_shaped` says that the track has a curve."""
    is_expressive = font.is_expressive and is_shaped and program in _EXPRESSIVE_PROGRAMS
    resting = 127 if font.is_expressive else SHAPED_VELOCITY
    set_up = [(CONTROL, _BANK, _EXPRESSIVE_BANK * is_expressive), (smf.PROGRAM, program, 0)]
    set_up += [(CONTROL, EXPRESSION, resting), (CONTROL, BREATH, SHAPED_VELOCITY)]
    return Preset(set_up, BREATH if is_expressive else EXPRESSION, resting)


def synth_value(value: Number) -> Number:
    """Convert a dynamics-lane value to the controller value that the synthesizer is sent."""
    return np.rint(VELOCITY_PER_LEVEL * level_of(value)).clip(1, 127)


def for_synth(piece: Piece, performance: Performance, font: Font) -> tuple[Piece, Performance]:
    """Give each track its own channel and sound, and move its curve to that sound's controller."""
    tracks, curves = [], {}
    for index, track in enumerate(with_set_velocities(piece, performance).tracks):
        performed = performance.of(track.id)
        curve = _dynamics_curve(piece, track, performed)
        preset = preset_for(font, _program_of(track, performed.instrument), curve is not None)
        notes = track.notes[~keyswitches(track, performed.instrument)]
        general_midi_controllers = [EXPRESSION, 6, 100, 101] * piece.is_general_midi
        kept_controllers = _VOLUME, _PAN, SUSTAIN, *general_midi_controllers
        events = track.events[
            (track.events[:, 1] == smf.PITCH_BEND)
            | ((track.events[:, 1] == CONTROL) & np.isin(track.events[:, 2], kept_controllers))
        ]
        is_expression = (events[:, 1] == CONTROL) & (events[:, 2] == EXPRESSION)
        events[is_expression, 3] = np.rint(events[is_expression, 3] * preset.resting / 127)
        curves[track.id] = TrackCurves(performed.instrument)
        if curve is not None:
            # Tracks with no curve stay at full expression, so only full velocity matches them.
            is_full = preset.controller == EXPRESSION and font.is_expressive
            notes[:, VELOCITY], events = 127 if is_full else SHAPED_VELOCITY, events[~is_expression]
            lane = Lane((preset.controller,), Curve(curve.times_s, synth_value(curve.values)))
            curves[track.id] = TrackCurves(performed.instrument, lanes={DYNAMICS_LANE: lane})
        is_drums = track.holds == "drums"
        set_up = [(0, *message) for message in preset.set_up[2 * is_drums :]]
        channel = DRUM_CHANNEL if is_drums else _MELODIC_CHANNELS[index % len(_MELODIC_CHANNELS)]
        tracks.append(
            replace(track, notes=notes, events=np.vstack((set_up, events)), channel=channel)
        )
    return replace(piece, tracks=tuple(tracks), sysex=()), Performance(curves)


def _dynamics_curve(piece: Piece, track: Track, curves: TrackCurves) -> Curve | None:
    """Return Hairpin's dynamics curve, or else the user's own if the piece is not General MIDI."""
    if DYNAMICS_LANE in curves.lanes:
        return curves.lanes[DYNAMICS_LANE].messages
    own = [int(x.detail) for x in curves.reasons if x.cause is Cause.OWN_CURVE]
    return track.controller(own[0], piece.tempo) if own and not piece.is_general_midi else None


def _program_of(track: Track, instrument: str) -> int:
    """Return the track's General MIDI program, or else one that suits its name or instrument."""
    struck = unsustained_kind(track.name, track.program) if instrument == AUTO else None
    if struck and "timp" in track.name.lower():
        return _TIMPANI
    return track.program or (_STRUCK_PROGRAMS.get(struck, 0) if struck else program_for(instrument))


def flattened(performance: Performance) -> Performance:
    """Return the performance with each lane held at its mean value."""
    tracks = {}
    for key, curves in performance.tracks.items():
        means = {name: round(lane.messages.values.mean()) for name, lane in curves.lanes.items()}
        lanes = {n: Lane(x.controllers, Curve.of([0], [means[n]])) for n, x in curves.lanes.items()}
        tracks[key] = replace(curves, lanes=lanes)
    return replace(performance, tracks=tracks)


def playable_events(
    piece: Piece, performance: Performance, chosen: Excerpt = EVERYTHING
) -> list[TimedEvent]:
    """Return the MIDI messages that play a performance, in order, timed from the span's start."""
    file, span_beats = file_of(piece, performance, chosen), chosen.span_beats
    events = [
        (tick, route.port, data)
        for index in range(len(file.tracks))
        for route, tick, data in routed_events(file, index)
        if route
    ]
    events.sort(key=lambda event: event[0])
    times_s = piece.tempo.seconds([tick / TICKS_A_BEAT for tick, _, _ in events])
    times_s = np.maximum(times_s - piece.tempo.seconds(span_beats[0] if span_beats else 0), 0)
    return [
        (at_s, port, data) for at_s, (_, port, data) in zip(times_s.tolist(), events, strict=True)
    ]


def flat_audio_path(path: Path) -> Path:
    """Return the path beside `path` for the comparison audio with flat curves."""
    return path.with_stem(f"{path.stem}-without")


def write_audio(path: Path, piece: Piece, performance: Performance, font: Font) -> None:
    """Render the piece to an audio file at `path`, and a version with flat curves beside it."""
    import soundfile

    piece, performance = for_synth(piece, performance, font)
    sounds = [_render_mix(piece, x, font) for x in (performance, flattened(performance))]
    loudest = max(1.0, *(float(np.abs(sound).max(initial=0)) for sound in sounds))
    path.parent.mkdir(parents=True, exist_ok=True)
    for target, sound in zip((path, flat_audio_path(path)), sounds, strict=True):
        with target.open("wb") as file:
            soundfile.write(file, sound / loudest, RATE, format=path.suffix[1:])


def _render_mix(piece: Piece, performance: Performance, font: Font) -> np.ndarray:
    """Render the piece to stereo samples, a port at a time: FluidSynth plays only 16 channels."""
    mix = np.zeros((0, 2), np.float32)
    for port in {track.channel // 16 for track in piece.tracks}:
        tracks = (
            replace(x, channel=x.channel % 16) for x in piece.tracks if x.channel // 16 == port
        )
        sound = render_sound(file_of(replace(piece, tracks=tuple(tracks)), performance), font)
        mix, shorter = sorted((mix, sound), key=len, reverse=True)
        mix[: len(shorter)] += shorter
    return mix
