"""What a marker's text asks for. It is obeyed only if all of it is understood."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import UserError
from .instruments import AUTO
from .settings import SETTING_NAMED

LEVELS = {"ppp": 1.0, "pp": 2.0, "p": 3.0, "mp": 4.0, "mf": 5.0, "f": 6.0, "ff": 7.0, "fff": 8.0}
LEVEL_NAMES = {level: name for name, level in LEVELS.items()}
MARKED_SETTINGS = ("mood", "min", "max", "seed", "depth", "variation", "together", "velocity")
_LONGEST_TEXT = 200
_HAIRPINS = dict.fromkeys(("<", "cresc", "crescendo"), 1)
_HAIRPINS |= dict.fromkeys((">", "dim", "diminuendo", "decresc", "decrescendo"), -1)
_ACCENTS = {"sfz": "sfz", "sf": "sfz", "fz": "sfz", "fp": "fp", "sfp": "fp"}
_PAIR = re.compile(rf"\b({'|'.join(MARKED_SETTINGS)})\s*[=:]\s*[\"']?([\w.-]*\w)[\"']?", re.I)


class Marking(NamedTuple):
    level: float | None = None
    is_auto: bool = False  # the level goes back to the conductor
    hairpin: int = 0  # 1 grows, -1 fades
    accent: str = ""  # sfz or fp
    changes: tuple[tuple[str, Any], ...] = ()  # a field of Settings, and its value; None is auto

    @property
    def kinds(self) -> set[str]:
        said = {"level": self.level or self.is_auto, "hairpin": self.hairpin, "accent": self.accent}
        return {kind for kind, value in said.items() if value} | set(dict(self.changes))


@lru_cache(maxsize=1024)
def read_marking(text: str) -> Marking | None:
    """None for a text that is not for us. One that is, but for a bad value, raises UserError."""
    if len(text) > _LONGEST_TEXT:
        return None
    marking = Marking()
    for word in re.findall(r"[<>]|[^\s,;<>]+", _PAIR.sub(" ", text)):
        plain = word.lower().removesuffix(".")
        if word in LEVELS and "level" not in marking.kinds:  # upper case is a rehearsal letter
            marking = marking._replace(level=LEVELS[word])
        elif plain == AUTO and "level" not in marking.kinds:
            marking = marking._replace(is_auto=True)
        elif plain in _HAIRPINS and not marking.hairpin:
            marking = marking._replace(hairpin=_HAIRPINS[plain])
        elif word in _ACCENTS:
            marking = marking._replace(accent=_ACCENTS[word])
        else:
            return None
    changes = {}
    for name, word in _PAIR.findall(text):
        setting = SETTING_NAMED[name.lower()]
        changes[setting.field] = None if word.lower() == AUTO else setting.parse(word)
    if (changes.get("minimum") or 0) > (127 if (high := changes.get("maximum")) is None else high):
        raise UserError("its min is above its max")
    marking = marking._replace(changes=tuple(changes.items()))
    return marking if marking.kinds else None
