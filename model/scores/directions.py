"""Turns a MusicXML direction into marks. All that is printed goes to the reader of words."""

import re
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from ..curves.levels import VELOCITY_PER_LEVEL
from ..music.words import NIENTE, Dynamic, Tempo, Words, from_music_font, in_letters, read_words
from .score import MarkKind, ScoreMark
from .tempos import FASTEST_BPM, SLOWEST_BPM

_MUSIC_FONT = re.compile(
    r"(maestro|petrucci|engraver ?font ?set|sonata|opus|helsinki|inkpen2|reprise|jazz|november"
    r"|broadway copyist|kousaku|chaconne)( std| wide)?(,|$)",
    re.IGNORECASE,
)
_SIGN_LETTERS = re.compile("[fmprsz]+")
_WEDGES = {"crescendo": 1, "diminuendo": -1}
_FORTE_VELOCITY = 90  # of which <sound dynamics> is a percentage


def times_of(element: Element) -> frozenset[int]:
    """Return the times through a repeat to which a <note> or a <sound> is limited."""
    return frozenset(map(int, re.findall(r"\d+", element.get("time-only", ""))))


def marks_of(direction: Element, bar: int, start: float) -> list[ScoreMark]:
    """Return the marks that a <direction>, <sound>, <dynamics> or <directive> gives."""
    text = in_letters(" ".join(_texts(direction)))
    words, times = read_words(text), frozenset[int]()
    for sound in direction.iter("sound"):
        has_sign = next(direction.iter("dynamics"), None) is not None
        words, times = _with_sound(words, sound, has_sign), times_of(sound)
        text = text or "swing" * words.leaves_out
    staff, voice = ((direction.findtext(tag) or "").strip() for tag in ("staff", "voice"))

    def mark(kind: MarkKind, said: Words, is_wedge: bool = False) -> ScoreMark:
        own_times = frozenset((said.time,)) if said.time else times
        return ScoreMark(
            start, bar, kind, said, text, staff, voice, bool(voice), own_times, is_wedge
        )

    marks = [mark(kind, said) for kind, said in _instructions(words) if text or kind != "words"]
    for wedge in direction.iter("wedge"):
        if way := _WEDGES.get(wedge.get("type", "")):
            is_niente = wedge.get("niente") == "yes"
            if is_niente and way > 0:
                marks.append(mark("level", Words(Dynamic(NIENTE))))
            goal = NIENTE if is_niente and way < 0 else words.dynamic.goal
            marks.append(mark("hairpin", Words(Dynamic(hairpin=way, goal=goal)), is_wedge=True))
    return marks


def _texts(direction: Element) -> Iterator[str]:
    """Yield all that a direction prints, as it might be typed."""
    font = ""
    for found in direction.iter():
        if found.tag in ("words", "directive"):
            font = found.get("font-family", font)  # it carries over to the next words
            yield from_music_font(found.text or "") if _MUSIC_FONT.match(font) else found.text or ""
        elif found.tag == "symbol":
            yield f"<sym>{(found.text or '').strip()}</sym>"
        elif found.tag == "dynamics":
            signs = (_sign_text(sign) for sign in found)
            # One sign may be put together from several, as sf and p.
            for is_sign, run in groupby(signs, lambda sign: bool(_SIGN_LETTERS.fullmatch(sign))):
                yield ("" if is_sign else " ").join(run)
        elif found.tag == "metronome":
            yield _metronome_text(found)


def _sign_text(sign: Element) -> str:
    """Return the text of a child of <dynamics>."""
    if sign.tag != "other-dynamics":
        return "niente" if sign.tag == "n" else sign.tag
    return in_letters(f"<sym>{sign.get('smufl')}</sym>") or in_letters(sign.text or "")


def _metronome_text(metronome: Element) -> str:
    """Return a metronome mark as text, such as `quarter. = 60`."""
    sides: list[str] = []
    for child in metronome:
        if child.tag == "beat-unit-dot" and sides:
            sides[-1] += "."
        elif child.tag == "beat-unit-tied" and sides:
            sides[-1] += " tied"
        elif child.tag == "beat-unit":
            sides.append((child.text or "").strip())
        elif child.tag == "per-minute":
            sides.append(re.sub(r"^\D+", "", child.text or ""))  # as in `env. 60`
    return " = ".join(sides)


def _with_sound(words: Words, sound: Element, has_sign: bool) -> Words:
    """Return the words with what a <sound> adds. Its tempo outranks theirs, but not its level."""
    if SLOWEST_BPM <= (bpm := float(sound.get("tempo") or 0)) <= FASTEST_BPM:
        words = words._replace(tempo=words.tempo._replace(number=bpm, beat=1.0))
    if sound.get("pizzicato") and words.is_plucked is None:
        words = words._replace(is_plucked=sound.get("pizzicato") == "yes")
    # A sign that was retyped as `dolce` keeps the sound that it had.
    percent = float(sound.get("dynamics") or 0)
    if percent > 0 and words.dynamic == Dynamic() and not has_sign:
        level = min(percent / 100 * _FORTE_VELOCITY / VELOCITY_PER_LEVEL, 8)
        words = words._replace(dynamic=Dynamic(level))
    if sound.find("swing/first") is not None:
        words = words._replace(leaves_out=True)
    return words


def _instructions(words: Words) -> Iterator[tuple[MarkKind, Words]]:
    """Yield each kind of instruction in some words, and last the words themselves."""
    said = words.dynamic
    if said.is_gradual:
        said = Dynamic(accent=said.accent, hairpin=said.step)
    elif said.ends_in_level:
        said = said._replace(level=None, goal=said.level)
    elif said.level is None and said.goal is not None and not said.hairpin:
        said = said._replace(level=said.goal)  # the end of `cresc. - - - al ff`
    elif said.level is None:
        said = said._replace(level=said.drop)
    words = words._replace(dynamic=said)
    if said.level is not None or said.step or said.ceiling:
        yield "level", words
    if words.other_level:
        yield "level", Words(Dynamic(words.other_level[0]), time=words.other_level[1])
    if said.accent:
        yield "accent", words
    if said.hairpin:
        yield "hairpin", words
    if words.is_plucked is not None:
        yield "technique", words
    if words.tempo != Tempo():
        yield "tempo", words
    yield "words", words
