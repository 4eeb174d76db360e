import numpy as np
import pytest

from hairpin.model.conductor.conductor import NetworkConductor
from hairpin.model.engine import HISTORY_S, Voice
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.checkpoint import load_conductor
from support.material import melody

NETWORK = load_conductor(find_model("default"))
TUTTI = {
    "flute": 88,
    "oboe": 79,
    "clarinet": 72,
    "bassoon": 48,
    "horn": 60,
    "trumpet": 72,
    "trombone": 55,
    "tuba": 36,
    "string_violin": 84,
    "string_viola": 64,
    "string_cello": 48,
    "string_double_bass": 36,
}


def voice(notes, instrument="auto", kind="sustained"):
    return Voice(np.array(notes, dtype=float).reshape(-1, 4), instrument, kind)


def cue(tutti_s=40, end_s=60):
    """A flute over two long notes, and then everyone."""
    tune = [note for note in melody(3, 200) if note.end_s < tutti_s]
    voices = [voice(tune, "flute")]
    for instrument, pitch in (("string_viola", 60), ("string_cello", 53)):
        voices.append(voice([(t, 4, pitch, 80) for t in range(0, tutti_s, 4)], instrument))
    for instrument, pitch in TUTTI.items():
        chords = [(t, 0.9, pitch + 2 * (t % 2), 80) for t in range(tutti_s, end_s)]
        voices.append(voice(chords, instrument))
    return voices


def whole(voices, end_s=60, start_s=0, bar_lines_s=()):
    return NetworkConductor(NETWORK.weights()).conduct(
        voices, np.arange(start_s, end_s, 0.25), bar_lines_s
    )


def known_at(voices, now_s, horizon_s):
    for notes, *labels in voices:
        ends_s = notes[:, 0] + notes[:, 1]
        kept = (notes[:, 0] <= now_s + horizon_s) & (ends_s > now_s - HISTORY_S)
        notes = notes[kept]
        notes[ends_s[kept] > now_s + horizon_s, 1] = np.inf
        yield Voice(notes, *labels)


def followed(voices, times_s, horizon_s=0.0):
    conductor = NetworkConductor(NETWORK.weights())
    asked = ((list(known_at(voices, t, horizon_s)), 0, t, horizon_s, ()) for t in times_s)
    return np.array([conductor.follow(*given).at(given[2]) for given in asked])


def test_a_thin_passage_is_soft_and_a_sudden_tutti_enters_loud():
    levels = whole(cue())
    assert 2 < levels[:150].mean() < 4 and 5.8 < levels[160:].mean() < 7.8 and levels[160] > 5.5
    assert np.abs(np.diff(levels[:150])).mean() < 0.1


def test_a_last_chord_keeps_its_level_to_its_end():
    levels = whole(cue(), 62)
    assert levels[240] == levels[239] > 5.8


def test_live_it_hears_a_tutti_at_once_and_stays_near_the_whole_line():
    times_s = np.arange(0.02, 60, 0.25)
    levels = followed(cue(), times_s)
    assert levels[160] > 5 and np.abs(levels - whole(cue())).mean() < 0.4


def test_with_the_future_in_view_the_cache_gives_the_whole_line():
    assert followed(cue(), np.arange(0, 50, 0.25), 7) == pytest.approx(whole(cue())[:200], abs=0.02)


def test_a_new_origin_or_a_stall_empties_the_cache():
    conductor, voices = NetworkConductor(NETWORK.weights()), list(known_at(cue(), 30, 0))
    for now_s in np.arange(41, 50, 0.2):
        conductor.follow(cue(), 0, now_s, 0, ())
    for origin_s in (0, 29.9):
        plans = (
            c.follow(voices, origin_s, 30, 0, ())
            for c in (conductor, NetworkConductor(NETWORK.weights()))
        )
        plan, fresh = plans
        assert plan.values == pytest.approx(fresh.values)
        assert plan.times_s[0] < 30 < 30.75 <= plan.times_s[-1]


def test_nothing_far_away_and_no_velocity_or_silent_track_moves_the_line():
    levels = whole(cue())
    pickup = voice([(-30, 4, 40, 80), (68, 9, 40, 80)], "tuba")
    loud = [Voice(notes * (1, 1, 1, 1.5), *labels) for notes, *labels in cue()]
    assert np.abs(whole([*loud, pickup], 80, -32) - whole(loud, 80, -32))[128:368].max() < 0.01
    assert whole([*loud, voice([])]) == pytest.approx(levels, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_any_ensemble_gets_a_level(seed):
    draw, voices = np.random.default_rng(seed), []
    for _ in range(draw.integers(5)):
        notes = draw.uniform((-9, 0, 0, 1), (40, 3, 127.9, 127), (draw.integers(30), 4)).round(
            seed % 3
        )
        notes[:, 2] = np.minimum(notes[:, 2], 127)
        notes[draw.random(len(notes)) < 0.1, 1] = np.inf
        kind = draw.choice(["sustained", "struck", "drums"])
        voices.append(voice(sorted(notes.tolist()), draw.choice(["auto", *TUTTI]), kind))
    levels = [*whole(voices, 0.1 + 5 * seed, 0, np.arange(seed)), *followed(voices, range(9), seed)]
    assert all(1 <= level <= 8 for level in levels)
