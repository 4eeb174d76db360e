"""A REAPER project through revisions: whose points are whose, and where its steering lives."""

import copy
import random
from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.music.direction import Direction
from hairpin.model.music.steering import Steering
from support.material import melody, performer
from support.reaper import item, lane, played
from support.reaper_stand_in.session import Control, Track, glued, new_guid
from support.studio import CLOSE, transpose, violin

BEAT = 960


def draw_over(source, points, until_tick=None):
    """As a hand does: the points that were there go."""
    last = until_tick or points[-1].tick
    source.controls = [c for c in source.controls if not points[0].tick <= c.tick <= last] + points


def ramp(first, beats=4, values=(20, 120)):
    return [Control(first, 0, 1, values[0], 1), Control(first + beats * BEAT, 0, 1, values[1], 1)]


def ride(first, top=115):
    return [Control(first + 90 * step, 0, 1, top - 40 + 4 * step) for step in range(11)]


def insert_bar(take, tick):
    def later(at):
        return at + 4 * BEAT * (at >= tick)

    source = take.source
    source.notes = [
        n._replace(start=later(n.start), end=n.end + later(n.start) - n.start) for n in source.notes
    ]
    source.controls = [c._replace(tick=later(c.tick)) for c in source.controls]
    source.length, take.length_beats = source.length + 4 * BEAT, take.length_beats + 4


def new_takes(at):
    for seed in (3, 4):
        at.steer(Direction().changed({"seed": seed, "variation": 1}))
        at.settle()


def test_a_wheel_that_is_held_still_stays_where_the_user_left_it(studio):
    at = studio(track := Track("Violin", [item(melody(1, 24))]))
    at.edit(track.items[0], lambda source: draw_over(source, ride(4 * BEAT), 11 * BEAT))
    new_takes(at)
    assert played(track.items[0], np.arange(5.1, 11, 0.1)).tolist() == [115] * 59


@pytest.mark.parametrize("then", ["glue", "insert a bar", "edit while stopped"])
def test_nothing_is_drawn_inside_a_ramp_of_two_points(studio, then):
    at = studio(track := violin(count=40))
    at.edit(track.items[0], lambda source: draw_over(source, ramp(12 * BEAT)))
    if then == "edit while stopped":
        at.reaper.stop()
    with at.project.edit(track.items[0].source):
        if then == "glue":
            track.items = [glued(track.items)]
        elif then == "insert a bar":
            insert_bar(track.items[0], 4 * BEAT)
        else:
            transpose(track.items[0].source, 10)
    if then == "edit while stopped":
        at.reaper.run("Keep curves drawn")
    at.settle()
    new_takes(at)
    first = (16 if then == "insert a bar" else 12) * BEAT
    assert [c for c in lane(track.items[0]) if first <= c.tick <= first + 4 * BEAT] == ramp(first)
    assert len(at.piece.tracks[0].fixes) == 1 and at.miss(track, span=(22, np.inf)) < CLOSE


def test_a_drawn_item_that_is_pasted_on_a_hand_drawn_track_changes_nothing_there(studio):
    own = [point for start in range(0, 20, 2) for point in ride(start * BEAT, 60 + start)]
    at = studio(drawn := violin(), by_hand := violin(2, controls=own))
    pasted = replace(copy.deepcopy(drawn.items[0]), start_beats=80)
    pasted.texts["GUID"], before = new_guid(), list(lane(pasted))
    with at.project.edit():
        by_hand.items.append(pasted)
    at.settle()
    new_takes(at)
    assert lane(by_hand.items[0]) == own and lane(pasted) == before


def test_points_that_move_with_their_notes_stay_hairpins_and_a_slid_lane_is_the_users(studio):
    at = studio(track := violin(count=40))
    at.edit(
        track.items[0],
        lambda _: insert_bar(track.items[0], track.items[0].source.notes[20].start - 50),
    )
    assert not at.piece.tracks[0].fixes and at.miss(track) < CLOSE

    def slide(source):
        source.controls = [c._replace(tick=c.tick + 300) for c in source.controls][:-3]

    with at.project.edit(track.items[0].source):
        slide(track.items[0].source)
    slid = list(lane(track.items[0]))
    at.settle()
    new_takes(at)
    assert [c for c in lane(track.items[0]) if slid[0].tick <= c.tick <= slid[-1].tick] == slid


def test_solo_and_freezing_move_no_other_curve(studio):
    at = studio(*(tracks := [violin(seed) for seed in range(5)]))
    with at.project.edit():
        tracks[0].items[0].is_solo = True
    assert not at.settle()
    with at.project.edit():
        for track in tracks[2:]:
            track.items, track.numbers["I_FREEZECOUNT"] = [], 1
    assert not at.settle() and len(at.piece.tracks) == 5


def test_a_marking_over_a_loops_later_repeat_is_shown_as_it_plays(studio):
    looped = replace(item(melody(1, 8)), is_looped=True)
    lap_beats, looped.length_beats = looped.length_beats, 3 * looped.length_beats
    at = studio(track := Track("Violin", [looped]))
    at.steer(Direction(steering=Steering().marked(0, "pp").marked(2 * lap_beats, "ff")))
    at.settle()
    shown, beats = at.performance.tracks[track.guid].lanes["dynamics"].messages, np.arange(1.1, 8)
    assert np.abs(shown.held_at((beats + 2 * lap_beats) / 2) - played(looped, beats)).max() < 4
    assert len(at.piece.tracks[0].repeats) == 2


@pytest.mark.parametrize("trouble", ["", "no cue", "damaged cue", "missing model"])
def test_on_another_computer_nothing_is_redrawn(studio, trouble):
    at = studio(violin(), violin(2), path="/music/Finale.rpp")
    steering = Steering().marked(8, "ff")
    at.model = "mine" if trouble == "missing model" else "default"
    at.steer(Direction(steering=steering).changed({"mood": "sad"}))
    at.settle()
    saved = copy.deepcopy(at.project)
    at.reaper.stop()
    at.watcher.turn()
    if trouble.endswith("cue"):
        text = saved.extensions["hairpin", "cue"]
        saved.extensions["hairpin", "cue"] = "" if trouble == "no cue" else text[:99] + text[120:]
    there = studio(*saved.tracks, path="/other/Copy.rpp", extensions=saved.extensions)
    assert [lane(x.items[0]) for x in saved.tracks] == [lane(x.items[0]) for x in at.project.tracks]
    if trouble:
        assert "Nothing was redrawn" in there.reaper.messages[0] and not there.offers
    else:
        assert there.direction == at.direction and not there.reaper.messages


@pytest.mark.parametrize("seed", range(10))
def test_the_curve_under_each_stretch_that_the_user_drew_stays_as_they_left_it(studio, seed):
    dice, at = random.Random(seed), studio(violin(seed, 60), violin(9))
    stretches, history = [], []  # from and to in beats, and the values that were heard

    def track():
        return at.project.tracks[0]

    def heard(first, last):
        values = []
        for beats in np.linspace(first, last, 25)[1:-1]:
            take = next(x for x in track().items if 0 <= beats - x.start_beats < x.length_beats)
            values += played(take, [beats]).round(3).tolist()
        return values

    at.project.add_undo_point("Drawn")
    for _ in range(14):
        take = dice.choice(track().items)
        first = round(take.start_beats + dice.uniform(1, max(take.length_beats - 7, 1)))
        is_free = take.length_beats > 8 and all(
            b + 2 < first or a > first + 6 for a, b, _ in stretches
        )
        action = dice.choice(
            ["ramp", "ride", "note", "take", "split", "glue", "bar", "undo", "restart"]
        )
        before, tick = list(stretches), round(take.tick_at(first))
        if action == "restart":
            at.reaper.stop()
            at.restart_bridge()
            at.reaper.run("Keep curves drawn")
        elif action == "take":
            at.steer(Direction().changed({"seed": dice.randrange(99), "variation": 1}))
        elif action == "undo" and history:
            at.project.undo()
            stretches = history.pop()
        else:
            with at.project.edit(take.source):
                if action in ("ramp", "ride") and is_free:
                    values = dice.randrange(128), dice.randrange(128)
                    draw_over(
                        take.source,
                        ramp(tick, 4, values) if action == "ramp" else ride(tick),
                        tick + 4 * BEAT,
                    )
                    take.source.controls.sort()
                    stretches = [*stretches, (first, first + 4, heard(first, first + 4))]
                elif action == "note":
                    transpose(take.source, dice.randrange(len(take.source.notes)))
                elif action == "split" and is_free:
                    track().items.append(take.split(first))
                elif action == "glue":
                    track().items = [glued(track().items)]
                elif action == "bar" and is_free and len(track().items) == 1:
                    insert_bar(take, tick)
                    stretches = [
                        (a + 4 * (a > first), b + 4 * (a > first), x) for a, b, x in stretches
                    ]
            at.project.add_undo_point(action)
            history.append(before)
        at.settle()
        for first, last, values in stretches:
            assert heard(first, last) == pytest.approx(values, abs=0.01), action
    assert not at.warnings and not at.reaper.messages


def test_a_project_as_it_was_saved_keeps_its_points_whatever_this_computer_would_draw(
    studio, monkeypatch
):
    at = studio(violin(), path="/music/Finale.rpp")
    saved, perform = copy.deepcopy(at.project), performer().perform
    at.reaper.stop()
    at.watcher.turn()
    monkeypatch.setattr(
        performer(), "perform", lambda piece, x: perform(piece, x.changed({"max": 40}))
    )
    there = studio(*saved.tracks, path="/other/Copy.rpp", extensions=saved.extensions)
    assert lane(saved.tracks[0].items[0]) == lane(at.project.tracks[0].items[0])
    opened = there.direction
    for direction in (opened.changed({"max": 30, "min": 20}), opened.changed({"min": 35}), opened):
        there.steer(direction)
        assert there.settle() and there.miss(saved.tracks[0]) < CLOSE, "an undo is drawn too"
