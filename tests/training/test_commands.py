import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hairpin.cli.main import main
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import compose
from hairpin.model.music.curve import Curve
from hairpin.model.music.notes import Note
from hairpin.model.runtime.catalog import find_model
from hairpin.training.data.dataset import Phrase
from hairpin.training.data.midi_phrases import tracks_with_dynamics
from hairpin.training.fit import loop
from hairpin.training.measure import metrics
from support.cues import film_cue, midi_track, ostinato, pad, perform, write_song
from support.material import chained, melody, write_midi


def rows(hairpin, *words):
    printed = hairpin("evaluate", *words, "--json")
    return json.JSONDecoder().raw_decode(printed)[0]["rows"]


@pytest.mark.parametrize("architecture", ["default", "paper"])
def test_a_broken_run_resumes_and_ends_as_an_unbroken_one(
    hairpin, dataset, tmp_path, monkeypatch, architecture
):
    train = ["train", dataset, "--arch", architecture, "--epochs", 4, "--device", "cpu", "-o"]
    pace = loop._pace
    steps = []
    said = hairpin(*train, tmp_path / "whole.safetensors")
    assert "epoch 4/4" in said

    def interrupted(step, total):
        steps.append(step)
        if len(steps) == total // 2 + 1:
            raise KeyboardInterrupt
        return pace(step, total)

    monkeypatch.setattr(loop, "_pace", interrupted)
    assert main([*map(str, train), str(tmp_path / "broken.safetensors")]) == 130
    assert "resuming" in hairpin(*train, tmp_path / "broken.safetensors")
    assert (tmp_path / "broken.safetensors").read_bytes() == (
        tmp_path / "whole.safetensors"
    ).read_bytes()
    assert find_model(str(tmp_path / "whole.safetensors")).architecture == architecture
    hairpin(*train, tmp_path / "whole.safetensors", fails="exists already")


def test_the_measures_on_curves_whose_answers_are_known():
    notes, truth = (Note(0, 2, 60, 80), Note(3, 1, 62, 80)), Curve.of([0, 1, 2, 3], [40, 80, 0, 60])
    phrase = Phrase(None, notes, truth, ())
    assert metrics.shape(phrase, Curve.of([0], [64]), truth) == 0
    wrong_only_in_the_rest = Curve.of([0.99, 1, 2, 2.5, 3], [10, 30, 30, 127, 20])
    assert metrics.shape(phrase, wrong_only_in_the_rest, truth) == pytest.approx(1)
    assert metrics.rmse(phrase, Curve.of([0], [60])) == pytest.approx(
        np.sqrt((400 + 400 + 3600) / 4)
    )


@pytest.mark.parametrize("model", ["default", "paper"])
def test_evaluate_gives_the_papers_measures_and_the_baselines(hairpin, dataset, model):
    found = rows(hairpin, dataset, "--model", model)
    assert {"model", "flat", "arch", "pitch", "velocity", "ground truth"} <= set(found)
    assert found["ground truth"]["mood_4q"] > 0.9 and found["flat"]["shape"] == 0
    # Each curve is a ramp over 30 steps, which a flat line in its middle misses by 30 / √12.
    assert found["flat"]["rmse"] == pytest.approx(9.4, abs=0.7)
    fitted = found.get("model, fitted to the range", found["model"])
    assert fitted["min_difference"] < 4 > fitted["max_difference"] and fitted["rmse"] < 16
    assert found["model"]["written_shape"] is None


def test_without_labels_mood_accuracy_is_not_available(hairpin, dataset, tmp_path):
    table = shutil.copytree(dataset, tmp_path / "copy") / "metadata.csv"
    for mood in ("tense", "happy", "calm", "sad"):
        table.write_text(table.read_text().replace(mood, ""))
    assert rows(hairpin, table.parent)["model"]["mood_4q"] is None


def test_ablate_trains_six_models_and_takes_up_where_it_stopped(hairpin, dataset, tmp_path):
    words = "ablate", dataset, "-o", tmp_path / "a", "--epochs", 1
    hairpin(*words)
    first = json.loads((tmp_path / "a/table3.json").read_text())
    assert (
        len(first["rows"]) == 7
        and len(first["p"]) == 15
        and first["rows"]["all metadata"]["rmse_sd"] > 0
    )
    assert "mood" not in find_model(str(tmp_path / "a/without-mood.safetensors")).config["labels"]
    (tmp_path / "a/without-mood.safetensors").unlink()
    assert hairpin(*words).count("trained already") == 5
    assert json.loads((tmp_path / "a/table3.json").read_text()) == first


def test_analyze_finds_the_difference_that_is_there_and_not_the_one_that_is_not(
    hairpin, dataset, tmp_path
):
    hairpin("analyze", dataset, "-o", tmp_path)
    moods, families, _ = json.loads((tmp_path / "statistics.json").read_text()).values()
    assert moods["welch_anova"]["p"] < 1e-9 < 0.01 < families["welch_anova"]["p"]
    assert len(moods["games_howell"]) == 6 and len(list(tmp_path.glob("figure[34].png"))) == 2


def in_a_style(folder, count):
    """A composer who plays high notes softly, against every habit of the shipped model."""
    for index in range(count):
        notes = chained([melody(10 * index + seed, 8) for seed in range(3)], 2.5)
        curve = [(note.start_s, 64 - 3 * (note.pitch - 68)) for note in notes]
        write_midi(folder / f"cue {index}.mid", notes, {11: curve})


def test_learn_picks_up_a_style_and_the_result_plays(hairpin, tmp_path):
    in_a_style(tmp_path / "mine", 10)
    said = hairpin("learn", tmp_path / "mine", "-o", tmp_path / "me.safetensors")
    before, after = map(float, re.findall(r"(-?\d\.\d\d) (?:before|after)", said))
    assert after > max(before + 0.3, 0.4) and "no gain" not in said
    hairpin(
        "render",
        tmp_path / "mine/cue 1.mid",
        "-o",
        tmp_path / "o.mid",
        "--model",
        tmp_path / "me.safetensors",
    )


def whole_cues(folder, count):
    """All on channel 1. The fewer that play, the louder: against the shipped conductor's habit."""
    folder.mkdir()
    for index in range(count):
        tracks = []
        for seat, name in enumerate(("Violin", "Flute", "Oboe", "Viola")):
            notes = melody(10 * index + seat, 110)
            is_tutti = [(note.start_s + 4 * index) % 24 < 12 for note in notes]
            played = [
                (n, 40 if t else 100) for n, t in zip(notes, is_tutti, strict=True) if t or not seat
            ]
            curve = [(n.start_s, value + n.pitch - 70 + 3 * seat) for n, value in played]
            tracks.append(compose([note for note, _ in played], {1: curve}, name=name))
        file = replace(tracks[0], tracks=[track for file in tracks for track in file.tracks])
        (folder / f"cue {index}.mid").write_bytes(smf.to_bytes(file))
    return folder


def test_learn_adapts_the_conductor_from_whole_cues_on_one_channel(hairpin, tmp_path):
    played = tracks_with_dynamics(Song.read(whole_cues(tmp_path / "mine", 6) / "cue 0.mid").piece)
    assert [len(x.curve) for x in played] == [len(x.voice.notes) for x in played]
    assert len(played) == 4
    said = hairpin("learn", tmp_path / "mine", "-o", tmp_path / "me.safetensors")
    before, after = map(float, re.search(r"arc on .*: (\S+) before .*, (\S+) after", said).groups())
    assert after > max(before + 0.3, 0.2) and find_model(str(tmp_path / "me.safetensors")).conductor


def test_prepare_train_and_evaluate_rebuild_and_measure_a_conductor(hairpin, tmp_path):
    hairpin("prepare", whole_cues(tmp_path / "mine", 5), "-o", data := tmp_path / "set")
    hairpin("train", data, "-o", model := tmp_path / "m.safetensors", "--epochs", 8)
    found = json.JSONDecoder().raw_decode(hairpin("evaluate", data, "--model", model, "--json"))[0]
    arcs = found["ensembles"]["chamber"]
    assert arcs["arc"] > 0.5 and arcs["arc_live"] > 0.2


def test_learn_says_when_there_is_too_little(hairpin, tmp_path):
    in_a_style(tmp_path / "mine", 2)
    hairpin("learn", tmp_path / "mine", "-o", tmp_path / "me.safetensors", fails="too little data")


def test_learn_takes_a_datasets_real_mood_labels(hairpin, dataset, tmp_path):
    """Only the label tells a rising phrase from a falling one."""
    archive = shutil.make_archive(tmp_path / "set", "zip", dataset)
    hairpin("learn", archive, "-o", tmp_path / "me.safetensors")
    assert rows(hairpin, archive, "--model", tmp_path / "me.safetensors")["model"]["shape"] > 0.6


def test_learning_from_quiet_cues_leaves_a_loud_one_loud(hairpin, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    for index in range(6):
        lines = {"Violin": melody(index, 90), "Viola": melody(20 + index, 90)}
        tracks = (
            midi_track(name, notes, 0, {1: [(n.start_s, n.pitch - 35) for n in notes]})
            for name, notes in lines.items()
        )
        write_song(folder / f"cue {index}.mid", *tracks)
    hairpin("learn", folder, "-o", whole := tmp_path / "whole.safetensors")
    hairpin("learn", folder, "-o", alone := tmp_path / "alone.safetensors", "--phrasing-only")
    assert find_model(str(whole)).conductor and not find_model(str(alone)).conductor
    brass = {name: pad(4, octave) for octave, name in enumerate(("Trombones", "Horns", "Trumpets"))}
    action = film_cue(8) | brass | {"Flutes": ostinato(8, 2), "Celli": ostinato(8, -1)}
    before, after = (perform(action, model=x).line.values.max() for x in ("default", str(whole)))
    assert before > 5 and after > before - 0.7


def test_learn_passes_over_the_curves_that_hairpin_drew(hairpin, tmp_path):
    for index in range(10):
        write_midi(tmp_path / "notes" / f"{index}.mid", melody(index, 40, rests=0.1))
    hairpin("render", tmp_path / "notes", "-o", tmp_path / "drawn")
    hairpin(
        "learn", tmp_path / "drawn", "-o", tmp_path / "m.safetensors", fails="no moving dynamics"
    )
