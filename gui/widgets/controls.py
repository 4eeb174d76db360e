"""The controls for a track's settings. The panel and the score window each lay out a set."""

from collections.abc import Iterable, Sequence
from functools import partial

from PyQt6.QtCore import QObject, pyqtSignal

from ...model.curves.levels import value_range
from ...model.music.instruments import AUTO, INSTRUMENTS
from ...model.music.lanes import FURTHER_LANES
from ...model.music.libraries import LIBRARIES
from ...model.music.moods import MOOD_NAMES, MOODS
from ...model.music.roles import ROLE_NAMES
from ...model.music.settings import (
    MAX_SEED,
    MOOD_CC,
    OFF,
    RESERVED_CONTROLLERS,
    SWITCHES,
    Settings,
)
from ...model.music.strip import Strip
from ..theme import button
from ..words import display_name
from .chooser import Chooser
from .field import Field, Slider
from .range_slider import RangeSlider

ADD_MODEL, LEARN_MODEL = "/add", "/learn"  # no file has a slash in its name
_KEEP = "keep"
_QUADRANT_HEADINGS = {
    4: "Warm and calm",
    1: "Bright and lively",
    3: "Dark and quiet",
    2: "Dark and driven",
}
_FAMILIES = {"string": "Strings", "woodwind": "Woodwinds", "brass": "Brass"}
_OWN_CURVE = {_KEEP: "Keep it", "guide": "Guide", "fill": "Fill", "replace": "Replace"}
_OWN_CURVE_READINGS = {"guide": "sets the level", "fill": "kept, joined", "replace": "overruled"}


def _options(names: Iterable[str]) -> dict[str, str]:
    """Return each name mapped to its display text."""
    return {name: display_name(name) for name in names}


def _controller_chooser(first: dict[str, str], *usual: int) -> Chooser:
    """Return a chooser that lists `first`, the `usual` CC numbers, and then all unreserved ones."""
    others = [n for n in range(1, 120) if n not in RESERVED_CONTROLLERS and n not in usual]
    named = [{str(number): f"CC {number}" for number in numbers} for numbers in (usual, others)]
    return Chooser({"": first | named[0], "Others": named[1]})


MOOD_GROUPS = {
    heading: _options(name for name, mood in MOODS.items() if mood.quadrant == quadrant)
    for quadrant, heading in _QUADRANT_HEADINGS.items()
}


class Controls(QObject):
    """One widget for each track setting, not laid out. `changed` emits the user's edits."""

    changed = pyqtSignal(dict)

    def __init__(self, is_live: bool = True) -> None:
        """With `is_live`, the mood also shows the controller value that would choose it."""
        super().__init__()
        self._is_live = is_live
        self._settings, self._usual_range = Settings(), value_range(Settings())
        families = {
            heading: _options(name for name, known in INSTRUMENTS.items() if known.family == family)
            for family, heading in _FAMILIES.items()
        }
        libraries = {key: library.title for key, library in LIBRARIES.items()}
        self.choosers = {
            "mood": Chooser({"": {AUTO: "Neutral"}, **MOOD_GROUPS}),
            "instrument": Chooser({"": {AUTO: "Auto"}, **families}),
            "role": Chooser({"": _options((AUTO, *ROLE_NAMES))}),
            "library": Chooser({"": {OFF: "None", **libraries}}),
            "controller": _controller_chooser({AUTO: "Auto", "1,11": "CC 1 + 11"}, 1, 11, 2),
            "guide-cc": _controller_chooser({AUTO: "Auto", OFF: "Off"}, 2, 11),
            **{
                n: _controller_chooser({OFF: "Off"}, *x.usual_controllers)
                for n, x in FURTHER_LANES.items()
            },
        }
        self.sliders = {
            "variation": Slider("How far this take departs from the usual player"),
            "depth": Slider("How much phrasing rides on the level", highest=2),
            "together": Slider(
                "How closely it follows the conductor and ridden parts. 0 is alone."
            ),
            "velocity": Slider("How far velocities set the level"),
        }
        self.lane_ranges = {name: RangeSlider() for name in FURTHER_LANES}
        self.range, self.own_curve = RangeSlider(), Chooser({"": _OWN_CURVE})
        self.own_curve.setToolTip(
            "Guide: your curve sets the level, and Hairpin phrases on it.\n"
            "Fill: yours is kept where it moves, and Hairpin shapes the rest."
        )
        self.model = Chooser({})
        self.auto = button("Auto", "No limits: soft parts stay soft", checkable=True)
        self.new_take = button("New take", "Play the same notes another way", key="Ctrl+T")
        self.bypass = button("Bypass", "Pass the notes with no curve", checkable=True, key="Ctrl+B")
        self.imitate = button("Imitate", "Phrase in the manner of your own curves", checkable=True)
        tip = "Set the velocities of short, plucked and struck notes from the level"
        self.shorts = button("Shorts", tip, checkable=True)
        self.choosers["guide-cc"].setToolTip(
            "A controller whose curve sets the level. Auto follows a notation program's CC 2."
        )
        beside = {"variation": self.new_take, "controller": self.bypass, "velocity": self.shorts}
        self.fields = {
            name: Field(name.capitalize().replace("-cc", " CC"), control, beside.get(name))
            for name, control in (self.choosers | self.sliders).items()
            if name not in self.lane_ranges
        }
        for name, lane_range in self.lane_ranges.items():
            self.choosers[name].setFixedWidth(84)
            self.fields[name] = Field(name.capitalize(), lane_range, self.choosers[name])
        self.fields["range"] = Field("Range", self.range, self.auto)
        self.fields["own"] = Field("My own curve", self.own_curve, self.imitate)
        self.fields["model"] = Field("Model", self.model)
        self._connect()

    def _emit_changed(self, **values: object) -> None:
        self.changed.emit(values)

    def _connect(self) -> None:
        """Make each settings widget emit `changed` with its setting's name and new value."""

        def set_auto(is_on: bool) -> None:
            """Set min and max to auto, or else to what is usual for the mood and instrument."""
            low, high = (AUTO, AUTO) if is_on else self._usual_range
            self._emit_changed(min=low, max=high)

        for name, chooser in self.choosers.items():
            chooser.chosen.connect(lambda value, name=name: self.changed.emit({name: value}))
        for name, slider in self.sliders.items():
            slider.valueChanged.connect(lambda n, name=name: self.changed.emit({name: n / 100}))
        for name, lane_range in self.lane_ranges.items():
            lane_range.moved.connect(partial(self._change_lane_range, name))
        self.own_curve.chosen.connect(
            lambda value: self.changed.emit({name: int(name == value) for name in SWITCHES})
        )
        self.range.moved.connect(lambda low, high: self._emit_changed(min=low, max=high))
        self.auto.clicked.connect(set_auto)
        self.imitate.clicked.connect(lambda is_on: self._emit_changed(imitate=int(is_on)))
        self.shorts.clicked.connect(lambda is_on: self._emit_changed(shorts=int(is_on)))
        self.new_take.clicked.connect(self._next_take)
        self.bypass.clicked.connect(lambda is_on: self._emit_changed(bypass=int(is_on)))

    def _change_lane_range(self, name: str, low: int, high: int) -> None:
        """Emit a new low and high value for the named lane, if that lane is on."""
        if lane := self._settings.lane_choices[name]:
            self.changed.emit({name: str(lane._replace(low=low, high=high))})

    def _next_take(self) -> None:
        """Emit the next seed. If variation is 0, which makes all takes alike, reset it too."""
        variation = {} if self._settings.variation else {"variation": Settings.variation}
        self._emit_changed(seed=(self._settings.seed + 1) % MAX_SEED, **variation)

    def show_strips(
        self, strips: Sequence[Strip], resolved: Settings, reached: tuple[int, int] | None = None
    ) -> None:
        """Show the first strip's settings, with "mixed" on the fields where the strips differ.

        `resolved` is its settings with Auto values filled in. `reached` is the curves' lowest and
        highest value, where the whole curves are known.
        """
        self._settings = settings = strips[0].settings
        values = settings.as_values()
        readings = {name: "" for name in self.fields if name != "model"}
        for name in ("mood", "instrument", "role", "library", "guide-cc"):
            self.choosers[name].show_value(str(values[name]))
        number = MOOD_NAMES.index(settings.mood) + 1 if settings.mood in MOODS else 0
        readings["mood"] = f"CC {MOOD_CC} = {number}" * self._is_live
        for name in ("instrument", "role"):
            value = resolved.labels[name]
            readings[name] = display_name(value) * (value != values[name])
        for name, slider in self.sliders.items():
            slider.show_value(float(values[name]))
            readings[name] = f"{values[name]:.0%}"
        readings["variation"] += f"  ·  take {settings.seed}"
        is_auto = settings.minimum is None and settings.maximum is None
        self._usual_range = reached or value_range(resolved)
        self.range.show_range(*settings.limits, is_auto)
        self.auto.setChecked(is_auto)
        readings["range"] = "no limits" if is_auto else "{} to {}".format(*settings.limits)
        if is_auto and reached:
            readings["range"] = "reaches {} to {}".format(*reached)
        own = next((name for name in SWITCHES if values[name]), _KEEP)
        self.own_curve.show_value(own)
        readings["own"] = _OWN_CURVE_READINGS.get(own, "")
        self.imitate.setChecked(settings.imitate)
        self.shorts.setChecked(settings.shorts)
        self.bypass.setChecked(strips[0].bypass)
        readings |= self._show_lanes(settings, resolved)
        readings |= dict.fromkeys(_differing_fields({strip.settings for strip in strips}), "mixed")
        for name, reading in readings.items():
            self.fields[name].reading.setText(reading)

    def _show_lanes(self, settings: Settings, resolved: Settings) -> dict[str, str]:
        """Show the dynamics controller and the other lanes. Return those fields' captions."""
        words = f"CC {' + '.join(map(str, resolved.controllers))}"
        chosen = ",".join(map(str, settings.chosen_controllers or ()))
        self.choosers["controller"].show_value(chosen or AUTO, words if chosen else "")
        readings = {"controller": "" if chosen else words}
        for name, lane_range in self.lane_ranges.items():
            lane = settings.lane_choices[name]
            self.choosers[name].show_value(str(lane.controller) if lane else OFF)
            lane_range.setEnabled(bool(lane))
            low, high = (lane.low, lane.high) if lane else (0, 127)
            lane_range.show_range(low, high, is_auto=not lane)
            readings[name] = f"{lane.low} to {lane.high}" if lane else ""
        return readings

    def show_model(self, model: str, models: list[str], device: str = "") -> None:
        """Show the list of models, the one in use, and the device that it runs on."""
        named = {name: name.capitalize() if name in models[:2] else name for name in models}
        named |= {ADD_MODEL: "Add a model…", LEARN_MODEL: "Learn from MID-FiLD…"}
        self.model.set_options({"": named})
        self.model.show_value(model)
        self.fields["model"].reading.setText("loading…" if device == "loading" else device.upper())


def _differing_fields(settings: set[Settings]) -> set[str]:
    """Return the names of the fields on which the settings disagree."""
    shared = {"min": "range", "max": "range", "seed": "variation", "shorts": "velocity"}
    shared |= dict.fromkeys((*SWITCHES, "imitate"), "own")
    first, *others = (each.as_values() for each in settings)
    return {shared.get(name, name) for name in first if any(o[name] != first[name] for o in others)}
