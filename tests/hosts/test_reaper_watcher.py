"""What the resident script draws, and what it leaves alone."""

import copy
import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from hairpin.bridge.service.reaper import mailbox
from hairpin.bridge.service.reaper.project import Project as HostProject
from hairpin.model.curves.ask.instructions import parse_marks
from hairpin.model.curves.performance import Cause
from hairpin.model.errors import UserError
from hairpin.model.music.direction import Direction
from hairpin.model.music.steering import Steering
from hairpin.model.music.tempo import Meter, TempoMap
from support.material import dynamics, melody
from support.reaper import AWKWARD, item, lane, miss, played
from support.reaper_stand_in.session import Control, Item, Project, Source, Track, new_guid
from support.studio import CLOSE, move_point, transpose, violin


def test_the_whole_project_is_heard_and_only_watched_lanes_change(studio):
    others = [
        Control(10, 2, 7, 99),
        Control(20, 2, 5, 0, kind=0xC0),
        Control(30, 2, 1, 64, 0, 0xE0),
    ]
    first = Track(
        AWKWARD, [item(melody(1), 6, 2, others), Item(None, 0, 4), item(melody(2), 40, 2)]
    )
    first.items[0].source.texts = [(960, b"\xff\x06pp"), (970, b"\xff\x0fNOTE 2 60 ornament")]
    first.items[0].source.notes[2] = first.items[0].source.notes[2]._replace(is_muted=True)
    unwatched, piano = violin(3), Track("Piano", [item(melody(4))])
    muted = Track("Horn", [replace(item(melody(5)), is_muted=True)])
    unwatched.is_selected = False
    tempo = TempoMap(((0.0, 96.0), (9.5, 140.0)), (Meter(0.0, 3, 4), Meter(12.0, 7, 8)))
    at = studio(first, unwatched, piano, muted, tempo=tempo, markers=[(40.0, "ff")])

    assert [track.name for track in at.piece.tracks] == [AWKWARD, "Violin", "Piano"]
    assert at.piece.tempo == tempo and len(at.piece.tracks[0].notes) == 31
    obeyed, _ = parse_marks(at.piece, Steering())
    assert {mark[:3] for mark, _ in obeyed} == {(7, "pp", first.guid), (40, "ff", None)}
    assert at.piece.tracks[0].events[:, 1:].tolist() == [[0xB0, 7, 99], [0xC0, 5, 0], [0xE0, 1, 64]]
    assert max(at.miss(first, index, channel=2) for index in (0, 2)) < CLOSE
    drawn = lane(first.items[0], channel=2)
    assert [c for c in first.items[0].source.controls if c not in drawn] == others
    messages = at.performance.tracks[first.guid].lanes["dynamics"].messages
    assert len(drawn) + len(lane(first.items[2], channel=2)) < len(messages) / 2
    assert not any(track.items[0].source.controls for track in (unwatched, piano, muted))
    assert len(at.project.undo_points) == 1 and at.reaper.is_button_lit and not at.warnings

    at.reaper.stop()
    at.watcher.turn()
    assert at.piece is None and not at.reaper.is_button_lit


def test_an_edit_rewrites_only_the_points_near_it_and_undo_takes_it_back(studio):
    at = studio(track := violin(count=150))
    before = list(lane(track.items[0]))
    written = at.edit(track.items[0], transpose)
    assert 0 < len(written) < len(before) / 4 and at.miss(track) < CLOSE
    at.edit(track.items[0], lambda source: transpose(source, 100))
    for _ in range(2):
        at.project.undo()
        at.settle()
        assert at.miss(at.project.tracks[0]) < CLOSE and not at.piece.tracks[0].fixes
    assert lane(at.project.tracks[0].items[0]) == before and len(at.project.undo_points) == 1


def test_another_track_follows_edits_once_they_add_up_to_two_steps_and_steering_at_once(studio):
    at, times_s, seen = studio(edited := violin(), other := violin(2)), np.arange(0, 20, 0.001), []

    def curve():
        return dynamics(at.performance, other.guid).held_at(times_s)

    drawn = curve()
    for index in range(12):
        written = at.edit(edited.items[0], partial(transpose, index=index % 4))
        steps = np.abs(curve() - drawn).max()
        assert any(take is other.items[0] for take, _ in written) == (steps > 1)
        drawn = curve() if steps > 1 else drawn
        seen.append(steps)
    assert 1 in seen and max(seen) > 1
    at.steer(Direction().changed({"depth": 1.01}))
    assert np.abs(curve() - drawn).max() == 1
    assert any(take is other.items[0] for take, _ in at.settle())


def test_steering_redraws_and_a_lane_that_is_turned_off_goes(studio):
    at = studio(track := violin())
    before = list(lane(track.items[0]))
    at.steer(Direction().changed({"library": "spitfire", "mood": "sad"}))
    at.settle()
    assert max(at.miss(track, name=name) for name in ("dynamics", "expression", "vibrato")) < CLOSE
    at.steer(Direction())
    at.settle()
    assert track.items[0].source.controls == before


@pytest.mark.parametrize("change", ["move", "delete", "add", "reshape"])
def test_the_users_change_stays_through_new_takes_until_they_delete_it(studio, change):
    at = studio(track := violin())
    (take,), before = track.items, list(lane(track.items[0]))
    index = next(i for i in range(20, 99) if before[i + 1].tick - before[i].tick > 99)
    point = before[index]
    changes = {
        "move": lambda source: move_point(source, index),
        "delete": lambda source: source.controls.__delitem__(slice(index - 5, index + 6)),
        "add": lambda source: source.controls.append(Control(point.tick + 50, 0, 1, 3, 1)),
        "reshape": lambda source: source.controls.__setitem__(index, point._replace(shape=3)),
    }
    with at.project.edit(take.source):
        changes[change](take.source)
    reach = {"delete": 6, "add": 0}.get(change, 1)
    ends = [before[index + side].tick + 50 * (change == "add") for side in (-reach, reach)]
    beats = np.linspace(*ends, 40) / 960
    heard, theirs = played(take, beats), [c for c in lane(take) if ends[0] <= c.tick <= ends[1]]
    at.settle()
    assert len(at.piece.tracks[0].fixes) == 1 and not len(at.piece.tracks[0].events)
    for values in ({"bypass": 1}, {"seed": 5, "mood": "tense", "variation": 1}, {}):
        at.steer(Direction().changed(values))
        at.settle()
        assert played(take, beats) == pytest.approx(heard, abs=1e-6)
        assert [c for c in lane(take) if ends[0] <= c.tick <= ends[1]] == theirs
    assert at.miss(track, span=(beats[-1] + 0.5, np.inf)) < CLOSE

    at.edit(take, lambda source: [source.controls.remove(point) for point in theirs])
    assert lane(take) == before


def test_points_that_went_with_their_notes_are_drawn_again_under_new_ones(studio):
    at = studio(track := violin())
    (take,), before = track.items, list(lane(track.items[0]))
    notes = list(take.source.notes)

    def cut(source):
        source.notes = notes[:5] + notes[12:]
        source.controls = [c for c in before if not notes[5].start <= c.tick < notes[12].start]

    at.edit(take, cut)
    at.edit(take, lambda source: setattr(source, "notes", notes))
    assert lane(take) == before


def test_a_curve_from_before_is_left_alone_until_fill_is_chosen(studio):
    swell = [Control(1920, 0, 1, 20, 1), Control(5760, 0, 1, 110)]
    at = studio(track := violin(controls=swell))
    assert lane(track.items[0]) == swell
    assert at.performance.tracks[track.guid].reasons[0].cause is Cause.OWN_CURVE
    at.steer(Direction().changed({"fill": 1}))
    at.settle()
    assert [c for c in lane(track.items[0]) if 1920 <= c.tick <= 5760] == swell
    assert at.miss(track, span=(6.1, np.inf)) < CLOSE and len(at.offers) == 1


def test_a_value_from_before_sets_the_level_and_a_later_ride_spoils_no_other_item(studio):
    at = studio(soft := violin(controls=[Control(0, 0, 1, 25)]), plain := violin())
    assert played(soft.items[0], range(20)).mean() < played(plain.items[0], range(20)).mean() - 20
    ride = [Control(100 * step, 0, 1, 40 + step) for step in range(40)]
    with at.project.edit():
        plain.items.append(item(melody(2), 60, controls=ride))
    at.settle()
    assert lane(plain.items[1])[:40] == ride and max(at.miss(plain, i) for i in (0, 1)) < CLOSE


def test_looped_pooled_and_stretched_items(studio):
    looped = replace(item(melody(1, 8)), is_looped=True, offset_ticks=1920.0)
    looped.length_beats *= 2.5
    pooled = replace(item(melody(2, 8), 4), is_pooled=True)
    twin = replace(pooled, start_beats=30, texts={"GUID": new_guid()})
    slow = replace(item(melody(3, 8), 1), rate=0.6)
    slow.length_beats /= 0.6
    tracks = Track("Flute", [looped]), Track("Horn", [pooled]), Track("Celli", [slow])
    at = studio(*tracks, Track("Oboe", [twin]))

    loop_beats, starts = looped.source.length / 960, at.piece.tracks[0].notes[:, 0]
    assert {round(n.start / 960 - 2 + loop_beats, 6) for n in looped.source.notes} <= set(starts)
    assert at.piece.tracks[2].notes[-1, 0] == pytest.approx(1 + slow.source.notes[-1].start / 576)
    assert max(map(at.miss, tracks)) < CLOSE and lane(looped)[0].tick < 960
    assert lane(looped)[-1].tick < looped.source.length

    at.edit(twin, transpose)
    assert at.miss(tracks[1]) < CLOSE and not any(track.fixes for track in at.piece.tracks)
    with at.project.edit():  # now the other copy plays first
        twin.start_beats, pooled.start_beats = 4, 30
    at.settle()
    assert at.miss(at.project.tracks[3]) < CLOSE
    assert not any(track.fixes or len(track.events) for track in at.piece.tracks)


def test_its_points_stay_its_own_through_splits_copies_trims_and_glue(studio):
    at = studio(track := violin(count=40))
    (whole,) = track.items

    def shifted(source, ticks):
        notes = [n._replace(start=n.start + ticks, end=n.end + ticks) for n in source.notes]
        controls = [c._replace(tick=c.tick + ticks) for c in source.controls]
        return Source(source.length + ticks, notes, controls)

    def duplicate(original, **changes):
        twin = replace(copy.deepcopy(original), **changes)
        twin.texts["GUID"] = new_guid()
        return twin

    def becomes(*items):
        with at.project.edit():
            track.items = [*items]
        at.settle()
        assert not at.piece.tracks[0].fixes and not len(at.piece.tracks[0].events)
        assert max(at.miss(track, index) for index in range(len(items))) < CLOSE

    length = whole.length_beats
    becomes(moved := duplicate(whole, start_beats=8), duplicate(whole, start_beats=100))
    longer = duplicate(moved, source=shifted(moved.source, 1920), start_beats=6)
    longer.length_beats += 2
    becomes(longer)
    becomes(glued := Item(shifted(longer.source, 960), 5, length + 3))
    rest = duplicate(glued, start_beats=25, length_beats=length - 17, offset_ticks=19_200)
    becomes(duplicate(glued, length_beats=20), rest)


def test_each_channel_of_a_track_gets_its_own_curve(studio):
    track = violin(channel=3)
    track.items[0].source.notes += item(melody(2, pace=0.7), channel=5).source.notes
    at = studio(track)
    for channel in (3, 5):
        part = f"{track.guid}/{channel + 1}"
        assert miss(track.items[0], at.piece, at.performance, part, channel=channel) < CLOSE


def test_nothing_is_drawn_while_recording(studio):
    at = studio(track := violin())
    at.reaper.play_state = 5
    at.steer(Direction().changed({"mood": "sad"}))
    assert not at.settle() and not at.edit(track.items[0], transpose)
    at.reaper.play_state = 0
    assert at.settle() and at.miss(track) < CLOSE and not at.piece.tracks[0].fixes


def test_a_patch_that_a_hand_overtook_is_dropped(studio):
    at = studio(track := violin())
    at.steer(Direction().changed({"max": 30}))
    at.watcher.turn()
    source, before = track.items[0].source, list(lane(track.items[0]))
    with at.project.edit(source):
        moved = move_point(source, 20)
    at.settle()
    assert {before[19], moved, before[21]} <= set(lane(track.items[0]))


def test_the_playhead_is_known_while_reaper_plays(studio):
    at = studio(violin(), tempo=TempoMap(((0.0, 60.0),)))
    at.reaper.play_state, at.reaper.playhead_s = 1, 10.0
    at.reaper.skipped_s += 0.3
    at.reaper.tick()  # while it plays, they never come to rest
    at.watcher.turn()
    assert at.watcher.position() == pytest.approx((10.5, 60), abs=0.5)
    at.reaper.play_state = 0
    at.reaper.skipped_s += 0.3
    at.settle()
    assert at.watcher.position() is None


def test_projects_are_kept_apart_and_reopening_redraws_nothing(studio):
    at = studio(violin())
    assert at.offers[0][1] is None
    at.project.path = "/music/Finale.rpp"
    assert not at.settle() and at.offers[-1][0] == "/music/Finale.rpp" and at.offers[-1][1].piece

    saved = replace(copy.deepcopy(at.project), is_dirty=False)
    at.reaper.project = Project([violin(2)], "/music/Not watched.rpp")
    assert not at.settle() and at.piece is None
    at.reaper.project = saved
    assert not at.settle() and at.offers[-1][0] == "/music/Finale.rpp" and not saved.is_dirty


def test_a_bridge_that_goes_is_started_again_and_told_everything(studio):
    at = studio(track := violin(), violin(2))
    with at.project.edit(track.items[0].source):
        transpose(track.items[0].source)
    for _ in range(10):
        at.reaper.skipped_s += 1
        at.reaper.tick()
    assert [command[5] for command in at.reaper.commands] == ["start"]
    at.restart_bridge()
    assert at.settle() and at.miss(track) < CLOSE and len(at.piece.tracks) == 2

    for _ in range(130):
        at.reaper.skipped_s += 1
        at.reaper.tick()
    assert "did not answer" in at.reaper.messages[0] and not at.reaper.is_button_lit


def test_a_track_that_is_let_go_keeps_its_curve(studio):
    at = studio(track := violin(), other := violin(2))
    other.is_selected, before = False, list(lane(track.items[0]))
    at.reaper.run("Watch selected tracks")
    at.edit(track.items[0], transpose)
    assert lane(track.items[0]) == before and at.piece.tracks[0].is_bypassed


@pytest.mark.parametrize("record", ["", "1 !!", "1 eJwDAAAAAAE=", "3 from a later Hairpin"])
def test_points_with_no_readable_record_are_the_users(studio, record):
    drawn = studio(track := violin())
    drawn.reaper.stop()
    track.items[0].texts["P_EXT:hairpin_drawn"] = record
    transpose(track.items[0].source)
    track.items[0].source.changed()
    before = list(lane(track.items[0]))
    assert studio(track).piece and lane(track.items[0]) == before


def test_a_project_past_the_limit_is_refused_by_name(studio):
    at = studio(violin(start_beats=4 * 60 * 20), tempo=TempoMap(((0.0, 20.0),)))
    assert "over 4 hours" in at.reaper.messages[0] and not at.reaper.is_button_lit


@pytest.mark.parametrize("seed", range(4))
def test_no_run_of_edits_loses_a_point_of_the_users_or_a_note(studio, seed):
    dice, at, theirs = random.Random(seed), studio(track := violin(seed), violin(9)), set()
    (take,) = track.items
    for _ in range(15):
        source, choice = take.source, dice.randrange(5)
        with at.project.edit(source):
            index = dice.randrange(len(source.controls))
            if choice == 0:
                theirs.discard(source.controls[index])
                theirs.add(move_point(source, index, dice.randint(20, 40)))
            elif choice == 1:
                theirs.discard(source.controls.pop(index))
            elif choice == 2:
                theirs.add(point := Control(dice.randrange(source.length), 0, 1, 1, index % 2))
                source.controls.append(point)
            elif choice == 3:
                transpose(source, dice.randrange(len(source.notes)))
            else:
                at.steer(Direction().changed({"seed": index, "depth": dice.random()}))
        notes = list(source.notes)
        for _ in range(dice.randrange(6)):  # the next edit may come before the drawing does
            at.reaper.tick()
            at.watcher.turn()
        assert theirs <= set(source.controls) and source.notes == notes
    at.settle()
    assert theirs <= set(take.source.controls) and not at.warnings


def test_nothing_is_drawn_during_a_render_or_in_a_locked_item(studio):
    at = studio(track := violin(), locked := violin(2))
    before, at.reaper.is_rendering = list(lane(locked.items[0])), True
    at.steer(Direction().changed({"mood": "sad"}))
    assert not at.settle()
    with at.project.edit():
        locked.items[0].is_locked, at.reaper.is_rendering = True, False
    at.settle()
    at.steer(Direction().changed({"mood": "tense"}))
    before = list(lane(locked.items[0]))
    assert at.settle() and at.miss(track) < CLOSE and lane(locked.items[0]) == before


def test_a_write_that_changes_a_note_is_taken_back_and_stops_the_script(studio):
    at = studio(track := violin())
    source = track.items[0].source
    before = source.packed()

    def trim(source):
        source.notes[0] = source.notes[0]._replace(end=source.notes[0].end - 1)
        source.changed()

    at.reaper.spoil = trim
    at.steer(Direction().changed({"mood": "sad"}))
    at.settle()
    assert source.packed() == before and not at.reaper.is_button_lit
    assert "changed a note" in at.reaper.messages[0]


def test_a_damaged_message_is_read_or_refused_in_one_sentence(studio):
    at, dice = studio(violin(count=6), markers=[(2.0, "ff")]), random.Random(0)
    at.reaper.stop()
    at.watcher.turn()
    at.reaper.run("Keep curves drawn")
    at.reaper.tick()
    path, refusals = mailbox.mailbox(7430) / mailbox.TO_BRIDGE, set()
    whole = path.read_bytes()
    for _ in range(1500):
        place = dice.randrange(len(whole))
        patch = dice.choice([b"", b"\xff", b"\0", b"-", b"9", b"e", dice.randbytes(1)])
        path.write_bytes(whole[:place] + patch + whole[place + 1 :] * (dice.random() < 0.95))
        try:
            HostProject().read(mailbox.collect(path)[1])
        except UserError as error:
            refusals.add(str(error))
    assert mailbox.DAMAGED in refusals and len(refusals) <= 4


def test_an_mpe_track_is_one_part_whose_curve_reaches_each_channel(studio):
    zone = [Control(n, 0, *pair) for n, pair in enumerate(((101, 0), (100, 6), (6, 3)))]
    track = Track("Lead", [item(melody(1, 24), controls=zone)])
    source = track.items[0].source
    source.notes = [note._replace(channel=1 + index % 3) for index, note in enumerate(source.notes)]
    studio(track, plain := Track("Lead", [item(melody(1, 24))]))
    beats = [(note.start + note.end) / 1920 for note in source.notes[3:-3]]
    for channel in range(4):
        found = played(track.items[0], beats, channel=channel)
        assert np.abs(found - played(plain.items[0], beats)).max() < 3
