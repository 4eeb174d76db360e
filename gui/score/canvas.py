"""The scrolling, zooming picture of the piece. It paints only what is in view."""

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QPainter, QPaintEvent, QPen, QResizeEvent, QWheelEvent
from PyQt6.QtWidgets import QAbstractScrollArea, QScrollBar, QWidget

from ...model.curves.performance import Performance
from ...model.music.direction import Direction
from ...model.music.piece import Piece
from ...model.music.selection import Selection
from ...model.music.steering import Mark
from ..theme import colour
from ..words import counted
from .frame import font, paint_name, paint_ruler, write
from .geometry import (
    CONDUCTOR,
    MARGIN,
    NAMES_WIDTH,
    ROW_HEIGHTS,
    ROWS_TOP,
    RULER_HEIGHT,
    Geometry,
)
from .gestures import LineDrag, owner_of
from .pencil import Stroke
from .scene import PieceLayout, Scene
from .signs import Signs
from .tiles import paint_row, polygon

_CLOSEST_PIXELS_PER_S = 600.0
_NOTCH = 120  # of a mouse wheel, in Qt's units


class Canvas(QAbstractScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.view = Geometry()
        self.scene = Scene(PieceLayout(Piece()), Direction(), Performance())
        self.selection = Selection()
        self.pull: LineDrag | None = None  # under the mouse, or being dragged
        self.stroke: Stroke | None = None  # of the pencil, while it is drawn
        self.labels: list[tuple[QRectF, Mark]] = []  # where each mark was last painted
        self.chosen_mark: Mark | None = None
        self.mark_to_beats: float | None = None  # where it is being dragged
        self.empty_hint = ""
        self._playhead_s: float | None = None
        self._turned = 0
        self.paper = QWidget()
        self.paper.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.paper.setMouseTracking(True)
        self.setViewport(self.paper)
        self.along, self.down = QScrollBar(), QScrollBar()
        self.setHorizontalScrollBar(self.along)
        self.setVerticalScrollBar(self.down)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setObjectName("canvas")
        self.setAccessibleName("The score")

    def show_music(self, piece: Piece, direction: Direction, performance: Performance) -> bool:
        """Whether any of it is new."""
        old = self.scene
        is_same_piece = piece is old.sheet.piece
        if is_same_piece and direction is old.direction and performance is old.performance:
            return False
        self.scene = Scene(
            old.sheet if is_same_piece else PieceLayout(piece), direction, performance
        )
        if not is_same_piece:
            ids = tuple(each for each in self.selection.track_ids if each in self.scene.sheet.ids)
            # Bars whose tracks have all gone must not turn into bars of the whole ensemble.
            is_lost = self.selection.track_ids and not ids
            self.selection = Selection() if is_lost else self.selection._replace(track_ids=ids)
            if self.scene.sheet.ids != old.sheet.ids:
                self.pull = None
            self._fit_scroll_bars()
        # Until its curves come, a drag shows only in its own row.
        if not (self.pull and self.pull.levels and performance is old.performance):
            self.paper.update()
        return True

    def show_playhead(self, time_s: float | None) -> None:
        """The page turns when the playhead runs off it, but not if the user has looked away."""
        before_s, self._playhead_s = self._playhead_s, time_s
        scale = self.view.pixels_per_s
        if len({None if at_s is None else int(at_s * scale) for at_s in (before_s, time_s)}) == 1:
            return
        first_s, last_s = self.view.times_s
        was_in_view = before_s is None or first_s <= before_s <= last_s
        if time_s is not None and was_in_view and not first_s <= time_s <= last_s and not self.pull:
            self.along.setValue(int(time_s * self.view.pixels_per_s))
        self.paper.update()

    def zoom(self, factor: float, about_x: float | None = None) -> None:
        """0 shows the whole piece."""
        view, sheet = self.view, self.scene.sheet
        if about_x is None:
            middle = (NAMES_WIDTH + view.width) / 2
            start = view.x_of(sheet.seconds(self.selection.span[0])) if self.selection.span else 0
            about_x = start if NAMES_WIDTH < start < view.width else middle
        time_s = view.time_at(about_x)
        whole = max(view.width - NAMES_WIDTH - 2 * MARGIN, 1) / sheet.end_s
        view.pixels_per_s = min(max(view.pixels_per_s * factor, whole), _CLOSEST_PIXELS_PER_S)
        self._fit_scroll_bars()
        self.along.setValue(round(view.left + view.x_of(time_s) - about_x))

    def grow_rows(self, steps: int) -> None:
        view = self.view
        index = min(max(ROW_HEIGHTS.index(view.row_height) + steps, 0), len(ROW_HEIGHTS) - 1)
        rows_above, view.row_height = view.top / view.row_height, ROW_HEIGHTS[index]
        self._fit_scroll_bars()
        self.down.setValue(round(rows_above * view.row_height))

    def _fit_scroll_bars(self) -> None:
        view, sheet = self.view, self.scene.sheet
        view.width, view.height = self.paper.width(), self.paper.height()
        length = round(sheet.end_s * view.pixels_per_s) + 2 * MARGIN
        for bar, whole, page in (
            (self.along, length, view.width - NAMES_WIDTH),
            (self.down, len(sheet.ids) * view.row_height, view.height - ROWS_TOP),
        ):
            bar.setRange(0, max(whole - page, 0))
            bar.setPageStep(max(page, 1))
            bar.setSingleStep(24)
        self.paper.update()

    def resizeEvent(self, _: QResizeEvent | None) -> None:
        self._fit_scroll_bars()

    def scrollContentsBy(self, _: int, __: int) -> None:
        self.view.left, self.view.top = self.along.value(), self.down.value()
        self.paper.update()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        assert event
        turn, keys = event.angleDelta().y() or event.angleDelta().x(), event.modifiers()
        if keys & Qt.KeyboardModifier.ControlModifier:
            self.zoom(1.25 ** (turn / _NOTCH), max(event.position().x(), NAMES_WIDTH))
        elif keys & Qt.KeyboardModifier.AltModifier:
            self._turned += turn  # a trackpad turns by a little at a time
            steps = int(self._turned / _NOTCH)
            self._turned -= steps * _NOTCH
            self.grow_rows(steps)
        elif keys & Qt.KeyboardModifier.ShiftModifier:
            self.along.setValue(self.along.value() - turn)
        else:
            super().wheelEvent(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        assert event
        view, sheet = self.view, self.scene.sheet
        with QPainter(self.paper) as painter:
            if not sheet.ids:
                painter.fillRect(self.paper.rect(), colour("well"))
                painter.setPen(colour("dim"))
                painter.drawText(self.paper.rect(), Qt.AlignmentFlag.AlignCenter, self.empty_hint)
                return
            below = QRectF(0, view.box(len(sheet.ids)).top(), view.width, view.height)
            painter.fillRect(below, colour("window"))
            signs = Signs(painter, view, self.scene)
            for index in (*view.visible(len(sheet.ids)), CONDUCTOR):  # rows slide under it
                if view.box(index).intersects(QRectF(event.rect())):
                    self._paint_row(painter, signs, index)
            painter.setClipRect(QRectF(NAMES_WIDTH, 0, view.width, view.height))
            if event.rect() == self.paper.rect():
                self.labels = signs.labels
            self._paint_chosen_mark(painter)
            if event.rect().top() < RULER_HEIGHT:
                paint_ruler(painter, view, self.scene)
            self._paint_selection(painter, signs, QRectF(0, 0, 0, RULER_HEIGHT + 1), 0.3)
            if self._playhead_s is not None:
                x = view.x_of(self._playhead_s)
                painter.fillRect(QRectF(x - 0.75, 0, 1.5, view.height), colour("light"))
            painter.setClipping(False)
            painter.fillRect(QRectF(0, ROWS_TOP - 1, view.width, 1), colour("edge"))
            self._paint_corner(painter)

    def _paint_row(self, painter: QPainter, signs: Signs, index: int) -> None:
        sheet, box = self.scene.sheet, self.view.box(index)
        row = self.scene.row(owner_of(sheet, index))
        painter.setClipping(False)
        paint_name(painter, row, box, row.whose in self.selection.track_ids)
        painter.setClipRect(box)
        paint_row(painter, self.view, sheet, row, box)
        if self.selection.covers(row.whose):
            self._paint_selection(painter, signs, box, 0.06)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        signs.paint(row, box)
        if self.pull and self.pull.index == index and not self.pull.is_locked:
            self._paint_pull(painter, self.pull, box)
        if self.stroke and self.stroke.index == index:
            painter.setPen(QPen(colour("own"), 1.5))
            painter.drawPolyline(polygon(*self.stroke.outline(self.view)))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def _paint_chosen_mark(self, painter: QPainter) -> None:
        painter.setPen(QPen(colour("accent"), 1.5))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for plate, mark in self.labels:
            if mark == self.chosen_mark and plate.width():
                ends_s = self.scene.sheet.tempo.seconds(
                    (mark.beats, mark.beats if self.mark_to_beats is None else self.mark_to_beats)
                )
                painter.drawRoundedRect(
                    plate.translated((ends_s[1] - ends_s[0]) * self.view.pixels_per_s, 0), 3, 3
                )

    def _paint_selection(self, painter: QPainter, signs: Signs, box: QRectF, alpha: float) -> None:
        if self.selection.span:
            band = signs.across(self.selection.span, box)
            painter.fillRect(band, colour("accent", alpha))
            for x in {band.left(), band.right()}:
                painter.fillRect(QRectF(x, band.top(), 1, box.height()), colour("accent", 0.7))

    def _paint_pull(self, painter: QPainter, pull: LineDrag, box: QRectF) -> None:
        xs, ys = pull.outline(self.scene.sheet, self.view)
        if len(xs) < 2:
            return
        painter.setPen(QPen(colour("text", 0.9), 1.5))
        painter.drawPolyline(polygon(xs, ys))
        grip = QPointF(pull.grip.x(), ys[abs(xs - pull.grip.x()).argmin()])
        painter.setBrush(colour("text"))
        painter.drawEllipse(grip, 3, 3)
        painter.setFont(font(13, is_bold=True, is_music=True))
        top = grip.y() - 22 if grip.y() - 22 > box.top() else grip.y() + 4
        write(painter, QRectF(grip.x() + 12, top, 60, 18), pull.reading, "text")

    def _paint_corner(self, painter: QPainter) -> None:
        corner = QRectF(0, 0, NAMES_WIDTH, RULER_HEIGHT)
        painter.fillRect(corner, colour("window"))
        sheet = self.scene.sheet
        minutes, seconds = divmod(round(sheet.end_s), 60)
        tracks, bars = counted(len(sheet.ids), "track"), counted(len(sheet.bars) - 1, "bar")
        painter.setFont(font(10))
        size = f"{tracks} · {bars} · {minutes}:{seconds:02}"
        write(painter, corner.adjusted(13, 0, -4, 0), size, "dim")
