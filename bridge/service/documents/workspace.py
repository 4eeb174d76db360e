"""Holds the open documents: the live cue, a REAPER project, and files."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ....model.files.watched import WatchedSong
from ....model.music.direction import Direction
from ....model.music.piece import Piece
from ...common.clock.log import Batch
from ..cues.cue import Cue
from ..cues.finding import as_now_read
from ..cues.open_cue import OpenCue
from ..cues.store import CueStore
from ..passes.recording import Recording
from .choices import Flags, UndoGroup
from .document import Document, Shared
from .file_and_project import Draw, FileDocument, ProjectDocument, cue_for_file, new_piece_cue
from .live import LiveDocument

_OTHER_STEERING = (
    "This project was saved without the steering that you last gave it here."
    " That is kept: see Take steering from."
)


def in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, daemon=True).start()


class Workspace:
    """Opens, switches and closes the service's documents, and feeds passes to the live one."""

    def __init__(
        self,
        shared: Shared,
        store: CueStore,
        kept: OpenCue,
        flags: Flags,
        recording: Recording,
        start: Callable[[Callable[[], object]], None] = in_background,
        keeps_unsaved: bool = True,
    ) -> None:
        """Open the live document on `kept`, which is nameless if no cue was chosen.

        With `keeps_unsaved`, notes that are played under no cue are kept as an Unsaved cue.
        """
        self._keeps_unsaved = keeps_unsaved
        self.store, self.recording, self._shared, self._start = store, recording, shared, start
        self.live = LiveDocument(shared, kept, kept.cue, flags)
        self.project: ProjectDocument | None = None
        self.opened: FileDocument | None = None  # by --open
        self.shows_project = False
        self._files: dict[Path, FileDocument] = {}
        self._project_name = ""
        start(self.live.perform_until_closed)

    @property
    def documents(self) -> list[Document]:
        return [self.live, *filter(None, [self.project]), *self._files.values()]

    @property
    def shown(self) -> Document:
        """Return the document that OSC steering acts on: the opened file, the project or live."""
        return self.opened or (self.project if self.project and self.shows_project else self.live)

    # Passes

    def hear(self, batch: Batch) -> bool:
        """Read a batch of the note log into the live document. Return whether it gave a pass."""
        passes = self.recording.read(batch)
        for played in passes:
            self.live.add(played)
        return bool(passes)

    def add_current_pass(self) -> None:
        """Add the pass in progress, as far as it has come, to the live document."""
        if played := self.recording.so_far():
            self.live.add(played)
        else:
            self.live.see_current_pass(None)

    def forget(self, channel: int | None, group: UndoGroup) -> None:
        """Forget what was played on one channel, or on all, including the pass in progress."""
        key, gone = self.recording.key, self.recording.split_off(channel)
        self.live.add(gone, in_place_of=key)
        self.add_current_pass()
        self.live.forget(None if channel is None else str(channel), group)

    def remove_channel(self, channel: int) -> None:
        """Drop a channel's notes, name, settings and steering, as one step to undo."""
        self.forget(channel, group := UndoGroup(object(), is_timed=False))
        self.live.remove_channel(str(channel), group)

    def loop(self) -> tuple[str, float] | None:
        """Return the key of the lap that is being looped, and when it last began again."""
        began_s, followed = self.recording.lap_began_s, self.live.followed
        return (
            (followed[0].lap.key, began_s) if began_s and followed and followed[0].lap_s else None
        )

    # Cues

    def keep(self) -> None:
        """Queue each changed cue for saving. The first notes under no cue make an Unsaved one."""
        is_temporary = not self.store.name_of(self.live.kept)
        if self._keeps_unsaved and is_temporary and self.live.has_notes_to_save:
            self._save_as(self.store.open_unsaved())
        for document in self.documents:
            document.keep()

    def open_cue(self, typed: object) -> None:
        """Switch the live document to the named cue, which is created if it does not exist."""
        if self.store.canonical_name(typed) != self.live.kept.name:
            with self._shared.unlocked():
                kept = self.store.open(typed)
            self._switch_to(kept, Direction())

    def new_cue(self, typed: object, keeps_tracks: bool = False) -> None:
        """Create a cue and switch to it. `keeps_tracks` copies the current track settings."""
        tracks = self.live.choices.kept if keeps_tracks else Direction()
        self._switch_to(self.store.create(typed), tracks)

    def duplicate_cue(self, typed: object) -> None:
        """Continue the live document under a new cue name, leaving the old cue as it is."""
        self._save_as(self.store.create(typed))

    def rename_cue(self, typed: object) -> None:
        if self.live.kept.name:
            self.store.rename(self.live.kept, typed)
            self.store.set_last_name(self.live.kept.name)
        else:
            self.duplicate_cue(typed)

    def _save_as(self, kept: OpenCue) -> None:
        """Save and close the live document's cue, and store the document in `kept` from now on."""
        if self.live.kept.name:
            self.live.keep()
            self.live.kept.close()
        else:
            self.store.replace_nameless(self.live.kept, kept)
        self.live.kept = kept
        self.live.keep()
        kept.save_now()  # a service that is restarted opens this one
        self.store.set_last_name(kept.name)

    def _switch_to(self, kept: OpenCue, if_new: Direction) -> None:
        """Make `kept` the live cue, saving any unnamed passes. A new cue gets `if_new` settings."""
        old, self.shows_project = self.live, False
        if kept is old.kept:  # the Unsaved cue under way, which now goes by its name
            return
        if kept.is_new and not old.kept.name:  # what was done under no cue becomes this one
            self._save_as(kept)
            return
        old.add(self.recording.split_off(None))
        self.keep()
        if not old.kept.name and (name := self.store.name_of(old.kept)):
            self._shared.warn(f"what was played under no cue is kept as the cue {name!r}")
        elif not old.kept.name and old.history.past:
            self._shared.warn(
                "what was set under no cue is left behind; choose New first to keep it"
            )
        old.close()
        old.kept.save_now()  # from here on, the note process holds no copy of its notes
        cue = Cue(if_new, ports=old.cue().ports) if kept.is_new else kept.cue
        self.live = LiveDocument(self._shared, kept, cue, old.flags)
        self.store.set_last_name(kept.name)
        self._start(self.live.perform_until_closed)

    # Files and projects

    def _template_cue(self) -> Cue:
        """Return the template for a new piece's cue: the live channels' settings and model."""
        return Cue(self.live.choices.played, model=self.live.model)

    def open_file(self, path: Path, flags: Flags) -> FileDocument:
        """Open a MIDI file's document, or share the open one. Pair each call with `close_file`."""
        if (path := path.resolve()) not in self._files:
            start = self._template_cue()
            with self._shared.unlocked():
                file = WatchedSong(path, self._shared.warn)
                kept = self.store.for_file(path)
                own = as_now_read(kept.cue, path, file.song.piece)
                found = cue_for_file(self.store, own, file.song.piece, start)
        if path not in self._files:
            opened = FileDocument(self._shared, self.store, kept, file, found, flags)
            self._files[path] = opened
            self._start(opened.perform_until_closed)
            self._start(opened.watch_file)
        self._files[path].viewers += 1
        return self._files[path]

    def close_file(self, document: FileDocument) -> None:
        """Release a file's document, and close it if that was its last viewer."""
        document.viewers -= 1
        if not document.viewers:
            document.close()
            self._files = {path: x for path, x in self._files.items() if x is not document}

    def host(self, piece: Piece, project: str, done: Draw, cue: Cue | None) -> None:
        """Open or update the REAPER project's document. `done` is given each new performance.

        `cue` is the project's own, if it has one.
        """
        if project != self._project_name:
            self.unhost()
        with self._shared.lock:
            if not self.project:
                kept = self.store.for_project(project)
                if not cue:
                    cue = new_piece_cue(self._template_cue(), piece, self._shared.warn)
                elif cue.curve_inputs == kept.cue.curve_inputs:  # the project's holds no curves
                    cue = replace(cue, curves=kept.cue.curves)
                self.project = ProjectDocument(self._shared, kept, cue, piece)
                is_other = kept.cue.steered_at not in (0, cue.steered_at)
                if is_other and kept.cue.piece and kept.cue.direction != cue.direction:
                    self.store.set_aside(kept.cue)
                    self.project.announce(_OTHER_STEERING, None)
                self._project_name, self.shows_project = project, True
                self._start(self.project.perform_until_closed)
            self.project.follow(piece, done)
            self._shared.changed()

    def unhost(self) -> None:
        """Close the REAPER project's document, if there is one."""
        with self._shared.lock:
            if self.project:
                self.project.close()
            self.project, self._project_name = None, ""
            self._shared.changed()

    def close(self) -> None:
        self.add_current_pass()
        self.keep()
        for document in self.documents:
            document.close()
        for text in self.store.close():
            self._shared.warn(text)
