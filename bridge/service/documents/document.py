"""Defines a document: its music, the user's choices with their undo history, its curves and cue."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ....model.curves.ask.examples import examples_of
from ....model.curves.locking import locks_of
from ....model.curves.performance import Performance
from ....model.errors import UserError
from ....model.files import exports, smf
from ....model.files.writing import Excerpt, file_of
from ....model.history import History
from ....model.music.direction import Direction
from ....model.music.markings import EXAMPLE
from ....model.music.piece import Piece, Span
from ....model.music.selection import Selection
from ....model.music.steering import Mark, Steering
from ....model.revision.music import FILE, Music
from ....model.runtime.catalog import ModelFile, find_model
from ....model.runtime.client import ModelClient
from ..cues.by_name import keep_for_names, new_tracks, with_saved_settings
from ..cues.cue import Cue, fits
from ..cues.open_cue import OpenCue
from .choices import Choices, Flags, UndoGroup, Values, within_limits
from .notices import Played, describe_revision


@dataclass
class Shared:
    """The lock and callbacks that all documents share. Hold `lock` to touch a document."""

    new_model: Callable[[], ModelClient]
    warn: Callable[[str], None]
    changed: Callable[[], None]  # call it after any change, to save and publish it
    lock: threading.Condition = field(default_factory=lambda: threading.Condition(threading.Lock()))

    @contextlib.contextmanager
    def unlocked(self) -> Iterator[None]:
        """Release the lock for the duration of the block, so that slow work blocks no one."""
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()


class Curves(NamedTuple):
    """A performance, with what it was made from."""

    piece: Piece
    direction: Direction
    model: str
    performance: Performance


class Notice(NamedTuple):
    """A message to the user about the last change that Hairpin made by itself."""

    words: str = ""
    can_undo: bool = False
    given_at: float = 0.0


class View(NamedTuple):
    """A snapshot for the score view. Each field stays the same object until it changes."""

    title: str = ""
    origin: str = ""  # where it comes from, in a few words
    key: str = ""  # of the music
    piece: Piece = Piece()
    direction: Direction = Direction()
    performance: Performance = Performance()  # always of `piece`
    model: str = "default"
    is_current: bool = False  # the curves have caught up with the music and the choices
    can_undo: bool = False
    can_redo: bool = False
    is_one_pass: bool = False  # chosen from the list, in place of the default
    notice: Notice = Notice()


class Document:
    """One open piece of work. It applies edits with undo, and keeps its curves and cue current.

    Subclasses say where the music comes from, and call `show` with each new version.
    """

    origin = ""

    def __init__(self, shared: Shared, kept: OpenCue, cue: Cue, music: Music, flags: Flags) -> None:
        self.kept, self.music, self.flags = kept, music, flags
        self.viewers, self.is_closed, self.notice = 0, False, Notice()
        self._shared, self._cue = shared, cue
        self._model, self._performing = shared.new_model(), threading.Lock()
        self.history = History(Choices.of(cue, flags.values, cue.piece or music.piece))
        self._directions: dict[tuple[str, bool], tuple[Choices, Piece, Direction]] = {}
        self._model_files: dict[str, ModelFile] = {}
        self._curves: dict[str, Curves] = {}  # the latest, by the music's key
        # The curves that the cue was opened with are reused whenever the choices match again.
        self._opened_curves = {
            x.key: Curves(x.piece, self.direction_of(x, True), cue.model, cue.curves[x.key])
            for x in ([music._replace(piece=cue.piece)] if cue.piece else self.all_music())
            if x.key in cue.curves and fits(cue.curves[x.key], x.piece)
        }
        self.show(music)

    @property
    def title(self) -> str:
        return self.kept.name or "No cue"

    def all_music(self) -> list[Music]:
        """Return the music whose curves are kept, the most urgent first."""
        return [self.music]

    def find(self, key: str) -> Music:
        """Return the music with that key, or raise UserError if it has been replaced."""
        if found := [music for music in self.all_music() if music.key == key]:
            return found[0]
        raise UserError("other music came on show just then, so that was not done")

    def show(self, music: Music) -> None:
        """Make `music` the current music, move the choices onto it, and announce what moved."""
        if (music.key, music.piece.digest) != (self.music.key, self.music.piece.digest):
            self.music = music
        before, music = self.choices, self.music
        self.history.present = before.updated_for(music)
        old, new = before.annotations, self.choices.annotations
        if old.versions is new.versions:
            return
        known = old.versions.with_gone_tracks
        self.apply_saved_settings(new_tracks(known, music.piece, music.source))
        was, now = (
            Played(x.versions.piece, x.placed(Music(x.versions.piece), choices.played))
            for x, choices in ((old, before), (new, self.choices))
        )
        if was.piece.tracks and (words := describe_revision(was, now)):
            unmoved = self.choices._replace(annotations=new.unmoved_from(old))
            direction = unmoved.annotations.direction(music, unmoved.played)
            self.announce(words, unmoved if direction != self.direction_of(music) else None)

    def apply_saved_settings(self, names: Mapping[str, str]) -> None:
        """Give the tracks in `names` (id to name) the settings saved under their names."""
        kept = with_saved_settings(self.choices.kept, names, self._shared.warn)
        if kept is not self.choices.kept:
            self.history.present = self.choices.with_settings(kept, self.flags.values)

    def keep_for_names(self, track_ids: Sequence[str] | None) -> None:
        """Save those tracks' settings, or every track's, for new tracks of the same names."""
        played = self.choices.played
        tracks = (x for x in self.music.piece.tracks if not track_ids or x.id in track_ids)
        strips = {played.strip(x.id).name or x.name: played.strip(x.id) for x in tracks}
        if not (strips := {name: strip for name, strip in strips.items() if name}):
            raise UserError("that track has no name to keep its settings under; name it first")
        keep_for_names(strips)
        who = repr(*strips) if len(strips) == 1 else f"like these {len(strips)}"
        self.announce(f"New tracks named {who} will start with these settings.", None)

    def announce(self, words: str, without: Choices | None) -> None:
        """Show a notice of an automatic change. If `without` is given, one undo restores it."""
        self.notice = Notice(words, without is not None, time.time())
        if without:
            present, self.history.present = self.choices, without
            self.history.record(present)

    # Choices

    @property
    def choices(self) -> Choices:
        """The present settings, steering and model, as undo records them."""
        return self.history.present

    @property
    def model(self) -> str:
        return self.flags.model or self.choices.model

    @property
    def model_file(self) -> ModelFile:
        """Return the chosen model's file, or the default's with a warning if it is missing."""
        if self.model not in self._model_files:
            try:
                self._model_files[self.model] = find_model(self.model)
            except UserError:
                self._model_files[self.model] = find_model("default")
                self._shared.warn(
                    "the cue's model is missing, so the default plays; put it back, or choose one"
                )
        return self._model_files[self.model]

    def direction_of(self, music: Music, is_saved: bool = False) -> Direction:
        """Return the settings and steering for `music`. `is_saved` leaves out the flags."""
        choices, known = self.choices, self._directions.get((music.key, is_saved))
        if known and known[0] is choices and known[1] is music.piece:
            return known[2]
        direction = choices.annotations.direction(
            music, choices.kept if is_saved else choices.played
        )
        direction = known[2] if known and known[2] == direction else direction
        self._directions[music.key, is_saved] = choices, music.piece, direction
        return direction

    def record(self, choices: Choices, group: UndoGroup) -> None:
        """Make `choices` current as an undoable edit, and clear the notice."""
        steered_at = time.time() if choices != self.choices else self._cue.steered_at
        self.notice, self._cue = Notice(), replace(self._cue, steered_at=steered_at)
        self.history.record(choices, group.key, time.monotonic() if group.is_timed else 0)
        self.refresh()

    def refresh(self) -> None:
        """Update what depends on the choices, after they have changed."""
        self.show(self.music)

    def change(self, values: Values, track_ids: Sequence[str] | None, group: UndoGroup) -> None:
        """Change settings on those tracks, or on all, and drop the flags that they replace."""
        self.record(self.choices.changed(values, track_ids), group)
        self.flags.values = {name: x for name, x in self.flags.values.items() if name not in values}

    def use_model(self, name: str, group: UndoGroup) -> None:
        """Switch to the named model as an undoable edit, overriding the command line's."""
        file = find_model(name)
        self._model_files[file.reference], self.flags.model = file, None
        self.record(self.choices._replace(model=file.reference), group)

    def steer(self, key: str, edit: Callable[[Steering], Steering], group: UndoGroup) -> None:
        """Apply `edit` to the steering of the music with that key, as an undoable edit."""
        old = self.direction_of(music := self.find(key)).steering
        if (new := within_limits(edit(old).tied_to(music.piece), old)) != old:
            annotations = self.choices.annotations.steered(music, self.choices.played, new)
            self.record(self.choices._replace(annotations=annotations), group)

    def lock(
        self,
        key: str,
        span: Span,
        track_ids: Sequence[str] | None,
        group: UndoGroup,
        is_own: bool = False,
    ) -> None:
        """Lock the current curves in a span. `is_own` marks them as the user's own."""
        made = self.curves(self.find(key))
        if not (locks := locks_of(made.piece, made.performance, span, track_ids)):
            raise UserError("there is no curve to lock there; play it, or choose another track")
        locks = [replace(lock, is_own=is_own) for lock in locks]
        self.steer(key, lambda steering: steering.locked(locks), group)

    def imitate(self, key: str, span: Span, track_ids: Sequence[str] | None) -> None:
        """Turn on imitation of a span: of the user's curves there, or else of ours, locked."""
        made, group = self.curves(self.find(key)), UndoGroup(object(), is_timed=False)
        owners = Selection(tuple(track_ids or ())).owners
        marks = tuple(Mark(span[0], EXAMPLE, owner, span[1]) for owner in owners)
        only_these = replace(made.direction.steering, marks=marks)
        theirs = {x.track for x in examples_of(made.piece, made.direction.steered(only_these))}
        if not theirs:
            self.lock(key, span, track_ids, group, is_own=True)
        if unshaped := [x for x in theirs if not made.performance.tracks[x].lanes]:
            self.change({"fill": 1}, unshaped, group)
        new = Steering(tuple(x for x in marks if x not in made.direction.steering.marks))
        self.steer(key, lambda steering: steering + new, group)
        self.change({"imitate": 1}, None, group)

    def undo(self) -> None:
        self.history.undo()
        self._after_undo_or_redo()

    def redo(self) -> None:
        self.history.redo()
        self._after_undo_or_redo()

    def _after_undo_or_redo(self) -> None:
        """Fit the choices to the current music after an undo or redo, and clear the notice."""
        self.history.present, self.notice = self.choices.updated_for(self.music), Notice()
        self.refresh()

    def take_steering(self, cue: Cue) -> None:
        """Put another cue's steering and settings in place of these, even if its music differs."""
        assert cue.piece
        music, taken = self.music, cue.direction_for(self.music.piece, source=FILE)
        annotations = self.choices.annotations.without(
            lambda timeline, _: timeline == music.timeline
        )
        choices = self.choices.with_settings(taken.steered(Steering()), self.flags.values)
        annotations = annotations.steered(music, choices.played, taken.steering)
        self.record(choices._replace(annotations=annotations, model=cue.model), UndoGroup())
        self.notice = Notice(f"The steering is that of {cue.name!r}.", True, time.time())

    # Curves

    def current(self, music: Music, is_saved: bool = False) -> Curves | None:
        """Return the curves of `music` under the current choices, or None if not yet made."""
        wanted = self.direction_of(music, is_saved), self.choices.model if is_saved else self.model
        for made in (self._opened_curves.get(music.key), self._curves.get(music.key)):
            if made and made.piece.digest == music.piece.digest and made[1:3] == wanted:
                return made
        return None if music.piece.tracks else Curves(music.piece, *wanted, Performance())

    def latest(self, music: Music) -> Curves | None:
        """Return the current curves of `music`, or else the last that were made, or None."""
        return (
            self.current(music) or self._curves.get(music.key) or self._opened_curves.get(music.key)
        )

    def curves(self, music: Music) -> Curves:
        """Return the current curves of `music`, releasing the lock to make them if need be."""
        made = self.current(music) or self._perform(music)
        if music.piece.tracks and not made.performance.tracks:
            raise UserError("the model could not draw these curves; try another model")
        return made

    def _perform(self, music: Music) -> Curves:
        """Run the model on `music` without the lock, and cache the curves (empty on failure)."""
        asked, file = (music.piece, self.direction_of(music), self.model), self.model_file
        with self._shared.unlocked(), self._performing:
            made = before = self._curves.get(music.key)
            if not made or made[:3] != asked:  # another thread may just have made them
                made = Curves(*asked, Performance())
                try:
                    made = Curves(*asked, self._model.perform(file, *asked[:2]))
                except UserError as error:
                    self._shared.warn(str(error))
                self._curves[music.key] = made
        for text in set(made.performance.warnings) - set(before[3].warnings if before else ()):
            self._shared.warn(text)
        self._shared.changed()
        return made

    def needs_curves(self, music: Music) -> bool:
        """Return whether to make the curves of `music` in the background, before any request."""
        return True

    def perform_next(self) -> bool:
        """Make the most urgent curves that are out of date. Return whether there were any."""
        due = next(
            (x for x in self.all_music() if self.needs_curves(x) and not self.current(x)), None
        )
        return bool(due and self._perform(due))

    def perform_until_closed(self) -> None:
        """Remake outdated curves until the document closes. Run it on a thread of its own."""
        with self._shared.lock:
            while not self.is_closed:
                if not self.perform_next():
                    self._shared.lock.wait()

    def view(self) -> View:
        """Return a snapshot for the panel, with the latest curves even if they are outdated."""
        music, made = self.music, self.latest(self.music)
        return View(
            self.title,
            self.origin,
            music.key,
            made.piece if made else music.piece,
            self.direction_of(music),
            made.performance if made else View().performance,
            self.model_file.name,
            bool(self.current(music)),
            bool(self.history.past),
            bool(self.history.future),
            notice=self.notice,
        )

    def finished(self, key: str) -> View:
        """Wait for the curves of the music with that key, and return the view."""
        self.curves(self.find(key))
        return self.view()

    def exported(self, key: str, excerpt: Excerpt) -> bytes:
        """Return a MIDI file of an excerpt with its curves, waiting for them if need be."""
        piece, direction, _, performance = self.curves(self.find(key))
        return self._export(piece, direction, performance, excerpt)

    def _export(
        self, piece: Piece, direction: Direction, performance: Performance, excerpt: Excerpt
    ) -> bytes:
        """Record an export, so that its curves are known when they return, and return its file."""
        exports.record_export(piece, performance, excerpt, self._shared.warn)
        return smf.to_bytes(file_of(direction.named(piece), performance, excerpt, is_for_daw=True))

    # Saving

    def cue(self) -> Cue:
        """Return the cue with the current music. `keep` adds the choices and the curves."""
        return replace(self._cue, piece=self.music.piece, name=self.kept.name)

    def keep(self) -> None:
        """Queue the cue for saving if it has changed, and drop caches of music that has gone."""
        made = {music.key: self.current(music, True) for music in self.all_music()}
        for key in self._curves.keys() - made.keys() if not self._performing.locked() else ():
            del self._curves[key]
        self._directions = {key: x for key, x in self._directions.items() if key[0] in made}
        cue = replace(
            self.cue(),
            settings=self.choices.kept,
            annotations=self.choices.annotations,
            curves={key: x.performance for key, x in made.items() if x and x.performance.tracks},
            model=self.choices.model,
        )
        if (cue := self._to_save(cue)) != self.kept.cue or not self.kept.has_file:
            self.kept.keep(cue)

    def _to_save(self, cue: Cue) -> Cue:
        """Return the cue with anything that is saved, though it is no part of the document yet."""
        return cue

    def close(self) -> None:
        self.keep()
        self.kept.close()
        self.is_closed = True
