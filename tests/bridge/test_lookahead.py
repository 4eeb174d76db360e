import numpy as np
import pytest

from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.model.errors import UserError
from hairpin.model.music.notes import Note, end_of, shifted
from support.material import (
    assert_well_behaved,
    heard_moments,
    line,
    melody,
    needs_data,
    note_messages,
    reference_phrases,
    rendered,
)
from support.rig import Rig, still_sounding


def clock(bpms):
    """A beat of ticks at each tempo, and the time of every beat."""
    ticks_s = np.append(0, np.cumsum(np.repeat(2.5 / np.array(bpms, dtype=float), 24)))
    return [(time_s, b"\xf8") for time_s in ticks_s], ticks_s[::24]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("500ms", "500ms"),
        (250.0, "250ms"),
        ("2 Beats", "2beats"),
        ("1bar", "1bar"),
        ("1.5s", "1500ms"),
        ("0bars", "0"),
    ],
)
def test_spellings(typed, shown):
    assert str(Lookahead.parse(typed)) == shown


@pytest.mark.parametrize("typed", ["-1", "soon", "5bars", "99999ms", "nan", "1e9", ""])
def test_refusals(typed):
    with pytest.raises(UserError):
        Lookahead.parse(typed)


@pytest.mark.parametrize(("lookahead", "delay_s"), [("500ms", 0.5), ("2beats", 1), ("1bar", 2)])
def test_everything_comes_exactly_that_much_later(lookahead, delay_s):
    rig, notes = Rig(lookahead, step_s=0.001), melody(1, 8)
    began = rig.play(notes, rest_s=3) + delay_s
    assert [data for _, data in rig.passed()] == [data for _, data in note_messages(notes)]
    expected_s = [time_s for time_s, _ in note_messages(notes)]
    assert [t - began for t, _ in rig.passed()] == pytest.approx(expected_s, abs=0.0011)
    assert_well_behaved(rig.curve(began + 0.0011), notes)


def test_beats_follow_the_clock_through_a_tempo_change():
    ticks, beats_s = clock([100] * 4 + [150] * 3 + [70] * 5)
    rig = Rig("2beats", step_s=0.001)
    notes = [Note(beats_s[beat] + 1e-4, 0.2, 60 + beat, 80) for beat in range(1, 9)]
    began = rig.play(notes, [(0, b"\xfa"), *ticks])
    onsets_s = [time_s - began for time_s, data in rig.out if data[0] == 0x90]
    assert onsets_s == pytest.approx(beats_s[3:11], abs=0.004)


def test_a_bar_follows_osc_tempo_and_meter():
    rig = Rig("1bar", step_s=0.001)
    rig.core.transport.set_meter(rig.now, (6, 8))
    began = rig.play(
        [Note(0, 0.1, 60, 80)], [(0.5, lambda: rig.core.transport.set_tempo(rig.now, 60))], 4
    )
    assert rig.passed()[0][0] - began == pytest.approx(0.5 + 2, abs=0.002)


def test_a_stop_leaves_out_buffered_notes_but_sends_the_hosts_resets():
    rig, ticks = Rig("1000ms", model=None), clock([120] * 3)[0]
    resets = [b"\xe0\x00\x40", b"\xb0\x07\x64", b"\xb0\x79\x00", b"\xf0\x7e\x01\xf7"]
    notes = [Note(0, 3, 60, 80), Note(1.2, 0.2, 64, 80)]
    extra = [(0, b"\xfa"), (0.1, b"\xb0\x40\x7f"), *ticks, *((1.499, data) for data in resets)]
    began = rig.play(notes, [*extra, (1.5, b"\xfc")])
    at_once = [data for time_s, data in rig.passed() if 1.5 <= time_s - began < 1.52]
    assert at_once == [*resets, b"\x80\x3c\x00", b"\xb0\x40\x00"]
    assert b"\x90\x40\x50" not in [data for _, data in rig.out]


@pytest.mark.parametrize(
    "jump", [[b"\xf2\x00\x00"], [b"\xfa"], [b"\xfc", b"\xf2\x00\x00", b"\xfb"]]
)
@pytest.mark.parametrize("lookahead", ["500ms", "1bar"])
def test_a_cycle_plays_its_last_buffered_notes(lookahead, jump):
    rig, notes = Rig(lookahead, model=None), line([60, 62, 64, 67, 65, 64, 62, 59], 0.5)
    ticks = clock([120] * 8)[0][:-1]
    rig.send(0xFA)
    for _ in range(3):
        began = rig.play(notes, ticks)
        for data in jump:
            rig.send(*data)
    rig.play([], ticks)
    assert [data for _, data in rig.passed()] == 3 * [data for _, data in note_messages(notes)]
    delay_s = Lookahead.parse(lookahead).seconds(120, (4, 4))
    assert rig.passed()[-1][0] == pytest.approx(began + 4 + delay_s, abs=0.005)


def test_position_reports_are_no_locate():
    rig = Rig("1000ms")
    reports = [(t, lambda t=t: rig.core.locate(rig.now, 1.5 * t)) for t in np.arange(0, 4, 0.1)]
    rig.play(line([60, 62, 64], 1.0), reports, rest_s=2)
    assert [data for _, data in rig.passed()] == [
        d for _, d in note_messages(line([60, 62, 64], 1.0))
    ]


@pytest.mark.parametrize(("before", "after"), [("2000ms", "0"), ("0", "1bar"), ("1bar", "250ms")])
def test_changing_it_while_playing_loses_nothing(before, after):
    rig, notes = Rig(before), melody(5)
    began = rig.play(notes, [(3.1, lambda: rig.core.delay.change(Lookahead.parse(after)))], 3)
    assert [data for _, data in rig.passed()] == [data for _, data in note_messages(notes)]
    assert np.diff([t for t, data in rig.out if data[0] == 0x90]).min() > 0.1, "no cluster"
    assert rig.passed()[-1][0] - began - notes[-1].end_s == pytest.approx(
        {"0": 0, "1bar": 2, "250ms": 0.25}[after], abs=0.01
    )


def test_after_a_nap_stale_values_are_skipped_and_notes_released():
    rig = Rig("1000ms")
    rig.play([Note(0, 1.5, 60, 80)])
    rig.now += 10
    woke = rig.now
    rig.wait(0.02)
    assert not still_sounding(rig.out)
    assert (rig.curve().times_s >= woke).sum() <= 2


@needs_data
def test_two_seconds_ahead_follows_the_rendered_curve():
    scores = []
    for notes in reference_phrases(12):
        rig = Rig("2000ms", step_s=0.0125, memory=0)
        heard = rig.heard(notes, rig.play(notes, rest_s=2.1) + 2)
        scores.append(np.corrcoef(heard, rendered(notes).held_at(heard_moments(notes)))[0, 1])
    print(f"mean r {np.mean(scores):.3f}")
    assert np.mean(scores) >= 0.8


def test_the_papers_model_plays_whole_bars():
    rig, notes = Rig("1bar", model="paper", min=30, max=110), melody(1)
    began = rig.play(notes, rest_s=3) + 2
    assert_well_behaved(rig.curve(began), shifted(notes, 0.003), 30, 110)
    assert np.ptp(rig.heard(notes, began)) > 15


@pytest.mark.parametrize("values", [{}, {"min": 30, "max": 110, "mood": "sad"}])
def test_the_papers_model_plays_on_over_bar_lines_and_its_passes_agree(values):
    rig, notes = Rig("1bar", model="paper", step_s=0.01, **values), melody(2, 30)
    starts = [rig.play_in_song(notes, extra=[(end_of(notes) + 2, lambda: None)]) for _ in range(2)]
    first, second = (rig.heard(notes, began + 2) for began in starts)
    assert np.corrcoef(first, second)[0, 1] > 0.9 and np.ptp(first) > 20
    # Once it is known whole, a curve is stretched to its range, as in the paper.
    assert np.ptp(second) >= 78 if values else np.abs(first - second).mean() < 5
    lines_s = np.arange(2, end_of(notes) - 1, 2)
    for curve in (rig.curve(began + 2) for began in starts):
        assert np.mean(curve.held_at(lines_s - 0.1) - curve.held_at(lines_s + 0.5)) < 5
