"""Markings are obeyed: on real parts, in any mood, take and tempo, in files and live."""

import random
from itertools import pairwise

import numpy as np
import pytest

from hairpin.model.curves.hear.hearing import hear
from hairpin.model.curves.levels import value_of
from hairpin.model.music import edits
from hairpin.model.music.direction import Direction
from hairpin.model.music.markings import LEVELS, read_marking
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.notes import Note, notes_from, shifted, split_at_rests
from hairpin.model.music.selection import Selection
from hairpin.model.music.steering import Steering
from hairpin.model.music.steps import steps_of
from hairpin.model.music.words import holds_a_dynamic
from hairpin.training.measure.playing import dynamics_curves
from hairpin.training.measure.replay import live_curves
from support.corpus import excerpt
from support.cues import ODE, heard, midi_track, perform, song_of
from support.material import dynamics, heard_moments, line, performer, piece_of_lines, rendered

A_LEVEL = 14
both_ways = pytest.mark.parametrize(
    ("seed", "live"), [*((n, False) for n in range(24)), *((n, True) for n in range(24, 30))]
)


def marked(*marks):
    """Each is beats, a text, and perhaps a track."""
    steering = Steering()
    for mark in marks:
        steering = steering.marked(*mark)
    return steering


def played(draw, piece, direction, steering, live):
    """Yields each shaped track's notes in seconds, and its curve."""
    values = {"mood": draw.choice(("auto", *MOOD_NAMES)), "seed": draw.randrange(999)}
    direction = direction.changed(values | {"variation": 0.35}).steered(steering)
    curves = (
        live_curves(performer(), piece, direction)
        if live
        else dynamics_curves(performer().perform(piece, direction))
    )
    assert curves
    for key, curve in curves.items():
        instrument = direction.strip(key).settings.instrument
        yield notes_from(hear(piece.track(key), piece.tempo, instrument, False)[0].notes), curve


def within(curve, start_s, end_s, live):
    """The values of a note. Live, a plan is read in the middle of each 50 ms."""
    return curve.at(
        np.arange(start_s + (0.08 if live else 0.03), end_s - (0.05 if live else 0.015), 0.01)
    )


@both_ways
def test_under_a_level_each_phrase_lies_within_a_level_of_it(seed, live):
    draw = random.Random(seed)
    piece, direction = excerpt(draw)
    name = list(LEVELS)[seed % 8]
    for notes, curve in played(draw, piece, direction, marked((0, name)), live):
        for phrase in split_at_rests(notes):
            assert curve.at(heard_moments(phrase)).mean() == pytest.approx(
                value_of(LEVELS[name]), abs=A_LEVEL
            )


def test_under_a_level_some_of_the_conductors_arc_remains():
    soft, loud = (
        heard(perform(ODE, marked((0, "mp")), variation=0), "Celli", ODE["Celli"], *span).mean()
        for span in ((0, 16), (24, 32))
    )
    assert 4 < loud - soft < A_LEVEL


@both_ways
def test_under_a_hairpin_held_notes_go_its_way_and_it_arrives(seed, live):
    draw = random.Random(seed)
    piece, direction = excerpt(draw)
    first, goal = draw.sample(list(LEVELS), 2)
    sign, from_beats = np.sign(LEVELS[goal] - LEVELS[first]), draw.randrange(4, 20)
    text, longest = (
        "cresc." if sign > 0 else "dim.",
        max(piece.tracks, key=lambda x: x.notes[:, 1].mean()),
    )
    ends = longest.notes[:, :2].sum(axis=1)  # so that it often arrives at the end of a phrase
    to_beats = draw.choice([*ends[ends > from_beats + 3], from_beats + 16])
    steering = [
        marked((0, first), (from_beats, text), (to_beats, goal)),
        marked((from_beats, text), (to_beats, goal)),
        edits.with_hairpin(marked((0, first)), Selection((), (from_beats, to_beats)), text, goal),
    ][seed % 3]
    from_s, to_s = piece.tempo.seconds((from_beats, to_beats))
    for notes, curve in played(draw, piece, direction, steering, live):
        steps = steps_of(notes)
        for start_s, end_s in zip(
            np.maximum(steps.start_s, from_s), np.minimum(steps.end_s, to_s), strict=True
        ):
            if end_s - start_s >= 0.5:
                values = sign * within(curve, start_s, end_s, live)
                assert (values >= np.maximum.accumulate(values) - 1).all() and values[-1] >= values[
                    0
                ]
            if start_s < to_s - 0.15 and end_s > to_s - 1e-6:
                arrived = np.abs(
                    curve.at(np.arange(to_s - 0.05, to_s, 0.01)) - value_of(LEVELS[goal])
                ).min()
                assert arrived <= 10


@both_ways
def test_from_f_up_a_held_last_note_does_not_die(seed, live):
    draw = random.Random(seed)
    piece, direction = excerpt(draw)
    for track in piece.tracks:
        track.notes[-1, 1] += draw.uniform(1, 8)
    steering, checked = marked((0, ("f", "ff", "fff")[seed % 3])), 0
    for notes, curve in played(draw, piece, direction, steering, live):
        for steps in map(steps_of, split_at_rests(notes)):
            if (length_s := steps.end_s[-1] - steps.start_s[-1]) >= 0.5:
                values = within(curve, steps.start_s[-1], steps.end_s[-1] - length_s / 10, live)
                assert (np.maximum.accumulate(values) - values).max() <= A_LEVEL
                checked += 1
    assert checked


@pytest.mark.parametrize("seed", range(24))
def test_a_marking_takes_its_own_notes_and_lifts_no_tail(seed):
    draw = random.Random(seed)
    piece, direction = excerpt(draw)
    steps = steps_of(max(piece.tracks, key=lambda x: x.notes[:, 1].mean()).notes_s(piece.tempo))
    onset_s = steps.start_s[draw.choice(np.argsort(steps.start_s - steps.end_s)[:5])]
    at_s = onset_s + draw.choice([0, draw.uniform(0, 0.2)])
    steering = marked((-1, "pp"), (float(piece.tempo.beats(at_s)), "ff"))
    for notes, curve in played(draw, piece, direction, steering, False):
        steps = steps_of(notes)
        for start_s, end_s in zip(steps.start_s, steps.end_s, strict=True):
            if at_s - 1 < end_s <= at_s + 1e-6 and end_s - start_s >= 0.25:
                assert curve.at(end_s - 0.005) < value_of(4.5)
            if at_s - 0.24 < start_s <= at_s and end_s - at_s > 0.3:
                assert curve.at(start_s + 0.25) > value_of(5.5)


def test_a_pickup_is_not_taken_by_the_marking_after_it():
    curve = rendered([Note(3.8, 0.2, 60, 80), Note(4, 2, 62, 80)], marks=[(0, "pp"), (4, "ff")])
    assert curve.held_at(3.95) < 55 and curve.held_at(4.3) > 90


CHORD = [Note(2, 4, pitch, 100) for pitch in (57, 60, 64)]
RUN_UP = [*shifted(line([67, 69, 71, 72, 74, 76, 78, 79], 0.5), 2), Note(6, 3, 67, 80)]


def test_a_crescendo_on_a_last_chord_rises_to_its_goal():
    values = rendered(RUN_UP, marks=[(0, "mf"), (6, "cresc."), (8.9, "fff")]).held_at(
        [6.1, 7, 8, 8.9]
    )
    assert (np.diff(values) > 8).all() and values[-1] >= 115


@pytest.mark.parametrize(
    "texts", [("p", "cresc."), ("fp", "cresc."), ("auto", "cresc."), ("p", "sfz")]
)
def test_the_order_of_markings_at_one_place_does_not_matter(texts):
    one, other = (
        rendered(CHORD, marks=[*((2, text) for text in order), (6, "ff")])
        for order in (texts, texts[::-1])
    )
    assert one.values.tolist() == other.values.tolist() and np.ptp(one.values) > 14


def test_fp_with_a_crescendo_drops_and_then_rises():
    bite, drop, end = rendered(CHORD, marks=[(2, "fp"), (2, "cresc."), (6, "ff")]).held_at(
        [2, 2.7, 5.99]
    )
    assert bite > drop + 18 and end == pytest.approx(value_of(7), abs=10)


@pytest.mark.parametrize("before", ["auto", "p"])
@pytest.mark.parametrize("live", [False, True])
def test_the_goal_of_a_hairpin_on_a_selection_holds_for_its_phrase_alone(before, live):

    notes = [*line([67, 69, 71, 72] * 6, 1.0), *shifted(line([67, 69] * 4, 1.0), 26)]
    piece, plain = piece_of_lines({"Oboe": notes}), marked((0, before))
    steering = edits.with_hairpin(plain, Selection((), (4.0, 12.0)), "cresc.", "fff")
    with_it, without = (
        (
            live_curves(performer(), piece, x)
            if live
            else dynamics_curves(performer().perform(piece, x))
        )["Oboe"]
        for x in (Direction(steering=steering), Direction(steering=plain))
    )
    assert with_it.at(np.arange(6, 23.5, 0.1)).mean() > 107 and with_it.at(22.5) > 100
    later_s = np.arange(26.1, 33.9, 0.1)
    assert np.abs(with_it.at(later_s) - without.at(later_s)).max() <= 1
    assert edits.cleared(steering, Selection((), (4.0, 12.0))) == plain


def test_a_hairpin_of_an_older_cue_keeps_its_level_until_the_next_marking():
    notes = [*line([67, 69] * 4, 1.0), *shifted(line([67, 69] * 4, 1.0), 12)]
    assert (
        rendered(notes, marks=[(2, "cresc."), (6, "fff")]).held_at(np.arange(12, 20)).mean() > 107
    )


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("sub. pp", "pp"),
        ("molto cresc.", "cresc."),
        ("p dolce", "p"),
        ("sfp", "fp"),
        ("ppppp", "pppp"),
        ("cresc. poco a poco", "<"),
        ("più f", "f"),
        ("(mp)", "mp"),
        ("morendo", "dim."),
        ("al niente", "dim. to niente"),
    ],
)
def test_a_scores_usual_words_are_understood(text, plain):
    assert read_marking(text) == read_marking(plain) is not None


def test_the_outer_levels_lie_beyond_ppp_and_fff():
    means = [
        rendered(CHORD, marks=[(0, x)]).held_at(np.arange(2, 6, 0.1)).mean()
        for x in ("niente", "pppp", "ppp", "fff", "ffff")
    ]
    assert all(a < b for a, b in pairwise(means)) and means[0] < 8


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("Door opens ff", True),
        ("B: cresc", True),
        ("dolce", False),
        ("F", False),
        ("Verse 2", False),
    ],
)
def test_a_marker_that_is_not_obeyed_may_still_hold_a_dynamic(text, holds):
    assert read_marking(text) is None and holds_a_dynamic(text) == holds


def test_markings_outrank_a_value_on_the_controller_and_a_guide_outranks_them():
    notes, ride = line([67, 69] * 12, 1.0), [(n / 5, 100 + n % 3) for n in range(120)]

    def mean(points, from_s, to_s, **values):
        piece = song_of(midi_track("Oboe", notes, 0, {1: points})).piece
        curve = dynamics(
            perform(None, marked((0, "pp"), (32, "auto")), piece, **values), "Oboe/1/1"
        )
        return curve.held_at(np.arange(from_s, to_s, 0.1)).mean()

    assert mean([(8, 100)], 9, 15) < 50 and mean([(8, 100)], 18, 23) > 88
    assert mean(ride, 2, 15, guide=1) > 90
