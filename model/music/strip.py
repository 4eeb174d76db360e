"""Defines a strip, which holds the user's choices for one track."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import UserError
from .settings import SETTING_NAMED, Settings, parse_switch

NAME_CHARACTERS = 100
STRIP_NAMES = (*SETTING_NAMED, "name", "bypass", "memory")


@dataclass(frozen=True)
class Strip:
    """One track's name, settings, and bypass and memory switches."""

    settings: Settings = field(default_factory=Settings)
    name: str = ""
    bypass: bool = False
    memory: bool = True
    is_forced: bool = False  # it gets a curve whatever it is; for one run, and never stored

    def changed(self, values: Mapping[str, object]) -> "Strip":
        """Return a copy with `values`, keyed by STRIP_NAMES, applied; or raise UserError."""
        rest = dict(values)
        name = " ".join(str(rest.pop("name", self.name)).split())
        if len(name) > NAME_CHARACTERS:
            raise UserError(f"that name is too long; use {NAME_CHARACTERS} characters at most")
        bypass = parse_switch("bypass", rest.pop("bypass", self.bypass))
        memory = parse_switch("memory", rest.pop("memory", self.memory))
        settings = self.settings.changed(rest)
        return dataclasses.replace(self, settings=settings, name=name, bypass=bypass, memory=memory)

    def as_values(self) -> dict[str, str | int | float]:
        """Return the strip as `changed` takes it, in types for OSC and JSON."""
        switches = {"bypass": int(self.bypass), "memory": int(self.memory)}
        return {**self.settings.as_values(), "name": self.name, **switches}
