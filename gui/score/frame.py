"""Paints what surrounds the music: the ruler of bars, and the tracks' names and axes."""

from functools import cache, partial

from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QFont, QPainter

from ...model.curves.levels import value_of
from ...model.music.lanes import FURTHER_LANES
from ...model.music.markings import LEVEL_NAMES
from ..theme import colour
from .geometry import LOW_ROW, NAMES_WIDTH, RULER_HEIGHT, Geometry, y_of
from .scene import Row, Scene
from .tiles import axis_levels, bar_step, paint_cached

_AXIS_WIDTH = 28
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@cache
def font(size: int, is_bold: bool = False, is_music: bool = False) -> QFont:
    """Return a cached font of that pixel size. `is_music` gives a serif italic, for dynamics."""
    made = QFont()
    if is_music:
        made.setFamilies(["Times New Roman", "DejaVu Serif", "serif"])
        made.setItalic(True)
    made.setPixelSize(size)
    made.setBold(is_bold)
    return made


def draw_text(
    painter: QPainter, box: QRectF, text: str, shade: str, align: Qt.AlignmentFlag = LEFT
) -> None:
    """Draw text in `box` in the named colour, with an ellipsis if it is too long."""
    painter.setPen(colour(shade))
    fitted = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, align, fitted)


def paint_ruler(painter: QPainter, view: Geometry, scene: Scene) -> None:
    """Paint the ruler's bar ticks, bar numbers and section markers."""
    layout, middle = scene.piece_layout, RULER_HEIGHT / 2
    painter.fillRect(QRectF(NAMES_WIDTH, 0, view.width, RULER_HEIGHT), colour("raised"))
    first, stop = layout.bars_s.searchsorted(view.times_s)
    numbered, ticked = (bar_step(layout, view.pixels_per_s, gap) for gap in (34, 7))
    painter.setFont(font(11))
    for index in range(max(first - 1, 0) // numbered * numbered, stop, ticked):
        x, is_numbered = round(view.x_of(float(layout.bars_s[index]))), index % numbered == 0
        painter.setPen(colour("faint"))
        painter.drawLine(
            QLineF(x, middle + 2 if is_numbered else RULER_HEIGHT - 5, x, RULER_HEIGHT - 1)
        )
        if is_numbered and index < len(layout.bars) - 1:
            painter.setPen(colour("text"))
            painter.drawText(QPointF(x + 4, RULER_HEIGHT - 6), str(index + 1))
    painter.setFont(font(10, is_bold=True))
    xs = view.x_of(layout.tempo.seconds([beats for beats, _ in scene.section_markers])).tolist()
    ends = [*xs[1:], view.x_of(layout.end_s)]
    for x, end, (_, text) in zip(xs, ends, scene.section_markers, strict=False):
        if end > NAMES_WIDTH and x < view.width and end - x > 3:
            flag = QRectF(QPointF(max(x, NAMES_WIDTH), 2), QPointF(end - 2, middle - 2))
            painter.fillRect(flag, colour("edge"))
            draw_text(painter, flag.adjusted(5, 0, 0, 0), text, "dim")


def paint_name(painter: QPainter, row: Row, box: QRectF, is_chosen: bool) -> None:
    """Paint the header to the left of a row, from the pixmap cache where possible."""
    cache_key = row.name, row.caption, row.lead, row.shade, bool(row.curve), is_chosen
    target = QRectF(0, box.top(), NAMES_WIDTH, box.height())
    paint_cached(painter, target, cache_key, partial(_paint_header, row, box.height(), is_chosen))


def _paint_header(row: Row, height: float, is_chosen: bool, painter: QPainter) -> None:
    """Paint a row's header at the origin: colour stripe, name, caption and dynamics axis."""
    header = QRectF(0, 0, NAMES_WIDTH, height)
    painter.fillRect(header.adjusted(0, 0, 1, 1), colour("hover" if is_chosen else "window"))
    painter.fillRect(QRectF(0, header.bottom() - 1, NAMES_WIDTH, 1), colour("raised"))
    stripe = QRectF(0, header.top(), 5 if is_chosen else 3, header.height() - 1)
    painter.fillRect(stripe, colour(row.shade))
    has_caption = header.height() >= LOW_ROW
    line = QRectF(13, header.center().y() - (16 if has_caption else 8), 0, 16)
    line.setRight(NAMES_WIDTH - (_AXIS_WIDTH if axis_levels(height) else 4))
    painter.setFont(font(12 if has_caption else 11, is_bold=has_caption))
    draw_text(painter, line, row.name, "dim" if row.shade == "faint" else "text")
    beside = line.adjusted(painter.fontMetrics().horizontalAdvance(row.name) + 6, 0, 0, 0)
    painter.setFont(font(10))
    if has_caption:
        shade = "accent" if row.lead else "dim"
        draw_text(painter, line.translated(0, 16), row.lead or row.caption, shade)
    else:
        short = row.lead.replace("Follows", "←").replace("Your curve leads", "leads")
        draw_text(painter, beside, short, "accent", RIGHT)
    painter.setFont(font(9, is_music=True))
    for level in axis_levels(height) if row.curve and row.shade not in FURTHER_LANES else ():
        y = y_of(header, float(value_of(level)))
        label = QRectF(NAMES_WIDTH - _AXIS_WIDTH, y - 8, _AXIS_WIDTH - 5, 14)
        draw_text(
            painter, label, LEVEL_NAMES[level], "dim" if row.owner is None else "faint", RIGHT
        )
