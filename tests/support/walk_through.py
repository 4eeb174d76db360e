"""A composer finishes a cue of 33 tracks, and then tries every control: `FOLDER walk PORT`.

A gesture is a click, a double-click, a drag, or one choice from a menu.
"""

from functools import partial

from PyQt6.QtCore import QPoint, QTimer
from PyQt6.QtWidgets import QPushButton

from hairpin.gui.app import start_qt
from hairpin.gui.widgets.chooser import Chooser
from hairpin.gui.widgets.field import Slider
from hairpin.gui.widgets.range_slider import RangeSlider
from hairpin.model.files.song import Song
from support.cues import write_cue
from support.revisions import Version, spliced
from support.sitting import FOLDER, Sitting, click, drag_to_daw, until, xdotool

VIOLINS, VIOLAS = "Vln 2 Leg", "Vla Leg"


class WalkThrough(Sitting):
    def __init__(self):
        super().__init__()
        self.controls, self.toolbar = self.window.controls, self.window.toolbar
        self.untried = set(self.window.findChildren((QPushButton, Chooser, Slider, RangeSlider)))
        self.untried.remove(self.window.export_banner.undo)  # which is never shown
        for each in self.untried:
            tried = partial(lambda widget, *_: self.untried.discard(widget), each)
            if isinstance(each, QPushButton):
                each.pressed.connect(tried)
            elif isinstance(each, Chooser):
                each.chosen.connect(tried)
            else:
                (each.valueChanged if isinstance(each, Slider) else each.moved).connect(tried)

    @property
    def choices(self):
        return self.window.source.view.direction, self.window.source.view.model

    def press(self, widget, point=None):
        if self.window.inspector.isAncestorOf(widget):
            self.window.inspector.ensureWidgetVisible(widget)
        until(lambda: widget.isVisible() and widget.isEnabled())
        click(widget, point)

    def toggle(self, button):
        was_on = button.isChecked()
        self.press(button)
        until(lambda: button.isChecked() != was_on)

    def choose(self, chooser, words):
        self.press(chooser)
        view, index = chooser.view(), chooser.model().index(chooser.findText(words), 0)
        until(view.isVisible)
        view.scrollTo(index)
        xdotool("sleep", 0.1)
        click(view.viewport(), view.visualRect(index).center())
        until(lambda: not view.isVisible())

    def pick(self, button, words):
        """An open menu runs an event loop of its own, so a timer does the choosing."""

        def choose():
            until((menu := button.menu()).isVisible)
            action = next(x for x in menu.actions() if x.text().startswith(words))
            click(menu, menu.actionGeometry(action).center())
            if not action.isEnabled():
                xdotool("key", "Escape")
            until(lambda: not menu.isVisible())
            done.append(words)

        done = []
        opened = button.menu().aboutToShow.connect(lambda: QTimer.singleShot(20, choose))
        self.press(button)
        until(lambda: done)
        button.menu().aboutToShow.disconnect(opened)

    def walk(self):
        self.check_first_sight()
        self.finish_the_cue()
        finished = self.choices
        self.try_the_marks()
        self.try_the_settings()
        self.try_the_view()
        self.try_listening()
        assert self.choices == finished
        self.try_the_banners()
        names = [x.accessibleName() or x.toolTip() for x in self.untried]
        assert not names and not self.panel.errors.text, (names, self.panel.errors.text)
        self.panel.close()

    def check_first_sight(self):
        self.photograph("1-opened")
        window, fields = self.window, self.controls.fields
        assert (window.width(), window.height()) == (1280, 800)
        for button in (x for x in window.findChildren(QPushButton) if x.isVisible()):
            assert button.width() >= button.fontMetrics().horizontalAdvance(button.text()) + 8
        assert len(self.editor.scene.piece_layout.ids) == 33
        assert not self.editor.down.maximum() and not self.editor.h_scroll.maximum()
        shown = sorted((x for x in fields if fields[x].isVisible()), key=lambda x: fields[x].y())
        assert shown == ["mood", "range", "depth", "library", "variation"]

    def finish_the_cue(self):
        at, buttons, whole = self.at, self.buttons, self.toolbar.whole
        gestures = [
            lambda: self.choose(self.controls.choosers["library"], "Spitfire Audio"),
            lambda: self.press(self.window.inspector.more),
            lambda: self.press(self.controls.shorts),
            lambda: click(self.surface, at.ruler(3), times=2),
            lambda: self.press(buttons["pp"]),
            lambda: click(self.surface, at.ruler(11), times=2),
            lambda: self.press(buttons["mp"]),
            lambda: click(self.surface, at.ruler(19), times=2),
            lambda: self.pick(buttons["cresc."], "p to f"),
            lambda: self.drag(at.row("Timp Roll", 23), at.row("Sus Cymbal Roll", 25)),
            lambda: self.pick(buttons["cresc."], "ppp to fff"),
            lambda: self.drag(at.ruler(25), at.ruler(33)),
            lambda: self.press(buttons["ff"]),
            lambda: self.drag(at.row("Horns Sus", 33), at.row("Tuba Sus", 34)),
            lambda: self.press(buttons["fff"]),
            lambda: self.drag(at.ruler(34), at.ruler(41)),
            lambda: self.press(buttons["p"]),
            lambda: self.drag(at.ruler(41), at.ruler(45)),
            lambda: self.pick(buttons["dim."], "to niente"),
            lambda: (
                self.photograph("2-finished")
                or drag_to_daw(whole, whole.rect().center(), FOLDER / "dropped-1.mid")
            ),
        ]
        assert len(gestures) <= 20
        for gesture in gestures:
            gesture()

    def try_and_undo(self, *acts):
        """Each act must change what was chosen, and be one step to undo."""
        before = [self.choices]
        for act in acts:
            act()
            until(lambda: self.choices != before[-1])
            before.append(self.choices)
        for earlier in before[-2::-1]:
            self.toolbar.undo.clicked.emit()
            until(lambda earlier=earlier: self.choices == earlier)

    def try_the_marks(self):
        at, buttons = self.at, self.buttons
        self.drag(at.row(VIOLINS, 9), at.row(VIOLAS, 13))
        plain = "ppp", "mf", "f", "fff", "Auto", "sfz", "fp", "Re-roll", "Clear", "Lock", "Unlock"
        self.try_and_undo(*(partial(self.press, buttons[x]) for x in plain))
        self.try_and_undo(
            partial(self.pick, buttons["<>"], "In each bar"),
            partial(self.pick, buttons["Mood"], "Sad"),
            lambda: (self.press(buttons["Play the rest like this"]), self.photograph("3-marks")),
        )
        finished = self.choices
        self.press(self.toolbar.redo)
        until(lambda: self.choices != finished)
        self.press(self.toolbar.undo)
        until(lambda: self.choices == finished)
        selected = self.toolbar.selected
        drag_to_daw(selected, selected.rect().center(), FOLDER / "dropped-2.mid")
        assert [x.name for x in Song.read(FOLDER / "dropped-2.mid").piece.tracks] == [
            VIOLINS,
            VIOLAS,
        ]

    def try_the_settings(self):
        controls = self.controls
        sliders = controls.range, *controls.sliders.values(), *controls.lane_ranges.values()
        words = {"mood": "Sad", "instrument": "Cello", "role": "Riff", "controller": "CC 2"}
        words |= {"expression": "Off", "vibrato": "Off", "guide-cc": "Off"}
        self.try_and_undo(
            *(partial(self.press, x, QPoint(x.width() // 8, x.height() // 2)) for x in sliders),
            *(partial(self.choose, controls.choosers[name], x) for name, x in words.items()),
            partial(self.choose, controls.own_curve, "Fill"),
            *(partial(self.press, x) for x in (controls.auto, controls.new_take, controls.imitate)),
            partial(self.press, controls.bypass),
            partial(self.choose, controls.model, "Paper"),
        )
        self.pick(self.window.inspector.take_steering, "No other cue")

    def try_the_view(self):
        at, zoom, view = self.at, self.window.zoom_bar, self.editor.view
        self.curves()
        self.toggle(zoom.fold)
        assert 5 < len(self.editor.scene.piece_layout.ids) < 10 and view.row_height > 48
        sizes = [(view.pixels_per_s, view.row_height)]
        for button in (zoom.zoom_in, zoom.zoom_in, zoom.zoom_out, zoom.shorter, zoom.taller):
            self.press(button)
            until(lambda: (view.pixels_per_s, view.row_height) != sizes[-1])
            sizes.append((view.pixels_per_s, view.row_height))
        self.choose(self.toolbar.lane, "Vibrato")
        self.press(self.toolbar.pencil)

        def draw():
            self.drag(at.row(VIOLAS, 10), at.row(VIOLAS, 12) - QPoint(0, 30))
            until(lambda: self.steering.locks)
            self.photograph("4-pencil")
            assert [[*lock.lanes] for lock in self.steering.locks] == [["vibrato"]] * 2

        self.try_and_undo(draw)
        self.press(zoom.fit)
        until(lambda: (view.pixels_per_s, view.row_height) == sizes[0])

    def try_listening(self):
        toolbar = self.toolbar
        self.choose(toolbar.output, "Hairpin Out")
        self.choose(toolbar.output, "FluidSynth")
        for button in (toolbar.loop, toolbar.play):
            self.press(button)
        until(lambda: (self.window.playback.position_s or 0) > self.at.time_s(9))
        for button in (toolbar.solo, toolbar.flat):
            self.toggle(button)
            assert self.window.playback.position_s > self.at.time_s(9)
        xdotool("key", "space")
        until(lambda: self.window.playback.position_s is None)

    def try_the_banners(self):
        window = self.window
        self.choose(self.toolbar.content, "Curve only")
        self.press(window.inspector.keep_for_name)
        until(window.banner.isVisible)
        self.photograph("5-banners")
        assert "Harp" in window.export_banner.words.text()
        for banner in (window.export_banner, window.banner):
            self.press(banner.findChildren(QPushButton)[-1])
            until(banner.isHidden)
        piece = Song.read(FOLDER / "cue.mid").piece
        write_cue(FOLDER / "cue.mid", spliced(Version.of(piece), [(0, 64), (80, 180)]).piece)
        until(window.banner.undo.isVisible)
        moved = self.choices
        self.press(window.banner.undo)
        until(lambda: self.choices != moved)


if __name__ == "__main__":
    application = start_qt()
    WalkThrough().walk()
