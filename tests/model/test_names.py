import csv
import random
import re
from pathlib import Path

import pytest

from hairpin.model.errors import UserError
from hairpin.model.music.instruments import (
    INSTRUMENT_NAMES,
    identify,
    is_drums_name,
    unsustained_kind,
)
from hairpin.model.music.keyswitches import is_outside
from hairpin.model.music.libraries import LIBRARIES
from hairpin.model.music.names import plain_words
from hairpin.model.music.settings import Settings

ROOT = Path(__file__).parents[2]
REAL_NAMES = ROOT.parent / "shared/data/track-names.tsv"
TRACK_NAMES = {
    "string_violin": "Vln 1|01_Violins I leg|V2|Geige|CSSViolins|Violon|Vln 1 arco/pizz|Violín"
    "|Violín|Скрипка|Skrzypce I|Housle|第1ヴァイオリン|ﾊﾞｲｵﾘﾝ|第一小提琴|제1바이올린",
    "string_viola": "Vla|Violas sus|Bratschen|Strings (Vla)|Altviool|Альты|Alttoviulu",
    "string_cello": "Celli leg|Vc.|Violoncello|SoloCello|Wiolonczela|Viola da gamba",
    "string_double_bass": "Cb|Basses|Double Bass|Kontrabass|Basses Flautando|低音大提琴",
    "horn": "Hns a4|French Horn|Hörner|Corni in F|Hn (Ob cue)|Hr 1-2|Brass - Horns"
    "|Horns bells up|Lesní roh|Trompa|E Horn 2",
    "flute": "Flöte|Fl. 2|Piccolo|Alto Flute|Flûte|Fløjte|Dwarsfluit",
    "oboe": "English Horn|Cor anglais|Ob 1|E. Hn|Englischhorn|イングリッシュホルン",
    "clarinet": "Bass Clarinet|Klarinette in B|Contrabass Clarinet|Corno di bassetto",
    "bassoon": "Double Bassoon|Kontrafagott|コントラファゴット",
    "trumpet": "Tpts a3|Piccolo Trumpet|Flugelhorn|Труба 1|Trąbka",
    "trombone": "Bass Tbn|Posaunen|Solo Bass Trombone|Basun",
    "alone": "Steel String Guitar|Piccolo Snare|ピアノ|Vla (pizz)|Tubular Bells|Wind Chimes"
    "|Double Bass Drum|Piano (Vln cue)|Celli col legno|Литавры",
    "auto": "Track 7|Kontakt 7|Lead||Choir Basses|Strings|Hornpipe|Keyswitches",
}


def read(name):
    return "alone" if unsustained_kind(name) else identify(name)


@pytest.mark.parametrize("instrument", TRACK_NAMES)
def test_instruments_from_track_names(instrument):
    names = TRACK_NAMES[instrument].split("|")
    assert {name: read(name) for name in names} == dict.fromkeys(names, instrument)


def test_numbers_case_and_punctuation_change_nothing():
    dice = random.Random(0)
    for instrument, names in TRACK_NAMES.items():
        for name in names.split("|"):
            dressed = dice.choice(["07 ", "[A] ", "  ", "> "]) + name.replace(" ", "_") + " #3"
            assert read(dressed) == instrument, dressed


@pytest.mark.skipif(not REAL_NAMES.exists(), reason="needs ../shared/data/track-names.tsv")
def test_real_track_names():
    rows = list(csv.reader(REAL_NAMES.read_text("utf-8").splitlines()[1:], delimiter="\t"))
    right = [read(name).replace("auto", "generic") in good.split("|") for name, good in rows]
    assert sum(right) >= 0.97 * len(rows)


def test_plain_words_keep_every_script():
    assert plain_words("01_Flöte2") == "01 flote 2"
    names = ["Скрипка 1", "Труба 1", "ハス 1", "バス 1", "호른 1", "1"]
    assert len(set(map(plain_words, names))) == len(names)


def test_only_unpitched_percussion_is_drums():
    assert all(map(is_drums_name, ["Piccolo Snare", "Gran cassa", "Wood Blocks", "ドラム"]))
    assert not any(map(is_drums_name, ["Timpani", "Steel Drums", "定音鼓", "Piano", "Horn"]))


@pytest.mark.parametrize(
    ("pitch", "small", "large"),
    [
        (40, "Clarinet 1", "Bass Clarinet"),
        (36, "Klarinette in B", "Bassklarinette"),
        (24, "Bassoons", "Contrabassoon"),
        (55, "Piccolo", "Alto Flute"),
        (40, "Alto Sax", "Bari Sax"),
        (26, "Tenor Trombone", "B. Tbn"),
        (52, "Oboe", "E. Hn"),
        (28, "Celli", "Celli + Basses"),
    ],
)
def test_a_low_note_is_a_keyswitch_only_on_the_smaller_instrument(pitch, small, large):
    instrument = identify(small)
    assert is_outside(pitch, instrument, small)
    assert not is_outside(pitch, instrument, large)


def test_a_name_that_tells_no_size_hides_no_note():
    assert not is_outside(36, "clarinet", "Track 3") and not is_outside(36, "sax", "Saxes")


def test_the_manual_lists_each_library_as_it_is():
    page = (ROOT / "docs/controllers.md").read_text("utf-8")
    for key, library in LIBRARIES.items():
        row = re.search(rf"^\| `{key}` \|(.*)", page, re.MULTILINE)[1].split("|")
        assert [cell.strip() for cell in row[:3]] == list(library.values.values())


def test_a_name_outranks_a_program_and_pizzicato_outranks_both():
    assert identify("Horn", 40) == "horn" and identify("Track 1", 40) == "string_violin"
    assert not unsustained_kind("Violin (piano cue)", 0) and unsustained_kind("Violin pizz", 40)


def test_settings_as_users_type_them():
    typed = {"instrument": " Violin", "role": "Main Melody", "mood": "TENSE", "min": "10.0"}
    expected = Settings("string_violin", "main_melody", "tense", 10, chosen_controllers=(1, 11))
    assert Settings().changed(typed | {"controller": "CC1, cc#11"}) == expected
    assert Settings().changed(expected.as_values()) == expected
    for name in INSTRUMENT_NAMES:
        assert Settings().changed({"instrument": name.replace("_", " ").title()}).instrument == name


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"mood": "tens"}, "did you mean tense"),
        ({"min": 90, "max": 20}, "above max"),
        ({"max": 128}, "0 to 127"),
        ({"variation": "nan"}, "0 to 1"),
        ({"controller": 64}, "another job"),
    ],
)
def test_refusals_name_the_cause(values, cause):
    with pytest.raises(UserError, match=cause):
        Settings().changed(values)
