"""Plays the demo piece through a private bridge, and sends the output to FluidSynth."""

import contextlib
import threading
import time
from pathlib import Path

from ...bridge.launch import PrivateBridge
from ...model.errors import UserError
from ...model.files.audition import SHAPED_VELOCITY, preset_for, synth_value
from ...model.files.smf import NOTE_ON, data_bytes
from ...model.files.synth import Synth, find_font
from ...model.music.controllers import CONTROL
from ...model.music.instruments import INSTRUMENTS, identify, program_for
from . import piece

_PAUSE_S = 2.0
_STRING_SECTION = 48


class Demo:
    """A looping performance of the demo piece, on a background thread.

    Its bridge has no MIDI ports and a free OSC port, so that it disturbs no other bridge.
    """

    def __init__(self, font: Path | None = None) -> None:
        self.no_sound_reason = ""
        self._synth: Synth | None = None
        self._controllers: dict[int, int] = {}  # each channel's dynamics CC on the synth
        try:
            self._font = find_font(font)
            self._synth = Synth(self._font)
        except UserError as error:
            if font:
                raise
            self.no_sound_reason = str(error)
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

    def _send_to_synth(self, kind: int, channel: int, *data: int) -> None:
        """Send a MIDI message to FluidSynth, if there is one. `channel` counts from 1."""
        if self._synth:
            self._synth.send(0, bytes((kind | channel - 1, *data)))

    def _select_program(self, channel: int, program: int) -> None:
        """Select a General MIDI program on a synth channel, and note its dynamics controller."""
        if self._synth:
            set_up, self._controllers[channel], _ = preset_for(self._font, program, True)
            for kind, *data in set_up:
                self._send_to_synth(kind, channel, *data[: data_bytes(kind)])

    def _play(self) -> None:
        """Set up the channels, then send the piece to the bridge in a loop until it exits."""
        with contextlib.suppress(UserError):  # the panel says that the bridge is not running
            self._bridge.wait_until_ready()
        send, events = self._bridge.client.send, []
        for channel, (name, notes) in enumerate(piece.parts().items(), start=1):
            send("/name", name, channel)
            events += [(note.start_s, note.pitch, note.velocity, channel) for note in notes]
            events += [(note.end_s, note.pitch, 0, channel) for note in notes]
            is_string = INSTRUMENTS[identify(name)].family == "string"
            self._select_program(
                channel, _STRING_SECTION if is_string else program_for(identify(name))
            )
        if self._synth:
            self._synth.wait_until_loaded()
        if self._synth and not self._synth.is_running:
            self.no_sound_reason = "FluidSynth found no audio device"
        send("/tempo", piece.BPM)
        send("/meter", 4, 4)
        while self._bridge.process.poll() is None:
            send("/position", 0)
            send("/play")
            began_s = time.monotonic()
            for time_s, *note in sorted(events):
                self._forward_until(began_s + time_s)
                send("/note", *note)
            self._forward_until(time.monotonic() + _PAUSE_S / 2)
            send("/stop")
            self._forward_until(time.monotonic() + _PAUSE_S / 2)

    def _forward_until(self, until_s: float) -> None:
        """Forward the bridge's notes and curves to the synth until the monotonic time `until_s`."""
        while self._bridge.process.poll() is None and (left_s := until_s - time.monotonic()) > 0:
            for address, values in self._bridge.client.receive(min(left_s, 0.1)):
                if address == "/note":
                    velocity = SHAPED_VELOCITY * bool(values[1])
                    self._send_to_synth(NOTE_ON, int(values[2]), int(values[0]), velocity)
                elif address == "/cc" and (channel := int(values[2])) in self._controllers:
                    value = int(synth_value(float(values[0])))
                    self._send_to_synth(CONTROL, channel, self._controllers[channel], value)
