"""Memory gives the phrasing, and the player's hands give the level."""

import random

import numpy as np
import pytest

from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.bridge.notes.live.lane import LaneSender, PlannedLane
from hairpin.model.curves.performer import Performer
from hairpin.model.engine import LiveRequest
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.notes import Note, end_of
from hairpin.model.music.settings import Settings
from hairpin.training.measure.context import cliff_times
from support.corpus import real_part
from support.material import chained, heard_moments, line, melody, note_messages, performer
from support.rig import Rig

TUNE = melody(1, 20)
RANGE = {"min": 30, "max": 110}


def struck(notes, velocity, spread=0, seed=0):
    draw = random.Random(seed)
    return [x._replace(velocity=velocity + draw.randint(-spread, spread)) for x in notes]


def take(rig, notes, has_clock=False):
    """Plays a pass, and returns its curve on the notes' clock."""
    rig.wait(1)
    delay_s = rig.now - rig.core.delay.heard_s
    began = rig.play_in_song(notes) if has_clock else rig.play(notes, rest_s=0.1 + delay_s)
    curve = rig.curve(began + delay_s)
    rig.wait(4)
    rig.chores()
    return curve


def values(rig, notes, has_clock=False):
    return take(rig, notes, has_clock).held_at(heard_moments(notes))


@pytest.mark.parametrize("seed", range(16))
def test_each_take_has_the_level_that_a_fresh_bridge_gives_it_and_no_cliff(seed):
    draw, has_clock = random.Random(seed), bool(seed & 1)
    given = (
        {"mood": draw.choice(("auto", *MOOD_NAMES)), "step_s": 0.005} | RANGE if seed & 2 else {}
    )
    given |= {"lookahead": Lookahead.parse("500ms")} if seed & 4 else {}
    notes, rig = real_part(draw, 10), Rig(**given)
    for velocity in draw.sample([35, 58, 84, 112], 3):
        played = struck(notes, velocity, 6, seed)
        fresh, curve = values(Rig(**given), played, has_clock), take(rig, played, has_clock)
        found = curve.held_at(heard_moments(played))
        assert abs(found.mean() - fresh.mean()) <= 8
        assert not len(cliff_times(played, curve))


@pytest.mark.parametrize("has_clock", [False, True])
def test_a_passage_played_again_is_at_its_new_level_from_the_first_note(has_clock):
    rig = Rig()
    soft, loud, again = (values(rig, struck(TUNE, x), has_clock) for x in (40, 110, 40))
    assert loud.mean() > 92 and loud[:20].mean() > 80
    assert max(soft.mean(), again.mean()) < 48 and again[:20].max() < 60
    assert "memory" in rig.sources_between(rig.now - 10, rig.now)


@pytest.mark.parametrize("seed", range(6))
def test_with_a_range_the_first_pass_lies_near_the_second_and_both_keep_the_contrast(seed):
    draw = random.Random(seed)
    parts = [struck(real_part(draw, 8), velocity, 5, seed) for velocity in (33, 112, 33)]
    notes, rig = chained(parts, 1), Rig(step_s=0.005, **RANGE)
    first, second = (values(rig, notes, True) for _ in range(2))
    assert np.abs(first - second).mean() <= 12
    for found in (first, second):
        soft, loud, again = np.split(found, np.cumsum([len(heard_moments(x)) for x in parts[:2]]))
        assert loud.mean() - max(soft.mean(), again.mean()) >= 30 and np.ptp(loud) >= 6


def test_a_low_level_is_low_in_a_range_on_both_passes():
    rig = Rig(**RANGE)
    rig.do("/level", 0.1)
    assert all(values(rig, TUNE, True).mean() < 50 for _ in range(2))


@pytest.mark.parametrize("gap_s", [0.05, 0.1, 0.24])
def test_a_lifted_hand_leaves_no_hole(gap_s):
    notes = [Note(4 * bar, 4 - gap_s, pitch + bar, 80) for bar in range(4) for pitch in (55, 62)]
    curve = take(Rig(), notes)
    for change_s in (4, 8, 12):
        around = curve.held_at(change_s + np.arange(-gap_s, 0.1, 0.01))
        assert around[0] - around.min() < 12 and np.ptp(around[:-11]) <= 2


def test_a_last_note_has_one_shape_and_its_release_is_not_cut_off():
    notes = [*line([67, 69, 71, 72], 0.5), Note(2, 4, 69, 80)]
    curve = take(Rig(), notes)
    held, release = (curve.held_at(np.arange(*span, 0.02)) for span in ((2.4, 6), (6, 9)))
    falling = held[held.argmax() :]
    assert (falling - np.minimum.accumulate(falling)).max() <= 3
    assert (np.maximum.accumulate(held) - held)[: held.argmax() + 1].max() <= 3
    assert np.ptp(release) <= 3


def test_a_remembered_note_that_is_held_longer_glides():
    rig = Rig()
    take(rig, TUNE, True)
    longer = [*TUNE[:-1], TUNE[-1]._replace(length_s=7)]
    curve = take(rig, longer, True)
    assert not len(cliff_times(longer, curve))
    assert curve.held_at(end_of(longer) - 1) > curve.held_at(end_of(TUNE) - 0.02)


def test_a_curve_that_runs_between_two_values_does_not_flicker():
    sent, lane = [], LaneSender(lambda _, value: sent.append(value))
    lane.set_controllers((1,), 0.01)
    plan = PlannedLane([n / 10 for n in range(40)], [60.45, 60.55] * 20)
    lane.enter(0, 0, plan, 60.45)
    for now_s in np.arange(0.01, 4, 0.01):
        lane.play(now_s, now_s, plan, (0, 127), False)
    assert sent == [60]


def test_a_new_pass_forgets_that_the_last_one_had_played_velocities():
    def level(player, origin_s, velocities):
        notes = np.array(line([67, 69] * 4, 0.25, velocities), float)
        notes[:, 0] += origin_s
        request = LiveRequest(1, origin_s, origin_s + 1.9, 0.0, notes, Settings())
        return player.plan([request])[0].level

    used, fresh = (Performer(*performer().networks) for _ in range(2))
    level(used, 0, [40, 110] * 4)
    assert level(used, 3, [100] * 8) == pytest.approx(level(fresh, 3, [100] * 8), abs=0.05)


@pytest.mark.parametrize("idle_s", [0, 0.033, 0.07])
def test_a_gapless_repeating_run_never_jumps(idle_s):
    rig, notes = Rig(step_s=0.005, **RANGE), line([60 + abs(i % 48 - 24) for i in range(200)], 0.05)
    rig.wait(idle_s)
    began = rig.play(notes, [(second, rig.chores) for second in range(10)])
    assert np.abs(np.diff(rig.heard(notes, began))).max() <= 6


@pytest.mark.parametrize("value", [1, 5])
def test_a_value_from_a_resting_wheel_is_ignored(value):
    rig, notes = Rig(step_s=0.01), struck(TUNE[:8], 110)
    for each in (40, value):
        rig.send(0xB0, 1, each)
        rig.leave(70)
    assert values(rig, notes).mean() > 92 and not rig.core.lone_values()


def test_loud_chords_are_loud_from_the_first_though_an_editor_might_use_their_velocities():
    struck_at = ((100, 93, 98), (97, 99, 94))
    notes = [
        Note(2 * bar + 0.01 * voice, 1.9, 50 + 7 * voice + bar, velocity)
        for bar, chord in enumerate(struck_at)
        for voice, velocity in enumerate(chord)
    ]
    assert values(Rig(), notes).mean() > values(Rig(), struck(notes, 100)).mean() + 15


def test_an_ensembles_first_chord_does_not_sag():
    rig, note = Rig(), [Note(0, 2, 60, 80)]
    began = rig.play(note, [x for number in (2, 3) for x in note_messages(note, number)])
    heard = rig.heard(note, began)[:20]
    assert heard[0] - heard.min() <= 6
