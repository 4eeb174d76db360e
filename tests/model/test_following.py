"""A part that the user rode leads, and a repair or a mark on a selection stays where it is."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.curves.levels import value_of
from hairpin.model.curves.locking import locks_of
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import song_with_curves
from hairpin.model.music import edits
from hairpin.model.music.curve import Curve
from hairpin.model.music.direction import Direction
from hairpin.model.music.locks import Lock
from hairpin.model.music.markings import EXAMPLE, LEVELS, SWELL, SWELL_EACH_NOTE
from hairpin.model.music.notes import Note, shifted
from hairpin.model.music.piece import Fix, Piece
from hairpin.model.music.selection import Selection
from hairpin.model.music.steering import Mark, Steering
from hairpin.model.music.steps import steps_of
from hairpin.training.measure.context import cliff_times
from hairpin.training.measure.following import evaluate_following
from hairpin.training.measure.metrics import correlation
from support.cues import film_cue, heard, midi_track, ostinato, pad, perform, song_of, tune
from support.material import (
    chained,
    dynamics,
    heard_moments,
    line,
    melody,
    performer,
    piece_of_lines,
)

TUNE = line([67, 69, 71, 74, 72, 71, 69, 66, 67, 64, 62, 64, 66, 67, 71, 69], 1.0)
CHORDS = pad(4, -1, bar_s=4.0)
RIDE_S = np.arange(0, 16, 0.05)


def ride(mean=92, depth=23, period_s=5.0, times_s=RIDE_S):
    return Curve(times_s, np.rint(mean - depth * np.cos(2 * np.pi * times_s / period_s)))


def moved(notes, semitones):
    return [note._replace(pitch=note.pitch + semitones) for note in notes]


def piece_of(lines, **rides):
    """Each track's id is its name, and `rides` lie on CC 1."""
    tracks = []
    for track in piece_of_lines(lines).tracks:
        if curve := rides.get(track.id):
            events = np.broadcast_arrays(2 * curve.times_s, 0xB0, 1, curve.values)
            track = replace(track, events=np.column_stack(events).astype(float))
        tracks.append(track)
    return Piece(tuple(tracks))


def distance(performance, name, notes, curve):
    return np.abs(heard(performance, name, notes) - curve.held_at(heard_moments(notes))).mean()


def likeness(performance, name, notes, curve):
    return correlation(heard(performance, name, notes), curve.held_at(heard_moments(notes)))


SECTION = {"Violin": TUNE, "Flute": TUNE, "Viola": moved(TUNE, -4), "Horns": CHORDS}


@pytest.mark.parametrize("fill", [0, 1])
def test_doublings_take_the_ride_and_the_others_follow_it(fill):
    made = perform(None, piece=piece_of(SECTION, Violin=ride()), fill=fill)
    assert max(distance(made, name, TUNE, ride()) for name in ("Flute", "Viola")) < 3
    assert likeness(made, "Horns", CHORDS, ride()) >= 0.8
    assert heard(made, "Horns", CHORDS).mean() < heard(made, "Flute", TUNE).mean() - 3
    assert [made.tracks[x].follows for x in SECTION] == [(), *[("Violin",)] * 3]
    assert not any(len(cliff_times(SECTION[x], dynamics(made, x))) for x in ("Flute", "Horns"))


def test_together_loosens_it_and_a_marking_outranks_it():
    piece = piece_of(SECTION, Violin=ride())
    apart = [
        distance(perform(None, piece=piece, together=x), "Flute", TUNE, ride()) for x in (1, 0.5, 0)
    ]
    assert apart[0] + 3 < apart[1] < apart[2] - 3
    made = perform(None, Steering().marked(0, "pp", "Flute"), piece)
    assert heard(made, "Flute", TUNE).mean() == pytest.approx(value_of(LEVELS["pp"]), abs=8)


def test_a_track_follows_the_part_that_it_doubles_or_else_its_family():
    other = line([55, 57, 59, 60, 59, 57], 8 / 3)
    lines = {"Violin": TUNE, "Horn": other, "Trumpet": TUNE, "Trombones": CHORDS, "Celli": CHORDS}
    made = perform(None, piece=piece_of(lines, Violin=ride(), Horn=ride(60, -20)))
    leaders = [made.tracks[x].follows[0] for x in ("Trumpet", "Trombones", "Celli")]
    assert leaders == ["Violin", "Horn", "Violin"]
    assert likeness(made, "Trombones", CHORDS, ride(60, -20)) >= 0.8


@pytest.mark.parametrize(
    "curve",
    [
        Curve.of([0], [100]),
        Curve(RIDE_S, np.rint(np.maximum(RIDE_S % 4 - 3, 0) * 60)),  # vibrato, late in some notes
        ride(times_s=RIDE_S + 20),  # after its notes
    ],
)
def test_a_value_at_rest_vibrato_and_a_move_in_silence_lead_nothing(curve):
    made, plain = (perform(None, piece=piece_of(SECTION, **x)) for x in ({"Violin": curve}, {}))
    assert not made.tracks["Horns"].follows
    assert heard(made, "Horns", CHORDS).tolist() == heard(plain, "Horns", CHORDS).tolist()


def test_the_others_play_on_through_a_leaders_taper_and_glide_back():
    times_s = RIDE_S[RIDE_S < 8]
    tapered = Curve(times_s, np.rint(np.interp(times_s, (0, 4, 7, 8), (80, 110, 105, 10))))
    lines = {"Violin": TUNE[:8], "Horns": CHORDS}
    made, plain = (perform(None, piece=piece_of(lines, **x)) for x in ({"Violin": tapered}, {}))
    own = heard(plain, "Horns", CHORDS, 6, 10)
    assert heard(made, "Horns", CHORDS, 6, 10).min() >= own.min() - 3
    assert np.abs(heard(made, "Horns", CHORDS, 11) - heard(plain, "Horns", CHORDS, 11)).max() <= 1
    assert not len(cliff_times(CHORDS, dynamics(made, "Horns")))


def test_in_general_midi_they_take_only_the_movement():
    pieces = piece_of(SECTION, Violin=ride(105, 20)), piece_of(SECTION)
    made, plain = (
        perform(None, piece=replace(x, is_general_midi=True), controller=1) for x in pieces
    )
    assert likeness(made, "Flute", TUNE, ride()) > 0.9
    assert abs(heard(made, "Flute", TUNE).mean() - heard(plain, "Flute", TUNE).mean()) < 10


@pytest.mark.parametrize(("to_s", "leads"), [(16, True), (4, False)])
def test_a_fix_of_a_whole_phrase_is_a_ride_and_less_is_a_repair(to_s, leads):
    first, *others = piece_of_lines(SECTION).tracks
    curve = ride(times_s=RIDE_S[to_s > RIDE_S])
    fix = Fix(1, tuple(zip((2 * curve.times_s).tolist(), map(int, curve.values), strict=True)))
    made = perform(None, piece=Piece((replace(first, fixes=(fix,)), *others)))
    assert bool(made.tracks["Flute"].follows) == leads


def test_the_measure_of_following_sees_a_gain_only_where_people_agree():
    lines = {name: chained([TUNE[:12]] * 2, 1) for name in ("Violin", "Viola")}
    wide = ride(times_s=np.arange(0, 25, 0.05))
    found = [
        evaluate_following(performer(), [piece_of(lines, Violin=wide, Viola=x)], Direction())
        for x in (wide, Curve(wide.times_s, 184 - wide.values))
    ]
    assert found[0]["one_kept"] > 0.9 > 0.6 > found[0]["none_kept"] and found[1]["one_kept"] < -0.9


@pytest.mark.parametrize("softer", [0, 32])
def test_the_same_notes_get_the_ride_again_even_without_a_rest_and_doublings_follow(softer):
    again = [x._replace(velocity=80 - softer) for x in shifted(TUNE, 16)]
    lines = {"Violin": TUNE + again, "Viola": TUNE + again}
    made = perform(None, piece=piece_of(lines, Violin=ride(period_s=4)), fill=1, imitate=1)
    expected = Curve(RIDE_S + 16, ride(period_s=4).values - softer * 14 / 16)
    assert max(distance(made, name, again, expected) for name in lines) < 4


def stroke(name, curve):
    lanes = {"dynamics": np.column_stack((2 * curve.times_s, curve.values))}
    return Lock(name, *(2 * curve.times_s[[0, -1]]).tolist(), lanes, is_own=True)


def test_the_rest_is_played_like_the_chosen_bars_alone_at_their_depth_and_level():
    first, second = melody(1, 14), list(shifted(melody(2, 14), 16))
    lines = {"Oboe": first + second + list(shifted(melody(3), 32)), "Horns": pad(24)}
    drawn = ride(90, 28, 4, RIDE_S[first[-1].end_s > RIDE_S])
    steering = Steering((Mark(0, EXAMPLE, "Oboe", 28),)).with_stroke(stroke("Oboe", drawn))
    made = perform(lines, steering, imitate=1)
    values = heard(made, "Oboe", second)
    assert values.std() == pytest.approx(drawn.values.std(), rel=0.35)
    assert values.mean() == pytest.approx(drawn.values.mean(), abs=10)
    assert not len(cliff_times(second, dynamics(made, "Oboe")))
    ramp = Curve(np.linspace(33, 36, 40), np.linspace(20, 120, 40).round())
    repaired = perform(lines, steering.with_stroke(stroke("Oboe", ramp)), imitate=1)
    assert heard(repaired, "Oboe", second).tolist() == values.tolist()
    assert dynamics(repaired, "Horns").values.tolist() == dynamics(made, "Horns").values.tolist()


def test_after_a_mark_on_a_selection_a_track_plays_what_applies_now():
    lines, steering = film_cue(), Steering()
    for tracks, span, name in (((), (0, 64), "mp"), (("Violas",), (16, 24), "mf")):
        steering = edits.with_level(steering, Selection(tracks, span), name)
    steering = edits.with_level(steering, Selection((), (0, 64)), "pp")
    after = heard(perform(lines, steering), "Violas", lines["Violas"], 14, 30)
    assert after.mean() == pytest.approx(value_of(LEVELS["pp"]), abs=10)


@pytest.mark.parametrize(
    ("steering", "peaks_s"),
    [
        (Steering().marked(8, SWELL), [6]),
        (Steering().marked(8, SWELL).marked(24, "mp"), [8]),
        (edits.with_swells(Steering(), Selection((), (8, 24)), SWELL), [8]),
        (
            edits.with_swells(Steering(), Selection((), (8, 24)), SWELL, range(0, 40, 4)),
            [5, 7, 9, 11],
        ),
        (edits.with_swells(Steering(), Selection((), (8, 24)), SWELL_EACH_NOTE), [6, 10]),
    ],
)
def test_a_swell_rises_by_two_levels_and_returns(steering, peaks_s):
    curve = dynamics(perform({"Horns": CHORDS}, steering.marked(0, "mp")), "Horns")
    half_s = peaks_s[0] - 4
    start, peak, end = (curve.held_at(np.add(peaks_s, x)) for x in (-half_s, 0, half_s - 0.02))
    assert peak - start == pytest.approx(28, abs=7) and peak - end == pytest.approx(28, abs=7)


@pytest.mark.parametrize(
    ("given", "silent"),
    [
        ({"library": "spitfire"}, 0),
        ({"expression": "11:0-127"}, 0),
        ({"expression": "11:30-127"}, 30),
    ],
)
def test_a_fade_to_niente_ends_in_silence_and_returns_for_the_next_note(given, silent):
    notes = [Note(0, 2.5, 67, 80), Note(2.5, 5, 69, 80), Note(10, 4, 67, 80)]
    steering = Steering().marked(0, "p").marked(5, "dim. al niente")
    lanes = perform({"Violins": notes}, steering, **given).tracks["Violins"].lanes
    for name, last in (("dynamics", 0), ("expression", silent)):
        curve = lanes[name].messages
        assert curve.held_at(7.5) == last and curve.held_at(10) > last + 10
        assert (np.diff(curve.held_at(np.arange(3, 7.5, 0.1))) <= 0).all()


def test_vibrato_goes_only_where_players_use_it():
    names = "Violins", "Oboe", "Horns", "Tuba", "Timp Roll", "Warm Pad", "Sub Drone", "Vla Spicc"
    made = perform(dict.fromkeys(names, TUNE), library="spitfire")
    assert [x for x in names if "vibrato" in made.tracks[x].lanes] == ["Violins", "Oboe"]


def test_shorts_are_right_from_the_first_note_and_stabs_follow_too():
    accented = [n._replace(velocity=80 if i % 3 else 100) for i, n in enumerate(ostinato(8))]
    made = perform({"Vla Spicc": accented}, Steering().marked(0, "mf"), shorts=1, depth=0)
    first, later = made.tracks["Vla Spicc"].velocities[:36].reshape(6, 6)[[0, -1]].astype(int)
    assert np.abs(first - later).max() <= 2
    stabs = [Note(time_s, 0.5, 40, 120) for time_s in range(8)]
    made = perform({"Low Brass": stabs}, Steering().marked(0, "p"), shorts=1)
    assert made.tracks["Low Brass"].velocities.max() < 70


def test_a_lock_holds_velocities():
    piece, loud = piece_of_lines({"Timpani": line([43] * 16, 1.0)}), Steering().marked(0, "ff")
    before = perform(None, loud, piece, shorts=1)
    soft = loud.locked(locks_of(piece, before, (0, 16), None)).marked(0, "p")
    after = perform(None, soft, piece, shorts=1).tracks["Timpani"].velocities
    assert after[:8].tolist() == before.tracks["Timpani"].velocities[:8].tolist()
    assert after[8:].max() < 60 < 100 < after[:8].min()


def random_gesture(draw, steering, selection):
    (from_s, to_s), level = np.divide(selection.span, 2), draw.choice([*LEVELS])
    drawn = Curve(np.linspace(from_s, to_s, 30), np.linspace(20, draw.randrange(128), 30).round())
    return draw.choice(
        [
            lambda: steering.with_stroke(stroke(selection.track_ids[0], drawn)),
            lambda: edits.with_level(steering, selection, level),
            lambda: edits.with_mood(steering, selection, draw.choice(["sad", "tense"])),
            lambda: edits.with_hairpin(steering, selection, "cresc.", "ff"),
            lambda: edits.with_hairpin(steering, selection, "dim.", draw.choice(["pp", "niente"])),
            lambda: edits.with_swells(steering, selection, draw.choice([SWELL, SWELL_EACH_NOTE])),
            lambda: edits.with_accent(steering, selection, draw.choice(["sfz", "fp"])),
            lambda: edits.rerolled(steering, selection),
        ]
    )()


@pytest.mark.parametrize("seed", range(16))
def test_a_gesture_changes_only_its_own_phrases_and_never_what_the_user_gave(seed):
    draw = random.Random(seed)
    lines = {
        name: [x._replace(velocity=draw.randrange(50, 110)) for x in tune(48, seed + index, by)]
        for index, (name, by) in enumerate(
            {"Violin": 0, "Oboe": 3, "Horn": -10, "Cello": -15}.items()
        )
    }
    wheel = ride(times_s=np.arange(0, 30, 0.1))
    controls = {"Violin": {1: [*zip(wheel.times_s.tolist(), map(int, wheel.values), strict=True)]}}
    song = song_of(*(midi_track(x, lines[x], i, controls.get(x)) for i, x in enumerate(lines)))
    piece, given = song.piece, draw.choice([{}, {"min": 30, "max": 110}, {"expression": 11}])
    notes = {x.id: [Note(*row) for row in x.notes_s(piece.tempo)] for x in piece.tracks}
    violin, oboe, *_ = notes
    first = perform(None, piece=piece, **given)
    steering, before = Steering().locked(locks_of(piece, first, (20, 40), [oboe])), first
    for _ in range(4):
        key, from_beats = draw.choice([*notes][1:3]), draw.randrange(80)
        selection = Selection((key,), (from_beats, from_beats + draw.randrange(2, 16)))
        if key == oboe and from_beats < 40 and selection.span[1] > 20:
            continue  # a stroke would rightly replace the lock
        steering = random_gesture(draw, steering, selection)
        after = perform(None, steering, piece, **given)
        for other in [*notes][1:]:
            steps, times_s = steps_of(notes[other]), heard_moments(notes[other])
            step, (from_s, to_s) = steps.index_at(times_s), np.divide(selection.span, 2)
            # A hairpin arrives on a phrase that begins just after it.
            is_its = (steps.phrase_end_s[step] > from_s) & (steps.phrase_start_s[step] < to_s + 0.3)
            old, new = (dynamics(x, other).held_at(times_s) for x in (before, after))
            assert (old == new)[~is_its | (other != key)].all()
        locked = (heard(x, oboe, notes[oboe], 10, 20).tolist() for x in (first, after))
        assert next(locked) == next(locked)
        before = after
    written = Song(smf.parse(smf.to_bytes(song_with_curves(song, after)), ""), "").piece
    assert all(
        (a.notes == b.notes).all() for a, b in zip(piece.tracks, written.tracks, strict=True)
    )
    kept = (x.track(violin).controller(1, piece.tempo).values.tolist() for x in (piece, written))
    assert next(kept) == next(kept)
