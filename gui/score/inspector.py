"""The score window's side bar."""

from dataclasses import replace

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QScrollArea, QWidget

from ...model.music.instruments import AUTO
from ...model.music.lanes import DYNAMICS_LANE, FURTHER_LANES
from ...model.music.selection import Selection
from ..theme import button, label
from ..widgets.controls import Controls
from ..widgets.layouts import COLUMN, STRETCH, Entry, laid_out
from .scene import Scene

_WIDTH = 250
_FIRST = "mood", "range", "depth", "library", "variation"
_MORE = (
    ("instrument", "role"),
    ("together", "velocity"),
    ("controller", *FURTHER_LANES),
    ("own", "guide-cc", "model"),
)


class Inspector(QScrollArea):
    """A side bar with the settings of the selected tracks."""

    def __init__(self, controls: Controls) -> None:
        super().__init__()
        self._controls = controls
        self.who = label(style="brand")
        self.more, seldom = button("More", "Show the other settings", checkable=True), QWidget()
        self.more.toggled.connect(seldom.setVisible)
        seldom.hide()
        self.take_steering = button(
            "Take steering from…", "Use another cue's steering and settings"
        )
        tip = "Give these settings to every new track of this name, in any file or project"
        self.keep_for_name = button("Use for tracks of this name", tip)
        first, page = (controls.fields[name] for name in _FIRST), QWidget()
        entries = self.who, *first, 8, self.more, seldom, STRETCH
        page.setLayout(laid_out(COLUMN, *entries, spacing=5, margins=(6, 0, 8, 0)))
        more: list[Entry] = []
        for names in _MORE:
            more += [5, *(controls.fields[name] for name in names)]
        buttons = self.keep_for_name, self.take_steering
        seldom.setLayout(laid_out(COLUMN, *more, 8, *buttons, spacing=5))
        page.setFixedWidth(_WIDTH - 4)
        self.setWidget(page)
        self.setWidgetResizable(True)
        self.setFixedWidth(_WIDTH)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_selection(self, scene: Scene, selection: Selection) -> None:
        """Show the selected tracks' settings, or the defaults, and what Auto has resolved to."""
        who = scene.describe(selection)[0]
        self.who.setText(self.who.fontMetrics().elidedText(who, Qt.TextElideMode.ElideRight, 220))
        ids = selection.track_ids or [*scene.piece_layout.tracks]
        strips = [scene.direction.strip(track_id) for track_id in ids]
        if not selection.track_ids:
            strips.insert(0, scene.direction.defaults)
        resolved, curves = strips[0].settings, [scene.performance.of(track_id) for track_id in ids]
        if len(ids) == 1 and resolved.instrument == AUTO:
            resolved = replace(resolved, instrument=curves[0].instrument)
        if len(ids) == 1 and resolved.role == AUTO:
            resolved = replace(resolved, role=curves[0].role)
        lanes = [each.lanes[DYNAMICS_LANE] for each in curves if DYNAMICS_LANE in each.lanes]
        values = [lane.messages.values for lane in lanes if len(lane.messages)]
        reached = None
        if values:
            reached = int(min(x.min() for x in values)), int(max(x.max() for x in values))
        if lanes and not resolved.chosen_controllers:
            resolved = replace(resolved, chosen_controllers=lanes[0].controllers)
        self._controls.show_strips(strips, resolved, reached)
