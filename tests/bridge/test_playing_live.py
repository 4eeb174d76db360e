"""Where played notes are placed, where passes end, and what Write stores."""

import random

import numpy as np
import pytest

from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.steering import Steering
from support.corpus import real_part
from support.material import chained, dynamics, heard_moments, line, melody, note_messages
from support.rig import Rig


def rig_of_notes(lookahead=None, **options):
    return Rig(lookahead, model=None, step_s=0.01, **options)


def ticks(seconds):
    return [(tick / 48, b"\xf8") for tick in range(round(48 * seconds))]


def position(sixteenths):
    return bytes((0xF2, sixteenths & 127, sixteenths >> 7))


def assert_committed(rig, notes, channel=1):
    assert rig.remembered(channel) == pytest.approx(np.array(notes), abs=0.016)


@pytest.mark.parametrize(("lookahead", "delay_s"), [("500ms", 0.5), ("1bar", 2)])
@pytest.mark.parametrize("is_sent_early", [True, False])
def test_a_note_is_committed_where_it_is_heard(lookahead, delay_s, is_sent_early):
    rig, notes = rig_of_notes(lookahead, is_sent_early=is_sent_early), shifted(melody(1), 2)
    rig.wait(3)
    rig.play_in_song(notes)
    assert_committed(rig, shifted(notes, delay_s * is_sent_early))


def test_notes_that_are_sent_before_the_start_belong_to_the_song():
    rig, notes = rig_of_notes("500ms"), melody(1)
    clock = [(0.5 + time_s, data) for time_s, data in ticks(end_of(notes) + 1)]
    rig.play(notes, [(0.4999, b"\xfa"), *clock])
    rig.send(0xFC)
    rig.wait(1)
    assert_committed(rig, notes)
    assert len(rig.live.passes) == 1


def test_a_note_sent_before_a_loops_jump_belongs_after_it_and_is_remembered_there():
    rig, notes = Rig("500ms"), line([60, 62, 64, 67, 65, 64, 62, 59], 0.5)
    notes = [note._replace(length_s=0.45) for note in notes]
    sent = sorted([*shifted(notes[1:], -0.5), *shifted(notes[:1], 3.5)])
    rig.send(0xFA)
    for _ in range(4):
        began = rig.play(sent, [(0, position(0)), *ticks(4)])
        rig.wait(began + 4 - rig.now)
    assert rig.sources_between(began + 0.05, began + 3.9) == {"memory"}
    rig.send(*position(0))
    assert_committed(rig, notes)


def test_a_mark_is_played_where_it_is_heard():
    rig, notes = Rig("1000ms"), line([60, 62, 64, 65, 67, 69], 1.0)
    rig.steer(Steering().marked(0, "pp").marked(8, "ff"))
    curve = rig.curve(rig.play_in_song(notes))
    assert curve.held_at(3.9) < 55 and curve.held_at(4.4) > 90


def test_sent_early_is_stored_and_a_flag_overrules_it_for_one_run():
    rig = rig_of_notes(cue="A", is_sent_early=False)
    assert rig.all("/state")[-1] == ["sent-early", 0, 0]
    rig.close()
    for flags, is_on in (({"is_sent_early": True}, True), ({}, False)):
        rig = rig_of_notes(cue="A", flags=flags)
        assert rig.core.delay.is_sent_early == is_on
        rig.close()


@pytest.mark.parametrize("rest_s", [70, 590])
def test_a_long_rest_ends_a_pass_only_if_its_opening_follows(rest_s):
    rig, first, second = rig_of_notes(), melody(1, 20), melody(2, 40)
    for notes in (first, second):
        rig.play(notes)
        rig.leave(rest_s)
    assert_committed(rig, [*first, *shifted(second, end_of(first) + rest_s)])
    rig.play(again := [note._replace(velocity=50) for note in first], rest_s=4)
    assert_committed(rig, again)
    assert [len(x.piece.track("1").notes) for x in rig.live.passes] == [60, 20]


def test_all_notes_off_ends_only_its_own_channels_pass():
    rig, tune = rig_of_notes(), chained([melody(1, 10), melody(2, 10)], 5)
    bass, other_bass = shifted(melody(3, 8, 0.5), 0), melody(4, 8, 0.3)
    rest_s = tune[9].end_s + 1
    extra = [*note_messages(bass, 2), (rest_s + 1, b"\xb1\x7b\x00"), (rest_s + 1, b"\xb5\x7b\x00")]
    rig.play(shifted(tune, 1), extra)
    assert_committed(rig, shifted(tune, 1))
    assert_committed(rig, bass, 2)
    rig.play([], note_messages(other_bass, 2))
    assert rig.remembered(2)[:, 2].tolist() == [note.pitch for note in other_bass]


@pytest.mark.parametrize("has_clock", [True, False])
def test_a_stray_key_replaces_nothing_while_other_channels_play(has_clock):
    rig, notes = rig_of_notes(), melody(1, 60)

    def play(notes, extra):
        rig.play_in_song(notes, extra=extra) if has_clock else rig.play(notes, extra)
        rig.do("/stop")

    play(notes, note_messages(notes, 2))
    play([Note(20, 0.2, 40, 30)], note_messages(notes, 2))
    assert_committed(rig, notes)


def test_a_position_that_is_six_times_too_large_is_corrected_from_the_notes():
    rig, notes = Rig(), melody(1, 24)

    def play_from(start_s, sixteenths):
        part = shifted([x for x in notes if x.start_s >= start_s], -start_s)
        began = rig.play(part, [(0, position(sixteenths)), (0, b"\xfb"), *ticks(end_of(part))])
        rig.send(0xFC)
        rig.wait(1)
        return rig.sources_between(began + part[0].start_s + 0.05, began + part[-2].start_s)

    play_from(0, 0)
    assert "memory" in play_from(8, 6 * 64)
    assert_committed(rig, notes)
    assert play_from(4, 6 * 32) == {"memory"}
    assert "memory" in play_from(6, 48), "a host that keeps to the standard takes over"
    assert_committed(rig, notes)


def test_the_same_notes_later_in_the_song_are_no_wrong_position():
    rig, notes = rig_of_notes(), melody(1, 12)
    for sixteenths in (0, 120):
        rig.play(notes, [(0, position(sixteenths)), (0, b"\xfb"), *ticks(end_of(notes) + 0.5)])
        rig.send(0xFC)
        rig.wait(1)
    assert_committed(rig, [*notes, *shifted(notes, 15)])


def is_remembered_in_second_lap(notes, rest_s):
    rig = Rig(step_s=0.025)
    began = [rig.play(notes, rest_s=rest_s) for _ in range(2)][-1]
    sources = [x for time_s, x in rig.sources if time_s > began + end_of(notes) * 0.7]
    rig.close()
    return sources.count("memory") > 0.6 * len(sources)


def test_a_loop_of_two_phrases_that_begin_alike_is_remembered_from_its_second_lap():
    opening = melody(1, 7)[:6]
    phrases = [chained([opening, melody(seed, 8)], 0.01) for seed in (2, 3)]
    assert is_remembered_in_second_lap(chained(phrases, 0.01), 0.01)


@pytest.mark.parametrize("seed", range(6))
def test_so_is_a_real_loop(seed):
    assert is_remembered_in_second_lap(real_part(random.Random(seed), 14), 0.01)


def marks(rig):
    return [mark[:3] for mark in rig.direction.steering.marks]


def test_write_stores_a_mood_where_it_was_chosen_and_the_commit_plays_it():
    rig, notes = Rig(), melody(1, 30)
    rig.do("/write", 1)
    rig.do("/mood", "sad")
    moves = [(6, lambda: rig.do("/mood", "calm", 1)), (6.1, lambda: rig.do("/mood", "tense", 1))]
    began = rig.play_in_song(notes, extra=moves)
    assert marks(rig) == [(12, "mood=tense", "1")] and rig.mood() == "sad"
    times_s = heard_moments(notes)
    for curve in (rig.curve(began), dynamics(rig.committed()[1], "1")):
        before, after = (curve.held_at(times_s[x]).mean() for x in (times_s < 6, times_s > 7))
        assert after > before + 15


def test_a_sweep_is_thinned_and_a_pass_of_marks_is_one_step_to_undo():
    rig, notes = Rig(), melody(1, 30)
    rig.do("/write", 1)
    sweep = [(2 + n / 20, lambda n=n: rig.do("/max", 120 - n)) for n in range(61)]
    rise = [(8 + n / 20, lambda n=n: rig.do("/level", (2 + n / 20) / 7, 1)) for n in range(81)]
    rig.play_in_song(notes, extra=sweep + rise)
    ranges, levels = marks(rig)[:-2], marks(rig)[-2:]
    assert 3 <= len(ranges) <= 6 and ranges[0][0] == 4 and ranges[-1][1] == "max=60"
    assert levels == [(16, "p cresc.", "1"), (24, "ff", "1")]
    assert not rig.core.controls.levels, "the marks have taken over from the fader"
    rig.do("/undo")
    assert not marks(rig)


@pytest.mark.parametrize("has_position", [True, False])
def test_without_write_or_without_a_position_a_change_is_a_setting(has_position):
    rig = rig_of_notes(cue="A")
    rig.do("/write", int(not has_position))
    play = rig.play_in_song if has_position else rig.play
    play(melody(1), extra=[(3, lambda: rig.do("/mood", "tense"))])
    assert rig.mood() == "tense" and not marks(rig)
    rig.close()
    assert not rig_of_notes(cue="A").service.writer.is_on


def test_a_removed_channel_loses_its_notes_name_and_steering_until_an_undo():
    rig = rig_of_notes()
    rig.play_in_song(melody(1), extra=note_messages(melody(2), 2))
    for message in (("/name", "Horns", 2), ("/mark", 4, "ff", 2), ("/remove", 2)):
        assert not rig.do(*message)
    assert rig.live.played_ids == {"1"} and not rig.direction.strips and not marks(rig)
    rig.do("/undo")
    assert rig.live.played_ids == {"1", "2"} and rig.direction.strip("2").name and marks(rig)
