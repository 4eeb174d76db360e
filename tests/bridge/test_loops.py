"""The loop guard on a real JACK server."""

import subprocess

import pytest

from hairpin.bridge.common.midi import messages as midi
from support.live_bridge import eventually
from support.material import line, note_messages
from support.rig import is_probe


@pytest.mark.parametrize("flags", [(), ("--lookahead", "500ms")])
def test_a_true_loop_dies_with_its_advice_and_notes_then_pass_once(jack, serve, flags):
    bridge, player = serve(*flags, midi=True), jack.player()
    subprocess.run(["jack_connect", "Hairpin Out:Hairpin Out", "Hairpin In:Hairpin In"], check=True)
    player.send(0x90, 60, 80)
    assert "coming back" in bridge.wait_for("/error")[0]
    player.send(0x80, 60, 0)
    eventually(lambda: len(player.listen()) == len(player.listen(1.0)))
    # Unchecked, a note goes round about a hundred times a second.
    assert sum(midi.starts_note(data) for _, data in player.heard) < 20
    assert midi.ends_note([data for _, data in player.heard if data[0] < 0xA0][-1])


def test_repeats_rolls_tremolos_and_a_committed_curve_are_no_loop(jack, serve):
    bridge, player = serve("--lookahead", "500ms", midi=True), jack.player()
    bridge.send("/name", "Timpani", 2)
    bridge.settle()
    parts = line([60] * 24, 15 / 116), line([43] * 111, 1 / 37), line([60, 63] * 30, 0.05)
    sent = [
        event for channel, notes in enumerate(parts, 1) for event in note_messages(notes, channel)
    ]
    sent += [(at / 50, bytes((0xB2, 1, 50 + abs(at % 50 - 25)))) for at in range(150)]
    sent.sort(key=lambda event: round(event[0], 6))
    player.play([*sent, (3.2, b"\xf0\x7d\xf7")])
    player.hears(b"\xf0\x7d\xf7")
    heard = [data for _, data in player.heard if not is_probe(data)]
    assert [d for d in heard if d[0] < 0xA0] == [d for _, d in sent if d[0] < 0xA0]
    curve = bytes(data[2] for _, data in sent if data[0] == 0xB2)
    assert curve in bytes(data[2] for data in heard if data[0] == 0xB2)
    assert not bridge.all("/error")
