"""What the score view's actions do to the steering."""

import random

import numpy as np
import pytest

from hairpin.model.music import edits
from hairpin.model.music.selection import Selection
from hairpin.model.music.steering import Mark, Steering

BARS = Selection((), (8.0, 16.0))


def said(steering):
    return [mark[:2] if mark.track is None else mark[:3] for mark in steering.marks]


def rerolls_at(steering, beats, track):
    own = [reroll for reroll in steering.rerolls if reroll.track in (None, track)]
    return sum((first <= beats) & (beats < last) for first, last, _ in own)


def test_a_level_on_bars_is_one_mark_and_cuts_those_made_on_the_same_bars():
    wide = edits.with_level(Steering().marked(12, "ff"), Selection((), (4.0, 20.0)), "mp")
    parts = (
        Mark(4, "mp", None, 8),
        Mark(8, "pp", None, 16),
        Mark(12, "ff"),
        Mark(16, "mp", None, 20),
    )
    assert edits.with_level(wide, BARS, "pp").marks == parts


def test_a_level_after_a_click_holds_on_also_within_marked_bars():
    click, marked = Selection((), (12.0, 12.0)), edits.with_level(Steering(), BARS, "pp")
    assert edits.with_level(marked, click, "f").marks == (Mark(8, "pp", None, 12), Mark(12, "f"))
    own = edits.with_level(marked, click._replace(track_ids=("tuba",)), "f")
    assert own.marks[1:] == (Mark(12, "f", "tuba"), Mark(12, "f", "tuba", 16))


def test_a_mood_on_bars_leaves_the_other_marks():
    before = Steering().marked(0, "mood=sad").marked(12, "ff")
    after = edits.with_mood(before, BARS, "tense")
    assert said(after) == [(0, "mood=sad"), (8, "mood=tense"), (12, "ff")]


def test_a_crescendo_sets_out_from_its_first_level_and_replaces_an_earlier_one():
    before = edits.with_hairpin(edits.with_level(Steering(), BARS, "pp"), BARS, "dim.", "ppp")
    after = edits.with_hairpin(before, BARS, "cresc.", "ff")
    assert after.marks == (Mark(8, "pp", None, 16), Mark(8, "cresc. to ff", None, 16))


def test_clearing_leaves_the_next_sections_marking():
    before = Steering().marked(8, "pp").marked(16, "ff")
    assert said(edits.cleared(before, BARS)) == [(16, "ff")]


@pytest.mark.parametrize("seed", range(20))
def test_clearing_takes_back_any_action_on_those_bars(seed):
    draw = random.Random(seed)
    selection = BARS._replace(track_ids=draw.choice([(), ("oboe",), ("oboe", "tuba")]))
    before = Steering().marked(0, draw.choice(["p", "mood=sad"])).marked(32, "f")
    steering = before = before.marked(4, draw.choice(["mf", "mood=calm"]), "tuba")
    actions = [
        lambda now: edits.with_level(now, selection, "pp"),
        lambda now: edits.with_level(now, selection, "ff"),
        lambda now: edits.with_mood(now, selection, "tense"),
        lambda now: edits.with_hairpin(now, selection, "dim.", "ppp"),
        lambda now: edits.with_swells(now, selection, "<>", [4, 12, 20]),
        lambda now: edits.with_accent(now, selection, "sfz"),
        lambda now: edits.rerolled(now, selection),
        lambda now: now + Steering.of([edits.swell((8, 16), (10, 14), 2, selection.owners[0])]),
    ]
    for index in sorted(draw.sample(range(len(actions)), draw.randint(1, 4))):
        steering = actions[index](steering)
    assert steering != before and edits.cleared(steering, selection) == before


@pytest.mark.parametrize("seed", range(20))
def test_clearing_changes_nothing_outside_the_selection(seed):
    draw, before = random.Random(seed), Steering()
    for whose in (None, "oboe", "tuba") * 3:
        first, *peak, last = sorted(draw.uniform(0, 24) for _ in range(4))
        before += Steering.of([edits.swell((first, last), peak, draw.uniform(1, 2), whose)])
        before = before.rerolled(first, last, whose)
    after, beats = edits.cleared(before, Selection(("oboe",), (8, 16))), np.arange(0, 24, 0.1)
    inside, away = (beats >= 8) & (beats < 16), (beats < 7) | (beats > 17)
    for amount_at in (Steering.nudge_at, rerolls_at):
        assert amount_at(after, beats, "tuba") == pytest.approx(amount_at(before, beats, "tuba"))
        now = amount_at(after, beats, "oboe")
        assert now[away] == pytest.approx(amount_at(before, beats, "oboe")[away])
        assert now[inside] == pytest.approx(amount_at(before, beats, None)[inside])
