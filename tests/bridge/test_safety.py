"""Loops, floods, a failing model, and random abuse."""

import random

import numpy as np
import pytest

from hairpin.bridge.common import limits
from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.bridge.common.midi import messages as midi
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.notes import Note
from hairpin.model.runtime.child import Died
from support.material import line, melody, note_messages
from support.rig import Rig, is_probe, still_sounding


@pytest.mark.parametrize("bypass", [0, 1])
@pytest.mark.parametrize("lookahead", ["0", "500ms"])
@pytest.mark.parametrize("echo_s", [0.008, 0.06])
def test_output_wired_to_input_dies_at_once_and_is_explained(bypass, lookahead, echo_s):
    rig, notes = Rig(lookahead, model=None, bypass=bypass), melody(1)
    rig.echo_s = echo_s
    began = rig.play(notes[:1], rest_s=0.7)
    assert "coming back" in rig.warnings[0] and rig.now < began + 1
    rig.play(notes, rest_s=3)
    played = [data for _, data in rig.out if midi.starts_note(data)]
    assert len(notes) + 1 <= len(played) <= len(notes) + 3 and rig.out[-1][0] < rig.now - 2
    assert not still_sounding(rig.out) and len(rig.warnings) <= 2
    rig.echo_s = None  # mended
    rig.out.clear()
    notes = line([60] * 30, 0.21)
    rig.play(notes, rest_s=1)
    assert [data for _, data in rig.passed()] == [data for _, data in note_messages(notes)]


@pytest.mark.parametrize("bypass", [0, 1])
def test_a_loop_through_a_host_that_filters_key_pressure_dies_too(bypass, monkeypatch):
    rig = Rig(model=None, bypass=bypass)
    rig.echo_s, send = 0.008, rig.send
    monkeypatch.setattr(rig, "send", lambda *data: data[0] != 0xA0 and send(*data))
    rig.play([Note(0, 0.9, 60, 80)])
    assert "coming back" in rig.warnings[0]
    rig.wait(2)
    assert rig.out[-1][0] < rig.now - 1 and not still_sounding(rig.out)


@pytest.mark.parametrize("bypass", [0, 1])
@pytest.mark.parametrize(
    ("lookahead", "pitches", "gap_s"),
    [("500ms", [60], 15 / 116), ("0", [60], 1 / 37), ("0", [60], 0.012), ("1beat", [60, 63], 0.05)],
)
def test_repeats_rolls_and_tremolos_are_no_loop(bypass, lookahead, pitches, gap_s):
    rig, notes = Rig(lookahead, model=None, bypass=bypass), line(pitches * 128, gap_s)
    notes = sorted(notes + [note._replace(start_s=note.start_s + 0.005) for note in notes[::9]])
    rig.play(notes, rest_s=1)
    assert [data for _, data in rig.passed()] == [data for _, data in note_messages(notes)]
    assert not rig.warnings


def test_recorded_probes_played_back_prove_nothing():
    rig, notes = Rig(model=None, bypass=1), line([60] * 200, 0.012)
    began = rig.play(notes, rest_s=3)
    recorded, rig.out[:] = [(time_s - began, data) for time_s, data in rig.out], []
    assert any(is_probe(data) for _, data in recorded)
    rig.play([], recorded)
    assert len(rig.passed()) == 400 and not rig.warnings


@pytest.mark.parametrize("limit", ["EVENT_BURST", "BUFFERED_EVENTS"])
def test_a_flood_is_refused_but_no_note_off(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 50)
    rig = Rig("100ms")
    for _, data in note_messages([Note(0, 1, pitch, 80) for pitch in range(128)]):
        rig.send(*data)
    rig.wait(0.5)
    assert len(rig.passed()) == 100 and not still_sounding(rig.out)
    assert "all but note-offs are dropped" in rig.warnings[0]


@pytest.mark.parametrize("fault", ["stalled", "died"])
def test_a_failing_model_holds_the_level_and_is_restarted(fault):
    rig, notes = Rig(), melody(1, 24)

    def fail():
        rig.models[0].stalled = fault == "stalled"
        rig.models[0].received += [Died()] * (fault == "died")

    began = rig.play(notes, [(2, fail)])
    assert [data for _, data in rig.passed()] == [data for _, data in note_messages(notes)]
    assert fault in rig.warnings[0] and len(rig.models) == 2
    curve = rig.curve(began)
    assert np.ptp(curve.values[curve.times_s > 6]) > 10
    if fault == "stalled":
        assert np.ptp(curve.held_at(np.arange(3.3, 4, 0.05))) == 0


@pytest.mark.parametrize("seed", [*range(12), 225, 229])
def test_random_notes_transport_and_settings(seed):
    draw = random.Random(seed)
    rig = Rig(model=None if seed > 1 else "default", step_s=0.0125, min=20, max=100)
    sent = []
    motif = melody(seed, 7, pace=0.3)
    interrupts = seed % 2

    def send(*data):
        sent.append(bytes(data))
        rig.send(*data)

    def note():
        send(
            draw.choice([0x80, 0x90]) | draw.randrange(3),
            draw.choice([0, 60, 61, 62, 127]),
            draw.choice([0, 1, 90]),
        )

    actions = [
        *[note] * 12,
        lambda: rig.play([], [(t, lambda d=d: send(*d)) for t, d in note_messages(motif)]),
        lambda: send(0xB0 | draw.randrange(3), draw.choice([7, 102, 121, 123]), draw.randrange(22)),
        lambda: send(0xC0, draw.randrange(128)),
        lambda: rig.send(0xF8),
        lambda: rig.core.transport.set_tempo(rig.now, draw.uniform(30, 300)),
        lambda: rig.core.delay.change(Lookahead.parse(draw.choice(["0", "0", "80ms", "1beat"]))),
        lambda: rig.set(
            mood=draw.choice(MOOD_NAMES), seed=draw.randrange(9), variation=draw.random()
        ),
        lambda: rig.set(memory=draw.random() < 0.8, bypass=draw.random() < 0.2),
        lambda: rig.do("/forget", 1) if draw.random() < 0.2 else None,
    ]
    if interrupts:
        actions += [
            lambda: rig.send(draw.choice([0xFA, 0xFB, 0xFC])),
            lambda: rig.send(0xF2, draw.choice([0, 0, 9]), 0),
            lambda: rig.core.panic(rig.now),
        ]
    for _ in range(350):
        draw.choice(actions)()
        rig.wait(draw.choice([0, 0, 0.01, 0.03, 0.2, 3.2 * (draw.random() < 0.1)]))
    for (channel, pitch), count in still_sounding(list(enumerate(sent))).items():
        for _ in range(count):
            send(0x80 | channel, pitch[0], 0)
    rig.wait(5)

    assert not still_sounding(rig.out)
    rig.out = [(time_s, data) for time_s, data in rig.out if not is_probe(data)]
    is_ours = [data[0] & 0xF0 == 0xB0 and data[1] == 1 for _, data in rig.out]
    assert all(
        20 <= data[2] <= 100 for (_, data), ours in zip(rig.out, is_ours, strict=True) if ours
    )
    passed = [data for (_, data), ours in zip(rig.out, is_ours, strict=True) if not ours]
    if interrupts:
        remaining = iter(sent)
        assert all(data in remaining for data in passed if not midi.ends_note(data))
    else:
        assert passed == sent
