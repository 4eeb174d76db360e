"""What release 4ceb056 stored opens whole, with its curves value for value."""

import json
import shutil

import numpy as np
import pytest

from hairpin.bridge.cues import format
from hairpin.bridge.cues.store import CueStore
from hairpin.bridge.documents.document import Excerpt
from hairpin.bridge.hosts.watcher import Watcher
from hairpin.model.engine import Part
from hairpin.model.files import smf
from support.material import FIXTURES, engine, melody
from support.reaper_stand_in.api import Reaper
from support.reaper_stand_in.session import Control, Item, Note, Project, Source, Track
from support.rig import Rig

RELEASED = FIXTURES / "version-2"


def put(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(RELEASED / name, path)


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


@pytest.mark.parametrize("name", ["song-and-passages", "passages"])
def test_a_live_cue_gives_the_same_commit_before_and_after_it_is_saved_anew(name):
    path = put(f"{name}.cue.json", CueStore().path("A"))
    for version in (2, 3):
        assert format.read(path)[1:] == (version, [])
        rig = Rig(model=None, cue="A")
        assert_steered(rig)
        committed = rig.edit(lambda live: live.committed(None, True))
        assert sounding(committed) == sounding((RELEASED / f"{name}.commit.mid").read_bytes())
        rig.do("/lookahead", "30ms")
        rig.close()
    assert (
        path.with_suffix(".json.version-2").read_bytes()
        == (RELEASED / f"{name}.cue.json").read_bytes()
    )


def test_a_files_cue_gives_the_same_export(hairpin, tmp_path):
    path = put("file.mid", tmp_path / "cue.mid")
    put("file.cue.json", CueStore()._file_path(path))
    rig = Rig(model=None, opened=path)
    assert_steered(rig)
    exported = rig.edit(lambda _: rig.workspace.opened.exported("song", Excerpt()))
    hairpin("render", path, "-o", tmp_path / "out.mid", "--steered")
    assert exported == (tmp_path / "out.mid").read_bytes()
    assert sounding(exported) == sounding((RELEASED / "file.commit.mid").read_bytes())


def test_a_project_opens_with_its_steering_and_no_point_is_rewritten(hairpin, tmp_path):
    (cue,) = RELEASED.glob("Chase-*")
    put(cue.name, CueStore().folder / "projects" / cue.name)
    stored, tracks = json.loads((RELEASED / "project.json").read_text()), []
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
    assert_steered(rig)
    assert not reaper.written and not rig.warnings and not rig.whole.performed
    assert len(rig.piece.tracks[1].fixes) == 1
    rig.do("/mark", 24, "fff")
    take_turns()
    assert reaper.written, "its takes' points are still known to be Hairpin's"


def test_a_learned_model_gives_the_same_shape():
    expected = json.loads((RELEASED / "learned.json").read_text())
    part = Part(np.array(melody(1), dtype=float), np.arange(0, 10, 0.1))
    (shape,) = engine(str(RELEASED / "learned.safetensors")).shape([part])
    assert shape.line == pytest.approx(expected["line"], abs=1e-3)
    assert shape.gesture == pytest.approx(expected["gesture"], abs=1e-3)
