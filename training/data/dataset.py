"""Reads and writes datasets in MID-FiLD's layout: a MIDI file a phrase, and one CSV table.

The files lie in train/ and test/. Ours may also hold whole movements, for the conductor.
"""

import dataclasses
import random
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...model.errors import UserError
from ...model.files import smf
from ...model.files.song import MIDI_SUFFIXES, Song
from ...model.files.writing import compose
from ...model.music.curve import Curve, Floats
from ...model.music.notes import Note, end_of, notes_from
from ...model.music.tempo import Bar, bar_lines_s
from ..progress import progress
from . import ensembles
from .ensembles import Ensemble
from .metadata import MetadataRow, format_table, parse_table

DYNAMICS_CC = 1
WRITTEN_CC = 20  # undefined in MIDI; a phrase from a score keeps the composer's own line on it
STORED_STEPS_PER_LEVEL = 12  # CC steps for one level, such as p to mp, on WRITTEN_CC
VALIDATION_SHARE = 443 / 3990  # as in the paper
MAX_TABLE_BYTES = 64 * 2**20
MAX_PHRASE_S = 300
_ENSEMBLE_SUFFIX = ".ensemble"


@dataclass(frozen=True)
class Phrase:
    """One example in a dataset: a phrase's notes, bars and metadata, and its dynamics curve."""

    row: MetadataRow
    notes: tuple[Note, ...]
    curve: Curve
    bars: tuple[Bar, ...]
    written: Curve | None = None  # the score's levels and hairpins alone
    dataset: str = ""  # the one that it was read from

    @property
    def piece(self) -> str:
        """Return the name of the piece that the phrase came from, or else the phrase's id."""
        return self.row.piece or self.row.id

    def with_notes(self, rows: Floats) -> "Phrase":
        """Return a copy with those notes."""
        return dataclasses.replace(self, notes=notes_from(rows.tolist()))

    @property
    def bar_lines_s(self) -> tuple[float, ...]:
        return bar_lines_s(self.bars)


def is_dataset(path: Path) -> bool:
    """Return whether `path` is named as a zip, or is a folder that holds a metadata CSV."""
    return path.suffix.lower() == ".zip" or any(
        "metadata" in table.name.lower() for table in path.rglob("*.[cC][sS][vV]")
    )


def read_dataset(path: Path, splits: Sequence[str] = ("train", "val", "test")) -> list[Phrase]:
    """Read the phrases of those splits from a dataset's folder or zip."""
    with _opened(path) as (names, read):
        table = _find_table(path, names)
        rows = parse_table(read(table, MAX_TABLE_BYTES), f"{path / table}")
        files = _match_files(path, rows, names)
        wanted = [(row, file) for row, file in zip(rows, files, strict=True) if row.split in splits]
        if not wanted:
            raise UserError(f"{path} has no {splits[0]} phrases; check its table's split column")
        return [
            dataclasses.replace(
                _read_phrase(row, read(file, smf.MAX_FILE_BYTES), f"{path / file}"),
                dataset=str(path),
            )
            for row, file in progress(wanted, "reading")
        ]


def read_ensembles(path: Path, splits: Sequence[str] = ("train", "val", "test")) -> list[Ensemble]:
    """Read the whole movements of those splits from a dataset's folder or zip."""
    with _opened(path) as (names, read):
        return [
            ensembles.from_bytes(read(name, MAX_TABLE_BYTES), name.parent.name, f"{path / name}")
            for name in sorted(names)
            if name.suffix == _ENSEMBLE_SUFFIX and name.parent.name in splits
        ]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[list[PurePosixPath], Callable[..., bytes]]]:
    """Open a folder or zip, and yield its file names and a function that reads one of them."""
    if not path.is_dir() and not zipfile.is_zipfile(path):
        raise UserError(f"{path} is not a dataset; give MID-FiLD's zip or a 'prepare' folder")
    try:
        archive = None if path.is_dir() else zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise UserError(f"{path} cannot be unpacked; download the zip again") from None
    # Some tools write ./train/a.mid or train\a.mid, and an entry opens only by its own spelling.
    spellings = archive.namelist() if archive else []
    entries = {PurePosixPath(name.replace("\\", "/")): name for name in spellings}

    def read(name: PurePosixPath, limit: int) -> bytes:
        """Return a file's bytes. Raise a UserError if it is corrupt or over `limit` bytes."""
        try:
            with archive.open(entries[name]) if archive else (path / name).open("rb") as file:
                content = file.read(limit + 1)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
            raise UserError(f"{path / name} cannot be unpacked; download the zip again") from None
        if len(content) > limit:
            raise UserError(f"{path / name} is over {limit >> 20} MB; take it out or split it")
        return content

    try:
        on_disk = (PurePosixPath(p.relative_to(path).as_posix()) for p in path.rglob("*"))
        found = entries if archive else on_disk
        yield [name for name in found if not name.name.startswith((".", "~$"))], read
    finally:
        if archive:
            archive.close()


def _find_table(path: Path, names: list[PurePosixPath]) -> PurePosixPath:
    """Return the name of the dataset's metadata CSV. Raise unless there is exactly one."""
    tables = [name for name in names if name.suffix.lower() == ".csv"]
    tables = [name for name in tables if "metadata" in name.name.lower()] or tables
    if not tables:
        raise UserError(f"{path} has no metadata CSV; make a dataset with 'hairpin prepare'")
    if len(tables) > 1:
        raise UserError(f"{path} holds both {tables[0]} and {tables[1]}; keep one table in it")
    return tables[0]


def _normalised_id(name: str) -> str:
    """Return an id or file name in lower case, without .mid, and with _ for each hyphen."""
    return re.sub(r"\.midi?$", "", name.lower()).replace("-", "_")


def _match_files(
    path: Path, rows: list[MetadataRow], names: list[PurePosixPath]
) -> list[PurePosixPath]:
    """Return each row's MIDI file, matched by name or by number: spreadsheets turn 0001 into 1."""
    candidates = defaultdict(list)
    for name in names:
        if name.suffix.lower() in MIDI_SUFFIXES:
            number = re.search(r"(\d+)$", name.stem)
            for key in {
                _normalised_id(name.stem),
                str(int(number[1])) if number else _normalised_id(name.stem),
            }:
                candidates[key].append(name)
    files: dict[PurePosixPath, MetadataRow] = {}
    for row in rows:
        number = re.fullmatch(r"(\d+)([.,]0+)?", row.id)
        found = candidates[str(int(number[1])) if number else _normalised_id(row.id)]
        if len(found) > 1:
            found = [name for name in found if name.parent.name.lower() == row.split] or found
        if len(found) != 1:
            count = "several files" if found else "no MIDI file"
            raise UserError(f"{path} has {count} for id {row.id!r}; correct or delete that row")
        if files.setdefault(found[0], row) is not row:
            raise UserError(f"{path} lists id {row.id!r} twice; delete one of the rows")
    return list(files)


def _read_phrase(row: MetadataRow, content: bytes, name: str) -> Phrase:
    """Parse a phrase's MIDI file. If the row lacks a min or max, take both from the curve."""
    piece = Song(smf.parse(content, name), name).piece
    rows = (note for track in piece.tracks for note in track.notes_s(piece.tempo).tolist())
    notes = notes_from(sorted(rows))
    drawn = [track for track in piece.tracks if track.controller(DYNAMICS_CC, piece.tempo)]
    if not drawn:
        raise UserError(f"{name} has no notes with CC 1 under them; delete its row")
    if end_of(notes) > MAX_PHRASE_S:
        raise UserError(f"{name} lasts over {MAX_PHRASE_S} s; cut it up with 'hairpin prepare'")
    curve, written = (
        drawn[0].controller(number, piece.tempo) for number in (DYNAMICS_CC, WRITTEN_CC)
    )
    if row.settings.minimum is None or row.settings.maximum is None:
        row = row.with_range_of(curve)
    bars = tuple(piece.tempo.bars(end_of(notes) - 1e-3))
    return Phrase(row, notes, curve, bars, written if written and row.marked is not None else None)


def write_dataset(
    folder: Path, phrases: Sequence[Phrase], movements: Sequence[Ensemble] = ()
) -> None:
    """Write the phrases, renumbered, and the movements to `folder`.

    The table is written last, so that an unfinished dataset is never read.
    """
    rows = []
    for number, phrase in enumerate(progress(phrases, "writing"), start=1):
        row = dataclasses.replace(phrase.row, id=f"phrase_{number:06}")
        curves = {DYNAMICS_CC: phrase.curve, WRITTEN_CC: phrase.written}
        controls = {
            controller: list(zip(curve.times_s, map(round, curve.values.tolist()), strict=True))
            for controller, curve in curves.items()
            if curve is not None
        }
        path = folder / row.split / f"{row.id}.mid"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(smf.to_bytes(compose(phrase.notes, controls, phrase.bars)))
        rows.append(row)
    for number, ensemble in enumerate(movements, start=1):
        path = folder / ensemble.split / f"whole_{number:06}{_ENSEMBLE_SUFFIX}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(ensembles.to_bytes(ensemble))
    (folder / "metadata.csv").write_bytes(format_table(rows))


def split_validation(phrases: Sequence[Phrase], seed: int) -> tuple[list[Phrase], list[Phrase]]:
    """Return (training, validation) phrases: the val split, or else a ninth of each instrument."""
    training = [phrase for phrase in phrases if phrase.row.split == "train"]
    if given := [phrase for phrase in phrases if phrase.row.split == "val"]:
        return training, given
    if len(training) < 2:
        raise UserError("training needs two phrases at the very least; add more to the dataset")
    order = list(range(len(training)))
    random.Random(seed).shuffle(order)
    order.sort(key=lambda index: training[index].row.settings.instrument)
    count = max(1, round(len(order) * VALIDATION_SHARE))
    chosen = {order[int((rank + 0.5) * len(order) / count)] for rank in range(count)}
    return (
        [phrase for index, phrase in enumerate(training) if index not in chosen],
        [phrase for index, phrase in enumerate(training) if index in chosen],
    )
