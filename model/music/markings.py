"""Reads the text of a marker. A marker is obeyed only if all of it is understood."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import UserError
from .instruments import AUTO
from .settings import SETTING_NAMED

LEVELS = {"ppp": 1.0, "pp": 2.0, "p": 3.0, "mp": 4.0, "mf": 5.0, "f": 6.0, "ff": 7.0, "fff": 8.0}
# These lie less than a level further out, since the controller ends at 0 and 127.
_ALL_LEVELS = LEVELS | {"niente": -0.6, "pppp": 0.3, "ffff": 8.4}
LEVEL_NAMES = {level: name for name, level in _ALL_LEVELS.items()}
MARKED_SETTINGS = ("mood", "min", "max", "seed", "depth", "variation", "together", "velocity")
ERASE = "no marking"
_LONGEST_TEXT = 200
_HAIRPINS = dict.fromkeys(("<", "cresc", "cres", "crescendo"), 1)
_HAIRPINS |= dict.fromkeys((">", "dim", "dimin", "diminuendo", "decresc", "decrescendo"), -1)
_HAIRPINS |= dict.fromkeys(("calando", "morendo", "perdendosi", "smorz", "smorzando"), -1)
_ACCENTS = dict.fromkeys(("sfz", "sf", "fz", "sff", "sffz", "ffz", "rf", "rfz"), "sfz")
_ACCENTS |= dict.fromkeys(("fp", "sfp", "sfzp", "sfpp", "fpp", "ffp"), "fp")
_BEFORE_A_GOAL = ("to", "al")
# Words that stand beside a dynamic in a score, and do not change which dynamic it is.
_SCORE_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a agitato appassionato assai ben brillante brio cant cantabile cantando con dal dolce
        dolciss dolcissimo e ed energico espr espress espressivo forza fuoco grazioso legato legg
        leggiero ma marc marcato meno mezza molto non pesante piu più poco poss possibile
        risoluto semplice sempre sost sostenuto sotto stacc sub subito ten tenuto tranquillo troppo
        un voce""",
    )
)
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

    @property
    def sets_level(self) -> bool:
        return self.level is not None or self.is_auto

    @property
    def kinds(self) -> set[str]:
        """What it sets: any of level, hairpin, accent, erases and the settings' field names."""
        said = {"level": self.sets_level, "hairpin": self.hairpin, "accent": self.accent}
        said["erases"] = self.erases
        return {kind for kind, value in said.items() if value} | set(dict(self.changes))


def _words(text: str) -> list[str]:
    """Split a marker's text into words, with < and > as words of their own."""
    return re.findall(r"[<>]|[^\s,;.()<>]+", text)


def _level_of(word: str) -> float | None:
    """Return the level of a word such as `mf`, or None. Upper case is a rehearsal letter."""
    word = re.sub(r"^([pf])\1{3,}$", r"\1" * 4, word)
    return _ALL_LEVELS.get("niente" if word.lower() == "niente" else word)


def holds_a_dynamic(text: str) -> bool:
    """Return whether any word of a text is a level, an accent or a written-out hairpin."""
    return any(
        _level_of(word) is not None or word in _ACCENTS or word.lower() in _HAIRPINS
        for word in re.findall(r"[^\W\d_]+(?![\w'#])", text[:_LONGEST_TEXT])
    )


@lru_cache(maxsize=1024)
def read_marking(text: str) -> Marking | None:
    """Parse a marker's text, or return None if it is no marking. A bad value raises UserError."""
    if len(text) > _LONGEST_TEXT:
        return None
    if text == ERASE:
        return Marking(erases=True)
    marking, words = Marking(), _words(_PAIR.sub(" ", text))
    for index, word in enumerate(words):
        plain, level = word.lower(), _level_of(word)
        if plain in _BEFORE_A_GOAL and words[index + 1 :]:
            if _level_of(words[index + 1]) is None:
                return None
        elif level is not None and index and words[index - 1].lower() in _BEFORE_A_GOAL:
            marking = marking._replace(goal=level, hairpin=marking.hairpin or -(level < 0))
        elif level is not None and not marking.sets_level:
            marking = marking._replace(level=level)
        elif plain == AUTO and not marking.sets_level:
            marking = marking._replace(is_auto=True)
        elif plain in _HAIRPINS and marking.hairpin in (0, _HAIRPINS[plain]):
            marking = marking._replace(hairpin=_HAIRPINS[plain])
        elif word in _ACCENTS:
            marking = marking._replace(accent=_ACCENTS[word])
        elif plain not in _SCORE_WORDS or word in ("A", "E"):
            return None
    changes = {}
    for name, word in _PAIR.findall(text):
        setting = SETTING_NAMED[name.lower()]
        changes[setting.field] = None if word.lower() == AUTO else setting.parse(word)
    if (changes.get("minimum") or 0) > (127 if (high := changes.get("maximum")) is None else high):
        raise UserError("its min is above its max")
    marking = marking._replace(changes=tuple(changes.items()))
    return marking if marking.kinds and (marking.goal is None or marking.hairpin) else None
