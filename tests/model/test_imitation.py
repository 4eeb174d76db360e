"""With `imitate` on, the rest is phrased in the manner of the user's own curves."""

from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.curves.performer import Performer
from hairpin.model.music.curve import Curve
from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import end_of, shifted
from hairpin.model.music.piece import Fix, Piece
from hairpin.model.music.steering import Steering
from hairpin.training.measure.metrics import correlation
from support.cues import heard, midi_track, perform, song_of, write_song
from support.material import dynamics, heard_moments, melody, performer, piece_of_lines
from support.rig import Rig

PHRASES = [
    list(shifted(melody(seed, 9, 1.4), 16 * index)) for index, seed in enumerate((1, 2, 3, 4, 5, 1))
]
NOTES = [note for phrase in PHRASES for note in phrase]
# Neither is how the player phrases: one leans on each note's start, the other saves up for its end.
MANNERS = {"leaning": lambda gone: 100 - 45 * gone**0.5, "growing": lambda gone: 50 + 50 * gone**3}


def ridden(notes, manner):
    times_s = heard_moments(notes)
    starts_s, lengths_s = np.array(notes)[
        np.searchsorted([n.start_s for n in notes], times_s) - 1, :2
    ].T
    return Curve(times_s - 0.025, np.rint(MANNERS[manner]((times_s - starts_s) / lengths_s)))


def points(notes, manner):
    curve = ridden(notes, manner)
    return list(zip(curve.times_s.tolist(), curve.values.astype(int).tolist(), strict=True))


def piece_with(manner, shown=3, *others):
    rides = [point for phrase in PHRASES[:shown] for point in points(phrase, manner)]
    return song_of(midi_track("Violin", NOTES, 0, {1: rides}), *others).piece


def likeness(performance, notes, manner, key="Violin/1/1"):
    return correlation(heard(performance, key, notes), ridden(notes, manner).values)


@pytest.mark.parametrize("manner", MANNERS)
def test_new_notes_take_the_manner_and_the_same_notes_the_shape(manner):
    plain, imitated = (perform(None, piece=piece_with(manner), fill=1, imitate=x) for x in (0, 1))
    assert likeness(imitated, PHRASES[4], manner) > max(
        0.6, likeness(plain, PHRASES[4], manner) + 0.3
    )
    assert likeness(imitated, PHRASES[5], manner) > 0.9
    assert (
        heard(imitated, "Violin/1/1", PHRASES[1]) == heard(plain, "Violin/1/1", PHRASES[1])
    ).all()


def test_with_no_example_it_changes_nothing():
    plain, imitated = (dynamics(perform({"Oboe": NOTES}, imitate=x), "Oboe") for x in (0, 1))
    assert plain.values.tolist() == imitated.values.tolist()


def test_other_tracks_count_and_a_tracks_own_count_most():
    rides = [point for phrase in PHRASES[1:3] for point in points(phrase, "growing")]
    others = midi_track("Oboe", NOTES, 1), midi_track("Horn", NOTES, 2, {1: rides})
    both = perform(None, piece=piece_with("leaning", 3, *others), fill=1, imitate=1, together=0)
    assert (
        likeness(both, PHRASES[4], "leaning")
        > 0.5
        < likeness(both, PHRASES[4], "growing", "Horn/3/1")
    )
    left_alone = perform(None, piece=piece_with("leaning", 3, others[0]), imitate=1)
    assert likeness(left_alone, PHRASES[4], "leaning", "Oboe/2/1") > 0.5


def test_a_track_drawn_first_imitates_another_as_it_does_in_the_whole():
    others = midi_track("Oboe", NOTES[9:], 1), midi_track("Horn", NOTES[::2], 2)
    piece = piece_with("leaning", 3, *others)
    direction, key = Direction().changed({"imitate": 1, "fill": 1}), piece.tracks[1].id
    alone, whole = (
        dynamics(Performer(*performer().networks).perform(piece, direction, only), key)
        for only in ([key], ())
    )
    assert alone.values.tolist() == whole.values.tolist()
    assert (
        alone.values.tolist() != dynamics(perform(None, piece=piece, fill=1), key).values.tolist()
    )


def test_a_fix_in_the_host_is_an_example():
    (track,) = piece_of_lines({"Violin": NOTES}).tracks
    fix = Fix(1, tuple((2 * time_s, value) for time_s, value in points(PHRASES[0], "leaning")))
    performance = perform(None, piece=Piece((replace(track, fixes=(fix,)),)), imitate=1)
    assert likeness(performance, PHRASES[5], "leaning", "Violin") > 0.9


def test_markings_outrank_it():
    steering = (
        Steering().marked(128, "pp").marked(128, "cresc.").marked(2 * end_of(PHRASES[4]), "ff")
    )
    curve = dynamics(
        perform(None, steering, piece_with("leaning"), fill=1, imitate=1), "Violin/1/1"
    )
    assert all(curve.held_at(n.end_s - 0.03) > curve.held_at(n.start_s + 0.03) for n in PHRASES[4])


@pytest.mark.parametrize("has_own_curve", [True, False])
def test_play_the_rest_like_this_is_one_step_and_locks_stay(tmp_path, has_own_curve):
    rides = {1: points(PHRASES[0], "leaning")} if has_own_curve else {}
    path = write_song(
        tmp_path / "a.mid", midi_track("Violin", NOTES, 0, rides), midi_track("Oboe", NOTES, 1)
    )
    rig = Rig(opened=path)
    document = rig.workspace.opened
    rig.do("/reroll", 0, 32)
    rig.do("/lock", 96, 128, 2)
    before = document.choices, document.view().performance
    rig.edit(lambda _: document.imitate(document.music.key, (0.0, 32.0), ["Violin/1/1"]))
    after = document.view().performance
    shown, again = (heard(after, "Violin/1/1", PHRASES[index]) for index in (0, 5))
    assert correlation(shown, again) > 0.9
    locked, free = (
        [heard(x, "Oboe/2/1", PHRASES[index]) for x in (before[1], after)] for index in (3, 4)
    )
    assert (locked[0] == locked[1]).all() and np.abs(free[0] - free[1]).mean() > 1
    rig.do("/undo")
    assert document.choices == before[0]


def test_live_it_imitates_within_the_first_pass_and_from_memory_in_another():
    rig = Rig(fill=1, imitate=1, step_s=0.01)
    for phrase in PHRASES[:3]:
        notes = shifted(phrase, -phrase[0].start_s)
        rig.play(notes, [(at_s, bytes((0xB0, 1, x))) for at_s, x in points(notes, "leaning")], 1.0)
    rig.chores()
    notes = shifted(PHRASES[4], -64)
    wanted = ridden(notes, "leaning").values
    plain = Rig(step_s=0.01)
    curves = [x.heard(notes, x.play(notes, rest_s=1)) for x in (rig, plain)]
    found = [correlation(x, wanted) for x in curves]
    assert found[0] > max(found[1] + 0.3, 0.2)
    assert curves[0][0] > curves[0].mean()  # as the examples enter, though no plan exists yet
    notes = shifted(PHRASES[3], -48)
    for _ in range(2):
        rig.do("/stop")
        rig.wait(1)
        began = rig.play(notes, rest_s=1)
    assert "memory" in rig.sources_between(began, rig.now)
    assert correlation(rig.heard(notes, began), ridden(notes, "leaning").values) > 0.5
