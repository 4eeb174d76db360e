import random
import re
import zipfile

import numpy as np
import pytest

from hairpin.model.files.song import Song
from hairpin.model.music.notes import end_of
from hairpin.training.data.dataset import read_dataset, read_ensembles
from hairpin.training.data.midi_phrases import tracks_with_dynamics
from support.material import chained, melody, write_midi


def score(name="Violin"):
    """Five bars at 120: p, a hairpin up to f in bar 3, and a hairpin down to pp."""

    def direction(what):
        return f"<direction><direction-type>{what}</direction-type></direction>"

    marks = [
        ["<dynamics><p/></dynamics>", '<wedge type="crescendo"/>'],
        [],
        ['<wedge type="stop"/>', "<dynamics><f/></dynamics>", '<wedge type="diminuendo"/>'],
        ['<wedge type="stop"/>', "<dynamics><pp/></dynamics>"],
    ]
    notes = "".join(
        f"<note><pitch><step>{step}</step><octave>5</octave></pitch><duration>1</duration></note>"
        for step in "CDEG"
    )
    opening = '<attributes><divisions>1</divisions></attributes><sound tempo="120"/>'
    bars = [
        f"<measure>{opening * (not i)}{''.join(map(direction, m))}{notes}</measure>"
        for i, m in enumerate(marks)
    ]
    heading = (
        f'<part-list><score-part id="P"><part-name>{name}</part-name></score-part></part-list>'
    )
    return f'<score-partwise>{heading}<part id="P">{"".join(bars)}</part></score-partwise>'


def test_scores_become_phrases_that_follow_the_markings_split_by_composer(hairpin, tmp_path):
    for composer in "abcdefghijkl":
        (folder := tmp_path / "scores" / composer).mkdir(parents=True)
        (folder / "one.musicxml").write_text(score())
        (folder / "piano.musicxml").write_text(score("Piano"))
        with zipfile.ZipFile(folder / "two.mxl", "w") as archive:
            archive.writestr("score.xml", score("Flauto"))
    (folder / "broken.musicxml").write_text(score()[:200])
    said = hairpin("prepare", tmp_path / "scores", "-o", tmp_path / "set", "--longest", 30)
    phrases = read_dataset(tmp_path / "set")
    assert "broken.musicxml" in said and len(phrases) == 24
    assert {p.row.settings.instrument for p in phrases} == {"string_violin", "flute"}
    train, test = ({p.row.piece[0] for p in phrases if p.row.split == s} for s in ("train", "test"))
    assert test and not train & test
    soft, rising, loud, softest = phrases[0].written.at([0.1, 2, 4, 7])
    assert softest < soft < rising < loud and {n.velocity for n in phrases[0].notes} == {80}
    hairpin("prepare", tmp_path / "scores", "-o", tmp_path / "set", fails="set")


def test_named_composers_are_held_out_of_phrases_and_movements_alike(hairpin, tmp_path):
    for composer in ("Fauré_Gabriel", "Haydn_Joseph", "Müller-Hermann"):
        (folder := tmp_path / "scores" / composer).mkdir(parents=True)
        (folder / "one.musicxml").write_text(score().replace('"120"', '"40"'))
    words = "prepare", tmp_path / "scores", "-o", tmp_path / "set", "--longest", 100
    hairpin(*words, "--test", "Mozart", fails="mozart")
    hairpin(*words, "--test", "faure", "--validate", "Muller-Hermann")
    splits = {("F", "test"), ("H", "train"), ("M", "val")}
    assert {(p.piece[0], p.row.split) for p in read_dataset(tmp_path / "set")} == splits
    assert {(e.piece[0], e.split) for e in read_ensembles(tmp_path / "set")} == splits


NOTES = chained([melody(seed) for seed in range(2)], 1)
TIMES_S = np.arange(0, end_of(NOTES), 0.05)
SWELLS = [(t, round(70 + 30 * np.sin(t))) for t in TIMES_S]
VIBRATO = [
    p
    for n in NOTES
    for p in ((n.start_s, 0), *((n.start_s + i * n.length_s / 9, 9 * i) for i in range(4, 9)))
]


@pytest.mark.parametrize(
    ("controls", "number"),
    [({1: SWELLS}, 1), ({2: SWELLS}, 2), ({1: VIBRATO, 11: SWELLS}, 11), ({1: VIBRATO}, None)],
)
def test_dynamics_are_told_from_vibrato(tmp_path, controls, number):
    (track,) = tracks_with_dynamics(
        Song.read(write_midi(tmp_path / "a.mid", NOTES, controls)).piece
    )
    found = track.curve
    assert (found and found.values.tolist()) == (number and [value for _, value in SWELLS])


def test_damaged_scores_are_passed_over(hairpin, tmp_path):
    draw, whole = random.Random(0), score()
    numbers = [index for index, letter in enumerate(whole) if letter.isdigit() or letter in "CDEG"]
    for index in range(190):
        at = draw.choice(numbers)
        patch = draw.choice(["", "0", "-1", "x", "1e30", "nan", "99999999", "<"])
        (tmp_path / f"{index}.musicxml").write_text(whole[:at] + patch + whole[at + 1 :])
    assert "passed over" in hairpin("prepare", tmp_path, "-o", tmp_path / "set")
    assert read_dataset(tmp_path / "set")


def test_a_score_with_too_few_marks_is_named(hairpin, tmp_path):
    (tmp_path / "marked.musicxml").write_text(score())
    (tmp_path / "bare.musicxml").write_text(re.sub("<direction.*?</direction>", "", score()))
    said = hairpin("prepare", tmp_path, "-o", tmp_path / "set")
    assert "bare.musicxml has too few dynamics" in said and "marked.musicxml" not in said
