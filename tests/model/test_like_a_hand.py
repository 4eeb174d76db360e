"""Curves swell as a hand's do, and never step unless the user asked for that."""

import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from hairpin.model.curves.hand import without_wavers
from hairpin.model.music.direction import Direction
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.settings import Settings
from hairpin.model.music.steering import Steering
from hairpin.training.measure.context import cliff_times
from hairpin.training.measure.metrics import correlation
from hairpin.training.measure.playing import dynamics_curves
from hairpin.training.measure.replay import live_curves
from support.corpus import excerpt
from support.cues import heard, pad, perform, tune
from support.material import (
    FIXTURES,
    TUNE,
    chained,
    dynamics,
    heard_moments,
    line,
    melody,
    performer,
    piece_of_lines,
    rendered,
)

TUNES = [TUNE, *(melody(seed, 24, rests=0.1) for seed in range(3))]


def slurred(pitches, length_s, velocities=None):
    return [x._replace(length_s=length_s + 0.03) for x in line(pitches, length_s, velocities)]


def chord(start_s, length_s, pitches=(57, 62, 66), velocity=100):
    return [Note(start_s, length_s, pitch, velocity) for pitch in pitches]


def marked(*marks):
    """Each is seconds, a text, and perhaps a track."""
    steering = Steering()
    for time_s, *mark in marks:
        steering = steering.marked(2 * time_s, *mark)
    return steering


@pytest.mark.parametrize("seed", range(30))
def test_no_cliffs_in_real_ensembles_with_any_velocities_take_and_model(seed):
    draw = random.Random(seed)
    piece, direction = excerpt(draw)
    for track in (tracks := [replace(x, notes=x.notes.copy()) for x in piece.tracks]):
        middle, spread = draw.uniform(35, 105), draw.choice([0, 8, 19])
        track.notes[:, 3] = [round(middle + draw.uniform(-spread, spread)) for _ in track.notes]
    values = {"mood": draw.choice(MOOD_NAMES), "seed": seed, "variation": draw.random()}
    values |= draw.choice([{}, {"min": 0, "max": 127}, {"min": 30, "max": 110}])
    model = {0: "paper", 1: str(FIXTURES / "version-1.safetensors")}.get(seed % 10, "default")
    piece = replace(piece, tracks=tuple(tracks))
    curves = dynamics_curves(performer(model).perform(piece, direction.changed(values)))
    assert curves
    for key, curve in curves.items():
        assert not len(cliff_times(piece.track(key).notes_s(piece.tempo), curve))


def test_a_few_low_velocities_under_a_slur_do_not_count():
    pitches = [69, 71, 72, 74, 76, 74, 72, 71]
    even, picked = (slurred(pitches, 1.25, [90, 90, x, 90, 90, x, 90, 90]) for x in (90, 20))
    lines = {"Violins": picked, "Flute": [x._replace(velocity=100) for x in picked]}
    performance, plain = perform(lines), perform(lines | {"Violins": even})
    for name in lines:
        assert not len(cliff_times(even, dynamics(performance, name)))
        assert np.ptp(heard(performance, name, even) - heard(plain, name, even)) <= 8


def test_a_change_of_three_slurred_notes_arrives_within_a_second():
    notes = slurred([67, 69, 71, 72] * 5, 0.6, [40] * 10 + [110] * 10)
    before, after, settled = rendered(notes, Settings(depth=0)).held_at([4.5, 7, 10])
    assert settled > before + 45 and abs(after - settled) <= 4


def test_a_tune_that_passes_a_held_note_does_not_move_it():
    def viola(pitch):
        tune = slurred([69, 74, 72, pitch, 72, 74, 69], 1.0, [105, 112, 108, 115, 109, 104, 111])
        lines = {"Violins": tune, "Violas": [Note(0, 3, 62, 100), Note(3, 4, 67, 100)]}
        return heard(perform(lines, depth=0), "Violas", lines["Violas"])

    assert np.abs(viola(67) - viola(68)).max() <= 3


def test_pads_that_enter_with_stabs_get_no_fortepiano():
    stabs = [x for at_s in (0, 0.9, 2.5, 3.4) for x in chord(at_s, 0.2, (62, 67, 70), 110)]
    lines = {"Trumpets": stabs, "Horns": chord(0, 5, (50, 55, 58)), "Basses": chord(0, 5, [43])}
    for name in ("Horns", "Basses"):
        opening = heard(perform(lines), name, lines[name], 0, 1)
        assert (np.maximum.accumulate(opening) - opening).max() <= 6


ROLLS = {"Timp Roll": chord(0, 5, [45]), "Cymbal swell": chord(2.5, 2.5, [60])}
CLIMAX = {
    **ROLLS,
    "Strings Trem": chord(0, 5, (69, 73, 76)),
    **{name: chord(5, 5) for name in ("Trumpets", "Horns", "Trombones", "Celli", "Flutes")},
    "Violins": chord(5, 5, (81, 86)),
    "Tuba": chord(5, 5, [38]),
}


@pytest.mark.parametrize("marks", [[], [(0, "mp"), (5, "ff")]])
def test_a_roll_grows_into_a_louder_entry_and_a_tremolo_does_not_die(marks):
    performance = perform(CLIMAX, marked(*marks))
    entry = heard(performance, "Horns", CLIMAX["Horns"], 5, 6.5)
    for name, notes in ROLLS.items():
        roll = heard(performance, name, notes)
        assert roll[-1] - roll[0] >= max(2 / 3 * (entry.mean() - roll[0]), 15)
        assert (np.maximum.accumulate(roll) - roll).max() <= 2
        assert entry[0] > roll[-1] - 14
    tremolo = heard(performance, "Strings Trem", CLIMAX["Strings Trem"])
    assert tremolo[-1] >= tremolo.max() - 2


def test_a_roll_grows_into_a_tutti_that_is_hardly_louder_and_no_pad_dies_before_it():
    before = {name: pad(6, octaves) for octaves, name in enumerate(("Horns", "Violas", "Oboes"))}
    after = {name: list(shifted(tune(8), 12)) for name in ("Violins", "Flute", "Trumpet", "Celli")}
    roll = [Note(8, 4, 43, 80)]
    performance = perform(before | after | {"Timp Roll": roll})
    rolled = heard(performance, "Timp Roll", roll)
    assert rolled[-1] >= rolled.max() - 1 and rolled[-1] > rolled[0] + 14
    horns = heard(performance, "Horns", before["Horns"])
    assert horns[-1] > horns.mean() - 5


def test_a_rolls_own_marking_holds():
    performance = perform(CLIMAX, marked((0, "p", "Timp Roll"), (5, "ff")))
    assert heard(performance, "Timp Roll", ROLLS["Timp Roll"]).max() < 75


@pytest.mark.parametrize("bar_s", [2.0, 4.0])
def test_a_pad_swells_with_its_chords(bar_s):
    curve = dynamics(perform({"Violas": pad(10, bar_s=bar_s)}), "Violas")
    bars = curve.held_at(bar_s * (np.arange(2, 9)[:, None] + np.linspace(0, 1, 41)))
    assert np.ptp(bars, axis=1).min() >= 5 * bar_s
    assert (np.abs(bars.argmax(axis=1) - 20) < 14).all()


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("length_s", [12, 28])
def test_the_body_of_a_long_note_swells(length_s, is_live):
    notes = chained([melody(1, 6), [Note(0, length_s, 67, 80)], melody(2, 6)], 0)
    piece = piece_of_lines({"": notes})
    curve = live_curves(performer(), piece, Direction())[""] if is_live else rendered(notes)
    for from_s in notes[6].start_s + np.arange(3, length_s - 8):
        assert np.ptp(curve.held_at(from_s + np.arange(0, 7, 0.1))) >= 10


@pytest.mark.parametrize("mood", ["sad", "mysterious", "calm"])
def test_a_quiet_mood_reaches_its_max_by_a_swell_and_not_by_a_spike(mood):
    falls = []
    for notes in TUNES:
        curve = rendered(notes, Settings(mood=mood, minimum=32, maximum=108))
        around_s = curve.times_s[curve.values.argmax()] + np.array([-0.6, 0, 0.6])
        before, top, after = curve.at(around_s) - rendered(notes, Settings(mood=mood)).at(around_s)
        assert curve.values.max() == 108
        falls.append(top - max(before, after))
    assert np.mean(falls) <= 14


@pytest.mark.parametrize("seed", range(5))
def test_a_waver_is_held_out_and_a_swell_keeps_its_depth_and_its_place(seed):
    frames_s, period_s = np.arange(0, 30, 0.1), random.Random(seed).uniform(1, 4)
    wave = np.sin(2 * np.pi * frames_s / period_s)
    assert np.ptp(without_wavers(frames_s, 1 + 0.15 * wave)[40:-40]) < 0.03
    swells = without_wavers(frames_s, 1.5 * wave)
    assert np.ptp(swells) > 2.7 and correlation(swells, wave) > 0.99
    frames_s[150:] += 5  # nothing is carried over a long rest
    moved = without_wavers(frames_s, wave + (frames_s < 16)) - without_wavers(frames_s, wave)
    assert not moved[150:].any()


def test_a_dying_note_is_not_lifted_by_the_marking_that_it_overlaps():
    lines = {"Violins": slurred([69, 70], 5), "Celli": chord(10, 10, [50])}
    performance = perform(lines, marked((0, "mp"), (10, "p cresc."), (20, "ff")))
    tail = dynamics(performance, "Violins").held_at(np.arange(8.5, 10.2, 0.01))
    assert (tail - np.minimum.accumulate(tail)).max() <= 1 and tail[-1] < tail[0] - 8


def test_a_fortepiano_with_a_crescendo_drops_as_far_and_then_grows():
    def curve(*marks):
        found = perform({"Trombones": chord(2, 4, velocity=90)}, marked((2, "fp"), *marks))
        return dynamics(found, "Trombones").held_at(np.arange(2, 6, 0.05))

    plain, growing = curve(), curve((2, "cresc."), (6, "ff"))
    assert growing.min() <= plain[15:40].mean() + 5 and growing[-1] > 98


def test_a_written_out_trill_is_shaped_as_a_held_note():
    notes = line([81, 83] * 48, 1 / 16)
    trill, held = (rendered(x).held_at(heard_moments(notes)) for x in (notes, chord(0, 6, [81])))
    assert np.ptp(trill) > 20 and correlation(trill, held) > 0.95


def test_every_mood_is_its_own_manner_inside_a_range():
    def curves(mood):
        settings = Settings(mood=mood, minimum=30, maximum=110, variation=0)
        return [rendered(notes, settings).held_at(heard_moments(notes)) for notes in TUNES]

    found = {mood: curves(mood) for mood in MOOD_NAMES}
    for pair in combinations(MOOD_NAMES, 2):
        gaps = [a - b for a, b in zip(found[pair[0]], found[pair[1]], strict=True)]
        apart, centred = (10, 6) if set(pair) == {"happy", "sad"} else (4, 3)
        assert np.mean([np.abs(x).mean() for x in gaps]) >= apart, pair
        assert np.mean([np.abs(x - x.mean()).mean() for x in gaps]) >= centred, pair


def test_another_take_is_a_manner_and_not_noise():
    notes = [*melody(1), *shifted(melody(1), round(end_of(melody(1))) + 30)]
    usual, *takes = (
        rendered(notes, Settings(variation=variation, seed=seed)).held_at(heard_moments(notes))
        for variation, seed in ((0, 0), (1, 1), (1, 2), (1, 9))
    )
    for take in takes:
        first, again = np.array_split(take - usual, 2)
        assert np.abs(first).mean() > 2 and correlation(first[: len(again)], again) > 0.9


@pytest.mark.parametrize("name", ["strings", "string_ensemble", "String Section"])
def test_a_string_section_is_an_instrument(name):
    assert Settings().changed({"instrument": name}) == Settings()
