"""The settings in force on one channel."""

from functools import lru_cache

from ....model.curves.ask.guides import NEARLY_EQUAL
from ....model.curves.levels import VELOCITY_PER_LEVEL, scale_of
from ....model.curves.realise.messages import gap_s
from ....model.engine import Kind
from ....model.music.instruments import (
    AUTO,
    BELIEVED_PROGRAMS,
    is_drums_name,
    playing_range,
    unsustained_kind,
)
from ....model.music.lanes import DYNAMICS_LANE, lane_scale_factor
from ....model.music.sections import Section
from ....model.music.settings import Settings
from ....model.music.strip import Strip
from .lane import Limits, clamp

_NOTE_WEIGHT, _MIN_AGREEMENT = 0.25, 0.24


@lru_cache(maxsize=512)
def _settings_and_kind(strip: Strip, program: int | None) -> tuple[Settings, Kind]:
    """Return a strip's settings with its instrument guessed, and if it is sustained or struck.

    It is cached so that channels that are set alike share one object, sent to the model once.
    """
    kind: Kind = "sustained"
    is_guessed = strip.settings.instrument == AUTO and not strip.is_forced
    if is_guessed and unsustained_kind(strip.name, program):
        kind = "drums" if is_drums_name(strip.name) else "struck"
    return strip.settings.for_track(strip.name), kind


class ChannelState:
    """One channel's effective settings: its strip, plus the programs and controllers received."""

    def __init__(self) -> None:
        self.strip = Strip()
        self.controllers: dict[int, int] = {}  # CC 102 to 104, where they are not 0
        self.user_level: tuple[int, int] | None = None  # the controller and value that set one
        self.scales: dict[str, float] = {}  # by further lane, from a single value of the user's
        self.has_one_value = True  # no other has set `user_level` since the song last jumped
        self._guide_value: int | None = None
        self._velocity: int | None = None  # of the last note, until a guide value follows it
        self._guide_moves = False
        self._guide_agreement = 0.0  # the share of the last few notes whose velocity it equalled
        self._is_new = True
        self._program: int | None = None
        self._set_s: dict[int | str, float] = {}  # by controller or lane

    def set_strip(self, strip: Strip) -> bool:
        """Use that strip, and return whether anything changed."""
        is_changed = self._is_new or (strip is not self.strip and strip != self.strip)
        self.strip, self._is_new = strip, False
        if is_changed:
            self._recompute()
        return is_changed

    def set_program(self, program: int) -> None:
        """Take a program change, which may show that the instrument is not a sustained one."""
        self._program = program if program in BELIEVED_PROGRAMS else None
        self._recompute()

    def set_controller(self, heard_s: float, number: int, value: int) -> None:
        """Apply a value of CC 102 to 104 (mood, minimum or maximum). A value of 0 clears it."""
        self.controllers.pop(number, None)
        self.controllers |= {number: value} if value else {}
        self._set_s[number] = heard_s
        self._apply_controllers()

    def set_user_level(self, heard_s: float, controller: int, value: int | None) -> None:
        """Store the controller value by which the user set the level, or clear it with None."""
        is_first = self.user_level is None and self.has_one_value
        self.has_one_value = is_first or (
            self.has_one_value and self.user_level == (controller, value)
        )
        self.user_level = None if value is None else (controller, value)
        self._set_s[controller] = heard_s

    def set_guide(self, value: int) -> None:
        """Store a value of the guide controller, and track whether it matches the velocities."""
        if self._velocity is not None:
            agrees = abs(self._velocity - value) <= NEARLY_EQUAL
            self._guide_agreement += (agrees - self._guide_agreement) * _NOTE_WEIGHT
        self._guide_moves |= self._guide_value not in (None, value)
        self._guide_value, self._velocity = value, None

    def set_velocity(self, velocity: int) -> None:
        """Store a new note's velocity. A notation program's guide starts from that value."""
        self._velocity = velocity
        self._guide_value = velocity if self.guide_is_written else self._guide_value

    @property
    def guide_is_written(self) -> bool:
        """Return whether the guide seems a notation program's: it moves and tracks velocity."""
        return self._guide_moves and self._guide_agreement >= _MIN_AGREEMENT

    @property
    def guide_level(self) -> float | None:
        """Return the level that the guide controller sets now, if any."""
        if self._guide_value is None or not self.guide_controller:
            return None
        if self.guide_is_written:
            return self._guide_value / VELOCITY_PER_LEVEL
        return self.level_of(self._guide_value) if self.settings.guide_controller else None

    def set_scale(self, heard_s: float, lane: str, value: int) -> None:
        """Scale an expression or vibrato lane by the user's value over 127. 0 means no scaling."""
        self.scales[lane], self._set_s[lane] = lane_scale_factor(value), heard_s

    def drop_values(self, before_s: float) -> bool:
        """Forget the controller values set before that time. Return False if none was stored."""
        self.has_one_value = True
        if not (self.controllers or self.user_level or self.scales):
            return False
        self.scales = {n: x for n, x in self.scales.items() if self._set_s[n] >= before_s}
        if self.user_level and self._set_s[self.user_level[0]] < before_s:
            self.user_level = None
        old = self.controllers
        self.controllers = {n: value for n, value in old.items() if self._set_s[n] >= before_s}
        if self.controllers != old:
            self._apply_controllers()
        return True

    def _recompute(self) -> None:
        """Derive the settings, playing ranges and lanes from the strip and the program."""
        self.settings, self.kind = _settings_and_kind(self.strip, self._program)
        self.playing_ranges = [
            playing_range(self.settings.instrument, self.strip.name, with_margins)
            if self.kind == "sustained"
            else (0, 127)
            for with_margins in (True, False)
        ]
        self.guide_controller = self.settings.notation_controller
        self.sets_velocities = self.settings.shorts and not self.strip.bypass
        is_off = self.strip.bypass or self.kind != "sustained"
        self.lanes = {} if is_off else self.settings.lanes
        driven = self.lanes.get(DYNAMICS_LANE, ())
        if self.user_level and (self.settings.replace or self.user_level[0] not in driven):
            self.user_level = None
        self.scales = {} if self.settings.replace else self.scales
        self.gaps_s = gap_s(self.lanes) if self.lanes else {}
        self._apply_controllers()

    def _apply_controllers(self) -> None:
        """Set `current`, `limits` and `scale` from the settings, as overridden by CC 102 to 104."""
        section = Section()
        for number, value in self.controllers.items():
            section = section.after_controller(0, number, value)
        self.current = settings = (
            section.applied_to(self.settings) if self.controllers else self.settings
        )
        self.limits: Limits = settings.limits  # of the dynamics lane
        self.scale = scale_of(settings.minimum, settings.maximum)

    def level_of(self, value: int) -> float:
        """Return the level at which the dynamics lane has that value, or comes nearest."""
        return self.scale.level_of(clamp(value, self.limits))
