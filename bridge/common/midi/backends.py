"""The system's MIDI service, reached through whichever wrapper of RtMidi this Python has."""

import contextlib
import ctypes
import importlib
import os
import sys
import zlib
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ....model.errors import UserError

CHOICE_VARIABLE = "HAIRPIN_MIDI"
PROBE_NAME = "hairpin-probe"
_USABLE = ("core", "winmm", "alsa", "jack")  # the best first; RtMidi's dummy makes no ports
_QUEUE_SIZE = 65_536
_JACK_LIBRARY = "libjack.so.0" if sys.platform == "linux" else "libjack.dylib"

Listing = tuple[list[str], list[str]]  # the ports to read from, and those to write to


def rtmidi_module() -> Any:
    """Import and return python-rtmidi or, as that has no wheels past Python 3.12, supriya-midi."""
    # Their wheels bring a JACK library that speaks only to servers of its own version.
    # The system's takes its place if it is loaded first.
    with contextlib.suppress(OSError):
        ctypes.CDLL(_JACK_LIBRARY, ctypes.RTLD_GLOBAL)
    try:
        return importlib.import_module("rtmidi" if find_spec("rtmidi") else "supriya_midi")
    except ImportError as error:
        raise UserError(
            f"MIDI ports are missing a library ({error}); reinstall Hairpin, and on Linux the"
            " libasound2 package"
        ) from None


def compiled_apis() -> dict[str, Any]:
    """Return the MIDI APIs that RtMidi was built with, by name."""
    module = rtmidi_module()
    apis = (module.get_compiled_apis if _is_supriya(module) else module.get_compiled_api)()
    return {module.get_api_name(api): api for api in apis}


def _is_supriya(module: Any) -> bool:
    return module.__name__ == "supriya_midi"


@contextlib.contextmanager
def _stderr_muted() -> Iterator[None]:
    """Discard the process's stderr, where ALSA and JACK print pages about every failed attempt."""
    saved = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class MidiBackend:
    """One of the system's MIDI APIs, such as ALSA or CoreMIDI, which makes RtMidi clients."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._module, self._api = rtmidi_module(), compiled_apis()[name]
        # An error that passes through the wrappers' C++ comes out as one of Python's own.
        self.errors = (self._module.RtMidiError, SystemError, RuntimeError)

    def input(self, client_name: str) -> Any:
        """Return a new input client, to be polled: RtMidi's callbacks lose messages and crash."""
        client = self._module.MidiIn(self._api, client_name, _QUEUE_SIZE)
        client.ignore_types(sysex=False, timing=False, active_sense=True)
        return client

    def output(self, client_name: str) -> Any:
        return self._module.MidiOut(self._api, client_name)

    def port_name(self, client: Any, index: int) -> str:
        # RtMidi gives UTF-8, which python-rtmidi would read as MacRoman or Latin-1.
        encoding = () if _is_supriya(self._module) else ("utf-8",)
        return client.get_port_name(index, *encoding) or ""

    def port_names(self, client: Any) -> list[str]:
        return [self.port_name(client, index) for index in range(client.get_port_count())]

    def close(self, client: Any) -> None:
        with _stderr_muted(), contextlib.suppress(*self.errors):  # its device may have gone
            try:
                client.close_port()
            finally:
                client.delete()

    def list_ports(self) -> Listing:
        """Return the names of the system's input and output ports, using temporary clients."""
        found = []
        for make in (self.input, self.output):
            client = make(PROBE_NAME)
            try:
                if self.name == "jack":  # with no server, only opening a port fails
                    client.open_virtual_port("probe")
                found.append([name for name in self.port_names(client) if PROBE_NAME not in name])
            finally:
                self.close(client)
        return found[0], found[1]


def working_backend() -> tuple[MidiBackend, Listing]:
    """Return the first back end that works, or the one in $HAIRPIN_MIDI, and its ports."""
    usable = [name for name in _USABLE if name in compiled_apis()]
    if not usable:
        raise UserError("there are no MIDI ports, as RtMidi was built without them; reinstall it")
    if chosen := os.environ.get(CHOICE_VARIABLE, "").strip().lower():
        if chosen not in usable:
            raise UserError(f"{CHOICE_VARIABLE} is {chosen!r:.40}; use {' or '.join(usable)}")
        usable = [chosen]
    for backend in map(MidiBackend, usable):
        with _stderr_muted(), contextlib.suppress(*backend.errors):
            return backend, backend.list_ports()
    remedies = {"alsa": "load the ALSA sequencer (modprobe snd-seq)", "jack": "start JACK"}
    cure = " or ".join(remedies.get(name, "restart the computer") for name in usable)
    raise UserError(f"no MIDI back end runs; {cure}")


class JackWatch:
    """A JACK client that sets `gone` when the server dies. RtMidi does not notice, and hangs."""

    def __init__(self) -> None:
        self.gone = False
        self._jack = ctypes.CDLL(_JACK_LIBRARY)
        self._jack.jack_client_open.restype = ctypes.c_void_p
        no_start_server = 1
        self._client = ctypes.c_void_p(
            self._jack.jack_client_open(b"hairpin-watch", no_start_server, None)
        )
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._on_shutdown)
        if self._client:
            self._jack.jack_on_shutdown(self._client, self._callback, None)
        else:
            self.gone = True

    def _on_shutdown(self, _: int) -> None:
        self.gone = True

    def close(self) -> None:
        if self._client:
            with _stderr_muted():
                self._jack.jack_client_close(self._client)


def fix_core_midi_ids(sources: dict[int, str], destinations: dict[int, str]) -> None:
    """Give our ports, keyed by their index in RtMidi's lists, ids made from their names.

    macOS gives a virtual port a new id each time, and hosts remember their routing by it. If an
    id is taken, CoreMIDI refuses it and the port keeps the one that it was given.
    """
    core = ctypes.CDLL("/System/Library/Frameworks/CoreMIDI.framework/CoreMIDI")
    unique_id = ctypes.c_void_p.in_dll(core, "kMIDIPropertyUniqueID")
    for find, ports in ((core.MIDIGetSource, sources), (core.MIDIGetDestination, destinations)):
        find.restype = ctypes.c_uint32
        for index, name in ports.items():
            endpoint = ctypes.c_uint32(find(ctypes.c_ulong(index)))
            number = ctypes.c_int32(zlib.crc32(name.encode()) >> 1)
            core.MIDIObjectSetIntegerProperty(endpoint, unique_id, number)
