"""Steering, undo and the order of messages, through the bridge's OSC handling."""

import shutil

import numpy as np
import pytest

from hairpin.bridge.common import limits
from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.bridge.service.cues.store import CueStore
from hairpin.model.music.steering import Mark, Reroll
from support.live_bridge import bundle, packet
from support.material import FIXTURES
from support.rig import Rig


@pytest.fixture
def rig():
    CueStore().folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "version-1-played.cue.json", CueStore().path("A"))
    rig = Rig(cue="A")
    yield rig
    rig.close()


def heard(rig, from_beats, to_beats, channel=2):
    piece, performance = rig.committed()
    curve = performance.tracks[str(channel)].lanes["dynamics"].messages
    return curve.held_at(piece.tempo.seconds(np.arange(from_beats + 0.013, to_beats, 0.05)))


def test_marks_and_rerolls_reach_the_curve_and_are_undone(rig):
    before = heard(rig, 8, 24)
    rig.do("/mark", 0, "ppp", 2)
    soft = heard(rig, 8, 24)
    rig.do("/reroll", 12.0, 20.0)
    assert soft.mean() < before.mean() - 15 and (heard(rig, 8, 24) != soft).any()
    steering = rig.direction.steering
    assert (steering.marks, steering.rerolls) == ((Mark(0, "ppp", "2"),), (Reroll(12, 20),))
    for message, expected in (("/undo", soft), ("/undo", before), ("/redo", soft)):
        rig.do(message)
        np.testing.assert_equal(heard(rig, 8, 24), expected)


def test_a_lock_holds_what_the_commands_before_it_made_through_a_restart(rig):
    rig.do("/mood", "tense")
    tense = heard(rig, 10, 16)
    for message in (("/mood", "sad"), ("/mood", "tense"), ("/lock", 10, 16), ("/mark", 0, "ppp")):
        rig.post(packet(*message))
    rig.close()
    again = Rig(cue="A")
    again.do("/seed", 4)
    np.testing.assert_equal(heard(again, 10, 16), tense)
    again.do("/unlock", 0, 1e9, 2)
    assert heard(again, 10, 16).mean() < tense.mean() - 15
    again.close()


def test_a_sweep_or_a_bundle_is_one_step_and_a_repeat_is_none(rig):
    states = [rig.direction]
    for value in range(40, 60):
        rig.post(
            bundle(packet("/min", "auto", 1), packet("/max", 120, 1), packet("/min", value, 1))
        )
    states.append(rig.direction)
    rig.post(bundle(packet("/mark", 0, "p"), packet("/mark", 0, "<"), packet("/mood", "sad", 2)))
    states.append(rig.direction)
    for message in (("/mood", "tense", 2), ("/mood", "tense", 2), ("/mood", "romantic", 9)):
        rig.do(*message)
    for state in reversed(states):
        rig.do("/undo")
        assert rig.direction == state
    assert ["min", 25, 1] in rig.all("/state") and not rig.live.view().can_undo


@pytest.mark.parametrize("channel", [(), (2,)])
def test_forgetting_is_undone(rig, channel):
    def notes():
        return {track.id: len(track.notes) for track in rig.piece.tracks}

    before = notes()
    rig.do("/forget", *channel)
    after = notes()
    assert "2" in before and "2" not in after
    for message, expected in (("/undo", before), ("/redo", after), ("/undo", before)):
        rig.do(message)
        assert notes() == expected


def test_a_setting_is_answered_with_all_that_it_changed(rig):
    rig.do("/guide", 1, 5)
    rig.do("/fill", 1, 5)
    assert rig.all("/state") == [["guide", 0, 5], ["fill", 1, 5]]
    rig.do("/controller", "auto", 5)
    assert rig.all("/state") == [["controller", "1", 5]]
    rig.do("/level", 0.5, 5)
    assert rig.all("/state") == [["level", 0.5, 5]]


def test_steering_past_its_limit_is_refused(rig, monkeypatch):
    monkeypatch.setitem(limits.STEERING, "marks", 2)
    errors = [rig.do("/mark", place, "f") for place in (0, 4, 8)]
    assert errors == [[], [], ["a piece can hold 2 marks; clear some first"]]
    assert not rig.do("/mark", 4, "") and len(rig.direction.steering.marks) == 1


def test_notes_wait_for_their_senders_commands_but_overtake_a_slow_one(rig, monkeypatch):
    held, send = [], rig.link.process.send
    monkeypatch.setattr(rig.link.process, "send", held.append)
    rig.core.delay.change(Lookahead())
    for message in (("/cue", "B"), ("/note", 60, 80), ("/mood", "tense"), ("/note", 60, 0)):
        rig.post(packet(*message))
    rig.wait(0.03)
    assert not rig.out
    rig.wait(0.03)
    assert [data[0] for _, data in rig.passed()] == [0x90, 0x80] and rig.mood() == "romantic"
    for message in held:
        send(message)
    assert (rig.live.kept.name, rig.mood()) == ("B", "tense")


def test_a_pass_is_whole_and_current(rig):
    def answer():
        rig.do("/pass", 2)
        done = rig.all("/pass/done")[0]
        notes, points = (
            np.reshape([x for values in rig.all(address) for x in values[1:]], (-1, width))
            for address, width in (("/pass/notes", 4), ("/pass/curve", 2))
        )
        assert done == [2, len(notes), len(points), pytest.approx(120), 4, 4]
        return notes, points

    notes, points = answer()
    np.testing.assert_allclose(notes, rig.piece.track("2").notes, atol=1e-4)
    rig.post(packet("/max", 30, 2))
    assert points[:, 1].max() > 30 >= answer()[1][:, 1].max()
    assert "nothing has been played" in rig.do("/pass", 7)[0]
