"""Lists all that a window can ask of the service. `DocumentClient.ask` takes these methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...model.errors import UserError
from ...model.files.writing import Excerpt
from ...model.music.curve import Floats
from ...model.music.piece import Span
from ...model.music.steering import Steering
from ..common.clock.lookahead import Lookahead
from ..common.messages import Play
from ..common.midi.ports import PortChoice
from .cues.finding import CueSummary, steered_cues
from .documents.choices import UndoGroup, Values
from .documents.document import Document, View
from .documents.live import LiveDocument, PassListItem
from .service import Service

TrackIds = Sequence[str] | None  # None is all


@dataclass
class Requests:
    """The service as one request of a window sees it. Its methods run under the service's lock."""

    _service: Service
    _shown: Document  # in that window
    _title: str  # of the view in which the request was made

    @property
    def _document(self) -> Document:
        """The window's document, unless it is no longer the one that the user saw."""
        if self._title not in ("", self._shown.title):
            raise UserError("another piece came on show just then, so that edit was not made")
        return self._shown

    def _with_current_pass(self) -> Document:
        """Return the window's document, with what is being played added to it."""
        if self._document is self._service.workspace.live:
            self._service.add_current_pass()
        return self._shown

    def _live_with_current_pass(self) -> LiveDocument:
        self._service.add_current_pass()
        return self._service.workspace.live

    # The window's document

    def change(self, values: Values, track_ids: TrackIds, group: UndoGroup) -> None:
        """Change settings on those tracks. Under Write, some become marks."""
        if self._document is self._service.workspace.live:
            self._service.writer.change(values, track_ids, group)
        else:
            self._document.change(values, track_ids, group)

    def steer(self, key: str, edit: Callable[[Steering], Steering], group: UndoGroup) -> None:
        self._document.steer(key, edit, group)

    def lock(self, key: str, span: Span, track_ids: TrackIds) -> None:
        self._with_current_pass().lock(key, span, track_ids, UndoGroup())

    def imitate(self, key: str, span: Span, track_ids: TrackIds) -> None:
        self._with_current_pass().imitate(key, span, track_ids)

    def undo(self) -> None:
        self._document.undo()

    def redo(self) -> None:
        self._document.redo()

    def use_model(self, name: str) -> None:
        self._document.use_model(name, UndoGroup())
        self._service.state.refresh_file_lists()

    def keep_for_names(self, track_ids: TrackIds) -> None:
        self._document.keep_for_names(track_ids)

    def finished(self, key: str) -> View:
        """Return the view once its curves are current."""
        return self._with_current_pass().finished(key)

    def exported(self, key: str, excerpt: Excerpt) -> bytes:
        """Return a MIDI file of an excerpt of the window's music."""
        return self._with_current_pass().exported(key, excerpt)

    def steered_cues(self) -> list[CueSummary]:
        """List the other cues whose steering can be taken."""
        own, found = self._shown.kept.path, steered_cues(self._service.workspace.store)
        return [x._replace(sketch=[]) for x in found if x.path != own]

    def take_steering(self, chosen: CueSummary) -> None:
        """Replace the document's steering and settings with those of another cue."""
        if not (cue := self._service.workspace.store.read_at(chosen.path)) or not cue.piece:
            raise UserError("that cue can no longer be read; choose another")
        self._document.take_steering(replace(cue, name=chosen.name))

    def play(self, rows: Floats | None) -> None:
        """Play packed events through the MIDI ports, or with None stop playing."""
        if rows is not None and not self._service.state.status.is_midi_open:
            raise UserError("no MIDI port is open, so nothing can be played through one")
        self._service.send(Play(rows))

    def show_project(self, is_shown: bool) -> None:
        """Show the REAPER project in the bridge's score view, or else what was played."""
        self._service.workspace.shows_project = is_shown

    # What is played live

    def committed(self, track_id: str | None, with_notes: bool) -> bytes:
        """Return a MIDI file of what was played on one channel, or on all."""
        return self._live_with_current_pass().committed(track_id, with_notes)

    def recent_passes(self) -> list[PassListItem]:
        return self._live_with_current_pass().recent_passes()

    def choose_pass(self, key: str | None) -> None:
        self._live_with_current_pass().choose(key)

    def forget(self, channel: int | None) -> None:
        """Forget what was played on one channel, or on all."""
        self._live_with_current_pass()
        self._service.workspace.forget(channel, UndoGroup())

    def remove_channel(self, channel: int) -> None:
        self._live_with_current_pass()
        self._service.workspace.remove_channel(channel)

    def set_lookahead(self, lookahead: Lookahead) -> None:
        self._service.workspace.live.set_lookahead(lookahead)

    def set_sent_early(self, is_on: bool) -> None:
        self._service.workspace.live.set_sent_early(is_on)

    def set_write(self, is_on: bool) -> None:
        self._service.writer.is_on = is_on

    def set_ports(self, ports: PortChoice) -> None:
        self._service.workspace.live.set_ports(ports)

    # The live cue

    def open_cue(self, name: str) -> None:
        self._live_with_current_pass()
        self._service.workspace.open_cue(name)

    def new_cue(self, name: str, keeps_tracks: bool) -> None:
        self._live_with_current_pass()
        self._service.workspace.new_cue(name, keeps_tracks)

    def duplicate_cue(self, name: str) -> None:
        self._service.workspace.duplicate_cue(name)

    def rename_cue(self, name: str) -> None:
        self._service.workspace.rename_cue(name)
