"""What holds for one channel: the user's strip, and what its own messages have added."""

from functools import lru_cache

from ...model.curves.guides import NEARLY_EQUAL
from ...model.curves.levels import VELOCITY_A_LEVEL, level_of
from ...model.curves.messages import gap_s
from ...model.engine import Kind
from ...model.music.instruments import (
    AUTO,
    BELIEVED_PROGRAMS,
    is_drums_name,
    playing_range,
    unsustained,
)
from ...model.music.lanes import DYNAMICS_LANE, share_of
from ...model.music.sections import Section
from ...model.music.settings import Settings
from ...model.music.strip import Strip
from .lane import Limits

_ONE_NOTES_SHARE, _AGREEING = 0.25, 0.24


@lru_cache(maxsize=512)
def _read(strip: Strip, program: int | None) -> tuple[Settings, Kind]:
    """Channels that are set alike share one value, which is sent to the model only once."""
    kind: Kind = "sustained"
    is_guessed = strip.settings.instrument == AUTO and not strip.is_forced
    if is_guessed and unsustained(strip.name, program):
        kind = "drums" if is_drums_name(strip.name) else "struck"
    return strip.settings.for_track(strip.name), kind


class InForce:
    def __init__(self) -> None:
        self.strip = Strip()
        self.controllers: dict[int, int] = {}  # CC 102 to 104, where they are not 0
        self.own_level: tuple[int, int] | None = None  # the controller and value that set one
        self.shares: dict[str, float] = {}  # of a further lane that a lone value of theirs leaves
        self.has_one_value = True  # no other has set `own_level` since the song last jumped
        self._guide_value: int | None = None
        self._velocity: int | None = None  # of a note that has had no such value yet
        self._guide_moves = False
        self._guide_agrees = 0.0  # the share of the last few notes whose velocity it equalled
        self._is_new = True
        self._program: int | None = None
        self._set_s: dict[int | str, float] = {}  # by controller or lane

    def follow(self, strip: Strip) -> bool:
        """Take up that strip, and return whether anything changed."""
        is_changed = self._is_new or (strip is not self.strip and strip != self.strip)
        self.strip, self._is_new = strip, False
        if is_changed:
            self._work_out()
        return is_changed

    def set_program(self, program: int) -> None:
        self._program = program if program in BELIEVED_PROGRAMS else None
        self._work_out()

    def set_controller(self, heard_s: float, number: int, value: int) -> None:
        self.controllers.pop(number, None)
        self.controllers |= {number: value} if value else {}
        self._set_s[number] = heard_s
        self._apply_controllers()

    def set_own_level(self, heard_s: float, controller: int, value: int | None) -> None:
        is_first = self.own_level is None and self.has_one_value
        self.has_one_value = is_first or (
            self.has_one_value and self.own_level == (controller, value)
        )
        self.own_level = None if value is None else (controller, value)
        self._set_s[controller] = heard_s

    def set_guide(self, value: int) -> None:
        """Take a value of `guide_controller`."""
        if self._velocity is not None:
            agrees = abs(self._velocity - value) <= NEARLY_EQUAL
            self._guide_agrees += (agrees - self._guide_agrees) * _ONE_NOTES_SHARE
        self._guide_moves |= self._guide_value not in (None, value)
        self._guide_value, self._velocity = value, None

    def set_velocity(self, velocity: int) -> None:
        """Take a new note's velocity, which a notation program's guide sets out from."""
        self._velocity = velocity
        self._guide_value = velocity if self.guide_is_written else self._guide_value

    @property
    def guide_is_written(self) -> bool:
        return self._guide_moves and self._guide_agrees >= _AGREEING

    @property
    def guide_level(self) -> float | None:
        """The level that the guide sets now, if there is one."""
        if self._guide_value is None or not self.guide_controller:
            return None
        if self.guide_is_written:
            return self._guide_value / VELOCITY_A_LEVEL
        return level_of(self._guide_value) if self.settings.guide_controller else None

    def set_share(self, heard_s: float, lane: str, value: int) -> None:
        self.shares[lane], self._set_s[lane] = share_of(value), heard_s

    def drop_values(self, before_s: float) -> bool:
        """Those that were set before then. False if there were none at all."""
        self.has_one_value = True
        if not (self.controllers or self.own_level or self.shares):
            return False
        self.shares = {n: x for n, x in self.shares.items() if self._set_s[n] >= before_s}
        if self.own_level and self._set_s[self.own_level[0]] < before_s:
            self.own_level = None
        old = self.controllers
        self.controllers = {n: value for n, value in old.items() if self._set_s[n] >= before_s}
        if self.controllers != old:
            self._apply_controllers()
        return True

    def _work_out(self) -> None:
        self.settings, self.kind = _read(self.strip, self._program)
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
        if self.own_level and (self.settings.replace or self.own_level[0] not in driven):
            self.own_level = None
        self.shares = {} if self.settings.replace else self.shares
        self.gaps_s = gap_s(self.lanes) if self.lanes else {}
        self._apply_controllers()

    def _apply_controllers(self) -> None:
        section = Section()
        for number, value in self.controllers.items():
            section = section.after_controller(0, number, value)
        self.current = settings = (
            section.applied_to(self.settings) if self.controllers else self.settings
        )
        highest = 127 if settings.maximum is None else settings.maximum
        self.limits: Limits = settings.minimum or 0, highest  # of the dynamics lane
