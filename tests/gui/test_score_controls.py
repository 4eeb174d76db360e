"""The score view's controls for a large cue: listening, folding, swells, lanes and exports."""

import io
from dataclasses import replace

import mido
import numpy as np
import pytest
from PyQt6.QtCore import QPoint, Qt

from hairpin.gui.score import playback
from hairpin.gui.theme import colour
from hairpin.model.files.synth import Synth
from hairpin.model.music.controllers import CONTROL
from hairpin.model.music.notes import Note
from hairpin.model.music.steering import Mark
from hairpin.model.music.tempo import TempoMap
from support.cues import pad, scored_cue, write_cue
from support.material import line, piece_of_lines, silent_fluidsynth
from support.qt import LEFT, choose, drag, exported, from_menu, opened, settle, until, values

PADS = piece_of_lines({"Violas": pad(16), "Celli": pad(16, -1), "Horns": pad(16), "Harp": pad(16)})


def marks(window):
    settle(window)
    return window.shown.direction.steering.marks


@pytest.fixture
def sent(monkeypatch, tmp_path):
    """The messages that a real FluidSynth gets."""
    found, send = [], Synth.send
    monkeypatch.setattr(Synth, "send", lambda *given: (found.append(given[2]), send(*given)))
    monkeypatch.setenv("PATH", silent_fluidsynth(tmp_path))
    return found


def test_all_tracks_play_until_solo_is_on(panel, qtbot, tmp_path, sent):
    piece = piece_of_lines({"Oboe": line([72] * 600, 0.1), "Horn": line([55] * 600, 0.1)})
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", piece))

    def next_pitches():
        sent.clear()
        until(lambda: sum(data[0] >> 4 == 9 for data in sent) > 4)
        return {data[1] for data in sent if data[0] >> 4 == 9}

    qtbot.mouseClick(window.editor.surface, LEFT, pos=at.name("Horn"))
    window.toolbar.play.click()
    assert next_pitches() == {55, 72}
    before_s = window.playback.position_s
    window.toolbar.solo.click()
    window.refresh()
    assert window.playback.position_s >= before_s and next_pitches() == {55}
    qtbot.mouseClick(window.editor.surface, LEFT, pos=at.name("Oboe"))
    window.refresh()
    assert next_pitches() == {72}
    window.close()


def test_a_loop_keeps_time_through_a_rest_and_plays_an_edit(panel, tmp_path, sent, monkeypatch):
    starts_s, play = [], playback.Playback._play_on_synth
    monkeypatch.setattr(playback, "_PREPARE_S", 99)  # however slow the machine
    monkeypatch.setattr(
        playback.Playback, "_play_on_synth", lambda *x: (starts_s.append(x[2]), play(*x))[1]
    )
    piece = piece_of_lines({"Horn": [Note(2 * bar, 1, 55, 80) for bar in range(8)]})
    piece = replace(piece, tempo=TempoMap(((0.0, 400.0),)))
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", piece))
    drag(window.editor, at.ruler(2), at.ruler(3))
    window.action_bar.buttons["pp"].click()
    window.toolbar.loop.click()
    window.toolbar.play.click()
    until(lambda: len(starts_s) > 2)

    def loudest():
        return max(data[2] for data in sent if data[:2] == b"\xb0\x02" and data[2] != 80)

    assert np.diff(starts_s[:3]) == pytest.approx(0.6) and loudest() < 90
    window.action_bar.buttons["fff"].click()
    until(lambda: loudest() > 100)
    window.toolbar.loop.click()
    until(lambda: window.playback.position_s is None)
    assert sum(data[0] == 0x90 for data in sent) == len(starts_s) and not panel.errors.text
    window.close()


def test_fold_follows_the_bars_and_rests_while_tracks_are_selected(panel, qtbot, tmp_path):
    cue = scored_cue()
    switch = np.vstack(((4.0, 0.2, 12, 100), cue.tracks[26].notes))  # a keyswitch in the intro
    tracks = *cue.tracks[:26], replace(cue.tracks[26], notes=switch), *cue.tracks[27:]
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", replace(cue, tracks=tracks)))
    editor = window.editor

    def rows():
        window.refresh()
        assert not editor.down.maximum()
        return [editor.scene.row(key).name for key in editor.scene.piece_layout.ids]

    window.zoom_bar.fold.click()
    assert len(rows()) == 33
    drag(editor, at.ruler(1), at.ruler(5))
    assert rows() == ["Piano", "Synth Pad", "Drone", "Strings Flautando"]
    drag(editor, at.row("Piano", 9), at.row("Drone", 17))
    assert len(rows()) == 4 and len(editor.selection.track_ids) == 3
    drag(editor, at.ruler(9), at.ruler(13))
    assert rows()[:2] == ["Harp", "Vln 1 Leg"] and editor.view.row_height > 60
    qtbot.mouseClick(editor.surface, LEFT, pos=at.ruler(39))
    editor.zoom(8)
    editor.h_scroll.setValue(editor.h_scroll.maximum())
    assert rows()[:2] == ["Flute", "Synth Pad"]
    window.zoom_bar.fold.click()
    assert len(rows()) == 33


def test_rows_say_which_track_they_follow_until_together_is_0(panel, qtbot, tmp_path):
    ride = np.array(
        [(x, CONTROL, 1, round(80 + 30 * np.sin(x / 3))) for x in np.arange(0, 64, 0.25)]
    )
    piece = replace(PADS, tracks=(replace(PADS.tracks[0], events=ride), *PADS.tracks[1:]))
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", piece))
    editor = window.editor

    def leads():
        settle(window)
        return [editor.scene.row(key).lead for key in editor.scene.piece_layout.ids]

    assert leads() == ["Your curve leads", "Follows Violas", "Follows Violas", ""]
    editor.grow_rows(-9)
    qtbot.mouseClick(editor.surface, LEFT, pos=at.name("Horns"))
    assert "Follows Violas" in editor.tip
    header = at.box("Horns").toRect()
    header.setCoords(0, header.top(), header.left() - 1, header.bottom())
    before = editor.surface.grab(header).toImage()
    qtbot.keyClick(window.controls.sliders["together"], Qt.Key.Key_Home)
    assert leads()[1:3] == ["Follows Violas", ""]
    assert editor.surface.grab(header).toImage() != before


def test_swells_and_niente_come_from_the_menus(panel, tmp_path):
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", PADS))
    buttons = window.action_bar.buttons
    drag(window.editor, at.row("Horns", 5), at.row("Horns", 9))
    buttons["p"].click()
    plain = values(window, "Horns", 5, 9)
    for words, humps in (("Over the selection", 1), ("In each bar", 4), ("On each note", 4)):
        from_menu(buttons["<>"], words)
        is_high = values(window, "Horns", 5, 9) - plain > 16
        assert np.count_nonzero(np.diff(is_high.astype(int), prepend=0) > 0) == humps, words
    buttons["Clear"].click()
    from_menu(buttons["dim."], "to niente")
    assert values(window, "Horns", 8.95, 9).max() < 4 < values(window, "Horns", 9.5, 10).min()
    from_menu(buttons["cresc."], "niente to mp")
    assert values(window, "Horns", 5.04, 5.1).max() < 8 < 45 < values(window, "Horns", 8.9, 9).min()


@pytest.mark.parametrize("steps", [0, -9], ids=["tall rows", "low rows"])
def test_a_hairpin_within_marked_bars_is_stretched_and_moved(panel, tmp_path, steps):
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", PADS))
    editor, horns = window.editor, at.id_of("Horns")
    editor.grow_rows(steps)
    editor.select(editor.selection._replace(track_ids=(horns,), span=(0.0, 64.0)))
    window.action_bar.buttons["p"].click()
    editor.select(editor.selection._replace(span=(16.0, 32.0)))
    from_menu(window.action_bar.buttons["cresc."], "to ff")
    for from_bar, to_bar, span in ((8.9, 10.9, (16, 40)), (5.1, 3.1, (8, 40)), (7, 8, (12, 44))):
        settle(window)
        editor.surface.grab()
        drag(editor, *(at.row("Horns", bar) + QPoint(0, 2) for bar in (from_bar, to_bar)))
        assert marks(window) == (
            Mark(0, "p", horns, 64),
            Mark(span[0], "cresc. to ff", horns, span[1]),
        )
    assert values(window, "Horns", 11.8, 12).min() > 90


def test_the_pencil_draws_the_shown_lane_on_all_selected_tracks(panel, qtbot, tmp_path):
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", PADS))
    choose(window.controls.choosers["library"], "Spitfire Audio")
    drag(window.editor, at.row("Violas", 1), at.row("Celli", 2))
    window.toolbar.pencil.click()
    names, others = ("Violas", "Celli"), {}
    for lane in ("Dynamics", "Expression"):
        choose(window.toolbar.lane, lane)
        others[lane] = values(window, "Horns")
        start = QPoint(at.ruler(3).x(), round(at.box("Celli").center().y()))
        drag(
            window.editor,
            start,
            at.row("Celli", 5) if lane == "Dynamics" else start + QPoint(99, 0),
        )
        assert (values(window, "Horns") == others[lane]).all()
    piece = exported(window.toolbar.whole, tmp_path)
    for track in (x for x in piece.tracks if x.name in names):
        dynamics, expression = (track.controller(n, piece.tempo) for n in (1, 11))
        assert dynamics.held_at(np.array([4.1, 6, 7.9])) == pytest.approx([62, 31, 2], abs=5)
        assert expression.held_at(np.array([4.1, 6, 7.5])) == pytest.approx(63, abs=2)


def test_a_lock_keeps_its_padlock_beside_a_resting_track_with_shorts(panel, tmp_path):
    piece = piece_of_lines({"Horns": pad(16), "Harp": pad(2)})
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", piece))
    window.controls.shorts.click()
    drag(window.editor, at.ruler(5), at.ruler(9))
    window.action_bar.buttons["Lock"].click()
    settle(window)
    padlock = QPoint(at.ruler(9).x() - 11, round(at.box("Horns").bottom()) - 8)
    assert window.editor.surface.grab().toImage().pixelColor(padlock) == colour("locked")


def test_curve_only_names_lost_velocities_and_is_remembered(panel, qtbot, tmp_path):
    window, at = opened(panel, write_cue(tmp_path / "cue.mid", PADS))
    choose(window.toolbar.content, "Curve only")
    assert not window.export_banner.isVisible()
    window.inspector.more.click()
    window.controls.shorts.click()
    drag(window.editor, at.ruler(1), at.ruler(17))
    window.action_bar.buttons["pp"].click()
    settle(window)
    assert window.export_banner.isVisible() and "of Harp;" in window.export_banner.words.text()

    window, _ = opened(panel, write_cue(tmp_path / "cue v2.mid", PADS))
    assert window.toolbar.content.currentText() == "Curve only" and window.export_banner.isVisible()
    assert window.controls.shorts.isVisible()
    choose(window.toolbar.content, "Notes + curve")
    assert not window.export_banner.isVisible()
    harp = mido.MidiFile(file=io.BytesIO(window.toolbar.whole.make()[1].result(60))).tracks[-1]
    assert max(message.velocity for message in harp if message.type == "note_on") < 45

    window.inspector.more.click()
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    qtbot.keyClick(window, Qt.Key.Key_B, Qt.KeyboardModifier.ControlModifier)
    settle(window)
    assert not any(curves.lanes for curves in window.shown.performance.tracks.values())
