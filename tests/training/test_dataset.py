import random
import re
import shutil
import zipfile
from collections import Counter

import pytest

from hairpin.model.errors import UserError
from hairpin.model.music.settings import Settings
from hairpin.training.data.dataset import read_dataset, split_validation
from hairpin.training.data.metadata import MetadataRow, format_table, parse_table

SAVED_AGAIN = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "upper case": str.upper,
    "a title row": lambda text: "MID-FiLD metadata,,,\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,,,,,,\n\n"),
    "a byte order mark and CR LF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "ids as numbers": lambda text: re.sub(r"phrase_0*", "", text),
    "quotes and spaces": lambda text: re.sub(r"([^,\n]+)", r' "\1"', text),
    "words for names": lambda text: text.replace("string_cello", "Cello").replace("n_m", "n m"),
}


def contents(path):
    return [
        (p.row.split, p.row.settings, p.notes, p.curve.values.tolist()) for p in read_dataset(path)
    ]


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "copy")


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_a_table_saved_again_by_a_spreadsheet_reads_the_same(dataset, copy, how):
    table = copy / "metadata.csv"
    table.write_bytes(SAVED_AGAIN[how](table.read_text()).encode())
    assert contents(copy) == contents(dataset)


def test_the_zip_as_published(dataset, tmp_path):
    rows = [line.split(",")[:7] for line in (dataset / "metadata.csv").read_text().splitlines()]
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        table = "\n".join(map(",".join, rows)).replace("phrase_00", "MID-FiLD_")
        archive.writestr("MiD-FiLD_dataset/MID-FiLD_metadata.csv", table)
        archive.writestr("__MACOSX/MiD-FiLD_dataset/._MID-FiLD_metadata.csv", "junk")
        for path in dataset.glob("*/*.mid"):
            archive.write(path, f"MiD-FiLD_dataset/{path.parent.name}/MID_FiLD_{path.name[-8:]}")
    assert contents(tmp_path / "d.zip") == contents(dataset)


@pytest.mark.parametrize("spelling", ["./{}/{}", "set//{}/./{}", "{}\\{}"])
def test_a_zip_may_spell_its_paths_in_any_way(dataset, tmp_path, spelling):
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        for path in dataset.rglob("*.*"):
            archive.writestr(spelling.format(path.parent.name, path.name), path.read_bytes())
    assert contents(tmp_path / "d.zip") == contents(dataset)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tense", "furious", "line 2: unknown mood"),
        ("phrase_000003", "phrase_999", "no MIDI file for id 'phrase_999'"),
        ("phrase_000003", "phrase_000002", "twice"),
        ("max_cc", "top", "max_cc"),
    ],
)
def test_a_bad_row_is_named(hairpin, copy, old, new, cause):
    table = copy / "metadata.csv"
    table.write_text(table.read_text().replace(old, new, 1))
    hairpin("evaluate", copy, fails=cause)


def test_a_bad_file_is_named(hairpin, copy):
    (copy / "test/phrase_000090.mid").write_bytes(b"MThd")
    hairpin("evaluate", copy, fails="phrase_000090.mid is damaged")


def test_damaged_tables_raise_only_our_error(dataset):
    draw, whole, refused = random.Random(0), (dataset / "metadata.csv").read_bytes()[:400], 0
    for _ in range(2000):
        at = draw.randrange(len(whole))
        try:
            parse_table(
                whole[:at] + draw.choice([b'"', b"\0", b"\xff", b",", b"\r"]) + whole[at:], ""
            )
        except UserError:
            refused += 1
    assert 200 < refused < 2000


def test_a_name_like_a_formula_stays_text():
    table = format_table([MetadataRow("1", "train", Settings(), "=SUM(A1)")])
    assert b",'=SUM(A1)" in table and parse_table(table, "")[0].piece == "=SUM(A1)"


def test_validation_is_a_ninth_of_each_instrument(dataset):
    training, validation = split_validation(phrases := read_dataset(dataset) * 20, 0)
    whole = Counter(p.row.settings.instrument for p in phrases if p.row.split == "train")
    held = Counter(p.row.settings.instrument for p in validation)
    assert all(abs(held[name] - count / 9) <= 1 for name, count in whole.items())
    assert {p.row.split for p in training + validation} == {"train"}
