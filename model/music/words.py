"""Reads the text of a marker or a score against the table of words in `words.toml`."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import NamedTuple

LEVELS = {"ppp": 1.0, "pp": 2.0, "p": 3.0, "mp": 4.0, "mf": 5.0, "f": 6.0, "ff": 7.0, "fff": 8.0}
# These lie less than a level further out, since the controller ends at 0 and 127.
ALL_LEVELS = LEVELS | {"niente": -0.6, "pppp": 0.3, "ffff": 8.4}
NIENTE = ALL_LEVELS["niente"]
MODERATE_BPM = 100.0
LONGEST_TEXT = 200

_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_SIGNS = {name: text for text, names in _TABLE.pop("signs").items() for name in names.split()}
_FONT = {sign: text for text, signs in _TABLE.pop("music_font").items() for sign in signs}
NOTE_BEATS = {name: float(x) for x, names in _TABLE.pop("beats").items() for name in names.split()}
_OFTEN_MISSPELT = _TABLE.pop("misspelt")["words"].split()
_PACES = {"faster": 1.16, "slower": 0.86, "double": 2.0, "half": 0.5}
_WAYS = {"grows": 1, "louder": 1, "faster": 1, "fades": -1, "softer": -1, "slower": -1}
_DYNAMIC_GROUPS = {"level", "ceiling", "step", "accent", "hairpin"}
_PLAYED_GROUPS = _DYNAMIC_GROUPS | {"tempo", "pace", "gradual", "returns", "technique"}
_PROSE_WORDS = 4  # after this many unknown words, a text is a remark and no instruction
_LONGEST_TERM = 4  # in words

# A letter with a sharp or a number is a pitch or a name, and `p. 12` is a page.
_WORD = re.compile(
    r"\bpp?\. ?\d+\b|[^\W\d_]+(?:[#♯♭]|(?<=[pf])\d+)?|\d+"
    r"|[^\w\s,;.:()\[\]/*°'\"\u2010-\u201f-]"  # any other sign than punctuation is a word too
)
_MARKUP = re.compile(r"<sym>(\w*)</sym>|</?(?:b|i|u|font|sup|sub)\b[^<>]*>|[^\x00-\x7f]")
_DYNAMIC_SIGNS = re.compile(r"(?:[\ue520-\ue53d]|<sym>dynamic\w*</sym>)+")
_ACCENT = re.compile(r"(?:f*[sr]m?f+z?|m?f+z|m?f+(?=m?p))(m?p+)?")
_NOTE = rf"(dotted |punktierte )?({'|'.join(NOTE_BEATS)})(?: ?note)?( ?\.+| pointée)?"
_NUMBER = (
    r"(?:(?:ca?|circa|about|approx|env|etwa)\b\.? ?|ca?|~ ?)?(\d+(?:[.,]\d+)?)(?: ?[-–] ?\d+)?"  # noqa: RUF001
)
_METRONOME = re.compile(
    rf"(?:\bm\.? ?m\b\.? ?)?(?:(?<![\w/]){_NOTE}|\btempo|\bbpm|(?<![^\s(\[.])) ?[=≈] ?{_NUMBER}"
    rf"(?![\d/])(?: ?bpm)?|(?:\bm\.? ?m\.?|\btempo:?|\bbpm:?) ?(\d\d+)\b(?![/-])|\b(\d\d+) ?bpm",
    re.IGNORECASE,
)
_EQUATION = re.compile(rf"(?<![\w/]){_NOTE} ?= ?{_NOTE}(?!\w|.*(prec|früher|vorher))", re.I)
_UNREAD_NUMBER = re.compile(rf"(?<!\w){_NOTE} ?=|= ?\d|\b(ca?|circa|about)\b\.? ?\d{{2,3}}\)?$")


class Term(NamedTuple):
    """The meaning of a sign, a word or a phrase."""

    group: str  # a table of words.toml: level, hairpin...
    meaning: str = ""  # an entry of that table
    is_weak: bool = False  # it also means other things


class Dynamic(NamedTuple):
    """What a text says of loudness."""

    level: float | None = None
    step: int = 0  # 1 is louder than before, as in `più f`, and -1 softer
    is_gradual: bool = False  # the step is, as in `sempre più f`
    ceiling: float | None = None
    accent: str = ""  # sfz or fp
    drop: float | None = None  # the level after an fp
    hairpin: int = 0  # 1 grows, -1 fades
    goal: float | None = None
    ends_in_level: bool = False  # the level stands just after the hairpin, as in `dim. pp`


class Tempo(NamedTuple):
    """What a text says of the tempo."""

    number: float = 0.0  # beats a minute
    beat: float | None = None  # the number's note in quarters, or None for the metre's
    returns: str = ""  # to the last, the first or the same tempo
    usual_bpm: float = 0.0  # for words such as Allegro
    character_bpm: float = 0.0  # for words such as Maestoso, at the top of a movement
    factor: float = 1.0  # at once, as in `più mosso`
    gradual: float = 1.0  # the factor that a rit. or an accel. reaches


class Words(NamedTuple):
    """All that a text says."""

    dynamic: Dynamic = Dynamic()
    tempo: Tempo = Tempo()
    is_plucked: bool | None = None  # None where it names no technique
    time: int = 0  # the time through a repeat on which it holds; 0 for all
    other_level: tuple[float, int] | None = None  # and its time, as in `f, 2nd time p`
    is_plain: bool = False  # every word is known, and has one meaning
    leaves_out: bool = False  # some of it looks like an instruction, and is not in the above


def _words_of(text: str) -> list[str]:
    """Split a text into words with no accents, keeping their case."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return _WORD.findall(re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z])", " ", text))


_TERMS = {
    " ".join(_words_of(term.strip(" \n?"))).casefold() + "*" * term.endswith("*"): Term(
        group, meaning, "?" in term
    )
    for group, entries in _TABLE.items()
    for meaning, terms in entries.items()
    for term in terms.split(",")
}
_UNKNOWN, _COMPANY, _LEFT_OUT = Term("unknown"), Term("company"), Term("free", "free")


def from_music_font(text: str) -> str:
    """Return the letters that a text shows in a font such as Maestro, where `F` is mf."""
    text = "".join(chr(ord(x) - 0xF000) if "\uf020" <= x <= "\uf0ff" else x for x in text)
    return re.sub(r"(?<!\w)\S(?!\w)", lambda found: _FONT.get(found[0], found[0]), text)


@lru_cache(maxsize=4096)
def in_letters(text: str) -> str:
    """Return a text on one line, with its musical signs spelled out and no other markup."""

    def spelled(found: re.Match[str]) -> str:
        return _SIGNS.get(found[1] or found[0], "" if found[0].startswith("<") else found[0])

    text = text[: 5 * LONGEST_TEXT].replace("\U0001d157\U0001d165", "\U0001d15e")
    text = text.replace("\U0001d158\U0001d165\U0001d16e", "♪").replace("\U0001d158\U0001d165", "♩")
    return " ".join(_MARKUP.sub(spelled, _DYNAMIC_SIGNS.sub(r" \g<0> ", text)).split())


@lru_cache(maxsize=4096)
def _term_for(phrase: str) -> Term | None:
    """Return the meaning of one sign, word or phrase, or None."""
    plain = phrase.casefold()
    # A capital may be a rehearsal letter, a key or the instrument.
    is_name = phrase != plain and (len(plain) == 1 or plain == "piano")
    if re.fullmatch(r"p+|f+|m[pf]", plain):
        return Term("name" if is_name else "level", plain[:4], phrase != plain)
    if accent := _ACCENT.fullmatch(plain):
        return Term("accent", (accent[1] or "sfz")[:4], phrase != plain)
    stems = (plain[:length] + "*" for length in range(len(plain), plain.rfind(" ") + 1, -1))
    term = next((_TERMS[x] for x in (plain, *stems) if x in _TERMS), None)
    if term and term.is_weak and term.group == "tempo" and phrase == plain:  # as in `p grave`
        return term._replace(group="character")
    if term and is_name:
        return term._replace(group="name") if term.group == "level" else _UNKNOWN
    if not term and len(plain) > 5 and plain.isalpha():
        meant = map(_term_for, get_close_matches(plain, _OFTEN_MISSPELT, 1, 0.86))
        return next((x._replace(is_weak=True) for x in meant if x), None)
    return term


def _terms_in(text: str) -> list[Term]:
    """Return the meanings of a text's words, taking the longest phrases first."""
    words, terms = _words_of(text), []
    # Words may be spread out, as in `m o r e n d o` or `f z`.
    spread = _term_for("".join(words)) if not all(map(_term_for, words)) else None
    if (
        spread
        and spread.group in ("accent", "hairpin", "gradual")
        and spread != _term_for(words[0])
    ):
        return [spread]
    while words:
        lengths = range(min(len(words), _LONGEST_TERM), 0, -1)
        found = ((n, term) for n in lengths if (term := _term_for(" ".join(words[:n]))))
        length, term = next(found, (1, _UNKNOWN))
        terms.append(term)
        words = words[length:]
    # `P dolce` can only be a dynamic.
    if len(terms) > 1 and terms[0].group == "name" and {x.group for x in terms[1:]} == {"company"}:
        terms[0] = terms[0]._replace(group="level", is_weak=True)
    return terms


def _with_modifiers(terms: list[Term]) -> Iterator[Term]:
    """Yield the terms with the words before each applied, such as `non`, `più` and `al`.

    One that then cannot be obeyed is yielded as `_LEFT_OUT`.
    """
    before: set[str] = set()
    unknown = 0
    for term, following in pairwise([*terms, _COMPANY]):
        group, meaning, is_weak = term
        if group == "modifier" or (group == "company" and before == {"until"}):
            before.add(meaning if group == "modifier" else "until")
            continue
        way = ("more" in before) - ("less" in before)
        unknown += group == "unknown"
        is_doubtful = unknown >= _PROSE_WORDS or (
            is_weak and (unknown or following.group == "unknown")
        )
        if group == "name":
            yield _UNKNOWN if any(x.group == "unknown" for x in terms) else _LEFT_OUT
        elif is_doubtful:
            yield _LEFT_OUT if group in _PLAYED_GROUPS else _UNKNOWN
        elif "not" in before and group == "tempo":
            yield Term("character", str(MODERATE_BPM))
        elif "not" in before:
            yield _LEFT_OUT if group in _DYNAMIC_GROUPS else _COMPANY
        elif "until" in before and group in ("level", "tempo", "character", "returns"):
            yield Term("goal", meaning) if group == "level" else _COMPANY
        elif group == "step" or (way and group == "level"):
            if group == "level":
                yield term
                meaning = "louder" if way * (ALL_LEVELS[meaning] - 4.5) > 0 else "softer"
            yield Term("gradual step" if "gradually" in before else "step", meaning)
        elif group == "pace" or (way and group in ("tempo", "character")):
            if group != "pace":
                meaning = "faster" if way * (float(meaning) - MODERATE_BPM) > 0 else "slower"
            yield Term("gradual" if "gradually" in before and meaning in _WAYS else "pace", meaning)
        else:
            yield term
        before = set()
    if "less" in before and all(x.group in ("modifier", "company") for x in terms):
        yield _LEFT_OUT  # `meno` alone may be of the tempo or of the level


def _quarters(dotted: str | None, name: str, dots: str | None) -> float:
    """Return the length of a metronome mark's note."""
    count = (dots or "").count(".") or bool(dotted or dots)
    return NOTE_BEATS.get(name.casefold(), 1) * (2 - 0.5**count)


def _numbers_in(text: str) -> tuple[Tempo, str]:
    """Return the metronome mark in a text, or a mark such as `q = q.`, and the rest of the text."""
    found = _METRONOME.search(text)
    if found and found[0].lstrip()[0] in "=≈":  # its note was lost, unless this is `A = 440`
        before = _words_of(text[: found.start()])[-1:]
        found = found if all(len(x) > 1 and _term_for(x) for x in before) else None
    if found:
        number = float((found[4] or found[5] or found[6]).replace(",", "."))
        tempo = Tempo(number, _quarters(*found.group(1, 2, 3)) if found[2] else None)
    elif found := _EQUATION.search(text):
        factor = _quarters(*found.group(4, 5, 6)) / _quarters(*found.group(1, 2, 3))
        tempo = Tempo(returns="same", factor=factor)
    else:
        return Tempo(), text
    return tempo, _EQUATION.sub(" ", f"{text[: found.start()]} {text[found.end() :]}")


def _tempo_of(said: dict[str, list[str]], numbers: Tempo, degree: float) -> Tempo:
    """Return the tempo that the terms give. `degree` is above 1 for molto, and below for poco."""

    def bpm(group: str) -> float:
        usual = mean(map(float, said[group])) if said[group] else 0
        return round(MODERATE_BPM * (usual / MODERATE_BPM) ** ((1 + degree) / 2))

    paces = [_PACES[x] ** (degree if x in _WAYS else 1) for x in said["pace"]]
    return numbers._replace(
        returns=min(said["returns"], default=numbers.returns),
        usual_bpm=bpm("tempo"),
        character_bpm=bpm("character"),
        factor=paces[0] if paces else numbers.factor,
        gradual=_PACES[said["gradual"][0]] ** (2 * degree) if said["gradual"] else 1.0,
    )


@lru_cache(maxsize=4096)
def read_words(text: str) -> Words:
    """Return what a text says of dynamics, tempo and technique."""
    text = in_letters(text)[:LONGEST_TEXT]
    numbers, rest = _numbers_in(text)
    terms = _terms_in(rest)
    is_plain = not any(x.is_weak or x.group in ("unknown", "name") for x in terms)
    if text[:1].islower():  # it is no heading, and may be a remark: `arpégez lentement`
        terms = [x._replace(is_weak=True) if x.group == "tempo" else x for x in terms]
    is_footnote = text.startswith("*") and any(x.group == "unknown" for x in terms)
    said: dict[str, list[str]] = defaultdict(list)
    for term in _with_modifiers([_UNKNOWN] * _PROSE_WORDS * is_footnote + terms):
        said[term.group].append(term.meaning)
    levels = [ALL_LEVELS[name] for name in dict.fromkeys(said["level"])]
    goals, ways = [ALL_LEVELS[x] for x in said["goal"]], {_WAYS[x] for x in said["hairpin"]}
    times = [int(time) for time in said["time"]]
    other_level = None
    if len(levels) > 1 and ways and not goals:  # p < f
        goals = [levels.pop()]
    elif len(levels) > 1:
        other_level = levels.pop(1), times.pop() if times else 2
    drops = [ALL_LEVELS[name] for name in said["accent"] if name != "sfz"]
    dynamic = Dynamic(
        level=levels[0] if levels else None,
        step=next((_WAYS[x] for x in said["gradual step"] + said["step"]), 0),
        is_gradual=bool(said["gradual step"]),
        ceiling=LEVELS[said["ceiling"][0]] if said["ceiling"] else None,
        accent="" if not said["accent"] else "sfz" if said["accent"][-1] == "sfz" else "fp",
        drop=drops[0] if drops else None,
        hairpin=sum(ways) if ways else -any(goal < 0 for goal in goals),
        goal=goals[0] if goals else None,
        ends_in_level=not goals and ("hairpin", "level") in pairwise(x.group for x in terms),
    )
    modifiers = {x.meaning for x in terms if x.group == "modifier"}
    degree = 0.5 if "slightly" in modifiers else 1.5 if "much" in modifiers else 1.0
    return Words(
        dynamic,
        _tempo_of(said, numbers, degree),
        is_plucked=said["technique"][0] == "plucked" if said["technique"] else None,
        time=times[0] if times else 0,
        other_level=other_level,
        is_plain=is_plain and len(set(said["level"])) == len(said["level"]),
        leaves_out=bool(said["free"] or levels[1:] or len(ways) > 1 or _UNREAD_NUMBER.search(rest)),
    )


def holds_a_dynamic(text: str) -> bool:
    """Return whether any word of a text is a level, an accent or a written-out hairpin."""
    terms = _terms_in(re.sub("[<>]", " ", in_letters(text)[:LONGEST_TEXT]))
    return any(x.group in ("level", "accent", "hairpin") and not x.is_weak for x in terms)
