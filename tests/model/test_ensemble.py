"""Levels that mean something, in a piece of many tracks."""

from itertools import combinations

import numpy as np
import pytest

from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import Note, shifted
from hairpin.model.music.piece import Piece
from hairpin.model.music.tempo import TempoMap
from support.cues import (
    ODE,
    film_cue,
    heard,
    midi_track,
    ostinato,
    pad,
    perform,
    repeated,
    song_of,
    tune,
)
from support.material import dynamics, line, melody, performer, piece_of_lines, sounding


def mean(performance, lines, name, from_s=0.0, to_s=np.inf):
    return heard(performance, name, lines[name], from_s, to_s).mean()


def struck(notes, velocity):
    return [note._replace(velocity=velocity) for note in notes]


def test_the_ensemble_rises_to_its_tutti_as_one():
    performance = perform(ODE)
    assert mean(performance, ODE, "Celli", 24) > mean(performance, ODE, "Celli", 0, 16) + 25
    times_s = np.arange(8.5, 31, 0.1)
    curves = [
        dynamics(performance, name).held_at(times_s) for name in ("Violins", "Violas", "Celli")
    ]
    assert min(np.corrcoef(a, b)[0, 1] for a, b in combinations(curves, 2)) > 0.8


def test_with_together_at_0_a_part_is_shaped_alone():
    alone, apart = perform({"Celli": ODE["Celli"]}), perform(ODE, together=0)
    assert dynamics(apart, "Celli").values.tolist() == dynamics(alone, "Celli").values.tolist()


def test_velocities_set_the_level_and_nothing_is_stretched():
    notes = melody(1)
    soft, loud = (heard(perform({"Tuba": struck(notes, v)}), "Tuba", notes) for v in (25, 120))
    assert soft.max() < 60 and soft.mean() < 36 and loud.mean() > 102


@pytest.mark.parametrize("velocity", [64, 100, 127])
def test_a_pencils_velocity_says_nothing(velocity):
    pencilled = perform({name: struck(notes, velocity) for name, notes in ODE.items()})
    for name, notes in ODE.items():
        assert np.abs(heard(pencilled, name, notes) - heard(perform(ODE), name, notes)).max() <= 1


def test_with_velocity_at_0_velocities_say_nothing():
    draw = np.random.default_rng(0)
    played = {
        k: [n._replace(velocity=int(draw.integers(10, 127))) for n in x] for k, x in ODE.items()
    }
    for name, notes in ODE.items():
        assert (
            heard(perform(played, velocity=0), name, notes) == heard(perform(ODE), name, notes)
        ).all()


def test_played_velocities_overrule_the_conductor():
    fading = {
        k: [n._replace(velocity=int(120 - 2.8 * n.start_s)) for n in x] for k, x in ODE.items()
    }
    performance = perform(fading)
    assert mean(performance, ODE, "Celli", 0, 8) > mean(performance, ODE, "Celli", 24) + 40


def test_the_tune_lies_above_its_pads():
    lines = film_cue()
    performance = perform(lines)
    others = [mean(performance, lines, name) for name in lines if name != "Oboe"]
    assert mean(performance, lines, "Oboe") > max(others) + 6
    assert [x.role for x in performance.tracks.values()] == [
        "main_melody",
        "pad",
        "pad",
        "pad",
        "bass",
    ]


@pytest.mark.parametrize("above", [pad(10, 2, voices=slice(2, 3)), ostinato(20, 1)])
def test_a_low_tune_lies_above_a_high_accompaniment(above):
    lines = {"Celli": tune(20, by=-14), "Violins": above, "Basses": pad(10, -2, voices=slice(1))}
    performance = perform(lines)
    assert mean(performance, lines, "Celli") > mean(performance, lines, "Violins") + 5


def test_the_tune_is_found_passage_by_passage():
    held = pad(10, 1, voices=slice(1, 2))
    lines = {
        "Oboe": [*tune(20), *shifted(held, 20)],
        "Clarinet": [*held, *shifted(tune(20, 2), 20)],
    }
    performance = perform(lines | {"Celli": pad(20, -1, voices=slice(1))})
    first, second = (
        mean(performance, lines, "Oboe", *span) - mean(performance, lines, "Clarinet", *span)
        for span in ((2, 17), (23, 38))
    )
    assert first > 5 and second < -5


def test_doublings_move_as_one():
    lines = film_cue() | {"Flute": tune(32, by=12), "Celli": tune(32, by=-12)}
    performance = perform(lines)
    curves = [heard(performance, name, lines["Oboe"]) for name in ("Oboe", "Flute", "Celli")]
    assert max(np.abs(a - b).mean() for a, b in combinations(curves, 2)) < 3
    assert max(np.std(a - b) for a, b in combinations(curves, 2)) < 2.8


@pytest.mark.parametrize("length_s", [0.2, 3.0])
def test_loud_entries_and_stabs_enter_loud(length_s):
    notes = [Note(5 * turn, length_s, pitch, 118) for turn in range(3) for pitch in (60, 64, 67)]
    assert dynamics(perform({"Horns": notes}), "Horns").held_at([0, 5, 10]).min() > 105


def test_an_ostinato_stays_steady():
    notes = ostinato(24)
    assert np.ptp(heard(perform({"Violas": notes}), "Violas", notes, 2, 22)) <= 10


@pytest.mark.parametrize("bpm", [120.0, 73.0])
@pytest.mark.parametrize("edit", ["coda", "pickup", "a bar inserted before"])
def test_an_edit_leaves_the_bars_half_a_minute_away_alone(edit, bpm):
    lines, moved_s = {k: list(shifted(x, 2)) for k, x in repeated(ODE, 3, 34).items()}, 0
    if edit == "coda":
        edited = {
            k: [*x, *shifted(struck(line([x[-1].pitch] * 9, 0.5), 125), 103)]
            for k, x in lines.items()
        }
    else:
        moved_s = 2 * (edit != "pickup")
        edited = {
            k: [Note(1.25 + moved_s, 0.75, x[0].pitch + 2, 30), *shifted(x, moved_s)]
            for k, x in lines.items()
        }
    tempo = TempoMap(((0.0, bpm),))
    before, after = (
        perform(None, piece=Piece(piece_of_lines(x).tracks, tempo)) for x in (lines, edited)
    )
    far_s = (
        np.arange(0, 103 * 120 / bpm - 30, 0.037)
        if edit == "coda"
        else np.arange(34, 100 * 120 / bpm, 0.037)
    )
    for name in ("Celli", "Violins", "Trumpets"):
        times_s = far_s[sounding(lines[name], far_s * bpm / 120)]
        new = dynamics(after, name).held_at(times_s + moved_s * 120 / bpm)
        assert np.abs(new - dynamics(before, name).held_at(times_s)).max() <= 2


def test_parts_that_share_a_range_reach_it_together_and_keep_their_balance():
    lines = {"Oboe": struck(melody(1), 115), "Horn": struck(melody(2), 30)}
    performance = perform(lines, min=20, max=110)
    loud, soft = (dynamics(performance, name).values for name in lines)
    assert (soft.min(), loud.max()) == (20, 110) and soft.max() < min(65, loud.min())


@pytest.mark.parametrize(("name", "limit"), [("min", 90), ("max", 50), ("max", 120), ("min", 10)])
def test_one_limit_alone_is_reached_and_the_curve_still_moves(name, limit):
    values = dynamics(perform({"Oboe": melody(1)}, **{name: limit}), "Oboe").values
    assert getattr(values, name)() == limit and np.ptp(values) >= 10


@pytest.mark.parametrize("every_s", [0.1, 0.4, 1.0])
def test_a_ramp_on_the_max_gives_a_smooth_curve_under_it(every_s):
    times_s = np.arange(0, 20, every_s)
    limits = np.rint(50 + 3.5 * times_s)
    song = song_of(
        midi_track("Oboe", [Note(0, 20, 69, 80)], 0, {104: list(zip(times_s, limits, strict=True))})
    )
    curve = dynamics(perform(None, piece=song.piece), song.piece.tracks[0].id)
    assert (
        curve.values <= limits[np.maximum(times_s.searchsorted(curve.times_s, "right") - 1, 0)]
    ).all()
    assert np.abs(np.diff(curve.held_at(np.arange(1, 18, 0.1)))).max() <= 6
    assert curve.held_at(16) > curve.held_at(3) + 10


@pytest.mark.parametrize("given", [{}, {"min": 10}])
def test_a_ramp_that_begins_under_a_note_takes_the_curve_from_where_it_is(given):
    ramp = [(6 + index / 4, 110 - index) for index in range(30)]
    song = song_of(midi_track("Oboe", [Note(0, 20, 69, 80)], 0, {104: ramp}))
    curve = dynamics(perform(None, piece=song.piece, **given), song.piece.tracks[0].id)
    assert np.abs(np.diff(curve.held_at(np.arange(5, 9, 0.1)))).max() <= 6


def test_a_zero_on_the_limits_returns_to_the_users_setting():
    plain, zeroed = (
        song_of(midi_track("Oboe", melody(1), 0, x)) for x in ({}, {103: [(0, 0)], 104: [(2, 0)]})
    )
    found = [
        dynamics(perform(None, piece=x.piece, min=30, max=100), "Oboe/1/1") for x in (plain, zeroed)
    ]
    assert found[0].values.tolist() == found[1].values.tolist()


def test_a_held_note_does_not_leap_when_played_velocities_come_into_reach():
    lines = {
        "Vln 1": [
            Note(0, 30, 86, 100),
            *shifted(line(range(74, 80), 1, [30, 55, 110, 45, 60, 30]), 40),
        ],
        "Celli": line(range(50, 44, -1), 8, [100] * 6),
    }
    for name in lines:
        values = dynamics(perform(lines), name).held_at(np.arange(17, 23.5, 0.25))
        assert np.abs(np.diff(values)).max() <= 5


def test_stabs_at_a_default_velocity_take_the_level_of_the_played_ones_that_they_double():
    lines = {
        "Trombones": [Note(n, 0.25, 57, 114 + 3 * n % 7) for n in range(8)],
        "Trumpets": [Note(n, 0.25, 69, 100) for n in range(8)],
        "Celli": [Note(n / 8, 0.07, 50, 78 if n % 4 else 108) for n in range(64)],
    }
    performance = perform(lines)
    assert abs(mean(performance, lines, "Trombones") - mean(performance, lines, "Trumpets")) < 8


@pytest.mark.parametrize(
    ("velocities", "later"),
    [([64] * 12 + [120] + [64] * 11, 0), ([40] * 12 + [112] * 12, 1), ([112] * 12 + [40] * 12, 1)],
)
def test_a_played_accent_or_subito_falls_on_its_note(velocities, later):
    notes = line([67, 69, 71, 72, 74, 76, 78, 79] * 3, 0.5, velocities)
    early, before, on, after = dynamics(perform({"Violins": notes}, depth=0), "Violins").held_at(
        [5.2, 5.8, 6.25, 6.75]
    )
    assert abs(before - early) <= 2 and abs(on - before) > 40
    assert after == pytest.approx(on if later else before, abs=3)


def test_a_track_at_a_default_velocity_follows_the_tracks_that_were_played():
    lines = film_cue()
    for name in ("Oboe", "Horns", "Violins"):
        lines[name] = [n._replace(velocity=int(120 - 2.8 * n.start_s)) for n in lines[name]]
    performance = perform(lines)
    assert mean(performance, lines, "Basses", 0, 8) > mean(performance, lines, "Basses", 24) + 20


@pytest.mark.parametrize("given", [{}, {"min": 20, "max": 110}, {"expression": 11, "shorts": 1}])
def test_one_track_alone_gets_the_curve_that_it_has_in_the_whole(given):
    piece, direction = piece_of_lines(ODE), Direction().changed(given)
    (alone,) = performer().perform(piece, direction, only=["Celli"]).tracks.values()
    whole = performer().perform(piece, direction).tracks["Celli"]
    for name, lane in whole.lanes.items():
        assert alone.lanes[name].messages.values.tolist() == lane.messages.values.tolist()


def test_a_last_note_does_not_swell_into_a_tutti_that_it_does_not_join():
    lines = ODE | {"Bassoon 2": [Note(4.0 * bar, 4, 50, 80) for bar in range(2, 6)]}
    performance = perform(lines, variation=0, depth=0)
    assert np.ptp(performance.line.at(np.array([23.3, 23.9]))) > 0.3
    assert np.ptp(heard(performance, "Bassoon 2", lines["Bassoon 2"], 23.3)) <= 1
