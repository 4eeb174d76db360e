"""The service: a panel's socket to a real bridge, and the documents of a project and a file."""

import os
import stat
from dataclasses import replace
from functools import partial

import psutil
import pytest

from hairpin.bridge.common.messages import Play
from hairpin.bridge.common.midi.audition import pack_events
from hairpin.bridge.service.client import DocumentClient
from hairpin.bridge.service.cues.cue import Cue
from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.panels import Hello, Request
from hairpin.bridge.service.requests import Requests
from hairpin.model.errors import UserError
from hairpin.model.files.song import Song
from hairpin.model.music.direction import Direction
from hairpin.model.music.edits import with_nudges
from hairpin.model.music.notes import shifted
from hairpin.model.music.steering import Mark, Nudge, Steering
from hairpin.model.runtime import sockets
from support.cues import made_up_cue, write_cue
from support.live_bridge import eventually
from support.material import melody, piece_of_lines
from support.rig import Rig, still_sounding

PIECE = piece_of_lines({"Violin": melody(1, 200), "Viola": melody(2, 40), "Horn": melody(3, 40)})
PROJECT = "/songs/Chase.rpp"


@pytest.fixture
def song(tmp_path):
    return write_cue(tmp_path / "cue.mid", made_up_cue(3, 16))


@pytest.fixture
def connect():
    clients = []

    def start(bridge, path=None):
        clients.append(DocumentClient(bridge.osc_port, Hello(path)))
        clients[-1].opened.result(40)
        return clients[-1]

    yield start
    for client in clients:
        client.close()


def current(client):
    return eventually(lambda: client.view.is_current and client.view)


def mark(beats, text):
    return partial(Steering.marked, beats=beats, text=text)


def test_a_file_is_steered_undone_refused_and_outlives_both_helpers(serve, connect, song):
    bridge = serve()
    client = connect(bridge, song)
    first, made = current(client), ()
    for levels in (0.5, 1.0, 2.0):
        before, made = made, (Nudge(((0, 0), (9, levels), (20, 0))),)
        client.steer(partial(with_nudges, old=before, new=made), "a drag")
    client.change({"max": 70}, None)
    assert client.view.direction.defaults.settings.maximum == 70, "it shows at once"
    second = current(client)
    assert second.direction.steering.nudges == made and second.piece is first.piece
    with pytest.raises(UserError, match="2000 marks"):
        many = tuple(Mark(beats, "f") for beats in range(2001))
        client.steer(partial(replace, marks=many)).result(40)
    assert current(client).direction == second.direction
    for _ in range(2):
        client.ask(Requests.undo).result(40)
    assert current(client).direction == first.direction and not client.view.can_undo

    client.steer(mark(4, "pp"))
    eventually(lambda: (cue := CueStore().read_file(song)) and cue.direction.steering.marks)
    assert len(bridge.model_processes()) == len(bridge.services()) == 1, "each serves all"
    for helper in (*bridge.services(), *bridge.model_processes()):
        helper.kill()
    eventually(lambda: not client.view.is_current)
    bridge.send("/note", 60, 80)
    assert bridge.wait_for("/note", 60, 80)
    eventually(lambda: client.view.is_current)
    client.steer(mark(8, "ff")).result(40)
    assert current(client).direction.steering.marks == (Mark(4, "pp"), Mark(8, "ff"))


def test_an_edit_for_a_piece_that_has_just_left_is_refused(serve, connect):
    bridge = serve("--cue", "First")
    client = connect(bridge)
    current(client)
    with client._changed:  # so that it has not heard of the other cue yet
        bridge.send("/cue/new", "Other")
        bridge.settle()
        answer = client.steer(mark(0, "ff"))
    with pytest.raises(UserError, match="another piece"):
        answer.result(40)
    assert current(client).direction.steering == Steering()


def test_only_this_user_can_reach_the_sockets_whatever_the_osc_host(serve):
    bridge = serve("--osc-host", "127.0.0.2", wait=True)
    folder = sockets.private_folder(bridge.osc_port)
    assert stat.S_IMODE(folder.parent.stat().st_mode) == 0o700
    helpers = psutil.Process(bridge.process.pid).children()
    assert not [link for helper in helpers for link in helper.net_connections("inet")]
    bridge.close()
    assert not folder.exists()


def test_a_folder_that_others_can_enter_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / f"hairpin-{os.getuid()}").mkdir(0o755)
    with pytest.raises(UserError, match="not private"):
        sockets.private_folder(1)


def test_an_opened_file_is_steered_over_osc_and_rendered_with_that(hairpin, song, tmp_path):
    def means(*flags):
        said = hairpin("render", song, "-o", tmp_path / "out.mid", *flags)
        piece = Song.read(tmp_path / "out.mid").piece
        return said, [x.controller(1, piece.tempo).values.mean() for x in piece.tracks]

    said, before = means("--steered")
    assert "nothing was steered" in said
    rig = Rig(opened=song)
    for message in (
        ("/mark", 0, "ppp"),
        ("/name", rig.piece.tracks[1].name, 5),
        ("/mark", 0, "fff", 5),
    ):
        assert not rig.do(*message)
    assert "no track on channel 9" in rig.do("/reroll", 0, 4, 9)[0]
    rig.close()
    after = means("--steered")[1]
    assert after[0] < 40 and after[1] > 100 and means()[1] == before


def host(rig, piece, name=PROJECT, cue=None):
    drawn = []
    rig.workspace.host(piece, name, lambda *made: drawn.append(made), cue)
    rig.link.process.work()
    return drawn


def values(performance):
    return [x.lanes["dynamics"].messages.values.tolist() for x in performance.tracks.values()]


def test_a_project_keeps_its_own_work_and_reopens_with_its_curves():
    rig = Rig(cue="Routed")
    for message in (("/mark", 4, "pp"), ("/name", "viola", 5), ("/mood", "sad", 5)):
        rig.do(*message)
    drawn = host(rig, PIECE)
    rig.do("/mark", 8, "ff")
    assert len(drawn) == 2 and rig.direction.strip("Viola").settings.mood == "sad"
    host(rig, PIECE, "/songs/Other.rpp")
    assert rig.direction.steering.marks == ()
    rig.close()
    assert CueStore().read("Routed").direction.steering.marks == (Mark(4, "pp"),)

    again = Rig()
    assert values(host(again, PIECE, cue=drawn[-1][2])[0][1]) == values(drawn[-1][1])
    assert values(host(again, PIECE, "/songs/Chase 2.rpp", drawn[-1][2])[0][1]) == values(
        drawn[-1][1]
    )
    assert again.direction.steering.marks == (Mark(8, "ff"),) and not again.whole.performed


def test_only_the_newest_version_of_a_piece_is_performed():
    rig, drawn = Rig(), []
    versions = [replace(PIECE, tracks=PIECE.tracks[:count]) for count in (1, 3, 2)]
    for piece in versions:
        rig.workspace.host(piece, PROJECT, lambda piece, *_: drawn.append(piece), None)
    rig.link.process.work()
    assert drawn == versions[-1:]


@pytest.mark.parametrize("ending", ["stop", "panic"])
def test_a_selection_plays_as_it_is_and_leaves_no_note_on(ending):
    rig, messages = (
        Rig(model=None),
        [b"\xc1\x05", b"\xb1\x01\x21", b"\xb1\x40\x7f", b"\x91\x3c\x50"],
    )
    events = [*((n / 100, 1, data) for n, data in enumerate(messages)), (99, 1, b"\x81\x3c\0")]
    rig.service.send(Play(pack_events(events)))
    rig.wait(0.2)
    assert [data for _, data in rig.out] == messages and rig.service.position.played_s
    rig.service.send(Play(None)) if ending == "stop" else rig.do("/panic")
    rig.wait(0.1)
    assert not still_sounding(rig.out) and b"\xb1\x40\0" in (data for _, data in rig.out)
    assert not rig.committed()[0].tracks


def test_a_panel_that_dies_leaves_no_note_on(jack, serve):
    bridge, sampler = serve(midi=True), jack.player(None, "Hairpin Out")
    bridge.settle()
    with sockets.connect(bridge.osc_port, "panel") as connection:
        connection.send(Hello())
        connection.send(
            Request(
                Requests.play, (pack_events([(0, 0, b"\x90\x3c\x50"), (99, 0, b"\x80\x3c\0")]),)
            )
        )
        sampler.hears(b"\x90\x3c\x50")
    sampler.hears(b"\x80\x3c\0")


def test_steering_that_a_project_was_saved_without_is_set_aside_to_be_taken_back():
    rig = Rig(model=None)
    drawn = host(rig, PIECE)
    rig.do("/mark", 4, "pp")
    as_saved = drawn[-1][2]
    rig.do("/mark", 8, "ff")
    for _ in range(2):
        rig.workspace.unhost()
        host(rig, PIECE, cue=as_saved)
        assert ("Take steering from" in rig.workspace.project.notice.words) == (not _)
    requests = Requests(rig.service, rig.workspace.project, "")
    (newer,) = requests.steered_cues()
    assert newer.name == "Chase" and rig.direction.steering.marks == (Mark(4, "pp"),)
    rig.edit(lambda _: requests.take_steering(newer))
    assert rig.direction.steering.marks == (Mark(4, "pp"), Mark(8, "ff"))


def test_every_steered_cue_and_every_pass_is_listed():
    rig = Rig(model=None, step_s=0.1)
    for number in range(35):
        rig.workspace.store.set_aside(replace(Cue.of(PIECE, Direction()), steered_at=number + 1))
        rig.play(melody(number, 6))
        rig.do("/panic")
    assert len(Requests(rig.service, rig.live, "").steered_cues()) == 35
    assert len(rig.edit(lambda live: live.recent_passes())) == 35


def test_a_sweep_under_write_stores_only_the_marks_that_are_left():
    rig = Rig(model=None, step_s=0.02)
    rig.do("/write", 1)
    sweep = [(2 + n / 20, lambda n=n: rig.do("/max", 120 - n)) for n in range(61)]
    rig.play_in_song(melody(1, 30), extra=sweep)
    assert 3 <= len(rig.live.kept.cue.annotations.made) == len(rig.direction.steering.marks) <= 6


def test_marks_ahead_of_the_song_stay_at_their_places_though_it_goes_on_with_a_repeat():
    rig, tune = Rig(model=None, step_s=0.02), [x for x in melody(1, 30) if x.end_s < 8]
    rig.play_in_song(tune)
    for message in (("/mark", 4, "pp"), ("/mark", 24, "ff")):
        rig.do(*message)
    rig.play_in_song([*tune, *shifted(tune, 8)])
    assert rig.direction.steering.marks == (Mark(4, "pp"), Mark(24, "ff"))


def test_steering_on_one_pass_of_the_song_is_the_songs_and_leaves_the_rest():
    rig = Rig(model=None, step_s=0.02)
    for seed, position in ((1, 0), (2, 32)):
        rig.play_in_song(melody(seed), position)
    rig.do("/mark", 4, "pp")
    rig.edit(lambda live: live.choose(live.passes[1].key))
    rig.do("/mark", 36, "ff")
    rig.edit(lambda live: live.choose(None))
    assert rig.direction.steering.marks == (Mark(4, "pp"), Mark(36, "ff"))
    assert not rig.live.notice.words
