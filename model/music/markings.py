"""Reads the text of a marker. A marker is obeyed only if all of it is understood."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import UserError
from .instruments import AUTO
from .settings import SETTING_NAMED
from .words import ALL_LEVELS, LONGEST_TEXT, read_words
from .words import LEVELS as LEVELS

LEVEL_NAMES = {level: name for name, level in ALL_LEVELS.items()}
MARKED_SETTINGS = ("mood", "min", "max", "seed", "depth", "variation", "together", "velocity")
ERASE = "no marking"
EXAMPLE = "like this"  # on the bars that were chosen for imitation
SWELL, SWELL_EACH_NOTE = "<>", "<> each note"
DYNAMIC_KINDS = {"level", "hairpin", "accent", "swell"}
_SWELL = re.compile(r"<\s?>(\s+each note)?")
_AUTO = re.compile(rf"\b{AUTO}\b", re.I)
_PAIR = re.compile(rf"\b({'|'.join(MARKED_SETTINGS)})\s*[=:]\s*[\"']?([\w.-]*\w)[\"']?", re.I)


class Marking(NamedTuple):
    """The parsed meaning of a marker's text: a level, hairpin, accent or setting changes."""

    level: float | None = None
    is_auto: bool = False  # the level goes back to the conductor
    hairpin: int = 0  # 1 grows, -1 fades
    accent: str = ""  # sfz or fp
    changes: tuple[tuple[str, Any], ...] = ()  # a field of Settings, and its value; None is auto
    goal: float | None = None  # of the hairpin, as in `cresc. to ff`
    erases: bool = False  # the dynamics that the file has there are not obeyed
    swell: str = ""  # SWELL or SWELL_EACH_NOTE
    is_example: bool = False

    @property
    def sets_level(self) -> bool:
        return self.level is not None or self.is_auto

    @property
    def kinds(self) -> set[str]:
        """What it sets: level, hairpin, accent, swell, erases, example or fields of `Settings`."""
        said = {"level": self.sets_level, "hairpin": self.hairpin, "accent": self.accent}
        said |= {"swell": self.swell, "erases": self.erases, "example": self.is_example}
        return {kind for kind, value in said.items() if value} | set(dict(self.changes))


@lru_cache(maxsize=1024)
def read_marking(text: str) -> Marking | None:
    """Parse a marker's text, or return None if it is no marking. A bad value raises UserError."""
    if len(text) > LONGEST_TEXT:
        return None
    if text in (ERASE, EXAMPLE):
        return Marking(erases=text == ERASE, is_example=text == EXAMPLE)
    rest, is_auto = _AUTO.subn(" ", _PAIR.sub(" ", _SWELL.sub(" ", text)))
    words = read_words(rest)
    said = words.dynamic
    # A marker has no repeats, so it cannot hold for one time through them.
    if not words.is_plain or words.leaves_out or words.time or words.other_level:
        return None
    if is_auto and said.level is not None:
        return None
    changes = {}
    for name, word in _PAIR.findall(text):
        setting = SETTING_NAMED[name.lower()]
        changes[setting.field] = None if word.lower() == AUTO else setting.parse(word)
    if (changes.get("minimum") or 0) > (127 if (high := changes.get("maximum")) is None else high):
        raise UserError("its min is above its max")
    marking = Marking(
        said.level, bool(is_auto), said.hairpin, said.accent, tuple(changes.items()), said.goal
    )
    if swell := _SWELL.search(text):
        marking = marking._replace(swell=SWELL_EACH_NOTE if swell[1] else SWELL)
    return marking if marking.kinds and (marking.goal is None or marking.hairpin) else None
