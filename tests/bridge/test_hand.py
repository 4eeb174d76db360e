"""The user's own values on a driven controller, and their steering, live and from memory."""

import numpy as np
import pytest

from hairpin.model.curves.levels import value_of
from hairpin.model.curves.locking import locks_of
from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.steering import Nudge, Steering
from support.material import assert_well_behaved, chained, dynamics, line, melody, note_messages
from support.rig import Rig as AnyRig

TUNE = melody(1)


def Rig(*args, **values):
    return AnyRig(*args, step_s=0.005, **values)


def wheel(from_s, values, gap_s=0.03, controller=1):
    return [(from_s + gap_s * i, bytes((0xB0, controller, x))) for i, x in enumerate(values)]


def mean(curve, from_s, until_s):
    return curve.held_at(np.arange(from_s, until_s, 0.05)).mean()


def test_a_moving_curve_is_theirs_until_a_later_phrase_which_goes_on_from_their_level():
    rig, fade = Rig(), range(70, 14, -1)
    notes = [Note(0, 7, 60, 80), Note(7, 3, 62, 80), *shifted(melody(1, 8), 11)]
    curve = rig.curve(rig.play(notes, wheel(1, fade)))
    theirs = (curve.times_s > 1.059) & (curve.times_s < 10.99)
    assert curve.values[theirs].tolist() == list(fade)
    assert abs(mean(curve, 11, end_of(notes)) - 15) < 10 and np.ptp(curve.values[~theirs][-9:]) > 1


@pytest.mark.parametrize(("values", "gap_s"), [([20, 110, 20], 4), ([100, 80, 60, 40], 2.5)])
def test_stepped_values_set_the_level_live_and_from_memory(values, gap_s):
    rig, notes = Rig(), line([60, 64, 62, 67, 65, 69] * 4, 0.5)
    for source in ("live", "memory"):
        began = rig.play_in_song(notes, extra=wheel(0, values, gap_s))
        assert rig.sources_between(began + 0.05, began + 11) == {source}
        for index, value in enumerate(values):
            heard = mean(rig.curve(began), index * gap_s + 0.7, (index + 1) * gap_s - 0.5)
            assert abs(heard - value) < 13


@pytest.mark.parametrize("values", [[0], [127, 0]])
def test_a_zero_sets_no_level(values):
    plain, rig = Rig(), Rig()
    heard = rig.heard(TUNE, rig.play(TUNE, wheel(0, values, 0)))
    assert np.abs(heard - plain.heard(TUNE, plain.play(TUNE))).mean() < 3


def test_replace_overrules_the_user_and_bypass_leaves_all_alone():
    replacing, bypassed = Rig(model=None, replace=1, min=40), Rig(model=None, bypass=1)
    for rig in (replacing, bypassed):
        rig.play(TUNE, wheel(1, range(10)))
    assert replacing.curve().values.min() >= 40
    assert bypassed.curve().values.tolist() == list(range(10))


def test_a_guide_sets_the_level_and_stays_with_its_pass():
    rig, ride = Rig(guide=1), wheel(0, range(20, 110), end_of(TUNE) / 90)
    for extra in (ride, [], []):
        curve = rig.curve(rig.play_in_song(TUNE, extra=extra))
        assert abs(mean(curve, 0.3, 2) - 31) < 15
        assert abs(mean(curve, end_of(TUNE) - 3, end_of(TUNE) - 1) - 92) < 15
        assert (np.diff(curve.values[curve.times_s > 0]) < 0).sum() > 5, "it is phrased"


def test_a_fix_is_played_whole_and_stays_with_its_pass():
    rig, notes, fix = Rig(fill=1), line([60, 64, 62, 67, 65], 2.0), range(90, 120)
    for extra in (wheel(4.2, fix), []):
        curve = rig.curve(rig.play_in_song(notes, extra=extra))
        assert bytes(fix) in bytes(curve.values[curve.times_s > 4].astype(np.uint8))
        assert curve.held_at(5.95) == 119 and mean(curve, 8, 10) < 100


def test_a_committed_curve_on_a_routed_track_passes_untouched():
    rig, notes = Rig("250ms", is_sent_early=False), chained([melody(1, 8), melody(2, 8)], 3)
    rig.play_in_song(notes)
    committed = dynamics(rig.committed()[1], "1")
    pairs = zip(committed.times_s.clip(0), committed.values.astype(int), strict=True)
    extra = [(time_s, bytes((0xB0, 1, value))) for time_s, value in pairs]
    for _ in range(2):
        rig.out.clear()
        rig.play_in_song(notes, extra=extra)
        assert bytes(committed.values.astype(np.uint8)) in bytes(
            rig.curve().values.astype(np.uint8)
        )
        assert [data for _, data in rig.passed()] == [data for _, data in note_messages(notes)]
    assert not rig.warnings


def test_a_curve_on_one_controller_leaves_the_other_to_hairpin():
    rig = Rig(controller="1,11")
    began = rig.play(TUNE, wheel(0, range(100, 40, -1), 0.1, controller=11))
    assert rig.curve(began, 11).values[-60:].tolist() == list(range(100, 40, -1))
    plain = Rig()
    expected = plain.heard(TUNE, plain.play(TUNE))
    assert np.abs(rig.heard(TUNE, began) - expected)[20:].mean() < 2


def test_a_lone_value_on_a_further_lane_keeps_its_balance():
    rig = Rig(expression="11:90-127")
    for _ in range(2):
        heard = rig.heard(TUNE, rig.play_in_song(TUNE, extra=wheel(0, [64], 0, 11)), controller=11)
        assert heard.min() >= 45 and heard.max() <= 64 and np.ptp(heard) > 1


def test_a_zero_limit_returns_to_the_panel_and_a_ramp_is_smooth():
    rig, notes = Rig(min=10), [Note(0, 8, 60, 80)]
    ramp = wheel(1, range(110, 30, -1), 0.05, controller=104)
    for _ in range(2):
        curve = rig.curve(rig.play_in_song(notes, extra=[*ramp, (6, b"\xb0\x68\x00")]))
        falling = curve.held_at(np.arange(1.5, 5, 0.1))
        moves = np.sign(np.diff(falling)[np.diff(falling) != 0])
        assert np.count_nonzero(np.diff(moves)) <= 6, "no saw-tooth"
        assert (falling <= 112 - 20 * np.arange(0.5, 4, 0.1)).all() and curve.held_at(5.9) <= 31
        assert mean(curve, 6.3, 7) > curve.held_at(5.9) + 5


def test_level_conducts_live_and_from_memory():
    rig = Rig()
    moves = [(0, 2.0), (3, 7.0), (6, None)]
    for source in ("live", "memory"):
        extra = [(at_s, lambda level=level: rig.core.conduct(level)) for at_s, level in moves]
        began = rig.play_in_song(TUNE, extra=extra)
        curve = rig.curve(began)
        assert rig.sources_between(began + 0.05, began + 8) == {source}
        assert abs(mean(curve, 0.3, 3) - value_of(2.0)) < 12
        assert abs(mean(curve, 3.5, 6) - value_of(7.0)) < 22
        assert 45 < mean(curve, 6.5, 8) < 95


def test_marks_and_drags_apply_by_song_position():
    rig = Rig()
    drag = Nudge(((21.0, 0), (21.5, -3.0), (40.0, -3.0), (41.0, 0)))
    rig.steer(Steering().marked(8, "pp").marked(14, "ff") + Steering.of([drag]))
    for _ in range(2):
        curve = rig.curve(rig.play_in_song(TUNE, position=8))
        assert curve.held_at(0) < 45 and abs(mean(curve, 0, 2.5) - value_of(2.0)) < 12
        assert abs(mean(curve, 3.5, 6) - value_of(7.0)) < 22
        assert abs(mean(curve, 7, 9) - value_of(4.0)) < 14


@pytest.mark.parametrize("change", ["forgotten", "softer", "mood"])
def test_a_lock_plays_value_for_value_whatever_else_changed(change):
    rig, notes = Rig(), list(TUNE)
    rig.play_in_song(notes)
    piece, performance = rig.committed()
    (lock,) = locks_of(piece, performance, (5, 12))
    rig.steer(Steering().locked([lock]))
    rig.set(mood="tense", min=100)
    if change == "forgotten":
        rig.do("/forget")
    elif change == "softer":
        notes = [note._replace(velocity=40) for note in notes]
    curve = rig.curve(rig.play_in_song(notes))
    locked = bytes(lock.lanes["dynamics"][1:, 1].astype(np.uint8))
    assert len(locked) > 10 and locked in bytes(curve.values[curve.times_s > 2.4].astype(np.uint8))
    assert curve.held_at([0.5, 8]).min() >= 100


def test_a_lock_is_not_played_over_other_notes():
    rig = Rig()
    rig.play_in_song(TUNE)
    rig.do("/lock", 5, 12)
    rig.set(min=100)
    notes = [note._replace(pitch=note.pitch + 1 + index % 2) for index, note in enumerate(TUNE)]
    assert rig.curve(rig.play_in_song(notes)).held_at(np.arange(3.5, 6, 0.1)).min() >= 100


def test_every_sounding_channel_is_heard_by_the_conductor():
    rig, asked = Rig(), {}
    rig.set(2, name="Piano")
    rig.set(3, bypass=1)
    rig.play_in_song(TUNE[:8])
    others = [event for channel in (2, 3, 4) for event in note_messages(TUNE[:8], channel)]
    looks = [
        (at_s, lambda: asked.update((x.stream, x) for x in rig.models[0].requests))
        for at_s in np.arange(0.1, 2, 0.05)
    ]
    rig.play_in_song(TUNE[:8], extra=[*others, *looks])
    wants = {stream: (x.kind, x.wants_plan) for stream, x in asked.items()}
    sustained = {1: ("sustained", False), 3: ("sustained", False), 4: ("sustained", True)}
    assert wants == {2: ("struck", False), **sustained}


@pytest.mark.parametrize("had_played", [False, True])
def test_a_stab_that_joins_a_loud_ensemble_enters_loud_before_its_plan(had_played):
    rig = Rig()
    loud = [Note(2 + 0.4 * index, 0.4, 60 + index, (104, 124)[index % 2]) for index in range(12)]
    others = [event for channel in (2, 3, 4) for event in note_messages(loud, channel)]
    began = rig.play([Note(0, 1, 60, 80)] * had_played + [Note(5, 0.3, 60, 80)], others)
    assert rig.curve(began).held_at(5.001) > 90


def test_three_lanes_share_one_budget():
    rig = Rig(expression="11:60-127", vibrato="21", variation=1)
    notes = [*TUNE[:8], Note(5, 4, 60, 80)]
    began = rig.play(notes)
    assert_well_behaved(rig.curve(began, 11), notes, 60, 127)
    assert np.ptp(rig.curve(began, 11).values) > 5 and np.ptp(rig.curve(began, 21).values) > 20
    times_s = np.array([time_s for time_s, data in rig.out if data[0] == 0xB0])
    assert (times_s[100:] - times_s[:-100] >= 1).all()


def test_chords_under_the_pedal_are_shaped_as_if_held():
    held = [Note(2 * bar, 2, 55 + bar + up, 70) for bar in range(4) for up in (0, 4, 7)]
    pedal = [
        (at_s + by_s, bytes((0xB0, 64, x)))
        for at_s in range(0, 8, 2)
        for by_s, x in ((0.1, 127), (2, 0))
    ]
    by_keys, by_pedal = Rig(), Rig()
    expected = by_keys.heard(held, by_keys.play(held))
    heard = by_pedal.heard(held, by_pedal.play([n._replace(length_s=0.25) for n in held], pedal))
    assert np.abs(heard - expected).mean() < 1.5 and np.ptp(heard) > 5


def test_a_clarinets_keyswitches_change_nothing():
    plain, switched = Rig(name="Clarinet"), Rig(name="Clarinet")
    switches = note_messages([Note(0.9 + 1.5 * at, 0.1, 36 + at, 127) for at in range(5)])
    expected = plain.heard(TUNE, plain.play(TUNE))
    assert np.abs(switched.heard(TUNE, switched.play(TUNE, switches)) - expected).mean() < 0.5


@pytest.mark.parametrize("length_s", [0.3, 4])
def test_a_wrong_guess_at_the_instrument_silences_nothing(length_s):
    rig, notes = Rig(model=None, name="Flute"), line([33, 36, 38, 40] * 3, length_s)
    curve = rig.curve(rig.play(notes))
    assert curve.times_s[0] < 0.7 and np.diff([*curve.times_s, end_of(notes)]).max() < 1.1
