"""What releases 0.2.0 and 0.3.0 stored opens whole, with its curves value for value."""

import json
import shutil

import numpy as np
import pytest

from hairpin.bridge.service.cues import format
from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.reaper.watcher import Watcher
from hairpin.model.engine import Part, Voice
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import Excerpt
from hairpin.model.folders import data_folder
from support.material import FIXTURES, engine, melody, performer
from support.reaper_stand_in.api import Reaper
from support.reaper_stand_in.session import Control, Item, Note, Project, Source, Track
from support.rig import Rig

VERSION_2, VERSION_3 = FIXTURES / "version-2", FIXTURES / "version-3"
STEERING = json.loads((VERSION_3 / "steering.json").read_text())


def put(fixture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(fixture, path)


def sounding(content):
    """Every event at its tick, but for what now stands at tick 0 to hold a track's place."""
    tracks = []
    for events in smf.parse(content, "").tracks:
        firsts = {x[:2]: at for at, (_, x) in reversed(list(enumerate(events))) if x[0] >> 4 == 0xB}
        placed = [(0 if at in firsts.values() else tick, x) for at, (tick, x) in enumerate(events)]
        tracks.append(
            sorted(x for x in placed if (x[0], x[1][0] >> 4, x[1][1:]) != (0, 0xE, b"\0@"))
        )
    return tracks


def assert_steered(rig):
    steering = rig.direction.steering
    assert [len(each) for each in vars(steering).values()][:3] == [5, 1, 1] and steering.locks


def assert_steering_is(rig, name, invented=()):
    steering, marks = rig.direction.steering, STEERING[name]["marks"]
    assert STEERING[name] | {"marks": [x for x in marks if tuple(x[:2]) not in invented]} == {
        "marks": [list(mark) for mark in steering.marks],
        "nudges": len(steering.nudges),
        "rerolls": len(steering.rerolls),
        "locks": [[x.track, x.from_beats, x.to_beats, x.is_own] for x in steering.locks],
    }


@pytest.mark.parametrize("name", ["song-and-passages", "passages"])
def test_a_live_cue_gives_the_same_commit_before_and_after_it_is_saved_anew(name):
    path = put(VERSION_2 / f"{name}.cue.json", CueStore().path("A"))
    for version in (2, 4):
        assert format.read(path)[1:] == (version, [])
        rig = Rig(model=None, cue="A")
        assert_steered(rig)
        committed = rig.edit(lambda live: live.committed(None, True))
        assert sounding(committed) == sounding((VERSION_2 / f"{name}.commit.mid").read_bytes())
        rig.do("/lookahead", "30ms")
        rig.close()
    assert (
        path.with_suffix(".json.version-2").read_bytes()
        == (VERSION_2 / f"{name}.cue.json").read_bytes()
    )


def test_a_files_cue_gives_the_same_export(hairpin, tmp_path):
    path = put(VERSION_2 / "file.mid", tmp_path / "cue.mid")
    put(VERSION_2 / "file.cue.json", CueStore()._file_path(path))
    rig = Rig(model=None, opened=path)
    assert_steered(rig)
    exported = rig.edit(lambda _: rig.workspace.opened.exported("song", Excerpt()))
    hairpin("render", path, "-o", tmp_path / "out.mid", "--steered")
    assert exported == (tmp_path / "out.mid").read_bytes()
    assert sounding(exported) == sounding((VERSION_2 / "file.commit.mid").read_bytes())


@pytest.mark.parametrize(("folder", "fixed"), [(VERSION_2, 1), (VERSION_3, 2)])
def test_a_project_opens_with_its_steering_and_no_point_is_rewritten(
    hairpin, tmp_path, folder, fixed
):
    (cue,) = folder.glob("Chase-*")
    put(cue, CueStore().folder / "projects" / cue.name)
    stored, tracks = json.loads((folder / "project.json").read_text()), []
    for each in stored["tracks"]:
        take = each["item"]
        rows = [Note(*x) for x in take["notes"]], [Control(*x) for x in take["controls"]]
        item = Item(Source(take["length"], *rows), 0.0, take["length_beats"], texts=take["texts"])
        tracks.append(Track(each["name"], [item], texts=each["texts"], guid=each["guid"]))
    extensions = {(a, b): value for a, b, value in stored["extensions"]}
    hairpin("install", "reaper", "--to", tmp_path / "Scripts")
    reaper = Reaper(tmp_path / "Scripts", Project(tracks, stored["path"], extensions=extensions))
    reaper.launch, rig = lambda _: None, Rig()
    watcher = Watcher(rig.workspace, rig.warnings.append, 7430)
    reaper.run("Keep curves drawn")

    def take_turns():
        for _ in range(12):
            reaper.skipped_s += 1 / 30
            reaper.tick()
            watcher.turn()
            rig.link.process.work()

    take_turns()
    assert_steered(rig) if folder == VERSION_2 else assert_steering_is(rig, "project")
    assert not reaper.written and not rig.warnings and not rig.whole.performed
    assert len(rig.piece.tracks[fixed].fixes) == 1
    rig.do("/mark", 24, "fff")
    take_turns()
    assert reaper.written, "its takes' points are still known to be Hairpin's"


@pytest.mark.parametrize("folder", [VERSION_2, VERSION_3])
def test_a_learned_model_gives_the_same_shape(folder):
    expected = json.loads((folder / "learned.json").read_text())
    part = Part(np.array(melody(1), dtype=float), np.arange(0, 10, 0.1))
    player = engine(str(folder / "learned.safetensors"))
    line, gesture = (player.bases([part])[0] * player.styles.usual).T
    assert line == pytest.approx(expected["line"], abs=1e-3)
    assert gesture == pytest.approx(expected["gesture"], abs=1e-3)


def test_a_live_cue_of_version_3_gives_the_same_commit_before_and_after_it_is_saved_anew():
    put(VERSION_3 / "live.cue.json", CueStore().path("A"))
    for lookahead in ("500ms", "30ms"):
        rig = Rig(model=None, cue="A")
        assert_steering_is(rig, "live")
        assert str(rig.live.lookahead) == lookahead and rig.mood(2) == "tense"
        committed = rig.edit(lambda live: live.committed(None, True))
        assert sounding(committed) == sounding((VERSION_3 / "live.commit.mid").read_bytes())
        rig.do("/lookahead", "30ms")
        rig.close()


def test_a_revised_files_cue_of_version_3_gives_the_same_export_and_its_cut_bars_steering(tmp_path):
    path = put(VERSION_3 / "file-4.mid", tmp_path / "cue.mid")
    put(VERSION_3 / "file.cue.json", CueStore()._file_path(path))
    rig = Rig(model=None, opened=path)
    assert_steering_is(rig, "file")
    exported = rig.edit(lambda _: rig.workspace.opened.exported("song", Excerpt()))
    assert sounding(exported) == sounding((VERSION_3 / "file.commit.mid").read_bytes())
    put(VERSION_3 / "file-2.mid", path)
    rig.edit(lambda _: rig.workspace.opened.take_up(Song.read(path)))
    invented = (52, "f"), (68, "ff"), (88, "f"), (88, "auto")  # by 0.3.0, where its runs began
    assert_steering_is(rig, "file, back at version 2", invented)


def test_an_export_with_shorts_of_version_3_comes_back_as_it_was_played(tmp_path):
    shutil.copytree(VERSION_3 / "exports", data_folder() / "exports")
    path = put(VERSION_3 / "shorts.returned.mid", tmp_path / "cue.mid")
    put(VERSION_3 / "shorts.cue.json", CueStore()._file_path(path))
    rig, played = Rig(model=None, opened=path), Song.read(VERSION_3 / "shorts.mid").piece
    for track, original in zip(rig.piece.tracks, played.tracks, strict=True):
        assert np.array_equal(track.notes, original.notes)
        assert not len(track.controller(1, played.tempo)) and not track.fixes
    assert [mark.text for mark in rig.direction.steering.marks] == ["p", "ff"]


def test_track_settings_of_version_1_are_given_to_a_track_of_that_name():
    put(VERSION_3 / "track-settings.json", data_folder() / "track-settings.json")
    rig = Rig(model=None)
    rig.do("/name", "Horns", 5)
    assert rig.mood(5) == "tense"


def test_a_learned_conductor_of_version_3_gives_the_same_levels():
    expected = json.loads((VERSION_3 / "learned.json").read_text())["conducted"]
    voices = [Voice(np.array(melody(seed), float), "auto", "sustained") for seed in (1, 2, 3)]
    conductor = performer(str(VERSION_3 / "learned.safetensors")).conductor
    assert conductor.conduct(voices, np.arange(0, 10, 0.25), ()) == pytest.approx(
        expected, abs=1e-3
    )
