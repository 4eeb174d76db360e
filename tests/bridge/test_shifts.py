"""With no song position, passages move to make room, and their steering goes with them."""

import json
import random
import threading

import numpy as np
import pytest

from hairpin.bridge.choices import Gesture
from hairpin.bridge.cues.store import CueStore
from hairpin.bridge.memory.draft import finished
from hairpin.bridge.midi.ports import Ports
from hairpin.bridge.routed import Flags, Routed
from hairpin.model.files.stored import steering_from, stored_steering
from hairpin.model.music.notes import shifted
from hairpin.model.music.piece import MAX_PIECE_BEATS
from hairpin.model.music.steering import Lock, Mark, Nudge, Reroll, Steering
from support.material import melody
from support.rig import Rig

TUNE, OTHER = melody(1, 40), melody(2, 20)


class Studio(Rig):
    """A rig whose choices are made as the panel makes them."""

    def __init__(self, model=None):
        super().__init__(model=model, step_s=0.02)
        self.store, ports = CueStore(), Ports(self.warnings.append, False)
        self.routed = Routed(self.core, self.planner, ports, self.store, Flags())
        self.routed.begin("A", lambda: None)
        self.choices = self.routed.choices

    def run(self, notes, rest_s=4):
        self.play(shifted(notes, -notes[0].start_s), rest_s=rest_s)

    def edit(self, change):
        finished(self.choices.steer(change, Gesture()))
        self.routed.direct()

    def place_of(self, notes):
        pitches, remembered = [note.pitch for note in notes], self.piece.track("1").notes
        runs = np.lib.stride_tricks.sliding_window_view(remembered[:, 2], len(pitches))
        (index,) = np.flatnonzero((runs == pitches).all(axis=1))
        return float(remembered[index, 0])

    def mark(self, notes, text):
        self.edit(lambda old: old.marked(self.place_of(notes), text))

    def marks(self):
        return {mark.text: mark.beats for mark in self.direction.steering.marks}


@pytest.fixture
def studio():
    studio = Studio()
    yield studio
    studio.store.close()


def test_marks_stay_with_their_notes_when_the_opening_is_played_later(studio):
    studio.run(TUNE[15:])
    studio.mark(TUNE[15:], "pp")
    studio.mark(TUNE[25:], "ff")
    studio.run(TUNE)
    places = {"pp": studio.place_of(TUNE[15:]), "ff": studio.place_of(TUNE[25:])}
    assert studio.marks() == pytest.approx(places) and places["pp"] > 10
    studio.choices.undo()
    assert studio.choices.played.steering.marks == (Mark(pytest.approx(places["pp"]), "pp"),)
    studio.choices.redo()
    studio.routed.keep()
    studio.store.close()
    saved = CueStore().read("A")
    assert {x.text: x.beats for x in saved.direction.steering.marks} == pytest.approx(places)
    assert len(saved.memory.piece.track("1").notes) == len(TUNE)


def test_a_passage_that_is_pushed_aside_takes_its_marks_along(studio):
    studio.run(TUNE[:15])
    studio.run(OTHER)
    studio.mark(TUNE[5:15], "pp")
    studio.mark(OTHER, "ff")
    before = studio.marks()
    studio.run(TUNE)
    assert studio.marks() == pytest.approx({"pp": before["pp"], "ff": studio.place_of(OTHER)})
    assert studio.place_of(OTHER) > before["ff"] + 10


def test_a_mark_made_before_the_pass_has_ended_stays_with_its_note(studio):
    studio.run(TUNE[15:])
    studio.mark(TUNE[25:], "ff")
    studio.run(TUNE, rest_s=0.1)
    studio.committed()
    studio.mark(TUNE[5:], "pp")
    studio.wait(4)
    places = {"pp": studio.place_of(TUNE[5:]), "ff": studio.place_of(TUNE[25:])}
    assert studio.marks() == pytest.approx(places, abs=0.02)


def test_an_edit_that_is_under_way_meanwhile_follows_too(studio):
    studio.run(TUNE[15:])
    place = studio.place_of(TUNE[25:])
    release = threading.Event()
    task = studio.choices.steer(lambda old: release.wait() and old.marked(place, "ff"), Gesture())
    next(task)
    studio.run(TUNE)
    release.set()
    finished(task)
    studio.routed.direct()
    assert studio.marks() == pytest.approx({"ff": studio.place_of(TUNE[25:])})


def test_locked_bars_are_committed_as_they_were():
    def locked_bars():
        piece, performance = studio.committed()
        from_s = piece.tempo.seconds(studio.place_of(TUNE[20:]))
        curve = performance.tracks["1"].lanes["dynamics"].messages
        return curve.held_at(from_s + np.arange(0.0137, 5, 0.05)).tolist()

    studio = Studio("default")
    studio.run(TUNE[15:])
    before, (piece, performance) = locked_bars(), studio.committed()
    studio.edit(lambda old: old.locked(performance.locks(piece.tempo, 0, MAX_PIECE_BEATS)))
    studio.run(TUNE, rest_s=0.1)
    assert locked_bars() == before and len(set(before)) > 5
    studio.store.close()


@pytest.mark.parametrize("forgets", [False, True])
def test_the_songs_marks_stay_at_their_places(studio, forgets):
    studio.run(OTHER)
    studio.edit(lambda old: old.marked(0, "pp").marked(200, "ff"))
    studio.play_in_song(melody(3, 8))
    if forgets:
        studio.routed.forget(None)
    studio.run(TUNE[15:])
    studio.run(TUNE)
    assert studio.marks() == {"pp": 0, "ff": 200}


@pytest.mark.parametrize("seed", range(12))
def test_marks_keep_their_notes_in_whatever_order_a_piece_is_played(studio, seed):
    draw, marked = random.Random(seed), {}
    tunes = [melody(10 * seed + n, 48) for n in range(3)]
    texts = iter(f"seed={n}" for n in range(100))
    for _ in range(8):
        tune, first = draw.choice(tunes), draw.randrange(20)
        studio.run(tune[first : draw.randrange(32, 48)])
        for text, notes in marked.items():
            assert studio.marks()[text] == pytest.approx(studio.place_of(notes), abs=0.02)
        if (notes := tune[draw.randrange(20, 24) : 32]) not in marked.values():
            marked[text := next(texts)] = notes
            studio.mark(notes, text)


def test_every_kind_of_steering_is_shifted_and_can_be_stored():
    lanes = {"dynamics": np.array([[0.0, 10], [6, 20], [12, 30]])}
    steering = Steering(
        (Mark(4, "p"), Mark(8, "f")),
        (Nudge(((8, 0), (9, 1), (10, 0))),),
        (Reroll(0, 8), Reroll(6, 8), Reroll(8, MAX_PIECE_BEATS)),
        (Lock("1", 0, MAX_PIECE_BEATS, lanes),),
    )

    def stored(by_beats):
        text = json.dumps(stored_steering(steering.shifted(8, by_beats)))
        found = steering_from(json.loads(text))
        locks = [(x.from_beats, x.to_beats, x.lanes["dynamics"].tolist()) for x in found.locks]
        places = [mark.beats for mark in found.marks], [at for at, _ in found.nudges[0].points]
        return *places, [reroll[:2] for reroll in found.rerolls], locks

    assert stored(4) == (
        [4, 12],
        [12, 13, 14],
        [(0, 8), (6, 8), (12, MAX_PIECE_BEATS)],
        [(0, 8, [[0, 10], [6, 20]]), (12, MAX_PIECE_BEATS, [[10, 20], [16, 30]])],
    )
    assert stored(-5) == (
        [3, 3],
        [3, 4, 5],
        [(0, 3), (3, MAX_PIECE_BEATS - 5)],
        [(0, 3, [[0, 10]]), (3, MAX_PIECE_BEATS - 5, [[1, 20], [7, 30]])],
    )
