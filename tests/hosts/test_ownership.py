"""Which points of a REAPER take are Hairpin's, and which stretches are the user's."""

import numpy as np
import pytest

from hairpin.bridge.service.reaper.takes import TakeSource
from hairpin.model.revision import points
from hairpin.model.revision.ownership import claim
from hairpin.model.revision.points import LINEAR, NO_KEYS, SQUARE

TICKS = 80  # a beat
WHEEL, EXPRESSION = 1, 11
LANES = np.array([WHEEL, EXPRESSION])
PHRASES = [(beat, 1) for beat in (*range(20), *range(21, 64))]
DRAWN = [(beat, 40 + beat) for beat in range(0, 64, 4)]


def keys(rows):
    """A point is a beat and a value, and perhaps a shape and a lane."""
    rows = [(*row, *(SQUARE, WHEEL)[len(row) - 2 :]) for row in rows]
    beats, values, shapes, lanes = np.array(rows, float).reshape(-1, 4).T
    return points.merged([points.keys_of(lanes, beats * TICKS, values, shapes)])


def take(rows, notes=PHRASES):
    notes = np.rint([(at * TICKS, (at + length) * TICKS, 0, 60, 80) for at, length in notes])
    return TakeSource(notes.astype(np.int64), keys(rows), NO_KEYS, [], 64 * TICKS)


def record_of(drawn, theirs=()):
    return claim(take(theirs), None, NO_KEYS, TICKS).record(1, LANES, keys(drawn))


def stretches(rows, record=None, notes=PHRASES):
    """The first and last beat of each stretch that is the user's."""
    owner = claim(take(rows, notes), record or record_of(DRAWN), LANES, TICKS)
    beats = (points.ticks(owner.theirs) / TICKS).round(1).tolist()
    return [(beats[first], beats[last]) for first, last in zip(*owner.runs, strict=True)]


def sweep(end, count=4):
    return [(end - index / 4, 100 - index) for index in range(count)]


@pytest.mark.parametrize(
    ("added", "wanted"),
    [
        ([], []),
        ([(3.5, 9), (4.5, 9)], [(3.5, 4.5)]),
        ([(3.5, 9), (4.6, 9)], [(3.5, 3.5), (4.6, 4.6)]),
        ([(5, 9), (7, 99)], [(5, 7)]),
        ([(5, 9), (5, 9, SQUARE, EXPRESSION)], [(5, 5), (5, 5)]),
        (sweep(6), [(5.2, 6)]),  # Hairpin's points follow it, so the wheel was not held
        ([*sweep(22.75), (50.5, 102)], [(22, 50.5)]),
    ],
)
def test_the_users_points_are_joined_into_their_gestures(added, wanted):
    assert stretches([*DRAWN, *added]) == wanted


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        ([(2, 9), (8, 99)], [(2, 2), (8, 8)]),
        ([(2, 9, LINEAR), (8, 10)], [(2, 8)]),
        ([(2, 9, LINEAR), (8, 9)], [(2, 2), (8, 8)]),
        ([*sweep(3), (35, 108)], [(2.2, 35)]),
        ([*sweep(3), (35, 109)], [(2.2, 3), (35, 35)]),
        ([*sweep(3), (36, 100)], [(2.2, 3), (36, 36)]),
    ],
)
def test_points_that_were_there_first_are_joined_by_a_ramp_or_a_held_wheel(rows, wanted):
    assert stretches(rows, record_of([], rows)) == wanted


def test_a_held_wheel_needs_a_sounding_note_and_ends_at_a_breath():
    rows, record = sweep(6), record_of([])
    assert stretches(rows, record, [(0, 10), (10.6, 4), (15.4, 9)]) == [(5.2, 14.6)]
    assert stretches(rows, record, [(0, 5.5), (6.1, 4)]) == [(5.2, 10.1)]
    assert stretches(rows, record, [(0, 5), (8, 9)]) == [(5.2, 6)]
    assert stretches(sweep(6, 3), record) == [(5.5, 6)]
    assert stretches(sweep(19.5), record) == [(18.8, 19.5)]
    assert stretches(sweep(23), record) == [(22.2, 64)]
    owner = claim(take(rows, [(0, 10)]), record, LANES, TICKS)
    assert owner.closing.tolist() == keys([(10 - 1 / TICKS, 100)]).tolist() and owner.is_fix.all()


@pytest.mark.parametrize(
    ("deleted", "wanted"), [({8}, [(4, 12)]), ({0}, [(4, 4)]), ({8, 12, 60}, [(4, 16), (56, 56)])]
)
def test_the_points_beside_deleted_ones_become_the_users(deleted, wanted):
    assert stretches([x for x in DRAWN if x[0] not in deleted]) == wanted


def test_points_that_went_with_their_notes_leave_nothing_to_the_user():
    notes = [note for note in PHRASES if not 7 <= note[0] < 11]
    assert stretches([x for x in DRAWN if x[0] != 8], notes=notes) == []


def test_points_that_were_there_first_are_no_fixes_even_after_a_move():
    found, drawn = [(1, 64)], [(beat, value + beat**2 % 7) for beat, value in DRAWN]
    for by in (0, 8):
        rows, notes = ([(at + by, x) for at, x in each] for each in (drawn + found, PHRASES))
        owner = claim(take([*rows, (70 + by, 5)], notes), record_of(drawn, found), LANES, TICKS)
        assert len(owner.ours) == len(drawn) and owner.is_fix.tolist() == [False, True]
        record = owner.record(1, LANES, owner.ours)
        assert points.places(owner.theirs).tolist() == [*record.found, *record.firsts]


def test_points_that_the_user_gives_up_become_hairpins():
    owner = claim(take([(0, 40), (1, 9), (2, 9), *sweep(6)]), record_of([(0, 40)]), LANES, TICKS)
    rest = owner.without(points.ticks(owner.theirs) >= 2 * TICKS)
    assert rest.theirs.tolist() == keys([(1, 9)]).tolist() and rest.is_joined.tolist() == [False]
    assert rest.ours.tolist() == keys([(0, 40), (2, 9), *sweep(6)]).tolist()
    assert len(owner.closing) and not len(rest.closing)
    assert owner.without(points.ticks(owner.theirs) == TICKS).closing.tolist() == [*owner.closing]


def test_a_fix_stays_one_stretch_when_nothing_else_joins_its_points():
    rows = [(2, 9), (2.5, 9), (3, 9)]
    record = claim(take([*DRAWN, *rows]), record_of(DRAWN), LANES, TICKS).record(1, LANES, NO_KEYS)
    assert stretches([(2, 9), (3, 9), (9, 9)], record) == [(2, 3), (9, 9)]
    ramp = [(2, 9, LINEAR), (8, 99)]
    record = claim(take(ramp), record_of([]), LANES, TICKS).record(1, LANES, NO_KEYS)
    assert stretches([(2, 9), (8, 99), (12, 5)], record) == [(2, 8), (12, 12)]


def test_a_wheel_is_held_to_the_end_of_a_phrase_that_lasts_over_a_beat_more():
    assert stretches(sweep(6), record_of([]), [(0, 7 + 1 / TICKS)]) == [(5.2, 6)]
    assert stretches(sweep(6), record_of([]), [(0, 7 + 2 / TICKS)]) == [(5.2, 7)]


def test_each_held_wheel_is_closed_by_the_notes_of_its_own_channel():
    rows = [*sweep(6), *((at, value, SQUARE, 128 + 127) for at, value in sweep(6))]
    source = take(
        [*rows, *((at, x, SQUARE, EXPRESSION) for at, x in sweep(30))], [(0, 10), (0, 20)]
    )
    source.notes[1, 2] = 1
    lanes = np.array([WHEEL, EXPRESSION, 255])
    owner = claim(source, record_of([]), lanes, TICKS)
    wanted = [(10 - 1 / TICKS, 100), (20 - 1 / TICKS, 100, SQUARE, 255)]
    assert owner.closing.tolist() == keys(wanted).tolist()


def test_a_fix_is_not_joined_to_a_point_that_was_there_first():
    record = record_of(DRAWN, [(5, 9)])
    assert stretches([*DRAWN, (5, 9), (5.5, 20)], record) == [(5, 5), (5.5, 5.5)]
