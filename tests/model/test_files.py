"""MIDI files as DAWs and notation programs really write them."""

import random
from pathlib import Path

import numpy as np
import pytest

from hairpin.model.curves.performance import Cause, Performance
from hairpin.model.errors import UserError
from hairpin.model.files import smf
from hairpin.model.files.audition import for_synth, playable_events
from hairpin.model.files.song import Song
from hairpin.model.files.synth import Font
from hairpin.model.files.writing import Excerpt, file_of, song_with_curves
from hairpin.model.music.notes import Note
from support.cues import ODE, marker, midi_file, midi_track, pad, perform, song_of, tune
from support.material import controller_in, line, melody, notes_in

GM_RESET = bytes.fromhex("f07e7f0901f7")


def program(number, channel=0):
    return bytes((0xC0 | channel, number))


def bank(number, channel=0):
    return bytes((0xB0 | channel, 0, number))


def port(number):
    return smf.meta(smf.PORT, bytes([number]))


def curves(song, **values):
    return list(perform(None, piece=song.piece, **values).tracks.values())


def values(track_curves):
    return track_curves.lanes["dynamics"].messages.values.tolist()


@pytest.mark.parametrize("habit", ["none", "program 0", "own programs", "a reset too"])
def test_tracks_on_one_channel_stay_apart(habit):
    numbers = {"Flute": 73, "Horn": 60, "Viola": 41}
    tracks = [
        midi_track(
            name, melody(n), set_up=[] if habit == "none" else [program(n * (habit != "program 0"))]
        )
        for name, n in numbers.items()
    ]
    song = song_of(*tracks, conductor=[GM_RESET] * (habit == "a reset too"))
    performance = perform(None, piece=song.piece)
    assert [x.instrument for x in performance.tracks.values()] == ["flute", "horn", "string_viola"]
    written = Song(song_with_curves(song, performance), "")
    lanes = [controller_in(written, 1, track=index).values.tolist() for index in (1, 2, 3)]
    assert min(map(len, lanes)) > 30 and len(set(map(tuple, lanes))) == 3


def test_tracks_with_different_sounds_on_one_channel_stay_apart():
    tracks = [
        midi_track(f"T{n}", melody(n), n % 4, set_up=[program(40 + n, n % 4)]) for n in range(8)
    ]
    assert len(song_of(*tracks).piece.tracks) == 8


def test_tracks_share_a_curve_where_one_synthesizer_plays_them():
    song = song_of(
        *(
            midi_track(name, melody(n), n // 2, set_up=[program(40, n // 2)])
            for n, name in enumerate("abc")
        )
    )
    assert song.piece.is_general_midi and [len(x.notes) for x in song.piece.tracks] == [32, 16]
    assert {x.lanes["dynamics"].controllers for x in curves(song)} == {(11,)}


@pytest.mark.parametrize("second", [port(1), smf.meta(smf.DEVICE_NAME, b"B")])
def test_a_port_holds_for_the_whole_track(second):
    first = port(0) if second == port(1) else smf.meta(smf.DEVICE_NAME, b"A")
    song = song_of(
        midi_track("", melody(1), set_up=[program(73), first]),
        midi_track("", melody(2), set_up=[program(60), second]),
    )
    assert [(x.program, x.channel) for x in song.piece.tracks] == [(73, 0), (60, 16)]


def test_keyswitches_on_another_channel_leave_the_track_its_name():
    switches = midi_track("", [Note(t, 0.5, 24 + t % 3, 80) for t in range(8)], 0)
    song = song_of(sorted(midi_track("Violas", melody(1), 3, set_up=[program(0, 3)]) + switches))
    silent, violas = curves(song)
    assert not silent.lanes and silent.reasons[0].cause is Cause.NO_NOTES
    assert violas.instrument == "string_viola" and violas.lanes


def test_arco_and_pizzicato_on_two_channels():
    plucked = midi_track("", melody(2), 1, set_up=[program(45, 1)])
    song = song_of(
        sorted(midi_track("Violas", melody(1), set_up=[program(41)]) + plucked, key=lambda e: e[0])
    )
    arco, pizzicato = curves(song)
    assert [x.name for x in song.piece.tracks] == ["Violas", "Violas"]
    assert arco.lanes and "pizzicato" in str(pizzicato.reasons[0])


def test_one_track_of_many_channels_takes_its_names_from_the_prefixes_and_not_the_title():
    names = [smf.meta(smf.CHANNEL_PREFIX, b"\1"), smf.meta(smf.INSTRUMENT_NAME, b"Oboe")]
    events = midi_track("Piano Concerto", melody(1)) + midi_track("", melody(2), 1, set_up=names)
    events.sort(key=lambda event: (event[0], event[1][0] != smf.META))
    song = Song(smf.MidiFile(0, 960, [events]), "")
    assert [x.name for x in song.piece.tracks] == ["", "Oboe"] and all(
        x.lanes for x in curves(song)
    )


def test_the_instruments_name_speaks_where_the_tracks_does_not():
    song = song_of(
        midi_track("Inst 1", melody(1), set_up=[smf.meta(smf.INSTRUMENT_NAME, b"Horns")])
    )
    assert curves(song)[0].instrument == "horn"


def test_an_articulation_managers_programs_are_not_general_midi():
    song = song_of(
        midi_track("Kontakt 1", melody(1), 0, set_up=[bank(64), program(20)]),
        midi_track("Kontakt 2", melody(2), 1, set_up=[bank(64, 1), program(1, 1)]),
    )
    assert [x.lanes["dynamics"].controllers for x in curves(song)] == [(1,), (1,)]


@pytest.mark.parametrize(
    ("channel", "name", "set_up", "holds"),
    [
        (9, "", [], "drums"),
        (9, "Tuba", [], "notes"),
        (9, "", [bank(121, 9), program(40, 9)], "notes"),
        (2, "", [bank(120, 2), program(0, 2)], "drums"),
        (2, "", [bytes.fromhex("f043104c00007e00f7"), bank(127, 2), program(0, 2)], "drums"),
        (10, "", [bytes.fromhex("f041104212401a150210f7")], "drums"),
        (9, "", [bytes.fromhex("f041104212401015001bf7")], "notes"),
        (0, "Taikos", [], "drums"),
    ],
)
def test_drums_are_told_by_channel_bank_sysex_and_name(channel, name, set_up, holds):
    assert (
        song_of(midi_track(name, melody(1), channel, set_up=set_up)).piece.tracks[0].holds == holds
    )


@pytest.mark.parametrize("pedal", [64, 66])
def test_chords_under_a_pedal_get_the_curve_of_held_ones(pedal):
    held = [note._replace(length_s=1.9) for note in pad(6)]
    presses = [point for bar in range(6) for point in ((2 * bar + 0.1, 127), (2 * bar + 1.9, 0))]
    struck = midi_track(
        "Horns", [note._replace(length_s=0.25) for note in held], 0, {pedal: presses}
    )
    assert values(curves(song_of(struck))[0]) == values(
        curves(song_of(midi_track("Horns", held)))[0]
    )


@pytest.mark.parametrize("length_s", [0.05, 0.4])
@pytest.mark.parametrize(("name", "lowest"), [("Clarinet", 36), ("Violins", 24), ("Basses", 96)])
def test_keyswitches_have_no_effect(name, lowest, length_s):
    notes = tune(20, by=-24 * (name == "Basses"))
    switches = [
        Note(max(n.start_s - 0.05, 0), length_s, lowest + i % 5, 127) for i, n in enumerate(notes)
    ]
    plain, switched = (song_of(midi_track(name, x)) for x in (notes, sorted(notes + switches)))
    assert values(curves(switched)[0]) == values(curves(plain)[0])


@pytest.mark.parametrize(("name", "instrument"), [("Piccolo", "auto"), ("", "flute")])
def test_notes_overrule_a_guess_that_would_silence_them(name, instrument):
    notes = line([36, 38, 40, 41, 43, 41, 40, 38] * 2 + [84], 0.6)
    (found,) = curves(song_of(midi_track(name, notes)), instrument=instrument)
    assert found.instrument == instrument and found.lanes["dynamics"].messages.times_s[0] < 0


def test_a_velocity_of_255_plays_as_127():
    content = smf.to_bytes(midi_file(midi_track("Oboe", [Note(0, 1, 69, 99)])))
    song = Song(smf.parse(content.replace(bytes((69, 99)), bytes((69, 255))), ""), "")
    assert notes_in(song)[0].velocity == 127 and curves(song)[0].lanes


def test_the_sequences_of_format_2_keep_their_own_tempos_and_ticks():
    slow = smf.meta(smf.TEMPO, (10**6).to_bytes(3))
    tracks = [midi_track("Oboe", melody(1), set_up=[slow]), midi_track("Horn", melody(1))]
    song = Song(smf.MidiFile(2, 960, tracks), "")
    first, second = (notes_in(song, index) for index in (0, 1))
    assert first[0].length_s == pytest.approx(2 * second[0].length_s)
    for track, original in zip(
        song_with_curves(song, perform(None, piece=song.piece)).tracks, tracks, strict=True
    ):
        ticks = [tick for tick, data in track if data[:2] == b"\xb0\x01"]
        assert ticks[0] == 0 and original[-1][0] / 2 < ticks[-1] <= original[-1][0]


def test_ids_outlast_an_export_with_more_tracks_and_other_notes():
    before = song_of(midi_track("Horn", melody(1)), midi_track("Horn", melody(2)))
    after = song_of(
        midi_track("Oboe", melody(3)), midi_track("Horn", melody(4)), midi_track("Horn", melody(5))
    )
    assert len(before.sources) == 2 and list(after.sources)[1:] == list(before.sources)


def test_whose_a_marker_is():
    song = song_of(
        midi_track("Oboe", melody(1), set_up=[marker(1, "pp"), marker(2, "f", smf.TEXT)]),
        midi_track("Empty", [], set_up=[marker(3, "fff", smf.TEXT)]),
        conductor=[marker(4, "mf"), marker(5, "p", smf.TEXT)],
    )
    assert [x.text for x in song.piece.markers] == ["mf", "p"]
    assert [x.text for x in song.piece.tracks[0].markers] == ["pp", "f"]


def test_a_new_file_holds_the_whole_piece():
    controls = {64: [(1, 127), (2, 0)], 58: [(0, 20)]}
    changes = [
        (3, smf.meta(smf.TEMPO, (750_000).to_bytes(3))),
        (2, smf.meta(0x58, bytes((3, 2, 24, 8)))),
    ]
    set_up = [
        port(2),
        program(41),
        (1, b"\xe0\x10\x50"),
        (1, b"\xd0\x20"),
        marker(1, "ff", smf.TEXT),
    ]
    tracks = midi_track("Скрипка", melody(1), 0, controls, set_up), midi_track("Horn", melody(2), 5)
    piece = song_of(*tracks, conductor=[*changes, marker(2, "pp"), b"\xf0\x7d\x01\xf7"]).piece
    assert Song(file_of(piece, Performance()), "").piece.digest == piece.digest


def test_a_selection_opens_with_the_keyswitch_pedal_and_level_in_force():
    switches = [Note(0, 0.1, 24, 80), Note(1, 0.1, 26, 80), Note(9, 0.1, 25, 80)]
    song = song_of(
        midi_track("Violins", sorted(switches + line([67] * 6, 2.0)), 0, {64: [(0.5, 127)]})
    )
    performance = perform(None, piece=song.piece)
    events = playable_events(song.piece, performance, Excerpt(span_beats=(6, 12)))
    level = int(next(iter(performance.tracks.values())).lanes["dynamics"].messages.held_at(3))
    opening = [data for time_s, _, data in events if time_s == 0]
    assert {b"\xb0\x40\x7f", b"\x90\x1a\x50", b"\x90\x43\x50", bytes((0xB0, 1, level))} == set(
        opening
    )
    assert events[-1][0] == 3 and b"\xb0\x40\x00" in [data for _, _, data in events[-2:]]
    assert (
        sum(data[0] == 0x90 for *_, data in events)
        == sum(data[0] == 0x80 for *_, data in events)
        == 3
    )


def test_for_the_synthesizer_each_track_of_a_template_has_a_channel_of_its_own():
    song = song_of(
        *(midi_track(f"{name} {n}", notes) for n in (1, 2) for name, notes in ODE.items())
    )
    events = playable_events(
        *for_synth(song.piece, perform(None, piece=song.piece), Font(Path(), False))
    )
    routes = {
        (port, data[0] & 0x0F)
        for _, port, data in events
        if data[0] & 0xF0 == 0xB0 and data[1] == 11
    }
    assert len(routes) == 18 and (0, 9) not in routes


def test_damaged_files_raise_only_our_error():
    set_up = [
        smf.meta(smf.TEMPO, b"\x07\xa1\x20"),
        smf.meta(0x58, b"\3\2\x18\x08"),
        GM_RESET,
        marker(0, "p <"),
    ]
    track = midi_track(
        "Oboe", melody(1, 3, 0.5), 0, {64: [(0.1, 127)], 1: [(0, 40)]}, [port(1), program(68)]
    )
    draw, refused, whole = random.Random(0), 0, smf.to_bytes(midi_file(track, conductor=set_up))
    for turn in range(3000):
        data = bytearray(whole)
        for _ in range(draw.randint(1, 3)):
            data[draw.randrange(len(data))] = draw.choice(
                [0, 1, 0x7F, 0x80, 0xFF, draw.randrange(256)]
            )
        try:
            song = Song(smf.parse(bytes(data), "x"), "x")
        except UserError:
            refused += 1
            continue
        is_quick = turn % 5 == 0 and song.piece.tempo.seconds(song.piece.end_beats) < 60
        written = song_with_curves(
            song, perform(None, piece=song.piece) if is_quick else Performance()
        )
        again = Song(smf.parse(smf.to_bytes(written), "x"), "x")
        for old, new in zip(song.piece.tracks, again.piece.tracks, strict=True):
            np.testing.assert_equal(old.notes[:, [0, 2, 3]], new.notes[:, [0, 2, 3]])
    assert 500 < refused < 2500
