"""Makes curves audible through FluidSynth. General MIDI hears dynamics on CC 11, not CC 1."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..curves.excerpt import Span, keyswitches
from ..curves.performance import Lane, Performance, TrackCurves
from ..errors import UserError
from ..music.controllers import CONTROL, SUSTAIN
from ..music.curve import Curve
from ..music.instruments import AUTO, program_for, unsustained
from ..music.lanes import DYNAMICS_LANE
from ..music.piece import Piece, Track
from ..music.settings import EXPRESSION, MOD_WHEEL
from . import smf
from .sounds import DRUM_CHANNEL
from .strands import routed_events
from .writing import TICKS_A_BEAT, file_of

_RATE = 44_100
_CHANNELS = 256
_MELODIC_CHANNELS = [channel for channel in range(_CHANNELS) if channel % 16 != DRUM_CHANNEL]
_PAN = 10
_STRUCK_PROGRAMS = {"a harp": 46, "pizzicato": 45, "a guitar": 24, "a plucked bass": 32}
_FONT_FOLDERS = (
    "/usr/share/sounds/sf2",
    "/usr/share/sounds/sf3",
    "/usr/share/soundfonts",
    "/opt/homebrew/share/fluid-synth/sf2",
    "/usr/local/share/fluid-synth/sf2",
    "~/Library/Audio/Sounds/Banks",
    "C:/ProgramData/soundfonts",
)


def synth_and_font(font: Path | None = None) -> tuple[str, Path]:
    program = shutil.which("fluidsynth")
    if program is None:
        raise UserError("FluidSynth is not installed; install it (brew or apt install fluidsynth)")
    folders = (Path(folder).expanduser() for folder in _FONT_FOLDERS)
    font = font or next((f for folder in folders for f in sorted(folder.glob("*.sf[23]"))), None)
    if font is None:
        raise UserError("no SoundFont was found; give a General MIDI one with --soundfont")
    with font.open("rb") as file:
        if file.read(12)[8:] != b"sfbk":
            raise UserError(f"{font} is not a SoundFont; give --soundfont an .sf2 or .sf3 file")
    return program, font.resolve()


class Synth:
    """FluidSynth, played through its command line, so that no MIDI port is needed."""

    def __init__(self, font: Path | None = None) -> None:
        program, font = synth_and_font(font)
        self._process = subprocess.Popen(
            [program, "-n", "-q", "-g", "0.5", "-K", str(_CHANNELS), str(font)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def send(self, port: int, data: bytes) -> None:
        words = {smf.NOTE_OFF: "noteoff", smf.NOTE_ON: "noteon", CONTROL: "cc"}
        word = (words | {smf.PROGRAM: "prog"}).get(data[0] & 0xF0)
        line = " ".join(map(str, (word, 16 * port + (data[0] & 0x0F), *data[1:])))
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.write(f"{line}\n".encode() if word else b"")

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _for_synth(piece: Piece, performance: Performance) -> tuple[Piece, Performance]:
    """Each track of a template gets a channel and a sound of its own, and its dynamics on CC 11."""
    tracks, curves = [], {}
    is_apart = len({track.channel for track in piece.tracks}) == len(piece.tracks)
    for index, track in enumerate(piece.tracks):
        found = performance.tracks.get(track.id, TrackCurves())
        lanes = {
            n: Lane((EXPRESSION,), x.messages) for n, x in found.lanes.items() if n == DYNAMICS_LANE
        }
        curves[track.id] = replace(found, lanes=lanes)
        channel = _MELODIC_CHANNELS[index % len(_MELODIC_CHANNELS)]
        tracks.append(
            track
            if piece.is_general_midi and is_apart
            else _voiced(track, found.instrument, channel)
        )
    return replace(piece, tracks=tuple(tracks)), replace(performance, tracks=curves)


def _voiced(track: Track, instrument: str, channel: int) -> Track:
    struck = unsustained(track.name, track.program) if instrument == AUTO else None
    program = track.program or (
        _STRUCK_PROGRAMS.get(struck, 0) if struck else program_for(instrument)
    )
    events = track.events[track.events[:, 1] == CONTROL]
    events = events[np.isin(events[:, 2], (MOD_WHEEL, EXPRESSION, _PAN, SUSTAIN))]
    events[events[:, 2] == MOD_WHEEL, 2] = EXPRESSION
    return replace(
        track,
        notes=track.notes[~keyswitches(track, instrument)],
        events=np.vstack(([0, smf.PROGRAM, 0 if track.holds == "drums" else program, 0], events)),
        channel=DRUM_CHANNEL if track.holds == "drums" else channel,
    )


def playable_events(
    piece: Piece,
    performance: Performance,
    track_ids: Collection[str] | None = None,
    span_beats: Span | None = None,
    for_synth: bool = False,
) -> list[tuple[float, int, bytes]]:
    """Seconds from the span's start, port and message, in order."""
    if for_synth:
        piece, performance = _for_synth(piece, performance)
    file = file_of(piece, performance, track_ids, True, span_beats)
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


def flat_twin(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-without")


def write_audio(path: Path, piece: Piece, performance: Performance, font: Path | None) -> None:
    """The piece with its curves in `path`, and in its twin with each held at its mean."""
    import soundfile

    piece, performance = _for_synth(piece, performance)
    flat = {
        key: replace(found, lanes={name: _held(lane) for name, lane in found.lanes.items()})
        for key, found in performance.tracks.items()
    }
    sounds = [_sound(piece, version, font) for version in (performance, Performance(flat))]
    loudest = max(1.0, *(float(np.abs(sound).max(initial=0)) for sound in sounds))
    path.parent.mkdir(parents=True, exist_ok=True)
    for target, sound in zip((path, flat_twin(path)), sounds, strict=True):
        with target.open("wb") as file:
            soundfile.write(file, sound / loudest, _RATE, format=path.suffix[1:])


def _held(lane: Lane) -> Lane:
    return Lane(lane.controllers, Curve.of([0], [round(lane.messages.values.mean())]))


def _sound(piece: Piece, performance: Performance, font: Path | None) -> np.ndarray:
    """FluidSynth plays a file on 16 channels, so each port is rendered apart and they are mixed."""
    program, font = synth_and_font(font)
    mix = np.zeros((0, 2), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        score, raw = Path(folder, "song.mid"), Path(folder, "song.raw")
        for port in {track.channel // 16 for track in piece.tracks}:
            tracks = [
                replace(x, channel=x.channel % 16) for x in piece.tracks if x.channel // 16 == port
            ]
            score.write_bytes(smf.to_bytes(file_of(replace(piece, tracks=(*tracks,)), performance)))
            output = "-r", str(_RATE), "-T", "raw", "-O", "float", "-E", "cpu", "-F", str(raw)
            command = [program, "-ni", "-q", "-g", "0.6", *output, str(font), str(score)]
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", check=False
            )
            if done.returncode or not raw.exists():
                cause = done.stderr.strip().partition("\n")[0]
                raise UserError(f"FluidSynth failed ({cause}); try another --soundfont")
            mix, shorter = sorted((mix, np.fromfile(raw, np.float32).reshape(-1, 2)), key=len)[::-1]
            mix[: len(shorter)] += shorter
    return mix
