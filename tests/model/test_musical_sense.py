"""The shipped model, on lines that it never saw."""

from itertools import combinations

import numpy as np
import pytest

from hairpin.model.music.direction import Direction
from hairpin.model.music.moods import MOOD_NAMES, MOODS
from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.settings import Settings
from hairpin.training.measure.metrics import correlation
from hairpin.training.measure.replay import live_curves
from support.cues import ODE, film_cue, heard, perform
from support.material import (
    TUNE,
    assert_well_behaved,
    chained,
    heard_moments,
    line,
    melody,
    performer,
    piece_of_lines,
    rendered,
)

FULL_RANGE = {"min": 0, "max": 127}
LINES = [melody(seed) for seed in range(6)]


def first_pass(lines, horizon_s=0.0, **values):
    curves = live_curves(performer(), piece_of_lines(lines), Direction().changed(values), horizon_s)
    return {name: curves[name].at(heard_moments(notes)) for name, notes in lines.items()}


def levels(notes, live=False, **values):
    if live:
        return first_pass({"": notes}, **values)[""]
    return rendered(notes, Settings().changed(values)).held_at(heard_moments(notes))


@pytest.mark.parametrize("live", [False, True])
def test_on_auto_a_line_moves_enough_to_be_heard_and_lies_in_the_middle(live):
    for notes in (TUNE, *LINES):
        found = levels(notes, live)
        assert np.ptp(found) >= (14 if live else 22) and 60 < found.mean() < 84


@pytest.mark.parametrize("live", [False, True])
def test_an_arch_of_pitch_is_an_arch_of_level_and_a_valley_is_not(live):
    """This fails if the intervals reach the network upside down."""
    steps = [0, 2, 4, 5, 7, 9, 11, 12, 11, 9, 7, 5, 4, 2, 0]
    arch, valley = (
        levels(
            line([66] * 2 + [66 + way * step for step in steps] + [66] * 4, 0.4), live, variation=0
        )
        for way in (1, -1)
    )
    assert (arch - valley)[40:80].mean() > 8


@pytest.mark.parametrize("instrument", ["auto", "violin", "flute", "horn"])
def test_a_phrase_enters_softly_and_tapers_into_a_rest(instrument):
    curves = [levels(notes, instrument=instrument, **FULL_RANGE) for notes in LINES]
    entries, ends = np.transpose([found[[0, -1]] - found.mean() for found in curves])
    # A phrase that opens on its highest notes enters only a little under its mean.
    assert entries.max() < 0 and entries.mean() < -25 and ends.max() < -25


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("mood", ["auto", "peaceful", "sad", "tense"])
def test_a_long_note_is_never_flat_and_does_not_die_while_held(mood, live):
    notes = chained([melody(1, 6), [Note(0, 30, 67, 80)], melody(2, 6)], 0)
    found = levels(notes, live, mood=mood, variation=0, **FULL_RANGE)
    times_s = heard_moments(notes) - notes[6].start_s
    held = found[(times_s > 1) & (times_s < 27)]
    assert all(np.ptp(stretch) >= 3 for stretch in np.array_split(held, 6))
    assert held[0 if live else 100 :].min() > 25  # seen whole, it may open with a fortepiano


@pytest.mark.parametrize("mood", MOOD_NAMES)
def test_a_lone_long_note_is_heard_in_a_range_that_reaches_0(mood):
    found = levels([Note(0, 20, 60, 80)], mood=mood, **FULL_RANGE)
    assert found[20:-60].min() > 25


@pytest.mark.parametrize("live", [False, True])
def test_a_fast_run_has_a_line_and_no_flutter(live):
    found = levels(
        line([60 + abs((i + 24) % 48 - 24) for i in range(96)], 0.05), live, **FULL_RANGE
    )
    smooth = np.convolve(np.pad(found, 3, "edge"), np.ones(7) / 7, "valid")
    assert np.ptp(found) > 20 and np.median(np.abs(found - smooth)) < 1.5


@pytest.mark.parametrize("live", [False, True])
def test_velocities_lead_the_curve_and_equal_ones_still_live(live):
    pitches = [67, 69, 67, 65] * 5
    rising = levels(line(pitches, 0.5, range(25, 125, 5)), live)
    assert correlation(rising, np.arange(len(rising))) > 0.6
    assert np.ptp(levels(line(pitches, 0.5), live)) >= 10


@pytest.mark.parametrize("peak", [8, 17])
def test_over_five_minutes_phrases_differ_and_the_climax_is_the_musics(peak):
    phrases = [melody(seed, 14) for seed in range(28)]
    phrases = [[n._replace(pitch=58 + (n.pitch - 57) // 2) for n in phrase] for phrase in phrases]
    phrases[peak] = line([*range(70, 90, 2), 91, 93, 91, 89, 91, 86], 0.55)
    notes = chained(phrases, 1.5)
    curve, means, first = rendered(notes), [], 0
    for phrase in phrases:
        means.append(curve.held_at(heard_moments(notes[first : first + len(phrase)])).mean())
        first += len(phrase)
    assert end_of(notes) > 280 and np.std(means) > 1.5 and np.argmax(means) == peak


@pytest.mark.parametrize(("by_s", "most_steps"), [(61.5, 1), (0.037, 6)])
def test_moving_a_part_does_not_change_its_curve(by_s, most_steps):
    """Off the beat it meets the frames differently, which shows only where the curve is steep."""
    changes = np.abs(levels(TUNE) - levels(shifted(TUNE, by_s)))
    assert changes.max() <= most_steps and changes.mean() < 1


@pytest.mark.parametrize("live", [False, True])
def test_tense_and_scary_move_half_as_much_again_as_calm_and_peaceful(live):
    def movement(mood):
        curves = (levels(notes, live, mood=mood, min=20, max=110) for notes in (TUNE, *LINES[:3]))
        return sum(np.abs(np.diff(found)).sum() for found in curves)

    assert min(map(movement, ("tense", "scary"))) >= 1.5 * max(map(movement, ("calm", "peaceful")))


def test_auto_levels_follow_the_papers_figures():
    def mean(name, values):
        return np.mean([levels(LINES[0], **{name: value}).mean() for value in values])

    quadrants = [
        mean("mood", [n for n, m in MOODS.items() if m.quadrant == q]) for q in (2, 1, 4, 3)
    ]
    assert (np.diff(quadrants) < 0).all()
    assert mean("role", ["main_melody"]) > max(mean("role", [role]) for role in ("bass", "pad")) + 5


@pytest.mark.parametrize(
    ("name", "values"),
    [("instrument", ("violin", "flute", "horn")), ("role", ("melody", "pad", "riff"))],
)
def test_instrument_and_role_change_the_shape(name, values):
    curves = [levels(TUNE, variation=0, **FULL_RANGE, **{name: value}) for value in values]
    assert all(0.4 < correlation(a, b) < 0.998 for a, b in combinations(curves, 2))


def test_takes_differ_clearly_and_keep_the_musics_line():
    takes = [levels(TUNE, seed=seed, **FULL_RANGE) for seed in range(6)]
    assert min(np.abs(a - b).mean() for a, b in combinations(takes, 2)) > 3
    assert min(correlation(take, levels(TUNE, variation=0, **FULL_RANGE)) for take in takes) > 0.75
    assert (levels(TUNE, seed=3, **FULL_RANGE) == takes[3]).all()


@pytest.mark.parametrize("model", ["default", "paper"])
@pytest.mark.parametrize("seed", range(6))
def test_any_part_reaches_its_range_and_glides(model, seed):
    draw = np.random.default_rng(seed)
    low, high = sorted(draw.choice(128, 2, replace=False).tolist())
    notes = melody(seed, int(draw.integers(3, 30)), draw.uniform(0.3, 2), rests=0.2)
    values = {"min": low, "max": high, "mood": draw.choice(MOOD_NAMES), "variation": draw.random()}
    curve = rendered(notes, Settings().changed(values), model=model)
    assert (curve.values.min(), curve.values.max()) == (low, high)
    assert_well_behaved(curve, notes, low, high)


@pytest.mark.parametrize(
    "lines", [ODE, film_cue(), *({name: TUNE} for name in ("Violin", "Oboe", "Trumpet"))]
)
def test_on_auto_the_first_pass_lies_near_the_second(lines):
    live, whole = first_pass(lines), perform(lines)
    assert (
        np.mean([np.abs(live[name] - heard(whole, name, x)).mean() for name, x in lines.items()])
        <= 8
    )


def test_live_the_ensemble_rises_to_its_tutti_and_the_tune_lies_above_the_pads():
    celli, cue = first_pass(ODE)["Celli"], first_pass(film_cue())
    assert celli[-150:].mean() > celli[:300].mean() + 25
    assert cue.pop("Oboe").mean() > max(x.mean() for x in cue.values()) + 4


@pytest.mark.parametrize("velocity", [30, 127])
def test_live_it_still_moves_in_a_loud_or_a_soft_passage(velocity):
    opening = line([55, 57, 55], 1.0, [velocity] * 3)
    run = line([84 + abs(i % 14 - 7) for i in range(60)], 0.12, [velocity] * 60)
    found = levels(chained([opening, run], 0), True, **FULL_RANGE)[80:]
    assert found.max() < 122 and np.ptp(found) > 2


@pytest.mark.parametrize("limits", [(40, 100), (20, 110)])
@pytest.mark.parametrize("velocities", [(15, 43), (93, 118)])
def test_in_a_range_the_first_pass_lies_near_the_second_however_hard_it_is_played(
    limits, velocities
):
    draw, values = np.random.default_rng(0), dict(zip(("min", "max"), limits, strict=True))
    notes = [n._replace(velocity=int(draw.integers(*velocities))) for n in chained(LINES[:3], 1)]
    live, whole = (levels(notes, way, **values) for way in (True, False))
    assert np.ptp(live) > 0.3 * np.ptp(limits) and np.abs(live - whole).mean() <= 12


def test_live_a_loud_first_phrase_enters_at_its_level():
    notes = line([67, 69, 71, 72, 74, 72], 0.7, [93, 99, 118, 110, 104, 115])
    assert (levels(notes) - levels(notes, True))[:40].mean() < 12


def test_a_tune_swells_and_starts_afresh_within_its_long_notes():
    curve, notes = rendered(TUNE, Settings("string_violin")), [n for n in TUNE if n.length_s >= 1]
    depths = [np.ptp(curve.held_at(np.arange(n.start_s + 0.03, n.end_s, 0.05))) for n in notes]
    assert np.mean(depths) > 16
