"""The canvas under the mouse: selecting, pulling lines, moving marks and drawing."""

from functools import partial

from PyQt6.QtCore import QEvent, QPointF, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent

from ...model.music.edits import with_mark_moved, without_mark
from ...model.music.selection import Selection
from ...model.music.steering import Mark
from .canvas import Canvas
from .geometry import CONDUCTOR, NAMES_WIDTH, RULER_HEIGHT
from .gestures import LineDrag, owner_of, snapped, swept
from .pencil import Stroke

_STILL_PIXELS = 3  # a press that moves less is a click
_DRAG_OUT_PIXELS = 12


class ScoreEditor(Canvas):
    selected = pyqtSignal()
    pulled = pyqtSignal(object, str)  # the edit, and the key of the gesture
    dragged_out = pyqtSignal()  # the chosen tracks, by their names

    def __init__(self) -> None:
        super().__init__()
        self.tip = ""  # what the mouse could do where it is
        self._press: QPointF | None = None
        self._sweep: tuple[float, int] | None = None  # where it began: beats, and the row
        self._is_pulling = self.has_pencil = False

    def use_pencil(self, is_on: bool) -> None:
        self.has_pencil = is_on

    def delete_mark(self) -> bool:
        """Delete the mark that was clicked. Return whether there was one."""
        mark, self.chosen_mark = self.chosen_mark, None
        if is_there := mark in self.scene.obeyed:
            self.pulled.emit(partial(without_mark, mark=mark), "")
        return is_there

    def _mark_at(self, at: QPointF) -> Mark | None:
        whose = owner_of(self.scene.sheet, self.view.index_at(at.y()))
        under = (mark for plate, mark in self.labels if plate.contains(at) and mark.track == whose)
        return next(under, None) if at.x() >= NAMES_WIDTH else None

    def _can_draw_at(self, at: QPointF) -> bool:
        whose = owner_of(self.scene.sheet, self.view.index_at(at.y()))
        return (
            self.has_pencil
            and at.x() >= NAMES_WIDTH
            and whose is not None
            and bool(self.scene.row(whose).curve)
        )

    def select(self, selection: Selection) -> None:
        self.chosen_mark = None
        if selection != self.selection:
            self.selection = selection
            self.paper.update()
            self.selected.emit()

    def _is_on_music(self, at: QPointF) -> bool:
        rows = len(self.scene.sheet.ids)
        return rows > 0 and self.view.index_at(at.y()) < rows

    def _place_at(self, at: QPointF) -> tuple[float, int]:
        index = self.view.index_at(at.y())
        return snapped(self.scene.sheet, self.view, at.x(), to_bars=index == CONDUCTOR), index

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if not event or event.button() != Qt.MouseButton.LeftButton:
            return
        at, keys = event.position(), event.modifiers()
        self._hover(at)
        if not self._is_on_music(at):
            self.select(Selection())
        elif self._can_draw_at(at):
            self.stroke = Stroke(self.view.index_at(at.y()))
            self.stroke.move_to(self.scene.sheet, self.view, at)
        elif mark := self._mark_at(at):
            self.chosen_mark, self._press, self.pull = mark, at, None
            self.paper.update()
        elif at.x() < NAMES_WIDTH and keys:
            self._choose_further(self.view.index_at(at.y()), keys)
        elif keys & Qt.KeyboardModifier.ShiftModifier and (span := self.selection.span):
            beats = self._place_at(at)[0]
            self.select(self.selection._replace(span=(min(span[0], beats), max(span[1], beats))))
        else:
            self._press, self.chosen_mark = at, None

    def _choose_further(self, index: int, keys: Qt.KeyboardModifier) -> None:
        """Shift takes all the tracks up to this one; Ctrl adds or drops this one."""
        ids = self.scene.sheet.ids
        chosen = {ids.index(track_id) for track_id in self.selection.track_ids}
        if index == CONDUCTOR:
            chosen = set()
        elif keys & Qt.KeyboardModifier.ShiftModifier:
            chosen = set(range(min(chosen | {index}), max(chosen | {index}) + 1))
        else:
            chosen ^= {index}
        self.select(self.selection._replace(track_ids=tuple(ids[i] for i in sorted(chosen))))

    def _choose_only(self, at: QPointF) -> None:
        whose = owner_of(self.scene.sheet, self.view.index_at(at.y()))
        self.select(self.selection._replace(track_ids=() if whose is None else (whose,)))

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        at, press = event.position(), self._press
        if self.stroke:
            self.stroke.move_to(self.scene.sheet, self.view, at)
            self.paper.update()
        elif press is not None and self.chosen_mark:
            x = (
                self.view.x_of(self.scene.sheet.seconds(self.chosen_mark.beats))
                + at.x()
                - press.x()
            )
            if self.mark_to_beats is not None or abs(at.x() - press.x()) >= _STILL_PIXELS:
                self.mark_to_beats = snapped(self.scene.sheet, self.view, x, to_bars=False)
            self.paper.update()
        elif press is None or not self._is_on_music(press):
            self._hover(at)
        elif press.x() < NAMES_WIDTH:
            if (at - press).manhattanLength() >= _DRAG_OUT_PIXELS:
                self._drag_out(press)
        elif self._sweep or self._is_pulling or self._begins(press, at - press):
            self._drag_to(at)

    def _drag_out(self, press: QPointF) -> None:
        self._press = None
        if owner_of(self.scene.sheet, self.view.index_at(press.y())) not in self.selection.owners:
            self._choose_only(press)
        self.dragged_out.emit()

    def _begins(self, press: QPointF, moved: QPointF) -> bool:
        """Up or down from a line pulls it. Any other drag selects."""
        if moved.manhattanLength() < _STILL_PIXELS:
            return False
        if self.pull and not self.pull.is_locked and abs(moved.y()) >= abs(moved.x()):
            self._is_pulling = True
        else:
            self.pull, self._sweep = None, self._place_at(press)
        return True

    def _drag_to(self, at: QPointF) -> None:
        if self._sweep:
            beyond = at.x() - min(max(at.x(), NAMES_WIDTH), self.view.width)
            self.along.setValue(self.along.value() + round(beyond / 2))
            self.select(swept(self.scene.sheet, self.view, self._sweep, at))
        elif self.pull:
            self.pull.move_to(self.view, at.y())
            self.paper.update(self.view.box(self.pull.index).toAlignedRect())
            self.pulled.emit(self.pull.edit(), self.pull.key)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if not event or event.button() != Qt.MouseButton.LeftButton:
            return
        press, was_click = self._press, not (self._sweep or self._is_pulling or self.chosen_mark)
        if self.stroke and (edit := self.stroke.edit(self.scene.sheet)):
            self.pulled.emit(edit, "")
        if (mark := self.chosen_mark) and self.mark_to_beats not in (None, mark.beats):
            self.pulled.emit(partial(with_mark_moved, mark=mark, beats=self.mark_to_beats), "")
            self.chosen_mark = None
        self.stroke = self.mark_to_beats = None
        self._press, self._sweep, self._is_pulling, self.pull = None, None, False, None
        self.paper.update()
        if press is not None and was_click and self._is_on_music(press):
            if press.x() < NAMES_WIDTH:
                self._choose_only(press)
            else:
                self.select(swept(self.scene.sheet, self.view, self._place_at(press), press))

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        assert event
        at, sheet = event.position(), self.scene.sheet
        if at.x() < NAMES_WIDTH or not self._is_on_music(at):
            self.mousePressEvent(event)
            return
        whose, time_s = owner_of(sheet, self.view.index_at(at.y())), self.view.time_at(at.x())
        if whose is None:
            self.select(Selection((), self.scene.section_at(sheet.beats(time_s))))
        elif phrase := self.scene.phrase_at(whose, time_s):
            self.select(Selection((whose,), phrase))

    def scrollContentsBy(self, across: int, down: int) -> None:
        if self._press is None:  # the line has slid from under the mouse
            self.pull = None
        super().scrollContentsBy(across, down)

    def viewportEvent(self, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Leave and self._press is None:
            self.pull, self.tip = None, ""
            self.paper.update()
        return super().viewportEvent(event)

    def _hover(self, at: QPointF) -> None:
        before, self.pull = self.pull, None
        cursor = Qt.CursorShape.ArrowCursor
        if not self._is_on_music(at) or at.x() < NAMES_WIDTH or at.y() < RULER_HEIGHT:
            pass
        elif self._can_draw_at(at):
            cursor = Qt.CursorShape.CrossCursor
        elif self._mark_at(at):
            cursor = Qt.CursorShape.SizeHorCursor
        else:
            self.pull = LineDrag.at(self.scene, self.view, self.selection, at)
            cursor = (
                Qt.CursorShape.SizeVerCursor if self.pull and not self.pull.is_locked else cursor
            )
        self.paper.setCursor(cursor)
        self.tip = self._tip_at(at) if self._is_on_music(at) else ""
        if before or self.pull:
            self.paper.update()

    def _tip_at(self, at: QPointF) -> str:
        row = self.scene.row(owner_of(self.scene.sheet, self.view.index_at(at.y())))
        beats = self.scene.sheet.beats(self.view.time_at(at.x()))
        if self._mark_at(at):
            return "Drag the marking to move it, or click it and press Delete."
        if any(first <= beats < last for first, last in self.scene.repeats(row.whose)):
            return "This looped or pooled item plays the curve of its first time. Glue it in REAPER to steer it by itself."
        if any(first <= beats < last for first, last in self.scene.stale[row.whose]):
            return "These notes have changed, so their lock is not played. Lock them again, or unlock them."
        if self._can_draw_at(at):
            return "Draw over a note to fix its curve. What you draw is kept, until you Unlock it."
        if self.pull and self.pull.is_locked:
            return "These bars are locked. Select them and press Unlock to change them."
        if self.pull:
            who = "the whole ensemble" if row.whose is None else row.name
            return (
                f"Drag up or down to make {who} louder or softer. Select bars first to set where."
            )
        if row.why_alone:
            return f"{row.name} is left alone: {row.why_alone}. {row.cure}"
        if at.x() < NAMES_WIDTH:
            return "Click a name to set its track; Shift or Ctrl adds more. Drag it to your DAW."
        if row.whose is None:
            return "Drag across to select bars for all tracks. Double-click selects a section."
        return "Drag across to select bars in these tracks. Double-click selects a phrase."
