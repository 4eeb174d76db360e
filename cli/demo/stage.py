"""Plays the bundled piece through a bridge of its own, and sounds what comes back."""

import contextlib
import threading
import time
from pathlib import Path

from ...bridge.launch import PrivateBridge
from ...model.errors import UserError
from ...model.files.audition import SHAPED_VELOCITY, heard_value, preset_for
from ...model.files.smf import NOTE_ON, data_bytes
from ...model.files.synth import Synth, find_font
from ...model.music.controllers import CONTROL
from ...model.music.instruments import INSTRUMENTS, identify, program_for
from . import piece

_PAUSE_S = 2.0
_STRING_SECTION = 48


class Demo:
    """Its bridge has no MIDI ports and a free OSC port, so that it disturbs no other."""

    def __init__(self, font: Path | None = None) -> None:
        self.silence = ""  # why there is no sound
        self._synth: Synth | None = None
        self._controllers: dict[int, int] = {}  # that carry the curve, by channel
        try:
            self._font = find_font(font)
            self._synth = Synth(self._font)
        except UserError as error:
            if font:
                raise
            self.silence = str(error)
        self._bridge = PrivateBridge("--no-midi", "--mood", "hopeful", wait=False)
        self.port = self._bridge.port
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._bridge.stop()
        self._thread.join()
        self._bridge.close()
        if self._synth:
            self._synth.close()

    def _sound(self, kind: int, channel: int, *data: int) -> None:
        if self._synth:
            self._synth.send(0, bytes((kind | channel - 1, *data)))

    def _set_up(self, channel: int, program: int) -> None:
        if self._synth:
            set_up, self._controllers[channel], _ = preset_for(self._font, program, True)
            for kind, *data in set_up:
                self._sound(kind, channel, *data[: data_bytes(kind)])

    def _play(self) -> None:
        with contextlib.suppress(UserError):  # the panel says that the bridge is not running
            self._bridge.wait_until_ready()
        send, events = self._bridge.client.send, []
        for channel, (name, notes) in enumerate(piece.parts().items(), start=1):
            send("/name", name, channel)
            events += [(note.start_s, note.pitch, note.velocity, channel) for note in notes]
            events += [(note.end_s, note.pitch, 0, channel) for note in notes]
            is_string = INSTRUMENTS[identify(name)].family == "string"
            self._set_up(channel, _STRING_SECTION if is_string else program_for(identify(name)))
        if self._synth:
            self._synth.wait_until_loaded()
        if self._synth and not self._synth.is_running:
            self.silence = "FluidSynth found no audio device"
        send("/tempo", piece.BPM)
        send("/meter", 4, 4)
        while self._bridge.process.poll() is None:
            send("/position", 0)
            send("/play")
            began_s = time.monotonic()
            for time_s, *note in sorted(events):
                self._listen_until(began_s + time_s)
                send("/note", *note)
            self._listen_until(time.monotonic() + _PAUSE_S / 2)
            send("/stop")
            self._listen_until(time.monotonic() + _PAUSE_S / 2)

    def _listen_until(self, until_s: float) -> None:
        while self._bridge.process.poll() is None and (left_s := until_s - time.monotonic()) > 0:
            for address, values in self._bridge.client.receive(min(left_s, 0.1)):
                if address == "/note":
                    velocity = SHAPED_VELOCITY * bool(values[1])
                    self._sound(NOTE_ON, int(values[2]), int(values[0]), velocity)
                elif address == "/cc" and (channel := int(values[2])) in self._controllers:
                    value = int(heard_value(float(values[0])))
                    self._sound(CONTROL, channel, self._controllers[channel], value)
