"""Formats names, levels and counts for display."""

from ..model.music.markings import LEVEL_NAMES


def display_name(name: str) -> str:
    """Return an identifier as display text: "string_double_bass" becomes "Double bass"."""
    return name.removeprefix("string_").replace("_", " ").capitalize()


def display_lookahead(value: str) -> str:
    """Return a look-ahead as display text: "500ms" becomes "500 ms", and "0" becomes "Off"."""
    amount = value.rstrip("abemrst")
    return f"{amount} {value.removeprefix(amount)}" if value != "0" else "Off"


def level_name(level: float) -> str:
    """Return the dynamic marking, ppp to fff, that is nearest to a level from 1 to 8."""
    return LEVEL_NAMES[min(max(round(level), 1), 8)]


def counted(count: int, noun: str) -> str:
    """Return the count with its noun, such as "1 bar" or "3 bars"."""
    return f"{count} {noun}{'s' * (count != 1)}"
