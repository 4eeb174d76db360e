"""How passes are laid over each other to make the song, and which of them are kept."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from hairpin.bridge.common import limits
from hairpin.bridge.service.passes import choosing
from hairpin.bridge.service.passes.played import Pass
from hairpin.bridge.service.passes.recording import channel_track
from hairpin.bridge.service.passes.song import matching_rows, song_of
from hairpin.model.music.piece import Piece
from hairpin.model.music.tempo import Meter, TempoMap

_keys = count()


def played(span, notes=None, events=(), channel=1, tempo=None, sysex=(), **rest):
    """A note is a start, a length and a pitch, in beats. At 120 bpm, 0.08 beats is 40 ms."""
    notes = [(span[0] + 1, 1, 90)] if notes is None else notes
    rows = [(*note, 80)[:4] for note in notes], [(at, 0xB0, *x) for at, *x in events]
    track = channel_track(channel, *(np.array(x, float).reshape(-1, 4) for x in rows))
    piece = Piece((track,), tempo or TempoMap(), sysex=sysex)
    return Pass(str(next(_keys)), piece, span, **{"in_song": True} | rest)


def tune(count, seed=0, pace=1.0):
    pitches = np.random.default_rng(seed).integers(55, 80, count)
    notes = [(pace * at, pace, pitch) for at, pitch in enumerate(pitches)]
    return played((0, pace * count), notes, in_song=False)


def notes_of(*passes):
    return [tuple(row) for row in song_of(passes).piece.tracks[0].notes[:, :3].round(3).tolist()]


@pytest.mark.parametrize(
    ("old", "new", "options", "wanted"),
    [
        ([(3, 1, 60), (4, 1, 61), (8, 1, 63)], [(5, 1, 70)], {}, [0, 3, 2]),
        # Five notes or fewer do not replace more.
        ([(4, 1, 61), (7, 1, 62)], [(5, 1, 70)], {}, [0, 1]),
        (
            [(4 + n / 2, 0.5, 60) for n in range(7)],
            [(4 + n / 2, 0.5, 70) for n in range(5)],
            {},
            range(7),
        ),
        (
            [(4 + n / 2, 0.5, 60) for n in range(7)],
            [(4 + n / 2, 0.5, 70) for n in range(6)],
            {},
            range(7, 13),
        ),
        # A note that the host chased is the old one, unless it comes late or on another key.
        ([(2, 4, 60)], [(4.07, 1.9, 60)], {}, [0]),
        ([(2, 4, 60)], [(4.1, 1.9, 60)], {}, [0, 1]),
        ([(2, 4, 60)], [(4.1, 1.9, 60)], {"jitter_s": 0.02}, [0]),
        ([(2, 4, 60)], [(4, 2, 61)], {}, [0, 1]),
        ([(2, 2.05, 60)], [(4, 2, 60)], {}, [0, 1]),
        ([(3.97, 2, 60)], [(4.01, 1, 60)], {}, [1]),
        # Just before the end, the host may have left a note out.
        ([(7.97, 1, 60)], [(5, 1, 70)], {}, [1, 0]),
        ([(7.94, 1, 60)], [(5, 1, 70)], {}, [1]),
        ([(7.8, 1, 60)], [(5, 1, 70)], {"is_stopped": True}, [1, 0]),
        ([(7.7, 1, 60)], [(5, 1, 70)], {"is_stopped": True}, [1]),
        # A note that the end cut short keeps its known length.
        ([(6, 5, 60)], [(6, 1.97, 60)], {}, [0]),
        ([(6, 5, 60)], [(6, 1.94, 60)], {}, [1]),
        ([(6, 5, 60)], [(6, 1.94, 60)], {"jitter_s": 0.02}, [0]),
        ([(6, 1, 60)], [(6, 2, 60)], {}, [1]),
        ([(6, 1.95, 60)], [(6, 2, 60)], {}, [0]),
        ([(6, 5, 60)], [(6.1, 1.9, 60)], {}, [1]),
    ],
)
def test_a_pass_replaces_the_notes_of_its_span(old, new, options, wanted):
    found = notes_of(played((0, 16), old), played((4, 8), new, **options))
    assert found == [[*old, *new][index] for index in wanted]


def test_a_cut_ending_is_known_until_a_pass_plays_through_it():
    first = played((0, 8), [(1, 1, 60), (6, 2, 62)], cuts={"1": (6, 8)})
    assert song_of([first]).cuts == {"1": (6, 8)}
    for span in ((2, 4), (9, 12), (4, 8.05)):
        assert song_of([first, played(span)]).cuts == {"1": (6, 8)}
    assert song_of([first, played((4, 12))]).cuts == {}
    again = played((4, 7), [(6, 1, 62)], cuts={"1": (6, 7)})
    assert song_of([first, again]).cuts == {"1": (6, 8)}


@pytest.mark.parametrize(
    ("later", "is_needed"),
    [
        ([(0, 8)], False),
        ([(4, 8), (0.01, 3.99)], False),
        ([(0, 7.99), (1, 2)], False),
        ([(0, 3), (4, 8)], True),
        ([(0, 7)], True),
        ([(1, 9)], True),
    ],
)
def test_a_pass_is_needed_until_later_ones_cover_it(later, is_needed):
    first = played((0, 8))
    assert (first.key in choosing.needed([first, *map(played, later)])) == is_needed
    assert first.key in choosing.needed([first, *(played(x, channel=2) for x in later)])


def test_controllers_are_replaced_but_not_by_what_the_host_chases_or_resets():
    old = played((0, 16), [(1, 14, 60)], [(1, 7, 90), (2, 10, 5), (5, 7, 50), (7.98, 7, 40)])
    chased = [(4, 7, 90), (4, 121, 0), (4, 64, 0), (4.01, 10, 6), (4.05, 120, 1)]
    new = played((4, 8), events=[*chased, (4.1, 7, 90), (6, 64, 127), (7.99, 123, 0)])
    found = song_of([old, new]).piece.tracks[0].events[:, [0, 2, 3]].tolist()
    wanted = [(1, 7, 90), (2, 10, 5), (4.01, 10, 6), (4.1, 7, 90), (6, 64, 127), (7.98, 7, 40)]
    assert list(map(tuple, found)) == wanted


def test_at_a_tracks_two_ends_every_controller_counts():
    old = played((0, 16), [(4, 2, 60)], [(3.95, 7, 20), (8, 7, 30), (8.5, 7, 40)])
    events = [(3.96, 121, 0), (4, 64, 0), (8, 64, 0)]
    found = song_of([old, played((4, 8), events=events)]).piece.tracks[0].events[:, [0, 2, 3]]
    assert list(map(tuple, found.tolist())) == [*events, (8.5, 7, 40)]


def test_tempos_metres_and_sysex_are_replaced_within_the_span():
    four, three, five = Meter(0.0, 4, 4), Meter(8.0, 3, 4), Meter(11.0, 5, 8)
    tempo = TempoMap(((0.0, 100), (10, 110), (20, 130)), (four, Meter(12, 2, 4), Meter(20, 6, 8)))
    old = played((0, 32), tempo=tempo, sysex=((1, b"a"), (7.99, b"b"), (16, b"c"), (17, b"d")))
    tempo = TempoMap(((0.0, 100), (12, 60), (30, 70)), (three._replace(start_beats=0.0), five))
    song = song_of([old, played((8, 16), tempo=tempo, sysex=((9, b"e"),))]).piece
    assert song.tempo.tempos == ((0, 100), (12, 60), (16, 110), (20, 130))
    assert song.tempo.meters == (four, three, five, Meter(20, 6, 8))
    assert song.sysex == ((1, b"a"), (9, b"e"), (17, b"d"))
    waltz = TempoMap(meters=(Meter(0.0, 3, 4),))
    assert song_of([played((0, 32)), played((8, 16), tempo=waltz)]).piece.tempo == waltz


@pytest.mark.parametrize(
    ("old", "new", "wins"), [(20, 5, False), (20, 6, True), (3, 3, True), (4, 3, False)]
)
def test_a_few_tried_notes_do_not_displace_a_longer_pass(old, new, wins):
    passes = tune(old), tune(new)
    assert choosing.latest(passes) == {"1": passes[wins]}
    in_song = played((0, 8))
    assert choosing.latest([passes[0], in_song]) == {"1": in_song}
    assert choosing.latest([in_song, passes[1]]) == {"1": passes[1] if new > 5 else in_song}


@pytest.mark.parametrize(
    ("limit", "value", "in_song"),
    [
        ("REMEMBERED_NOTES", 20, False),
        ("REMEMBERED_S", 10, False),
        ("REMEMBERED_PASSES", 2, False),
        ("SUPERSEDED_SONG_PASSES", 2, True),
    ],
)
def test_past_a_limit_the_oldest_go_but_none_that_is_needed(monkeypatch, limit, value, in_song):
    monkeypatch.setattr(limits, "REMEMBERED_S", 0 if in_song else 1000)
    monkeypatch.setattr(limits, limit, value)
    passes = [replace(tune(10, seed), in_song=in_song) for seed in range(5)]
    unsaved = replace(tune(10), temporary=frozenset("1"))
    found = choosing.within_limits([*passes, unsaved], {passes[0].key})
    assert found == (passes[0], *passes[3:])


def test_the_newest_version_of_each_piece_of_music_is_followed():
    def followed(*passes):
        return [x.lap for x in choosing.laps_to_follow(passes)]

    first, other, slower = tune(40), tune(40, 1), tune(40, pace=1.1)
    assert followed(first, other, played((0, 8))) == [other, first]
    assert followed(first, other, tune(40)) == followed(first, other, tune(20)) == [first, other]
    assert followed(first, other, slower) == [slower, other]
    assert followed(first, longer := tune(60)) == [longer]
    assert followed(first, replace(other, is_open=True)) == [first]


@pytest.mark.parametrize("seed", range(4))
def test_each_stroke_of_a_roll_is_matched_with_its_own(seed):
    draw = np.random.default_rng(seed)
    roll = np.array([(at / 8, 0.1, pitch, 80) for at in range(24) for pitch in (40, 45)])
    order = draw.permutation(len(roll))[:40]
    again = roll[order] + np.outer(draw.uniform(-0.05, 0.05, len(order)), (1, 0, 0, 0))
    assert matching_rows(again, roll, 0.2).tolist() == order.tolist()
    found = matching_rows(roll, again, 0.2)
    assert np.flatnonzero(found >= 0).tolist() == sorted(order)


def test_a_controller_before_the_first_note_also_makes_a_later_start_a_resumption():
    old = played((0, 16), [(9, 1, 60)], [(1, 7, 90)])
    song = song_of([old, played((4, 8), events=[(4, 7, 90), (4, 121, 0)])])
    assert song.piece.tracks[0].events[:, [0, 2, 3]].tolist() == [[1, 7, 90]]


def test_a_metre_that_is_already_in_force_is_not_stated_again():
    old = played((0, 32), tempo=TempoMap(meters=(Meter(0.0, 4, 4), Meter(8.0, 3, 4))))
    new = played((14, 20), tempo=TempoMap(meters=(Meter(0.0, 3, 4),)))
    assert song_of([old, new]).piece.tempo == old.piece.tempo


def test_a_loop_keeps_its_length_when_a_part_of_it_is_played():
    notes = tune(12).piece.tracks[0].notes[:, :3]

    def looped(count, lap_beats):
        rows = [(at + lap * lap_beats, 1, x) for lap in range(3) for at, _, x in notes[:count]]
        return played(
            (0, 3 * lap_beats), rows, in_song=False, lap_starts=(lap_beats, 2 * lap_beats)
        )

    assert [x.lap_s for x in choosing.laps_to_follow([looped(12, 14)])] == [7]
    assert [x.lap_s for x in choosing.laps_to_follow([tune(12)])] == [None]
    for later, lap_s in ((looped(8, 8), 6), (tune(12), 6), (looped(12, 14), 7)):
        assert [x.lap_s for x in choosing.laps_to_follow([looped(12, 12), later])] == [lap_s]


def test_a_note_is_never_matched_with_one_on_another_key():
    notes = np.array([(at, 1, pitch, 80) for at in range(3) for pitch in (60, 61)], float)
    assert matching_rows(notes[::2], notes[1::2], 2).tolist() == [-1] * 3


def test_a_metre_that_the_host_sends_at_the_very_end_of_a_pass_counts():
    meters = Meter(0.0, 4, 4), Meter(16.0, 3, 4)
    song = song_of([played((0, 32)), played((8, 15.9), tempo=TempoMap(meters=meters))])
    assert song.piece.tempo.meters == meters


def test_with_memory_off_a_track_has_only_its_last_such_pass():
    kept, tried, later = played((0, 8)), played((0, 8), temporary=frozenset("1")), played((0, 8))
    assert choosing.in_use([kept, tried, later], (), {"1"}) == (tried,)
    assert choosing.in_use([kept, tried, later], (), ()) == (kept, later)
    assert choosing.in_use([kept, tried], {(tried.key, "1")}, {"1"}) == (kept,)


def test_a_lap_that_is_too_short_to_follow_does_not_hide_the_next():
    notes = [(0, 1, 60), *((8 + at, 1, x) for at, _, x in tune(12).piece.tracks[0].notes[:, :3])]
    (found,) = choosing.laps_to_follow([played((0, 20), notes, in_song=False, lap_starts=(8,))])
    assert len(found.lap.piece.tracks[0].notes) == 12


def test_after_earlier_notes_a_start_resumes_and_a_controller_near_the_end_is_kept():
    old = played((0, 16), [(1, 14, 60)])
    song = song_of([old, played((4, 8), events=[(4, 121, 0), (7.9, 7, 50)])])
    assert song.piece.tracks[0].events[:, [0, 2, 3]].tolist() == [[7.9, 7, 50]]


def test_a_pass_opens_in_the_metre_that_it_had_there():
    meters = Meter(0.0, 4, 4), Meter(8.0, 3, 4)
    song = song_of([played((0, 32)), played((12, 20), tempo=TempoMap(meters=meters))])
    assert song.piece.tempo.meters == (meters[0], Meter(12.0, 3, 4))
