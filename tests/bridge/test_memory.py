import random

import numpy as np
import pytest

from hairpin.bridge.common import limits
from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.settings import Settings
from support.material import (
    TUNE,
    assert_well_behaved,
    chained,
    heard_moments,
    line,
    melody,
    needs_data,
    reference_phrases,
    rendered,
)
from support.rig import Rig


def distance(rig, notes, began, from_s=0.0, expected=None):
    """Mean steps from `render`'s curve."""
    times_s = heard_moments(notes)
    times_s = times_s[times_s >= from_s]
    wanted = (expected or rendered(notes)).held_at(times_s)
    return np.abs(rig.curve(began).held_at(times_s) - wanted).mean()


def recognised_s(rig, began):
    return next((t - began for t, source in rig.sources if t >= began and source == "memory"), None)


def jittered(notes, seed, by_s=0.004):
    draw = random.Random(seed)
    moved = [note._replace(start_s=note.start_s + draw.uniform(0, by_s)) for note in notes]
    return [note._replace(length_s=note.length_s - by_s) for note in moved]


@needs_data
def test_what_you_hear_is_what_you_commit():
    in_song, by_notes = [], []
    for notes in reference_phrases(8):
        placed, unplaced = Rig(step_s=0.0125), Rig(step_s=0.0125)
        placed.play_in_song(notes)
        in_song.append(distance(placed, notes, placed.play_in_song(notes)))
        unplaced.play(notes, rest_s=3.5)
        began = unplaced.play(notes, rest_s=3.5)
        if (found_s := recognised_s(unplaced, began)) and found_s < heard_moments(notes)[-1]:
            by_notes.append(distance(unplaced, notes, began, found_s))
    print(
        f"{np.mean(in_song):.2f} steps; {np.mean(by_notes):.2f} on the {len(by_notes)} recognised"
    )
    assert np.mean(in_song) <= 2 and np.mean(by_notes) <= 2
    assert len(by_notes) >= 6


def test_with_position_memory_plays_from_the_first_note_and_is_not_shaped_again():
    rig = Rig()
    first = rig.play_in_song(TUNE)
    assert rig.sources_between(first, rig.now) == {"live"}
    for seed in range(2):
        began = rig.play_in_song(jittered(TUNE, seed))
        assert rig.sources_between(began + 0.01, began + end_of(TUNE)) == {"memory"}
        assert distance(rig, TUNE, began) < 1
    assert len(rig.remembered()) == len(TUNE) and rig.whole.performed == 1


@pytest.mark.parametrize("in_song", [True, False])
def test_starting_in_the_middle(in_song):
    rig, notes = Rig(), melody(1, 40)
    start_s = notes[15].start_s
    middle = list(shifted(notes[15:30], -start_s))
    if in_song:
        rig.play_in_song(notes)
        began = rig.play_in_song(middle, position=2 * start_s)
    else:
        rig.play(notes, rest_s=4)
        began = rig.play(middle, rest_s=4)
    found_s = recognised_s(rig, began)
    assert found_s < (0.03 if in_song else middle[3].start_s + 0.1)
    assert distance(rig, middle, began, found_s + 0.2, rendered(notes).shifted(-start_s)) < 1
    assert len(rig.remembered()) == (40 if in_song else 55)


@pytest.mark.parametrize("in_song", [True, False])
@pytest.mark.parametrize("stretch", [0.75, 1.3])
def test_a_changed_tempo(in_song, stretch):
    rig, notes = Rig(), melody(2, 24)
    changed = [Note(n.start_s * stretch, n.length_s * stretch, *n[2:]) for n in notes]
    if in_song:
        rig.play_in_song(notes)
        began = rig.play_in_song(changed, bpm=120 / stretch)
    else:
        rig.play(notes, rest_s=4)
        began = rig.play(changed, rest_s=4)
    from_s = 0.02 if in_song else changed[4].start_s
    assert rig.sources_between(began + from_s, began + end_of(changed)) == {"memory"}
    kept = rig.remembered()[-24:]
    assert kept - (kept[0, 0], 0, 0, 0) == pytest.approx(np.array(changed), abs=0.03)


def test_a_repeated_motif_stays_live_until_it_is_unambiguous():
    motif = line([60, 64, 67, 65, 62, 69], 0.4)
    ending = line([72, 71, 69, 67, 65], 0.4)
    rig = Rig()
    rig.play(chained([melody(3, 6), motif, melody(4, 6), motif, ending], 0), rest_s=4)
    began = rig.play(chained([motif, ending], 0), rest_s=4)
    assert end_of(motif) < recognised_s(rig, began) < end_of(motif) + 0.5


@pytest.mark.parametrize("edit", ["pitch", "insert", "delete", "longer"])
def test_an_edit_changes_the_shape_only_around_it(edit):
    rig, notes = Rig(step_s=0.005), melody(6, 80, rests=0.1)
    edited, note = list(notes), notes[40]
    half_s = note.length_s / 2
    edited[40:41] = {
        "pitch": [note._replace(pitch=note.pitch + 2)],
        "insert": [note._replace(length_s=half_s), Note(note.start_s + half_s, half_s, 70, 80)],
        "delete": [],
        "longer": [note._replace(length_s=note.length_s + 0.2)],
    }[edit]
    rig.play_in_song(notes)
    rig.out.clear()
    began = rig.play_in_song(edited)
    assert_well_behaved(rig.curve(began), edited)
    assert rig.sources_between(began + notes[44].start_s, began + end_of(notes)) == {"memory"}
    began = rig.play_in_song(edited)
    assert distance(rig, edited, began) < 1
    assert rig.remembered() == pytest.approx(np.array(edited), abs=1e-3)
    far = [n for n in notes if abs(n.start_s - note.start_s) > 10]
    assert distance(rig, far, began, expected=rendered(notes)) < 2


def test_a_note_that_outlasts_its_memory_comes_back_up():
    rig, notes = Rig(min=0, max=127), melody(1, 8)
    rig.play_in_song(notes)
    longer = [*notes[:-1], notes[-1]._replace(length_s=8)]
    began = rig.play_in_song(longer)
    assert rig.curve(began).held_at(np.arange(end_of(notes) + 0.8, end_of(longer), 0.1)).min() > 30
    assert rig.remembered()[-1, :2].sum() == pytest.approx(end_of(longer), abs=0.01)


def test_a_stop_in_mid_note_teaches_no_fade():
    rig, notes = Rig(min=0, max=127), [*melody(1, 8)[:-1], Note(8, 6, 70, 80)]
    rig.core.start(rig.now, 0)
    rig.play(notes[:-1], [(8, b"\x90\x46\x50"), (11, b"\x80\x46\x00"), (11.001, b"\xfc")], 1)
    began = rig.play_in_song(notes)
    assert rig.sources_between(began + 8.1, began + 13) == {"live"}
    rig.core.start(rig.now, 0)  # and a stop leaves what was known of the rest
    rig.play(
        notes[:3],
        [(notes[3].start_s, bytes((0x90, notes[3].pitch, 80))), (notes[3].start_s + 0.1, b"\xfc")],
        1,
    )
    expected = rendered(notes, Settings(minimum=0, maximum=127))
    assert distance(rig, notes, rig.play_in_song(notes), expected=expected) < 1


@pytest.mark.parametrize("lookahead", ["0", "500ms"])
def test_a_seven_beat_loop_with_position_sent_while_running(lookahead):
    rig, notes = Rig(lookahead, is_sent_early=False), line([60, 62, 64, 67, 65, 64, 62], 0.5)
    notes = [note._replace(length_s=0.45) for note in notes]
    ticks = [(tick / 48, b"\xf8") for tick in range(7 * 24)]
    rig.send(0xFA)
    for lap in range(5):
        began = rig.play(notes, [(0, b"\xf2\x00\x00"), *ticks])
        rig.wait(began + 3.5 - rig.now)
        if lap >= 2:
            assert rig.sources_between(began + 0.55, began + 3.4) == {"memory"}
    assert rig.remembered() == pytest.approx(np.array(notes), abs=0.003)


@pytest.mark.parametrize("rest_s", [0.01, 1.0])
def test_a_loop_that_no_transport_tells_of(rest_s):
    rig, notes = Rig(), melody(7, 14)
    laps = [rig.play(jittered(notes, lap), rest_s=rest_s) for lap in range(5)]
    assert recognised_s(rig, laps[1]) < notes[6].start_s
    assert distance(rig, notes, laps[1], notes[7].start_s) < 1.5
    assert all(distance(rig, notes, began) < 1.5 for began in laps[2:])
    rig.wait(4)
    assert len(rig.remembered()) == 5 * 14


def test_a_piece_that_opens_with_a_repeat_is_remembered_whole():
    rig, notes = Rig(), chained([melody(7, 10), melody(7, 10), melody(8, 12)], 0.5)
    rig.play(notes, rest_s=4)
    assert len(rig.remembered()) == 32


def test_chords_in_any_order():
    def chords(seed):
        draw = random.Random(seed)
        return sorted(
            Note(note.start_s + draw.uniform(0, 0.01), note.length_s - 0.02, note.pitch - drop, 80)
            for note in melody(9, 12)
            for drop in (0, 4, 9)
        )

    rig = Rig()
    rig.play(chords(0), rest_s=4)
    began = rig.play(chords(1), rest_s=4)
    assert rig.sources_between(began + melody(9)[3].start_s, began + chords(1)[-1].start_s) == {
        "memory"
    }


def test_a_first_note_just_before_start_counts():
    rig, notes = Rig(), melody(1, 8)
    ticks = [(0.002 + tick / 48, b"\xf8") for tick in range(int(48 * end_of(notes)))]
    for _ in range(2):
        began = rig.play(notes, [(0.002, b"\xfa"), *ticks], rest_s=0.1)
        rig.play([], [(0, b"\xfc")], rest_s=0.5)
    assert recognised_s(rig, began) < 0.03 and len(rig.remembered()) == 8
    assert sum(data[0] == 0x80 for _, data in rig.out) == 16, "no note was cut"


def test_sections_are_remembered_with_the_notes():
    rig, notes = Rig(), melody(1, 24)
    extra = [(5.0, b"\xb0\x67\x50"), (5.0, b"\xb0\x68\x78")]
    rig.play_in_song(notes, extra=extra)
    began = rig.play_in_song(notes, extra=extra)
    expected = rendered(notes, marks=[(5.0, "min=80 max=120")])
    assert distance(rig, notes, began, expected=expected) < 1


def test_new_settings_reshape_what_is_remembered():
    rig, notes = Rig(), melody(1)
    rig.play_in_song(notes)
    began = rig.play_in_song(notes, extra=[(2, lambda: rig.set(mood="tense", seed=4))])
    assert distance(rig, notes, began, 2.25, rendered(notes, Settings(mood="tense", seed=4))) < 1


def test_other_music_is_not_mistaken_for_it_and_memory_can_be_off():
    rig, off = Rig(step_s=0.0125), Rig(step_s=0.0125, memory=0)
    for seed in range(5):
        rig.play(melody(seed), rest_s=3.5)
    for seed in (1, 1, 2):
        off.play_in_song(melody(seed))
    assert rig.sources_between(0, rig.now) == {"live"} and len(rig.remembered()) == 5 * 16
    assert off.sources_between(0, off.now) == {"live"} and not off.whole.performed
    assert off.committed()[0].end_beats == pytest.approx(2 * end_of(melody(2)))
    assert not off.live.cue().passes


def test_a_pass_past_the_limit_ends_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED_NOTES", 50)
    rig = Rig(step_s=0.0125, model=None)
    rig.play(notes := melody(1, 180, pace=0.3), rest_s=12)
    assert "as long as memory allows" in rig.warnings[0]
    assert [len(each.piece.tracks[0].notes) for each in rig.live.passes] == [50, 30]
    assert rig.remembered()[:, 2].tolist() == [note.pitch for note in notes[-30:]]


def test_an_earlier_tune_is_recognised_after_others_and_after_a_restart():
    rig, notes = Rig(step_s=0.0125, cue="A"), melody(1)
    for seed in (1, 2, 3):
        rig.play(melody(seed), rest_s=0.1)
        rig.do("/stop")
    for _ in range(2):
        began = rig.play(notes, rest_s=0.1)
        assert recognised_s(rig, began) < notes[3].start_s
        assert distance(rig, notes, began, notes[4].start_s) < 1
        rig.close()
        rig = Rig(step_s=0.0125, cue="A")
    assert not rig.whole.performed


def test_a_loop_with_no_transport_gets_the_curve_of_an_edit_on_the_next_lap():
    rig, notes = Rig(step_s=0.005), melody(7, 14)
    for lap in range(8):
        if lap == 5:
            notes[9] = notes[9]._replace(pitch=84)
        began = rig.play(notes, rest_s=0.3)
        assert lap < 6 or distance(rig, notes, began, notes[1].start_s) < 1.5
