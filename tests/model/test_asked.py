"""The level that markings ask for at each moment, before any phrasing is added."""

import numpy as np
import pytest

from hairpin.model.curves.ask.asked import Asked, AskedLine, TimedMarking, snapped_to_notes
from hairpin.model.music.markings import LEVEL_NAMES, read_marking
from hairpin.model.music.steps import FOREVER_S, steps_of

AUTO_LEVEL = 4.0
LEGATO = [(2.0 * index, 2.0) for index in range(50)]


def timed(time_s, text, is_own=False, until_s=None):
    return TimedMarking(time_s, read_marking(text), is_own, until_s)


def steps(notes):
    return steps_of([(*note, 60, 80) for note in notes])


def asked_at(markings, times_s, notes=LEGATO):
    line = AskedLine([timed(*x) for x in markings], lambda _: AUTO_LEVEL, steps(notes))
    return line.at(np.array(times_s, float))


@pytest.mark.parametrize(
    ("markings", "levels"),
    [
        ([(2, "p"), (6, "ff")], {1.99: 4, 2: 3, 5.99: 3, 6: 7}),
        # A hairpin leads to the next level, if that lies its way and comes within a minute.
        ([(2, "p cresc."), (22, "ff")], {2: 3, 12: 5, 22: 7}),
        ([(2, "p cresc."), (60, "ff")], {31: 5}),
        ([(2, "p cresc."), (64, "ff")], {5: 3.75, 8: 4.5, 63: 4.5}),
        ([(2, "p cresc."), (13, "pp")], {7.5: 3.75, 12.99: 4.5, 13: 2}),
        ([(2, "p cresc."), (15, "pp")], {8: 4.5, 14.9: 4.5}),
        ([(2, "p"), (4, "cresc. to ff")], {7: 5, 10: 7, 30: 7}),
        ([(2, "ff cresc.")], {8: max(LEVEL_NAMES)}),
        ([(2, "ppp dim.")], {8: 0.3}),
        # From the automatic level, it starts there, and makes room to move if it must.
        ([(2, "dim.")], {2: 4, 8: 2.5, 20: 2.5}),
        ([(2, "cresc."), (6, "f")], {2: 4, 4: 5}),
        ([(2, "cresc."), (6, "p")], {1.6: 4, 2: 2, 4: 2.5}),
        # Auto takes a new note at once, and lets a held one go within a second.
        ([(0, "ff"), (4, "auto")], {3.99: 7, 4: 4}),
        ([(0, "ff"), (5, "auto")], {5: 7, 5.5: 5.5, 6: 4}),
        ([(0, "ff"), (2, "p", True), (4, "auto", True), (8, "pp")], {2: 3, 4: 7, 8: 2}),
        ([(2, "p", True), (2.03, "ff")], {2: 3}),
        ([(0, "ff"), (4, "cresc. to f", False, 8)], {3.6: 7, 4: 5, 8: 6}),
        ([(0, "p"), (2, "cresc. to f"), (10, "fp")], {9: 6, 10: 3, 12: 6}),
        ([(2, "dim."), (6, "f")], {2: 7, 4: 6.5}),
        ([(2, "cresc."), (6, "mp")], {2: 3, 4: 3.5}),
        ([(2, "p"), (2, "sfz")], {3: 3}),
        ([(2, "sfz"), (2, "p")], {3: 3}),
        # An fp lasts for its note, which must be near.
        ([(0, "ff"), (4.2, "fp")], {3.9: 7, 4: 3, 5.9: 3, 6: 7}),
        ([(0, "ff"), (4.4, "fp")], {4.5: 7}),
    ],
)
def test_the_level_is_the_marked_one(markings, levels):
    found = asked_at(markings, list(levels)).applied_to(AUTO_LEVEL)
    assert found == pytest.approx(list(levels.values()), abs=0.01)


@pytest.mark.parametrize(("entry_s", "returns_s"), [(8.2, 12), (8.3, 8)])
def test_a_hairpin_on_a_selection_holds_its_goal_through_the_phrase_there(entry_s, returns_s):
    markings, notes = [(0, "p"), (4, "cresc. to ff", False, 8)], [(0, 6), (entry_s, 12 - entry_s)]
    found = asked_at(markings, [6, returns_s, returns_s + 0.15, returns_s + 0.31], notes)
    assert found.pinned == pytest.approx([5, 7, 5, 3], abs=0.01)


def test_the_phrasing_gives_way_to_a_hairpin_gradually_and_comes_back():
    found = asked_at([(2, "f dim."), (6, "p")], [1.6, 1.8, 2.01, 6, 6.5, 7])
    assert found.in_hairpin == pytest.approx([0, 0.5, 1, 1, 0.5, 0], abs=0.03)
    assert found.direction[2:5].tolist() == [-1] * 3
    found = asked_at([(2, "cresc. to f")], [8, 8.5, 9])
    assert found.in_hairpin == pytest.approx([1, 0.5, 0], abs=0.03)


@pytest.mark.parametrize(("text", "levels"), [("sfz", 2), ("fp", 3)])
def test_an_accent_dies_away_within_its_note(text, levels):
    found = asked_at([(2.1, text)], [1.99, 2, 2.3, 4]).accent
    assert found == pytest.approx([0, levels, levels / np.e, 0])


def test_a_lower_source_counts_in_the_share_that_a_higher_one_leaves():
    higher = Asked.of_level(np.array([0, 0.5, 1]), np.array([0, 3.5, 7]))
    found = higher.over(asked_at([(0, "p")], [1, 2, 3]))
    assert found.applied_to(AUTO_LEVEL).tolist() == [3, 5, 7]
    assert (found.marked.tolist(), found.own.tolist()) == ([1, 0.5, 0], [0, 0.5, 1])


@pytest.mark.parametrize(
    ("markings", "notes", "wanted_s"),
    [
        ([(2.2, "f")], LEGATO, 2),
        ([(1.97, "f")], LEGATO, 2),
        ([(2.3, "f")], LEGATO, 2.3),
        ([(3.7, "f")], LEGATO, 3.7),
        ([(3.8, "f")], LEGATO, 4),
        ([(3.8, "sfz")], LEGATO, 4),
        ([(3.8, "cresc.")], LEGATO, 3.8),
        ([(2.2, "f")], [(2, 0.3), (2.3, 1)], 2.3),
        ([(3, "f")], [(2, 2 * FOREVER_S)], 3.25),
        ([(3, "f")], [(0, 2), (5, 1)], 3),
        ([(0, "p cresc."), (3.8, "f")], [(0, 4), (5, 1)], 3.8),
        ([(0, "cresc."), (3.8, "f")], [(0, 4), (5, 1)], 3.8),
        ([(0, "p cresc."), (3.8, "f")], LEGATO, 4),
        ([(0, "cresc."), (1, "p"), (3.8, "f")], [(0, 4), (5, 1)], 4),
    ],
)
def test_a_marking_moves_to_the_edge_of_a_note_near_it(markings, notes, wanted_s):
    found = snapped_to_notes([timed(*x) for x in markings], steps(notes))
    assert found[-1].time_s == pytest.approx(wanted_s)
