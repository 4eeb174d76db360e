"""Decides which instrument plays each note of a part, and what to call it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ..music.instruments import AUTO, INSTRUMENTS, identify, program_for, unsustained_kind
from ..music.names import drum_keys, named_range, read_name
from .score import ScoreMark, ScoreNote, ScorePart

_PIANO, _CHOIR, _SUNG_PROGRAMS = 0, 52, (52, 53, 54)
_SIDE_STICK, _SNARE = 37, 38
_UNNAMED = "MusicXML Part"  # Finale's title for a staff that has none
# A drum kit's keys, by the treble clef's pitch at each place on its staff.
_KIT = {62: 44, 64: 35, 65: 36, 67: 41, 69: 43, 71: 45, 72: 38, 74: 47, 76: 48, 77: 51, 79: 42}
_KIT |= {81: 49, 83: 57}
# What to call an <instrument-sound> whose own name is not known, by its first word.
_FAMILIES = {"brass": "Brass", "strings": "Strings", "wind": "Winds", "pluck": "Plucked"}
_FAMILIES |= dict.fromkeys(("drum", "metal", "rattle", "wood"), "Percussion")
_FAMILIES |= {"pitched-percussion": "Mallets", "effect": "SFX"}
# A voice, or a size of saxophone or viol.
_RANGE = re.compile(r"\b(sopran|mezzo|(contr)?alt|t[eé]nor|bar[iy]ton|bass)", re.IGNORECASE)
_CHANGE = re.compile(
    r"\W*(?:(?:change|switch) to|to|take|muta(?:no)?(?: in)?|nimmt|wechselt? (?:zur?|auf)"
    r"|(?:re)?prene[rz]|(?:re)?prendre) (?:the |l[ae] |l')?([^()\[\]]+)",
    re.IGNORECASE,
)


class Sound(NamedTuple):
    """What a file says of one <score-instrument>."""

    label: str = ""  # its <instrument-sound>, as a name
    program: int | None = None
    playback_name: str = ""
    drum_key: int | None = None


def _text_of(element: Element, path: str) -> str:
    """Return the text of the child at `path` with its whitespace collapsed, or an empty string."""
    return " ".join((element.findtext(path) or "").split())


def _label_of(sound_id: str) -> str:
    """Return a name for an <instrument-sound>: `wind.reed.clarinet.bass` is Bass Clarinet."""
    family, *words = sound_id.strip().split(".")
    words = [word for word in reversed(words) if word not in ("reed", "flutes", "group")]
    name = " ".join(words).replace("-", " ").title()
    if family == "voice":
        return "Voice"
    usual = _FAMILIES.get(family, name)
    is_known = _kind(name) and read_name(name).sustained == read_name(usual).sustained
    return name if is_known or usual == name else f"{name} {usual}".strip()


def _sounds_of(entry: Element) -> dict[str, Sound]:
    """Return the sounds of a <score-part>, by id."""
    sounds = {
        x.get("id", ""): Sound(
            _label_of(_text_of(x, "instrument-sound")),
            playback_name=re.sub(r" ?\(.*\)$", "", _text_of(x, "instrument-name")),
        )
        for x in entry.findall("score-instrument")
    }
    for midi in entry.findall("midi-instrument"):
        program, key = (int(_text_of(midi, x) or 0) for x in ("midi-program", "midi-unpitched"))
        sounds[midi.get("id", "")] = sounds.get(midi.get("id", ""), Sound())._replace(
            program=program - 1 if 1 <= program <= 128 else None,
            drum_key=key - 1 if 1 <= key <= 128 else None,
        )
    return sounds or {"": Sound()}


def _kind(name: str) -> str:
    """Return what a name means, such as `flute`, `voice` or `a piano`, or an empty string."""
    said = read_name(name)
    if said.struck or said.instruments:
        return said.struck or said.instruments[0]
    return "voice" if said.is_sung else "sustained" if said.sustained else ""


def _program_kind(program: int | None) -> str:
    """Return what a program means, as `_kind` does for a name."""
    if program in _SUNG_PROGRAMS:
        return "voice"
    return unsustained_kind("", program) or identify("", program).replace(AUTO, "")


def _named_part(title: str, sound: Sound, has_lyrics: bool) -> ScorePart:
    """Return a part with no notes, whose name and program say what the evidence does.

    That is its title, its <instrument-sound>, lyrics, its program, and last its playback name.
    """
    # Notation programs write a piano's program on any part.
    by_program = _program_kind(sound.program) if sound.program != _PIANO else ""
    others = [_kind(sound.label), "voice" * has_lyrics, by_program, _kind(sound.playback_name)]
    evidence = [_kind(title), *others, _program_kind(sound.program)]
    said, by_sound = read_name(title), _kind(sound.label)
    if said.is_weak:  # `Basses` may sing
        evidence.insert(0, "voice" * (has_lyrics or "voice" in (by_sound, by_program)))
    elif not said.struck and not said.instruments and _RANGE.search(title):  # `Soprano` may play
        evidence[:0] = "voice" * has_lyrics, by_sound * (by_sound in INSTRUMENTS)
    kind = next(filter(None, evidence), "")
    name, program = title.replace(_UNNAMED, ""), sound.program
    labels = (x for x in (sound.playback_name, sound.label, "Voice") if kind and _kind(x) == kind)
    is_clear = _kind(title) == kind or (name and not _kind(title) and kind == "voice")
    if not is_clear and (label := next(labels, "")):
        name = label if f" {name} ".lower() in f" {label} ".lower() else f"{name} {label}".strip()
    if kind == "voice":
        program = _CHOIR
    elif (kind in INSTRUMENTS or kind == "sustained") and _program_kind(program) != kind:
        is_fit = program is None or (kind == "sustained" and not unsustained_kind("", program))
        program = program if is_fit or program == 48 else program_for(kind)
    return ScorePart(name or title, program, kind == "voice", not unsustained_kind(name, program))


def _identity(sound: Sound) -> tuple[str, tuple[int, int] | None]:
    """Return a sound's instrument and size, which differ only where a player changes instrument."""
    name = next(filter(_kind, (sound.label, sound.playback_name)), "")
    return _kind(name), named_range(_kind(name), name)


def _is_wind(name: str) -> bool:
    return _kind(name) in INSTRUMENTS and INSTRUMENTS[_kind(name)].family != "string"


def _changes_in_words(marks: list[ScoreMark], first: Sound) -> Iterator[tuple[float, Sound]]:
    """Yield a wind player's changes such as `To Piccolo`, and returns by the first's name alone."""
    for mark in (x for x in marks if x.kind == "words"):
        found = _CHANGE.match(mark.text)
        sound = Sound(playback_name=found[1].strip(" ,:") if found else mark.text)
        if _is_wind(sound.playback_name) and (found or _identity(sound) == _identity(first)):
            yield mark.start, sound


def _set_drum_keys(title: str, sounds: dict[str, Sound], notes: list[ScoreNote]) -> None:
    """Give unpitched notes their keys: the file's, their drum's, or their place's in a kit."""
    keys = {key: x.drum_key for key, x in sounds.items() if x.drum_key is not None}
    used = {note.instrument for note in notes}
    for key, sound in sounds.items():
        named = drum_keys(sound.playback_name) or drum_keys(sound.label)
        if key not in keys and named and (key in used or "" in used):
            keys[key] = next((x for x in named if x not in keys.values()), named[0])
    usual = (*drum_keys(title), _SIDE_STICK if read_name(title).sustained else _SNARE)[0]
    is_kit = usual == _SNARE and not drum_keys(title) and len({x.pitch for x in notes}) > 1
    for note in notes:
        unnamed = _KIT.get(note.pitch, usual) if is_kit else keys.get(next(iter(sounds)), usual)
        note.pitch = keys.get(note.instrument, unnamed)


def parts_of(
    entry: Element,
    notes: list[ScoreNote],
    marks: list[ScoreMark],
    new_sounds: list[tuple[float, str]],
) -> Iterator[ScorePart]:
    """Yield a part for each instrument that plays the notes of a <score-part>.

    The notes and marks are in order, and `new_sounds` has the start of each <instrument-change>.
    """
    title = _text_of(entry, "part-name") or _text_of(entry, "part-name-display/display-text")
    title = re.sub(r"\b([^\W\d]{4,}) (?=\1\b)", "", title)  # as in `Tuba Tuba`
    sounds = _sounds_of(entry)
    first = next(iter(sounds.values()))
    pitched = [note for note in notes if "unpitched" not in note.signs]
    has_lyrics = sum("lyric" in note.signs for note in notes) > len(notes) / 3
    main = _named_part(title, first, has_lyrics)
    if not _identity(first)[0]:
        first = Sound(playback_name=main.name)
    changes = [(start, Sound(_label_of(sound_id))) for start, sound_id in new_sounds]
    if _is_wind(main.name) and not changes and len(sounds) == 1:
        changes = list(_changes_in_words(marks, first))
    by_sound: dict[Sound, list[ScoreNote]] = defaultdict(list)
    coming, current = sorted(changes, key=lambda change: change[0])[::-1], None
    if len(sounds) == 1 and not changes:
        by_sound[first], pitched = pitched, []
    for note in pitched:
        while coming and coming[-1][0] < note.start + 1e-4:
            current = coming.pop()[1]
        by_sound[current or sounds.get(note.instrument, first)].append(note)
    parts = {_identity(first): main}
    for sound, own in by_sound.items():
        identity = _identity(sound)
        # A singer's sound is changed for playback alone, and so is a violin's for pizzicato.
        if main.is_sung or identity[0] in ("", "sustained", "pizzicato"):
            identity = _identity(first)
        if identity not in parts:
            parts[identity] = part = _named_part("", sound, False)
            part.name += f" ({main.name})"
        parts[identity].notes += own
    if unpitched := [note for note in notes if "unpitched" in note.signs]:
        _set_drum_keys(main.name, sounds, unpitched)
        is_alone = len(unpitched) == len(notes)
        name = (title or main.name) if is_alone else f"{main.name} unpitched"
        parts["unpitched", None] = ScorePart(name, first.program, False, False, True, unpitched)
    for part in (x for x in parts.values() if x.notes):
        # An unknown instrument on two staves is a keyboard.
        is_known = part.is_sung or identify(part.name, part.program) != AUTO
        part.can_swell &= is_known or len({note.staff for note in part.notes}) == 1
        part.marks = marks
        yield part


def name_apart(parts: list[ScorePart]) -> None:
    """Number the parts that share a name."""
    counts = Counter(part.name.casefold() for part in parts)
    taken, numbers = set(counts), Counter[str]()
    for part in (x for x in parts if counts[x.name.casefold()] > 1):
        shared, name = part.name or "Part", part.name
        form = "{} ({})" if re.search(r"(\d|\b[IV]+)\W*$", shared) else "{} {}"
        while name.casefold() in taken:
            numbers[shared] += 1
            name = form.format(shared, numbers[shared])
        taken.add(name.casefold())
        part.name = name
