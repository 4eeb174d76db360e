"""Paints the score, and scrolls and zooms it."""

from dataclasses import replace

from PyQt6.QtCore import QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import QPainter, QPaintEvent, QPen, QResizeEvent, QWheelEvent
from PyQt6.QtWidgets import QAbstractScrollArea, QScrollBar, QWidget

from ...model.curves.performance import Performance
from ...model.music.direction import Direction
from ...model.music.piece import Piece
from ...model.music.selection import Selection
from ...model.music.steering import Mark
from ..theme import colour
from ..words import counted
from .drags import LineDrag, owner_of
from .frame import draw_text, font, paint_name, paint_ruler
from .geometry import (
    CONDUCTOR,
    MARGIN,
    NAMES_WIDTH,
    ROW_HEIGHTS,
    ROWS_TOP,
    RULER_HEIGHT,
    Geometry,
)
from .marks import MarkLayout, mark_layout
from .pencil import Stroke
from .scene import PieceLayout, Scene
from .steering_painter import SteeringPainter
from .tiles import changed_span_s, paint_row, polygon

_MAX_PIXELS_PER_S = 600.0
_HIGHEST_FITTED = 88
_NOTCH = 120  # of a mouse wheel, in Qt's units


class Canvas(QAbstractScrollArea):
    """A scrolling, zooming view of the ruler, conductor and tracks. It paints only what shows."""

    def __init__(self) -> None:
        super().__init__()
        self.view = Geometry()
        self.scene = Scene(PieceLayout(Piece()), Direction(), Performance())
        self.selection = Selection()
        self.line_drag: LineDrag | None = None  # under the mouse, or being dragged
        self.stroke: Stroke | None = None  # of the pencil, while it is drawn
        self.chosen_mark: Mark | None = None
        self.moved_mark: Mark | None = None  # the same, as it is being dragged
        self.empty_hint = ""
        self._playhead_s: float | None = None
        self._wheel_remainder = 0
        self._are_rows_fitted = True  # until the user chooses a height
        self._folded_s: tuple[float, float] | None = None  # only tracks that play then have a row
        self.surface = QWidget()
        self.surface.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.surface.setMouseTracking(True)
        self.setViewport(self.surface)
        self.h_scroll, self.down = QScrollBar(), QScrollBar()
        self.setHorizontalScrollBar(self.h_scroll)
        self.setVerticalScrollBar(self.down)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setObjectName("canvas")
        self.setAccessibleName("The score")

    @property
    def piece_layout(self) -> PieceLayout:
        return self.scene.piece_layout

    def show_music(self, piece: Piece, direction: Direction, performance: Performance) -> bool:
        """Show this piece, direction and performance. Return whether more than a nudge is new."""
        old = self.scene
        is_same_piece = piece is old.piece_layout.piece
        if is_same_piece and direction is old.direction and performance is old.performance:
            return False
        layout = old.piece_layout if is_same_piece else PieceLayout(piece)
        self.scene = Scene(layout, direction, performance, old.lane)
        if not is_same_piece:
            ids = tuple(each for each in self.selection.track_ids if each in layout.tracks)
            # Bars whose tracks have all gone must not turn into bars of the whole ensemble.
            is_lost = self.selection.track_ids and not ids
            self.selection = Selection() if is_lost else self.selection._replace(track_ids=ids)
            self._choose_rows(old.piece_layout.ids)
        drag, before = self.line_drag, old.direction
        undragged = direction.steered(replace(direction.steering, nudges=before.steering.nudges))
        if not (drag and drag.levels and is_same_piece and undragged == before):
            self.surface.update()
            return True
        if performance is old.performance:  # until its curves come, a drag shows in its own row
            self.scene.rows = old.rows
            return False
        # Only those columns are painted in which the drag has changed something.
        for index in (CONDUCTOR, *self.view.visible(len(layout.ids))):
            owner = owner_of(layout, index)
            curves = (scene.row(owner).every_curve for scene in (old, self.scene))
            for span_s in filter(None, map(changed_span_s, *curves)):
                self.surface.update(self.view.columns(index, *span_s))
            if owner in drag.owners:  # its row also shows where the drag lies
                self.surface.update(self.view.columns(index, *map(layout.seconds, drag.span)))
        return False

    def show_lane(self, lane: str) -> None:
        """Show that lane as each row's main curve."""
        old = self.scene
        self.scene = Scene(old.piece_layout, old.direction, old.performance, lane)
        self.surface.update()

    def fold(self, is_on: bool) -> None:
        """Hide the tracks that rest throughout the selected bars, or else the bars in view."""
        layout, bars = self.piece_layout, self.selection.bars
        span_s = (layout.seconds(bars[0]), layout.seconds(bars[1])) if bars else self.view.times_s
        if (folded_s := span_s if is_on else None) != self._folded_s:
            self._folded_s = folded_s
            self._choose_rows(layout.ids)

    def _choose_rows(self, before: list[str]) -> None:
        """Give a row to each track that is not folded away. `before` are those that had one."""
        layout = self.piece_layout
        sounding = self.scene.sounding_tracks(*self._folded_s) if self._folded_s else []
        kept = {*sounding, *self.selection.track_ids} if sounding else layout.tracks
        layout.ids = [key for key in layout.tracks if key in kept]
        if layout.ids != before:
            self.line_drag = None
        self._fit_scroll_bars()

    def fit(self) -> None:
        """Show the whole piece, in rows as high as lets them all show, within reason."""
        self._are_rows_fitted = True
        self.zoom(0)

    def show_playhead(self, time_s: float | None) -> None:
        """Move the playhead, or hide it with None. Scroll on if it has just left the view."""
        before_s, self._playhead_s = self._playhead_s, time_s
        scale = self.view.pixels_per_s
        if len({None if at_s is None else int(at_s * scale) for at_s in (before_s, time_s)}) == 1:
            return
        first_s, last_s = self.view.times_s
        was_in_view = before_s is None or first_s <= before_s <= last_s
        may_scroll = was_in_view and not self.line_drag
        if time_s is not None and may_scroll and not first_s <= time_s <= last_s:
            self.h_scroll.setValue(int(time_s * self.view.pixels_per_s))
        self.surface.update()

    def zoom(self, factor: float, about_x: float | None = None) -> None:
        """Scale time by `factor` around `about_x`, or the selection or centre. 0 fits the piece."""
        view, layout = self.view, self.piece_layout
        if about_x is None:
            middle = (NAMES_WIDTH + view.width) / 2
            start = view.x_of(layout.seconds(self.selection.span[0])) if self.selection.span else 0
            about_x = start if NAMES_WIDTH < start < view.width else middle
        time_s = view.time_at(about_x)
        whole = max(view.width - NAMES_WIDTH - 2 * MARGIN, 1) / layout.end_s
        view.pixels_per_s = min(max(view.pixels_per_s * factor, whole), _MAX_PIXELS_PER_S)
        self._fit_scroll_bars()
        self.h_scroll.setValue(round(view.left + view.x_of(time_s) - about_x))

    def grow_rows(self, steps: int) -> None:
        """Make the tracks' rows taller by that many preset sizes, or shorter if it is negative."""
        view = self.view
        heights = sorted({*ROW_HEIGHTS, view.row_height})
        index = min(max(heights.index(view.row_height) + steps, 0), len(heights) - 1)
        rows_above, view.row_height = view.top / view.row_height, heights[index]
        self._are_rows_fitted &= not steps
        self._fit_scroll_bars()
        self.down.setValue(round(rows_above * view.row_height))

    def _fit_scroll_bars(self) -> None:
        """Update the view's size, a fitted row's height and the scroll bars, and repaint."""
        view, layout = self.view, self.piece_layout
        view.width, view.height = self.surface.width(), self.surface.height()
        if self._are_rows_fitted:
            room = (view.height - ROWS_TOP) // max(len(layout.ids), 1)
            view.row_height = min(max(room, ROW_HEIGHTS[0]), _HIGHEST_FITTED)
        length = round(layout.end_s * view.pixels_per_s) + 2 * MARGIN
        for bar, whole, page in (
            (self.h_scroll, length, view.width - NAMES_WIDTH),
            (self.down, len(layout.ids) * view.row_height, view.height - ROWS_TOP),
        ):
            bar.setRange(0, max(whole - page, 0))
            bar.setPageStep(max(page, 1))
            bar.setSingleStep(24)
        self.surface.update()

    def resizeEvent(self, _: QResizeEvent | None) -> None:
        self._fit_scroll_bars()

    def scrollContentsBy(self, _: int, __: int) -> None:
        self.view.left, self.view.top = self.h_scroll.value(), self.down.value()
        self.surface.update()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        assert event
        turn, keys = event.angleDelta().y() or event.angleDelta().x(), event.modifiers()
        if keys & Qt.KeyboardModifier.ControlModifier:
            self.zoom(1.25 ** (turn / _NOTCH), max(event.position().x(), NAMES_WIDTH))
        elif keys & Qt.KeyboardModifier.AltModifier:
            self._wheel_remainder += turn  # a trackpad turns by a little at a time
            steps = int(self._wheel_remainder / _NOTCH)
            self._wheel_remainder -= steps * _NOTCH
            self.grow_rows(steps)
        elif keys & Qt.KeyboardModifier.ShiftModifier:
            self.h_scroll.setValue(self.h_scroll.value() - turn)
        else:
            super().wheelEvent(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        assert event
        view, layout = self.view, self.piece_layout
        with QPainter(self.surface) as painter:
            if not layout.ids:
                painter.fillRect(self.surface.rect(), colour("well"))
                painter.setPen(colour("dim"))
                painter.drawText(self.surface.rect(), Qt.AlignmentFlag.AlignCenter, self.empty_hint)
                return
            below = QRectF(0, view.box(len(layout.ids)).top(), view.width, view.height)
            painter.fillRect(below, colour("window"))
            steering_painter = SteeringPainter(painter, view, self.scene)
            for index in (*view.visible(len(layout.ids)), CONDUCTOR):  # last, so it is on top
                whole = view.box(index).toRect().adjusted(-NAMES_WIDTH, 0, 0, 0)
                if not (due := event.region().intersected(whole).boundingRect()).isEmpty():
                    self._paint_row(painter, steering_painter, index, due)
            painter.setClipRect(QRectF(NAMES_WIDTH, 0, view.width, view.height))
            if event.rect().top() < RULER_HEIGHT:
                paint_ruler(painter, view, self.scene)
            self._paint_selection(painter, steering_painter, QRectF(0, 0, 0, RULER_HEIGHT + 1), 0.3)
            if self._playhead_s is not None:
                x = view.x_of(self._playhead_s)
                painter.fillRect(QRectF(x - 0.75, 0, 1.5, view.height), colour("light"))
            painter.setClipping(False)
            painter.fillRect(QRectF(0, ROWS_TOP - 1, view.width, 1), colour("edge"))
            self._paint_corner(painter)

    def _paint_row(
        self, painter: QPainter, steering_painter: SteeringPainter, index: int, due: QRect
    ) -> None:
        """Paint one row: its name, notes, curves, selection, steering and any drag or stroke."""
        layout, box = self.piece_layout, self.view.box(index)
        row = self.scene.row(owner_of(layout, index))
        painter.setClipping(False)
        if due.left() < NAMES_WIDTH:
            paint_name(painter, row, box, row.owner in self.selection.track_ids)
        painter.setClipRect(box)
        paint_row(painter, self.view, layout, row, box, due)
        if self.selection.covers(row.owner):
            self._paint_selection(painter, steering_painter, box, 0.06)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        steering_painter.paint(row, box)
        if row.owner in self.scene.marks:
            self._paint_marks(painter, index, due)
        if self.line_drag and self.line_drag.index == index and not self.line_drag.is_locked:
            self._paint_line_drag(painter, self.line_drag, box)
        if self.stroke and row.owner in self.stroke.track_ids:
            painter.setPen(QPen(colour("own"), 1.5))
            painter.drawPolyline(polygon(*self.stroke.outline(self.view, box)))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def marks_in(self, index: int) -> tuple[MarkLayout, QPointF]:
        """Return the layout of a row's marks, and the point of the view from which it counts."""
        view, layout, box = self.view, self.piece_layout, self.view.box(index)
        marks = self.scene.marks.get(owner_of(layout, index), ())
        origin = QPointF(view.x_of(0.0), box.top())
        return mark_layout(marks, layout.tempo, view.pixels_per_s, box.height()), origin

    def _paint_marks(self, painter: QPainter, index: int, due: QRect) -> None:
        """Paint a row's marks, and outline the clicked one where it is being dragged to."""
        marks, origin = self.marks_in(index)
        painter.translate(origin)
        marks.paint(painter, due.left() - origin.x(), due.right() - origin.x())
        for box, mark in marks.boxes if self.chosen_mark else ():
            if mark == self.chosen_mark and box.width():
                places = [(x.beats, x.to_beats or x.beats) for x in (mark, self.moved_mark or mark)]
                before_s, now_s = self.piece_layout.tempo.seconds(places)
                left, right = (now_s - before_s) * self.view.pixels_per_s
                painter.setPen(QPen(colour("accent"), 1.5))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(box.adjusted(left, 0, right, 0), 3, 3)
        painter.translate(-origin)

    def _paint_selection(
        self, painter: QPainter, steering_painter: SteeringPainter, box: QRectF, alpha: float
    ) -> None:
        """Tint the selected time span within `box`, and draw a line at each of its ends."""
        if self.selection.span:
            band = steering_painter.span_rect(self.selection.span, box)
            painter.fillRect(band, colour("accent", alpha))
            for x in {band.left(), band.right()}:
                painter.fillRect(QRectF(x, band.top(), 1, box.height()), colour("accent", 0.7))

    def _paint_line_drag(self, painter: QPainter, line_drag: LineDrag, box: QRectF) -> None:
        """Paint a drag's preview curve, its handle, and the dynamic that it has reached."""
        xs, ys = line_drag.outline(self.piece_layout, self.view)
        if len(xs) < 2:
            return
        painter.setPen(QPen(colour("text", 0.9), 1.5))
        painter.drawPolyline(polygon(xs, ys))
        grip = QPointF(line_drag.grip.x(), ys[abs(xs - line_drag.grip.x()).argmin()])
        painter.setBrush(colour("text"))
        painter.drawEllipse(grip, 3, 3)
        painter.setFont(font(13, is_bold=True, is_music=True))
        top = grip.y() - 22 if grip.y() - 22 > box.top() else grip.y() + 4
        draw_text(painter, QRectF(grip.x() + 12, top, 60, 18), line_drag.reading, "text")

    def _paint_corner(self, painter: QPainter) -> None:
        """Paint the top left corner with the piece's track count, bar count and duration."""
        corner = QRectF(0, 0, NAMES_WIDTH, RULER_HEIGHT)
        painter.fillRect(corner, colour("window"))
        layout = self.piece_layout
        minutes, seconds = divmod(round(layout.end_s), 60)
        tracks, bars = counted(len(layout.tracks), "track"), counted(len(layout.bars) - 1, "bar")
        if len(layout.ids) < len(layout.tracks):
            tracks = f"{len(layout.ids)} of {tracks}"
        painter.setFont(font(10))
        size = f"{tracks} · {bars} · {minutes}:{seconds:02}"
        draw_text(painter, corner.adjusted(13, 0, -4, 0), size, "dim")
