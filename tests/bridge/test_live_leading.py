"""Live, a part that the user rides leads the other channels, and a lock holds velocities."""

from functools import cache

import numpy as np
import pytest

from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.steering import Steering
from hairpin.training.measure.context import cliff_times
from support.desk import Take
from support.material import heard_moments, line, melody, note_messages
from support.rig import Rig

TUNE = melody(1, 14)
HARMONY = [note._replace(pitch=note.pitch - 4) for note in TUNE]
BASS = line([48, 50, 52, 53, 55, 53, 52, 50] * 2, 0.8)
TIMES_S = heard_moments(TUNE)[16:]


def wheel(shape, until_s=9):
    return [(x, bytes((0xB0, 1, round(shape(x))))) for x in np.arange(0, until_s, 0.03)]


def swell(time_s):
    return 75 + 40 * np.sin(time_s)


def rig_with(**values):
    rig = Rig(step_s=0.02)
    for number in (2, 3) if values else ():
        rig.set(number, **values)
    return rig


def play(rig, ride=()):
    """The curves of the ridden tune, its harmony and the bass, which plays on after them."""
    extra = [*ride, *note_messages(HARMONY, 2), *note_messages(BASS, 3)]
    began = rig.play_in_song(TUNE, extra=extra)
    rig.leave(3)
    return [rig.curve(began, channel=number) for number in (1, 2, 3)]


def assert_led(curves):
    ridden, harmony, bass = (curve.held_at(TIMES_S) for curve in curves)
    assert np.abs(harmony - ridden).mean() <= 7
    assert np.corrcoef(bass, ridden)[0, 1] >= 0.8 and np.ptp(bass) > 50


def distance(first, second, times_s=TIMES_S):
    pairs = zip(first[1:], second[1:], strict=True)
    return max(np.abs(x.held_at(times_s) - y.held_at(times_s)).mean() for x, y in pairs)


@pytest.fixture
@cache  # it runs once, but inside a test, which has a private home
def unled():
    return play(rig_with())


def test_the_others_follow_whatever_they_remember_and_glide_back(unled):
    rig = rig_with()
    first = play(rig, wheel(swell))
    assert_led(first)
    assert not len(cliff_times(BASS, first[2]))
    after_s = np.arange(end_of(TUNE) + 2, end_of(BASS), 0.1)
    assert np.abs(first[2].held_at(after_s) - unled[2].held_at(after_s)).mean() < 5
    ridden, harmony, _ = (x.held_at(TIMES_S) for x in play(rig, wheel(swell)))
    assert np.abs(harmony - ridden).mean() <= 2, "from memory, it does not lag"
    assert_led(play(rig, wheel(lambda time_s: 150 - swell(time_s))))
    assert distance(play(rig), unled) < 4, "nobody follows a ride that is gone"


def test_the_leaders_taper_takes_its_harmony_down_but_not_the_bass_that_plays_on(unled):
    end_s = end_of(TUNE)
    ride = wheel(lambda x: np.interp(x, (0, 3, end_s - 1.4, end_s), (60, 90, 85, 8)), end_s)
    _, harmony, bass = play(rig_with(), ride)
    assert harmony.held_at(end_s) < 35
    times_s = np.arange(end_s - 1, end_s + 2, 0.05)
    assert bass.held_at(times_s).min() > unled[2].held_at(times_s).min() - 5


def test_a_follower_keeps_its_balance():
    pad, tune = (play(rig_with(role=x), wheel(swell))[2] for x in ("pad", "main_melody"))
    assert tune.held_at(TIMES_S).mean() > pad.held_at(TIMES_S).mean() + 8


def test_together_loosens_it():
    def led_by(together):
        return distance(*(play(rig_with(together=together), x) for x in (wheel(swell), ())))

    assert led_by(0) < 1 and 0.3 < led_by(0.5) / led_by(1) < 0.7


def test_a_wheel_that_rests_or_serves_as_vibrato_does_not_lead(unled):
    resting = wheel(lambda time_s: 110 + 2 * np.sin(9 * time_s))
    vibrato = wheel(lambda time_s: max(90 * np.sin(np.pi * time_s - 2) - 45, 0))
    for ride in (resting, vibrato):
        assert distance(play(rig_with(), ride), unled) < 2


def test_markings_and_values_rank_higher():
    def under(ride):
        rig = rig_with()
        rig.steer(Steering().marked(0, "pp", "2"))
        return play(rig, [(0, b"\xb2\x01\x28"), *ride])

    assert distance(under(wheel(lambda time_s: 100 + 20 * np.sin(time_s))), under(())) < 2


def test_a_part_that_enters_under_a_ride_begins_at_its_level():
    rig = rig_with()
    late = note_messages([Note(7.5, 1, 50, 80)], 2)
    began = rig.play(TUNE, [*wheel(swell), *late])
    assert abs(rig.curve(began, channel=2).held_at(7.501) - swell(7.5)) < 15


def test_a_lock_holds_the_velocities_of_short_notes():
    def velocities():
        rig.out.clear()
        rig.play_in_song(notes)
        return [note.velocity for note in Take(rig.out).notes(1)]

    rig = Rig(name="Timpani", shorts=1, step_s=0.01)
    chord = [Note(0, 0.2, 43, 70), Note(0, 0.2, 48, 90)]
    notes = [note for beat in range(8) for note in shifted(chord, beat / 2)]
    rig.do("/mark", 0, "ff")
    velocities()
    rig.do("/lock", 2, 6)
    loud = rig.remembered()[:, 3].tolist()
    rig.do("/mark", 0, "p")
    heard = velocities()
    assert heard[4:12] == loud[4:12] and loud[5] > loud[4] > 85
    assert max(heard[:4] + heard[12:]) < 75
