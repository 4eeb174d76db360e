"""Names the player's inputs in order. A model file's weights are matched to them by name."""

from .features import LABELS

LABEL = "is "
_PAST, _AHEAD = ("short past", "middle past", "long past"), ("next", "soon", "later", "latest")

INPUT_NAMES = (
    *("velocity", "velocity accent", "velocity rise", "sounds"),
    *("note age", "rest age", "phrase age", "passage age"),
    *("attack", "early note", "young note", "entry", "early phrase", "breath", "bow"),
    *("pitch", "register", "voices", "interval", "interval before"),
    *("pace", "pace before", "rest before"),
    *(f"pitch over {window}" for window in _PAST),
    *(f"onsets {window}" for window in _PAST),
    *(f"sounded {window}" for window in _PAST[1:]),
    *("horizon", "end known", "length", "time left", "rest after", "time to close", "next length"),
    *("release", "late note", "share gone", "breathing space"),
    *("next interval", "interval after", "close known", "closing", "late phrase"),
    *("finish known", "finishing"),
    *(f"{what} {window}" for what in ("pitch", "onsets", "sounded") for window in _AHEAD),
    *("mood movement", "mood attack", "mood taper", "mood peak"),
    *(LABEL + label for label in LABELS),
)
