"""Memory as one piece: what it keeps, and where."""

import json
import random

import numpy as np
import pytest

from hairpin.bridge.memory.stored import from_stored, from_version_1, to_stored
from hairpin.model.curves.performance import Performance
from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.settings import Settings
from hairpin.model.runtime import messages
from hairpin.model.runtime.catalog import find_model
from support.material import FIXTURES, chained, dynamics, line, melody, note_messages, rendered
from support.rig import Rig


def rig_of_notes():
    return Rig(model=None, step_s=0.0125)


def holds(rig, notes, channel=1):
    return rig.remembered(channel) == pytest.approx(np.array(notes), abs=0.005)


def test_what_came_before_a_long_rest_is_kept_with_the_rest():
    rig, notes = rig_of_notes(), chained([melody(1, 8), melody(2, 8), melody(3, 8)], 20)
    for _ in range(2):
        rig.play(notes, rest_s=4)
        assert holds(rig, notes)


@pytest.mark.parametrize("in_song", [True, False])
def test_a_long_pass_is_kept_whole(in_song, monkeypatch):
    monkeypatch.setattr("hairpin.bridge.limits.PASS_MESSAGES", 2001)
    rig, notes = rig_of_notes(), melody(1, 3000, pace=0.1)
    rig.play_in_song(notes) if in_song else rig.play(notes)
    rig.committed()
    assert holds(rig, notes)


def test_channels_that_play_together_stay_together_with_no_clock():
    rig, tune, bass = rig_of_notes(), melody(1), shifted(melody(2, 6), 2.5)
    rig.play(melody(9, 8), rest_s=70)
    rig.play(tune, rest_s=70)
    rig.play([], note_messages(bass, 2), rest_s=70)
    rig.play(tune, note_messages(bass, 2), rest_s=4)
    top_s = rig.remembered()[8, 0]
    assert len(rig.remembered()) == 24 and holds(rig, shifted(bass, top_s), 2)


def test_the_pedal_holds_a_pass_open_and_its_lift_is_kept():
    rig = rig_of_notes()
    chords = [Note(6 * bar, 0.25, 50 + bar + up, 70) for bar in range(4) for up in (0, 7)]
    pedal = [
        (6 * bar + at_s, bytes((0xB0, 64, x)))
        for bar in range(4)
        for at_s, x in ((0.1, 127), (5.9, 0))
    ]
    for _ in range(2):
        rig.play(chords, pedal, rest_s=4)
        kept = rig.piece.track("1").controller(64, rig.piece.tempo)
        assert kept.times_s == pytest.approx([at_s for at_s, _ in pedal]) and holds(rig, chords)


def test_forgetting_leaves_no_commit_waiting():
    rig, made = rig_of_notes(), []
    rig.play(melody(1))
    rig.planner.when_current(lambda *both: made.append(both))
    rig.core.forget()
    rig.wait(0.1)
    assert len(made) == 1 and not made[0][0].tracks


def test_a_passage_grows_at_both_ends():
    rig, notes = rig_of_notes(), melody(1, 40)
    rig.play(shifted(notes[12:28], -notes[12].start_s), rest_s=70)
    rig.play(melody(2), rest_s=70)
    rig.play(notes, rest_s=4)
    assert rig.remembered()[:40] == pytest.approx(np.array(notes), abs=0.005)
    assert rig.remembered()[40:, 2].tolist() == [note.pitch for note in melody(2)]


def test_going_back_without_a_rest_is_no_new_music():
    rig, notes = rig_of_notes(), melody(1, 30)
    rig.play(notes, rest_s=4)
    rig.play(chained([notes[:20], shifted(notes[8:], -notes[8].start_s)], 0.8), rest_s=4)
    assert holds(rig, notes)


def test_new_bars_in_the_middle_are_learned():
    rig, first, last = rig_of_notes(), melody(1, 20), melody(2, 20)
    rig.play(chained([first, last], 0.01), rest_s=4)
    rig.play(longer := chained([first, melody(3, 6), last], 0.01), rest_s=4)
    assert holds(rig, longer)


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


@pytest.mark.parametrize("seed", [*range(12), 26, 34, 56, 108, 364])
def test_playing_from_the_middle_over_an_ostinato_leaves_the_opening_as_it_was(seed):
    rig, draw = rig_of_notes(), random.Random(seed)
    figure = draw.sample(range(55, 75), draw.choice([2, 4, 8]))
    ostinato, tune = line(figure * (128 // len(figure)), 0.25), melody(seed, 22, pace=2)
    parts = [*[ostinato] * draw.choice([1, 4]), tune]
    from_s = draw.choice([4, 8, 10])
    until_s = from_s + draw.choice([7, 12])

    def play(from_s, until_s):
        spans = [[n for n in part if from_s <= n.start_s < until_s] for part in parts]
        events = [e for n, part in enumerate(spans, 1) for e in note_messages(part, n)]
        rig.play([], [(min(at_s, until_s) - from_s, data) for at_s, data in events], rest_s=4)

    play(0, 99)
    play(from_s, until_s)
    for channel, part in enumerate(parts, 1):
        assert holds(rig, part, channel)


@pytest.mark.parametrize("length_s", [2, 4, 6])
def test_a_tune_of_long_notes_over_an_ostinato_is_no_loop(length_s):
    rig, ostinato = rig_of_notes(), line([60, 67, 65, 62, 58, 63, 70, 57] * 12, 0.5)
    tune = line([72, 74, 72, 77, 76, 74, 79, 72] * 3, length_s)[: 48 // length_s]
    rig.play(ostinato, note_messages(tune, 2), rest_s=4)
    assert holds(rig, ostinato) and holds(rig, tune, 2)


def test_a_new_tune_over_the_same_ostinato_is_learned():
    rig, ostinato = rig_of_notes(), line([60, 67, 65, 62, 58, 63, 70, 57] * 8, 0.25)
    for tune in (melody(1, 20), melody(2, 20)):
        rig.play(ostinato, note_messages(tune, 2), rest_s=4)
        assert rig.remembered(2)[-20:, 2].tolist() == [note.pitch for note in tune]


def test_a_loop_with_no_transport_learns_its_edits_on_every_channel():
    rig, tune, bass = rig_of_notes(), melody(7, 14), melody(8, 6)
    for lap in range(9):
        if lap == 6:
            tune[9] = tune[9]._replace(pitch=90)
        rig.play(tune, note_messages(bass, 2), rest_s=0.3)
    rig.wait(4)
    assert holds(rig, tune) and holds(rig, bass, 2)


@pytest.mark.parametrize("in_song", [True, False])
def test_a_note_held_for_an_hour_and_tried_notes_erase_nothing(in_song):
    rig, notes = Rig(model=None, step_s=0.5), melody(1)
    rig.play_in_song(notes) if in_song else rig.play(notes, rest_s=4)
    rig.play([Note(70, 3600, 60, 80)], rest_s=4)
    rig.play([Note(4 * index, 0.3, 60 + index % 12, 80) for index in range(300)], rest_s=4)
    assert rig.remembered()[:16] == pytest.approx(np.array(notes), abs=0.005)


def test_the_song_keeps_its_place_before_what_was_played_freely():
    rig, sketch, notes = rig_of_notes(), melody(1, 8), melody(2, 40)
    rig.play(sketch, rest_s=4)
    rig.play_in_song(notes[:10], position=4)
    rig.play_in_song(notes, position=4)
    rig.play([note._replace(velocity=30) for note in notes[:12]], rest_s=4)  # tried by hand
    snapshot, kept = rig.core.memory.snapshot(), rig.remembered()
    assert kept[:40] == pytest.approx(np.array(shifted(notes, 2)))
    assert kept[40:] == pytest.approx(np.array(shifted(sketch, kept[40, 0])))
    assert snapshot.song_end_beats == pytest.approx(4 + 2 * end_of(notes))


def test_a_muted_channel_keeps_its_notes_and_a_deleted_note_goes():
    rig, tune, bass = rig_of_notes(), melody(1), melody(2)
    rig.play_in_song(tune, extra=[*note_messages(bass, 2), (1, b"\xb1\x3a\x10")])
    before = rig.piece.track("2")
    resets = [(0, bytes((0xB0 | low, 121, 0))) for low in range(16)]
    rig.play_in_song(tune[1:], extra=resets)
    assert holds(rig, tune[1:]) and rig.piece.tracks[1:] == (before,)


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


def test_restored_curves_are_played_as_they_are_until_something_changes():
    first, notes = Rig(step_s=0.0125, max=40), melody(1, 8)
    first.play_in_song(notes)
    rig, performance = Rig(step_s=0.0125), first.committed()[1]
    stored = json.loads(json.dumps(to_stored(first.core.memory.snapshot())))
    rig.core.memory.restore(from_stored(stored, []))
    rig.planner.restore(first.piece, performance)
    for _ in range(2):
        assert rig.heard(notes, rig.play_in_song(notes)).max() == 40
    assert rig.planner.is_current and not rig.models[0].performed
    rig.set(seed=1)
    assert rig.heard(notes, rig.play_in_song(notes)).max() > 50


@pytest.mark.parametrize("channel", [None, 1])
@pytest.mark.parametrize("in_song", [True, False])
def test_what_was_forgotten_comes_back_under_what_was_played_since(channel, in_song):
    rig, tune, bass, since = rig_of_notes(), melody(1), melody(2), melody(3)
    play = rig.play_in_song if in_song else lambda notes, extra: rig.play(notes, extra, 70)
    play(tune, extra=note_messages(bass, 2))
    forgotten = rig.core.forget(channel)
    assert [track.id for track in rig.piece.tracks] == (["2"] if channel else [])
    play([], extra=note_messages(since, 3))
    rig.core.recall(forgotten)
    rig.wait(0.1)
    top_s = rig.remembered()[0, 0]
    assert holds(rig, shifted(tune, top_s)) and holds(rig, shifted(bass, top_s), 2)
    assert len(rig.remembered(3)) == 16


@pytest.mark.parametrize("in_song", [True, False])
def test_turning_memory_off_erases_nothing(in_song):
    rig, kept, other = rig_of_notes(), melody(1), melody(2, 30)
    play = rig.play_in_song if in_song else lambda notes: rig.play(notes, rest_s=70)
    play(kept)
    rig.set(memory=0)
    for notes in (melody(3), other):
        play(notes)
    assert holds(rig, shifted(other, rig.remembered()[0, 0])), "the last pass can be committed"
    saved = from_stored(to_stored(rig.core.memory.snapshot()), []).piece
    assert saved.track("1").notes_s(saved.tempo) == pytest.approx(np.array(kept), abs=0.005)
    rig.set(memory=1)
    rig.wait(0.1)
    assert holds(rig, kept)


def test_a_long_job_for_a_cue_that_was_left_holds_up_no_other(monkeypatch):
    rig = rig_of_notes()
    rig.play_in_song(melody(1))
    other = rig.core.memory.snapshot()
    monkeypatch.setattr(rig.models[0], "ask", lambda job: None)
    rig.set(mood="sad")
    rig.wait(0.1)
    rig.core.memory.restore(from_stored(to_stored(other), []))
    rig.wait(6)
    assert rig.planner.is_current and len(rig.models) == 2 and not rig.warnings


def test_version_1_opens_whole_and_is_recognised():
    takes = json.loads((FIXTURES / "version-1-played.cue.json").read_text())["takes"]
    rig, passed_over = Rig(step_s=0.0125), []
    rig.core.memory.restore(from_version_1(takes, passed_over))
    assert not passed_over and [len(track.notes) for track in rig.piece.tracks] == [36, 20]
    assert [track.notes[0, 0] for track in rig.piece.tracks] == pytest.approx([8, 8])
    assert rig.piece.track("1").events[0].tolist() == pytest.approx([18, 0xB0, 102, 17], abs=1.01)
    sketch = [Note(*row[:2], *map(int, row[2:])) for row in rig.remembered()[24:].tolist()]
    began = rig.play(shifted(sketch, -sketch[0].start_s), rest_s=4)
    assert "memory" in rig.sources_between(began, rig.now) and len(rig.remembered()) == 36


def test_a_damaged_pass_or_track_costs_only_itself():
    takes = json.loads((FIXTURES / "version-1-played.cue.json").read_text())["takes"]
    stored, passed_over = to_stored(from_version_1(takes, [])), []
    takes["2"][0]["notes"] = stored["tracks"][1]["notes"] = "AAAA"
    for snapshot in (from_version_1(takes, passed_over), from_stored(stored, passed_over)):
        assert [len(track.notes) for track in snapshot.piece.tracks] == [36]
    assert len(passed_over) == 2


def test_a_model_that_will_not_load_gives_way_and_jobs_outlive_it():
    rig, done = rig_of_notes(), []
    rig.planner.use(find_model("paper"))
    rig.planner.perform(rig.piece, rig.direction, lambda *made: done.append(made))
    rig.planner.poll(rig.now)
    rig.models[-1].waiting[:] = [messages.Failed("it is damaged")]
    rig.wait(0.1)
    assert rig.planner.file.name == "default" and "stays default" in rig.warnings[0]
    assert len(done) == 1 and isinstance(done[0][1], Performance)
