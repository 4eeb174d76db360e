"""Names and levels as the user reads them."""

from ..model.music.markings import LEVEL_NAMES


def spoken(name: str) -> str:
    return name.removeprefix("string_").replace("_", " ").capitalize()


def spoken_lookahead(value: str) -> str:
    amount = value.rstrip("abemrst")
    return f"{amount} {value.removeprefix(amount)}" if value != "0" else "Off"


def level_name(level: float) -> str:
    """The nearest marking."""
    return LEVEL_NAMES[min(max(round(level), 1), 8)]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
