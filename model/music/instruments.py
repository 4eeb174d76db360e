"""Lists MID-FiLD's 18 instruments, and recognises them from a track's name or program."""

import functools
from typing import NamedTuple

from .names import named_range, read_name

AUTO = "auto"


class Instrument(NamedTuple):
    family: str
    lowest: int  # sounding pitches, over every size of the instrument
    highest: int


INSTRUMENTS = {
    "bamboo_flute": Instrument("woodwind", 50, 103),
    "bassoon": Instrument("woodwind", 22, 77),
    "brass_ensemble": Instrument("brass", 24, 91),
    "clarinet": Instrument("woodwind", 34, 98),
    "fiddle": Instrument("string", 55, 103),
    "flute": Instrument("woodwind", 48, 108),
    "horn": Instrument("brass", 33, 82),
    "oboe": Instrument("woodwind", 52, 94),
    "sax": Instrument("woodwind", 34, 92),
    "string_cello": Instrument("string", 36, 88),
    "string_double_bass": Instrument("string", 24, 72),
    "string_viola": Instrument("string", 48, 96),
    "string_violin": Instrument("string", 55, 105),
    "trombone": Instrument("brass", 28, 79),
    "trumpet": Instrument("brass", 52, 91),
    "tuba": Instrument("brass", 22, 72),
    "whistle": Instrument("woodwind", 55, 108),
    "woodwind_ensemble": Instrument("woodwind", 24, 108),
}
_WITHOUT_VIBRATO = "horn", "trombone", "tuba", "brass_ensemble", "clarinet"
INSTRUMENT_NAMES = tuple(INSTRUMENTS)

# General MIDI programs, counted from 0.
_PROGRAMS = {
    40: "string_violin",
    41: "string_viola",
    42: "string_cello",
    43: "string_double_bass",
    56: "trumpet",
    57: "trombone",
    58: "tuba",
    59: "trumpet",
    60: "horn",
    **dict.fromkeys((61, 62, 63), "brass_ensemble"),
    **dict.fromkeys((64, 65, 66, 67), "sax"),
    **dict.fromkeys((68, 69, 111), "oboe"),
    70: "bassoon",
    71: "clarinet",
    **dict.fromkeys((72, 73), "flute"),
    **dict.fromkeys((74, 78, 79), "whistle"),
    **dict.fromkeys((75, 76, 77), "bamboo_flute"),
    110: "fiddle",
}
# Samplers switch articulations by program, so in live MIDI only these few are believed.
BELIEVED_PROGRAMS = (45, 46, 47)
_UNSUSTAINED_PROGRAMS = {
    "a piano": range(8),
    "tuned percussion": range(8, 16),
    "a guitar": range(24, 32),
    "a plucked bass": range(32, 40),
    "pizzicato": (45,),
    "a harp": (46,),
    "percussion": (47, 55, *range(112, 120)),
    "a plucked instrument": range(104, 109),
    "a sound effect": range(120, 128),
}

# Libraries stretch their ranges a little.
_MARGIN_BELOW, _MARGIN_ABOVE = 5, 10
_ANY_RANGE = (24, 108)


def instrument_named(name: str) -> str | None:
    """Return the instrument that a track name most likely means, or None."""
    return next(iter(read_name(name).instruments), None)


def identify(name: str = "", program: int | None = None) -> str:
    """Return the instrument that a track's name, or else its program, means; `auto` for none."""
    return instrument_named(name) or _PROGRAMS.get(-1 if program is None else program, AUTO)


def program_for(instrument: str) -> int:
    """Return the instrument's General MIDI program, or a string section's where none fits."""
    return next((program for program, name in _PROGRAMS.items() if name == instrument), 48)


def is_sustained_name(name: str) -> bool:
    """Return whether a track name means an instrument that can sustain and swell."""
    return read_name(name).sustained


def is_drums_name(name: str) -> bool:
    """Return whether a track name means unpitched percussion."""
    return read_name(name).struck == "drums"


def unsustained_kind(name: str = "", program: int | None = None) -> str | None:
    """Return what the name or program means (`a piano`) if that cannot swell, or else None."""
    parsed = read_name(name)
    if parsed.struck:
        return parsed.struck
    # DAWs write program 0 on any track, so a name outranks it.
    if parsed.sustained and program != 45:
        return None
    return next((kind for kind, among in _UNSUSTAINED_PROGRAMS.items() if program in among), None)


@functools.lru_cache(maxsize=4096)
def playing_range(instrument: str, name: str = "", with_margins: bool = True) -> tuple[int, int]:
    """Return the instrument's lowest and highest pitch, by default with a margin on each side.

    The track's name may narrow it by giving a size, such as piccolo.
    """
    if instrument not in INSTRUMENTS:
        return _ANY_RANGE
    named = read_name(name).instruments
    # "Celli + Basses" plays the notes of both.
    ranges = [
        named_range(each, name) or (INSTRUMENTS[each].lowest, INSTRUMENTS[each].highest)
        for each in (named if instrument in named else [instrument])
    ]
    lowest, highest = min(low for low, _ in ranges), max(high for _, high in ranges)
    return lowest - with_margins * _MARGIN_BELOW, highest + with_margins * _MARGIN_ABOVE


def uses_vibrato(instrument: str, name: str) -> bool:
    """Return whether the instrument's players use vibrato. For an unknown one the name decides."""
    parsed = read_name(name)
    if parsed.is_short or parsed.is_rolled:
        return False
    if instrument in INSTRUMENTS:
        return instrument not in _WITHOUT_VIBRATO
    return parsed.is_strings or not (parsed.sustained or parsed.struck)
