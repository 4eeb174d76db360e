"""The score view's widgets: on a dropped file, and on what a real bridge remembers."""

import io
import random
import shutil
import sys
import time
from dataclasses import replace

import mido
import numpy as np
import pytest
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtWidgets import QFileDialog, QMenu, QPushButton

from hairpin.bridge.service.requests import Requests
from hairpin.gui.score.geometry import CONDUCTOR, NAMES_WIDTH
from hairpin.gui.widgets.menus import in_pages
from hairpin.model.files.song import Song
from hairpin.model.files.synth import Synth
from hairpin.model.music.controllers import CONTROL
from hairpin.model.music.tempo import Meter, TempoMap
from hairpin.model.runtime.catalog import add_model, find_model
from support.cues import made_up_cue, write_cue
from support.material import melody, piece_of_lines, silent_fluidsynth
from support.qt import (
    LEFT,
    Places,
    choose,
    drag,
    drop,
    exported,
    from_menu,
    opened,
    settle,
    until,
    values,
)
from support.reaper import item, played
from support.reaper_stand_in.api import Reaper
from support.reaper_stand_in.session import Project, Track
from support.revisions import Version, spliced
from support.scores import two_part_score

CUE = made_up_cue(5, 16)
NAMES = FLUTE, CLARINET, HORN, TRUMPET, VIOLA = [track.name for track in CUE.tracks]
CONTROL_KEY, SHIFT_KEY = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def curves_alone(button):
    """The names of the tracks that hold a curve, in a file that must hold no note."""
    tracks = mido.MidiFile(file=io.BytesIO(button.make()[1].result(60))).tracks
    assert not any(message.type == "note_on" for track in tracks for message in track)
    return [t.name for t in tracks if sum(message.is_cc(1) for message in t) > 5]


def strip(window, name):
    return window.shown.direction.strip(Places(window.editor).id_of(name))


def test_lines_are_dragged_tracks_are_set_and_all_is_undone(panel, qtbot, tmp_path):
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", CUE))
    editor, controls = window.editor, window.controls
    first = {name: values(window, name) for name in NAMES}

    def lifted():
        return [name for name in NAMES if (values(window, name) - first[name]).max() > 8]

    drag(editor, at.line(HORN, 2), at.line(HORN, 2) - QPoint(0, 9))
    assert lifted() == [HORN]
    window.toolbar.undo.click()
    assert not lifted() and not window.toolbar.undo.isEnabled()
    drag(editor, at.ruler(3), at.ruler(11))
    drag(editor, at.line(None, 6), at.line(None, 6) - QPoint(0, 21))
    assert lifted() == NAMES
    assert (values(window, HORN, 13) == first[HORN][-160:]).all()

    qtbot.mouseClick(editor.surface, LEFT, pos=at.name(FLUTE))
    qtbot.mouseClick(editor.surface, LEFT, SHIFT_KEY, pos=at.name(HORN))
    qtbot.mouseClick(editor.surface, LEFT, CONTROL_KEY, pos=at.name(CLARINET))
    choose(controls.choosers["library"], "Spitfire Audio")
    settle(window)
    assert [name for name in NAMES if editor.scene.row(at.id_of(name)).further] == [FLUTE, HORN]
    qtbot.mouseClick(editor.surface, LEFT, pos=at.name(None))
    assert controls.fields["library"].reading.text() == "mixed"
    drag(editor, at.row(HORN, 9), at.row(TRUMPET, 13))
    horn, trumpet = exported(window.toolbar.selected, tmp_path).tracks
    assert (horn.name, trumpet.name) == (HORN, TRUMPET) and horn.notes[0, 0] == 32
    controllers = [set(x.events[x.events[:, 1] == 0xB0, 2]) for x in (horn, trumpet)]
    assert controllers == [{1, 11}, {1}]  # a horn has no vibrato

    for _ in range(2):
        window.toolbar.undo.click()
        settle(window)
    assert all((values(window, name) == first[name]).all() for name in NAMES)
    window.toolbar.redo.click()
    assert lifted() == NAMES


def test_what_a_drag_repaints_leaves_the_picture_of_a_whole_repaint(panel, qtbot, tmp_path):
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", CUE))
    surface, grip = window.editor.surface, at.line(None, 6)
    window.source.change({"library": "spitfire", "shorts": 1}, [at.id_of(FLUTE)]).result(60)

    def picture():
        settle(window)
        qtbot.wait(5)
        image = window.screen().grabWindow(window.winId()).toImage()
        pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
        top = surface.mapTo(window, QPoint()).y()
        shown = pixels.reshape(image.height(), -1, 4)[
            top : top + surface.height(), : surface.width()
        ]
        return shown.astype(int)

    first = picture()
    qtbot.mousePress(surface, LEFT, pos=grip)
    for lift in (6, 25, -14):
        qtbot.mouseMove(surface, grip - QPoint(0, lift))
        dragged = picture()
    surface.update()
    assert np.abs(dragged - picture()).max() < 24 < np.abs(dragged - first).max()
    qtbot.mouseRelease(surface, LEFT, pos=grip)


def test_a_track_that_is_left_alone_says_why_and_the_cure_works(panel, qtbot, tmp_path):
    ride = np.array([(beats, CONTROL, 1, 40 + beats * 4) for beats in np.arange(0, 12, 0.25)])
    tracks = replace(CUE.tracks[0], name="<b>Piano"), replace(CUE.tracks[2], events=ride)
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", replace(CUE, tracks=tracks)))
    cures = {
        "<b>Piano": ("cannot swell", window.controls.choosers["instrument"], "Oboe"),
        HORN: ("your own curve on CC 1", window.controls.own_curve, "Guide"),
    }
    for name, (why, chooser, words) in cures.items():
        row = window.editor.scene.row(at.id_of(name))
        assert why in row.no_curve_reason and "--" not in row.remedy
        assert not window.shown.performance.tracks[row.owner].lanes
        qtbot.mouseClick(window.editor.surface, LEFT, pos=at.name(name))
        choose(chooser, words)
        assert np.ptp(values(window, name)) > 5


def test_a_file_keeps_all_through_esc_and_its_curves_through_a_new_model(panel, qtbot, tmp_path):
    path = write_cue(tmp_path / "cue.mid", CUE)
    mine = find_model(
        add_model(shutil.copy(find_model("default").path, tmp_path / "me.safetensors"))
    )
    window, at = opened(panel, path)
    window.source.ask(Requests.use_model, "me")
    qtbot.mouseClick(window.editor.surface, LEFT, pos=at.name(VIOLA))
    choose(window.controls.choosers["mood"], "Scary")
    drag(window.editor, at.ruler(5), at.ruler(9))
    window.action_bar.buttons["pp"].click()
    from_menu(window.action_bar.buttons["Mood"], "Sad")
    approved, direction = values(window, VIOLA), window.shown.direction
    assert values(window, FLUTE, 6, 8).mean() < values(window, FLUTE, 10, 12).mean() - 15
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    for _ in range(3):
        qtbot.keyClick(window, Qt.Key.Key_Escape)
    assert window.editor.selection == ((), None) and window.isVisible() and window.shown.can_undo
    qtbot.keyClick(window, Qt.Key.Key_W, CONTROL_KEY)
    assert panel.scores.of_file is None

    shutil.copy(find_model("paper").path, mine.path)
    window, _ = opened(panel, path)
    assert window.shown.direction == direction and (values(window, VIOLA) == approved).all()


def test_a_file_that_is_exported_again_is_followed(panel, qtbot, tmp_path):
    window, at = opened(panel, path := write_cue(tmp_path / "cue.mid", CUE))
    qtbot.mouseClick(window.editor.surface, LEFT, pos=at.name(VIOLA))
    choose(window.controls.choosers["mood"], "Sad")
    drag(window.editor, at.row(VIOLA, 1), at.row(VIOLA, 5))
    window.action_bar.buttons["Lock"].click()
    locked = values(window, VIOLA, 1, 5)

    reordered = replace(CUE, tracks=(replace(CUE.tracks[1], name="Tuba"), *CUE.tracks[::-1]))
    write_cue(tmp_path / "new.mid", reordered).replace(path)
    until(lambda: len(window.shown.piece.tracks) == 6)
    longer = spliced(Version.of(CUE), [(0, 64), (32, 64)]).piece
    content = write_cue(tmp_path / "longer.mid", longer).read_bytes()
    path.unlink()
    for share in (0, 0.3, 0.7, 1):
        path.write_bytes(content[: int(share * len(content))])
        qtbot.wait(600)
        assert len(window.shown.piece.tracks) >= 5
    until(lambda: window.shown.piece.end_beats > 90)
    assert [strip(window, name).settings.mood for name in NAMES] == [*["auto"] * 4, "sad"]
    assert (values(window, VIOLA, 1, 5) == locked).all() and not panel.errors.text
    tracks = exported(window.toolbar.whole, tmp_path).tracks
    assert [track.name for track in tracks if len(track.events) > 50] == NAMES
    choose(window.toolbar.content, "Curve only")
    assert curves_alone(window.toolbar.whole) == NAMES


def test_any_run_of_gestures_is_exported_as_shown_and_can_be_undone(panel, qtbot, tmp_path):
    tempo = TempoMap(((0.0, 66.0), (21.5, 150.0)), (Meter(0.0, 3, 4), Meter(12.0, 7, 8)))
    lone = replace(CUE.tracks[0], name="Tuba", notes=np.array([[30.0, 0.1, 40, 80]]))
    piece = replace(CUE, tracks=(*CUE.tracks, lone), tempo=tempo)
    window, _ = opened(panel, write_cue(tmp_path / "cue.mid", piece))
    editor, draw, first = window.editor, random.Random(0), window.shown.direction
    buttons = [*window.action_bar.buttons.values(), window.toolbar.undo]
    buttons += window.zoom_bar.findChildren(QPushButton)

    def point(margin=0):
        ends = editor.surface.width(), editor.surface.height()
        return QPoint(*(draw.randint(1 - margin, end + margin) for end in ends))

    for _ in range(150):
        start, button = point(), draw.choice(buttons)
        if start.x() < NAMES_WIDTH:  # dragging a name would leave the window
            qtbot.mouseClick(editor.surface, LEFT, draw.choice([SHIFT_KEY, CONTROL_KEY]), pos=start)
        elif draw.random() < 0.2:
            qtbot.mouseDClick(editor.surface, LEFT, pos=start)
        else:
            drag(editor, start, draw.choice([point(300), start + QPoint(0, draw.randint(-40, 40))]))
        if button.menu() and button.isEnabled():
            button.menu().aboutToShow.emit()
            draw.choice([action for action in button.menu().actions() if action.text()]).trigger()
        else:
            button.click()
        editor.surface.repaint()
    settle(window)
    export, steering = exported(window.toolbar.whole, tmp_path), window.shown.direction.steering
    assert steering.marks and steering.nudges and steering.rerolls and steering.locks
    for track in export.tracks:
        shown = editor.scene.row(Places(editor).id_of(track.name)).curve
        assert track.controller(1, export.tempo).values.tolist() == shown.values.tolist()
    while window.source.view.can_undo:
        window.source.ask(Requests.undo).result(60)
    assert window.source.view.direction == first


def test_saving_never_overwrites_the_original(panel, tmp_path, monkeypatch):
    window, _ = opened(panel, path := write_cue(tmp_path / "cue.mid", CUE))
    monkeypatch.setattr(sys, "excepthook", panel.errors.catch)
    before = path.read_bytes()
    for target in (tmp_path / "saved.mid", path):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, t=target: (str(t), ""))
        window.toolbar.whole.click()
        until((tmp_path / "saved.mid").exists)
    until(lambda: "is the original" in window.notice.text())
    assert path.read_bytes() == before
    assert all(len(track.events) for track in Song.read(tmp_path / "saved.mid").piece.tracks)


def test_the_selection_sounds_through_fluidsynth(panel, tmp_path, monkeypatch):
    """It is the real one, with a file for an audio device."""
    wrapper, sound = tmp_path / "fluidsynth", tmp_path / "sound.raw"
    device = f"-a file -o audio.file.name={sound} -o audio.file.type=raw"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("fluidsynth")} {device} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", CUE))
    drag(window.editor, at.ruler(5), at.ruler(17))
    window.toolbar.play.click()
    assert until(lambda: window.playback.position_s) >= 8
    until(lambda: sound.exists() and np.fromfile(sound, "<i2").max(initial=0) > 300)
    window.toolbar.play.click()
    assert window.playback.position_s is None


def test_the_selection_goes_out_on_the_channel_of_its_name(jack, serve, open_panel, tmp_path):
    panel = open_panel((bridge := serve(midi=True)).osc_port)
    sampler = jack.player(None, "Hairpin Out")
    bridge.send("/name", HORN, 5)
    until(panel.channels)
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", CUE))
    drag(window.editor, at.row(HORN, 9), at.row(HORN, 10))
    choose(window.toolbar.output, "Hairpin Out")
    window.toolbar.solo.click()
    window.toolbar.play.click()
    notes = CUE.tracks[2].notes
    pitches = notes[(notes[:, 0] >= 32) & (notes[:, 0] < 36), 2].tolist()
    until(lambda: [data[1] for _, data in sampler.listen() if data[0] == 0x84] == pitches)
    assert any(data[:2] == bytes((CONTROL | 4, 1)) for _, data in sampler.listen())

    until(lambda: window.playback.position_s is None)
    window.toolbar.loop.click()
    window.toolbar.play.click()
    again = [*pitches, *pitches, pitches[0]]
    until(lambda: [x[1] for _, x in sampler.listen() if x[0] == 0x94][: len(again)] == again)
    drag(window.editor, at.row(HORN, 1), at.row(HORN, 17))
    window.toolbar.play.click()
    window.toolbar.play.click()
    until(lambda: 0.3 < (window.playback.position_s or 0) < 16 and window.source.played_s)
    panel.header.panic.click()
    until(lambda: window.playback.position_s is None)


def test_a_file_dropped_while_channels_play_gives_each_track_its_own(panel, bridge, tmp_path):
    for channel, name, mood in ((1, HORN, "tense"), (2, VIOLA, "sad")):
        bridge.send("/name", name, channel)
        bridge.send("/mood", mood, channel)
        bridge.send("/note", 60, 80, channel)
    until(
        lambda: (
            len(panel.link.traces) == 2
            and panel.client.view.direction.strip("2").settings.mood == "sad"
        )
    )
    window, _ = opened(panel, write_cue(tmp_path / "cue.mid", CUE))
    moods = [strip(window, name).settings.mood for name in NAMES]
    assert moods == ["auto", "auto", "tense", "auto", "sad"]


def test_memory_is_steered_in_the_view_and_committed_from_the_panel(panel, bridge, qtbot, tmp_path):
    for message in (("/name", "Oboe", 1), ("/name", "Celli", 2), ("/position", 8), ("/play",)):
        bridge.send(*message)
    for pitch in (60, 64, 67):
        for velocity in (80, 0):
            bridge.send("/note", pitch, velocity, 1)
            bridge.send("/note", pitch - 12, velocity, 2)
            time.sleep(0.6 * bool(velocity))
    bridge.send("/stop")
    until(panel.with_notes.isVisible)
    panel.header.score.click()
    window = panel.scores.of_bridge
    until(lambda: len(window.shown.performance.tracks) == 2)
    at, before = Places(window.editor), values(window, "Celli", 3, 4)
    drag(window.editor, at.row("Celli", 2), at.row("Celli", 4))
    window.action_bar.buttons["fff"].click()
    assert values(window, "Celli", 3, 4).mean() > before.mean() + 15

    panel.tracks.choose(0)
    piece = exported(panel.with_notes, tmp_path)
    assert [track.name for track in piece.tracks] == ["Oboe", "Celli"]
    assert piece.tracks[1].notes[:, 2].tolist() == [48, 52, 55]
    assert piece.tracks[1].notes[0, 0] == pytest.approx(8, abs=0.3)
    shown = window.editor.scene.row(at.id_of("Celli")).curve
    assert piece.tracks[1].controller(1, piece.tempo).values.tolist() == shown.values.tolist()
    assert curves_alone(panel.curve_only) == ["Oboe", "Celli"]
    panel.tracks.choose(1)
    assert [track.name for track in exported(panel.with_notes, tmp_path).tracks] == ["Oboe"]
    bridge.send("/undo")
    until(lambda: not window.shown.direction.steering.marks)
    assert (values(window, "Celli", 3, 4) == before).all()

    for message in (("/name", "Harp", 1), ("/shorts", 1, 1), ("/mark", 0, "ppp")):
        bridge.send(*message)
    until(lambda: window.shown.direction.steering.marks)
    panel.curve_only.make()
    until(lambda: "cannot carry the velocities of Harp" in panel.notice.text())


def test_steering_a_reaper_project_redraws_it_there(panel, bridge, hairpin, tmp_path):
    hairpin("install", "reaper", "--to", tmp_path / "Scripts", "--osc-port", bridge.osc_port)
    tracks = [Track(name, [item(melody(seed, 24))]) for seed, name in enumerate(("Oboe", "Viola"))]
    reaper = Reaper(tmp_path / "Scripts", Project(tracks))
    reaper.launch = lambda _: None
    reaper.run("Keep curves drawn")

    def with_reaper(check):
        until(lambda: (reaper.tick(), check())[1])

    def means():
        return np.array([played(track.items[0], np.arange(9, 15, 0.25)).mean() for track in tracks])

    with_reaper(lambda: all(track.items[0].source.controls for track in tracks))
    with_reaper(lambda: "2 tracks kept drawn in REAPER" in panel.roll.hint.text())
    panel.header.score.click()
    window, before = panel.scores.of_bridge, means()
    with_reaper(lambda: len(window.shown.performance.tracks) == 2)
    at = Places(window.editor)
    drag(window.editor, at.row("Viola", 3), at.row("Viola", 5))
    window.action_bar.buttons["ppp"].click()
    with_reaper(lambda: means()[1] < before[1] - 20)
    assert means()[0] == before[0] and not panel.errors.text
    window.controls.shorts.click()
    with_reaper(lambda: window.banner.isVisible() and "Write veloc" in window.banner.words.text())


def test_an_export_that_no_longer_holds_a_curve_is_followed(panel, tmp_path):
    ride = np.array([(beats, CONTROL, 1, 40 + beats * 4) for beats in np.arange(0, 12, 0.25)])
    ridden = replace(CUE, tracks=tuple(replace(x, events=ride) for x in CUE.tracks))
    window, at = opened(panel, path := write_cue(tmp_path / "cue.mid", ridden))
    write_cue(path, CUE)
    until(lambda: window.editor.surface.repaint() or window.editor.scene.row(at.id_of(HORN)).curve)


def test_a_file_that_cannot_be_read_leaves_the_one_on_show(panel, tmp_path):
    window, _ = opened(panel, write_cue(tmp_path / "cue.mid", CUE))
    long_note = np.array([[0, 235 * 120.0, 60, 80]])
    tracks = tuple(replace(CUE.tracks[0], name=str(n), notes=long_note) for n in range(60))
    drop(window, write_cue(tmp_path / "huge.mid", replace(CUE, tracks=tracks)))
    until(lambda: "235 hours together, and the limit is 120" in panel.errors.text)
    assert panel.scores.of_file is window


def test_an_earlier_pass_is_chosen_shown_and_committed(panel, bridge, tmp_path):
    for pitches in (range(60, 68), range(70, 76)):
        for pitch in pitches:
            bridge.send("/note", pitch, 80)
            time.sleep(0.06)
            bridge.send("/note", pitch, 0)
        bridge.send("/stop")
    until(panel.passes.isVisible)
    assert len(exported(panel.with_notes, tmp_path).tracks[0].notes) == 6
    panel.passes.menu().aboutToShow.emit()
    next(x for x in panel.passes.menu().actions() if x.text().endswith("8 notes")).trigger()
    assert len(exported(panel.with_notes, tmp_path).tracks[0].notes) == 8
    panel.header.score.click()
    until(lambda: panel.scores.of_bridge.toolbar.origin.text() == panel.passes.text() == "One pass")
    from_menu(panel.passes, "The latest")
    assert len(exported(panel.with_notes, tmp_path).tracks[0].notes) == 6


def place_of(editor, text):
    rows = map(editor.marks_in, range(CONDUCTOR, len(editor.piece_layout.ids)))
    boxes = (x.translated(at) for marks, at in rows for x, mark in marks.boxes if mark.text == text)
    return next(boxes).center().toPoint()


def test_a_scores_markings_are_shown_moved_deleted_and_marked_over(panel, qtbot, tmp_path):
    (path := tmp_path / "duo.musicxml").write_text(two_part_score())
    window, at = opened(panel, path)
    editor = window.editor
    assert values(window, "Horn", 2, 4).mean() < 55 and values(window, "Horn", 5, 7).mean() > 90
    start = place_of(editor, "ff")
    drag(editor, start, start + at.ruler(3) - at.ruler(5))
    assert values(window, "Horn", 3, 4).mean() > 90
    qtbot.mouseClick(editor.surface, LEFT, pos=place_of(editor, "ff"))
    window.action_bar.clear()
    assert values(window, "Horn", 3, 7).mean() < 55
    for _ in range(2):
        window.toolbar.undo.click()
    until(lambda: not window.source.view.direction.steering.marks)
    settle(window)
    drag(editor, at.ruler(3), at.ruler(7))
    window.action_bar.buttons["ppp"].click()
    assert values(window, "Horn", 3, 7).max() < 50 and values(window, "Horn", 7, 8).mean() > 90


def test_the_pencil_draws_the_users_own_bars_which_a_new_take_leaves(panel, tmp_path):
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", CUE))
    window.toolbar.pencil.click()
    drag(window.editor, at.row(HORN, 2), QPoint(at.ruler(3).x(), round(at.box(HORN).top()) + 4))
    drawn = values(window, HORN, 2.05, 2.95)
    assert (np.diff(drawn) >= 0).all() and np.ptp(drawn) > 80
    window.controls.new_take.click()
    assert (values(window, HORN, 2.05, 2.95) == drawn).all()
    assert [lock.is_own for lock in window.shown.direction.steering.locks] == [True]


def test_shorts_are_shown_and_settings_are_kept_for_a_tracks_name(panel, qtbot, tmp_path):
    piece = replace(CUE, tracks=(replace(CUE.tracks[0], name="Harp"), *CUE.tracks[1:]))
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", piece))
    qtbot.mouseClick(window.editor.surface, LEFT, pos=at.name("Harp"))
    before = window.editor.surface.grab().toImage()
    window.controls.shorts.click()
    settle(window)
    assert len(window.editor.scene.row(at.id_of("Harp")).velocities) == len(piece.tracks[0].notes)
    assert window.editor.surface.grab().toImage() != before
    window.inspector.keep_for_name.click()
    until(lambda: "New tracks named 'Harp'" in window.banner.words.text())
    other = piece_of_lines({"harp": melody(8, 40), "Oboe": melody(9, 40)})
    window, _ = opened(panel, write_cue(tmp_path / "other.mid", other))
    assert strip(window, "harp").settings.shorts and not strip(window, "Oboe").settings.shorts


def test_flat_is_switched_on_and_off_while_it_plays(panel, tmp_path, monkeypatch):
    sent, send = [], Synth.send
    monkeypatch.setattr(Synth, "send", lambda *given: (sent.append(given[2]), send(*given)))
    monkeypatch.setenv("PATH", silent_fluidsynth(tmp_path))
    window, _ = opened(
        panel, write_cue(tmp_path / "cue.mid", piece_of_lines({"Horn": melody(1, 400)}))
    )

    def next_values(count):
        sent.clear()
        return until(
            lambda: len(found := [x[2] for x in sent if x[:2] == b"\xb0\x02"]) > count and found
        )

    window.toolbar.play.click()
    assert len(set(next_values(12))) > 3
    window.toolbar.flat.click()
    assert len(set(next_values(12)[1:])) == 1 and not any(data[:2] == b"\xb0\x7b" for data in sent)
    window.toolbar.flat.click()
    assert len(set(next_values(12))) > 3 and not panel.errors.text
    window.close()


def test_a_menu_holds_any_number_of_entries_twenty_to_a_page(qtbot):
    qtbot.addWidget(menu := QMenu())
    for page, number in in_pages(menu, range(45)):
        page.addAction(str(number))
    pages = [menu, *(action.menu() for action in menu.actions()[20:])]
    assert [page.title() for page in pages[1:]] == ["21 to 40", "41 to 45"]
    assert [int(x.text()) for page in pages for x in page.actions()[:20]] == [*range(45)]
