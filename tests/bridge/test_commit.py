"""The default commit: what it holds, and where."""

import shutil

import numpy as np
import pytest

from hairpin.bridge.service.cues.store import CueStore
from hairpin.model.music.notes import Note, notes_from
from hairpin.model.music.settings import Settings
from support.material import FIXTURES, chained, dynamics, line, melody, note_messages, rendered
from support.rig import Rig


def rig_of_notes():
    return Rig(model=None, step_s=0.0125)


def holds(rig, notes, channel=1):
    return rig.remembered(channel) == pytest.approx(np.array(notes), abs=0.005)


def test_what_came_before_a_long_rest_is_kept_with_the_rest():
    rig, notes = rig_of_notes(), chained([melody(1, 8), melody(2, 8), melody(3, 8)], 20)
    rig.play(notes, rest_s=4)
    assert holds(rig, notes)


@pytest.mark.parametrize("in_song", [True, False])
def test_a_long_pass_is_kept_whole(in_song):
    rig, notes = rig_of_notes(), melody(1, 3000, pace=0.1)
    rig.play_in_song(notes) if in_song else rig.play(notes)
    rig.committed()
    assert holds(rig, notes)


def test_the_pedal_holds_a_pass_open_and_its_lift_is_kept():
    rig = rig_of_notes()
    chords = [Note(6 * bar, 0.25, 50 + bar + up, 70) for bar in range(4) for up in (0, 7)]
    pedal = [
        (6 * bar + at_s, bytes((0xB0, 64, x)))
        for bar in range(4)
        for at_s, x in ((0.1, 127), (5.9, 0))
    ]
    for _ in range(2):
        rig.play(chords, pedal, rest_s=61)
        kept = rig.piece.track("1").controller(64, rig.piece.tempo)
        assert kept.times_s == pytest.approx([at_s for at_s, _ in pedal]) and holds(rig, chords)


@pytest.mark.parametrize(
    "notes",
    [
        chained([melody(7, 10)] * 3 + [melody(8, 12)], 0.01),
        line([60, 67, 65, 67] * 30, 0.25),
        line([60] * 100, 0.2),
    ],
)
def test_repeats_and_ostinatos_are_not_folded_as_a_loop(notes):
    rig = rig_of_notes()
    rig.play(notes, rest_s=4)
    assert holds(rig, notes)


@pytest.mark.parametrize("length_s", [2, 4, 6])
def test_a_tune_of_long_notes_over_an_ostinato_is_no_loop(length_s):
    rig, ostinato = rig_of_notes(), line([60, 67, 65, 62, 58, 63, 70, 57] * 12, 0.5)
    tune = line([72, 74, 72, 77, 76, 74, 79, 72] * 3, length_s)[: 48 // length_s]
    rig.play(ostinato, note_messages(tune, 2), rest_s=4)
    assert holds(rig, ostinato) and holds(rig, tune, 2)


@pytest.mark.parametrize("in_song", [True, False])
def test_a_note_held_for_an_hour_and_tried_notes_erase_nothing(in_song):
    rig, notes = Rig(model=None, step_s=0.5), melody(1)
    rig.play_in_song(notes) if in_song else rig.play(notes, rest_s=4)
    rig.step_s = 20
    rig.play([Note(700, 3600, 60, 80)], rest_s=4)
    rig.play([Note(700 + 700 * index, 0.3, 60 + index % 12, 80) for index in range(300)], rest_s=4)
    assert rig.remembered() == pytest.approx(np.array(notes), abs=0.005)


def test_a_muted_channel_keeps_its_notes_and_a_deleted_note_goes():
    rig, tune, bass = rig_of_notes(), melody(1), melody(2)
    rig.play_in_song(tune, extra=[*note_messages(bass, 2), (1, b"\xb1\x3a\x10")])
    before = rig.piece.track("2")
    resets = [(0, bytes((0xB0 | low, 121, 0))) for low in range(16)]
    rig.play_in_song(tune[1:], extra=resets)
    assert holds(rig, tune[1:]) and [x.digest for x in rig.piece.tracks[1:]] == [before.digest]


def test_bar_lines_are_right_through_jumps_tempos_and_metres():
    rig = rig_of_notes()
    transport = rig.core.transport
    changes = [
        (4, lambda: transport.set_tempo(rig.now, 60)),
        (8, lambda: transport.set_meter(rig.now, (3, 4))),
        (14, lambda: rig.core.locate(rig.now, 24)),
    ]
    downbeats_s = [0, 2, 4, 8, 11, 14, 17]
    rig.play_in_song([Note(at_s + 1e-4, 1, 60 + at_s, 80) for at_s in downbeats_s], extra=changes)
    starts = rig.piece.track("1").notes[:, 0]
    assert starts == pytest.approx([0, 4, 8, 12, 15, 24, 27], abs=1e-3)
    lines = [line.start_beats for line in rig.piece.tempo.bar_lines(26)]
    assert lines == [0, 4, 8, 12, 15, 18, 21, 24, 27]
    assert rig.piece.tempo.seconds(starts[:5]) == pytest.approx(downbeats_s[:5], abs=1e-3)


def test_a_commit_is_current_and_holds_the_pass_under_way():
    rig, notes = Rig(step_s=0.0125), melody(1)
    rig.play(notes)
    rig.set(mood="tense")
    piece, performance = rig.committed()
    expected = rendered(notes, Settings(mood="tense"))
    assert len(piece.track("1").notes) == 16
    assert dynamics(performance, "1").values.tolist() == expected.values.tolist()
    rig.play(melody(2), rest_s=4)
    assert len(rig.remembered()) == 32


@pytest.mark.parametrize("channel", [None, 1])
@pytest.mark.parametrize("in_song", [True, False])
def test_what_was_forgotten_comes_back_under_what_was_played_since(channel, in_song):
    rig, tune, bass, since = rig_of_notes(), melody(1), melody(2), melody(3)
    play = rig.play_in_song if in_song else lambda notes, extra: rig.play(notes, extra, 70)
    play(tune, extra=note_messages(bass, 2))
    rig.do("/forget", *[channel] * bool(channel))
    assert [track.id for track in rig.piece.tracks] == (["2"] if channel else [])
    play([], extra=note_messages(since, 3))
    rig.do("/undo")
    rig.wait(0.1)
    assert holds(rig, tune) and holds(rig, bass, 2)
    assert len(rig.remembered(3)) == 16


@pytest.mark.parametrize("in_song", [True, False])
def test_turning_memory_off_erases_nothing(in_song):
    rig, kept, other = rig_of_notes(), melody(1), melody(2, 30)
    play = rig.play_in_song if in_song else lambda notes: (rig.play(notes), rig.leave())
    play(kept)
    rig.set(memory=0)
    for notes in (melody(3), other):
        play(notes)
    assert holds(rig, other), "the last pass can be committed"
    (saved,) = (each.piece for each in rig.live.cue().passes)
    assert saved.track("1").notes_s(saved.tempo) == pytest.approx(np.array(kept), abs=0.005)
    rig.set(memory=1)
    rig.wait(0.1)
    assert holds(rig, kept)


def test_version_1_opens_whole_and_is_recognised():
    CueStore().folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "version-1-played.cue.json", CueStore().path("A"))
    rig = Rig("0", step_s=0.0125, cue="A")
    assert [track.notes[0, 0] for track in rig.piece.tracks] == pytest.approx([8, 8])
    assert rig.piece.track("1").events[0].tolist() == pytest.approx([18, 0xB0, 102, 17], abs=1.01)
    (piece,) = (each.piece for each in rig.live.passes if not each.in_song)
    began = rig.play(notes_from(piece.tracks[0].notes_s(piece.tempo).tolist()), rest_s=4)
    assert "memory" in rig.sources_between(began, rig.now)


def test_a_note_that_the_host_chases_when_it_starts_in_mid_note_stays_one_note():
    rig, notes = rig_of_notes(), [Note(0, 4, 60, 80), Note(4, 1, 62, 80), Note(5, 1, 64, 80)]
    rig.play_in_song(notes)
    rig.play_in_song([Note(0.01, 1.99, 60, 80), Note(2, 1, 62, 80), Note(3, 1, 65, 80)], position=4)
    assert holds(rig, [*notes[:2], Note(5, 1, 65, 80)])
