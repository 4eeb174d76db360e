"""The two actions that write Shorts' velocities into a project, and put the played ones back."""

import copy
import random

import numpy as np
import pytest

from hairpin.bridge.launch import free_port
from hairpin.model.music.direction import Direction
from hairpin.model.music.steering import Steering
from support.material import melody
from support.reaper import item
from support.reaper_stand_in.session import Project, Track, glued, new_guid
from support.studio import Studio, in_this_process, transpose, violin

WRITE, RESTORE = (f"{verb} velocities in selected items" for verb in ("Write", "Restore"))
PLAYED = "P_EXT:hairpin_played"


def shorts(*marks):
    steering = Steering()
    for beats, text in marks or ((0, "pp"), (16, "ff")):
        steering = steering.marked(beats, text)
    return Direction(steering=steering).changed({"shorts": 1})


def harp(seed=1, count=40):
    draw = random.Random(seed)
    return item([note._replace(velocity=draw.randint(60, 90)) for note in melody(seed, count)])


def velocities(*items):
    return [note.velocity for each in items for note in each.source.notes]


@pytest.fixture
def studio(hairpin, tmp_path):
    """With Shorts on, and with actions that really ask."""

    def open_studio(*tracks):
        hairpin(
            "install", "reaper", "--to", tmp_path / "Scripts", "--osc-port", port := free_port()
        )
        at = Studio(tmp_path / "Scripts", Project([*tracks]), port)
        at.steer(shorts())
        at.settle()
        at.reaper.launch = lambda command: "start" in command or in_this_process(command)
        return at

    return open_studio


def act(at, script):
    at.reaper.run(script)
    at.settle()


def test_velocities_arrive_in_one_undo_step_and_the_played_ones_return(studio):
    first, other, locked = harp(1), harp(2), harp(3)
    other.is_selected, locked.is_locked = False, True
    first.source.notes[2] = first.source.notes[2]._replace(is_muted=True)
    tracks = [Track("Harp", [x]) for x in (first, other, locked)]
    played, notes = velocities(first, other, locked), copy.copy(first.source.notes)
    at = studio(*tracks, legato := violin())
    assert velocities(first, other, locked) == played  # the resident script edits no note
    piece, points = at.piece, copy.copy(legato.items[0].source.controls)

    act(at, WRITE)
    wanted = at.performance.tracks[tracks[0].guid].velocities.tolist()
    assert velocities(first) == [*wanted[:2], played[2], *wanted[2:]] and np.ptp(wanted) > 60
    assert [note[:4] for note in first.source.notes] == [note[:4] for note in notes]
    assert velocities(other, locked) == played[40:] and legato.items[0].source.controls == points
    assert [name for name, _ in at.project.undo_points[1:]] == ["Write Hairpin velocities"]
    assert at.piece is piece and not at.reaper.messages  # Hairpin still hears what was played
    act(at, WRITE)
    assert "already" in at.reaper.messages.pop() and len(at.project.undo_points) == 2

    at.steer(shorts((0, "f")))
    written = velocities(first)
    at.settle()
    assert velocities(first) == written
    act(at, WRITE)
    assert velocities(first) != written
    at.project.undo()
    at.settle()
    first = at.project.tracks[0].items[0]
    assert velocities(first) == written and at.piece.digest == piece.digest
    act(at, RESTORE)
    assert first.source.notes == notes and at.piece.digest == piece.digest
    act(at, RESTORE)
    assert "no velocities of Hairpin's" in at.reaper.messages.pop() and not at.warnings


@pytest.mark.parametrize("edit", ["notes", "split", "glue", "move", "other track", "mute"])
def test_played_velocities_outlive_an_edit_and_a_second_write(studio, edit):
    first, second = harp(1), harp(2)
    second.start_beats = first.length_beats + 3
    at = studio(track := Track("Harp", [first, second]), spare := Track("Harp 2"))
    played = velocities(first, second)
    act(at, WRITE)
    at.reaper.stop()  # nothing watches the edit
    with at.project.edit(first.source):
        if edit == "notes":
            transpose(first.source)
            del first.source.notes[9], played[9]
            first.source.notes[20] = first.source.notes[20]._replace(velocity=3)
            played[20] = 3
        elif edit == "split":
            track.items.append(first.split(first.source.notes[20].start / 960))
        elif edit == "glue":
            track.items[:] = [glued(track.items)]
        elif edit == "move":
            first.start_beats = second.start_beats + second.length_beats + 1
        elif edit == "other track":
            spare.items.append(track.items.pop())
            second.start_beats = 8
        second.is_muted = edit == "mute"
    at.reaper.run("Keep curves drawn")
    at.settle()
    at.steer(shorts((0, "fff")))
    at.settle()
    act(at, WRITE)
    second.is_muted = False
    act(at, RESTORE)
    items = [glued(track.items)] if edit == "split" else [*track.items, *spare.items]
    assert sorted(velocities(*items)) == sorted(played) and not at.reaper.messages
    assert edit == "split" or velocities(*items) == played


def test_a_looped_or_pooled_note_gets_the_velocity_of_its_first_time(studio):
    loop = harp(count=12)
    pooled = copy.copy(loop)
    pooled.texts, pooled.start_beats, pooled.is_selected = {"GUID": new_guid()}, 64, False
    loop.is_looped, loop.length_beats = True, 3 * loop.length_beats
    loop.is_pooled = pooled.is_pooled = True
    played = velocities(loop)
    at = studio(track := Track("Harp", [loop]), Track("Piano", [pooled]))
    piece = at.piece
    act(at, WRITE)
    assert velocities(loop) == at.performance.tracks[track.guid].velocities[:12].tolist() != played
    assert at.piece is piece
    act(at, RESTORE)
    assert velocities(loop) == played


def test_nothing_is_written_without_shorts_or_where_reaper_would_spoil_it(studio):
    at = studio(track := Track("Harp", [take := harp()]))
    notes = copy.copy(take.source.notes)
    at.reaper.spoil = lambda source: (transpose(source), source.changed())
    act(at, WRITE)
    assert "did not keep" in at.reaper.messages.pop() and take.source.notes == notes

    at.steer(Direction())
    at.settle()
    act(at, WRITE)
    assert "Shorts is off" in at.reaper.messages.pop() and take.source.notes == notes

    at.reaper.stop()
    track.texts[PLAYED] = "1 damaged"
    at.reaper.run(RESTORE)
    assert "no velocities of Hairpin's" in at.reaper.messages.pop()
    track.texts[PLAYED] = "2 of a later format"
    at.reaper.run(WRITE)
    assert "A later Hairpin" in at.reaper.messages.pop() and take.source.notes == notes
