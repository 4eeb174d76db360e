"""A real bridge, over real UDP."""

import random
import signal
import socket
import subprocess
import time

import numpy as np
import psutil
import pytest

from hairpin.bridge.common import limits
from hairpin.bridge.common.osc import packets as osc
from hairpin.bridge.common.osc.addresses import ADDRESSES, ANSWERS
from hairpin.bridge.launch import hairpin_command
from hairpin.model.errors import UserError
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.settings import Settings
from support.live_bridge import Ear, LiveBridge, bundle, eventually, packet
from support.material import ROOT, melody, rendered
from support.rig import Rig


@pytest.fixture(scope="module")
def shared():
    bridge = LiveBridge()
    yield bridge
    bridge.close()


@pytest.fixture
def bridge(shared):
    shared.send("/panic")
    for name in ("mood", "min", "max", "instrument"):
        shared.send(f"/{name}", "auto")
    shared.settle()
    shared.clear()
    return shared


def test_the_ready_line_and_status(bridge):
    assert bridge.log.startswith("ready") and str(bridge.osc_port) in bridge.log
    bridge.send("/status")
    assert bridge.wait_for("/status")[1:] == ["default", "cpu"]


def test_a_note_comes_back_after_its_entry_level_and_the_curve_moves(bridge):
    bridge.send("/min", 40.0, 3.0)
    bridge.send("/note", 60.0, 90.0, 3.0)
    eventually(lambda: len(bridge.all("/cc")) > 5)
    assert [address for _, address, _, _ in bridge.heard[:3]] == ["/state", "/cc", "/note"]
    assert bridge.all("/note") == [[60, 90, 3]] and bridge.all("/state") == [["min", 40, 3]]
    assert all(value >= 40 and rest == [1, 3] for value, *rest in bridge.all("/cc"))


def test_liblo_is_understood(bridge):
    command = ["oscsend", "127.0.0.1", str(bridge.osc_port), "/hairpin/instrument"]
    subprocess.run([*command, "sd", "French Horn", "2"], check=True)
    assert bridge.wait_for("/state") == ["instrument", "horn", 2]


def test_a_phrase_gets_the_curve_that_render_draws(bridge):
    notes = melody(1, 60)
    bridge.send("/mood", "Sad")
    bridge.send("/phrase", "a", 1, *(value for note in notes for value in note))
    bridge.wait_for("/done", "a")
    points = np.reshape([x for values in bridge.all("/curve") for x in values[1:]], (-1, 2))
    assert max(size for *_, size in bridge.heard) < 1400
    expected = rendered(notes, Settings(mood="sad"))
    assert np.abs(expected.held_at(points[:, 0] + 1e-3) - points[:, 1]).mean() < 0.5
    assert (points[:, 1].min(), points[:, 1].max()) == (min(expected.values), max(expected.values))


def test_a_subscriber_hears_the_state_and_all_that_follows(bridge):
    ear = Ear()
    bridge.send("/subscribe", ear.port)
    assert ear.wait_for("/state", "memory", 1, 16) and ear.wait_for("/state", "lookahead")
    bridge.send("/mood", "tense", 2)
    bridge.send("/note", 64, 80, 2)
    bridge.send("/nonsense")
    for expected in (("/state", "mood", "tense", 2), ("/note", 64), ("/cc",), ("/plan", 2, "live")):
        assert ear.wait_for(*expected)
    assert "unknown address" in ear.wait_for("/error")[0]


def test_notes_in_a_bundle_count_as_input(bridge):
    ear = Ear()
    bridge.send("/subscribe", ear.port)
    ear.wait_for("/state")
    bridge.send_raw(bundle(*(packet("/note", 60 + n // 2, 80 * (1 - n % 2)) for n in range(6))))
    assert ear.wait_for("/input", 6)


def nested(depth):
    return bundle(nested(depth - 1)) if depth else packet("/mood", "sad")


BAD = {
    "negative size": bundle() + (-4).to_bytes(4, signed=True) + b"\0" * 4,
    "nested": nested(400),
    "not UTF-8": packet("/name", "abc").replace(b"abc", b"\xff\xfe\xfd"),
    "NaN": packet("/variation", float("nan")),
    "noise": b"\x01\x02\x03",
    "pattern": packet("/*", 1),
    "pitch": packet("/note", 128, 80),
    "channel": packet("/note", 60, 80, 17),
    "a velocity from 0 to 1": packet("/note", 60, 0.8),
    "a mood past the last": packet("/mood", 20),
    "a range upside down": packet("/range", 90, 20),
    "no such value": packet("/get", "colour"),
    "no such list": packet("/choices", "min"),
    "a missing float": packet("/variation", 0.5)[:-4],
    "a missing float after text": packet("/mood", "sad", 1.0)[:-4],
    "a long note": packet("/note", *[60] * 5000),
    "too few": packet("/note", 60),
    "mood": packet("/mood", "angry"),
    "look-ahead": packet("/lookahead", "99bars"),
    "a path": packet("/model", "/etc/passwd"),
    "ragged phrase": packet("/phrase", 1, 1, 0.0, 1.0, 60),
    "long phrase": packet("/phrase", 1, 1, *[0.0, 1.0, 60, 80] * (limits.PHRASE_NOTES + 1)),
    "blob": packet("/name", b"abcd"),
    "marking": packet("/mark", 0, "louder"),
    "place": packet("/mark", -1, "f"),
    "span": packet("/reroll", 8, 4),
    "nothing to lock": packet("/lock", 0, 4, 16),
    "level": packet("/level", 1.5),
    "large packet": packet("/name", "x" * limits.PACKET_BYTES),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_message_gets_one_error_and_changes_nothing(bridge, name):
    bridge.send_raw(BAD[name])
    bridge.settle()
    assert [address for _, address, _, _ in bridge.heard] == ["/error", "/status"]


def test_a_bundle_dated_an_hour_ahead_is_answered_at_once(bridge):
    in_an_hour = int(time.time()) + 2_208_988_800 + 3600
    bridge.send_raw(bundle(packet("/mood", "sad", 1), tag=(in_an_hour << 32).to_bytes(8)))
    bridge.settle()
    assert bridge.all("/state") == [["mood", "sad", 1]]


def test_five_thousand_notes_in_a_burst_keep_their_order(bridge):
    notes = [[40 + i // 2 % 50, 80 * (1 - i % 2), 1 + i // 100 % 16] for i in range(5000)]
    messages = [packet("/note", *note) for note in notes]
    if bridge.socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) < 4 * 2**20:
        # A system that grants so small a buffer would itself drop single packets.
        messages = [bundle(*messages[start : start + 1250]) for start in range(0, 5000, 1250)]
    for message in messages:
        bridge.send_raw(message)
    eventually(lambda: len(bridge.all("/note")) >= 5000)
    assert bridge.all("/note") == notes


def test_a_long_phrase_comes_in_parts_that_macos_can_send(bridge):
    values = [value for note in melody(2, 1200, pace=0.3) for value in note]
    bridge.send("/phrase", "whole", 1, *values)
    parts = [values[start : start + 1600] for start in range(0, len(values), 1600)]
    for part in parts[:-1]:
        bridge.send("/phrase/add", 7, *part)
    assert len(packet("/phrase/add", 7, *parts[0])) < 9216
    bridge.send("/phrase", 7.0, 1, *parts[-1])
    bridge.wait_for("/done", 7)
    whole, joined = ([v[1:] for v in bridge.all("/curve") if v[0] == x] for x in ("whole", 7))
    assert whole == joined and len(whole) > 5
    bridge.send("/phrase/add", 8, 0.0, 1.0, 600, 80)
    bridge.send("/phrase", 8, 1, 1.0, 1.0, 60, 80)
    bridge.settle()
    assert "earlier part" in bridge.all("/error")[1][0]


def test_every_kind_of_value_survives_a_packet():
    values = ["", "abc", "Скрипка", np.int64(-7), np.float64(0.5), "four", 2**31 - 1]
    assert osc.decode(osc.encode("/name", *values)) == ("/hairpin/name", values)
    assert osc.decode(osc.encode("/name", "a\0\udcff")).values == ["a ?"]
    assert str(osc.decode(packet("/name", True, False, 2**40)).values) == f"[1, 0, {2**40}]"


def test_floats_are_rounded_where_whole_numbers_are_wanted():
    rig = Rig()
    assert not rig.do("/min", 20.4, 1.2) + rig.do("/max", 127.3) + rig.do("/controller", 10.6)
    assert not rig.do("/variation", 0.25) + rig.do("/depth", 1.5) + rig.do("/meter", 3.1, 3.9)
    assert not rig.do("/note", 60.5, 79.6, 2.0) + rig.do("/phrase", 1, 1.2, 0.5, 1.5, 60.4, 80.5)
    settings = rig.direction.strip("1").settings
    assert (settings.limits, settings.controllers) == ((20, 127), (11,))
    assert (settings.variation, settings.depth) == (0.25, 1.5)
    assert rig.passed()[-1][1] == bytes((0x91, 61, 80))
    for address, scale in (("/min", "0 to 127"), ("/mood", "0 to 19"), ("/seed", "0 to 2")):
        assert scale in str(rig.do(address, 0.5))


@pytest.mark.parametrize("name", ["mood", "instrument", "role", "library", "model"])
def test_a_menu_is_filled_from_choices_and_sends_a_place_or_a_name(name):
    rig = Rig()
    rig.do("/choices", name)
    ((named, *choices),) = rig.all("/choices")
    assert named == name and len(choices) > 1 and (name != "mood" or choices[1:] == [*MOOD_NAMES])
    for place, choice in enumerate(choices[:1] if name == "model" else choices):
        for value in (float(place), choice):
            assert not rig.do(f"/{name}", value)
            rig.answers.clear()
            rig.do("/get", name, 3)
            assert rig.all("/state") == [[name, choice, 0 if name == "model" else 3]]


def test_a_range_moves_past_its_old_place_and_a_sweep_is_one_undo_step():
    rig = Rig()
    for low in (10, 60, 100, 20):
        assert not rig.do("/range", low, low + 20, 2)
    assert [rig.direction.strip(x).settings.limits for x in "12"] == [(0, 127), (20, 40)]
    rig.answers.clear()
    rig.do("/get", "max")
    assert rig.all("/state") == [["max", 40 if n == 2 else "auto", n] for n in range(1, 17)]
    rig.do("/undo")
    assert rig.direction.strip("2").settings.limits == (0, 127)


def test_no_large_packet_is_read_ahead_of_a_note(monkeypatch):
    rig, sizes, decode = Rig(), [], osc.OscMessage
    monkeypatch.setattr(osc, "OscMessage", lambda data: sizes.append(len(data)) or decode(data))
    monkeypatch.setattr(rig.link.process, "send", lambda message: None)  # a service that is slow
    other = osc.HOST, 4
    rig.playing.handle(rig.now, bundle(*[packet("/cc", 5, 7, 2)] * 1500), other)
    rig.playing.handle(rig.now, packet("/note", 50, 80, 2), other)
    rig.post(packet("/phrase", 1, 1, *[0.0, 1.0, 60, 80] * 2500))
    rig.post(packet("/note", 60, 80))
    rig.core.advance(rig.now)
    assert [x for _, x in rig.passed()] == [bytes((0x90, 60, 80))] and max(sizes) < 100
    while rig.playing.is_busy:
        rig.playing.advance(rig.now)
    rig.core.advance(rig.now)
    passed = [x for _, x in rig.passed()]
    assert passed[1:] == [bytes((0xB1, 7, 5))] * 1500 + [bytes((0x91, 50, 80))]


def test_a_refused_buffer_size_is_no_fault(monkeypatch):
    def refuse(*_):
        raise OSError("No buffer space available")

    monkeypatch.setattr(socket.socket, "setsockopt", refuse)
    with osc.listen(osc.HOST, 0) as udp:
        assert udp.getsockname()[1]


def test_damaged_packets_raise_only_our_error():
    draw, refused = random.Random(0), 0
    seeds = [packet("/note", 60, 1.5, "x"), nested(3), bundle(packet("/play"), packet("/min", 3))]
    for _ in range(20_000):
        data = bytearray(draw.choice(seeds))
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(data))
            data[at : at + draw.choice([1, 1, 4])] = draw.randbytes(draw.choice([0, 1, 1, 4]))
        try:
            for element in osc.elements(bytes(data)):
                osc.decode(element)
        except UserError:
            refused += 1
    assert 5000 < refused < 20_000


def test_random_arguments_never_break_the_bridge(serve):
    draw, bridge = random.Random(1), serve()
    values = [0, 1, 2, 60, -1, 2**31 - 1, 0.5, 1e30, -0.0, "", "auto", "tense", "1bar", "../x", "é"]
    for _ in range(30):
        for address in sorted(set(ADDRESSES) - {"/quit", "/subscribe", "/status"}):
            bridge.send(address, *draw.choices(values, k=draw.choice([0, 1, 1, 1, 2, 2, 3, 6])))
        bridge.settle()
    assert "internal error" not in bridge.log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_quitting_releases_notes_and_leaves_no_process(serve, number):
    bridge = serve()
    children = [*bridge.model_processes(), *bridge.services()]
    bridge.send("/note", 60, 80, 5)
    bridge.wait_for("/note")
    bridge.process.send_signal(number)
    assert bridge.process.wait(30) == 0 and bridge.wait_for("/note", 60, 0, 5)
    assert children and not any(child.is_running() for child in children)


def test_notes_pass_before_the_model_loads_and_after_it_is_killed(serve):
    bridge = serve(wait=False)
    loading = eventually(bridge.model_processes)[0]
    loading.suspend()
    eventually(lambda: bridge.send("/note", 60, 0) or bridge.all("/note"))
    assert "ready" not in bridge.log
    loading.resume()
    eventually(lambda: "ready" in bridge.log)
    loading.kill()
    assert "restarted" in bridge.wait_for("/error")[0]
    bridge.send("/note", 62, 80)
    assert bridge.wait_for("/note", 62, 80)
    eventually(lambda: len(bridge.all("/cc")) > 5)


def test_a_second_copy_refuses(bridge):
    command = hairpin_command("serve", "--no-midi", "--osc-port", str(bridge.osc_port))
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "in use" in done.stderr


def test_it_listens_on_loopback_alone_and_loads_neither_torch_nor_qt(bridge):
    process = psutil.Process(bridge.process.pid)
    assert [link.laddr.ip for link in process.net_connections()] == ["127.0.0.1"]
    assert not [m.path for m in process.memory_maps() if "torch" in m.path or "Qt" in m.path]


def test_the_manual_lists_every_address():
    page = (ROOT / "docs" / "osc.md").read_text()
    assert not [address for address in (*ADDRESSES, *ANSWERS) if f"`{address}`" not in page]
