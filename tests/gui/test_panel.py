"""The real widgets, against a real bridge."""

import shutil

import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QInputDialog, QLineEdit
from pyqtgraph import TextItem

from hairpin.bridge.launch import Launcher, free_port
from hairpin.model.runtime.catalog import find_model
from support.qt import LEFT, choose, drop, from_menu


def name_cue(panel, item, name, until):
    from_menu(panel.header.cue, item)
    dialog = next(found for found in panel.findChildren(QInputDialog) if found.isVisible())
    dialog.setTextValue(name)
    dialog.accept()
    until(lambda: panel.state.cue == name)


def test_the_controls_change_the_cc_that_comes_out(panel, bridge, qtbot, until):
    controls = panel.controls
    assert "Hairpin In" in panel.roll.hint.text() and panel.size().width() == 560
    bridge.send("/note", 60, 80)
    until(lambda: panel.tracks.key == 1 and panel.header.lit["out"] == "light")
    until(lambda: "LIVE" in panel.roll.badge.text() and panel.picture().planned)

    qtbot.mouseClick(controls.range, LEFT, pos=controls.range.point_of(125).toPoint())
    qtbot.keyClick(controls.range, Qt.Key.Key_Space)
    qtbot.keyClick(controls.range, Qt.Key.Key_End)
    until(lambda: bridge.all("/cc")[-1][0] >= 124 and not controls.auto.isChecked())
    assert np.abs(np.diff([value for value, *_ in bridge.all("/cc")])).max() <= 8
    choose(controls.choosers["controller"], "CC 11")
    until(lambda: bridge.all("/cc")[-1][1] == 11)
    qtbot.mouseClick(controls.auto, LEFT)
    until(lambda: bridge.all("/cc")[-1][0] < 110)

    choose(controls.choosers["mood"], "Tense")
    choose(controls.choosers["instrument"], "Cello")
    choose(controls.choosers["role"], "Pad")
    qtbot.keyClick(controls.sliders["variation"], Qt.Key.Key_End)
    qtbot.mouseClick(controls.new_take, LEFT)
    qtbot.mouseClick(controls.bypass, LEFT)
    values = {
        "mood": "tense",
        "instrument": "string_cello",
        "role": "pad",
        "variation": 1,
        "seed": 1,
    }
    for name, value in (values | {"bypass": 1}).items():
        assert bridge.wait_for("/state", name, value, 1)
    until(lambda: controls.fields["mood"].reading.text() == "CC 102 = 17")
    assert panel.client.view.direction.strip("2").settings.mood == "auto"
    qtbot.mouseClick(panel.header.panic, LEFT)
    assert bridge.wait_for("/note", 60, 0)


def test_a_patchs_changes_and_errors_show_in_the_panel(panel, bridge, qtbot, until):
    for message in (("/name", "<b>Celli</b>", 3), ("/mood", "sad", 3), ("/lookahead", "2beats")):
        bridge.send(*message)
    until(lambda: panel.controls.choosers["mood"].currentText() == "Sad")
    until(lambda: "2 beats earlier: 1000 ms at 120 bpm" in panel.notice.text())
    assert panel.tracks.item(1).text() == "<b>Celli</b>"
    panel.tracks.editItem(panel.tracks.item(1))
    editor = panel.tracks.findChild(QLineEdit)
    qtbot.keyClicks(editor, "Horns")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    until(lambda: ["name", "Horns", 3] in bridge.all("/state"))
    choose(panel.form.lookahead, "500 ms")
    assert bridge.wait_for("/state", "lookahead", "500ms")
    bridge.send("/mood", "<i>angry")
    until(lambda: "Unknown mood '<i>angry'" in panel.notice.text())
    from_menu(panel.header.more, "Always on top")
    assert panel.windowFlags() & Qt.WindowType.WindowStaysOnTopHint and panel.isVisible()


def test_a_clicked_channel_stays_chosen_and_takes_the_edit(panel, bridge, qtbot, until):
    bridge.send("/name", "Violins", 1)
    bridge.send("/name", "Horns", 2)
    until(lambda: panel.tracks.count() == 3 and panel.tracks.key == 1)
    for row, mood in ((0, "Tense"), (2, "Sad")):
        centre = panel.tracks.visualItemRect(panel.tracks.item(row)).center()
        qtbot.mouseClick(panel.tracks.viewport(), LEFT, pos=centre)
        qtbot.wait(300)
        assert panel.tracks.key == row
        choose(panel.controls.choosers["mood"], mood)
    assert bridge.wait_for("/state", "mood", "sad", 2)
    assert [x[1] for x in bridge.all("/state") if x[::2] == ["mood", 1]] == ["tense"]


def test_cues_and_models(panel, bridge, qtbot, until, tmp_path):
    choose(panel.controls.choosers["mood"], "Sad")
    for item, name in (("Duplicate", "Second"), ("Rename", "Q & A"), ("New", "Third")):
        name_cue(panel, item, name, until)
    until(lambda: panel.controls.choosers["mood"].currentText() == "Neutral")
    from_menu(panel.header.cue, "Q && A")
    until(lambda: panel.controls.choosers["mood"].currentText() == "Sad")
    assert panel.state.cues == ("First", "Q & A", "Third")
    drop(panel, shutil.copy(find_model("default").path, tmp_path / "me.safetensors"))
    until(lambda: panel.controls.model.currentText() == "me" and panel.state.status.device == "cpu")


def test_the_controls_behind_more_reach_the_bridge(panel, bridge, qtbot, until):
    controls, form = panel.controls, panel.form
    panel.fold.click()
    assert panel.height() > 560 and form.level.isVisible()
    bridge.send("/note", 60, 80)
    until(lambda: panel.tracks.key == 1)
    qtbot.keyClick(form.level, Qt.Key.Key_End)
    until(lambda: bridge.all("/cc") and bridge.all("/cc")[-1][0] > 105)
    qtbot.keyClick(form.level, Qt.Key.Key_Home)
    until(lambda: bridge.all("/cc")[-1][0] < 35 and not form.conducts.isChecked())
    form.conducts.click()
    until(lambda: bridge.all("/cc")[-1][0] > 40)

    for name in ("depth", "together", "velocity"):
        qtbot.keyClick(controls.sliders[name], Qt.Key.Key_Home)
    choose(controls.own_curve, "Fill")
    choose(controls.choosers["library"], "Spitfire Audio")
    until(controls.lane_ranges["vibrato"].isEnabled)
    qtbot.keyClick(controls.lane_ranges["vibrato"], Qt.Key.Key_PageUp)
    choose(controls.choosers["expression"], "Off")
    values = {"depth": 0, "together": 0, "velocity": 0, "fill": 1, "vibrato": "21:10-110"}
    for name, value in values.items():
        assert bridge.wait_for("/state", name, value, 1)
    until(
        lambda: (
            panel.client.view.direction.strip("1").settings.lanes
            == {"dynamics": (1,), "vibrato": (21,)}
        )
    )
    panel.fold.click()
    assert panel.height() == 420


def test_a_new_cue_can_keep_the_tracks(panel, bridge, until):
    bridge.send("/name", "Celli", 3)
    until(panel.channels)
    name_cue(panel, "New, with", "Second", until)
    assert [track.name for track in panel.channels()] == ["Celli"]
    name_cue(panel, "New…", "Third", until)
    until(lambda: not panel.channels())


def test_ports_are_chosen_in_the_panel(jack, serve, open_panel, until):
    panel, player = open_panel(serve(midi=True).osc_port), jack.player(None, "Hairpin Out")
    until(lambda: "keys:port" in panel.state.status.sources)
    from_menu(panel.header.ports["in"], "keys")
    until(lambda: panel.state.ports.inputs == ("keys:port",))
    until(lambda: player.send(0x80, 60, 0) or panel.header.lit["in"] == "light")


def test_a_bridge_that_cannot_start_says_why_and_its_log_is_read_once(open_panel, qtbot, until):
    launcher = Launcher(["--osc-port", str(port := free_port()), "--model", "nothing"])
    reads, exit_error = [], launcher.exit_error
    launcher.exit_error = lambda: reads.append(True) or exit_error()
    launcher.start()
    panel = open_panel(port, launcher)
    until(lambda: "no model 'nothing'" in panel.roll.hint.text() and panel.restart.isVisible())
    qtbot.wait(200)
    assert len(reads) == 1


def test_a_removed_channel_goes_and_so_do_all_in_a_new_cue(panel, bridge, until):
    for velocity in (80, 0):
        for number in (1, 2, 3):
            bridge.send("/note", 60, velocity, number)
        bridge.listen(0.1)
    bridge.send("/stop")
    until(lambda: len(panel.state.played) == len(panel.channels()) == 3)
    bridge.send("/remove", 2)
    until(lambda: [x.key for x in panel.channels()] == [1, 3])
    bridge.send("/cue/new", "Second")
    until(lambda: panel.state.cue == "Second" and not panel.channels())


def test_doctor_leaves_nothing_in_a_running_bridge(jack, serve, open_panel, until, hairpin):
    panel = open_panel((bridge := serve("--cue", "First", midi=True)).osc_port)
    until(lambda: panel.state.status.device == "cpu")
    assert "went round the loop" in hairpin("doctor", "--osc-port", bridge.osc_port)
    bridge.send("/stop")
    bridge.send("/name", "Celli", 3)
    until(lambda: "Celli" in [x.name for x in panel.channels()])
    assert len(panel.channels()) == 1 and not panel.state.track_count


def test_the_roll_shows_values_waiting_notes_and_only_limits_that_apply(panel, bridge, until):
    until(lambda: panel.header.clock.text() == "No clock")
    assert panel.controls.range.ends == [0, 127] and panel.controls.auto.isChecked()
    bridge.send("/lookahead", "2000ms")
    bridge.wait_for("/state", "lookahead", "2000ms")
    bridge.listen(2)  # the delay grows as time passes
    bridge.send("/note", 60, 80)
    until(lambda: any(0.2 < x.start_s < 2 and x.pitch == 60 for x in panel.picture().notes))
    for name in ("/min", "/max"):
        bridge.send(name, 91)
    until(lambda: panel.roll.badge.text() == "●  LOOK-AHEAD   91")
    assert panel.controls.range.ends == [91, 91]
    numbers = [x for x in panel.roll.scene().items() if isinstance(x, TextItem) and x.isVisible()]
    assert {x.toPlainText(): round(x.y()) for x in numbers}.items() >= {("64", 64), ("127", 127)}
