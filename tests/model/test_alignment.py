"""Where the bars and tracks of one version lie in another, and where steering then goes."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.music.locks import Lock
from hairpin.model.music.piece import Piece, Track
from hairpin.model.music.steering import Mark, Nudge, Reroll, Steering
from hairpin.model.music.tempo import Meter, TempoMap
from hairpin.model.revision.alignment import Run, align
from hairpin.model.revision.moving import span_of
from hairpin.model.revision.placing import Annotation, Place, placed
from hairpin.model.revision.runs import in_place, with_rewritten_bars
from hairpin.model.revision.tracks import match_tracks
from hairpin.model.revision.versions import Layout
from support.revisions import Version, spliced


def track(name, seed, beats=96, by=0):
    """A note on every beat, so that each bar line can be found exactly."""
    draw = np.random.default_rng(seed)
    starts = np.union1d(np.arange(beats), draw.integers(0, beats, beats // 2) + 0.5)
    pitches = draw.integers(55, 80, len(starts)) + by
    return Track(name, name, np.stack(np.broadcast_arrays(starts, 0.5, pitches, 80), axis=1))


def piece(seed=0, beats=96):
    return Piece(tuple(track(x, 10 * seed + n, beats) for n, x in enumerate(("Oboe", "Horn"))))


def with_notes(old, change):
    return Piece(tuple(replace(x, notes=change(x.notes.copy())) for x in old.tracks))


def spans(runs):
    """Each run's old start, old end and new start."""
    return [(round(x.old[0], 2), round(x.old[-1], 2), round(x.new[0], 2)) for x in runs]


def run(first, last, to):
    return Run(np.array([first, last], float), np.array([to, to + last - first], float))


def moved(steering, *runs):
    annotations = (Annotation(x, (Place(x.track, in_place(span_of(x))),)) for x in steering.items)
    return Steering.of([part.item for x in annotations for part in placed(x, Layout(runs))])


@pytest.mark.parametrize("seed", range(12))
def test_inserted_cut_moved_and_repeated_bars_are_found_to_the_bar_line(seed):
    draw, old = random.Random(seed), piece(seed)
    a, b, c = sorted(draw.sample(range(8, 96, 8), 3))
    for cuts in (
        [(0, a), (piece(99), b - a), (a, 96)],
        [(piece(99), a), (0, 96)],
        [(0, a), (b, 96)],
        [(0, a), (b, c), (a, b), (c, 96)],
        [(0, b), (a, 96)],
        [(0, a), (piece(99), 8), (a, b), (c, 96)],
    ):
        new = spliced(Version.of(old), cuts)
        found = align(old, with_notes(new.piece, lambda x: x + np.array((0, 0, seed - 5, 0))))
        assert spans(found.runs) == new.spans


@pytest.mark.parametrize(("by", "noise"), [(4, 0.05), (0.25, 0.04), (1 / 3, 0), (0.21, 0)])
def test_a_shift_is_exact_or_else_a_round_amount(by, noise):
    def shifted(notes):
        notes[:, 0] += by + np.random.default_rng(0).uniform(0, noise, len(notes))
        return notes

    (found,) = align(piece(), with_notes(piece(), shifted)).runs
    assert found.place(40) == pytest.approx(40 + by)


@pytest.mark.parametrize("seed", range(3))
def test_a_passage_that_is_played_again_in_free_time_is_followed_note_by_note(seed):
    def bent(beats):
        return 1.15 * beats + 1.5 * np.sin(beats / (7 + seed))

    new = with_notes(piece(seed), lambda x: np.column_stack((bent(x[:, 0]), x[:, 1:])))
    runs = align(piece(seed), new).runs
    for beats in range(96):
        (found,) = (x for x in runs if x.new[0] <= bent(beats) + 0.15 < x.new[-1])
        assert found.place(beats) == pytest.approx(bent(beats), abs=0.15)


def test_other_music_shares_no_bar():
    found = align(piece(1), piece(2), ids_are_stable=True)
    assert not found.runs and not any(x.any() for pair in found.matched for x in pair)


def test_the_changed_notes_are_those_that_do_not_match():
    def changed(notes):
        notes[[20, 70], 0] += 0.25
        return notes

    found = align(piece(), with_notes(piece(), changed))
    assert spans(found.runs) == [(0, 96, 0)]
    assert all(np.flatnonzero(~x).tolist() == [20, 70] for pair in found.matched for x in pair)


def test_velocities_tell_a_verse_from_its_repeat():
    twice = spliced(Version.of(piece(beats=32)), [(0, 32), (0, 32)]).piece
    twice = with_notes(twice, lambda x: x + np.outer(x[:, 0] >= 32, (0, 0, 0, 20)))
    assert spans(align(twice, spliced(Version.of(twice), [(32, 64)]).piece).runs) == [(32, 64, 0)]


def test_a_rewritten_track_does_not_hide_the_bars():
    new = spliced(Version.of(piece()), [(0, 16), (24, 96)]).piece
    new = Piece((new.tracks[0], track("Horn", 77, 88)))
    assert spans(align(piece(), new).runs) == [(0, 16, 0), (24, 96, 16)]


@pytest.mark.parametrize(
    ("new", "stable", "origins"),
    [
        ([track("Flute", 0)], False, {"Flute": "Oboe"}),
        ([track("Oboe", 5)], False, {"Oboe": "Oboe"}),
        ([track("Tuba", 5)], False, {}),
        ([track("Oboe", 1), track("Horn", 0)], False, {"Oboe": "Horn", "Horn": "Oboe"}),
        ([track("Oboe", 1), track("Horn", 0)], True, {"Oboe": "Oboe", "Horn": "Horn"}),
        ([track("Oboe", 0), track("Oboe 2", 0)], False, {"Oboe": "Oboe", "Oboe 2": "Oboe"}),
        ([track("Oboe", 0), track("Flute", 0, by=12)], False, {"Oboe": "Oboe"}),
        ([track("Flute", 0, by=12), track("Viola", 0)], False, {"Viola": "Oboe"}),
        ([track("Flute", 0), replace(track("Oboe", 0), id="2")], False, {"2": "Oboe"}),
    ],
)
def test_a_track_is_known_by_its_notes_and_then_by_its_name(new, stable, origins):
    matches = match_tracks(piece(), Piece(tuple(new)), stable)
    assert {x.new.id: x.old.id for x in matches} == origins


def test_likeness_is_the_share_of_figures_in_common():
    whole = piece().tracks[0]
    for new, likeness in ((whole, 1), (whole.between(0, 48), 0.5**0.5), (track("Oboe", 5), 0)):
        (match,) = match_tracks(Piece((whole,)), Piece((new,)), False)
        assert match.likeness == pytest.approx(likeness, abs=0.05)


def test_steering_is_cut_to_a_run_and_moved_with_it():
    lanes, notes = {"dynamics": np.array([[4.0, 50], [10, 60], [18, 70]])}, np.array([[9.0, 2, 60]])
    steering = Steering(
        (Mark(7, "p"), Mark(8, "f", "Oboe"), Mark(12, "<", None, 14), Mark(16, "pp")),
        (Nudge(((0, 0), (8, 1)), None), Nudge(((6, 0), (10, 2), (18, 0)), "Oboe")),
        (Reroll(4, 10, None), Reroll(14, 30, "Horn"), Reroll(16, 20, None)),
        (Lock("Oboe", 4, 20, lanes, True, notes), Lock("Horn", 0, 8, lanes)),
    )
    found = moved(steering, run(8, 16, 108))
    assert found.marks == (Mark(108, "f", "Oboe"), Mark(112, "<", None, 114))
    assert found.nudges == (Nudge(((108, 1), (110, 2), (116, 0.5)), "Oboe"),)
    assert found.rerolls == (Reroll(108, 110, None), Reroll(114, 116, "Horn"))
    lanes = {"dynamics": np.array([[104.0, 50], [110, 60]])}
    assert found.locks == (Lock("Oboe", 108, 116, lanes, True, np.array([[109.0, 2, 60]])),)


@pytest.mark.parametrize(
    ("to_beats", "other", "arrival"),
    [
        (8, run(8, 16, 40), 28),
        (16, run(8, 16, 40), 48),
        (12, run(8, 16, 0), 28),
        (12, run(12, 16, 40), 28),
    ],
)
def test_a_hairpin_ends_with_its_last_bar_if_that_still_follows(to_beats, other, arrival):
    found = moved(Steering((Mark(4, "<", None, to_beats),)), run(0, 8, 20), other)
    assert found.marks == (Mark(24, "<", None, arrival),)


@pytest.mark.parametrize(
    ("runs", "wanted"),
    [
        ([run(8, 16, 12), run(24, 40, 28)], [(0, 95.5, 4)]),
        ([run(8, 16, 4), run(24, 40, 32)], [(4, 16, 0), (24, 95.5, 32)]),
        ([run(40, 48, 20), run(8, 16, 28)], [(20, 48, 0), (8, 40, 28)]),
        ([run(20, 48, 40), run(8, 16, 68)], [(16, 48, 36), (8, 20, 68)]),
    ],
)
def test_rewritten_bars_are_taken_in_where_it_is_clear_which_they_were(runs, wanted):
    old = with_notes(piece(), lambda x: x[x[:, 0] <= 95])
    assert spans(with_rewritten_bars(runs, old.end_beats)) == wanted


@pytest.mark.parametrize(
    ("runs", "wanted"),
    [
        ([run(0, 96, 4)], [(12, 28)]),
        ([run(0, 12, 0), run(-9, -1, 12), run(12, 96, 20)], [(8, 32)]),  # bars are inserted
        ([run(0, 12, 0), run(16, 96, 12)], [(8, 20)]),
        ([run(0, 4, 0), run(12, 96, 4)], [(4, 16)]),
        ([run(0, 20, 0), run(40, 96, 20)], [(8, 20)]),
        ([run(0, 16, 0), run(24, 96, 16), run(16, 24, 88)], [(8, 16), (88, 96)]),
        ([run(0, 8, 0), run(24, 96, 8)], []),
    ],
)
@pytest.mark.parametrize("text", ["pp", "mood=sad"])
def test_a_mark_on_a_span_holds_in_what_is_left_of_its_bars(runs, wanted, text):
    found = moved(Steering((Mark(8, text, "Oboe", 24),)), *runs)
    assert found.marks == tuple(Mark(first, text, "Oboe", last) for first, last in wanted)


def free(beats):
    return 1.15 * beats + 1.5 * np.sin(beats / 7)


def test_a_run_is_cut_between_its_points_and_keeps_its_end_shifts_beyond_them():
    bent = Run(np.array([0.0, 4, 8, 12]), np.array([1.0, 5, 11, 16]))
    assert np.array(bent.within(3, 8)).tolist() == [[2, 4, 6], [3, 5, 8]]
    assert bent.place(np.array([-1, 20])).tolist() == [0, 24]


@pytest.mark.parametrize(
    ("runs", "wanted"),
    [
        ([run(20, 48, 40), run(8, 24, 68)], [(20, 48, 40), (8, 24, 68)]),
        (
            [run(0, 96, 0), Run(np.array([8.0, 12, 16]), np.array([96.0, 101, 104]))],
            [(0, 96, 0), (8, 16, 96)],
        ),
    ],
)
def test_bars_that_are_also_found_elsewhere_do_not_shorten_a_run(runs, wanted):
    assert spans(with_rewritten_bars(runs, piece().end_beats)) == wanted


def test_runs_that_meet_are_joined_with_each_point_once():
    (found,) = with_rewritten_bars([run(0, 8, 4), run(8, 16, 12)])
    assert np.array(found).tolist() == [[0, 8, 16], [4, 12, 20]]


def test_a_hairpin_ends_in_a_run_that_was_played_in_free_time():
    later = Run(np.array([8.0, 10, 16]), np.array([40.0, 43, 52]))
    found = moved(Steering((Mark(4, "<", None, 14),)), run(0, 8, 20), later)
    assert found.marks == (Mark(24, "<", None, 49),)


@pytest.mark.parametrize("name", ["Oboe", "Horn"])
def test_a_free_passage_is_followed_to_the_last_note_by_either_track(name):
    """The other track has a few notes only, which the passage must not run on into."""
    old = Piece(tuple(x if x.name == name else x.between(0, 6) for x in piece().tracks))
    found = align(old, with_notes(old, lambda x: np.column_stack((free(x[:, 0]), x[:, 1:]))))
    assert found.runs[-1].place(95) == pytest.approx(free(95), abs=0.01)
    assert all(x.all() for pair in found.matched for x in pair)


@pytest.mark.parametrize("semitones", [-2, -1, 1, 5])
def test_a_transposed_track_matches_in_every_note(semitones):
    found = align(piece(), with_notes(piece(), lambda x: x + np.array((0, 0, semitones, 0))))
    assert all(x[1:-1].all() for pair in found.matched for x in pair)


def test_of_two_places_with_the_same_bars_the_nearer_is_taken():
    verse, end = (0, 16), (64, 96)
    old = spliced(Version.of(piece()), [verse, (16, 48), verse, end]).piece
    assert spans(align(old, spliced(Version.of(old), [verse]).piece).runs) == [(0, 16, 0)]
    new = spliced(Version.of(old), [(piece(99), 40), verse]).piece
    assert spans(align(old, new).runs) == [(48, 64, 40)]


def test_a_single_matching_bar_at_the_start_is_found():
    new = spliced(Version.of(piece()), [(0, 4), (40, 96)])
    assert spans(align(piece(), new.piece).runs) == new.spans


@pytest.mark.parametrize("change", [(0, 0.25, 0, 0), (0, 0, 0, 9), (0, 0, 12, 0)])
def test_doublings_are_told_apart_by_their_lengths_velocities_and_octave(change):
    one = track("A", 0)
    other = replace(one, id="B", name="B", notes=one.notes + np.array(change))
    new = Piece((replace(other, id="1", name="X"), replace(one, id="2", name="Y")))
    matches = match_tracks(Piece((one, other)), new, False)
    assert {x.new.id: x.old.id for x in matches} == {"1": "B", "2": "A"}
    if not change[2]:
        lower = with_notes(new, lambda x: x - np.array((0, 0, 25, 0)))
        matches = match_tracks(Piece((one, other)), lower, False)
        assert {x.new.id: x.old.id for x in matches} == {"1": "B", "2": "A"}


def test_of_two_tracks_that_are_alike_in_all_else_each_keeps_its_id_or_channel():
    def twins(ids, channels):
        twin = track("Violin", 0)
        return Piece(
            tuple(replace(twin, id=x, channel=n) for x, n in zip(ids, channels, strict=True))
        )

    for new, wanted in ((twins("BA", (5, 5)), "BA"), (twins("XY", (1, 0)), "BA")):
        new = with_notes(new, lambda x: x[:-1])
        found = {x.new.id: x.old.id for x in match_tracks(twins("AB", (0, 1)), new, False)}
        assert "".join(found[x.id] for x in new.tracks) == wanted


@pytest.mark.parametrize("seed", range(8))
def test_beats_that_are_cut_from_a_bar_are_found_to_the_beat(seed):
    at = 40 + seed % 3 + 1
    old = replace(piece(seed), tempo=TempoMap(meters=(Meter(0.0, 4, 4),)))
    new = with_notes(
        old, lambda x: np.vstack((x[x[:, 0] < at], x[x[:, 0] >= at + 8] - np.array((8, 0, 0, 0))))
    )
    found = align(old, new)
    assert all(new_flags[[*range(50), -1]].all() for _, new_flags in found.matched)
    assert [round(x.old[-1] - x.new[-1]) for x in found.runs] == [0, 8]
    assert abs(found.runs[0].old[-1] - at) <= (seed % 3 != 2)


def test_bars_are_found_though_a_fifth_of_the_notes_are_new_and_a_track_is_empty():
    def changed(notes):
        draw = np.random.default_rng(len(notes))
        notes[draw.random(len(notes)) < 0.2, 2] += 1
        return notes

    for seed in range(10):
        old = piece(seed)
        new = spliced(Version.of(old), [(0, 24), (64, 80), (24, 48), (piece(99), 8), (80, 96)])
        tracks = with_notes(new.piece, changed).tracks
        old = Piece((*old.tracks, track("Tuba", 3)))
        found = align(old, Piece((*tracks, track("Tuba", 3).between(0, 0))), ids_are_stable=True)
        # A run may lose a beat at its edge, where that beat's own notes were changed.
        assert np.abs(np.subtract(spans(found.runs), new.spans)).max() <= 1


def test_a_piece_that_keeps_only_a_few_bars_still_shares_those():
    new = spliced(Version.of(piece()), [(piece(99), 88), (40, 48)])
    assert spans(align(piece(), new.piece, ids_are_stable=True).runs) == new.spans


def test_a_kept_track_has_the_likeness_of_its_notes():
    for old, new, likeness in ((0, 5, 0), (5, 0, 0), (5, 5, 1)):
        (match,) = match_tracks(Piece((track("A", old),)), Piece((track("A", new),)), True)
        assert match.likeness == pytest.approx(likeness, abs=0.02)


def test_the_end_of_a_drag_moves_with_the_run_that_it_reaches_into():
    steering = Steering(nudges=(Nudge(((0, 0), (4, 2), (12, 0)), None),))
    assert moved(steering, run(8, 16, 20)).nudges == (Nudge(((20, 1), (24, 0)), None),)


def test_the_start_of_a_drag_moves_with_the_run_that_it_begins_in():
    steering = Steering(nudges=(Nudge(((4, 0), (12, 2), (16, 0)), None),))
    assert moved(steering, run(0, 8, 20)).nudges == (Nudge(((24, 0), (28, 1)), None),)


def test_a_first_run_in_free_time_keeps_all_its_points():
    first = Run(np.array([0.0, 8, 16]), np.array([0.0, 9, 16]))
    assert spans(with_rewritten_bars([first, run(16, 96, 32)], piece().end_beats))[0] == (0, 16, 0)


def test_tracks_with_no_notes_share_no_bars():
    empty = Piece((track("Oboe", 0).between(0, 0),))
    for old, new in ((empty, piece()), (piece(), empty), (empty, empty)):
        assert not align(old, new, ids_are_stable=True).runs
        assert all(x.likeness in (0, 1) for x in match_tracks(old, new, False))


def test_the_doubling_that_fits_best_is_chosen_and_not_the_one_with_more_kinds_of_note():
    plain = track("A", 0)
    varied = plain.notes.copy()
    varied[1::2, 3] = 20 + np.arange(len(varied[1::2]))
    old = Piece((replace(plain, id="B", name="B", notes=varied), plain))
    (match,) = match_tracks(old, Piece((replace(plain, id="X", name="X"),)), False)
    assert match.old.id == "A"


def test_a_region_is_known_by_its_place_when_a_like_one_before_it_is_muted():
    def regions(*starts):
        first = track("Cello", 0, 16)
        parts = (first.between(0, 16, at) for at in starts)
        return Piece(tuple(replace(x, id=f"Cello/1/{n}") for n, x in enumerate(parts, 1)))

    matches = match_tracks(regions(0, 16, 32), regions(16, 32), False)
    assert sorted((x.old.id[-1], x.new.id[-1]) for x in matches) == [("2", "1"), ("3", "2")]
