"""MIDI as DAWs, notation programs and controllers really write it, in files and live."""

import csv
import random
from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.curves.locking import locks_of
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import song_with_curves
from hairpin.model.music.direction import Direction
from hairpin.model.music.instruments import identify, unsustained_kind
from hairpin.model.music.keyswitches import is_outside, keyswitches_in
from hairpin.model.music.notes import Note, shifted
from hairpin.model.music.steering import Steering
from hairpin.model.scores.playing import piece_of
from support.corpus import scores
from support.cues import heard, midi_track, pad, perform, song_of
from support.material import DATA, heard_moments, line, melody, needs_data, note_messages, performer
from support.rig import Rig

NOTES = melody(1, 24)
MPE = [bytes((0xB0, number, value)) for number, value in ((101, 0), (100, 6), (6, 4))]


def performed(song, **values):
    return list(perform(None, piece=song.piece, **values).tracks.values())


def values_of(curves, notes=NOTES):
    return curves.lanes["dynamics"].messages.held_at(heard_moments(notes))


def alone(notes=NOTES, name="Violins", controls=None, **values):
    return values_of(*performed(song_of(midi_track(name, notes, 0, controls)), **values), notes)


def live(notes=NOTES, extra=(), **values):
    rig = Rig(step_s=0.01, **values)
    return rig.heard(notes, rig.play(notes, extra))


def controls(number, points):
    return [(time_s, bytes((0xB0, number, int(value)))) for time_s, value in points]


@pytest.mark.parametrize(
    ("name", "keys", "length_s"),
    [
        ("Violins", (50, 52), 0.01),
        ("Violins", (100, 103), 0.01),
        ("Violins", (100, 103), 0.5),
        ("Violins", (24, 25), 5.0),
        ("Albion Hi", (24, 28), 0.1),
        ("Albion Hi", (24, 96), 0.01),
    ],
)
def test_keyswitches_near_the_range_leave_the_curve_as_it_is(name, keys, length_s):
    notes = shifted(NOTES, 3)
    starts_s = [0.0, *(note.start_s - 0.015 for note in notes[6::6])]
    switches = [Note(at_s, length_s, keys[n % 2], 120) for n, at_s in enumerate(starts_s)]
    (curves,) = performed(song_of(midi_track(name, [*notes, *switches])))
    assert values_of(curves, notes).tolist() == alone(notes, name).tolist()


def test_live_a_keyswitch_near_the_range_is_known_once_it_has_been_used():
    near, far = (
        live(
            extra=note_messages([Note(x.start_s - 0.015, 0.01, key, 120) for x in NOTES[6::6]]),
            name="Violins",
        )
        for key in (100, 12)
    )
    assert np.abs(near - far).max() <= 2


def parts_of_real_scores():
    for piece in (piece_of(score, "") for score in scores()):
        for track in (x for x in piece.tracks if not unsustained_kind(x.name, x.program)):
            yield track.name, identify(track.name, track.program), track.notes_s(piece.tempo)


def test_no_note_of_a_real_score_is_taken_for_a_keyswitch():
    for name, instrument, notes in parts_of_real_scores():
        for size in (40, 200, len(notes)):
            for first in range(0, len(notes), size):
                assert not keyswitches_in(notes[first : first + size], instrument, name).any()


@needs_data
def test_the_switches_of_real_patches_are_told_from_real_parts():
    draw, parts, missed = random.Random(0), list(parts_of_real_scores()), []
    with (DATA / "keyswitches.tsv").open(encoding="utf-8") as file:
        patches = [
            x for x in csv.DictReader(file, delimiter="\t") if not unsustained_kind(x["patch"])
        ]
    for name, keys in ((x["patch"], [*map(int, x["keys"].split())]) for x in patches):
        for _, _, notes in draw.sample(parts, len(parts)):
            notes = notes[(first := draw.randrange(max(len(notes) - 60, 1))) : first + 60]
            has_room = not any(notes[:, 2].min() <= key <= notes[:, 2].max() for key in keys)
            if has_room and not is_outside(notes[:, 2], identify(name), name).any():
                switches = [(at_s - 0.015, 0.02, draw.choice(keys), 120) for at_s in notes[::8, 0]]
                both = np.array(sorted([*notes.tolist(), *map(list, switches)]))
                found = both[~keyswitches_in(both, identify(name), name)]
                missed.append(sorted(found.tolist()) != sorted(notes.tolist()))
                break
    assert len(missed) > 900 and np.mean(missed) < 0.02


def program(number, channel):
    return [bytes((0xC0 | channel, number))]


@pytest.mark.parametrize(
    "tracks",
    [
        [(name, n, program(1 + n, n)) for n, name in enumerate(("Albion Hi", "Ark 1", "CSS Ens"))],
        [
            (name, n, program(0, n))
            for n, name in ((0, "Kontakt 7"), (1, "BBC"), (9, "Kontakt 7 #2"))
        ],
        [("CSS Full Ens", 8, []), ("Albion Hi", 9, []), ("Vln 2", 9, [])],
    ],
)
def test_a_template_is_no_general_midi_song_and_has_no_piano_or_drums(tracks):
    song = song_of(*(midi_track(name, NOTES, n, set_up=set_up) for name, n, set_up in tracks))
    assert [x.lanes["dynamics"].controllers for x in performed(song)] == [(1,)] * 3


def test_a_general_midi_song_may_have_a_piano_with_no_program_and_a_whistle_in_its_kit():
    hits = [Note(n / 2, 0.25, 71, 80) for n in range(16)]
    song = song_of(
        midi_track("", NOTES, 0, set_up=program(56, 0)),
        midi_track("", NOTES, 1, set_up=program(40, 1)),
        midi_track("", NOTES, 2),
        midi_track("Whistle", hits, 9),
    )
    found = [
        x.lanes["dynamics"].controllers if x.lanes else x.reasons[0].detail for x in performed(song)
    ]
    assert found == [(11,), (11,), "a piano", "drums"]


def test_the_notes_decide_where_the_name_says_nothing():
    hits = [Note(n / 4, 0.06, (36, 43, 36, 48)[n % 4], 80) for n in range(64)]
    hands = [*pad(8, -1), *(note._replace(pitch=note.pitch + 12) for note in NOTES)]
    pedal = {64: [(2 * bar + by_s, x) for bar in range(8) for by_s, x in ((0, 0), (0.1, 127))]}
    tracks = (
        ("Damage", hits, None),
        ("Noire", hands, pedal),
        ("Noire", hands, None),
        ("Celli", hits, None),
    )
    song = song_of(
        *(midi_track(name, notes, n, more) for n, (name, notes, more) in enumerate(tracks))
    )
    found = [x.reasons[0].detail if x.reasons else "" for x in performed(song)]
    assert found == ["percussion, by its notes", "a piano, by its notes", "", ""]


def on_channels(name, channels, set_up=()):
    events = [
        x
        for n, note in enumerate(NOTES)
        for x in midi_track("", [note], channels[n % len(channels)])
    ]
    return sorted(midi_track(name, [], set_up=set_up) + events, key=lambda event: event[0])


@pytest.mark.parametrize(("name", "set_up", "count"), [("Violins", [], 4), ("Seaboard", MPE, 5)])
def test_one_line_on_several_channels_is_one_part(name, set_up, count):
    found = performed(song_of(on_channels(name, (1, 2, 3, 4), set_up)))
    inside = slice(len(heard_moments(NOTES[:4])), len(heard_moments(NOTES[:-4])))
    assert len(found) == count
    assert all((values_of(x) == alone(name=name))[inside].all() for x in found)


def test_channels_are_not_joined_without_evidence():
    together = sorted(
        midi_track("Horns", NOTES, 0) + midi_track("", melody(2, 24), 1), key=lambda x: x[0]
    )
    for song in (song_of(on_channels("Seaboard", (1, 2))), song_of(together)):
        first, second = map(values_of, performed(song))
        assert np.abs(first - second).mean() > 3


@pytest.mark.parametrize("is_mpe", [False, True])
def test_live_too_the_curve_of_one_line_reaches_each_of_its_channels(is_mpe):
    rig, channels = Rig(step_s=0.01), (2, 3, 4)
    for channel in () if is_mpe else channels:
        rig.set(channel, name="Violins")
    events = [x for n, note in enumerate(NOTES) for x in note_messages([note], channels[n % 3])]
    began = rig.play([], [*((0, data) for data in MPE * is_mpe), *events], rest_s=1)
    wanted = live(name="" if is_mpe else "Violins")
    for channel in (1, *channels) if is_mpe else channels:
        assert np.abs(rig.heard(NOTES, began, channel=channel) - wanted).mean() < 1.5
    rig.do("/stop")
    rig.wait(0.5)
    began = rig.play([], events, rest_s=1)
    commit = [x.controller(1, (piece := rig.commit()).tempo) for x in rig.commit().tracks[-3:]]
    times_s = heard_moments(NOTES[3:-3]) + piece.tempo.seconds(piece.tracks[-3].notes[0, 0])
    assert all((x.held_at(times_s) == commit[0].held_at(times_s)).all() for x in commit)


def test_live_two_players_of_one_name_part_after_their_first_phrase():
    rig, second = Rig(step_s=0.01), [n._replace(velocity=30) for n in melody(2, 8)]
    for channel in (1, 2):
        rig.set(channel, name="Horn")
    for _ in range(2):
        began = rig.play(NOTES[:8], note_messages(second, 2), rest_s=1)
    assert (rig.heard(NOTES[:6], began) - rig.heard(NOTES[:6], began, channel=2)).mean() > 10


def test_regions_are_phrased_as_one_part_and_keep_their_own_tracks_settings_and_locks():
    regions = NOTES[:8], NOTES[8:16], NOTES[16:]
    song = song_of(*(midi_track("Violins", notes) for notes in regions))
    found = perform(None, piece=song.piece)
    joined = [heard(found, key, notes) for key, notes in zip(found.tracks, regions, strict=True)]
    whole = perform(None, piece=song_of(midi_track("Violins", NOTES)).piece)
    assert all(
        (x == heard(whole, "Violins/1/1", n)).all() for x, n in zip(joined, regions, strict=True)
    )
    written = Song(song_with_curves(song, found), "").piece.tracks
    written = [replace(x, events=x.events[x.events[:, 1] == 0xB0]) for x in written]
    assert all(
        x.events[0, 0] > x.notes[0, 0] - 0.1 and x.events[-1, 0] <= x.end_beats for x in written
    )

    first, second, third = found.tracks
    steering = Steering().locked(locks_of(song.piece, found, (0, 99), [second])).marked(0, "ppp")
    direction = Direction(steering=steering).changed({"min": 100}, [third])
    after = performer().perform(song.piece, direction)
    assert (
        heard(after, first, regions[0]).mean() < 40 and heard(after, third, regions[2]).min() >= 100
    )
    assert heard(after, second, regions[1]).tolist() == joined[1].tolist()


@pytest.mark.parametrize("is_live", [False, True])
def test_a_set_up_value_is_the_average_about_which_the_velocities_move(is_live):
    notes = line([67, 69, 71, 72] * 6, 0.5, [33] * 8 + [72] * 8 + [112] * 8)
    found = (
        live(notes, controls(1, [(0, 64)])) if is_live else alone(notes, controls={1: [(0, 64)]})
    )
    soft, middle, loud = (x.mean() for x in np.array_split(found, 3))
    assert soft + 15 < middle < loud - 15
    assert abs((soft if is_live else found.mean()) - 64) < 8


@pytest.mark.parametrize("play", [alone, live])
def test_where_velocity_picks_the_legato_it_sets_no_level(play):
    notes = [note._replace(length_s=note.length_s + 0.06, velocity=85) for note in NOTES]
    slides = [note._replace(velocity=5) if n % 5 == 3 else note for n, note in enumerate(notes)]
    wanted = play(notes, library="cinematic-studio")
    assert np.abs(play(slides, library="cinematic-studio") - wanted).max() <= 1
    louder = [note._replace(velocity=120) if n else note for n, note in enumerate(notes)]
    assert np.abs(play(louder, library="cinematic-studio") - wanted).max() <= 1
    assert (play(louder) - wanted).max() > 20


def strokes(held):
    return [
        Note(start_s + n / 16, 0.058, pitch, velocity)
        for start_s, length_s, pitch, velocity in held
        for n in range(round(16 * length_s))
    ]


@pytest.mark.parametrize("name", ["Violins", "Timp Roll", "Cymbal swell", "Timpani"])
def test_a_written_out_tremolo_is_shaped_as_a_held_note(name):
    held = line([62, 65, 64, 60], 3.0)
    (curves,) = performed(song_of(midi_track(name, strokes(held))))
    (wanted,) = performed(song_of(midi_track("Violins" if name == "Violins" else "Pad", held)))
    assert np.abs(values_of(curves, held) - values_of(wanted, held)).mean() < 2.5
    assert np.ptp(values_of(curves, held)) > 20


def test_a_roll_follows_its_velocities_and_live_a_tremolo_is_held_too():
    roll = [n._replace(velocity=20 + round(25 * n.start_s)) for n in strokes([Note(0, 4, 45, 0)])]
    found = alone(roll, "Timp Roll")
    assert found[-15] > found[5] + 50
    held = line([62, 65, 64, 60], 3.0)
    rig = Rig(step_s=0.01)
    assert np.abs(rig.heard(held, rig.play(strokes(held))) - live(held)).mean() < 5


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp932", ("ピアノ", "フルート")),
        ("cp1251", ("Фортепиано", "Флейта")),
        ("cp1252", ("Piano", "Flûte")),
        ("utf-8", ("Piano", "Flûte")),
        ("gbk", ("钢琴", "长笛")),
    ],
)
def test_names_are_read_in_the_files_own_encoding(encoding, names):
    named = ([smf.meta(smf.TRACK_NAME, name.encode(encoding))] for name in names)
    song = song_of(*(midi_track("", NOTES, n, set_up=x) for n, x in enumerate(named)))
    assert tuple(track.name for track in song.piece.tracks) == names
    assert [bool(x.lanes) for x in performed(song)] == [False, True]


# As MuseScore writes it: p, a crescendo over the second note, f, and a diminuendo over the last.
WRITTEN = line([67, 69, 71, 72], 3.0, [49, 49, 96, 96])
HAIRPINS = [(3 + n / 16, 49 + n) for n in range(47)] + [(9 + n / 24, 96 - n) for n in range(63)]


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize(
    ("number", "values", "guides"),
    [
        (2, {}, True),
        (2, {"guide-cc": "off"}, False),
        (2, {"library": "cinematic-studio", "vibrato": "off"}, False),
        (16, {}, False),
        (16, {"guide-cc": 16}, True),
    ],
)
def test_a_notation_programs_hairpins_guide_the_level(is_live, number, values, guides):
    if is_live:
        found, plain = (live(WRITTEN, controls(x, HAIRPINS), **values) for x in (number, 20))
    else:
        found, plain = (alone(WRITTEN, controls=x, **values) for x in ({number: HAIRPINS}, None))
    assert (np.abs(found - plain).mean() > 0.5 * is_live) == guides
    assert not guides or (found[117] > found[63] + 25 and found[230] < found[183] - 30)


def test_vibrato_on_cc_2_is_no_guide_and_a_guide_ranks_by_whether_it_was_chosen():
    vibrato = [(n.start_s + step / 8, 10 * step) for n in WRITTEN for step in range(12)]
    assert alone(WRITTEN, controls={2: vibrato}).tolist() == alone(WRITTEN).tolist()
    marked = Steering().marked(0, "ppp")
    assert alone(WRITTEN, controls={2: HAIRPINS}, steering=marked).max() < 50
    assert alone(WRITTEN, controls={2: HAIRPINS}, steering=marked, **{"guide-cc": 2}).max() > 80
    ridden = alone(WRITTEN, controls={16: [(0, 110), (6, 30)]}, **{"guide-cc": 16})
    assert ridden[:110].mean() > 95 and ridden[130:].mean() < 40
