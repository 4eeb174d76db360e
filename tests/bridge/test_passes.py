"""Whatever is played, a pass's commit is exactly that. Guesses only choose among passes."""

import random
from functools import cache

import numpy as np
import pytest

from hairpin.bridge.common import limits
from hairpin.model.files.song import Song
from hairpin.model.music.notes import Note, end_of, notes_from, shifted
from hairpin.model.music.steering import Nudge, Steering
from hairpin.model.runtime.child import Died
from support.material import chained, line, melody, needs_data, note_messages, songs
from support.rig import Rig

ALL_OFF = [(0, bytes((0xB0 | low, 123, 0))) for low in range(16)]


@pytest.fixture
def rig():
    return Rig(model=None, step_s=0.02)


def from_the_top(notes):
    return list(shifted(notes, -notes[0].start_s))


def play_and_stop(rig, notes, channel=1):
    """As a host that sends no clock does."""
    began = rig.play([], note_messages(from_the_top(notes), channel), rest_s=0.1)
    rig.play([], ALL_OFF, rest_s=1)
    return began


def assert_exactly(found_s, notes):
    ours, theirs = (x[np.lexsort((x[:, 0], x[:, 2]))] for x in (found_s, np.array(notes)))
    assert ours[:, 2:].tolist() == theirs[:, 2:].tolist()
    assert ours[:, :2] == pytest.approx(theirs[:, :2], abs=0.016)


def alone(rig, key, channel=1):
    rig.edit(lambda live: live.choose(key))
    return rig.remembered(channel)


@cache
def real_parts():
    parts = []
    for path in songs()[::2]:
        piece = Song.read(path).piece
        for track in [x for x in piece.tracks if len(x.notes) > 60][:4]:
            notes, ends = [], {}
            for note in notes_from(track.notes_s(piece.tempo).tolist()):
                if note.start_s > ends.get(note.pitch, -1) and note.length_s > 0.03:
                    notes.append(note)  # MIDI cannot say which of two equal notes ends
                    ends[note.pitch] = note.end_s
            parts.append(notes)
    return parts


def restless_playing(draw, part):
    """A stretch of the part with repeats, variations, loops and rests of up to 50 s."""
    first = draw.randrange(len(part) // 2)
    whole = from_the_top(
        [n for n in part[first : first + 60] if n.start_s < part[first].start_s + 25]
    )
    pieces = []
    for _ in range(draw.randint(1, 4)):
        piece = from_the_top(whole[draw.choice([0, 0, len(whole) // 3]) :])
        louder = [note._replace(velocity=min(note.velocity + 30, 127)) for note in piece]
        ending = chained([piece[: len(piece) // 2 + 1], melody(draw.randrange(99), 6)], 0.01)
        pieces += draw.choice([[piece], [piece] * 3, [louder], [ending]])
    notes = []
    for piece in pieces:
        notes += shifted(piece, end_of(notes) + draw.choice([0.01, 0.01, 1, 4, 50]) if notes else 0)
    return notes


def commits_are_what_was_played(rig, seed, part):
    draw, played = random.Random(seed), []
    for _ in range(3):
        notes, has_clock = restless_playing(draw, part), draw.random() < 0.4
        position = draw.choice([0, 16]) * has_clock
        if has_clock:
            rig.play_in_song(notes, position)
        else:
            rig.play(notes, rest_s=0.1)
            stop = draw.choice(
                [ALL_OFF, [(0, b"\xfc")], [(0, lambda: rig.do("/panic"))], [(0, rig.leave)]]
            )
            rig.play([], stop, rest_s=1)
        played.append((rig.live.passes[-1].key, shifted(notes, position / 2)))
        if not any(each.in_song for each in rig.live.passes) and len(notes) > 30:
            assert_exactly(rig.remembered(), notes)
    assert len(rig.live.passes) == 3
    for key, notes in played:
        assert_exactly(alone(rig, key), notes)


@needs_data
@pytest.mark.parametrize("seed", range(40))
def test_a_commit_of_a_real_part_is_exactly_what_was_played(seed):
    commits_are_what_was_played(Rig(model=None, step_s=0.1), seed, real_parts()[seed])


@pytest.mark.parametrize("seed", range(8))
def test_so_is_that_of_a_made_up_part(seed):
    part = line([60, 67, 65, 67] * 30, 0.25) if seed == 0 else melody(seed, 80, rests=0.1)
    commits_are_what_was_played(Rig(model=None, step_s=0.1), seed, part)


@pytest.mark.parametrize("change", ["ending", "velocity"])
def test_a_passage_that_returns_changed_is_kept_both_times(rig, change):
    first = melody(1, 12)
    again = chained([first[:8], melody(2, 4)], 0.01)
    again = again if change == "ending" else [note._replace(velocity=120) for note in first]
    rig.play(notes := chained([first, again], 4), rest_s=4)
    assert_exactly(rig.remembered(), notes)


def test_the_last_pass_can_be_committed_without_the_ending_that_was_cut(rig):
    notes = melody(1, 24)
    for played in (notes, notes[:16]):
        rig.play_in_song(played)
    last, first = rig.edit(lambda live: live.recent_passes())
    assert "16 notes" in last.words and "bars 1 to" in last.words and "24 notes" in first.words
    assert_exactly(rig.remembered(), notes)
    assert_exactly(alone(rig, last.key), notes[:16])
    rig.play_in_song(notes[:8])
    assert_exactly(rig.remembered(), notes)


def test_one_lap_of_a_loop_can_be_committed(rig):
    laps = [melody(7, 14) for _ in range(5)]
    laps[3][9] = laps[3][9]._replace(pitch=90)
    play_and_stop(rig, chained(laps, 0.3))
    (listed,) = rig.edit(lambda live: live.recent_passes())
    assert len(rig.remembered()) == 70 and len(listed.laps) == 5
    for lap, notes in zip(listed.laps, laps, strict=True):
        assert_exactly(alone(rig, lap.key), notes)


def test_each_channel_gives_its_latest_pass_and_tried_notes_displace_none(rig):
    for notes, channel in ((melody(1), 1), (melody(2), 2), (melody(3), 1), (melody(4, 3), 1)):
        play_and_stop(rig, notes, channel)
    assert_exactly(rig.remembered(1), melody(3))
    assert_exactly(rig.remembered(2), melody(2))
    rig.do("/pass", 2)
    assert rig.all("/pass/done")[0][:2] == [2, 16]


def test_a_pass_without_position_follows_the_song_until_the_song_is_played_again(rig):
    song, sketch = melody(1), melody(2)
    rig.play_in_song(song)
    play_and_stop(rig, sketch)
    kept = rig.remembered()
    assert_exactly(kept, [*song, *shifted(sketch, kept[16, 0])])
    rig.play_in_song(song)
    assert_exactly(rig.remembered(), song)


def test_all_notes_off_in_mid_music_ends_no_pass(rig):
    notes = melody(1, 20)
    rig.play(notes, [(notes[10].start_s - 0.005, b"\xb0\x7b\0")], rest_s=1)
    assert_exactly(rig.remembered(), notes)


def test_superseded_passes_go_oldest_first_and_needed_ones_stay(rig, monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED_NOTES", 40)
    rig.play_in_song(melody(1, 30))
    play_and_stop(rig, melody(2), channel=2)
    play_and_stop(rig, melody(3), channel=3)
    needed = [each.key for each in rig.live.passes]
    for seed in range(4, 10):
        rig.play_in_song(melody(1, 30)[:10])
        play_and_stop(rig, melody(seed), channel=2)
    keys = [each.key for each in rig.live.passes]
    assert [key in keys for key in needed] == [True, False, True] and len(keys) < 11
    assert rig.remembered(1)[:, 2].tolist() == [note.pitch for note in melody(1, 30)]


def test_a_pass_that_supplies_a_lock_stays(monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED_NOTES", 20)
    rig = Rig(step_s=0.02)
    play_and_stop(rig, melody(1))
    assert not rig.do("/lock", 0, 8)
    for seed in range(2, 6):
        play_and_stop(rig, melody(seed, 12))
    assert_exactly(alone(rig, rig.live.passes[0].key), melody(1))


@pytest.mark.parametrize("cue", [None, "A"])
def test_a_service_that_dies_loses_no_pass_and_no_setting(cue):
    rig, notes = Rig(model=None, step_s=0.02, cue=cue), melody(2, 30)
    rig.do("/mood", "sad")
    play_and_stop(rig, melody(1), channel=2)
    for _ in range(2):
        rig.live.kept.save_now()
        rig.edit(lambda live: None)

    def die():
        for kept in rig.workspace.store._kept:
            kept._end()
        rig.link.process.received.append(Died())

    rig.play(notes, [(5, die)], rest_s=1)
    assert "service died" in rig.warnings[0] and rig.mood() == "sad"
    assert_exactly(rig.remembered(1), notes)
    assert_exactly(rig.remembered(2), melody(1))
    assert len(rig.live.passes) == 2


# Steering without song position

TUNE = melody(1, 40)


def place_of(rig, note):
    notes = rig.piece.track("1").notes
    run = [x.pitch for x in TUNE[TUNE.index(note) :][:8]]
    (index,) = np.flatnonzero(
        (np.lib.stride_tricks.sliding_window_view(notes[:, 2], 8) == run).all(1)
    )
    return float(notes[index, 0])


def marks(rig):
    return {mark.text: mark.beats for mark in rig.direction.steering.marks}


@pytest.mark.parametrize("stretch", [1, 1.3])
def test_steering_is_found_again_in_a_later_pass_of_the_same_notes(rig, stretch):
    play_and_stop(rig, TUNE[15:])
    at = place_of(rig, TUNE[25])
    rig.steer(
        Steering().marked(0, "pp").marked(at, "ff")
        + Steering.of([Nudge(((at, 0), (at + 1, 1), (at + 2, 0)))])
    )
    play_and_stop(rig, [Note(n.start_s * stretch, n.length_s * stretch, *n[2:]) for n in TUNE])
    at = place_of(rig, TUNE[25])
    assert marks(rig) == pytest.approx({"pp": place_of(rig, TUNE[15]), "ff": at}, abs=1e-3)
    assert rig.direction.steering.nudges[0].points[1] == pytest.approx((at + stretch, 1), abs=1e-3)
    rig.do("/undo")
    assert not marks(rig)


def test_steering_made_on_a_part_leaves_that_of_the_rest(rig):
    play_and_stop(rig, TUNE)
    rig.do("/mark", place_of(rig, TUNE[4]), "pp")
    play_and_stop(rig, TUNE[20:])
    rig.do("/mark", place_of(rig, TUNE[25]), "ff")
    play_and_stop(rig, TUNE)
    assert marks(rig) == pytest.approx(
        {"pp": place_of(rig, TUNE[4]), "ff": place_of(rig, TUNE[25])}
    )


@pytest.mark.parametrize("forgets", [False, True])
def test_another_tune_gets_none_of_the_old_steering(forgets):
    rig = Rig(step_s=0.02)
    play_and_stop(rig, TUNE[:16])
    for message in (("/mark", 0, "ppp"), ("/lock", 0, 8), *[("/forget",)] * forgets):
        assert not rig.do(*message)
    play_and_stop(rig, melody(2))
    assert rig.direction.steering == Steering()
    play_and_stop(rig, TUNE[:16])
    assert bool(rig.direction.steering.locks) != forgets


def test_marks_made_before_any_music_are_for_the_first(rig):
    rig.do("/mark", 4, "pp")
    play_and_stop(rig, TUNE)
    assert marks(rig) == {"pp": 4}


def test_the_songs_marks_stay_at_their_places(rig):
    rig.play_in_song(melody(3, 8))
    rig.steer(Steering().marked(0, "pp").marked(200, "ff"))
    rig.do("/forget")
    play_and_stop(rig, TUNE)
    assert not marks(rig)
    rig.play_in_song(TUNE)
    assert marks(rig) == {"pp": 0, "ff": 200}


def test_a_recognised_repeat_plays_the_first_laps_steering():
    rig, lap = Rig(step_s=0.01), melody(7, 14)
    means = []
    for number in range(7):
        if number == 3:
            rig.do("/mark", 2 * lap[7].start_s, "ppp")
        if number == 4:
            lap[2] = lap[2]._replace(pitch=lap[2].pitch + 1)
        means.append(rig.heard(lap[8:], rig.play(lap, rest_s=0.3)).mean())
    assert min(means[:3]) > 55 and max(means[3:]) < 35, means


def test_locked_bars_are_committed_as_they_were():
    def locked_bars():
        piece, performance = rig.committed()
        from_s = piece.tempo.seconds(place_of(rig, TUNE[20]))
        curve = performance.tracks["1"].lanes["dynamics"].messages
        return curve.held_at(from_s + np.arange(0.0137, 5, 0.05)).tolist()

    rig = Rig(step_s=0.02)
    play_and_stop(rig, TUNE[15:])
    before = locked_bars()
    rig.do("/lock", 0, 1e9)
    rig.do("/mood", "tense")
    play_and_stop(rig, TUNE)
    assert locked_bars() == before and len(set(before)) > 5


def test_a_note_under_the_sostenuto_pedal_keeps_its_curve_live_as_in_the_commit():
    rig, notes = Rig(step_s=0.01), [Note(0, 0.4, 60, 80), Note(1, 0.2, 72, 80)]
    began = rig.play(notes, [(0.2, b"\xb0\x42\x7f"), (8, b"\xb0\x42\0")], rest_s=1)
    committed = rig.committed()[1].tracks["1"].lanes["dynamics"].messages
    assert min(rig.curve(began).times_s[-1], committed.times_s[-1]) > 7
