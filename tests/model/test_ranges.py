"""How values are fitted to a min and a max, for a whole piece and live."""

import numpy as np
import pytest

from hairpin.model.curves.levels import MEAN_PLACE
from hairpin.model.curves.ranges import Ranged, fit_to_ranges, within_live_range
from hairpin.model.curves.rules import ALL_RULES
from hairpin.model.curves.setting_arrays import setting_arrays
from hairpin.model.curves.texture import Timing
from hairpin.model.music.settings import Settings

AUTO = np.nan


def ranged(values, low, high, age_s=0.0, note_left_s=0.0, sounds=True):
    """A point each second."""
    values, low, high, *timing = np.broadcast_arrays(
        *(np.array(x, float) for x in (values, low, high, age_s, note_left_s, sounds))
    )
    age_s, note_left_s, sounds = timing
    timing = Timing(None, sounds > 0, age_s, note_left_s, *[None] * 4)
    return Ranged(np.arange(len(values), dtype=float), values, timing, low, high)


def fitted(*tracks):
    return [x.round(1).tolist() for x in fit_to_ranges(tracks, ALL_RULES)]


@pytest.mark.parametrize(
    ("low", "high", "wanted"),
    [
        (AUTO, AUTO, [47, 67, 87]),
        (0, 100, [0, 50, 100]),
        # A limit on Auto stays at the curve's own extreme, until the other one pushes it.
        (AUTO, 107, [47, 77, 107]),
        (AUTO, 43.5, [23.5, 33.5, 43.5]),
        (27, AUTO, [27, 57, 87]),
        (87, AUTO, [87, 97, 107]),
    ],
)
def test_a_curve_reaches_its_limits(low, high, wanted):
    assert fitted(ranged([47, 67, 87], low, high)) == [wanted]


def test_tracks_that_share_a_range_keep_their_balance():
    tracks = ranged([40, 60], 0, 100), ranged([60, 80], 0, 100), ranged([60, 80], 0, 90)
    assert fitted(*tracks) == [[0, 50], [50, 100], [0, 90]]


def test_rests_stay_inside_the_range_and_do_not_stretch_it():
    assert fitted(ranged([5, 40, 60, 99], 20, 80, sounds=[0, 1, 1, 0])) == [[20, 20, 80, 80]]
    assert fitted(ranged([50, 50], 0, 100)) == [[0, round(100 * MEAN_PLACE)]]


@pytest.mark.parametrize(("low", "high", "floor"), [(0, 127, 27), (0, 40, 10), (40, 100, 40)])
def test_the_middle_of_a_long_note_stays_audible_and_an_ending_reaches_the_min(low, high, floor):
    track = ranged([40, 80, 45], low, high, age_s=2, note_left_s=[4, 4, 0])
    ending = low if floor > low else low + (high - low) / 8
    assert fitted(track) == [[floor, high, ending]]


def test_the_min_is_reached_at_a_notes_end_though_its_middle_is_softer():
    track = ranged([40, 80, 70], 0, 100, age_s=2, note_left_s=[4, 4, 0])
    assert fitted(track) == [[25, 100, 0]]


def test_that_floor_rises_early_in_the_note_and_goes_before_its_end():
    ages_s, left_s = [0.3, 0.65, 1, 2, 2, 0], [9, 9, 3, 2, 1, 0]
    track = ranged([40, 40, 40, 40, 40, 80], 7, 127, ages_s, left_s)
    assert fitted(track) == [[7, 17, 27, 17, 7, 127]]


def test_a_jump_of_the_limits_begins_a_new_range():
    track = ranged([40, 50, 60, 40, 45, 50], *[np.repeat(x, 3) for x in ((0, 80), (40, 120))])
    assert fitted(track) == [[0, 20, 40, 80, 100, 120]]


def test_where_a_limit_begins_to_ramp_the_curve_goes_on_from_where_it_was():
    high = [AUTO, AUTO, 120, 116, 112, 108, 104, 100]
    (found,) = fitted(ranged([60, 60, 60, 60, 60, 60, 60, 20], AUTO, high))
    assert found == [60, 60, 60, 71, 82, 93, 104, 20]


@pytest.mark.parametrize(
    ("minimum", "maximum", "limits"),
    [(20, 110, (20, 110)), (None, 110, (45, 110)), (20, None, (20, 90))],
)
def test_live_values_approach_the_limits_and_their_mean_has_its_place(minimum, maximum, limits):
    arrays = setting_arrays([Settings(minimum=minimum, maximum=maximum)])
    found = within_live_range(np.array([-1e6, 70, 80, 1e6]), arrays, np.array(70), np.array(10))
    assert (found - limits[0]) / np.ptp(limits) == pytest.approx([0, MEAN_PLACE, 0.77, 1], abs=2e-3)
