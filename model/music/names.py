"""Reads a track's name against the table of words in `names.toml`."""

import functools
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROLLED_SOUNDS = "drums", "tuned percussion", "percussion", "a plucked instrument"
_LONGEST_NAME = 200
_FIRST_UNSPACED = "\u3000"  # the Japanese, Chinese and Korean scripts begin here

# The lowest wins where a name holds several terms. In doubt a part gets a curve: "Horn piano".
_RANKS = {"instruments": 0, "struck": 1, "basses": 2, "voices": 3, "sections": 5, "playing": 7}
_WEAK_RANKS = {"instruments": 4, "basses": 4, "struck": 6}
_BRACKETED = re.compile(r"[(\[（][^)\]）]*[)\]）]?")  # noqa: RUF001
_CUE = re.compile(r"\b(cue[sd]?|stichnoten|ossia)\b", re.IGNORECASE)


class Term(NamedTuple):
    """The meaning of a word or phrase in `names.toml`. The lowest rank wins."""

    rank: int
    group: str  # a table of names.toml: instruments, struck...
    meaning: str  # an entry of that table: flute, a piano...


class ParsedName(NamedTuple):
    """What a track's name says about its instrument and how it is played."""

    instruments: tuple[str, ...] = ()  # all that it names, the likeliest first
    sustained: bool = False
    struck: str | None = None  # what it is, if it cannot swell
    is_short: bool = False  # it holds only short notes, such as spiccato
    is_sung: bool = False
    is_weak: bool = False  # the word that decided it also means other things
    is_rolled: bool = False  # a roll, a swell or a tremolo
    is_percussion: bool = False  # that is rolled, and so gets a curve
    is_strings: bool = False  # a string section, of no one instrument


def plain_words(name: str) -> str:
    """Return lower-case words with no accents or punctuation: `01_Flöte2` gives `01 flote 2`."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    text = unicodedata.normalize("NFC", text).casefold()
    return " ".join(re.findall(r"[^\W\d_]+|\d+", text))


def _spellings(terms: str) -> Iterator[str]:
    """Yield the search strings for comma-separated terms, with a space where a word must end."""
    for term in map(str.strip, terms.split(",")):
        unspaced = term.lstrip("*") >= _FIRST_UNSPACED
        before = "" if unspaced or term.startswith("*") else " "
        after = "" if unspaced or term.endswith("*") else " "
        words = plain_words(term)
        yield before + words + after
        if len(words) > 3:
            yield before + words.replace(" ", "") + after
            yield before + words + "s" + after


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_TERMS = {
    spelling: Term(_WEAK_RANKS[group] if language == "weak" else rank, group, meaning)
    for group, rank in _RANKS.items()
    for meaning, languages in _TABLE[group].items()
    for language, terms in languages.items()
    for spelling in _spellings(terms)
}
_SIZES = {
    instrument: [(size["range"], set(_spellings(size["terms"]))) for size in sizes["other"]]
    for instrument, sizes in _TABLE["sizes"].items()
}
_DRUMS = {
    spelling: tuple(map(int, keys.split()))
    for keys, terms in _TABLE["drums"].items()
    for spelling in _spellings(terms)
}


def _searchable(name: str) -> str:
    """Return the name as plain words, with a space at each end for whole-word searches."""
    return f" {plain_words(name[:_LONGEST_NAME])} "


def _terms_in(name: str) -> list[Term]:
    """Return the terms in a name, by rank and then position, but none inside a longer term."""
    text = _searchable(name)
    found = []
    for spelling in [spelling for spelling in _TERMS if spelling in text]:
        start = text.index(spelling) + spelling.startswith(" ")
        found.append((start, start + len(spelling.strip()), _TERMS[spelling]))
    outermost = [
        (term.rank, start, term)
        for start, end, term in found
        if not any(a <= start and end <= b and b - a > end - start for a, b, _ in found)
    ]
    return [term for _, _, term in sorted(outermost)]


@functools.lru_cache(maxsize=4096)
def read_name(name: str) -> ParsedName:
    """Return the instruments that a track's name mentions, and whether its sound can swell."""
    name = _BRACKETED.sub(
        lambda match: " " if _CUE.search(match[0]) else match[0], name[:_LONGEST_NAME]
    )
    terms = _terms_in(name)
    playing = {term.meaning for term in terms if term.group == "playing"}
    sounds = [term for term in terms if term.group != "playing"]
    # Brackets matter only where the rest names no one sound: "Strings (Vla)", not "Piano (Vla)".
    outside = _terms_in(_BRACKETED.sub(" ", name)) if _BRACKETED.search(name) else []
    if outside and outside[0].rank < _RANKS["sections"]:
        sounds.insert(0, outside[0])

    is_weak = bool(sounds) and sounds[0].rank in _WEAK_RANKS.values()
    if sounds and sounds[0].group == "struck":
        is_rolled = "rolled" in playing and sounds[0].meaning in ROLLED_SOUNDS
        rolled = ParsedName(sustained=True, is_weak=is_weak, is_rolled=True, is_percussion=True)
        return rolled if is_rolled else ParsedName(struck=sounds[0].meaning, is_weak=is_weak)
    struck = "pizzicato" if playing - {"short"} == {"plucked"} else None
    is_short, is_rolled = playing == {"short"}, "rolled" in playing
    if not sounds or sounds[0].group == "voices" or sounds[0].meaning == "strings":
        meaning = sounds[0].meaning if sounds else ""
        plain = ParsedName((), bool(sounds) or is_rolled, struck, is_short, is_rolled=is_rolled)
        return plain._replace(is_sung=meaning == "voices", is_strings=meaning == "strings")
    others = [term for term in sounds if term.group in ("instruments", "basses")]
    instruments = tuple(dict.fromkeys(term.meaning for term in [sounds[0], *others]))
    return ParsedName(instruments, True, struck, is_short, is_weak=is_weak, is_rolled=is_rolled)


def drum_keys(name: str) -> tuple[int, ...]:
    """Return the General MIDI keys of the drum that a name means, the likeliest first."""
    text = _searchable(name)
    return _DRUMS.get(max((x for x in _DRUMS if x in text), key=len, default=""), ())


def named_range(instrument: str, name: str) -> tuple[int, int] | None:
    """Return the pitch range of the sizes of `instrument` that a name implies, or None."""
    if instrument not in _SIZES:
        return None
    text = _searchable(name)
    ranges = [span for span, terms in _SIZES[instrument] if any(term in text for term in terms)]
    if not ranges and instrument in read_name(name).instruments:
        ranges = [_TABLE["sizes"][instrument].get("usual")]
    if not any(ranges):
        return None
    return min(lowest for lowest, _ in ranges), max(highest for _, highest in ranges)


def name_key(name: str) -> str:
    """Return what track names are compared by: their plain words or, with none, their signs."""
    return plain_words(name) or name.strip()
