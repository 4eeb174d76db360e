"""What stands around the music: the ruler of bars, and the tracks' names with their axis."""

from functools import cache, partial

from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QFont, QPainter

from ...model.curves.levels import value_of
from ...model.music.markings import LEVEL_NAMES
from ..theme import colour
from .geometry import NAMES_WIDTH, RULER_HEIGHT, Geometry, y_of
from .scene import Row, Scene
from .tiles import axis_levels, bar_step, paint_kept

_AXIS_WIDTH = 28
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@cache
def font(size: int, is_bold: bool = False, is_music: bool = False) -> QFont:
    """Dynamics are set in a serif italic, as in print."""
    made = QFont()
    if is_music:
        made.setFamilies(["Times New Roman", "DejaVu Serif", "serif"])
        made.setItalic(True)
    made.setPixelSize(size)
    made.setBold(is_bold)
    return made


def write(
    painter: QPainter, box: QRectF, text: str, shade: str, align: Qt.AlignmentFlag = LEFT
) -> None:
    painter.setPen(colour(shade))
    fitted = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
    painter.drawText(box, align, fitted)


def paint_ruler(painter: QPainter, view: Geometry, scene: Scene) -> None:
    sheet, middle = scene.sheet, RULER_HEIGHT / 2
    painter.fillRect(QRectF(NAMES_WIDTH, 0, view.width, RULER_HEIGHT), colour("raised"))
    first, stop = sheet.bars_s.searchsorted(view.times_s)
    numbered, ticked = (bar_step(sheet, view.pixels_per_s, gap) for gap in (34, 7))
    painter.setFont(font(11))
    for index in range(max(first - 1, 0) // numbered * numbered, stop, ticked):
        x, is_numbered = round(view.x_of(float(sheet.bars_s[index]))), index % numbered == 0
        painter.setPen(colour("faint"))
        painter.drawLine(
            QLineF(x, middle + 2 if is_numbered else RULER_HEIGHT - 5, x, RULER_HEIGHT)
        )
        if is_numbered and index < len(sheet.bars) - 1:
            painter.setPen(colour("text"))
            painter.drawText(QPointF(x + 4, RULER_HEIGHT - 6), str(index + 1))
    painter.setFont(font(10, is_bold=True))
    xs = view.x_of(sheet.tempo.seconds([beats for beats, _ in scene.signposts])).tolist()
    ends = [*xs[1:], view.x_of(sheet.end_s)]
    for x, end, (_, text) in zip(xs, ends, scene.signposts, strict=False):
        if end > NAMES_WIDTH and x < view.width and end - x > 3:
            flag = QRectF(QPointF(max(x, NAMES_WIDTH), 2), QPointF(end - 2, middle - 2))
            painter.fillRect(flag, colour("edge"))
            write(painter, flag.adjusted(5, 0, 0, 0), text, "dim")


def paint_name(painter: QPainter, row: Row, box: QRectF, is_chosen: bool) -> None:
    look = row.name, row.caption, row.shade, row.whose is None, bool(row.curve), is_chosen
    place = QRectF(0, box.top(), NAMES_WIDTH, box.height())
    paint_kept(painter, place, look, partial(_paint_plate, row, box.height(), is_chosen))


def _paint_plate(row: Row, height: float, is_chosen: bool, painter: QPainter) -> None:
    plate = QRectF(0, 0, NAMES_WIDTH, height)
    painter.fillRect(plate.adjusted(0, 0, 1, 1), colour("hover" if is_chosen else "window"))
    painter.fillRect(QRectF(0, plate.bottom() - 1, NAMES_WIDTH, 1), colour("raised"))
    stripe = QRectF(0, plate.top(), 5 if is_chosen else 3, plate.height() - 1)
    painter.fillRect(stripe, colour(row.shade))
    has_caption = plate.height() >= 36
    line = QRectF(13, plate.center().y() - (16 if has_caption else 8), 0, 16)
    line.setRight(NAMES_WIDTH - _AXIS_WIDTH)
    painter.setFont(font(12 if has_caption else 11, is_bold=has_caption))
    write(painter, line, row.name, "dim" if row.why_alone else "text")
    if has_caption:
        painter.setFont(font(10))
        write(painter, line.translated(0, 16), row.caption, "dim")
    painter.setFont(font(9, is_music=True))
    for level in axis_levels(height) if row.curve else ():
        y = y_of(plate, float(value_of(level)))
        label = QRectF(NAMES_WIDTH - _AXIS_WIDTH, y - 8, _AXIS_WIDTH - 5, 14)
        write(painter, label, LEVEL_NAMES[level], "dim" if row.whose is None else "faint", RIGHT)
