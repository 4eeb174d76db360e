"""One piece of work: its music, the user's choices with their undo history, its curves and cue."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...model.curves.examples import examples_of
from ...model.curves.performance import Performance
from ...model.errors import UserError
from ...model.files import exports, smf
from ...model.files.writing import export_of
from ...model.history import History
from ...model.music.direction import Direction
from ...model.music.piece import Piece, Span
from ...model.music.steering import Steering
from ...model.revision.moving import for_heirs
from ...model.runtime.catalog import ModelFile, find_model
from ...model.runtime.client import ModelClient
from ..cues.by_name import keep_for_names, new_tracks, with_kept_settings
from ..cues.cue import Cue
from ..cues.kept import KeptCue
from ..cues.steered import FILE, Music, Steered, heirs_by_id, steering_on, with_steering
from ..follow.remembered import SONG
from .choices import Choices, Flags, Gesture, Values, within_limits
from .notices import what_moved


@dataclass
class Shared:
    """What all documents share. Whoever touches a document holds `lock`."""

    new_model: Callable[[], ModelClient]
    warn: Callable[[str], None]
    changed: Callable[[], None]  # call it after any change, to save it and to tell of it
    lock: threading.Condition = field(default_factory=lambda: threading.Condition(threading.Lock()))

    @contextlib.contextmanager
    def unlocked(self) -> Iterator[None]:
        """Let others in during slow work."""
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
    """What Hairpin last did by itself."""

    words: str = ""
    can_undo: bool = False
    given_at: float = 0.0


class View(NamedTuple):
    """What the score view shows. Each field stays the same object until it changes."""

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


class Excerpt(NamedTuple):
    track_ids: Sequence[str] | None = None  # None is all
    with_notes: bool = True
    span_beats: Span | None = None


class Document:
    """Subclasses say where the music comes from. They call `show` with each new version."""

    origin = ""

    def __init__(self, shared: Shared, kept: KeptCue, cue: Cue, music: Music, flags: Flags) -> None:
        self.kept, self.music, self.flags = kept, music, flags
        self.viewers, self.is_closed, self.notice = 0, False, Notice()
        self._shared, self._cue = shared, cue
        self._model, self._performing = shared.new_model(), threading.Lock()
        self.history = History(Choices.of(cue, flags.values, cue.piece or music.piece))
        self._directions: dict[tuple[str, bool], tuple[Choices, Piece, Direction]] = {}
        self._model_files: dict[str, ModelFile] = {}
        self._curves: dict[str, Curves] = {}  # the latest, by the music's key
        # The curves that the cue was opened with return whenever the choices do.
        self._approved = {
            x.key: Curves(x.piece, self.direction_of(x, True), cue.model, cue.curves[x.key])
            for x in ([music._replace(piece=cue.piece)] if cue.piece else self.all_music())
            if x.key in cue.curves
        }
        self.show(music)

    def all_music(self) -> list[Music]:
        """Return the music whose curves are kept, the most urgent first."""
        return [self.music]

    def find(self, key: str) -> Music:
        if found := [music for music in self.all_music() if music.key == key]:
            return found[0]
        raise UserError("other music came on show just then, so that was not done")

    def show(self, music: Music) -> None:
        """Put that music on show, and bring the present choices up to date with it."""
        if (music.key, music.piece.digest) != (self.music.key, self.music.piece.digest):
            self.music = music
        before, music = self.choices, self.music
        self.history.present = before.brought_to(music)
        if before.piece is not music.piece:
            self.take_kept_settings(new_tracks(before.piece, music.piece, music.source))
        after = self.choices
        if (
            after.steered is before.steered
            or before.steered[0].music.timeline != SONG
            or music.timeline != SONG
        ):
            return
        if words := what_moved(before.steered[0], music, after.steered[0].steering):
            unmoved = after.unmoved(music, before.steered[0])
            has_moved = unmoved.steered[0].steering != after.steered[0].steering
            self.announce(words, unmoved if has_moved else None)

    def take_kept_settings(self, names: Mapping[str, str]) -> None:
        """Give those tracks, by id, the settings that the user keeps for their names."""
        kept = with_kept_settings(self.choices.kept, names, self._shared.warn)
        if kept is not self.choices.kept:
            self.history.present = self.choices.with_settings(kept, self.flags.values)

    def keep_for_names(self, track_ids: Sequence[str] | None) -> None:
        """Keep those tracks' settings, or every track's, for new tracks of the same names."""
        played = self.choices.played
        tracks = (x for x in self.music.piece.tracks if not track_ids or x.id in track_ids)
        strips = {played.strip(x.id).name or x.name: played.strip(x.id) for x in tracks}
        if not (strips := {name: strip for name, strip in strips.items() if name}):
            raise UserError("that track has no name to keep its settings under; name it first")
        keep_for_names(strips)
        who = repr(*strips) if len(strips) == 1 else f"like these {len(strips)}"
        self.announce(f"New tracks named {who} will start with these settings.", None)

    def announce(self, words: str, without: Choices | None) -> None:
        """Tell of a change that Hairpin made. One undo then gives the choices `without` it."""
        self.notice = Notice(words, without is not None, time.time())
        if without:
            present, self.history.present = self.choices, without
            self.history.record(present)

    # Choices

    @property
    def choices(self) -> Choices:
        return self.history.present

    @property
    def model(self) -> str:
        return self.flags.model or self.choices.model

    @property
    def model_file(self) -> ModelFile:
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
        """Return the settings and steering for that music: as played, or without the flags."""
        choices, known = self.choices, self._directions.get((music.key, is_saved))
        if known and known[0] is choices and known[1] is music.piece:
            return known[2]
        direction = choices.kept if is_saved else choices.played
        direction = direction.steered(steering_on(choices.steered, music))
        direction = known[2] if known and known[2] == direction else direction
        self._directions[music.key, is_saved] = choices, music.piece, direction
        return direction

    def record(self, choices: Choices, gesture: Gesture) -> None:
        self.notice, self._cue = (
            Notice(),
            replace(
                self._cue,
                steered_at=time.time() if choices != self.choices else self._cue.steered_at,
            ),
        )
        self.history.record(choices, gesture.key, time.monotonic() if gesture.is_timed else 0)
        self.refresh()

    def refresh(self) -> None:
        """Follow a change of the present choices."""
        self.show(self.music)

    def change(self, values: Values, track_ids: Sequence[str] | None, gesture: Gesture) -> None:
        self.record(self.choices.changed(values, track_ids), gesture)
        self.flags.values = {name: x for name, x in self.flags.values.items() if name not in values}

    def use_model(self, name: str, gesture: Gesture) -> None:
        file = find_model(name)
        self._model_files[file.reference], self.flags.model = file, None
        self.record(self.choices._replace(model=file.reference), gesture)

    def steer(self, key: str, edit: Callable[[Steering], Steering], gesture: Gesture) -> None:
        old = self.direction_of(music := self.find(key)).steering
        if (new := within_limits(edit(old).tied_to(music.piece), old)) != old:
            steered = with_steering(self.choices.steered, Steered(music, new))
            self.record(self.choices._replace(steered=steered), gesture)

    def lock(
        self,
        key: str,
        span: Span,
        track_ids: Sequence[str] | None,
        gesture: Gesture,
        is_own: bool = False,
    ) -> None:
        made = self.curves(self.find(key))
        if not (locks := made.performance.locks(made.piece.tempo, *span, track_ids)):
            raise UserError("there is no curve to lock there; play it, or choose another track")
        locks = [replace(lock, is_own=is_own) for lock in locks]
        self.steer(key, lambda steering: steering.locked(locks), gesture)

    def imitate(self, key: str, span: Span, track_ids: Sequence[str] | None) -> None:
        """Phrase the rest like those bars: like the user's curves there, or else like ours."""
        made, gesture = self.curves(self.find(key)), Gesture(object(), is_timed=False)
        from_s, to_s = made.piece.tempo.seconds(span)
        theirs = {
            x.track
            for x in examples_of(made.piece, made.direction)
            if (not track_ids or x.track in track_ids)
            and x.times_s[0] < to_s
            and x.times_s[-1] > from_s
        }
        if not theirs:
            self.lock(key, span, track_ids, gesture, is_own=True)
        if unshaped := [x for x in theirs if not made.performance.tracks[x].lanes]:
            self.change({"fill": 1}, unshaped, gesture)
        self.change({"imitate": 1}, None, gesture)

    def undo(self) -> None:
        self.history.undo()
        self._follow_history()

    def redo(self) -> None:
        self.history.redo()
        self._follow_history()

    def _follow_history(self) -> None:
        self.history.present, self.notice = self.choices.brought_to(self.music), Notice()
        self.refresh()

    def take_steering(self, cue: Cue) -> None:
        """Put another cue's steering and settings in place of these, even if its music differs."""
        assert cue.piece
        music = self.music
        direction = cue.direction_for(music.piece, source=FILE)
        if direction.steering == Steering():
            heirs = heirs_by_id(cue.piece, music.piece, FILE)
            direction = direction.steered(for_heirs(cue.direction.steering, heirs))
        taken = replace(
            cue,
            settings=direction.steered(Steering()),
            steered=with_steering(self.choices.steered, Steered(music, direction.steering)),
        )
        self.record(Choices.of(taken, self.flags.values, music.piece), Gesture())
        self.notice = Notice(f"The steering is that of {cue.name!r}.", True, time.time())

    # Curves

    def current(self, music: Music, is_saved: bool = False) -> Curves | None:
        """Return the curves of that music under the present choices, if they have been made."""
        wanted = self.direction_of(music, is_saved), self.choices.model if is_saved else self.model
        for made in (self._approved.get(music.key), self._curves.get(music.key)):
            if made and made.piece.digest == music.piece.digest and made[1:3] == wanted:
                return made
        return None if music.piece.tracks else Curves(music.piece, *wanted, Performance())

    def latest(self, music: Music) -> Curves | None:
        """Return its current curves, or else the last that were made."""
        return self.current(music) or self._curves.get(music.key) or self._approved.get(music.key)

    def curves(self, music: Music) -> Curves:
        """Wait for the curves of that music. Others may change the document meanwhile."""
        made = self.current(music) or self._perform(music)
        if music.piece.tracks and not made.performance.tracks:
            raise UserError("the model could not draw these curves; try another model")
        return made

    def _perform(self, music: Music) -> Curves:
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

    def is_wanted(self, music: Music) -> bool:
        """Return whether to make its curves before they are asked for."""
        return True

    def perform_next(self) -> bool:
        """Make the most urgent curves that are out of date. Return whether there were any."""
        due = next((x for x in self.all_music() if self.is_wanted(x) and not self.current(x)), None)
        return bool(due and self._perform(due))

    def keep_performed(self) -> None:
        """Run on a thread of its own. A slow model is only ever asked for the newest."""
        with self._shared.lock:
            while not self.is_closed:
                if not self.perform_next():
                    self._shared.lock.wait()

    def view(self) -> View:
        music, made = self.music, self.latest(self.music)
        return View(
            self.kept.name or "No cue",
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
        self.curves(self.find(key))
        return self.view()

    def exported(self, key: str, excerpt: Excerpt) -> bytes:
        piece, direction, _, performance = self.curves(self.find(key))
        exports.remember(piece, performance)
        return smf.to_bytes(export_of(direction.named(piece), performance, *excerpt))

    # Saving

    def cue(self) -> Cue:
        return replace(self._cue, piece=self.music.piece, name=self.kept.name)

    def keep(self) -> None:
        """Hand the cue over to be saved, if it has changed."""
        made = {music.key: self.current(music, True) for music in self.all_music()}
        for key in self._curves.keys() - made.keys() if not self._performing.locked() else ():
            del self._curves[key]
        self._directions = {key: x for key, x in self._directions.items() if key[0] in made}
        cue = replace(
            self.cue(),
            settings=self.choices.kept,
            steered=self.choices.steered,
            curves={key: x.performance for key, x in made.items() if x and x.performance.tracks},
            model=self.choices.model,
        )
        if cue != self.kept.cue or not self.kept.has_file:
            self.kept.keep(cue)

    def close(self) -> None:
        self.keep()
        self.kept.close()
        self.is_closed = True
