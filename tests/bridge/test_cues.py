"""Nothing that the user set is lost: through flags, cues, restarts and full disks."""

import json
import random
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hairpin.bridge import launch
from hairpin.bridge.client import Client
from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.bridge.service.cues.store import CueStore
from hairpin.model.curves.performance import Lane
from hairpin.model.errors import UserError
from hairpin.model.folders import data_folder
from hairpin.model.music.curve import Curve
from hairpin.model.runtime import child
from hairpin.model.runtime.catalog import find_model
from support.live_bridge import Ear, eventually, packet
from support.material import FIXTURES, melody
from support.rig import Rig

PLAYED = FIXTURES / "version-1-played.cue.json"


def bridge_on(cue=None, flags=None):
    return Rig(model=None, cue=cue, flags=flags)


def played_cue(name):
    CueStore().folder.mkdir(parents=True, exist_ok=True)
    return shutil.copy(PLAYED, CueStore().path(name))


def saved_mood(name, channel=1):
    return CueStore().read(name).direction.strip(str(channel)).settings.mood


def test_a_cue_sounds_the_same_after_a_restart(serve):
    first = serve("--cue", "Act 1/2: é")
    first.send("/lookahead", "20ms")
    first.send("/mood", "tense", 2)
    first.send("/position", 0)
    first.send("/play")
    first.send("/note", 60, 80, 2)
    first.listen(2)
    first.send("/note", 60, 0, 2)
    first.listen(0.2)
    first.send("/stop")
    eventually(lambda: CueStore().names() and CueStore().read("act 1/2: É").curves)
    first.process.kill()  # it is saved as the user works, and not on the way out

    second, ear = serve("--cue", "Act 1/2: é"), Ear()
    second.send("/subscribe", ear.port)
    assert ear.wait_for("/state", "mood", "tense", 2)
    assert ear.wait_for("/state", "lookahead", "20ms")
    second.send("/position", 0)
    second.send("/play")
    second.send("/note", 60, 80, 2)
    assert ear.wait_for("/plan", 2, "memory")


def test_without_a_cue_nothing_is_stored(serve):
    bridge = serve(wait=False)
    eventually(lambda: bridge.send("/mood", "sad") or bridge.all("/state"))
    bridge.close()
    assert not data_folder().exists()


def test_approved_curves_outlast_an_upgrade_until_something_changes():
    played_cue("A")
    Rig(cue="A").close()
    store = CueStore()  # as if another version of the model had drawn them
    kept, approved = store.open("A"), Curve.of([0, 1], [11, 22])
    made = kept.cue.curves["song"]
    track = replace(made.tracks["1"], lanes={"dynamics": Lane((1,), approved)})
    made = replace(made, tracks={**made.tracks, "1": track})
    kept.keep(replace(kept.cue, curves={**kept.cue.curves, "song": made}))
    store.close()

    def values():
        return rig.committed()[1].tracks["1"].lanes["dynamics"].messages.values

    for flags, is_approved in ((None, True), ({"values": {"mood": "tense"}}, False), (None, True)):
        rig = Rig(cue="A", flags=flags)
        assert np.array_equal(values(), [11, 22]) == is_approved
        rig.close()
    rig = Rig(cue="A")
    rig.do("/seed", 5)
    assert len(values()) > 2
    rig.do("/undo")
    assert np.array_equal(values(), [11, 22])
    rig.close()


def test_flags_hold_for_their_run_and_what_is_then_set_is_saved():
    rig = bridge_on("A")
    for message in (("/mood", "happy", 1), ("/max", 60, 1), ("/mood", "tense", 2)):
        rig.do(*message)
    rig.close()
    flags = {
        "values": {"mood": "sad", "min": 80},
        "model": "paper",
        "lookahead": Lookahead(500),
        "ports": {"pairs": 2},
    }
    rig = bridge_on("A", flags)
    assert rig.mood(1) == rig.mood(9) == "sad" and rig.link.setup.ports.pairs == 2
    assert rig.direction.strip("1").settings.minimum == 80
    rig.do("/cue/new", "B")
    assert rig.mood() == "sad" and str(rig.core.delay.lookahead) == "500ms"
    for message in (("/cue", "A"), ("/mood", "sad", 2), ("/seed", 7)):
        assert not rig.do(*message)
    rig.close()
    cue = CueStore().read("A")
    first = cue.direction.strip("1").settings
    assert (first.mood, first.minimum, first.maximum, first.seed) == ("happy", None, 60, 7)
    assert (saved_mood("A", 2), saved_mood("A", 3), saved_mood("B")) == ("sad", "auto", "auto")
    assert (cue.model, cue.lookahead, cue.ports.pairs) == ("default", None, 1)


def test_a_lane_that_only_a_flag_makes_room_for_is_saved():
    rig = bridge_on("A", {"values": {"controller": 11, "mood": "sad"}})
    assert not rig.do("/vibrato", 1, 2)
    rig.close()
    settings = CueStore().read("A").direction.strip("2").settings
    assert (settings.lanes, settings.mood) == ({"dynamics": (11,), "vibrato": (1,)}, "auto")


def test_the_flags_of_serve_leave_the_cue_as_it_is(serve):
    played_cue("A")
    before = [each.piece.digest for each in CueStore().read("A").passes]
    bridge = serve("--cue", "A", "--mood", "sad", "--lookahead", "1bar", "--no-memory")
    assert Client(bridge.osc_port).whole_state()[2]["mood"] == "sad"
    for message in (("/note", 50, 80, 2), ("/note", 50, 0, 2), ("/seed", 3), ("/pass", 2)):
        bridge.send(*message)
    assert bridge.wait_for("/pass/done")[:2] == [2, 1]
    bridge.close()
    cue = CueStore().read("A")
    assert str(cue.lookahead) == "500ms" and [each.piece.digest for each in cue.passes] == before
    assert cue.direction.defaults.settings.seed == 3
    assert saved_mood("A") == "romantic" and cue.direction.strip("1").memory


@pytest.mark.parametrize("address", ["/cue/new", "/cue", "/cue/duplicate", "/cue/rename"])
def test_work_under_no_cue_carries_over(address):
    rig = bridge_on()
    for message in (("/name", "Violas", 3), ("/mark", 8, "ff"), (address, "A")):
        assert not rig.do(*message)
    rig.close()
    direction = CueStore().read("A").direction
    assert direction.strip("3").name == "Violas" and direction.steering.marks


def test_a_new_cue_can_keep_the_tracks():
    played_cue("A")
    rig = bridge_on("A")
    for message in (("/mark", 8, "ff"), ("/cue/new", "B", 1), ("/cue/new", "C")):
        rig.do(*message)
    rig.close()
    a, b, c = map(CueStore().read, "ABC")
    assert b.direction.strips == a.direction.strips and b.direction.defaults == a.direction.defaults
    assert a.direction.steering.marks and not b.direction.steering.marks
    assert a.passes and not b.passes and not c.direction.strips


def test_a_setting_sent_just_after_a_cue_goes_to_that_cue():
    played_cue("B")
    rig = bridge_on("A")
    for message in (("/cue", "B"), ("/mood", "tense"), ("/cue/rename", "b"), ("/cue/rename", "C")):
        rig.post(packet(*message))
    assert "already" in rig.do("/cue/rename", "a")[0]
    rig.close()
    assert {name: saved_mood(name) for name in CueStore().names()} == {"A": "auto", "C": "tense"}
    assert CueStore().last_name() == "C"


def test_a_second_bridge_is_refused_a_cue_until_the_first_leaves_it(serve):
    first, second = serve("--cue", "A"), bridge_on("B")
    with pytest.raises(UserError, match="another Hairpin has the cue"):
        CueStore().open("a")
    first.send("/mood", "sad")
    assert "another Hairpin" in second.do("/cue", "A")[0]
    first.send("/cue", "C")
    eventually(lambda: not second.do("/cue", "A"))
    assert second.mood() == "sad"
    first.process.kill()
    eventually(lambda: not second.do("/cue", "C"))
    second.close()


def test_edits_made_on_a_full_disk_are_saved_once_there_is_room(disk):
    rig = bridge_on("A")
    disk.is_full = True
    rig.do("/mood", "sad")
    eventually(lambda: rig.wait(0.01) or any("cannot be saved" in x for x in rig.warnings))
    for message in (("/cue/new", "B"), ("/mood", "tense"), ("/cue", "A")):
        rig.do(*message)
    assert rig.mood() == "sad"
    rig.do("/cue", "B")
    disk.is_full = False
    rig.close()
    assert (saved_mood("A"), saved_mood("B"), CueStore().last_name()) == ("sad", "tense", "B")
    assert not any("lost" in text for text in rig.warnings)


@pytest.mark.parametrize("seed", range(12))
def test_what_was_last_set_is_there_or_the_user_was_told(seed, disk):
    """Each cue should hold the value that `chosen` has for it, by name and channel."""
    draw, rig, name = random.Random(seed), bridge_on("A"), "A"
    chosen, steps = {"A": {}}, []
    choices = {"mood": ["sad", "tense", "auto"], "seed": range(9), "depth": [0.5, 2], "max": [90]}

    def check(direction, expected):
        for (setting, channel), value in expected.items():
            assert direction.strip(str(channel)).as_values()[setting] == value

    for _ in range(60):
        action, other = draw.random(), draw.choice("ABCDE")
        if action < 0.4:
            setting, channel = draw.choice([*choices]), draw.choice([None, 1, 2, 3, 4, 5, 6])
            value, before = draw.choice(choices[setting]), rig.live.choices
            assert not rig.do(f"/{setting}", value, *[channel] * bool(channel))
            if rig.live.choices is not before:
                steps = [dict(chosen[name])] * (setting in ("mood", "seed"))
            chosen[name] |= {(setting, n): value for n in ([channel] if channel else range(1, 7))}
        elif action < 0.45 and steps:
            rig.do("/undo")
            chosen[name] = steps.pop()
        elif action < 0.75:
            address, steps = draw.choice(["/cue", "/cue/new", "/cue/duplicate", "/cue/rename"]), []
            if not rig.do(address, other) and other != name:
                copies = address in ("/cue/duplicate", "/cue/rename")
                chosen[other] = dict(chosen[name]) if copies else chosen.get(other, {})
                chosen = {
                    key: x for key, x in chosen.items() if key != name or "ren" not in address
                }
                name = other
        elif action < 0.85:
            disk.is_full = not disk.is_full
        else:
            rig.close()
            lost = [
                key for key in chosen if any(f"'{key}'" in x and "lost" in x for x in rig.warnings)
            ]
            assert disk.is_full or not lost
            chosen |= {key: {} for key in lost}
            for key in chosen.keys() - lost:
                check(CueStore().read(key).direction, chosen[key])
            chosen = {key: x for key, x in chosen.items() if key in (name, *CueStore().names())}
            flags = {"values": draw.choice([{}, {"role": "melody"}, {"mood": "happy", "min": 100}])}
            rig, steps = (
                bridge_on(
                    name,
                    flags,
                ),
                [],
            )
            choices["max"] = [110] if "min" in flags["values"] else [90]
        check(rig.live.choices.kept, chosen[name])
    disk.is_full = False
    rig.close()
    assert CueStore().names() == sorted(chosen)
    for key, expected in chosen.items():
        check(CueStore().read(key).direction, expected)


def test_the_bridge_plays_where_nothing_can_be_written():
    data_folder().write_text("a file is in the folder's place")
    port = launch.free_port()
    launcher, client = launch.Launcher(["--no-midi", "--osc-port", str(port)]), Client(port)
    launcher.start()
    try:
        assert "cannot be saved" in eventually(
            lambda: client.whole_state().get(0, {}).get("problem")
        )
    finally:
        client.send("/quit")
    eventually(lambda: not launcher.is_running)


def test_the_bridge_plays_with_its_log_on_a_full_disk():
    client = Client(port := launch.free_port())
    command = launch.hairpin_command("serve", "--no-midi", "--osc-port", str(port))
    with open("/dev/full", "wb") as log:  # noqa: PTH123
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        eventually(lambda: client.whole_state().get(0, {}).get("device") == "cpu")
        assert client.whole_state() and process.poll() is None
    finally:
        process.terminate()
        process.wait()


def test_on_windows_the_bridge_gets_no_console_and_is_not_detached(monkeypatch):
    flags = {"DETACHED_PROCESS": 8, "CREATE_NEW_PROCESS_GROUP": 0x200, "CREATE_NO_WINDOW": 2**27}
    for name, value in flags.items():
        monkeypatch.setattr(subprocess, name, value, raising=False)
    started = []
    monkeypatch.setattr(child, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **options: started.append(options))
    launch.Launcher([]).start()
    assert started[0]["creationflags"] == 0x200 | 2**27


def test_a_damaged_cue_is_set_aside_and_named():
    path = played_cue("Broken")
    path.write_bytes(damaged := PLAYED.read_bytes()[:90])
    rig = bridge_on("Broken")
    rig.close()
    (kept,) = path.parent.glob("*damaged*")
    assert kept.read_bytes() == damaged and kept.name in rig.warnings[0]


def test_a_newer_cue_is_left_as_it_is():
    path, rig = played_cue("Later"), bridge_on("A")
    path.write_text(content := json.dumps({"version": 5}))
    assert "newer Hairpin" in rig.do("/cue", "Later")[0] and rig.live.kept.name == "A"
    rig.close()
    assert path.read_text() == content


def test_what_was_played_under_no_cue_is_kept_when_a_cue_is_opened():
    played_cue("A")
    rig = bridge_on()
    rig.play(melody(1))
    rig.do("/cue", "A")
    rig.close()
    (name,) = set(CueStore().names()) - {"A"}
    assert (
        name in rig.warnings[0] and len(CueStore().read(name).passes[0].piece.tracks[0].notes) == 16
    )
    assert len(CueStore().read("A").passes) == 3


def test_serve_refuses_a_cue_that_is_open_elsewhere(serve):
    bridge_on("A")
    refused = serve("--cue", "A", wait=False)
    assert refused.process.wait(40) == 1 and "another Hairpin has the cue" in refused.log


def test_a_model_that_will_not_load_gives_way_to_the_default(serve, tmp_path):
    content = find_model("default").path.read_bytes()
    (path := tmp_path / "broken.safetensors").write_bytes(content[:-4000] + b"\xff" * 4000)
    bridge = serve("--model", str(path))
    bridge.send("/phrase", 1, 1, 0.0, 2.0, 60, 80)
    assert (
        bridge.wait_for("/curve") and "is damaged" in bridge.log and "model default" in bridge.log
    )
