"""Each model gives the curves that it gave when they were approved.

After a change that is meant to move them, look at the plots, then run this file with python.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from hairpin.model.music.direction import Direction
from hairpin.model.music.settings import Settings
from hairpin.model.music.steering import Steering
from hairpin.training.measure.replay import live_curves
from support.cues import film_cue, midi_track, ostinato, perform, song_of, tune
from support.material import (
    FIXTURES,
    TUNE,
    heard_moments,
    melody,
    performer,
    piece_of_lines,
    rendered,
)

GOLDEN = FIXTURES / "golden-curves.json"
GOLDEN_ENSEMBLE = FIXTURES / "golden-ensemble.json"
MODELS = {
    "default": "default",
    "paper": "paper",
    "learned": str(FIXTURES / "version-1.safetensors"),
}
CASES = {
    "tune": (TUNE, Settings("oboe", mood="romantic", variation=0)),
    "ranged": (melody(1, rests=0.2), Settings("horn", "sub_melody", "tense", 20, 110, 0)),
}


def levels(model, case):
    notes, settings = CASES[case]
    return rendered(notes, settings, model=MODELS[model]).held_at(heard_moments(notes)[::4])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("model", MODELS)
def test_the_curve_is_the_approved_one(model, case):
    approved = json.loads(GOLDEN.read_text())[f"{model} {case}"]
    assert np.abs(levels(model, case) - approved).max() <= 1


def ensemble_levels():
    """A tune that is doubled, over pads and an ostinato, in each way that it can be played."""
    lines = film_cue(16) | {"Flute": tune(16, by=12), "Celli": ostinato(16, -1)}
    played = [n._replace(velocity=int(40 + 4 * n.start_s + n.pitch % 5)) for n in lines["Oboe"]]
    marks = (
        Steering().marked(4, "pp").marked(8, "cresc.").marked(20, "ff").marked(24, "fp", "Horns")
    )
    lanes = {"expression": 11, "vibrato": 21}
    ride = [(n.start_s + x / 10, 90 - 9 * x) for n in lines["Oboe"][:12] for x in range(2)]
    ridden = song_of(
        *(
            midi_track(name, notes, channel, {1: ride} if name == "Oboe" else None)
            for channel, (name, notes) in enumerate(lines.items())
        )
    ).piece
    ridden = replace(ridden, tracks=tuple(replace(x, id=x.name) for x in ridden.tracks))
    loud = Steering().marked(0, "fff").marked(16, "auto").marked(20, "p")
    ways = {
        "bare": perform(lines, **lanes),
        "marked": perform(lines, marks, **lanes),
        "played": perform(lines | {"Oboe": played}, min=20, max=110),
        "deep": perform(lines, loud, depth=2, together=0.5),
        "imitated": perform(None, loud, ridden, fill=1, imitate=1, together=0),
    }
    curves = {
        (way, name, lane): messages
        for way, performance in ways.items()
        for name, track in performance.tracks.items()
        for lane, (_, messages) in track.lanes.items()
        if lane == "dynamics" or name in ("Oboe", "Horns")
    }
    for way, direction in {
        "live": Direction(),
        "live and marked": Direction(steering=marks),
        "live and deep": Direction(steering=loud).changed({"depth": 2, "together": 0}),
    }.items():
        found = live_curves(performer(), piece_of_lines(lines), direction)
        curves |= {(way, name, "dynamics"): curve for name, curve in found.items()}
    return {
        ", ".join(key): x.held_at(heard_moments(lines[key[1]])[::6]) for key, x in curves.items()
    }


def test_the_ensembles_curves_are_the_approved_ones():
    approved, found = json.loads(GOLDEN_ENSEMBLE.read_text()), ensemble_levels()
    assert found.keys() == approved.keys()
    assert [key for key in found if np.abs(found[key] - approved[key]).max() > 1] == []


def write(path, curves):
    rows = (f'"{key}": {np.rint(x).astype(int).tolist()}' for key, x in curves.items())
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    write(GOLDEN, {f"{m} {c}": levels(m, c) for m in MODELS for c in CASES})
    write(GOLDEN_ENSEMBLE, ensemble_levels())
