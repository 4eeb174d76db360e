"""No note and no edit is lost to a logout, a crash, or a disk that fails for a while."""

import signal
import time
from dataclasses import replace

import psutil
import pytest

from hairpin.bridge.launch import PrivateBridge
from hairpin.bridge.service.cues import format
from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.requests import Requests
from hairpin.model import unwritten
from hairpin.model.files import smf
from hairpin.model.files.returned import without_our_curves
from hairpin.model.files.song import Song
from hairpin.model.files.writing import Excerpt
from hairpin.model.folders import data_folder
from hairpin.model.runtime.child import Died
from support.cues import made_up_cue, write_cue
from support.live_bridge import eventually
from support.material import melody, piece_of_lines
from support.rig import Rig


def saved_notes(name=None):
    (name,) = [name] if name else CueStore().names()
    return [row for x in CueStore().read(name).passes for row in x.piece.tracks[0].notes.tolist()]


def family_of(bridge):
    return [parent := psutil.Process(bridge.process.pid), *parent.children(recursive=True)]


def play(bridge, count, every_s):
    for number in range(count):
        bridge.send("/note", 50 + number * 7 % 31, 80)
        time.sleep(every_s)
        bridge.send("/note", 50 + number * 7 % 31, 0)


@pytest.mark.parametrize(
    ("number", "flags", "has_lost_its_service"),
    [
        (signal.SIGTERM, ["--cue", "A"], False),
        (signal.SIGHUP, [], False),
        (signal.SIGTERM, [], True),
    ],
)
def test_a_signal_to_every_process_at_once_loses_nothing(
    serve, number, flags, has_lost_its_service
):
    bridge = serve(*flags)
    family = family_of(bridge)
    if has_lost_its_service:
        family.remove(service := bridge.services()[0])
        service.kill()
    play(bridge, 30, 0.01)
    if not has_lost_its_service:
        bridge.send("/mood", "sad")
    for process in reversed(family):
        process.send_signal(number)
    assert bridge.process.wait(60) == 0 and not psutil.wait_procs(family, 30)[1]
    (name,) = CueStore().names()
    assert len(saved_notes()) == 30 and name.startswith("A" if flags else "Unsaved")
    assert has_lost_its_service or CueStore().read(name).settings.defaults.settings.mood == "sad"


def test_an_unbroken_pass_is_saved_as_it_goes_and_outlives_a_kill_and_the_next_start(serve):
    bridge = serve()
    play(bridge, 10, 0.01)
    bridge.send("/note", 90, 80)  # which is held, so that the pass never rests
    eventually(lambda: CueStore().names() and len(x := saved_notes()) == 11 and x[-1][1] > 4)
    for process in family_of(bridge):
        process.kill()
    serve().close()
    assert len(saved_notes()) == 11


def test_hairpins_own_bridges_leave_no_cue():
    with PrivateBridge("--no-midi") as bridge:
        for velocity in (80, 0):
            bridge.client.send("/note", 60, velocity)
    assert not data_folder().exists()


def crash(rig):
    """The service is killed: it writes nothing more, and what it held in memory is gone."""
    for kept in rig.workspace.store._kept:
        kept.abandon()
    unwritten.held.clear()
    rig.link.process.received.append(Died())
    rig.wait(1)


def test_the_song_that_a_crash_leaves_has_the_open_pass_and_no_outdated_curves():
    rig, seen = Rig(model=None, step_s=0.02, cue="A"), []

    def look():
        rig.chores()
        seen.append(rig.live.kept.cue)

    rig.play_in_song(melody(1, 30))
    before = rig.live.kept.cue
    rig.play_in_song(melody(1, 30), extra=[(6, look)])
    assert seen[0] is before and before.curves, "a replay of the song is nothing to save"
    rig.play_in_song(melody(2, 30), extra=[(6, look)])
    assert len(seen[1].passes) == 3 and not seen[1].curves
    assert len(rig.live.kept.cue.passes) == 3 and rig.live.kept.cue.curves


def test_the_newest_twenty_unopened_unsaved_cues_are_kept_and_all_others():
    store = CueStore()
    for name in ("Unsaved 2001-01-01 10.00.00", "Mine"):
        (kept := store.create(name)).keep(replace(kept.cue))
    store.close()
    made, warnings = [], []
    for number in range(23):
        before, rig = set(store.names()), Rig(model=None, step_s=0.1)
        rig.play(melody(number, 2))
        rig.close()
        made += set(store.names()) - before
        warnings += rig.warnings
        if not number:
            Rig(model=None, cue=made[0]).close()
    counts = [len(saved_notes(name)) for name in store.names()]
    assert sorted(counts) == [0, 0, *[2] * 21] and made[0] in store.names()
    assert len(warnings) == 2 and made[1] in warnings[0] and made[2] in warnings[1]


@pytest.mark.parametrize("address", ["/cue/new", "/cue/rename"])
def test_notes_that_are_given_a_name_leave_no_unsaved_cue(address):
    rig = Rig(model=None, step_s=0.05)
    rig.play(melody(1), rest_s=4)
    (unsaved,) = CueStore().names()
    crash(rig)
    assert not rig.live.kept.name and not rig.do(address, "A")
    rig.close()
    assert (
        unsaved.startswith("Unsaved") and len(saved_notes()) == 16 and CueStore().names() == ["A"]
    )


def test_notes_outlast_a_full_disk_a_change_of_cue_and_the_service(disk):
    rig = Rig(model=None, step_s=0.05, cue="A")
    disk.is_full = True
    rig.play(melody(1))
    for message in (("/mood", "sad"), ("/cue/new", "B")):
        rig.do(*message)
    crash(rig)
    assert any("'A' cannot be saved" in x for x in rig.warnings) and rig.workspace.store.problem
    assert "A" in rig.workspace.store.names()
    disk.is_full = False
    rig.chores()
    assert not unwritten.held and len(saved_notes("A")) == 16
    assert CueStore().read("A").settings.defaults.settings.mood == "sad"


def test_an_exports_record_and_replaced_steering_outlast_a_full_disk(disk, tmp_path):
    path = write_cue(tmp_path / "cue.mid", made_up_cue(2, 16))
    rig = Rig(opened=path)
    rig.do("/mark", 8, "ff")
    disk.is_full = True
    content = rig.edit(lambda _: rig.workspace.opened.exported("song", Excerpt()))
    write_cue(path, piece_of_lines({"Oboe": melody(5, 40)}))
    rig.edit(lambda _: rig.workspace.opened.take_up(Song.read(path)))
    assert not rig.direction.steering.marks
    for words in ("record of this export cannot", "earlier steering of 'cue' cannot"):
        assert any(words in text for text in rig.warnings)
    crash(rig)
    for disk.is_full in (True, False):
        rig.chores()
        returned = without_our_curves(Song(smf.parse(content, ""), "").piece)
        assert not len(returned.tracks[0].controller(1, returned.tempo))
        (aside,) = Requests(rig.service, rig.workspace.opened, "").steered_cues()
        assert format.read(aside.path).cue.direction.steering.marks
    assert aside.path.exists() and any((data_folder() / "exports").iterdir())


def test_what_can_never_be_written_is_said_to_be_lost(disk, tmp_path):
    rig = Rig(opened=write_cue(tmp_path / "cue.mid", made_up_cue(1, 4)))
    disk.is_full = True
    rig.edit(lambda _: rig.workspace.opened.exported("song", Excerpt()))
    rig.close()
    assert any(".npz cannot be saved, so it is lost" in text for text in rig.warnings)
