"""Who has the tune, whom a track follows, and how values are kept from the controller's ends."""

import numpy as np
import pytest

from hairpin.model.curves.phrase.balance import conductor_trust, melody_share
from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import Note
from hairpin.model.music.steering import Steering
from support.cues import film_cue, heard, ostinato, pad, perform, tune
from support.material import line, performer, piece_of_lines

BARE = {"variation": 0, "depth": 0}


def test_the_conductor_is_trusted_more_as_more_tracks_play():
    assert [conductor_trust(count) for count in range(5)] == [0, 0, 0.5, 1, 1]


def test_the_best_claim_has_the_tune_unless_it_is_weak():
    assert melody_share(np.array([0.8, 0.67, 0.2]), 0.8) == pytest.approx([1, 0.37, 0], abs=0.01)
    assert melody_share(np.array([0.25, 0.1]), 0) == pytest.approx([0.46, 0], abs=0.01)


def test_each_chosen_role_has_its_own_level():
    def level(role):
        return heard(perform({"Horn": tune(8)}, role=role, **BARE), "Horn", tune(8)).mean()

    roles = "main_melody", "sub_melody", "riff", "accompaniment", "bass", "pad"
    levels = [level(role) for role in roles]
    assert levels == sorted(levels, reverse=True) and 10 < levels[0] - levels[-1] < 16
    assert levels[2] == level("auto")


@pytest.mark.parametrize("role", ["bass", "pad", "accompaniment", "riff"])
def test_a_track_with_a_supporting_role_does_not_take_the_tune_from_another(role):
    lines = film_cue(16) | {"Flute": tune(16, seed=3, by=12)}

    def oboe(flute_role):
        direction = Direction().changed(BARE).changed({"role": flute_role}, ["Flute"])
        return heard(performer().perform(piece_of_lines(lines), direction), "Oboe", lines["Oboe"])

    alone = oboe(role).mean()
    assert alone > oboe("auto").mean() + 1 and alone > oboe("main_melody").mean() + 6


def test_each_track_is_told_its_main_role():
    inner = [Note(at / 2, 0.4, pitch, 80) for at in range(32) for pitch in (60, 64)]
    lines = {
        "Oboe": tune(16),
        "Horns": pad(8),
        "Basses": pad(8, -2, voices=slice(1)),
        "Trombones": pad(8, -1),
        "Violins": ostinato(16, 1),
        "Violas": [n._replace(length_s=0.2 + 0.2 * (i // 2 % 2)) for i, n in enumerate(inner)],
    }
    roles = {name: x.role for name, x in perform(lines).tracks.items()}
    assert list(roles.values())[:5] == ["main_melody", "pad", "bass", "pad", "riff"]


def test_a_doubling_takes_the_level_of_played_velocities_as_far_as_they_count():
    played = [n._replace(velocity=110 + n.pitch % 7) for n in tune(16)]
    piece = piece_of_lines(film_cue(16) | {"Oboe": played, "Flute": tune(16, by=12)})

    def levels(share):
        direction = Direction().changed(BARE).changed({"velocity": share}, ["Oboe"])
        performance = performer().perform(piece, direction)
        return [heard(performance, name, played, 4).mean() for name in ("Oboe", "Flute")]

    (_, none), (_, half), (oboe, whole) = map(levels, (0, 0.5, 1))
    assert abs(oboe - whole) < 5 and 0.4 < (half - none) / (whole - none) < 0.7


@pytest.mark.parametrize("marking", ["niente", "pppp", "ppp"])
def test_the_softest_levels_still_have_room_for_phrasing_and_never_fall_silent(marking):
    notes = line([60, 67, 65, 64, 62], 1.5)
    values = heard(perform({"Horn": notes}, Steering().marked(0, marking), depth=2), "Horn", notes)
    level = heard(perform({"Horn": notes}, Steering().marked(0, marking), **BARE), "Horn", notes)[9]
    assert min(8, level // 2) <= values.min() <= level - min(level // 3, 4)
