"""Finds FluidSynth and a SoundFont, and plays or renders MIDI with them."""

import contextlib
import glob
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from ..music.controllers import CONTROL
from . import smf

RATE = 44_100
CHANNELS = 256
_PRESET_LIST_BYTES = 2**21  # a SoundFont lists its presets at its end
_FONT_FOLDERS = (
    "/usr/share/sounds/sf[23]",
    "/usr/share/soundfonts",
    "/usr/share/mscore*/sound",
    "/Applications/MuseScore*.app/Contents/Resources/sound",
    "/opt/homebrew/share/fluid-synth/sf2",
    "/usr/local/share/fluid-synth/sf2",
    "~/Library/Audio/Sounds/Banks",
    "C:/Program Files/MuseScore*/sound",
    "C:/ProgramData/soundfonts",
)
_INSTALL_HINT = {
    "darwin": "run 'brew install fluid-synth', and install MuseScore for its sounds",
    "win32": "put FluidSynth from fluidsynth.org on the PATH, and install MuseScore for its sounds",
}.get(sys.platform, "install the packages fluidsynth and musescore-general-soundfont")


class Font(NamedTuple):
    """A SoundFont file."""

    path: Path
    is_expressive: bool  # it has MuseScore General's presets, whose tone follows CC 2


def find_font(given: Path | None = None) -> Font:
    """Return the given SoundFont, or the best installed. Raise UserError without FluidSynth."""
    if shutil.which("fluidsynth") is None:
        raise UserError(f"FluidSynth is not installed; {_INSTALL_HINT}")
    if given:
        return _read_font(given)
    fonts = []
    for folder in _FONT_FOLDERS:
        for path in sorted(glob.glob(os.path.expanduser(f"{folder}/*.sf[23]"))):  # noqa: PTH111, PTH207
            with contextlib.suppress(OSError, UserError):
                fonts.append(_read_font(Path(path)))
    # Homebrew's FluidSynth brings a font of synthesizer sounds, in which an oboe is a xylophone.
    if not (fonts := [x for x in fonts if not x.path.name.startswith("VintageDreams")]):
        raise UserError(f"no SoundFont was found; {_INSTALL_HINT}")
    return max(fonts, key=lambda font: font.is_expressive)


def _read_font(path: Path) -> Font:
    """Check that the file is a SoundFont, and detect whether it has expressive presets."""
    with path.open("rb") as file:
        if file.read(12)[8:] != b"sfbk":
            raise UserError(f"{path} is not a SoundFont; give --soundfont an .sf2 or .sf3 file")
        file.seek(max(path.stat().st_size - _PRESET_LIST_BYTES, 0))
        return Font(path.resolve(), b"Oboe Expr." in file.read())


def _command(*options: str) -> list[str]:
    """Return FluidSynth's command line with these extra options."""
    # Unpacking every sample of a compressed SoundFont would take many seconds.
    lazy_loading = "-o", "synth.dynamic-sample-loading=1"
    program = shutil.which("fluidsynth") or "fluidsynth"
    return [program, "-n", "-q", "-g", "0.8", *lazy_loading, *options]


class Synth:
    """A running FluidSynth, played through its standard input so that no MIDI port is needed."""

    def __init__(self, font: Font) -> None:
        self._process = subprocess.Popen(
            _command("-K", str(CHANNELS), str(font.path)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._caught_up = threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def send(self, port: int, data: bytes) -> None:
        """Play one MIDI message: a note, controller, program or pitch bend. Others are ignored."""
        kind, channel = data[0] & 0xF0, 16 * port + (data[0] & 0x0F)
        commands = {
            smf.NOTE_OFF: "noteoff",
            smf.NOTE_ON: "noteon",
            CONTROL: "cc",
            smf.PROGRAM: "prog",
        }
        if kind == smf.PITCH_BEND:
            self._write(f"pitch_bend {channel} {data[1] + 128 * data[2]}")
        elif kind in commands:
            self._write(" ".join(map(str, (commands[kind], channel, *data[1:]))))

    def wait_until_loaded(self) -> None:
        """Block until FluidSynth has carried out all that was sent, for at most 5 s."""
        self._caught_up.clear()
        self._write("echo loaded")
        self._caught_up.wait(5)

    def _write(self, line: str) -> None:
        """Send a line to FluidSynth's shell, ignoring a closed pipe."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(f"{line}\n".encode())

    def _listen(self) -> None:
        """Read FluidSynth's output, and wake `wait_until_loaded` on its echo or on exit."""
        with self._process.stdout as lines:  # type: ignore[union-attr]
            for line in lines:
                if line.rstrip().endswith(b"loaded") and b"echo" not in line:
                    self._caught_up.set()
        self._caught_up.set()

    def close(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        self._process.stdin.close()


def render_sound(file: smf.MidiFile, font: Font) -> np.ndarray:
    """Render a 16-channel MIDI file with FluidSynth, and return its audio as [samples, 2]."""
    with tempfile.TemporaryDirectory() as folder:
        song, raw = Path(folder, "song.mid"), Path(folder, "song.raw")
        song.write_bytes(smf.to_bytes(file))
        output = "-r", str(RATE), "-T", "raw", "-O", "float", "-E", "cpu", "-F", str(raw)
        command = _command("-i", *output, str(font.path), str(song))
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode or not raw.exists():
            cause = done.stderr.strip().partition("\n")[0]
            raise UserError(f"FluidSynth failed ({cause}); try another --soundfont")
        return np.fromfile(raw, np.float32).reshape(-1, 2)
