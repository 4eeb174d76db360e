"""The installed scripts in real Lua, calling the real command and a real bridge."""

import copy
import pickle
import subprocess
from dataclasses import replace
from operator import methodcaller
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hairpin.bridge.client import Client
from hairpin.bridge.launch import free_port
from hairpin.bridge.service.client import DocumentClient
from hairpin.bridge.service.panels import Hello
from hairpin.cli.install import default_folder
from hairpin.model.folders import data_folder
from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import shifted
from hairpin.model.music.piece import Marker, Piece
from hairpin.model.music.tempo import Meter, TempoMap
from support.live_bridge import eventually
from support.material import melody, performer, piece_of_lines
from support.reaper import AWKWARD, item, lane, miss, played
from support.reaper_stand_in.api import Reaper
from support.reaper_stand_in.session import Control, Item, Project, Track
from support.studio import in_this_process

ROUTE, UNROUTE = "Route selected tracks", "Unroute selected tracks"
DRAW, KEEP = "Draw curves in selected items", "Keep curves drawn"
YES = 6


@pytest.fixture
def open_reaper(hairpin, tmp_path):
    def open_reaper(osc_port, *tracks, **rest):
        hairpin("install", "reaper", "--to", tmp_path / "My Scripts", "--osc-port", osc_port)
        return Reaper(tmp_path / "My Scripts", Project([*tracks], **rest))

    return open_reaper


def test_routing_gives_each_track_a_channel_a_name_and_the_offset(open_reaper, serve):
    bridge = serve("--lookahead", "1bar")
    notes, audio = item(melody(1), channel=4), Item(None, 50, 1)
    violin = Track(AWKWARD, [notes, audio], {"I_RECINPUT": 4096 + 2016.0})
    cello = Track("Celli", numbers={"D_PLAY_OFFSET": -0.1})
    reaper = open_reaper(bridge.osc_port, violin, cello, tempo=TempoMap(meters=(Meter(0, 3, 4),)))
    tracks = reaper.project.tracks
    for _ in range(2):  # the second run only brings it up to date
        reaper.run(ROUTE)
        assert tracks[1::2] == [violin, cello] and not reaper.messages
    senders = tracks[::2]
    assert [t.numbers["I_MIDIHWOUT"] for t in senders] == [1 << 5 | 1, 1 << 5 | 2]
    assert [t.numbers["D_PLAY_OFFSET"] for t in senders] == [-1.5, -1.6]
    assert [t.numbers["I_RECINPUT"] for t in tracks] == [-1, 4096 + 65, -1, 4096 + 66]
    assert violin.items == [audio] and violin.numbers["I_MIDI_INPUT_CHANMAP"] == 5
    assert len(reaper.project.undo_points) == 2 and "solo" not in " ".join(reaper.commands[0])
    state = Client(bridge.osc_port).whole_state()
    assert (state[1]["name"], state[2]["name"], state[0]["meter"]) == (AWKWARD, "Celli", "3/4")

    senders[1].effects = 1
    reaper.run(UNROUTE)
    assert tracks == [violin, senders[1], cello] and violin.items == [notes, audio]
    assert senders[1].numbers["I_MIDIHWOUT"] == -1
    restored = [violin.numbers[n] for n in ("I_RECINPUT", "I_RECMODE", "I_MIDI_INPUT_CHANMAP")]
    assert restored == [4096 + 2016, 0, -1] and not violin.numbers["I_RECARM"]
    reaper.run(UNROUTE)
    assert "Select tracks that are routed" in reaper.messages[0]


def test_routing_minds_disabled_ports_several_channels_and_an_older_reaper(open_reaper, serve):
    bridge = serve("--ports", "2")
    horn, strings = Track("Horn", [item(melody(1), channel=4)]), Track("Strings")
    strings.items = [item(melody(2), channel=channel) for channel in (0, 2)]
    reaper = open_reaper(bridge.osc_port, horn, strings)
    reaper.launch, reaper.version, reaper.outputs["Hairpin In"] = in_this_process, 6, False
    reaper.run(ROUTE)
    (message,) = reaper.messages
    assert "If you hear nothing: Enable the MIDI output 'Hairpin In'" in message
    assert "'Horn' to MIDI channel 1" in message
    assert reaper.project.tracks[2].numbers["I_MIDIHWOUT"] == 2 << 5  # every channel, as it is
    assert strings.numbers["I_RECINPUT"] == 4096 + (1 << 5)

    reaper.project.tracks.append(copy.deepcopy(Track("Brass", reaper.project.tracks[2].items)))
    reaper.run(ROUTE)
    assert "need 48 channels" in reaper.messages[1]


def test_routing_without_a_bridge_says_so_and_changes_nothing(open_reaper):
    reaper = open_reaper(free_port(), Track("Horn"))
    reaper.run(ROUTE)
    assert "not running" in reaper.messages[0] and not reaper.project.undo_points


def test_drawing_follows_render_and_leaves_all_else_alone(open_reaper, serve):
    bridge = serve("--cue", "Piece", "--mood", "sad")
    first, second, unselected = item(melody(1), 6, 2), item(melody(2), 40, 2), item(melody(3))
    unselected.is_selected = False
    tracks = Track(AWKWARD, [first, second]), Track("Horn", [unselected])
    piano = Track("Piano", [item(melody(4))])
    reaper = open_reaper(bridge.osc_port, *tracks, piano, markers=[(40.0, "ff")])
    reaper.run(DRAW)
    assert len(reaper.project.undo_points) == 1
    assert reaper.messages == ["Piano is left alone: a piano, so it cannot swell."]
    assert not unselected.source.controls and not piano.items[0].source.controls

    tune = [*shifted(melody(1), 3), *shifted(melody(2), 20)]
    piece = piece_of_lines({AWKWARD: tune, "Horn": melody(3), "Piano": melody(4)})
    piece = Piece(piece.tracks, markers=(Marker(40, "ff"),))
    expected = performer().perform(piece, Direction().changed({"mood": "sad"}))
    assert max(miss(each, piece, expected, AWKWARD, channel=2) for each in (first, second)) < 4


def test_drawing_asks_before_it_replaces_a_point_of_the_users(open_reaper):
    ride = [Control(900 * step, 0, 1, 9 * step) for step in range(9)]
    own, ours = item(melody(3), controls=ride), item(melody(1), controls=[Control(0, 0, 1, 40)])
    reaper = open_reaper(free_port(), Track("Horn", [own]), Track("Flute", [ours]))
    reaper.launch = in_this_process
    reaper.run(DRAW)
    assert "Replace it?" in reaper.messages.pop() and lane(own) == ride and len(lane(ours)) > 15

    ours.source.controls[9] = moved = ours.source.controls[9]._replace(value=127)
    ours.source.changed()
    reaper.run(DRAW)
    assert moved in lane(ours)
    reaper.reply, reaper.messages = YES, []
    for _ in range(2):
        reaper.run(DRAW)
        assert len(reaper.messages) == 1 and len(lane(own)) > 15 and not set(lane(own)) & set(ride)
        assert moved not in lane(ours) and lane(ours)[0] == Control(0, 0, 1, 40)


def test_the_resident_script_starts_a_bridge_and_follows_the_panel(open_reaper):
    port, take = free_port(), item(melody(1))
    reaper = open_reaper(port, violin := Track("Violin", [take]), path="/music/Finale.rpp")
    starters, client = [], Client(port)
    reaper.launch = lambda command: starters.append(subprocess.Popen(command))

    def mean_level():
        reaper.tick()
        return played(take, np.arange(20)).mean() if lane(take) else 0

    try:
        reaper.run(KEEP)
        eventually(mean_level)
        panel = DocumentClient(port, Hello())
        eventually(lambda: panel.view.is_current)
        assert panel.view.title == "Finale" and panel.view.piece.tracks[0].id == violin.guid
        panel.steer(methodcaller("marked", 0, "fff")).result(10)
        eventually(lambda: mean_level() > 100)
        panel.close()

        # After a restart the cue holds the steering and the curves, so nothing is drawn again.
        client.send("/quit")
        eventually(lambda: not client.whole_state())
        reaper.written, panel = [], DocumentClient(port, Hello())
        eventually(lambda: mean_level() and panel.view.title == "Finale" and panel.view.is_current)
        panel.close()
        with reaper.project.edit():
            reaper.project.tracks.append(other := Track("Horn", [item(melody(2))]))
        assert not reaper.written and not reaper.messages and len(starters) == 2
        other.texts = dict(violin.texts)
        eventually(lambda: mean_level() > 100 and lane(other.items[0]))
    finally:
        reaper.stop()
        client.send("/quit")
        for starter in starters:
            starter.wait()


def test_the_self_test_reports_from_a_tab_of_its_own_and_names_nothing_of_the_users(open_reaper):
    reaper = open_reaper(free_port(), Track("Secret", [item(melody(1))]), path="/me/Secret.rpp")
    project, reaper.launch = reaper.project, in_this_process
    before = project.tracks[0].items[0].source.packed()
    reaper.run("Self-test")
    lines = reaper.console.splitlines()
    assert len(lines) == 11 and "FAILED" not in reaper.console and "/" not in "".join(lines[1:])
    assert "A short part is drawn from end to end: ok" in lines
    assert "Sorting notes that overlap: changes them" in lines and "Secret" not in reaper.console
    assert reaper.tabs == [project] == [reaper.project] and not project.changes
    assert project.tracks[0].items[0].source.packed() == before and not project.extensions

    reaper.console, reaper.launch = "", lambda _: None
    reaper.run("Self-test")
    assert "end to end: FAILED: Hairpin did not answer" in reaper.console and reaper.tabs == [
        project
    ]


def test_the_self_test_notices_texts_that_saving_cuts_short(open_reaper, monkeypatch):
    reaper, load = open_reaper(free_port()), pickle.loads
    reaper.launch = lambda _: None

    def cut_short(content):
        project = load(content)
        for texts in (project.extensions, *(x.items[0].texts for x in project.tracks)):
            texts |= {key: text[:4096] for key, text in texts.items()}
        return project

    monkeypatch.setattr(pickle, "loads", cut_short)
    reaper.run("Self-test")
    assert reaper.console.count("saved and reopened: FAILED\n") == 2


def test_a_reaper_without_the_terminals_variables_uses_the_folder_of_the_install(
    open_reaper, monkeypatch, tmp_path
):
    reaper, home = open_reaper(free_port(), Track("Horn", [item(melody(1))])), data_folder()
    monkeypatch.setenv("HAIRPIN_HOME", str(tmp_path / "another"))
    reaper.launch = in_this_process
    reaper.run(DRAW)
    assert data_folder() == home.resolve() and reaper.written

    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert default_folder("reaper").is_relative_to(Path.home() / "Library")


def test_a_command_that_fails_has_its_last_line_shown(open_reaper):
    reaper = open_reaper(free_port(), Track("Horn", [item(melody(1))]))
    reaper.launch = lambda _: SimpleNamespace(stdout="Traceback\nOSError: no c10.dll\n")
    reaper.run(DRAW)
    assert reaper.messages[0].endswith("It said: OSError: no c10.dll")


def test_routing_finds_new_ports_keeps_fixed_lanes_and_trusts_no_odd_setting(open_reaper, serve):
    takes = [replace(item(melody(lane)), lane=lane) for lane in (0, 1)]
    horn = Track("Horn", takes[:], {"I_FREEMODE": 2, "I_NUMFIXEDLANES": 2, "C_LANEPLAYS:1": 1})
    reaper = open_reaper(serve().osc_port, horn)
    reaper.unseen_outputs, reaper.outputs = {"Hairpin In": True}, {"Synth": True}
    reaper.setting_text = "\x03\x00"
    reaper.run(ROUTE)
    sender = reaper.project.tracks[0]
    assert sender.items == takes and [take.lane for take in takes] == [0, 1]
    assert sender.numbers["I_MIDIHWOUT"] >> 5 == 1 and sender.numbers["C_LANEPLAYS:1"] == 1
