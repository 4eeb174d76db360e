"""The ports on systems and failures that a test machine lacks, over a likeness of python-rtmidi."""

import ctypes
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import pytest

from hairpin.bridge.common.midi import ports as ports_module
from hairpin.bridge.common.midi.messages import Event, Origin
from hairpin.bridge.common.midi.ports import PortChoice, Ports, find_port

NOTE_ON, NOTE_OFF = Event(Origin.MIDI, 0, b"\x90\x3c\x50"), Event(Origin.MIDI, 0, b"\x80\x3c\0")


class RtMidiError(Exception):
    pass


class Client:
    def __init__(self, system, api, side):
        self.system, self.api, self.side, self.port, self.is_virtual = system, api, side, "", False

    def ignore_types(self, **_): ...

    def close_port(self): ...

    def get_message(self): ...

    def delete(self):
        if self.is_virtual:
            self.system.ports[1 - self.side].remove(self.port)

    def get_port_count(self):
        return len(self.system.ports[self.side])

    def get_port_name(self, index, encoding="auto"):
        self.system.names_read += 1
        name = self.system.ports[self.side][index] + f" {index}" * (self.api == "winmm")
        return name.encode().decode("latin1" if encoding == "auto" else encoding)

    def open_port(self, index, _):
        self.port = self.system.ports[self.side][index]
        self.system.opened.append(self.port)

    def open_virtual_port(self, name):
        self.port, self.is_virtual = name, True
        self.system.ports[1 - self.side].append(name)

    def send_message(self, data):
        if self.system.failure:
            raise self.system.failure
        self.system.sent.append(data)


class System(ModuleType):
    RtMidiError = RtMidiError

    def __init__(self, apis, sources, destinations):
        super().__init__("rtmidi")
        self.__spec__ = ModuleSpec("rtmidi", None)
        self.ports, self.failure, self.names_read = ([*sources], [*destinations]), None, 0
        self.opened, self.sent, self.warnings, self.used = [], [], [], set()
        self.get_compiled_api, self.get_api_name = lambda: apis, str
        self.MidiIn = lambda api, *_: self.used.add(api) or Client(self, api, 0)
        self.MidiOut = lambda api, *_: Client(self, api, 1)


@pytest.fixture
def start(monkeypatch):
    def start(apis, sources=(), destinations=(), **choice):
        system = System(apis, sources, destinations)
        monkeypatch.setitem(sys.modules, "rtmidi", system)
        monkeypatch.setattr(sys, "platform", {"winmm": "win32"}.get(apis[0], "linux"))
        ports = Ports(system.warnings.append)
        ports.choose(PortChoice(**choice))
        ports.start()
        return system, ports

    return start


def turn(ports, from_s, to_s):
    """Runs a millisecond at a time, releasing a note on a loss as the bridge does."""
    for ms in range(1000 * from_s, 1000 * to_s):
        if ports.poll_for_loss(ms / 1000, False):
            ports.send(NOTE_OFF)


def test_windows_opens_each_loopmidi_port_once(start):
    # "Hairpin In" comes third, so Windows lists it as "Hairpin In 2".
    names = ["Hairpin Out 2", "Hairpin In 2", "Hairpin In", "Hairpin Out"]
    system, _ = start(["winmm"], names, names, pairs=2)
    assert system.opened == ["Hairpin In", "Hairpin In 2", "Hairpin Out", "Hairpin Out 2"]
    for missing in names:
        others = [name for name in names if name != missing]
        system, ports = start(["winmm"], others, others, pairs=2)
        assert repr(missing) in ports.problem and "Windows MIDI Service" in ports.problem
    assert find_port(["Keys 0", "Keys 2 1"], "Keys 2") == find_port(["A 0", "B 1"], "B 1") == 1


def test_an_alsa_port_is_found_under_its_new_numbers():
    assert find_port(["Through 14:0", "Keys:Keys MIDI 1 24:0"], "Keys:Keys MIDI 1 20:0") == 1


def test_port_names_are_read_as_utf_8(start):
    system, ports = start(["alsa"], ["Gestionnaire IAC Flûte"], inputs=("flûte",))
    assert ports.is_open and system.opened == ["Gestionnaire IAC Flûte"]


def test_a_dummy_back_end_announces_no_ports(start):
    _, ports = start(["dummy"])
    assert not ports.is_open and "there are no MIDI ports" in ports.problem


def test_jack_can_be_chosen_over_alsa(start, monkeypatch):
    monkeypatch.setattr(ports_module, "JackWatch", lambda: None)
    assert start(["alsa", "jack"])[0].used == {"alsa"}
    monkeypatch.setenv("HAIRPIN_MIDI", "JACK")
    assert start(["alsa", "jack"])[0].used == {"jack"}
    assert "use alsa" in start(["alsa"])[1].problem


@pytest.mark.parametrize("failure", [RtMidiError, SystemError, RuntimeError])
def test_a_send_that_raises_reconnects_and_no_release_is_lost(start, failure):
    system, ports = start(["alsa"])
    system.failure = failure("error sending MIDI message to port.")
    ports.send(NOTE_ON)
    turn(ports, 0, 1)
    assert not ports.is_open and "failed" in ports.problem
    system.failure = None
    turn(ports, 1, 2)
    assert ports.is_open and not ports.problem and system.sent == [NOTE_OFF.data]


def test_the_sampler_hears_the_releases_when_the_keyboard_is_unplugged(start):
    system, ports = start(["alsa"], ["Keys"], inputs=("Keys",))
    system.ports[0].remove("Keys")
    turn(ports, 0, 1)
    assert "'Keys' has gone" in ports.problem and system.sent == [NOTE_OFF.data]


def test_a_turn_reads_one_port_name_at_most(start):
    system, ports = start(["alsa"], [f"Port {n}" for n in range(40)], inputs=("Port 19",))
    system.ports[0].append("New")
    for ms in range(200):
        if ms == 20:
            del system.ports[0][0]  # ours moves to a place that has been read
        system.names_read = 0
        assert not ports.poll_for_loss(ms / 1000, True) and system.names_read <= 1
    assert "New" in ports.listed[0]


def test_on_macos_our_ports_keep_their_ids_between_runs(start, monkeypatch):
    given = []

    def give(endpoint, _, number):
        given.append((endpoint.value, number.value))

    core = SimpleNamespace(
        MIDIGetSource=lambda index: 100 + index.value,
        MIDIGetDestination=lambda index: 200 + index.value,
        MIDIObjectSetIntegerProperty=give,
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda *_: core)
    monkeypatch.setattr(ctypes, "c_void_p", SimpleNamespace(in_dll=lambda *_: "id"))
    start(["core"], pairs=2)
    start(["core"], ["Keys"], ["IAC 1", "IAC 2"], pairs=2)
    endpoints, ids = zip(*given, strict=True)
    assert endpoints == (100, 101, 200, 201, 101, 102, 202, 203)
    assert ids[:4] == ids[4:] and len(set(ids)) == 4
