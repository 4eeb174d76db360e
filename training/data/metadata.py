"""Reads and writes a dataset's metadata CSV, even after a spreadsheet has saved it again."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ...model.errors import UserError
from ...model.music.curve import Curve
from ...model.music.instruments import AUTO
from ...model.music.settings import Settings, parse_number

COLUMNS = ("id", "split", "instrument", "track_role", "mood", "min_cc", "max_cc")
# Hairpin's own columns: where a phrase comes from, and how much of it lies under a hairpin.
EXTRA_COLUMNS = ("piece", "marked")

_SETTING_OF_COLUMN = {
    "instrument": "instrument",
    "track_role": "role",
    "mood": "mood",
    "min_cc": "min",
    "max_cc": "max",
}
_SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(("val", "valid", "validation"), "val")


@dataclass(frozen=True)
class MetadataRow:
    """One phrase's row in the table. `marked` is the share of it that lies under a hairpin."""

    id: str
    split: str  # train, val or test
    settings: Settings  # an empty cell is auto
    piece: str = ""
    marked: float | None = None

    def with_range_of(self, curve: Curve) -> "MetadataRow":
        """Return the row with its min and max set to the curve's lowest and highest value."""
        limits = {"min": curve.values.min(), "max": curve.values.max()}
        return replace(self, settings=self.settings.changed(limits))


def parse_table(content: bytes, name: str) -> list[MetadataRow]:
    """Parse a metadata CSV into rows, skipping blank lines. `name` is for error messages."""
    lines = io.StringIO(content.decode("utf-8-sig", errors="replace"), newline=None).readlines()
    top, delimiter, header = _find_header(lines, name)
    reader = csv.reader(lines[top + 1 :], delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and list(map(_column_name, cells)) != header:
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise UserError("it has more cells than the header; remove the extra ones")
                rows.append(_parse_row(dict(zip(header, map(str.strip, cells), strict=False))))
    except (UserError, csv.Error) as error:
        raise UserError(f"{name}, line {top + 1 + reader.line_num}: {error}") from None
    return rows


def _column_name(cell: str) -> str:
    """Return a header cell as a snake_case name: "Track Role" becomes "track_role"."""
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _find_header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """Return the header's line index, delimiter and column names. Raise if a column is missing."""
    for index, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            header = list(map(_column_name, line.split(delimiter)))
            if "id" in header and "split" in header:
                for column in COLUMNS:
                    if header.count(column) != 1:
                        raise UserError(
                            f"{name} needs one column called {column}; correct its header"
                        )
                return index, delimiter, header
    raise UserError(f"{name} has no header row {','.join(COLUMNS)}; save it as CSV UTF-8")


def _parse_row(cells: Mapping[str, str]) -> MetadataRow:
    """Build a row from its cells, by column name. An empty setting becomes auto."""
    split = _SPLITS.get(cells.get("split", "").lower())
    if not cells.get("id") or split is None:
        raise UserError("a row needs an id and a split of train or test; correct or delete it")
    numbers = {column: cell.replace(",", ".") for column, cell in cells.items()}
    values = {name: numbers.get(column) or AUTO for column, name in _SETTING_OF_COLUMN.items()}
    marked = numbers.get("marked")
    return MetadataRow(
        cells["id"],
        split,
        Settings(variation=0).changed(values),
        cells.get("piece", "").removeprefix("'"),
        parse_number("marked", marked, 0, 1) if marked else None,
    )


def _escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet could take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "'")) else text


def format_table(rows: Iterable[MetadataRow]) -> bytes:
    """Return the rows as a UTF-8 CSV file, with a header."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS + EXTRA_COLUMNS)
    for row in rows:
        values = row.settings.as_values()
        labels = [
            "" if values[name] == AUTO else values[name] for name in _SETTING_OF_COLUMN.values()
        ]
        marked = "" if row.marked is None else f"{row.marked:.2f}"
        writer.writerow([row.id, row.split, *labels, _escape_formula(row.piece), marked])
    return text.getvalue().encode()
