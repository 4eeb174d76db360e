"""A real bridge on a real JACK server."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from hairpin.bridge.launch import free_port, hairpin_command
from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.passes.song import song_of
from support.live_bridge import eventually
from support.material import ROOT, note_messages, song_part
from support.rig import curve_in, still_sounding


def test_a_part_comes_back_whole_under_a_curve(jack, serve):
    serve("--min", "20", "--max", "115", midi=True)
    player, sent = jack.player(), note_messages(song_part(9))
    sent.append((sent[-1][0], b"\xf0\x7d\x01\x02\xf7"))
    player.play(sent)
    player.hears(sent[-1][1])
    assert [d for _, d in player.heard if d[:2] != b"\xb0\x01"] == [d for _, d in sent]
    values = curve_in(player.heard).values
    assert player.heard[0][1][:2] == b"\xb0\x01" and np.ptp(values) >= 15
    assert values.min() >= 20 and values.max() <= 115


def test_quitting_while_clock_runs_releases_the_notes(jack, serve):
    bridge = serve("--ports", "2", "--lookahead", "50ms", midi=True)
    player = jack.player("Hairpin In 2", "Hairpin Out 2")
    bridge.send("/controller", 11, 18)
    bridge.settle()
    player.play([(0, b"\xfa"), (0, b"\x91\x3c\x50"), *((i / 48, b"\xf8") for i in range(12))])
    player.hears(b"\x91\x3c\x50")
    assert player.heard[0][1][:2] == b"\xb1\x0b"
    bridge.process.terminate()
    eventually(lambda: player.send(0xF8) or bridge.process.poll() is not None)
    assert bridge.process.returncode == 0 and not still_sounding(player.listen(0.1))


@pytest.fixture
def naps(tmp_path, monkeypatch):
    """SIGUSR1 holds up a bridge's note thread, and none of its others."""
    nap = "import signal, time; signal.signal(signal.SIGUSR1, lambda *_: time.sleep(2.2))"
    (tmp_path / "sitecustomize.py").write_text(nap)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")


def test_a_stall_of_the_bridge_moves_no_note_in_the_cue(jack, serve, naps):
    bridge = serve("--cue", "stalled", "--ports", "2", midi=True)
    players, sent_s = (jack.player(), jack.player("Hairpin In 2", "Hairpin Out 2")), []
    for index in range(8):
        if index == 2:
            bridge.process.send_signal(signal.SIGUSR1)
        sent_s.append(time.perf_counter())
        players[index % 2].play([(0, (0x90, 60 + index, 80)), (0.5, (0x80, 60 + index, 0))])
    players[1].hears(b"\x80\x43\0")
    bridge.process.terminate()
    bridge.process.wait()
    (piece,) = (each.piece for each in CueStore().read("stalled").passes)
    notes = np.concatenate([track.notes_s(piece.tempo) for track in piece.tracks])
    notes = notes[notes[:, 0].argsort()]
    assert notes[:, 2].tolist() == list(range(60, 68))
    assert np.diff(notes[:, 0]) == pytest.approx(np.diff(sent_s), abs=0.25)


def test_osc_notes_that_pile_up_in_a_stall_pass_and_leave_the_song_as_it_was(serve, naps):
    bridge = serve("--cue", "stalled")
    bridge.send("/tempo", 120)
    for lap in (1, 2):
        bridge.send("/position", 0)
        bridge.send("/play", 1)
        bridge.settle()
        if lap == 2:
            bridge.process.send_signal(signal.SIGUSR1)
        for pitch in (60, 62, 64):
            time.sleep(0.3)
            bridge.send("/note", pitch, 80)
            time.sleep(0.1)
            bridge.send("/note", pitch, 0)
        eventually(lambda lap=lap: len(bridge.all("/note")) == 6 * lap)
        bridge.send("/play", 0)
    assert "not remembered" in bridge.wait_for("/error")[0]
    bridge.settle()
    bridge.process.terminate()
    bridge.process.wait()
    notes = song_of(CueStore().read("stalled").passes).piece.track("1").notes
    assert notes[:, 2].tolist() == [60, 62, 64] and np.diff(notes[:, 0]).min() > 0.2


@pytest.mark.parametrize("kill", [False, True])
def test_it_reconnects_when_jack_comes_back(jack, serve, kill):
    bridge = serve(midi=True)
    jack.stop(kill)
    assert "JACK server has gone" in bridge.wait_for("/error")[0]
    bridge.send("/note", 60, 80)
    bridge.send("/note", 60, 0)
    assert bridge.wait_for("/note", 60, 0)
    jack.start()
    eventually(lambda: "open again" in bridge.log)
    player = jack.player()
    player.send(0x90, 62, 80)
    player.hears(b"\x90\x3e\x50")


def test_existing_ports_are_awaited_and_their_loss_is_told(jack, serve):
    bridge = serve("--midi-in", "keys", "--midi-out", "sampler", midi=True)
    assert "no MIDI port is called 'keys'" in bridge.log
    player = jack.player(None, None)
    eventually(lambda: "open again" in bridge.log)
    eventually(lambda: player.send(0x80, 60, 0) or player.listen(0.05))
    jack.players.pop().close()
    eventually(lambda: "has gone" in bridge.log)


def test_a_second_copy_on_the_same_midi_ports_refuses(jack, serve):
    serve(midi=True)
    command = hairpin_command("serve", "--osc-port", str(free_port()))
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 1 and "another Hairpin" in done.stderr


def test_a_real_feedback_loop_dies_out(jack, serve):
    bridge = serve(midi=True)
    player = jack.player()
    subprocess.run(["jack_connect", "Hairpin Out:Hairpin Out", "Hairpin In:Hairpin In"], check=True)
    player.send(0x90, 60, 80)
    assert "coming back" in bridge.wait_for("/error")[0]
    player.send(0x80, 60, 0)
    eventually(lambda: len(player.listen()) == len(player.listen(1.0)))
    assert player.heard[-1][1][0] != 0x90


def test_with_no_back_end_the_cure_is_named_and_osc_works(serve):
    bridge = serve(midi=True)
    bridge.send("/note", 60, 80)
    assert bridge.wait_for("/note") and "start JACK" in bridge.log


ECHO = """
import sys, time
sys.modules["rtmidi"] = None
from hairpin.bridge.common.midi.ports import Ports
ports = Ports(lambda text: print(text, flush=True))
ports.start()
print("open", flush=True)
while True:
    for _, event in ports.inlets.read():
        ports.send(event)
    ports.poll_for_loss(time.perf_counter(), False)
    time.sleep(0.001)
"""
PYTHON_3_14 = Path(sys.prefix, "python3.14", "bin", "python")  # tests/run puts it there
NO_3_14 = pytest.mark.skipif(not PYTHON_3_14.exists(), reason="Python 3.14 needs micromamba")


@pytest.mark.parametrize(
    "python", [sys.executable, pytest.param(PYTHON_3_14, marks=NO_3_14)], ids=["own", "3.14"]
)
def test_the_wrapper_for_new_pythons_passes_all_and_reconnects(jack, python, tmp_path):
    (tmp_path / "hairpin").symlink_to(ROOT)
    sent = [b"\xf8", b"\xf0\x7d\x01\xf7", *(bytes((0x90, n % 128, 80)) for n in range(300))]
    with subprocess.Popen([python, "-c", ECHO], cwd=tmp_path, stdout=subprocess.PIPE) as echo:
        try:
            assert echo.stdout.readline() == b"open\n"
            jack.stop()
            assert b"JACK server has gone" in echo.stdout.readline()
            jack.start()
            eventually(lambda: b"open again" in echo.stdout.readline())
            player = jack.player()
            player.play([(index / 1000, data) for index, data in enumerate(sent)])
            eventually(lambda: len(player.listen()) >= len(sent))
            assert [data for _, data in player.heard] == sent
        finally:
            # A killed client stalls the server, and our own would then close in a broken graph.
            jack.stop()
            echo.kill()


def test_doctor_sends_a_note_round_the_loop(jack, serve, hairpin):
    assert "went round the loop" in hairpin("doctor", "--osc-port", free_port())
    report = hairpin("doctor", "--osc-port", serve(midi=True).osc_port)
    assert "running, on" in report and "went round the loop" in report
