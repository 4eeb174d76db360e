"""The colours and style sheet, and helpers that make styled labels and buttons."""

from functools import cache
from pathlib import Path
from string import Template

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QIcon, QPalette
from PyQt6.QtWidgets import QApplication, QLabel, QPushButton

from ..model.music.lanes import FURTHER_LANES

ASSETS = Path(__file__).parent / "assets"
COLOURS = {
    "window": "#17191e",
    "well": "#0e1013",
    "raised": "#23272f",
    "hover": "#2a2f38",
    "edge": "#363c48",
    "faint": "#59616f",
    "dim": "#939cab",
    "text": "#e4e7ec",
    "accent": "#f2a654",
    "tint": "#3d3023",
    "alarm": "#ff8a80",
    "light": "#6fdc9a",
    "conductor": "#15130f",
    "note": "#7f8da6",
    "locked": "#9db8e8",
    # Curves in the score, by family and by lane.
    "string": "#5fd3bc",
    "woodwind": "#8fb0ff",
    "brass": "#f0cf65",
    "unknown": "#b9c2d0",
    "own": "#e4e7ec",
    **{name: lane.colour for name, lane in FURTHER_LANES.items()},
}
# Where a curve comes from: its label, and its colour.
SOURCES = {
    "live": ("Live", COLOURS["accent"]),
    "memory": ("From memory", "#5fd3bc"),
    "lookahead": ("Look-ahead", "#8fb0ff"),
    "yours": ("Your own curve", COLOURS["text"]),
    "bypass": ("Bypassed", COLOURS["dim"]),
    "unsustained": ("Cannot swell, so left alone", COLOURS["dim"]),
}


@cache
def colour(name: str, alpha: float = 1.0) -> QColor:
    """Return the colour for a theme name or a hex code. It is cached, so never modify it."""
    found = QColor(COLOURS.get(name, name))
    found.setAlphaF(alpha)
    return found


def icon() -> QIcon:
    """Return Hairpin's application icon."""
    return QIcon(str(ASSETS / "icon.svg"))


def apply_theme(app: QApplication) -> None:
    """Apply Hairpin's style, palette, icon and style sheet to the application."""
    app.setStyle("Fusion")
    app.setPalette(QPalette(colour("raised"), colour("window")))
    app.setWindowIcon(icon())
    sheet = Template((ASSETS / "panel.qss").read_text("utf-8"))
    app.setStyleSheet(sheet.substitute(COLOURS, chevron=(ASSETS / "chevron.svg").as_posix()))


def label(text: str = "", style: str = "") -> QLabel:
    """Return a plain-text label, as names may look like markup. `style` is its style sheet id."""
    made = QLabel(text)
    made.setObjectName(style)
    made.setTextFormat(Qt.TextFormat.PlainText)
    return made


def button(
    text: str, tip: str, style: str = "", checkable: bool = False, key: str = ""
) -> QPushButton:
    """Return a button that takes focus only by Tab. `style` is its style sheet id.

    `key` is its keyboard shortcut, which the tip then names.
    """
    made = QPushButton(text)
    made.setObjectName(style)
    made.setToolTip(f"{tip} ({key})" if key else tip)
    made.setShortcut(key)
    made.setCheckable(checkable)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made


def escape_ampersands(text: str) -> str:
    """Double each ampersand, which in a menu or a button would mark a shortcut."""
    return text.replace("&", "&&")
