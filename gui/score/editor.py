"""Handles the mouse in the score view."""

from functools import partial

from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent

from ...model.music.edits import marking_of, with_mark_moved, without_mark
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.selection import Selection
from ...model.music.steering import Mark, TrackIdOrAll
from .canvas import Canvas
from .drags import LineDrag, dragged_selection, owner_of, snapped_beats
from .geometry import CONDUCTOR, NAMES_WIDTH, RULER_HEIGHT
from .pencil import Stroke

_CLICK_PIXELS = 3  # a press that moves less is a click
_DRAG_OUT_PIXELS, _END_PIXELS = 12, 26


class ScoreEditor(Canvas):
    """A canvas on which the mouse selects, drags curves, moves marks and draws."""

    selected = pyqtSignal()
    edited = pyqtSignal(object, str)  # the edit, and a key that groups edits into one undo step
    dragged_out = pyqtSignal()  # the selected tracks' names were dragged

    def __init__(self) -> None:
        super().__init__()
        self.tip = ""  # what the mouse could do where it is
        self._press: QPointF | None = None
        self._selection_start: tuple[float, int] | None = None  # beats, and the row
        self._is_dragging_line = self.has_pencil = False

    def use_pencil(self, is_on: bool) -> None:
        """Turn the pencil tool on or off."""
        self.has_pencil = is_on

    def delete_mark(self) -> bool:
        """Delete the mark that was clicked. Return whether there was one."""
        mark, self.chosen_mark = self.chosen_mark, None
        if not mark or mark not in self.scene.marks.get(mark.track, ()):
            return False
        self.edited.emit(partial(without_mark, mark=mark), "")
        return True

    def _owner_at(self, at: QPointF) -> TrackIdOrAll:
        """Return the id of the track under that point, or None for the conductor."""
        return owner_of(self.piece_layout, self.view.index_at(at.y()))

    def _mark_at(self, at: QPointF) -> Mark | None:
        """Return the mark under that point, if any. Of several, it is the shortest."""
        marks, origin = self.marks_in(self.view.index_at(at.y()))
        point = at - origin

        def is_hit(box: QRectF, mark: Mark) -> bool:
            """Between its ends, a mark that holds for some bars is only a thin line."""
            is_thin = mark.to_beats is not None and marking_of(mark).kinds == {"level"}
            is_between = box.left() + _END_PIXELS < point.x() < box.right() - _END_PIXELS
            is_off_line = abs(point.y() - box.center().y()) > _CLICK_PIXELS
            return not (is_thin and is_between and is_off_line)

        under = [x for x in marks.boxes if x[0].contains(point) and is_hit(*x)]
        is_on_mark = under and at.x() >= NAMES_WIDTH
        return min(under, key=lambda x: x[0].width())[1] if is_on_mark else None

    def _can_draw_at(self, at: QPointF) -> bool:
        """Return whether the pencil is on and the point is over a track that has a curve."""
        owner = self._owner_at(at)
        return (
            self.has_pencil
            and at.x() >= NAMES_WIDTH
            and owner is not None
            and self.scene.lane in self.scene.performance.of(owner).lanes
        )

    def select(self, selection: Selection) -> None:
        """Set the selection, deselect any clicked mark, and emit `selected` if it changed."""
        self.chosen_mark = None
        if selection != self.selection:
            self.selection = selection
            self.surface.update()
            self.selected.emit()

    def refold(self) -> None:
        """Fold for the bars that are now selected or in view, unless work on some rows goes on."""
        if self._press is None and not self.stroke and not self.selection.track_ids:
            self.fold(True)

    def _is_on_music(self, at: QPointF) -> bool:
        """Return whether the piece has tracks and the point is not below the last one."""
        rows = len(self.piece_layout.ids)
        return rows > 0 and self.view.index_at(at.y()) < rows

    def _place_at(self, at: QPointF) -> tuple[float, int]:
        """Return the snapped time in beats, and the row index, under that point."""
        index = self.view.index_at(at.y())
        beats = snapped_beats(self.piece_layout, self.view, at.x(), to_bars=index == CONDUCTOR)
        return beats, index

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        """Begin a pencil stroke, a mark's move or a drag, or extend or clear the selection."""
        if not event or event.button() != Qt.MouseButton.LeftButton:
            return
        at, modifiers = event.position(), event.modifiers()
        self._hover(at)
        if not self._is_on_music(at):
            self.select(Selection())
        elif self._can_draw_at(at):
            self.stroke = self._stroke_at(self.view.index_at(at.y()))
            self.stroke.move_to(self.piece_layout, self.view, at)
        elif mark := self._mark_at(at):
            self.chosen_mark, self._press, self.line_drag = mark, at, None
            self.surface.update()
        elif at.x() < NAMES_WIDTH and modifiers:
            self._extend_track_selection(self.view.index_at(at.y()), modifiers)
        elif modifiers & Qt.KeyboardModifier.ShiftModifier and (span := self.selection.span):
            beats = self._place_at(at)[0]
            self.select(self.selection._replace(span=(min(span[0], beats), max(span[1], beats))))
        else:
            self._press, self.chosen_mark = at, None

    def _stroke_at(self, index: int) -> Stroke:
        """Return a new stroke on that row's track, or on all selected ones if it is among them."""
        scene, own = self.scene, self.piece_layout.ids[index]
        ids = self.selection.track_ids if own in self.selection.track_ids else (own,)
        return Stroke(
            index, tuple(x for x in ids if scene.lane in scene.performance.of(x).lanes), scene.lane
        )

    def _dragged_mark(self, mark: Mark, press: QPointF, at: QPointF) -> Mark:
        """Return the mark moved by a drag, or stretched if the drag began on one of its ends."""
        layout, ends = self.piece_layout, [mark.beats, mark.to_beats or mark.beats]
        xs = [self.view.x_of(layout.seconds(beats)) for beats in ends]
        first, last = (snapped_beats(layout, self.view, x + at.x() - press.x(), False) for x in xs)
        if mark.to_beats is None:
            return mark._replace(beats=first)
        grip = min(_END_PIXELS, (xs[1] - xs[0]) / 3)
        if press.x() > xs[1] - grip:
            first = mark.beats
        else:
            last = mark.to_beats + (first - mark.beats) * (press.x() > xs[0] + grip)
        return (
            mark._replace(beats=first, to_beats=last) if first < last else self.moved_mark or mark
        )

    def _extend_track_selection(self, index: int, modifiers: Qt.KeyboardModifier) -> None:
        """Select all the tracks up to this row with Shift, or else toggle this row's track."""
        ids = self.piece_layout.ids
        chosen = {ids.index(track_id) for track_id in self.selection.track_ids if track_id in ids}
        if index == CONDUCTOR:
            chosen = set()
        elif modifiers & Qt.KeyboardModifier.ShiftModifier:
            chosen = set(range(min(chosen | {index}), max(chosen | {index}) + 1))
        else:
            chosen ^= {index}
        self.select(self.selection._replace(track_ids=tuple(ids[i] for i in sorted(chosen))))

    def _select_track_at(self, at: QPointF) -> None:
        """Select only the track at that point, or all for the conductor, keeping the time span."""
        owner = self._owner_at(at)
        self.select(self.selection._replace(track_ids=() if owner is None else (owner,)))

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        """Continue the stroke, mark move, drag or selection in progress, or else hover."""
        assert event
        at, press = event.position(), self._press
        if self.stroke:
            self.stroke.move_to(self.piece_layout, self.view, at)
            self.surface.update()
        elif press is not None and self.chosen_mark:
            if self.moved_mark or abs(at.x() - press.x()) >= _CLICK_PIXELS:
                self.moved_mark = self._dragged_mark(self.chosen_mark, press, at)
            self.surface.update()
        elif press is None or not self._is_on_music(press):
            self._hover(at)
        elif press.x() < NAMES_WIDTH:
            if (at - press).manhattanLength() >= _DRAG_OUT_PIXELS:
                self._drag_out(press)
        elif self._selection_start or self._is_dragging_line or self._begin_drag(press, at - press):
            self._drag_to(at)

    def _drag_out(self, press: QPointF) -> None:
        """Select the pressed track unless it is selected already, and emit `dragged_out`."""
        self._press = None
        if self._owner_at(press) not in self.selection.owners:
            self._select_track_at(press)
        self.dragged_out.emit()

    def _begin_drag(self, press: QPointF, moved: QPointF) -> bool:
        """Start a line drag (up or down from a curve) or a selection. False if it barely moved."""
        if moved.manhattanLength() < _CLICK_PIXELS:
            return False
        if self.line_drag and not self.line_drag.is_locked and abs(moved.y()) >= abs(moved.x()):
            self._is_dragging_line = True
        else:
            self.line_drag, self._selection_start = None, self._place_at(press)
        return True

    def _drag_to(self, at: QPointF) -> None:
        """Extend the selection, scrolling at the edges, or move the line and emit its edit."""
        if self._selection_start:
            beyond = at.x() - min(max(at.x(), NAMES_WIDTH), self.view.width)
            self.h_scroll.setValue(self.h_scroll.value() + round(beyond / 2))
            self.select(dragged_selection(self.piece_layout, self.view, self._selection_start, at))
        elif self.line_drag:
            self.line_drag.move_to(self.view, at.y())
            self.surface.update(self.view.box(self.line_drag.index).toAlignedRect())
            self.edited.emit(self.line_drag.edit(), self.line_drag.key)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        """End the press: emit a stroke's or a moved mark's edit, or select what was clicked."""
        if not event or event.button() != Qt.MouseButton.LeftButton:
            return
        press = self._press
        was_click = not (self._selection_start or self._is_dragging_line or self.chosen_mark)
        if self.stroke and (edit := self.stroke.edit(self.piece_layout)):
            self.edited.emit(edit, "")
        if (mark := self.chosen_mark) and (moved := self.moved_mark) and moved != mark:
            self.edited.emit(partial(with_mark_moved, mark=mark, moved=moved), "")
            self.chosen_mark = None
        self.stroke = self.moved_mark = None
        self._press = self._selection_start = self.line_drag = None
        if self._is_dragging_line:  # what is shown of the selection waited for the drag to end
            self.selected.emit()
        self._is_dragging_line = False
        self.surface.update()
        if press is not None and was_click and self._is_on_music(press):
            if press.x() < NAMES_WIDTH:
                self._select_track_at(press)
            else:
                start = self._place_at(press)
                self.select(dragged_selection(self.piece_layout, self.view, start, press))

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        """Select the phrase under the mouse, or on the conductor's row the section."""
        assert event
        at, layout = event.position(), self.piece_layout
        if at.x() < NAMES_WIDTH or not self._is_on_music(at):
            self.mousePressEvent(event)
            return
        owner, time_s = self._owner_at(at), self.view.time_at(at.x())
        if owner is None:
            self.select(Selection((), self.scene.section_at(layout.beats(time_s))))
        elif phrase := self.scene.phrase_at(owner, time_s):
            self.select(Selection((owner,), phrase))

    def scrollContentsBy(self, across: int, down: int) -> None:
        if self._press is None:  # the line has slid from under the mouse
            self.line_drag = None
        super().scrollContentsBy(across, down)

    def viewportEvent(self, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Leave and self._press is None:
            self.line_drag, self.tip = None, ""
            self.surface.update()
        return super().viewportEvent(event)

    def _hover(self, at: QPointF) -> None:
        """Update the cursor, the tip and the highlighted part of a curve for the mouse's place."""
        before, self.line_drag = self.line_drag, None
        cursor = Qt.CursorShape.ArrowCursor
        if not self._is_on_music(at) or at.x() < NAMES_WIDTH or at.y() < RULER_HEIGHT:
            pass
        elif self._can_draw_at(at):
            cursor = Qt.CursorShape.CrossCursor
        elif self._mark_at(at):
            cursor = Qt.CursorShape.SizeHorCursor
        else:
            self.line_drag = LineDrag.at(self.scene, self.view, self.selection, at)
            if self.line_drag and not self.line_drag.is_locked:
                cursor = Qt.CursorShape.SizeVerCursor
        self.surface.setCursor(cursor)
        self.tip = self._tip_at(at) if self._is_on_music(at) else ""
        if before or self.line_drag:
            self.surface.update()

    def _tip_at(self, at: QPointF) -> str:
        """Return the status line's hint about what the mouse can do at that point."""
        row = self.scene.row(self._owner_at(at))
        beats = self.piece_layout.beats(self.view.time_at(at.x()))
        if mark := self._mark_at(at):
            ends = ", or an end to stretch it" * (mark.to_beats is not None)
            return f"{mark.text}: drag it to move it{ends}. A click and Delete remove it."
        if any(first <= beats < last for first, last in self.scene.repeats(row.owner)):
            return (
                "This looped or pooled item plays the curve of its first time."
                " Glue it in REAPER to steer it by itself."
            )
        if any(first <= beats < last for first, last in self.scene.stale[row.owner]):
            return (
                "These notes have changed, so their lock is not played."
                " Lock them again, or unlock them."
            )
        if self._can_draw_at(at):
            return "Draw over a note to fix its curve. What you draw is kept, until you Unlock it."
        if row.owner is not None and self.scene.lane != DYNAMICS_LANE and not row.curve:
            return f"{row.name} has no {self.scene.lane}. Choose a library, or turn it on in More."
        if self.line_drag and self.line_drag.is_locked:
            return "These bars are locked. Select them and press Unlock to change them."
        if self.line_drag:
            who = "the whole ensemble" if row.owner is None else row.name
            return (
                f"Drag up or down to make {who} louder or softer. Select bars first to set where."
            )
        if row.no_curve_reason:
            state = "leads the others" if row.lead else "is left alone"
            return f"{row.name} {state}: {row.no_curve_reason}. {row.remedy}"
        if at.x() < NAMES_WIDTH and row.lead:
            return f"{row.lead}. Under More, a lower Together lets a track go its own way."
        if at.x() < NAMES_WIDTH:
            return "Click a name to set its track; Shift or Ctrl adds more. Drag it to your DAW."
        if row.owner is None:
            return "Drag across to select bars for all tracks. Double-click selects a section."
        return "Drag across to select bars in these tracks. Double-click selects a phrase."
