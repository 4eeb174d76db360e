"""How a cue's choices find their tracks in another piece."""

import numpy as np

from hairpin.bridge.service.cues.cue import Cue
from hairpin.model.music.direction import Direction
from hairpin.model.music.locks import Lock
from hairpin.model.music.piece import Piece, Track
from hairpin.model.music.steering import Mark, Steering
from hairpin.model.revision.annotations import Annotations
from hairpin.model.revision.music import FILE, Music
from support.material import melody, piece_of_lines


def piece(*tracks):
    return Piece(tuple(Track(key, name, channel=channel - 1) for key, name, channel in tracks))


def direction(**strips):
    made = Direction().changed({"mood": "peaceful"})
    for key, values in strips.items():
        made = made.changed(values, [key.removeprefix("_")])
    return made


def moods(made, of):
    return [made.strip(track.id).settings.mood for track in of.tracks]


CHANNELS = Cue(
    direction(
        _1={"name": "Скрипка 1", "mood": "sad", "controller": 1},
        _2={"name": "Труба 1", "mood": "tense", "bypass": 1},
        _3={"mood": "happy"},
    )
)


def test_names_count_before_channels_in_any_script():
    song = piece(("a", "труба  1", 1), ("b", "Скрипка 1", 1), ("c", "Альт 1", 1), ("d", "Harp", 3))
    made = CHANNELS.direction_for(song)
    assert moods(made, song) == ["tense", "sad", "peaceful", "happy"]
    assert made.strip("a").bypass and made.strip("b").settings.chosen_controllers == (1,)


def test_a_channel_is_not_an_id_and_is_not_taken_from_a_named_track():
    song = piece(("1", "Oboe", 9), ("x", "Скрипка 1", 5), ("y", "", 1), ("z", "", 2))
    made = CHANNELS.direction_for(song)
    assert moods(made, song) == ["peaceful", "sad", "peaceful", "tense"]
    assert made.strip("z").name == "Труба 1", "the only clue to its instrument"
    assert moods(CHANNELS.direction_for(song, {"1": 3}), song)[::3] == ["happy", "peaceful"]


def test_two_tracks_of_one_name_each_take_their_own():
    cue = Cue(direction(_1={"name": "Horn", "mood": "sad"}, _2={"name": "Horn", "mood": "tense"}))
    for channels, expected in (((2, 1), ["tense", "sad"]), ((7, 7), ["sad", "tense"])):
        song = piece(("a", "Horn", channels[0]), ("b", "Horn", channels[1]))
        assert moods(cue.direction_for(song), song) == expected


def test_steering_follows_its_track():
    marks = Mark(0, "pp"), Mark(4, "ff", "1"), Mark(8, "f", "2"), Mark(9, "p", "3")
    lock = Lock("1", 0, 4, {"dynamics": np.array([[0.0, 50]])})
    cue = Cue(
        CHANNELS.direction,
        Annotations().steered(Music(Piece()), Direction(), Steering(marks, locks=(lock,))),
    )
    song = piece(("v", "Скрипка 1", 4), ("a", "Oboe", 3), ("b", "Flute", 3))
    steering = cue.direction_for(song).steering
    assert steering.marks == (Mark(0, "pp"), Mark(4, "ff", "v"))
    assert [(each.track, each.lanes) for each in steering.locks] == [("v", lock.lanes)]
    assert cue.direction_for(song, with_steering=False).steering == Steering()


def test_a_later_version_of_the_piece_keeps_every_choice():
    first = piece_of_lines({"Violin": melody(1, 30), "Cello": melody(2, 30), "Horn": melody(3, 30)})
    chosen = direction(Violin={"mood": "sad"}, Cello={"mood": "tense"}, Horn={"mood": "happy"})
    second = piece_of_lines({"Violin I": melody(1, 30), "Vc": melody(2, 30), "Tuba": melody(4, 30)})
    annotations, revision = Cue.of(first, chosen).annotations.revised(Music(second, source=FILE))
    chosen = revision.settings(chosen)
    assert moods(chosen, second) == ["sad", "tense", "peaceful"]
    _, revision = annotations.revised(Music(first, source=FILE))
    assert moods(revision.settings(chosen), first) == ["sad", "tense", "happy"]
