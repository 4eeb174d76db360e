"""With no clock, playing one passage again costs neither it nor its neighbours a note."""

import random

import numpy as np
import pytest

from hairpin.model.music.notes import Note, end_of, shifted
from support.material import chained, line, melody, note_messages
from support.rig import Rig


@pytest.fixture
def rig():
    return Rig(model=None, step_s=0.02)


def play(rig, *parts):
    """One part on each channel, from the first note of any."""
    first_s = min(part[0].start_s for part in parts)
    events = [x for n, part in enumerate(parts, 1) for x in note_messages(part, n)]
    rig.play([], [(at_s - first_s, data) for at_s, data in events], rest_s=4)


def between(notes, from_s, until_s):
    """As a host plays them: a stop or a jump cuts the last short."""
    inside = (note for note in notes if from_s <= note.start_s < until_s)
    cut = [note._replace(length_s=min(note.length_s, until_s - note.start_s)) for note in inside]
    return shifted(cut, -from_s)


def pitches(notes):
    return np.array(notes)[:, 2].tolist()


def test_a_passage_that_runs_on_into_the_next_leaves_it_whole(rig):
    tune, other = line([60, 62, 64, 65, 67, 69, 71, 72, 70, 68, 66, 63], 0.5), melody(2, 20)
    play(rig, tune)
    play(rig, other)
    # Its new ending meets the other's first note, by chance.
    meeting_s = rig.remembered()[len(tune), 0]
    ending = shifted(line(range(40, 54), 0.5), end_of(tune))
    ending = [
        x._replace(pitch=other[0].pitch) if abs(x.start_s - meeting_s) < 0.2 else x for x in ending
    ]
    assert other[0].pitch in pitches(ending)
    play(rig, tune + ending)
    assert pitches(rig.remembered()) == pitches(tune + ending + other)


@pytest.mark.parametrize("seed", [*range(6), 20, 55, 67, 74])
def test_passages_that_grow_in_any_order_keep_every_note_once(rig, seed):
    draw, played = random.Random(seed), {}
    tunes = [melody(10 * seed + n, 48) for n in range(3)]
    for _ in range(8):
        which, first, stop = draw.randrange(3), draw.randrange(20), draw.randrange(32, 48)
        play(rig, tunes[which][first:stop])
        played[which] = played.get(which, set()) | {*tunes[which][first:stop]}
        assert pitches(rig.remembered()) == [x.pitch for y in played.values() for x in sorted(y)]


def test_a_new_tune_over_the_same_ostinato_leaves_the_old_tune_its_ostinato(rig):
    ostinato, tunes = line([48, 55, 52, 55] * 15, 0.25), [melody(n, 22) for n in (0, 1)]
    for tune in tunes:
        play(rig, tune, ostinato)
    assert pitches(rig.remembered(1)) == pitches(tunes[0] + tunes[1])
    assert pitches(rig.remembered(2)) == pitches(ostinato * 2)


@pytest.mark.parametrize("laps", [1.6, 2, 3])
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_cycle_over_the_start_of_a_passage_leaves_its_end(rig, laps, goes_on):
    tune = melody(4, 50)
    lap_s = tune[20].start_s
    play(rig, tune[8:40])
    last = tune if goes_on else between(tune, 0, lap_s * (laps % 1 or 1))
    play(rig, chained([tune[:20]] * int(laps - 0.01) + [last], 0.01))
    assert pitches(rig.remembered()) == pitches(tune if goes_on else tune[:40])


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_notes_put_into_the_middle_are_learned(rig, count):
    first, last = melody(1, 20), melody(2, 20)
    play(rig, chained([first, last], 0.01))
    play(rig, longer := chained([first, line([90, 91, 92][:count], 1.5), last], 0.01))
    assert pitches(rig.remembered()) == pitches(longer)


def test_a_new_version_that_stops_short_costs_the_old_one_no_ending(rig):
    first, last = melody(1, 20), melody(2, 20)
    play(rig, whole := chained([first, last], 0.01))
    play(rig, chained([first, melody(3, 6), last[:-2]], 0.01))
    assert pitches(rig.remembered()[:40]) == pitches(whole)


def test_going_back_in_a_long_note_costs_the_other_channels_nothing(rig):
    opening = [*melody(1, 20)[:-1]]
    opening.append(Note(end_of(opening) + 0.01, 1.99, 86, 80))
    tune = chained([opening, melody(2, 12)], 0.01)
    bass = line([40, 43, 45] * int(end_of(tune) / 1.5), 0.5)
    play(rig, tune, bass)
    back_s, jump_s = 2.0, end_of(opening) + 0.01
    again = (
        between(part, 0, jump_s) + shifted(between(part, back_s, 12.7), jump_s)
        for part in (tune, bass)
    )
    play(rig, *again)
    assert [pitches(rig.remembered(n)) for n in (1, 2)] == [pitches(tune), pitches(bass)]


@pytest.mark.parametrize("repeats", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_a_written_repeat_stays_when_what_follows_it_is_rewritten(rig, repeats, seed):
    for ending in (melody(8, 12), melody(9, 12), melody(9, 20)):
        play(rig, piece := chained([melody(seed, 14)] * repeats + [ending], 0.01))
        assert pitches(rig.remembered()) == pitches(piece)
