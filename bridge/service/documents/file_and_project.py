"""Defines the documents of a MIDI file and of a REAPER project. Each has a cue of its own."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import shorten

from ....model.curves.performance import Performance
from ....model.errors import UserError
from ....model.files import exports, smf
from ....model.files.reading import unobeyed_texts
from ....model.files.song import Song
from ....model.files.watched import WatchedSong
from ....model.files.writing import Excerpt, song_with_curves
from ....model.history import History
from ....model.music.piece import Piece
from ....model.revision.music import FILE, PROJECT, Music
from ..cues.by_name import new_tracks, with_saved_settings
from ..cues.cue import Cue
from ..cues.finding import find_similar_cue, is_version_of
from ..cues.open_cue import OpenCue
from ..cues.store import CueStore
from .choices import Choices, Flags, UndoGroup, Values
from .document import Document, Notice, Shared

Draw = Callable[[Piece, Performance, Cue], None]
_POLL_S = 0.1
_MOST_TEXTS = 12  # that a notice names
_TRACKS_PER_EDITED_TRACK = 8  # with fewer, drawing them all is hardly slower


def _as_music(cue: Cue, piece: Piece, source: str) -> Music:
    """Wrap a piece as `Music`, reusing the cue's piece object if the two are identical."""
    return Music(
        cue.piece if cue.piece and cue.piece.digest == piece.digest else piece, source=source
    )


def new_piece_cue(start: Cue, piece: Piece, warn: Callable[[str], None]) -> Cue:
    """Return the cue of a new piece, with the model and the tracks' settings of `start`."""
    settings = start.direction_for(piece, with_steering=False)
    settings = with_saved_settings(settings, new_tracks(start.piece, piece, FILE), warn)
    return Cue.of(piece, settings, start.model)


def cue_for_file(store: CueStore, own: Cue, piece: Piece, start: Cue) -> tuple[Cue, str]:
    """Choose the cue for a file's music: its own, a similar piece's, or a new one.

    Also return a notice, or "". An edited cue of other music is first copied aside.
    """
    if (goes_on := is_version_of(own, piece)) and own.steered_at:
        return own, ""
    is_other = bool(own.steered_at)
    if is_other:
        store.set_aside(own)
    if found := find_similar_cue(store, piece):
        words = f"This is the music of {found.name!r}, so it starts with a copy of that steering."
        return found, words
    if goes_on:
        return own, ""
    words = (
        "This is other music, so it starts with no steering."
        " The old is kept: see Take steering from."
    )
    return new_piece_cue(own if own.piece else start, piece, store.tell), words * is_other


class FileDocument(Document):
    """The document of a MIDI file, which follows the file as it changes on disk."""

    origin = "Follows the file"

    def __init__(
        self,
        shared: Shared,
        store: CueStore,
        kept: OpenCue,
        file: WatchedSong,
        found: tuple[Cue, str],
        flags: Flags,
    ) -> None:
        self._store, self._file, self._song = store, file, file.song
        super().__init__(shared, kept, found[0], _as_music(found[0], file.song.piece, FILE), flags)
        self._announce_cue_origin(found[1])
        self._announce_unobeyed_texts()

    def _announce_cue_origin(self, words: str) -> None:
        """Announce where the cue came from, if there is a notice. One undo drops its steering."""
        if words:
            annotations = self.choices.annotations
            unsteered = self.choices._replace(annotations=replace(annotations, made=()))
            self.history.past.clear()
            self.announce(
                f"{words} {self.notice.words}".strip(), unsteered if annotations.made else None
            )

    def _announce_unobeyed_texts(self) -> None:
        """Add to the notice the file's texts that look like instructions and are not obeyed."""
        found = unobeyed_texts(self._song)
        named = [
            f"“{shorten(text, 40, placeholder='…')}” in {bars}" for text, bars in found.items()
        ]
        if len(named) > _MOST_TEXTS:
            named[_MOST_TEXTS:] = [
                f"and {len(named) - _MOST_TEXTS} more, which hairpin render lists"
            ]
        if named:
            words = f"{self.notice.words} Not obeyed: {'; '.join(named)}.".strip()
            self.notice = Notice(words, self.notice.can_undo, time.time())

    def watch_file(self) -> None:
        """Load each new version of the file until closed. Run it on a thread of its own."""
        while not self.is_closed:
            time.sleep(_POLL_S)
            self._file.poll()
            if self._file.song is not self._song:
                with self._shared.lock:
                    self.take_up(self._file.song)

    def take_up(self, song: Song) -> None:
        """Show a new version of the file, switching to another cue if it is other music."""
        self.keep()
        cue, words = cue_for_file(self._store, own := self.kept.cue, song.piece, own)
        self._song, self.notice = song, Notice()
        if cue is not own:
            choices = Choices.of(cue, self.flags.values, cue.piece or song.piece)
            self._cue, self.history = cue, History(choices)
            self._curves.clear()
        self.show(Music(song.piece, source=FILE))
        self._announce_cue_origin(words)
        self._announce_unobeyed_texts()
        self._shared.changed()

    def exported(self, key: str, excerpt: Excerpt) -> bytes:
        """Return the source file with the curves added. Every event stays at its tick."""
        song, performance = self._song, self.curves(self.music).performance
        exports.record_export(song.piece, performance, excerpt, self._shared.warn)
        return smf.to_bytes(song_with_curves(song, performance, excerpt))


class ProjectDocument(Document):
    """The document of a REAPER project, which passes each new performance on to be drawn."""

    origin = "Kept drawn in REAPER"

    def __init__(self, shared: Shared, kept: OpenCue, cue: Cue, piece: Piece) -> None:
        self._draw: Draw | None = None
        self._drawn: Performance | None = None
        super().__init__(shared, kept, cue, _as_music(cue, piece, PROJECT), Flags())

    def follow(self, piece: Piece, draw: Draw) -> None:
        """Show a new version of the project. `draw` gets each performance, and must not block."""
        self._draw, self._drawn = draw, None
        self.show(Music(piece, source=PROJECT))

    def change(self, values: Values, track_ids: Sequence[str] | None, group: UndoGroup) -> None:
        """Change settings, and say what Shorts needs, since no note is edited unasked."""
        super().change(values, track_ids, group)
        if "shorts" in values:
            words = "Velocities reach REAPER only when you run Hairpin's Write velocities there."
            self.announce(f"{words} Restore velocities brings the played ones back.", None)

    def perform_next(self) -> bool:
        """Draw just-edited tracks first, then remake all curves. Return whether any were due."""
        piece, draw, before = self.music.piece, self._draw, self.latest(self.music)
        if (
            draw
            and before
            and before.performance.tracks
            and (edited := _edited_track_ids(before.piece, piece))
        ):
            asked = self.model_file, piece, self.direction_of(self.music), edited
            cue = self.kept.cue
            with contextlib.suppress(UserError), self._shared.unlocked(), self._performing:
                tracks = {**before.performance.tracks, **self._model.perform(*asked).tracks}
                draw(piece, replace(before.performance, tracks=tracks), cue)
        return super().perform_next()

    def keep(self) -> None:
        """Queue the cue for saving, and have any new performance drawn in REAPER."""
        super().keep()
        made = self.current(self.music) or self._curves.get(self.music.key)
        # A model that failed gives no tracks, and the curves that are drawn must stay.
        if self._draw and made and made.performance.tracks and made.performance is not self._drawn:
            self._drawn = made.performance
            self._draw(made.piece, made.performance, self.kept.cue)


def _edited_track_ids(old: Piece, new: Piece) -> list[str]:
    """Return the ids of the tracks that differ, if they are few and all else is the same."""
    if (old.tempo, [x.id for x in old.tracks]) != (new.tempo, [x.id for x in new.tracks]):
        return []
    edited = [b.id for a, b in zip(old.tracks, new.tracks, strict=True) if a.digest != b.digest]
    return edited if len(edited) <= len(new.tracks) // _TRACKS_PER_EDITED_TRACK else []
