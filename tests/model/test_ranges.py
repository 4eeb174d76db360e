"""A range is a scale: the levels are laid over it, and the phrasing is deepened to its ends."""

import numpy as np
import pytest

from hairpin.model.music.direction import Direction
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.steering import Steering
from hairpin.training.measure.replay import live_curves
from support.cues import heard, midi_track, ostinato, perform, song_of
from support.material import (
    TUNE,
    chained,
    dynamics,
    heard_moments,
    melody,
    performer,
    piece_of_lines,
)

RANGE = {"min": 30, "max": 110}
TUNES = [TUNE, *(melody(seed, 24, rests=0.1) for seed in range(5))]


def values(notes, is_live=False, steering=None, **given):
    if not is_live:
        return heard(perform({"Oboe": notes}, steering, **given), "Oboe", notes)
    direction = Direction(steering=steering or Steering()).changed(given)
    curves = live_curves(performer(), piece_of_lines({"Oboe": notes}), direction)
    return curves["Oboe"].at(heard_moments(notes))


def struck(notes, velocity):
    return [note._replace(velocity=velocity) for note in notes]


@pytest.mark.parametrize("is_live", [False, True])
def test_pp_and_ff_lie_far_apart_whether_played_or_marked(is_live):
    notes = TUNES[1]
    played = [values(struck(notes, x), is_live, **RANGE) for x in (33, 112)]
    marked = [values(notes, is_live, Steering().marked(0, x), **RANGE) for x in ("pp", "ff")]
    for soft, loud in (played, marked):
        assert loud.mean() - soft.mean() >= 30 and min(np.ptp(soft), np.ptp(loud)) >= 5
        assert soft.min() >= 30 and loud.max() <= 110


@pytest.mark.parametrize("is_live", [False, True])
def test_a_louder_mood_stays_louder(is_live):
    sad, happy, tense = (
        values(TUNE, is_live, mood=x, **RANGE).mean() for x in ("sad", "happy", "tense")
    )
    assert sad + 2 < happy < tense - 2


def test_what_was_played_before_does_not_change_a_live_level():
    notes = struck(TUNES[2], 70)
    means = [
        values(chained([struck(TUNES[1], x), notes], 12), True, **RANGE)[-200:].mean()
        for x in (25, 120)
    ]
    assert abs(means[0] - means[1]) < 3


@pytest.mark.parametrize("notes", TUNES)
def test_an_unmarked_tune_covers_most_of_its_range_live_and_all_of_it_whole(notes):
    assert np.ptp(values(notes, True, **RANGE)) >= 0.6 * 80
    for given in ((notes, {}), (struck(notes, 30), {"velocity": 0})):
        found = dynamics(perform({"Oboe": given[0]}, **RANGE, **given[1]), "Oboe").values
        assert (found.min(), found.max()) == (30, 110)


@pytest.mark.parametrize("mood", MOOD_NAMES)
def test_a_first_pass_covers_most_of_its_range_in_any_mood(mood):
    assert min(np.ptp(values(notes, True, mood=mood, **RANGE)) for notes in TUNES) >= 0.6 * 80


@pytest.mark.parametrize("velocity", [25, 45, 80, 118])
def test_deepening_keeps_the_average(velocity, monkeypatch):
    notes = struck(TUNES[1], velocity)
    deepened = values(notes, **RANGE)
    monkeypatch.setattr(
        "hairpin.model.curves.performer.deepened", lambda tracks, _: [x.values for x in tracks]
    )
    plain = values(notes, **RANGE)
    assert abs(deepened.mean() - plain.mean()) <= 8 and np.ptp(deepened) > np.ptp(plain) - 1
    assert velocity > 45 or deepened.max() < 95


def test_an_ostinato_does_not_pump_to_reach_a_range_that_it_shares():
    lines = {"Oboe": TUNES[1], "Violas": ostinato(14)}
    assert np.ptp(heard(perform(lines, **RANGE), "Violas", lines["Violas"], 2, 12)) < 20


@pytest.mark.parametrize("value", [45, 90])
def test_a_lone_value_stays_what_it_is(value):
    piece = song_of(midi_track("Oboe", TUNES[1], 0, {1: [(0, value)]})).piece
    found = heard(perform(None, piece=piece, **RANGE), "Oboe/1/1", TUNES[1])
    assert found.mean() == pytest.approx(value, abs=8)


@pytest.mark.parametrize("value", [0, 1, 5])
def test_a_resting_wheel_sets_no_level(value):
    pieces = (song_of(midi_track("Oboe", TUNES[1], 0, x)).piece for x in ({}, {1: [(0, value)]}))
    plain, rested = (heard(perform(None, piece=x), "Oboe/1/1", TUNES[1]) for x in pieces)
    assert (plain == rested).all()


def test_each_range_of_a_piece_is_reached():
    notes = chained(TUNES[1:3], 2)
    second = 2 * notes[len(TUNES[1])].start_s - 1
    found = values(notes, steering=Steering().marked(second, "min=70 max=120"), min=10, max=60)
    first, later = np.split(found, [len(heard_moments(TUNES[1]))])
    assert [first.max(), later[1:].max()] == pytest.approx([60, 120], abs=2) and later[
        1:
    ].min() >= 70
