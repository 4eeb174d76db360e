"""Manages the folder of cues: those that users name, and those of files and REAPER projects."""

import contextlib
import hashlib
import os
import re
import threading
import time
import unicodedata
from collections.abc import Callable
from itertools import chain, count
from pathlib import Path, PureWindowsPath

from ....model import unwritten
from ....model.atomic import write_atomically
from ....model.errors import UserError
from ....model.folders import data_folder
from . import format
from .cue import Cue
from .lock import lock
from .open_cue import ADVICE, OpenCue, passed_over_text, problem_text

FIRST_CUE = "Untitled"
_SUFFIX = ".cue.json"
_MAX_FILE_NAME_BYTES = 180
_STALE_S = 3600
_MOST_UNOPENED = 20
_UNSAFE = re.compile(r'^\.|[%/\\:*?"<>|]')
_ESCAPED = re.compile(r"%(2[25AEF]|3[ACEF]|[57]C)")


class CueStore:
    """Finds, opens and names the cues on disk.

    Keep one for as long as the program runs: it holds the cues that are not yet saved.
    """

    def __init__(self, tell: Callable[[str], None] = print) -> None:
        """Use the user's cue folder. `tell` is given warnings about skipped or unsaved data."""
        self.folder = data_folder() / "cues"
        self.tell = tell
        # An empty file here, of its name, marks an Unsaved cue that the user has never opened.
        self._unopened = data_folder() / "unopened"
        self._last = data_folder() / "last-cue.txt"
        self._last_name: str | None = None  # while it is not yet written there
        self._kept: list[OpenCue] = []
        self._opening = threading.Lock()

    @property
    def problem(self) -> str:
        """Return why an open cue cannot be saved just now, or "" if all can."""
        problems = (kept.problem for kept in self._kept if kept.problem)
        return next(problems, "some of your work cannot be saved yet" * bool(unwritten.held))

    def names(self) -> list[str]:
        return sorted(self._paths(), key=str.casefold)

    def _paths(self) -> dict[str, Path]:
        """Map each named cue to its file, including open ones that are not yet written."""
        ours = (kept for kept in self.open_cues() if kept.path.parent == self.folder)
        paths = {kept.name: kept.path for kept in ours if kept.name}
        known = set(paths.values())
        for path in sorted(unwritten.files_in(self.folder), key=lambda path: " " in path.name):
            is_cue = path.name.lower().endswith(_SUFFIX) and not path.name.startswith("._")
            if is_cue and path not in known:
                stem = _ESCAPED.sub(lambda m: chr(int(m[1], 16)), path.name[: -len(_SUFFIX)])
                name = _tidy("".join(c if c.isprintable() else " " for c in stem)) or "?"
                while name in paths:
                    name += " (copy)"
                paths[name] = path
        return paths

    def canonical_name(self, typed: object) -> str:
        """Return the stored spelling of a typed cue name, or the validated name if it is new.

        Letter case does not tell cues apart, since some disks ignore it.
        """
        name, known = _tidy(typed), self._paths()
        if name in known:
            return name
        if same := [other for other in known if other.casefold() == name.casefold()]:
            return same[0]
        if (
            not name
            or not name.isprintable()
            or len(self._new_path(name).name.encode()) > _MAX_FILE_NAME_BYTES
        ):
            raise UserError("a cue needs a short, printable name; try another")
        return name

    def _unused_name(self, typed: object) -> str:
        """Return the validated name, or raise UserError if a cue has it already."""
        if (name := self.canonical_name(typed)) in self._paths():
            raise UserError(f"a cue is called {name!r} already; choose another name")
        return name

    def path(self, name: str) -> Path:
        return self._paths().get(name) or self._new_path(name)

    def _new_path(self, name: str) -> Path:
        """Return the file for a new cue of that name, with unsafe characters escaped."""
        return self.folder / (_UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name) + _SUFFIX)

    def last_name(self) -> str:
        """Return the name of the cue that was last open if it still exists, or else "Untitled"."""
        with contextlib.suppress(OSError):
            if (name := self._last.read_text("utf-8", "replace")) in self._paths():
                return name
        return FIRST_CUE

    def set_last_name(self, name: str | None) -> None:
        """Record which cue to open at the next start. If writing fails, `close` tries again."""
        self._last_name = name
        with contextlib.suppress(OSError):
            if name:
                write_atomically(self._last, name.encode())
            self._last_name = None

    def read(self, typed: str) -> Cue:
        """Read a named cue without locking it or changing its file."""
        name = self.canonical_name(typed)
        if name not in self._paths():
            known = ", ".join(self.names()[:20]) or "none yet"
            raise UserError(f"no cue is called {name!r}; the saved ones are: {known}")
        cue, _, skipped = format.read(self.path(name))
        if skipped:
            self.tell(passed_over_text(name, skipped))
        return cue

    def open(self, typed: object) -> OpenCue:
        """Open and lock a named cue, which starts empty if it does not exist."""
        name = self.canonical_name(typed)
        kept = self._open(name, self.path(name))
        unwritten.remove(self._unopened / kept.path.name)
        return kept

    def open_temporary(self, path: Path) -> OpenCue:
        """Open a nameless cue at `path`, so that unnamed work survives a service restart."""
        return self._open("", path)

    def open_unsaved(self) -> OpenCue:
        """Open a new, nameless cue whose file is that of an Unsaved cue, for notes under no cue."""
        stem, taken = time.strftime("Unsaved %Y-%m-%d %H.%M.%S"), self._paths()
        names = chain([stem], (f"{stem} ({number})" for number in count(2)))
        kept = self._open("", self._new_path(next(x for x in names if x not in taken)))
        with contextlib.suppress(OSError):
            unwritten.write_or_hold(self._unopened / kept.path.name, b"")
        self._drop_old_unsaved()
        return kept

    def name_of(self, kept: OpenCue) -> str:
        """Return the name under which an open cue is listed, or "" for a temporary one."""
        return kept.name or kept.path.name.removesuffix(_SUFFIX) * (kept.path.parent == self.folder)

    def _drop_old_unsaved(self) -> None:
        """Delete the oldest Unsaved cues that were never opened, past the limit, and say so."""
        in_use = {kept.path.name for kept in self.open_cues()}
        with contextlib.suppress(OSError):
            marks = sorted(self._unopened.iterdir(), key=lambda mark: -mark.stat().st_mtime_ns)
            marks = [x for x in marks if x.name not in in_use]
            there = [x for x in marks if (self.folder / x.name).exists()]
            for mark in there[_MOST_UNOPENED:]:
                with lock(self.folder / mark.name):
                    (self.folder / mark.name).unlink()
                mark.unlink()
                name = mark.name.removesuffix(_SUFFIX)
                self.tell(f"{name!r} is deleted; {_MOST_UNOPENED} unopened Unsaved cues are kept")

    def replace_nameless(self, old: OpenCue, new: OpenCue) -> None:
        """Stop saving a nameless cue, and have its files deleted once `new` is saved."""
        old.abandon()
        new.replaces += [*old.replaces, old.path, self._unopened / old.path.name]

    def create(self, typed: object) -> OpenCue:
        """Open a new, empty cue. Raise UserError if the name is taken."""
        return self.open(self._unused_name(typed))

    def rename(self, kept: OpenCue, typed: object) -> None:
        only_case = self.canonical_name(typed) == kept.name
        name = _tidy(typed) if only_case else self._unused_name(typed)
        if name != kept.name:
            kept.move(name, self._new_path(name))

    def for_file(self, path: Path) -> OpenCue:
        """Open the cue of the MIDI file at `path`."""
        return self._open(path.stem, self._file_path(path))

    def read_file(self, path: Path) -> Cue | None:
        """Read the cue of the MIDI file at `path` without locking it, or return None."""
        return self.read_at(self._file_path(path))

    def for_project(self, project: str) -> OpenCue:
        """Open the cue of a REAPER project, given its path or another unique text."""
        return self._open(PureWindowsPath(project).stem or FIRST_CUE, self._project_path(project))

    def read_project(self, project: str) -> format.DecodedCue | None:
        """Read a REAPER project's cue from the folder without locking it, or return None."""
        with contextlib.suppress(OSError, UserError):
            return format.read(self._project_path(project))
        return None

    def piece_cue_paths(self) -> list[Path]:
        """List the cue files of all MIDI files and REAPER projects."""
        folders = self.folder / "files", self.folder / "projects"
        return [
            path
            for folder in folders
            for path in unwritten.files_in(folder)
            if path.name.endswith(_SUFFIX)
        ]

    def open_cues(self) -> list[OpenCue]:
        return [kept for kept in self._kept if not kept.has_ended]

    def set_aside(self, cue: Cue) -> None:
        """Save a copy of a file's or a project's cue, before another takes its place."""
        assert cue.piece
        path = self._hashed_path("files", cue.name, f"{cue.piece.digest} {cue.steered_at}")
        try:
            unwritten.write_or_hold(path, format.encoded(cue))
        except OSError as error:
            self.tell(f"{problem_text(f'the earlier steering of {cue.name!r}', error)}; {ADVICE}")

    def read_at(self, path: Path) -> Cue | None:
        """Return the cue at `path`, from memory if it is open, or None if missing or damaged."""
        if held := [kept for kept in self.open_cues() if kept.path == path]:
            return held[0].cue
        try:
            return format.read(path).cue
        except (FileNotFoundError, format.DamagedCueError):
            return None

    def _file_path(self, path: Path) -> Path:
        """Return where the cue of the MIDI file at `path` is stored."""
        key = os.path.normcase(path.resolve())
        return self._hashed_path("files", Path(key).stem, key)

    def _project_path(self, project: str) -> Path:
        return self._hashed_path("projects", PureWindowsPath(project).stem, project)

    def _hashed_path(self, folder: str, name: str, key: str) -> Path:
        """Return a cue path in a subfolder, made of a short form of `name` and a hash of `key`."""
        content = unicodedata.normalize("NFC", key).encode(errors="backslashreplace")
        digest = hashlib.sha1(content, usedforsecurity=False).hexdigest()[:16]
        hint = re.sub(r"\W+", "-", _tidy(name))[:30]
        return self.folder / folder / f"{hint}-{digest}{_SUFFIX}"

    def _open(self, name: str, path: Path) -> OpenCue:
        """Return the cue that is already open at `path`, or else open it."""
        with self._opening:
            for kept in self._kept:
                if kept.path == path and kept.reopen():
                    kept.name = name
                    return kept
            _remove_stale_drafts(path.parent)
            kept = OpenCue(name, path, self.tell)
            self._kept = [*self.open_cues(), kept]
            return kept

    def close(self) -> list[str]:
        """Save and unlock every open cue. Return a warning for each that could not be saved."""
        closing, self._kept = self._kept, []
        for kept in closing:
            kept.save_now()
            kept.abandon()
        self.set_last_name(self._last_name)
        if any(not kept.name and kept.path.parent == self.folder for kept in closing):
            self._drop_old_unsaved()
        unwritten.write_held()
        lost = [f"{x.problem}, so its last changes are lost" for x in closing if x.problem]
        others = unwritten.held.keys() - {kept.path for kept in closing}
        unwritten.held.clear()
        return lost + [f"{path} cannot be saved, so it is lost" for path in sorted(others)]


def _remove_stale_drafts(folder: Path) -> None:
    """Delete old temporary files, which a Hairpin that is killed while saving leaves behind."""
    with contextlib.suppress(OSError):
        for draft in folder.glob(f".{'[0-9a-f]' * 32}.tmp"):
            if time.time() - draft.stat().st_mtime > _STALE_S:
                draft.unlink()


def _tidy(typed: object) -> str:
    """Collapse the whitespace in a name, and normalise its Unicode."""
    return unicodedata.normalize("NFC", " ".join(str(typed).split()))
