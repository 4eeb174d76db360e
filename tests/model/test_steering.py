"""Markings, the user's own values, locks, re-rolls and lanes."""

import dataclasses
import json
import random
from itertools import accumulate, pairwise

import numpy as np
import pytest

from hairpin.model.curves.levels import value_of
from hairpin.model.curves.locking import locks_of
from hairpin.model.curves.performance import Cause
from hairpin.model.errors import UserError
from hairpin.model.files import stored
from hairpin.model.files.song import Song
from hairpin.model.files.writing import song_with_curves
from hairpin.model.music.direction import Direction
from hairpin.model.music.markings import LEVELS, read_marking
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.piece import Fix, Piece
from hairpin.model.music.settings import Settings
from hairpin.model.music.steering import Nudge, Steering
from hairpin.model.music.tempo import TempoMap
from support.cues import ODE, film_cue, heard, midi_track, ostinato, perform, song_of, tune
from support.material import (
    assert_well_behaved,
    controller_in,
    dynamics,
    line,
    melody,
    performer,
    piece_of_lines,
)

CUE = film_cue(48)
LINE = line([67, 69, 71, 72, 71, 69] * 8, 1.0)
LANES = {"expression": "11:80-120", "vibrato": "21:5-105"}


def marked(*marks):
    """Each is seconds, a text, and perhaps a track."""
    steering = Steering()
    for time_s, *rest in marks:
        steering = steering.marked(2 * time_s, *rest)
    return steering


def mean(performance, name, from_s, to_s):
    return heard(performance, name, CUE[name], from_s, to_s).mean()


def with_own(points, notes=LINE, controller=1, **values):
    """The curve in the written file, and what was made of the track."""
    song = song_of(midi_track("Oboe", notes, 0, {controller: points}))
    performance = perform(None, piece=song.piece, **values)
    return controller_in(
        Song(song_with_curves(song, performance), ""), controller
    ), performance.tracks["Oboe/1/1"]


@pytest.mark.parametrize(
    "text", ["F", "FF", "Max: 2 shots fired", "B: mood=tense", "p p", "piano", ""]
)
def test_a_marker_that_is_not_wholly_understood_says_nothing(text):
    assert read_marking(text) is None


def test_markers_as_users_type_them():
    assert read_marking(" Mood = Tense, min=90; MAX: 120").kinds == {"mood", "minimum", "maximum"}
    assert read_marking("p<") == read_marking("p Cresc.") == read_marking("p, crescendo")
    with pytest.raises(UserError, match="did you mean tense"):
        read_marking("mood=tens")


@pytest.mark.parametrize("mood", ["auto", "tense"])
def test_each_marking_sets_its_level_in_any_mood(mood):
    performance = perform(CUE, marked(*((6 * i, name) for i, name in enumerate(LEVELS))), mood=mood)
    for index, level in enumerate(LEVELS.values()):
        found = np.mean([mean(performance, name, 6 * index + 0.5, 6 * index + 5.5) for name in CUE])
        assert found == pytest.approx(value_of(level), abs=8)


def test_a_hairpin_moves_steadily_to_the_next_level():
    performance = perform(
        CUE, marked((0, "pp"), (16, "cresc."), (32, "ff"), (36, ">"), (44, "p")), depth=0
    )
    curve = dynamics(performance, "Violas")
    rising = curve.held_at(np.arange(16, 32.1, 2))
    assert np.abs(np.diff(rising) - 70 / 8).max() <= 2
    assert curve.held_at(40) == pytest.approx(curve.held_at([35, 45]).mean(), abs=2)


@pytest.mark.parametrize("opening", ["mf", "auto"])
@pytest.mark.parametrize(("text", "sign"), [("cresc.", 1), ("dim.", -1)])
def test_a_hairpin_with_no_goal_moves_by_a_natural_amount_and_stays(opening, text, sign):
    plain, moved = (
        perform({"Oboe": LINE}, marked((0, opening), *x), depth=0) for x in ([], [(10, text)])
    )
    gained = sign * (
        dynamics(moved, "Oboe").held_at([9, 13, 17, 40]) - dynamics(plain, "Oboe").held_at(9)
    )
    assert gained[0] == 0 < gained[1] < gained[2] and 14 <= gained[3] <= 28


def test_a_crescendo_from_the_conductors_level_rises_even_where_that_is_loud():
    curve = dynamics(perform(ODE, marked((25, "cresc."), (31, "f")), depth=0), "Basses")
    assert curve.held_at(30.9) > curve.held_at(25.7) + 10


def test_auto_gives_the_level_back_and_a_tracks_marks_are_its_own():
    plain = perform(CUE)
    steered = perform(CUE, marked((0, "pp"), (8, "ff", "Oboe"), (16, "auto", "Oboe"), (24, "auto")))
    assert mean(steered, "Oboe", 9, 15) > 98 and mean(steered, "Horns", 9, 15) < 45
    assert mean(steered, "Oboe", 18, 23) < 55
    assert (heard(steered, "Oboe", CUE["Oboe"], 26) == heard(plain, "Oboe", CUE["Oboe"], 26)).all()


def test_accents_fall_on_their_note():
    plain, accented = (
        dynamics(perform({"Oboe": LINE}, marked((0, "mp"), *x)), "Oboe")
        for x in ([], [(10, "sfz"), (20, "fp")])
    )
    gained = accented.held_at([9.5, 10.02, 11.5, 20.02, 20.85, 21.5]) - plain.held_at(
        [9.5, 10.02, 11.5, 20.02, 20.85, 21.5]
    )
    assert gained[1] > 20 and gained[3] > 20 and gained[4] < -8 and not gained[[0, 2, 5]].any()


@pytest.mark.parametrize("change", ["mood=scary", "seed=3", "depth=0.2", "max=50"])
def test_a_marker_changes_a_setting_from_there_on(change):
    plain, changed = (perform({"Oboe": LINE}, marked(*x)) for x in ([], [(24, change)]))
    before, after = (
        np.abs(heard(changed, "Oboe", LINE, *span) - heard(plain, "Oboe", LINE, *span))
        for span in ((0, 23), (25, 47))
    )
    assert before.max() == 0 and after.mean() > 2


def test_a_drag_moves_the_ensemble_or_one_track_and_only_there():
    bump, plain = ((20.0, 0.0), (24.0, -2.0), (28.0, 0.0)), perform(CUE)
    for whose, moved in ((None, set(CUE)), ("Horns", {"Horns"})):
        dragged = perform(CUE, Steering.of([Nudge(bump, whose)]))
        for name in CUE:
            at_12, *outside = dynamics(dragged, name).held_at([12, 9.8, 16]) - dynamics(
                plain, name
            ).held_at([12, 9.8, 16])
            assert at_12 == pytest.approx(-28 * (name in moved), abs=5) and not any(outside)


def test_a_reroll_changes_its_span_alone_and_again_each_time():
    steerings = accumulate(range(5), lambda x, _: x.rerolled(16, 32, "Oboe"), initial=Steering())
    takes, distances = [perform(CUE, steering, variation=0) for steering in steerings], []
    for old, new in pairwise(takes):
        changes = [
            np.abs(heard(old, "Oboe", CUE["Oboe"], *x) - heard(new, "Oboe", CUE["Oboe"], *x))
            for x in ((0, 7.8), (8, 16), (16.2, 48))
        ]
        assert changes[0].max() == changes[2].max() == 0 and changes[1].max() > 3
        assert dynamics(old, "Horns").values.tolist() == dynamics(new, "Horns").values.tolist()
        distances.append(changes[1].mean())
    assert np.mean(distances) > 4


@pytest.mark.parametrize("seed", range(12))
def test_locked_bars_stay_value_for_value_and_are_joined_smoothly(seed):
    draw, piece = random.Random(seed), piece_of_lines(CUE)
    from_beats = draw.choice([0, 8, 16, draw.uniform(0, 40)])
    to_beats = from_beats + draw.choice([4, 16, draw.uniform(1, 30)])
    first = perform(CUE, **LANES)
    steering = marked((draw.uniform(0, 30), draw.choice(list(LEVELS)))).rerolled(0, 96)
    steering = steering.locked(locks_of(piece, first, (from_beats, to_beats)))
    steering = Steering.of(
        [stored.item_from(json.loads(json.dumps(stored.stored_item(x)))) for x in steering.items]
    )
    edited = CUE | {"Oboe": [*CUE["Oboe"], *shifted(melody(9), 50)]}
    values = {"mood": draw.choice(MOOD_NAMES), "seed": seed, **LANES}
    second = perform(edited, steering, model="paper" if seed == 3 else "default", **values)
    times_s = np.arange(from_beats / 2 + 1e-4, to_beats / 2 - 1e-4, 0.003)
    for name in CUE:
        for lane, (_, old) in first.tracks[name].lanes.items():
            new = second.tracks[name].lanes[lane].messages
            assert (new.held_at(times_s) == old.held_at(times_s)).all()
            assert (np.diff(new.times_s) >= 0).all()
        assert_well_behaved(dynamics(second, name), edited[name])


def test_locking_by_itself_changes_nothing_even_where_a_track_rests():
    lines = ODE | {"Oboes": [*line([72], 1.0), *ODE["Oboes"]]}
    piece, first = piece_of_lines(lines), perform(lines)
    second = perform(lines, Steering().locked(locks_of(piece, first, (8, 24))))
    for name in lines:
        old, new = dynamics(first, name), dynamics(second, name)
        assert (np.diff(new.times_s) >= 0).all()
        assert (new.held_at(old.times_s + 1e-4) == old.values).all()


def test_unlocking_the_middle_keeps_both_ends():
    piece, first = piece_of_lines(CUE), perform(CUE)
    steering = (
        marked((0, "ppp")).locked(locks_of(piece, first, (8, 72), ["Horns"])).unlocked(24, 56)
    )
    second = perform(CUE, steering)
    for span, is_same in (((4, 12), True), ((14, 26), False), ((28, 36), True)):
        assert (mean(second, "Horns", *span) == mean(first, "Horns", *span)) == is_same


def test_a_lock_follows_its_bars_through_a_change_of_tempo():
    piece, first = piece_of_lines(CUE), perform(CUE)
    steering = Steering().locked(locks_of(piece, first, (16, 32)))
    slower = Piece(piece.tracks, TempoMap(((0.0, 60.0),)))
    times_s = np.arange(8.001, 16, 0.01)
    new = dynamics(perform(None, steering, slower, seed=5), "Oboe").held_at(2 * times_s)
    assert (new == dynamics(first, "Oboe").held_at(times_s)).all()


RIDE = [(t, round(65 + 40 * np.sin(t / 5))) for t in np.arange(0, 48, 0.1)]
SWELL = [(20 + i / 20, 100 + i) for i in range(25)]


def test_a_moving_curve_is_left_alone_unless_replaced():
    curve, track = with_own(RIDE)
    assert (
        curve.values.tolist() == [x for _, x in RIDE] and track.reasons[0].cause is Cause.OWN_CURVE
    )
    assert with_own(RIDE, replace=1)[0].values.tolist() == with_own([])[0].values.tolist()


def test_a_guide_sets_the_level_and_is_phrased_on_as_deeply_as_asked():
    times_s, ridden = np.array(RIDE[10:-20]).T
    departures = [
        with_own(RIDE, guide=1, depth=depth)[0].held_at(times_s) - ridden for depth in (0, 1, 2)
    ]
    assert np.abs(departures[0]).max() <= 2 and abs(departures[1].mean()) < 3
    assert 2 < departures[1].std() < 0.7 * departures[2].std()


def test_fill_keeps_the_users_swell_exactly_and_shapes_and_joins_the_rest():
    curve, _ = with_own(SWELL, fill=1)
    inside = (curve.times_s > 19.999) & (curve.times_s < 21.999)
    np.testing.assert_allclose(
        np.transpose([curve.times_s, curve.values])[inside], SWELL, atol=1e-3
    )
    assert (
        min(np.ptp(curve.values[curve.times_s < 18]), np.ptp(curve.values[curve.times_s > 24])) > 10
    )
    assert_well_behaved(curve, LINE)


def test_fill_never_overwrites_a_second_curve_with_the_first():
    song = song_of(midi_track("Oboe", LINE, 0, {1: SWELL, 11: RIDE}))
    written = Song(
        song_with_curves(song, perform(None, piece=song.piece, fill=1, controller="1,11")), ""
    )
    assert controller_in(written, 11).values.tolist() == [x for _, x in RIDE]


def test_a_fix_from_the_host_is_kept_and_joined():
    (track,) = piece_of_lines({"Oboe": LINE}).tracks
    fixed = dataclasses.replace(track, fixes=(Fix(1, ((20.0, 110), (21.0, 114))),))
    curve = dynamics(perform(None, piece=Piece((fixed,))), "Oboe")
    assert curve.held_at([10.2, 10.5]).tolist() == [110, 114]
    assert_well_behaved(curve, LINE)


@pytest.mark.parametrize(
    "steps",
    [[(0, 20), (16, 110), (32, 20)], [(2.5 * i, 110 - 5 * i) for i in range(19)], [(0, 30)]],
)
def test_stepped_values_set_the_level_about_which_it_shapes(steps):
    curve, _ = with_own(steps)
    for (from_s, value), (to_s, _) in zip(steps, [*steps[1:], (47, 0)], strict=True):
        assert curve.held_at(np.arange(from_s + 0.3, to_s - 0.3, 0.05)).mean() == pytest.approx(
            value, abs=10
        )
    assert len(curve) > 100


@pytest.mark.parametrize("habit", [[(0, 0)], [(0, 127), (0, 0)], [(48, 0)]])
def test_a_zero_means_none(habit):
    assert with_own(habit)[0].values.tolist() == with_own([])[0].values.tolist()


def test_a_general_midi_balance_is_kept():
    tracks = (
        midi_track("", melody(n), n, {11: [(0, value)]}, [bytes((0xC0 | n, 40))])
        for n, value in enumerate((127, 30))
    )
    performance = perform(None, piece=song_of(*tracks).piece)
    loud, soft = (heard(performance, key, melody(n)) for n, key in enumerate(performance.tracks))
    assert loud.mean() > 108 and 22 < soft.mean() < 38 and min(np.ptp(loud), np.ptp(soft)) > 10


def test_expression_is_shallow_and_shapes_entries_and_tapers():
    lane = perform({"Oboe": melody(1)}, **LANES).tracks["Oboe"].lanes["expression"]
    entry, middle, end = lane.messages.held_at([0, 4, end_of(melody(1))])
    assert lane.controllers == (11,) and 80 <= max(entry, end) < middle - 10 and middle <= 120


def test_vibrato_blooms_on_a_long_note_grows_with_the_level_and_rests_in_runs():
    notes = [Note(0, 4, 69, 80), *shifted(line([60 + i % 13 for i in range(60)], 0.1), 4)]
    soft, loud = (
        perform({"Oboe": notes}, marked((0, text)), **LANES)
        .tracks["Oboe"]
        .lanes["vibrato"]
        .messages
        for text in ("pp", "ff")
    )
    assert loud.held_at(0.1) < 12 and loud.held_at(2.5) > soft.held_at(2.5) + 25 > 60
    assert loud.held_at(np.arange(7.2, 10, 0.1)).max() < 12


@pytest.mark.parametrize("seed", range(20))
def test_any_piece_keeps_to_its_range_its_steps_and_one_message_budget(seed):
    draw = random.Random(seed)
    lines = {
        "Oboe": tune(12, seed),
        "Violas": ostinato(6),
        "Horn": melody(seed, 9, draw.uniform(0.1, 2), 0.3),
    }
    low, high = sorted(draw.sample(range(128), 2))
    values = {
        "min": low,
        "max": high,
        "mood": draw.choice(MOOD_NAMES),
        "depth": draw.uniform(0.2, 2),
    }
    values |= draw.choice([{}, LANES]) | {"controller": draw.choice(["1", "1,2", "1,2,3,4"])}
    marks = [
        (draw.uniform(0, 12), draw.choice([*LEVELS, "<", ">", "sfz", "fp", "auto"]))
        for _ in range(seed)
    ]
    performance = perform(lines, marked(*marks), **values)
    for name, notes in lines.items():
        assert_well_behaved(dynamics(performance, name), notes, low, high)
        lanes = performance.tracks[name].lanes.values()
        times_s = np.sort(
            np.concatenate([x.messages.times_s for x in lanes for _ in x.controllers])
        )
        assert (times_s[100:] - times_s[:-100] >= 1).all()
    unmarked = perform(lines, **values | {"depth": 1})
    every = np.concatenate([dynamics(unmarked, name).values for name in lines])
    assert (every.min(), every.max()) == (low, high)


def test_a_library_sets_the_lanes_and_a_flag_beside_it_wins():
    assert Settings().changed({"library": "SWAM"}).lanes["dynamics"] == (11,)
    assert "vibrato" not in Settings().changed({"library": "swam", "vibrato": "off"}).lanes
    with pytest.raises(UserError, match="two lanes"):
        Settings().changed({"expression": 1})
    with pytest.raises(UserError, match="contradict"):
        Settings().changed({"guide": 1, "fill": 1})


def test_the_cache_never_changes_a_result():
    draw, piece, direction = random.Random(0), piece_of_lines(film_cue(12)), Direction()
    edits = [
        lambda: direction.changed({"mood": draw.choice(MOOD_NAMES)}, ["Oboe"]),
        lambda: direction.changed(
            {"role": "pad", "velocity": draw.choice([0, 1])}, [draw.choice(list(CUE))]
        ),
        lambda: direction.changed(
            {"bypass": draw.random() < 0.5, "seed": draw.randrange(9)}, ["Horns"]
        ),
        lambda: direction.changed({"name": draw.choice(["Harp", "Flute"])}, ["Violins"]),
        lambda: direction.changed({"instrument": draw.choice(["auto", "tuba"])}, ["Basses"]),
        lambda: direction.steered(direction.steering.marked(draw.randrange(20), "mood=scary")),
    ]
    for _ in range(20):
        direction = draw.choice(edits)()
        fresh = type(performer())(*performer().networks)
        found = [
            stored.stored_performance(x.perform(piece, direction)) for x in (performer(), fresh)
        ]
        assert found[0] == found[1]


def lanes_of(notes, *marks):
    lanes = perform({"Oboe": notes}, marked(*marks), expression="11:0-127").tracks["Oboe"].lanes
    return lanes["dynamics"].messages, lanes["expression"].messages


def test_a_short_first_note_speaks():
    notes = [
        Note(2, 0.12, 67, 80),
        Note(2.12, 0.13, 69, 80),
        *shifted(line(range(71, 80), 0.5), 2.25),
    ]
    loudness, expression = lanes_of(notes)
    assert (
        expression.held_at(2.0) > 95
        and loudness.held_at(2.0) > loudness.held_at(np.arange(3, 6, 0.1)).mean() - 12
    )


@pytest.mark.parametrize(
    ("text", "rest_s", "tapering"), [("p", 3, 1), ("p", 0.4, 0), ("ff", 3, None)]
)
def test_one_lane_tapers_at_most_and_the_release_does_not_swell(text, rest_s, tapering):
    notes = [
        *line([67, 69, 71, 72], 0.5),
        Note(2, 3, 69, 80),
        *shifted(line([79, 67], 1.0), 5 + rest_s),
    ]
    falls = [
        lane.held_at(3.2) - lane.held_at(4.68 if text == "ff" else 4.98)
        for lane in lanes_of(notes, (0, text))
    ]
    assert [index for index, fall in enumerate(falls) if fall > 14] == [tapering] * (
        tapering is not None
    )
