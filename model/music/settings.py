"""Defines and parses the settings. One table drives the flags, the OSC addresses and the panel."""

import dataclasses
import difflib
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ..errors import UserError
from .instruments import AUTO, INSTRUMENT_NAMES, identify, instrument_named, uses_vibrato
from .lanes import DYNAMICS_LANE, EXPRESSION_LANE, FURTHER_LANES, VIBRATO_LANE, LaneChoice
from .libraries import LIBRARIES
from .moods import MOOD_NAMES
from .names import plain_words
from .roles import ROLE_ALIASES, ROLE_NAMES

OFF = "off"
SWITCHES = ("replace", "guide", "fill")
MOD_WHEEL, BREATH, EXPRESSION = 1, 2, 11
MOOD_CC, MIN_CC, MAX_CC = 102, 103, 104
MAX_SEED = 2**31 - 1
MAX_CONTROLLERS = 4
# Bank select, data entry, the pedals and the parameter numbers would wreck a patch if swept.
RESERVED_CONTROLLERS = {0, 6, 32, 38, 64, 66, *range(96, 102), MOOD_CC, MIN_CC, MAX_CC}


def _plain_value(value: Any, unset: str) -> str | int | float:
    """Convert a setting's value to a string or a number. None becomes the word `unset`."""
    if isinstance(value, tuple):
        return str(value) if isinstance(value, LaneChoice) else ",".join(map(str, value))
    return unset if value is None else int(value) if isinstance(value, bool) else value


def parse_number(what: str, value: object, lowest: float, highest: float) -> float:
    """Return a value as a number within the limits, or raise a UserError that names `what`."""
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not lowest <= number <= highest:
        raise UserError(f"{what} must be a number from {lowest} to {highest}, not {value!r:.40}")
    return number


def parse_whole(what: str, value: object, lowest: int, highest: int) -> int:
    """Return a value as an integer within the limits, or raise a UserError that names `what`."""
    number = parse_number(what, value, lowest, highest)
    if not number.is_integer():
        raise UserError(f"{what} must be a whole number from {lowest} to {highest}, not {value}")
    return int(number)


def parse_switch(what: str, value: object) -> bool:
    """Return a value such as 1, on or no as a bool, or raise a UserError that names `what`."""
    word = str(value).strip().lower()
    if word not in ("0", "0.0", "off", "false", "no", "1", "1.0", "on", "true", "yes"):
        raise UserError(f"{what} must be 0 or 1 (off or on), not {value!r:.40}")
    return word in ("1", "1.0", "on", "true", "yes")


def _parse_choice(
    what: str, names: tuple[str, ...], alias: Callable[[str], str | None], value: object
) -> str:
    """Return `auto`, or which of `names` a value or its alias means; else raise UserError."""
    key = plain_words(str(value)).replace(" ", "_")
    if key == AUTO or key in names:
        return key
    if found := alias(key):
        return found
    close = difflib.get_close_matches(key[:40], names, n=1)
    advice = f"did you mean {close[0]}?" if close else f"use auto, {', '.join(names)}"
    raise UserError(f"unknown {what} {value!r:.40}; {advice}")


def _instrument_meant(key: str) -> str | None:
    """Return the instrument that another word for it means, or None."""
    aliases = dict.fromkeys(("generic", "strings", "string_ensemble", "string_section"), AUTO)
    aliases |= {"bass": "string_double_bass"}
    return aliases.get(key) or instrument_named(key)


def _parse_controllers(value: object) -> tuple[int, ...] | None:
    """Parse a list of controllers such as `1,11`, refusing reserved ones. `auto` gives None."""
    words = re.split(r"[,;+\s]+", str(value).lower().replace("cc", " ").replace("#", " ").strip())
    if words == [AUTO]:
        return None
    numbers = tuple(dict.fromkeys(parse_whole("a controller", word, 1, 119) for word in words))
    if reserved := RESERVED_CONTROLLERS.intersection(numbers):
        raise UserError(f"CC {min(reserved)} has another job; use 1, 11 or your library's number")
    if len(numbers) > MAX_CONTROLLERS:
        raise UserError(f"{len(numbers)} controllers is too many; use {MAX_CONTROLLERS} at most")
    return numbers


def _parse_lane(what: str, usual_range: str, value: object) -> LaneChoice | None:
    """Parse a further lane such as `11` or `11:90-127`. `off` gives None."""
    controller, _, limits = str(value).strip().lower().partition(":")
    if controller in (OFF, "none", "", "0", "0.0"):
        return None
    numbers, ends = _parse_controllers(controller), (limits or usual_range).split("-")
    if not numbers or len(numbers) > 1 or len(ends) != 2:
        raise UserError(f"{what} {value!r:.40} is not understood; write it like 11 or 11:90-127")
    low, high = (parse_whole(f"a limit of {what}", end, 0, 127) for end in ends)
    if low > high:
        raise UserError(f"{what}'s min {low} is above its max {high}; swap them")
    return LaneChoice(numbers[0], low, high)


def _parse_guide(value: object) -> int | None:
    """Parse the guide's controller number. `off` gives 0, and `auto` gives None."""
    if str(value).strip().lower() in (OFF, "none", "0", "0.0"):
        return 0
    numbers = _parse_controllers(value)
    if numbers and len(numbers) > 1:
        raise UserError(f"guide-cc {value!r:.40} is not understood; use one number, off or auto")
    return numbers[0] if numbers else None


def _parse_library(value: object) -> str | None:
    """Return the key of the library with that key, title or alias. `off` gives None."""
    key = plain_words(str(value))
    if key in (OFF, "none", AUTO, ""):
        return None
    for name, library in LIBRARIES.items():
        if key in map(plain_words, (name, library.title, *library.aliases)):
            return name
    raise UserError(f"unknown library {value!r:.40}; use {', '.join(LIBRARIES)}")


class Setting(NamedTuple):
    """How users name and give one setting."""

    name: str  # its OSC address, and its key in cues and markers
    flag: str
    metavar: str  # empty for a switch
    parse: Callable[[object], Any]
    help: str
    unset: str = AUTO  # the word for None
    field: str = ""  # of `Settings`


def _setting(
    default: Any,
    name: str,
    metavar: str,
    parse: Callable[[object], Any],
    help: str,
    unset: str = AUTO,
    flag: str = "",
) -> Any:
    """Return a field of `Settings`, with its row of the table."""
    row = Setting(name, flag or f"--{name}", metavar, parse, help, unset)
    return dataclasses.field(default=default, metadata={Setting: row})


def _switch(name: str, help: str) -> Any:
    """Return a field that is off unless the user turns it on."""
    return _setting(False, name, "", partial(parse_switch, name), help)


def _amount(default: float, name: str, highest: int, help: str) -> Any:
    """Return a field for a number from 0 to `highest`."""

    def parse(value: object) -> float:
        return round(parse_number(name, value, 0, highest), 4)

    return _setting(default, name, f"0-{highest}", parse, f"{help} (default {default:g})")


def _limit(name: str, which: str) -> Any:
    """Return the field for the min or the max."""

    def parse(value: object) -> int | None:
        return None if str(value).strip().lower() == AUTO else parse_whole(name, value, 0, 127)

    help = f"the {which} value, on a scale from ppp to fff (auto: no limit)"
    return _setting(None, name, "0-127", parse, help)


def _lane(name: str) -> Any:
    """Return the field for a further lane."""
    purpose, usual_range, (usual, *_), _ = FURTHER_LANES[name]
    help = f"add {purpose}, as in {usual}:{usual_range}"
    return _setting(None, name, "CC[:MIN-MAX]", partial(_parse_lane, name, usual_range), help, OFF)


@dataclass(frozen=True)
class Settings:
    """One track's settings. None is auto, or off."""

    # fmt: off
    instrument: str = _setting(
        AUTO, "instrument", "NAME",
        partial(_parse_choice, "instrument", INSTRUMENT_NAMES, _instrument_meant),
        "violin, horn, flute... (auto: from the track's name or program)")
    role: str = _setting(
        AUTO, "role", "NAME", partial(_parse_choice, "role", ROLE_NAMES, ROLE_ALIASES.get),
        f"{', '.join(ROLE_NAMES)} (auto: from the notes)")
    mood: str = _setting(
        AUTO, "mood", "NAME", partial(_parse_choice, "mood", MOOD_NAMES, {"neutral": AUTO}.get),
        f"{', '.join(MOOD_NAMES)} (auto: neutral)")
    minimum: int | None = _limit("min", "lowest")
    maximum: int | None = _limit("max", "highest")
    variation: float = _amount(0.35, "variation", 1, "0 is the usual player, 1 the take's own")
    seed: int = _setting(
        0, "seed", "N", lambda x: parse_whole("seed", x, 0, MAX_SEED), "the take (default 0)")
    together: float = _amount(
        1.0, "together", 1, "how closely a part follows the conductor; 0 shapes it alone")
    velocity: float = _amount(1.0, "velocity", 1, "how far velocities set the level")
    depth: float = _amount(1.0, "depth", 2, "how much phrasing rides on the level")
    library: str | None = _setting(
        None, "library", "NAME", _parse_library,
        f"the controllers and ranges that suit {', '.join(LIBRARIES)}", OFF)
    # None is CC 1, or CC 11 in General MIDI.
    chosen_controllers: tuple[int, ...] | None = _setting(
        None, "controller", "N[,N]", _parse_controllers,
        "the controllers for dynamics: 1, 11 or 1,11 (default 1)", flag="--cc")
    expression: LaneChoice | None = _lane(EXPRESSION_LANE)
    vibrato: LaneChoice | None = _lane(VIBRATO_LANE)
    # What becomes of a curve that the user made. At most one of these three is on.
    replace: bool = _switch("replace", "overrule a curve that you made")
    guide: bool = _switch("guide", "let your curve set the level, and phrase on it")
    fill: bool = _switch("fill", "keep your curve where it moves, and shape the rest")
    imitate: bool = _switch("imitate", "phrase in the manner of your own curves")
    guide_controller: int | None = _setting(  # 0 is off
        None, "guide-cc", "N|off|auto", _parse_guide,
        "a controller whose curve sets the level (auto: a notation program's CC 2)")
    shorts: bool = _switch(
        "shorts", "set the velocities of short, plucked and struck notes from the level")
    # fmt: on

    @property
    def controllers(self) -> tuple[int, ...]:
        """The controllers of the dynamics lane."""
        return self.chosen_controllers or (MOD_WHEEL,)

    @property
    def velocity_picks_legato(self) -> bool:
        """Whether the library uses a slurred note's velocity to pick its legato transition."""
        return self.library is not None and LIBRARIES[self.library].velocity_picks_legato

    @property
    def notation_controller(self) -> int | None:
        """The controller to read a guide from: the chosen one, else CC 2 if unused, else None."""
        if self.guide_controller is not None:
            return self.guide_controller or None
        is_drawn = any(BREATH in numbers for numbers in self.lanes.values())
        return (
            None if is_drawn or (self.library and LIBRARIES[self.library].uses(BREATH)) else BREATH
        )

    @property
    def limits(self) -> tuple[int, int]:
        """The lowest and the highest value that the dynamics may take."""
        return self.minimum or 0, 127 if self.maximum is None else self.maximum

    @property
    def labels(self) -> dict[str, str]:
        """The instrument, role and mood, by the settings' names."""
        return {"instrument": self.instrument, "role": self.role, "mood": self.mood}

    @property
    def lane_choices(self) -> dict[str, LaneChoice | None]:
        """What was chosen for the expression and vibrato lanes, by name."""
        return {EXPRESSION_LANE: self.expression, VIBRATO_LANE: self.vibrato}

    @property
    def further_lanes(self) -> dict[str, LaneChoice]:
        """The expression and vibrato lanes that are on, by name."""
        chosen = self.lane_choices.items()
        return {name: x for name, x in chosen if x and x.controller not in self.controllers}

    @property
    def lanes(self) -> dict[str, tuple[int, ...]]:
        """The controllers of each lane that is on."""
        further = {name: (lane.controller,) for name, lane in self.further_lanes.items()}
        return {DYNAMICS_LANE: self.controllers, **further}

    def is_range_chosen(self, name: str) -> bool:
        """Return whether the user gave a further lane its min, and no preset or default did."""
        preset = LIBRARIES[self.library].values[name] if self.library else ""
        usual = preset.partition(":")[2] or FURTHER_LANES[name].usual_range
        return str(self.further_lanes[name].low) != usual.partition("-")[0]

    def changed(self, values: Mapping[str, object]) -> "Settings":
        """Return a copy with `values` parsed and applied, or raise UserError for a bad one.

        The values are as users type or send them, keyed by the settings' names.
        """
        if library := _parse_library(values.get("library", OFF)):
            values = {**LIBRARIES[library].values, **values}
        parsed = {}
        for name, value in values.items():
            if name not in SETTING_NAMED:
                raise UserError(f"no setting is called {name!r}; use {', '.join(SETTING_NAMED)}")
            parsed[SETTING_NAMED[name].field] = SETTING_NAMED[name].parse(value)
        if len(switched_on := [name for name in SWITCHES if parsed.get(name)]) > 1:
            raise UserError(f"{' and '.join(switched_on)} contradict each other; choose one")
        parsed |= {name: name in switched_on for name in SWITCHES if switched_on}
        new = dataclasses.replace(self, **parsed)
        if new.minimum is not None and new.maximum is not None and new.minimum > new.maximum:
            raise UserError(f"min {new.minimum} is above max {new.maximum}; lower min or raise max")
        new = new._without_clashes(set(values))
        if any(new.guide_controller in numbers for numbers in new.lanes.values()):
            raise UserError(
                f"CC {new.guide_controller} cannot both guide and be drawn on; to phrase on your"
                " own curve there, use guide in place of guide-cc"
            )
        return new

    def _without_clashes(self, named: set[str]) -> "Settings":
        """Turn off lanes that clash with a new dynamics controller. Other clashes are errors.

        `named` holds the names of the settings that are being changed.
        """
        settings, taken = self, set(self.controllers)
        for name, lane in self.lane_choices.items():
            if lane and lane.controller in taken:
                if name in named or "controller" not in named:
                    raise UserError(
                        f"two lanes would drive CC {lane.controller}; give each its own"
                    )
                off: dict[str, Any] = {SETTING_NAMED[name].field: None}
                settings = dataclasses.replace(settings, **off)
            taken |= {lane.controller} if lane else set()
        return settings

    def as_values(self) -> dict[str, str | int | float]:
        """Return the settings by name, as `changed` takes them, in types for OSC and JSON."""
        values = {s.name: _plain_value(vars(self)[s.field], s.unset) for s in SETTINGS}
        return values | {"guide-cc": values["guide-cc"] or OFF}

    def for_track(self, name: str) -> "Settings":
        """Return the settings with an `auto` instrument guessed from a track's name."""
        is_auto = self.instrument == AUTO
        return self.for_instrument(identify(name) if is_auto else self.instrument, name)

    def for_instrument(self, instrument: str, name: str) -> "Settings":
        """Return the settings for that instrument, with a library's vibrato only if it is used."""
        preset = self.library and LIBRARIES[self.library].values[VIBRATO_LANE]
        is_unused = str(self.vibrato) == preset and not uses_vibrato(instrument, name)
        return dataclasses.replace(
            self, instrument=instrument, vibrato=None if is_unused else self.vibrato
        )


SETTINGS = tuple(x.metadata[Setting]._replace(field=x.name) for x in dataclasses.fields(Settings))
SETTING_NAMED = {setting.name: setting for setting in SETTINGS}
